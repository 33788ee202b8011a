//! An installation in two halves, for a task that proposes its objects before it writes any.

use serde_json::{Value, json};

use super::{
    OPERATOR_GROUP, Operator, PART_OF, SUBSCRIPTION, given, parse,
    progress::{self, Approves},
};
use crate::{Error, Ref, Result, context, kube, merge, report};

/// The label that tells the release which made an OperatorGroup that another one depends on it.
const SHARED: &str = "olm.kubehost.dev/shared";

/// What the cluster has of an operator, and what is to be written.
pub struct Survey<'a> {
    operator: &'a Operator<'a>,
    /// The OperatorGroup and the Subscription, unless someone else's are reused.
    pub objects: Vec<Value>,
    subscriptions: Vec<Value>,
    is_ours: bool,
    /// The CSV of the version that was asked for.
    goal: Option<String>,
}

impl Operator<'_> {
    /// Reads, and writes nothing. Apply [`Survey::objects`], and then call [`Survey::finish`].
    ///
    /// Without a chosen channel it subscribes to the package's default one. A `version` holds the
    /// operator there, by `Manual` approval.
    pub fn survey(&self, version: Option<&str>) -> Result<Survey<'_>> {
        let subscriptions: Vec<Value> = kube::list(SUBSCRIPTION.all().within(self.namespace))?;
        let existing = self.existing(&subscriptions);
        if existing.is_none() && self.find_olm()? {
            self.refuse_second_installation()?;
        }
        let mut objects = Vec::from_iter(self.wanted_group()?);
        let goal = version.map(|version| self.csv_of(version, existing));
        let goal = goal.transpose()?;
        let is_ours = match existing {
            Some(subscription) => kube::owns(subscription)?,
            None => true,
        };
        if is_ours {
            let mut subscription = self.wanted_subscription(existing);
            let mut spec = json!({"channel": given(&self.choices.channel)});
            if let Some(csv) = &goal {
                spec["startingCSV"] = csv.as_str().into();
                spec["installPlanApproval"] = "Manual".into();
            }
            merge(&mut subscription["spec"], &spec);
            objects.push(subscription);
        } else if let (Some(theirs), Some(csv)) = (existing, &goal)
            && theirs["status"]["installedCSV"] != *csv
        {
            return Err(Error::failed(format!(
                "{} is not this release's, so it cannot be held to {csv}\nleave the version out",
                Ref::from(theirs)
            )));
        }
        Ok(Survey {
            operator: self,
            objects,
            subscriptions,
            is_ours,
            goal,
        })
    }

    /// The name of a version's CSV. It starts as those do that are known.
    fn csv_of(&self, version: &str, existing: Option<&Value>) -> Result<String> {
        let installed = existing.map(parse).transpose()?.unwrap_or_default();
        let installed = installed.status.installed_csv;
        let known = given(&self.choices.starting_csv).unwrap_or(&installed);
        let prefix = known
            .rsplit_once(".v")
            .map_or(self.csv_prefix, |(prefix, _)| prefix);
        let csv = format!("{prefix}.v{}", version.trim_start_matches('v'));
        if progress::is_newer(&installed, &csv) {
            return Err(Error::invalid_input(format!(
                "{installed} is installed, and OLM v0 cannot go back to {csv}\n\
                 uninstall the release first"
            )));
        }
        Ok(csv)
    }
}

impl Survey<'_> {
    /// Waits until the operator's CSV has succeeded, approving what has to be.
    pub fn finish(self) -> Result<()> {
        let operator = self.operator;
        self.share_group()?;
        let existing = operator.existing(&self.subscriptions);
        let written = match existing {
            Some(theirs) if !self.is_ours => operator.reuse(theirs)?,
            _ => self.objects.last().cloned().unwrap_or_default(),
        };
        let mut intent = operator.intent(existing, &written, &self.subscriptions, self.is_ours)?;
        if let Some(goal) = &self.goal {
            intent.follows_channel = !intent.before.installed_csv.is_empty();
            intent.approves = Approves::UpTo(goal.clone());
        }
        let subscription = Ref::from(&written);
        report::step("Wait for the operator", || {
            operator.await_csv(&subscription, intent)?;
            self.check_goal(&subscription)
        })
    }

    fn share_group(&self) -> Result<()> {
        let groups: Vec<Value> = kube::list(OPERATOR_GROUP.all().within(self.operator.namespace))?;
        for group in &groups {
            if group["metadata"]["labels"][PART_OF].is_string() && !kube::owns(group)? {
                let mark = json!({"metadata": {"labels": {SHARED: "true"}}});
                kube::apply(&Ref::from(group).object(mark))?;
            }
        }
        Ok(())
    }

    fn check_goal(&self, subscription: &Ref) -> Result<()> {
        let Some(goal) = self.goal.as_ref().filter(|_| !context::dry_run()) else {
            return Ok(());
        };
        let live: Value = kube::get(subscription)?.unwrap_or_default();
        let installed = live["status"]["installedCSV"].as_str().unwrap_or_default();
        if installed != goal {
            return Err(Error::failed(format!(
                "{installed} runs, and its channel does not lead to {goal}\n\
                 is that version in another channel?"
            )));
        }
        Ok(())
    }
}
