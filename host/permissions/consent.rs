//! Decides, before a plugin starts, whether it may.

use std::sync::Arc;

use serde_json::json;

use super::{Grants, Rules, describe};
use crate::{
    error::{Error, Result},
    plugin::Plugin,
    text::yaml,
};

/// Shows a person a question, and gives their answer.
pub(crate) type Prompt = Arc<dyn Fn(&str) -> bool + Send + Sync>;

/// Where consent comes from, besides a policy.
#[derive(Clone, Default)]
pub(crate) enum Consent {
    #[default]
    Withheld,
    Given,
    Ask(Prompt),
}

impl Consent {
    pub async fn obtain(&self, question: String) -> bool {
        match self.clone() {
            Self::Withheld => false,
            Self::Given => true,
            Self::Ask(prompt) => tokio::task::spawn_blocking(move || prompt(&question))
                .await
                .unwrap_or(false),
        }
    }

    pub async fn admit(&self, plugin: &Plugin, grants: &Grants, namespace: &str) -> Result<()> {
        let (name, asked) = (plugin.name(), &grants.asked);
        let rules_to_add = |missing: &Rules| {
            yaml::write(&json!({"allow": missing}))
                .trim_end()
                .to_owned()
        };
        if let Some(policy) = &grants.policy {
            let missing = asked.beyond(&policy.allow, &policy.deny);
            // With --trust the run starts, and the gate holds each call to the policy. No call shows the manager.
            if missing.is_empty()
                || (matches!(self, Self::Given) && missing.field_managers.is_empty())
            {
                return Ok(());
            }
            let denied = missing.beyond(&missing, &policy.deny);
            let error = Error::denied(format!("{name} asks for more than the policy allows"));
            return Err(match denied.is_empty() {
                true => error
                    .hint("to allow it, add this to the policy:")
                    .hint(rules_to_add(&missing)),
                false => error
                    .hint("the policy denies:")
                    .hint(describe::text(&denied)),
            });
        }
        let missing = asked.beyond(&harmless(namespace), &Rules::default());
        if plugin.is_bundled() || missing.is_empty() {
            return Ok(());
        }
        let request = format!(
            "{name} ({}) asks to:\n{}",
            plugin.digest(),
            describe::text(asked)
        );
        if self.obtain(format!("{request}\nRun it?")).await {
            return Ok(());
        }
        Err(Error::denied(format!("{name} needs your consent"))
            .hint(request)
            .hint("run again with --trust, or with a --policy that holds:")
            .hint(format!("formatVersion: 1\n{}", rules_to_add(asked))))
    }
}

/// What any plugin may do unasked.
fn harmless(namespace: &str) -> Rules {
    let anything_to = |group, kind| json!({"verbs": ["*"], "group": group, "kind": kind, "namespaces": [namespace]});
    let rules = json!({
        "kube": [anything_to("", "ConfigMap"), anything_to("", "Event"), anything_to("events.k8s.io", "Event")],
        "secret": [{"verbs": ["create", "metadata"], "namespaces": [namespace]}],
    });
    // The control plane takes its settings from ConfigMaps and Secrets in its own namespaces.
    if describe::is_system_namespace(namespace) {
        Rules::default()
    } else {
        serde_json::from_value(rules).unwrap_or_default()
    }
}
