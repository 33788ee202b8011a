//! A release: what one task brought into being, the record that finds it again, and the Lease that
//! guards both.

mod adoption;
mod autoscaler;
mod batch;
mod client;
mod collateral;
mod helm;
pub(crate) mod history;
mod inventory;
pub(crate) mod lease;
mod members;
mod name;
mod namespace;
mod opening;
pub(crate) mod proposal;
mod prune;
mod receipts;
pub(crate) mod record;
mod removal;
mod repair;
mod stages;
mod survey;
mod tracking;
mod update;

use std::{
    collections::BTreeSet,
    sync::{Arc, OnceLock, atomic::AtomicBool},
    time::Duration,
};

use async_trait::async_trait;
use parking_lot::Mutex;
use serde_json::Value;
use tokio::sync::{OnceCell, watch};

pub(crate) use client::ReleaseClient;
pub(crate) use helm::HelmRelease;
pub(crate) use inventory::Inventory;
pub(crate) use name::Name;
pub(crate) use namespace::ensure_namespace;
pub(crate) use opening::Opening;
pub(crate) use prune::PruneOptions;
pub(crate) use record::Record;
pub(crate) use removal::{Removal, RemovalOptions, Spared};

use crate::{
    base::{
        error::{Error, Result},
        progress::Reporter,
    },
    gate::{Gates, HostGate, ReleaseScope},
    k8s::{PART_OF, managed_fields},
    plugin::{files::Tree, permissions::consent::Consent},
};
use history::HistoryOptions;
use lease::Leases;
use proposal::ProposalOptions;
use record::{Installer, Origin};
use tracking::Applied;

/// What a run does with the release's record and Lease.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Bookkeeping {
    /// It holds the Lease, and keeps the record up to date.
    Write { lease_duration: Duration },
    /// It only reads the record.
    Read,
    /// The same, for a task that writes nothing and so can do without the record.
    ReadIfAllowed,
    /// There is no record, as in a test case.
    None,
}

/// What an apply may do to an object that stands in its way.
#[derive(Clone, Copy, Default)]
pub(crate) struct ApplyOptions {
    /// Make an object that someone else created a member.
    pub adopt: bool,
    /// Delete a member that cannot be changed in place, and create it anew.
    pub replace: bool,
    /// Take fields from other managers, if the object is a member.
    pub correct_drift: bool,
    /// Warn of a conflict and take the fields, so that a diff can show them.
    pub show_conflicts: bool,
}

pub(crate) struct ReleaseOptions {
    pub name: Name,
    /// The plugin that runs. `None` when a release is only looked at or removed.
    pub origin: Option<Origin>,
    /// The run's input, with markers for its secrets.
    pub input: Value,
    pub bookkeeping: Bookkeeping,
    pub create_namespace: bool,
    pub apply: ApplyOptions,
    /// For taking the release over from another plugin.
    pub consent: Consent,
    pub installer: Installer,
    /// Whether a user needs consent, and not only a warning, to touch an Automation's release.
    pub asks_before_automation: bool,
    pub proposal: ProposalOptions,
    pub files: Arc<Tree>,
    pub history: HistoryOptions,
    /// What the user allows, if the release is being uninstalled.
    pub uninstall: Option<RemovalOptions>,
}

impl ReleaseOptions {
    pub fn new(name: Name, bookkeeping: Bookkeeping) -> Self {
        Self {
            name,
            bookkeeping,
            origin: None,
            input: Value::Null,
            create_namespace: false,
            apply: ApplyOptions::default(),
            consent: Consent::Withheld,
            installer: Installer::User,
            asks_before_automation: false,
            proposal: ProposalOptions::default(),
            files: Arc::default(),
            history: HistoryOptions::default(),
            uninstall: None,
        }
    }
}

/// One release, for the length of one run.
pub(crate) struct Release {
    options: ReleaseOptions,
    /// The value of its members' label.
    id: String,
    host: HostGate,
    lease_keeper: HostGate,
    /// The record, once the Lease has been taken and that and the history have been read.
    fetched: OnceCell<Result<Option<Record>>>,
    opened: OnceCell<Result<()>>,
    leases: OnceLock<Leases>,
    is_leased: watch::Sender<bool>,
    /// The record as the run found it.
    before: OnceLock<Record>,
    /// The Helm release that the run takes over.
    helm: OnceLock<HelmRelease>,
    /// The record as it is now. It is locked while it is being stored.
    record: tokio::sync::Mutex<Option<Record>>,
    applied: Mutex<Applied>,
    proposals: Mutex<proposal::State>,
    draft: Mutex<history::Draft>,
    /// It is locked while a revision is being stored.
    history: tokio::sync::Mutex<history::Keeper>,
    /// Whether the run's namespace is missing, and waits for a proposal to be agreed to.
    lacks_namespace: AtomicBool,
}

#[async_trait]
impl ReleaseScope for Release {
    async fn open(&self) -> Result<()> {
        self.opened.get_or_init(|| self.open_now()).await.clone()
    }

    /// A copy of a member has its label, but not by our apply.
    fn owns(&self, object: &Value) -> bool {
        object["metadata"]["labels"][PART_OF] == *self.id
            && managed_fields::entries(object).any(|entry| {
                self.is_own_manager(entry.manager())
                    && entry.holds(&["metadata", "labels", PART_OF])
            })
    }
}

impl Release {
    pub fn new(gates: &Gates, options: ReleaseOptions) -> Self {
        Self {
            id: record::apply_set_id(&gates.context().namespace, &options.name.name),
            options,
            host: gates.host(),
            lease_keeper: gates.lease_keeper(),
            fetched: OnceCell::new(),

            opened: OnceCell::new(),
            leases: OnceLock::new(),
            is_leased: watch::Sender::new(false),
            before: OnceLock::new(),
            helm: OnceLock::new(),
            record: tokio::sync::Mutex::default(),
            applied: Mutex::default(),
            proposals: Mutex::default(),
            draft: Mutex::default(),
            history: tokio::sync::Mutex::default(),
            lacks_namespace: AtomicBool::new(false),
        }
    }

    pub fn name(&self) -> &str {
        &self.options.name.name
    }

    fn namespace(&self) -> &str {
        &self.host.context().namespace
    }

    fn reporter(&self) -> &Reporter {
        &self.host.context().reporter
    }

    /// The record as the run found it.
    pub fn before(&self) -> Option<&Record> {
        self.before.get()
    }

    /// Whether the release writes, or has written, under this name.
    pub fn is_own_manager(&self, manager: &str) -> bool {
        let earlier: Option<&BTreeSet<String>> = self.before().map(|record| &record.field_managers);
        manager == self.host.context().field_manager
            || earlier.is_some_and(|all| all.contains(manager))
    }

    fn is_rollback(&self) -> bool {
        self.options.history.rollback.is_some()
    }

    /// Ends when the Lease is lost, and never otherwise.
    pub async fn lost(&self) -> Error {
        // The sender lives as long as `self` does, so this cannot fail.
        let _ = self
            .is_leased
            .subscribe()
            .wait_for(|is_leased| *is_leased)
            .await;
        if let Some(leases) = self.leases.get()
            && let Err(error) = leases.fence.lost().await
        {
            return error;
        }
        std::future::pending().await
    }

    /// Gives the Lease up.
    pub async fn close(&self) {
        if let Some(leases) = self.leases.get() {
            leases.give_up().await;
        }
    }
}
