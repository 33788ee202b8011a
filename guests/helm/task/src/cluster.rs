//! What templates learn of the release and the cluster, all of it through `plan`.

use std::{cell::RefCell, collections::BTreeMap, rc::Rc, time::Duration};

use data_encoding::HEXLOWER;
use helm_chart::{Capabilities, Cluster, Environment, Query, Release, json};
use kubehost_sdk::{plan, prelude::*};
use serde::Deserialize;

use crate::{chart_error, object::Object};

pub fn release(facts: &plan::Release) -> Release {
    Release {
        name: facts.name.clone(),
        namespace: facts.namespace.clone(),
        revision: u32::try_from(facts.revision).unwrap_or(u32::MAX),
        is_upgrade: facts.upgrade,
    }
}

pub fn environment(facts: &plan::Release, cluster: Rc<dyn Cluster>) -> Result<Environment> {
    let bytes = HEXLOWER.decode(facts.seed.as_bytes()).ok();
    let Some(seed) = bytes.and_then(|bytes| bytes.try_into().ok()) else {
        return Err(Error::failed("the release's seed is not 64 hex digits"));
    };
    Ok(Environment {
        now: Duration::from_millis(facts.now),
        seed,
        cluster,
    })
}

#[derive(Deserialize)]
struct Definition {
    spec: DefinitionSpec,
}

#[derive(Deserialize)]
struct DefinitionSpec {
    group: String,
    names: DefinedNames,
    versions: Vec<DefinedVersion>,
}

#[derive(Deserialize)]
struct DefinedNames {
    kind: String,
}

#[derive(Deserialize)]
struct DefinedVersion {
    name: String,
    served: bool,
}

/// What the server is and serves, or will serve once these CRDs have been applied.
pub fn capabilities(crds: &[Object]) -> Result<Capabilities> {
    let server = kube::server_version()?;
    let version = server["gitVersion"].as_str().unwrap_or_default();
    let served = plan::served()?;
    // Only a run without a cluster is served nothing.
    let capabilities = if served.is_empty() {
        Capabilities::offline(Some(version))
    } else {
        Capabilities::new(version, served)
    };
    let mut capabilities = capabilities.map_err(chart_error)?;
    for crd in crds {
        // The host or the server says what is wrong with one that cannot be read.
        let Ok(Definition { spec }) = crd.document.value() else {
            continue;
        };
        for version in spec.versions.iter().filter(|version| version.served) {
            let api_version = format!("{}/{}", spec.group, version.name);
            for name in [format!("{api_version}/{}", spec.names.kind), api_version] {
                if !capabilities.api_versions.contains(&name) {
                    capabilities.api_versions.push(name);
                }
            }
        }
    }
    Ok(capabilities)
}

/// Answers `lookup`, and asks the host only once for each query.
#[derive(Default)]
pub struct Lookups {
    /// As JSON, since a template may change the map that it gets.
    answers: RefCell<BTreeMap<Query, Option<String>>>,
    /// The host's own error, whose reason decides the exit code.
    failure: RefCell<Option<Error>>,
}

impl Lookups {
    /// The error for a render that failed, perhaps in a lookup.
    pub fn explain(&self, error: helm_chart::Error) -> Error {
        match self.failure.take() {
            Some(failure) => Error::new(&failure.reason, error.to_string()),
            None => chart_error(error),
        }
    }
}

impl Cluster for Lookups {
    fn lookup(&self, query: &Query) -> helm_chart::Result<Option<helm_chart::Map>> {
        let mut answers = self.answers.borrow_mut();
        if !answers.contains_key(query) {
            match ask(query) {
                Ok(answer) => answers.insert(query.clone(), answer),
                Err(failure) => {
                    let error = helm_chart::Error::new(&failure.message);
                    self.failure.replace(Some(failure));
                    return Err(error);
                }
            };
        }
        let Some(answer) = &answers[query] else {
            return Ok(None);
        };
        let object = json::read_with_integers(answer.as_bytes())?;
        Ok(object.as_map().cloned())
    }
}

fn ask(query: &Query) -> Result<Option<String>> {
    let namespace = Some(query.namespace.as_str()).filter(|text| !text.is_empty());
    let name = Some(query.name.as_str()).filter(|text| !text.is_empty());
    let found = match plan::lookup(&query.api_version, &query.kind, namespace, name) {
        Err(error) if error.has(Reason::KindNotServed) => return Ok(None),
        found => found?,
    };
    if name.is_some() {
        return Ok(found.first().map(Value::to_string));
    }
    let list = json!({
        "apiVersion": query.api_version,
        "kind": format!("{}List", query.kind),
        "metadata": {},
        "items": found,
    });
    Ok(Some(list.to_string()))
}
