//! From the record's spec to the custom resource's, and the server's complaints back again.

use kubehost_sdk::prelude::*;

use crate::{
    parameters,
    record::{Record, camel_case, field},
};

const USER_DATA: &[&str] = &["user_data_secret_ref", "user_data"];

#[derive(Clone, Copy)]
enum Shape {
    Text,
    Integer,
    Time,
    Parameters,
    UserData,
    Message(&'static [Mapping]),
    Repeated(&'static [Mapping]),
}

/// One field of the record, and its counterpart in the custom resource.
struct Mapping {
    /// The record's names for it, in snake_case.
    names: &'static [&'static str],
    target: &'static str,
    shape: Shape,
    /// Whether it is written even when it is unset.
    always: bool,
}

const fn if_set(names: &'static [&'static str], target: &'static str, shape: Shape) -> Mapping {
    Mapping {
        names,
        target,
        shape,
        always: false,
    }
}

const fn always(names: &'static [&'static str], target: &'static str, shape: Shape) -> Mapping {
    Mapping {
        names,
        target,
        shape,
        always: true,
    }
}

const DISK: &[Mapping] = &[
    always(&["size_gib"], "sizeGiB", Shape::Integer),
    if_set(&["storage_class"], "storageClass", Shape::Text),
];
const IMAGE: &[Mapping] = &[
    always(&["source_type"], "sourceType", Shape::Text),
    always(&["source_ref"], "sourceRef", Shape::Text),
];
const SPEC: &[Mapping] = &[
    always(&["template"], "templateID", Shape::Text),
    always(
        &["template_parameters"],
        "templateParameters",
        Shape::Parameters,
    ),
    if_set(&["restart_requested_at"], "restartRequestedAt", Shape::Time),
    if_set(&["cores"], "cores", Shape::Integer),
    if_set(&["memory_gib"], "memoryGiB", Shape::Integer),
    if_set(&["run_strategy"], "runStrategy", Shape::Text),
    if_set(&["ssh_key", "ssh_public_key"], "sshKey", Shape::Text),
    if_set(&["image"], "image", Shape::Message(IMAGE)),
    if_set(&["boot_disk"], "bootDisk", Shape::Message(DISK)),
    if_set(
        &["additional_disks"],
        "additionalDisks",
        Shape::Repeated(DISK),
    ),
    if_set(USER_DATA, "userDataSecretRef", Shape::UserData),
];

pub fn secret_name(id: &str) -> String {
    format!("{id}-user-data")
}

/// The marker that stands for the user data.
pub fn user_data(record: &Record) -> Result<Option<&Value>> {
    Ok(field(&record.0["spec"], USER_DATA)?.map(|(_, marker)| marker))
}

/// Invents no defaults: what is missing is for the CRD to refuse.
pub fn of(record: &Record) -> Result<Value> {
    message(&record.0["spec"], SPEC, "spec", record.id()?)
}

fn message(source: &Value, mappings: &[Mapping], path: &str, id: &str) -> Result<Value> {
    if !source.is_object() && !source.is_null() {
        return Err(Error::invalid_input(format!("{path} must be an object")));
    }
    let is_known = |key: &str| {
        mappings
            .iter()
            .flat_map(|mapping| mapping.names)
            .any(|name| key == *name || key == camel_case(name))
    };
    let unknown = source
        .as_object()
        .into_iter()
        .flatten()
        .filter(|(key, value)| !is_known(key) && !value.is_null());
    let unknown: Vec<_> = unknown.map(|(key, _)| format!("{path}.{key}")).collect();
    if !unknown.is_empty() {
        return Err(Error::invalid_input(format!(
            "the ComputeInstance cannot hold {}\ndropping that would build the wrong machine",
            unknown.join(", ")
        )));
    }
    let mut target = Map::new();
    for mapping in mappings {
        let unset = (mapping.names[0], &Value::Null);
        let (key, value) = field(source, mapping.names)?.unwrap_or(unset);
        if value.is_null() && !mapping.always {
            continue;
        }
        if let Some(converted) = convert(value, mapping.shape, &format!("{path}.{key}"), id)? {
            target.insert(mapping.target.into(), converted);
        }
    }
    Ok(target.into())
}

fn convert(value: &Value, shape: Shape, path: &str, id: &str) -> Result<Option<Value>> {
    let must_be = |what: &str| Error::invalid_input(format!("{path} must be {what}"));
    Ok(Some(match shape {
        Shape::Text if value.is_null() => "".into(),
        Shape::Text => value.as_str().ok_or_else(|| must_be("a string"))?.into(),
        Shape::Integer if value.is_null() => 0.into(),
        Shape::Integer => parameters::integer::<i32>(value)
            .ok_or_else(|| must_be("a 32-bit integer"))?
            .into(),
        Shape::Time => format!(
            "{:.0}",
            parameters::time(value)
                .ok_or_else(|| must_be("a time such as 2026-01-28T13:27:00Z"))?
        )
        .into(),
        Shape::Parameters if !value.is_object() && !value.is_null() => {
            return Err(must_be("an object"));
        }
        Shape::Parameters => parameters::encode(value)?.into(),
        Shape::UserData => json!({"name": secret_name(id)}),
        Shape::Message(mappings) => message(value, mappings, path, id)?,
        Shape::Repeated(mappings) => match value
            .as_array()
            .ok_or_else(|| must_be("a list"))?
            .as_slice()
        {
            [] => return Ok(None),
            items => items
                .iter()
                .enumerate()
                .map(|(index, item)| message(item, mappings, &format!("{path}[{index}]"), id))
                .collect::<Result<_>>()?,
        },
    }))
}

/// A path in the custom resource as the record spells it. A field that it lacks follows the
/// spelling of the others.
fn own_path(path: &str, record: &Record) -> Option<String> {
    let mut source = &record.0["spec"];
    let mut mappings = SPEC;
    let mut own = String::from("spec");
    let is_camel = source
        .as_object()
        .into_iter()
        .flatten()
        .any(|(key, _)| key.contains(char::is_uppercase));
    for part in path.strip_prefix("spec.")?.split('.') {
        let (name, index) = part.split_once('[').map_or((part, None), |(name, index)| {
            (name, index.trim_end_matches(']').parse::<usize>().ok())
        });
        let mapping = mappings.iter().find(|mapping| mapping.target == name)?;
        let found = field(source, mapping.names).ok()?;
        let key = match found {
            Some((key, _)) => key.into(),
            None if is_camel => camel_case(mapping.names[0]),
            None => mapping.names[0].into(),
        };
        own = format!("{own}.{key}");
        source = found.map_or(&Value::Null, |(_, value)| value);
        if let Some(index) = index {
            own = format!("{own}[{index}]");
            source = &source[index];
        }
        mappings = match mapping.shape {
            Shape::Message(inner) | Shape::Repeated(inner) => inner,
            _ => &[],
        };
    }
    Some(own)
}

/// Rewords the CRD's refusal in the record's own field names, as a final error.
pub fn in_own_words(error: Error, record: &Record) -> Error {
    let causes = error.details["causes"]
        .as_array()
        .into_iter()
        .flatten()
        .filter(|_| error.has(Reason::Invalid));
    let problems: Vec<_> = causes
        .filter_map(|cause| {
            let path = cause["field"].as_str()?;
            let said = cause["message"].as_str()?;
            let own = own_path(path, record)?;
            Some(match said.rsplit_once(" in body ") {
                _ if cause["reason"] == "FieldValueRequired" => format!("{own} is required"),
                _ if said.contains("is immutable") => {
                    format!("{own} cannot be changed; the ComputeInstance was left as it was")
                }
                Some((_, rule)) => format!("{own} {rule}"),
                None => format!("{own}: {said}"),
            })
        })
        .collect();
    if problems.is_empty() {
        error
    } else {
        Error::invalid_input(problems.join("\n"))
    }
}
