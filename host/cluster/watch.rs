//! Follows objects with kube-runtime's watcher: list, then watch from the list's version.

use std::{pin::pin, sync::atomic::Ordering};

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

use super::{Cluster, Object, Retry, Setback, backoff, status};
use crate::{
    error::{ApiError, CallResult, Error, Fault, reason},
    gate::{Cleared, Op},
    limits::Limit,
    share::{Charge, Share},
};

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

/// The watcher reads each page of a list whole, and 500 objects may be 500 MiB. This client counts a page as it arrives.
fn charging_lists(client: Client, share: Share) -> Client {
    let send = move |request: http::Request<Body>| {
        let (client, mut charge) = (client.clone(), Charge::new(Some(&share)));
        let is_watch = request
            .uri()
            .query()
            .is_some_and(|query| query.split('&').any(|pair| pair == "watch=true"));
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
        let share = cleared.share();
        let client = share.map_or_else(
            || self.client.clone(),
            |share| charging_lists(self.client.clone(), share.clone()),
        );
        let api: Api<Object> = match &target.namespace {
            Some(namespace) => Api::namespaced_with(client, namespace, &kind),
            None => Api::all_with(client, &kind),
        };
        // RBAC that names the object accepts a watch only with this selector.
        let escaped = |name: &String| {
            name.replace('\\', "\\\\")
                .replace(',', "\\,")
                .replace('=', "\\=")
        };
        let by_name = target
            .name
            .iter()
            .map(|name| format!("metadata.name={}", escaped(name)));
        let fields = by_name
            .chain(selectors.fields.clone())
            .reduce(|first, second| format!("{first},{second}"));
        let config = watcher::Config {
            field_selector: fields,
            label_selector: selectors.labels.clone(),
            ..Default::default()
        };
        let prefix = format!(
            "{{\"apiVersion\":{:?},\"kind\":{:?},",
            target.api_version, target.kind
        );

        let mut failures = 0;
        'list: loop {
            let mut events = pin!(watcher::watcher(api.clone(), config.clone()));
            let (mut listing, mut bytes) = (None::<Vec<Object>>, 0);
            loop {
                let event = match listing {
                    Some(_) => tokio::time::timeout(self.request_timeout, events.next())
                        .await
                        .ok()
                        .flatten(),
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
                        listing
                            .get_or_insert_default()
                            .push(object.typed(&prefix).charged_to(share)?);
                        continue;
                    }
                    Some(Ok(Event::InitDone)) => Seen::State(listing.take().unwrap_or_default()),
                    Some(Ok(Event::Apply(object))) => Seen::Changed(object.charged_to(share)?),
                    Some(Ok(Event::Delete(object))) => Seen::Deleted(object.charged_to(share)?),
                    Some(Err(error)) => {
                        if let Some(past_share) = own_cause(&error) {
                            return Err(past_share.clone().into());
                        }
                        let Setback { error, retry } = self.watch_setback(cleared, error);
                        let expired = error.code() == 410;
                        let never_reached = !self.reached.load(Ordering::Relaxed)
                            && failures >= super::FIRST_CONTACT_ATTEMPTS;
                        if never_reached
                            || (retry == Retry::Never && !expired && !self.may_be_starting(&error))
                        {
                            return Err(error.into());
                        }
                        if !expired && out.send(Seen::Trouble(error)).await.is_err() {
                            return Ok(());
                        }
                        let asked = if let Retry::Safe(after) | Retry::Unsure(after) = retry {
                            after
                        } else {
                            None
                        };
                        tokio::time::sleep(asked.unwrap_or_else(|| backoff(failures))).await;
                        failures += 1;
                        continue 'list;
                    }
                };
                self.reached.store(true, Ordering::Relaxed);
                // A list that works does not prove that the watch will.
                failures = if matches!(seen, Seen::State(_)) {
                    failures.min(4)
                } else {
                    0
                };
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
                status::explain(
                    cleared.request(),
                    status.code,
                    &serde_json::to_vec(&status).unwrap_or_default(),
                    after,
                )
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
                Setback {
                    error: ApiError::new(reason::FAILED, message),
                    retry: Retry::Never,
                }
            }
        }
    }
}

/// The host's own error among the causes of `error`, if the library only passed it on.
fn own_cause(error: &watcher::Error) -> Option<&Error> {
    std::iter::successors(Some(error as &dyn std::error::Error), |error| {
        error.source()
    })
    .find_map(|cause| cause.downcast_ref())
}
