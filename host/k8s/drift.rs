//! Tells which applied fields someone has changed since, and who.
//!
//! Whoever changes or removes a field takes it out of our entry in `managedFields`. So the set of
//! fields that we once had is enough to tell, and no value needs to be kept.

use serde::Serialize;
use serde_json::{Value, json};

use super::{
    managed_fields::{self, Entry, children},
    ownership,
};

/// A field that is no longer as it was applied.
#[derive(Debug, PartialEq, Serialize)]
pub(crate) struct Change {
    /// Such as `.spec.containers[name=web].image`.
    pub field: String,
    /// Who has it now. The server does not note who removes a field.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub manager: Option<String>,
}

/// The set of fields to watch, from the server's answer to an apply. A field that was sent empty
/// is there for someone else to fill in, so it is left out.
pub(crate) fn applied_fields(sent: &Value, answer: &Value, manager: &str) -> Value {
    let ours = managed_fields::entries(answer).find(|entry| entry.is_apply_of(manager));
    ours.and_then(|ours| without_placeholders(ours.fields(), Some(sent)))
        .unwrap_or_else(|| json!({}))
}

/// `None` if no field is left.
fn without_placeholders(fields: &Value, sent: Option<&Value>) -> Option<Value> {
    if children(fields).next().is_none() {
        return (!sent.is_some_and(managed_fields::is_placeholder)).then(|| json!({}));
    }
    let mut kept = serde_json::Map::new();
    for (key, below) in children(fields) {
        let sent_below = sent.and_then(|sent| managed_fields::child(sent, key));
        if let Some(below) = without_placeholders(below, sent_below) {
            kept.insert(key.clone(), below);
        }
    }
    (!kept.is_empty()).then(|| kept.into())
}

/// The fields of `applied` that none of our managers has any more.
pub(crate) fn changes(
    applied: &Value,
    live: &Value,
    is_ours: impl Fn(&str) -> bool,
) -> Vec<Change> {
    let holders: Vec<Holder<'_>> = managed_fields::entries(live)
        .map(|entry| Holder {
            entry,
            is_ours: is_ours(entry.manager()),
            fields: entry.fields(),
        })
        .collect();
    let mut found = Vec::new();
    compare(applied, &holders, "", &mut found);
    found
}

/// A manager, and its fields below the one that is being compared.
#[derive(Clone, Copy)]
struct Holder<'a> {
    entry: Entry<'a>,
    is_ours: bool,
    fields: &'a Value,
}

fn compare(applied: &Value, holders: &[Holder<'_>], parent: &str, found: &mut Vec<Change>) {
    for (key, applied_below) in children(applied) {
        let field = format!("{parent}{}", step(key));
        let below: Vec<Holder<'_>> = holders
            .iter()
            .filter_map(|holder| {
                let fields = holder.fields.get(key)?;
                Some(Holder { fields, ..*holder })
            })
            .collect();
        // A list's item that is gone is one change, and not one for each of its fields.
        let is_item_gone = below.is_empty() && !key.starts_with("f:");
        if children(applied_below).next().is_some() && !is_item_gone {
            compare(applied_below, &below, &field, found);
        } else if !below
            .iter()
            .any(|holder| holder.is_ours || is_autoscaler(&field, holder.entry))
        {
            let manager = below.first().map(|holder| holder.entry.manager().into());
            found.push(Change { field, manager });
        }
    }
}

/// A run leaves the number of replicas to a controller that scales.
fn is_autoscaler(field: &str, entry: Entry<'_>) -> bool {
    field == ".spec.replicas"
        && entry.subresource() == "scale"
        && !ownership::is_deployer(entry.manager())
}

/// One key of a set of fields, for people.
fn step(key: &str) -> String {
    if let Some(name) = key.strip_prefix("f:") {
        return format!(".{name}");
    }
    let plain = |value: &Value| value.as_str().map_or_else(|| value.to_string(), Into::into);
    match serde_json::from_str(key.get(2..).unwrap_or_default()) {
        Ok(Value::Object(keys)) => {
            let pairs = keys
                .iter()
                .map(|(name, value)| format!("{name}={}", plain(value)));
            format!("[{}]", Vec::from_iter(pairs).join(","))
        }
        Ok(value) => format!("[{}]", plain(&value)),
        Err(_) => format!("[{key}]"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn held_by(entries: &[(&str, &Value)]) -> Value {
        let entry = |(manager, fields): &(&str, &Value)| json!({"manager": manager, "operation": "Apply", "fieldsV1": fields});
        json!({"metadata": {"managedFields": Vec::from_iter(entries.iter().map(entry))}})
    }

    fn container(fields: Value) -> Value {
        json!({"f:containers": {r#"k:{"name":"web"}"#: fields}})
    }

    fn change(field: &str, manager: Option<&str>) -> [Change; 1] {
        [Change {
            field: field.into(),
            manager: manager.map(Into::into),
        }]
    }

    #[test]
    fn field_of_an_item_is_named_with_its_new_manager() {
        let applied = container(json!({"f:name": {}, "f:image": {}}));
        let ours = container(json!({"f:name": {}}));
        let theirs = container(json!({"f:image": {}}));
        let live = held_by(&[("us", &ours), ("them", &theirs)]);
        assert_eq!(
            changes(&applied, &live, |manager| manager == "us"),
            change(".containers[name=web].image", Some("them"))
        );
    }

    #[test]
    fn removed_item_is_one_change() {
        let applied = container(json!({"f:name": {}, "f:image": {}}));
        assert_eq!(
            changes(&applied, &held_by(&[]), |_| true),
            change(".containers[name=web]", None)
        );
    }

    #[test]
    fn field_that_another_manager_shares_is_unchanged() {
        let applied = container(json!({"f:name": {}}));
        let live = held_by(&[("them", &applied), ("us", &applied)]);
        assert_eq!(changes(&applied, &live, |manager| manager == "us"), []);
    }

    #[test]
    fn field_that_was_sent_empty_is_not_watched() {
        let sent = json!({"containers": [{"name": "web", "args": []}]});
        let fields = container(json!({".": {}, "f:name": {}, "f:args": {}}));
        assert_eq!(
            applied_fields(&sent, &held_by(&[("us", &fields)]), "us"),
            container(json!({"f:name": {}}))
        );
    }
}
