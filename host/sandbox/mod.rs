//! Compiles components, and runs each call in a fresh, limited instance.

mod bindings;
mod compiler;
mod instance;
mod wasi;

use std::{
    collections::HashMap,
    hash::{Hash, Hasher},
    sync::Arc,
    time::Duration,
};

use tokio::sync::OnceCell;
use wasmtime::{
    Config, Engine,
    component::{Component, HasSelf, InstancePre, Linker},
};

pub(crate) use compiler::compile;
use instance::State;
pub(crate) use instance::{Call, Export, Returned};

use crate::{
    disk_cache::DiskCache,
    error::{Error, Result},
    limits::{Limit, Limits},
    lock::Lock,
    plugin::Plugin,
    share::Share,
    text::digest,
};

/// How long a plugin computes before others get a turn.
const TICK: Duration = Duration::from_millis(5);
/// The host's own frames share a stack with the plugin's.
const HOST_STACK: usize = 2 << 20;

/// Past this many, the code of plugins that are not running is dropped.
const MOST_LOADED: usize = 16;

/// Runs plugins. It keeps their compiled code, so share one between runs. It is cheap to clone.
#[derive(Clone, Default)]
pub struct Host {
    /// By stack size, which only an engine can set.
    sandboxes: Arc<Lock<HashMap<usize, Arc<Sandbox>>>>,
}

struct Sandbox {
    linker: Linker<State>,
    cache: DiskCache,
    /// Tells apart code from other versions, settings and processors.
    fingerprint: String,
    loaded: Lock<HashMap<String, Arc<OnceCell<Compiled>>>>,
}

/// A plugin that is compiled and linked.
#[derive(Clone)]
pub(crate) struct Compiled(Arc<InstancePre<State>>);

/// The processor time that this thread has used.
pub(crate) fn thread_time() -> Duration {
    let time = rustix::time::clock_gettime(rustix::time::ClockId::ThreadCPUTime);
    Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
}

impl Host {
    /// A host with nothing compiled yet.
    pub fn new() -> Self {
        Self::default()
    }

    pub(crate) async fn load(&self, plugin: &Plugin, limits: &Limits) -> Result<Compiled> {
        self.load_for(None, plugin, limits).await
    }

    /// A tenant's component is compiled in a child process.
    pub(crate) async fn load_for(&self, tenant: Option<&Share>, plugin: &Plugin, limits: &Limits) -> Result<Compiled> {
        limits.check(Limit::ComponentSize, plugin.bytes().len())?;
        let sandbox = self.sandbox(limits.size(Limit::Stack))?;
        let _own_turn = match tenant.filter(|_| !plugin.is_bundled()) {
            Some(share) if !sandbox.slot(plugin).initialized() => Some(share.compiler().await),
            _ => None,
        };
        let blocking = |work: fn(&Sandbox, &Plugin) -> Result<Option<Component>>| {
            let (sandbox, plugin) = (sandbox.clone(), plugin.clone());
            let working = tokio::task::spawn_blocking(move || work(&sandbox, &plugin));
            async { working.await.unwrap_or_else(|_| Err(Error::usage("the component could not be compiled"))) }
        };
        let load = || async {
            let component = match (blocking(|sandbox, plugin| Ok(sandbox.cached(plugin))).await?, tenant) {
                (Some(component), _) => Some(component),
                (None, None) => blocking(|sandbox, plugin| sandbox.compile(plugin).map(Some)).await?,
                (None, Some(_)) => {
                    let code = compiler::in_child(plugin, limits).await?;
                    sandbox.cache.write(&sandbox.key(plugin), &code);
                    sandbox.revive(&code)
                }
            };
            let component = component.ok_or_else(|| Error::failed("the compiler's output could not be loaded"))?;
            let unfit = |error| Error::usage(format!("{} does not fit the contract: {error:#}", plugin.name()));
            Ok(Compiled(sandbox.linker.instantiate_pre(&component).map_err(unfit)?.into()))
        };
        sandbox.slot(plugin).get_or_try_init(load).await.cloned()
    }

    fn sandbox(&self, stack: usize) -> Result<Arc<Sandbox>> {
        let mut sandboxes = self.sandboxes.lock();
        if let Some(sandbox) = sandboxes.get(&stack) {
            return Ok(sandbox.clone());
        }
        let sandbox =
            Sandbox::new(stack).map_err(|error| Error::failed(format!("cannot start the sandbox: {error:#}")))?;
        Ok(sandboxes.entry(stack).or_insert(sandbox.into()).clone())
    }
}

impl std::fmt::Debug for Host {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Host")
    }
}

fn engine(stack: usize) -> wasmtime::Result<Engine> {
    let mut config = Config::new();
    config.epoch_interruption(true).max_wasm_stack(stack).async_stack_size(stack + HOST_STACK);
    config.wasm_backtrace_max_frames(None).generate_address_map(false).native_unwind_info(false);
    Engine::new(&config)
}

impl Sandbox {
    fn new(stack: usize) -> wasmtime::Result<Self> {
        let engine = engine(stack)?;
        let ticking = engine.weak();
        std::thread::Builder::new().name("epoch".into()).spawn(move || {
            while let Some(()) = ticking.upgrade().map(|engine| engine.increment_epoch()) {
                std::thread::sleep(TICK);
            }
        })?;
        let mut linker = Linker::new(&engine);
        wasmtime_wasi::p2::add_to_linker_async(&mut linker)?;
        bindings::Imports::add_to_linker::<_, HasSelf<_>>(&mut linker, |state| state)?;
        let mut hasher = std::hash::DefaultHasher::new();
        engine.precompile_compatibility_hash().hash(&mut hasher);
        let fingerprint = format!("{:016x}", hasher.finish());
        Ok(Self { linker, cache: DiskCache::of_user("compiled"), fingerprint, loaded: Lock::default() })
    }

    /// Where a plugin's code is kept. Of many runs that want it at once, one compiles.
    fn slot(&self, plugin: &Plugin) -> Arc<OnceCell<Compiled>> {
        let mut loaded = self.loaded.lock();
        if loaded.len() >= MOST_LOADED && !loaded.contains_key(plugin.digest()) {
            let is_running = |compiled: &Compiled| Arc::strong_count(&compiled.0) > 1;
            loaded.retain(|_, slot| Arc::strong_count(slot) > 1 || slot.get().is_some_and(is_running));
        }
        loaded.entry(plugin.digest().into()).or_default().clone()
    }

    fn key(&self, plugin: &Plugin) -> String {
        format!("{}-{}", digest::hex_part(plugin.digest()).unwrap_or_default(), self.fingerprint)
    }

    fn cached(&self, plugin: &Plugin) -> Option<Component> {
        self.revive(&self.cache.read(&self.key(plugin))?)
    }

    fn compile(&self, plugin: &Plugin) -> Result<Component> {
        let component = Component::from_binary(self.linker.engine(), plugin.bytes());
        let component = component
            .map_err(|error| Error::usage(format!("{} is not a valid component: {error:#}", plugin.name())))?;
        component.serialize().iter().for_each(|bytes| self.cache.write(&self.key(plugin), bytes));
        Ok(component)
    }

    #[allow(unsafe_code)]
    fn revive(&self, code: &[u8]) -> Option<Component> {
        // SAFETY: the bytes must be what this host's compiler gave. They come straight from its own child process, or
        // from the cache, which returns only a file that no other user can write and whose hash is intact.
        unsafe { Component::deserialize(self.linker.engine(), code) }.ok()
    }
}
