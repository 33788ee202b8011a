//! The processor time of one call: against its limit, and against its namespace's share.

use std::{future::poll_fn, pin::pin, task::Poll, time::Duration};

use parking_lot::Mutex;

use crate::base::{
    limits::{Limit, Limits},
    share::Share,
};

pub(super) struct Stopwatch {
    share: Option<Share>,
    used: Mutex<Duration>,
    /// What the share has yet to be charged.
    owed: Mutex<Duration>,
}

/// The processor time that this thread has used.
fn thread_time() -> Duration {
    let time = rustix::time::clock_gettime(rustix::time::ClockId::ThreadCPUTime);
    Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
}

impl Stopwatch {
    pub fn new(share: Option<Share>) -> Self {
        Self {
            share,
            used: Mutex::default(),
            owed: Mutex::default(),
        }
    }

    pub fn used(&self) -> Duration {
        *self.used.lock()
    }

    /// Counts the time that the future's polls take, so that waiting is free. The epoch ends each
    /// poll.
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
            *self.used.lock() += spent;
            *self.owed.lock() += spent;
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

#[cfg(test)]
mod tests {
    use super::*;

    fn compute_limit(amount: &str) -> Limits {
        let mut limits = Limits::default();
        limits.set("compute", amount).unwrap();
        limits
    }

    #[tokio::test]
    async fn endless_computation_is_stopped() {
        let spin = async {
            loop {
                tokio::task::yield_now().await;
            }
        };
        let error = Stopwatch::new(None)
            .time::<()>(&compute_limit("10ms"), spin)
            .await
            .unwrap_err();
        assert!(
            error.to_string().contains("compute limit of 10ms"),
            "{error}"
        );
    }

    #[tokio::test(start_paused = true)]
    async fn waiting_does_not_count() {
        let wait = async {
            for _ in 0..2 {
                tokio::time::sleep(Duration::from_secs(3600)).await;
            }
            Ok(())
        };
        assert!(
            Stopwatch::new(None)
                .time(&compute_limit("1s"), wait)
                .await
                .is_ok()
        );
    }
}
