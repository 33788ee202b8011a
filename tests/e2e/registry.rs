//! Push, pull and signatures, with the real Distribution registry, oras and cosign.

use std::{os::unix::fs::PermissionsExt, path::Path};

use testbed::Daemon;

use crate::support::*;

/// The user `ada` with the password `secret`, in bcrypt.
pub const HTPASSWD: &str = "ada:$2b$04$ro0kfIqrzzsafr.2uQoIbekiBZnSO.zJSxGKQprpx07OnxiyNT60i";

/// A registry, the host with an empty cache, and a repository's name.
pub fn registry(settings: impl FnOnce(&Shell) -> Value) -> (Daemon, Shell, String) {
    let host = offline();
    pack(&host, "probe", "probe.wasm", json!({}));
    let (daemon, address) = testbed::registry(&host.files, &settings(&host));
    (
        daemon,
        host.env("KUBEHOST_CACHE_DIR", &host.files.path("cache")),
        format!("{address}/team/probe"),
    )
}

fn read(host: &Shell, name: &str) -> Vec<u8> {
    std::fs::read(host.files.path(name)).unwrap()
}

/// An open registry that has the probe under the tag `1`.
struct Published {
    /// Dropping it takes the registry offline.
    daemon: Option<Daemon>,
    host: Shell,
    repository: String,
    /// The reference with its digest, as the push printed it.
    pinned: String,
}

impl Published {
    fn new() -> Self {
        let (daemon, host, repository) = registry(|_| json!({}));
        let mut published = Self {
            daemon: Some(daemon),
            host,
            repository,
            pinned: String::new(),
        };
        published.pinned = published.push();
        published
    }

    fn push(&self) -> String {
        let push = format!("push probe.wasm oci://{}:1 --plain-http", self.repository);
        self.host.run(&push).ok().stdout
    }

    fn pull(&self, tag: &str) -> Finished {
        self.host.run(&format!(
            "pull oci://{}:{tag} --plain-http --out got.wasm",
            self.repository
        ))
    }

    fn run(&self, flags: &str) -> Finished {
        let run = format!("run oci://{}:1 --plain-http {flags}", self.repository);
        self.host.run(&run)
    }

    /// With the key pair `ours`, and a policy that demands it.
    fn with_key() -> Self {
        let published = Self::new();
        published.generate_key("ours");
        let files = &published.host.files;
        let policy = json!({"formatVersion": 1, "keys": [files.read("ours.pub")]});
        files.write("policy.yaml", policy.to_string());
        published
    }

    fn signed() -> Self {
        let published = Self::with_key();
        published.sign("ours");
        published
    }

    fn cosign(&self, arguments: &str) {
        let cosign = self.host.env("COSIGN_PASSWORD", "").program("cosign");
        cosign.run(arguments).ok();
    }

    fn generate_key(&self, name: &str) {
        self.cosign(&format!("generate-key-pair --output-key-prefix {name}"));
    }

    fn sign(&self, key: &str) {
        self.cosign(&format!(
            "sign --yes --key {key}.key --use-signing-config=false --tlog-upload=false \
             --allow-http-registry {}",
            self.pinned.trim_start_matches("oci://")
        ));
    }

    #[track_caller]
    fn assert_refused_unverified(&self) {
        for flags in ["--key ours.pub", "--policy policy.yaml --trust"] {
            self.run(flags).expect(3, &["sign"]);
        }
        assert!(
            !Path::new(&self.host.files.path("cache/compiled")).exists(),
            "nothing unverified is compiled"
        );
    }
}

#[test]
fn a_pull_gives_what_was_pushed() {
    let published = Published::new();
    assert_eq!(published.pull("1").ok().stdout, published.pinned);
    assert!(read(&published.host, "got.wasm") == read(&published.host, "probe.wasm"));
}

#[test]
fn oras_can_pull_what_was_pushed() {
    let published = Published::new();
    let host = &published.host;
    let pull = format!(
        "pull --plain-http {}:1 --output by-oras",
        published.repository
    );
    host.program("oras").run(&pull).ok();
    assert!(read(host, "by-oras/probe.wasm") == read(host, "probe.wasm"));
}

#[test]
fn a_damaged_plugin_is_not_kept() {
    let published = Published::new();
    let files = &published.host.files;
    let plugin = read(&published.host, "probe.wasm");
    let inspected = published.host.run("inspect probe.wasm -o json").json();
    let hex = inspected["digest"]
        .as_str()
        .unwrap()
        .trim_start_matches("sha256:");
    let blob = format!(
        "store/docker/registry/v2/blobs/sha256/{}/{hex}/data",
        &hex[..2]
    );
    for damaged in [
        &plugin[..1000],
        &[&plugin[..plugin.len() - 1], b"!"].concat(),
    ] {
        files.write(&blob, damaged);
        published
            .pull("1")
            .expect(3, &["does not match its digest"]);
        assert!(!Path::new(&files.path(&format!("cache/oci/{hex}"))).exists());
        assert!(!files.exists("got.wasm"));
    }
}

#[test]
fn a_plugin_past_the_size_limit_is_refused() {
    Published::new()
        .run("--limit componentSize=1Ki")
        .expect(4, &["componentSize"]);
}

#[test]
fn an_unknown_tag_is_an_error() {
    Published::new().pull("2").expect(1, &["unknown"]);
}

#[test]
fn a_pulled_plugin_runs_offline_by_its_digest() {
    let mut published = Published::new();
    published.pull("1").ok();
    published.daemon.take();
    let run = format!("run {}", published.pinned);
    published.host.run(&run).expect(0, &["[]"]);
}

#[test]
fn a_tag_is_never_answered_from_the_cache() {
    let mut published = Published::new();
    published.pull("1").ok();
    published.daemon.take();
    published.pull("1").expect(1, &["refused"]);
}

/// A registry with TLS of its own and a password.
struct Private {
    _daemon: Daemon,
    host: Shell,
    repository: String,
}

impl Private {
    fn new() -> Self {
        let (_daemon, host, repository) = registry(|host| {
            let (certificate, key) = testbed::certificate();
            let tls = json!({
                "certificate": host.files.write("ca.pem", certificate),
                "key": host.files.write("key.pem", key),
            });
            let users = json!({"realm": "test", "path": host.files.write("htpasswd", HTPASSWD)});
            json!({"http": {"tls": tls}, "auth": {"htpasswd": users}})
        });
        Self {
            _daemon,
            host,
            repository,
        }
    }

    /// Writes Docker's configuration, with an entry for this registry in one section.
    fn configure(&self, section: &str, entry: Value) {
        let server = self.repository.split('/').next().unwrap();
        let config = json!({section: {server: entry}});
        self.host
            .files
            .write("home/.docker/config.json", config.to_string());
    }

    fn log_in(&self, password: &str) {
        self.configure("auths", json!({"auth": base64(&format!("ada:{password}"))}));
    }

    fn push(&self, flags: &str) -> Finished {
        let push = format!("push probe.wasm oci://{}:1 {flags}", self.repository);
        self.host.run(&push)
    }
}

#[test]
fn an_unknown_ca_is_refused_with_the_flag_for_it() {
    Private::new()
        .push("")
        .expect(1, &["certificate", "--registry-ca"]);
}

#[test]
fn a_wrong_password_is_refused_without_showing_it() {
    let private = Private::new();
    private.log_in(CANARY);
    let refused = private
        .push("--registry-ca ca.pem")
        .expect(1, &["docker login"]);
    assert_no_canary(&refused.stderr);
}

#[test]
fn dockers_credentials_open_a_private_registry() {
    let private = Private::new();
    private.log_in("secret");
    private.push("--registry-ca ca.pem").ok();
}

#[test]
fn a_credential_helper_opens_a_private_registry() {
    let private = Private::new();
    private.log_in("secret");
    private.push("--registry-ca ca.pem").ok();
    private.configure("credHelpers", json!("test"));
    let host = &private.host;
    let helper = host.files.write(
        "bin/docker-credential-test",
        "#!/bin/sh\nread _\necho '{\"Username\": \"ada\", \"Secret\": \"secret\"}'\n",
    );
    std::fs::set_permissions(helper, PermissionsExt::from_mode(0o755)).unwrap();
    let pull = format!(
        "pull oci://{}:1 --registry-ca ca.pem --out got.wasm",
        private.repository
    );
    host.env("PATH", &host.files.path("bin")).run(&pull).ok();
    assert!(read(host, "got.wasm") == read(host, "probe.wasm"));
}

#[test]
fn a_plugin_that_cosign_signed_with_the_key_runs() {
    let published = Published::signed();
    for flags in ["--key ours.pub", "--policy policy.yaml"] {
        published.run(flags).ok();
    }
}

#[test]
fn an_unsigned_plugin_is_refused() {
    Published::with_key().assert_refused_unverified();
}

#[test]
fn a_plugin_signed_with_another_key_is_refused() {
    let published = Published::with_key();
    published.generate_key("theirs");
    published.sign("theirs");
    published.assert_refused_unverified();
}

#[test]
fn another_builds_signature_is_refused() {
    let published = Published::signed();
    let host = &published.host;
    let custom_section = b"\0\x02\x01x".into();
    host.files.write(
        "probe.wasm",
        [read(host, "probe.wasm"), custom_section].concat(),
    );
    let altered = published.push();
    let tag = |pinned: &str| pinned.trim().split_once('@').unwrap().1.replace(':', "-");
    host.program("oras")
        .run(&format!(
            "tag --plain-http {}:{} {}",
            published.repository,
            tag(&published.pinned),
            tag(&altered)
        ))
        .ok();
    published.assert_refused_unverified();
}

#[test]
fn a_file_is_unsigned_though_its_bytes_were_verified() {
    let published = Published::signed();
    published.run("--policy policy.yaml").ok();
    let run = "run probe.wasm --policy policy.yaml";
    published.host.run(run).expect(3, &["not signed"]);
}

#[test]
fn a_key_for_a_file_is_bad_usage() {
    let published = Published::with_key();
    let run = "run probe.wasm --key ours.pub";
    published.host.run(run).expect(2, &["oci://"]);
}

#[test]
fn a_verified_plugin_runs_offline() {
    let mut published = Published::signed();
    published.run("--key ours.pub").ok();
    published.daemon.take();
    let run = format!("run {} --key ours.pub", published.pinned);
    published.host.run(&run).ok();
}
