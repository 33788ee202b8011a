//! What comes before a run's first call: the Lease, the record and the history, and the questions
//! that those raise.

use std::{
    sync::{Arc, atomic::Ordering},
    time::Duration,
};

use tokio_util::task::AbortOnDropHandle;

use super::{
    Bookkeeping, Record, Release,
    lease::Leases,
    namespace,
    record::{Installer, Origin},
};
use crate::{
    base::{
        error::{Error, ErrorKind, Result},
        remedy::Remedy,
    },
    plugin::input,
};

/// It covers a distant server, and does not hold an error back for long if another run has the
/// Lease.
const LONGEST_WIND_UP: Duration = Duration::from_secs(2);

/// The requests of [`Release::open_ahead`]. Dropping this ends them.
#[derive(Default)]
pub(crate) struct Opening(Option<AbortOnDropHandle<()>>);

impl Opening {
    /// A task may end before its first call. A Lease that was just being taken would then stay
    /// behind, and the next run would have to wait for it.
    pub async fn wind_up(self, failure: Option<&Error>) {
        let is_cut_short = failure
            .is_some_and(|error| matches!(error.kind(), ErrorKind::Interrupted | ErrorKind::Limit));
        if let Some(fetching) = self.0
            && !is_cut_short
        {
            let _ = tokio::time::timeout(LONGEST_WIND_UP, fetching).await;
        }
    }
}

impl Release {
    /// Takes the Lease and reads while the plugin starts. That is only for a task that can do
    /// nothing without them, and it asks the user nothing.
    pub fn open_ahead(self: &Arc<Self>) -> Opening {
        let writes = matches!(self.options.bookkeeping, Bookkeeping::Write { .. });
        if !(writes && self.only_proposes()) {
            return Opening::default();
        }
        let release = self.clone();
        let fetching = tokio::spawn(async move {
            // The task's first call reports a failure.
            let _ = release.fetch().await;
        });
        Opening(Some(AbortOnDropHandle::new(fetching)))
    }

    async fn fetch(&self) -> &Result<Option<Record>> {
        self.fetched.get_or_init(|| self.fetch_now()).await
    }

    async fn fetch_now(&self) -> Result<Option<Record>> {
        let options = &self.options;
        match options.bookkeeping {
            Bookkeeping::None => return Ok(None),
            Bookkeeping::Write { lease_duration } => {
                // The revision will name the caller. Asked now, that delays nothing.
                let learn_caller = async {
                    if options.origin.is_some() {
                        self.host.caller().await;
                    }
                };
                // The Lease takes longer, so it gets the first connection.
                tokio::join!(biased; self.take_leases(lease_duration), learn_caller).0?;
            }
            Bookkeeping::Read | Bookkeeping::ReadIfAllowed => {
                if namespace::is_missing(&self.host).await? {
                    self.meet_missing_namespace().await?;
                }
            }
        }
        if self.lacks_namespace() {
            return Ok(None);
        }
        let read_history = async {
            if self.leases.get().is_some() && options.origin.is_some() {
                self.read_history().await?;
            }
            Ok::<_, Error>(())
        };
        let (record, history) = tokio::join!(Record::read(&self.host, self.name()), read_history);
        let record = match record {
            Err(error)
                if error.kind() == ErrorKind::Denied
                    && options.bookkeeping == Bookkeeping::ReadIfAllowed =>
            {
                None
            }
            read => read?,
        };
        history?;
        Ok(record)
    }

    pub(super) async fn open_now(&self) -> Result<()> {
        let options = &self.options;
        let record = self.fetch().await.clone()?;
        self.join_history(record.as_ref()).await?;
        let Some(record) = record else { return Ok(()) };
        self.check_installer(&record).await?;
        if let Some(origin) = &options.origin {
            self.check_takeover(&record.plugin, origin).await?;
            self.warn_of_dropped_input(&record);
        }
        self.before.get_or_init(|| record.clone());
        *self.record.lock().await = Some(record);
        Ok(())
    }

    pub(super) fn lacks_namespace(&self) -> bool {
        self.lacks_namespace.load(Ordering::Relaxed)
    }

    /// A task that writes only what it proposes gets its namespace once that is agreed to, so that
    /// a refusal leaves nothing behind.
    async fn meet_missing_namespace(&self) -> Result<()> {
        if self.only_proposes() {
            self.lacks_namespace.store(true, Ordering::Relaxed);
            return Ok(());
        }
        namespace::create_or_refuse(&self.host, self.options.create_namespace).await
    }

    /// Does what opening the release had to leave undone.
    pub(super) async fn open_in_new_namespace(&self, create: bool) -> Result<()> {
        if create {
            namespace::create_or_refuse(&self.host, true).await?;
        }
        self.lacks_namespace.store(false, Ordering::Relaxed);
        let Bookkeeping::Write { lease_duration } = self.options.bookkeeping else {
            return Ok(());
        };
        self.take_leases(lease_duration).await?;
        if self.lacks_namespace() || Record::read(&self.host, self.name()).await?.is_some() {
            let error = Error::failed("another run changed the namespace while this one began");
            return Err(error.remedy(Remedy::RunAgain));
        }
        Ok(())
    }

    /// Takes none if the namespace is left missing.
    async fn take_leases(&self, duration: Duration) -> Result<()> {
        let names = self.options.name.leases();
        let leases = match Leases::take(&self.lease_keeper, &names, duration).await {
            Err(fault)
                if fault
                    .api()
                    .is_some_and(|error| error.is_missing_namespace()) =>
            {
                self.meet_missing_namespace().await?;
                if self.lacks_namespace() {
                    return Ok(());
                }
                Leases::take(&self.lease_keeper, &names, duration).await?
            }
            taken => taken?,
        };
        self.host
            .fence_with(self.leases.get_or_init(|| leases).fence.clone());
        self.is_leased.send_replace(true);
        Ok(())
    }

    fn warn_of_dropped_input(&self, record: &Record) {
        let Some(earlier) = record.last_input() else {
            return;
        };
        for path in input::dropped_paths(earlier, &self.options.input) {
            let text = format!("input {path} was set last time and is not now");
            self.reporter().warn_with(text, Remedy::ReuseInput);
        }
    }

    /// An Automation undoes at its next run whatever a user does to its release.
    async fn check_installer(&self, record: &Record) -> Result<()> {
        let options = &self.options;
        let is_automations = matches!(record.installer, Some(Installer::Automation(_)));
        let writes = matches!(options.bookkeeping, Bookkeeping::Write { .. });
        let is_only_looked_at = !writes && options.origin.is_none();
        if !is_automations || options.installer != Installer::User || is_only_looked_at {
            return Ok(());
        }
        let fact = format!(
            "the release {:?} belongs to an Automation, whose next run will undo what this one does",
            self.name()
        );
        if writes
            && options.asks_before_automation
            && !options.consent.obtain(format!("{fact}.\nGo ahead?")).await
        {
            return Err(Error::denied(fact).remedy(Remedy::OverrideAutomation));
        }
        self.reporter().warn(fact);
        Ok(())
    }

    /// Fails unless `origin` is the release's own plugin, or the user lets it have the release.
    pub async fn check_takeover(&self, owner: &Origin, origin: &Origin) -> Result<()> {
        let fact = format!(
            "the release {:?} belongs to {}, not {}",
            self.name(),
            owner.identity,
            origin.identity
        );
        if owner.identity == origin.identity
            || self
                .options
                .consent
                .obtain(format!("{fact}.\nTake it over?"))
                .await
        {
            return Ok(());
        }
        Err(Error::denied(fact).remedy(Remedy::TakeOver))
    }
}
