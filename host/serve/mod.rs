//! `host serve`: runs many tenants' Automations, each as its own service account.

mod admission;
mod fleet;
mod http;
mod log;
pub(crate) mod manifests;
mod metrics;
mod resources;
mod status;
mod worker;

use std::{
    net::SocketAddr,
    sync::{Arc, atomic::Ordering},
    time::Duration,
};

use serde_json::Value;

use crate::{
    action::Session,
    base::{
        error::{CallResult, Error, Result},
        format::digest,
        limits::Limits,
        share::{self, Allowance, Pool},
    },
    gate::{self, Endpoint, HostGate},
    k8s::{Request, Target},
    plugin::registry::Registry,
    release::lease::{self, Leases},
};
use fleet::Fleet;
pub(crate) use log::log;
use metrics::Metrics;
use resources::API_VERSION;

/// How long workers get to record an interruption and give their Leases up.
const WIND_DOWN: Duration = Duration::from_secs(5);
/// The API server queues only so many requests of one account. Past that it answers 429, with ever longer pauses.
const OWN_REQUESTS_AT_ONCE: usize = 16;
const OWN_REQUESTS_FOR_A_NAMESPACE: Allowance = Allowance::of_turns(4);

pub(crate) struct Options {
    pub listen: SocketAddr,
    pub selector: Option<String>,
    pub pool: Pool,
    pub registry: Registry,
}

/// What all workers share.
struct Server {
    /// The serving account's own way to the cluster. No plugin's call takes it.
    gate: HostGate,
    /// The leader's Lease.
    leader: gate::Fence,
    own_requests: Pool,
    endpoint: Arc<Endpoint>,
    session: Session,
    pool: Pool,
    registry: Registry,
    metrics: Metrics,
}

impl Server {
    /// Sends a request of the serving account, in its namespace's turn. Gives `None` if the object is gone.
    async fn send(&self, request: Request) -> CallResult<Option<Value>> {
        let namespace = request.target.namespace.as_deref().unwrap_or_default();
        let _turn = share::turn(Some(
            &self
                .own_requests
                .share(namespace, OWN_REQUESTS_FOR_A_NAMESPACE),
        ))
        .await;
        self.gate.find(request.metadata_only()).await
    }
}

/// The Lease of the replicas that share a selector.
fn lease_name(selector: Option<&str>) -> String {
    let shard = selector
        .map(|selector| format!(".{}", &digest::hex(selector)[..10]))
        .unwrap_or_default();
    format!("{}serve{shard}", gate::RESERVED_NAMES)
}

/// With a namespace in `session` it serves that one alone. Runs until it is told to stop, or loses its Lease.
pub(crate) async fn serve(mut session: Session, options: Options) -> Result<()> {
    let endpoint = session.connection.endpoint().await;
    let only = session.namespace.clone();
    let stop = session.deadline.stop.clone();
    let mut limits = Limits::default();
    // One tenant's large objects must not end everybody's watch.
    limits.set("memory", "1024Gi")?;
    let (namespace, reporter) = (
        session.namespace_for(None, &endpoint)?,
        session.reporter.clone(),
    );
    let gates = gate::open(
        gate::live(endpoint.clone()),
        gate::RunContext {
            namespace,
            limits,
            reporter,
            ..Default::default()
        },
    );
    let metrics = Metrics::default();
    let _listening = http::listen(options.listen, metrics.clone(), options.pool.clone()).await?;

    let automations = Target::kind(API_VERSION, "Automation", only.as_deref());
    if gates.host().resolve(&automations).await?.is_none() {
        return Err(Error::usage("the cluster does not serve Automations")
            .hint("apply what `host manifests` prints"));
    }
    // A standby is ready too, or a rolling update would wait for it for ever.
    metrics.ready.store(true, Ordering::Relaxed);
    let (names, duration) = (
        [lease_name(options.selector.as_deref())],
        session.lease_duration.unwrap_or(lease::DEFAULT_DURATION),
    );
    let Some(leases) = stop
        .run_until_cancelled(Leases::take(&gates.lease_keeper(), &names, duration))
        .await
        .transpose()?
    else {
        return Ok(());
    };
    gates.host().fence_with(leases.fence.clone());
    metrics.leader.store(true, Ordering::Relaxed);
    session.reporter.info("leading");

    session.deadline.stop = stop.child_token();
    let server = Arc::new(Server {
        gate: gates.host(),
        leader: leases.fence.clone(),
        own_requests: Pool::new(OWN_REQUESTS_AT_ONCE, 0),
        endpoint,
        session,
        pool: options.pool,
        registry: options.registry,
        metrics,
    });
    let mut fleet = Fleet::new(server.clone());
    let result = tokio::select! {
        result = fleet.follow(only, options.selector) => result,
        lost = leases.fence.lost() => lost,
        () = stop.cancelled() => Ok(()),
    };
    server.session.deadline.stop.cancel();
    let _ = tokio::time::timeout(WIND_DOWN, async {
        fleet.ended().await;
        leases.give_up().await;
    })
    .await;
    result
}
