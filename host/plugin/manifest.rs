//! What a plugin says about itself.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::{
    error::{Error, Result},
    input::Schema,
    permissions::{Rules, template},
    text::{names, yaml},
};

const FORMAT: u64 = 1;
const MAX_BYTES: usize = 1 << 20;

/// The manifest of a kubehost plugin.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
#[schemars(title = "kubehost plugin manifest")]
pub(crate) struct Manifest {
    /// The version of this format.
    #[schemars(range(min = 1, max = 1))]
    pub format_version: u64,
    /// Lower-case letters, digits and `-`.
    pub name: String,
    pub version: String,
    #[serde(default)]
    pub description: String,
    /// The run's namespace unless `-n` is given. Without it, that of the kubeconfig's context.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub default_namespace: Option<String>,
    /// Derives the release's name from the input, as in `${input.id}`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub release_name: Option<String>,
    /// A JSON Schema for the input. `"x-kubehost-secret": true` marks a field as secret.
    #[serde(default = "no_input")]
    pub input: Value,
    #[serde(default)]
    pub permissions: Rules,
}

fn no_input() -> Value {
    json!({"type": "object", "additionalProperties": false})
}

impl Manifest {
    pub fn parse(bytes: &[u8]) -> Result<Self> {
        if bytes.len() > MAX_BYTES {
            return Err(Error::usage("the manifest is larger than 1 MiB"));
        }
        let document = yaml::parse(bytes).map_err(|error| error.within("bad manifest"))?;
        let manifest: Self = yaml::versioned(document, "manifest", FORMAT)?;
        manifest
            .validate()
            .map_err(|error| error.within("bad manifest"))?;
        Ok(manifest)
    }

    pub fn schema(&self) -> Schema<'_> {
        Schema(&self.input)
    }

    fn validate(&self) -> Result<()> {
        let demand = |holds: bool, problem: &str| {
            if holds {
                Ok(())
            } else {
                Err(Error::usage(problem))
            }
        };
        let (rules, is_plain) = (&self.permissions, |text: &str| {
            text.bytes().all(|byte| byte.is_ascii_graphic())
        });
        demand(
            names::is_dns_label(&self.name),
            "its name must be lower-case letters, digits and `-`",
        )?;
        demand(
            (1..=64).contains(&self.version.len()) && is_plain(&self.version),
            "its version must be one short word",
        )?;
        demand(
            self.default_namespace
                .as_deref()
                .is_none_or(names::is_dns_label),
            "defaultNamespace is not a valid name",
        )?;
        rules.validate()?;
        demand(
            rules
                .kube
                .iter()
                .all(|rule| rule.kind == "*" || rule.plural.is_some()),
            "each kube rule needs its kind's plural",
        )?;
        demand(
            rules.field_managers.len() <= 1,
            "it may ask for one field manager only",
        )?;
        for manager in &rules.field_managers {
            let valid =
                (1..=128).contains(&manager.len()) && is_plain(manager) && !manager.contains('*');
            demand(
                valid && !manager.starts_with("kubehost"),
                "its field manager must be one word that does not start with `kubehost`",
            )?;
        }
        self.schema().check_usable()?;

        let kube = rules
            .kube
            .iter()
            .flat_map(|rule| [&rule.namespaces, &rule.names]);
        let lists = kube.chain(
            rules
                .secret
                .iter()
                .flat_map(|rule| [&rule.namespaces, &rule.names]),
        );
        for entry in lists.flatten().flatten().chain(&self.release_name) {
            for path in template::input_paths(entry).map_err(Error::usage)? {
                let field = path
                    .split('.')
                    .fold(self.schema(), |schema, key| schema.field(key));
                demand(
                    field.is_declared() && !field.is_secret(),
                    &format!("{entry:?} refers to an input that is undeclared or secret"),
                )?;
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_manifest_that_could_mislead_is_refused() {
        for (rest, cause) in [
            ("permissions: {kube: [{verbs: [get], kind: Pod}]}", "plural"),
            (
                "permissions: {kube: [{verbs: [create], kind: Pod, plural: pods, subresource: exec}]}",
                "subresource",
            ),
            (
                "permissions: {kube: [{verbs: [get], kind: Thing, plural: secrets}]}",
                "`secret` rules",
            ),
            (
                "permissions: {secret: [{verbs: [use], names: ['${input.typo}']}]}",
                "undeclared",
            ),
            ("permissions: {network: []}", "network"),
            (
                "permissions: {fieldManagers: [kubehost/a/b]}",
                "field manager",
            ),
            (
                "input: {anyOf: [{properties: {a: {x-kubehost-secret: true}}}]}",
                "x-kubehost-secret",
            ),
            ("input: {$ref: '#'}", "$ref"),
        ] {
            let text = format!("formatVersion: 1\nname: a\nversion: '1'\n{rest}");
            let message = Manifest::parse(text.as_bytes()).unwrap_err().to_string();
            assert!(message.contains(cause), "{message}");
        }
    }
}
