//! How tenants share one process: turns, memory, requests and processor time, each counted by
//! namespace.

use std::{
    collections::HashMap,
    sync::{
        Arc, Weak,
        atomic::{AtomicUsize, Ordering},
    },
    time::Duration,
};

use parking_lot::Mutex;
use tokio::{
    sync::{Mutex as AsyncMutex, Notify, OwnedSemaphorePermit, Semaphore},
    time::Instant,
};

use crate::base::{
    error::{Error, ErrorKind, Result},
    format::units::show_size,
};

/// What one namespace may use at once.
#[derive(Clone, Copy)]
pub(crate) struct Allowance {
    pub runs: usize,
    pub memory: usize,
    pub requests_per_second: u32,
    /// Of one processor.
    pub cpu_percent: u32,
}

impl Allowance {
    /// For a pool of which only turns are taken.
    pub const fn of_turns(runs: usize) -> Self {
        Self {
            runs,
            memory: 0,
            requests_per_second: 1,
            cpu_percent: 1,
        }
    }
}

/// What the whole process has.
#[derive(Clone)]
pub(crate) struct Pool(Arc<Totals>);

struct Totals {
    slots: Arc<Semaphore>,
    waiting: AtomicUsize,
    memory: AtomicUsize,
    budget: usize,
    namespaces: Mutex<HashMap<String, Weak<Usage>>>,
    code: CodeUsers,
}

/// What one namespace is using, under whichever policies.
#[derive(Default)]
struct Usage {
    runs: AtomicUsize,
    /// Its holder is next in line.
    line: AsyncMutex<()>,
    freed: Notify,
    memory: AtomicUsize,
    requests: Pacer,
    compute: Pacer,
    compiler: AsyncMutex<()>,
    code: CodeUsers,
}

/// Spreads work over time. A second's worth may go at once.
#[derive(Default)]
struct Pacer(Mutex<Option<Instant>>);

impl Pacer {
    /// Books work that stands for this much time. Gives when it is paid for, if that is not yet.
    fn book(&self, worth: Duration) -> Option<Instant> {
        let now = Instant::now();
        let mut booked_until = self.0.lock();
        let earliest = now.checked_sub(Duration::from_secs(1)).unwrap_or(now);
        let due = booked_until.unwrap_or(earliest).max(earliest) + worth;
        Some(*booked_until.insert(due)).filter(|due| *due > now)
    }
}

#[derive(Clone)]
pub(crate) struct Share {
    pool: Pool,
    usage: Arc<Usage>,
    allowance: Allowance,
}

impl Pool {
    pub fn new(slots: usize, budget: usize) -> Self {
        let slots = Arc::new(Semaphore::new(slots));
        Self(Arc::new(Totals {
            slots,
            waiting: 0.into(),
            memory: 0.into(),
            budget,
            namespaces: Mutex::default(),
            code: CodeUsers::default(),
        }))
    }

    pub fn share(&self, namespace: &str, allowance: Allowance) -> Share {
        let mut namespaces = self.0.namespaces.lock();
        let usage = namespaces
            .get(namespace)
            .and_then(Weak::upgrade)
            .unwrap_or_else(|| {
                let usage = Arc::default();
                namespaces.retain(|_, usage| usage.strong_count() > 0);
                namespaces.insert(namespace.into(), Arc::downgrade(&usage));
                usage
            });
        Share {
            pool: self.clone(),
            usage,
            allowance,
        }
    }

    pub fn waiting(&self) -> usize {
        self.0.waiting.load(Ordering::Relaxed)
    }

    pub fn memory_in_use(&self) -> usize {
        self.0.memory.load(Ordering::Relaxed)
    }
}

/// One of a pool's slots, until it is dropped.
pub(crate) struct Turn {
    usage: Arc<Usage>,
    _slot: Option<OwnedSemaphorePermit>,
}

impl Drop for Turn {
    fn drop(&mut self) {
        self.usage.runs.fetch_sub(1, Ordering::Relaxed);
        self.usage.freed.notify_one();
    }
}

struct InQueue<'a>(&'a AtomicUsize);

impl Drop for InQueue<'_> {
    fn drop(&mut self) {
        self.0.fetch_sub(1, Ordering::Relaxed);
    }
}

/// Only the first in each namespace's line waits for one of the process's slots, so namespaces take
/// turns.
pub(crate) async fn turn(share: Option<&Share>) -> Option<Turn> {
    let Share {
        pool: Pool(totals),
        usage,
        allowance,
    } = share?;
    totals.waiting.fetch_add(1, Ordering::Relaxed);
    let _in_queue = InQueue(&totals.waiting);
    let _first = usage.line.lock().await;
    while usage.runs.load(Ordering::Relaxed) >= allowance.runs {
        usage.freed.notified().await;
    }
    let slot = totals.slots.clone().acquire_owned().await.ok();
    usage.runs.fetch_add(1, Ordering::Relaxed);
    Some(Turn {
        usage: usage.clone(),
        _slot: slot,
    })
}

impl Share {
    /// Waits until the namespace may send a request.
    pub async fn pace(&self) {
        if let Some(due) = self
            .usage
            .requests
            .book(Duration::from_secs(1) / self.allowance.requests_per_second)
        {
            tokio::time::sleep_until(due).await;
        }
    }

    /// Takes note of processor time. Gives when the namespace may compute again, if that is not
    /// yet.
    pub fn computed(&self, spent: Duration) -> Option<Instant> {
        self.usage
            .compute
            .book(spent * 100 / self.allowance.cpu_percent)
    }

    /// A namespace compiles one component at a time.
    pub async fn compiler(&self) -> tokio::sync::MutexGuard<'_, ()> {
        self.usage.compiler.lock().await
    }
}

/// Memory that counts against a namespace and the process, until it is dropped.
pub(crate) struct Charge {
    share: Option<Share>,
    bytes: usize,
}

impl Charge {
    pub fn new(share: Option<&Share>) -> Self {
        Self {
            share: share.cloned(),
            bytes: 0,
        }
    }

    pub fn of(share: Option<&Share>, bytes: usize) -> Result<Self> {
        let mut charge = Self::new(share);
        charge.set(bytes).map(|()| charge)
    }

    /// Only growth can fail.
    pub fn set(&mut self, bytes: usize) -> Result<()> {
        let Some(Share {
            pool: Pool(totals),
            usage,
            allowance,
        }) = &self.share
        else {
            return Ok(());
        };
        let before = std::mem::replace(&mut self.bytes, bytes);
        if bytes <= before {
            usage.memory.fetch_sub(before - bytes, Ordering::Relaxed);
            totals.memory.fetch_sub(before - bytes, Ordering::Relaxed);
            return Ok(());
        }
        let more = bytes - before;
        let own = usage
            .memory
            .fetch_add(more, Ordering::Relaxed)
            .saturating_add(more);
        let all = totals
            .memory
            .fetch_add(more, Ordering::Relaxed)
            .saturating_add(more);
        let message = if own > allowance.memory {
            format!(
                "the namespace went past its memory share of {}",
                show_size(allowance.memory as u64)
            )
        } else if all > totals.budget {
            "the server's memory budget is used up".into()
        } else {
            return Ok(());
        };
        let mut error = Error::new(ErrorKind::Limit, message);
        error.limit = Some("memory");
        Err(error)
    }
}

/// A [`Charge`] that grows as things are read. Clones share it, and the default counts nothing.
#[derive(Clone, Default)]
pub(crate) struct Meter(Option<Arc<Mutex<Charge>>>);

impl Meter {
    pub fn new(share: &Share) -> Self {
        Self(Some(Arc::new(Mutex::new(Charge::new(Some(share))))))
    }

    pub fn add(&self, bytes: usize) -> Result<()> {
        let Some(charge) = &self.0 else {
            return Ok(());
        };
        let mut charge = charge.lock();
        let sum = charge.bytes.saturating_add(bytes);
        charge.set(sum)
    }
}

/// How many runs use the compiled code of each plugin, by its digest.
#[derive(Default)]
struct CodeUsers(Mutex<HashMap<String, usize>>);

impl CodeUsers {
    /// The first user adds the code's bytes to `memory`.
    fn join(&self, digest: &str, bytes: usize, memory: &AtomicUsize) {
        let mut all = self.0.lock();
        let users = all.entry(digest.into()).or_default();
        if *users == 0 {
            memory.fetch_add(bytes, Ordering::Relaxed);
        }
        *users += 1;
    }

    /// The last one takes them off.
    fn leave(&self, digest: &str, bytes: usize, memory: &AtomicUsize) {
        let mut all = self.0.lock();
        match all.get_mut(digest) {
            Some(users) if *users > 1 => *users -= 1,
            _ => {
                all.remove(digest);
                memory.fetch_sub(bytes, Ordering::Relaxed);
            }
        }
    }
}

/// Compiled code that a run uses. Runs share it, so it counts once for each namespace, and once for
/// the process.
pub(crate) struct CodeCharge {
    share: Share,
    key: String,
    bytes: usize,
}

impl CodeCharge {
    pub fn of(share: &Share, digest: &str, bytes: usize) -> Result<Self> {
        // The same plugin has other code under other limits.
        let key = format!("{digest}/{bytes}");
        let totals = &share.pool.0;
        share.usage.code.join(&key, bytes, &share.usage.memory);
        totals.code.join(&key, bytes, &totals.memory);
        let charge = Self {
            share: share.clone(),
            key,
            bytes,
        };
        // Growth is what checks the bounds.
        Charge::of(Some(share), 1)?;
        Ok(charge)
    }
}

impl Drop for CodeCharge {
    fn drop(&mut self) {
        let Share { pool, usage, .. } = &self.share;
        usage.code.leave(&self.key, self.bytes, &usage.memory);
        pool.0.code.leave(&self.key, self.bytes, &pool.0.memory);
    }
}

impl Drop for Charge {
    fn drop(&mut self) {
        let _ = self.set(0);
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;

    use super::*;

    const ALLOWANCE: Allowance = Allowance {
        runs: 2,
        memory: 100,
        requests_per_second: 1,
        cpu_percent: 25,
    };

    #[tokio::test]
    async fn a_namespace_with_a_long_queue_does_not_keep_another_waiting() {
        let pool = Pool::new(1, 0);
        let order = Arc::new(Mutex::new(String::new()));
        let runs = "aaaab".chars().map(|namespace| {
            let share = pool.share(&namespace.to_string(), ALLOWANCE);
            let order = order.clone();
            async move {
                let _turn = turn(Some(&share)).await;
                order.lock().push(namespace);
                tokio::task::yield_now().await;
            }
        });
        futures::future::join_all(runs).await;
        assert_eq!(*order.lock(), "aabaa");
    }

    #[test]
    fn many_short_computations_use_up_a_namespaces_share_and_no_others() {
        let pool = Pool::new(1, 0);
        let [first, second, other] =
            ["a", "a", "b"].map(|namespace| pool.share(namespace, ALLOWANCE));
        assert!(first.computed(Duration::from_millis(200)).is_none());
        for _ in 0..1000 {
            first.computed(Duration::from_millis(10));
        }
        assert!(
            second.computed(Duration::ZERO).unwrap() > Instant::now() + Duration::from_secs(30)
        );
        assert!(other.computed(Duration::from_millis(200)).is_none());
    }

    #[test]
    fn shared_code_counts_once_until_its_last_user_ends() {
        let pool = Pool::new(1, 150);
        let charge =
            |namespace| CodeCharge::of(&pool.share(namespace, ALLOWANCE), "d", 90).unwrap();
        let mut users = vec![charge("a"), charge("a"), charge("b")];
        users.truncate(1);
        assert_eq!(pool.memory_in_use(), 90);
        drop(users);
        assert_eq!(pool.memory_in_use(), 0);
    }

    #[test]
    fn code_past_the_share_is_refused() {
        let pool = Pool::new(1, 1000);
        assert!(CodeCharge::of(&pool.share("a", ALLOWANCE), "d", 200).is_err());
        assert_eq!(pool.memory_in_use(), 0);
    }

    #[tokio::test]
    async fn turns_and_memory_are_bounded_and_come_back() {
        let pool = Pool::new(10, 150);
        let a = pool.share("a", ALLOWANCE);
        let b = pool.share("b", ALLOWANCE);
        let turns = (turn(Some(&a)).await, turn(Some(&a)).await);
        assert!(turn(Some(&a)).now_or_never().is_none());
        let mut first = Charge::new(Some(&a));
        assert!(
            first.set(100).is_ok()
                && Charge::new(Some(&a)).set(1).is_err()
                && Charge::new(Some(&b)).set(60).is_err()
        );
        drop((turns, first));
        assert_eq!(
            (
                pool.memory_in_use(),
                pool.waiting(),
                turn(Some(&a)).await.is_some()
            ),
            (0, 0, true)
        );
    }
}
