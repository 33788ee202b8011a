//! `host serve`: runs many tenants' Automations, each as its own service account.
//!
//! The [`Fleet`] watches the cluster and keeps a worker for each Automation. A worker asks
//! `decide` what is next, has a `tenant` do it, and tells the outcome through a `status` writer.

mod automation;
mod conditions;
mod decide;
mod dependencies;
mod fleet;
mod http;
mod inputs;
pub(crate) mod log;
pub(crate) mod manifests;
mod metrics;
mod policy;
mod progress;
mod resources;
mod status;
mod supervisor;
mod tenant;
mod wording;
mod worker;

use std::{net::SocketAddr, sync::Arc, time::Duration};

use serde_json::Value;

use self::{fleet::Fleet, metrics::Metrics, resources::Automation};
use crate::{
    action::Session,
    base::{
        error::{CallResult, Error, Result},
        format::digest,
        limits::Limits,
        share::{self, Allowance, Pool},
    },
    gate::{self, Endpoint, Fence, Gates, HostGate, RunContext},
    k8s::Request,
    plugin::registry::Registry,
    release::lease::{self, Leases},
};

/// How long workers get to record an interruption and give their Leases up.
const WIND_DOWN: Duration = Duration::from_secs(5);
/// The API server queues only so many requests of one account. Past that it answers 429, with ever
/// longer pauses.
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
    leader: Fence,
    own_requests: Pool,
    endpoint: Arc<Endpoint>,
    session: Session,
    pool: Pool,
    registry: Registry,
    metrics: Arc<Metrics>,
}

impl Server {
    /// Sends a request of the serving account, in its namespace's turn. Gives `None` if the object
    /// is gone.
    async fn send(&self, request: Request) -> CallResult<Option<Value>> {
        let namespace = request.target.namespace.as_deref().unwrap_or_default();
        let share = self
            .own_requests
            .share(namespace, OWN_REQUESTS_FOR_A_NAMESPACE);
        let _turn = share::turn(Some(&share)).await;
        self.gate.find(request).await
    }
}

/// What tells apart the objects of the replicas that share a selector.
fn shard_id(selector: &str) -> String {
    digest::hex(selector).chars().take(10).collect()
}

fn lease_name(selector: Option<&str>) -> String {
    match selector {
        Some(selector) => format!("{}serve.{}", gate::RESERVED_NAMES, shard_id(selector)),
        None => format!("{}serve", gate::RESERVED_NAMES),
    }
}

/// Runs until it is told to stop, or loses its Lease. With a namespace in `session` it serves that
/// one alone.
pub(crate) async fn serve(session: Session, options: Options) -> Result<()> {
    let result = stand_by_and_lead(session, options).await;
    if let Err(error) = &result {
        tracing::warn!("{}", error.message());
    }
    result
}

async fn stand_by_and_lead(mut session: Session, options: Options) -> Result<()> {
    let endpoint = session.connection.endpoint().await;
    let only = session.namespace.clone();
    let stop = session.deadline.stop.clone();
    let gates = own_gates(&session, &endpoint)?;
    let metrics = Arc::new(Metrics::new(options.pool.clone()));
    let probes = http::listen(options.listen, metrics.clone()).await?;

    let automations = resources::target::<Automation>(only.as_deref());
    if gates.host().resolve(&automations).await?.is_none() {
        return Err(Error::usage("the cluster does not serve Automations")
            .hint("apply what `host manifests` prints"));
    }
    // A standby is ready too, or a rolling update would wait for it for ever.
    probes.set_ready();
    let names = [lease_name(options.selector.as_deref())];
    let duration = session.lease_duration.unwrap_or(lease::DEFAULT_DURATION);
    let keeper = gates.lease_keeper();
    let taken = stop
        .run_until_cancelled(Leases::take(&keeper, &names, duration))
        .await;
    let Some(leases) = taken.transpose()? else {
        return Ok(());
    };
    gates.host().fence_with(leases.fence.clone());
    metrics.set_leader();
    tracing::info!("leading");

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
    let wind_down = async {
        fleet.ended().await;
        leases.give_up().await;
    };
    // A Lease that stays behind expires.
    let _ = tokio::time::timeout(WIND_DOWN, wind_down).await;
    result
}

fn own_gates(session: &Session, endpoint: &Arc<Endpoint>) -> Result<Gates> {
    let mut limits = Limits::default();
    // One tenant's large objects must not end everybody's watch.
    limits.set("memory", "1024Gi")?;
    let context = RunContext {
        namespace: session.namespace_for(None, endpoint)?,
        limits,
        reporter: session.reporter.clone(),
        ..RunContext::default()
    };
    Ok(gate::open(gate::live(endpoint.clone()), context))
}
