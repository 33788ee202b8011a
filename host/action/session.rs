//! What every action needs: a cluster, a place for progress, and the bounds that the user set.

use std::{path::PathBuf, sync::Arc, time::Duration};

use crate::{
    base::{
        deadline::Deadline,
        error::{Error, Result},
        limits::Limits,
        progress::Reporter,
        share::Share,
    },
    gate::{self, AuditLog, Backend, Connection, Endpoint, Fence, Gates, HostGate, RunContext},
    k8s::names,
    plugin::{
        Plugin,
        permissions::{Grants, Policy, Rules, consent::Consent, template::Scope},
    },
    release::{Bookkeeping, Name, Opening, Release, lease, record::Origin},
    runtime::sandbox::Host,
};

/// How long the bookkeeping may take after a run was cut short.
const TIDY_UP: Duration = Duration::from_secs(2);

#[derive(Clone, Default)]
pub(crate) struct Session {
    pub host: Host,
    pub connection: Connection,
    /// The namespace that the user named.
    pub namespace: Option<String>,
    pub reporter: Reporter,
    pub guard: Guard,
    pub deadline: Deadline,
    /// How long a killed run keeps others waiting.
    pub lease_duration: Option<Duration>,
    /// Whether the plugin is the user's own work, as it is in `host test` and with `--fast-start`.
    pub runs_own_code: bool,
    /// Present in `host serve`.
    pub tenancy: Option<Tenancy>,
}

/// What plugins are held to.
#[derive(Clone, Default)]
pub(crate) struct Guard {
    pub policy: Option<Policy>,
    pub consent: Consent,
    /// Those that the user set. [`Session::limits`] adds the policy's.
    pub limits: Limits,
    pub audit_log: Option<PathBuf>,
}

/// What a run has to mind when it shares a process with other tenants' runs.
#[derive(Clone)]
pub(crate) struct Tenancy {
    pub share: Share,
    /// The leader's Lease.
    pub leader: Fence,
}

/// Who is about to act on which release.
pub(super) struct Subject<'a> {
    pub origin: &'a Origin,
    pub release: &'a Name,
    pub grants: Grants,
}

impl Guard {
    /// Refuses a plugin that is not pinned or not signed as the policy demands.
    pub(super) fn admit(&self, plugin: &Plugin) -> Result<()> {
        match &self.policy {
            Some(policy) => policy.admit(plugin),
            None => Ok(()),
        }
    }

    /// What the plugin asks for in this scope, under the policy.
    pub(super) fn grants(&self, plugin: Option<&Plugin>, scope: &Scope<'_>) -> Result<Grants> {
        let asked = match plugin {
            Some(plugin) => scope.substitute(&plugin.manifest().permissions)?,
            None => Rules::default(),
        };
        let policy = self
            .policy
            .as_ref()
            .map(|policy| policy.rules(plugin, scope))
            .transpose()?;
        Ok(Grants {
            asked,
            recorded: None,
            policy,
        })
    }
}

impl Session {
    /// The run's namespace: the user's, else the plugin's, else that of the kubeconfig's context.
    pub fn namespace_for(&self, plugin: Option<&Plugin>, endpoint: &Endpoint) -> Result<String> {
        let preferred = plugin.and_then(|plugin| plugin.manifest().default_namespace.as_deref());
        let namespace = self
            .namespace
            .as_deref()
            .or(preferred)
            .unwrap_or(endpoint.default_namespace());
        if !names::is_dns_label(namespace) {
            return Err(Error::usage(format!(
                "{namespace:?} is not a valid namespace"
            )));
        }
        Ok(namespace.into())
    }

    /// The user's limits, under those of the policy.
    pub fn limits(&self) -> Limits {
        let chosen = self.guard.limits.clone();
        match &self.guard.policy {
            Some(policy) => chosen.under(policy.limits()),
            None => chosen,
        }
    }

    /// Tells of the policy's rules that do not say what they seem to.
    pub(super) fn warn_of_policy(&self) {
        for warning in self.guard.policy.iter().flat_map(Policy::warnings) {
            self.reporter.warn(warning);
        }
    }

    /// Whether a release may be opened while its plugin starts. A tenant's run may wait long for its
    /// turn, and is to hold no Lease meanwhile.
    pub(super) fn opens_ahead(&self) -> bool {
        let endpoint = self.connection.preset.as_ref();
        self.tenancy.is_none() && endpoint.is_some_and(|endpoint| endpoint.needs_no_login())
    }

    /// For a run that holds the Lease.
    pub(super) fn full_bookkeeping(&self) -> Bookkeeping {
        Bookkeeping::Write {
            lease_duration: self.lease_duration.unwrap_or(lease::DEFAULT_DURATION),
        }
    }

    /// Without a subject, no plugin is granted anything.
    pub(super) fn open_gates(
        &self,
        backend: Arc<dyn Backend>,
        namespace: &str,
        subject: Option<Subject<'_>>,
    ) -> Result<Gates> {
        let mut context = RunContext {
            namespace: namespace.into(),
            limits: self.limits(),
            reporter: self.reporter.clone(),
            audit: self
                .guard
                .audit_log
                .as_deref()
                .map(AuditLog::open)
                .transpose()?
                .map(Arc::new),
            share: self.tenancy.as_ref().map(|tenancy| tenancy.share.clone()),
            ..RunContext::default()
        };
        if let Some(tenancy) = &self.tenancy {
            context.leader = tenancy.leader.clone().into();
        }
        if let Some(subject) = subject {
            context.plugin.clone_from(&subject.origin.name);
            context.digest.clone_from(&subject.origin.digest);
            context.field_manager = match subject.grants.asked.field_managers.first() {
                Some(chosen) => chosen.clone(),
                None => subject.release.field_manager(namespace),
            };
            context.grants = subject.grants;
        }
        Ok(gate::open(backend, context))
    }

    /// Learns whom the audit log is to name.
    pub(super) async fn introduce(&self, gates: &Gates) -> Result<()> {
        self.bounded(async {
            gates.introduce().await;
            Ok(())
        })
        .await
    }

    /// For reading what the host keeps in a namespace.
    pub(super) fn host_gate(&self, endpoint: &Arc<Endpoint>, namespace: &str) -> Result<HostGate> {
        Ok(self
            .open_gates(gate::live(endpoint.clone()), namespace, None)?
            .host())
    }

    /// Ends the work at the deadline, or when the run is told to stop.
    pub async fn bounded<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        self.deadline
            .bounded(&self.limits(), &self.reporter, work)
            .await
    }

    /// Also ends it when the Lease is lost. Afterwards it records a failure, and gives the Lease
    /// up.
    pub(super) async fn guarded<T>(
        &self,
        release: &Release,
        opening: Opening,
        work: impl Future<Output = Result<T>>,
    ) -> Result<T> {
        let result = tokio::select! {
            result = self.bounded(work) => result,
            lost = release.lost() => Err(lost),
        };
        let result = result.map_err(|error| self.reporter.explain(error));
        opening.wind_up(result.as_ref().err()).await;
        let tidy_up = async {
            if let Err(error) = &result {
                // The run's own error says more than a failure to record it.
                let _ = release
                    .conclude(Err(&self.reporter.clean_error(error.clone())))
                    .await;
            }
            release.close().await;
        };
        // A Lease that stays behind expires.
        let _ = tokio::time::timeout(TIDY_UP, tidy_up).await;
        result
    }
}
