//! Test cases: recorded from a run, or written by hand. docs/testing.md gives the format.

mod check;
mod tape;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;

pub(crate) use tape::{Tape, argument};

use crate::{
    error::{ApiError, Fault, Result},
    progress::Redactor,
    text::{json, yaml},
};

const FORMAT: u64 = 1;

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub(crate) struct Case {
    format_version: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    namespace: Option<String>,
    input: Value,
    /// For a controller: what is reconciled.
    #[serde(skip_serializing_if = "Option::is_none")]
    key: Option<Value>,
    /// By hand: what the cluster holds.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    objects: Vec<Value>,
    /// Recorded: every call and its reply.
    #[serde(skip_serializing_if = "Option::is_none")]
    calls: Option<Vec<Exchange>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    wasi: Option<Ambient>,
    expect: Expect,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Exchange {
    call: String,
    #[serde(default)]
    arguments: Value,
    #[serde(default, skip_serializing_if = "Value::is_null")]
    reply: Value,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    error: Option<ApiError>,
}

/// What the plugin got from WASI, in order.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
struct Ambient {
    wall_clock_micros: Vec<u64>,
    monotonic_nanos: Vec<u64>,
    /// In base64.
    random: String,
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Expect {
    #[serde(skip_serializing_if = "Option::is_none")]
    writes: Option<Vec<Value>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    output: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    files: Option<BTreeMap<String, String>>,
    /// Text that the error's message holds.
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<String>,
}

impl Case {
    pub fn parse(bytes: &[u8]) -> Result<Self> {
        yaml::versioned(yaml::parse(bytes)?, "test case", FORMAT)
    }

    /// `input` holds markers in place of its secrets.
    pub fn recorded(
        tape: &Tape,
        namespace: &str,
        input: &Value,
        key: Option<&Value>,
        result: std::result::Result<&Value, &Fault>,
    ) -> Self {
        let (calls, wasi) = tape.contents();
        let expect = match result {
            Ok(output) => Expect {
                output: Some(output.clone()),
                ..Expect::default()
            },
            Err(fault) => Expect {
                error: Some(crate::Error::from(fault.clone()).message().into()),
                ..Expect::default()
            },
        };
        let (namespace, input, key) = (Some(namespace.into()), input.clone(), key.cloned());
        let wasi = Some(wasi).filter(|wasi| *wasi != Ambient::default());
        Self {
            format_version: FORMAT,
            namespace,
            input,
            key,
            objects: Vec::new(),
            calls: Some(calls),
            wasi,
            expect,
        }
    }

    pub fn has_writes(&self) -> bool {
        self.calls
            .iter()
            .flatten()
            .any(|exchange| !exchange.writes().is_empty())
    }

    pub fn to_yaml(&self, redactor: &Redactor) -> String {
        yaml::write(&redactor.value(json::value_of(self)))
    }
}

impl Exchange {
    /// The writes in this call, as a case spells them.
    fn writes(&self) -> Vec<Value> {
        let (call, arguments) = (self.call.as_str(), &self.arguments);
        let with_object =
            |call: &str, object: &Value| serde_json::json!({"call": call, "object": object});
        match call {
            _ if self.error.is_some() => Vec::new(),
            "kube.create" | "kube.apply" | "secret.create" | "secret.apply" => {
                vec![with_object(call, &arguments[0])]
            }
            "kube.apply-all" => arguments[0]
                .as_array()
                .into_iter()
                .flatten()
                .map(|object| with_object("kube.apply", object))
                .collect(),
            "kube.patch" => vec![
                serde_json::json!({"call": call, "target": arguments[0], "patch": arguments[1]}),
            ],
            "kube.delete" => vec![serde_json::json!({"call": call, "target": arguments[0]})],
            "secret.delete" => {
                vec![
                    serde_json::json!({"call": call, "target": {"namespace": arguments[0], "name": arguments[1]}}),
                ]
            }
            _ => Vec::new(),
        }
    }
}
