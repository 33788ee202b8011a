//! A run's input, which may start from that of the release's last success.

use std::sync::Arc;

use serde_json::{Value, json};

use super::Run;
use crate::{
    action::{history::History, status::Found},
    base::error::{Error, Result},
    gate::{Endpoint, HostGate},
    plugin::{input::Prepared, permissions::template::Scope},
    release::{HelmRelease, Name, Record},
};

/// The input field in which a task takes the values of a Helm release that it adopts.
const VALUES: &str = "values";

impl Run {
    pub(super) async fn prepare_input(
        &self,
        endpoint: &Arc<Endpoint>,
        namespace: &str,
    ) -> Result<Prepared> {
        let schema = self.plugin.manifest().schema();
        if !self.options.reuse_input {
            return self.plugin.prepare(&self.input);
        }
        let scope = Scope {
            namespace,
            input: &self.input.merge(schema)?.full,
        };
        let name = Name::of_run(&self.plugin, self.options.name.as_deref(), &scope)?;
        let host = self.session.host_gate(endpoint, namespace)?;
        let found = Found {
            record: Record::read(&host, &name.name).await?,
            namespace: namespace.into(),
            name,
        };
        let mut earlier = self.earlier_input(&found).await?;
        if earlier.is_none() {
            earlier = self.input_from_helm(&host, &found.name).await?;
        }
        let Some(earlier) = earlier else {
            self.session.reporter.warn(format!(
                "the release {:?} has no successful run whose input could be reused",
                found.name.name
            ));
            return self.input.prepare(schema);
        };
        self.input.clone().over(earlier).prepare(schema)
    }

    async fn input_from_helm(&self, host: &HostGate, name: &Name) -> Result<Option<Value>> {
        let manifest = self.plugin.manifest();
        // Only a task that proposes is asked about the takeover before it can write.
        let takes_values =
            manifest.schema().field(VALUES).is_declared() && manifest.permissions.proposes();
        if !(self.options.apply.adopt && takes_values) {
            return Ok(None);
        }
        let helm = HelmRelease::read(host, &name.name).await?;
        Ok(helm.map(|helm| json!({VALUES: helm.values})))
    }

    /// The record has it, unless it is large or may be secret.
    async fn earlier_input(&self, found: &Found) -> Result<Option<Value>> {
        let Some(record) = &found.record else {
            return Ok(None);
        };
        let Some(success) = &record.last_success else {
            return Ok(None);
        };
        if success.input.is_some() {
            return Ok(success.input.clone());
        }
        if success.had_no_input() {
            return Ok(Some(json!({})));
        }
        if success.revision.is_none() {
            return Err(Error::usage(
                "the last input was too large to be recorded, or its run kept no history",
            )
            .hint("give it again, without --reuse-input"));
        }
        // Another plugin must not be handed what may be secret before its takeover is agreed to.
        if record.plugin.identity != self.plugin.identity() {
            return Err(Error::usage(format!(
                "the last input was for {}, so it cannot be reused",
                record.plugin.identity
            )));
        }
        let history = History::of(&self.session, found).await?;
        let revision = history.index.last_success().map(|last| last.number());
        let revision = history.revision(revision.or(success.revision))?;
        Ok(Some(history.contents(revision).await?.input))
    }
}
