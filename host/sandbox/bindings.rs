//! The edge between WIT and the capabilities. Every call passes [`taped!`], where it is recorded or replayed.

use serde_json::{Value, json};
use wasmtime::component::Resource;

use super::instance::State;
use crate::{
    capability::{Page, Update, Written},
    error::{ApiError, CallResult, Fault},
    gate::Target,
    progress::Level,
    recording::argument,
    text::json::JsonText,
    waiting::Outcome,
};
use kubehost::plugin::{context, kube, report, secret, types, wait};
pub(super) use types::Error as WitError;
use types::ObjectRef;

wasmtime::component::bindgen!({
    path: "wit",
    world: "imports",
    imports: { default: async | trappable },
    with: {
        "kubehost:plugin/secret.value": Handle,
        "kubehost:plugin/wait.watch": Handle,
    },
});

/// The number by which the capabilities and a recording know a resource.
pub struct Handle(u32);

type Reply<T> = wasmtime::Result<Result<T, WitError>>;

/// Runs `$live`, unless a recording is being replayed. The arguments are worked out only for a tape.
macro_rules! taped {
    ($state:ident, $name:literal, $arguments:tt, $live:expr) => {
        match $state.tape.clone() {
            None => $live,
            Some(tape) => {
                let arguments = json!($arguments);
                match tape.replay($name, &arguments) {
                    Some(replayed) => replayed,
                    None => tape.record($name, arguments, $live),
                }
            }
        }
    };
}

fn reply<T, U>(result: CallResult<T>, convert: impl FnOnce(T) -> U) -> Reply<U> {
    match result {
        Ok(value) => Ok(Ok(convert(value))),
        Err(Fault::Abort(error)) => Err(error.into()),
        Err(Fault::Api(ApiError { reason, message, retryable, details })) => {
            Ok(Err(WitError { reason, message, retryable, details: Value::from(details).to_string() }))
        }
    }
}

/// For a function that has no error in the contract.
fn plain<T>(result: CallResult<T>) -> wasmtime::Result<T> {
    Ok(result.map_err(crate::Error::from)?)
}

fn target_of(reference: ObjectRef) -> Target {
    Target::kind(&reference.api_version, &reference.kind, reference.namespace.as_deref()).named(&reference.name)
}

fn texts(items: Vec<JsonText>) -> Vec<String> {
    items.into_iter().map(String::from).collect()
}

fn maybe(found: Option<JsonText>) -> Option<String> {
    found.map(String::from)
}

fn outcome(outcome: Outcome) -> types::Outcome {
    match outcome {
        Outcome::Met(object) => types::Outcome::Met(maybe(object)),
        Outcome::Assumed => types::Outcome::Assumed,
    }
}

fn written(Written { created, metadata }: Written) -> secret::Written {
    secret::Written { created, metadata: metadata.into() }
}

impl State {
    fn hand_out(&mut self, result: CallResult<u32>) -> Reply<Resource<Handle>> {
        Ok(match reply(result, Handle)? {
            Ok(handle) => Ok(self.table.push(handle)?),
            Err(error) => Err(error),
        })
    }

    fn take_back(&mut self, resource: Resource<Handle>) -> wasmtime::Result<()> {
        self.capabilities.drop_handle(self.table.delete(resource)?.0);
        Ok(())
    }

    fn numbered(&self, data: Vec<(String, Resource<Handle>)>) -> wasmtime::Result<Vec<(String, u32)>> {
        data.into_iter().map(|(key, value)| Ok((key, self.table.get(&value)?.0))).collect()
    }
}

impl types::Host for State {}

impl kube::Host for State {
    async fn get(&mut self, target: ObjectRef, options: String) -> Reply<Option<String>> {
        let target = target_of(target);
        reply(
            taped!(self, "kube.get", [target, argument(&options)], self.capabilities.get(target, &options).await),
            maybe,
        )
    }

    async fn list(
        &mut self,
        api_version: String,
        kind: String,
        namespace: Option<String>,
        options: String,
    ) -> Reply<kube::Page> {
        let target = Target::kind(&api_version, &kind, namespace.as_deref());
        let page =
            taped!(self, "kube.list", [target, argument(&options)], self.capabilities.list(target, &options).await);
        reply(page, |Page { items, next }| kube::Page { items: texts(items), next })
    }

    async fn create(&mut self, object: String, options: String) -> Reply<String> {
        let created = taped!(
            self,
            "kube.create",
            [argument(&object), argument(&options)],
            self.capabilities.create(&object, &options).await
        );
        reply(created, String::from)
    }

    async fn apply(&mut self, object: String, options: String) -> Reply<String> {
        let applied = taped!(
            self,
            "kube.apply",
            [argument(&object), argument(&options)],
            self.capabilities.apply(&object, &options).await
        );
        reply(applied, String::from)
    }

    async fn apply_all(&mut self, objects: Vec<String>, options: String) -> Reply<Vec<String>> {
        let parsed = || objects.iter().map(|object| argument(object)).collect::<Value>();
        reply(
            taped!(
                self,
                "kube.apply-all",
                [parsed(), argument(&options)],
                self.capabilities.apply_all(&objects, &options).await
            ),
            texts,
        )
    }

    async fn patch(&mut self, target: ObjectRef, patch: String, options: String) -> Reply<String> {
        let target = target_of(target);
        let patched = taped!(
            self,
            "kube.patch",
            [target, argument(&patch), argument(&options)],
            self.capabilities.patch(target, &patch, &options).await
        );
        reply(patched, String::from)
    }

    async fn delete(&mut self, target: ObjectRef, options: String) -> Reply<bool> {
        let target = target_of(target);
        reply(
            taped!(self, "kube.delete", [target, argument(&options)], self.capabilities.delete(target, &options).await),
            |existed| existed,
        )
    }

    async fn owns(&mut self, target: ObjectRef, options: String) -> Reply<bool> {
        let target = target_of(target);
        reply(
            taped!(self, "kube.owns", [target, argument(&options)], self.capabilities.owns(target, &options).await),
            |owns| owns,
        )
    }

    async fn server_version(&mut self, options: String) -> Reply<String> {
        reply(
            taped!(self, "kube.server-version", [argument(&options)], self.capabilities.server_version(&options).await),
            String::from,
        )
    }

    async fn serves(&mut self, api_version: String, kind: String, options: String) -> Reply<bool> {
        let target = Target::kind(&api_version, &kind, None);
        reply(
            taped!(self, "kube.serves", [target, argument(&options)], self.capabilities.serves(target, &options).await),
            |serves| serves,
        )
    }
}

impl wait::Host for State {
    async fn exists(&mut self, target: ObjectRef, options: String) -> Reply<types::Outcome> {
        let target = target_of(target);
        reply(
            taped!(self, "wait.exists", [target, argument(&options)], self.capabilities.exists(target, &options).await),
            outcome,
        )
    }

    async fn condition(
        &mut self,
        target: ObjectRef,
        kind: String,
        status: String,
        options: String,
    ) -> Reply<types::Outcome> {
        let target = target_of(target);
        let met = taped!(
            self,
            "wait.condition",
            [target, kind, status, argument(&options)],
            self.capabilities.condition(target, kind, status, &options).await
        );
        reply(met, outcome)
    }

    async fn field(
        &mut self,
        target: ObjectRef,
        pointer: String,
        value: String,
        options: String,
    ) -> Reply<types::Outcome> {
        let target = target_of(target);
        let met = taped!(
            self,
            "wait.field",
            [target, pointer, argument(&value), argument(&options)],
            self.capabilities.field(target, pointer, &value, &options).await
        );
        reply(met, outcome)
    }

    async fn ready(&mut self, target: ObjectRef, options: String) -> Reply<types::Outcome> {
        let target = target_of(target);
        reply(
            taped!(self, "wait.ready", [target, argument(&options)], self.capabilities.ready(target, &options).await),
            outcome,
        )
    }

    async fn gone(&mut self, target: ObjectRef, options: String) -> Reply<types::Outcome> {
        let target = target_of(target);
        reply(
            taped!(self, "wait.gone", [target, argument(&options)], self.capabilities.gone(target, &options).await),
            outcome,
        )
    }
}

impl wait::HostWatch for State {
    async fn open(&mut self, sources: String, options: String) -> Reply<Resource<Handle>> {
        let opened = taped!(
            self,
            "wait.watch.open",
            [argument(&sources), argument(&options)],
            self.capabilities.open_watch(&sources, &options).await
        );
        self.hand_out(opened)
    }

    async fn next(&mut self, watch: Resource<Handle>, options: String) -> Reply<wait::Update> {
        let handle = self.table.get(&watch)?.0;
        reply(
            taped!(
                self,
                "wait.watch.next",
                [handle, argument(&options)],
                self.capabilities.next_update(handle, &options).await
            ),
            |update| {
                let Update::Changes(changes) = update else { return wait::Update::Assumed };
                let changes = changes.into_iter().map(|it| wait::Change {
                    source: it.source,
                    namespace: it.namespace,
                    name: it.name,
                    object: maybe(it.object),
                });
                wait::Update::Changes(changes.collect())
            },
        )
    }

    async fn drop(&mut self, watch: Resource<Handle>) -> wasmtime::Result<()> {
        self.take_back(watch)
    }
}

impl secret::HostValue for State {
    async fn is_unchanged(&mut self, value: Resource<Handle>) -> wasmtime::Result<bool> {
        let handle = self.table.get(&value)?.0;
        plain(taped!(self, "secret.value.is-unchanged", [handle], Ok(self.capabilities.is_unchanged(handle))))
    }

    async fn drop(&mut self, value: Resource<Handle>) -> wasmtime::Result<()> {
        self.take_back(value)
    }
}

impl secret::Host for State {
    async fn from_input(&mut self, pointer: String, options: String) -> Reply<Resource<Handle>> {
        let made = taped!(
            self,
            "secret.from-input",
            [pointer, argument(&options)],
            self.capabilities.value_from_input(&pointer, &options)
        );
        self.hand_out(made)
    }

    async fn from_key(
        &mut self,
        namespace: Option<String>,
        name: String,
        key: String,
        options: String,
    ) -> Reply<Option<Resource<Handle>>> {
        let found = taped!(
            self,
            "secret.from-key",
            [namespace, name, key, argument(&options)],
            self.capabilities.value_from_key(namespace, &name, &key, &options).await
        );
        found.transpose().map_or(Ok(Ok(None)), |made| Ok(self.hand_out(made)?.map(Some)))
    }

    async fn generate(&mut self, options: String) -> Reply<Resource<Handle>> {
        let made = taped!(self, "secret.generate", [argument(&options)], self.capabilities.generate(&options));
        self.hand_out(made)
    }

    async fn from_bytes(&mut self, bytes: Vec<u8>, options: String) -> Reply<Resource<Handle>> {
        let made = taped!(
            self,
            "secret.from-bytes",
            [argument(&options)],
            self.capabilities.value_from_bytes(bytes, &options)
        );
        self.hand_out(made)
    }

    async fn create(
        &mut self,
        template: String,
        data: Vec<(String, Resource<Handle>)>,
        options: String,
    ) -> Reply<secret::Written> {
        let data = self.numbered(data)?;
        reply(
            taped!(
                self,
                "secret.create",
                [argument(&template), data, argument(&options)],
                self.capabilities.create_secret(&template, &data, &options).await
            ),
            written,
        )
    }

    async fn apply(
        &mut self,
        template: String,
        data: Vec<(String, Resource<Handle>)>,
        options: String,
    ) -> Reply<secret::Written> {
        let data = self.numbered(data)?;
        reply(
            taped!(
                self,
                "secret.apply",
                [argument(&template), data, argument(&options)],
                self.capabilities.apply_secret(&template, &data, &options).await
            ),
            written,
        )
    }

    async fn metadata(&mut self, namespace: Option<String>, name: String, options: String) -> Reply<Option<String>> {
        reply(
            taped!(
                self,
                "secret.metadata",
                [namespace, name, argument(&options)],
                self.capabilities.secret_metadata(namespace, &name, &options).await
            ),
            maybe,
        )
    }

    async fn wait(&mut self, namespace: Option<String>, name: String, options: String) -> Reply<types::Outcome> {
        reply(
            taped!(
                self,
                "secret.wait",
                [namespace, name, argument(&options)],
                self.capabilities.wait_for_secret(namespace, &name, &options).await
            ),
            outcome,
        )
    }

    async fn delete(&mut self, namespace: Option<String>, name: String, options: String) -> Reply<bool> {
        let deleted = taped!(
            self,
            "secret.delete",
            [namespace, name, argument(&options)],
            self.capabilities.delete_secret(namespace, &name, &options).await
        );
        reply(deleted, |existed| existed)
    }

    async fn reveal(&mut self, value: Resource<Handle>, options: String) -> Reply<Vec<u8>> {
        let (handle, mut revealed) = (self.table.get(&value)?.0, None);
        // The tape gets a stand-in, which is also what a replay reveals.
        let stand_in = taped!(
            self,
            "secret.reveal",
            [handle, argument(&options)],
            self.capabilities.reveal(handle, &options).map(|bytes| {
                revealed = Some(bytes);
                String::from("[redacted]")
            })
        );
        reply(stand_in, |stand_in| revealed.unwrap_or(stand_in.into()))
    }
}

impl report::Host for State {
    async fn begin_step(&mut self, title: String) -> wasmtime::Result<()> {
        plain(taped!(
            self,
            "report.begin-step",
            [title],
            self.capabilities.report.begin_step(title).map_err(Fault::from)
        ))
    }

    async fn progress(&mut self, text: String) -> wasmtime::Result<()> {
        plain(taped!(self, "report.progress", [text], self.capabilities.report.progress(text).map_err(Fault::from)))
    }

    async fn end_step(&mut self, succeeded: bool) -> wasmtime::Result<()> {
        plain(taped!(self, "report.end-step", [succeeded], {
            self.capabilities.report.end_step(succeeded);
            Ok(())
        }))
    }

    async fn log(&mut self, level: report::Level, message: String) -> wasmtime::Result<()> {
        let (level, name) = match level {
            report::Level::Debug => (Level::Debug, "debug"),
            report::Level::Info => (Level::Info, "info"),
            report::Level::Warning => (Level::Warning, "warning"),
        };
        plain(taped!(
            self,
            "report.log",
            [name, message],
            self.capabilities.report.log(level, &message).map_err(Fault::from)
        ))
    }

    async fn file(&mut self, path: String, contents: Vec<u8>) -> Reply<()> {
        reply(
            taped!(
                self,
                "report.file",
                [path, String::from_utf8_lossy(&contents)],
                self.capabilities.report.file(path, contents)
            ),
            drop,
        )
    }
}

impl context::Host for State {
    async fn namespace(&mut self) -> wasmtime::Result<String> {
        plain(taped!(self, "context.namespace", [], Ok(self.capabilities.namespace())))
    }

    async fn dry_run(&mut self) -> wasmtime::Result<bool> {
        plain(taped!(self, "context.dry-run", [], Ok(self.capabilities.dry_run())))
    }

    async fn now(&mut self) -> wasmtime::Result<u64> {
        plain(taped!(self, "context.now", [], Ok(self.capabilities.now())))
    }
}
