//! The `secret` interface, as WIT spells it.

use wasmtime::component::{HasSelf, Linker, Resource};

pub use self::kubehost::plugin::secret;
use super::{Written, values};
use crate::runtime::{
    capability::bindings::{Handle, Reply, or_trap, reply, taped, types::Outcome},
    recording::argument,
    sandbox::State,
};

wasmtime::component::bindgen!({
    path: "wit",
    interfaces: "import kubehost:plugin/secret@1.0.0;",
    imports: { default: async | trappable },
    with: {
        "kubehost:plugin/types": crate::runtime::capability::bindings::types,
        "kubehost:plugin/secret.value": crate::runtime::capability::bindings::Handle,
    },
});

pub(super) fn link(linker: &mut Linker<State>) -> wasmtime::Result<()> {
    secret::add_to_linker::<_, HasSelf<_>>(linker, |state| state)?;
    super::derive_bindings::link(linker)
}

impl From<Written> for secret::Written {
    fn from(written: Written) -> Self {
        Self {
            created: written.created,
            metadata: written.metadata.into(),
        }
    }
}

fn numbered(
    state: &State,
    data: Vec<(String, Resource<Handle>)>,
) -> wasmtime::Result<Vec<(String, u32)>> {
    data.into_iter()
        .map(|(key, value)| Ok((key, state.handle_of(&value)?)))
        .collect()
}

impl secret::HostValue for State {
    async fn is_unchanged(&mut self, value: Resource<Handle>) -> wasmtime::Result<bool> {
        let handle = self.handle_of(&value)?;
        or_trap(taped!(
            self,
            "secret.value.is-unchanged",
            [handle],
            Ok(values::is_unchanged(&self.call, handle))
        ))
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
            values::from_input(&mut self.call, &pointer, &options)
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
            values::from_key(&mut self.call, namespace, &name, &key, &options).await
        );
        match found.transpose() {
            Some(made) => Ok(self.hand_out(made)?.map(Some)),
            None => Ok(Ok(None)),
        }
    }

    async fn generate(&mut self, options: String) -> Reply<Resource<Handle>> {
        let made = taped!(
            self,
            "secret.generate",
            [argument(&options)],
            values::generate(&mut self.call, &options)
        );
        self.hand_out(made)
    }

    async fn from_bytes(&mut self, bytes: Vec<u8>, options: String) -> Reply<Resource<Handle>> {
        let made = taped!(
            self,
            "secret.from-bytes",
            [argument(&options)],
            values::from_bytes(&mut self.call, bytes, &options)
        );
        self.hand_out(made)
    }

    async fn create(
        &mut self,
        template: String,
        data: Vec<(String, Resource<Handle>)>,
        options: String,
    ) -> Reply<secret::Written> {
        let data = numbered(self, data)?;
        let written = taped!(
            self,
            "secret.create",
            [argument(&template), data, argument(&options)],
            super::create(&self.call, &template, &data, &options).await
        );
        reply(written.map(Into::into))
    }

    async fn apply(
        &mut self,
        template: String,
        data: Vec<(String, Resource<Handle>)>,
        options: String,
    ) -> Reply<secret::Written> {
        let data = numbered(self, data)?;
        let written = taped!(
            self,
            "secret.apply",
            [argument(&template), data, argument(&options)],
            super::apply(&self.call, &template, &data, &options).await
        );
        reply(written.map(Into::into))
    }

    async fn metadata(
        &mut self,
        namespace: Option<String>,
        name: String,
        options: String,
    ) -> Reply<Option<String>> {
        let found = taped!(
            self,
            "secret.metadata",
            [namespace, name, argument(&options)],
            super::metadata(&self.call, namespace, &name, &options).await
        );
        reply(found.map(|found| found.map(String::from)))
    }

    async fn wait(
        &mut self,
        namespace: Option<String>,
        name: String,
        options: String,
    ) -> Reply<Outcome> {
        let outcome = taped!(
            self,
            "secret.wait",
            [namespace, name, argument(&options)],
            super::wait(&self.call, namespace, &name, &options).await
        );
        reply(outcome.map(Into::into))
    }

    async fn delete(
        &mut self,
        namespace: Option<String>,
        name: String,
        options: String,
    ) -> Reply<bool> {
        reply(taped!(
            self,
            "secret.delete",
            [namespace, name, argument(&options)],
            super::delete(&self.call, namespace, &name, &options).await
        ))
    }

    async fn reveal(&mut self, value: Resource<Handle>, options: String) -> Reply<Vec<u8>> {
        let handle = self.handle_of(&value)?;
        let mut revealed = None;
        // But for a certificate, the tape gets a stand-in, which is also what a replay reveals.
        let stand_in = taped!(
            self,
            "secret.reveal",
            [handle, argument(&options)],
            values::reveal(&self.call, handle, &options).map(|bytes| {
                if values::is_certificate(&self.call, handle) {
                    return String::from_utf8_lossy(&bytes).into_owned();
                }
                revealed = Some(bytes);
                String::from("[redacted]")
            })
        );
        reply(stand_in.map(|stand_in| revealed.unwrap_or(stand_in.into())))
    }
}
