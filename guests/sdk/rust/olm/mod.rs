//! Installs any operator through the Operator Lifecycle Manager, beside whatever the cluster already has.

mod group;
mod progress;

use std::{collections::BTreeMap, time::Duration};

use serde_json::{Map, Value, json};

use crate::{
    Error, Input, Kind, NAMESPACE, Ref, Result, context, kube, manifest::Rule, merge, report, wait,
};

const SUBSCRIPTION: Kind = Kind::new(
    "operators.coreos.com/v1alpha1",
    "Subscription",
    "subscriptions",
);
const CSV: Kind = Kind::new(
    "operators.coreos.com/v1alpha1",
    "ClusterServiceVersion",
    "clusterserviceversions",
);
const INSTALL_PLAN: Kind = Kind::new(
    "operators.coreos.com/v1alpha1",
    "InstallPlan",
    "installplans",
);
/// The kind of an OperatorGroup, for a plugin that creates one and so needs a rule to `apply` it.
pub const OPERATOR_GROUP: Kind =
    Kind::new("operators.coreos.com/v1", "OperatorGroup", "operatorgroups");

/// The rules that [`Operator`] needs in its namespace, which may be a template.
pub const fn rules(namespace: &'static [&'static str]) -> [Rule; 5] {
    [
        NAMESPACE.allow(&["get"]).named(namespace),
        OPERATOR_GROUP.allow(&["list"]).within(namespace),
        SUBSCRIPTION
            .allow(&["list", "apply", "patch"])
            .within(namespace),
        CSV.allow(&["watch", "delete"]).within(namespace),
        INSTALL_PLAN.allow(&["watch", "patch"]).within(namespace),
    ]
}

/// Whether OLM installs and upgrades without being asked.
#[derive(Clone, Copy, Debug, PartialEq, Input)]
pub enum Approval {
    /// It does.
    Automatic,
    /// Each InstallPlan must be approved.
    Manual,
}

/// What a user may choose about any operator. Flatten it into a plugin's input.
#[derive(Debug, Default, Input)]
#[non_exhaustive]
pub struct Choices {
    /// The operator's package, in place of the plugin's own.
    pub package: Option<String>,
    /// The channel to subscribe to. Default: stable.
    pub channel: Option<String>,
    /// The catalog that has the package. Default: redhat-operators.
    pub catalog_source: Option<String>,
    /// The catalog's namespace. Default: openshift-marketplace.
    pub catalog_namespace: Option<String>,
    /// Where the operator runs, in place of its usual namespace.
    pub operator_namespace: Option<String>,
    /// The version to start from. With Manual approval, its InstallPlan alone is approved.
    #[input(rename = "startingCSV")]
    pub starting_csv: Option<String>,
    /// Default: Automatic.
    pub install_plan_approval: Option<Approval>,
    /// The Subscription's spec.config: environment, node selector, tolerations and so on.
    pub subscription_config: Option<Map<String, Value>>,
    /// Labels for the namespaces that the plugin ensures.
    pub namespace_labels: Option<BTreeMap<String, String>>,
    /// How long each wait may take. Default: 20m.
    pub wait_timeout: Option<Duration>,
}

/// Empty counts as not given.
fn given(text: &Option<String>) -> Option<&str> {
    text.as_deref().filter(|text| !text.is_empty())
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

impl Choices {
    /// How long each wait may take.
    pub fn timeout(&self) -> Duration {
        self.wait_timeout.unwrap_or(wait::DEFAULT_TIMEOUT)
    }

    /// Applies a Namespace. One that exists keeps its labels and annotations.
    pub fn ensure_namespace(&self, name: &str) -> Result<()> {
        let labels = self
            .namespace_labels
            .as_ref()
            .filter(|labels| !labels.is_empty());
        kube::apply(
            &NAMESPACE
                .named(name)
                .object(json!({"metadata": {"labels": labels}})),
        )
        .map(drop)
    }

    /// The fields of a Subscription's spec that the user gave.
    fn spec(&self) -> Value {
        let mut spec = json!({});
        merge(
            &mut spec,
            &json!({
                "channel": given(&self.channel),
                "source": given(&self.catalog_source),
                "sourceNamespace": given(&self.catalog_namespace),
                "startingCSV": given(&self.starting_csv),
                "installPlanApproval": self.install_plan_approval.map(|approval| format!("{approval:?}")),
                "config": self.subscription_config,
            }),
        );
        spec
    }
}

/// An operator to install.
pub struct Operator<'a> {
    choices: &'a Choices,
    package: &'a str,
    namespace: &'a str,
    subscription: &'a str,
    csv_prefix: &'a str,
    group: Option<&'a str>,
    targets: Vec<String>,
}

impl<'a> Operator<'a> {
    /// `package` and `namespace` count unless `choices` names others. Without [`Operator::group`], the namespace must
    /// exist and have an OperatorGroup for all namespaces.
    pub fn new(package: &'a str, namespace: &'a str, choices: &'a Choices) -> Self {
        let (chosen, namespace) = (
            given(&choices.package).unwrap_or(package),
            given(&choices.operator_namespace).unwrap_or(namespace),
        );
        Self {
            choices,
            package: chosen,
            namespace,
            subscription: package,
            csv_prefix: chosen,
            group: None,
            targets: Vec::new(),
        }
    }

    /// The name of a new Subscription, in place of the package's.
    pub fn subscription(self, subscription: &'a str) -> Self {
        Self {
            subscription,
            ..self
        }
    }

    /// What messages call the CSV, in place of the package's name. The CSV is never found by it.
    pub fn csv_prefix(self, csv_prefix: &'a str) -> Self {
        Self { csv_prefix, ..self }
    }

    /// Ensures the namespace, and an OperatorGroup with these targets. No targets means all namespaces.
    pub fn group(self, name: &'a str, targets: Vec<String>) -> Self {
        Self {
            group: Some(name),
            targets,
            ..self
        }
    }

    /// Where the operator runs.
    pub fn namespace(&self) -> &'a str {
        self.namespace
    }

    /// Subscribes, or reuses a Subscription to the package, and waits until its CSV has succeeded.
    pub fn install(&self) -> Result<()> {
        let (subscription, status_before) = report::step(
            format!("Subscribe to {}", self.package),
            || {
                let has_olm = kube::serves(SUBSCRIPTION)?;
                if !has_olm {
                    let problem = "this cluster does not have the Operator Lifecycle Manager: it serves no Subscriptions";
                    if !context::dry_run() {
                        return Err(Error::failed(problem));
                    }
                    report::warn(format!("{problem}, so a real run would stop here"));
                }
                if self.group.is_some() {
                    self.choices.ensure_namespace(self.namespace)?;
                }
                if has_olm || self.group.is_some() {
                    self.ensure_group()?;
                }
                self.subscribe()
            },
        )?;
        report::step("Wait for the operator", || {
            self.await_csv(&subscription, status_before)
        })
        .map_err(|error| error.context(format!("waiting for {} CSV", self.csv_prefix)))
    }

    fn own_subscription(&self) -> Ref {
        SUBSCRIPTION.named(self.subscription).within(self.namespace)
    }

    /// Gives the Subscription and, if this changed the spec of one that existed, its status from before.
    fn subscribe(&self) -> Result<(Ref, Option<Value>)> {
        let all: Vec<Value> = kube::list(SUBSCRIPTION.all().within(self.namespace))?;
        let to_package = all
            .iter()
            .filter(|subscription| subscription["spec"]["name"] == self.package);
        let namesake = all
            .iter()
            .find(|subscription| subscription["metadata"]["name"] == self.subscription);
        let existing = to_package
            .min_by_key(|subscription| subscription["status"]["installedCSV"].is_null())
            .or(namesake);
        let written = match existing {
            Some(theirs) if !kube::owns(theirs)? => self.reuse(theirs)?,
            _ => {
                let mut spec = json!({
                    "name": self.package,
                    "channel": "stable",
                    "source": "redhat-operators",
                    "sourceNamespace": "openshift-marketplace",
                    "installPlanApproval": "Automatic",
                });
                merge(&mut spec, &self.choices.spec());
                kube::apply(
                    &existing
                        .map_or_else(|| self.own_subscription(), Ref::from)
                        .object(json!({"spec": spec})),
                )?
            }
        };
        let changed = existing.filter(|before| before["spec"] != written["spec"]);
        Ok((
            Ref::from(&written),
            changed.map(|before| before["status"].clone()),
        ))
    }

    /// A patch, since an apply would make those fields ours, and a later run without them would remove them.
    fn reuse(&self, theirs: &Value) -> Result<Value> {
        let (target, package) = (Ref::from(theirs), text(&theirs["spec"]["name"]));
        if package != self.package {
            return Err(Error::failed(format!(
                "{target} exists, but subscribes to {package}, not {}",
                self.package
            )));
        }
        report::info(format!("reusing {target}"));
        if theirs["metadata"]["labels"]
            .get("applyset.kubernetes.io/part-of")
            .is_some()
        {
            // Changes nothing, but tells the release that made it that this one depends on it.
            kube::apply(&target.object(json!({"spec": {"name": package}})))?;
        }
        let mut spec = theirs["spec"].clone();
        merge(&mut spec, &self.choices.spec());
        match kube::difference(&theirs["spec"], &spec) {
            Some(change) => kube::patch(target, &json!({"spec": change})),
            None => Ok(theirs.clone()),
        }
    }

    /// Removes these custom resources while the operator still runs, and then the operator. Each goes only if this
    /// release installed it.
    pub fn uninstall(&self, resources: &[Ref]) -> Result<()> {
        let remove = |target: &Ref| {
            report::step(format!("Remove {target}"), || {
                kube::delete(target)?;
                wait::up_to(self.choices.timeout()).gone(target)
            })
        };
        for resource in resources {
            if kube::owns(resource)? {
                remove(resource)?;
            }
        }
        let subscription = self.own_subscription();
        if !kube::owns(&subscription)? {
            return Ok(());
        }
        let status = kube::get::<Value>(&subscription)?.unwrap_or_default()["status"].take();
        let mut csvs: Vec<_> = ["installedCSV", "currentCSV"]
            .iter()
            .filter_map(|key| Some(CSV.named(status[key].as_str()?).within(self.namespace)))
            .collect();
        csvs.dedup();
        // Only the Subscription names its CSV, so it has to outlast it in case the run dies in between. The second
        // pass is for a CSV that OLM put back meanwhile.
        csvs.iter().try_for_each(remove)?;
        remove(&subscription)?;
        csvs.iter().try_for_each(|csv| kube::delete(csv).map(drop))
    }
}
