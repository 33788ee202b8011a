//! A task on the raw bindings that does whatever its input says, well-behaved or not. It is built
//! from the frozen contract, so every test that uses it also shows that plugins of that release
//! still run.
//!
//! Input: `{"calls": [[NAME, ARGUMENT...]]}`. Output: each call's `{"ok": ...}` or `{"error":
//! ...}`. With `"strict"` the first error ends the run. Tests attach a manifest.

#![cfg(target_arch = "wasm32")]
#![allow(unsafe_code)]

use std::hint::black_box;

use kubehost::plugin::{
    context, kube, report, secret,
    types::{Error, ObjectRef, Outcome},
    wait,
};
use serde_json::{Value, json};

wit_bindgen::generate!({ path: "../../fixtures/wit-1.0.0", world: "task" });

#[derive(Default)]
struct Probe {
    values: Vec<secret::Value>,
    watches: Vec<wait::Watch>,
}

export!(Probe);

impl exports::kubehost::plugin::runner::Guest for Probe {
    fn run(input: String) -> Result<String, Error> {
        let input = parse(input);
        let mut probe = Probe::default();
        let mut results = Vec::new();
        for call in input["calls"].as_array().into_iter().flatten() {
            results.push(match probe.call(call) {
                Ok(value) => json!({"ok": value}),
                Err(error) if input["strict"] == true => return Err(error),
                Err(error) => json!({
                    "error": error.reason,
                    "message": error.message,
                    "details": error.details,
                }),
            });
        }
        Ok(Value::from(results).to_string())
    }
}

fn parse(text: String) -> Value {
    serde_json::from_str(&text).unwrap()
}

/// A string is passed as it is, so that a test can send malformed JSON.
fn text(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Null => String::new(),
        other => other.to_string(),
    }
}

fn outcome(outcome: Outcome) -> Value {
    match outcome {
        Outcome::Met(object) => object.map(parse).into(),
        Outcome::Assumed => "assumed".into(),
    }
}

fn recurse(depth: u64) -> u64 {
    if black_box(depth) == u64::MAX {
        0
    } else {
        black_box(recurse(depth + 1)) ^ depth
    }
}

impl Probe {
    fn keep(&mut self, value: secret::Value) -> Value {
        self.values.push(value);
        (self.values.len() - 1).into()
    }

    fn call(&mut self, call: &Value) -> Result<Value, Error> {
        let [name, a, b, c, d] = [0, 1, 2, 3, 4].map(|index| text(&call[index]));
        let number = |value: &Value| value.as_u64().unwrap_or(0) as usize;
        let first = &call[1];
        let namespace = call[1].as_str();
        let target = || ObjectRef {
            api_version: text(&first[0]),
            kind: text(&first[1]),
            namespace: first[2].as_str().map(Into::into),
            name: text(&first[3]),
        };
        let data = || {
            call[2]
                .as_object()
                .into_iter()
                .flatten()
                .map(|(key, index)| (key.clone(), &self.values[number(index)]))
                .collect::<Vec<_>>()
        };
        let written = |written: secret::Written| {
            json!({
                "created": written.created,
                "metadata": parse(written.metadata),
            })
        };
        Ok(match name.as_str() {
            "kube.get" => kube::get(&target(), &b)?.map(parse).into(),
            "kube.list" => {
                let page = kube::list(
                    &target().api_version,
                    &target().kind,
                    target().namespace.as_deref(),
                    &b,
                )?;
                json!({
                    "items": page.items.into_iter().map(parse).collect::<Value>(),
                    "next": page.next,
                })
            }
            "kube.create" => parse(kube::create(&a, &b)?),
            "kube.apply" => parse(kube::apply(&a, &b)?),
            "kube.apply-all" => kube::apply_all(
                &first
                    .as_array()
                    .unwrap()
                    .iter()
                    .map(text)
                    .collect::<Vec<_>>(),
                &b,
            )?
            .into_iter()
            .map(parse)
            .collect(),
            "kube.patch" => parse(kube::patch(&target(), &b, &c)?),
            "kube.delete" => kube::delete(&target(), &b)?.into(),
            "kube.owns" => kube::owns(&target(), &b)?.into(),
            "kube.server-version" => parse(kube::server_version("")?),
            "kube.serves" => kube::serves(&target().api_version, &target().kind, "")?.into(),
            "wait.exists" => outcome(wait::exists(&target(), &b)?),
            "wait.condition" => outcome(wait::condition(&target(), &b, &c, &d)?),
            "wait.field" => outcome(wait::field(&target(), &b, &call[3].to_string(), &d)?),
            "wait.ready" => outcome(wait::ready(&target(), &b)?),
            "wait.gone" => outcome(wait::gone(&target(), &b)?),
            "wait.[static]watch.open" => json!(self.watches.push(wait::Watch::open(&a, &b)?)),
            "wait.[method]watch.next" => match self.watches[number(first)].next(&b)? {
                wait::Update::Changes(changes) => changes
                    .into_iter()
                    .map(|change| json!([change.name, change.object.is_some()]))
                    .collect(),
                wait::Update::Assumed => "assumed".into(),
            },
            "secret.from-input" => self.keep(secret::from_input(&a, "")?),
            "secret.from-key" => secret::from_key(namespace, &b, &c, "")?
                .map(|value| self.keep(value))
                .into(),
            "secret.generate" => self.keep(secret::generate(&a)?),
            "secret.from-bytes" => self.keep(secret::from_bytes(a.as_bytes(), "")?),
            "secret.create" => written(secret::create(&a, &data(), "")?),
            "secret.apply" => written(secret::apply(&a, &data(), "")?),
            "secret.metadata" => secret::metadata(namespace, &b, "")?.map(parse).into(),
            "secret.wait" => outcome(secret::wait(namespace, &b, &c)?),
            "secret.delete" => secret::delete(namespace, &b, "")?.into(),
            "secret.reveal" => secret::reveal(&self.values[number(first)], "")?
                .leak()
                .to_vec()
                .into(),
            "report.begin-step" => json!(report::begin_step(&a)),
            "report.log" => json!(report::log(report::Level::Info, &a)),
            "report.file" => json!(report::file(&a, b.as_bytes())?),
            "context.now" => context::now().into(),
            _ => return misbehave(&name, &a, number(first)),
        })
    }
}

fn misbehave(name: &str, text: &str, number: usize) -> Result<Value, Error> {
    let forever = |action: &dyn Fn()| -> Value {
        loop {
            action();
        }
    };
    Ok(match name {
        "fail" => {
            return Err(Error {
                reason: text.into(),
                message: "as told".into(),
                retryable: false,
                details: String::new(),
            });
        }
        "panic" => panic!("{text}"),
        "print" => json!(println!("{text}")),
        "spin" => forever(&|| black_box(())),
        "spin-on-calls" => forever(&|| _ = context::now()),
        "eat-memory" => forever(&|| std::mem::forget(black_box(vec![1_u8; 1 << 20]))),
        "flood-log" => forever(&|| report::log(report::Level::Debug, "")),
        "flood-stdout" => forever(&|| print!("{}", "x".repeat(1000))),
        "leak-handles" => forever(&|| std::mem::forget(secret::generate(""))),
        "recurse" => recurse(0).into(),
        "sleep" => json!(std::thread::sleep(std::time::Duration::from_millis(
            number as u64
        ))),
        "send-bytes" => kube::apply(&" ".repeat(number), "")?.into(),
        "output-bytes" => "x".repeat(number).into(),
        "ambient" => {
            let random = std::hash::BuildHasher::hash_one(&std::hash::RandomState::new(), 0);
            json!([
                std::time::UNIX_EPOCH
                    .elapsed()
                    .unwrap()
                    .as_micros()
                    .to_string(),
                random.to_string()
            ])
        }
        "read-file" => std::fs::read_to_string(text).ok().into(),
        "write-file" => std::fs::write(text, "x").is_ok().into(),
        "environment" => std::env::vars()
            .map(|(name, _)| name)
            .chain(std::env::args())
            .collect(),
        "connect" => std::net::TcpStream::connect(text).is_ok().into(),
        // The needle comes reversed and is never turned round, so that it cannot find itself.
        "search-memory" => {
            let needle = text.as_bytes();
            let end = core::arch::wasm32::memory_size(0) << 16;
            // SAFETY: every address below the memory's size can be read in WebAssembly.
            let byte = |address: usize| unsafe { (address as *const u8).read_volatile() };
            (needle.len() + 1..end)
                .any(|last| {
                    needle
                        .iter()
                        .enumerate()
                        .all(|(back, wanted)| byte(last - back) == *wanted)
                })
                .into()
        }
        other => panic!("no call {other}"),
    })
}
