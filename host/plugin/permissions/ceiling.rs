//! A policy's `powers:`, which is the most that the objects a plugin writes may be able to do.

mod lowest;
#[cfg(test)]
mod tests;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    base::format::json,
    k8s::{
        Target,
        access::fits,
        names,
        powers::{
            Claim, Finding, ImagePattern, Level, Name, Rule, Scope, ServiceExposure, Unknown,
            host_fits,
        },
    },
};

/// The most that written objects may be able to do. What is not mentioned is denied.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub(crate) struct Ceiling {
    /// The highest level of the Pod Security Standards, for Pods and for the labels of Namespaces.
    /// Without it: `restricted`.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Level")]
    pod_security: Option<Level>,
    /// The images that may run: a repository, one tag or digest of it, or a pattern such as
    /// `example.com/team/*`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    images: Vec<String>,
    /// Service accounts that may be used though the release did not make them, or others' bindings
    /// name them: `NAME` in the run's namespace, or `NAMESPACE/NAME`. Each part may end in `*`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    service_accounts: Vec<String>,
    /// Secrets that Pods may use though the release did not make them, named in the same way.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    secrets: Vec<String>,
    /// PersistentVolumeClaims that may be mounted or cloned though the release did not make them,
    /// named in the same way.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    volumes: Vec<String>,
    /// The most that bindings and roles may grant.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    rbac: Vec<RbacRule>,
    /// What webhooks, admission policies and APIServices may intercept.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    admission: Vec<AdmissionRule>,
    /// How things may be reachable from outside the cluster.
    #[serde(skip_serializing_if = "Exposure::is_empty")]
    exposure: Exposure,
    /// Whether PersistentVolumes on a node's path, and CSI drivers, may be written.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    host_storage: bool,
    /// Objects that may be changed though the release did not make them.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    foreign: Vec<ForeignRule>,
}

/// A rule as in a Role, and how widely it may be granted.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct RbacRule {
    /// `namespace` allows it in RoleBindings, and `cluster` in any binding. Without it:
    /// `namespace`.
    #[serde(default)]
    scope: RbacScope,
    /// Verbs of RBAC, or `*`.
    verbs: Vec<String>,
    /// API groups: empty for the core group, `*` for any.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    api_groups: Vec<String>,
    /// Plurals, `PLURAL/SUBRESOURCE`, `*/SUBRESOURCE` or `*`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    resources: Vec<String>,
    /// Whole names. Without it: every name.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    resource_names: Vec<String>,
    /// Paths, each of which may end in `*`, in place of groups and resources.
    #[serde(
        default,
        rename = "nonResourceURLs",
        skip_serializing_if = "Vec::is_empty"
    )]
    non_resource_urls: Vec<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum RbacScope {
    #[default]
    Namespace,
    Cluster,
}

/// Requests that may be intercepted.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct AdmissionRule {
    /// API groups: empty for the core group, `*` for any.
    api_groups: Vec<String>,
    /// Plurals or `PLURAL/SUBRESOURCE`. Either part may be `*`, and `*` alone is everything.
    resources: Vec<String>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
struct Exposure {
    /// How Services may be opened. A Gateway counts as a `LoadBalancer`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    types: Vec<ServiceExposure>,
    /// The hosts of Ingresses and routes: a whole name, `*.DOMAIN`, or `*`, which one without a
    /// host needs.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    hosts: Vec<String>,
}

/// Objects of one kind, by name.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct ForeignRule {
    /// The API group: empty for the core group, `*` for any.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    group: String,
    /// The kind, or `*` for any.
    kind: String,
    /// `NAME` in the run's namespace or cluster-scoped, or `NAMESPACE/NAME`. Each part may end in
    /// `*`.
    names: Vec<String>,
}

impl Ceiling {
    /// Fails with the key whose entry could not mean what its author meant.
    pub fn validate(&self) -> Result<(), String> {
        validate_each("images", &self.images, |text| {
            ImagePattern::parse(text).map(drop)
        })?;
        validate_each("serviceAccounts", &self.service_accounts, |name| {
            validate_name(name)
        })?;
        validate_each("secrets", &self.secrets, |name| validate_name(name))?;
        validate_each("volumes", &self.volumes, |name| validate_name(name))?;
        validate_each("rbac", &self.rbac, RbacRule::validate)?;
        validate_each("admission", &self.admission, AdmissionRule::validate)?;
        validate_each("exposure.hosts", &self.exposure.hosts, |host| {
            validate_host(host)
        })?;
        validate_each("foreign", &self.foreign, ForeignRule::validate)
    }

    /// Fails with the line of policy that would allow this finding.
    pub fn check(&self, finding: &Finding, run_namespace: &str) -> Result<(), String> {
        if self.allows(finding, run_namespace) {
            return Ok(());
        }
        let needed = json::value_of(Self::exactly(finding, run_namespace));
        Err(format!(
            "powers: {}",
            crate::base::format::flow::write(&needed)
        ))
    }

    fn allows(&self, finding: &Finding, run_namespace: &str) -> bool {
        let level = self.pod_security.unwrap_or(Level::Restricted);
        let lists = |patterns: &[String], name: &Name| {
            has_name(patterns, &name.namespace, &name.name, run_namespace)
        };
        let has_any_image = || self.images.iter().any(|pattern| pattern == "*");
        match &finding.claim {
            Claim::PodSecurity { check, .. } => check.needs() <= level,
            Claim::NamespaceLevel(needed) => *needed <= level,
            Claim::Image(image) => self
                .images
                .iter()
                .any(|text| ImagePattern::parse(text).is_ok_and(|pattern| pattern.allows(image))),
            Claim::ServiceAccount { account, .. } | Claim::Unknown(Unknown::Bindings(account)) => {
                lists(&self.service_accounts, account)
            }
            Claim::Secret(name) => lists(&self.secrets, name),
            Claim::Volume(name) => lists(&self.volumes, name),
            Claim::Rbac(_)
            | Claim::AllSecrets(_)
            | Claim::ClusterAdmin(..)
            | Claim::Unknown(Unknown::Rules { .. } | Unknown::Holders { .. }) => {
                RbacRule::needed_by(&finding.claim)
                    .iter()
                    .all(|rule| self.covers(rule))
            }
            Claim::Admission(interception) => {
                let allowed: Vec<_> = self
                    .admission
                    .iter()
                    .map(|rule| (rule.api_groups.as_slice(), rule.resources.as_slice()))
                    .collect();
                interception.is_covered_by(&allowed)
            }
            Claim::Service(how, _) => self.exposure.types.contains(how),
            Claim::Host(host) => self
                .exposure
                .hosts
                .iter()
                .any(|pattern| host_fits(pattern, host)),
            Claim::HostPathVolume(_) | Claim::CsiDriver => self.host_storage,
            Claim::Foreign => self
                .foreign
                .iter()
                .any(|rule| rule.allows(&finding.object, run_namespace)),
            // The policy's `allow` rules bound these.
            Claim::OtherNamespace(_) | Claim::Other(_) => true,
            Claim::Unknown(Unknown::Image) => has_any_image(),
            Claim::Unknown(Unknown::Content) => {
                let any = any_name_beside(&finding.object);
                level == Level::Privileged
                    && has_any_image()
                    && lists(&self.service_accounts, &any)
                    && lists(&self.secrets, &any)
                    && lists(&self.volumes, &any)
            }
        }
    }

    fn covers(&self, wanted: &RbacRule) -> bool {
        let mut allowed = Vec::new();
        for rule in &self.rbac {
            if rule.scope == RbacScope::Cluster || wanted.scope == RbacScope::Namespace {
                allowed.push(rule.to_rule());
            }
        }
        wanted.to_rule().is_covered_by(&allowed)
    }

    /// The lowest ceiling that allows a finding. For an unknown, that is the worst it could be.
    fn exactly(finding: &Finding, run_namespace: &str) -> Self {
        let only = |name: &Name| vec![name_pattern(&name.namespace, &name.name, run_namespace)];
        let mut ceiling = Self::default();
        match &finding.claim {
            Claim::PodSecurity { check, .. } => ceiling.pod_security = Some(check.needs()),
            Claim::NamespaceLevel(level) => ceiling.pod_security = Some(*level),
            Claim::Image(image) => ceiling.images.push(image.pattern()),
            Claim::ServiceAccount { account, .. } | Claim::Unknown(Unknown::Bindings(account)) => {
                ceiling.service_accounts = only(account);
            }
            Claim::Secret(name) => ceiling.secrets = only(name),
            Claim::Volume(name) => ceiling.volumes = only(name),
            Claim::Rbac(_)
            | Claim::AllSecrets(_)
            | Claim::ClusterAdmin(..)
            | Claim::Unknown(Unknown::Rules { .. } | Unknown::Holders { .. }) => {
                ceiling.rbac = RbacRule::needed_by(&finding.claim);
            }
            Claim::Admission(interception) => ceiling.admission.push(AdmissionRule {
                api_groups: interception.groups.clone(),
                resources: interception.resources.clone(),
            }),
            Claim::Service(how, _) => ceiling.exposure.types.push(*how),
            Claim::Host(host) => ceiling.exposure.hosts.push(host.clone()),
            Claim::HostPathVolume(_) | Claim::CsiDriver => ceiling.host_storage = true,
            Claim::Foreign => ceiling
                .foreign
                .push(ForeignRule::exactly(&finding.object, run_namespace)),
            Claim::OtherNamespace(_) | Claim::Other(_) => {}
            Claim::Unknown(Unknown::Image) => ceiling.images.push("*".into()),
            Claim::Unknown(Unknown::Content) => {
                let any = any_name_beside(&finding.object);
                ceiling.pod_security = Some(Level::Privileged);
                ceiling.images.push("*".into());
                ceiling.service_accounts = only(&any);
                ceiling.secrets = only(&any);
                ceiling.volumes = only(&any);
            }
        }
        ceiling
    }
}

impl RbacRule {
    fn needed_by(claim: &Claim) -> Vec<Self> {
        match claim {
            Claim::Rbac(grant) | Claim::AllSecrets(grant) | Claim::ClusterAdmin(grant, _) => {
                vec![Self::new(&grant.rule, &grant.scope)]
            }
            Claim::Unknown(Unknown::Rules { scope, .. }) => Rule::everything(scope)
                .iter()
                .map(|rule| Self::new(rule, scope))
                .collect(),
            Claim::Unknown(Unknown::Holders { rules, scope }) => {
                rules.iter().map(|rule| Self::new(rule, scope)).collect()
            }
            _ => Vec::new(),
        }
    }

    fn new(rule: &Rule, scope: &Scope) -> Self {
        let is_cluster_wide = *scope == Scope::Cluster || !rule.urls.is_empty();
        Self {
            scope: if is_cluster_wide {
                RbacScope::Cluster
            } else {
                RbacScope::Namespace
            },
            verbs: rule.verbs.clone(),
            api_groups: rule.groups.clone(),
            resources: rule.resources.clone(),
            resource_names: rule.names.clone(),
            non_resource_urls: rule.urls.clone(),
        }
    }

    fn to_rule(&self) -> Rule {
        Rule {
            verbs: self.verbs.clone(),
            groups: self.api_groups.clone(),
            resources: self.resources.clone(),
            names: self.resource_names.clone(),
            urls: self.non_resource_urls.clone(),
        }
    }

    fn validate(&self) -> Result<(), String> {
        let lists = [&self.api_groups, &self.resources, &self.resource_names];
        let fault = if self.verbs.is_empty() {
            "a rule needs verbs"
        } else if self.non_resource_urls.is_empty() {
            if !self.api_groups.is_empty() && !self.resources.is_empty() {
                return Ok(());
            }
            "a rule needs apiGroups and resources, or nonResourceURLs; the core group is \"\""
        } else if lists.iter().any(|list| !list.is_empty()) {
            "a rule is about resources or about nonResourceURLs, not both"
        } else if self.scope == RbacScope::Namespace {
            "nonResourceURLs need `scope: cluster`"
        } else {
            return Ok(());
        };
        Err(fault.into())
    }
}

impl AdmissionRule {
    fn validate(&self) -> Result<(), String> {
        if self.api_groups.is_empty() || self.resources.is_empty() {
            return Err("a rule needs apiGroups and resources; the core group is \"\"".into());
        }
        Ok(())
    }
}

impl Exposure {
    fn is_empty(&self) -> bool {
        self.types.is_empty() && self.hosts.is_empty()
    }
}

impl ForeignRule {
    fn exactly(object: &Target, run_namespace: &str) -> Self {
        let namespace = object.namespace.as_deref().unwrap_or(run_namespace);
        let name = object.name.as_deref().unwrap_or("*");
        Self {
            group: object.group().into(),
            kind: object.kind.clone(),
            names: vec![name_pattern(namespace, name, run_namespace)],
        }
    }

    fn allows(&self, object: &Target, run_namespace: &str) -> bool {
        let name = object.name.as_deref().unwrap_or("*");
        let is_named = match &object.namespace {
            Some(namespace) => has_name(&self.names, namespace, name, run_namespace),
            // No name has a slash, so `NAMESPACE/NAME` fits none of these.
            None => self.names.iter().any(|pattern| fits(pattern, name)),
        };
        is_named
            && (self.group == "*" || self.group == object.group())
            && (self.kind == "*" || self.kind == object.kind)
    }

    fn validate(&self) -> Result<(), String> {
        if !matches!(self.group.as_str(), "" | "*") && !names::is_dns_subdomain(&self.group) {
            return Err(format!("{:?} is not an API group", self.group));
        }
        if self.kind != "*" && !names::is_kind(&self.kind) {
            return Err(format!("{:?} is not a kind", self.kind));
        }
        if self.names.is_empty() {
            return Err("a rule needs names; \"*\" is all in the run's namespace".into());
        }
        validate_each("names", &self.names, |name| validate_name(name))
    }
}

fn validate_each<T>(
    key: &str,
    entries: &[T],
    validate: impl Fn(&T) -> Result<(), String>,
) -> Result<(), String> {
    for (index, entry) in entries.iter().enumerate() {
        validate(entry).map_err(|fault| format!("{key}[{index}]: {fault}"))?;
    }
    Ok(())
}

fn validate_host(pattern: &str) -> Result<(), String> {
    if pattern == "*" || names::is_dns_subdomain(pattern.strip_prefix("*.").unwrap_or(pattern)) {
        return Ok(());
    }
    Err(format!(
        "{pattern:?} is not a host name in lower case, `*.DOMAIN` or `*`"
    ))
}

/// What cannot stand for itself in a part of a name. Nothing is substituted in a ceiling, so `$`
/// is refused as a likely `${namespace}`.
const RESERVED: [char; 3] = ['*', '/', '$'];

fn validate_name(pattern: &str) -> Result<(), String> {
    let is_part =
        |part: &str| !part.is_empty() && !part.strip_suffix('*').unwrap_or(part).contains(RESERVED);
    if pattern.splitn(2, '/').all(is_part) {
        return Ok(());
    }
    Err(format!(
        "{pattern:?} is not NAME (in the run's namespace) or NAMESPACE/NAME, with `*` only at the \
         end of a part"
    ))
}

fn has_name(patterns: &[String], namespace: &str, name: &str, run_namespace: &str) -> bool {
    patterns
        .iter()
        .any(|pattern| match pattern.split_once('/') {
            Some((place, pattern)) => fits(place, namespace) && fits(pattern, name),
            None => namespace == run_namespace && fits(pattern, name),
        })
}

/// The narrowest pattern that fits a name.
fn name_pattern(namespace: &str, name: &str, run_namespace: &str) -> String {
    let part = |text: &str| match text.split_once(RESERVED) {
        Some((start, _)) => format!("{start}*"),
        None => text.to_owned(),
    };
    if namespace == run_namespace {
        return part(name);
    }
    format!("{}/{}", part(namespace), part(name))
}

/// Stands for all that a Pod of this object could name. Only a pattern for all of them fits it.
fn any_name_beside(object: &Target) -> Name {
    Name {
        namespace: object.namespace.as_deref().unwrap_or("*").into(),
        name: "*".into(),
    }
}
