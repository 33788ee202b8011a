//! The `derive` interface, as WIT spells it.

use wasmtime::component::{HasSelf, Linker, Resource};

use self::kubehost::plugin::derive as wit;
use super::derive::{self, Part};
use crate::runtime::{
    capability::bindings::{Handle, Reply, taped},
    recording::argument,
    sandbox::State,
};

wasmtime::component::bindgen!({
    path: "wit",
    interfaces: "import kubehost:plugin/derive@1.0.0;",
    imports: { default: async | trappable },
    with: {
        "kubehost:plugin/types": crate::runtime::capability::bindings::types,
        "kubehost:plugin/secret": super::bindings::secret,
    },
});

pub(super) fn link(linker: &mut Linker<State>) -> wasmtime::Result<()> {
    wit::add_to_linker::<_, HasSelf<_>>(linker, |state| state)
}

impl wit::Host for State {
    async fn join(&mut self, given: Vec<wit::Part>, options: String) -> Reply<Resource<Handle>> {
        let mut parts = Vec::new();
        for part in given {
            parts.push(match part {
                wit::Part::Text(text) => Part::Text(text),
                wit::Part::Handle(value) => Part::Handle(self.handle_of(&value)?),
            });
        }
        let made = taped!(
            self,
            "derive.join",
            [parts, argument(&options)],
            derive::join(&mut self.call, parts, &options)
        );
        self.hand_out(made)
    }

    async fn private_key(&mut self, options: String) -> Reply<Resource<Handle>> {
        let made = taped!(
            self,
            "derive.private-key",
            [argument(&options)],
            derive::private_key(&mut self.call, &options)
        );
        self.hand_out(made)
    }

    async fn public_key(
        &mut self,
        key: Resource<Handle>,
        options: String,
    ) -> Reply<Resource<Handle>> {
        let key = self.handle_of(&key)?;
        let made = taped!(
            self,
            "derive.public-key",
            [key, argument(&options)],
            derive::public_key(&mut self.call, key, &options)
        );
        self.hand_out(made)
    }

    async fn certificate(
        &mut self,
        key: Resource<Handle>,
        issuer: Option<(Resource<Handle>, Resource<Handle>)>,
        options: String,
    ) -> Reply<Resource<Handle>> {
        let key = self.handle_of(&key)?;
        let issuer = match issuer {
            Some((certificate, key)) => {
                Some((self.handle_of(&certificate)?, self.handle_of(&key)?))
            }
            None => None,
        };
        let made = taped!(
            self,
            "derive.certificate",
            [key, issuer, argument(&options)],
            derive::certificate(&mut self.call, key, issuer, &options)
        );
        self.hand_out(made)
    }
}
