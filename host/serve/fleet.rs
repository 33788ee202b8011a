//! Keeps one worker for each Automation, and tells it what applies to it.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use futures::StreamExt;
use k8s_openapi::api::core::v1::Namespace;
use serde::Deserialize;
use serde_json::Value;
use tokio::{sync::watch, task::JoinSet};

use super::{
    Server,
    automation::{Summary, metadata_of},
    conditions::{Reason, conditions},
    decide::Desired,
    dependencies::Graph,
    policy::TenantPolicy,
    resources::{self, Automation, AutomationPolicy, PolicyStatus},
    status, worker,
};
use crate::{
    action::automation::Address,
    base::error::Result,
    gate::WatchEvent,
    k8s::{Key, Object, Op, Request, Selectors, Target},
};

#[derive(Clone, Copy)]
enum Kind {
    Automation,
    Policy,
    Namespace,
}

struct NamespaceState {
    labels: BTreeMap<String, String>,
    terminating: bool,
}

struct Member {
    automation: Arc<Summary>,
    /// Dropping it ends the worker.
    worker: Option<watch::Sender<Desired>>,
}

pub(super) struct Fleet {
    server: Arc<Server>,
    members: BTreeMap<Key, Member>,
    /// The valid ones, by name. `None` before the first list.
    policies: Option<BTreeMap<String, Arc<TenantPolicy>>>,
    namespaces: BTreeMap<String, NamespaceState>,
    graph: Graph,
    tasks: JoinSet<()>,
}

fn key_of(address: &Address) -> Key {
    (Some(address.namespace.clone()), address.name.clone())
}

fn address_of((namespace, name): &Key) -> Address {
    Address {
        namespace: namespace.clone().unwrap_or_default(),
        name: name.clone(),
    }
}

impl Fleet {
    pub fn new(server: Arc<Server>) -> Self {
        Self {
            server,
            members: BTreeMap::new(),
            policies: None,
            namespaces: BTreeMap::new(),
            graph: Graph::default(),
            tasks: JoinSet::new(),
        }
    }

    /// Ends when every worker has.
    pub async fn ended(&mut self) {
        while self.tasks.join_next().await.is_some() {}
    }

    /// Follows the Automations that `selector` selects, in the namespace `only` or else in all.
    pub async fn follow(&mut self, only: Option<String>, selector: Option<String>) -> Result<()> {
        let automations = Target {
            all_namespaces: only.is_none(),
            ..resources::target::<Automation>(only.as_deref())
        };
        let selectors = Selectors {
            labels: selector,
            fields: None,
        };
        let namespaces = Target {
            name: only,
            ..resources::target::<Namespace>(None)
        };
        let mut watches = Vec::new();
        for (kind, request) in [
            (
                Kind::Automation,
                Request::new(Op::Watch { selectors }, automations),
            ),
            (
                Kind::Policy,
                Request::watch(resources::target::<AutomationPolicy>(None)),
            ),
            (Kind::Namespace, Request::watch(namespaces)),
        ] {
            watches.push(
                self.server
                    .gate
                    .watch(request)?
                    .map(move |event| (kind, event)),
            );
        }
        let mut events = futures::stream::select_all(watches);
        while let Some((kind, event)) = events.next().await {
            while self.tasks.try_join_next().is_some() {}
            match event {
                WatchEvent::Failed(fault) => return Err(fault.into()),
                WatchEvent::Trouble(error) => tracing::warn!("{}", error.message),
                WatchEvent::Changed(object) => {
                    self.store(kind, &object);
                    self.tell_about(kind, object.key());
                }
                WatchEvent::Deleted(object) => {
                    self.remove(kind, &object.key());
                    self.tell_about(kind, object.key());
                }
                WatchEvent::Unserved => self.replace(kind, Vec::new()),
                WatchEvent::State(objects) => self.replace(kind, objects),
            }
        }
        Ok(())
    }

    /// No worker hears of a half-read state.
    fn replace(&mut self, kind: Kind, objects: Vec<Object>) {
        match kind {
            Kind::Automation => {
                let mut before = std::mem::take(&mut self.members);
                for object in &objects {
                    self.members.extend(before.remove_entry(&object.key()));
                }
                self.graph = Graph::default();
            }
            Kind::Policy => self.policies = Some(BTreeMap::new()),
            Kind::Namespace => self.namespaces.clear(),
        }
        for object in objects {
            self.store(kind, &object);
        }
        self.tell_where(|_| true);
    }

    fn store(&mut self, kind: Kind, object: &Object) {
        let key = object.key();
        let object = object.json.parse();
        match kind {
            Kind::Automation => {
                let automation = Arc::new(Summary::of(&object));
                let before = self.members.remove(&key);
                let same = before.filter(|before| before.automation.uid == automation.uid);
                let worker = same.and_then(|same| same.worker);
                self.members.insert(key, Member { automation, worker });
            }
            Kind::Policy => self.store_policy(key.1, &object),
            Kind::Namespace => {
                let metadata = metadata_of(&object);
                let state = NamespaceState {
                    labels: metadata.labels.unwrap_or_default(),
                    terminating: metadata.deletion_timestamp.is_some(),
                };
                self.namespaces.insert(key.1, state);
            }
        }
    }

    fn remove(&mut self, kind: Kind, key: &Key) {
        let (_, name) = key;
        match kind {
            Kind::Automation => {
                self.members.remove(key);
            }
            Kind::Policy => {
                self.policies.get_or_insert_default().remove(name);
            }
            Kind::Namespace => {
                self.namespaces.remove(name);
            }
        }
    }

    /// A malformed policy allows nothing, and says why in its status.
    fn store_policy(&mut self, name: String, object: &Value) {
        let target = resources::target::<AutomationPolicy>(None).named(&name);
        let policies = self.policies.get_or_insert_default();
        let (reason, message) = match TenantPolicy::parse(object) {
            Ok(policy) => {
                policies.insert(name, Arc::new(policy));
                (Reason::Valid, String::new())
            }
            Err(error) => {
                policies.remove(&name);
                (Reason::Invalid, error.message().to_owned())
            }
        };
        let metadata = metadata_of(object);
        let before = PolicyStatus::deserialize(&object["status"]).unwrap_or_default();
        if before.observed_generation == metadata.generation {
            return;
        }
        let status = PolicyStatus {
            observed_generation: metadata.generation,
            conditions: conditions(&before.conditions, metadata.generation, reason, &message),
        };
        let server = self.server.clone();
        self.tasks.spawn(async move {
            status::write(&server, target, &metadata.uid.unwrap_or_default(), &status).await;
        });
    }

    /// Tells the workers that a change of this object concerns.
    fn tell_about(&mut self, kind: Kind, key: Key) {
        match kind {
            Kind::Automation => {
                let address = address_of(&key);
                let dependents = self.graph.dependents_of(&address);
                let mut keys: Vec<Key> = dependents.map(key_of).collect();
                keys.push(key);
                self.tell_all(keys);
            }
            Kind::Policy => self.tell_where(|_| true),
            Kind::Namespace => self.tell_where(|automation| automation.namespace == key.1),
        }
    }

    fn tell_where(&mut self, is_concerned: impl Fn(&Summary) -> bool) {
        let concerned = self
            .members
            .iter()
            .filter(|(_, member)| is_concerned(&member.automation));
        self.tell_all(concerned.map(|(key, _)| key.clone()).collect());
    }

    /// The graph is brought up to date first, and those that this concerns are told too.
    fn tell_all(&mut self, keys: Vec<Key>) {
        let mut concerned = BTreeSet::new();
        for key in keys {
            let allowed = self.allowed_dependencies(&key);
            let touched = self.graph.set(&address_of(&key), allowed);
            concerned.extend(touched.iter().map(key_of));
            concerned.insert(key);
        }
        for key in &concerned {
            self.tell(key);
        }
    }

    fn allowed_dependencies(&self, key: &Key) -> Vec<Address> {
        let Some(Member { automation, .. }) = self.members.get(key) else {
            return Vec::new();
        };
        let mut allowed = automation.dependencies.clone();
        allowed.retain(|dependency| {
            let mut policies = self.policies_of(&automation.namespace);
            dependency.namespace == automation.namespace
                || policies.any(|policy| policy.check_dependency(&dependency.namespace).is_ok())
        });
        allowed
    }

    fn policies_of(&self, namespace: &str) -> impl Iterator<Item = &Arc<TenantPolicy>> {
        let labels = self.namespaces.get(namespace).map(|state| &state.labels);
        let policies = self.policies.iter().flat_map(BTreeMap::values);
        policies.filter(move |policy| labels.is_some_and(|labels| policy.selects(labels)))
    }

    /// `None` until all that applies to it is known.
    fn desired(&self, key: &Key) -> Option<Desired> {
        let automation = &self.members.get(key)?.automation;
        self.policies.as_ref()?;
        // A namespace's own event may come a moment after that of its first Automation.
        let namespace = self.namespaces.get(&automation.namespace)?;
        let find = |address: &Address| Some(&*self.members.get(&key_of(address))?.automation);
        Some(Desired {
            automation: automation.clone(),
            policies: self.policies_of(&automation.namespace).cloned().collect(),
            namespace_terminating: namespace.terminating,
            obstacle: self.graph.obstacle(automation, find),
        })
    }

    fn tell(&mut self, key: &Key) {
        let (Some(desired), Some(member)) = (self.desired(key), self.members.get_mut(key)) else {
            return;
        };
        if let Some(worker) = &member.worker
            && !worker.is_closed()
        {
            worker.send_replace(desired);
            return;
        }
        let (sender, receiver) = watch::channel(desired);
        member.worker = Some(sender);
        self.tasks.spawn(worker::run(self.server.clone(), receiver));
    }
}
