//! Makes an existing object a member, and lets go of a member. Neither changes what it does.

use serde_json::{Value, json};

use super::{Release, members::Member};
use crate::{
    base::{
        error::{CallResult, Fault, reason},
        format::json::Fields,
        remedy::Remedy,
    },
    gate::{Entered, ReleaseScope},
    k8s::{
        PART_OF, Request, Target, kinds,
        managed_fields::{self, Entry},
        ownership,
    },
};

/// Holds the fields of an object that a release has let go of, so that another can inherit them.
const RELEASED: &str = "kubehost-released";
/// Those who wrote the object from a file, as we now do. What they set and we do not is removed.
const PREDECESSORS: [&str; 6] = [
    "kubectl",
    "kubectl-client-side-apply",
    "kubectl-last-applied",
    "before-first-apply",
    "helm",
    RELEASED,
];
/// How many objects of others are named in one run.
const MOST_NAMED: usize = 10;

/// Whether kubectl set these by hand or from an export. They may hold what the server once filled
/// in, so only the fields that we apply are taken from them. A restart's mark stays as it is.
fn is_imperative(entry: Entry<'_>) -> bool {
    entry.manager().starts_with("kubectl-")
        && entry.manager() != "kubectl-rollout"
        && entry.subresource().is_empty()
}

impl Release {
    /// Takes over the fields of the object's earlier managers, if it is to be adopted. The apply
    /// that follows brings the label. Gives whether it is.
    pub(super) async fn begin_adoption(
        &self,
        entered: Entered<'_>,
        request: &Request,
        existing: &Value,
    ) -> CallResult<bool> {
        let target = &request.target;
        let was_hook = request.is_proposed() && self.has_hook(existing);
        if !(self.options.apply.adopt || was_hook) || self.owns(existing) {
            return Ok(false);
        }
        let label = existing["metadata"]["labels"][PART_OF].as_str();
        if target.group_kind() == kinds::NAMESPACE && label != Some(&self.id) {
            return Ok(false);
        }
        let mut former_owner = None;
        if let Some(owner) = self.owner_of(existing) {
            if self.other_release(owner.manager()).await?.exists() {
                return Ok(false);
            }
            former_owner = Some(owner.manager());
        }
        entered.check_adoption(request, existing)?;
        let is_absorbed = |entry: Entry<'_>| {
            entry.subresource().is_empty()
                && (PREDECESSORS.contains(&entry.manager())
                    || Some(entry.manager()) == former_owner
                    || self.is_helms_entry(existing, entry))
        };
        // Fields that were taken over stay so. That must not happen for an apply that is refused.
        let trial = Request {
            op: Request::apply(request.body().clone(), true).op,
            ..request.clone().dry_run()
        };
        match entered.apply_over(trial, Some(existing)).await {
            Err(Fault::Api(error))
                if error.is_immutable()
                    || error.reason == reason::DENIED
                    || error.code() == 400
                    || error.code() == 403 =>
            {
                return Err(error.into());
            }
            Err(Fault::Abort(error)) => return Err(error.into()),
            // Some refusals end with the fields of the earlier managers.
            _ => {}
        }
        let edit = |live: &Value| {
            if !managed_fields::entries(live).any(is_absorbed) {
                return None;
            }
            let manager = &self.host.context().field_manager;
            let entries = managed_fields::merged_into(
                live,
                manager,
                &target.api_version,
                is_absorbed,
                json!({}),
            );
            Some(json!({"managedFields": entries}))
        };
        self.edit_metadata(target, existing.meta("uid"), edit)
            .await?;
        Ok(true)
    }

    /// Ends kubectl's share in the fields that we now apply, so that dropping one later removes it.
    pub(super) async fn finish_adoption(&self, target: &Target, applied: &Value) -> CallResult<()> {
        let manager = &self.host.context().field_manager;
        let edit = |live: &Value| {
            let ours = managed_fields::entries(live).find(|entry| entry.is_apply_of(manager))?;
            let mut entries = live["metadata"].items("managedFields").to_vec();
            for entry in entries
                .iter_mut()
                .filter(|entry| is_imperative(Entry(entry)))
            {
                managed_fields::subtract(&mut entry["fieldsV1"], ours.fields());
            }
            Some(json!({"managedFields": entries}))
        };
        if managed_fields::entries(applied).any(is_imperative) {
            self.edit_metadata(target, applied.meta("uid"), edit)
                .await?;
        }
        let verb = if self.host.is_dry_run() {
            "would adopt"
        } else {
            "adopted"
        };
        self.reporter().info(format!("{verb} {target}"));
        Ok(())
    }

    /// The entry of another release that has this object as its member.
    pub(super) fn owner_of<'a>(&self, object: &'a Value) -> Option<Entry<'a>> {
        let label = object["metadata"]["labels"][PART_OF]
            .as_str()
            .filter(|label| *label != self.id)?;
        let mut claimants = managed_fields::entries(object)
            .filter(|entry| entry.holds(&["metadata", "labels", PART_OF]) && entry.is_apply());
        // Releases that share the object claim the label too. One with a manager of its own choice
        // cannot be told from those, and then counts as the owner.
        claimants.find(|entry| match super::members::release_of(entry.manager()) {
            Some((namespace, name)) => super::record::apply_set_id(namespace, name) == label,
            None => {
                !self.is_own_manager(entry.manager()) && !PREDECESSORS.contains(&entry.manager())
            }
        })
    }

    /// Tells the user that an apply has gone to an object that is no member.
    pub(super) fn tell_of_foreign(&self, target: &Target, before: &Value, after: &Value) {
        let is_same = before["metadata"]["generation"] == after["metadata"]["generation"];
        let was_member = self.is_disowned(target, before);
        let is_shared = target.group_kind() == kinds::NAMESPACE
            || (target.group_kind() == kinds::CRD && is_same);
        if is_shared && !was_member {
            return;
        }
        let reporter = self.reporter();
        let told = {
            let foreign = &mut self.applied.lock().foreign;
            std::mem::replace(foreign, *foreign + 1)
        };
        if told == MOST_NAMED {
            reporter.warn("further objects of others are updated, and not named here");
        }
        if told >= MOST_NAMED {
            return;
        }
        if let Some(owner) = self.owner_of(before) {
            let owner = owner.manager().trim_start_matches("kubehost/");
            return reporter.warn(format!(
                "{target} is someone else's: it is updated, and stays a member of the release \
                 {owner}, which must let go of it before it can be adopted"
            ));
        }
        let text = if was_member {
            format!("{target} is no longer a member, as someone else has created or replaced it")
        } else if let Some(tool) =
            ownership::other_tool(before, |manager| self.is_own_manager(manager))
        {
            format!(
                "{target} is someone else's, managed by {tool}: it is updated, but never pruned"
            )
        } else {
            format!("{target} is someone else's: it is updated, but never pruned")
        };
        reporter.warn_with(text, Remedy::Adopt);
    }

    /// Ends an object's membership, and leaves the rest of it as it is.
    pub(super) async fn let_go(&self, member: &Member) -> CallResult<()> {
        let target = &member.target;
        let edit = |live: &Value| {
            let is_ours =
                |entry: Entry<'_>| entry.is_apply() && self.is_own_manager(entry.manager());
            let entries = managed_fields::merged_into(
                live,
                RELEASED,
                &target.api_version,
                is_ours,
                json!({}),
            );
            self.owns(live)
                .then(|| json!({"labels": {PART_OF: null}, "managedFields": entries}))
        };
        self.edit_metadata(target, member.uid(), edit).await?;
        let verb = if self.host.is_dry_run() {
            "would let go of"
        } else {
            "let go of"
        };
        self.reporter().info(format!("{verb} {target}"));
        Ok(())
    }
}
