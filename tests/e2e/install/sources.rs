//! What can be given as a source, and how it is read.

use super::stream;
use crate::{
    stand_in_http::{Reply, StandIn},
    support::*,
};

fn named(name: &str) -> String {
    format!("apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: {name}\n")
}

/// The names of the objects that a source gives.
#[track_caller]
fn names_in(host: &Shell, source: &str) -> Vec<Value> {
    let mut facts = host.run(&format!("inspect {source} -o json")).json();
    let objects = facts["objects"].as_array_mut().unwrap();
    objects
        .iter_mut()
        .map(|object| object["name"].take())
        .collect()
}

fn folder() -> Shell {
    let host = offline();
    std::fs::create_dir_all(host.files.path("manifests/more")).unwrap();
    let json = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "b"}});
    host.files.write(
        "manifests/a.yaml",
        format!("---\n# nothing\n---\n{}---\n", named("a")),
    );
    host.files.write(
        "manifests/b.json",
        json!({"apiVersion": "v1", "kind": "List", "items": [json]}).to_string(),
    );
    host.files
        .write("manifests/README.md", "# Not: a: manifest");
    host.files.write("manifests/more/c.yml", named("c"));
    host
}

#[test]
fn folder_is_read_as_kubectl_reads_it() {
    let host = folder();
    assert_eq!(names_in(&host, "manifests"), ["a", "b"]);
    host.run("inspect manifests")
        .expect(0, &["left out the folders manifests/more", "-R"]);
}

#[test]
fn recursive_reads_the_folders_inside() {
    assert_eq!(names_in(&folder(), "manifests -R"), ["a", "b", "c"]);
}

#[test]
fn file_as_windows_saves_it_gives_the_same() {
    let host = offline();
    let text = format!("\u{feff}{}---\n{}", named("a"), named("b")).replace('\n', "\r\n");
    host.files.write("utf8.yaml", &text);
    host.files.write(
        "utf16.yaml",
        Vec::from_iter(text.encode_utf16().flat_map(u16::to_le_bytes)),
    );
    assert_eq!(names_in(&host, "utf8.yaml"), ["a", "b"]);
    assert_eq!(names_in(&host, "utf16.yaml"), ["a", "b"]);
}

#[test]
fn standard_input_is_a_source() {
    let bench = bench();
    bench
        .start_with(&["install", "web", "-", "-n", &bench.ns], &named("a"))
        .finish()
        .ok();
    assert!(bench.config_maps().contains(&"a".into()));
}

#[test]
fn export_of_another_cluster_is_installed() {
    let elsewhere = bench();
    let bench = bench();
    let settings = elsewhere.settings("a");
    elsewhere.install(&[&settings], "").ok();
    let exported = with(
        &elsewhere.live(&settings),
        json!({"metadata": {"namespace": null}}),
    );
    bench.install(&[&exported], "").expect(0, &["1 created"]);
}

#[test]
fn syntax_error_gives_file_and_line() {
    let host = offline();
    host.files.write(
        "web.yaml",
        format!("{}---\nkind: A\n\tname: b\n", named("a")),
    );
    host.run("inspect web.yaml")
        .expect(2, &["web.yaml: line 7"]);
}

#[test]
fn url_is_a_source() {
    let server = StandIn::start(|_| Reply::ok(named("a")));
    assert_eq!(
        names_in(&offline(), &format!("http://{}/web.yaml", server.address)),
        ["a"]
    );
}

#[test]
fn credentials_do_not_follow_a_redirect_to_another_host() {
    let other = StandIn::start(|_| Reply::ok(named("a")));
    let location = format!("http://{}/web.yaml", other.address);
    let first = StandIn::start(move |_| Reply::status(302).header("location", &location));
    let url = format!(
        "http://me:{CANARY}@{}/web.yaml?token={CANARY}",
        first.address
    );
    assert_eq!(names_in(&offline(), &url), ["a"]);
    assert!(
        first.requests()[0]
            .header("authorization")
            .starts_with("Basic")
    );
    assert_eq!(other.requests()[0].header("authorization"), "");
    assert_eq!(other.requests()[0].header("referer"), "");
}

#[test]
fn failed_download_does_not_show_credentials() {
    let server = StandIn::start(|_| Reply::status(404));
    let url = format!(
        "http://me:{CANARY}@{}/web.yaml?token={CANARY}",
        server.address
    );
    let failed = offline()
        .run(&format!("inspect {url}"))
        .expect(1, &["/web.yaml", "404"]);
    assert_no_canary(&failed.stderr);
}

#[test]
fn download_past_the_limit_is_refused() {
    let server = StandIn::start(|_| Reply::ok("#".repeat(5000)));
    let command = format!("inspect http://{}/a --limit fileBytes=4Ki", server.address);
    offline().run(&command).expect(4, &["fileBytes limit of 4"]);
}

#[test]
fn task_reaches_nothing_outside_its_tree() {
    let bench = bench();
    std::fs::create_dir(bench.files.path("tree")).unwrap();
    bench.files.write("tree/a", "four");
    let outside = bench.files.write("key", stream(&[]));
    let paths = ["a", "../key", &bench.files.path(&outside), "./a", ""];
    let results = bench
        .propose(
            paths.map(|path| json!(["read", path])).into(),
            "--files tree",
        )
        .json();
    let absent = json!({"error": "NotFound"});
    assert_eq!(results, json!([4, absent, absent, absent, absent]));
}
