//! Finds out what a kind's resource is. The lookup is the host's own, whoever needs it.

use std::time::{Duration, Instant};

use super::{Actor, Gate, Op, Request, Resource, Target};
use crate::{
    cluster,
    error::{ApiError, CallResult, optional, reason},
    limits::Limit,
    progress::Event,
    text::units::show_duration,
};

impl Gate {
    /// A kind's resource, if it has been looked up.
    pub fn known_resource(&self, target: &Target) -> Option<Resource> {
        self.setup()
            .endpoint
            .as_ref()?
            .connected()?
            .catalog
            .get(&target.api_version, &target.kind)
    }

    /// Looks a kind up, and waits up to `patience` for it to be served. Discovery cannot be watched.
    pub async fn resolve(
        &self,
        target: &Target,
        patience: Duration,
    ) -> CallResult<Option<Resource>> {
        if self.setup().endpoint.is_none() {
            return Ok(self
                .pretence()
                .map(|pretence| pretence.guess_resource(target, self.grants())));
        }
        let (catalog, began) = (&self.cluster().await?.catalog, Instant::now());
        let (api_version, kind) = (target.api_version.as_str(), target.kind.as_str());
        for attempt in 0.. {
            if let Some(resource) = catalog.get(api_version, kind) {
                return Ok(Some(resource));
            }
            let turn = catalog.turn(api_version).await;
            if catalog.get(api_version, kind).is_none() {
                self.count(&self.meter.requests, Limit::Requests, 1)?;
                let (host, sent) = (
                    Self {
                        actor: Actor::Host,
                        ..self.clone()
                    },
                    Instant::now(),
                );
                let request = Request::new(Op::Discover, Target::kind(api_version, kind, None));
                let result = host.transmit(&request, None).await;
                host.record(&request, result.as_ref().map(|_| "ok"), sent)?;
                optional(result)?.inspect(|reply| catalog.learn(api_version, &reply.object));
            }
            drop(turn);
            let found = catalog.get(api_version, kind);
            if found.is_some() || patience.is_zero() || self.pretence().is_some() {
                return Ok(found);
            }
            if began.elapsed() >= patience {
                break;
            }
            if attempt == 0 {
                self.reporter().emit(Event::Progress(format!(
                    "waiting for the server to serve {kind}"
                )));
            }
            tokio::time::sleep(cluster::backoff(attempt.min(4))).await;
        }
        let waited = show_duration(patience);
        let message = format!(
            "timed out after {waited} waiting for the server to serve {kind} in {api_version}\nis its CRD installed?"
        );
        Err(ApiError::new(reason::TIMEOUT, message).retryable().into())
    }
}
