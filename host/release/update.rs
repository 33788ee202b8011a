//! A task's apply to an object that exists, and what is tried when the server refuses it.

use serde_json::Value;

use super::{Release, autoscaler};
use crate::{
    base::{
        error::{ApiError, CallResult, Fault, optional, reason},
        format::json::Fields,
        remedy::Remedy,
        text::first_few,
    },
    gate::{Entered, ReleaseScope, Reply},
    k8s::{Op, PART_OF, Request, field_path, kinds, managed_fields, ownership},
};

/// Each round mends one thing, and the schema of a new CRD may take several.
const MOST_ROUNDS: usize = 64;

/// Gives `None` if the object turns out to have been deleted or replaced.
pub(super) async fn try_over(
    entered: Entered<'_>,
    request: Request,
    existing: &Value,
) -> CallResult<Option<Reply>> {
    let read = request.read();
    let has_precondition = request.has_precondition();
    let fault = match entered.apply_over(request, Some(existing)).await {
        Ok(reply) => return Ok(Some(reply)),
        Err(fault) => fault,
    };
    // A UID that no longer matches gives one of these two.
    if !has_precondition && (fault.is(reason::CONFLICT) || fault.is(reason::INVALID)) {
        let now = entered.prior(&read).await?;
        if now.is_none_or(|now| now.meta("uid") != existing.meta("uid")) {
            return Ok(None);
        }
    }
    Err(fault)
}

pub(super) struct Update<'a> {
    release: &'a Release,
    entered: Entered<'a>,
    /// What is sent next. It is forced only once the conflicts are known.
    request: Request,
    /// Whether the user lets the apply take other managers' fields.
    may_force: bool,
    /// The object's metadata.
    existing: Value,
    is_adopting: bool,
}

/// What follows a refusal.
enum Next {
    TryAgain,
    /// The object is gone.
    Create,
}

impl<'a> Update<'a> {
    pub fn new(
        release: &'a Release,
        entered: Entered<'a>,
        request: &Request,
        existing: Value,
    ) -> Self {
        let mut request = request.clone();
        let may_force = set_force(&mut request, false)
            || (release.options.apply.correct_drift && release.owns(&existing));
        Self {
            release,
            entered,
            request,
            may_force,
            existing,
            is_adopting: false,
        }
    }

    /// Gives `None` if the object is gone, and has to be created.
    pub async fn run(mut self) -> CallResult<Option<Reply>> {
        let release = self.release;
        let target = self.request.target.clone();
        self.is_adopting = release
            .begin_adoption(self.entered, &self.request, &self.existing)
            .await?;
        if self.request.is_proposed() && !self.is_adopting && !release.owns(&self.existing) {
            return Err(release.appeared(&target).into());
        }
        self.request.part_of = self.label();
        // An older schema may drop what stored objects hold by now.
        let is_left_alone = release.is_rollback() && target.group_kind() == kinds::CRD;
        let reply = if is_left_alone || self.changes_nothing() {
            self.read().await?
        } else {
            self.apply().await?
        };
        let Some(reply) = reply else { return Ok(None) };

        // The apply has been made all the same, since it may be what removes a finalizer. An
        // uninstall step wants no more than that.
        if !reply.object.meta("deletionTimestamp").is_empty() && release.options.origin.is_some() {
            self.entered
                .outlast(&self.request, self.existing.meta("uid"))
                .await?;
            return Ok(None);
        }
        if self.is_adopting {
            release.finish_adoption(&target, &reply.object).await?;
        } else if !release.owns(&reply.object) {
            if !release.is_disowned(&target, &self.existing) {
                release
                    .applied
                    .lock()
                    .shared
                    .insert(super::record::shared_key(&target));
            }
            if !self.request.is_bare() {
                release.tell_of_foreign(&target, &self.existing, &reply.object);
            }
        }
        let generation = &self.existing["metadata"]["generation"];
        let has_new_spec = *generation != reply.object["metadata"]["generation"];
        if has_new_spec {
            release.note_redefinition(self.request.body());
        }
        // Where there is a generation, the version also moves with the status.
        let has_new_data = generation.is_null()
            && self.existing.meta("resourceVersion") != reply.object.meta("resourceVersion");
        release.draft.lock().has_changed |= has_new_spec || has_new_data || self.is_adopting;
        Ok(Some(reply))
    }

    /// The label to send. Another release's changes nothing, but makes the server note that we
    /// apply the object too.
    fn label(&self) -> Option<String> {
        let release = self.release;
        if self.is_adopting {
            return Some(release.id.clone());
        }
        let label = self.existing["metadata"]["labels"][PART_OF].as_str()?;
        let is_copy = label == release.id && !release.owns(&self.existing);
        (!is_copy).then(|| label.into())
    }

    /// Whether the apply would change nothing but the resourceVersion.
    fn changes_nothing(&self) -> bool {
        let manager = &self.entered.context().field_manager;
        let has_our_fields =
            managed_fields::entries(&self.existing).any(|entry| entry.manager() == manager);
        self.request.part_of.is_none() && !has_our_fields && self.request.is_bare()
    }

    async fn read(&self) -> CallResult<Option<Reply>> {
        let Some(object) = self.entered.find(self.request.read()).await? else {
            return Ok(None);
        };
        self.entered.note_unchanged(&self.request.target, &object);
        Ok(Some(Reply {
            created: false,
            object,
        }))
    }

    async fn apply(&mut self) -> CallResult<Option<Reply>> {
        autoscaler::keep_count(
            self.release,
            self.entered,
            &mut self.request,
            &self.existing,
        )
        .await?;
        let mut rounds = 0;
        loop {
            rounds += 1;
            let error = match try_over(self.entered, self.request.clone(), &self.existing).await {
                Err(Fault::Api(error)) if rounds < MOST_ROUNDS => error,
                ended => return ended,
            };
            if let Next::Create = self.mend(error).await? {
                return Ok(None);
            }
        }
    }

    /// Removes the cause of a refusal, or fails with it.
    async fn mend(&mut self, error: ApiError) -> CallResult<Next> {
        let release = self.release;
        let target = &self.request.target;
        if error.conflicts().next().is_some() {
            return self.settle_conflicts(error).await;
        }
        if error.is_immutable() {
            return self.replace(error).await;
        }
        if release
            .follow_version(target, &self.existing, &error)
            .await?
            || release
                .claim_defaults(&self.request, &self.existing, &error)
                .await?
            || release.await_new_schema(target, &error).await
        {
            return Ok(Next::TryAgain);
        }
        Err(release.with_holder(&self.request, error).await.into())
    }

    /// Leaves to controllers what is theirs. The other fields are taken only if the user allows it.
    async fn settle_conflicts(&mut self, error: ApiError) -> CallResult<Next> {
        let reporter = self.release.reporter();
        let conflicts: Vec<Conflict<'_>> = error.conflicts().map(Conflict).collect();
        let mut has_yielded = false;
        for conflict in &conflicts {
            if let Some(holder) = self.yields_to(conflict).await?
                && let Some(steps) = field_path::locate(self.request.body(), conflict.field())
                && self
                    .request
                    .op
                    .body_mut()
                    .and_then(|body| field_path::remove(body, &steps))
                    .is_some()
            {
                let text = format!(
                    "left {} of {} to {holder}",
                    conflict.field(),
                    self.request.target
                );
                // A person may have opened up what was meant to be empty.
                if ownership::is_deployer(conflict.manager()) {
                    reporter.warn_with(text, Remedy::ForceConflicts);
                } else {
                    reporter.info(text);
                }
                has_yielded = true;
            }
        }
        if has_yielded {
            return Ok(Next::TryAgain);
        }
        let is_inherited = self.is_adopting
            && conflicts
                .iter()
                .all(|conflict| conflict.manager().starts_with("kubectl"));
        if !self.may_force && !is_inherited {
            if !self.release.options.apply.show_conflicts {
                return Err(error.into());
            }
            let fields = conflicts
                .iter()
                .map(|conflict| format!("{} (set by {})", conflict.field(), conflict.manager()));
            let text = format!(
                "a run would stop at {}, with a conflict on {}",
                self.request.target,
                first_few(fields, 5)
            );
            reporter.warn_with(text, Remedy::ForceConflicts);
        }
        if set_force(&mut self.request, true) {
            return Err(error.into());
        }
        Ok(Next::TryAgain)
    }

    /// Who is to keep a field that we sent too, if it is not ours to claim.
    async fn yields_to(&self, conflict: &Conflict<'_>) -> CallResult<Option<String>> {
        let is_controller = !ownership::is_deployer(conflict.manager());
        if conflict.field() == ".spec.replicas" && is_controller && conflict.is_by_scale() {
            // Where the autoscalers cannot be read, a controller that scales is taken for one.
            let is_autoscaled = self
                .release
                .is_autoscaled(&self.request.target)
                .await?
                .unwrap_or(!self.may_force);
            return Ok(is_autoscaled.then(|| "the autoscaler".into()));
        }
        let sent = self.request.body();
        let is_empty = field_path::locate(sent, conflict.field())
            .is_some_and(|steps| managed_fields::is_placeholder(field_path::get(sent, &steps)));
        // By force, an empty value does undo a person's edit.
        if is_empty && (is_controller || !self.may_force) {
            return Ok(Some(format!(
                "{}, which has filled it in",
                conflict.manager()
            )));
        }
        Ok(None)
    }

    /// Deletes the object, if the user allows that and nothing would be lost.
    async fn replace(&self, mut error: ApiError) -> CallResult<Next> {
        let target = &self.request.target;
        if let Some(obstacle) = self.obstacle_to_replacing().await? {
            error.message += &format!(
                "\nit is never replaced, as {obstacle}; undo the change, or delete it yourself:\n{}",
                super::repair::delete_command(target)
            );
            return Err(error.into());
        }
        if !self.release.options.apply.replace {
            return Err(error.detail("replaceable", true).into());
        }
        self.entered.check_replacement(&self.request).await?;
        let uid = self.existing.meta("uid");
        let deletion = Request {
            op: Op::delete(Some(uid)),
            ..self.request.read()
        };
        let deletion = deletion.under(crate::k8s::access::Action::DeleteMember);
        optional(self.entered.send(deletion).await)?;
        self.entered.outlast(&self.request, uid).await?;
        self.release.reporter().info(format!(
            "replacing {target}, which cannot be changed in place"
        ));
        Ok(Next::Create)
    }

    async fn obstacle_to_replacing(&self) -> CallResult<Option<String>> {
        let target = &self.request.target;
        let existing = &self.existing;
        let has_data_of_others = managed_fields::entries(existing).any(|entry| {
            !self.release.is_own_manager(entry.manager())
                && (entry.holds(&["data"]) || entry.holds(&["binaryData"]))
        });
        let takes_claims = target.kind == "StatefulSet"
            && self
                .entered
                .find(self.request.read())
                .await?
                .is_some_and(|live| kinds::takes_claims_along(&live));
        if !kinds::is_replaceable(target) || has_data_of_others || takes_claims {
            return Ok(Some("it may hold data".into()));
        }
        if !self.release.owns(existing) {
            return Ok(Some("this release did not make it".into()));
        }
        Ok(ownership::keep_mark(existing).map(|mark| format!("{mark} asks for it to be kept")))
    }
}

/// One field that another manager has set otherwise, as the server tells of it.
struct Conflict<'a>(&'a Value);

impl Conflict<'_> {
    fn field(&self) -> &str {
        self.0.text("field")
    }

    /// The message reads `conflict with "MANAGER" with subresource "scale" using apps/v1`.
    fn manager(&self) -> &str {
        self.0
            .text("message")
            .split('"')
            .nth(1)
            .unwrap_or("another manager")
    }

    fn is_by_scale(&self) -> bool {
        self.0.text("message").split('"').nth(3) == Some("scale")
    }
}

/// Gives whether the apply was forced before.
fn set_force(request: &mut Request, forced: bool) -> bool {
    match &mut request.op {
        Op::Apply { force, .. } => std::mem::replace(force, forced),
        _ => false,
    }
}
