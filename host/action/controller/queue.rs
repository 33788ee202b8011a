//! Which keys are due, and when one that failed or asked for it comes again.

use std::{
    collections::{BTreeMap, HashSet},
    pin::Pin,
    time::Duration,
};

use futures::{StreamExt, channel::mpsc};
use kube::runtime::scheduler::{ScheduleRequest, Scheduler, scheduler};
use tokio::time::Instant;

use super::Mode;
use crate::{
    base::error::{Error, Fault},
    k8s::Key,
};

/// How often a key is tried before it counts as failed, unless the controller runs for ever.
const ATTEMPTS: u32 = 3;
/// The same for an error that says a retry may help.
const RETRYABLE_ATTEMPTS: u32 = 9;
const LONGEST_BACKOFF: Duration = Duration::from_secs(300);
/// The scheduler's timer cannot reach much further.
const LONGEST_REQUEUE: Duration = Duration::from_secs(30 * 24 * 3600);

type Requests = mpsc::UnboundedReceiver<ScheduleRequest<Key>>;

/// A key is never handed out while it is being reconciled, and waits in line only once.
pub(super) struct Queue {
    mode: Mode,
    schedule: mpsc::UnboundedSender<ScheduleRequest<Key>>,
    due: Pin<Box<Scheduler<Key, Requests>>>,
    waiting: HashSet<Key>,
    running: HashSet<Key>,
    failures: BTreeMap<Key, Failure>,
}

/// The latest of a key's failures in a row.
pub(super) struct Failure {
    pub attempts: u32,
    pub error: Error,
}

impl Queue {
    pub fn new(mode: Mode) -> Self {
        let (schedule, requests) = mpsc::unbounded();
        Self {
            mode,
            schedule,
            due: Box::pin(scheduler(requests)),
            waiting: HashSet::new(),
            running: HashSet::new(),
            failures: BTreeMap::new(),
        }
    }

    /// Of several times for one key, the earliest counts.
    pub fn add(&mut self, key: Key, after: Duration) {
        let run_at = Instant::now() + after.min(LONGEST_REQUEUE);
        // The receiver lives as long as the sender does, so this cannot fail.
        let _ = self.schedule.unbounded_send(ScheduleRequest {
            message: key.clone(),
            run_at,
        });
        self.waiting.insert(key);
    }

    /// The next key that is due. It counts as running until the queue hears how it ended.
    pub async fn next(&mut self) -> Option<Key> {
        let key = self
            .due
            .as_mut()
            .hold_unless(|key| !self.running.contains(key))
            .next()
            .await?;
        self.waiting.remove(&key);
        self.running.insert(key.clone());
        Some(key)
    }

    /// Ends a reconcile that worked, or whose object is gone.
    pub fn succeeded(&mut self, key: Key, requeue_after: Option<Duration>) {
        self.running.remove(&key);
        self.failures.remove(&key);
        let Some(after) = requeue_after else { return };
        if self.mode == Mode::Forever || (self.mode == Mode::UntilIdle && after.is_zero()) {
            self.add(key, after);
        }
    }

    /// Ends a reconcile that failed. Gives how many have in a row.
    pub fn failed(&mut self, key: Key, fault: Fault) -> u32 {
        self.running.remove(&key);
        let attempts = self
            .failures
            .get(&key)
            .map_or(1, |failure| failure.attempts.saturating_add(1));
        let tries_again = match self.mode {
            Mode::Forever => true,
            Mode::UntilIdle if fault.api().is_some_and(|error| error.retryable) => {
                attempts < RETRYABLE_ATTEMPTS
            }
            Mode::UntilIdle => attempts < ATTEMPTS,
            Mode::OnePass => false,
        };
        self.failures.insert(
            key.clone(),
            Failure {
                attempts,
                error: fault.into(),
            },
        );
        if tries_again {
            let backoff = Duration::from_millis(10) * 2_u32.pow(attempts.min(16));
            self.add(key, backoff.min(LONGEST_BACKOFF));
        }
        attempts
    }

    pub fn running(&self) -> usize {
        self.running.len()
    }

    pub fn is_idle(&self) -> bool {
        self.running.is_empty() && self.waiting.is_empty()
    }

    /// The keys whose last reconcile failed.
    pub fn failures(&self) -> &BTreeMap<Key, Failure> {
        &self.failures
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn key() -> Key {
        (None, "a".into())
    }

    fn with_key(mode: Mode) -> Queue {
        let mut queue = Queue::new(mode);
        queue.add(key(), Duration::ZERO);
        queue
    }

    /// The next key, unless none is due within a day.
    async fn next(queue: &mut Queue) -> Option<Key> {
        tokio::time::timeout(Duration::from_secs(86_400), queue.next())
            .await
            .ok()
            .flatten()
    }

    /// Fails the key whenever it is due, and gives the pause before each attempt.
    async fn pauses(mut queue: Queue, most: usize) -> Vec<Duration> {
        let mut pauses = Vec::new();
        let mut since = Instant::now();
        while pauses.len() < most
            && let Some(key) = next(&mut queue).await
        {
            pauses.push(since.elapsed());
            since = Instant::now();
            queue.failed(key, Error::failed("no").into());
        }
        pauses
    }

    #[tokio::test(start_paused = true)]
    async fn key_that_is_added_twice_comes_once() {
        let mut queue = with_key(Mode::Forever);
        queue.add(key(), Duration::ZERO);
        assert_eq!(next(&mut queue).await, Some(key()));
        queue.succeeded(key(), None);
        assert_eq!(next(&mut queue).await, None);
    }

    #[tokio::test(start_paused = true)]
    async fn key_that_changes_while_it_runs_comes_again_afterwards() {
        let mut queue = with_key(Mode::Forever);
        next(&mut queue).await;
        queue.add(key(), Duration::ZERO);
        assert_eq!(next(&mut queue).await, None);
        queue.succeeded(key(), None);
        assert_eq!(next(&mut queue).await, Some(key()));
    }

    #[tokio::test(start_paused = true)]
    async fn backoff_doubles_up_to_five_minutes() {
        let pauses = pauses(with_key(Mode::Forever), 20).await;
        assert_eq!(pauses[8].as_secs(), 2);
        assert_eq!(pauses[9].as_secs(), 5);
        assert_eq!(pauses[19].as_secs(), 300);
    }

    #[tokio::test(start_paused = true)]
    async fn run_until_idle_gives_a_key_three_attempts() {
        assert_eq!(pauses(with_key(Mode::UntilIdle), 20).await.len(), 3);
    }

    #[tokio::test(start_paused = true)]
    async fn run_until_idle_does_not_wait_for_a_later_requeue() {
        let mut queue = with_key(Mode::UntilIdle);
        next(&mut queue).await;
        queue.succeeded(key(), Some(Duration::from_secs(30)));
        assert!(queue.is_idle());
    }
}
