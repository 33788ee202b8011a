//! Finds a release's members, and the other releases that apply them.

use std::collections::HashSet;

use serde_json::Value;

use super::{
    Record, Release,
    record::{self, Kind, RunResult},
};
use crate::{
    base::{
        error::{CallResult, Result},
        format::json::Fields,
    },
    gate::ReleaseScope,
    k8s::{Identity, Op, PART_OF, Request, Target, managed_fields, names},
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
        // A later run that failed may have applied more.
        record.last_run.result != RunResult::Succeeded || record.shares(target) != Some(false)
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
    /// Finds what has the release's label, but for these, which it does not even read if it can help
    /// it.
    pub(super) async fn members_besides(&self, known: &HashSet<Identity>) -> Result<Members> {
        self.search(&[format!("{PART_OF}={}", self.id)], known)
            .await
    }

    /// Also finds the members that have lost their label, for which it reads all that have none.
    pub async fn members_and_replaced(&self) -> Result<Members> {
        let selectors = [format!("{PART_OF}={}", self.id), format!("!{PART_OF}")];
        self.search(&selectors, &HashSet::new()).await
    }

    async fn search(&self, selectors: &[String], known: &HashSet<Identity>) -> Result<Members> {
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
        // Under the Lease, the only members that can have come since a list are this run's.
        let knows_newcomers = !known.is_empty() && self.applied.lock().objects.is_subset(known);
        for kind in &kinds {
            let served = self.served_version(&kind.api_version, &kind.kind);
            let Some(api_version) = served.await? else {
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
                if knows_newcomers
                    && kind.names.is_none()
                    && self.was_listed_with_only(&collection, known)
                {
                    continue;
                }
                for mut metadata in self.candidates(kind, &collection, selectors, known).await? {
                    metadata["kind"] = kind.kind.as_str().into();
                    let member = Member {
                        target: collection.clone().named(metadata.meta("name")),
                        metadata,
                    };
                    if !seen.insert(member.uid().to_owned())
                        || known.contains(&member.target.identity())
                    {
                        continue;
                    }
                    if self.owns(&member.metadata) {
                        members.owned.push(member);
                    } else if self.is_disowned(&member.target, &member.metadata) {
                        members.disowned.push(member);
                    }
                }
            }
        }
        Ok(members)
    }

    /// Whether an object that the release does not own looks as if it once did.
    ///
    /// A restored copy has the label. A `kubectl replace` takes the label off, and leaves the
    /// release as the author of what did not change.
    pub(super) fn is_disowned(&self, target: &Target, object: &Value) -> bool {
        if let Some(label) = object["metadata"]["labels"][PART_OF].as_str() {
            return label == self.id;
        }
        let entries =
            managed_fields::entries(object).filter(|entry| entry.subresource().is_empty());
        let (ours, others): (Vec<_>, Vec<_>) =
            entries.partition(|entry| self.is_own_manager(entry.manager()));
        let is_replaced = others
            .iter()
            .any(|entry| entry.manager() == "kubectl-replace");
        let was_not_shared = self
            .before()
            .is_some_and(|record| record.shares(target) == Some(false));
        was_not_shared
            && ours.iter().any(|entry| entry.is_apply())
            && (others.is_empty() || is_replaced)
    }

    /// The objects of one collection that the record names, or else that the selectors find.
    async fn candidates(
        &self,
        kind: &Kind,
        collection: &Target,
        selectors: &[String],
        known: &HashSet<Identity>,
    ) -> Result<Vec<Value>> {
        let mut found = Vec::new();
        if let Some(names) = &kind.names {
            for name in names {
                let target = collection.clone().named(name);
                if known.contains(&target.identity()) {
                    continue;
                }
                match self.host.find(Request::get(target).metadata_only()).await {
                    // Not each name lies in each namespace, and roles may say so.
                    Err(fault) if fault.is_rbac() && kind.namespaces.len() > 1 => {}
                    read => found.extend(read?),
                }
            }
            return Ok(found);
        }
        for selector in selectors {
            found.extend(
                self.host
                    .list_metadata(collection.clone(), selector)
                    .await?,
            );
        }
        Ok(found)
    }

    /// Whether a proposal has listed this collection, and found the label on these objects alone.
    fn was_listed_with_only(&self, collection: &Target, known: &HashSet<Identity>) -> bool {
        let mut identity = collection.identity();
        let proposals = self.proposals.lock();
        let Some(names) = proposals.labelled.get(&identity) else {
            return false;
        };
        names.iter().all(|name| {
            identity.name.clone_from(name);
            known.contains(&identity)
        })
    }

    /// The recorded version of a kind, or another if that one is no longer served. `None` if the
    /// kind is gone.
    pub(super) async fn served_version(
        &self,
        api_version: &str,
        kind: &str,
    ) -> Result<Option<String>> {
        let recorded = Target::kind(api_version, kind, None);
        if self.host.resolve(&recorded).await?.is_some() {
            return Ok(Some(recorded.api_version));
        }
        let group = self
            .host
            .find(Request::new(Op::DiscoverGroup, recorded))
            .await?
            .unwrap_or_default();
        for version in group.items("versions") {
            let other = Target::kind(version.text("groupVersion"), kind, None);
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
