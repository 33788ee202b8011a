//! `inputFrom`.

use super::*;

const LOGIN: &str = "
apiVersion: v1
kind: Secret
metadata: {name: login}
stringData: {password: {{ quote .Values.password }}}
";

fn values_from(kind: &str) -> Value {
    json!({"inputFrom": [{"kind": kind, "name": "values", "key": "all", "under": "values"}]})
}

#[test]
fn change_to_a_config_map_starts_a_run() {
    let site = site("watched", json!({}));
    site.publish_chart("1.0.0", &[]);
    site.put_config_map("values", json!({"all": "mode: first"}));
    reaches(
        &site.api,
        &site.install_chart(values_from("ConfigMap")),
        "Succeeded",
    );
    assert_eq!(site.data("settings")["mode"], "first");
    site.put_config_map("values", json!({"all": "mode: second"}));
    eventually("it has run", || site.data("settings")["mode"] == "second");
}

#[test]
fn optional_source_is_taken_up_once_it_exists() {
    let site = site("optional", json!({}));
    site.publish_chart("1.0.0", &[]);
    let source = json!({
        "kind": "ConfigMap", "name": "values", "key": "mode", "path": "values.mode", "optional": true,
    });
    let automation = site.install_chart(json!({"inputFrom": [source]}));
    reaches(&site.api, &automation, "Succeeded");
    site.put_config_map("values", json!({"mode": "a: 007"}));
    eventually("it has run", || site.data("settings")["mode"] == "a: 007");
}

#[test]
fn account_that_may_not_watch_runs_with_a_warning() {
    let stage = served("unwatched");
    let role = json!({
        "apiVersion": "rbac.authorization.k8s.io/v1",
        "kind": "Role",
        "metadata": {"name": "blind", "namespace": "unwatched"},
        "rules": [{"apiGroups": ["*"], "resources": ["*"], "verbs": ["get", "create", "patch", "delete"]}],
    });
    stage.api.grant("unwatched", "blind", &[role]);
    stage.put_secret("unwatched", "given", "token", CANARY);
    let source = json!({"kind": "Secret", "name": "given", "key": "token", "path": "token"});
    let spec = json!({"serviceAccountName": "blind", "inputFrom": [source]});
    let automation = stage.submit("unwatched", "app", json!([]), spec);
    reaches(&stage.api, &automation, "Succeeded");
    eventually("it warns", || {
        stage.events("unwatched").contains("InputNotWatched")
    });
}

#[test]
fn secret_values_lie_in_secrets_alone() {
    let site = site("discreet", json!({"inputSecrets": ["values"]}));
    let notes = "log in with {{ .Values.password }}";
    let files = [
        ("templates/login.yaml", LOGIN),
        ("templates/NOTES.txt", notes),
    ];
    site.publish_chart("1.0.0", &files);
    site.put_secret("discreet", "values", "all", &format!("password: {CANARY}"));
    let status = reaches(
        &site.api,
        &site.install_chart(values_from("Secret")),
        "Succeeded",
    );
    let login = site.api.get(&site.path("secrets", "login"));
    assert_eq!(login["data"]["password"], base64(CANARY));
    let config_maps = site.api.list("/api/v1/namespaces/discreet/configmaps");
    assert_no_canary(&json!([status, config_maps, site.events("discreet")]).to_string());
    assert_no_canary(&site.stage.server.stderr());
}

#[test]
fn failing_chart_does_not_quote_a_secret_value() {
    let site = site("quoting", json!({"inputSecrets": ["values"]}));
    let failing = "{{ fail (print `bad password ` .Values.password) }}";
    site.publish_chart("1.0.0", &[("templates/login.yaml", failing)]);
    site.put_secret("quoting", "values", "all", &format!("password: {CANARY}"));
    let automation = site.install_chart(values_from("Secret"));
    site.says(&automation, "Invalid", "bad password");
    assert_no_canary(&site.api.get(&path_of(&automation)).to_string());
}

#[test]
fn chart_sees_a_secret_only_if_the_policy_lists_it() {
    let site = site("unlisted", json!({}));
    site.publish_chart("1.0.0", &[]);
    site.put_secret("unlisted", "values", "all", &format!("mode: {CANARY}"));
    site.says(
        &site.install_chart(values_from("Secret")),
        "Denied",
        "inputSecrets",
    );
    assert!(!site.has("unlisted", "settings"));
}

#[test]
fn secret_cannot_fill_a_field_that_the_record_would_show() {
    let stage = served("shown");
    stage.put_secret("shown", "given", "all", &format!("{CANARY}: {CANARY}"));
    let spec = json!({"inputFrom": [{"kind": "Secret", "name": "given", "key": "all"}]});
    let automation = stage.submit("shown", "app", json!([]), spec);
    stage.says(&automation, "Invalid", "no secret field");
    assert_no_canary(&stage.api.get(&path_of(&automation)).to_string());
}
