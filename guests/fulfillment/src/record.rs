//! The record: proto JSON, in which every name has two spellings and null means unset. It is kept
//! as it came, so that unknown keys pass through.

use kubehost_sdk::{
    manifest::{Field, Schema},
    prelude::*,
    secret::Secret,
};

const FINALIZER: &str = "fulfillment-controller";
const CONDITIONS: [&str; 6] = [
    "CONFIGURATION_APPLIED",
    "AVAILABLE",
    "RESTART_IN_PROGRESS",
    "RESTART_FAILED",
    "PROVISIONED",
    "RESTART_REQUIRED",
];

pub struct Record(pub Value);

/// Only tells the host where the secrets are.
struct SpecSchema;

impl Input for SpecSchema {
    const SCHEMA: Schema = Schema::Object {
        fields: &[
            Field::of::<Option<Secret>>(
                "user_data_secret_ref",
                "The user data itself, despite the name.",
                "",
            ),
            Field::of::<Option<Secret>>("userDataSecretRef", "The same.", ""),
            Field::of::<Option<Secret>>("user_data", "The same.", ""),
            Field::of::<Option<Secret>>("userData", "The same.", ""),
        ],
        open: true,
    };

    fn decode(_: Value) -> Result<Self> {
        Ok(Self)
    }
}

type Object = Option<Map<String, Value>>;

impl Input for Record {
    const SCHEMA: Schema = Schema::Object {
        fields: &[
            Field::of::<String>("id", "The record's identifier.", ""),
            Field::of::<Object>(
                "metadata",
                "Its tenants, finalizers and deletion timestamp.",
                "",
            ),
            Field::of::<Option<SpecSchema>>(
                "spec",
                "The template, cores, memory, image, disks and so on.",
                "",
            ),
            Field::of::<Object>(
                "status",
                "Passed through, with a state and conditions added.",
                "",
            ),
        ],
        open: true,
    };

    fn decode(value: Value) -> Result<Self> {
        Ok(Self(value))
    }
}

pub fn camel_case(name: &str) -> String {
    let mut words = name.split('_');
    let first = words.next().unwrap_or_default().to_owned();
    words.fold(first, |text, word| {
        text + &word[..1].to_uppercase() + &word[1..]
    })
}

/// The key and value of a field that is set under any of its names, in either spelling.
pub fn field<'a>(object: &'a Value, names: &[&str]) -> Result<Option<(&'a str, &'a Value)>> {
    let is_it = |key: &str| {
        names
            .iter()
            .any(|name| key == *name || key == camel_case(name))
    };
    let mut found = object
        .as_object()
        .into_iter()
        .flatten()
        .filter(|(key, value)| is_it(key) && !value.is_null());
    match (found.next(), found.next()) {
        (Some((one, _)), Some((other, _))) => Err(Error::invalid_input(format!(
            "{one} and {other} are the same field; give one"
        ))),
        (first, _) => Ok(first.map(|(key, value)| (key.as_str(), value))),
    }
}

impl Record {
    /// It becomes a label's value and the start of a Secret's name.
    pub fn id(&self) -> Result<&str> {
        let id = self.0["id"].as_str().unwrap_or_default();
        let is_part = |part: &str| {
            !part.is_empty()
                && part.trim_matches('-') == part
                && part
                    .bytes()
                    .all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-'))
        };
        if id.len() > 63 || !id.split('.').all(is_part) {
            return Err(Error::invalid_input(
                "id must be 1 to 63 lower-case letters, digits, inner hyphens and dots",
            ));
        }
        let is_list = |value: &Value| value.is_null() || value.is_array();
        if !is_list(&self.0["metadata"]["finalizers"]) || !is_list(&self.0["status"]["conditions"])
        {
            return Err(Error::invalid_input(
                "metadata.finalizers and status.conditions must be lists",
            ));
        }
        Ok(id)
    }

    pub fn is_deleted(&self) -> bool {
        !matches!(
            field(&self.0["metadata"], &["deletion_timestamp"]),
            Ok(None)
        )
    }

    pub fn tenant(&self) -> Result<&str> {
        let metadata = &self.0["metadata"];
        let listed = metadata["tenants"].as_array().into_iter().flatten();
        let single = Some(&metadata["tenant"]).filter(|tenant| {
            !tenant.is_null() && *tenant != "" && !listed.clone().any(|other| other == *tenant)
        });
        match listed.clone().chain(single).collect::<Vec<_>>()[..] {
            [Value::String(tenant)] if !tenant.is_empty() => Ok(tenant),
            _ => Err(Error::invalid_input(
                "Compute instance must have exactly one tenant assigned",
            )),
        }
    }

    pub fn set_finalizer(&mut self, present: bool) {
        let mut finalizers = self.0["metadata"]["finalizers"]
            .as_array()
            .cloned()
            .unwrap_or_default();
        if finalizers.contains(&FINALIZER.into()) != present {
            finalizers.retain(|finalizer| finalizer != FINALIZER);
            finalizers.extend(present.then(|| FINALIZER.into()));
            self.0["metadata"]["finalizers"] = finalizers.into();
        }
    }

    /// Gives the status a state and every condition, where it lacks them.
    pub fn start(&mut self) {
        let status = &mut self.0["status"];
        if status["state"].is_null()
            || status["state"] == "COMPUTE_INSTANCE_STATE_UNSPECIFIED"
            || status["state"] == 0
        {
            status["state"] = "COMPUTE_INSTANCE_STATE_STARTING".into();
        }
        let mut conditions = status["conditions"].as_array().cloned().unwrap_or_default();
        for kind in CONDITIONS.map(|name| format!("COMPUTE_INSTANCE_CONDITION_TYPE_{name}")) {
            if !conditions.iter().any(|condition| condition["type"] == kind) {
                conditions.push(json!({
                    "type": kind,
                    "status": "CONDITION_STATUS_FALSE",
                    "reason": "",
                    "message": "",
                }));
            }
        }
        status["conditions"] = conditions.into();
    }
}
