//! Classic chart repositories: an `index.yaml`, and the archives that it lists.

use std::{collections::HashMap, path::Path};

use reqwest::Url;

use super::{
    choose,
    index::{self, Entry},
    settings::{self, Stored},
};
use crate::{
    base::{
        error::{Error, Result},
        format::{digest, yaml},
        net::{self, shown},
        text::clip,
    },
    plugin::{
        files::{Fetch, Tree, is_url},
        registry,
    },
};

/// The repositories that one source needs. Each index is fetched once.
pub(super) struct Repositories<'a> {
    pub fetch: &'a Fetch,
    indexes: HashMap<Url, Vec<u8>>,
}

/// A repository with the user's login for it.
struct Repository {
    /// It ends in `/`, and holds the login.
    base: Url,
    shares_login: bool,
    fetch: Fetch,
}

impl<'a> Repositories<'a> {
    pub fn new(fetch: &'a Fetch) -> Self {
        Self {
            fetch,
            indexes: HashMap::new(),
        }
    }

    fn stored(&self) -> Result<Vec<Stored>> {
        if !self.fetch.reads_helm_settings {
            return Ok(Vec::new());
        }
        settings::read()
    }

    /// The address that Helm has stored under this name.
    pub fn address_of(&self, name: &str) -> Result<Option<String>> {
        let found = self.stored()?.into_iter().find(|one| one.name == name);
        Ok(found.map(|one| one.url))
    }

    /// Reads `REPOSITORY/CHART` as an address and a name, unless it is a path that exists.
    pub fn split_known<'s>(&self, source: &'s str) -> Result<Option<(String, &'s str)>> {
        match source.split_once('/') {
            Some((repository, chart)) if !chart.contains('/') && !Path::new(source).exists() => {
                Ok(self.address_of(repository)?.map(|address| (address, chart)))
            }
            _ => Ok(None),
        }
    }

    /// `address` is that of a classic repository, or `oci://` and a path in a registry.
    pub async fn chart(
        &mut self,
        address: &str,
        name: &str,
        version: Option<&str>,
    ) -> Result<Tree> {
        let address = address.trim_end_matches('/');
        if address.starts_with(registry::SCHEME) {
            return self.fetch.pull(&format!("{address}/{name}"), version).await;
        }
        let repository = self.open(address)?;
        let index_url = repository.join("index.yaml")?;
        let place = shown(&index_url);
        if !self.indexes.contains_key(&index_url) {
            let index = repository.fetch.download(&index_url).await?;
            self.indexes.insert(index_url.clone(), index);
        }
        let entries = index::entries(&self.indexes[&index_url], name);
        let entries = entries.map_err(|error| error.within(&place))?;
        let offered: Vec<String> = entries.iter().map(|entry| entry.version.clone()).collect();
        let chosen = choose(&offered, version);
        let chosen = chosen.map_err(|error| error.within(format_args!("{name} in {place}")))?;
        let mut tree = repository.archive(name, &entries[chosen]).await?;
        if !tree.is_chart() {
            return Err(Error::failed(format!(
                "what {place} lists as {name} is no chart"
            )));
        }
        tree.repository = shown(&repository.base);
        Ok(tree)
    }

    fn open(&self, address: &str) -> Result<Repository> {
        // The address is not quoted, as it may hold a password.
        let Some(mut base) = Url::parse(address).ok().filter(|_| is_url(address)) else {
            return Err(Error::usage(
                "a repository's address starts with https://, http:// or oci://",
            ));
        };
        base.set_path(&format!("{}/", base.path().trim_end_matches('/')));
        let mut repository = Repository {
            base,
            shares_login: false,
            fetch: self.fetch.clone(),
        };
        let is_it = |stored: &Stored| stored.url.trim_end_matches('/') == address;
        let Some(stored) = self.stored()?.into_iter().find(is_it) else {
            return Ok(repository);
        };
        if !stored.username.is_empty() {
            // A URL takes `%` for the start of an escape.
            let escaped = |text: &str| text.replace('%', "%25");
            log_in(
                &mut repository.base,
                &escaped(&stored.username),
                Some(&escaped(&stored.password)),
            );
            repository.shares_login = stored.pass_credentials_all;
        }
        if !stored.ca_file.as_os_str().is_empty() {
            let authorities = net::certificates(&yaml::read_file(&stored.ca_file)?);
            let authorities = authorities.map_err(|it| it.within(stored.ca_file.display()))?;
            repository.fetch.authorities.extend(authorities);
        }
        Ok(repository)
    }
}

fn log_in(url: &mut Url, user: &str, password: Option<&str>) {
    // Only a URL without a host refuses these, and a download of that fails anyway.
    let _ = url
        .set_username(user)
        .and_then(|()| url.set_password(password));
}

impl Repository {
    /// Only the repository's own host gets its login and its query, which may hold a token.
    fn join(&self, link: &str) -> Result<Url> {
        let Some(mut url) = self.base.join(link).ok().filter(|url| is_url(url.as_str())) else {
            return Err(Error::failed(
                "the index gives an address that is no web address",
            ));
        };
        let is_own = url.origin() == self.base.origin();
        if (is_own || self.shares_login) && url.username().is_empty() {
            log_in(&mut url, self.base.username(), self.base.password());
        }
        if is_own && url.query().is_none() {
            url.set_query(self.base.query());
        }
        Ok(url)
    }

    async fn archive(&self, name: &str, entry: &Entry) -> Result<Tree> {
        let title = format!("{name} {}", clip(&entry.version, 60));
        let Some(link) = entry.urls.first() else {
            return Err(Error::failed(format!(
                "the index has no address for {title}"
            )));
        };
        if link.starts_with(registry::SCHEME) {
            return self.fetch.pull(link, None).await;
        }
        let url = self.join(link)?;
        let archive = self.fetch.download(&url).await?;
        let promised = entry.digest.trim_start_matches("sha256:");
        if promised.len() == 64 && !promised.eq_ignore_ascii_case(&digest::hex(&archive)) {
            let message = format!("{} does not match the digest in its index", shown(&url));
            return Err(
                Error::denied(message).hint("it is corrupt or altered, or the index is old")
            );
        }
        self.fetch.tree_of_file(&title, archive)
    }
}
