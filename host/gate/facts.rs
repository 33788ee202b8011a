//! Looks up what an object's powers depend on: who made what it refers to, and which roles and
//! bindings there are.
//!
//! These reads are the host's, as the same user. What cannot be read stays unknown, and a ceiling
//! takes that for the worst.

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
    time::{Duration, Instant},
};

use parking_lot::Mutex;
use serde_json::Value;
use tokio::sync::OnceCell;

use super::PluginGate;
use crate::{
    base::{
        error::{CallResult, Fault, optional},
        format::json::Fields,
    },
    k8s::{
        Identity, Op, Request, Selectors, Target,
        kinds::{RBAC, Stage},
        managed_fields::{self, Entry},
        powers::{self, Facts, Finding, Question},
    },
};

/// How long an answer is used, unless the run itself writes something that may change it.
const FRESH_FOR: Duration = Duration::from_secs(2);
const PAGE: u32 = 500;

/// The objects that a question found. `None` if they may not be read.
type Answer = Option<Arc<Vec<Value>>>;

/// Recent answers, so that a thousand workloads of one account ask about it once.
#[derive(Default)]
pub(super) struct FactCache(Mutex<Answers>);

#[derive(Default)]
struct Answers {
    since: Option<Instant>,
    by_target: HashMap<String, Arc<OnceCell<Answer>>>,
}

impl FactCache {
    fn slot(&self, target: &Target) -> Arc<OnceCell<Answer>> {
        let mut answers = self.0.lock();
        if answers
            .since
            .is_none_or(|since| since.elapsed() > FRESH_FOR)
        {
            *answers = Answers {
                since: Some(Instant::now()),
                by_target: HashMap::new(),
            };
        }
        answers
            .by_target
            .entry(target.to_string())
            .or_default()
            .clone()
    }

    /// Forgets what a write to this object may have changed.
    pub fn note_write(&self, target: &Target) {
        if matches!(Stage::of(target), Stage::Referenced | Stage::Referring)
            && target.kind != "ConfigMap"
        {
            self.0.lock().since = None;
        }
    }
}

/// What a question is about.
fn subject(question: &Question) -> Target {
    let all = |kind, namespace| Target::kind(&format!("{RBAC}/v1"), kind, namespace);
    match question {
        Question::Made(target) | Question::Role(target) => target.clone(),
        Question::ClusterRoles => all("ClusterRole", None),
        Question::ClusterRoleBindings => all("ClusterRoleBinding", None),
        Question::RoleBindings { namespace } => Target {
            all_namespaces: namespace.is_none(),
            ..all("RoleBinding", namespace.as_deref())
        },
    }
}

/// Objects that are about to be written, and that count as written by the plugin.
#[derive(Default)]
pub(crate) struct Pending<'a>(BTreeMap<Identity, &'a Value>);

impl<'a> Pending<'a> {
    pub fn of(objects: impl IntoIterator<Item = &'a Value>) -> Self {
        let identified = |object| (Target::of(object).identity(), object);
        Self(objects.into_iter().map(identified).collect())
    }

    /// The one, or those, that a question is about.
    fn among(&self, subject: &Target) -> Vec<&'a Value> {
        let first = subject.identity();
        if subject.name.is_some() {
            return Vec::from_iter(self.0.get(&first).copied());
        }
        let is_in_collection = |identity: &Identity| {
            identity.group == first.group
                && identity.kind == first.kind
                && (subject.all_namespaces || identity.namespace == first.namespace)
        };
        let following = self.0.range(&first..);
        let found = following.take_while(|(identity, _)| is_in_collection(identity));
        found.map(|(_, object)| *object).collect()
    }
}

impl PluginGate {
    /// Whether the plugin made this object. What it made by `create`, or as a controller, has no
    /// label, and is known by having no other author but those whom `is_bystander` names.
    fn has_made(&self, object: &Value, is_bystander: impl Fn(&str) -> bool) -> bool {
        let manager = &self.context().field_manager;
        let (ours, others): (Vec<Entry<'_>>, Vec<Entry<'_>>) = managed_fields::entries(object)
            .filter(|entry| entry.subresource().is_empty())
            .partition(|entry| entry.manager() == manager);
        // An account has no content by which to tell. Each namespace comes with `default`.
        let is_account = object["kind"] == "ServiceAccount" && object.meta("name") != "default";
        let is_author = ours.iter().any(|entry| entry.has_content() || is_account);
        self.owns(object) || (is_author && others.iter().all(|entry| is_bystander(entry.manager())))
    }

    /// Whether changing this object is the power `foreign`.
    pub(super) fn is_foreign(&self, object: &Value) -> bool {
        !self.has_made(object, |manager| {
            matches!(manager, "kube-controller-manager" | "kube-scheduler")
        })
    }

    /// All that is needed to judge `object`.
    pub async fn facts_for(&self, object: &Value, pending: &Pending<'_>) -> CallResult<Facts> {
        let mut facts = Facts {
            run_namespace: self.context().namespace.clone(),
            all_cluster_roles: true,
            all_bindings: true,
            ..Facts::default()
        };
        for question in powers::questions(object) {
            let subject = subject(&question);
            let pending_here = pending.among(&subject);
            let is_settled = subject.name.is_some() && !pending_here.is_empty();
            let answer = if is_settled {
                None
            } else {
                self.answer(&subject).await?
            };
            match (&question, &answer) {
                (Question::ClusterRoles, None) => facts.all_cluster_roles = false,
                (Question::RoleBindings { .. } | Question::ClusterRoleBindings, None) => {
                    facts.all_bindings = false
                }
                _ => {}
            }

            for stored in answer.iter().flat_map(|objects| objects.iter()) {
                if !pending.0.contains_key(&Target::of(stored).identity()) {
                    learn(
                        &mut facts,
                        &question,
                        stored,
                        self.has_made(stored, |_| false),
                    );
                }
            }
            for object in pending_here {
                learn(&mut facts, &question, object, true);
            }
        }
        Ok(facts)
    }

    /// The powers that an object has only because it is new.
    pub async fn powers_of_new(&self, object: &Value) -> CallResult<Vec<Finding>> {
        if !powers::has_claim_templates(object) {
            return Ok(Vec::new());
        }
        let claims = Target::kind(
            "v1",
            "PersistentVolumeClaim",
            Some(object.meta("namespace")),
        );
        let answer = self.answer(&claims).await?;
        let others = answer.as_ref().map(|claims| {
            let others = claims
                .iter()
                .filter(|claim| !self.has_made(claim, |_| false));
            others.map(|claim| claim.meta("name")).collect::<Vec<_>>()
        });
        Ok(powers::inherited_claims(object, others.as_deref()))
    }

    async fn answer(&self, subject: &Target) -> CallResult<Answer> {
        let slot = self.pipeline.shared.facts.slot(subject);
        let read = async || match self.read(subject).await {
            Ok(objects) => Ok(Some(Arc::new(objects))),
            Err(Fault::Api(error)) if !error.retryable => Ok(None),
            Err(fault) => Err(fault),
        };
        slot.get_or_try_init(read).await.cloned()
    }

    async fn read(&self, subject: &Target) -> CallResult<Vec<Value>> {
        let host = self.pipeline.as_host();
        if subject.name.is_none() {
            let list = Request::new(Op::list(Selectors::default(), PAGE), subject.clone());
            return Ok(optional(host.list_all(list, |item| item).await)?.unwrap_or_default());
        }
        let read = Request {
            metadata_only: subject.group() != RBAC,
            ..Request::get(subject.clone())
        };
        let mut found = host.find(read).await?;
        if let Some(object) = &mut found {
            object["apiVersion"] = subject.api_version.as_str().into();
            object["kind"] = subject.kind.as_str().into();
        }
        Ok(found.into_iter().collect())
    }
}

fn learn(facts: &mut Facts, question: &Question, object: &Value, is_made: bool) {
    let identity = Target::of(object).identity();
    if is_made {
        facts.made.insert(identity.clone());
    }
    match question {
        Question::Made(_) => {}
        Question::Role(_) | Question::ClusterRoles => {
            drop(facts.roles.insert(identity, object.clone()))
        }
        Question::RoleBindings { .. } | Question::ClusterRoleBindings => {
            facts.bindings.push(object.clone())
        }
    }
}
