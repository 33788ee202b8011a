//! Finds out why a wait drags or has failed, and tells the user.
//!
//! These reads are the host's, as the same user, and obey the policy's `deny`. Nothing of them goes
//! to the plugin. One that fails only leaves less to tell.

use std::{collections::HashSet, time::Duration};

use base64::{Engine, engine::general_purpose::STANDARD};
use serde_json::Value;
use tokio::sync::watch;

use super::{Page, pipeline::Pipeline};
use crate::{
    base::{
        format::json::{Fields, JsonText},
        progress::{Event, Redactor},
        text::{clip, count},
    },
    k8s::{
        Op, Request, Target,
        access::{Action, KubeVerb, SecretVerb},
        diagnosis::{self, pod},
        goal::Goal,
    },
};

/// Most waits are over by then. The pause doubles after each look.
const FIRST_PAUSE: Duration = Duration::from_secs(2);
const LONGEST_PAUSE: Duration = Duration::from_secs(20);
/// How long the search for causes may take, and then that for a log.
const PATIENCE: Duration = Duration::from_secs(5);
/// The Pods of one workload mostly fail alike.
const MOST_PODS: usize = 2;
const MOST_PAGES: usize = 5;
const MOST_CLAIMS: usize = 3;
const MOST_SECRETS: usize = 32;
const LOG_LINES: u32 = 20;
const LONGEST_LOG_LINE: usize = 500;

/// The search for the causes of one wait.
pub(super) struct Diagnosis<'a> {
    host: Pipeline,
    target: &'a Target,
    goal: &'a Goal,
    /// The causes that the user has been told.
    told: HashSet<String>,
    /// The containers whose log has been shown, by name: one Pod stands for its siblings.
    logged: HashSet<String>,
}

/// What one look found.
#[derive(Default)]
struct Findings {
    causes: Vec<String>,
    /// The Pods that the causes are about.
    pods: Vec<Value>,
    is_hopeless: bool,
}

impl<'a> Diagnosis<'a> {
    pub fn new(pipeline: &Pipeline, target: &'a Target, goal: &'a Goal) -> Self {
        Self {
            host: pipeline.as_host(),
            target,
            goal,
            told: HashSet::new(),
            logged: HashSet::new(),
        }
    }

    /// Looks at the latest state of the object now and then. Ends only if the goal is out of reach.
    pub async fn until_hopeless(&mut self, latest: &watch::Sender<Option<JsonText>>) {
        let mut pause = FIRST_PAUSE;
        loop {
            tokio::time::sleep(pause).await;
            pause = LONGEST_PAUSE.min(pause * 2);
            let Some(object) = latest.borrow().as_ref().map(JsonText::parse) else {
                continue;
            };
            let is_hopeless = self.look(&object).await;
            // Someone may have mended the object during the look.
            let now = latest.borrow().as_ref().map(JsonText::parse);
            if is_hopeless && now.is_some_and(|now| now["spec"] == object["spec"]) {
                return;
            }
        }
    }

    /// Tells the user what is new. Gives whether the goal is out of reach.
    pub async fn look(&mut self, object: &Value) -> bool {
        // Nothing is known of these but their content.
        if matches!(self.target.group_kind(), ("", "Secret" | "ConfigMap")) {
            return false;
        }
        let mut findings = Findings::default();
        // What was found in time is still worth telling.
        let _ = tokio::time::timeout(PATIENCE, self.search(object, &mut findings)).await;

        let reporter = self.host.context().reporter.clone();
        let progress = reporter.last_progress().unwrap_or_default();
        for cause in &findings.causes {
            if !progress.contains(cause) && self.told.insert(cause.clone()) {
                reporter.emit(Event::Cause(cause.clone()));
            }
        }
        reporter.keep_causes(self.target.to_string(), findings.causes);
        // `host serve` has no terminal, and a log goes nowhere else.
        if self.host.context().share.is_none() {
            for pod in &findings.pods {
                let _ = tokio::time::timeout(PATIENCE, self.show_log(pod)).await;
            }
        }
        findings.is_hopeless
    }

    async fn search(&self, object: &Value, findings: &mut Findings) {
        let mut pods = Vec::new();
        if self.target.group_kind() == ("", "Pod") {
            pods.push(object.clone());
        } else {
            findings.causes = diagnosis::conditions(object);
            for warning in self.warnings(diagnosis::events_of(object)).await {
                findings.causes.push(format!("{}: {warning}", self.target));
            }
            if !self.goal.is_absence() {
                pods = self.lagging_pods(object).await;
            }
        }
        let rules_out = |pod: &Value| diagnosis::rules_out(pod, object, self.goal);
        findings.is_hopeless = pods.iter().any(rules_out);
        // The worst first, and of those the newest.
        pods.sort_by_cached_key(|pod| {
            let has_trouble = !pod::troubles(pod).is_empty();
            let created = pod.meta("creationTimestamp").to_owned();
            std::cmp::Reverse((rules_out(pod), has_trouble, created))
        });
        let unshown = pods.len().saturating_sub(MOST_PODS);
        pods.truncate(MOST_PODS);
        findings.pods.clone_from(&pods);
        let before = findings.causes.len();
        for pod in &pods {
            self.explain_pod(pod, &mut findings.causes).await;
        }
        if unshown > 0 && findings.causes.len() > before {
            let more = count(unshown, "more Pod");
            findings.causes.push(format!("and {more} not ready"));
        }
    }

    async fn explain_pod(&self, pod: &Value, causes: &mut Vec<String>) {
        let mut troubles = pod::troubles(pod);
        // The Events repeat what the status says. Only they tell of mounts and probes.
        if troubles.is_empty() {
            troubles = self.warnings(diagnosis::events_of(pod)).await;
        }
        for trouble in troubles {
            causes.push(format!("Pod {:?}: {trouble}", pod.meta("name")));
        }
        for claim in pod::awaited_claims(pod).into_iter().take(MOST_CLAIMS) {
            for warning in self.warnings(diagnosis::events_of_claim(pod, claim)).await {
                causes.push(format!("PersistentVolumeClaim {claim:?}: {warning}"));
            }
        }
    }

    async fn warnings(&self, list: Request) -> Vec<String> {
        let page = self.page(list).await;
        diagnosis::warnings(page.map(|page| page.items).unwrap_or_default())
    }

    async fn lagging_pods(&self, workload: &Value) -> Vec<Value> {
        let mut pods = Vec::new();
        let Some(mut list) = diagnosis::pods_of(workload) else {
            return pods;
        };
        for _ in 0..MOST_PAGES {
            let Some(mut page) = self.page(list.clone()).await else {
                break;
            };
            page.items
                .retain(|pod| pod::is_lagging(pod) && diagnosis::belongs_to(pod, workload));
            pods.append(&mut page.items);
            match &mut list.op {
                Op::List { from, .. } if page.next.is_some() && pods.len() < MOST_PODS => {
                    *from = page.next;
                }
                _ => break,
            }
        }
        pods
    }

    async fn show_log(&mut self, pod: &Value) {
        let Some(crash) = pod::crash(pod).filter(|crash| !self.logged.contains(&crash.container))
        else {
            return;
        };
        let target = Target {
            subresource: Some("log".into()),
            ..Target::of(pod)
        };
        let op = Op::Log {
            container: Some(crash.container.clone()),
            bytes: None,
            previous: crash.is_previous,
            lines: LOG_LINES,
        };
        let Some(reply) = self.read(Request::new(op, target)).await else {
            return;
        };
        let log = reply.as_str().unwrap_or_default();
        if log.trim().is_empty() {
            return;
        }
        let reporter = &self.host.context().reporter;
        let of_pod = self.secrets_of(pod).await;
        // Before the text is cut, which could leave half a secret.
        let masked = reporter.mask_lines(log, &of_pod);
        let lines = masked.lines().take(LOG_LINES as usize);
        reporter.emit(Event::ContainerLog {
            source: format!(
                "container {:?} in Pod {:?}",
                crash.container,
                pod.meta("name")
            ),
            lines: lines.map(|line| clip(line, LONGEST_LOG_LINE)).collect(),
        });
        self.logged.insert(crash.container);
    }

    /// The values that a Pod gets from Secrets. The run's own redactor must not learn them: it also
    /// judges the plugin's result, which would let the plugin test a guess.
    async fn secrets_of(&self, pod: &Value) -> Redactor {
        let redactor = Redactor::default();
        for name in pod::secrets(pod).into_iter().take(MOST_SECRETS) {
            let target = Target::kind("v1", "Secret", Some(pod.meta("namespace"))).named(name);
            let read = Request::get(target).under(Action::Secret(SecretVerb::Use));
            let secret = self.read(read).await.unwrap_or_default();
            for (_, value) in secret["data"].as_object().into_iter().flatten() {
                let encoded = value.as_str().unwrap_or_default();
                redactor.learn(&STANDARD.decode(encoded).unwrap_or_default());
            }
        }
        redactor
    }

    async fn page(&self, list: Request) -> Option<Page> {
        let target = list.target.clone();
        // A list shows what a get would, so a rule against either counts.
        if self.is_denied(&target, Action::Kube(KubeVerb::Get)) {
            return None;
        }
        Some(Page::of(self.read(list).await?, &target))
    }

    async fn read(&self, request: Request) -> Option<Value> {
        if self.is_denied(&request.target, request.action()) {
            return None;
        }
        self.host.find(request).await.ok()?
    }

    fn is_denied(&self, target: &Target, action: Action) -> bool {
        self.host.context().grants.is_denied(&target.access(action))
    }
}
