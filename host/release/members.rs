//! Finds a release's members, and deletes them when asked.

use std::{collections::HashMap, time::Duration};

use futures::{StreamExt, TryStreamExt, stream};
use serde_json::Value;

use super::{
    Release,
    record::{self, Kind},
};
use crate::{
    base::{
        error::{Error, Result, optional, reason},
        format::json::Fields,
        remedy::Remedy,
    },
    gate::ReleaseScope,
    k8s::{Op, PART_OF, Request, Target, access::Action, goal::Goal, names},
};

const CONCURRENCY: usize = 16;
const GONE_TIMEOUT: Duration = Duration::from_secs(300);

#[derive(Clone)]
pub(crate) struct Member {
    pub target: Target,
    pub metadata: Value,
}

/// Members sorted by what is to become of them. Each list is in the order of deletion.
#[derive(Default)]
pub(crate) struct Removal {
    pub delete: Vec<Member>,
    /// Kinds that take other people's data with them.
    pub kept: Vec<Member>,
    /// With the other release that applies each.
    pub shared: Vec<(Member, String)>,
}

impl Member {
    fn is_kept(&self) -> bool {
        let kind = (self.target.group(), self.target.kind.as_str());
        matches!(
            kind,
            ("", "Namespace" | "PersistentVolumeClaim")
                | ("apiextensions.k8s.io", "CustomResourceDefinition")
        )
    }
}

impl Release {
    /// In the order in which their kinds were first applied.
    pub async fn members(&self) -> Result<Vec<Member>> {
        let kinds = self
            .record
            .lock()
            .await
            .as_ref()
            .map(|record| record.kinds.clone())
            .unwrap_or_default();
        let mut members = Vec::new();
        for kind in &kinds {
            let Some(api_version) = self.served_version(kind).await? else {
                continue;
            };
            let places = if kind.namespaces.is_empty() {
                vec![None]
            } else {
                kind.namespaces
                    .iter()
                    .map(|name| Some(name.as_str()))
                    .collect()
            };
            for collection in places
                .into_iter()
                .map(|namespace| Target::kind(&api_version, &kind.kind, namespace))
            {
                let mut found = Vec::new();
                match &kind.names {
                    None => {
                        found = self
                            .host
                            .list_metadata(collection.clone(), &format!("{PART_OF}={}", self.id))
                            .await?
                    }
                    Some(names) => {
                        for name in names {
                            found.extend(
                                self.host
                                    .find(
                                        Request::new(Op::Get, collection.clone().named(name))
                                            .metadata_only(),
                                    )
                                    .await?,
                            );
                        }
                    }
                }
                let owned = found.into_iter().filter(|object| self.owns(object));
                members.extend(owned.map(|metadata| Member {
                    target: collection.clone().named(metadata.meta("name")),
                    metadata,
                }));
            }
        }
        Ok(members)
    }

    /// The recorded version of a kind, or another if that one is no longer served. `None` if the
    /// kind is gone.
    async fn served_version(&self, kind: &Kind) -> Result<Option<String>> {
        let is_served = async |api_version: &str| {
            self.host
                .resolve(&Target::kind(api_version, &kind.kind, None))
                .await
        };
        if is_served(&kind.api_version).await?.is_some() {
            return Ok(Some(kind.api_version.clone()));
        }
        let group = Request::new(
            Op::DiscoverGroup,
            Target::kind(&kind.api_version, &kind.kind, None),
        );
        let group = self.host.find(group).await?.unwrap_or_default();
        for version in group
            .items("versions")
            .iter()
            .map(|version| version.text("groupVersion"))
        {
            if names::is_api_version(version) && is_served(version).await?.is_some() {
                return Ok(Some(version.into()));
            }
        }
        Ok(None)
    }

    /// Sorts members for deletion. Fails if today's policy forbids deleting one of them.
    pub async fn plan(
        &self,
        members: Vec<Member>,
        delete_kept: bool,
        delete_shared: bool,
    ) -> Result<Removal> {
        let (mut removal, mut alive) = (Removal::default(), HashMap::new());
        for member in members.into_iter().rev() {
            if member.is_kept() && !delete_kept {
                removal.kept.push(member);
            } else if let Some(other) = self
                .other_release(&member, &mut alive)
                .await?
                .filter(|_| !delete_shared)
            {
                removal.shared.push((member, other));
            } else {
                self.check_policy(&member.target)?;
                removal.delete.push(member);
            }
        }
        Ok(removal)
    }

    fn check_policy(&self, target: &Target) -> Result<()> {
        let Some(policy) = &self.host.context().grants.policy else {
            return Ok(());
        };
        policy
            .check(&target.access(Action::DeleteMember))
            .map_err(|why| {
                Error::denied(format!("may not delete {target}: {why}")).hint("nothing was deleted")
            })
    }

    /// Another release that applies this member. An uninstalled one leaves its name behind, so each
    /// is looked up.
    async fn other_release(
        &self,
        member: &Member,
        alive: &mut HashMap<String, bool>,
    ) -> Result<Option<String>> {
        let ours = self.options.name.field_manager(self.namespace());
        for manager in member.metadata["metadata"]
            .items("managedFields")
            .iter()
            .filter(|entry| entry["operation"] == "Apply")
        {
            let Some(other) = manager
                .text("manager")
                .strip_prefix("kubehost/")
                .filter(|_| manager["manager"] != *ours)
            else {
                continue;
            };
            if !alive.contains_key(other) {
                let exists = match other.split_once('/').filter(|_| !other.contains('~')) {
                    Some((namespace, name)) => {
                        let found = self
                            .host
                            .find(
                                Request::new(Op::Get, record::target(namespace, name))
                                    .metadata_only(),
                            )
                            .await;
                        found.map(|found| found.is_some()).or_else(|fault| {
                            if fault.is_rbac() {
                                Ok(true)
                            } else {
                                Err(fault)
                            }
                        })?
                    }
                    None => true,
                };
                alive.insert(other.into(), exists);
            }
            if alive[other] {
                return Ok(Some(other.into()));
            }
        }
        Ok(None)
    }

    /// Deletes kind by kind, and waits for each object to be gone before it goes on to the next
    /// kind.
    pub async fn delete(&self, members: &[Member]) -> Result<()> {
        for kind in members.chunk_by(|one, other| one.target.kind == other.target.kind) {
            let deletions: Vec<_> = kind.iter().map(|member| self.delete_one(member)).collect();
            stream::iter(deletions)
                .buffer_unordered(CONCURRENCY)
                .try_collect::<()>()
                .await?;
        }
        Ok(())
    }

    async fn delete_one(&self, Member { target, metadata }: &Member) -> Result<()> {
        let uid = metadata.meta("uid");
        let reply = match optional(
            self.host
                .send(Request::new(Op::delete(Some(uid)), target.clone()))
                .await,
        ) {
            // Someone has put an object of their own in its place.
            Err(fault) if fault.is(reason::CONFLICT) => return Ok(()),
            reply => reply?,
        };
        if reply.is_some_and(|reply| reply.object["kind"] != "Status") {
            self.host
                .wait(target.clone(), &Goal::Gone(Some(uid.into())), GONE_TIMEOUT)
                .await?;
        }
        // A dry run lists what it would delete at its end.
        if !self.host.is_dry_run() {
            self.host
                .context()
                .reporter
                .info(format!("deleted {target}"));
        }
        Ok(())
    }

    /// Deletes the members that this run did not apply, and narrows the record to what is left.
    pub async fn prune(&self, delete_kept: bool) -> Result<()> {
        if self.applied.lock().objects.is_empty() || self.before().is_none() {
            return Ok(());
        }
        let mut stale = self.members().await?;
        stale.retain(|member| {
            !self
                .applied
                .lock()
                .objects
                .contains(&member.target.identity())
        });
        let removal = self.plan(stale, delete_kept, false).await?;
        let reporter = &self.host.context().reporter;
        for member in &removal.kept {
            reporter.info_with(format!("kept {}", member.target), Remedy::DeleteKept);
        }
        for (member, other) in &removal.shared {
            reporter.warn(format!(
                "kept {}, which the release {other} also applies",
                member.target
            ));
        }
        self.delete(&removal.delete).await?;

        let spared: Vec<_> = removal
            .kept
            .iter()
            .chain(removal.shared.iter().map(|(member, _)| member))
            .collect();
        if let Some(record) = &mut *self.record.lock().await {
            let applied = self.applied.lock();
            record.kinds.retain_mut(|kind| {
                let still_applied = applied
                    .kinds
                    .iter()
                    .find(|other| other.is(&Target::kind(&kind.api_version, &kind.kind, None)));
                if spared.iter().any(|member| kind.is(&member.target)) {
                    return true;
                }
                still_applied
                    .inspect(|narrower| kind.clone_from(narrower))
                    .is_some()
            });
        }
        Ok(())
    }
}
