//! Splits what a template printed into documents, and tells hooks from objects.

use go_template::{Map, Result, Str, Value, fail, yaml};

/// Kinds that are not listed come after these, by name.
const INSTALL_ORDER: &str = "PriorityClass Namespace NetworkPolicy ResourceQuota LimitRange \
    PodSecurityPolicy PodDisruptionBudget ServiceAccount Secret SecretList ConfigMap StorageClass \
    PersistentVolume PersistentVolumeClaim CustomResourceDefinition ClusterRole ClusterRoleList \
    ClusterRoleBinding ClusterRoleBindingList Role RoleList RoleBinding RoleBindingList Service \
    DaemonSet Pod ReplicationController ReplicaSet Deployment HorizontalPodAutoscaler StatefulSet \
    Job CronJob IngressClass Ingress APIService MutatingWebhookConfiguration \
    ValidatingWebhookConfiguration";

/// One YAML document that a template printed. It may hold nothing but comments.
pub struct Document {
    /// The template's path, which starts with the chart's name.
    pub source: String,
    pub text: Str,
    pub kind: String,
    pub name: String,
    pub hook: Option<Hook>,
}

pub struct Hook {
    pub events: Vec<Event>,
    /// Lower weights run first.
    pub weight: i64,
    pub delete_policies: Vec<DeletePolicy>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Event {
    PreInstall,
    PostInstall,
    PreUpgrade,
    PostUpgrade,
    PreRollback,
    PostRollback,
    PreDelete,
    PostDelete,
    Test,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum DeletePolicy {
    BeforeCreation,
    Succeeded,
    Failed,
}

impl Event {
    const NAMES: [(Self, &str); 10] = [
        (Self::PreInstall, "pre-install"),
        (Self::PostInstall, "post-install"),
        (Self::PreUpgrade, "pre-upgrade"),
        (Self::PostUpgrade, "post-upgrade"),
        (Self::PreRollback, "pre-rollback"),
        (Self::PostRollback, "post-rollback"),
        (Self::PreDelete, "pre-delete"),
        (Self::PostDelete, "post-delete"),
        (Self::Test, "test"),
        (Self::Test, "test-success"),
    ];

    fn named(name: &str) -> Option<Self> {
        let found = Self::NAMES.iter().find(|(_, known)| *known == name);
        found.map(|(event, _)| *event)
    }

    pub fn name(self) -> &'static str {
        let found = Self::NAMES.iter().find(|(event, _)| *event == self);
        found.map_or("", |(_, name)| name)
    }
}

fn text_at(map: &Map, key: &str) -> Option<String> {
    Some(match map.get(key)? {
        Value::String(text) => text.to_string(),
        Value::Float(number) => number.to_string(),
        _ => String::new(),
    })
}

impl Hook {
    /// `None` if it names an event that Helm does not know, such as Helm 2's `crd-install`.
    fn read(annotations: &Map) -> Option<Self> {
        let words = |key| {
            let text = text_at(annotations, key).unwrap_or_default().to_lowercase();
            text.split(',')
                .map(|word| word.trim().to_owned())
                .collect::<Vec<_>>()
        };
        let mut delete_policies = Vec::new();
        for word in words("helm.sh/hook-delete-policy") {
            delete_policies.push(match word.as_str() {
                "before-hook-creation" => DeletePolicy::BeforeCreation,
                "hook-succeeded" => DeletePolicy::Succeeded,
                "hook-failed" => DeletePolicy::Failed,
                _ => continue,
            });
        }
        if delete_policies.is_empty() {
            delete_policies.push(DeletePolicy::BeforeCreation);
        }
        let weight = text_at(annotations, "helm.sh/hook-weight").and_then(|it| it.parse().ok());
        Some(Self {
            events: words("helm.sh/hook")
                .iter()
                .map(|it| Event::named(it))
                .collect::<Option<_>>()?,
            weight: weight.unwrap_or(0),
            delete_policies,
        })
    }
}

/// Splits at each line that starts with `---`, and drops the space on both sides of it.
fn parts(text: &[u8]) -> Vec<&[u8]> {
    let mut rest = text.trim_ascii_start();
    rest = rest.strip_prefix(b"---").unwrap_or(rest).trim_ascii_start();
    let mut parts = Vec::new();
    let separator = memchr::memmem::Finder::new(b"\n---");
    while let Some(at) = separator.find(rest) {
        parts.push(rest[..at].trim_ascii_end());
        rest = rest[at + 4..].trim_ascii_start();
    }
    parts.push(rest);
    parts.retain(|part| !part.is_empty());
    parts
}

pub(crate) fn split(source: &str, text: &[u8]) -> Result<Vec<Document>> {
    let mut documents = Vec::new();
    for (index, part) in parts(text).into_iter().enumerate() {
        let place = || format!("{source}: document {} of its output", index + 1);
        documents.extend(read(source, part).map_err(|error| error.within(place()))?);
    }
    Ok(documents)
}

fn read(source: &str, text: &[u8]) -> Result<Option<Document>> {
    let outline = match yaml::read_outline(text, &["kind", "metadata"])? {
        Value::Map(outline) => outline,
        Value::Nil => Map::new(),
        _ => fail!("it is no Kubernetes object"),
    };
    let metadata = outline.map("metadata").unwrap_or_default();
    let annotations = metadata.map("annotations").unwrap_or_default();
    let hook = match annotations
        .contains("helm.sh/hook")
        .then(|| Hook::read(&annotations))
    {
        Some(None) => return Ok(None),
        hook => hook.flatten(),
    };
    Ok(Some(Document {
        source: source.into(),
        text: text.into(),
        kind: text_at(&outline, "kind").unwrap_or_default(),
        name: text_at(&metadata, "name").unwrap_or_default(),
        hook,
    }))
}

/// By kind, then by path, and then as they were printed.
pub(crate) fn sort(documents: &mut [Document]) {
    let order: Vec<&str> = INSTALL_ORDER.split(' ').collect();
    documents.sort_by_cached_key(|document| {
        let rank = order.iter().position(|kind| *kind == document.kind);
        (
            rank.unwrap_or(order.len()),
            document.kind.clone(),
            document.source.clone(),
        )
    });
}
