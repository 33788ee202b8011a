//! Reads a file of several documents, as `kubectl apply -f` does.

use serde_json::Value;

use super::{MAX_DEPTH, decode, mistakes, too_deep, tree};
use crate::base::error::Result;

/// One document that is not empty.
pub(crate) struct Document {
    /// Where its content starts.
    pub line: usize,
    pub value: Value,
}

#[derive(Default)]
pub(crate) struct Documents {
    pub documents: Vec<Document>,
    /// What kubectl lets pass, though it is likely a slip. Each starts with its line.
    pub warnings: Vec<String>,
}

/// Reads YAML documents, or JSON objects that follow one another, with at most `most_nodes` values
/// in all.
pub(crate) fn documents(bytes: &[u8], most_nodes: usize) -> Result<Documents> {
    let text = decode(bytes)?;
    // At two bytes for each value, a short text cannot have too many.
    if text.trim_start().starts_with('{')
        && text.len() / 2 <= most_nodes
        && let Some(documents) = json_objects(&text)
    {
        if documents.iter().any(|one| depth(&one.value) > MAX_DEPTH) {
            return Err(too_deep());
        }
        return Ok(Documents {
            documents,
            warnings: Vec::new(),
        });
    }
    mistakes::check_for_nul(&text)?;
    tree::read_all(&text, most_nodes)
}

/// `None` if it is not JSON. YAML's flow style starts the same way.
fn json_objects(text: &str) -> Option<Vec<Document>> {
    let mut stream = serde_json::Deserializer::from_str(text).into_iter::<Value>();
    let mut documents = Vec::new();
    let mut line = 1;
    let mut counted = 0;
    loop {
        let start = text.len() - text[stream.byte_offset()..].trim_start().len();
        line += text[counted..start].matches('\n').count();
        counted = start;
        let Some(value) = stream.next() else {
            return Some(documents);
        };
        documents.push(Document {
            line,
            value: value.ok()?,
        });
    }
}

fn depth(value: &Value) -> usize {
    match value {
        Value::Array(items) => 1 + items.iter().map(depth).max().unwrap_or(0),
        Value::Object(map) => 1 + map.values().map(depth).max().unwrap_or(0),
        _ => 0,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn read(text: &str) -> Vec<(usize, Value)> {
        let found = documents(text.as_bytes(), 1000).unwrap().documents;
        found.into_iter().map(|one| (one.line, one.value)).collect()
    }

    #[test]
    fn empty_documents_are_left_out() {
        assert_eq!(
            read("---\n# nothing\n---\n\na: 1\n---\n---\nb: 2\n...\n"),
            [(5, json!({"a": 1})), (8, json!({"b": 2}))]
        );
    }

    #[test]
    fn json_objects_may_follow_one_another() {
        assert_eq!(
            read("{\"a\":\n1}\n\n{\"b\": 2}\n"),
            [(1, json!({"a": 1})), (4, json!({"b": 2}))]
        );
    }

    #[test]
    fn later_of_two_keys_wins_with_a_warning() {
        let found = documents(b"a: 1\na: 2\n", 1000).unwrap();
        assert_eq!(found.documents[0].value, json!({"a": 2}));
        assert!(found.warnings[0].starts_with("line 2: "));
    }
}
