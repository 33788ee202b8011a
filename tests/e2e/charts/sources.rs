//! Where charts come from: classic repositories, the real Distribution registry, and dependencies.

use std::path::PathBuf;

use super::*;
use crate::{
    registry::{HTPASSWD, registry},
    stand_in_http::{Reply, StandIn},
};

const VERSION: &str = "# {{ .Chart.Name }} is {{ .Chart.Version }}\n";

/// Packs the chart `name` at each version into the folder `repo`.
fn package(host: &Shell, name: &str, versions: &[&str]) {
    for version in versions {
        Chart::at(host, &format!("src/{name}"))
            .described(version, "")
            .template("version", VERSION);
        helm(host, &format!("package src/{name} --destination repo"));
    }
}

/// A stand-in for a web server, which serves the folder `repo` to those with this login.
fn serve(host: &Shell, login: Option<&str>) -> (StandIn, String) {
    let folder = PathBuf::from(host.files.path("repo"));
    let expected = login.map(|login| format!("Basic {}", base64(login)));
    let server = StandIn::start(move |request| {
        if expected
            .as_ref()
            .is_some_and(|it| it != request.header("authorization"))
        {
            return Reply::status(401);
        }
        match std::fs::read(folder.join(request.target.trim_start_matches("/charts/"))) {
            Ok(body) => Reply::Whole {
                status: 200,
                headers: String::new(),
                body,
            },
            Err(_) => Reply::status(404),
        }
    });
    let url = format!("http://{}/charts", server.address);
    (server, url)
}

/// The host, and the address of a repository that has the chart `db`.
fn repository(login: Option<&str>) -> (Shell, String) {
    let host = offline();
    package(&host, "db", &["1.2.0", "1.10.0", "2.0.0", "3.0.0-rc.1"]);
    helm(&host, "repo index repo");
    let (_, url) = serve(&host, login);
    (host, url)
}

fn depending_on<'a>(host: &'a Shell, dependency: &Value) -> Chart<'a> {
    Chart::new(host).described("1.0.0", &format!("dependencies: [{dependency}]"))
}

#[test]
fn repository_gives_the_newest_version_in_the_range() {
    let (host, url) = repository(None);
    for (flag, version) in [
        ("", "2.0.0"),
        ("--version ^1.2", "1.10.0"),
        ("--version 3.0.0-rc.1", "3.0.0-rc.1"),
    ] {
        host.run(&format!("template r db --repo {url} {flag}"))
            .expect(0, &[&format!("db is {version}\n")]);
    }
}

#[test]
fn absent_chart_or_version_is_named() {
    let (host, url) = repository(None);
    host.run(&format!("template r web --repo {url}"))
        .expect(2, &["no chart \"web\""]);
    host.run(&format!("template r db --repo {url} --version 9"))
        .expect(2, &["no version fits \"9\"", "2.0.0"]);
}

#[test]
fn archive_must_match_the_digest_in_the_index() {
    let (host, url) = repository(None);
    std::fs::copy(
        host.files.path("repo/db-1.2.0.tgz"),
        host.files.path("repo/db-2.0.0.tgz"),
    )
    .unwrap();
    host.run(&format!("template r db --repo {url}"))
        .expect(3, &["does not match the digest"]);
}

#[test]
fn helms_stored_repository_gives_its_name_and_login() {
    let password = format!("{CANARY}%41@/");
    let (host, url) = repository(Some(&format!("ada:{password}")));
    host.run(&format!("template r db --repo {url}"))
        .expect(1, &["401"]);
    helm(
        &host,
        &format!("repo add team {url} --username ada --password {password}"),
    );
    host.run(&format!("template r db --repo {url}"))
        .expect(0, &["db is 2.0.0"]);
    host.run("template r team/db").expect(0, &["db is 2.0.0"]);
    assert_no_canary(&host.run("template r team/absent").expect(2, &[]).stderr);
}

#[test]
fn login_does_not_go_to_another_host() {
    let (host, url) = repository(Some("ada:secret"));
    let (mirror, mirror_url) = serve(&host, None);
    helm(&host, &format!("repo index repo --url {mirror_url}"));
    helm(
        &host,
        &format!("repo add team {url} --username ada --password secret"),
    );
    host.run("template r team/db").ok();
    assert_eq!(mirror.requests()[0].header("authorization"), "");
}

#[test]
fn missing_dependency_is_fetched() {
    let (host, url) = repository(None);
    depending_on(
        &host,
        &json!({"name": "db", "version": "1.x", "repository": url}),
    );
    host.run("template r web")
        .expect(0, &["db is 1.10.0", "web/charts/db/templates"]);
    assert!(!host.files.exists("web/charts"));
}

#[test]
fn lock_file_chooses_a_dependencys_version() {
    let (host, url) = repository(None);
    depending_on(
        &host,
        &json!({"name": "db", "version": "1.x", "repository": url}),
    )
    .file("Chart.lock", "dependencies: [{name: db, version: 1.2.0}]");
    host.run("template r web").expect(0, &["db is 1.2.0"]);
}

#[test]
fn vendored_dependency_needs_no_network() {
    let host = offline();
    package(&host, "db", &["1.2.0"]);
    let (server, url) = serve(&host, None);
    depending_on(
        &host,
        &json!({"name": "db", "version": "1.x", "repository": url}),
    );
    host.files.write(
        "web/charts/renamed.tgz",
        std::fs::read(host.files.path("repo/db-1.2.0.tgz")).unwrap(),
    );
    host.run("template r web").expect(0, &["db is 1.2.0"]);
    assert!(server.requests().is_empty());
}

#[test]
fn dependency_in_another_folder_needs_leave() {
    let host = offline();
    Chart::at(&host, "db")
        .described("1.0.0", "")
        .template("version", VERSION);
    depending_on(
        &host,
        &json!({"name": "db", "version": "*", "repository": "file://../db"}),
    );
    host.run("template r web")
        .expect(2, &["outside the chart's folder", "--follow-links"]);
    host.run("template r web --follow-links")
        .expect(0, &["db is 1.0.0"]);
}

#[test]
fn archive_bomb_in_a_sub_chart_ends_at_a_named_limit() {
    let host = offline();
    Chart::at(&host, "db").described("1.0.0", "");
    let zeros = std::fs::File::create(host.files.path("db/zeros")).unwrap();
    zeros.set_len(101 << 20).unwrap();
    Chart::new(&host).file("charts/.keep", "");
    host.program("tar")
        .run("czf web/charts/db-1.0.0.tgz db")
        .ok();
    host.run("template r web").expect(4, &["unpackedSize"]);
}

/// Pushes `db`, and gives its reference without a version.
fn push(host: &Shell, repository: &str, versions: &[&str]) -> String {
    package(host, "db", versions);
    for version in versions {
        helm(
            host,
            &format!("push repo/db-{version}.tgz oci://{repository} --plain-http"),
        );
    }
    format!("oci://{repository}/db")
}

#[test]
fn registry_gives_a_chart_by_tag_or_range() {
    let (_daemon, host, repository) = registry(|_| json!({}));
    let db = push(&host, &repository, &["1.2.0", "1.3.0+build.7", "2.0.0"]);
    for (rest, version) in [
        ("", "2.0.0"),
        (":1.2.0", "1.2.0"),
        (" --version ~1", "1.3.0+build.7"),
        (" --version 1.3.0+build.7", "1.3.0+build.7"),
    ] {
        host.run(&format!("template r {db}{rest} --plain-http"))
            .expect(0, &[&format!("db is {version}\n")]);
    }
}

#[test]
fn inspect_tells_a_chart_in_a_registry_from_a_plugin() {
    let (_daemon, host, repository) = registry(|_| json!({}));
    let db = push(&host, &repository, &["1.2.0"]);
    for reference in [format!("{db}:1.2.0"), db] {
        let facts = host
            .run(&format!("inspect {reference} --plain-http -o json"))
            .json();
        assert_eq!(facts["powers"], json!([]));
    }
}

#[test]
fn dependency_may_lie_in_a_registry() {
    let (_daemon, host, repository) = registry(|_| json!({}));
    push(&host, &repository, &["1.2.0"]);
    depending_on(
        &host,
        &json!({"name": "db", "version": "1.x", "repository": format!("oci://{repository}")}),
    );
    host.run("template r web --plain-http")
        .expect(0, &["db is 1.2.0"]);
}

#[test]
fn helms_registry_login_is_used() {
    let (_daemon, host, repository) = registry(|host| {
        let path = host.files.write("htpasswd", HTPASSWD);
        json!({"auth": {"htpasswd": {"realm": "test", "path": path}}})
    });
    let (address, _) = repository.split_once('/').unwrap();
    helm(
        &host,
        &format!("registry login {address} --plain-http --username ada --password secret"),
    );
    let template = format!(
        "template r {} --plain-http",
        push(&host, &repository, &["1.2.0"])
    );
    host.run(&template).expect(0, &["db is 1.2.0"]);
    helm(&host, &format!("registry logout {address}"));
    host.run(&template).expect(1, &["credentials"]);
}

#[test]
fn key_demands_a_signature_by_cosign() {
    let (_daemon, host, repository) = registry(|_| json!({}));
    let db = push(&host, &repository, &["1.2.0", "2.0.0"]);
    let cosign = host.env("COSIGN_PASSWORD", "").program("cosign");
    cosign.run("generate-key-pair").ok();
    let flags = "--yes --key cosign.key --use-signing-config=false --tlog-upload=false";
    cosign
        .run(&format!(
            "sign {flags} --allow-http-registry {}:1.2.0",
            &db[6..]
        ))
        .ok();
    let template = format!("template r {db} --plain-http --key cosign.pub --version");
    host.run(&format!("{template} 1.2.0")).ok();
    host.run(&format!("{template} 2.0.0"))
        .expect(3, &["no valid signature"]);
}
