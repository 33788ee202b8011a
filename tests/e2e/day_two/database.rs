//! The example `database`, a controller in Go. The tests write the StatefulSet's status.

use std::sync::LazyLock;

use super::*;

/// It has the built example in the folder `database`.
static BUILT: LazyLock<Shell> = LazyLock::new(|| {
    let host = with_tools(&offline());
    host.run("new database --lang go").ok();
    std::fs::remove_file(host.files.path("database/tests/greets.yaml")).unwrap();
    for file in [
        "main.go",
        "objects.go",
        "plugin.yaml",
        "tests/creates.yaml",
        "tests/conflict.yaml",
    ] {
        let text = std::fs::read(example(&format!("go/database/{file}"))).unwrap();
        host.files.write(&format!("database/{file}"), text);
    }
    host.run("build database").ok();
    let definition = std::fs::read_to_string(example("go/database/crd.yaml")).unwrap();
    crds::establish(&SHARED.api, &testbed::yaml(&definition)[0]);
    host
});

/// The controller under its least roles, with the Database `shop`, which uses a ConfigMap.
struct Shop {
    bench: Bench,
    database: Value,
    controller: Running,
}

impl Shop {
    fn new() -> Self {
        let plugin = BUILT.files.path("database/plugin.wasm");
        let bench = bench();
        let least = bench.least_rights(&plugin);
        bench
            .api
            .apply(&bench.config_map("settings", json!({"work_mem": "4MB"})));
        let database = bench.object(
            "example.com/v1",
            "Database",
            "shop",
            json!({"spec": {"settings": "settings"}}),
        );
        bench.api.apply(&database);
        let controller = bench.start(&format!("run {plugin} --trust -n {} {least}", bench.ns));
        let mut shop = Self {
            bench,
            database,
            controller,
        };
        shop.controller.until_it_says("watching");
        shop.reaches("Starting");
        shop
    }

    #[track_caller]
    fn reaches(&self, reason: &str) {
        eventually(reason, || {
            self.bench.live(&self.database)["status"]["conditions"][0]["reason"] == reason
        });
    }

    fn server(&self) -> Value {
        self.bench.live(
            &self
                .bench
                .object("apps/v1", "StatefulSet", "shop", json!({})),
        )
    }

    fn stored(&self, key: &str) -> String {
        stored(&self.bench, "shop-credentials", key)
    }
}

#[test]
fn its_cases_pass() {
    BUILT.run("test database").expect(0, &["2 passed"]);
}

#[test]
fn it_asks_for_no_secret_data() {
    let shown = BUILT.run("inspect database/plugin.wasm").ok().stdout;
    assert!(
        shown.contains("apply Secrets")
            && !shown.contains("reveal")
            && !shown.contains("copy from"),
        "{shown}"
    );
}

#[test]
fn a_database_is_ready_when_its_server_is() {
    let shop = Shop::new();
    let status =
        json!({"observedGeneration": 1, "replicas": 1, "readyReplicas": 1, "updatedReplicas": 1});
    shop.bench.patch_as(
        "controller",
        &shop.server(),
        "/status",
        json!({"status": status}),
    );
    shop.reaches("Running");
    eventually("an Event", || {
        json!(shop.bench.api.list(&shop.bench.path("events")))
            .to_string()
            .contains("is running")
    });
}

#[test]
fn the_url_follows_a_password_that_someone_changes() {
    let shop = Shop::new();
    assert!(shop.stored("url").contains(&shop.stored("password")));
    let rotated = json!({"data": {"password": base64("new/password")}});
    shop.bench
        .api
        .patch(&shop.bench.path("secrets/shop-credentials"), rotated);
    eventually("the URL", || {
        shop.stored("url")
            .starts_with("postgres://app:new%2Fpassword@shop.")
    });
}

#[test]
fn the_server_follows_its_settings() {
    let shop = Shop::new();
    shop.bench.api.apply(
        &shop
            .bench
            .config_map("settings", json!({"work_mem": "8MB"})),
    );
    eventually("new arguments", || {
        shop.server()["spec"]["template"]["spec"]["containers"][0]["args"][2] == "work_mem=8MB"
    });
}

#[test]
fn a_deleted_database_is_let_go() {
    let shop = Shop::new();
    shop.bench.api.delete(&path_of(&shop.database));
    eventually("it is gone", || shop.bench.live(&shop.database).is_null());
}

#[test]
fn a_stopped_controller_names_only_its_own_finalizer() {
    let shop = Shop::new();
    let finalizers = json!({"metadata": {"finalizers": ["example.com/data", "example.com/other"]}});
    shop.bench
        .patch_as("someone", &shop.database, "", finalizers);
    shop.controller.signaller(15)();
    let said = shop
        .controller
        .finish()
        .expect(0, &["the finalizer example.com/data stays on 1 object"])
        .stderr;
    assert!(!said.contains("example.com/other"), "{said}");
}
