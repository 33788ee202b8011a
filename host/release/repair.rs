//! Mends what makes the server refuse an apply that is right in itself.

use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::Release;
use crate::{
    base::{
        error::{ApiError, CallResult, Fault, reason},
        format::json::Fields,
    },
    gate::ReleaseScope,
    k8s::{Op, PART_OF, Request, Selectors, Target, field_path, managed_fields},
};

/// How long the server may go on judging by a CRD's old schema.
const SCHEMA_LAG: Duration = Duration::from_secs(5);
const SCHEMA_POLL: Duration = Duration::from_millis(200);
/// How often an object may change under one edit of its metadata.
const MOST_EDIT_ATTEMPTS: usize = 8;

/// The command by which a person deletes an object.
pub(super) fn delete_command(target: &Target) -> String {
    let resource = format!("{}.{}", target.kind.to_lowercase(), target.group());
    let name = target.name.as_deref().unwrap_or_default();
    let place = target
        .namespace
        .as_ref()
        .map_or(String::new(), |namespace| format!(" -n {namespace}"));
    format!(
        "kubectl delete {} {name}{place}",
        resource.trim_end_matches('.')
    )
}

impl Release {
    /// Patches the metadata of the object with this UID. `edit` gets the object as it is now, and
    /// gives the change, if it wants one. Gives whether a change was made.
    pub(super) async fn edit_metadata(
        &self,
        target: &Target,
        uid: &str,
        edit: impl Fn(&Value) -> Option<Value>,
    ) -> CallResult<bool> {
        let mut attempts = 0;
        loop {
            attempts += 1;
            let read = Request {
                metadata_only: target.is_secret(),
                ..Request::get(target.clone())
            };
            let Some(live) = self
                .host
                .find(read)
                .await?
                .filter(|live| live.meta("uid") == uid)
            else {
                return Ok(false);
            };
            let Some(mut metadata) = edit(&live) else {
                return Ok(false);
            };
            metadata["resourceVersion"] = live.meta("resourceVersion").into();
            let patch = Request::patch(target.clone(), json!({"metadata": metadata}));
            match self.host.find(patch.metadata_only()).await {
                Err(fault) if fault.is(reason::CONFLICT) && attempts < MOST_EDIT_ATTEMPTS => {}
                patched => return Ok(patched?.is_some()),
            }
        }
    }

    /// Makes entries of `managedFields` name the version that is applied, where the error is that
    /// their own is gone. Gives whether any did.
    pub(super) async fn follow_version(
        &self,
        target: &Target,
        existing: &Value,
        error: &ApiError,
    ) -> CallResult<bool> {
        let is_gone = |version: &str| {
            version != target.api_version
                && version.contains('/')
                && error.message.ends_with(version)
        };
        if error.code() != 500
            || !managed_fields::entries(existing).any(|entry| is_gone(entry.api_version()))
        {
            return Ok(false);
        }
        let edit = |live: &Value| {
            let mut entries = live["metadata"].items("managedFields").to_vec();
            for entry in entries
                .iter_mut()
                .filter(|entry| is_gone(entry.text("apiVersion")))
            {
                entry["apiVersion"] = target.api_version.as_str().into();
            }
            (entries != live["metadata"].items("managedFields"))
                .then(|| json!({"managedFields": entries}))
        };
        self.edit_metadata(target, existing.meta("uid"), edit).await
    }

    /// Claims the fields that validation refuses, that were not sent, and that nobody owns. Those
    /// are defaults which no longer fit, and the next apply drops them. Gives whether there were
    /// any.
    pub(super) async fn claim_defaults(
        &self,
        request: &Request,
        existing: &Value,
        error: &ApiError,
    ) -> CallResult<bool> {
        let paths = error.causes().iter().map(|cause| cause.text("field"));
        let unsent: Vec<&str> = paths
            .filter(|path| field_path::locate(request.body(), path).is_none())
            .collect();
        if error.code() != 422 || unsent.is_empty() {
            return Ok(false);
        }
        let edit = |live: &Value| {
            // Where the server tracks no field at all, a default cannot be told from the rest.
            managed_fields::entries(live).next()?;
            let mut claimed = json!({});
            for steps in unsent
                .iter()
                .filter_map(|path| field_path::locate(live, path))
            {
                if let Some(fields) = managed_fields::unowned(live, &steps) {
                    json_patch::merge(&mut claimed, &fields);
                }
            }
            if claimed == json!({}) {
                return None;
            }
            let manager = &self.host.context().field_manager;
            let entries = managed_fields::merged_into(
                live,
                manager,
                &request.target.api_version,
                |_| false,
                claimed,
            );
            Some(json!({"managedFields": entries}))
        };
        self.edit_metadata(&request.target, existing.meta("uid"), edit)
            .await
    }

    /// Takes note that the run has changed this object, in case it is a CRD.
    pub(super) fn note_redefinition(&self, object: &Value) {
        if object["kind"] == "CustomResourceDefinition" {
            let spec = &object["spec"];
            let kind = (spec.text("group").into(), spec["names"].text("kind").into());
            self.applied.lock().redefined.insert(kind, Instant::now());
        }
    }

    /// Pauses if the object may have been judged by a schema that this run has just replaced. Gives
    /// whether it did.
    pub(super) async fn await_new_schema(&self, target: &Target, error: &ApiError) -> bool {
        let kind = (target.group().to_owned(), target.kind.clone());
        let is_fresh = self
            .applied
            .lock()
            .redefined
            .get(&kind)
            .is_some_and(|at| at.elapsed() < SCHEMA_LAG);
        if !is_fresh || error.reason != reason::INVALID {
            return false;
        }
        tokio::time::sleep(SCHEMA_POLL).await;
        true
    }

    /// Where the error is that a value such as a port is taken, names the member that holds it.
    pub(super) async fn with_holder(&self, request: &Request, mut error: ApiError) -> ApiError {
        // The first error says more than a failure to explain it.
        if let Ok(Some(holder)) = self.holder(request, &error).await {
            error.message += &format!(
                "\n{holder}, a member of this release, holds it\n\
                 pruning comes only after a success, so change that member or delete it first:\n{}",
                delete_command(&holder)
            );
        }
        error
    }

    async fn holder(&self, request: &Request, error: &ApiError) -> Result<Option<Target>, Fault> {
        let sent = request.body();
        let taken = error
            .causes()
            .iter()
            .filter(|cause| cause.text("message").contains("already"));
        // The server names the list of addresses, also where the file gives the one address.
        let locate = |path: &str| {
            field_path::locate(sent, path)
                .or_else(|| field_path::locate(sent, path.strip_suffix('s')?))
        };
        let fields: Vec<_> = taken
            .filter_map(|cause| locate(cause.text("field")))
            .collect();
        if fields.is_empty() {
            return Ok(None);
        }
        let collection = Target {
            name: None,
            ..request.target.clone()
        };
        let members = Op::list(Selectors::labels(&format!("{PART_OF}={}", self.id)), 100);
        let holds_it = |member: Value| {
            let has_value = fields.iter().any(|steps| {
                field_path::in_any_item(&member, steps).contains(&field_path::get(sent, steps))
            });
            let is_another = member.meta("name") != sent.meta("name");
            (has_value && is_another && self.owns(&member)).then(|| Target::of(&member))
        };
        let holders = self
            .host
            .list_all(Request::new(members, collection), holds_it)
            .await?;
        Ok(holders.into_iter().flatten().next())
    }
}
