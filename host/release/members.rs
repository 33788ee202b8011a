//! Finds a release's members, and the other releases that apply them.

use std::collections::HashSet;

use serde_json::Value;

use super::{
    Record, Release,
    record::{self, Inventory, Kind, RunResult},
};
use crate::{
    base::{
        error::{CallResult, Result},
        format::json::Fields,
    },
    gate::ReleaseScope,
    k8s::{Op, PART_OF, Request, Target, names},
};

#[derive(Clone)]
pub(crate) struct Member {
    pub target: Target,
    /// The object, with only its metadata.
    pub metadata: Value,
}

impl Member {
    pub fn uid(&self) -> &str {
        self.metadata.meta("uid")
    }
}

/// What a search for members found, in the order in which its kinds were first applied.
#[derive(Default)]
pub(crate) struct Members {
    pub owned: Vec<Member>,
    /// Objects in a member's place, or with its label, that someone else created or replaced.
    pub disowned: Vec<Member>,
}

/// What is known of the release behind a field manager.
pub(super) enum OtherRelease {
    Gone,
    /// It may be there, but its record cannot be read.
    Unknown,
    Recorded(Box<Record>),
}

impl OtherRelease {
    pub fn exists(&self) -> bool {
        !matches!(self, Self::Gone)
    }

    /// Whether it may still apply an object that it once did.
    pub fn may_apply(&self, target: &Target) -> bool {
        let Self::Recorded(record) = self else {
            return self.exists();
        };
        match &record.inventory {
            // A later run that failed may have applied more.
            Some(inventory) if record.last_run.result == RunResult::Succeeded => inventory
                .shared
                .contains(&Inventory::key(&target.identity())),
            _ => true,
        }
    }
}

/// The namespace and name of the release that writes as this manager, unless they were cut short.
pub(super) fn release_of(manager: &str) -> Option<(&str, &str)> {
    manager
        .strip_prefix("kubehost/")
        .filter(|rest| !rest.contains('~'))?
        .split_once('/')
}

impl Release {
    pub async fn members(&self) -> Result<Members> {
        let kinds = self
            .record
            .lock()
            .await
            .as_ref()
            .map(|record| record.kinds.clone())
            .unwrap_or_default();
        let mut members = Members::default();
        // Some objects are served under two kinds.
        let mut seen = HashSet::new();
        for kind in &kinds {
            let Some(api_version) = self.served_version(kind).await? else {
                continue;
            };
            let mut places: Vec<Option<&str>> = kind
                .namespaces
                .iter()
                .map(|name| Some(name.as_str()))
                .collect();
            if places.is_empty() {
                places.push(None);
            }
            for namespace in places {
                let collection = Target::kind(&api_version, &kind.kind, namespace);
                for mut metadata in self.candidates(kind, &collection).await? {
                    metadata["kind"] = kind.kind.as_str().into();
                    let member = Member {
                        target: collection.clone().named(metadata.meta("name")),
                        metadata,
                    };
                    if seen.insert(member.uid().to_owned()) {
                        self.sort_into(&mut members, member);
                    }
                }
            }
        }
        Ok(members)
    }

    fn sort_into(&self, members: &mut Members, member: Member) {
        let label = member.metadata["metadata"]["labels"][PART_OF].as_str();
        if self.owns(&member.metadata) {
            members.owned.push(member);
        } else if label == Some(&self.id)
            || (label.is_none()
                && self.had_member(&member.target)
                && !super::adoption::was_let_go(&member.metadata))
        {
            members.disowned.push(member);
        }
    }

    /// The objects of one collection that have the label, or that the record names.
    async fn candidates(&self, kind: &Kind, collection: &Target) -> Result<Vec<Value>> {
        let mut found = Vec::new();
        let mut unseen: Vec<&str> = kind.names.iter().flatten().map(String::as_str).collect();
        if kind.names.is_none() {
            found = self
                .host
                .list_metadata(collection.clone(), &format!("{PART_OF}={}", self.id))
                .await?;
            let listed: HashSet<&str> = found.iter().map(|object| object.meta("name")).collect();
            if let Some(inventory) = self.before().and_then(|record| record.inventory.as_ref()) {
                unseen.extend(
                    inventory
                        .names_in(collection)
                        .filter(|name| !listed.contains(name)),
                );
            }
        }
        for name in unseen {
            found.extend(
                self.host
                    .find(Request::get(collection.clone().named(name)).metadata_only())
                    .await?,
            );
        }
        Ok(found)
    }

    /// The recorded version of a kind, or another if that one is no longer served. `None` if the
    /// kind is gone.
    async fn served_version(&self, kind: &Kind) -> Result<Option<String>> {
        let recorded = Target::kind(&kind.api_version, &kind.kind, None);
        if self.host.resolve(&recorded).await?.is_some() {
            return Ok(Some(recorded.api_version));
        }
        let group = self
            .host
            .find(Request::new(Op::DiscoverGroup, recorded))
            .await?
            .unwrap_or_default();
        for version in group.items("versions") {
            let other = Target::kind(version.text("groupVersion"), &kind.kind, None);
            if names::is_api_version(&other.api_version)
                && self.host.resolve(&other).await?.is_some()
            {
                return Ok(Some(other.api_version));
            }
        }
        Ok(None)
    }

    /// An uninstalled release leaves its name behind in `managedFields`, so its record is looked
    /// up.
    pub(super) async fn other_release(&self, manager: &str) -> CallResult<OtherRelease> {
        let Some((namespace, name)) = release_of(manager) else {
            return Ok(OtherRelease::Unknown);
        };
        match self
            .host
            .find(Request::get(record::target(namespace, name)))
            .await
        {
            Ok(None) => Ok(OtherRelease::Gone),
            Ok(Some(object)) => Ok(Record::from_object(&object)
                .map_or(OtherRelease::Unknown, |record| {
                    OtherRelease::Recorded(record.into())
                })),
            Err(fault) if fault.is_rbac() => Ok(OtherRelease::Unknown),
            Err(fault) => Err(fault),
        }
    }
}
