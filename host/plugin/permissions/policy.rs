//! The policy file: what the person who runs a plugin allows.

use std::{collections::BTreeMap, path::Path};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{PolicyRules, Rules, ceiling::Ceiling, template::Scope};
use crate::{
    base::{
        error::{Error, Result},
        format::{digest, json, yaml},
        limits::Limits,
    },
    plugin::Plugin,
};

const FORMAT: u64 = 1;

/// A kubehost policy. It denies whatever it does not allow.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
#[schemars(title = "kubehost policy")]
struct Document {
    /// The version of this format.
    #[schemars(range(min = 1, max = 1))]
    format_version: u64,
    /// With it, only components with one of these digests (`sha256:...`) may run.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    digests: Option<Vec<String>>,
    /// Public keys in PEM. With any, a plugin that is not bundled must come from a registry, signed
    /// by one of them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    keys: Vec<String>,
    /// What plugins may do.
    #[serde(default)]
    allow: Rules,
    /// What plugins may not do, even if it is allowed.
    #[serde(default, skip_serializing_if = "Rules::is_empty")]
    deny: Rules,
    /// The most that the objects which plugins write may be able to do. What it does not mention is
    /// denied. Without it there is no ceiling.
    #[serde(
        default,
        skip_serializing_if = "Option::is_none",
        deserialize_with = "even_if_empty"
    )]
    powers: Option<Ceiling>,
    /// Whether a plugin that asks for more than this allows may start all the same, with each of
    /// its calls held to this.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    narrow: bool,
    /// Limits by name. They replace the defaults, and a flag can only lower them.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    #[schemars(schema_with = "limits_schema")]
    limits: BTreeMap<String, Value>,
}

/// `powers:` with nothing under it is the lowest ceiling, and must not be read as none.
fn even_if_empty<'de, D: serde::Deserializer<'de>>(
    deserializer: D,
) -> Result<Option<Ceiling>, D::Error> {
    Ok(Some(Option::deserialize(deserializer)?.unwrap_or_default()))
}

fn limits_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
    let names: Vec<_> = crate::base::limits::Limit::names().collect();
    schemars::json_schema!({
        "type": "object",
        "propertyNames": {"enum": names},
        "additionalProperties": {"type": ["string", "integer"]},
    })
}

/// What plugins may do, and how much they may use.
#[derive(Clone, Debug)]
pub struct Policy {
    document: Document,
    limits: Limits,
    warnings: Vec<String>,
}

impl Policy {
    /// Reads a policy from YAML or JSON.
    ///
    /// # Errors
    /// If the document is malformed, has an unknown key, or is of a newer format.
    pub fn parse(bytes: &[u8]) -> Result<Self> {
        let mut document: Document =
            yaml::versioned(yaml::parse_own_format(bytes)?, "policy", FORMAT)?;
        document
            .allow
            .validate()
            .map_err(|error| error.within("allow"))?;
        document
            .deny
            .validate()
            .map_err(|error| error.within("deny"))?;
        if let Some(bad) = document
            .digests
            .iter()
            .flatten()
            .find(|entry| digest::hex_part(entry).is_none())
        {
            return Err(Error::usage(format!(
                "digests: {bad:?} is not `sha256:` and 64 hex digits"
            )));
        }
        for key in &document.keys {
            crate::plugin::registry::PublicKey::parse(key).map_err(|error| error.within("keys"))?;
        }
        if let Some(ceiling) = &document.powers {
            ceiling
                .validate()
                .map_err(|problem| Error::usage(problem).within("powers"))?;
        }
        // A slip in an allow rule shows as a denial. One in a deny rule would never show.
        let mut warnings = Vec::new();
        document.deny = document.deny.map(|rule| {
            let Some((meant, warning)) = rule.as_denial() else {
                return Some(rule.clone());
            };
            warnings.push(warning);
            Some(meant)
        });
        Ok(Self {
            limits: Limits::from_document(&document.limits)?,
            document,
            warnings,
        })
    }

    pub(crate) fn read(path: &Path) -> Result<Self> {
        Self::parse(&yaml::read_file(path)?).map_err(|error| error.within(path.display()))
    }

    /// The document that allows this plugin and nothing else.
    pub(crate) fn exactly(plugin: &Plugin) -> impl Serialize {
        let digests = Some(vec![plugin.digest().into()]);
        let allow = plugin.manifest().permissions.clone();
        Document {
            format_version: FORMAT,
            digests,
            allow,
            ..Document::default()
        }
    }

    /// The document that allows these rules, under this ceiling.
    pub(crate) fn allowing(allow: Rules, powers: Ceiling) -> impl Serialize {
        Document {
            format_version: FORMAT,
            allow,
            powers: Some(powers),
            ..Document::default()
        }
    }

    pub(crate) fn schema() -> Value {
        json::value_of(schemars::schema_for!(Document))
    }

    pub(crate) fn limits(&self) -> &Limits {
        &self.limits
    }

    pub(crate) fn warnings(&self) -> &[String] {
        &self.warnings
    }

    pub(crate) fn keys(&self) -> &[String] {
        &self.document.keys
    }

    /// Refuses a plugin that is not pinned or not signed as the policy demands.
    pub(crate) fn admit(&self, plugin: &Plugin) -> Result<()> {
        let is_pinned = self
            .document
            .digests
            .as_ref()
            .is_none_or(|digests| digests.iter().any(|digest| digest == plugin.digest()));
        if !is_pinned && !self.pins_earlier_build(plugin) {
            return Err(Error::denied(format!(
                "the policy does not list this build of {}",
                plugin.name()
            ))
            .hint(format!(
                "to allow it, add {} to its digests",
                plugin.digest()
            )));
        }
        if !self.keys().is_empty()
            && !plugin.is_bundled()
            && !self.keys().iter().any(|key| plugin.is_signed_by(key))
        {
            return Err(Error::denied(format!(
                "{} is not signed by any of the policy's keys",
                plugin.name()
            ))
            .hint("only a plugin from a registry (oci://) can carry a signature"));
        }
        Ok(())
    }

    /// Whether it pins a released build of this bundled plugin, and not the plugin itself.
    fn pins_earlier_build(&self, plugin: &Plugin) -> bool {
        let pins = self.document.digests.as_deref().unwrap_or_default();
        pins.iter().any(|digest| plugin.succeeds(digest))
            && !pins.iter().any(|digest| digest == plugin.digest())
    }

    /// Its rules for one run. Today's build of a bundled plugin may ask for more than the build
    /// that the policy was written for, and is then narrowed.
    pub(crate) fn rules(&self, plugin: Option<&Plugin>, scope: &Scope<'_>) -> Result<PolicyRules> {
        Ok(PolicyRules {
            allow: scope.substitute(&self.document.allow)?,
            deny: scope.substitute(&self.document.deny)?,
            narrows: self.document.narrow
                || plugin.is_some_and(|plugin| self.pins_earlier_build(plugin)),
            powers: self.document.powers.clone(),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_slip_in_a_policy_is_an_error_that_names_it() {
        for (text, cause) in [
            ("allow: {}", "formatVersion"),
            ("formatVersion: 2\nfuture: 1", "upgrade the host"),
            ("formatVersion: 1\ndenny: {}", "denny"),
            (
                "formatVersion: 1\ndeny: {kube: [{verbs: [get], kind: Pod, namespace: [a]}]}",
                "namespace",
            ),
            (
                "formatVersion: 1\ndeny: {kube: [{verbs: [get], kind: pods}]}",
                "not a kind",
            ),
            (
                "formatVersion: 1\ndeny: {kube: [{verbs: [get], kind: Secret}]}",
                "`secret` rules",
            ),
            (
                "formatVersion: 1\nlimits: {memroy: 1Mi}",
                "did you mean \"memory\"",
            ),
            ("formatVersion: 1\ndigests: [abc]", "sha256"),
        ] {
            let message = Policy::parse(text.as_bytes()).unwrap_err().to_string();
            assert!(message.contains(cause), "{message}");
        }
    }

    #[test]
    fn the_published_schema_is_the_one_that_the_host_reads_by() {
        let published = std::fs::read(concat!(
            env!("CARGO_MANIFEST_DIR"),
            "/docs/policy.schema.json"
        ))
        .unwrap();
        assert_eq!(
            yaml::parse(&published).unwrap(),
            Policy::schema(),
            "write it anew with `host schema policy`"
        );
    }
}
