//! The cluster of a test case: a few objects in memory.

use std::collections::BTreeMap;

use async_trait::async_trait;
use serde_json::{Value, json};
use tokio::sync::mpsc;

use super::{
    Backend, Catalog, Cleared, Preview, Reply, WatchEvent,
    overlay::{self, Overlay},
    simulate,
};
use crate::{
    base::{
        error::{ApiError, CallResult, Result, reason},
        format::json::Fields,
    },
    k8s::{Identity, Op, PART_OF, Resource, Target, access::Action, kinds, managed_fields},
    plugin::permissions::Rules,
};

pub(super) struct Fixture {
    given: BTreeMap<Identity, Value>,
    /// What each Pod has logged, by its name.
    logs: BTreeMap<String, String>,
    rules: Rules,
    overlay: Overlay,
    /// It stays empty, as every kind counts as known.
    catalog: Catalog,
    /// Whether the given roles and bindings are all that there are.
    knows_rbac: bool,
}

impl Fixture {
    pub fn new(objects: Vec<Value>, rules: Rules) -> Self {
        let mut given = BTreeMap::new();
        for mut object in objects {
            simulate::stamp(&mut object);
            given.insert(Target::of(&object).identity(), object);
        }
        Self {
            given,
            logs: BTreeMap::new(),
            rules,
            overlay: Overlay::default(),
            catalog: Catalog::default(),
            knows_rbac: true,
        }
    }

    pub fn with_logs(self, logs: BTreeMap<String, String>) -> Self {
        Self { logs, ..self }
    }

    pub fn without_rbac(self) -> Self {
        Self {
            knows_rbac: false,
            ..self
        }
    }

    fn current(&self, cleared: &Cleared<'_>) -> Option<Value> {
        let target = &cleared.request().target;
        if let Some(pretended) = self.overlay.get(target) {
            return pretended;
        }
        let mut object = self.given.get(&target.identity())?.clone();
        // In a case by hand, the release's label is enough to make a member.
        let has_label = object["metadata"]["labels"].get(PART_OF).is_some();
        if has_label && managed_fields::entries(&object).next().is_none() {
            let label = json!({"metadata": {"labels": {PART_OF: ""}}});
            simulate::note_applied(&mut object, &label, cleared.field_manager());
        }
        Some(object)
    }

    /// A kind is namespaced if the call, an object or a rule gives it a namespace.
    fn seems_namespaced(&self, target: &Target) -> bool {
        let discovery = target.access(Action::Discover);
        target.namespace.is_some()
            || target.all_namespaces
            || self
                .given
                .keys()
                .any(|given| given.kind == target.kind && given.namespace.is_some())
            || self
                .rules
                .iter()
                .any(|rule| rule.allows(&discovery) && rule.reach().namespaces.is_some())
    }
}

#[async_trait]
impl Backend for Fixture {
    async fn send(&self, cleared: &Cleared<'_>) -> CallResult<Reply> {
        let request = cleared.request();
        let object = match &request.op {
            op if op.is_write() => return self.overlay.write(cleared, self.current(cleared), None),
            Op::Version => json!({"major": "1", "minor": "34", "gitVersion": "v1.34.0"}),
            Op::DiscoverAll => json!({}),
            Op::Log { lines, .. } => {
                let pod = self
                    .current(cleared)
                    .ok_or_else(|| simulate::not_found(request))?;
                let log = self.logs.get(pod.meta("name")).map_or("", String::as_str);
                let all: Vec<&str> = log.split_inclusive('\n').collect();
                all[all.len().saturating_sub(*lines as usize)..]
                    .concat()
                    .into()
            }
            Op::Review { .. } => json!({"status": {"allowed": true}}),
            Op::List { .. } if !self.knows_rbac && request.target.group() == kinds::RBAC => {
                let message = format!("cannot {request} without a cluster");
                let error = ApiError::new(reason::FORBIDDEN, message).detail("rbac", true);
                return Err(error.into());
            }
            Op::List { .. } => {
                let selected = self
                    .given
                    .iter()
                    .filter(|(identity, object)| overlay::is_selected(request, identity, object));
                let items: Vec<&Value> = selected.map(|(_, object)| object).collect();
                self.overlay.correct_page(request, json!({"items": items}))
            }
            _ => self
                .current(cleared)
                .ok_or_else(|| simulate::not_found(request))?,
        };
        Ok(Reply {
            created: false,
            object,
        })
    }

    async fn watch(&self, cleared: &Cleared<'_>, out: &mpsc::Sender<WatchEvent>) -> CallResult<()> {
        simulate::watch(self, cleared, out).await
    }

    fn known_resource(&self, target: &Target) -> Option<Resource> {
        let defined_by_case = || {
            self.given
                .values()
                .find_map(|object| Resource::defined_by(object, target.group(), &target.kind))
        };
        let known = Resource::built_in(&target.api_version, &target.kind)
            .or_else(|| self.overlay.defined_resource(target))
            .or_else(defined_by_case)
            .or_else(|| self.rules.proposes().then(|| Resource::likely(target)));
        Some(known.unwrap_or_else(|| Resource {
            plural: String::new(),
            namespaced: self.seems_namespaced(target),
        }))
    }

    async fn catalog(&self) -> Result<&Catalog> {
        Ok(&self.catalog)
    }

    async fn address(&self) -> Result<&str> {
        Ok("")
    }

    fn note_gone(&self, target: &Target) {
        self.overlay.note_gone(target);
    }

    fn preview(&self) -> Option<Preview> {
        Some(self.overlay.preview())
    }
}
