//! From an Automation to a run: as its service account, under the first policy that allows all of it.

use std::sync::Arc;

use base64::{Engine, engine::general_purpose::STANDARD};
use serde_json::Value;

use super::{
    Server,
    resources::{Automation, TenantPolicy},
    worker::Desired,
};
use crate::{
    action::{Run, Session},
    base::{
        error::{Error, Result},
        format::json::{self, Fields},
        share::{self, Charge, Share},
    },
    gate::{self, HostGate},
    k8s::{Op, Request, Target},
    plugin::{
        Plugin, World,
        input::{Input, Prepared},
        permissions::consent::Consent,
        registry::{self, PublicKey},
    },
    release::Record,
};
use crate::{
    action::{
        RunOptions, Tenancy,
        status::Found,
        uninstall::{Uninstall, UninstallOptions},
    },
    base::{deadline::Deadline, error::ErrorKind},
    release::Name,
};

pub(super) struct Tenant<'a> {
    server: &'a Server,
    desired: &'a Desired,
    pub spec: Automation,
    session: Session,
    /// For what the host reads on the tenant's behalf.
    gate: HostGate,
}

impl<'a> Tenant<'a> {
    /// `session` brings the reporter and the stop signal.
    pub async fn new(
        server: &'a Server,
        desired: &'a Desired,
        mut session: Session,
    ) -> Result<Self> {
        let (object, spec) = (&desired.automation, Automation::parse(&desired.automation)?);
        let namespace = object.meta("namespace").to_owned();
        let endpoint = server
            .endpoint
            .impersonating(&format!(
                "system:serviceaccount:{namespace}:{}",
                spec.service_account_name
            ))
            .await?;
        session.connection.preset = Some(endpoint.clone());
        session.namespace = Some(namespace.clone());
        session.deadline =
            Deadline::starting_now(spec.timeout.map(|span| span.0), session.deadline.stop);
        let gate = gate::open(
            gate::live(endpoint),
            gate::RunContext {
                namespace,
                ..Default::default()
            },
        )
        .host();
        Ok(Self {
            server,
            desired,
            spec,
            session,
            gate,
        })
    }

    async fn secret(&self, name: &str, key: &str, policy: &TenantPolicy) -> Result<Vec<u8>> {
        let share = self.share(policy);
        let _turn = share::turn(Some(&share)).await;
        share.pace().await;
        let secret = self
            .gate
            .find(Request::new(
                Op::Get,
                Target::kind("v1", "Secret", None).named(name),
            ))
            .await?;
        let bytes = secret.and_then(|secret| STANDARD.decode(secret["data"][key].as_str()?).ok());
        bytes.ok_or_else(|| {
            Error::failed(format!("there is no Secret {name:?} with the key {key:?}"))
        })
    }

    fn share(&self, policy: &TenantPolicy) -> Share {
        self.server
            .pool
            .share(&self.gate.context().namespace, policy.allowance)
    }

    fn under(&self, policy: &TenantPolicy) -> Session {
        let mut session = self.session.clone();
        session.guard.policy = Some(policy.policy.clone());
        session.tenancy = Some(Tenancy {
            share: self.share(policy),
            leader: self.server.leader.clone(),
        });
        session
    }

    /// Pulled with this tenant's credentials alone, and never cached, so that no other can get or learn of it.
    async fn plugin(&self, source: &str, policy: &TenantPolicy) -> Result<Plugin> {
        let account = &self.spec.service_account_name;
        if !source.starts_with(registry::SCHEME) {
            policy.check_origin(Some(source), account)?;
            return Plugin::bundled(source);
        }
        let reference = registry::parse_reference(source)?;
        policy.check_origin(
            Some(&format!(
                "{}{}/{}",
                registry::SCHEME,
                reference.registry(),
                reference.repository()
            )),
            account,
        )?;
        let docker_config = match &self.spec.pull_secret_name {
            Some(name) => self.secret(name, ".dockerconfigjson", policy).await?,
            None => b"{}".into(),
        };
        let keys = policy
            .policy
            .keys()
            .iter()
            .map(|pem| PublicKey::parse(pem))
            .collect::<Result<Vec<_>>>()?;
        let session = self.under(policy);
        let _turn = share::turn(Some(&self.share(policy))).await;
        self.server
            .registry
            .for_tenant(&docker_config)?
            .pull(source, &keys, &session.limits())
            .await
    }

    /// Tries each policy in the order of their names.
    async fn first_allowed<T, F>(
        &self,
        attempt: impl Fn(Arc<TenantPolicy>) -> F,
    ) -> Result<(T, Arc<TenantPolicy>)>
    where
        F: Future<Output = Result<T>>,
    {
        let mut refusal = Error::denied(match self.desired.policies.len() {
            0 => "no AutomationPolicy selects this namespace",
            _ => "no AutomationPolicy allows this",
        });
        for policy in &self.desired.policies {
            match attempt(policy.clone()).await {
                Err(error) if error.kind() == ErrorKind::Denied => {
                    refusal = refusal.hint(format!("{}: {}", policy.name, error.message()))
                }
                other => return Ok((other?, policy.clone())),
            }
        }
        Err(refusal)
    }

    /// The charge is for what the run holds from its start: its component, its input and its secrets.
    pub async fn admit(&self) -> Result<((Run, Charge), Arc<TenantPolicy>)> {
        let attempt = |policy: Arc<TenantPolicy>| async move {
            let plugin = self.plugin(&self.spec.plugin, &policy).await?;
            let mut input = Input::new().value(Value::Object(self.spec.input.clone()));
            let Prepared { full, secrets, .. } = input.merge(plugin.manifest().schema())?;
            if let Some((pointer, _)) = secrets.iter().find(|(_, value)| value.is_some()) {
                return Err(Error::usage(format!(
                    "input {} is secret, so it must come from a Secret, by spec.secrets",
                    json::dotted(pointer)
                )));
            }
            let mut held = plugin.heap_bytes() + json::footprint(full.to_string().as_bytes());
            let mut charge = Charge::of(Some(&self.share(&policy)), held)?;
            for secret in &self.spec.secrets {
                let value = self.secret(&secret.name, &secret.key, &policy).await?;
                held += value.len();
                charge.set(held)?;
                input = input.secret(&secret.path, value);
            }
            let prune = self.spec.prune && plugin.world() != World::Controller;
            let mut run = Run {
                plugin,
                input,
                session: self.under(&policy),
                options: RunOptions {
                    name: Some(self.desired.automation.meta("name").into()),
                    prune,
                    force_conflicts: self.spec.force_conflicts,
                    ..RunOptions::default()
                },
            };
            run.check_policy(&self.gate.context().namespace).await?;
            // Whoever may edit the Automation may also change its plugin.
            run.session.guard.consent = Consent::Given;
            Ok((run, charge))
        };
        self.session.bounded(self.first_allowed(attempt)).await
    }

    pub async fn uninstall(&self) -> Result<()> {
        let name = self.desired.automation.meta("name");
        let record = match Record::read(&self.gate, name).await {
            // The account of a controller, or of what never ran, may have no right to look for a release.
            Err(error)
                if error.kind() == ErrorKind::Denied
                    && self.desired.automation["status"]["world"] != "task" =>
            {
                None
            }
            read => read?,
        };
        let Some(record) = record else { return Ok(()) };
        let record = &record;
        let attempt = |policy: Arc<TenantPolicy>| async move {
            policy.check_origin(None, &self.spec.service_account_name)?;
            let plugin = match &record.plugin.source {
                _ if !record.plugin.uninstalls => None,
                source if source.starts_with(registry::SCHEME) => {
                    Some(self.session.bounded(self.plugin(source, &policy)).await?)
                }
                // The record has a bundled plugin's name even if the policy listed only the mirror that it came from.
                name => Some(Plugin::bundled(name)?),
            };
            let found = Found {
                name: Name::new(name.into(), None)?,
                namespace: self.gate.context().namespace.clone(),
                record: Some(record.clone()),
            };
            let session = self.under(&policy);
            let uninstall = Uninstall::new(&session, found, plugin, UninstallOptions::default());
            uninstall.execute(|_| std::future::ready(Ok(()))).await
        };
        self.first_allowed(attempt).await.map(drop)
    }
}
