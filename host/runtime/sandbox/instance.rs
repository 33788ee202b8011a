//! One call of one export, in an instance of its own.

use std::sync::Arc;

use serde_json::Value;
use wasmtime::{
    Store, Trap, UpdateDeadline,
    component::{ComponentNamedList, Instance, Lift, Lower, ResourceTable, ResourceTableError},
};
use wasmtime_wasi::{I32Exit, WasiCtx, WasiCtxView, WasiView};

use super::{Compiled, growth::Growth, stopwatch::Stopwatch, wasi};
use crate::{
    base::{
        error::{ApiError, Error, Fault, Result},
        limits::{Limit, Limits},
        output::Files,
        share,
        text::clip,
    },
    runtime::{
        capability::{CallState, Report, WitError},
        recording::Tape,
    },
};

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
    pub state: CallState,
    /// Records the plugin's calls, or answers them.
    pub tape: Option<Arc<Tape>>,
}

pub(crate) struct Returned {
    pub output: Value,
    pub files: Files,
}

/// What wasmtime keeps beside an instance. The capabilities' bindings are implemented on it.
pub(in crate::runtime) struct State {
    pub call: CallState,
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

/// Ends the steps of a call that is cancelled.
struct FinishOnDrop(Arc<Report>);

impl Drop for FinishOnDrop {
    fn drop(&mut self) {
        self.0.finish(false);
    }
}

impl Compiled {
    /// An error that the plugin returned is a [`Fault::Api`]. Dropping the future stops the plugin.
    pub async fn call(&self, call: Call<'_>) -> Result<Returned, Fault> {
        let limits = call.state.limits().clone();
        let share = call.state.gate().context().share.clone();
        let report = FinishOnDrop(call.state.report.clone());
        let _turn = share::turn(share.as_ref()).await;

        let stopwatch = Arc::new(Stopwatch::new(share));
        let mut store = self.store(call.state, call.tape, stopwatch.clone());
        let result = stopwatch
            .time(&limits, self.invoke(&mut store, call.export, call.input))
            .await;
        if let Some(promotion) = &self.promotion {
            // Baseline code is slower and has larger frames, so optimised code may stay within the
            // same limits.
            let is_too_deep = result
                .as_ref()
                .is_err_and(|error| error.downcast_ref() == Some(&Trap::StackOverflow));
            if is_too_deep
                || stopwatch.used() > promotion.due_after.min(limits.time(Limit::Compute))
            {
                promotion.grant();
            }
        }

        let ending = report.0.finish(matches!(result, Ok(Ok(_))));
        let state = &store.data().call;
        let text = match result {
            Ok(Ok(text)) => text,
            Ok(Err(error)) => return Err(returned_error(state, &error).into()),
            Err(trap) => {
                let mut error = explain(&trap, &limits, &ending.last_words);
                if let Some(step) = ending.open_step {
                    error = error.hint(format!("in the step: {step}"));
                }
                return Err(error.into());
            }
        };
        let files = report.0.take_files(text.len())?;
        let output = if text.is_empty() {
            Value::Null
        } else {
            state.parse("the plugin's output", &text)?
        };
        Ok(Returned { output, files })
    }

    fn store(
        &self,
        call: CallState,
        tape: Option<Arc<Tape>>,
        stopwatch: Arc<Stopwatch>,
    ) -> Store<State> {
        let limits = call.limits().clone();
        let mut table = ResourceTable::new();
        table.set_max_capacity(limits.size(Limit::Handles));
        let wasi = wasi::context(&call.report, tape.as_ref());
        let growth = Growth::new(limits.clone(), call.gate().context().share.as_ref());
        let mut store = Store::new(
            self.linked.engine(),
            State {
                call,
                tape,
                table,
                wasi,
                growth,
            },
        );
        store.limiter(|state| &mut state.growth);
        store.set_hostcall_fuel(limits.size(Limit::ValueSize));
        store.set_epoch_deadline(1);
        store.epoch_deadline_callback(move |_| {
            Ok(UpdateDeadline::YieldCustom(
                1,
                Box::pin(stopwatch.step_aside()),
            ))
        });
        store
    }

    async fn invoke(
        &self,
        store: &mut Store<State>,
        export: Export<'_>,
        input: &str,
    ) -> wasmtime::Result<Result<String, WitError>> {
        let instance = self.linked.instantiate_async(&mut *store).await?;
        match export {
            Export::Run => call(store, instance, "runner", "run", (input,)).await,
            Export::Watches => call(store, instance, "reconciler", "watches", (input,)).await,
            Export::Reconcile { key } => {
                call(
                    store,
                    instance,
                    "reconciler",
                    "reconcile",
                    (input, key.to_string()),
                )
                .await
            }
            Export::Uninstall => {
                let done: Result<(), _> =
                    call(store, instance, "uninstaller", "uninstall", (input,)).await?;
                Ok(done.map(|()| String::new()))
            }
        }
    }
}

async fn call<Params, T>(
    store: &mut Store<State>,
    instance: Instance,
    interface: &str,
    name: &str,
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
    let Some(function) = function else {
        return Err(Error::usage(format!(
            "the plugin's {interface}.{name} does not fit the contract"
        ))
        .into());
    };
    Ok(function.call_async(store, params).await?.0)
}

/// The plugin's own error, cut to size.
fn returned_error(state: &CallState, error: &WitError) -> ApiError {
    ApiError {
        reason: clip(&error.reason, 100),
        message: clip(&error.message, 16 << 10),
        retryable: error.retryable,
        details: state
            .read("details", &clip(&error.details, 64 << 10))
            .unwrap_or_default(),
    }
}

/// Puts a trap into words.
fn explain(error: &wasmtime::Error, limits: &Limits, last_words: &[String]) -> Error {
    if let Some(ours) = error.downcast_ref::<Error>() {
        return ours.clone();
    }
    let trap = error.downcast_ref::<Trap>();
    if trap == Some(&Trap::StackOverflow) {
        return limits.exceeded(Limit::Stack);
    }
    if matches!(error.downcast_ref(), Some(ResourceTableError::Full)) {
        return limits.exceeded(Limit::Handles);
    }
    let cause = error.root_cause().to_string();
    // wasmtime keeps this error's type private. A test of the limit holds it to these words.
    if cause.contains("too much data is being copied") {
        return limits.exceeded(Limit::ValueSize);
    }
    let crash = if let Some(I32Exit(code)) = error.downcast_ref() {
        format!("the plugin exited with code {code} instead of returning")
    } else if trap == Some(&Trap::UnreachableCodeReached) && !last_words.is_empty() {
        // A panic ends in this trap, which by itself tells nothing.
        "the plugin crashed".into()
    } else {
        format!(
            "the plugin crashed: {}",
            cause.trim_start_matches("wasm trap: ")
        )
    };
    last_words.iter().fold(Error::failed(crash), Error::hint)
}
