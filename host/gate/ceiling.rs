//! Holds a plugin's writes to the `powers:` of its policy.
//!
//! A new object is judged as it is sent. A change is judged by what a dry run of it gives, and is
//! then written only to the very version that the dry run saw.

use std::collections::{BTreeMap, HashMap};

use serde_json::{Value, json};

use super::{Pending, PluginGate, Preview, Reply};
use crate::{
    base::{
        error::{ApiError, CallResult, Fault, reason},
        format::json::Fields,
    },
    k8s::{
        Identity, Op, Request, Target,
        kinds::{self, RBAC},
        powers::{self, Facts, Finding},
    },
    plugin::permissions::ceiling::Ceiling,
};

/// How often an object may change between its dry run and its write.
const MOST_RACES: usize = 8;
/// How many findings a denial names.
const MOST_NAMED: usize = 5;
/// With fewer objects of a kind, reading each is as cheap as a list.
const WORTH_A_LIST: usize = 8;

fn is_rbac(target: &Target) -> bool {
    target.group() == RBAC
        || kinds::twin(target.group(), &target.kind).is_some_and(|(group, _)| group == RBAC)
}

/// The object itself, where a request is about its status or scale.
pub(super) fn object_of(request: &Request) -> Target {
    request.target.whole()
}

/// A Role counts as bound, since another run could bind it between the check and the write.
pub(crate) fn powers_under_ceiling(object: &Value, mut facts: Facts) -> Vec<Finding> {
    let target = Target::of(object);
    if is_rbac(&target) && target.kind == "Role" {
        facts.all_bindings = false;
    }
    powers::of(object, &facts)
}

impl PluginGate {
    pub(super) fn ceiling(&self) -> Option<&Ceiling> {
        self.context().grants.policy.as_ref()?.powers.as_ref()
    }

    /// The powers of all that a dry run would write.
    pub async fn powers_of(&self, preview: &Preview) -> CallResult<Vec<Finding>> {
        let mut findings = Vec::new();
        for write in &preview.writes {
            // The host writes only its own bookkeeping.
            if write.by_host {
                continue;
            }
            if write.before != write.after
                && write
                    .before
                    .as_ref()
                    .is_some_and(|before| self.is_foreign(before))
            {
                findings.push(powers::foreign(&write.target));
            }
            if let Some(object) = write.after.as_ref().filter(|_| !write.target.is_scale()) {
                findings.extend(powers::of(
                    object,
                    &self.facts_for(object, &Pending::default()).await?,
                ));
                match &write.before {
                    Some(before) => findings.extend(powers::relaxation(before, object)),
                    None => findings.extend(self.powers_of_new(object).await?),
                }
            }
        }
        findings.sort_by_key(Finding::power);
        Ok(findings)
    }

    /// Sends a write that can only bring a new object into being.
    pub(super) async fn send_new(&self, request: Request) -> CallResult<Reply> {
        if self.ceiling().is_none() {
            return self.pipeline.send(request).await;
        }
        let (request, _) = self.pipeline.admit(request).await?;
        let _turn = self.turn_for(&request.target).await;
        self.check_new(&request).await?;
        self.write(request).await
    }

    /// Refuses an object that could not be created.
    pub(super) async fn check_new(&self, request: &Request) -> CallResult<()> {
        if self.ceiling().is_none() {
            return Ok(());
        }
        self.check_object(request, request.body(), &Pending::default())
            .await?;
        self.check_findings(request, &self.powers_of_new(request.body()).await?)
    }

    /// Sends a write to an object that exists. `prior` is its metadata, and the write must already
    /// be bound to its UID.
    pub(super) async fn send_change(&self, request: Request, prior: &Value) -> CallResult<Reply> {
        if self.ceiling().is_none() {
            return self.pipeline.send(request).await;
        }
        let (request, _) = self.pipeline.admit(request).await?;
        self.check_foreign(&request, prior)?;
        // The older built-in kinds also take labels and annotations by way of their status.
        let metadata = &request.body()["metadata"];
        let is_status = request.target.subresource.as_deref() == Some("status")
            && metadata.get("labels").is_none()
            && metadata.get("annotations").is_none();
        let is_inert = powers::is_inert(&object_of(&request));
        if request.op.body().is_none() || is_status || is_inert {
            return self.write(request).await;
        }
        let _turn = self.turn_for(&request.target).await;
        let is_version_given = !request.body().meta("resourceVersion").is_empty();
        let mut attempts = 0;
        loop {
            attempts += 1;
            let result = self.result_of(&request).await?;
            self.check_object(&request, &result, &Pending::default())
                .await?;
            self.check_relaxation(&request, &result).await?;
            let mut pinned = request.clone();
            if let Some(body) = pinned.op.body_mut() {
                // A version that the plugin gave must be the one that was judged, too.
                if is_version_given
                    && body.meta("resourceVersion") != result.meta("resourceVersion")
                {
                    let message = format!("cannot {request}: the object has been modified");
                    return Err(ApiError::new(reason::CONFLICT, message).retryable().into());
                }
                body.set_meta("resourceVersion", result.meta("resourceVersion"));
            }
            match self.write(pinned).await {
                Err(fault)
                    if fault.is(reason::CONFLICT) && !is_version_given && attempts < MOST_RACES => {
                }
                written => return written,
            }
        }
    }

    /// The object as a change would leave it.
    async fn result_of(&self, request: &Request) -> CallResult<Value> {
        if request.target.is_scale() {
            // More replicas run whatever the workload holds now.
            return Ok(self
                .pipeline
                .as_host()
                .send(Request::get(object_of(request)))
                .await?
                .object);
        }
        let trial = Request {
            metadata_only: false,
            ..request.clone().dry_run()
        };
        Ok(self.pipeline.send(trial).await?.object)
    }

    /// A label that is taken off a Namespace does not show in the result.
    async fn check_relaxation(&self, request: &Request, result: &Value) -> CallResult<()> {
        if !matches!(request.target.kind.as_str(), "Namespace" | "Project") {
            return Ok(());
        }
        let before = self
            .pipeline
            .as_host()
            .send(Request::get(object_of(request)))
            .await?
            .object;
        self.check_findings(request, powers::relaxation(&before, result).as_slice())
    }

    /// Roles and bindings are judged by each other, so a run writes them one at a time.
    async fn turn_for(&self, target: &Target) -> Option<tokio::sync::MutexGuard<'_, ()>> {
        if !is_rbac(target) {
            return None;
        }
        let shared = &self.pipeline.shared;
        let turn = shared.rbac_turn.lock().await;
        shared.facts.note_write(target);
        Some(turn)
    }

    async fn write(&self, request: Request) -> CallResult<Reply> {
        let target = request.target.clone();
        let result = self.pipeline.send(request).await;
        self.pipeline.shared.facts.note_write(&target);
        result
    }

    /// Refuses a batch of applies of which one would be refused, as far as that can be told before
    /// any is written. Each is still judged when its turn comes.
    pub(super) async fn check_batch(&self, requests: &[&Request]) -> CallResult<()> {
        if self.ceiling().is_none() {
            return Ok(());
        }
        let existing = self.existing(requests).await?;
        let mut own = Vec::new();
        for request in requests {
            match existing.get(&request.target.identity()) {
                // What is sent to such an object may be only a part of it.
                Some(prior) if self.is_foreign(prior) && request.is_bare() => {}
                Some(prior) if self.is_foreign(prior) => self.check_foreign(request, prior)?,
                _ => own.push(*request),
            }
        }
        let pending = Pending::of(own.iter().map(|request| request.body()));
        for request in own {
            self.check_object(request, request.body(), &pending).await?;
            if powers::has_claim_templates(request.body())
                && !existing.contains_key(&request.target.identity())
            {
                self.check_findings(request, &self.powers_of_new(request.body()).await?)?;
            }
        }
        Ok(())
    }

    /// The metadata of those objects that exist, and that may be read.
    async fn existing(&self, requests: &[&Request]) -> CallResult<HashMap<Identity, Value>> {
        let host = self.pipeline.as_host();
        let mut collections = BTreeMap::<Identity, Vec<&Target>>::new();
        for request in requests {
            let collection = Identity {
                name: String::new(),
                ..request.target.identity()
            };
            collections
                .entry(collection)
                .or_default()
                .push(&request.target);
        }
        let mut existing = HashMap::new();
        for targets in collections.into_values() {
            let collection = Target {
                name: None,
                ..targets[0].clone()
            };
            let mut found = Vec::new();
            if targets.len() >= WORTH_A_LIST {
                found = unless_forbidden(host.list_metadata(collection.clone(), "").await)?;
            } else {
                for target in targets {
                    found.extend(unless_forbidden(
                        host.find(Request::get(target.clone()).metadata_only())
                            .await,
                    )?);
                }
            }
            for object in found {
                existing.insert(
                    collection.clone().named(object.meta("name")).identity(),
                    object,
                );
            }
        }
        Ok(existing)
    }

    pub(super) fn check_foreign(&self, request: &Request, prior: &Value) -> CallResult<()> {
        if !self.is_foreign(prior) {
            return Ok(());
        }
        self.check_findings(request, &[powers::foreign(&object_of(request))])
    }

    async fn check_object(
        &self,
        request: &Request,
        object: &Value,
        pending: &Pending<'_>,
    ) -> CallResult<()> {
        if self.ceiling().is_none() || powers::is_inert(&object_of(request)) {
            return Ok(());
        }
        let facts = self.facts_for(object, pending).await?;
        self.check_findings(request, &powers_under_ceiling(object, facts))
    }

    /// Refuses, and audits, a proposed object that could not be written. `further` are the powers
    /// that do not follow from its content.
    pub fn check_proposed(
        &self,
        object: &Value,
        facts: Facts,
        further: &[Finding],
    ) -> CallResult<()> {
        if self.ceiling().is_none() {
            return Ok(());
        }
        let write = Op::Apply {
            object: Value::Null,
            force: false,
        };
        let mut findings = powers_under_ceiling(object, facts);
        findings.extend_from_slice(further);
        self.check_findings(&Request::new(write, Target::of(object)), &findings)
    }

    fn check_findings(&self, request: &Request, findings: &[Finding]) -> CallResult<()> {
        let Some(ceiling) = self.ceiling() else {
            return Ok(());
        };
        let mut lines = vec!["that is more than the policy's `powers` allow".to_owned()];
        let mut named = Vec::new();
        let mut unnamed = 0;
        for finding in findings {
            let Err(needed) = ceiling.check(finding, &self.context().namespace) else {
                continue;
            };
            if named.len() == MOST_NAMED {
                unnamed += 1;
                continue;
            }
            let place = if finding.field.is_empty() {
                String::new()
            } else {
                format!("{}: ", finding.field)
            };
            lines.push(format!(
                "{place}{}\n  to allow it: {needed}",
                finding.detail()
            ));
            named.push(json!({"power": finding.power(), "field": finding.field}));
        }
        if named.is_empty() {
            return Ok(());
        }
        if unnamed > 0 {
            lines.push(format!("and {unnamed} more"));
        }
        Err(self
            .pipeline
            .refuse_with(request, &lines.join("\n"), |error| {
                error.detail("powers", named)
            }))
    }
}

fn unless_forbidden<T: Default>(result: CallResult<T>) -> CallResult<T> {
    match result {
        Err(Fault::Api(error)) if error.is_rbac() => Ok(T::default()),
        other => other,
    }
}
