//! `dependsOn`.

use super::{deletion::delete, *};

fn after(name: &str) -> Value {
    json!({"dependsOn": [{"name": name}]})
}

#[test]
fn automation_waits_until_its_dependency_is_ready() {
    let stage = served("ordered");
    let second = stage.submit("ordered", "b", json!([apply("b")]), after("a"));
    stage.says(&second, "Waiting", "ordered/a does not exist");
    let first = stage.submit("ordered", "a", json!([await_go()]), json!({}));
    stage.is_waiting(&first);
    stage.says(&second, "Waiting", "ordered/a is not ready");
    assert!(!stage.has("ordered", "b"));
    let go = with(
        &config_map("go"),
        json!({"metadata": {"namespace": "ordered"}}),
    );
    stage.api.apply(&go);
    reaches(&stage.api, &second, "Succeeded");
}

#[test]
fn chain_of_50_finishes_with_one_turn() {
    let stage = served_apart("chain");
    let share = json!({"concurrentRuns": 1, "requestsPerSecond": 1000, "cpuPercent": 100});
    stage.govern("chain", json!({"share": share}));
    let mut links = Vec::new();
    for number in (1..50).rev() {
        let earlier = after(&format!("link-{}", number - 1));
        links.push(stage.submit("chain", &format!("link-{number}"), json!([]), earlier));
    }
    reaches(&stage.api, &links[0], "Waiting");
    stage.submit("chain", "link-0", json!([]), json!({}));
    for link in links.iter().rev() {
        reaches(&stage.api, link, "Succeeded");
    }
}

#[test]
fn cycle_is_invalid_until_it_is_broken() {
    let stage = served("cycle");
    stage.submit("cycle", "a", json!([]), after("b"));
    let second = stage.submit("cycle", "b", json!([]), after("a"));
    stage.says(&second, "Invalid", "depends on itself, by way of cycle/a");
    stage.submit("cycle", "a", json!([]), json!({}));
    reaches(&stage.api, &second, "Succeeded");
}

#[test]
fn dependency_in_another_namespace_needs_the_policy() {
    let stage = served_apart("near");
    tenant(&stage.api, "far");
    stage.govern("near", json!({}));
    stage.submit("far", "a", json!([]), json!({}));
    let spec = json!({"dependsOn": [{"name": "a", "namespace": "far"}]});
    let dependent = stage.submit("near", "b", json!([]), spec);
    stage.says(&dependent, "Denied", "\"far\" in dependencyNamespaces");
    stage.govern("near", json!({"dependencyNamespaces": ["far"]}));
    reaches(&stage.api, &dependent, "Succeeded");
}

#[test]
fn needed_release_is_uninstalled_after_its_dependent() {
    let stage = served("needed");
    let deleting = json!({"deletionPolicy": "Delete"});
    let first = stage.submit("needed", "a", json!([apply("a")]), deleting);
    let second = stage.submit("needed", "b", json!([]), after("a"));
    reaches(&stage.api, &second, "Succeeded");
    stage.api.delete(&path_of(&first));
    stage.says(&first, "Waiting", "needed/b");
    assert!(stage.has("needed", "a"));
    delete(&stage, &second);
    eventually("it is gone", || stage.api.get(&path_of(&first)).is_null());
    assert!(!stage.has("needed", "a"));
}

#[test]
fn forbidden_dependent_cannot_hold_an_uninstall_up() {
    let stage = served("victim");
    tenant(&stage.api, "clinger");
    let deleting = json!({"deletionPolicy": "Delete"});
    let victim = stage.submit("victim", "a", json!([apply("a")]), deleting);
    reaches(&stage.api, &victim, "Succeeded");
    let spec = json!({"dependsOn": [{"name": "a", "namespace": "victim"}]});
    let clinger = stage.submit("clinger", "b", json!([]), spec);
    reaches(&stage.api, &clinger, "Denied");
    delete(&stage, &victim);
    assert!(!stage.has("victim", "a"));
}
