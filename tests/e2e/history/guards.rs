//! Who can reach a history, and what becomes of a run that cannot.

use super::INDEX;
use crate::support::*;

#[test]
fn get_shows_no_value_of_a_secret() {
    let bench = bench();
    for value in ["an-earlier-password", CANARY] {
        let calls = json!([["propose", [bench.secret("login", value)]], ["apply", [0]]]);
        bench.propose(calls, "").ok();
    }
    for part in ["input", "objects", "powers", "notes"] {
        for flags in ["", "-o json", "--against 1", "--revision 1 --against 2"] {
            assert_no_canary(&bench.cmd(&format!("get web {part} {flags}")).ok().stdout);
        }
    }
    bench
        .cmd("get web objects --against 1")
        .expect(0, &["*** (after)"]);
    assert_no_canary(&json!(bench.api.list(&bench.path("configmaps"))).to_string());
}

#[test]
fn secret_input_stays_a_marker() {
    let bench = bench();
    bench.files.write("token", CANARY);
    bench
        .probe(bench.applies(&["a"]), "--secret token=@token")
        .ok();
    assert_eq!(
        bench.cmd("get probe input -o json").json()["token"],
        json!({"$secret": "/token"})
    );
}

#[test]
fn no_grant_reaches_the_secrets_of_a_revision() {
    let bench = bench();
    bench.install_version("1", "").ok();
    let stored = bench.api.list(&bench.path("secrets"));
    bench.permit(json!({"secret": [{"verbs": ["*", "reveal"]}]}));
    let template = json!({"metadata": {"name": INDEX}});
    for call in [
        json!(["secret.metadata", null, INDEX]),
        json!(["secret.from-key", null, INDEX, "index.json"]),
        json!(["secret.apply", template, {}]),
        json!(["secret.delete", null, INDEX]),
    ] {
        bench
            .probe(json!([call]), "")
            .expect(3, &["belong to the host"]);
    }
    let lookups = json!([["lookup", "Secret", INDEX], ["lookup", "Secret"]]);
    let found = bench
        .propose(lookups, "--trust --allow-lookup Secret --dry-run")
        .json();
    assert_eq!(found, json!([0, 0]));
    bench
        .install(&[&bench.secret(INDEX, "x")], "--trust --adopt")
        .expect(2, &["belong to the host"]);
    assert_eq!(bench.api.list(&bench.path("secrets")), stored);
}

#[test]
fn printed_roles_allow_the_history() {
    let bench = bench();
    bench.files.write(
        "web.yaml",
        crate::install::stream(&Vec::from_iter(&bench.bulk(64, 1))),
    );
    let account = bench.least_rights("web.yaml --name web");
    let installed = bench.cmd(&format!("install web web.yaml {account}")).ok();
    assert!(
        !installed.stderr.contains("warning"),
        "{}",
        installed.stderr
    );
    bench.cmd(&format!("get web objects {account}")).ok();
    bench.cmd(&format!("uninstall web --yes {account}")).ok();
    assert_eq!(bench.revision_secrets(), [""; 0]);
}

#[test]
fn account_without_the_secrets_goes_on_with_a_warning() {
    let bench = bench();
    let rules = json!([{"apiGroups": ["", "coordination.k8s.io"], "resources": ["configmaps", "leases"], "verbs": ["*"]}]);
    let role = bench.object(
        "rbac.authorization.k8s.io/v1",
        "Role",
        "old",
        json!({"rules": rules}),
    );
    let account = format!("--as {}", bench.api.grant(&bench.ns, "old", &[role]));
    bench
        .probe(bench.applies(&["a"]), &account)
        .expect(0, &["keeps no history"]);
    bench
        .cmd(&format!("history probe {account}"))
        .expect(0, &["succeeded"]);
    bench.cmd(&format!("uninstall probe --yes {account}")).ok();
    assert_eq!(bench.config_maps(), [""; 0]);
}

#[test]
fn record_names_no_revision_that_the_server_refused() {
    let proxy = Proxy::start(&SHARED, |request| {
        if request.starts_with("PATCH") && request.contains(super::INDEX) {
            Fault::Refuse(422)
        } else {
            Fault::None
        }
    });
    let bench = bench();
    bench
        .through(&proxy)
        .install_version("1", "")
        .expect(0, &["keeps no history"]);
    // Only a success without a number is listed from the record.
    assert_eq!(bench.revisions("web"), ["1 succeeded"]);
}

#[test]
fn newer_or_damaged_history_is_left_untouched() {
    let bench = bench();
    bench.install_version("1", "").ok();
    let path = format!("{}/{INDEX}", bench.path("secrets"));
    for (text, cause) in [
        (r#"{"formatVersion": 2}"#, "upgrade the host"),
        ("{", "damaged"),
    ] {
        let stored = bench
            .api
            .patch(&path, json!({"data": {"index.json": base64(text)}}));
        bench
            .install_version(cause, "")
            .expect(0, &[cause, "left untouched"]);
        bench.cmd("rollback web").expect(1, &[cause]);
        assert_eq!(bench.api.get(&path), stored);
    }
}

#[test]
fn altered_contents_are_not_run() {
    let bench = bench();
    bench.install(&Vec::from_iter(&bench.bulk(64, 1)), "").ok();
    bench.install_version("2", "").ok();
    let path = format!("{}/kubehost.revision.web.0", bench.path("secrets"));
    bench
        .api
        .patch(&path, json!({"data": {"part": base64("other")}}));
    bench
        .cmd("rollback web")
        .expect(1, &["revision 1", "damaged"]);
}
