//! Runs a plugin against a case, with no cluster.

use std::sync::Arc;

use serde_json::{Value, json};

use super::{Case, Exchange, Tape};
use crate::{
    capability::{Capabilities, Surroundings},
    disk_cache::DiskCache,
    error::{Error, Fault, Result},
    gate::{self, Pretence},
    input::Input,
    limits::Limits,
    permissions::{Grants, template::Scope},
    plugin::{Plugin, World},
    release::{Name, Release, Terms},
    sandbox::{Call, Export, Host, Purpose, Returned},
    text::{diff, json},
};

impl Case {
    /// Fails with the first difference.
    pub async fn check(&self, host: &Host, plugin: &Plugin) -> Result<()> {
        let tape = Arc::new(self.calls.clone().map_or_else(Tape::default, |calls| {
            Tape::replaying(calls, self.wasi.clone().unwrap_or_default())
        }));
        let result = self.play(host, plugin, tape.clone()).await;
        let (calls, expect) = (tape.contents().0, &self.expect);
        let differs = |what: &str, expected: &Value, actual: &Value| {
            Err(Error::failed(format!("{what} differs")).hint(diff::unified(
                ("expected", Some(expected)),
                ("actual", Some(actual)),
            )))
        };
        // A recording must match exactly. A case by hand names only the fields that it cares about.
        let fits = |actual: &Value, expected: &Value| {
            if self.calls.is_some() {
                actual == expected
            } else {
                json::contains(actual, expected)
            }
        };
        match (result, &expect.error) {
            (Err(error), Some(text)) if error.message().contains(text) => {}
            (Err(error), Some(text)) => {
                return Err(error.hint(format!("the case expects an error that says: {text}")));
            }
            (Err(error), None) => return Err(error),
            (Ok(_), Some(text)) => {
                return Err(Error::failed(format!(
                    "the plugin succeeded; the case expects an error that says: {text}"
                )));
            }
            (Ok(Returned { output, files }), None) => {
                if let Some(expected) = expect
                    .output
                    .as_ref()
                    .filter(|expected| !fits(&output, expected))
                {
                    return differs("the output", expected, &output);
                }
                let files: Value = files
                    .into_iter()
                    .map(|(path, bytes)| (path, String::from_utf8_lossy(&bytes).into_owned()))
                    .collect();
                if let Some(expected) = expect
                    .files
                    .as_ref()
                    .map(json::value_of)
                    .filter(|expected| !fits(&files, expected))
                {
                    return differs("a file", &expected, &files);
                }
            }
        }
        if let (Some(_), Some(next)) = (&self.calls, calls.first()) {
            return Err(Error::failed(format!(
                "the plugin ended before the recorded call {} {}",
                next.call, next.arguments
            )));
        }
        let Some(expected) = &expect.writes else {
            return Ok(());
        };
        let made: Vec<Value> = self
            .calls
            .as_ref()
            .unwrap_or(&calls)
            .iter()
            .flat_map(Exchange::writes)
            .collect();
        let at = |writes: &[Value], index: usize| writes.get(index).cloned().unwrap_or_default();
        match (0..made.len().max(expected.len()))
            .find(|index| !json::contains(&at(&made, *index), &at(expected, *index)))
        {
            Some(index) => differs(
                &format!("write {}", index + 1),
                &at(expected, index),
                &at(&made, index),
            ),
            None => Ok(()),
        }
    }

    async fn play(&self, host: &Host, plugin: &Plugin, tape: Arc<Tape>) -> Result<Returned> {
        let (manifest, limits) = (plugin.manifest(), Limits::default());
        let input = Input::new()
            .value(if self.input.is_null() {
                json!({})
            } else {
                self.input.clone()
            })
            .prepare(manifest.schema())?;
        let namespace = self
            .namespace
            .as_deref()
            .or(manifest.default_namespace.as_deref())
            .unwrap_or("default");
        let asked = Scope {
            namespace,
            input: &input.full,
        }
        .substitute(&manifest.permissions)?;
        let export = match (plugin.world(), &self.key) {
            (World::Controller, Some(key)) => Export::Reconcile { key },
            (World::Task { .. }, None) => Export::Run,
            _ => {
                return Err(Error::usage(
                    "a case for a controller needs a `key`, and one for a task takes none",
                ));
            }
        };
        let gates = gate::open(gate::Setup {
            plugin: plugin.name().into(),
            namespace: namespace.into(),
            grants: Grants {
                asked,
                ..Grants::default()
            },
            pretence: Some(Pretence::of(self.objects.clone())),
            ..gate::Setup::default()
        });
        let terms = Terms::viewing(Name::new(plugin.name().into(), None)?);
        let release = self
            .key
            .is_none()
            .then(|| Arc::new(Release::new(&gates, terms)));
        let around = Surroundings {
            release,
            cache: None,
            secrets: input.secrets,
            force_conflicts: false,
            receipts: DiskCache::none(),
        };
        let call = Call {
            export,
            input: &input.full.to_string(),
            capabilities: Capabilities::new(gates.plugin, around.into()),
            tape: Some(tape),
        };
        host.load(plugin, Purpose::FewCalls, &limits)
            .await?
            .call(call)
            .await
            .map_err(|fault: Fault| fault.into())
    }
}
