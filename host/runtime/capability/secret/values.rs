//! Secret values, as the handles that stand for them.

use std::sync::Arc;

use base64::{Engine, engine::general_purpose::STANDARD};
use secrecy::ExposeSecret;
use serde::Deserialize;
use serde_json::Value;

use super::{
    CallState,
    resolve::{Resolver, invalid},
    source::{SecretValue, Source},
    target,
};
use crate::{
    base::{
        error::{ApiError, CallResult, reason},
        limits::Limit,
    },
    k8s::{
        Request,
        access::{Action, SecretVerb},
    },
};

const ALPHABET: &str = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789";
const LONGEST_GENERATED: usize = 4096;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct GenerateOptions {
    length: Option<usize>,
    alphabet: Option<String>,
}

/// One key of a Secret that the server sent.
pub(super) fn stored(secret: &Value, key: &str) -> Option<Vec<u8>> {
    STANDARD.decode(secret["data"][key].as_str()?).ok()
}

pub(super) fn of_handle(call: &CallState, handle: u32) -> CallResult<SecretValue> {
    call.handles
        .get(handle)
        .cloned()
        .ok_or_else(|| invalid("no such secret value"))
}

/// Fails unless the values that are held, and this many bytes more, are within the limit.
pub(super) fn check_room(call: &CallState, more: usize) -> CallResult<()> {
    let held: usize = call
        .handles
        .all::<SecretValue>()
        .map(|value| value.size())
        .sum();
    Ok(call.limits().check(Limit::ValueSize, held + more)?)
}

/// Gives the handle.
pub(super) fn hold(call: &mut CallState, source: Source) -> CallResult<u32> {
    check_room(call, source.size())?;
    Ok(call.handles.insert(Arc::new(source)))
}

/// Has these bytes masked from now on.
fn masked<T: From<Vec<u8>>>(call: &CallState, bytes: Vec<u8>) -> T {
    call.gate().context().reporter.redactor.learn(&bytes);
    bytes.into()
}

pub(super) fn is_unchanged(call: &CallState, handle: u32) -> bool {
    of_handle(call, handle)
        .is_ok_and(|value| matches!(*value, Source::Keepable { input: Some(_), .. }))
}

pub(super) fn is_certificate(call: &CallState, handle: u32) -> bool {
    of_handle(call, handle).is_ok_and(|value| matches!(*value, Source::Certificate(_)))
}

pub(super) fn from_input(call: &mut CallState, pointer: &str, options: &str) -> CallResult<u32> {
    call.no_options(options)?;
    let Some(secret) = call.run.secrets.get(pointer) else {
        return Err(ApiError::invalid_call(format!("{pointer:?} is not a secret input")).into());
    };
    let source = match secret {
        Some(bytes) => Source::Input {
            pointer: pointer.into(),
            bytes: masked(call, bytes.expose_secret().to_vec()),
        },
        None => Source::Keepable {
            input: Some(pointer.into()),
            state: parking_lot::Mutex::default(),
        },
    };
    hold(call, source)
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
    let found = call.gate().find(request).await?;
    let Some(bytes) = found.and_then(|secret| stored(&secret, key)) else {
        return Ok(None);
    };
    let source = Source::Stored {
        secret: target,
        bytes: masked(call, bytes),
    };
    hold(call, source).map(Some)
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
    hold(call, Source::generated(masked(call, text.into())))
}

pub(super) fn from_bytes(call: &mut CallState, bytes: Vec<u8>, options: &str) -> CallResult<u32> {
    call.no_options(options)?;
    hold(call, Source::Plugin(masked(call, bytes)))
}

pub(super) fn reveal(call: &CallState, handle: u32, options: &str) -> CallResult<Vec<u8>> {
    call.no_options(options)?;
    let value = of_handle(call, handle)?;
    check_reveal(call, &value)?;
    Resolver::new(call, None).bytes(&value, &[])
}

/// Fails unless every part may be revealed.
fn check_reveal(call: &CallState, source: &Source) -> CallResult<()> {
    match source {
        Source::Plugin(_) | Source::Text(_) | Source::Certificate(_) => Ok(()),
        Source::Stored { secret, .. } => call.gate().reveal_secret(secret),
        Source::Input { pointer, .. } => call.gate().reveal_input(pointer),
        Source::Keepable {
            input: Some(pointer),
            ..
        } => {
            call.gate().reveal_input(pointer)?;
            let message = "a secret input is marked as unchanged, but its value is needed";
            Err(ApiError::new(reason::INVALID_INPUT, message).into())
        }
        Source::Keepable { input: None, .. } => Err(invalid(
            "a generated value cannot be revealed; store it, and use from-key",
        )),
        Source::Joined { .. } | Source::PublicKey(_) => {
            for part in source.parts() {
                check_reveal(call, part)?;
            }
            Ok(())
        }
    }
}
