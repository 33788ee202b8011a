//! Starts a worker again if it dies, so that a flaw which one Automation meets does not leave it
//! unserved.

use std::{panic::AssertUnwindSafe, time::Duration};

use futures::FutureExt;
use tokio_util::sync::CancellationToken;

/// A worker that dies at once must not keep a processor busy.
const PAUSE: Duration = Duration::from_secs(5);

/// Ends when a worker ends by itself, or at `stop`. `on_death` is called for each one that does not.
pub(super) async fn supervise<F: Future<Output = ()>>(
    start: impl Fn() -> F,
    on_death: impl Fn(),
    stop: &CancellationToken,
) {
    // Nothing that a dead worker held is used again.
    while AssertUnwindSafe(start()).catch_unwind().await.is_err() {
        on_death();
        let pause = tokio::time::sleep(PAUSE);
        if stop.run_until_cancelled(pause).await.is_none() {
            return;
        }
    }
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn worker_that_dies_comes_back_after_a_pause() {
        let began = tokio::time::Instant::now();
        let deaths = Cell::new(0);
        let start = || async { assert_eq!(deaths.get(), 2, "killed") };
        let on_death = || deaths.set(deaths.get() + 1);
        supervise(start, on_death, &CancellationToken::new()).await;
        assert_eq!(began.elapsed(), 2 * PAUSE);
    }
}
