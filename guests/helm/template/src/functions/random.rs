//! Random values. All of them follow from the environment's seed.

use chacha20::{ChaCha20Rng, rand_core::Rng};
use data_encoding::{BASE64, HEXLOWER};

use super::text::length;
use crate::{Result, Value, fail, limits::TEXT_SIZE};

functions! {
    "randAlphaNum"[engine](count: i64) => text(&mut engine.random, count, u8::is_ascii_alphanumeric)?;
    "randAlpha"[engine](count: i64) => text(&mut engine.random, count, u8::is_ascii_alphabetic)?;
    "randNumeric"[engine](count: i64) => text(&mut engine.random, count, u8::is_ascii_digit)?;
    "randAscii"[engine](count: i64) =>
        text(&mut engine.random, count, |byte| (b' '..=b'~').contains(byte))?;
    "randBytes"[engine](count: i64) => BASE64.encode(&text(&mut engine.random, count, |_| true)?);
    "randInt"[engine](least: i64, bound: i64) => Value::int(between(&mut engine.random, least, bound)?);
    "shuffle"[engine](text: Text) => shuffle(&mut engine.random, &text);
    "uuidv4"[engine]() => uuid(bytes(&mut engine.random));
}

pub(super) fn bytes<const N: usize>(random: &mut ChaCha20Rng) -> [u8; N] {
    let mut bytes = [0; N];
    random.fill_bytes(&mut bytes);
    bytes
}

/// Throws away the draws that would favour small numbers.
fn below(random: &mut ChaCha20Rng, bound: u64) -> u64 {
    let fair = u64::MAX - u64::MAX % bound;
    loop {
        let draw = random.next_u64();
        if draw < fair {
            return draw % bound;
        }
    }
}

fn between(random: &mut ChaCha20Rng, least: i64, bound: i64) -> Result<i64> {
    if bound <= least {
        fail!("the upper bound must be above the lower");
    }
    Ok(least.wrapping_add_unsigned(below(random, bound.abs_diff(least))))
}

fn text(random: &mut ChaCha20Rng, count: i64, is_allowed: fn(&u8) -> bool) -> Result<Vec<u8>> {
    TEXT_SIZE.check(length(count))?;
    let alphabet: Vec<u8> = (0..=u8::MAX).filter(is_allowed).collect();
    let draw = |_| alphabet[below(random, alphabet.len() as u64) as usize];
    Ok((0..count).map(draw).collect())
}

fn shuffle(random: &mut ChaCha20Rng, text: &str) -> String {
    let mut characters: Vec<char> = text.chars().collect();
    for last in (1..characters.len()).rev() {
        characters.swap(last, below(random, last as u64 + 1) as usize);
    }
    characters.into_iter().collect()
}

fn uuid(mut bytes: [u8; 16]) -> String {
    bytes[6] = bytes[6] & 0x0f | 0x40;
    bytes[8] = bytes[8] & 0x3f | 0x80;
    let groups = [0..4, 4..6, 6..8, 8..10, 10..16];
    groups.map(|group| HEXLOWER.encode(&bytes[group])).join("-")
}
