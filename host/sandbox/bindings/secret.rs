//! The `secret` interface.

use wasmtime::component::Resource;

use super::{Handle, Reply, State, kubehost::plugin::secret, maybe, outcome, plain, reply, types};
use crate::{capability::Written, recording::argument};

fn written(Written { created, metadata }: Written) -> secret::Written {
    secret::Written {
        created,
        metadata: metadata.into(),
    }
}

impl State {
    fn numbered(
        &self,
        data: Vec<(String, Resource<Handle>)>,
    ) -> wasmtime::Result<Vec<(String, u32)>> {
        data.into_iter()
            .map(|(key, value)| Ok((key, self.table.get(&value)?.0)))
            .collect()
    }
}

impl secret::HostValue for State {
    async fn is_unchanged(&mut self, value: Resource<Handle>) -> wasmtime::Result<bool> {
        let handle = self.table.get(&value)?.0;
        plain(taped!(
            self,
            "secret.value.is-unchanged",
            [handle],
            Ok(self.capabilities.is_unchanged(handle))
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
            self.capabilities
                .value_from_key(namespace, &name, &key, &options)
                .await
        );
        found
            .transpose()
            .map_or(Ok(Ok(None)), |made| Ok(self.hand_out(made)?.map(Some)))
    }

    async fn generate(&mut self, options: String) -> Reply<Resource<Handle>> {
        let made = taped!(
            self,
            "secret.generate",
            [argument(&options)],
            self.capabilities.generate(&options)
        );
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
                self.capabilities
                    .create_secret(&template, &data, &options)
                    .await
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
                self.capabilities
                    .apply_secret(&template, &data, &options)
                    .await
            ),
            written,
        )
    }

    async fn metadata(
        &mut self,
        namespace: Option<String>,
        name: String,
        options: String,
    ) -> Reply<Option<String>> {
        reply(
            taped!(
                self,
                "secret.metadata",
                [namespace, name, argument(&options)],
                self.capabilities
                    .secret_metadata(namespace, &name, &options)
                    .await
            ),
            maybe,
        )
    }

    async fn wait(
        &mut self,
        namespace: Option<String>,
        name: String,
        options: String,
    ) -> Reply<types::Outcome> {
        reply(
            taped!(
                self,
                "secret.wait",
                [namespace, name, argument(&options)],
                self.capabilities
                    .wait_for_secret(namespace, &name, &options)
                    .await
            ),
            outcome,
        )
    }

    async fn delete(
        &mut self,
        namespace: Option<String>,
        name: String,
        options: String,
    ) -> Reply<bool> {
        let deleted = taped!(
            self,
            "secret.delete",
            [namespace, name, argument(&options)],
            self.capabilities
                .delete_secret(namespace, &name, &options)
                .await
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
