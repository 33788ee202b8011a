//! The name of a new custom resource. It looks generated but follows from the id, so the server
//! refuses a second create however late the first one lands, and whichever run sent it.

pub const PREFIX: &str = "vm-";
/// The characters that Kubernetes uses for generated names.
const ALPHABET: &[u8] = b"bcdfghjklmnpqrstvwxz2456789";
const SUFFIX_LENGTH: usize = 5;

/// The name to try after `taken` earlier ones turned out to be other ids'.
pub fn candidate(id: &str, taken: u8) -> String {
    // FNV-1a, as the standard library's hash may change from one release to the next.
    let mut hash: u64 = 0xcbf2_9ce4_8422_2325;
    for byte in std::iter::once(taken).chain(id.bytes()) {
        hash = (hash ^ u64::from(byte)).wrapping_mul(0x0100_0000_01b3);
    }
    let base = ALPHABET.len() as u64;
    let mut name = String::from(PREFIX);
    for _ in 0..SUFFIX_LENGTH {
        name.push(char::from(ALPHABET[(hash % base) as usize]));
        hash /= base;
    }
    name
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::candidate;

    #[test]
    fn similar_ids_and_later_candidates_get_different_names() {
        let mut names = BTreeSet::new();
        for index in 0..100 {
            names.extend([0, 1].map(|taken| candidate(&format!("web-{index}"), taken)));
        }
        assert_eq!(names.len(), 200);
    }
}
