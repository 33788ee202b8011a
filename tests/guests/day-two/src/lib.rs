//! Like the probe, for the interfaces that came after the first release: `pods` and `derive`.
//!
//! Input: `{"calls": [[NAME, ARGUMENT...]]}`. A secret value is named by the index of the call that
//! made it. The first error ends the run. Tests attach a manifest.

use std::collections::HashMap;

use kubehost_sdk::{
    bindings::{derive, pods, secret},
    prelude::*,
};

#[derive(Default)]
struct Values(HashMap<u64, secret::Value>);

/// What a call gave.
enum Reply {
    Plain(Value),
    Secret(secret::Value),
}

fn text(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Null => String::new(),
        other => other.to_string(),
    }
}

impl Values {
    fn get(&self, index: &Value) -> &secret::Value {
        &self.0[&index.as_u64().unwrap()]
    }

    fn parts(&self, given: &Value) -> Vec<derive::Part<'_>> {
        let part = |part: &Value| match part {
            Value::String(text) => derive::Part::Text(text.clone()),
            index => derive::Part::Handle(self.get(index)),
        };
        given.as_array().unwrap().iter().map(part).collect()
    }

    fn data(&self, given: &Value) -> Vec<(String, &secret::Value)> {
        let entries = given.as_object().unwrap().iter();
        entries
            .map(|(key, index)| (key.clone(), self.get(index)))
            .collect()
    }

    fn call(&self, call: &Value) -> Result<Reply> {
        let [name, a, b, c] = [0, 1, 2, 3].map(|index| text(&call[index]));
        let template = json!({"metadata": {"name": a}}).to_string();
        Ok(match name.as_str() {
            "evict" => Reply::Plain(pods::evict(None, &a, &b)?.into()),
            "log" => Reply::Plain(pods::log(None, &a, &b)?.into()),
            "input" => Reply::Secret(secret::from_input(&a, "")?),
            "generate" => Reply::Secret(secret::generate(&a)?),
            "from-key" => Reply::Secret(secret::from_key(None, &a, &b, "")?.unwrap()),
            "join" => Reply::Secret(derive::join(&self.parts(&call[1]), &b)?),
            "private-key" => Reply::Secret(derive::private_key(&a)?),
            "public-key" => Reply::Secret(derive::public_key(self.get(&call[1]), "")?),
            "certificate" => {
                let issuer = call[2]
                    .as_array()
                    .map(|ca| (self.get(&ca[0]), self.get(&ca[1])));
                Reply::Secret(derive::certificate(self.get(&call[1]), issuer, &c)?)
            }
            "apply" => Reply::Plain(
                secret::apply(&template, &self.data(&call[2]), "")?
                    .created
                    .into(),
            ),
            "create" => Reply::Plain(
                secret::create(&template, &self.data(&call[2]), "")?
                    .created
                    .into(),
            ),
            "reveal" => Reply::Plain(
                String::from_utf8_lossy(&secret::reveal(self.get(&call[1]), "")?).into(),
            ),
            "reveal-length" => Reply::Plain(secret::reveal(self.get(&call[1]), "")?.len().into()),
            other => panic!("no call {other}"),
        })
    }
}

fn run(input: Value) -> Result<Vec<Value>> {
    let mut values = Values::default();
    let mut results = Vec::new();
    for (index, call) in (0..).zip(input["calls"].as_array().unwrap()) {
        results.push(match values.call(call)? {
            Reply::Plain(result) => result,
            Reply::Secret(value) => {
                values.0.insert(index, value);
                Value::Null
            }
        });
    }
    Ok(results)
}

task! {
    name: "day-two",
    input: Value,
    permissions: [],
    run: run,
}
