//! The release record: an ApplySet parent. docs/releases.md gives the format.

use std::collections::BTreeSet;

use base64::{
    Engine,
    engine::general_purpose::{STANDARD, URL_SAFE_NO_PAD},
};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::Inventory;
use crate::{
    base::{
        error::{Error, ErrorKind, Result},
        format::{digest, json::Fields, yaml},
    },
    gate::{HostGate, RESERVED_NAMES},
    k8s::{Request, Target, names},
    plugin::{Plugin, permissions::Rules},
};

const FORMAT: u64 = 1;
const KEY: &str = "release.json";
const INVENTORY_KEY: &str = "members.json.gz";
/// What the record and its inventory may take together. The rest of a MiB is to spare.
const MOST_BYTES: usize = 960 << 10;
pub(crate) const NAME_LABEL: &str = "release.kubehost.dev/record";
/// A ConfigMap holds 1 MiB.
const MOST_INLINE_BYTES: usize = 512 << 10;
pub(super) const MOST_SHARED: usize = 64;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Record {
    pub format_version: u64,
    /// Of the last success or, before any, of the last attempt.
    pub plugin: Origin,
    pub grants: Rules,
    /// Where members may be, in the order first applied.
    pub kinds: Vec<Kind>,
    /// Every field manager that the release has written as.
    pub field_managers: BTreeSet<String>,
    pub last_run: LastRun,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub last_success: Option<Success>,
    /// Who had the last success or, before any, who began the record. Release 1.0.0 wrote none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub installer: Option<Installer>,
    /// What the last success applied but had not made, each as [`shared_key`] spells it. Absent
    /// where those were too many, as a record does not grow with its objects.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub shared: Option<BTreeSet<String>>,
    /// Stored under a key of its own, which a host that does not know it drops.
    #[serde(skip)]
    packed_inventory: Option<Vec<u8>>,
    /// What a task that proposes says that it installs.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub package: Option<super::proposal::Package>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Installer {
    /// By the command line or the library.
    #[default]
    User,
    /// The Automation with this UID.
    Automation(String),
}

/// `KIND.GROUP/NAMESPACE/NAME`.
pub(super) fn shared_key(target: &Target) -> String {
    let namespace = target.namespace.as_deref().unwrap_or_default();
    let name = target.name.as_deref().unwrap_or_default();
    format!("{}.{}/{namespace}/{name}", target.kind, target.group())
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Origin {
    pub name: String,
    pub version: String,
    pub source: String,
    pub digest: String,
    pub identity: String,
    /// Whether it has an uninstall step.
    pub uninstalls: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Kind {
    pub api_version: String,
    pub kind: String,
    pub plural: String,
    /// Empty for a cluster-scoped kind.
    pub namespaces: BTreeSet<String>,
    /// The names that the grants list. Without them, members are found by their label.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub names: Option<BTreeSet<String>>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct LastRun {
    pub result: RunResult,
    pub time: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Success {
    pub time: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub input: Option<Value>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub output: Option<Value>,
    pub input_digest: String,
    pub output_digest: String,
    /// Its number in the history. Absent if the run kept none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub revision: Option<u64>,
}

impl Origin {
    pub fn is_bundled(&self) -> bool {
        self.identity.starts_with("bundled:")
    }

    /// Whether this is the plugin that ran. A bundled one may be of a later version.
    pub fn is(&self, plugin: &Plugin) -> bool {
        plugin.digest() == self.digest
            || (plugin.is_bundled() && plugin.identity() == self.identity)
    }
    pub fn of(plugin: &Plugin) -> Self {
        Self {
            name: plugin.name().into(),
            version: plugin.manifest().version.clone(),
            source: plugin.source().into(),
            digest: plugin.digest().into(),
            identity: plugin.identity(),
            uninstalls: plugin.world() == crate::plugin::World::Task { uninstalls: true },
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum RunResult {
    Running,
    Succeeded,
    Failed,
    Interrupted,
}

impl RunResult {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Running => "running",
            Self::Succeeded => "succeeded",
            Self::Failed => "failed",
            Self::Interrupted => "interrupted",
        }
    }
}

impl LastRun {
    pub fn after(error: &Error) -> Self {
        let result = if error.kind() == ErrorKind::Interrupted {
            RunResult::Interrupted
        } else {
            RunResult::Failed
        };
        Self::now(result, Some(crate::base::text::clip(error.message(), 2048)))
    }
    pub fn now(result: RunResult, message: Option<String>) -> Self {
        Self {
            result,
            time: crate::base::text::timestamp(),
            message,
        }
    }
}

pub(super) fn is_empty_input(input: &Value) -> bool {
    input.as_object().is_some_and(serde_json::Map::is_empty)
}

impl Success {
    /// For a task whose input and output may be secret. Even a digest would confirm a guess, so
    /// only an empty input has one.
    pub fn now_withheld(input: &Value) -> Self {
        let mut input_digest = String::new();
        if is_empty_input(input) {
            input_digest = digest::of(input.to_string());
        }
        Self {
            time: crate::base::text::timestamp(),
            input: None,
            output: None,
            input_digest,
            output_digest: String::new(),
            revision: None,
        }
    }

    pub fn had_no_input(&self) -> bool {
        self.input_digest == digest::of("{}")
    }

    pub fn now(input: &Value, output: &Value) -> Self {
        let input_text = input.to_string();
        let output_text = output.to_string();
        Self {
            time: crate::base::text::timestamp(),
            input: (input_text.len() <= MOST_INLINE_BYTES).then(|| input.clone()),
            output: (input_text.len() + output_text.len() <= MOST_INLINE_BYTES)
                .then(|| output.clone()),
            input_digest: digest::of(input_text),
            output_digest: digest::of(output_text),
            revision: None,
        }
    }
}

impl Kind {
    pub fn is(&self, target: &Target) -> bool {
        self.kind == target.kind && names::group_of(&self.api_version) == target.group()
    }

    pub fn holds(&self, target: &Target) -> bool {
        self.is(target)
            && target
                .namespace
                .as_ref()
                .is_none_or(|namespace| self.namespaces.contains(namespace))
            && self.names.as_ref().is_none_or(|names| {
                target
                    .name
                    .as_ref()
                    .is_some_and(|name| names.contains(name))
            })
    }
}

/// Adds `more` to a list of kinds, keeping their order.
pub(super) fn widen(kinds: &mut Vec<Kind>, more: Kind) {
    let target = Target::kind(&more.api_version, &more.kind, None);
    let Some(kind) = kinds.iter_mut().find(|kind| kind.is(&target)) else {
        return kinds.push(more);
    };
    kind.api_version = more.api_version;
    kind.namespaces.extend(more.namespaces);
    kind.names = kind
        .names
        .take()
        .zip(more.names)
        .map(|(ours, theirs)| &ours | &theirs);
}

/// The name of a release's ConfigMap and of its Lease.
pub(crate) fn object_name(release: &str) -> String {
    format!("{RESERVED_NAMES}release.{release}")
}

pub(crate) fn release_name(object: &Value) -> Option<&str> {
    object.meta("name").strip_prefix(&object_name(""))
}

/// The ID that the ApplySet specification derives from the parent.
pub(super) fn apply_set_id(namespace: &str, release: &str) -> String {
    let hash = Sha256::digest(format!("{}.{namespace}.ConfigMap.", object_name(release)));
    format!("applyset-{}-v1", URL_SAFE_NO_PAD.encode(hash))
}

pub(super) fn target(namespace: &str, release: &str) -> Target {
    Target::kind("v1", "ConfigMap", Some(namespace)).named(&object_name(release))
}

impl Record {
    pub fn new(plugin: Origin, grants: Rules, installer: Installer) -> Self {
        Self {
            format_version: FORMAT,
            plugin,
            grants,
            kinds: Vec::new(),
            field_managers: BTreeSet::new(),
            last_run: LastRun::now(RunResult::Running, None),
            last_success: None,
            installer: Some(installer),
            shared: None,
            packed_inventory: None,
            package: None,
        }
    }

    /// `None` if it has none that can be read.
    pub fn inventory(&self) -> Option<Inventory> {
        Inventory::unpack(self.packed_inventory.as_ref()?)
    }

    /// Keeps as much of it as there is room for.
    pub(super) fn set_inventory(&mut self, inventory: &Inventory) {
        let taken = crate::base::format::json::value_of(&*self)
            .to_string()
            .len();
        self.packed_inventory = inventory.pack(MOST_BYTES.saturating_sub(taken));
    }

    /// Whether the last success applied this object as someone else's. `None` if that is not known.
    pub fn shares(&self, target: &Target) -> Option<bool> {
        Some(self.shared.as_ref()?.contains(&shared_key(target)))
    }

    /// The input of the last success, unless that was too large to be kept.
    pub fn last_input(&self) -> Option<&Value> {
        self.last_success.as_ref()?.input.as_ref()
    }

    pub async fn read(host: &HostGate, release: &str) -> Result<Option<Self>> {
        let found = host
            .find(Request::get(target(&host.context().namespace, release)))
            .await?;
        found.as_ref().map(Self::from_object).transpose()
    }

    pub fn from_object(object: &Value) -> Result<Self> {
        let parsed = serde_json::from_str(object["data"].text(KEY))
            .map_err(|error| Error::failed("it is damaged").because(error));
        let packed_inventory = object["binaryData"][INVENTORY_KEY]
            .as_str()
            .and_then(|encoded| STANDARD.decode(encoded).ok());
        parsed
            .and_then(|document| yaml::versioned(document, "release record", FORMAT))
            .map(|record| Self {
                packed_inventory,
                ..record
            })
            .map_err(|error| {
                let place = format!(
                    "cannot use the release record in ConfigMap \"{}/{}\"",
                    object.meta("namespace"),
                    object.meta("name")
                );
                error
                    .within(place)
                    .hint("it was left untouched")
                    .with_kind(ErrorKind::Failed)
            })
    }

    pub(super) fn to_object(&self, namespace: &str, release: &str) -> Value {
        let joined = |items: BTreeSet<String>| Vec::from_iter(items).join(",");
        let group_kind = |kind: &Kind| {
            format!("{}.{}", kind.kind, names::group_of(&kind.api_version))
                .trim_end_matches('.')
                .to_owned()
        };
        let others = self
            .kinds
            .iter()
            .flat_map(|kind| &kind.namespaces)
            .filter(|other| *other != namespace);
        let group_kinds = joined(self.kinds.iter().map(group_kind).collect());
        let other_namespaces = joined(others.cloned().collect());
        let text = crate::base::format::json::value_of(self).to_string();
        let mut object = json!({
            "apiVersion": "v1",
            "kind": "ConfigMap",
            "metadata": {
                "name": object_name(release),
                "namespace": namespace,
                "labels": {
                    "applyset.kubernetes.io/id": apply_set_id(namespace, release),
                    NAME_LABEL: "true",
                },
                "annotations": {
                    "applyset.kubernetes.io/tooling": "kubehost/v1",
                    "applyset.kubernetes.io/contains-group-kinds": group_kinds,
                    "applyset.kubernetes.io/additional-namespaces": other_namespaces,
                },
            },
            "data": {KEY: text},
        });
        // The record may have grown since the inventory was packed.
        if let Some(packed) = &self.packed_inventory
            && text.len() + packed.len() <= MOST_BYTES
        {
            object["binaryData"] = json!({INVENTORY_KEY: STANDARD.encode(packed)});
        }
        object
    }
}
