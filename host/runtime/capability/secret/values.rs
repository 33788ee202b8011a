//! Secret values, as the handles that stand for them.

use base64::{Engine, engine::general_purpose::STANDARD};
use secrecy::{ExposeSecret, SecretSlice};
use serde::Deserialize;
use serde_json::Value;

use super::{CallState, target};
use crate::{
    base::{
        error::{ApiError, CallResult, reason},
        limits::Limit,
    },
    k8s::{
        Request, Target,
        access::{Action, SecretVerb},
    },
};

const ALPHABET: &str = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789";
const LONGEST_GENERATED: usize = 4096;

/// What a handle stands for.
pub(super) struct SecretValue {
    /// `None` for "whatever the Secret holds now".
    pub bytes: Option<SecretSlice<u8>>,
    pub origin: Origin,
}

#[derive(PartialEq)]
pub(super) enum Origin {
    /// With its JSON pointer.
    Input(String),
    Stored(Target),
    Generated,
    Plugin,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct GenerateOptions {
    length: Option<usize>,
    alphabet: Option<String>,
}

impl SecretValue {
    pub fn expose(&self) -> Option<&[u8]> {
        self.bytes.as_ref().map(ExposeSecret::expose_secret)
    }

    /// Whether writing it keeps a value that the Secret already has.
    pub fn yields_to_stored(&self) -> bool {
        self.origin == Origin::Generated || self.bytes.is_none()
    }
}

/// One key of a Secret that the server sent.
pub(super) fn stored(secret: &Value, key: &str) -> Option<Vec<u8>> {
    STANDARD.decode(secret["data"][key].as_str()?).ok()
}

pub(super) fn of_handle(call: &CallState, handle: u32) -> CallResult<&SecretValue> {
    call.handles
        .get(handle)
        .ok_or_else(|| ApiError::invalid_call("no such secret value").into())
}

fn hold(call: &mut CallState, bytes: Option<Vec<u8>>, origin: Origin) -> CallResult<u32> {
    let held: usize = call
        .handles
        .all()
        .filter_map(SecretValue::expose)
        .map(<[u8]>::len)
        .sum();
    call.limits()
        .check(Limit::ValueSize, held + bytes.as_ref().map_or(0, Vec::len))?;
    if let Some(bytes) = &bytes {
        call.gate().context().reporter.redactor.learn(bytes);
    }
    Ok(call.handles.insert(SecretValue {
        bytes: bytes.map(Into::into),
        origin,
    }))
}

pub(super) fn is_unchanged(call: &CallState, handle: u32) -> bool {
    of_handle(call, handle)
        .is_ok_and(|value| value.bytes.is_none() && matches!(value.origin, Origin::Input(_)))
}

pub(super) fn from_input(call: &mut CallState, pointer: &str, options: &str) -> CallResult<u32> {
    call.no_options(options)?;
    let Some(secret) = call.run.secrets.get(pointer) else {
        return Err(ApiError::invalid_call(format!("{pointer:?} is not a secret input")).into());
    };
    let bytes = secret.as_ref().map(|bytes| bytes.expose_secret().to_vec());
    hold(call, bytes, Origin::Input(pointer.into()))
}

pub(super) async fn from_key(
    call: &mut CallState,
    namespace: Option<String>,
    name: &str,
    key: &str,
    options: &str,
) -> CallResult<Option<u32>> {
    call.no_options(options)?;
    let target = target(call, namespace, name);
    let request = Request::get(target.clone()).under(Action::Secret(SecretVerb::Use));
    match call
        .gate()
        .find(request)
        .await?
        .and_then(|secret| stored(&secret, key))
    {
        Some(bytes) => hold(call, Some(bytes), Origin::Stored(target)).map(Some),
        None => Ok(None),
    }
}

pub(super) fn generate(call: &mut CallState, options: &str) -> CallResult<u32> {
    let options: GenerateOptions = call.options(options)?;
    let length = options.length.unwrap_or(32);
    let alphabet: Vec<char> = options
        .alphabet
        .as_deref()
        .unwrap_or(ALPHABET)
        .chars()
        .collect();
    if !(1..=LONGEST_GENERATED).contains(&length) || alphabet.len() < 2 {
        let message = format!(
            "length must be 1 to {LONGEST_GENERATED}, and alphabet needs two characters or more"
        );
        return Err(ApiError::invalid_call(message).into());
    }
    let text: String = (0..length)
        .map(|_| alphabet[rand::random_range(0..alphabet.len())])
        .collect();
    hold(call, Some(text.into()), Origin::Generated)
}

pub(super) fn from_bytes(call: &mut CallState, bytes: Vec<u8>, options: &str) -> CallResult<u32> {
    call.no_options(options)?;
    hold(call, Some(bytes), Origin::Plugin)
}

pub(super) fn reveal(call: &CallState, handle: u32, options: &str) -> CallResult<Vec<u8>> {
    call.no_options(options)?;
    let value = of_handle(call, handle)?;
    match &value.origin {
        Origin::Plugin => {}
        Origin::Stored(secret) => call.gate().reveal_secret(secret)?,
        Origin::Input(pointer) => call.gate().reveal_input(pointer)?,
        Origin::Generated => {
            let message = "a generated value cannot be revealed; store it, and use from-key";
            return Err(ApiError::invalid_call(message).into());
        }
    }
    let Some(bytes) = value.expose() else {
        let message = "a secret input is marked as unchanged, but its value is needed";
        return Err(ApiError::new(reason::INVALID_INPUT, message).into());
    };
    Ok(bytes.to_vec())
}
