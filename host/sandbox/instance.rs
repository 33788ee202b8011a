//! One call of one export, in an instance of its own.

use std::sync::Arc;

use serde_json::Value;
use wasmtime::{
    ResourceLimiter, Store, Trap, UpdateDeadline,
    component::{ComponentNamedList, Instance, Lift, Lower, ResourceTable, ResourceTableError},
};
use wasmtime_wasi::{I32Exit, WasiCtx, WasiCtxView, WasiView};

use super::{Compiled, Promotion, bindings::WitError, stopwatch::Stopwatch, wasi};
use crate::{
    capability::{Capabilities, Files, Report},
    error::{ApiError, Error, Fault, Result},
    limits::{Limit, Limits},
    recording::Tape,
    share::{self, Charge},
    text::clip,
};

const MOST_CORE_PARTS: usize = 100;

#[derive(Clone, Copy)]
pub(crate) enum Export<'a> {
    Run,
    Uninstall,
    Watches,
    Reconcile { key: &'a Value },
}

pub(crate) struct Call<'a> {
    pub export: Export<'a>,
    pub input: &'a str,
    pub capabilities: Capabilities,
    pub tape: Option<Arc<Tape>>,
}

pub(crate) struct Returned {
    pub output: Value,
    pub files: Files,
}

pub(super) struct State {
    pub capabilities: Capabilities,
    pub tape: Option<Arc<Tape>>,
    pub table: ResourceTable,
    wasi: WasiCtx,
    growth: Growth,
}

impl WasiView for State {
    fn ctx(&mut self) -> WasiCtxView<'_> {
        WasiCtxView {
            ctx: &mut self.wasi,
            table: &mut self.table,
        }
    }
}

/// Sums over all the memories and tables of a component. Going past a limit traps, since a failed growth would only
/// end in an abort that names no cause.
struct Growth {
    limits: Limits,
    memory: usize,
    elements: usize,
    charge: Charge,
}

impl ResourceLimiter for Growth {
    fn memory_growing(
        &mut self,
        current: usize,
        desired: usize,
        _: Option<usize>,
    ) -> wasmtime::Result<bool> {
        self.memory = self.memory.saturating_add(desired.saturating_sub(current));
        self.limits.check(Limit::Memory, self.memory)?;
        self.charge.set(self.memory)?;
        Ok(true)
    }

    fn table_growing(
        &mut self,
        current: usize,
        desired: usize,
        _: Option<usize>,
    ) -> wasmtime::Result<bool> {
        self.elements = self
            .elements
            .saturating_add(desired.saturating_sub(current));
        self.limits.check(Limit::TableElements, self.elements)?;
        Ok(true)
    }

    fn instances(&self) -> usize {
        MOST_CORE_PARTS
    }

    fn tables(&self) -> usize {
        MOST_CORE_PARTS
    }

    fn memories(&self) -> usize {
        MOST_CORE_PARTS
    }
}

/// Ends the steps of a call that is cancelled.
struct Tidy(Arc<Report>);

impl Drop for Tidy {
    fn drop(&mut self) {
        self.0.finish(false);
    }
}

impl Compiled {
    /// An error that the plugin returned is a [`Fault::Api`]. Dropping the future stops the plugin.
    pub async fn call(
        &self,
        Call {
            export,
            input,
            capabilities,
            tape,
        }: Call<'_>,
    ) -> Result<Returned, Fault> {
        let (limits, report) = (
            capabilities.gate.limits().clone(),
            Tidy(capabilities.report.clone()),
        );
        let share = capabilities.gate.share().cloned();
        let _turn = share::turn(share.as_ref()).await;
        let mut table = ResourceTable::new();
        table.set_max_capacity(limits.size(Limit::Handles));
        let wasi = wasi::context(&report.0, tape.as_ref());
        let growth = Growth {
            limits: limits.clone(),
            memory: 0,
            elements: 0,
            charge: Charge::new(share.as_ref()),
        };
        let mut store = Store::new(
            self.linked.engine(),
            State {
                capabilities,
                tape,
                table,
                wasi,
                growth,
            },
        );
        store.limiter(|state| &mut state.growth);
        store.set_hostcall_fuel(limits.size(Limit::ValueSize));
        store.set_epoch_deadline(1);
        let stopwatch = Arc::new(Stopwatch::new(share));
        let pacer = stopwatch.clone();
        store.epoch_deadline_callback(move |_| {
            Ok(UpdateDeadline::YieldCustom(1, Box::pin(pacer.step_aside())))
        });

        let result = stopwatch
            .time(&limits, self.invoke(&mut store, export, input))
            .await;
        let is_too_deep = result
            .as_ref()
            .is_err_and(|error| error.downcast_ref() == Some(&Trap::StackOverflow));
        // Baseline code is slower and has larger frames, so optimised code may stay within the same limits.
        let is_due = |promotion: &&Promotion| {
            is_too_deep || stopwatch.used() > promotion.due_after.min(limits.time(Limit::Compute))
        };
        self.promotion
            .iter()
            .filter(is_due)
            .for_each(Promotion::grant);
        let (step, last_words) = report.0.finish(matches!(result, Ok(Ok(_))));
        let text = match result {
            Ok(Ok(text)) => text,
            Ok(Err(error)) => {
                let details = store
                    .data()
                    .capabilities
                    .read("details", &clip(&error.details, 64 << 10))
                    .unwrap_or_default();
                let (reason, message) = (clip(&error.reason, 100), clip(&error.message, 16 << 10));
                return Err(ApiError {
                    reason,
                    message,
                    retryable: error.retryable,
                    details,
                }
                .into());
            }
            Err(error) => {
                let error = explain(&error, &limits, &last_words);
                return Err(step
                    .iter()
                    .fold(error, |error, step| {
                        error.hint(format!("in the step: {step}"))
                    })
                    .into());
            }
        };
        let files = report.0.take_files(text.len())?;
        let output = if text.is_empty() {
            Value::Null
        } else {
            store
                .data()
                .capabilities
                .parse("the plugin's output", &text)?
        };
        Ok(Returned { output, files })
    }

    async fn invoke(
        &self,
        store: &mut Store<State>,
        export: Export<'_>,
        input: &str,
    ) -> wasmtime::Result<Result<String, WitError>> {
        let instance = self.linked.instantiate_async(&mut *store).await?;
        match export {
            Export::Run => call(store, instance, ("runner", "run"), (input,)).await,
            Export::Watches => call(store, instance, ("reconciler", "watches"), (input,)).await,
            Export::Reconcile { key } => {
                call(
                    store,
                    instance,
                    ("reconciler", "reconcile"),
                    (input, key.to_string()),
                )
                .await
            }
            Export::Uninstall => {
                let done: Result<(), _> =
                    call(store, instance, ("uninstaller", "uninstall"), (input,)).await?;
                Ok(done.map(|()| String::new()))
            }
        }
    }
}

async fn call<Params, T>(
    store: &mut Store<State>,
    instance: Instance,
    (interface, name): (&str, &str),
    params: Params,
) -> wasmtime::Result<Result<T, WitError>>
where
    Params: ComponentNamedList + Lower,
    (Result<T, WitError>,): ComponentNamedList + Lift + 'static,
{
    let parent = instance.get_export_index(
        &mut *store,
        None,
        &format!("kubehost:plugin/{interface}@1.0.0"),
    );
    let index = instance.get_export_index(&mut *store, parent.as_ref(), name);
    let function = index.and_then(|index| {
        instance
            .get_typed_func::<Params, (Result<T, WitError>,)>(&mut *store, index)
            .ok()
    });
    let function = function.ok_or_else(|| {
        Error::usage(format!(
            "the plugin's {interface}.{name} does not fit the contract"
        ))
    })?;
    Ok(function.call_async(store, params).await?.0)
}

fn explain(error: &wasmtime::Error, limits: &Limits, last_words: &[String]) -> Error {
    let cause = error.root_cause().to_string();
    if let Some(ours) = error.downcast_ref::<Error>() {
        return ours.clone();
    } else if error.downcast_ref::<Trap>() == Some(&Trap::StackOverflow) {
        return limits.exceeded(Limit::Stack);
    } else if matches!(error.downcast_ref(), Some(ResourceTableError::Full)) {
        return limits.exceeded(Limit::Handles);
    } else if cause.contains("too much data is being copied") {
        return limits.exceeded(Limit::ValueSize);
    }
    let crash = match error.downcast_ref::<I32Exit>() {
        Some(I32Exit(code)) => format!("the plugin exited with code {code} instead of returning"),
        // A panic ends in this trap, which by itself tells nothing.
        None if error.downcast_ref::<Trap>() == Some(&Trap::UnreachableCodeReached)
            && !last_words.is_empty() =>
        {
            "the plugin crashed".into()
        }
        None => format!(
            "the plugin crashed: {}",
            cause.trim_start_matches("wasm trap: ")
        ),
    };
    last_words.iter().fold(Error::failed(crash), Error::hint)
}
