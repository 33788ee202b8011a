//! Acts for one Automation: as its service account, under the first policy that allows all of it.

use std::sync::Arc;

use k8s_openapi::api::core::v1::Secret;
use serde::Deserialize;
use serde_json::Value;
use tokio_util::sync::CancellationToken;

use super::{
    Server,
    automation::{Spec, Summary, footprint, metadata_of},
    decide::Desired,
    policy::TenantPolicy,
    resources::{self, AutomationSpec},
    wording,
};
use crate::{
    action::{
        Run, RunOptions, Session, Tenancy,
        status::Found,
        uninstall::{Uninstall, UninstallOptions},
    },
    base::{
        deadline::Deadline,
        error::{Error, ErrorKind, Result},
        format::json,
        progress::Reporter,
        share::{self, Charge, Share},
    },
    gate::{self, HostGate, RunContext},
    k8s::Request,
    plugin::{
        Plugin, World,
        input::Input,
        permissions::consent::Consent,
        registry::{self, PublicKey},
    },
    release::{Name, Record, record::Installer},
};

pub(super) struct Tenant<'a> {
    server: &'a Server,
    desired: &'a Desired,
    spec: AutomationSpec,
    /// For the spec, which may wait long for its turn.
    _charge: Charge,
    /// Its deadline runs from the moment that the tenant was made, through every phase.
    session: Session,
    /// For what the host reads on the tenant's behalf.
    gate: HostGate,
}

/// A run that a policy allows.
pub(super) struct Admitted {
    pub run: Run,
    pub policy: Arc<TenantPolicy>,
    /// For what the run holds from its start: its component, its input and its secrets.
    pub charge: Charge,
}

/// The spec of this very generation. One that was too large to keep is read again.
async fn spec_of(server: &Server, automation: &Summary, stop: &CancellationToken) -> Result<Spec> {
    if let Some(kept) = &automation.spec {
        return Spec::check(kept.clone());
    }
    if let Some(object) = server.send(Request::get(automation.target())).await? {
        let metadata = metadata_of(&object);
        if metadata.uid.as_ref() == Some(&automation.uid)
            && metadata.generation == automation.generation
        {
            return Spec::parse(&object);
        }
    }
    // It has changed or gone, which the watch is about to tell.
    stop.cancelled().await;
    Err(Error::interrupted())
}

impl<'a> Tenant<'a> {
    pub async fn new(
        server: &'a Server,
        desired: &'a Desired,
        reporter: Reporter,
        stop: CancellationToken,
    ) -> Result<Self> {
        let namespace = &desired.automation.namespace;
        let Spec {
            fields: spec,
            timeout,
        } = spec_of(server, &desired.automation, &stop).await?;
        let share = server.pool.share(namespace, desired.widest_allowance());
        let charge = Charge::of(Some(&share), footprint(&spec))?;
        let user = format!(
            "system:serviceaccount:{namespace}:{}",
            spec.service_account_name
        );
        let endpoint = server.endpoint.impersonating(&user).await?;
        let mut session = Session {
            namespace: Some(namespace.clone()),
            reporter,
            deadline: Deadline::starting_now(timeout, stop),
            ..server.session.clone()
        };
        session.connection.preset = Some(endpoint.clone());
        let context = RunContext {
            namespace: namespace.clone(),
            ..RunContext::default()
        };
        let gate = gate::open(gate::live(endpoint), context).host();
        Ok(Self {
            server,
            desired,
            spec,
            _charge: charge,
            session,
            gate,
        })
    }

    pub async fn admit(self) -> Result<Admitted> {
        self.session
            .bounded(self.first_allowed(|policy| self.admit_under(policy)))
            .await
    }

    /// That of the release with the Automation's name.
    pub async fn record(&self) -> Result<Option<Record>> {
        self.session
            .bounded(Record::read(&self.gate, &self.desired.automation.name))
            .await
    }

    pub async fn uninstall(&self, record: &Record) -> Result<()> {
        self.first_allowed(|policy| self.uninstall_under(policy, record))
            .await
    }

    /// Tries each policy in turn.
    async fn first_allowed<T, F>(&self, attempt: impl Fn(Arc<TenantPolicy>) -> F) -> Result<T>
    where
        F: Future<Output = Result<T>>,
    {
        if self.desired.policies.is_empty() {
            return Err(Error::denied("no AutomationPolicy selects this namespace"));
        }
        let mut refusal = Error::denied("no AutomationPolicy allows this");
        for policy in &self.desired.policies {
            match attempt(policy.clone()).await {
                Err(error) if error.kind() == ErrorKind::Denied => {
                    let why = error.worded(wording::as_fields);
                    refusal = refusal.hint(format!("{}: {why}", policy.name));
                }
                outcome => return outcome,
            }
        }
        Err(refusal)
    }

    async fn admit_under(&self, policy: Arc<TenantPolicy>) -> Result<Admitted> {
        let automation = &self.desired.automation;
        let plugin = self.plugin(&self.spec.plugin, &policy).await?;
        let mut input = Input::new().value(Value::Object(self.spec.input.clone()));
        let inline = input.merge(plugin.manifest().schema())?;
        if let Some((pointer, _)) = inline.secrets.iter().find(|(_, value)| value.is_some()) {
            return Err(Error::usage(format!(
                "input {} is secret, so it must come from a Secret, by spec.secrets",
                json::dotted(pointer)
            )));
        }
        let mut held = plugin.heap_bytes() + footprint(&inline.full);
        let mut charge = Charge::of(Some(&self.share(&policy)), held)?;
        for secret in &self.spec.secrets {
            let value = self.secret(&secret.name, &secret.key, &policy).await?;
            held += value.len();
            charge.set(held)?;
            input = input.secret(&secret.path, value);
        }
        let options = RunOptions {
            name: Some(automation.name.clone()),
            prune: self.spec.prune && plugin.world() != World::Controller,
            force_conflicts: self.spec.force_conflicts,
            installer: Installer::Automation(automation.uid.clone()),
            ..RunOptions::default()
        };
        let mut run = Run {
            plugin,
            input,
            session: self.session_under(&policy),
            options,
        };
        run.check_policy(&automation.namespace).await?;
        // Whoever may edit the Automation may also change its plugin.
        run.session.guard.consent = Consent::Given;
        Ok(Admitted {
            run,
            policy,
            charge,
        })
    }

    async fn uninstall_under(&self, policy: Arc<TenantPolicy>, record: &Record) -> Result<()> {
        let automation = &self.desired.automation;
        policy.check_account(&self.spec.service_account_name)?;
        let source = &record.plugin.source;
        let plugin = if !record.plugin.uninstalls {
            None
        } else if source.starts_with(registry::SCHEME) {
            Some(self.session.bounded(self.plugin(source, &policy)).await?)
        } else {
            // The record has a bundled plugin's name even if the policy listed only the mirror that
            // it came from.
            Some(Plugin::bundled(source)?)
        };
        let found = Found {
            name: Name::new(automation.name.clone(), None)?,
            namespace: automation.namespace.clone(),
            record: Some(record.clone()),
        };
        let session = self.session_under(&policy);
        let options = UninstallOptions {
            installer: Installer::Automation(automation.uid.clone()),
            ..UninstallOptions::default()
        };
        let uninstall = Uninstall::new(&session, found, plugin, options).await;
        uninstall.execute(|_| std::future::ready(Ok(()))).await
    }

    /// It is pulled with this tenant's credentials alone, and never cached, so that no other can
    /// get it or learn of it.
    async fn plugin(&self, source: &str, policy: &TenantPolicy) -> Result<Plugin> {
        policy.check_account(&self.spec.service_account_name)?;
        if !source.starts_with(registry::SCHEME) {
            policy.check_source(source)?;
            return Plugin::bundled(source);
        }
        let reference = registry::parse_reference(source)?;
        let host = reference.registry();
        policy.check_source(&format!(
            "{}{host}/{}",
            registry::SCHEME,
            reference.repository()
        ))?;
        let docker_config = match &self.spec.pull_secret_name {
            Some(name) => self.secret(name, ".dockerconfigjson", policy).await?,
            None => Vec::new(),
        };
        let mut keys = Vec::new();
        for pem in policy.policy.keys() {
            keys.push(PublicKey::parse(pem)?);
        }
        let registry = self.server.registry.for_tenant(&docker_config)?;
        let _turn = share::turn(Some(&self.share(policy))).await;
        registry
            .pull(source, &keys, &self.session_under(policy).limits())
            .await
    }

    async fn secret(&self, name: &str, key: &str, policy: &TenantPolicy) -> Result<Vec<u8>> {
        let share = self.share(policy);
        let _turn = share::turn(Some(&share)).await;
        share.pace().await;
        let found = self
            .gate
            .find(Request::get(resources::target::<Secret>(None).named(name)))
            .await?;
        // The parser's message may quote the data.
        let secret = found.and_then(|object| Secret::deserialize(object).ok());
        match secret.and_then(|secret| secret.data?.remove(key)) {
            Some(value) => Ok(value.0),
            None => Err(Error::failed(format!(
                "there is no Secret {name:?} with the key {key:?}"
            ))),
        }
    }

    fn share(&self, policy: &TenantPolicy) -> Share {
        self.server
            .pool
            .share(&self.desired.automation.namespace, policy.allowance)
    }

    fn session_under(&self, policy: &TenantPolicy) -> Session {
        let mut session = self.session.clone();
        session.guard.policy = Some(policy.policy.clone());
        session.tenancy = Some(Tenancy {
            share: self.share(policy),
            leader: self.server.leader.clone(),
        });
        session
    }
}
