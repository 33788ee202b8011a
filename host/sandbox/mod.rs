//! Compiles components, and runs each call in a fresh, limited instance.

mod bindings;
mod instance;
mod wasi;

use std::{
    collections::HashMap,
    hash::{Hash, Hasher},
    sync::Arc,
    time::Duration,
};

use wasmtime::{
    Config, Engine,
    component::{Component, HasSelf, InstancePre, Linker},
};

use instance::State;
pub(crate) use instance::{Call, Export, Returned};

use crate::{
    disk_cache::DiskCache,
    error::{Error, Result},
    limits::{Limit, Limits},
    lock::Lock,
    plugin::Plugin,
    text::digest,
};

/// How long a plugin computes before others get a turn.
const TICK: Duration = Duration::from_millis(5);
/// The host's own frames share a stack with the plugin's.
const HOST_STACK: usize = 2 << 20;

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
    loaded: Lock<HashMap<String, Compiled>>,
}

/// A plugin that is compiled and linked.
#[derive(Clone)]
pub(crate) struct Compiled(InstancePre<State>);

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
        limits.check(Limit::ComponentSize, plugin.bytes().len())?;
        let (host, plugin, stack) = (self.clone(), plugin.clone(), limits.size(Limit::Stack));
        let loading = tokio::task::spawn_blocking(move || host.sandbox(stack)?.load(&plugin));
        loading.await.unwrap_or_else(|_| Err(Error::usage("the component could not be compiled")))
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

impl Sandbox {
    fn new(stack: usize) -> wasmtime::Result<Self> {
        let mut config = Config::new();
        config.epoch_interruption(true).max_wasm_stack(stack).async_stack_size(stack + HOST_STACK);
        config.wasm_backtrace_max_frames(None).generate_address_map(false).native_unwind_info(false);
        let engine = Engine::new(&config)?;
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

    fn load(&self, plugin: &Plugin) -> Result<Compiled> {
        if let Some(compiled) = self.loaded.lock().get(plugin.digest()) {
            return Ok(compiled.clone());
        }
        let key = format!("{}-{}", digest::hex_part(plugin.digest()).unwrap_or_default(), self.fingerprint);
        let refused = |what: &str, error: wasmtime::Error| Error::usage(format!("{} {what}: {error:#}", plugin.name()));
        let component = match self.cached(&key) {
            Some(component) => component,
            None => {
                let component = Component::from_binary(self.linker.engine(), plugin.bytes());
                let component = component.map_err(|error| refused("is not a valid component", error))?;
                component.serialize().iter().for_each(|bytes| self.cache.write(&key, bytes));
                component
            }
        };
        let linked =
            self.linker.instantiate_pre(&component).map_err(|error| refused("does not fit the contract", error))?;
        self.loaded.lock().insert(plugin.digest().into(), Compiled(linked.clone()));
        Ok(Compiled(linked))
    }

    #[allow(unsafe_code)]
    fn cached(&self, key: &str) -> Option<Component> {
        let bytes = self.cache.read(key)?;
        // SAFETY: the bytes must be what `Component::serialize` gave. The cache returns only a file that no other
        // user can write and whose hash, taken over this key and these very bytes, is intact.
        unsafe { Component::deserialize(self.linker.engine(), bytes) }.ok()
    }
}
