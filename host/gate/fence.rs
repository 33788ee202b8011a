//! Holds writes back unless the run's Lease is known to be its own.

use std::time::Instant;

use tokio::sync::watch;

use crate::base::error::{Error, Result};

#[derive(Clone)]
pub(crate) enum LeaseState {
    /// Nobody else can have it before then.
    HeldUntil(Instant),
    Lost(Error),
}

/// The reading end of a Lease's state.
#[derive(Clone)]
pub(crate) struct Fence(pub watch::Receiver<LeaseState>);

impl Fence {
    /// Passes at once while the Lease is fresh. When a renewal is overdue, waits for how it ends.
    pub async fn pass(&self) -> Result<()> {
        self.until(|state| match state {
            LeaseState::HeldUntil(end) => Instant::now() < *end,
            LeaseState::Lost(_) => true,
        })
        .await
    }

    /// Ends when the Lease is lost.
    pub async fn lost(&self) -> Result<()> {
        self.until(|state| matches!(state, LeaseState::Lost(_)))
            .await
    }

    async fn until(&self, is_settled: impl FnMut(&LeaseState) -> bool) -> Result<()> {
        match self.0.clone().wait_for(is_settled).await.as_deref() {
            Ok(LeaseState::HeldUntil(_)) => Ok(()),
            Ok(LeaseState::Lost(error)) => Err(error.clone()),
            Err(_) => Err(Error::failed("the Lease was given up")),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use futures::FutureExt;

    use super::*;

    #[test]
    fn overdue_renewal_holds_a_write_back_until_it_succeeds() {
        let (state, receiver) = watch::channel(LeaseState::HeldUntil(Instant::now()));
        let fence = Fence(receiver);
        assert!(fence.pass().now_or_never().is_none());
        state.send_replace(LeaseState::HeldUntil(
            Instant::now() + Duration::from_secs(3600),
        ));
        assert!(fence.pass().now_or_never().unwrap().is_ok());
    }

    #[test]
    fn lost_lease_fails_the_write() {
        let (_state, receiver) = watch::channel(LeaseState::Lost(Error::failed("lost")));
        let passed = Fence(receiver).pass().now_or_never().unwrap();
        assert_eq!(passed.unwrap_err().message(), "lost");
    }
}
