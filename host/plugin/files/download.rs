//! Files at a URL.

use reqwest::Url;

use super::{Fetch, Tree};
use crate::base::{
    error::{Error, Result, root_cause},
    limits::Limit,
    net::{self, Reach, shown},
};

impl Fetch {
    pub(super) async fn download_tree(&self, source: &str) -> Result<Tree> {
        // The parser's message does not quote the URL.
        let url = Url::parse(source).map_err(|error| Error::usage("bad URL").because(error))?;
        let contents = self.download(&url).await?;
        let name = url.path().rsplit('/').next().unwrap_or_default();
        let name = if name.is_empty() { "download" } else { name };
        let mut tree = self.tree_of_file(name, contents)?;
        let place = shown(&url);
        tree.repository = place.strip_suffix(name).unwrap_or(&place).into();
        Ok(tree)
    }

    /// A user and password in the URL are sent as basic authentication.
    pub async fn download(&self, url: &Url) -> Result<Vec<u8>> {
        let failed = |cause: String| Error::failed(format!("cannot fetch {}: {cause}", shown(url)));
        let broken = |error: reqwest::Error| {
            Reach::refusal_in(&error).unwrap_or_else(|| failed(root_cause(&error.without_url())))
        };
        self.reach.check(&shown(url))?;
        let client = net::http_client_with(&self.authorities, |builder| {
            // A Referer would carry the query, which may hold a token.
            builder.redirect(self.reach.redirects(None)).referer(false)
        })?;
        let mut response = client.get(url.clone()).send().await.map_err(broken)?;
        if !response.status().is_success() {
            return Err(failed(format!("the server answers {}", response.status())));
        }
        let announced = response.content_length().unwrap_or_default();
        let announced = usize::try_from(announced).unwrap_or(usize::MAX);
        self.limits.check(Limit::FileBytes, announced)?;
        let mut body = Vec::new();
        while let Some(chunk) = response.chunk().await.map_err(broken)? {
            self.limits
                .check(Limit::FileBytes, body.len() + chunk.len())?;
            self.meter.add(chunk.len())?;
            body.extend_from_slice(&chunk);
        }
        if is_web_page(&body) {
            return Err(Error::usage(format!("{} is a web page", shown(url)))
                .hint("give the address of the raw file"));
        }
        Ok(body)
    }
}

/// Servers give all sorts of content types to YAML, so only the text itself tells.
fn is_web_page(body: &[u8]) -> bool {
    let start = body.trim_ascii_start().get(..14).unwrap_or_default();
    start.eq_ignore_ascii_case(b"<!doctype html")
}
