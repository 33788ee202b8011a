//! OLM v1, which installs a package for a ClusterExtension.

use kubehost_sdk::{
    merge,
    prelude::*,
    wait::{Check, Watch},
};
use serde::Deserialize;

use crate::{
    settings::Settings,
    verdict::{Observed, Verdict},
};

pub const CLUSTER_EXTENSION: Kind = Kind::new(
    "olm.operatorframework.io/v1",
    "ClusterExtension",
    "clusterextensions",
);
const CRD: Kind = Kind::new(
    "apiextensions.k8s.io/v1",
    "CustomResourceDefinition",
    "customresourcedefinitions",
);
const SERVICE_ACCOUNT: Kind = Kind::new("v1", "ServiceAccount", "serviceaccounts");
const CLUSTER_ROLE_BINDING: Kind = Kind::new(
    "rbac.authorization.k8s.io/v1",
    "ClusterRoleBinding",
    "clusterrolebindings",
);
const DEFINITION: &str = "clusterextensions.olm.operatorframework.io";

pub const RULES: [Rule; 2] = [
    CLUSTER_EXTENSION.permit(&[Verb::Get, Verb::List, Verb::Watch]),
    CRD.permit(&[Verb::Get]).named(&[DEFINITION]),
];

/// The ClusterExtension of a package, whoever made it.
pub fn find(package: &str) -> Result<Option<Value>> {
    let all: Vec<Value> = kube::list(CLUSTER_EXTENSION.all())?;
    Ok(all
        .into_iter()
        .find(|one| one["spec"]["source"]["catalog"]["packageName"] == package))
}

/// The same, if it is the release's to delete.
pub fn own(package: &str) -> Result<Option<Value>> {
    if !kube::serves(CLUSTER_EXTENSION)? {
        return Ok(None);
    }
    let extension = match find(package) {
        Ok(Some(extension)) => extension,
        Err(error) if !error.has(Reason::Forbidden) => return Err(error),
        _ => return Ok(None),
    };
    if !kube::owns(&extension)? {
        return Ok(None);
    }
    report::warn(format!(
        "OLM v1 deletes the CRDs of {package}, and with them every object of their kinds"
    ));
    Ok(Some(extension))
}

/// A ClusterExtension that is about to be written or reused.
pub struct Extension {
    target: Ref,
    /// What is to be written. Empty if someone else's is reused.
    pub objects: Vec<Value>,
}

impl Extension {
    pub fn survey(settings: &Settings) -> Result<Self> {
        let existing = find(&settings.package)?;
        let target = match &existing {
            Some(extension) => Ref::from(extension),
            None => CLUSTER_EXTENSION.named(&settings.package),
        };
        let spec = spec_of(settings);
        let mut namespace = settings.namespace();
        if let Some(extension) = &existing
            && !kube::owns(extension)?
        {
            let mut changed = extension["spec"].clone();
            merge(&mut changed, &spec);
            if changed == extension["spec"] {
                report::info(format!("reusing {target}"));
                let objects = Vec::new();
                return Ok(Self { target, objects });
            }
            // It takes an adoption, and the namespace cannot change.
            namespace = String::deserialize(&extension["spec"]["namespace"])?;
        }

        let mut objects = Vec::new();
        let own_account = format!("{}-installer", settings.package);
        let live_account = existing
            .as_ref()
            .and_then(|extension| extension["spec"]["serviceAccount"]["name"].as_str());
        let account = match settings.service_account.as_deref().or(live_account) {
            None if needs_account()? => Some(own_account.as_str()),
            account => account,
        };
        if settings.service_account.is_none() && account == Some(&own_account) {
            objects.extend(admin_account(&own_account, &namespace));
        }
        let account = account.map(|name| json!({"name": name}));
        let mut placed = json!({"namespace": namespace, "serviceAccount": account});
        merge(&mut placed, &spec);
        objects.push(target.object(json!({"spec": placed})));
        Ok(Self { target, objects })
    }

    /// Waits until OLM has applied the bundle.
    pub fn finish(&self, settings: &Settings) -> Result<()> {
        let mut watch = Watch::open([(&self.target).into()])?;
        let what = format!("{} to be installed", self.target);
        let warnings = watch.until(&what, settings.timeout(), |watch| {
            let Some(extension) = watch.objects(0).next() else {
                return Ok(Check::Pending("it does not exist".into()));
            };
            match Observed::deserialize(extension)?.verdict(settings.exact_version()) {
                Verdict::Installed { warnings } => Ok(Check::Done(warnings)),
                Verdict::Pending(why) => Ok(Check::Pending(why)),
                Verdict::Blocked(why) => Err(Error::failed(format!("{}: {why}", self.target))),
            }
        })?;
        for warning in warnings.unwrap_or_default() {
            report::warn(warning);
        }
        Ok(())
    }
}

/// The part of the spec that follows from the input alone.
fn spec_of(settings: &Settings) -> Value {
    let mut catalog = json!({"packageName": settings.package});
    if let Some(channel) = &settings.channel {
        catalog["channels"] = json!([channel]);
    }
    if let Some(version) = settings.exact_version().or(settings.version.as_deref()) {
        catalog["version"] = version.into();
    }
    if let Some(name) = &settings.catalog_source {
        catalog["selector"] =
            json!({"matchLabels": {"olm.operatorframework.io/metadata.name": name}});
    }
    let mut spec = json!({"source": {"sourceType": "Catalog", "catalog": catalog}});
    if let [namespace] = &settings.targets()[..] {
        spec["config"] = json!({"configType": "Inline", "inline": {"watchNamespace": namespace}});
    }
    if let Some(overrides) = &settings.extension_spec {
        merge(&mut spec, &overrides.clone().into());
    }
    spec
}

/// Older releases of OLM install as an account, and their CRD requires one. In doubt, so does this.
fn needs_account() -> Result<bool> {
    let Some(definition) = kube::get::<Value>(CRD.named(DEFINITION))? else {
        return Ok(true);
    };
    let versions = definition["spec"]["versions"].as_array();
    Ok(versions.into_iter().flatten().any(|version| {
        let spec = &version["schema"]["openAPIV3Schema"]["properties"]["spec"];
        let required = spec["required"].as_array();
        version["name"] == "v1"
            && required.is_some_and(|all| all.contains(&"serviceAccount".into()))
    }))
}

/// The account must hold every right that the bundle grants, which only the bundle says.
fn admin_account(name: &str, namespace: &str) -> [Value; 2] {
    let binding = json!({
        "roleRef": {
            "apiGroup": "rbac.authorization.k8s.io",
            "kind": "ClusterRole",
            "name": "cluster-admin",
        },
        "subjects": [{"kind": "ServiceAccount", "name": name, "namespace": namespace}],
    });
    let account = SERVICE_ACCOUNT.named(name).within(namespace);
    [
        account.object(json!({})),
        CLUSTER_ROLE_BINDING.named(name).object(binding),
    ]
}
