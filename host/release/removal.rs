//! Decides which members are deleted and which are spared, and deletes the former.

use std::{
    cmp::Reverse,
    collections::{HashMap, HashSet},
    time::Duration,
};

use serde_json::{Value, json};

use super::{
    Release,
    members::{Member, Members, OtherRelease},
};
use crate::{
    base::{
        concurrent,
        error::{Error, Result, optional, reason},
        format::json::Fields,
        remedy::Remedy,
    },
    k8s::{
        Op, Request, Target,
        access::Action,
        goal::Goal,
        kinds::{self, Stage},
        managed_fields, ownership,
    },
};

const GONE_TIMEOUT: Duration = Duration::from_secs(300);
/// How far up a chain of owners is followed.
const MOST_GENERATIONS: usize = 5;

/// What the user allows a prune or an uninstall. Each is named for its flag.
#[derive(Clone, Copy, Default)]
pub(crate) struct RemovalOptions {
    pub delete_kept: bool,
    pub force: bool,
    pub keep_objects: bool,
}

/// Members sorted by what is to become of them.
#[derive(Default)]
pub(crate) struct Removal {
    /// In the order of deletion.
    pub delete: Vec<Member>,
    pub spared: Vec<(Member, Spared)>,
    /// What is not the release's and would go with the deleted members, in words.
    pub collateral: Vec<String>,
}

/// Why an object is not deleted.
#[derive(Clone, PartialEq)]
pub(crate) enum Spared {
    /// Its kind takes data with it.
    HoldsData,
    /// This annotation or label asks for it to be kept.
    Marked(&'static str),
    /// This other release applies it too.
    AppliedBy(String),
    /// This other tool has taken it over. It stops being a member.
    ManagedBy(String),
    /// The user wants it to stay, and to stop being a member.
    LetGo,
    /// It is no member, though it stands in the place of one.
    Disowned,
}

impl Spared {
    /// As it reads after the object's name.
    pub fn why(&self) -> String {
        match self {
            Self::HoldsData | Self::LetGo => String::new(),
            Self::Marked(key) => format!(", as its {key} asks"),
            Self::AppliedBy(release) => format!(", which the release {release} also applies"),
            Self::ManagedBy(tool) => format!(", which is now managed by {tool}"),
            Self::Disowned => {
                ", which is no longer a member, as someone else has created or replaced it".into()
            }
        }
    }

    fn ends_membership(&self) -> bool {
        matches!(self, Self::ManagedBy(_) | Self::LetGo)
    }
}

impl Removal {
    /// Fails if other people's objects would go too, unless the user has said that they may.
    pub fn check_collateral(&self, options: RemovalOptions) -> Result<()> {
        if self.collateral.is_empty() || options.force {
            return Ok(());
        }
        let error = Error::failed("nothing was deleted, as more than this release would go");
        Err(self
            .collateral
            .iter()
            .fold(error, Error::hint)
            .remedy(Remedy::ForceCollateral))
    }
}

impl Release {
    /// Sorts members for deletion. Fails if today's policy forbids deleting one of them.
    pub async fn plan(&self, members: Members, options: RemovalOptions) -> Result<Removal> {
        let mut removal = Removal::default();
        let mut others = HashMap::new();
        for member in members.owned.into_iter().rev() {
            match self.why_spared(&member, options, &mut others).await? {
                Some(why) => removal.spared.push((member, why)),
                None => {
                    self.check_policy(&member.target)?;
                    removal.delete.push(member);
                }
            }
        }
        // Within a stage, the kind that was applied last goes first.
        removal
            .delete
            .sort_by_key(|member| Reverse(Stage::of(&member.target)));
        removal.spared.extend(
            members
                .disowned
                .into_iter()
                .map(|member| (member, Spared::Disowned)),
        );
        removal.collateral = self.collateral(&removal).await?;
        Ok(removal)
    }

    async fn why_spared(
        &self,
        member: &Member,
        options: RemovalOptions,
        others: &mut HashMap<String, OtherRelease>,
    ) -> Result<Option<Spared>> {
        if options.keep_objects {
            return Ok(Some(Spared::LetGo));
        }
        if let Some(key) = ownership::keep_mark(&member.metadata) {
            return Ok(Some(Spared::Marked(key)));
        }
        if kinds::holds_data(&member.target) && !options.delete_kept {
            return Ok(Some(Spared::HoldsData));
        }
        if options.force {
            return Ok(None);
        }
        let own_name = self.options.name.field_manager(self.namespace());
        for entry in managed_fields::entries(&member.metadata)
            .filter(|entry| entry.is_apply() && entry.manager() != own_name)
        {
            let Some(release) = entry.manager().strip_prefix("kubehost/") else {
                continue;
            };
            if !others.contains_key(release) {
                others.insert(release.into(), self.other_release(entry.manager()).await?);
            }
            if others[release].may_apply(&member.target) {
                return Ok(Some(Spared::AppliedBy(release.into())));
            }
        }
        let object = &member.metadata;
        let is_inherited = |manager: &str| {
            let mut entries = managed_fields::entries(object);
            self.helm().is_some()
                && entries.any(|it| it.manager() == manager && self.is_helms_entry(object, it))
        };
        let is_ours = |manager: &str| self.is_own_manager(manager) || is_inherited(manager);
        Ok(ownership::other_tool(object, is_ours).map(Spared::ManagedBy))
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

    /// Deletes kind by kind, and waits for each object to be gone before it goes on to the next
    /// kind.
    pub async fn remove(&self, removal: &Removal) -> Result<()> {
        let doomed: HashSet<&str> = removal.delete.iter().map(Member::uid).collect();
        let spared = removal
            .spared
            .iter()
            .map(|(member, why)| self.spare(member, why, &doomed));
        concurrent::all(spared.collect()).await?;
        for kind in removal
            .delete
            .chunk_by(|one, other| one.target.group_kind() == other.target.group_kind())
        {
            concurrent::all(
                kind.iter()
                    .map(|member| async { Box::pin(self.delete(member)).await })
                    .collect(),
            )
            .await?;
        }
        Ok(())
    }

    /// Sees to it that the garbage collector does not take what is to stay.
    async fn spare(&self, member: &Member, why: &Spared, doomed: &HashSet<&str>) -> Result<()> {
        if *why == Spared::Disowned {
            return Ok(());
        }
        let mut going = Vec::new();
        for owner in member.metadata["metadata"].items("ownerReferences") {
            if !doomed.is_empty() && self.goes_with(owner, &member.target, doomed).await? {
                going.push(owner.text("uid"));
            }
        }
        if !going.is_empty() {
            let edit = |live: &Value| {
                let mut owners = live["metadata"].items("ownerReferences").to_vec();
                owners.retain(|owner| !going.contains(&owner.text("uid")));
                Some(json!({"ownerReferences": owners}))
            };
            self.edit_metadata(&member.target, member.uid(), edit)
                .await?;
        }
        if why.ends_membership() {
            self.let_go(member).await?;
        }
        Ok(())
    }

    /// Whether an owner is one of the doomed, or would be collected after them.
    async fn goes_with(
        &self,
        owner: &Value,
        dependent: &Target,
        doomed: &HashSet<&str>,
    ) -> Result<bool> {
        let mut generation = vec![owner.clone()];
        for _ in 0..MOST_GENERATIONS {
            if generation
                .iter()
                .any(|owner| doomed.contains(owner.text("uid")))
            {
                return Ok(true);
            }
            let mut next = Vec::new();
            for owner in &generation {
                let kind = Target::kind(
                    owner.text("apiVersion"),
                    owner.text("kind"),
                    dependent.namespace.as_deref(),
                );
                match self
                    .host
                    .find(Request::get(kind.named(owner.text("name"))).metadata_only())
                    .await
                {
                    // What cannot be seen may go, and keeping the object is the safer guess.
                    Err(fault) if fault.is_rbac() => return Ok(true),
                    found => next.extend_from_slice(
                        found?.unwrap_or_default()["metadata"].items("ownerReferences"),
                    ),
                }
            }
            generation = next;
        }
        Ok(false)
    }

    async fn delete(&self, member: &Member) -> Result<()> {
        let target = &member.target;
        let request = Request::new(Op::delete(Some(member.uid())), target.clone());
        let reply = match optional(self.host.send(request).await) {
            // Someone has put an object of their own in its place.
            Err(fault) if fault.is(reason::CONFLICT) => return Ok(()),
            reply => reply?,
        };
        if reply.is_some_and(|reply| reply.object["kind"] != "Status") {
            self.host
                .wait(
                    target.clone(),
                    &Goal::Gone(Some(member.uid().into())),
                    GONE_TIMEOUT,
                )
                .await?;
        }
        // A dry run lists what it would delete at its end.
        if !self.host.is_dry_run() {
            self.reporter().info(format!("deleted {target}"));
        }
        Ok(())
    }
}
