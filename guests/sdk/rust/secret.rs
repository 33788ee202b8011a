//! Places secret values without seeing them.

use std::time::Duration;

use serde_json::{Value, from_str, json};

pub use crate::derived::{Algorithm, Certificate, Part};
use crate::{
    Input, Kind, Ref, Result,
    bindings::secret as host,
    manifest::Schema,
    object::{millis, options},
    wait,
};

/// `v1` `Secret`, for a controller's watches. Those get no data, and only cause reconciles.
pub const SECRET: Kind = Kind::new("v1", "Secret", "secrets");

/// Names a Secret in the run's namespace; [`Ref::within`] chooses another.
pub fn named(name: impl Into<String>) -> Ref {
    SECRET.named(name)
}

/// Bytes that stay in the host. As the type of an input field, it makes that field secret.
#[derive(Debug)]
pub struct Secret(pub(crate) host::Value);

impl Input for Secret {
    const SCHEMA: Schema = Schema::Keywords(r#""type":"string","x-kubehost-secret":true"#);

    fn decode(marker: Value) -> Result<Self> {
        Ok(Self(host::from_input(
            marker["$secret"].as_str().unwrap_or_default(),
            "",
        )?))
    }
}

/// A secret input that the plugin only has to keep out of sight.
#[derive(Debug)]
pub struct Unused;

impl Input for Unused {
    const SCHEMA: Schema = Secret::SCHEMA;
    const OPTIONAL: bool = true;

    fn decode(_: Value) -> Result<Self> {
        Ok(Self)
    }
}

impl Secret {
    /// One key of an existing Secret, if it is there.
    #[track_caller]
    pub fn from_key(secret: &Ref, key: &str) -> Result<Option<Self>> {
        Ok(host::from_key(secret.namespace.as_deref(), &secret.name, key, "")?.map(Self))
    }

    /// Random letters and digits. A key that already has a value keeps it.
    #[track_caller]
    pub fn generate(length: usize) -> Result<Self> {
        Ok(Self(host::generate(&options(json!({"length": length})))?))
    }

    /// The plugin's own bytes.
    #[track_caller]
    pub fn from_bytes(bytes: impl AsRef<[u8]>) -> Result<Self> {
        Ok(Self(host::from_bytes(bytes.as_ref(), "")?))
    }

    /// Whether this input was given as "set, and unchanged".
    pub fn is_unchanged(&self) -> bool {
        self.0.is_unchanged()
    }

    /// The bytes themselves, which takes a grant of its own.
    #[track_caller]
    pub fn reveal(&self) -> Result<Vec<u8>> {
        Ok(host::reveal(&self.0, "")?)
    }
}

/// What a write did.
#[derive(Debug)]
#[non_exhaustive]
pub struct Written {
    /// Whether the Secret was absent before.
    pub created: bool,
    /// The Secret without its data and annotations.
    pub secret: Value,
}

fn entries<'a>(data: &[(&str, &'a Secret)]) -> Vec<(String, &'a host::Value)> {
    data.iter()
        .map(|(key, value)| (key.to_string(), &value.0))
        .collect()
}

fn written(host::Written { created, metadata }: host::Written) -> Result<Written> {
    Ok(Written {
        created,
        secret: from_str(&metadata)?,
    })
}

/// Creates a Secret, unless one of that name exists. `template` is the Secret without `data`.
#[track_caller]
pub fn create(template: &Value, data: &[(&str, &Secret)]) -> Result<Written> {
    written(host::create(&template.to_string(), &entries(data), "")?)
}

/// Applies a Secret. `template` is the Secret without `data`.
#[track_caller]
pub fn apply(template: &Value, data: &[(&str, &Secret)]) -> Result<Written> {
    written(host::apply(&template.to_string(), &entries(data), "")?)
}

/// A Secret without its data and annotations, if it exists.
#[track_caller]
pub fn metadata(secret: &Ref) -> Result<Option<Value>> {
    Ok(
        host::metadata(secret.namespace.as_deref(), &secret.name, "")?
            .as_deref()
            .map(from_str)
            .transpose()?,
    )
}

/// Waits until a Secret exists and, if one is given, has this key.
#[track_caller]
pub fn wait(secret: &Ref, key: Option<&str>, timeout: Duration) -> Result<Option<Value>> {
    wait::seen(host::wait(
        secret.namespace.as_deref(),
        &secret.name,
        &options(json!({"key": key, "timeout": millis(timeout)})),
    )?)
}

/// Waits until a Secret is absent.
#[track_caller]
pub fn wait_gone(secret: &Ref, timeout: Duration) -> Result<()> {
    Ok(host::wait(
        secret.namespace.as_deref(),
        &secret.name,
        &options(json!({"gone": true, "timeout": millis(timeout)})),
    )
    .map(drop)?)
}

/// Deletes a Secret, and gives whether it existed.
#[track_caller]
pub fn delete(secret: &Ref) -> Result<bool> {
    Ok(host::delete(secret.namespace.as_deref(), &secret.name, "")?)
}
