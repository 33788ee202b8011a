//! Which proxy a server is reached through, by the rules of Go, which kubectl and oras follow.

use std::net::IpAddr;

use http::{Uri, uri::Scheme};
use ipnet::IpNet;

use crate::base::error::{Error, Result};

/// What `HTTPS_PROXY`, `HTTP_PROXY` and `NO_PROXY` say.
pub(crate) struct Proxies {
    https: Option<Uri>,
    http: Option<Uri>,
    exceptions: String,
}

impl Proxies {
    pub fn from_environment() -> Self {
        Self::from_variables(|name| std::env::var(name).ok())
    }

    fn from_variables(read: impl Fn(&str) -> Option<String>) -> Self {
        let variable = |name: &str| {
            let spellings = [read(name), read(&name.to_lowercase())];
            spellings
                .into_iter()
                .flatten()
                .find(|value| !value.trim().is_empty())
        };
        // As in Go, a value that is no URL at all is passed over: it may be meant for other tools.
        let proxy = |name: &str| parse(&variable(name)?).ok();
        Self {
            https: proxy("HTTPS_PROXY"),
            http: proxy("HTTP_PROXY"),
            exceptions: variable("NO_PROXY").unwrap_or_default().to_lowercase(),
        }
    }

    pub fn for_server(&self, server: &Uri) -> Option<&Uri> {
        let is_plain = server.scheme() == Some(&Scheme::HTTP);
        let port = server.port_u16().unwrap_or(if is_plain { 80 } else { 443 });
        let host = server.host()?.trim_matches(['[', ']']).to_lowercase();
        let address = host
            .parse::<IpAddr>()
            .ok()
            .map(|address| address.to_canonical());
        if host == "localhost" || address.is_some_and(|address| address.is_loopback()) {
            return None;
        }
        for exception in self.exceptions.split(',') {
            if covers(exception.trim(), &host, address, port) {
                return None;
            }
        }
        if is_plain {
            self.http.as_ref()
        } else {
            self.https.as_ref()
        }
    }
}

/// Reads a proxy's address. Without a scheme it is an HTTP proxy.
pub(crate) fn parse(text: &str) -> Result<Uri> {
    let text = text.trim();
    let whole = if text.contains("://") {
        text.to_owned()
    } else {
        format!("http://{text}")
    };
    // It is not quoted, as it may hold a password.
    whole
        .parse()
        .map_err(|_| Error::usage("it is not a URL such as http://proxy.example:3128"))
}

/// Whether one entry of `NO_PROXY` covers a server.
fn covers(entry: &str, host: &str, address: Option<IpAddr>, port: u16) -> bool {
    if entry == "*" {
        return true;
    }
    if let Ok(network) = entry.parse::<IpNet>() {
        return address.is_some_and(|address| network.contains(&address));
    }
    let is_bare_address = entry.parse::<IpAddr>().is_ok();
    let name = match entry.rsplit_once(':') {
        Some((name, only)) if !is_bare_address && only.parse() == Ok(port) => name,
        _ => entry,
    };
    if let Ok(listed) = name.trim_matches(['[', ']']).parse::<IpAddr>() {
        return address == Some(listed);
    }
    if name.is_empty() || address.is_some() {
        return false;
    }
    match name.strip_prefix("*.").or(name.strip_prefix('.')) {
        Some(parent) => host.ends_with(&format!(".{parent}")),
        None => host == name || host.ends_with(&format!(".{name}")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn proxy_for(server: &str, variables: &[(&str, &str)]) -> Option<String> {
        let read = |wanted: &str| {
            let found = variables.iter().find(|(name, _)| *name == wanted);
            found.map(|(_, value)| value.to_string())
        };
        let proxies = Proxies::from_variables(read);
        proxies
            .for_server(&server.parse().unwrap())
            .map(Uri::to_string)
    }

    fn is_direct(server: &str, no_proxy: &str) -> bool {
        proxy_for(
            server,
            &[("HTTPS_PROXY", "http://p:1"), ("NO_PROXY", no_proxy)],
        )
        .is_none()
    }

    #[test]
    fn loopback_is_never_proxied() {
        for server in [
            "https://localhost:6443",
            "https://127.0.0.2",
            "https://[::1]:6443",
        ] {
            assert!(is_direct(server, ""), "{server}");
        }
    }

    #[test]
    fn exception_covers_what_it_does_in_go() {
        for (server, no_proxy) in [
            ("https://k.example", "k.example"),
            ("https://api.K.example:6443", "a, K.example,"),
            ("https://api.k.example", ".k.example"),
            ("https://api.k.example", "*.k.example"),
            ("https://k.example", "k.example:443"),
            ("https://k.example", "bad/entry,*"),
            ("https://10.1.2.3", "10.0.0.0/8"),
            ("https://10.1.2.3:6443", "10.1.2.3:6443"),
            ("https://[fd00::1]", "fd00::1"),
            ("https://[fd00::1]:6443", "[fd00::1]:6443"),
        ] {
            assert!(is_direct(server, no_proxy), "{server} {no_proxy}");
        }
    }

    #[test]
    fn exception_covers_no_more_than_in_go() {
        for (server, no_proxy) in [
            ("https://k.example", ","),
            ("https://ok.example", "k.example"),
            ("https://k.example", ".k.example"),
            ("https://k.example:6443", "k.example:443"),
            ("https://10.1.2.3", "2.3,11.0.0.0/8"),
        ] {
            assert!(!is_direct(server, no_proxy), "{server} {no_proxy}");
        }
    }

    #[test]
    fn proxy_may_lack_its_scheme() {
        let found = proxy_for(
            "https://k.example",
            &[("HTTPS_PROXY", ""), ("https_proxy", "p:1")],
        );
        assert_eq!(found.as_deref(), Some("http://p:1/"));
    }

    #[test]
    fn scheme_of_the_server_chooses_the_variable() {
        assert_eq!(
            proxy_for("http://k.example", &[("HTTPS_PROXY", "p:1")]),
            None
        );
        assert!(proxy_for("http://k.example", &[("HTTP_PROXY", "p:1")]).is_some());
    }
}
