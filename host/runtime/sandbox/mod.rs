//! Compiles components, and runs each call in a fresh, limited instance.

mod compiler;
mod engine;
mod growth;
mod instance;
mod stopwatch;
mod wasi;

use std::{collections::HashMap, sync::Arc, time::Duration};

pub(crate) use compiler::compile;
use engine::{Engine, Linked, Tier};
pub(super) use instance::State;
pub(crate) use instance::{Call, Export, Returned};
use parking_lot::Mutex;

use crate::{
    base::{
        disk_cache::DiskCache,
        error::{Error, Result},
        format::digest,
        limits::{Limit, Limits},
        share::{CodeCharge, Share},
    },
    plugin::Plugin,
};

/// How long a plugin computes before others get a turn.
const TICK: Duration = Duration::from_millis(5);
/// A call that computes for this long, for each MiB of its component, makes optimising worth its
/// time.
const BUSY_PER_MIB: Duration = Duration::from_millis(100);

/// Runs plugins. It keeps their compiled code, so share one between runs. It is cheap to clone.
#[derive(Clone, Default)]
pub struct Host {
    engines: Arc<Mutex<Engines>>,
}

/// By tier and by stack size, which only an engine can set.
type Engines = HashMap<(Tier, usize), Arc<Engine>>;

/// What a plugin is loaded for, which decides how it is compiled.
#[derive(Clone, Copy)]
pub(crate) enum Purpose<'a> {
    /// Most tasks would compile for far longer than they compute, so they start on baseline code.
    /// Winch is the younger compiler, so this is only for bundled plugins, and for an author's own.
    Brief,
    /// For a stranger's plugin, and for a controller.
    Lasting,
    Tenant(&'a Share),
}

/// A plugin that is compiled and linked.
#[derive(Clone)]
pub(crate) struct Compiled {
    linked: Linked,
    /// Present for baseline code.
    promotion: Option<Promotion>,
    /// Present for a tenant.
    _charge: Option<Arc<CodeCharge>>,
}

/// A note in the cache, which has a plugin optimised from its next load on.
#[derive(Clone)]
struct Promotion {
    key: String,
    due_after: Duration,
}

impl Promotion {
    fn of(plugin: &Plugin) -> Self {
        let mib = u32::try_from(plugin.bytes().len().div_ceil(1 << 20)).unwrap_or(u32::MAX);
        Self {
            key: digest::hex_part(plugin.digest()).unwrap_or_default().into(),
            due_after: BUSY_PER_MIB * mib,
        }
    }

    fn is_granted(&self) -> bool {
        DiskCache::of_user("busy").open(&self.key).is_some()
    }

    fn grant(&self) {
        DiskCache::of_user("busy").write(&self.key, &[]);
    }
}

impl Compiled {
    pub fn is_optimised(&self) -> bool {
        self.promotion.is_none()
    }
}

impl Host {
    /// A host with nothing compiled yet.
    pub fn new() -> Self {
        Self::default()
    }

    pub(crate) async fn load(
        &self,
        plugin: &Plugin,
        purpose: Purpose<'_>,
        limits: &Limits,
    ) -> Result<Compiled> {
        limits.check(Limit::ComponentSize, plugin.bytes().len())?;
        let tenant = if let Purpose::Tenant(share) = purpose {
            Some(share)
        } else {
            None
        };
        let load = async |tier| {
            self.engine(tier, limits.size(Limit::Stack))?
                .load(plugin, tenant, limits)
                .await
        };
        let promotion = Promotion::of(plugin);
        // Elsewhere wasmtime does not give Winch its first tier of support.
        let may_be_brief = cfg!(target_arch = "x86_64") && matches!(purpose, Purpose::Brief);
        let tries_baseline = may_be_brief && !promotion.is_granted();
        if tries_baseline && let Ok(linked) = load(Tier::Baseline).await {
            return Ok(Compiled {
                linked,
                promotion: Some(promotion),
                _charge: None,
            });
        }
        let linked = load(Tier::Optimised).await?;
        if tries_baseline {
            // It needs something that Winch lacks, such as tail calls.
            promotion.grant();
        }
        let mut charge = None;
        if let Some(share) = tenant {
            let image = linked.component().image_range();
            let bytes = image.end.addr() - image.start.addr();
            charge = Some(Arc::new(CodeCharge::of(share, plugin.digest(), bytes)?));
        }
        Ok(Compiled {
            linked,
            promotion: None,
            _charge: charge,
        })
    }

    fn engine(&self, tier: Tier, stack: usize) -> Result<Arc<Engine>> {
        let mut engines = self.engines.lock();
        if let Some(engine) = engines.get(&(tier, stack)) {
            return Ok(engine.clone());
        }
        let engine = Engine::new(tier, stack).map_err(|error| {
            Error::failed(format!("cannot start the sandbox: {error:#}")).caused_by(error)
        })?;
        Ok(engines
            .entry((tier, stack))
            .or_insert(engine.into())
            .clone())
    }
}

impl std::fmt::Debug for Host {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Host")
    }
}
