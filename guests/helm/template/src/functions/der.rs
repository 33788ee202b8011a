//! Shorthands for the DER and PEM that keys and certificates are written in.

use data_encoding::BASE64;
use yasna::{DERWriter, Tag, models::ObjectIdentifier};

use super::encoding;

pub(super) fn der(write: impl FnOnce(DERWriter)) -> Vec<u8> {
    yasna::construct_der(write)
}

/// Each part is DER already.
pub(super) fn sequence(parts: &[Vec<u8>]) -> Vec<u8> {
    der(|out| out.write_sequence(|inner| inner.next().write_der(&parts.concat())))
}

pub(super) fn explicit(tag: u64, inner: &[u8]) -> Vec<u8> {
    der(|out| out.write_tagged(Tag::context(tag), |it| it.write_der(inner)))
}

pub(super) fn implicit_octets(tag: u64, bytes: &[u8]) -> Vec<u8> {
    der(|out| out.write_tagged_implicit(Tag::context(tag), |it| it.write_bytes(bytes)))
}

pub(super) fn oid(numbers: &[u64]) -> Vec<u8> {
    der(|out| out.write_oid(&ObjectIdentifier::from_slice(numbers)))
}

pub(super) fn bits(bytes: &[u8]) -> Vec<u8> {
    der(|out| out.write_bitvec_bytes(bytes, bytes.len() * 8))
}

/// The parts of a sequence, each as DER.
pub(super) fn elements(sequence: &[u8]) -> Option<Vec<Vec<u8>>> {
    yasna::parse_der(sequence, |it| {
        it.collect_sequence_of(|part| part.read_der())
    })
    .ok()
}

pub(super) fn octets(der: &[u8]) -> Option<Vec<u8>> {
    yasna::parse_der(der, |it| it.read_bytes()).ok()
}

pub(super) fn to_pem(label: &str, der: &[u8]) -> String {
    let lines: Vec<String> = der.chunks(48).map(|line| BASE64.encode(line)).collect();
    let body = lines.join("\n");
    format!("-----BEGIN {label}-----\n{body}\n-----END {label}-----\n")
}

/// The label and the content of the first block.
pub(super) fn from_pem(text: &[u8]) -> Option<(String, Vec<u8>)> {
    let (_, block) = str::from_utf8(text).ok()?.split_once("-----BEGIN ")?;
    let (label, rest) = block.split_once("-----")?;
    let (body, _) = rest.split_once("-----END ")?;
    let body: String = body.split_whitespace().collect();
    let der = encoding::decode(&BASE64, body.as_bytes()).ok()?;
    Some((label.into(), der))
}
