//! When a run must end: at its timeout, at its wall-time limit, or when it is told to stop.

use std::time::Duration;

use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::{
    error::{Error, ErrorKind, Result},
    format::units::show_duration,
    limits::{Limit, Limits},
    progress::Reporter,
    remedy::Remedy,
};

/// One clock for all the phases of a run. Clones share its start.
#[derive(Clone)]
pub(crate) struct Deadline {
    began: Instant,
    /// The user's own bound. Zero means none.
    timeout: Option<Duration>,
    pub stop: CancellationToken,
}

impl Default for Deadline {
    fn default() -> Self {
        Self::starting_now(None, CancellationToken::new())
    }
}

impl Deadline {
    pub fn starting_now(timeout: Option<Duration>, stop: CancellationToken) -> Self {
        Self {
            began: Instant::now(),
            timeout,
            stop,
        }
    }

    /// The same bounds, counted from now.
    pub fn restarted(&self) -> Self {
        Self::starting_now(self.timeout, self.stop.clone())
    }

    /// For a part of the work that begins now, and may have a timeout of its own.
    pub fn narrowed(&self, timeout: Option<Duration>) -> Self {
        // No time at all would mean no bound.
        let left = self.left().map(|left| left.max(Duration::from_millis(1)));
        let own = timeout.filter(|timeout| !timeout.is_zero());
        Self::starting_now(left.into_iter().chain(own).min(), self.stop.clone())
    }

    /// What is left of the user's own bound.
    pub fn left(&self) -> Option<Duration> {
        let timeout = self.timeout.filter(|timeout| !timeout.is_zero())?;
        Some(timeout.saturating_sub(self.began.elapsed()))
    }

    /// Ends the work when time is up. The error repeats what the last wait saw.
    pub async fn timed<T>(
        &self,
        limits: &Limits,
        reporter: &Reporter,
        work: impl Future<Output = Result<T>>,
    ) -> Result<T> {
        let wall_time = limits.time(Limit::WallTime);
        let own = self
            .timeout
            .filter(|timeout| !timeout.is_zero() && *timeout < wall_time);
        if let Ok(result) =
            tokio::time::timeout_at(self.began + own.unwrap_or(wall_time), work).await
        {
            return result;
        }
        let mut error = match own {
            Some(timeout) => {
                let message = format!("the run timed out after {}", show_duration(timeout));
                Error::new(ErrorKind::Limit, message).remedy(Remedy::RaiseTimeout)
            }
            None => limits.exceeded(Limit::WallTime),
        };
        if let Some(progress) = reporter.last_progress() {
            error = error.hint(progress);
        }
        Err(error)
    }

    /// Also ends the work when the run is told to stop.
    pub async fn bounded<T>(
        &self,
        limits: &Limits,
        reporter: &Reporter,
        work: impl Future<Output = Result<T>>,
    ) -> Result<T> {
        let result = self
            .stop
            .run_until_cancelled(self.timed(limits, reporter, work))
            .await;
        result.unwrap_or_else(|| Err(Error::interrupted()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    async fn phase(deadline: &Deadline, seconds: u64) -> Result<()> {
        let work = async {
            tokio::time::sleep(Duration::from_secs(seconds)).await;
            Ok(())
        };
        deadline
            .bounded(&Limits::default(), &Reporter::default(), work)
            .await
    }

    #[tokio::test(start_paused = true)]
    async fn phases_share_one_timeout() {
        let deadline =
            Deadline::starting_now(Some(Duration::from_secs(10)), CancellationToken::new());
        phase(&deadline, 6).await.unwrap();
        let error = phase(&deadline, 6).await.unwrap_err();
        assert_eq!(error.message(), "the run timed out after 10s");
    }

    #[tokio::test(start_paused = true)]
    async fn timeout_of_zero_means_none() {
        let deadline = Deadline::starting_now(Some(Duration::ZERO), CancellationToken::new());
        assert!(phase(&deadline, 3600).await.is_ok());
    }

    #[tokio::test(start_paused = true)]
    async fn stop_interrupts_the_work() {
        let deadline = Deadline::default();
        deadline.stop.cancel();
        assert_eq!(
            phase(&deadline, 1).await.unwrap_err().kind(),
            ErrorKind::Interrupted
        );
    }
}
