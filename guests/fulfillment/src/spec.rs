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

/// The record's names, the custom resource's name, the shape, and whether it is written even when unset.
type Mapping = (&'static [&'static str], &'static str, Shape, bool);

const DISK: &[Mapping] = &[
    (&["size_gib"], "sizeGiB", Shape::Integer, true),
    (&["storage_class"], "storageClass", Shape::Text, false),
];
const IMAGE: &[Mapping] = &[
    (&["source_type"], "sourceType", Shape::Text, true),
    (&["source_ref"], "sourceRef", Shape::Text, true),
];
const SPEC: &[Mapping] = &[
    (&["template"], "templateID", Shape::Text, true),
    (
        &["template_parameters"],
        "templateParameters",
        Shape::Parameters,
        true,
    ),
    (
        &["restart_requested_at"],
        "restartRequestedAt",
        Shape::Time,
        false,
    ),
    (&["cores"], "cores", Shape::Integer, false),
    (&["memory_gib"], "memoryGiB", Shape::Integer, false),
    (&["run_strategy"], "runStrategy", Shape::Text, false),
    (&["ssh_key", "ssh_public_key"], "sshKey", Shape::Text, false),
    (&["image"], "image", Shape::Message(IMAGE), false),
    (&["boot_disk"], "bootDisk", Shape::Message(DISK), false),
    (
        &["additional_disks"],
        "additionalDisks",
        Shape::Repeated(DISK),
        false,
    ),
    (USER_DATA, "userDataSecretRef", Shape::UserData, false),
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
            .flat_map(|(names, ..)| *names)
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
    for (names, name, shape, always) in mappings {
        let (key, value) = field(source, names)?.unwrap_or((names[0], &Value::Null));
        if *always || !value.is_null() {
            target.extend(
                convert(value, *shape, &format!("{path}.{key}"), id)?
                    .map(|value| (name.to_string(), value)),
            );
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

/// A path in the custom resource as the record spells it. A field that it lacks follows the spelling of the others.
fn own_path(path: &str, record: &Record) -> Option<String> {
    let (mut source, mut mappings, mut own) = (&record.0["spec"], SPEC, String::from("spec"));
    let is_camel = source
        .as_object()
        .into_iter()
        .flatten()
        .any(|(key, _)| key.contains(char::is_uppercase));
    for part in path.strip_prefix("spec.")?.split('.') {
        let (name, index) = part.split_once('[').map_or((part, None), |(name, index)| {
            (name, index.trim_end_matches(']').parse::<usize>().ok())
        });
        let (names, _, shape, _) = mappings.iter().find(|(_, target, ..)| *target == name)?;
        let found = field(source, names).ok()?;
        own = format!(
            "{own}.{}",
            found.map_or_else(
                || if is_camel {
                    camel_case(names[0])
                } else {
                    names[0].into()
                },
                |(key, _)| key.into()
            )
        );
        source = found.map_or(&Value::Null, |(_, value)| value);
        if let Some(index) = index {
            (own, source) = (format!("{own}[{index}]"), &source[index]);
        }
        mappings = if let Shape::Message(inner) | Shape::Repeated(inner) = shape {
            inner
        } else {
            &[]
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
        .filter(|_| error.is("Invalid"));
    let problems: Vec<_> = causes
        .filter_map(|cause| {
            let (path, said) = (cause["field"].as_str()?, cause["message"].as_str()?);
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
