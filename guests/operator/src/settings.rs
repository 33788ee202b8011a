//! The task's input.

use std::{collections::BTreeMap, time::Duration};

use kubehost_sdk::{
    olm::{Approval, Choices},
    prelude::*,
};

use crate::resources::Resource;

#[derive(Clone, Copy, PartialEq, Input)]
pub enum Olm {
    #[input(rename = "v0")]
    V0,
    #[input(rename = "v1")]
    V1,
}

#[derive(Input)]
pub struct Settings {
    /// The operator's package.
    pub package: String,
    /// The version to install, and to stay at. OLM v1 also takes a range. Default: the newest.
    pub version: Option<String>,
    /// Which OLM to use. Default: the one that has the package, or else v0 if it is there.
    pub olm: Option<Olm>,
    /// Default: with OLM v0 the package's default channel, and with v1 every channel.
    pub channel: Option<String>,
    /// The catalog that has the package. Default: with OLM v0 redhat-operators, and with v1 any.
    pub catalog_source: Option<String>,
    /// OLM v0: the catalog's namespace. Default: openshift-marketplace.
    catalog_namespace: Option<String>,
    /// Where the operator runs. Default: the release's namespace.
    operator_namespace: Option<String>,
    /// The namespaces that the operator serves. OLM v1 takes one at most. Default: all.
    target_namespaces: Option<Vec<String>>,
    /// OLM v0: the CSV to start from. With Manual approval, its InstallPlan alone is approved.
    #[input(rename = "startingCSV")]
    starting_csv: Option<String>,
    /// Default: Manual with a version, and Automatic without. OLM v1 needs a version for Manual.
    install_plan_approval: Option<Approval>,
    /// OLM v0: the Subscription's spec.config.
    subscription_config: Option<Map<String, Value>>,
    /// OLM v1: an account in the operator's namespace, for OLM to install as. Default: where OLM
    /// needs one, a new account that is cluster-admin.
    pub service_account: Option<String>,
    /// OLM v1: merged over the ClusterExtension's spec.
    pub extension_spec: Option<Map<String, Value>>,
    /// Labels for the operator's namespace, if the release creates it.
    namespace_labels: Option<BTreeMap<String, String>>,
    /// How long each wait may take. Default: 20m.
    wait_timeout: Option<Duration>,
    /// Objects to apply once the operator runs, one after the other.
    resources: Option<Vec<Resource>>,
    /// Whether to wait for each of the resources.
    #[input(default = true)]
    pub wait: bool,
}

impl Settings {
    pub fn resources(&self) -> &[Resource] {
        self.resources.as_deref().unwrap_or_default()
    }

    pub fn targets(&self) -> Vec<String> {
        self.target_namespaces.clone().unwrap_or_default()
    }

    pub fn timeout(&self) -> Duration {
        self.wait_timeout.unwrap_or(wait::DEFAULT_TIMEOUT)
    }

    /// Where the operator runs.
    pub fn namespace(&self) -> String {
        let chosen = self.operator_namespace.clone();
        chosen
            .filter(|name| !name.is_empty())
            .unwrap_or_else(context::namespace)
    }

    /// The operator's Namespace. The release's own exists already.
    pub fn wanted_namespace(&self) -> Option<Value> {
        let name = self.namespace();
        let is_needed = name != context::namespace() || self.namespace_labels.is_some();
        is_needed.then(|| self.choices().namespace(&name))
    }

    /// What `host list` shows as the version.
    pub fn version_word(&self) -> String {
        let version = self.version.as_deref().unwrap_or("latest");
        version.split_whitespace().collect::<Vec<_>>().join(",")
    }

    /// The version, if it is one and not a range.
    pub fn exact_version(&self) -> Option<&str> {
        let version = self.version.as_deref()?.trim_start_matches('v');
        let core = version.split(['-', '+']).next()?;
        let parts: Vec<&str> = core.split('.').collect();
        let is_exact = parts.len() == 3
            && parts.iter().all(|part| part.parse::<u64>().is_ok())
            && !version.contains([' ', ',', '|']);
        is_exact.then_some(version)
    }

    /// For the SDK's installer, which is for OLM v0.
    pub fn choices(&self) -> Choices {
        let mut choices = Choices::default();
        choices.channel.clone_from(&self.channel);
        choices.catalog_source.clone_from(&self.catalog_source);
        choices
            .catalog_namespace
            .clone_from(&self.catalog_namespace);
        choices.starting_csv.clone_from(&self.starting_csv);
        choices.install_plan_approval = self.install_plan_approval;
        choices
            .subscription_config
            .clone_from(&self.subscription_config);
        choices.namespace_labels.clone_from(&self.namespace_labels);
        choices.wait_timeout = self.wait_timeout;
        choices
    }

    pub fn check(&self) -> Result<()> {
        if self.version.is_some() && self.install_plan_approval == Some(Approval::Automatic) {
            return Err(Error::invalid_input(
                "with installPlanApproval Automatic, OLM would not stay at the version",
            ));
        }
        for (index, resource) in self.resources().iter().enumerate() {
            resource
                .check()
                .map_err(|error| error.context(format!("resources[{index}]")))?;
        }
        Ok(())
    }

    /// Refuses the inputs that this OLM would ignore.
    pub fn check_fits(&self, olm: Olm) -> Result<()> {
        let is_range = self.version.is_some() && self.exact_version().is_none();
        let is_manual = self.install_plan_approval == Some(Approval::Manual);
        let (name, unfit): (&str, &[(bool, &str)]) = match olm {
            Olm::V0 => (
                "v0",
                &[
                    (self.service_account.is_some(), "serviceAccount"),
                    (self.extension_spec.is_some(), "extensionSpec"),
                    (is_range, "a version that is not like 1.2.3"),
                ],
            ),
            Olm::V1 => (
                "v1",
                &[
                    (self.catalog_namespace.is_some(), "catalogNamespace"),
                    (self.starting_csv.is_some(), "startingCSV"),
                    (self.subscription_config.is_some(), "subscriptionConfig"),
                    (self.targets().len() > 1, "several targetNamespaces"),
                    (
                        is_manual && self.version.is_none(),
                        "Manual approval without a version",
                    ),
                ],
            ),
        };
        let given = unfit.iter().filter(|(is_given, _)| *is_given);
        let given: Vec<&str> = given.map(|(_, what)| *what).collect();
        if given.is_empty() {
            return Ok(());
        }
        Err(Error::invalid_input(format!(
            "OLM {name} does not take {}\nif the cluster has both OLMs, the input `olm` picks one",
            given.join(", or ")
        )))
    }
}
