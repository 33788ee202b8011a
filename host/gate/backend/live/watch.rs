//! Follows objects with kube-runtime's watcher: list, then watch from the list's version.

use std::{pin::pin, sync::atomic::Ordering, time::Duration};

use futures::StreamExt;
use http_body_util::BodyExt;
use kube::{
    Api, Client,
    api::{ApiResource, GroupVersionKind},
    client::Body,
    runtime::watcher::{self, Event},
};
use tokio::sync::mpsc;
use tower::BoxError;

use super::{
    Cluster,
    retry::{AttemptError, FIRST_CONTACT_ATTEMPTS, Retry},
    status,
};
use crate::{
    base::{
        error::{ApiError, CallResult, Error, reason},
        limits::Limit,
        share::{Charge, Share},
    },
    gate::{Cleared, WatchEvent, backend::backoff},
    k8s::{Object, Op, Selectors, Target},
};

/// The objects of a list that is still arriving.
#[derive(Default)]
struct Listing {
    objects: Vec<Object>,
    bytes: usize,
}

impl Cluster {
    /// Sends what it sees until nobody listens, or a failure comes that trying again cannot mend.
    pub(super) async fn watch(
        &self,
        cleared: &Cleared<'_>,
        out: &mpsc::Sender<WatchEvent>,
    ) -> CallResult<()> {
        let target = &cleared.request().target;
        let (Op::Watch { selectors }, Some(resource)) = (&cleared.request().op, cleared.resource())
        else {
            return Err(ApiError::invalid_call("not a watch").into());
        };
        let share = cleared.share();
        let api = self.api(cleared, &resource.plural);
        let is_metadata_only = cleared.request().metadata_only;
        let admit = |object: Object| {
            if is_metadata_only {
                object.without_text().charged_to(share)
            } else {
                object.charged_to(share)
            }
        };
        let config = config(target, selectors);
        let prefix = format!(
            "{{\"apiVersion\":{:?},\"kind\":{:?},",
            target.api_version, target.kind
        );
        let mut failures = 0;
        'list: loop {
            let mut events = pin!(watcher::watcher(api.clone(), config.clone()));
            let mut listing = None::<Listing>;
            loop {
                // A watch may be silent for ever, but a list that stalls is started again.
                let event = match listing {
                    Some(_) => tokio::time::timeout(self.request_timeout, events.next())
                        .await
                        .ok()
                        .flatten(),
                    None => events.next().await,
                };
                let event = match event {
                    None => continue 'list,
                    Some(Ok(Event::Init)) => {
                        listing = Some(Listing::default());
                        continue;
                    }
                    Some(Ok(Event::InitApply(object))) => {
                        let listing = listing.get_or_insert_default();
                        listing.bytes += object.json.0.len();
                        cleared.limits().check(Limit::Memory, listing.bytes)?;
                        listing.objects.push(admit(object.typed(&prefix))?);
                        continue;
                    }
                    Some(Ok(Event::InitDone)) => {
                        WatchEvent::State(listing.take().unwrap_or_default().objects)
                    }
                    Some(Ok(Event::Apply(object))) => WatchEvent::Changed(admit(object)?),
                    Some(Ok(Event::Delete(object))) => WatchEvent::Deleted(admit(object)?),
                    Some(Err(error)) => {
                        let can_resume = self.recover(cleared, error, failures, out).await?;
                        failures += 1;
                        // The watcher goes on from the last version that it saw.
                        if can_resume && listing.is_none() {
                            continue;
                        }
                        continue 'list;
                    }
                };
                self.reached.store(true, Ordering::Relaxed);
                // A list that works does not prove that the watch will.
                failures = if matches!(event, WatchEvent::State(_)) {
                    failures.min(4)
                } else {
                    0
                };
                if out.send(event).await.is_err() {
                    return Ok(());
                }
            }
        }
    }

    fn api(&self, cleared: &Cleared<'_>, plural: &str) -> Api<Object> {
        let target = &cleared.request().target;
        let version = target.api_version.rsplit('/').next().unwrap_or_default();
        let kind = ApiResource::from_gvk_with_plural(
            &GroupVersionKind::gvk(target.group(), version, &target.kind),
            plural,
        );
        let mut client = self.client.clone();
        if cleared.request().metadata_only {
            client = asking_for_metadata(client);
        }
        if let Some(share) = cleared.share() {
            client = charging_lists(client, share.clone());
        }
        match &target.namespace {
            Some(namespace) => Api::namespaced_with(client, namespace, &kind),
            None => Api::all_with(client, &kind),
        }
    }

    /// Tells of a failure and pauses, unless it ends the watch. Gives whether the server still
    /// knows the version that the watch had reached.
    async fn recover(
        &self,
        cleared: &Cleared<'_>,
        error: watcher::Error,
        failures: u32,
        out: &mpsc::Sender<WatchEvent>,
    ) -> CallResult<bool> {
        if let Some(past_share) = own_cause(&error) {
            return Err(past_share.clone().into());
        }
        let AttemptError { error, retry } = self.classify(cleared, error);
        let health = self.health();
        let is_expired = error.code() == 410;
        // As after a restore of etcd.
        let is_ahead = error
            .causes()
            .iter()
            .any(|cause| cause["reason"] == "ResourceVersionTooLarge");
        let is_wrong_address = !health.ever_reached && failures >= FIRST_CONTACT_ATTEMPTS;
        if is_wrong_address || (retry == Retry::Never && !is_expired && !health.excuses(&error)) {
            return Err(error.into());
        }
        if !is_expired {
            // If nobody listens, the task is about to be stopped.
            let _ = out.send(WatchEvent::Trouble(error)).await;
        }
        let pause = match retry {
            Retry::Safe(Some(asked)) | Retry::Unsure(Some(asked)) => asked,
            _ => backoff(failures),
        };
        tokio::time::sleep(pause).await;
        Ok(!is_expired && !is_ahead)
    }

    fn classify(&self, cleared: &Cleared<'_>, error: watcher::Error) -> AttemptError {
        use watcher::Error::{
            InitialListFailed, NoResourceVersion, WatchError, WatchFailed, WatchStartFailed,
        };
        match error {
            WatchError(status)
            | InitialListFailed(kube::Error::Api(status))
            | WatchStartFailed(kube::Error::Api(status))
            | WatchFailed(kube::Error::Api(status)) => {
                self.reached.store(true, Ordering::Relaxed);
                let seconds = status
                    .details
                    .as_ref()
                    .map_or(0, |details| details.retry_after_seconds.min(60));
                let asked = (seconds > 0).then(|| Duration::from_secs(seconds.into()));
                let body = serde_json::to_vec(&status).unwrap_or_default();
                status::explain(cleared.request(), status.code, &body, asked)
            }
            // A parser's message may quote the object.
            InitialListFailed(kube::Error::SerdeError(_))
            | WatchFailed(kube::Error::SerdeError(_)) => {
                self.unreachable("its reply is malformed".into(), Retry::Safe(None))
            }
            InitialListFailed(error) | WatchStartFailed(error) | WatchFailed(error) => {
                self.failure(&error)
            }
            NoResourceVersion => {
                let message = format!("{} cannot be watched", cleared.request().target.kind);
                AttemptError {
                    error: ApiError::new(reason::FAILED, message),
                    retry: Retry::Never,
                }
            }
        }
    }
}

fn config(target: &Target, selectors: &Selectors) -> watcher::Config {
    let mut fields = Vec::new();
    // RBAC that names the object accepts a watch only with this selector.
    if let Some(name) = &target.name {
        let escaped = name
            .replace('\\', "\\\\")
            .replace(',', "\\,")
            .replace('=', "\\=");
        fields.push(format!("metadata.name={escaped}"));
    }
    fields.extend(selectors.fields.clone());
    watcher::Config {
        field_selector: (!fields.is_empty()).then(|| fields.join(",")),
        label_selector: selectors.labels.clone(),
        ..watcher::Config::default()
    }
}

fn is_watch(request: &http::Request<Body>) -> bool {
    let query = request.uri().query().unwrap_or_default();
    query.split('&').any(|pair| pair == "watch=true")
}

/// With this client the server sends nothing but the objects' metadata.
fn asking_for_metadata(client: Client) -> Client {
    let send = move |mut request: http::Request<Body>| {
        let client = client.clone();
        let accept = if is_watch(&request) {
            "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1"
        } else {
            "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1"
        };
        let accept = http::HeaderValue::from_static(accept);
        request.headers_mut().insert(http::header::ACCEPT, accept);
        async move { client.send(request).await }
    };
    Client::new(tower::service_fn(send), "default")
}

/// The watcher reads each page of a list whole, and 500 objects may be 500 MiB. This client counts
/// a page as it arrives.
fn charging_lists(client: Client, share: Share) -> Client {
    let send = move |request: http::Request<Body>| {
        let client = client.clone();
        let mut charge = Charge::new(Some(&share));
        let is_watch = is_watch(&request);
        async move {
            let (head, mut body) = client.send(request).await?.into_parts();
            if is_watch {
                return Ok::<_, BoxError>(http::Response::from_parts(head, body));
            }
            let mut page = Vec::new();
            while let Some(frame) = body.frame().await {
                page.extend_from_slice(&frame?.into_data().unwrap_or_default());
                charge.set(page.len())?;
            }
            Ok(http::Response::from_parts(head, page.into()))
        }
    };
    Client::new(tower::service_fn(send), "default")
}

/// The host's own error among the causes of `error`, if the library only passed it on.
fn own_cause(error: &watcher::Error) -> Option<&Error> {
    std::iter::successors(Some(error as &dyn std::error::Error), |error| {
        error.source()
    })
    .find_map(|cause| cause.downcast_ref())
}
