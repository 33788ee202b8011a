//! Where an Automation's files may come from, and what they cost.

use super::*;

#[test]
fn manifests_are_installed_from_a_url() {
    let site = site("from-url", json!({}));
    let automation = site.install_objects(&[&config_map("a")], json!({}));
    reaches(&site.api, &automation, "Succeeded");
    assert!(site.has("from-url", "a"));
}

#[test]
fn policy_without_file_sources_allows_no_files() {
    let site = site("no-sources", json!({"fileSources": null}));
    let automation = site.install_objects(&[&config_map("a")], json!({}));
    site.says(&automation, "Denied", "fileSources");
    assert_eq!(site.server.requests().len(), 0);
}

#[test]
fn path_on_the_server_is_refused() {
    let site = site("local", json!({"fileSources": ["*"]}));
    let file = site
        .workshop
        .files
        .write("a.yaml", config_map("a").to_string());
    let automation = site.install(json!({"plugin": "manifests", "files": file}));
    eventually("it is stalled", || {
        site.api.get(&path_of(&automation))["status"]["conditions"][1]["type"] == "Stalled"
    });
    assert!(!site.has("local", "a"));
}

#[test]
fn redirect_may_not_leave_the_file_sources() {
    let site = site("redirect", json!({}));
    site.put("/closed/a.yaml", config_map("a").to_string());
    let files = site.url("/open/a.yaml?to=/closed/a.yaml");
    let automation = site.install(json!({"plugin": "manifests", "files": files}));
    site.says(&automation, "Denied", "/closed/a.yaml");
    let requests = site.server.requests();
    assert!(requests.iter().all(|one| one.target.starts_with("/open/")));
}

#[test]
fn files_count_against_the_share() {
    let site = site("heavy", json!({"share": {"memory": "4Mi"}}));
    let zeros = "0".repeat(8 << 20);
    let plain = site.put("/open/plain.yaml", zeros.clone());
    let automation = site.install(json!({"plugin": "manifests", "files": plain}));
    site.says(&automation, "LimitReached", "memory share");
    // This one is small until it is unpacked.
    let parts = zeros.split_at(4 << 20);
    site.publish_chart("1.0.0", &[("a.txt", parts.0), ("b.txt", parts.1)]);
    site.says(
        &site.install_chart(json!({})),
        "LimitReached",
        "memory share",
    );
}

#[test]
fn range_follows_new_versions_at_each_interval() {
    let site = site("range", json!({}));
    site.publish_chart("1.0.0", &[]);
    let automation = site.install_chart(json!({"version": "^1.0", "interval": "1s"}));
    eventually("1.0.0 runs", || site.data("settings")["version"] == "1.0.0");
    site.publish_chart("2.0.0", &[]);
    site.publish_chart("1.1.0", &[]);
    eventually("1.1.0 runs", || site.data("settings")["version"] == "1.1.0");
    assert_eq!(
        site.api.get(&path_of(&automation))["status"]["version"],
        "1.1.0"
    );
    site.api.delete(&path_of(&automation));
}

#[test]
fn range_chooses_among_the_tags_of_a_plugin() {
    let stage = served("tags");
    stage.publish("probe.wasm", "1.2.0");
    let plugin = format!("oci://{}", stage.repository);
    let spec = |range| json!({"plugin": plugin, "version": range});
    let automation = stage.submit("tags", "app", json!([]), spec("^2"));
    stage.says(&automation, "Invalid", "there are 1.2.0");
    let automation = stage.submit("tags", "app", json!([]), spec("^1"));
    reaches(&stage.api, &automation, "Succeeded");
}
