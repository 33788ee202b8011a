//! Runs many writes side by side, and cuts none of them short.

use futures::{StreamExt, stream::FuturesUnordered};

/// The server's CPU is the limit from 8 on; more hides the latency of a distant one.
const AT_ONCE: usize = 16;

/// After a failure it starts nothing more, but lets what is under way end. So the outcome of each
/// write is known, and is audited. Results come in the order in which they end.
pub(crate) async fn all<T, E>(work: Vec<impl Future<Output = Result<T, E>>>) -> Result<Vec<T>, E> {
    let mut waiting = work.into_iter();
    let mut running: FuturesUnordered<_> = waiting.by_ref().take(AT_ONCE).collect();
    let mut results = Vec::new();
    let mut failure = None;
    while let Some(result) = running.next().await {
        match result {
            Ok(value) => results.push(value),
            Err(error) => drop(failure.get_or_insert(error)),
        }
        if failure.is_none() {
            running.extend(waiting.next());
        }
    }
    failure.map_or(Ok(results), Err)
}

#[cfg(test)]
mod tests {
    use std::{cell::Cell, time::Duration};

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn failure_lets_running_work_end_and_starts_no_more() {
        let ended = Cell::new(0);
        let work = async |index: usize| {
            if index == 0 {
                return Err("failed");
            }
            tokio::time::sleep(Duration::from_secs(1)).await;
            ended.set(ended.get() + 1);
            Ok(())
        };
        assert_eq!(all((0..100).map(work).collect()).await, Err("failed"));
        assert_eq!(ended.get(), AT_ONCE - 1);
    }
}
