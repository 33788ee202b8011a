//! Holds writes back unless the run's Lease is known to be its own.

use std::time::Instant;

use tokio::sync::watch;

use crate::error::{Error, Result};

#[derive(Clone)]
pub(crate) enum Tenure {
    Until(Instant),
    Lost(Error),
}

#[derive(Clone)]
pub(crate) struct Fence(pub watch::Receiver<Tenure>);

impl Fence {
    /// Passes at once while the Lease is fresh. When a renewal is overdue, waits for how it ends.
    pub async fn pass(&self) -> Result<()> {
        self.until(|tenure| !matches!(tenure, Tenure::Until(end) if *end <= Instant::now()))
            .await
    }

    /// Ends when the Lease is lost.
    pub async fn lost(&self) -> Result<()> {
        self.until(|tenure| matches!(tenure, Tenure::Lost(_))).await
    }

    async fn until(&self, settled: impl FnMut(&Tenure) -> bool) -> Result<()> {
        match self.0.clone().wait_for(settled).await.as_deref() {
            Ok(Tenure::Until(_)) => Ok(()),
            Ok(Tenure::Lost(error)) => Err(error.clone()),
            Err(_) => Err(Error::failed("the Lease was given up")),
        }
    }
}
