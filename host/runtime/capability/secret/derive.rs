//! The `derive` interface: values that are made of others. It lies here, as their data does.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{
    CallState,
    certificate::{self, Algorithm, Profile},
    encoding::Encoding,
    resolve::invalid,
    source::{Authority, Certificate, Source},
    values::{hold, of_handle},
};
use crate::base::error::CallResult;

const MOST_PIECES: usize = 256;

/// A recording does not hold the text, which goes into a Secret.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) enum Part {
    Text(#[serde(skip)] String),
    Handle(u32),
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct JoinOptions {
    encoding: Option<Encoding>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct KeyOptions {
    #[serde(default)]
    algorithm: Algorithm,
}

fn check_pieces(pieces: usize) -> CallResult<()> {
    if pieces > MOST_PIECES {
        return Err(invalid("a value may be made of 256 pieces"));
    }
    Ok(())
}

fn hold_derived(call: &mut CallState, source: Source) -> CallResult<u32> {
    check_pieces(source.pieces() - 1)?;
    hold(call, source)
}

pub(super) fn join(call: &mut CallState, given: Vec<Part>, options: &str) -> CallResult<u32> {
    let JoinOptions { encoding } = call.options(options)?;
    check_pieces(given.len())?;
    let mut parts = Vec::new();
    for part in given {
        parts.push(match part {
            Part::Text(text) => Arc::new(Source::Text(text)),
            Part::Handle(handle) => of_handle(call, handle)?,
        });
    }
    hold_derived(call, Source::Joined { parts, encoding })
}

pub(super) fn private_key(call: &mut CallState, options: &str) -> CallResult<u32> {
    let KeyOptions { algorithm } = call.options(options)?;
    let pem = certificate::private_key(algorithm).map_err(invalid)?;
    // Its first and last lines are those of any key.
    for line in pem.lines().filter(|line| !line.starts_with('-')) {
        call.gate()
            .context()
            .reporter
            .redactor
            .learn(line.as_bytes());
    }
    hold(call, Source::generated(pem.into()))
}

pub(super) fn public_key(call: &mut CallState, key: u32, options: &str) -> CallResult<u32> {
    call.no_options(options)?;
    hold_derived(call, Source::PublicKey(of_handle(call, key)?))
}

pub(super) fn certificate(
    call: &mut CallState,
    key: u32,
    issuer: Option<(u32, u32)>,
    options: &str,
) -> CallResult<u32> {
    let profile: Profile = call.options(options)?;
    profile.check().map_err(invalid)?;
    let issuer = match issuer {
        Some((certificate, key)) => Some(Authority {
            certificate: of_handle(call, certificate)?,
            key: of_handle(call, key)?,
        }),
        None => None,
    };
    let wanted = Certificate {
        profile,
        key: of_handle(call, key)?,
        issuer,
        issued: parking_lot::Mutex::default(),
    };
    hold_derived(call, Source::Certificate(wanted))
}
