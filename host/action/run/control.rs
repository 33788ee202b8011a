//! A controller's run, from its election to its stop.

use std::{sync::Arc, time::Duration};

use serde_json::{Value, json};

use super::{Outcome, Run};
use crate::{
    action::controller::{self, Mode},
    base::{
        disk_cache::DiskCache,
        error::{Error, Result},
        output::Files,
    },
    gate::Gates,
    plugin::input::Prepared,
    release::{self, Name, ReleaseClient, lease},
    runtime::{cache::ReadCache, sandbox::Returned},
};

/// How long giving the Lease up may take. One that stays behind expires.
const RESIGN_WITHIN: Duration = Duration::from_secs(2);

impl Run {
    pub(super) async fn run_controller(
        &self,
        gates: &Gates,
        name: &Name,
        input: Prepared,
    ) -> Result<Outcome> {
        let Self {
            session, options, ..
        } = self;
        let mode = match (options.dry_run, options.once) {
            (true, _) => Mode::OnePass,
            (false, true) => Mode::UntilIdle,
            (false, false) => Mode::Forever,
        };
        // `host serve` has elected its own leader.
        let elects = mode == Mode::Forever
            && session.tenancy.is_none()
            && gates.context().grants.asked.writes();
        let lease = name.controller_lease(&input.given);
        let cache = Arc::new(ReadCache::default());
        let start = async {
            // In one pass no event follows a write, so the cache would fall behind.
            let reads = (mode != Mode::OnePass).then(|| cache.clone());
            let client = ReleaseClient::new(gates, None, DiskCache::none());
            let invoker = self.invoker(client, reads, input).await?;
            release::ensure_namespace(&gates.host(), options.create_namespace).await?;
            let mut leases = None;
            if elects {
                let duration = session.lease_duration.unwrap_or(lease::DEFAULT_DURATION);
                leases = controller::elect(gates, lease, duration).await?;
            }
            Ok::<_, Error>((invoker, leases))
        };
        let stop = &session.deadline.stop;
        let mut started = None;
        let work = async {
            let Some(ready) = stop.run_until_cancelled(Box::pin(start)).await else {
                return mode.stopped();
            };
            let (invoker, leases) = &*started.insert(ready?);
            let running = controller::run(invoker, &cache, mode, stop);
            let Some(leases) = leases else {
                return running.await;
            };
            tokio::select! {
                result = running => result,
                lost = leases.fence.lost() => lost.map(|()| 0),
            }
        };
        let limits = session.limits();
        let result = session
            .deadline
            .timed(&limits, &session.reporter, work)
            .await;
        if let Some((invoker, leases)) = started {
            if let Some(leases) = leases {
                let _ = tokio::time::timeout(RESIGN_WITHIN, leases.give_up()).await;
            }
            invoker.save_recording()?;
        }
        let reconciled = result?;
        let output = if mode == Mode::Forever {
            Value::Null
        } else {
            json!({"reconciled": reconciled})
        };
        let returned = Returned {
            output,
            files: Files::new(),
        };
        let gate = gates.plugin(None);
        let outcome = Box::pin(self.outcome(returned, gates, &gate, None));
        session
            .deadline
            .timed(&limits, &session.reporter, outcome)
            .await
    }
}
