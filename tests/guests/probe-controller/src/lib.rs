//! A controller of ConfigMaps on the raw, frozen bindings. It counts up to `data.target` in
//! `data.count`, one step a reconcile, and misbehaves for the ConfigMaps named `fail`, `trap` and
//! `spin`. It gives a ConfigMap the finalizer that `data.finalizer` names.

#![cfg(target_arch = "wasm32")]
#![allow(unsafe_code)]

use kubehost::plugin::{
    kube, report,
    types::{Error, ObjectRef},
};
use serde_json::{Value, json};

wit_bindgen::generate!({ path: "../../fixtures/wit-1.0.0", world: "controller" });

struct Probe;

export!(Probe);

impl exports::kubehost::plugin::reconciler::Guest for Probe {
    fn watches(input: String) -> Result<String, Error> {
        Ok(input)
    }

    fn reconcile(_: String, key: String) -> Result<String, Error> {
        let name = serde_json::from_str::<Value>(&key).unwrap()["name"]
            .as_str()
            .unwrap()
            .to_owned();
        report::log(report::Level::Info, &format!("begin {name}"));
        match name.as_str() {
            "fail" => {
                return Err(Error {
                    reason: "Failed".into(),
                    message: "as told".into(),
                    retryable: false,
                    details: "{}".into(),
                });
            }
            "trap" => panic!("as told"),
            "spin" => loop {
                std::hint::black_box(());
            },
            _ => {}
        }
        let target = ObjectRef {
            api_version: "v1".into(),
            kind: "ConfigMap".into(),
            namespace: None,
            name: name.clone(),
        };
        let read = || {
            kube::get(&target, "").map(|object| {
                serde_json::from_str::<Value>(&object.unwrap()).unwrap()["data"].take()
            })
        };
        let number = |data: &Value, key: &str| {
            data[key]
                .as_str()
                .map_or(0, |text| text.parse::<u32>().unwrap())
        };
        let data = read()?;
        if data["finalizer"].is_string() {
            let patch = json!({"metadata": {"finalizers": [data["finalizer"]]}});
            kube::patch(&target, &patch.to_string(), "")?;
        }
        if number(&data, "count") < number(&data, "target") {
            let next = number(&data, "count") + 1;
            kube::patch(
                &target,
                &json!({"data": {"count": next.to_string()}}).to_string(),
                "",
            )?;
            assert_eq!(
                number(&read()?, "count"),
                next,
                "a read went back before a write"
            );
            // The event of that write arrives while this key is still running.
            std::thread::sleep(std::time::Duration::from_millis(20));
        }
        report::log(report::Level::Info, &format!("end {name}"));
        Ok(json!({"requeueAfter": data["requeue"]}).to_string())
    }
}
