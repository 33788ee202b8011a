//! Watches, as the gate hands them out.

use std::{
    sync::{Arc, atomic::Ordering},
    time::Instant,
};

use tokio::sync::mpsc;
use tokio_util::task::AbortOnDropHandle;

use super::{Cleared, Gate, Meter, Object, Op, Request, Seen};
use crate::{
    cluster::backoff,
    error::{CallResult, reason},
    limits::Limit,
};

/// How far a watch reads ahead of its reader.
const BUFFER: usize = 16;

/// Stops when it is dropped.
pub(crate) struct Watch {
    seen: mpsc::Receiver<Seen>,
    meter: Arc<Meter>,
    hides_bookkeeping: bool,
    _task: AbortOnDropHandle<()>,
}

impl futures::Stream for Watch {
    type Item = Seen;

    /// Ends after [`Seen::Failed`], and in a dry run after the first state.
    fn poll_next(
        mut self: std::pin::Pin<&mut Self>,
        context: &mut std::task::Context<'_>,
    ) -> std::task::Poll<Option<Seen>> {
        let hides = self.hides_bookkeeping;
        let is_hidden =
            |object: &Object| hides && object.key().1.starts_with(super::RESERVED_NAMES);
        loop {
            let mut seen = std::task::ready!(self.seen.poll_recv(context));
            match &mut seen {
                Some(Seen::Changed(object) | Seen::Deleted(object)) if is_hidden(object) => {
                    continue;
                }
                Some(Seen::State(objects)) => objects.retain(|object| !is_hidden(object)),
                _ => {}
            }
            return std::task::Poll::Ready(seen);
        }
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        self.meter.watches.fetch_sub(1, Ordering::Relaxed);
    }
}

impl Gate {
    pub fn watch(&self, request: Request) -> CallResult<Watch> {
        self.check(&request, None)?;
        self.count(&self.meter.watches, Limit::Watches, 1)?;
        let ((out, seen), gate) = (mpsc::channel(BUFFER), self.clone());
        let hides_bookkeeping = self.hides_bookkeeping(&request.target);
        let task = tokio::spawn(async move {
            if let Err(fault) = gate.follow(request, &out).await {
                // Nobody may be listening any more.
                let _ = out.send(Seen::Failed(fault)).await;
            }
        });
        Ok(Watch {
            seen,
            hides_bookkeeping,
            meter: self.meter.clone(),
            _task: AbortOnDropHandle::new(task),
        })
    }

    async fn follow(&self, request: Request, out: &mpsc::Sender<Seen>) -> CallResult<()> {
        if self.pretence().is_some() {
            let _ = out.send(Seen::State(self.snapshot(request).await?)).await;
            return Ok(());
        }
        let mut attempt = 0;
        loop {
            // A long wait for a kind asks again and again, which must not use up the plugin's requests.
            let (request, resource) = self.fresh().admit(request.clone()).await?;
            if let Some(resource) = &resource {
                self.count(&self.meter.requests, Limit::Requests, 1)?;
                self.record(&request, Ok("ok"), Instant::now())?;
                self.pace().await;
                let cluster = self.cluster().await?;
                match cluster
                    .watch(
                        &Cleared {
                            gate: self,
                            request: &request,
                            resource: Some(resource),
                        },
                        out,
                    )
                    .await
                {
                    Err(fault) if fault.is(reason::KIND_NOT_SERVED) => {
                        cluster.catalog.forget(&request.target.api_version)
                    }
                    Err(fault) => {
                        self.record(&request, Err(&fault), Instant::now())?;
                        return Err(fault);
                    }
                    Ok(()) => return Ok(()),
                }
            }
            if out.send(Seen::Unserved).await.is_err() {
                return Ok(());
            }
            tokio::time::sleep(backoff(attempt)).await;
            attempt += 1;
        }
    }

    /// What a watch would see first, pretended writes included.
    async fn snapshot(&self, request: Request) -> CallResult<Vec<Object>> {
        let (Op::Watch { selectors }, None) = (&request.op, &request.target.name) else {
            return Ok(self
                .find(request.read())
                .await?
                .map(Object::new)
                .into_iter()
                .collect());
        };
        self.list_all(
            Request {
                op: Op::list(selectors.clone(), 500),
                ..request.read()
            },
            Object::new,
        )
        .await
    }
}
