//! Builds values from the YAML parser's events.

use granit_parser::{Event, Parser, ScalarStyle, StrInput, Tag};
use rustc_hash::FxHashMap;

use super::scalar::{self, Scalar};
use crate::{
    Error, Map, Result, Str, Value, fail,
    limits::{ALIASED_VALUES, DATA_DEPTH},
};

/// Reads the first document.
pub fn read(bytes: &[u8]) -> Result<Value> {
    let document = Reader::new(bytes, None)?.document()?;
    Ok(document.unwrap_or_default())
}

/// Reads every document of a stream.
pub fn read_all(bytes: &[u8]) -> Result<Vec<Value>> {
    let mut reader = Reader::new(bytes, None)?;
    let mut documents = Vec::new();
    while let Some(document) = reader.document()? {
        documents.push(document);
    }
    Ok(documents)
}

/// Checks the first document, but builds only what lies under these of its keys.
pub fn read_outline(bytes: &[u8], keys: &[&str]) -> Result<Value> {
    let document = Reader::new(bytes, Some(keys))?.document()?;
    Ok(document.unwrap_or_default())
}

struct Anchored {
    value: Value,
    /// How many values it holds.
    size: usize,
}

struct Reader<'a> {
    parser: Parser<'a, StrInput<'a>>,
    wanted: Option<&'a [&'a str]>,
    anchors: FxHashMap<usize, Anchored>,
    line: usize,
    values: usize,
    aliased_values: usize,
}

impl<'a> Reader<'a> {
    fn new(bytes: &'a [u8], wanted: Option<&'a [&'a str]>) -> Result<Self> {
        let text = str::from_utf8(bytes).map_err(|error| {
            let line = memchr::memchr_iter(b'\n', &bytes[..error.valid_up_to()]).count() + 1;
            Error::new(format!("line {line} is not UTF-8"))
        })?;
        // These follow libyaml, as Helm's parser does.
        let options = granit_parser::options! {
            emit_comments: false,
            block_scalar_eof_without_line_feed: true,
            block_scalar_indent_at_least_one: true,
            bom_inside_document_as_content: true,
        };
        Ok(Self {
            parser: Parser::new_from_str_with_options(text, options),
            wanted,
            anchors: FxHashMap::default(),
            line: 1,
            values: 0,
            aliased_values: 0,
        })
    }

    fn next(&mut self) -> Result<Event<'a>> {
        match self.parser.next_event() {
            Some(Ok((event, span))) => {
                self.line = span.start.line();
                Ok(event)
            }
            Some(Err(error)) => {
                self.line = error.marker().line();
                fail!("not valid YAML: {}", error.info())
            }
            None => fail!("not valid YAML: it ends too early"),
        }
    }

    fn document(&mut self) -> Result<Option<Value>> {
        let document = self.next_document();
        document.map_err(|error| error.within(format_args!("line {}", self.line)))
    }

    fn next_document(&mut self) -> Result<Option<Value>> {
        loop {
            match self.next()? {
                Event::StreamEnd { .. } => return Ok(None),
                event if event.is_node() => return self.node(event, 0).map(Some),
                _ => {}
            }
        }
    }

    fn node(&mut self, event: Event<'a>, depth: usize) -> Result<Value> {
        DATA_DEPTH.check(depth)?;
        let values_before = self.values;
        self.values += 1;
        let value = match &event {
            Event::Scalar {
                value, style, tag, ..
            } => scalar_value(value, *style, tag.as_deref())?,
            Event::SequenceStart { .. } => self.list(depth)?,
            Event::MappingStart { .. } => self.map(depth)?,
            Event::Alias { anchor_id, .. } => return self.alias(*anchor_id),
            _ => fail!("not valid YAML: a value is missing"),
        };
        if let Some(anchor) = event.anchor_id() {
            let size = self.values - values_before;
            let value = value.clone();
            self.anchors.insert(anchor, Anchored { value, size });
        }
        Ok(value)
    }

    /// Gives a copy, as a template may change one place and not the other.
    fn alias(&mut self, anchor: usize) -> Result<Value> {
        let Some(anchored) = self.anchors.get(&anchor) else {
            fail!("an alias stands inside its own anchor");
        };
        self.values += anchored.size;
        self.aliased_values += anchored.size;
        ALIASED_VALUES.check(self.aliased_values)?;
        anchored.value.deep_copy()
    }

    fn list(&mut self, depth: usize) -> Result<Value> {
        let mut items = Vec::new();
        loop {
            match self.next()? {
                Event::SequenceEnd { .. } => return Ok(items.into()),
                event => items.push(self.node(event, depth + 1)?),
            }
        }
    }

    fn map(&mut self, depth: usize) -> Result<Value> {
        let map = Map::new();
        loop {
            let event = self.next()?;
            if matches!(event, Event::MappingEnd { .. }) {
                return Ok(map.into());
            }
            let is_merge = matches!(event.scalar(), Some(("<<", ScalarStyle::Plain { .. })));
            let key = self.key(event, depth)?;
            let is_wanted = |keys: &[&str]| keys.iter().any(|it| it.as_bytes() == &*key);
            if depth == 0 && !is_merge && !self.wanted.is_none_or(is_wanted) {
                self.skip()?;
                continue;
            }
            let event = self.next()?;
            let value = self.node(event, depth + 1)?;
            if is_merge {
                merge(&map, &value)?;
            } else {
                map.insert(key, value);
            }
        }
    }

    fn key(&mut self, event: Event<'a>, depth: usize) -> Result<Str> {
        if let Event::Scalar {
            value,
            style,
            tag: None,
            anchor_id: 0,
            ..
        } = &event
        {
            return match style {
                ScalarStyle::Plain { .. } => scalar::classify(value).key(value),
                _ => Ok(value.as_ref().into()),
            };
        }
        match self.node(event, depth + 1)? {
            Value::String(text) => Ok(text),
            Value::Bool(flag) => Scalar::Bool(flag).key(""),
            Value::Float(number) => Ok(number.to_string().into()),
            _ => fail!("a key must be text; is there a `{{{{ }}}}` that needs quotes?"),
        }
    }

    /// Passes over one node. Only anchors are built, as a wanted part may use them.
    fn skip(&mut self) -> Result<()> {
        let mut open = 0_usize;
        loop {
            match self.next()? {
                event if event.anchor_id().is_some() => drop(self.node(event, open + 1)?),
                Event::SequenceStart { .. } | Event::MappingStart { .. } => open += 1,
                Event::SequenceEnd { .. } | Event::MappingEnd { .. } => open -= 1,
                _ => {}
            }
            if open == 0 {
                return Ok(());
            }
        }
    }
}

fn scalar_value(text: &str, style: ScalarStyle, tag: Option<&Tag>) -> Result<Value> {
    let Some(tag) = tag else {
        return match style {
            ScalarStyle::Plain { .. } => scalar::classify(text).value(text),
            _ => Ok(text.into()),
        };
    };
    let name = tag.suffix_in_namespace("tag:yaml.org,2002:");
    match (name.as_deref(), scalar::classify(text)) {
        (Some("null"), scalar @ Scalar::Null)
        | (Some("bool"), scalar @ Scalar::Bool(_))
        | (Some("int" | "float"), scalar @ Scalar::Int(_))
        | (Some("float"), scalar @ Scalar::Float(_)) => scalar.value(text),
        (Some("null" | "bool" | "int" | "float"), _) => {
            fail!("the value is not of the type that its tag names")
        }
        (Some("binary"), _) => {
            let unwrapped: String = text.split_ascii_whitespace().collect();
            match data_encoding::BASE64.decode(unwrapped.as_bytes()) {
                Ok(bytes) => Ok(bytes.into()),
                Err(_) => fail!("a !!binary value is not base64"),
            }
        }
        _ => Ok(text.into()),
    }
}

/// `<<` overwrites the keys before it. Of several maps, the first wins.
fn merge(target: &Map, source: &Value) -> Result<()> {
    let sources = match source {
        Value::List(list) => list,
        single => std::slice::from_ref(single),
    };
    for source in sources.iter().rev() {
        let Value::Map(source) = source else {
            fail!("`<<` takes a map, or a list of maps");
        };
        for (key, value) in source.pairs() {
            target.insert(key, value);
        }
    }
    Ok(())
}
