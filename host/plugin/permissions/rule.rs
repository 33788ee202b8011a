//! What each capability's rules must be able to say, and how they make themselves known.
//!
//! The rules themselves lie beside their capability, in `runtime/capability/NAME/rules.rs`.

use std::{fmt::Debug, sync::Arc};

use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::{describe::Statement, rbac::Roles};
use crate::k8s::access::{Access, Reach};

/// One entry of a manifest's `permissions`, or of a policy's `allow` or `deny`.
pub(crate) trait Rule: erased_serde::Serialize + Debug + Send + Sync {
    /// Fails with what is wrong with it.
    fn validate(&self) -> Result<(), String>;

    /// What a manifest must say beyond that.
    fn validate_for_manifest(&self) -> Result<(), String> {
        Ok(())
    }

    /// Whether it covers all that the call could do.
    fn allows(&self, access: &Access<'_>) -> bool;

    /// The slip that keeps it from allowing a call which it seems to be meant for.
    fn near_miss(&self, _access: &Access<'_>) -> Option<String> {
        None
    }

    /// Whether, as a deny rule, it stands against anything that the call could do.
    fn forbids(&self, access: &Access<'_>) -> bool;

    /// As a deny rule that names nothing as it stands: what it is taken to mean, and a warning.
    fn as_denial(&self) -> Option<(Arc<dyn Rule>, String)> {
        None
    }

    /// The part of it that is not granted, if there is any.
    fn beyond(&self, is_granted: &dyn Fn(&Access<'_>) -> bool) -> Option<Arc<dyn Rule>>;

    /// Whether it can change the cluster, so that a run needs its Lease.
    fn writes(&self) -> bool;

    fn reach(&self) -> Reach<'_>;

    /// The same rule for other namespaces and names.
    fn with_reach(
        &self,
        namespaces: Option<Vec<String>>,
        names: Option<Vec<String>>,
    ) -> Arc<dyn Rule>;

    /// It in plain words.
    fn describe(&self) -> Statement;

    /// Adds what RBAC must allow for it to work.
    fn add_roles(&self, roles: &mut Roles);
}

erased_serde::serialize_trait_object!(Rule);

/// The type of one capability's rules.
pub(crate) trait RuleType: Rule + DeserializeOwned + JsonSchema + 'static {
    /// The key that they stand under.
    const KEY: &'static str;
    /// What the JSON Schema says of that key.
    const DESCRIPTION: &'static str;

    /// What any plugin may do unasked, in a run namespace that is not a sensitive one.
    fn harmless(namespace: &str) -> Vec<Self>;

    /// The narrowest rule that allows a call, if that call goes under this capability.
    fn least_for(_access: &Access<'_>) -> Option<Self> {
        None
    }
}

type RuleList = Vec<Arc<dyn Rule>>;

/// A [`RuleType`] as a value. A capability hands one to `inventory::submit!`.
pub(crate) struct RuleKind {
    pub(super) key: &'static str,
    pub(super) description: &'static str,
    pub(super) parse: fn(Value) -> serde_json::Result<RuleList>,
    pub(super) harmless: fn(&str) -> RuleList,
    pub(super) least_for: fn(&Access<'_>) -> RuleList,
    pub(super) schema: fn(&mut SchemaGenerator) -> Schema,
}

inventory::collect!(RuleKind);

impl RuleKind {
    pub const fn of<T: RuleType>() -> Self {
        Self {
            key: T::KEY,
            description: T::DESCRIPTION,
            parse: |list| serde_json::from_value::<Vec<T>>(list).map(erased),
            harmless: |namespace| erased(T::harmless(namespace)),
            least_for: |access| erased(Vec::from_iter(T::least_for(access))),
            schema: SchemaGenerator::subschema_for::<Vec<T>>,
        }
    }

    pub(super) fn all() -> impl Iterator<Item = &'static Self> {
        inventory::iter::<Self>.into_iter()
    }
}

fn erased<T: RuleType>(rules: Vec<T>) -> RuleList {
    rules
        .into_iter()
        .map(|rule| Arc::new(rule) as Arc<dyn Rule>)
        .collect()
}
