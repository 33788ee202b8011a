//! The ways in which registries differ. Each is a stand-in in front of the real Distribution.

use std::os::unix::fs::PermissionsExt;

use testbed::Daemon;

use crate::{
    stand_in_http::{Reply, Request, StandIn},
    support::*,
};

const BUNDLE_TYPE: &str = "application/vnd.dev.sigstore.bundle.v0.3+json";

/// The real registry, and a host with `probe.wasm` and an empty cache.
struct Setup {
    _daemon: Daemon,
    host: Shell,
    address: String,
}

impl Setup {
    fn new() -> Self {
        let (daemon, host, repository) = crate::registry::registry(|_| json!({}));
        Self {
            _daemon: daemon,
            host,
            address: repository.replace("/team/probe", ""),
        }
    }

    /// A stand-in that passes on each request to which `quirk` gives no answer.
    fn front(&self, quirk: impl Fn(&Request) -> Option<Reply> + Send + Sync + 'static) -> StandIn {
        let real = self.address.clone();
        StandIn::start(move |request| quirk(request).unwrap_or(Reply::Forward(real.clone())))
    }

    fn push(&self, address: &str, tag: &str) -> Finished {
        self.host.run(&format!(
            "push probe.wasm oci://{address}/team/probe:{tag} --plain-http"
        ))
    }

    fn pull(&self, address: &str, flags: &str) -> Finished {
        self.host.run(&format!(
            "pull oci://{address}/team/probe:1 --plain-http --out got {flags}"
        ))
    }

    /// Adds a custom section, so that the plugin is larger than two chunks of 4 MiB.
    fn enlarge(&self) {
        let mut plugin = std::fs::read(self.host.files.path("probe.wasm")).unwrap();
        let padding = wasm_encoder::CustomSection {
            name: "pad".into(),
            data: vec![0; 9 << 20].into(),
        };
        wasm_encoder::ComponentSection::append_to_component(&padding, &mut plugin);
        self.host.files.write("probe.wasm", plugin);
    }

    fn configure_docker(&self, config: Value) {
        self.host
            .files
            .write("home/.docker/config.json", config.to_string());
    }

    /// Installs `docker-credential-test`, and makes it the store of all credentials.
    fn with_helper(mut self, script: &str) -> Self {
        let file = self
            .host
            .files
            .write("bin/docker-credential-test", format!("#!/bin/sh\n{script}"));
        std::fs::set_permissions(file, PermissionsExt::from_mode(0o755)).unwrap();
        self.host = self.host.env("PATH", &self.host.files.path("bin"));
        self.configure_docker(json!({"credsStore": "test"}));
        self
    }

    /// Pushes and signs the plugin with `cosign.key`, and gives the index entry of the signature.
    fn sign(&self) -> Value {
        let pinned = self
            .push(&self.address, "1")
            .ok()
            .stdout
            .trim()
            .replace("oci://", "");
        let cosign = self.host.env("COSIGN_PASSWORD", "").program("cosign");
        cosign.run("generate-key-pair").ok();
        let offline = "--use-signing-config=false --tlog-upload=false --allow-http-registry";
        cosign
            .run(&format!("sign --yes --key cosign.key {offline} {pinned}"))
            .ok();
        let fetch = format!(
            "manifest fetch --plain-http {}",
            pinned.replace("@sha256:", ":sha256-")
        );
        self.host.program("oras").run(&fetch).json()["manifests"][0].take()
    }
}

#[test]
fn same_file_gets_the_same_digest() {
    let setup = Setup::new();
    let first = setup.push(&setup.address, "1").ok().stdout;
    assert_eq!(setup.push(&setup.address, "2").ok().stdout, first);
}

#[test]
fn tag_that_holds_the_file_already_keeps_its_digest() {
    let setup = Setup::new();
    setup.host.files.write("config.json", "{}");
    let oras = setup.host.program("oras");
    let reference = format!("--plain-http {}/team/probe:1", setup.address);
    let config = "--config config.json:application/vnd.wasm.config.v0+json";
    oras.run(&format!(
        "push {reference} {config} probe.wasm:application/wasm"
    ))
    .ok();
    let digest = oras.run(&format!("resolve {reference}")).ok().stdout;
    setup.push(&setup.address, "1").expect(0, &[digest.trim()]);
}

#[test]
fn push_works_where_only_whole_uploads_do() {
    let setup = Setup::new();
    setup.enlarge();
    let front = setup.front(|request| (request.method == "PATCH").then(|| Reply::status(405)));
    setup.push(&front.address, "1").ok();
    setup.pull(&setup.address, "").ok();
}

#[test]
fn chunks_are_as_large_as_the_registry_asks() {
    const LEAST: usize = 5 << 20;
    let setup = Setup::new();
    setup.enlarge();
    let registry = StandIn::start(|request| match request.method.as_str() {
        "HEAD" | "GET" => Reply::status(404),
        "PUT" if request.body.len() > LEAST => Reply::status(413),
        "PUT" => Reply::status(201),
        _ => Reply::status(202)
            .header("location", "/upload")
            .header("oci-chunk-min-length", &LEAST.to_string()),
    });
    setup.push(&registry.address, "1").ok();
    let mut chunks = registry.requests();
    chunks.retain(|request| request.method == "PATCH");
    assert_eq!(chunks.len(), 2);
    assert_eq!(chunks[0].body.len(), LEAST);
    assert!(
        chunks[1]
            .header("content-range")
            .starts_with(&format!("{LEAST}-"))
    );
}

#[test]
fn missing_tag_is_not_taken_for_bad_credentials() {
    let setup = Setup::new();
    let pull = format!("pull oci://{}/team/probe:1.401 --plain-http", setup.address);
    assert!(
        !setup
            .host
            .run(&pull)
            .expect(1, &["1.401 is unknown"])
            .stderr
            .contains("login")
    );
}

#[test]
fn oversized_manifest_is_refused() {
    let registry = StandIn::start(|_| Reply::ok(" ".repeat(5 << 20)));
    let pull = format!("pull oci://{}/p:1 --plain-http", registry.address);
    offline().run(&pull).expect(4, &["larger than 4 MiB"]);
}

#[test]
fn signature_is_found_behind_other_and_dangling_referrers_on_a_later_page() {
    let setup = Setup::new();
    let signature = setup.sign();
    let entry = |number: u32, kind: &str| {
        json!({
            "digest": format!("sha256:{number:064}"),
            "artifactType": kind,
        })
    };
    let mut others: Vec<Value> = (0..60).map(|number| entry(number, "text/spdx")).collect();
    others.push(entry(60, BUNDLE_TYPE));
    let front = setup.front(move |request| match request.target.as_str() {
        "/page-2" => Some(Reply::ok(json!({"manifests": [signature]}))),
        path if path.contains("/referrers/") => {
            Some(Reply::ok(json!({"manifests": others})).header("link", "</page-2>; rel=\"next\""))
        }
        path => path
            .contains("/manifests/sha256-")
            .then(|| Reply::status(404)),
    });
    setup.pull(&front.address, "--key cosign.pub").ok();
}

#[test]
fn outage_of_referrers_is_not_taken_for_a_missing_signature() {
    let setup = Setup::new();
    setup.push(&setup.address, "1").ok();
    let key = rcgen::KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256).unwrap();
    setup.host.files.write("key.pub", key.public_key_pem());
    let front = setup.front(|request| {
        request
            .target
            .contains("/referrers/")
            .then(|| Reply::status(503))
    });
    setup
        .pull(&front.address, "--key key.pub")
        .expect(1, &["cannot look for signatures", "503"]);
}

/// Admits only the token `granted`. Its token service gives that to requests that `is_known` likes.
fn guarded(setup: &Setup, is_known: fn(&Request) -> bool) -> StandIn {
    setup.front(move |request| {
        if request.target.starts_with("/token") {
            let granted = Reply::ok(json!({"access_token": "granted"}));
            return Some(if is_known(request) {
                granted
            } else {
                Reply::status(401)
            });
        }
        let challenge = format!(
            "Bearer realm=\"http://{}/token\",service=test",
            request.header("host")
        );
        let refusal = Reply::status(401).header("www-authenticate", &challenge);
        (request.header("authorization") != "Bearer granted").then_some(refusal)
    })
}

fn is_ada(request: &Request) -> bool {
    request.header("authorization") == format!("Basic {}", base64("ada:secret"))
}

#[test]
fn identity_token_is_exchanged() {
    let setup = Setup::new();
    let front = guarded(&setup, |request| {
        request.text().contains("refresh_token=mine")
    });
    let entry = json!({"auth": base64("ada:"), "identitytoken": "mine"});
    setup.configure_docker(json!({"auths": {&front.address: entry}}));
    setup.push(&front.address, "1").ok();
}

#[test]
fn registry_token_is_sent_as_it_is() {
    let setup = Setup::new();
    let front = guarded(&setup, |_| false);
    setup.configure_docker(json!({"auths": {&front.address: {"registrytoken": "granted"}}}));
    setup.push(&front.address, "1").ok();
}

#[test]
fn store_is_asked_beside_an_empty_auth() {
    let setup = Setup::new().with_helper(r#"echo '{"Username": "ada", "Secret": "secret"}'"#);
    let front = guarded(&setup, is_ada);
    setup.configure_docker(json!({"credsStore": "test", "auths": {&front.address: {"auth": ""}}}));
    setup.push(&front.address, "1").ok();
}

#[test]
fn failing_helper_is_named_without_its_output() {
    let setup = Setup::new().with_helper(&format!("echo {CANARY}; exit 1"));
    let front = guarded(&setup, |_| true);
    let finished = setup
        .push(&front.address, "1")
        .expect(2, &["docker-credential-test failed"]);
    assert_no_canary(&finished.stderr);
}

#[test]
fn helper_without_an_account_means_anonymous() {
    let setup = Setup::new().with_helper("echo credentials not found in native keychain; exit 1");
    let front = guarded(&setup, |request| request.header("authorization").is_empty());
    setup.push(&front.address, "1").ok();
}

#[test]
fn credentials_do_not_follow_an_upload_to_another_host() {
    let setup = Setup::new();
    let storage = StandIn::start(|_| Reply::status(201));
    let location = format!("http://{}/upload", storage.address);
    let registry = StandIn::start(move |request| match request.method.as_str() {
        _ if !is_ada(request) => Reply::status(401).header("www-authenticate", "Basic realm=r"),
        "POST" => Reply::status(202).header("location", &location),
        "PUT" => Reply::status(201),
        _ => Reply::status(404),
    });
    let key = format!("{}/team", registry.address);
    setup.configure_docker(json!({"auths": {key: {"auth": base64("ada:secret")}}}));
    setup.push(&registry.address, "1").ok();
    assert_eq!(storage.requests()[0].header("authorization"), "");
}

#[test]
fn timeout_bounds_a_pull() {
    let registry = StandIn::start(|_| Reply::Stall);
    let run = format!(
        "run oci://{}/p:1 --plain-http --timeout 1s",
        registry.address
    );
    offline().run(&run).expect(4, &["timed out after 1s"]);
}
