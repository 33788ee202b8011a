//! Revisions, and going back to them.

mod atomic;
mod crashes;
mod guards;
mod revisions;
mod rollback;

use crate::support::*;

const INDEX: &str = "kubehost.revision.web.index";

impl Bench {
    /// Each revision of a release, as in `2 failed`.
    pub fn revisions(&self, release: &str) -> Vec<String> {
        let listed = self.cmd(&format!("history {release} -o json")).json();
        let describe =
            |one: &Value| format!("{} {}", one["revision"], one["result"].as_str().unwrap());
        listed.as_array().unwrap().iter().map(describe).collect()
    }

    /// Installs the ConfigMap `a` with this version in it, as the release `web`.
    fn install_version(&self, version: &str, flags: &str) -> Finished {
        self.install(&[&self.config_map("a", json!({"version": version}))], flags)
    }

    fn version(&self) -> Value {
        self.live(&self.settings("a"))["data"]["version"].clone()
    }

    /// The server refuses it only when it is written, and by then ConfigMaps have been.
    pub fn invalid(&self) -> Value {
        let spec = json!({"ports": [{"port": 99_999}]});
        self.object("v1", "Service", "invalid", json!({"spec": spec}))
    }

    /// ConfigMaps with this many KiB in all of text that does not compress.
    fn bulk(&self, kibibytes: usize, seed: u64) -> Vec<Value> {
        use rand::{RngExt, SeedableRng, distr::Alphanumeric, rngs::StdRng};
        let mut random = StdRng::seed_from_u64(seed);
        let mut objects = Vec::new();
        for number in 0..kibibytes.div_ceil(256) {
            let letters =
                (0..kibibytes.min(256) << 10).map(|_| char::from(random.sample(Alphanumeric)));
            let data = json!({"text": letters.collect::<String>()});
            objects.push(self.config_map(&format!("bulk-{number}"), data));
        }
        objects
    }

    fn revision_secrets(&self) -> Vec<String> {
        let mut names = self.api.names(&self.path("secrets"));
        names.retain(|name| name.starts_with("kubehost.revision."));
        names
    }
}
