//! A task with the rule `plan` that makes the calls which its input lists, however ill they fit
//! together. Its output has the result of each, or the reason why it failed.

use kubehost_sdk::{
    bindings::{kube as raw_kube, plan as raw_plan},
    files, plan,
    prelude::*,
};

#[derive(Input)]
struct Script {
    /// Each is a list of a name and arguments.
    calls: Vec<Value>,
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn numbers(value: &Value) -> Vec<u32> {
    let numbers = list(value).iter().filter_map(Value::as_u64);
    numbers.map(|number| number as u32).collect()
}

fn propose(members: &Value, hooks: &Value) -> Result<Value> {
    let mut items = Vec::new();
    for (objects, hook) in [(members, false), (hooks, true)] {
        for object in list(objects) {
            items.push(raw_plan::Item {
                object: object.to_string(),
                origin: format!("item {}", items.len()),
                hook,
            });
        }
    }
    Ok(raw_plan::propose(&items, "")?.len().into())
}

fn call(call: &Value) -> Result<Value> {
    let text = |index: usize| call[index].as_str().unwrap_or_default();
    let first = &call[1];
    Ok(match text(0) {
        "read" => files::read(text(1))?.len().into(),
        "open" => plan::open_for(text(1), "1.2.3")?.upgrade.into(),
        // Applies a Secret that holds the seed, as a chart's holds a generated password.
        "generate" => {
            let release = plan::open()?;
            let secret = json!({
                "apiVersion": "v1",
                "kind": "Secret",
                "metadata": {"name": text(1)},
                "stringData": {"key": release.seed, "made": release.now.to_string()},
            });
            propose(&json!([secret]), &Value::Null)?;
            raw_plan::apply(&[0], "")?;
            release.revision.into()
        }
        "served" => plan::served()?.contains(&text(1).into()).into(),
        "lookup" => plan::lookup("v1", text(1), Some(&context::namespace()), call[2].as_str())?
            .len()
            .into(),
        "propose" => propose(first, &call[2])?,
        "apply" => raw_plan::apply(&numbers(first), "")?
            .into_iter()
            .map(|one| one.name)
            .collect(),
        "settle" => raw_plan::settle(&numbers(first), "")?.into(),
        "remove" => raw_plan::remove(numbers(first)[0], "")?.into(),
        "kube.get" => kube::get::<Value>(first)?.is_some().into(),
        "kube.apply" => kube::apply(first).map(drop)?.into(),
        "kube.apply-all" => kube::apply_all(list(first)).map(drop)?.into(),
        "kube.create" => kube::create(first).map(drop)?.into(),
        "kube.patch" | "kube.delete" => {
            let named = Ref::from(first);
            let target = kubehost_sdk::bindings::types::ObjectRef {
                api_version: named.api_version,
                kind: named.kind,
                namespace: named.namespace,
                name: named.name,
            };
            if text(0) == "kube.delete" {
                raw_kube::delete(&target, "")?.into()
            } else {
                raw_kube::patch(&target, &first.to_string(), "")
                    .map(drop)?
                    .into()
            }
        }
        other => panic!("no call {other}"),
    })
}

fn run(script: Script) -> Result<Vec<Value>> {
    let result = |one| call(one).unwrap_or_else(|error| json!({"error": error.reason}));
    Ok(script.calls.iter().map(result).collect())
}

task! {
    name: "proposer",
    input: Script,
    permissions: [Rule::plan()],
    run: run,
}
