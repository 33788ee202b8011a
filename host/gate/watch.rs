//! Watches, as the gate hands them out.

use std::{
    pin::Pin,
    sync::Arc,
    task::{Context, Poll, ready},
    time::Instant,
};

use tokio::sync::mpsc;
use tokio_util::task::AbortOnDropHandle;

use super::{
    Cleared, RESERVED_NAMES, WatchEvent,
    audit::Outcome,
    backend::backoff,
    meter::Meter,
    pipeline::{Pipeline, stray_not_found},
};
use crate::{
    base::{
        error::{CallResult, reason},
        limits::Limit,
    },
    k8s::{Object, Request},
};

/// How far a watch reads ahead of its reader.
const BUFFER: usize = 16;

/// A stream of events, which stops when it is dropped.
///
/// It ends after [`WatchEvent::Failed`], and after the first state if its backend only pretends.
pub(crate) struct Watch {
    events: mpsc::Receiver<WatchEvent>,
    meter: Arc<Meter>,
    hides_bookkeeping: bool,
    _task: AbortOnDropHandle<()>,
}

impl Watch {
    fn hides(&self, object: &Object) -> bool {
        self.hides_bookkeeping && object.key().1.starts_with(RESERVED_NAMES)
    }
}

impl futures::Stream for Watch {
    type Item = WatchEvent;

    fn poll_next(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<WatchEvent>> {
        loop {
            let mut event = ready!(self.events.poll_recv(context));
            match &mut event {
                Some(WatchEvent::Changed(object) | WatchEvent::Deleted(object))
                    if self.hides(object) =>
                {
                    continue;
                }
                Some(WatchEvent::State(objects)) => objects.retain(|object| !self.hides(object)),
                _ => {}
            }
            return Poll::Ready(event);
        }
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        self.meter.watches.release_one();
    }
}

impl Pipeline {
    pub fn watch(&self, request: Request) -> CallResult<Watch> {
        self.check(&request, None)?;
        self.count(&self.meter.watches, Limit::Watches, 1)?;
        let hides_bookkeeping = self.hides_bookkeeping(&request.target);
        let (out, events) = mpsc::channel(BUFFER);
        let pipeline = self.clone();
        let task = tokio::spawn(async move {
            if let Err(fault) = pipeline.follow(request, &out).await {
                // Nobody may be listening any more.
                let _ = out.send(WatchEvent::Failed(fault)).await;
            }
        });
        Ok(Watch {
            events,
            hides_bookkeeping,
            meter: self.meter.clone(),
            _task: AbortOnDropHandle::new(task),
        })
    }

    /// Goes on while the kind is not served, since it may be a moment later.
    async fn follow(&self, request: Request, out: &mpsc::Sender<WatchEvent>) -> CallResult<()> {
        let mut attempt = 0;
        loop {
            // A long wait for a kind asks again and again, which must not use up the plugin's
            // requests.
            let (request, resource) = self.fresh().admit(request.clone()).await?;
            if resource.is_some() {
                self.count_request()?;
                self.audit(&request, Outcome::Ok, Instant::now())?;
            }
            let cleared = Cleared::new(self, &request, resource.as_ref());
            let event = match self.backend().watch(&cleared, out).await {
                Ok(()) => return Ok(()),
                Err(fault) if !fault.is(reason::KIND_NOT_SERVED) => {
                    self.audit(&request, Outcome::Failed(&fault), Instant::now())?;
                    return Err(fault);
                }
                // Only discovery can say that a kind is gone. A 404 may be a proxy's.
                Err(_) if resource.is_some() => {
                    self.backend()
                        .catalog()
                        .await?
                        .forget(&request.target.api_version);
                    WatchEvent::Trouble(stray_not_found(&request))
                }
                Err(_) => WatchEvent::Unserved,
            };
            if out.send(event).await.is_err() {
                return Ok(());
            }
            tokio::time::sleep(backoff(attempt)).await;
            attempt += 1;
        }
    }
}
