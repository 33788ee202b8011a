//! The host's side of a controller: watches, cache, queue and backoff.

mod cache;
mod watches;

use std::{
    collections::{HashMap, HashSet},
    pin::pin,
    time::Duration,
};

use futures::{StreamExt, channel::mpsc};
use kube::runtime::scheduler::{ScheduleRequest, scheduler};
use serde::Deserialize;
use serde_json::Value;
use tokio::{task::JoinSet, time::Instant};
use tokio_util::sync::CancellationToken;

pub(crate) use cache::Cache;

use crate::{
    error::{ApiError, Error, ErrorKind, Fault, Result, reason},
    gate::{Key, Object, Seen},
    limits::Limit,
    progress::Event,
    run::Invoker,
    sandbox::Export,
    text::{count, units::Span},
};
use watches::Watches;

const CONCURRENCY: usize = 16;
/// With `--once`, how often a key is tried before it counts as failed.
const ONCE_ATTEMPTS: u32 = 3;
/// The same for an error that says a retry may help.
const ONCE_RETRYABLE_ATTEMPTS: u32 = 9;
const LONGEST_BACKOFF: Duration = Duration::from_secs(300);
/// The scheduler's timer cannot reach much further.
const LONGEST_REQUEUE: Duration = Duration::from_secs(30 * 24 * 3600);
/// How long reconciles under way may take to end after a stop.
const GRACE: Duration = Duration::from_secs(2);

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct Verdict {
    requeue_after: Option<Span>,
}

struct Controller<'a> {
    invoker: &'a Invoker,
    cache: &'a Cache,
    watches: Watches,
    once: bool,
    schedule: mpsc::UnboundedSender<ScheduleRequest<Key>>,
    /// The keys in the scheduler.
    queued: HashSet<Key>,
    /// The watches that have yet to list.
    unlisted: HashSet<usize>,
    failures: HashMap<Key, (u32, Error)>,
    reconciled: HashSet<Key>,
}

/// Runs until `stop` or, with `once`, until nothing is left to do. Gives the number of keys reconciled.
pub(crate) async fn run(
    invoker: &Invoker,
    cache: &Cache,
    once: bool,
    stop: &CancellationToken,
) -> Result<usize> {
    let start = async {
        let declared = invoker.call(Export::Watches).await?.output;
        let patience = Duration::from_secs(if once { 10 } else { u32::MAX.into() });
        Watches::open(declared, &invoker.gate, cache, patience).await
    };
    let Some(watches) = stop.run_until_cancelled(start).await.transpose()? else {
        return stopped(once);
    };
    let (schedule, requests) = mpsc::unbounded();
    let mut due = pin!(scheduler(requests));
    let mut resync = tokio::time::interval_at(Instant::now() + watches.resync, watches.resync);
    let unlisted = (0..watches.targets.len()).collect();
    let (queued, failures, reconciled) = Default::default();
    let mut controller = Controller {
        invoker,
        cache,
        watches,
        once,
        schedule,
        queued,
        unlisted,
        failures,
        reconciled,
    };
    let (mut running, mut tasks) = (HashSet::new(), JoinSet::new());

    loop {
        let is_listed = controller.unlisted.is_empty();
        let is_idle = once && is_listed && running.is_empty() && controller.queued.is_empty();
        if is_idle && (invoker.gate.is_dry_run() || !cache.expects_events()) {
            return controller.summary();
        }
        let mut next = due.as_mut().hold_unless(|key: &Key| !running.contains(key));
        tokio::select! {
            biased;
            () = stop.cancelled() => break,
            Some(ended) = tasks.join_next() => {
                let (key, result) = ended.map_err(|_| Error::failed("a reconcile ended abnormally"))?;
                running.remove(&key);
                controller.settle(key, result)?;
            }
            Some((watch, seen)) = controller.watches.events.next() => controller.see(watch, seen)?,
            Some(key) = next.next(), if is_listed && tasks.len() < CONCURRENCY => {
                controller.queued.remove(&key);
                if cache.has(controller.watches.primary, &key) {
                    let (invoker, json) = (invoker.clone(), controller.watches.key_json(&key));
                    running.insert(key.clone());
                    tasks.spawn(async move { (key, invoker.call(Export::Reconcile { key: &json }).await.map(|returned| returned.output)) });
                } else {
                    controller.failures.remove(&key);
                }
            }
            _ = resync.tick(), if !once => {
                cache.forget_old_writes();
                cache.objects(controller.watches.primary).into_keys().for_each(|key| controller.enqueue(key, Duration::ZERO));
            }
            () = tokio::time::sleep(Duration::from_millis(50)), if is_idle => {}
        }
    }
    // Those that take longer are cancelled, which a reconcile must survive anyway.
    let _ = tokio::time::timeout(GRACE, async { while tasks.join_next().await.is_some() {} }).await;
    stopped(once)
}

/// Being stopped is how a controller ends, unless it was to converge first.
pub(crate) fn stopped(once: bool) -> Result<usize> {
    if once {
        Err(Error::new(ErrorKind::Interrupted, "interrupted"))
    } else {
        Ok(0)
    }
}

impl Controller<'_> {
    fn enqueue(&mut self, key: Key, after: Duration) {
        // The scheduler keeps the earliest time for a key, and lives as long as this does.
        let _ = self.schedule.unbounded_send(ScheduleRequest {
            message: key.clone(),
            run_at: Instant::now() + after.min(LONGEST_REQUEUE),
        });
        self.queued.insert(key);
    }

    fn store(&mut self, watch: usize, object: &Object, exists: bool) {
        let old = self.cache.update(watch, object, exists);
        if exists
            && object.version() != 0
            && old
                .as_ref()
                .is_some_and(|old| old.version() == object.version())
        {
            return;
        }
        // An owner that an edit removed has to know, too.
        let keys: HashSet<Key> = old
            .iter()
            .chain([object])
            .flat_map(|object| self.watches.keys_of(watch, object))
            .collect();
        keys.into_iter()
            .for_each(|key| self.enqueue(key, Duration::ZERO));
    }

    fn see(&mut self, watch: usize, seen: Seen) -> Result<()> {
        let reporter = self.invoker.gate.reporter();
        match seen {
            Seen::Failed(fault) => return Err(fault.into()),
            Seen::Trouble(error) => reporter.warn(error.message),
            Seen::Unserved => reporter.warn(format!(
                "the server no longer serves {}",
                self.watches.targets[watch].kind
            )),
            Seen::Changed(object) => self.store(watch, &object, true),
            Seen::Deleted(object) => self.store(watch, &object, false),
            Seen::State(objects) => {
                self.cache.distrust_writes(watch);
                let mut vanished = self.cache.objects(watch);
                for object in objects {
                    vanished.remove(&object.key());
                    self.store(watch, &object, true);
                }
                vanished
                    .values()
                    .for_each(|object| self.store(watch, object, false));
                if self.unlisted.remove(&watch) && self.unlisted.is_empty() && !self.once {
                    reporter.emit(Event::Watching);
                }
            }
        }
        self.invoker
            .gate
            .limits()
            .check(Limit::Memory, self.cache.bytes())
    }

    fn settle(&mut self, key: Key, result: std::result::Result<Value, Fault>) -> Result<()> {
        let (gate, name) = (&self.invoker.gate, self.watches.target(&key).to_string());
        gate.check_audit_log()?;
        self.reconciled.extend(self.once.then(|| key.clone()));
        let verdict = result.and_then(|output| {
            let bad = |error| {
                ApiError::invalid_call(format!("the result of reconcile is malformed: {error}"))
            };
            Ok(serde_json::from_value::<Option<Verdict>>(output)
                .map_err(bad)?
                .and_then(|verdict| verdict.requeue_after))
        });
        let again = match verdict {
            Ok(requeue) => {
                self.failures.remove(&key);
                gate.reporter().emit(Event::Reconciled {
                    key: name,
                    failure: None,
                });
                requeue
                    .map(|span| span.0)
                    .filter(|after| !self.once || after.is_zero())
            }
            Err(fault) => {
                let attempts = self
                    .failures
                    .get(&key)
                    .map_or(0, |(attempts, _)| *attempts)
                    .saturating_add(1);
                let most = if fault.api().is_some_and(|error| error.retryable) {
                    ONCE_RETRYABLE_ATTEMPTS
                } else {
                    ONCE_ATTEMPTS
                };
                // A first conflict only means that the cache was a moment behind.
                if attempts > 1 || !fault.is(reason::CONFLICT) {
                    gate.reporter().emit(Event::Reconciled {
                        key: name,
                        failure: Some(fault.clone().into()),
                    });
                }
                self.failures.insert(key.clone(), (attempts, fault.into()));
                (!self.once || attempts < most).then(|| {
                    (Duration::from_millis(10) * 2_u32.pow(attempts.min(16))).min(LONGEST_BACKOFF)
                })
            }
        };
        if let Some(after) = again.filter(|_| !gate.is_dry_run()) {
            self.enqueue(key, after);
        }
        Ok(())
    }

    fn summary(&self) -> Result<usize> {
        let Some((key, (_, error))) = self.failures.iter().min_by_key(|(key, _)| *key) else {
            return Ok(self.reconciled.len());
        };
        let headline = format!(
            "{} of {} failed",
            self.failures.len(),
            count(self.reconciled.len(), "key")
        );
        Err(error
            .clone()
            .reworded(|message| format!("{headline}\n{}: {message}", self.watches.target(key))))
    }
}
