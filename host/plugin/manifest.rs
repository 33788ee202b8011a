//! What a plugin says about itself.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::{
    base::{
        error::{Error, Result},
        format::yaml,
    },
    k8s::names,
    plugin::{
        input::Schema,
        permissions::{Rules, template},
    },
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
        let document =
            yaml::parse_own_format(bytes).map_err(|error| error.within("bad manifest"))?;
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
        if !names::is_dns_label(&self.name) {
            return Err(Error::usage(
                "its name must be lower-case letters, digits and `-`",
            ));
        }
        if !is_word(&self.version, 64) {
            return Err(Error::usage("its version must be one short word"));
        }
        if !self
            .default_namespace
            .as_deref()
            .is_none_or(names::is_dns_label)
        {
            return Err(Error::usage("defaultNamespace is not a valid name"));
        }
        self.permissions.validate()?;
        self.permissions
            .check_each(|rule| rule.validate_for_manifest())?;
        self.validate_field_manager()?;
        self.schema().check_usable()?;
        for rule in self.permissions.iter() {
            let reach = rule.reach();
            for entry in reach.namespaces.into_iter().chain(reach.names).flatten() {
                self.validate_references(entry)?;
            }
        }
        match &self.release_name {
            Some(template) => self.validate_references(template),
            None => Ok(()),
        }
    }

    fn validate_field_manager(&self) -> Result<()> {
        match self.permissions.field_managers.as_slice() {
            [] => Ok(()),
            [manager]
                if is_word(manager, 128)
                    && !manager.contains('*')
                    && !manager.starts_with("kubehost") =>
            {
                Ok(())
            }
            [_] => Err(Error::usage(
                "its field manager must be one word that does not start with `kubehost`",
            )),
            _ => Err(Error::usage("it may ask for one field manager only")),
        }
    }

    fn validate_references(&self, template: &str) -> Result<()> {
        for path in template::input_paths(template).map_err(Error::usage)? {
            let field = path
                .split('.')
                .fold(self.schema(), |schema, key| schema.field(key));
            if !field.is_declared() || field.is_secret() {
                return Err(Error::usage(format!(
                    "{template:?} refers to an input that is undeclared or secret"
                )));
            }
        }
        Ok(())
    }
}

fn is_word(text: &str, longest: usize) -> bool {
    (1..=longest).contains(&text.len()) && text.bytes().all(|byte| byte.is_ascii_graphic())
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
