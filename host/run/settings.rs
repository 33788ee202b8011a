//! How a run is set up, and what bounds it. Running a plugin and uninstalling a release share this.

use std::{path::PathBuf, sync::Arc, time::Duration};

use tokio_util::sync::CancellationToken;

use super::Invoker;
use crate::{
    capability::Surroundings,
    cluster::{Connection, Endpoint},
    controller::Cache,
    disk_cache::DiskCache,
    error::{Error, ErrorKind, Result},
    gate::{self, AuditLog, Fence, Gate, Gates, Pretence},
    input::Prepared,
    limits::{Limit, Limits},
    permissions::{Grants, Policy, Rules, consent::Consent, template::Scope},
    plugin::Plugin,
    progress::Reporter,
    release::{self, Name, Release, Terms, record::Origin},
    sandbox::{Host, Purpose},
    share::Share,
    text::{names, units::show_duration},
};

/// How long the bookkeeping may take after a run was cut short.
const TIDY_UP: Duration = Duration::from_secs(2);

#[derive(Clone, Default)]
pub(crate) struct Settings {
    pub host: Host,
    pub connection: Connection,
    pub namespace: Option<String>,
    pub name: Option<String>,
    pub policy: Option<Policy>,
    pub consent: Consent,
    pub limits: Limits,
    pub audit_log: Option<PathBuf>,
    pub record: Option<PathBuf>,
    pub timeout: Option<Duration>,
    pub lease_duration: Option<Duration>,
    pub reuse_input: bool,
    pub create_namespace: bool,
    pub dry_run: bool,
    pub prune: bool,
    pub delete_kept: bool,
    pub force_conflicts: bool,
    pub once: bool,
    pub reporter: Reporter,
    pub stop: CancellationToken,
    /// In `host serve`: the tenant's share, and the leader's Lease.
    pub share: Option<Share>,
    pub leader: Option<Fence>,
}

impl Settings {
    pub fn namespace_for(&self, plugin: Option<&Plugin>, endpoint: &Endpoint) -> Result<String> {
        let preferred = plugin.and_then(|plugin| plugin.manifest().default_namespace.as_deref());
        let namespace = self
            .namespace
            .as_deref()
            .or(preferred)
            .unwrap_or(endpoint.default_namespace());
        if names::is_dns_label(namespace) {
            Ok(namespace.into())
        } else {
            Err(Error::usage(format!(
                "{namespace:?} is not a valid namespace"
            )))
        }
    }

    pub fn release_name(&self, plugin: &Plugin, scope: &Scope<'_>) -> Result<Name> {
        let derived = plugin
            .manifest()
            .release_name
            .as_ref()
            .map(|template| scope.expand(template, names::is_dns_subdomain));
        let derived = derived
            .transpose()?
            .and_then(|names| names.into_iter().next());
        Name::new(
            self.name
                .clone()
                .or(derived.clone())
                .unwrap_or_else(|| plugin.name().into()),
            derived,
        )
    }

    pub fn effective_limits(&self) -> Limits {
        self.policy
            .iter()
            .fold(self.limits.clone(), |limits, policy| {
                limits.under(policy.limits())
            })
    }

    pub(super) fn grants(&self, asked: Rules, scope: &Scope<'_>) -> Result<Grants> {
        Ok(Grants {
            asked,
            recorded: None,
            policy: self
                .policy
                .as_ref()
                .map(|policy| policy.rules(scope))
                .transpose()?,
        })
    }

    pub(super) fn terms(&self, name: Name) -> Terms {
        let lease_duration = self
            .lease_duration
            .unwrap_or(release::lease::DEFAULT_DURATION);
        Terms {
            lease_duration,
            create_namespace: self.create_namespace,
            consent: self.consent.clone(),
            ..Terms::viewing(name)
        }
    }

    pub(super) fn open_gates(
        &self,
        endpoint: &Arc<Endpoint>,
        namespace: &str,
        subject: Option<(&Origin, &Name)>,
        grants: Grants,
    ) -> Result<Gates> {
        let own_manager = subject.map(|(_, name)| name.field_manager(namespace));
        Ok(gate::open(gate::Setup {
            endpoint: Some(endpoint.clone()),
            plugin: subject
                .map(|(origin, _)| origin.name.clone())
                .unwrap_or_default(),
            digest: subject
                .map(|(origin, _)| origin.digest.clone())
                .unwrap_or_default(),
            namespace: namespace.into(),
            field_manager: grants
                .asked
                .field_managers
                .first()
                .cloned()
                .or(own_manager)
                .unwrap_or_default(),
            grants,
            limits: self.effective_limits(),
            audit: self
                .audit_log
                .as_deref()
                .map(AuditLog::open)
                .transpose()?
                .map(Arc::new),
            pretence: self.dry_run.then(Pretence::default),
            reporter: self.reporter.clone(),
            share: self.share.clone(),
            leader: self.leader.clone(),
        }))
    }

    pub(super) async fn invoker(
        &self,
        plugin: &Plugin,
        gate: &Gate,
        release: Option<Arc<Release>>,
        cache: Option<Arc<Cache>>,
        input: Prepared,
    ) -> Result<Invoker> {
        let own_purpose = if cache.is_some() {
            Purpose::ManyCalls
        } else {
            Purpose::FewCalls
        };
        let compiled = self
            .host
            .load(
                plugin,
                gate.share().map_or(own_purpose, Purpose::Tenant),
                gate.limits(),
            )
            .await?;
        self.reporter.debug(|| {
            format!(
                "running {} code",
                if compiled.is_optimised() {
                    "optimised"
                } else {
                    "baseline"
                }
            )
        });
        let (secrets, force_conflicts, receipts) = (
            input.secrets,
            self.force_conflicts,
            DiskCache::of_user("applied"),
        );
        Invoker::new(
            compiled,
            gate.clone(),
            Surroundings {
                release,
                cache,
                secrets,
                force_conflicts,
                receipts,
            },
            input.full,
            self.record.clone(),
        )
    }

    /// Ends the work at `--timeout`, or at the wall-time limit.
    pub(super) async fn timed<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        let limits = self.effective_limits();
        let own = self
            .timeout
            .filter(|timeout| !timeout.is_zero() && *timeout < limits.time(Limit::WallTime));
        let expired = || match own {
            Some(timeout) => Error::new(
                ErrorKind::Limit,
                format!("the run timed out after {}", show_duration(timeout)),
            )
            .hint("raise it with --timeout"),
            None => limits.exceeded(Limit::WallTime),
        };
        let result = tokio::time::timeout(own.unwrap_or(limits.time(Limit::WallTime)), work).await;
        result.unwrap_or_else(|_| {
            Err(self
                .reporter
                .last_progress()
                .iter()
                .fold(expired(), Error::hint))
        })
    }

    /// Also ends it when the run is told to stop.
    pub(crate) async fn bounded<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        let result = self.stop.run_until_cancelled(self.timed(work)).await;
        result.unwrap_or_else(|| Err(Error::new(ErrorKind::Interrupted, "interrupted")))
    }

    /// Also ends it when the Lease is lost. Afterwards it records a failure, and gives the Lease up.
    pub(super) async fn guarded<T>(
        &self,
        release: &Release,
        work: impl Future<Output = Result<T>>,
    ) -> Result<T> {
        let result = tokio::select! {
            result = self.bounded(work) => result,
            lost = release.lost() => Err(lost),
        };
        let tidy_up = async {
            if let Err(error) = &result {
                // The run's own error says more than a failure to record it.
                let _ = release
                    .conclude(Err(&self.reporter.clean_error(error.clone())))
                    .await;
            }
            release.close().await;
        };
        let _ = tokio::time::timeout(TIDY_UP, tidy_up).await;
        result
    }
}
