//! Reads one chart's entries from a repository's index.
//!
//! An index may run to many megabytes, so no tree is built of it.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_saphyr::granit_parser::{Event, Parser, StrInput};

use crate::base::{
    error::{Error, Result},
    format::yaml,
    text::{clip, nearest},
};

/// One version of a chart.
#[derive(Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub(crate) struct Entry {
    pub version: String,
    /// Each may be relative to the repository.
    pub urls: Vec<String>,
    /// The archive's SHA-256 in hex, if the index has it.
    pub digest: String,
}

#[derive(Default)]
struct Found {
    entries: Option<Vec<Entry>>,
    /// The names of the charts that were passed over.
    others: Vec<String>,
}

/// Fails if the index has no such chart.
pub(crate) fn entries(index: &[u8], chart: &str) -> Result<Vec<Entry>> {
    let text = yaml::decode(index)?;
    let found = match in_json(&text, chart) {
        Some(found) => found,
        None => Reader(Parser::new_from_str(&text)).search(chart)?,
    };
    found.entries.ok_or_else(|| {
        let error = Error::usage(format!("there is no chart {chart:?}"));
        match nearest(chart, found.others.iter().map(String::as_str)) {
            Some(other) => error.hint(format!("did you mean {:?}?", clip(other, 100))),
            None => error,
        }
    })
}

/// `None` if it is not JSON, or not of the usual shape.
fn in_json(text: &str, chart: &str) -> Option<Found> {
    #[derive(Deserialize)]
    struct Index {
        entries: BTreeMap<String, Vec<Entry>>,
    }
    let Index { mut entries } = serde_json::from_str(text).ok()?;
    Some(Found {
        entries: entries.remove(chart),
        others: entries.into_keys().collect(),
    })
}

struct Reader<'a>(Parser<'a, StrInput<'a>>);

fn no_index() -> Error {
    Error::failed("it is no index of charts")
}

impl<'a> Reader<'a> {
    fn next(&mut self) -> Result<Event<'a>> {
        match self.0.next().ok_or_else(no_index)? {
            Ok((event, _)) => Ok(event),
            Err(error) => {
                let line = error.marker().line();
                Err(Error::failed(format!("line {line} is not valid YAML")))
            }
        }
    }

    /// Passes over the node that starts with this event.
    fn skip(&mut self, mut event: Event<'a>) -> Result<()> {
        let mut open = 0;
        loop {
            match event {
                Event::MappingStart { .. } | Event::SequenceStart { .. } => open += 1,
                Event::MappingEnd { .. } | Event::SequenceEnd { .. } => open -= 1,
                _ => {}
            }
            if open <= 0 {
                return Ok(());
            }
            event = self.next()?;
        }
    }

    /// The next key of the open map, with the first event of its value.
    fn field(&mut self) -> Result<Option<(String, Event<'a>)>> {
        match self.next()? {
            Event::MappingEnd { .. } => Ok(None),
            Event::Scalar { value, .. } => Ok(Some((value.into(), self.next()?))),
            _ => Err(no_index()),
        }
    }

    fn search(&mut self, chart: &str) -> Result<Found> {
        while !matches!(self.next()?, Event::MappingStart { .. }) {}
        loop {
            match self.field()?.ok_or_else(no_index)? {
                (key, Event::MappingStart { .. }) if key == "entries" => break,
                (_, value) => self.skip(value)?,
            }
        }
        let mut found = Found::default();
        while let Some((name, value)) = self.field()? {
            if name == chart && matches!(value, Event::SequenceStart { .. }) {
                found.entries = Some(self.versions()?);
                break;
            }
            found.others.push(name);
            self.skip(value)?;
        }
        Ok(found)
    }

    fn versions(&mut self) -> Result<Vec<Entry>> {
        let mut entries = Vec::new();
        loop {
            match self.next()? {
                Event::SequenceEnd { .. } => return Ok(entries),
                Event::MappingStart { .. } => entries.push(self.entry()?),
                other => self.skip(other)?,
            }
        }
    }

    fn entry(&mut self) -> Result<Entry> {
        let mut entry = Entry::default();
        while let Some((key, value)) = self.field()? {
            match (key.as_str(), value) {
                ("version", Event::Scalar { value, .. }) => entry.version = value.into(),
                ("digest", Event::Scalar { value, .. }) => entry.digest = value.into(),
                ("urls", Event::SequenceStart { .. }) => entry.urls = self.texts()?,
                (_, other) => self.skip(other)?,
            }
        }
        Ok(entry)
    }

    fn texts(&mut self) -> Result<Vec<String>> {
        let mut texts = Vec::new();
        loop {
            match self.next()? {
                Event::SequenceEnd { .. } => return Ok(texts),
                Event::Scalar { value, .. } => texts.push(value.into()),
                other => self.skip(other)?,
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const INDEX: &str = "# made by hand
apiVersion: v1
entries:
  proxy:
  - {version: 9.0.0, dependencies: [{name: web, version: 8.0.0}]}
  web:
  - dependencies: [{version: 7.0.0}]
    urls: [web-1.10.tgz]
    version: 1.10
";

    fn web() -> Vec<Entry> {
        vec![Entry {
            version: "1.10".into(),
            urls: vec!["web-1.10.tgz".into()],
            digest: String::new(),
        }]
    }

    #[test]
    fn only_the_charts_own_fields_are_read() {
        assert_eq!(entries(INDEX.as_bytes(), "web").unwrap(), web());
    }

    #[test]
    fn index_may_be_json() {
        let index = br#"{"entries": {"web": [{"version": "1.10", "urls": ["web-1.10.tgz"]}]}}"#;
        assert_eq!(entries(index, "web").unwrap(), web());
    }

    #[test]
    fn unknown_chart_is_met_with_a_similar_name() {
        let error = entries(INDEX.as_bytes(), "proxi").unwrap_err().to_string();
        assert!(error.contains(r#"did you mean "proxy""#), "{error}");
    }

    #[test]
    fn other_text_is_no_index() {
        for text in ["", "not found", "a: b", "entries: [", "entries: {web: [{"] {
            assert!(entries(text.as_bytes(), "web").is_err(), "{text}");
        }
    }
}
