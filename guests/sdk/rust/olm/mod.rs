//! Installs any operator through the Operator Lifecycle Manager, beside what the cluster has.

mod group;
mod objects;
mod progress;
mod survey;

use std::{collections::BTreeMap, time::Duration};

use serde::Deserialize;
use serde_json::{Map, Value, json};

pub use self::survey::Survey;
use self::{
    objects::{Metadata, Object},
    progress::{Approves, Decision, Intent, Snapshot, Waiter},
};
use crate::{
    Error, Input, Kind, NAMESPACE, Reason, Ref, Result, context, kube,
    manifest::{Rule, Verb},
    merge, report,
    wait::{self, Check, Watch},
};

/// The label that is changed to make OLM look at a Subscription again.
const TOUCHED: &str = "olm.kubehost.dev/touched";
const PART_OF: &str = "applyset.kubernetes.io/part-of";
const TICK: Duration = Duration::from_secs(1);

/// The kind of a Subscription. A cluster that serves it has this OLM.
pub const SUBSCRIPTION: Kind = Kind::new(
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
        NAMESPACE.permit(&[Verb::Get]).named(namespace),
        OPERATOR_GROUP.permit(&[Verb::List]).within(namespace),
        SUBSCRIPTION
            .permit(&[Verb::List, Verb::Apply, Verb::Patch])
            .within(namespace),
        CSV.permit(&[Verb::Watch, Verb::Delete]).within(namespace),
        INSTALL_PLAN
            .permit(&[Verb::Watch, Verb::Patch])
            .within(namespace),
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

fn parse(object: &Value) -> Result<Object> {
    Ok(Object::deserialize(object)?)
}

fn parse_all<'a>(objects: impl IntoIterator<Item = &'a Value>) -> Result<Vec<Object>> {
    objects.into_iter().map(parse).collect()
}

impl Choices {
    /// How long each wait may take.
    pub fn timeout(&self) -> Duration {
        self.wait_timeout.unwrap_or(wait::DEFAULT_TIMEOUT)
    }

    /// Applies a Namespace. One that exists keeps its labels and annotations.
    pub fn ensure_namespace(&self, name: &str) -> Result<()> {
        kube::apply(&self.namespace(name)).map(drop)
    }

    /// A Namespace with the labels that were chosen.
    pub fn namespace(&self, name: &str) -> Value {
        let labels = self.namespace_labels.as_ref();
        let metadata = json!({"labels": labels.filter(|labels| !labels.is_empty())});
        NAMESPACE.named(name).object(json!({"metadata": metadata}))
    }

    /// The fields of a Subscription's spec that the user gave.
    fn spec(&self) -> Value {
        let approval = self.install_plan_approval.map(|mode| format!("{mode:?}"));
        let mut spec = json!({});
        merge(
            &mut spec,
            &json!({
                "channel": given(&self.channel),
                "source": given(&self.catalog_source),
                "sourceNamespace": given(&self.catalog_namespace),
                "startingCSV": given(&self.starting_csv),
                "installPlanApproval": approval,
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
    /// `package` and `namespace` count unless `choices` names others. Without
    /// [`Operator::group`], the namespace must exist and have an OperatorGroup for all namespaces.
    pub fn new(package: &'a str, namespace: &'a str, choices: &'a Choices) -> Self {
        let chosen = given(&choices.package).unwrap_or(package);
        let namespace = given(&choices.operator_namespace).unwrap_or(namespace);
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

    /// How the CSV's name starts, if not with the package's. Success is never judged by it.
    pub fn csv_prefix(self, csv_prefix: &'a str) -> Self {
        Self { csv_prefix, ..self }
    }

    /// Ensures the namespace, and an OperatorGroup with these targets. None means all namespaces.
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
        let (subscription, intent) =
            report::step(format!("Subscribe to {}", self.package), || {
                let has_olm = self.find_olm()?;
                let all: Vec<Value> = kube::list(SUBSCRIPTION.all().within(self.namespace))?;
                let existing = self.existing(&all);
                if has_olm && existing.is_none() {
                    self.refuse_second_installation()?;
                }
                if self.group.is_some() {
                    self.choices.ensure_namespace(self.namespace)?;
                }
                if has_olm || self.group.is_some() {
                    self.ensure_group()?;
                }
                self.subscribe(existing, &all)
            })?;
        report::step("Wait for the operator", || {
            self.await_csv(&subscription, intent)
        })
        .map_err(|error| error.context(format!("waiting for {} CSV", self.csv_prefix)))
    }

    /// Only a dry run goes on without OLM.
    fn find_olm(&self) -> Result<bool> {
        if kube::serves(SUBSCRIPTION)? {
            return Ok(true);
        }
        let problem = "this cluster does not have the Operator Lifecycle Manager: it serves no \
                       Subscriptions";
        if !context::dry_run() {
            return Err(Error::failed(problem));
        }
        report::warn(format!("{problem}, so a real run would stop here"));
        Ok(false)
    }

    fn own_subscription(&self) -> Ref {
        SUBSCRIPTION.named(self.subscription).within(self.namespace)
    }

    /// The Subscription to the package, at best one that works, or else the one of our name.
    fn existing<'v>(&self, all: &'v [Value]) -> Option<&'v Value> {
        all.iter()
            .filter(|one| one["spec"]["name"] == self.package)
            .min_by_key(|one| one["status"]["installedCSV"].is_null())
            .or_else(|| {
                all.iter()
                    .find(|one| one["metadata"]["name"] == self.subscription)
            })
    }

    /// Lists by a watch, which is all that [`rules`] asks for.
    fn csvs(&self) -> Result<Vec<Object>> {
        let mut watch = Watch::open([CSV.all().within(self.namespace)])?;
        let listed = watch.until("the list of CSVs", self.choices.timeout(), |watch| {
            parse_all(watch.objects(0)).map(Check::Done)
        });
        Ok(listed?.unwrap_or_default())
    }

    fn refuse_second_installation(&self) -> Result<()> {
        match progress::installed_elsewhere(&self.csvs()?, [self.package, self.csv_prefix]) {
            Some(note) => Err(Error::failed(note)),
            None => Ok(()),
        }
    }

    fn subscribe(&self, existing: Option<&Value>, all: &[Value]) -> Result<(Ref, Intent)> {
        let (written, is_ours) = match existing {
            Some(theirs) if !kube::owns(theirs)? => (self.reuse(theirs)?, false),
            _ => (kube::apply(&self.wanted_subscription(existing))?, true),
        };
        let intent = self.intent(existing, &written, all, is_ours)?;
        Ok((Ref::from(&written), intent))
    }

    fn wanted_subscription(&self, existing: Option<&Value>) -> Value {
        let mut spec = json!({
            "name": self.package,
            "channel": "stable",
            "source": "redhat-operators",
            "sourceNamespace": "openshift-marketplace",
            "installPlanApproval": "Automatic",
        });
        merge(&mut spec, &self.choices.spec());
        let target = existing.map_or_else(|| self.own_subscription(), Ref::from);
        target.object(json!({"spec": spec}))
    }

    /// What to wait for, once the Subscription `existing` has become `written`.
    fn intent(
        &self,
        existing: Option<&Value>,
        written: &Value,
        all: &[Value],
        is_ours: bool,
    ) -> Result<Intent> {
        let before = existing.map(parse).transpose()?.unwrap_or_default();
        let after = parse(written)?;
        let has_manual_neighbour = parse_all(all)?
            .iter()
            .any(|other| other.is_manual() && other.metadata.name != after.metadata.name);
        let approval = self.choices.install_plan_approval;
        let approves = match (approval, given(&self.choices.starting_csv)) {
            (Some(Approval::Manual), Some(csv)) => Approves::StartingCsv(csv.into()),
            _ if after.is_manual() || has_manual_neighbour => Approves::Nothing,
            _ if is_ours || approval.is_some() => Approves::NextCsv,
            _ => Approves::Nothing,
        };
        let origin = |Object { spec, .. }: &Object| {
            [
                &spec.package,
                &spec.channel,
                &spec.source,
                &spec.source_namespace,
            ]
            .map(String::clone)
        };
        let is_installed = !before.status.installed_csv.is_empty();
        Ok(Intent {
            follows_channel: is_installed && origin(&before) != origin(&after),
            became_automatic: before.is_manual() && !after.is_manual(),
            before: before.status,
            approves,
            csv_prefix: self.csv_prefix.into(),
            timeout: self.choices.timeout(),
        })
    }

    /// A patch, since an apply would make those fields ours, and a later run without them would
    /// remove them.
    fn reuse(&self, theirs: &Value) -> Result<Value> {
        let target = Ref::from(theirs);
        let package = parse(theirs)?.spec.package;
        if package != self.package {
            return Err(Error::failed(format!(
                "{target} exists, but subscribes to {package}, not {}",
                self.package
            )));
        }
        report::info(format!("reusing {target}"));
        if theirs["metadata"]["labels"][PART_OF].is_string() {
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

    fn await_csv(&self, subscription: &Ref, intent: Intent) -> Result<()> {
        let mut watch = Watch::open([
            subscription.into(),
            CSV.all().within(self.namespace),
            INSTALL_PLAN.all().within(self.namespace),
        ])?;
        let what = format!("the CSV of {subscription} to succeed");
        let mut waiter = Waiter::new(intent);
        loop {
            let outcome = watch.poll(&what, self.choices.timeout(), TICK, |watch| {
                self.advance(&mut waiter, watch, subscription)
            });
            match outcome {
                Err(error) if error.has(Reason::Timeout) && waiter.is_settling() => {}
                outcome => return outcome.map(drop),
            }
        }
    }

    /// Carries out the waiter's next decision.
    fn advance(&self, waiter: &mut Waiter, watch: &Watch, target: &Ref) -> Result<Check<()>> {
        let Some(subscription) = watch.objects(0).next() else {
            waiter.lose_sight();
            return Ok(Check::Pending("the Subscription does not exist".into()));
        };
        let seen = Snapshot {
            namespace: self.namespace.into(),
            subscription: parse(subscription)?,
            csvs: parse_all(watch.objects(1))?,
            plans: parse_all(watch.objects(2))?,
        };
        let now = context::now();
        match waiter.decide(&seen, now) {
            Decision::Done(warnings) => {
                for warning in warnings {
                    report::warn(warning);
                }
                Ok(Check::Done(()))
            }
            Decision::Fail(why) => Err(Error::failed(why)),
            Decision::Wait(why) => Ok(Check::Pending(why)),
            Decision::Touch(why) => {
                let labels = json!({TOUCHED: now.as_secs().to_string()});
                if let Err(error) = kube::patch(target, &json!({"metadata": {"labels": labels}})) {
                    report::warn(format!("cannot make OLM resolve again: {error}"));
                }
                Ok(Check::Pending(why))
            }
            Decision::Approve { plan, uid } => {
                let plan = INSTALL_PLAN.named(plan).within(self.namespace);
                kube::patch(
                    &plan,
                    &json!({"metadata": {"uid": uid}, "spec": {"approved": true}}),
                )?;
                report::info(format!("approved {plan}"));
                Ok(Check::Pending(format!("{plan} is approved")))
            }
        }
    }

    /// Removes these custom resources while the operator still runs, and then the operator. Each
    /// goes only if this release installed it.
    pub fn uninstall(&self, resources: &[Ref]) -> Result<()> {
        for resource in resources {
            if kube::owns(resource)? {
                self.remove(resource)?;
            }
        }
        let subscription = self.own_subscription();
        if !kube::owns(&subscription)? {
            return Ok(());
        }
        let (ours, others) = self.subscriptions()?;
        // Only the Subscription names its CSV, so it has to outlast it in case the run dies in
        // between. The second pass is for a CSV that OLM put back meanwhile.
        let csv = |name| CSV.named(name).within(self.namespace);
        for name in progress::csvs_to_remove(&ours, &others, &self.csvs()?) {
            self.remove(&csv(name))?;
        }
        self.remove(&subscription)?;
        for name in progress::csvs_to_remove(&ours, &others, &self.csvs()?) {
            kube::delete(csv(name))?;
        }
        Ok(())
    }

    /// The Subscription to the package, and the others in the namespace.
    fn subscriptions(&self) -> Result<(Object, Vec<Object>)> {
        let all: Vec<Value> = kube::list(SUBSCRIPTION.all().within(self.namespace))?;
        let mut others = parse_all(&all)?;
        let own = others
            .iter()
            .position(|one| one.metadata.name == self.subscription);
        let ours = own.map(|index| others.remove(index)).unwrap_or_default();
        Ok((ours, others))
    }

    /// Deletes an object and waits until it is gone, saying which finalizers hold it.
    fn remove(&self, target: &Ref) -> Result<()> {
        report::step(format!("Remove {target}"), || {
            kube::delete(target)?;
            let mut watch = Watch::open([target.into(), CSV.all().within(self.namespace)])?;
            let what = format!("{target} to be gone");
            let gone = watch.until(&what, self.choices.timeout(), |watch| {
                let Some(object) = watch.objects(0).next() else {
                    return Ok(Check::Done(()));
                };
                let metadata = Metadata::deserialize(&object["metadata"])?;
                let csvs = parse_all(watch.objects(1))?;
                Ok(Check::Pending(self.why_it_stays(target, &metadata, &csvs)))
            });
            gone.map(drop)
        })
    }

    fn why_it_stays(&self, target: &Ref, metadata: &Metadata, csvs: &[Object]) -> String {
        if metadata.finalizers.is_empty() {
            return "it is being deleted".into();
        }
        let held = format!(
            "it is held by the finalizer {}",
            metadata.finalizers.join(", ")
        );
        if target.api_version == CSV.api_version {
            return format!("{held}, which OLM removes");
        }
        let csv = csvs
            .iter()
            .find(|csv| csv.is_of([self.package, self.csv_prefix]));
        let operator = match csv {
            Some(csv) if csv.has_succeeded() => format!("the operator in {}", self.namespace),
            Some(csv) => format!("the operator, and that is down: {}", csv.describe_csv()),
            None => format!("the operator, and that has no CSV in {}", self.namespace),
        };
        let namespace = target.namespace.as_ref().map(|name| format!(" -n {name}"));
        format!(
            "{held}, which waits for {operator}; to skip its clean-up: kubectl{} patch {} {} \
             --type merge -p '{{\"metadata\":{{\"finalizers\":null}}}}'",
            namespace.unwrap_or_default(),
            target.kind.to_lowercase(),
            target.name,
        )
    }
}
