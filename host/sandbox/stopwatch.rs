//! The processor time of one call: against its limit, and against its namespace's share.

use std::{future::poll_fn, pin::pin, task::Poll, time::Duration};

use crate::{
    limits::{Limit, Limits},
    lock::Lock,
    share::Share,
};

pub(super) struct Stopwatch {
    share: Option<Share>,
    used: Lock<Duration>,
    /// What the share has yet to be charged.
    owed: Lock<Duration>,
}

/// The processor time that this thread has used.
pub(crate) fn thread_time() -> Duration {
    let time = rustix::time::clock_gettime(rustix::time::ClockId::ThreadCPUTime);
    Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
}

impl Stopwatch {
    pub fn new(share: Option<Share>) -> Self {
        Self {
            share,
            used: Lock::default(),
            owed: Lock::default(),
        }
    }

    pub fn used(&self) -> Duration {
        *self.used.lock()
    }

    /// Counts the time that the future's polls take, so that waiting is free. The epoch ends each poll.
    pub async fn time<T>(
        &self,
        limits: &Limits,
        future: impl Future<Output = wasmtime::Result<T>>,
    ) -> wasmtime::Result<T> {
        let mut future = pin!(future);
        poll_fn(|context| {
            let before = thread_time();
            let poll = future.as_mut().poll(context);
            let spent = thread_time().saturating_sub(before);
            [&self.used, &self.owed]
                .iter()
                .for_each(|total| *total.lock() += spent);
            if poll.is_pending() && self.used() > limits.time(Limit::Compute) {
                return Poll::Ready(Err(limits.exceeded(Limit::Compute).into()));
            }
            poll
        })
        .await
    }

    fn pay(&self) -> Option<tokio::time::Instant> {
        self.share
            .as_ref()?
            .computed(std::mem::take(&mut self.owed.lock()))
    }

    /// Lets others run: for a moment, or until the namespace is back within its share.
    pub fn step_aside(&self) -> impl Future<Output = ()> + use<> {
        let due = self.pay();
        async move {
            match due {
                Some(due) => tokio::time::sleep_until(due).await,
                None => tokio::task::yield_now().await,
            }
        }
    }
}

impl Drop for Stopwatch {
    /// Many short calls count as much as one long one.
    fn drop(&mut self) {
        self.pay();
    }
}
