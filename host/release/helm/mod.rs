//! Takes over the Helm release that has this release's name.
//!
//! The objects are adopted as any others are. What is special is that the run counts as an upgrade,
//! prunes what only Helm's revision had, inherits Helm's hooks, and at last deletes Helm's Secrets.
//! Until then Helm still has the release, so a run that fails or is killed can be repeated.

mod stored;

use std::collections::HashSet;

use serde_json::{Value, json};

pub(crate) use self::stored::HelmRelease;
use super::{Release, members::Member, proposal::Package};
use crate::{
    base::{
        concurrent,
        error::{CallResult, Error, Result, optional},
        format::json::Fields,
        remedy::Remedy,
        text::{clip, first_few},
    },
    k8s::{Identity, Op, PART_OF, Request, Target, managed_fields::Entry, names},
};

const NAME_ANNOTATION: &str = "meta.helm.sh/release-name";

impl Release {
    /// The Helm release that this run takes over.
    pub(super) fn helm(&self) -> Option<&HelmRelease> {
        self.helm.get()
    }

    /// Whether the object's annotations name the Helm release that has this release's name.
    pub(super) fn is_of_helm_namesake(&self, object: &Value) -> bool {
        let annotations = &object["metadata"]["annotations"];
        annotations[NAME_ANNOTATION] == self.name()
            && annotations["meta.helm.sh/release-namespace"] == self.namespace()
    }

    /// Helm's field manager is the name of its binary, whatever that is.
    pub(super) fn is_helms_entry(&self, object: &Value, entry: Entry<'_>) -> bool {
        self.is_of_helm_namesake(object)
            && entry.holds(&["metadata", "annotations", NAME_ANNOTATION])
    }

    /// A hook has no mark of its release, so only Helm's list tells. That may be forged, and so
    /// counts only in the namespace where the forger could have read the object anyway.
    pub(super) fn is_helms_hook(&self, target: &Target, object: &Value) -> bool {
        let is_it = |hook: &Target| hook.identity() == target.identity();
        object.meta("namespace") == self.namespace()
            && object["metadata"]["annotations"]["helm.sh/hook"].is_string()
            && self.helm().is_some_and(|helm| helm.hooks.iter().any(is_it))
    }

    /// Looks for Helm's release, if the user lets the run adopt. It takes consent to have that of
    /// another chart.
    pub(super) async fn begin_helm_takeover(&self, package: Option<&Package>) -> Result<()> {
        if !self.options.apply.adopt || self.is_rollback() || self.lacks_namespace() {
            return Ok(());
        }
        let helm = match HelmRelease::read(&self.host, self.name()).await {
            Ok(Some(helm)) => helm,
            Ok(None) => return Ok(()),
            Err(fault) if fault.is_rbac() => {
                let text = "the account may not read Helm's Secrets, so a Helm release of this \
                            name would stay listed";
                self.reporter().warn(text);
                return Ok(());
            }
            Err(fault) => return Err(fault.into()),
        };
        if let Some(package) = package.filter(|package| package.name != helm.chart) {
            let fact = format!(
                "the Helm release {:?} is of the chart {}, not of {}",
                self.name(),
                clip(&helm.chart, 100),
                package.name
            );
            let question = format!("{fact}.\nTake it over?");
            if !self.options.consent.obtain(question).await {
                return Err(Error::denied(fact).remedy(Remedy::TakeOver));
            }
        }
        if let Some(newest) = helm.revisions.last()
            && newest.status.starts_with("pending")
        {
            self.reporter().warn(format!(
                "Helm's revision {} is {}, so Helm was killed or is still running",
                newest.number, newest.status
            ));
        }
        self.helm.get_or_init(|| helm);
        Ok(())
    }

    /// Whether the run is the next revision of Helm's release. Plain manifests are not, as they
    /// may be meant to adopt only a part of it.
    pub(super) fn upgrades_helm_release(&self) -> bool {
        self.helm().is_some() && matches!(self.proposals.lock().package, Some(Some(_)))
    }

    /// The number of Helm's newest revision.
    pub(super) fn helm_revision(&self) -> Option<u64> {
        Some(self.helm()?.revisions.last()?.number.into())
    }

    /// The live objects that Helm lists and that name its release, but for these.
    pub(super) async fn helm_members_besides(
        &self,
        kept: &HashSet<Identity>,
    ) -> Result<Vec<Member>> {
        let listed = self.helm().map_or(&[][..], |helm| &helm.members);
        let mut members = self.find_unclaimed(listed, kept).await?;
        members.retain(|member| self.is_of_helm_namesake(&member.metadata));
        Ok(members)
    }

    /// Those that exist and belong to no release of ours, in the order given.
    async fn find_unclaimed(
        &self,
        listed: &[Target],
        known: &HashSet<Identity>,
    ) -> CallResult<Vec<Member>> {
        let mut seen = known.clone();
        let mut reads = Vec::new();
        for (index, target) in listed.iter().enumerate() {
            let Some(target) = self.placed(target).await? else {
                continue;
            };
            if seen.insert(target.identity()) {
                reads.push(async move {
                    let read = Request::get(target.clone()).metadata_only();
                    CallResult::Ok((index, target, self.host.find(read).await?))
                });
            }
        }
        let mut found = concurrent::all(reads).await?;
        found.sort_by_key(|(index, ..)| *index);
        let mut members = Vec::new();
        for (_, target, live) in found {
            let is_unclaimed = |live: &Value| live["metadata"]["labels"][PART_OF].is_null();
            if let Some(mut metadata) = live.filter(is_unclaimed) {
                metadata["kind"] = target.kind.as_str().into();
                members.push(Member { target, metadata });
            }
        }
        Ok(members)
    }

    /// In the scope of its kind and at a version that is served. `None` if there is none.
    async fn placed(&self, listed: &Target) -> CallResult<Option<Target>> {
        if !names::is_api_version(&listed.api_version) || !names::is_kind(&listed.kind) {
            return Ok(None);
        }
        let mut target = listed.clone();
        let served = self.served_version(&listed.api_version, &listed.kind);
        let Some(api_version) = served.await? else {
            return Ok(None);
        };
        target.api_version = api_version;
        let resource = self.host.resolve(&target).await?;
        if resource.is_some_and(|resource| !resource.namespaced) {
            target.namespace = None;
        }
        Ok(Some(target))
    }

    /// For a run that does not prune. Nothing would list these afterwards.
    pub async fn warn_of_helm_leftovers(&self) -> Result<()> {
        let kept = self.applied.lock().objects.clone();
        let left = self.helm_members_besides(&kept).await?;
        if self.upgrades_helm_release() && !left.is_empty() {
            let names = first_few(left.iter().map(|member| &member.target), 10);
            self.reporter().warn(format!(
                "what only Helm's revision had stays, and is no member: {names}"
            ));
        }
        Ok(())
    }

    /// Comes after the success has been recorded.
    pub async fn finish_helm_takeover(&self) -> Result<()> {
        let Some(helm) = self.helm() else {
            return Ok(());
        };
        let name = self.name();
        let applied = self.applied.lock().objects.clone();
        let is_upgraded = self.upgrades_helm_release() && !applied.is_empty();
        if !is_upgraded && !self.helm_members_besides(&applied).await?.is_empty() {
            let text = format!("Helm keeps its release {name:?}, as not all of it was adopted");
            self.reporter().warn(text);
            return Ok(());
        }
        if self.host.is_dry_run() {
            let text = format!("would take over the Helm release {name:?}");
            self.reporter().info(text);
            return Ok(());
        }
        let retire = async {
            self.inherit_hooks(helm).await?;
            // The newest goes last, so that Helm never takes an older one for the release.
            for revision in &helm.revisions {
                let deletion = Op::delete(Some(&revision.uid));
                let request = Request::new(deletion, revision.secret.clone());
                optional(self.host.send(request).await)?;
            }
            CallResult::Ok(())
        };
        retire.await.map_err(|fault| {
            Error::from(fault).hint("the release is installed, but Helm still lists it too")
        })?;
        self.reporter()
            .info(format!("took over the Helm release {name:?}"));
        Ok(())
    }

    /// Labels the hooks that Helm has left and this run has not replaced, so that a later run may.
    async fn inherit_hooks(&self, helm: &HelmRelease) -> CallResult<()> {
        let reviewed = self.review().unwrap_or_default().objects;
        let proposed = reviewed.iter().filter(|object| object.is_hook);
        let proposed: HashSet<Identity> = proposed.map(|hook| hook.target.identity()).collect();
        for hook in self.find_unclaimed(&helm.hooks, &HashSet::new()).await? {
            let target = &hook.target;
            if !proposed.contains(&target.identity()) && !self.is_helms_hook(target, &hook.metadata)
            {
                continue;
            }
            let mut bare = json!({
                "apiVersion": target.api_version,
                "kind": target.kind,
                "metadata": {"name": target.name, "uid": hook.uid()},
            });
            if let Some(namespace) = &target.namespace {
                bare.set_meta("namespace", namespace.as_str());
            }
            let apply = Request {
                part_of: Some(self.hook_id()),
                ..Request::apply(bare, true).metadata_only()
            };
            self.host.send(apply).await?;
        }
        Ok(())
    }
}
