//! What may stand in a request's path.
//!
//! The API server decodes `%2F` before it routes, so escaping cannot make a bad name safe: it must
//! be refused.

/// The server sets no bound for RBAC names. This one, once escaped, still fits a URL.
const LONGEST_OBJECT_NAME: usize = 16 << 10;

fn is_dns(text: &str, longest: usize, inner: &[u8]) -> bool {
    let edge = |byte: &u8| byte.is_ascii_lowercase() || byte.is_ascii_digit();
    let bytes = text.as_bytes();
    bytes.len() <= longest
        && bytes.first().is_some_and(edge)
        && bytes.last().is_some_and(edge)
        && bytes.iter().all(|byte| edge(byte) || inner.contains(byte))
}

/// A namespace, an API version or a plural.
pub(crate) fn is_dns_label(text: &str) -> bool {
    is_dns(text, 63, b"-")
}

pub(crate) fn is_dns_subdomain(text: &str) -> bool {
    text.len() <= 253 && text.split('.').all(|part| is_dns(part, 253, b"-"))
}

/// The loosest rule that any kind has: RBAC names may hold upper case, `:`, `?`, spaces and more.
pub(crate) fn is_object_name(text: &str) -> bool {
    !matches!(text, "" | "." | "..")
        && text.len() <= LONGEST_OBJECT_NAME
        && !text
            .chars()
            .any(|character| matches!(character, '/' | '%') || character.is_control())
}

/// Only RBAC objects and signing requests may have a `?`, or more than 253 bytes, in their names.
pub(crate) fn is_object_name_in(group: &str, text: &str) -> bool {
    let is_lenient = matches!(group, "rbac.authorization.k8s.io" | "certificates.k8s.io");
    is_object_name(text) && (is_lenient || (text.len() <= 253 && !text.contains('?')))
}

pub(crate) fn is_kind(text: &str) -> bool {
    text.len() <= 63
        && text.starts_with(|first: char| first.is_ascii_alphabetic())
        && text
            .bytes()
            .all(|byte| byte.is_ascii_alphanumeric() || byte == b'-')
}

pub(crate) fn is_api_version(text: &str) -> bool {
    match text.split_once('/') {
        Some((group, version)) => is_dns_subdomain(group) && is_dns_label(version),
        None => is_dns_label(text),
    }
}

/// The group of an `apiVersion`: empty for the core group.
pub(crate) fn group_of(api_version: &str) -> &str {
    api_version.split_once('/').map_or("", |(group, _)| group)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_that_rbac_takes_are_taken() {
        for name in ["who?", "system:a b#c&d,*", "É", &"x".repeat(300)] {
            assert!(is_object_name(name), "{name}");
        }
    }

    #[test]
    fn names_that_could_reach_another_path_are_refused() {
        for name in ["", ".", "..", "a/b", "a%2Fb", "a\n"] {
            assert!(!is_object_name(name), "{name:?}");
        }
    }
}
