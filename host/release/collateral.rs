//! Finds what deleting a Namespace or a CRD would take with it, beyond the release's own members.

use std::collections::{BTreeSet, HashSet};

use serde_json::Value;

use super::{Record, Release, Removal, Spared, members::Member, record};
use crate::{
    base::{
        error::{CallResult, Result, optional},
        format::json::Fields,
        text::first_few,
    },
    k8s::{Op, Request, Selectors, Target, kinds},
};

/// How many things are named for each Namespace or CRD.
const MOST_NAMED: usize = 10;
/// A record may take a MiB.
const RECORDS_A_PAGE: u32 = 25;

impl Release {
    /// One line for each doomed member that takes more with it.
    pub(super) async fn collateral(&self, removal: &Removal) -> Result<Vec<String>> {
        let doomed: HashSet<&str> = removal.delete.iter().map(Member::uid).collect();
        let mut lines = Vec::new();
        for member in &removal.delete {
            let target = &member.target;
            let mut lost = BTreeSet::new();
            let search = match target.group_kind() {
                kinds::NAMESPACE => {
                    self.lost_with_namespace(
                        member.metadata.meta("name"),
                        removal,
                        &doomed,
                        &mut lost,
                    )
                    .await
                }
                kinds::CRD => self.lost_with_definition(target, &doomed, &mut lost).await,
                _ => continue,
            };
            match search {
                Err(fault) if fault.is_rbac() => self.reporter().warn(format!(
                    "this account may not list all that goes with {target}"
                )),
                other => other?,
            }
            if !lost.is_empty() {
                lines.push(format!(
                    "with {target} would go: {}",
                    first_few(lost, MOST_NAMED)
                ));
            }
        }
        Ok(lines)
    }

    /// What an account with rights in the namespace alone can see is looked for first.
    async fn lost_with_namespace(
        &self,
        namespace: &str,
        removal: &Removal,
        doomed: &HashSet<&str>,
        lost: &mut BTreeSet<String>,
    ) -> CallResult<()> {
        for (member, why) in &removal.spared {
            if member.target.namespace.as_deref() == Some(namespace) && *why != Spared::Disowned {
                lost.insert(member.target.to_string());
            }
        }
        // A prune follows a run, whose objects and record are meant to stay.
        if self.options.origin.is_some() {
            let applied = self.applied.lock();
            for object in &applied.objects {
                if object.namespace.as_deref() == Some(namespace) {
                    let kind = Target::kind("", &object.kind, Some(namespace));
                    lost.insert(kind.named(&object.name).to_string());
                }
            }
            if namespace == self.namespace() {
                lost.insert("this release's own record".into());
            }
        }
        let within = |kind| Target::kind("v1", kind, Some(namespace));
        self.releases_in(namespace, within("ConfigMap"), lost)
            .await?;
        for claim in self
            .host
            .list_metadata(within("PersistentVolumeClaim"), "")
            .await?
        {
            if !goes_anyway(&claim, doomed) {
                lost.insert(Target::of(&claim).to_string());
            }
        }
        for revision in self
            .host
            .list_metadata(within("Secret"), "owner=helm")
            .await?
        {
            lost.insert(format!(
                "the Helm release {namespace}/{}",
                revision["metadata"]["labels"].text("name")
            ));
        }
        let everywhere = Target {
            all_namespaces: true,
            ..Target::kind("v1", "ConfigMap", None)
        };
        self.releases_in(namespace, everywhere, lost).await
    }

    /// Names the other releases among `records` that lie in the namespace, or have members there.
    async fn releases_in(
        &self,
        namespace: &str,
        records: Target,
        lost: &mut BTreeSet<String>,
    ) -> CallResult<()> {
        let list = Request::new(
            Op::list(Selectors::labels(record::NAME_LABEL), RECORDS_A_PAGE),
            records,
        );
        let describe = |object: Value| {
            let home = object.meta("namespace");
            let name = record::release_name(&object)?;
            if home == self.namespace() && name == self.name() {
                return None;
            }
            if home == namespace {
                return Some(format!("the release {home}/{name}"));
            }
            let record = Record::from_object(&object).ok()?;
            let has_members_there = record
                .kinds
                .iter()
                .any(|kind| kind.namespaces.contains(namespace));
            has_members_there.then(|| format!("objects of the release {home}/{name}"))
        };
        lost.extend(
            self.host
                .list_all(list, describe)
                .await?
                .into_iter()
                .flatten(),
        );
        Ok(())
    }

    async fn lost_with_definition(
        &self,
        target: &Target,
        doomed: &HashSet<&str>,
        lost: &mut BTreeSet<String>,
    ) -> CallResult<()> {
        let definition = self
            .host
            .find(Request::get(target.clone()))
            .await?
            .unwrap_or_default();
        let spec = &definition["spec"];
        let Some(version) = spec
            .items("versions")
            .iter()
            .find(|version| version["served"] == true)
        else {
            return Ok(());
        };
        let api_version = format!("{}/{}", spec.text("group"), version.text("name"));
        let all = Target {
            all_namespaces: true,
            ..Target::kind(&api_version, spec["names"].text("kind"), None)
        };
        let list = Request::new(Op::list(Selectors::default(), 500), all).metadata_only();
        let describe = |object: Value| {
            (!goes_anyway(&object, doomed)).then(|| Target::of(&object).to_string())
        };
        lost.extend(
            optional(self.host.list_all(list, describe).await)?
                .into_iter()
                .flatten()
                .flatten(),
        );
        Ok(())
    }
}

/// Whether an object is doomed itself, or belongs to one that is.
fn goes_anyway(object: &Value, doomed: &HashSet<&str>) -> bool {
    doomed.contains(object.meta("uid"))
        || object["metadata"]
            .items("ownerReferences")
            .iter()
            .any(|owner| doomed.contains(owner.text("uid")))
}
