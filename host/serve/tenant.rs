//! Acts for one Automation: as its service account, under the first policy that allows all of it.

use std::sync::Arc;

use tokio::sync::SetOnce;
use tokio_util::sync::CancellationToken;

use super::{
    Server,
    automation::{Summary, check_spec, footprint, metadata_of, parse_spec},
    decide::Desired,
    inputs::InputsRead,
    policy::TenantPolicy,
    wording,
};
use crate::{
    action::{
        Outcome, Run, Session, Tenancy,
        automation::{Spec, input::Reader},
        rollback::Failure,
        status::Found,
        uninstall::{Uninstall, UninstallOptions},
    },
    base::{
        deadline::Deadline,
        error::{Error, ErrorKind, Result},
        progress::Reporter,
        share::{self, Charge, Meter, Share},
    },
    gate::{self, HostGate, RunContext},
    k8s::Request,
    plugin::{
        Plugin,
        files::{Fetch, Tree},
        permissions::consent::Consent,
        registry::{self, PublicKey, Registry},
    },
    release::{Name, Record, record::Installer},
};

pub(super) struct Tenant<'a> {
    server: &'a Server,
    desired: &'a Desired,
    spec: Spec,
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
    /// For what the run holds from its start: its component, its files, its input and its secrets.
    pub meter: Meter,
}

/// The spec of this very generation. One that was too large to keep is read again.
async fn spec_of(server: &Server, automation: &Summary, stop: &CancellationToken) -> Result<Spec> {
    if let Some(kept) = &automation.spec {
        return check_spec(kept.clone());
    }
    if let Some(object) = server.send(Request::get(automation.target())).await? {
        let metadata = metadata_of(&object);
        if metadata.uid.as_ref() == Some(&automation.uid)
            && metadata.generation == automation.generation
        {
            return parse_spec(&object);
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
        let spec = spec_of(server, &desired.automation, &stop).await?;
        let share = server.pool.share(namespace, desired.widest_allowance());
        let charge = Charge::of(Some(&share), footprint(&spec.fields))?;
        let user = format!(
            "system:serviceaccount:{namespace}:{}",
            spec.fields.service_account_name
        );
        let endpoint = server.endpoint.impersonating(&user).await?;
        let mut session = Session {
            namespace: Some(namespace.clone()),
            reporter,
            deadline: Deadline::starting_now(spec.timeout, stop),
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

    /// `inputs` learns what was read of `inputFrom`, even if the run is then refused.
    pub async fn admit(&self, inputs: &SetOnce<InputsRead>) -> Result<Admitted> {
        self.session
            .bounded(self.first_allowed(|policy| self.admit_under(policy, inputs)))
            .await
    }

    /// If the run has to be undone, an earlier build of its plugin is pulled under the same policy.
    pub async fn start(&self, run: Run, policy: &TenantPolicy) -> Result<Outcome, Failure> {
        let load = |source: String| async move {
            let mut later = self.session.clone();
            later.deadline = later.deadline.restarted();
            later.bounded(self.plugin(&source, policy)).await
        };
        run.start_or_undo(load).await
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

    /// What can be refused before anything is read.
    fn check_spec_under(&self, policy: &TenantPolicy) -> Result<()> {
        let automation = &self.desired.automation;
        self.check_source(&self.spec.fields.plugin, policy)?;
        if self.spec.fields.adopt {
            policy.check_adoption()?;
        }
        for dependency in &automation.dependencies {
            if dependency.namespace != automation.namespace {
                policy.check_dependency(&dependency.namespace)?;
            }
        }
        Ok(())
    }

    async fn admit_under(
        &self,
        policy: Arc<TenantPolicy>,
        inputs: &SetOnce<InputsRead>,
    ) -> Result<Admitted> {
        let automation = &self.desired.automation;
        let fields = &self.spec.fields;
        self.check_spec_under(&policy)?;
        let (plugin, files) = self.plugin_and_files(&policy).await?;
        let reader = self.reader(&policy);
        let meter = reader.meter.clone();
        meter.add(plugin.heap_bytes() + files.size() + footprint(&fields.input))?;
        let values = reader.values(fields).await?;
        // An earlier policy's reading is as good: a change since then only starts another run.
        let _ = inputs.set(InputsRead::new(&self.gate, &fields.input_from, &values));
        let redactor = &self.session.reporter.redactor;
        let assembled = reader.assemble(fields, values, &plugin, redactor).await?;
        for name in &assembled.revealed {
            policy.check_input_secret(name)?;
        }
        let mut options = self.spec.run_options(&automation.name, &plugin, files)?;
        options.installer = Installer::Automation(automation.uid.clone());
        let mut run = Run {
            plugin,
            input: assembled.input,
            session: self.session_under(&policy),
            options,
        };
        let checked = run.check_policy(&automation.namespace).await;
        checked.map_err(|error| self.session.reporter.clean_error(error))?;
        // Whoever may edit the Automation may also change its plugin.
        run.session.guard.consent = Consent::Given;
        Ok(Admitted { run, policy, meter })
    }

    async fn uninstall_under(&self, policy: Arc<TenantPolicy>, record: &Record) -> Result<()> {
        let automation = &self.desired.automation;
        policy.check_account(&self.spec.fields.service_account_name)?;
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

    fn check_source(&self, source: &str, policy: &TenantPolicy) -> Result<()> {
        policy.check_account(&self.spec.fields.service_account_name)?;
        if !source.starts_with(registry::SCHEME) {
            return policy.check_source(source);
        }
        let reference = registry::parse_reference(source)?;
        let host = reference.registry();
        policy.check_source(&format!(
            "{}{host}/{}",
            registry::SCHEME,
            reference.repository()
        ))
    }

    async fn plugin_and_files(&self, policy: &TenantPolicy) -> Result<(Plugin, Tree)> {
        let fields = &self.spec.fields;
        if fields.files.is_none() && fields.version.is_none() {
            return Ok((self.plugin(&fields.plugin, policy).await?, Tree::default()));
        }
        let share = self.share(policy);
        let fetch = Fetch {
            limits: self.session_under(policy).limits(),
            reporter: self.session.reporter.clone(),
            authorities: self.server.registry.authorities()?,
            registry: Some(self.registry(policy).await?.into()),
            reach: policy.reach(),
            meter: Meter::new(&share),
            ..Fetch::default()
        };
        let turn = share::turn(Some(&share)).await;
        let files = self.spec.files(&fetch).await?;
        let source = self.spec.plugin_source(&fetch).await?;
        drop(turn);
        Ok((self.plugin(&source, policy).await?, files))
    }

    async fn plugin(&self, source: &str, policy: &TenantPolicy) -> Result<Plugin> {
        self.check_source(source, policy)?;
        if !source.starts_with(registry::SCHEME) {
            return Plugin::bundled(source);
        }
        let mut keys = Vec::new();
        for pem in policy.policy.keys() {
            keys.push(PublicKey::parse(pem)?);
        }
        let registry = self.registry(policy).await?;
        let _turn = share::turn(Some(&self.share(policy))).await;
        registry
            .pull(source, &keys, &self.session_under(policy).limits())
            .await
    }

    /// It has this tenant's credentials alone, and no cache, so that no other tenant can get what
    /// it pulls or learn of that.
    async fn registry(&self, policy: &TenantPolicy) -> Result<Registry> {
        let docker_config = match &self.spec.fields.pull_secret_name {
            Some(name) => {
                let reader = self.reader(policy);
                reader.secret(name, ".dockerconfigjson").await?
            }
            None => Vec::new(),
        };
        self.server.registry.for_tenant(&docker_config)
    }

    fn reader(&self, policy: &TenantPolicy) -> Reader<'_> {
        let share = self.share(policy);
        Reader {
            gate: &self.gate,
            meter: Meter::new(&share),
            share: Some(share),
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
