//! Follows objects with kube-runtime's watcher: list, then watch from the list's version.

use std::{
    borrow::Cow,
    pin::pin,
    sync::{Arc, atomic::Ordering},
};

use futures::StreamExt;
use kube::{
    Api,
    api::{ApiResource, GroupVersionKind, ObjectMeta},
    core::DynamicResourceScope,
    runtime::watcher::{self, Event},
};
use serde::Deserialize;
use serde_json::{Value, value::RawValue};
use tokio::sync::mpsc;

use super::{Cluster, Retry, Setback, backoff, status};
use crate::{
    error::{ApiError, CallResult, Fault, reason},
    gate::{Cleared, Op},
    limits::Limit,
    text::json::{self, Fields, JsonText},
};

/// A watched object: its text, which is several times smaller than a parsed tree, and the metadata that maps it to a key.
#[derive(Clone, Debug)]
pub(crate) struct Object {
    metadata: Arc<ObjectMeta>,
    pub json: JsonText,
}

impl Object {
    pub fn new(mut object: Value) -> Self {
        object.take_meta("managedFields");
        let text = |key| object["metadata"][key].as_str().map(str::to_owned);
        let metadata = ObjectMeta {
            name: text("name"),
            namespace: text("namespace"),
            resource_version: text("resourceVersion"),
            owner_references: Deserialize::deserialize(&object["metadata"]["ownerReferences"]).unwrap_or_default(),
            ..ObjectMeta::default()
        };
        Self { metadata: metadata.into(), json: JsonText::from(&object) }
    }

    /// Its namespace and name.
    pub fn key(&self) -> (Option<String>, String) {
        (self.metadata.namespace.clone(), self.metadata.name.clone().unwrap_or_default())
    }

    /// Versions of one resource are ordered numbers. Zero if this server's are not.
    pub fn version(&self) -> u128 {
        self.metadata.resource_version.as_ref().and_then(|version| version.parse().ok()).unwrap_or(0)
    }

    pub fn owners(&self) -> &[k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference] {
        self.metadata.owner_references.as_deref().unwrap_or_default()
    }

    /// The items of a list of a built-in kind come without `apiVersion` and `kind`.
    fn typed(mut self, prefix: &str) -> Self {
        if !self.json.0.starts_with("{\"apiVersion\"") && self.json.parse().get("apiVersion").is_none() {
            self.json = JsonText(self.json.0.replacen('{', prefix, 1).into());
        }
        self
    }
}

impl<'de> Deserialize<'de> for Object {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Box::<RawValue>::deserialize(deserializer).map(|raw| Self::new(json::from_server(&raw)))
    }
}

impl kube::Resource for Object {
    type DynamicType = ApiResource;
    type Scope = DynamicResourceScope;

    fn kind(resource: &ApiResource) -> Cow<'_, str> {
        resource.kind.as_str().into()
    }

    fn group(resource: &ApiResource) -> Cow<'_, str> {
        resource.group.as_str().into()
    }

    fn version(resource: &ApiResource) -> Cow<'_, str> {
        resource.version.as_str().into()
    }

    fn plural(resource: &ApiResource) -> Cow<'_, str> {
        resource.plural.as_str().into()
    }

    fn meta(&self) -> &ObjectMeta {
        &self.metadata
    }

    fn meta_mut(&mut self) -> &mut ObjectMeta {
        Arc::make_mut(&mut self.metadata)
    }
}

/// What a watch sees.
pub(crate) enum Seen {
    /// Everything that exists: at the start, and again after events were missed.
    State(Vec<Object>),
    Changed(Object),
    Deleted(Object),
    /// The kind is not served, so nothing exists. The watch goes on.
    Unserved,
    /// The server cannot be heard just now. The watch goes on.
    Trouble(ApiError),
    /// The watch has ended.
    Failed(Fault),
}

impl Cluster {
    /// Sends what it sees until nobody listens, or a failure comes that trying again cannot mend.
    pub async fn watch(&self, cleared: &Cleared<'_>, out: &mpsc::Sender<Seen>) -> CallResult<()> {
        let (request, target) = (cleared.request(), &cleared.request().target);
        let (Op::Watch { selectors }, Some(resource)) = (&request.op, cleared.resource()) else {
            return Err(ApiError::invalid_call("not a watch").into());
        };
        let version = target.api_version.rsplit('/').next().unwrap_or_default();
        let kind = ApiResource::from_gvk_with_plural(
            &GroupVersionKind::gvk(target.group(), version, &target.kind),
            &resource.plural,
        );
        let api: Api<Object> = match &target.namespace {
            Some(namespace) => Api::namespaced_with(self.client.clone(), namespace, &kind),
            None => Api::all_with(self.client.clone(), &kind),
        };
        // RBAC that names the object accepts a watch only with this selector.
        let escaped = |name: &String| name.replace('\\', "\\\\").replace(',', "\\,").replace('=', "\\=");
        let by_name = target.name.iter().map(|name| format!("metadata.name={}", escaped(name)));
        let fields = by_name.chain(selectors.fields.clone()).reduce(|first, second| format!("{first},{second}"));
        let config =
            watcher::Config { field_selector: fields, label_selector: selectors.labels.clone(), ..Default::default() };
        let prefix = format!("{{\"apiVersion\":{:?},\"kind\":{:?},", target.api_version, target.kind);

        let mut failures = 0;
        'list: loop {
            let mut events = pin!(watcher::watcher(api.clone(), config.clone()));
            let (mut listing, mut bytes) = (None::<Vec<Object>>, 0);
            loop {
                let event = match listing {
                    Some(_) => tokio::time::timeout(self.request_timeout, events.next()).await.ok().flatten(),
                    None => events.next().await,
                };
                let seen = match event {
                    None => continue 'list,
                    Some(Ok(Event::Init)) => {
                        (listing, bytes) = (Some(Vec::new()), 0);
                        continue;
                    }
                    Some(Ok(Event::InitApply(object))) => {
                        bytes += object.json.0.len();
                        cleared.limits().check(Limit::Memory, bytes)?;
                        listing.get_or_insert_default().push(object.typed(&prefix));
                        continue;
                    }
                    Some(Ok(Event::InitDone)) => Seen::State(listing.take().unwrap_or_default()),
                    Some(Ok(Event::Apply(object))) => Seen::Changed(object),
                    Some(Ok(Event::Delete(object))) => Seen::Deleted(object),
                    Some(Err(error)) => {
                        let Setback { error, retry } = self.watch_setback(cleared, error);
                        let expired = error.code() == 410;
                        let never_reached =
                            !self.reached.load(Ordering::Relaxed) && failures >= super::FIRST_CONTACT_ATTEMPTS;
                        if never_reached || (retry == Retry::Never && !expired && !self.may_be_starting(&error)) {
                            return Err(error.into());
                        }
                        if !expired && out.send(Seen::Trouble(error)).await.is_err() {
                            return Ok(());
                        }
                        let asked = if let Retry::Safe(after) | Retry::Unsure(after) = retry { after } else { None };
                        tokio::time::sleep(asked.unwrap_or_else(|| backoff(failures))).await;
                        failures += 1;
                        continue 'list;
                    }
                };
                self.reached.store(true, Ordering::Relaxed);
                // A list that works does not prove that the watch will.
                failures = if matches!(seen, Seen::State(_)) { failures.min(4) } else { 0 };
                if out.send(seen).await.is_err() {
                    return Ok(());
                }
            }
        }
    }

    fn watch_setback(&self, cleared: &Cleared<'_>, error: watcher::Error) -> Setback {
        use watcher::Error::*;
        match error {
            WatchError(status)
            | InitialListFailed(kube::Error::Api(status))
            | WatchStartFailed(kube::Error::Api(status))
            | WatchFailed(kube::Error::Api(status)) => {
                self.reached.store(true, Ordering::Relaxed);
                let after = status
                    .details
                    .as_ref()
                    .map(|details| details.retry_after_seconds.min(60))
                    .filter(|after| *after > 0);
                let after = after.map(|seconds| std::time::Duration::from_secs(seconds.into()));
                status::explain(cleared.request(), status.code, &serde_json::to_vec(&status).unwrap_or_default(), after)
            }
            // A parser's message may quote the object.
            InitialListFailed(kube::Error::SerdeError(_)) | WatchFailed(kube::Error::SerdeError(_)) => {
                self.unreachable("its reply is malformed".into(), Retry::Safe(None))
            }
            InitialListFailed(error) | WatchStartFailed(error) | WatchFailed(error) => self.failure(&error),
            NoResourceVersion => {
                let message = format!("{} cannot be watched", cleared.request().target.kind);
                Setback { error: ApiError::new(reason::FAILED, message), retry: Retry::Never }
            }
        }
    }
}
