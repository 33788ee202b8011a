//! The host's side of a controller: it turns events into keys, and keys into reconciles.

mod election;
mod queue;
mod references;
mod stranded;
mod watches;

use std::{collections::HashSet, time::Duration};

use futures::StreamExt;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::{task::JoinSet, time::Instant};
use tokio_util::sync::CancellationToken;

use super::invoker::Invoker;
use crate::{
    base::{
        error::{ApiError, CallResult, Error, Result, reason},
        format::units::Span,
        limits::Limit,
        progress::Event,
        text::count,
    },
    gate::WatchEvent,
    k8s::{Key, Object},
    runtime::{cache::ReadCache, sandbox::Export},
};
pub(super) use election::elect;
use queue::Queue;
use watches::Watches;
pub(super) use watches::check as check_watches;

const CONCURRENCY: usize = 16;
/// How long reconciles under way may take to end after a stop.
const GRACE: Duration = Duration::from_secs(2);

/// When a controller ends.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Mode {
    /// When it is told to stop.
    Forever,
    /// When nothing is left to do.
    UntilIdle,
    /// When each key has been reconciled once.
    OnePass,
}

impl Mode {
    /// Being stopped is how a controller ends, unless it was to converge first.
    pub fn stopped(self) -> Result<usize> {
        if self == Self::Forever {
            Ok(0)
        } else {
            Err(Error::interrupted())
        }
    }

    /// How long to wait for a watched kind to be served.
    fn patience(self) -> Duration {
        Duration::from_secs(if self == Self::Forever {
            u32::MAX.into()
        } else {
            10
        })
    }
}

/// What `reconcile` gives.
#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct Reconciled {
    requeue_after: Option<Span>,
}

struct Controller<'a> {
    invoker: &'a Invoker,
    cache: &'a ReadCache,
    mode: Mode,
    watches: Watches,
    queue: Queue,
    tasks: JoinSet<(Key, CallResult<Value>)>,
    /// The watches that have yet to list.
    unlisted: HashSet<usize>,
    /// It stays empty in a controller that runs for ever.
    reconciled: HashSet<Key>,
}

/// Gives the number of keys reconciled.
pub(super) async fn run(
    invoker: &Invoker,
    cache: &ReadCache,
    mode: Mode,
    stop: &CancellationToken,
) -> Result<usize> {
    let start = async {
        let declared = invoker.call(Export::Watches).await?.output;
        Watches::open(declared, invoker.gate(), cache, mode.patience()).await
    };
    let Some(watches) = stop
        .run_until_cancelled(Box::pin(start))
        .await
        .transpose()?
    else {
        return mode.stopped();
    };
    let mut controller = Controller {
        invoker,
        cache,
        mode,
        unlisted: (0..watches.targets.len()).collect(),
        watches,
        queue: Queue::new(mode),
        tasks: JoinSet::new(),
        reconciled: HashSet::new(),
    };
    if let Some(result) = stop.run_until_cancelled(controller.converge()).await {
        return result;
    }
    // Those that take longer are cancelled, which a reconcile must survive anyway.
    let _ = tokio::time::timeout(GRACE, async {
        while controller.tasks.join_next().await.is_some() {}
    })
    .await;
    let keys = cache.objects(controller.watches.primary);
    if keys.values().any(Object::has_finalizers) {
        let report = stranded::report(invoker.gate(), &controller.watches.keys);
        // It is only advice, and must not hold up the stop.
        let _ = tokio::time::timeout(GRACE, Box::pin(report)).await;
    }
    mode.stopped()
}

impl Controller<'_> {
    async fn converge(&mut self) -> Result<usize> {
        let mut resync =
            tokio::time::interval_at(Instant::now() + self.watches.resync, self.watches.resync);
        loop {
            let is_listed = self.unlisted.is_empty();
            let is_done = self.mode != Mode::Forever && is_listed && self.queue.is_idle();
            if is_done && !self.cache.expects_events() {
                return self.summary();
            }
            let has_room = is_listed && self.queue.running() < CONCURRENCY;
            tokio::select! {
                biased;
                Some(ended) = self.tasks.join_next() => {
                    let (key, result) = ended.map_err(|_| Error::failed("a reconcile ended abnormally"))?;
                    self.settle(key, result)?;
                }
                Some((watch, event)) = self.watches.events.next() => self.see(watch, event)?,
                Some(key) = self.queue.next(), if has_room => self.begin(key),
                _ = resync.tick(), if self.mode == Mode::Forever => self.resync(),
                () = tokio::time::sleep(Duration::from_millis(50)), if is_done => {}
            }
        }
    }

    fn begin(&mut self, key: Key) {
        if !self.cache.has(self.watches.primary, &key) {
            let name = self.watches.target(&key).to_string();
            self.invoker
                .gate()
                .context()
                .reporter
                .emit(Event::KeyGone(name));
            return self.queue.succeeded(key, None);
        }
        let invoker = self.invoker.clone();
        let target = json!(self.watches.target(&key));
        self.tasks.spawn(async move {
            let result = invoker.call(Export::Reconcile { key: &target }).await;
            (key, result.map(|returned| returned.output))
        });
    }

    fn resync(&mut self) {
        self.cache.forget_old_writes();
        self.add_all();
    }

    fn add_all(&mut self) {
        for key in self.cache.objects(self.watches.primary).into_keys() {
            self.queue.add(key, Duration::ZERO);
        }
    }

    /// Gives whether that was news.
    fn store(&mut self, watch: usize, object: &Object, exists: bool) -> bool {
        let old = self.cache.update(watch, object, exists);
        let is_known = old
            .as_ref()
            .is_some_and(|old| old.version() == object.version());
        if exists && is_known && object.version() != 0 {
            return false;
        }
        self.watches
            .index(watch, old.as_ref(), exists.then_some(object));
        if self.watches.maps_to_all(watch) {
            return true;
        }
        // An owner that an edit removed has to know, too.
        let keys: HashSet<Key> = old
            .iter()
            .chain([object])
            .flat_map(|object| self.watches.keys_of(watch, object))
            .collect();
        for key in keys {
            self.queue.add(key, Duration::ZERO);
        }
        true
    }

    fn see(&mut self, watch: usize, event: WatchEvent) -> Result<()> {
        let context = self.invoker.gate().context();
        let mut is_news = false;
        match event {
            WatchEvent::Failed(fault) => return Err(fault.into()),
            WatchEvent::Trouble(error) => context.reporter.warn(error.message),
            WatchEvent::Unserved => context.reporter.warn(format!(
                "the server no longer serves {}",
                self.watches.targets[watch].kind
            )),
            WatchEvent::Changed(object) => is_news = self.store(watch, &object, true),
            WatchEvent::Deleted(object) => is_news = self.store(watch, &object, false),
            WatchEvent::State(objects) => {
                is_news = self.replace(watch, objects);
                if self.unlisted.remove(&watch)
                    && self.unlisted.is_empty()
                    && self.mode == Mode::Forever
                {
                    context.reporter.emit(Event::Watching);
                }
            }
        }
        if is_news && self.watches.maps_to_all(watch) {
            self.add_all();
        }
        context.limits.check(Limit::Memory, self.cache.bytes())
    }

    /// Gives whether anything had changed.
    fn replace(&mut self, watch: usize, objects: Vec<Object>) -> bool {
        self.cache.distrust_writes(watch);
        let mut vanished = self.cache.objects(watch);
        let mut is_news = false;
        for object in objects {
            vanished.remove(&object.key());
            is_news |= self.store(watch, &object, true);
        }
        for object in vanished.values() {
            is_news |= self.store(watch, object, false);
        }
        is_news
    }

    fn settle(&mut self, key: Key, result: CallResult<Value>) -> Result<()> {
        let context = self.invoker.gate().context();
        if let Some(log) = &context.audit {
            log.check()?;
        }
        if self.mode != Mode::Forever {
            self.reconciled.insert(key.clone());
        }
        let name = self.watches.target(&key).to_string();
        match result.and_then(requeue_after) {
            Ok(after) => {
                self.queue.succeeded(key, after);
                context.reporter.emit(Event::Reconciled {
                    key: name,
                    failure: None,
                });
            }
            Err(fault) => {
                let attempts = self.queue.failed(key, fault.clone());
                // A first conflict only means that the cache was a moment behind.
                if attempts > 1 || !fault.is(reason::CONFLICT) {
                    context.reporter.emit(Event::Reconciled {
                        key: name,
                        failure: Some(fault.into()),
                    });
                }
            }
        }
        Ok(())
    }

    fn summary(&self) -> Result<usize> {
        let failures = self.queue.failures();
        let Some((key, first)) = failures.first_key_value() else {
            return Ok(self.reconciled.len());
        };
        let headline = format!(
            "{} of {} failed",
            failures.len(),
            count(self.reconciled.len(), "key")
        );
        let target = self.watches.target(key);
        Err(first
            .error
            .clone()
            .reworded(|message| format!("{headline}\n{target}: {message}")))
    }
}

fn requeue_after(output: Value) -> CallResult<Option<Duration>> {
    match serde_json::from_value::<Option<Reconciled>>(output) {
        Ok(reconciled) => Ok(reconciled
            .and_then(|reconciled| reconciled.requeue_after)
            .map(|span| span.0)),
        Err(error) => Err(ApiError::invalid_call(format!(
            "the result of reconcile is malformed: {error}"
        ))
        .into()),
    }
}
