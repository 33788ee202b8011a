//! One compiler with its settings, and the code that it has made.

use std::{
    collections::HashMap,
    hash::{Hash, Hasher},
    io::Read,
    os::fd::AsRawFd,
    sync::Arc,
};

use parking_lot::Mutex;
use tokio::sync::OnceCell;
use wasmtime::{
    Config, Strategy,
    component::{Component, InstancePre, Linker},
};

use super::{TICK, compiler, instance::State};
use crate::runtime::capability;
use crate::{
    base::{
        disk_cache::DiskCache,
        error::{Error, Result},
        limits::Limits,
        share::Share,
    },
    plugin::Plugin,
};

/// The host's own frames share a stack with the plugin's.
const HOST_STACK: usize = 2 << 20;
/// Past this many, the code of plugins that are not running is dropped.
const MOST_LOADED: usize = 16;

pub(super) type Linked = Arc<InstancePre<State>>;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Tier {
    /// Winch, which compiles many times faster.
    Baseline,
    /// Cranelift, whose code is faster.
    Optimised,
}

pub(super) struct Engine {
    linker: Linker<State>,
    cache: DiskCache,
    /// Tells apart code from other compilers, versions, settings and processors.
    fingerprint: String,
    loaded: Mutex<HashMap<String, Arc<OnceCell<Linked>>>>,
}

pub(super) fn configure(tier: Tier, stack: usize) -> wasmtime::Result<wasmtime::Engine> {
    let mut config = Config::new();
    config.strategy(if tier == Tier::Baseline {
        Strategy::Winch
    } else {
        Strategy::Cranelift
    });
    config
        .epoch_interruption(true)
        .max_wasm_stack(stack)
        .async_stack_size(stack + HOST_STACK);
    config
        .wasm_backtrace_max_frames(None)
        .generate_address_map(false)
        .native_unwind_info(false);
    wasmtime::Engine::new(&config)
}

impl Engine {
    pub fn new(tier: Tier, stack: usize) -> wasmtime::Result<Self> {
        let engine = configure(tier, stack)?;
        let ticking = engine.weak();
        std::thread::Builder::new()
            .name("epoch".into())
            .spawn(move || {
                while let Some(()) = ticking.upgrade().map(|engine| engine.increment_epoch()) {
                    std::thread::sleep(TICK);
                }
            })?;
        let mut linker = Linker::new(&engine);
        wasmtime_wasi::p2::add_to_linker_async(&mut linker)?;
        capability::link(&mut linker)?;
        let mut hasher = std::hash::DefaultHasher::new();
        engine.precompile_compatibility_hash().hash(&mut hasher);
        let fingerprint = format!("{:016x}", hasher.finish());
        Ok(Self {
            linker,
            cache: DiskCache::of_user("compiled"),
            fingerprint,
            loaded: Mutex::default(),
        })
    }

    /// A tenant's component is compiled in a child process.
    pub async fn load(
        self: Arc<Self>,
        plugin: &Plugin,
        tenant: Option<&Share>,
        limits: &Limits,
    ) -> Result<Linked> {
        let _own_turn = match tenant.filter(|_| !plugin.is_bundled()) {
            Some(share) if !self.slot(plugin).initialized() => Some(share.compiler().await),
            _ => None,
        };
        let blocking = |work: fn(&Self, &Plugin) -> Result<Option<Component>>| {
            let engine = self.clone();
            let plugin = plugin.clone();
            let working = tokio::task::spawn_blocking(move || work(&engine, &plugin));
            async {
                working
                    .await
                    .unwrap_or_else(|_| Err(Error::usage("the component could not be compiled")))
            }
        };
        let load = || async {
            let component = match (
                blocking(|engine, plugin| Ok(engine.cached(plugin))).await?,
                tenant,
            ) {
                (Some(component), _) => Some(component),
                (None, None) => blocking(|engine, plugin| engine.compile(plugin).map(Some)).await?,
                (None, Some(_)) => {
                    let code = compiler::in_child(plugin, limits).await?;
                    self.cache.write(&self.key(plugin), &code);
                    self.revive(&code)
                }
            };
            let component = component
                .ok_or_else(|| Error::failed("the compiler's output could not be loaded"))?;
            let unfit = |error| {
                Error::usage(format!(
                    "{} does not fit the contract: {error:#}",
                    plugin.name()
                ))
            };
            Ok(self
                .linker
                .instantiate_pre(&component)
                .map_err(unfit)?
                .into())
        };
        self.slot(plugin).get_or_try_init(load).await.cloned()
    }

    /// Where a plugin's code is kept. Of many runs that want it at once, one compiles.
    fn slot(&self, plugin: &Plugin) -> Arc<OnceCell<Linked>> {
        let mut loaded = self.loaded.lock();
        if loaded.len() >= MOST_LOADED && !loaded.contains_key(plugin.digest()) {
            let is_running = |linked: &Linked| Arc::strong_count(linked) > 1;
            loaded.retain(|_, slot| {
                Arc::strong_count(slot) > 1 || slot.get().is_some_and(is_running)
            });
        }
        loaded.entry(plugin.digest().into()).or_default().clone()
    }

    fn key(&self, plugin: &Plugin) -> String {
        format!("{}-{}", plugin.code_hash(), self.fingerprint)
    }

    fn compile(&self, plugin: &Plugin) -> Result<Component> {
        let component = Component::from_binary(self.linker.engine(), plugin.bytes());
        let component = component.map_err(|error| {
            Error::usage(format!(
                "{} is not a valid component: {error:#}",
                plugin.name()
            ))
            .caused_by(error)
        })?;
        if let Ok(code) = component.serialize() {
            self.cache.write(&self.key(plugin), &code);
        }
        Ok(component)
    }

    /// Maps the very file that was checked. Where its file system forbids running code, copies it
    /// instead.
    #[allow(unsafe_code)]
    fn cached(&self, plugin: &Plugin) -> Option<Component> {
        let mut contents = self.cache.open(&self.key(plugin))?;
        let path = format!("/dev/fd/{}", contents.get_ref().as_raw_fd());
        // SAFETY: the file must hold what this host's compiler gave, and must not change. The cache
        // opens only an intact file that no other user can write, and it replaces files but never
        // rewrites one.
        unsafe { Component::deserialize_file(self.linker.engine(), path) }
            .ok()
            .or_else(|| {
                let mut code = Vec::new();
                contents
                    .read_to_end(&mut code)
                    .ok()
                    .and_then(|_| self.revive(&code))
            })
    }

    #[allow(unsafe_code)]
    fn revive(&self, code: &[u8]) -> Option<Component> {
        // SAFETY: the bytes must be what this host's compiler gave. They come straight from its own
        // child process, or from the cache.
        unsafe { Component::deserialize(self.linker.engine(), code) }.ok()
    }
}
