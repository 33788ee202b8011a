//! Test cases: recorded from a run, or written by hand. docs/testing.md gives the format.

mod fault;
mod tape;

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use fault::InjectedFault;
pub(crate) use tape::{Tape, argument};

use crate::base::{
    error::{ApiError, Error, Fault, Result},
    format::{json, yaml},
    progress::Redactor,
};

const FORMAT: u64 = 1;

/// One test case of a kubehost plugin.
#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
#[schemars(title = "kubehost test case", extend("required" = ["formatVersion"]))]
pub(crate) struct Case {
    /// The version of this format.
    #[schemars(range(min = 1, max = 1))]
    format_version: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub namespace: Option<String>,
    pub input: Value,
    /// The tree that a task is handed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub files: Option<CaseFiles>,
    /// For a controller: what is reconciled.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub key: Option<Value>,
    /// By hand: what the cluster holds.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub objects: Vec<Value>,
    /// By hand: what each Pod has logged, by its name.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub logs: BTreeMap<String, String>,
    /// By hand: calls that fail.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub faults: Vec<InjectedFault>,
    /// Recorded: every call and its reply.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub calls: Option<Vec<Exchange>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    wasi: Option<Ambient>,
    pub expect: Expect,
}

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
#[serde(untagged)]
pub(crate) enum CaseFiles {
    /// A file or folder, from the case's own folder. A recording never holds the files, as they may
    /// hold Secrets.
    Path(String),
    /// The text of each file, by its path.
    Inline(BTreeMap<String, String>),
}

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Exchange {
    pub call: String,
    #[serde(default)]
    pub arguments: Value,
    #[serde(default, skip_serializing_if = "Value::is_null")]
    reply: Value,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    error: Option<ApiError>,
}

/// What the plugin got from WASI, in order.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
struct Ambient {
    wall_clock_micros: Vec<u64>,
    monotonic_nanos: Vec<u64>,
    /// In base64.
    random: String,
}

#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub(crate) struct Expect {
    /// All the writes, in order.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub writes: Option<Vec<Value>>,
    /// Writes that are made in this order, among any others.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub some_writes: Vec<Value>,
    /// Objects that the cluster holds at the end, each with its kind, its name and the fields that
    /// matter. A Secret may have `stringData`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub objects: Vec<Value>,
    /// Objects that it does not hold at the end.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub absent: Vec<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub output: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub files: Option<BTreeMap<String, String>>,
    /// What a controller watches, in order.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub watches: Option<Value>,
    /// Text that the error's message holds.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
}

impl Case {
    pub fn parse(bytes: &[u8]) -> Result<Self> {
        let case: Self = yaml::versioned(yaml::parse_own_format(bytes)?, "test case", FORMAT)?;
        let expect = &case.expect;
        let needs_objects = !expect.objects.is_empty() || !expect.absent.is_empty();
        if case.calls.is_some() && (needs_objects || !case.faults.is_empty()) {
            return Err(Error::usage(
                "a recorded case has no cluster, so it takes no faults, and expects no objects",
            ));
        }
        Ok(case)
    }

    /// `input` holds markers in place of its secrets.
    pub fn recorded(
        tape: &Tape,
        namespace: &str,
        input: &Value,
        key: Option<&Value>,
        result: std::result::Result<&Value, &Fault>,
    ) -> Self {
        let expect = match result {
            Ok(output) => Expect {
                output: Some(output.clone()),
                ..Expect::default()
            },
            Err(fault) => {
                let error = Error::from(fault.clone());
                // The lines of a trace move with every edit.
                let without_trace = error.message().split("\nat ").next();
                Expect {
                    error: without_trace.map(Into::into),
                    ..Expect::default()
                }
            }
        };
        Self {
            format_version: FORMAT,
            namespace: Some(namespace.into()),
            input: input.clone(),
            files: None,
            key: key.cloned(),
            objects: Vec::new(),
            logs: BTreeMap::new(),
            faults: Vec::new(),
            calls: Some(tape.calls()),
            wasi: Some(tape.ambient()).filter(|wasi| *wasi != Ambient::default()),
            expect,
        }
    }

    /// A tape that replays the recorded calls or, for a case by hand, takes down those made.
    pub fn tape(&self) -> Tape {
        match &self.calls {
            Some(calls) => Tape::replaying(calls.clone(), self.wasi.clone().unwrap_or_default()),
            None => Tape::injecting(self.faults.clone()),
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
    pub fn writes(&self) -> Vec<Value> {
        if self.error.is_some() {
            return Vec::new();
        }
        super::capability::writes_in(&self.call, &self.arguments)
    }
}
