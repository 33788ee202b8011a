//! Builds a JSON value from the events of the YAML parser, under limits.
//!
//! The library's own deserializer follows YAML 1.2 for scalars, keys and merges. kubectl does not.

use std::collections::{HashMap, HashSet};

use serde_json::{Map, Value};
use serde_saphyr::granit_parser::{Event, Parser, ScalarStyle};

use super::{MAX_DEPTH, MAX_NODES, mistakes, scalar, stream, too_deep, too_many_nodes};
use crate::base::error::{Error, Result};

const MAX_ALIASED_NODES: usize = 50_000;
const MAX_ALIASED_BYTES: usize = 64 << 20;

/// Whose rules a document is read by.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Dialect {
    Kubectl,
    /// Keys stay text, and a value may begin or end with any character.
    OwnFormat,
}

/// Reads the one document of a stream that is not empty.
pub(super) fn read(text: &str, dialect: Dialect) -> Result<Value> {
    let stream = Stream::scan(text, MAX_NODES)?;
    let mut builder = Builder::new(&stream, dialect);
    let mut found = Value::Null;
    for document in &stream.documents {
        builder.position = document.position;
        let value = builder.node(0)?;
        if found.is_null() {
            found = value;
        } else if !value.is_null() {
            return Err(Error::usage(format!(
                "line {} starts a second document; give each document its own file",
                document.line
            )));
        }
    }
    Ok(found)
}

/// Reads every document of a stream of manifests.
pub(super) fn read_all(text: &str, most_nodes: usize) -> Result<stream::Documents> {
    let stream = Stream::scan(text, most_nodes)?;
    let mut builder = Builder::new(&stream, Dialect::Kubectl);
    builder.duplicates = Some(Vec::new());
    let mut documents = Vec::new();
    for document in &stream.documents {
        builder.position = document.position;
        let line = builder.peek()?.line;
        let value = builder.node(0)?;
        if !value.is_null() {
            documents.push(stream::Document { line, value });
        }
    }
    Ok(stream::Documents {
        documents,
        warnings: builder.duplicates.unwrap_or_default(),
    })
}

struct Document {
    /// Of its first event.
    position: usize,
    line: usize,
}

struct Placed<'a> {
    event: Event<'a>,
    line: usize,
}

/// The events are kept, so that an alias can be read again from its anchor.
#[derive(Default)]
struct Stream<'a> {
    events: Vec<Placed<'a>>,
    documents: Vec<Document>,
    /// The position of each anchored node, by the anchor's number.
    anchors: HashMap<usize, usize>,
}

impl<'a> Stream<'a> {
    fn scan(text: &'a str, most_nodes: usize) -> Result<Self> {
        let mut stream = Self::default();
        let mut nodes = 0;
        let mut depth = 0_usize;
        for parsed in Parser::new_from_str(text) {
            let (event, span) = parsed.map_err(|error| mistakes::explain(&error, text))?;
            let line = span.start.line();
            let position = stream.events.len();
            match event {
                Event::DocumentStart { .. } => {
                    stream.documents.push(Document { position, line });
                    continue;
                }
                Event::SequenceStart { .. } | Event::MappingStart { .. } => {
                    depth += 1;
                    nodes += 1;
                }
                Event::SequenceEnd { .. } | Event::MappingEnd { .. } => {
                    depth = depth.saturating_sub(1);
                }
                Event::Scalar { .. } | Event::Alias { .. } => nodes += 1,
                _ => continue,
            }
            if depth > MAX_DEPTH {
                return Err(too_deep());
            }
            if nodes > most_nodes {
                return Err(too_many_nodes(most_nodes));
            }
            if let Some(anchor) = event.anchor_id() {
                stream.anchors.insert(anchor, position);
            }
            stream.events.push(Placed { event, line });
        }
        Ok(stream)
    }
}

struct Builder<'a> {
    stream: &'a Stream<'a>,
    dialect: Dialect,
    /// Of the next event.
    position: usize,
    open_aliases: usize,
    aliased_nodes: usize,
    aliased_bytes: usize,
    /// The line of the latest key.
    key_line: usize,
    /// With it, a key that is given twice is noted here and the later wins. Else that is an error.
    duplicates: Option<Vec<String>>,
}

fn at(line: usize, problem: &str) -> Error {
    Error::usage(format!("line {line}: {problem}"))
}

impl<'a> Builder<'a> {
    fn new(stream: &'a Stream<'a>, dialect: Dialect) -> Self {
        Self {
            stream,
            dialect,
            position: 0,
            open_aliases: 0,
            aliased_nodes: 0,
            aliased_bytes: 0,
            key_line: 0,
            duplicates: None,
        }
    }

    /// The next event.
    fn peek(&self) -> Result<&'a Placed<'a>> {
        let next = self.stream.events.get(self.position);
        next.ok_or_else(|| Error::usage("not valid YAML: it ends too early"))
    }

    fn take(&mut self) -> Result<&'a Placed<'a>> {
        let placed = self.peek()?;
        self.position += 1;
        if self.open_aliases > 0 {
            self.aliased_nodes += 1;
            self.aliased_bytes += placed.event.scalar().map_or(0, |(text, _)| text.len());
            if self.aliased_nodes > MAX_ALIASED_NODES || self.aliased_bytes > MAX_ALIASED_BYTES {
                return Err(at(placed.line, "its aliases expand too far"));
            }
        }
        Ok(placed)
    }

    /// Takes the end of a list or a mapping, if that is next.
    fn take_end(&mut self) -> Result<bool> {
        let is_end = matches!(
            self.peek()?.event,
            Event::SequenceEnd { .. } | Event::MappingEnd { .. }
        );
        if is_end {
            self.position += 1;
        }
        Ok(is_end)
    }

    /// Reads at an alias's anchor, and comes back.
    fn follow<T>(
        &mut self,
        alias: &Placed<'_>,
        read: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        let anchor = alias
            .event
            .alias_id()
            .and_then(|id| self.stream.anchors.get(&id));
        let anchor = anchor.ok_or_else(|| at(alias.line, "an alias has no anchor"))?;
        let resume = std::mem::replace(&mut self.position, *anchor);
        self.open_aliases += 1;
        let value = read(self)?;
        self.open_aliases -= 1;
        self.position = resume;
        Ok(value)
    }

    fn node(&mut self, depth: usize) -> Result<Value> {
        let placed = self.take()?;
        let line = placed.line;
        match &placed.event {
            Event::Alias { .. } => self.follow(placed, |builder| builder.node(depth)),
            Event::Scalar {
                value,
                tag: Some(tag),
                ..
            } => {
                let core_type = tag.suffix_in_namespace("tag:yaml.org,2002:");
                scalar::tagged(value, core_type.as_deref()).map_err(|unfit| at(line, unfit))
            }
            Event::Scalar {
                value,
                style: ScalarStyle::Plain { .. },
                ..
            } => {
                if self.open_aliases == 0 && self.dialect == Dialect::Kubectl {
                    mistakes::check_plain_scalar(value, line, line == self.key_line)?;
                }
                scalar::plain(value).map_err(|unfit| at(line, unfit))
            }
            Event::Scalar { value, .. } => Ok(value.as_ref().into()),
            // This also ends an alias that lies inside its own anchor.
            _ if depth >= MAX_DEPTH => Err(too_deep()),
            Event::SequenceStart { .. } => {
                let mut items = Vec::new();
                while !self.take_end()? {
                    items.push(self.node(depth + 1)?);
                }
                Ok(items.into())
            }
            _ => self.mapping(depth + 1),
        }
    }

    fn mapping(&mut self, depth: usize) -> Result<Value> {
        let mut map = Map::new();
        let mut written = HashSet::new();
        while !self.take_end()? {
            let next = self.peek()?;
            if matches!(next.event.scalar(), Some(("<<", ScalarStyle::Plain { .. }))) {
                self.take()?;
                merge(&mut map, self.node(depth)?, next.line)?;
                continue;
            }
            let key = self.key()?;
            if !written.insert(key.clone()) {
                let duplicate = at(next.line, &format!("duplicate key {key:?}"));
                match &mut self.duplicates {
                    Some(noted) => noted.push(format!("{duplicate}; the later one counts")),
                    None => return Err(duplicate),
                }
            }
            self.key_line = next.line;
            map.insert(key, self.node(depth)?);
        }
        Ok(map.into())
    }

    fn key(&mut self) -> Result<String> {
        let placed = self.take()?;
        match &placed.event {
            Event::Alias { .. } => self.follow(placed, Self::key),
            Event::Scalar {
                value,
                style: ScalarStyle::Plain { .. },
                tag: None,
                ..
            } => {
                mistakes::check_plain_scalar(value, placed.line, false)?;
                match self.dialect {
                    Dialect::Kubectl => scalar::key(value).map_err(|unfit| at(placed.line, unfit)),
                    Dialect::OwnFormat => Ok(value.to_string()),
                }
            }
            Event::Scalar { value, .. } => Ok(value.to_string()),
            _ => Err(at(
                placed.line,
                "a key is a list or a mapping; quote a value that starts with `{{`",
            )),
        }
    }
}

/// As in kubectl, a merge replaces the keys above it, and the first of several sources wins.
fn merge(map: &mut Map<String, Value>, sources: Value, line: usize) -> Result<()> {
    let sources = match sources {
        Value::Array(several) => several,
        one => vec![one],
    };
    for source in sources.into_iter().rev() {
        let Value::Object(fields) = source else {
            return Err(at(line, "`<<` takes a mapping, or a list of mappings"));
        };
        map.extend(fields);
    }
    Ok(())
}
