//! Keeps one worker for each Automation, and tells it what applies to it.

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
};

use futures::{StreamExt, stream::SelectAll};
use serde_json::{Value, json};
use tokio::{sync::watch, task::JoinSet};

use super::{
    Server,
    resources::{self, API_VERSION, TenantPolicy},
    status,
    worker::{self, Desired},
};
use crate::{
    base::{error::Result, format::json::Fields},
    gate::WatchEvent,
    k8s::{Key, Object, Op, Request, Selectors, Target},
};

const AUTOMATIONS: usize = 0;
const POLICIES: usize = 1;
const NAMESPACES: usize = 2;

pub(super) struct Fleet {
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
    pub fn new(server: Arc<Server>) -> Self {
        let (objects, policies, workers, tasks) = Default::default();
        Self {
            server,
            objects,
            policies,
            workers,
            tasks,
        }
    }

    /// Ends when every worker has.
    pub async fn ended(&mut self) {
        while self.tasks.join_next().await.is_some() {}
    }

    /// Follows the Automations that `selector` selects, in the namespace `only` or else in all.
    pub async fn follow(&mut self, only: Option<String>, selector: Option<String>) -> Result<()> {
        let automations = Target::kind(API_VERSION, "Automation", only.as_deref());
        let sources = [
            (
                Target {
                    all_namespaces: only.is_none(),
                    ..automations
                },
                selector,
            ),
            (Target::kind(API_VERSION, "AutomationPolicy", None), None),
            (
                Target {
                    name: only,
                    ..Target::kind("v1", "Namespace", None)
                },
                None,
            ),
        ];
        let mut events = SelectAll::new();
        for (source, (target, labels)) in sources.into_iter().enumerate() {
            let request = Request::new(
                Op::Watch {
                    selectors: Selectors {
                        labels,
                        fields: None,
                    },
                },
                target,
            );
            events.push(
                self.server
                    .gate
                    .watch(request)?
                    .map(move |seen| (source, seen)),
            );
        }
        while let Some((source, seen)) = events.next().await {
            while self.tasks.try_join_next().is_some() {}
            match seen {
                WatchEvent::Failed(fault) => return Err(fault.into()),
                WatchEvent::Trouble(error) => self.server.session.reporter.warn(error.message),
                WatchEvent::Changed(object) => {
                    self.store(source, object.key(), Some(resources::slim(&object)))
                }
                WatchEvent::Deleted(object) => self.store(source, object.key(), None),
                WatchEvent::Unserved => self.replace(source, Vec::new()),
                WatchEvent::State(objects) => self.replace(source, objects),
            }
        }
        Ok(())
    }

    fn replace(&mut self, source: usize, objects: Vec<Object>) {
        // While the source counts as unlisted, no worker hears of a half-read state.
        let mut old = self.objects[source].take().unwrap_or_default();
        let new: BTreeMap<_, _> = objects
            .into_iter()
            .map(|object| (object.key(), Arc::new(resources::slim(&object))))
            .collect();
        old.retain(|key, object| {
            new.get(key)
                .is_none_or(|now| now.meta("uid") != object.meta("uid"))
        });
        old.values().for_each(|object| self.forget(source, object));
        new.values()
            .filter(|_| source == POLICIES)
            .for_each(|policy| self.read_policy(policy));
        self.objects[source] = Some(new);
        self.tell(|_| true);
    }

    fn store(&mut self, source: usize, key: Key, object: Option<Value>) {
        let (objects, object) = (
            self.objects[source].get_or_insert_default(),
            object.map(Arc::new),
        );
        match &object {
            Some(object) => drop(objects.insert(key.clone(), object.clone())),
            None => objects
                .remove(&key)
                .into_iter()
                .for_each(|old| self.forget(source, &old)),
        }
        match (source, object) {
            (AUTOMATIONS, object) => object
                .into_iter()
                .for_each(|automation| self.tell_one(automation)),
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
            Err(error) => (
                status::State::Stalled,
                "Invalid",
                error.message().to_owned(),
            ),
        };
        match parsed {
            Ok(policy) => self.policies.insert(name.into(), policy.into()),
            Err(_) => self.policies.remove(name),
        };
        let generation = &object["metadata"]["generation"];
        if object["status"]["observedGeneration"] != *generation {
            let conditions =
                status::conditions(&object["status"], generation, state, reason, &message);
            let (server, object) = (self.server.clone(), object.clone());
            let status = json!({"observedGeneration": generation, "conditions": conditions});
            self.tasks.spawn(async move {
                status::write(&server, &object, status).await;
            });
        }
    }

    fn tell(&mut self, is_concerned: impl Fn(&str) -> bool) {
        let all = self.objects[AUTOMATIONS].iter().flat_map(BTreeMap::values);
        let concerned: Vec<_> = all
            .filter(|automation| is_concerned(automation.meta("namespace")))
            .cloned()
            .collect();
        concerned
            .into_iter()
            .for_each(|automation| self.tell_one(automation));
    }

    fn tell_one(&mut self, automation: Arc<Value>) {
        let [Some(_), Some(_), Some(namespaces)] = &self.objects else {
            return;
        };
        // A namespace's own event may come a moment after that of its first Automation.
        let Some(namespace) = namespaces.get(&(None, automation.meta("namespace").into())) else {
            return;
        };
        let policies = self
            .policies
            .values()
            .filter(|policy| policy.selects(namespace))
            .cloned()
            .collect();
        let uid = automation.meta("uid").to_owned();
        let desired = Desired {
            automation,
            policies,
            namespace_terminating: !namespace.meta("deletionTimestamp").is_empty(),
        };
        match self.workers.get(&uid).filter(|worker| !worker.is_closed()) {
            Some(worker) => drop(worker.send_replace(desired)),
            None => {
                let (sender, receiver) = watch::channel(desired);
                self.workers.insert(uid, sender);
                self.tasks.spawn(worker::run(self.server.clone(), receiver));
            }
        }
    }
}
