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

#[test]
fn what_is_pushed_can_be_pulled_run_and_used_offline_but_never_when_damaged() {
    let (daemon, host, repository) = registry(|_| json!({}));
    let pinned = host
        .run(&format!(
            "push probe.wasm oci://{repository}:1 --plain-http"
        ))
        .ok()
        .stdout;
    host.program("oras")
        .run(&format!(
            "pull --plain-http {repository}:1 --output by-oras"
        ))
        .ok();
    let plugin = read(&host, "probe.wasm");
    assert!(read(&host, "by-oras/probe.wasm") == plugin);

    let hex = host.run("inspect probe.wasm -o json").json()["digest"]
        .as_str()
        .unwrap()[7..]
        .to_owned();
    let blob = format!(
        "store/docker/registry/v2/blobs/sha256/{}/{hex}/data",
        &hex[..2]
    );
    let pull = format!("pull oci://{repository}:1 --plain-http --out got.wasm");
    for damaged in [
        &plugin[..1000],
        &[&plugin[..plugin.len() - 1], b"!"].concat(),
    ] {
        host.files.write(&blob, damaged);
        host.run(&pull).expect(3, &["does not match its digest"]);
        assert!(
            !Path::new(&host.files.path(&format!("cache/oci/{hex}"))).exists()
                && !host.files.exists("got.wasm")
        );
    }
    host.files.write(&blob, &plugin);
    host.run(&format!(
        "run {pinned} --plain-http --limit componentSize=1Ki"
    ))
    .expect(4, &["componentSize"]);
    assert_eq!(host.run(&pull).ok().stdout, pinned);
    assert!(read(&host, "got.wasm") == plugin);
    host.run(&format!("pull oci://{repository}:2 --plain-http"))
        .expect(1, &["unknown"]);

    drop(daemon);
    host.run(&format!("run {pinned}")).expect(0, &["[]"]);
    host.run(&pull).expect(1, &["refused"]);
}

#[test]
fn a_private_registry_takes_its_ca_and_docker_credentials_or_a_helper() {
    let (_daemon, host, repository) = registry(|host| {
        let (certificate, key) = testbed::certificate();
        let tls = json!({
            "certificate": host.files.write("ca.pem", certificate),
            "key": host.files.write("key.pem", key),
        });
        json!({
            "http": {"tls": tls},
            "auth": {"htpasswd": {"realm": "test", "path": host.files.write("htpasswd", HTPASSWD)}},
        })
    });
    let server = repository.split('/').next().unwrap();
    let push = format!("push probe.wasm oci://{repository}:1");
    let configure = |config: Value| {
        host.files
            .write("home/.docker/config.json", config.to_string())
    };
    host.run(&push).expect(1, &["certificate", "--registry-ca"]);
    configure(json!({"auths": {server: {"auth": base64(&format!("ada:{CANARY}"))}}}));
    assert_no_canary(
        &host
            .run(&format!("{push} --registry-ca ca.pem"))
            .expect(1, &["docker login"])
            .stderr,
    );
    configure(json!({"auths": {server: {"auth": base64("ada:secret")}}}));
    host.run(&format!("{push} --registry-ca ca.pem")).ok();

    configure(json!({"credHelpers": {server: "test"}}));
    let helper = host.files.write(
        "bin/docker-credential-test",
        "#!/bin/sh\nread _\necho '{\"Username\": \"ada\", \"Secret\": \"secret\"}'\n",
    );
    std::fs::set_permissions(helper, PermissionsExt::from_mode(0o755)).unwrap();
    host.env("PATH", &host.files.path("bin"))
        .run(&format!(
            "pull oci://{repository}:1 --registry-ca ca.pem --out got.wasm"
        ))
        .ok();
    assert!(read(&host, "got.wasm") == read(&host, "probe.wasm"));
}

#[test]
fn only_a_plugin_that_cosign_signed_with_the_key_runs() {
    let (daemon, host, repository) = registry(|_| json!({}));
    let cosign = host.env("COSIGN_PASSWORD", "").program("cosign");
    let sign = |key: &str, pinned: &str| {
        cosign
            .run(&format!(
                "sign --yes --key {key}.key --use-signing-config=false --tlog-upload=false \
                 --allow-http-registry {}",
                &pinned[6..]
            ))
            .ok()
    };
    for key in ["ours", "theirs"] {
        cosign
            .run(&format!("generate-key-pair --output-key-prefix {key}"))
            .ok();
    }
    let push = format!("push probe.wasm oci://{repository}:1 --plain-http");
    let pinned = host.run(&push).ok().stdout;
    let run = format!("run oci://{repository}:1 --plain-http");
    host.files.write(
        "policy.yaml",
        json!({"formatVersion": 1, "keys": [host.files.read("ours.pub")]}).to_string(),
    );
    let refused = || {
        ["--key ours.pub", "--policy policy.yaml --trust"]
            .map(|flags| host.run(&format!("{run} {flags}")).expect(3, &["sign"]))
    };

    refused();
    sign("theirs", &pinned);
    refused();
    assert!(
        !Path::new(&host.files.path("cache/compiled")).exists(),
        "nothing unverified is compiled"
    );
    sign("ours", &pinned);
    host.run(&format!("{run} --key ours.pub")).ok();
    host.run(&format!("{run} --policy policy.yaml")).ok();
    host.run("run probe.wasm --policy policy.yaml")
        .expect(3, &["not signed"]);
    host.run("run probe.wasm --key ours.pub")
        .expect(2, &["oci://"]);

    // Another build under the same tag, with the first one's signatures attached to it.
    host.files.write(
        "probe.wasm",
        [read(&host, "probe.wasm"), b"\0\x02\x01x".into()].concat(),
    );
    let altered = host.run(&push).ok().stdout;
    let tag = |pinned: &str| pinned.trim().split_once('@').unwrap().1.replace(':', "-");
    host.program("oras")
        .run(&format!(
            "tag --plain-http {repository}:{} {}",
            tag(&pinned),
            tag(&altered)
        ))
        .ok();
    refused();

    drop(daemon);
    host.run(&format!("run {pinned} --key ours.pub")).ok();
}
