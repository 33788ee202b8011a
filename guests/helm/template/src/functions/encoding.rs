//! Base 64 and 32, and Sprig's JSON.

use data_encoding::{BASE32, BASE64, Encoding};

use crate::{Result, Str, Value, json, limits::TEXT_SIZE};

functions! {
    "b64enc"(bytes: &Str) => encode(&BASE64, bytes)?;
    "b32enc"(bytes: &Str) => encode(&BASE32, bytes)?;
    "b64dec"(text: &Str) => decode_or_complain(&BASE64, "base64", text);
    "b32dec"(text: &Str) => decode_or_complain(&BASE32, "base32", text);

    "toJson" | "mustToJson"(value: &Value) => json::write(value, json::Style::Compact)?;
    "toPrettyJson" | "mustToPrettyJson"(value: &Value) => json::write(value, json::Style::Indented)?;
    "toRawJson" | "mustToRawJson"(value: &Value) => json::write(value, json::Style::Raw)?;
    "mustFromJson"(text: &Str) => json::read(text)?;
}

fn encode(encoding: &Encoding, bytes: &[u8]) -> Result<String> {
    TEXT_SIZE.check(encoding.encode_len(bytes.len()))?;
    Ok(encoding.encode(bytes))
}

/// Go passes over line ends and spare bits. An error is the position at which the text goes wrong.
pub(super) fn decode(encoding: &Encoding, text: &[u8]) -> Result<Vec<u8>, usize> {
    let mut lenient = encoding.specification();
    lenient.check_trailing_bits = false;
    lenient.ignore.push_str("\r\n");
    let is_foreign =
        |byte: &u8| !lenient.symbols.as_bytes().contains(byte) && !b"=\r\n".contains(byte);
    let decoder = lenient.encoding().unwrap_or_else(|_| encoding.clone());
    let decoded = decoder.decode(text);
    decoded.map_err(|error| text.iter().position(is_foreign).unwrap_or(error.position))
}

/// Sprig gives the complaint as the result.
fn decode_or_complain(encoding: &Encoding, name: &str, text: &[u8]) -> Vec<u8> {
    decode(encoding, text)
        .unwrap_or_else(|at| format!("illegal {name} data at input byte {at}").into_bytes())
}
