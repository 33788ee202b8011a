//! Reads a stack's file.

use std::path::Path;

use serde_json::Value;

use super::{Entry, Stack};
use crate::{
    action::automation::{Address, Spec, bad_spec, resource::AutomationSpec},
    base::{
        error::{Error, Result},
        format::{json::Fields, yaml},
    },
    k8s::{names, written},
    plugin::{Plugin, files, registry},
    release::Name,
};

const API_VERSION: &str = "kubehost.dev/v1alpha1";
const MOST_RELEASES: usize = 1000;
const MOST_VALUES: usize = 1_000_000;

impl Stack {
    /// `namespace` is for the Automations that name none.
    pub fn read(file: &Path, namespace: &str) -> Result<Self> {
        Self::parse(&yaml::read_file(file)?, file, namespace)
    }

    pub fn parse(bytes: &[u8], file: &Path, namespace: &str) -> Result<Self> {
        let read = yaml::documents(bytes, MOST_VALUES);
        let read = read.map_err(|error| error.within(file.display()))?;
        if let Some(slip) = read.warnings.first() {
            return Err(Error::usage(slip).within(file.display()));
        }
        let mut objects = Vec::new();
        for document in read.documents {
            let origin = format!("{}:{}", file.display(), document.line);
            written::flatten(document.value, origin, &mut objects);
        }
        if objects.is_empty() || objects.len() > MOST_RELEASES {
            let problem = format!("a stack holds from 1 to {MOST_RELEASES} Automations");
            return Err(Error::usage(problem).within(file.display()));
        }
        let mut entries = Vec::new();
        for (origin, object) in objects {
            let entry = Entry::parse(object, origin.clone(), namespace);
            entries.push(entry.map_err(|error| error.within(origin))?);
        }
        Self::link(entries)
    }

    /// Makes its paths relative to the folder of `file`, and fails if any leads out of that.
    pub fn anchor(&mut self, file: &Path) -> Result<()> {
        let folder = file.parent().filter(|parent| *parent != Path::new(""));
        let folder = folder.unwrap_or(Path::new("."));
        for entry in &mut self.entries {
            let anchored = anchor_paths(&mut entry.spec.fields, folder);
            anchored.map_err(|error| error.within(&entry.origin))?;
        }
        Ok(())
    }
}

impl Entry {
    fn parse(mut object: Value, origin: String, default_namespace: &str) -> Result<Self> {
        if object.text("apiVersion") != API_VERSION || object.text("kind") != "Automation" {
            return Err(
                Error::usage(format!("this is no Automation of {API_VERSION}"))
                    .hint("other objects go in the `files` of one with `plugin: manifests`"),
            );
        }
        let name = Name::new(object.meta("name").into(), None)?.name;
        let namespace = match &object["metadata"]["namespace"] {
            Value::Null => default_namespace,
            given => given.as_str().unwrap_or_default(),
        };
        if !names::is_dns_label(namespace) {
            return Err(Error::usage("its namespace is not a valid name"));
        }
        let address = Address {
            namespace: namespace.into(),
            name,
        };
        Ok(Self {
            address,
            spec: Spec::check(parse_spec(object["spec"].take())?)?,
            dependencies: Vec::new(),
            origin,
        })
    }
}

/// There is no API server here to refuse a misspelt field, or to drop an empty one.
fn parse_spec(spec: Value) -> Result<AutomationSpec> {
    let Value::Object(mut spec) = spec else {
        return Err(Error::usage("it has no spec"));
    };
    spec.retain(|_, value| !value.is_null());
    spec.entry("serviceAccountName").or_insert("".into());
    let mut unknown = None;
    let mut note_unknown = |path: serde_ignored::Path<'_>| {
        unknown.get_or_insert(path.to_string());
    };
    let reader = serde_ignored::Deserializer::new(Value::Object(spec), &mut note_unknown);
    let parsed = serde_path_to_error::deserialize(reader);
    match unknown {
        Some(path) => Err(bad_spec(format!("there is no field {path}"))),
        None => parsed.map_err(bad_spec),
    }
}

fn anchor_paths(spec: &mut AutomationSpec, folder: &Path) -> Result<()> {
    let is_path = |source: &str| !source.starts_with(registry::SCHEME) && !files::is_url(source);
    if spec.plugin.contains(['/', '.']) && is_path(&spec.plugin) {
        spec.plugin = inside(folder, &spec.plugin)?;
    } else if !spec.plugin.starts_with(registry::SCHEME) {
        Plugin::bundled(&spec.plugin)?;
    }
    if let Some(files) = &mut spec.files
        && spec.repo.is_none()
        && is_path(files)
    {
        *files = inside(folder, files)?;
    }
    Ok(())
}

/// A stack may be a stranger's, and must not hand the user's other files to a task.
fn inside(folder: &Path, given: &str) -> Result<String> {
    let resolve = |path: &Path| {
        path.canonicalize()
            .map_err(|error| Error::usage(format!("cannot read {}", path.display())).because(error))
    };
    let resolved = resolve(&folder.join(given))?;
    if !resolved.starts_with(resolve(folder)?) {
        return Err(Error::usage(format!(
            "the path {given} leads out of the stack's folder"
        )));
    }
    match resolved.to_str() {
        Some(path) => Ok(path.into()),
        None => Err(Error::usage("the stack's folder has no name in UTF-8")),
    }
}
