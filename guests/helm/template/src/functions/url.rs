//! URLs, split as Go splits them. Unlike a browser's parser, it normalises nothing.

use crate::{Error, Map, Result, fail, value::lossy};

functions! {
    "urlParse"(url: Text) => parse(&url).ok_or_else(|| Error::new("unable to parse the URL"))?;
    "urlJoin"(parts: Map) => join(&parts)?;
}

/// What each part may hold unescaped, beside letters, digits and `-_.~`.
const IN_USER: &str = "$&+,;=";
const IN_HOST: &str = "!$&'()*+,;=:[]<>\"";
const IN_PATH: &str = "$&+,/:;=@";
const IN_FRAGMENT: &str = "$&+,/:;=?@!()*";

fn is_allowed(byte: u8, also: &str) -> bool {
    byte.is_ascii_alphanumeric() || b"-_.~".contains(&byte) || also.as_bytes().contains(&byte)
}

fn escape(text: &[u8], allowed: &str) -> String {
    let mut out = String::with_capacity(text.len());
    for &byte in text {
        if is_allowed(byte, allowed) {
            out.push(byte.into());
        } else {
            out.push_str(&format!("%{byte:02X}"));
        }
    }
    out
}

pub(super) fn escape_query(text: &[u8]) -> String {
    escape(text, " ").replace(' ', "+")
}

fn unescape(text: &str) -> Option<Vec<u8>> {
    let mut parts = text.split('%');
    let mut out = Vec::from(parts.next()?);
    for part in parts {
        let (code, rest) = part.split_at_checked(2)?;
        out.extend(
            data_encoding::HEXLOWER_PERMISSIVE
                .decode(code.as_bytes())
                .ok()?,
        );
        out.extend(rest.bytes());
    }
    Some(out)
}

fn split_scheme(url: &str) -> Option<(&str, &str)> {
    let is_in_scheme = |it: char| it.is_ascii_alphanumeric() || "+-.".contains(it);
    match url.split_once(':') {
        Some(("", _)) => None,
        Some((scheme, rest))
            if scheme.starts_with(|it: char| it.is_ascii_alphabetic())
                && scheme.chars().all(is_in_scheme) =>
        {
            Some((scheme, rest))
        }
        _ => Some(("", url)),
    }
}

/// `name` or `name:password`, escaped anew.
fn user_info(text: &str) -> Option<String> {
    if !text.bytes().all(|byte| is_allowed(byte, ":!$&'()*+,;=%@")) {
        return None;
    }
    let parts = text
        .splitn(2, ':')
        .map(|part| Some(escape(&unescape(part)?, IN_USER)));
    Some(parts.collect::<Option<Vec<String>>>()?.join(":"))
}

/// The host without its port or brackets.
fn host_name(host: &str) -> Option<&str> {
    let is_foreign = |byte: u8| byte.is_ascii() && byte != b'%' && !is_allowed(byte, IN_HOST);
    let (name, port) = match host.strip_prefix('[') {
        Some(bracketed) => bracketed.rsplit_once(']')?,
        None => host.split_at(host.rfind(':').unwrap_or(host.len())),
    };
    let digits = if port.is_empty() {
        port
    } else {
        port.strip_prefix(':')?
    };
    let is_valid =
        digits.bytes().all(|byte| byte.is_ascii_digit()) && !host.bytes().any(is_foreign);
    is_valid.then_some(name)
}

fn parse(url: &str) -> Option<Map> {
    let (url, fragment) = url.split_once('#').unwrap_or((url, ""));
    if url.bytes().any(|byte| byte.is_ascii_control()) {
        return None;
    }
    let (scheme, rest) = split_scheme(url)?;
    let (mut path, query) = rest.split_once('?').unwrap_or((rest, ""));
    let mut opaque = "";
    let mut authority = "";
    if !path.starts_with('/') && !scheme.is_empty() {
        opaque = std::mem::take(&mut path);
    } else if path.split('/').next()?.contains(':') {
        return None;
    } else if let Some(after) = path.strip_prefix("//")
        && !(scheme.is_empty() && after.starts_with('/'))
    {
        (authority, path) = after.split_at(after.find('/').unwrap_or(after.len()));
    }
    let (user, host) = authority.rsplit_once('@').unwrap_or(("", authority));
    Some(Map::from_iter([
        ("scheme", scheme.to_ascii_lowercase().into()),
        ("userinfo", user_info(user)?.into()),
        ("host", unescape(host)?.into()),
        ("hostname", unescape(host_name(host)?)?.into()),
        ("path", unescape(path)?.into()),
        ("opaque", opaque.into()),
        ("query", query.into()),
        ("fragment", unescape(fragment)?.into()),
    ]))
}

fn join(parts: &Map) -> Result<String> {
    let part = |name: &str| match parts.get(name) {
        None => Ok(String::new()),
        Some(crate::Value::String(text)) => Ok(lossy(&text).into_owned()),
        Some(other) => fail!(
            "the URL's {name} must be a string, not {}",
            other.type_name()
        ),
    };
    let around = |before: &str, text: String, after: &str| match text.is_empty() {
        true => text,
        false => [before, &text, after].concat(),
    };
    let mut url = around("", part("scheme")?, ":");
    let opaque = part("opaque")?;
    let user = user_info(&part("userinfo")?).ok_or_else(|| Error::new("bad userinfo"))?;
    let authority = around("", user, "@") + &escape(part("host")?.as_bytes(), IN_HOST);
    let path = escape(part("path")?.as_bytes(), IN_PATH);
    if opaque.is_empty() {
        if !authority.is_empty() || (!url.is_empty() && !path.is_empty()) {
            url.push_str("//");
        }
        url.push_str(&authority);
        if !path.is_empty() && !path.starts_with('/') && !part("host")?.is_empty() {
            url.push('/');
        }
        // Otherwise the first segment would read as a scheme.
        if url.is_empty() && path.split('/').next().is_some_and(|it| it.contains(':')) {
            url.push_str("./");
        }
        url.push_str(&path);
    }
    let query = around("?", part("query")?, "");
    let fragment = around("#", escape(part("fragment")?.as_bytes(), IN_FRAGMENT), "");
    Ok([url, opaque, query, fragment].concat())
}
