//! The ways in which the parts of a joined value can be encoded.

use base64::{Engine, engine::general_purpose::STANDARD};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_encode};
use serde::Deserialize;

/// All that may stand for itself in any part of a URL.
const RESERVED: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'-')
    .remove(b'.')
    .remove(b'_')
    .remove(b'~');
const BCRYPT_COST: u32 = 10;
const BCRYPT_LENGTH: usize = 60;
const LONGEST_PASSWORD: usize = 72;

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Encoding {
    Url,
    Base64,
    Htpasswd,
}

impl Encoding {
    /// `stored` is what the Secret has under the key that this goes into. An error quotes nothing.
    pub fn encode(self, parts: &[Vec<u8>], stored: &[u8]) -> Result<Vec<u8>, &'static str> {
        let text = match (self, parts) {
            (Self::Url, _) => percent_encode(&parts.concat(), RESERVED).to_string(),
            (Self::Base64, _) => STANDARD.encode(parts.concat()),
            (Self::Htpasswd, [user, password]) => htpasswd(user, password, stored)?,
            (Self::Htpasswd, _) => return Err("htpasswd takes two parts: a user and a password"),
        };
        Ok(text.into())
    }
}

fn htpasswd(user: &[u8], password: &[u8], stored: &[u8]) -> Result<String, &'static str> {
    let user = str::from_utf8(user).unwrap_or_default();
    if user.is_empty() || user.contains([':', '\n', '\r']) {
        return Err("an htpasswd user is text on one line, without a colon");
    }
    if password.len() > LONGEST_PASSWORD {
        return Err("an htpasswd password may have 72 bytes");
    }
    // A new salt would make every write a change.
    let salt = stored_salt(user, stored).unwrap_or_else(rand::random);
    let hash = bcrypt::hash_with_salt(password, BCRYPT_COST, salt)
        .map_err(|_| "the password cannot be hashed")?;
    Ok(format!(
        "{user}:{}",
        hash.format_for_version(bcrypt::Version::TwoY)
    ))
}

fn stored_salt(user: &str, stored: &[u8]) -> Option<[u8; 16]> {
    let stored = str::from_utf8(stored).ok()?;
    let start = format!("{user}:$2");
    let mut places: Vec<usize> = stored.match_indices(&start).map(|(at, _)| at).collect();
    // The user `admin` must not take the salt of `sysadmin`.
    places.sort_by_key(|at| *at > 0 && !stored[..*at].ends_with('\n'));
    let hash = stored[places.first()? + user.len() + 1..].get(..BCRYPT_LENGTH)?;
    Some(hash.parse::<bcrypt::HashParts>().ok()?.get_salt_raw())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn line(password: &str, stored: &str) -> String {
        htpasswd(b"admin", password.as_bytes(), stored.as_bytes()).unwrap()
    }

    #[test]
    fn url_encoding_leaves_no_delimiter() {
        let encoded = Encoding::Url.encode(&["a-b:/@?# %é".into()], &[]).unwrap();
        assert_eq!(encoded, b"a-b%3A%2F%40%3F%23%20%25%C3%A9");
    }

    #[test]
    fn htpasswd_line_is_the_same_for_the_same_password() {
        let first = line("one", "");
        assert!(bcrypt::verify("one", first.strip_prefix("admin:").unwrap()).unwrap());
        assert_eq!(
            line("one", &format!("sys{}\n{first}\n", line("two", ""))),
            first
        );
    }

    #[test]
    fn htpasswd_line_follows_a_new_password() {
        let changed = line("two", &line("one", ""));
        assert!(bcrypt::verify("two", changed.strip_prefix("admin:").unwrap()).unwrap());
    }

    #[test]
    fn password_that_bcrypt_would_cut_is_refused() {
        assert!(htpasswd(b"admin", &[b'x'; 73], &[]).is_err());
    }
}
