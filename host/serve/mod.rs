//! `host serve`: runs many tenants' Automations, each as its own service account.

mod admission;
mod http;
pub(crate) mod manifests;
mod metrics;
mod resources;
mod status;
mod worker;

use std::{
    collections::{BTreeMap, HashMap},
    net::SocketAddr,
    sync::{Arc, atomic::Ordering},
    time::Duration,
};

use futures::{StreamExt, stream::SelectAll};
use serde_json::{Value, json};
use tokio::{sync::watch, task::JoinSet};

use crate::{
    cluster::Endpoint,
    error::{Error, Result},
    gate::{self, Gate, Op, Request, Seen, Selectors, Target},
    limits::Limits,
    registry::Registry,
    release::lease::{self, Leases},
    run::Settings,
    share::Pool,
    text::{digest, json::Fields},
};
use metrics::Metrics;
use resources::{API_VERSION, TenantPolicy};
pub(crate) use status::log;
use worker::Desired;

/// How long workers get to record an interruption and give their Leases up.
const WIND_DOWN: Duration = Duration::from_secs(5);

pub(crate) struct Options {
    pub listen: SocketAddr,
    pub selector: Option<String>,
    pub pool: Pool,
    pub registry: Registry,
}

/// What all workers share.
struct Server {
    /// The serving account's own way to the cluster. No plugin's call takes it.
    gate: Gate,
    endpoint: Arc<Endpoint>,
    settings: Settings,
    pool: Pool,
    registry: Registry,
    metrics: Metrics,
}

/// The Lease of the replicas that share a selector.
fn lease_name(selector: Option<&str>) -> String {
    let shard = selector.map(|selector| format!(".{}", &digest::hex(selector)[..10])).unwrap_or_default();
    format!("{}serve{shard}", gate::RESERVED_NAMES)
}

/// With a namespace in `settings` it serves that one alone. Runs until it is told to stop, or loses its Lease.
pub(crate) async fn serve(mut settings: Settings, options: Options) -> Result<()> {
    let endpoint = settings.connection.endpoint().await;
    let (only, stop) = (settings.namespace.clone(), settings.stop.clone());
    let mut limits = Limits::default();
    // One tenant's large objects must not end everybody's watch.
    limits.set("memory", "1024Gi")?;
    let (namespace, reporter) = (settings.namespace_for(None, &endpoint)?, settings.reporter.clone());
    let gates =
        gate::open(gate::Setup { endpoint: Some(endpoint.clone()), namespace, limits, reporter, ..Default::default() });
    let metrics = Metrics::default();
    let _listening = http::listen(options.listen, metrics.clone(), options.pool.clone()).await?;

    let automations = Target::kind(API_VERSION, "Automation", only.as_deref());
    if gates.host.resolve(&automations, Duration::ZERO).await?.is_none() {
        return Err(Error::usage("the cluster does not serve Automations").hint("apply what `host manifests` prints"));
    }
    // A standby is ready too, or a rolling update would wait for it for ever.
    metrics.ready.store(true, Ordering::Relaxed);
    let (names, duration) =
        ([lease_name(options.selector.as_deref())], settings.lease_duration.unwrap_or(lease::DEFAULT_DURATION));
    let Some(leases) = stop.run_until_cancelled(Leases::take(&gates.lease, &names, duration)).await.transpose()? else {
        return Ok(());
    };
    gates.host.fence_with(leases.fence.clone());
    metrics.leader.store(true, Ordering::Relaxed);
    settings.reporter.info("leading");

    settings.leader = Some(leases.fence.clone());
    settings.stop = stop.child_token();
    let server = Arc::new(Server {
        gate: gates.host,
        endpoint,
        settings,
        pool: options.pool,
        registry: options.registry,
        metrics,
    });
    let mut fleet = Fleet {
        server: server.clone(),
        objects: Default::default(),
        policies: BTreeMap::new(),
        workers: HashMap::new(),
        tasks: JoinSet::new(),
    };
    let sources = [
        (Target { all_namespaces: only.is_none(), ..automations }, options.selector),
        (Target::kind(API_VERSION, "AutomationPolicy", None), None),
        (Target { name: only, ..Target::kind("v1", "Namespace", None) }, None),
    ];
    let result = tokio::select! {
        result = fleet.follow(sources) => result,
        lost = leases.fence.lost() => lost,
        () = stop.cancelled() => Ok(()),
    };
    server.settings.stop.cancel();
    let _ = tokio::time::timeout(WIND_DOWN, async {
        while fleet.tasks.join_next().await.is_some() {}
        leases.give_up().await;
    })
    .await;
    result
}

const AUTOMATIONS: usize = 0;
const POLICIES: usize = 1;
const NAMESPACES: usize = 2;

type Key = (Option<String>, String);

/// Keeps one worker for each Automation, and tells it what applies to it.
struct Fleet {
    server: Arc<Server>,
    /// By source. `None` before its first list.
    objects: [Option<BTreeMap<Key, Arc<Value>>>; 3],
    /// The valid ones.
    policies: BTreeMap<String, Arc<TenantPolicy>>,
    /// By UID. Dropping a sender ends its worker.
    workers: HashMap<String, watch::Sender<Desired>>,
    tasks: JoinSet<()>,
}

impl Fleet {
    async fn follow(&mut self, sources: [(Target, Option<String>); 3]) -> Result<()> {
        let mut events = SelectAll::new();
        for (source, (target, labels)) in sources.into_iter().enumerate() {
            let request = Request::new(Op::Watch { selectors: Selectors { labels, fields: None } }, target);
            events.push(self.server.gate.watch(request)?.map(move |seen| (source, seen)));
        }
        while let Some((source, seen)) = events.next().await {
            while self.tasks.try_join_next().is_some() {}
            match seen {
                Seen::Failed(fault) => return Err(fault.into()),
                Seen::Trouble(error) => self.server.settings.reporter.warn(error.message),
                Seen::Changed(object) => self.store(source, object.key(), Some(resources::slim(&object))),
                Seen::Deleted(object) => self.store(source, object.key(), None),
                Seen::Unserved => self.replace(source, Vec::new()),
                Seen::State(objects) => self.replace(source, objects),
            }
        }
        Ok(())
    }

    fn replace(&mut self, source: usize, objects: Vec<gate::Object>) {
        // While the source counts as unlisted, no worker hears of a half-read state.
        let mut old = self.objects[source].take().unwrap_or_default();
        let new: BTreeMap<_, _> =
            objects.into_iter().map(|object| (object.key(), Arc::new(resources::slim(&object)))).collect();
        old.retain(|key, object| new.get(key).is_none_or(|now| now.meta("uid") != object.meta("uid")));
        old.values().for_each(|object| self.forget(source, object));
        new.values().filter(|_| source == POLICIES).for_each(|policy| self.read_policy(policy));
        self.objects[source] = Some(new);
        self.tell(|_| true);
    }

    fn store(&mut self, source: usize, key: Key, object: Option<Value>) {
        let (objects, object) = (self.objects[source].get_or_insert_default(), object.map(Arc::new));
        match &object {
            Some(object) => drop(objects.insert(key.clone(), object.clone())),
            None => objects.remove(&key).into_iter().for_each(|old| self.forget(source, &old)),
        }
        match (source, object) {
            (AUTOMATIONS, object) => object.into_iter().for_each(|automation| self.tell_one(automation)),
            (NAMESPACES, _) => self.tell(|namespace| namespace == key.1),
            (_, object) => {
                object.iter().for_each(|policy| self.read_policy(policy));
                self.tell(|_| true);
            }
        }
    }

    fn forget(&mut self, source: usize, object: &Value) {
        match source {
            AUTOMATIONS => drop(self.workers.remove(object.meta("uid"))),
            POLICIES => drop(self.policies.remove(object.meta("name"))),
            _ => {}
        }
    }

    /// A malformed policy allows nothing, and says why in its status.
    fn read_policy(&mut self, object: &Value) {
        let (name, parsed) = (object.meta("name"), TenantPolicy::parse(object));
        let (state, reason, message) = match &parsed {
            Ok(_) => (status::State::Ready, "Valid", String::new()),
            Err(error) => (status::State::Stalled, "Invalid", error.message().to_owned()),
        };
        match parsed {
            Ok(policy) => self.policies.insert(name.into(), policy.into()),
            Err(_) => self.policies.remove(name),
        };
        let generation = &object["metadata"]["generation"];
        if object["status"]["observedGeneration"] != *generation {
            let conditions = status::conditions(&object["status"], generation, state, reason, &message);
            let (server, object) = (self.server.clone(), object.clone());
            let status = json!({"observedGeneration": generation, "conditions": conditions});
            self.tasks.spawn(async move {
                status::write(&server, &object, status).await;
            });
        }
    }

    fn tell(&mut self, is_concerned: impl Fn(&str) -> bool) {
        let all = self.objects[AUTOMATIONS].iter().flat_map(BTreeMap::values);
        let concerned: Vec<_> = all.filter(|automation| is_concerned(automation.meta("namespace"))).cloned().collect();
        concerned.into_iter().for_each(|automation| self.tell_one(automation));
    }

    fn tell_one(&mut self, automation: Arc<Value>) {
        let [Some(_), Some(_), Some(namespaces)] = &self.objects else { return };
        // A namespace's own event may come a moment after that of its first Automation.
        let Some(namespace) = namespaces.get(&(None, automation.meta("namespace").into())) else { return };
        let policies = self.policies.values().filter(|policy| policy.selects(namespace)).cloned().collect();
        let uid = automation.meta("uid").to_owned();
        let desired = Desired { automation, policies, is_doomed: !namespace.meta("deletionTimestamp").is_empty() };
        match self.workers.get(&uid) {
            Some(worker) => drop(worker.send_replace(desired)),
            None => {
                let (sender, receiver) = watch::channel(desired);
                self.workers.insert(uid, sender);
                self.tasks.spawn(worker::run(self.server.clone(), receiver));
            }
        }
    }
}
