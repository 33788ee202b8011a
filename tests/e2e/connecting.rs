//! Kubeconfigs, credentials and proxies, against a real API server.

use std::{os::unix::fs::PermissionsExt, sync::LazyLock};

use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};

use crate::{
    stand_in_http::{Reply, StandIn},
    support::*,
};

/// A self-signed certificate of version 1 in the group `system:masters`, and its key.
const VERSION_1: &str = include_str!("../fixtures/version-1-client.pem");

static TRUSTS_VERSION_1: LazyLock<ControlPlane> = LazyLock::new(|| {
    const FLAG: &str = concat!(
        "--client-ca-file=",
        env!("CARGO_MANIFEST_DIR"),
        "/tests/fixtures/version-1-client.pem"
    );
    ControlPlane::start(Options { flags: &[FLAG] })
});

/// The `cluster` of a control plane's own kubeconfig.
fn cluster_of(plane: &ControlPlane) -> Value {
    let text = std::fs::read_to_string(&plane.kubeconfig).unwrap();
    serde_json::from_str::<Value>(&text).unwrap()["clusters"][0]["cluster"].take()
}

fn address_of(cluster: &Value) -> String {
    cluster["server"].as_str().unwrap().replace("https://", "")
}

fn host_with(cluster: Value, user: Value) -> Shell {
    let host = offline();
    let config = json!({
        "clusters": [{"name": "k", "cluster": cluster}],
        "users": [{"name": "u", "user": user}],
        "contexts": [{"name": "c", "context": {"cluster": "k", "user": "u"}}],
        "current-context": "c",
    });
    host.env(
        "KUBECONFIG",
        &host.files.write("kube/config", config.to_string()),
    )
}

fn good_token() -> Value {
    json!({"token": "user-token"})
}

/// A host whose exec plugin gives these statuses in turn, and notes what it is asked in `asked`.
fn host_with_plugin(plane: &ControlPlane, statuses: &[Value]) -> Shell {
    let exec = json!({"apiVersion": "client.authentication.k8s.io/v1", "command": "./login"});
    let host = host_with(cluster_of(plane), json!({"exec": exec}));
    let script =
        "#!/bin/sh\necho \"$KUBERNETES_EXEC_INFO\" >> asked\ncat answer-$(wc -l < asked)\n";
    let script = host.files.write("kube/login", script);
    std::fs::set_permissions(script, PermissionsExt::from_mode(0o755)).unwrap();
    for (index, status) in statuses.iter().enumerate() {
        host.files.write(
            &format!("answer-{}", index + 1),
            json!({"status": status}).to_string(),
        );
    }
    host
}

#[test]
fn server_may_lack_its_scheme() {
    let mut cluster = cluster_of(&SHARED);
    cluster["server"] = address_of(&cluster).into();
    host_with(cluster, good_token()).run("list").ok();
}

#[test]
fn base64_may_be_wrapped() {
    let mut cluster = cluster_of(&SHARED);
    let (head, tail) = cluster["certificate-authority-data"]
        .as_str()
        .unwrap()
        .split_at(76);
    cluster["certificate-authority-data"] = format!("{head}\n{tail}\n").into();
    host_with(cluster, good_token()).run("list").ok();
}

#[test]
fn empty_flags_count_as_not_given() {
    let host = host_with(cluster_of(&SHARED), good_token());
    host.run("list --context= --as= --kubeconfig= --namespace=")
        .ok();
}

#[test]
fn token_is_not_sent_over_plain_http() {
    let server = StandIn::start(|_| Reply::status(403));
    let host = host_with(
        json!({"server": format!("http://{}", server.address)}),
        good_token(),
    );
    host.run("list").expect(1, &[]);
    assert_eq!(server.requests()[0].header("authorization"), "");
}

#[test]
fn loopback_is_not_proxied() {
    let proxy = StandIn::start(|_| Reply::status(502));
    let host = host_with(cluster_of(&SHARED), good_token());
    host.env("HTTPS_PROXY", &format!("http://{}", proxy.address))
        .run("list")
        .ok();
    assert!(proxy.requests().is_empty());
}

fn proxy_to(cluster: &Value) -> StandIn {
    let server = address_of(cluster);
    StandIn::start(move |_| Reply::Tunnel(server.clone()))
}

#[test]
fn no_proxy_does_not_override_the_proxy_url() {
    let mut cluster = cluster_of(&SHARED);
    let proxy = proxy_to(&cluster);
    cluster["proxy-url"] = format!("http://ada:p%40ss@{}", proxy.address).into();
    host_with(cluster, good_token())
        .env("NO_PROXY", "*")
        .run("list")
        .ok();
    let expected = format!("Basic {}", base64("ada:p@ss"));
    assert_eq!(proxy.requests()[0].header("proxy-authorization"), expected);
}

#[test]
fn proxy_from_the_environment_may_lack_its_scheme() {
    let mut cluster = cluster_of(&SHARED);
    let proxy = proxy_to(&cluster);
    // Only the stand-in proxy sees this name.
    cluster["server"] = "https://cluster.invalid".into();
    cluster["tls-server-name"] = "127.0.0.1".into();
    let host = host_with(cluster, good_token()).env("HTTPS_PROXY", &proxy.address);
    host.env("NO_PROXY", "other.invalid,").run("list").ok();
    assert_eq!(proxy.requests()[0].target, "cluster.invalid:443");
}

#[test]
fn refused_exec_token_is_renewed() {
    host_with_plugin(&SHARED, &[json!({"token": "revoked"}), good_token()])
        .run("list")
        .ok();
}

#[test]
fn refused_exec_certificate_is_renewed() {
    let (certificate, key) = testbed::certificate();
    let unknown = json!({"clientCertificateData": certificate, "clientKeyData": key});
    let known = json!({"clientCertificateData": VERSION_1, "clientKeyData": VERSION_1});
    host_with_plugin(&TRUSTS_VERSION_1, &[unknown, known])
        .run("list")
        .ok();
}

#[test]
fn failed_renewal_names_the_plugin() {
    let host = host_with_plugin(&SHARED, &[json!({"token": CANARY})]);
    assert_no_canary(
        &host
            .run("list")
            .expect(1, &["cannot renew", "\"./login\""])
            .stderr,
    );
}

#[test]
fn short_lived_token_is_used_until_it_expires() {
    let soon = jiff::Timestamp::now() + jiff::SignedDuration::from_secs(55);
    let status = json!({"token": "user-token", "expirationTimestamp": soon.to_string()});
    let host = host_with_plugin(&SHARED, &[status]);
    host.run("list").ok();
    assert_eq!(host.files.read("asked").lines().count(), 1);
}

#[test]
fn exec_plugin_is_told_that_there_is_no_terminal() {
    let host = host_with_plugin(&SHARED, &[good_token()]);
    host.run("list").ok();
    let asked: Value = serde_json::from_str(&host.files.read("asked")).unwrap();
    assert_eq!(asked["spec"], json!({"interactive": false}));
}

#[test]
fn failed_login_is_tried_once() {
    let host = host_with_plugin(&SHARED, &[]);
    let object = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "a"}});
    host.files.write("web.yaml", object.to_string());
    host.run("install web web.yaml").expect(2, &["login"]);
    assert_eq!(host.files.read("asked").lines().count(), 1);
}

#[test]
fn bad_source_starts_no_login() {
    let host = host_with_plugin(&SHARED, &[good_token()]);
    host.files.write("web.yaml", "a: [");
    host.run("install web web.yaml").expect(2, &["web.yaml"]);
    assert!(!std::fs::exists(host.files.path("asked")).unwrap());
}

#[test]
fn missing_exec_plugin_is_named_with_its_hint() {
    let exec = json!({"command": "kubehost-test-absent", "installHint": "ask the platform team"});
    let host = host_with(cluster_of(&SHARED), json!({"exec": exec}));
    host.run("list").expect(
        2,
        &[
            "kubehost-test-absent",
            "not installed",
            "ask the platform team",
        ],
    );
}

#[test]
fn unverified_server_needs_no_authorities_on_the_machine() {
    let server = &cluster_of(&SHARED)["server"];
    let cluster = json!({"server": server, "insecure-skip-tls-verify": true});
    let host = host_with(cluster, good_token());
    let none = host.files.write("none.pem", "");
    host.env("SSL_CERT_FILE", &none)
        .env("SSL_CERT_DIR", &host.files.path("kube"))
        .run("list")
        .ok();
}

#[test]
fn version_1_client_certificate_is_accepted() {
    let pem = base64(VERSION_1);
    let user = json!({"client-certificate-data": pem, "client-key-data": pem});
    host_with(cluster_of(&TRUSTS_VERSION_1), user)
        .run("list")
        .ok();
}

#[test]
fn untrusted_server_certificate_comes_with_its_remedy() {
    let mut cluster = cluster_of(&SHARED);
    cluster["certificate-authority-data"] = base64(&testbed::certificate().0).into();
    host_with(cluster, good_token())
        .run("list")
        .expect(1, &["not trusted", "certificate-authority"]);
}

#[test]
fn server_certificate_for_another_name_comes_with_its_remedy() {
    let mut cluster = cluster_of(&SHARED);
    cluster["tls-server-name"] = "other.invalid".into();
    host_with(cluster, good_token())
        .run("list")
        .expect(1, &["set tls-server-name"]);
}

#[test]
fn key_of_another_certificate_is_named() {
    let certificate = base64(&testbed::certificate().0);
    let user =
        json!({"client-certificate-data": certificate, "client-key-data": base64(VERSION_1)});
    host_with(cluster_of(&SHARED), user)
        .run("list")
        .expect(2, &["does not belong"]);
}

/// A host with this ID token. Its stand-in provider takes the refresh token `first`, and issues a
/// token that the API server knows.
fn host_with_oidc(id_token: &str, refresh_token: &str) -> Shell {
    let provider = StandIn::start(|request| match request.target.as_str() {
        "/.well-known/openid-configuration" => {
            Reply::ok(json!({"token_endpoint": format!("http://{}/token", request.header("host"))}))
        }
        "/token" if request.text().contains("refresh_token=first") => {
            Reply::ok(json!({"id_token": "user-token", "refresh_token": "second"}))
        }
        _ => Reply::status(400),
    });
    let config = json!({
        "idp-issuer-url": format!("http://{}", provider.address),
        "client-id": "cli",
        "id-token": id_token,
        "refresh-token": refresh_token,
    });
    host_with(
        cluster_of(&SHARED),
        json!({"auth-provider": {"name": "oidc", "config": config}}),
    )
}

#[test]
fn refused_oidc_token_is_refreshed() {
    host_with_oidc("revoked", "first").run("list").ok();
}

#[test]
fn refreshed_oidc_tokens_are_saved_for_kubectl() {
    let expired = format!("e30.{}.x", URL_SAFE_NO_PAD.encode(r#"{"exp": 1}"#));
    let host = host_with_oidc(&expired, "first");
    host.run("list").ok();
    let saved = host
        .program("kubectl")
        .run("config view --raw -o json")
        .json();
    assert_eq!(
        saved["users"][0]["user"]["auth-provider"]["config"]["refresh-token"],
        "second"
    );
}

#[test]
fn spent_refresh_token_asks_for_a_login() {
    let finished = host_with_oidc("revoked", CANARY).run("list");
    assert_no_canary(
        &finished
            .expect(1, &["cannot refresh the OIDC token", "log in"])
            .stderr,
    );
}

#[test]
fn rbac_name_may_be_long_and_hold_url_syntax() {
    let bench = bench();
    let name = format!("who? [a|b] #&+É{}", "x".repeat(300));
    let role = json!({
        "apiVersion": "rbac.authorization.k8s.io/v1",
        "kind": "Role",
        "metadata": {"name": name, "namespace": bench.ns},
    });
    bench.probe(json!([["kube.apply", role]]), "").ok();
    let roles = format!(
        "/apis/rbac.authorization.k8s.io/v1/namespaces/{}/roles",
        bench.ns
    );
    assert_eq!(bench.api.names(&roles), [name]);
}
