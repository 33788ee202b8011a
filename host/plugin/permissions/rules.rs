//! A set of rules, as a manifest, a policy and a release record spell it.

use std::{borrow::Cow, collections::BTreeMap, sync::Arc};

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de::Error as _, ser::SerializeMap};
use serde_json::{Map, Value, json};

use super::{Rule, RuleKind};
use crate::{
    base::{
        error::{Error, Result},
        format::json,
    },
    k8s::access::{Access, Action, PlanVerb, fits},
};

const FIELD_MANAGERS: &str = "fieldManagers";

/// Rules, grouped by capability.
#[derive(Clone, Debug, Default)]
pub(crate) struct Rules {
    /// No list is empty.
    by_capability: BTreeMap<&'static str, Vec<Arc<dyn Rule>>>,
    /// The field manager to write as, in place of the release's own.
    pub field_managers: Vec<String>,
}

impl Rules {
    /// What any plugin may do unasked in an ordinary namespace.
    pub fn harmless(namespace: &str) -> Self {
        let mut rules = Self::default();
        for kind in RuleKind::all() {
            rules.add_all(kind.key, (kind.harmless)(namespace));
        }
        rules
    }

    /// The narrowest rule that allows a call.
    pub fn least_for(access: &Access<'_>) -> Self {
        let mut rules = Self::default();
        for kind in RuleKind::all() {
            rules.add_all(kind.key, (kind.least_for)(access));
        }
        rules
    }

    fn add_all(
        &mut self,
        capability: &'static str,
        rules: impl IntoIterator<Item = Arc<dyn Rule>>,
    ) {
        for rule in rules {
            self.by_capability.entry(capability).or_default().push(rule);
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = &dyn Rule> {
        self.by_capability.values().flatten().map(|rule| &**rule)
    }

    /// The same set, with each rule replaced by what `replace` gives for it.
    pub fn map<I>(&self, mut replace: impl FnMut(&Arc<dyn Rule>) -> I) -> Self
    where
        I: IntoIterator<Item = Arc<dyn Rule>>,
    {
        let mut mapped = Self {
            field_managers: self.field_managers.clone(),
            ..Self::default()
        };
        for (capability, rules) in &self.by_capability {
            mapped.add_all(capability, rules.iter().flat_map(&mut replace));
        }
        mapped
    }

    pub fn validate(&self) -> Result<()> {
        self.check_each(|rule| rule.validate())
    }

    /// Fails with which rule `check` refuses, and why.
    pub fn check_each(&self, check: impl Fn(&dyn Rule) -> Result<(), String>) -> Result<()> {
        for (capability, rules) in &self.by_capability {
            for (index, rule) in rules.iter().enumerate() {
                if let Err(problem) = check(&**rule) {
                    return Err(Error::usage(format!(
                        "{capability} rule {}: {problem}",
                        index + 1
                    )));
                }
            }
        }
        Ok(())
    }

    pub fn is_empty(&self) -> bool {
        self.by_capability.is_empty() && self.field_managers.is_empty()
    }

    pub fn writes(&self) -> bool {
        self.iter().any(Rule::writes)
    }

    pub fn allows(&self, access: &Access<'_>) -> bool {
        self.iter().any(|rule| rule.allows(access))
    }

    /// Whether they hold the rule `plan`.
    pub fn proposes(&self) -> bool {
        self.allows(&Access::bare(Action::Plan(PlanVerb::Propose)))
    }

    /// Whether they let a plugin write anything that it has not proposed.
    pub fn writes_unproposed(&self) -> bool {
        let proposal = Access::bare(Action::Plan(PlanVerb::Propose));
        self.iter()
            .any(|rule| rule.writes() && !rule.allows(&proposal))
    }

    pub fn forbids(&self, access: &Access<'_>) -> bool {
        self.iter().any(|rule| rule.forbids(access))
    }

    pub fn has_manager(&self, manager: &str) -> bool {
        self.field_managers
            .iter()
            .any(|pattern| fits(pattern, manager))
    }

    /// The part of these rules that `allow` does not cover, or that `deny` rules out wholly.
    pub fn beyond(&self, allow: &Self, deny: &Self) -> Self {
        let is_granted = |access: &Access<'_>| {
            let is_wholly_denied = deny
                .iter()
                .any(|rule| rule.forbids(access) && rule.reach().contains(access));
            allow.allows(access) && !is_wholly_denied
        };
        let mut missing = self.map(|rule| rule.beyond(&is_granted));
        missing
            .field_managers
            .retain(|manager| !allow.has_manager(manager) || deny.has_manager(manager));
        missing
    }

    /// Adds the rules that are not there yet.
    pub fn extend(&mut self, other: &Self) {
        for (capability, rules) in &other.by_capability {
            let known: Vec<Value> = self
                .by_capability
                .get(capability)
                .into_iter()
                .flatten()
                .map(|rule| json::value_of(&**rule))
                .collect();
            let missing = rules
                .iter()
                .filter(|rule| !known.contains(&json::value_of(&***rule)));
            self.add_all(capability, missing.cloned());
        }
        for manager in &other.field_managers {
            if !self.field_managers.contains(manager) {
                self.field_managers.push(manager.clone());
            }
        }
    }
}

impl PartialEq for Rules {
    fn eq(&self, other: &Self) -> bool {
        json::value_of(self) == json::value_of(other)
    }
}

impl Serialize for Rules {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(None)?;
        for (capability, rules) in &self.by_capability {
            let rules: Vec<&dyn Rule> = rules.iter().map(|rule| &**rule).collect();
            map.serialize_entry(capability, &rules)?;
        }
        if !self.field_managers.is_empty() {
            map.serialize_entry(FIELD_MANAGERS, &self.field_managers)?;
        }
        map.end()
    }
}

impl<'de> Deserialize<'de> for Rules {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let mut rules = Self::default();
        for (key, list) in Map::deserialize(deserializer)? {
            if key == FIELD_MANAGERS {
                rules.field_managers = serde_json::from_value(list).map_err(D::Error::custom)?;
            } else if let Some(kind) = RuleKind::all().find(|kind| kind.key == key) {
                rules.add_all(kind.key, (kind.parse)(list).map_err(D::Error::custom)?);
            } else {
                let mut known: Vec<&str> = RuleKind::all().map(|kind| kind.key).collect();
                known.sort_unstable();
                known.push(FIELD_MANAGERS);
                return Err(D::Error::custom(format!(
                    "unknown field `{key}`, expected one of `{}`",
                    known.join("`, `")
                )));
            }
        }
        Ok(rules)
    }
}

impl JsonSchema for Rules {
    fn schema_name() -> Cow<'static, str> {
        "Rules".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        let mut properties = json!({FIELD_MANAGERS: {
            "description": "The field manager to write as, in place of the release's own.",
            "type": "array",
            "items": {"type": "string"},
        }});
        for kind in RuleKind::all() {
            properties[kind.key] = (kind.schema)(generator).into();
            properties[kind.key]["description"] = kind.description.into();
        }
        json_schema!({
            "description": "Rules, grouped by capability.",
            "type": "object",
            "additionalProperties": false,
            "properties": properties,
        })
    }
}
