//! The `files` interface, as WIT spells it.

use wasmtime::component::{HasSelf, Linker};

use self::kubehost::plugin::files;
use crate::runtime::{
    capability::bindings::{Reply, reply},
    sandbox::State,
};

wasmtime::component::bindgen!({
    path: "wit",
    interfaces: "import kubehost:plugin/files@1.0.0;",
    imports: { default: async | trappable },
    with: { "kubehost:plugin/types": crate::runtime::capability::bindings::types },
});

pub(super) fn link(linker: &mut Linker<State>) -> wasmtime::Result<()> {
    files::add_to_linker::<_, HasSelf<_>>(linker, |state| state)
}

fn spelled(documents: Vec<super::Document>) -> Vec<files::Document> {
    let spell = |document: super::Document| files::Document {
        line: document.line,
        value: document.json,
    };
    documents.into_iter().map(spell).collect()
}

impl files::Host for State {
    async fn entries(&mut self) -> wasmtime::Result<Vec<files::Entry>> {
        let mut entries = Vec::new();
        for (path, contents) in self.call.run.files.iter() {
            entries.push(files::Entry {
                path: path.into(),
                size: contents.len() as u64,
            });
        }
        Ok(entries)
    }

    async fn read(&mut self, path: String) -> Reply<Vec<u8>> {
        reply(super::read(&self.call, &path).map(Vec::from))
    }

    async fn documents(&mut self, path: String, options: String) -> Reply<Vec<files::Document>> {
        let text = super::read(&self.call, &path);
        let documents = text.and_then(|text| super::parse(&self.call, &path, &text, &options));
        reply(documents.map(spelled))
    }

    async fn parse(
        &mut self,
        name: String,
        text: Vec<u8>,
        options: String,
    ) -> Reply<Vec<files::Document>> {
        reply(super::parse(&self.call, &name, &text, &options).map(spelled))
    }
}
