//! Holds the objects that a case leaves behind to what it expects.

use base64::{Engine, engine::general_purpose::STANDARD};
use serde_json::Value;

use super::differs;
use crate::{
    base::{
        error::{Error, Result},
        format::json::{self, Fields},
    },
    gate::Preview,
    k8s::Target,
    runtime::recording::Case,
};

pub(super) fn check(case: &Case, written: Option<Preview>) -> Result<()> {
    let mut left = case.objects.clone();
    for write in written.into_iter().flat_map(|preview| preview.writes) {
        left.retain(|object| Target::of(object).identity() != write.target.identity());
        left.extend(write.after);
    }
    for expected in &case.expect.objects {
        let target = Target::of(expected);
        let Some(actual) = find(&left, &target)? else {
            return Err(Error::failed(format!("{target} does not exist at the end")));
        };
        let mut actual = actual.clone();
        let mut expected = expected.clone();
        actual.take_meta("managedFields");
        if actual["kind"] == "Secret" {
            check_data(&target, &mut actual, &mut expected)?;
        }
        if !json::contains(&actual, &expected) {
            return Err(differs(&target.to_string(), &expected, &actual));
        }
    }
    for unwanted in &case.expect.absent {
        let target = Target::of(unwanted);
        if find(&left, &target)?.is_some() {
            return Err(Error::failed(format!("{target} exists at the end")));
        }
    }
    Ok(())
}

/// The API version and the namespace count only if they are given.
fn find<'a>(objects: &'a [Value], wanted: &Target) -> Result<Option<&'a Value>> {
    if wanted.kind.is_empty() || wanted.name.is_none() {
        return Err(Error::usage(
            "each object under `expect` needs its kind and metadata.name",
        ));
    }
    Ok(objects.iter().find(|object| {
        let target = Target::of(object);
        target.kind == wanted.kind
            && target.name == wanted.name
            && (wanted.api_version.is_empty() || target.group() == wanted.group())
            && (wanted.namespace.is_none() || target.namespace == wanted.namespace)
    }))
}

/// Compares a Secret's data and takes it out of both, so that no difference shows a value.
fn check_data(target: &Target, actual: &mut Value, expected: &mut Value) -> Result<()> {
    let actual = take_data(actual);
    for (key, value) in take_data(expected) {
        if actual.get(&key).unwrap_or(&Value::Null) != &value {
            return Err(Error::failed(format!(
                "the key {key:?} of {target} differs"
            )));
        }
    }
    Ok(())
}

fn take_data(secret: &mut Value) -> serde_json::Map<String, Value> {
    let mut take = |field| match secret.as_object_mut().and_then(|map| map.remove(field)) {
        Some(Value::Object(entries)) => entries,
        _ => serde_json::Map::new(),
    };
    let mut data = take("data");
    for (key, value) in take("stringData") {
        let encoded = value.as_str().map(|text| STANDARD.encode(text).into());
        data.insert(key, encoded.unwrap_or(value));
    }
    data
}
