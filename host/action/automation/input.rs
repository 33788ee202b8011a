//! Puts an Automation's input together from its spec, and from ConfigMaps and Secrets.

use base64::{Engine, engine::general_purpose::STANDARD};
use serde_json::Value;

use super::resource::{AutomationSpec, InputKind, InputSource};
use crate::{
    base::{
        error::{Error, Result},
        format::{json, yaml},
        progress::Redactor,
        share::{self, Meter, Share},
    },
    gate::HostGate,
    k8s::{Request, Target},
    plugin::{Plugin, input::Input},
};

impl InputKind {
    pub fn target(self, name: &str) -> Target {
        Target::kind("v1", &format!("{self:?}"), None).named(name)
    }

    /// The value of a key in an object of this kind.
    pub fn value_in(self, object: &Value, key: &str) -> Option<Vec<u8>> {
        let encoded = match (self, object["data"][key].as_str()) {
            (Self::ConfigMap, Some(text)) => return Some(text.into()),
            (Self::ConfigMap, None) => object["binaryData"][key].as_str()?,
            (Self::Secret, encoded) => encoded?,
        };
        STANDARD.decode(encoded).ok()
    }

    fn missing(self, name: &str, key: &str) -> Error {
        Error::failed(format!(
            "there is no {self:?} {name:?} with the key {key:?}"
        ))
    }
}

/// Reads keys in the Automation's namespace, as whoever runs it.
pub(crate) struct Reader<'a> {
    pub gate: &'a HostGate,
    pub share: Option<Share>,
    /// Counts what has been read.
    pub meter: Meter,
}

impl Reader<'_> {
    async fn find(&self, kind: InputKind, name: &str, key: &str) -> Result<Option<Vec<u8>>> {
        let _turn = share::turn(self.share.as_ref()).await;
        if let Some(share) = &self.share {
            share.pace().await;
        }
        let found = self.gate.find(Request::get(kind.target(name))).await?;
        let value = found.and_then(|object| kind.value_in(&object, key));
        self.meter.add(value.as_ref().map_or(0, Vec::len))?;
        Ok(value)
    }

    pub async fn secret(&self, name: &str, key: &str) -> Result<Vec<u8>> {
        let found = self.find(InputKind::Secret, name, key).await?;
        found.ok_or_else(|| InputKind::Secret.missing(name, key))
    }

    /// What each of `inputFrom` holds now.
    pub async fn values(&self, spec: &AutomationSpec) -> Result<Vec<Option<Vec<u8>>>> {
        let mut values = Vec::new();
        for source in &spec.input_from {
            values.push(self.find(source.kind, &source.name, &source.key).await?);
        }
        Ok(values)
    }

    /// `values` are those that [`Reader::values`] gave.
    pub async fn assemble(
        &self,
        spec: &AutomationSpec,
        values: Vec<Option<Vec<u8>>>,
        plugin: &Plugin,
        redactor: &Redactor,
    ) -> Result<Assembled> {
        let mut assembled = Assembled::default();
        for (source, value) in spec.input_from.iter().zip(values) {
            let InputSource {
                kind, name, key, ..
            } = source;
            let Some(value) = value else {
                if source.optional {
                    continue;
                }
                return Err(kind.missing(name, key));
            };
            let added = self.add(&mut assembled, source, value, plugin, redactor);
            added.map_err(|error| error.within(format_args!("{key} of {kind:?} {name:?}")))?;
        }
        let inline = Input::new().value(Value::Object(spec.input.clone()));
        refuse_secret_fields(&inline, plugin)?;
        assembled.input = assembled.input.and(inline);
        for secret in &spec.secrets {
            let value = self.secret(&secret.name, &secret.key).await?;
            assembled.input = assembled.input.secret(&secret.path, value);
        }
        Ok(assembled)
    }

    fn add(
        &self,
        assembled: &mut Assembled,
        source: &InputSource,
        value: Vec<u8>,
        plugin: &Plugin,
        redactor: &Redactor,
    ) -> Result<()> {
        let part = match &source.path {
            Some(path) => Input::new().file(path, value),
            None => {
                let document = yaml::parse(&value)?;
                self.meter
                    .add(json::footprint(document.to_string().as_bytes()))?;
                Input::new().document_under(source.under.as_deref(), document)?
            }
        };
        if source.kind == InputKind::ConfigMap {
            refuse_secret_fields(&part, plugin)?;
        } else {
            let plain = part.plain_values(plugin.manifest().schema())?;
            if !plain.is_empty() {
                // Only a task that proposes has its input stored in Secrets alone. The field is not
                // named, as its name comes from the Secret too.
                if !plugin.manifest().permissions.proposes() {
                    return Err(Error::usage(
                        "it sets an input that is no secret field, so the release's record would \
                         show it",
                    ));
                }
                assembled.revealed.push(source.name.clone());
            }
            for text in plain.iter().filter_map(Value::as_str) {
                redactor.learn(text.as_bytes());
            }
        }
        assembled.input = std::mem::take(&mut assembled.input).and(part);
        Ok(())
    }
}

#[derive(Default)]
pub(crate) struct Assembled {
    pub input: Input,
    /// The Secrets whose values the plugin gets as they are, and not as handles.
    pub revealed: Vec<String>,
}

fn refuse_secret_fields(input: &Input, plugin: &Plugin) -> Result<()> {
    let merged = input.merge(plugin.manifest().schema())?;
    match merged.secrets.iter().find(|(_, value)| value.is_some()) {
        Some((pointer, _)) => Err(Error::usage(format!(
            "input {} is secret, so it must come from a Secret, by spec.secrets",
            json::dotted(pointer)
        ))),
        None => Ok(()),
    }
}
