//! Reads OLM's state. Only the phase `Succeeded` of the CSV that the Subscription names is success. No failure is
//! final: each can clear by itself, or be stale.

use std::time::Duration;

use serde_json::{Value, json};

use super::{Approval, CSV, INSTALL_PLAN, Operator, given, text};
use crate::{
    Ref, Result, kube, report,
    wait::{Check, Watch},
};

/// A Subscription has no `observedGeneration`, so after a change only its status moving shows that OLM has looked.
const SETTLE: Duration = Duration::from_secs(30);
const TROUBLES: [&str; 6] = [
    "ResolutionFailed",
    "CatalogSourcesUnhealthy",
    "InstallPlanPending",
    "InstallPlanFailed",
    "InstallPlanMissing",
    "BundleUnpackFailed",
];

struct State<'a> {
    namespace: &'a str,
    status: &'a Value,
    csvs: Vec<&'a Value>,
    plan: Option<&'a Value>,
}

fn is_true<'a>(status: &'a Value, kind: &str) -> Option<&'a Value> {
    status["conditions"]
        .as_array()?
        .iter()
        .find(|condition| condition["type"] == kind && condition["status"] == "True")
}

fn explained(headline: &str, source: &Value) -> String {
    let part = |key: &str, before, after| {
        source[key]
            .as_str()
            .filter(|text| !text.is_empty())
            .map(|text| format!("{before}{text}{after}"))
    };
    format!(
        "{headline}{}{}",
        part("reason", " (", ")").unwrap_or_default(),
        part("message", ": ", "").unwrap_or_default()
    )
}

/// What counts as movement. Timestamps and the health of catalogs change all the time.
fn position(status: &Value) -> [Option<&Value>; 4] {
    let failure = is_true(status, "ResolutionFailed").map(|condition| &condition["message"]);
    [
        status.get("currentCSV"),
        status.get("installedCSV"),
        status["installPlanRef"].get("name"),
        failure,
    ]
}

impl<'a> State<'a> {
    fn of(watch: &'a Watch, namespace: &'a str) -> Option<Self> {
        let status = &watch.objects(0).next()?["status"];
        let csvs = watch
            .objects(1)
            .filter(|csv| csv["status"]["reason"] != "Copied")
            .collect();
        let plan = watch
            .objects(2)
            .find(|plan| plan["metadata"]["name"] == status["installPlanRef"]["name"]);
        Some(Self {
            namespace,
            status,
            csvs,
            plan,
        })
    }

    fn csv(&self, name: &str) -> Option<&'a Value> {
        self.csvs.iter().copied().find(|csv| {
            csv["metadata"]["name"] == name && csv["metadata"]["deletionTimestamp"].is_null()
        })
    }

    fn unapproved_plan(&self) -> Option<&'a Value> {
        self.plan.filter(|plan| {
            plan["status"]["phase"] == "RequiresApproval" && plan["spec"]["approved"] != true
        })
    }

    fn approval_note(&self) -> Option<String> {
        let plan = self.unapproved_plan()?;
        let csvs: Vec<_> = plan["spec"]["clusterServiceVersionNames"]
            .as_array()
            .into_iter()
            .flatten()
            .map(text)
            .collect();
        Some(format!(
            "InstallPlan {0} for {1} requires approval (one Manual Subscription makes every plan in its namespace manual); \
             to approve it: kubectl -n {2} patch installplan {0} --type merge -p '{{\"spec\":{{\"approved\":true}}}}'",
            text(&plan["metadata"]["name"]),
            csvs.join(", "),
            self.namespace,
        ))
    }

    /// When done, gives the warnings that go with the success.
    fn check(&self, subscription: &str) -> Check<Vec<String>> {
        let (installed, current) = (
            text(&self.status["installedCSV"]),
            text(&self.status["currentCSV"]),
        );
        let is_upgrading = !current.is_empty() && current != installed;
        let trouble = |kind: &str| Some(explained(kind, is_true(self.status, kind)?));
        let csv = self.csv(installed);
        if csv.is_some_and(|csv| csv["status"]["phase"] == "Succeeded")
            && (!is_upgrading || self.unapproved_plan().is_some())
        {
            let pending = self
                .approval_note()
                .map(|note| format!("{installed} runs, and an upgrade is waiting: {note}"));
            return Check::Done(
                pending
                    .into_iter()
                    .chain(trouble("ResolutionFailed"))
                    .collect(),
            );
        }
        let namespace = self.namespace;
        let unresolved = is_true(self.status, "ResolutionFailed")
            .map_or("", |condition| text(&condition["message"]));
        let is_leftover =
            |name: &&str| unresolved.contains(&format!("{name} exists and is not referenced"));
        let leftover = self
            .csvs
            .iter()
            .map(|csv| text(&csv["metadata"]["name"]))
            .find(is_leftover);
        let headline = match (self.csv(current).or(csv), leftover) {
            (Some(csv), _) => {
                let phase = csv["status"]["phase"].as_str().unwrap_or("new");
                let next = if is_upgrading && !installed.is_empty() {
                    format!("{installed} is being upgraded to {current}; ")
                } else {
                    String::new()
                };
                explained(
                    &format!("{next}CSV {} is {phase}", text(&csv["metadata"]["name"])),
                    &csv["status"],
                )
            }
            (None, _) if !installed.is_empty() => format!(
                "the installed CSV {installed} is missing; if it was deleted, run `kubectl -n {namespace} delete subscription {subscription}` and then this again"
            ),
            (None, Some(name)) => format!(
                "CSV {name} is left over from a deleted Subscription; remove it with `kubectl -n {namespace} delete csv {name}`"
            ),
            (None, None) => "no CSV is installed yet".into(),
        };
        let notes = std::iter::once(headline)
            .chain(self.approval_note())
            .chain(TROUBLES.into_iter().filter_map(trouble));
        Check::Pending(notes.collect::<Vec<_>>().join("; "))
    }
}

impl Operator<'_> {
    pub(super) fn await_csv(&self, subscription: &Ref, status_before: Option<Value>) -> Result<()> {
        let (namespace, timeout) = (self.namespace, self.choices.timeout());
        let sources = [
            subscription.into(),
            CSV.all().within(namespace).labels("!olm.copiedFrom"),
            INSTALL_PLAN.all().within(namespace),
        ];
        let mut watch = Watch::open(sources)?;
        if let Some(before) = status_before {
            let moved = watch.until("OLM to notice the change", SETTLE.min(timeout), |watch| {
                let is_unmoved = State::of(watch, namespace)
                    .is_some_and(|state| position(state.status) == position(&before));
                Ok(if is_unmoved {
                    Check::Pending("its status has not moved".into())
                } else {
                    Check::Done(())
                })
            });
            moved.or_else(|error| {
                if error.is("Timeout") {
                    Ok(None)
                } else {
                    Err(error)
                }
            })?;
        }
        let mut approved = false;
        let warnings = watch.until(&format!("the CSV of {subscription} to succeed"), timeout, |watch| {
            let Some(state) = State::of(watch, namespace) else {
                return Ok(Check::Pending("the Subscription does not exist".into()));
            };
            if let Some(plan) = state.unapproved_plan().filter(|plan| !approved && self.may_approve(plan)) {
                kube::patch(plan, &json!({"metadata": {"uid": plan["metadata"]["uid"]}, "spec": {"approved": true}}))?;
                report::info(format!("approved {}", Ref::from(plan)));
                approved = true;
            }
            Ok(state.check(&subscription.name))
        })?;
        warnings.into_iter().flatten().for_each(report::warn);
        Ok(())
    }

    /// Any other plan may upgrade other operators.
    fn may_approve(&self, plan: &Value) -> bool {
        self.choices.install_plan_approval == Some(Approval::Manual)
            && given(&self.choices.starting_csv)
                .is_some_and(|csv| plan["spec"]["clusterServiceVersionNames"] == json!([csv]))
    }
}
