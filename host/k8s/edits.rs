//! The user's changes to objects before they are proposed: patches, and rewritten images.

use serde::Deserialize;
use serde_json::Value;

use super::{Target, kinds, powers::Image, selector};
use crate::base::{
    error::{Error, Result},
    format::{json::Fields, yaml},
};

const CONTAINER_LISTS: [&str; 3] = ["containers", "initContainers", "ephemeralContainers"];
const MOST_VALUES: usize = 250_000;

#[derive(Clone, Default)]
pub(crate) struct Edits {
    pub patches: Vec<Patch>,
    pub rewrites: Vec<Rewrite>,
    /// All of them as they were given, for a preview's digest and a release's history.
    pub given: Vec<Value>,
}

#[derive(Clone)]
pub(crate) struct Patch {
    /// The file and line.
    pub origin: String,
    target: PatchTarget,
    change: Change,
}

#[derive(Clone)]
enum Change {
    Json(json_patch::Patch),
    Merge(Value),
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Written {
    target: PatchTarget,
    patch: Value,
}

/// What is left out matches anything.
#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct PatchTarget {
    group: Option<String>,
    version: Option<String>,
    kind: Option<String>,
    name: Option<String>,
    namespace: Option<String>,
    label_selector: Option<String>,
}

impl Edits {
    /// Adds the patches in a file: documents, or lists of them.
    pub fn add_patches(&mut self, file: &str, bytes: &[u8]) -> Result<()> {
        let read = yaml::documents(bytes, MOST_VALUES).map_err(|error| error.within(file))?;
        if read.documents.is_empty() {
            return Err(Error::usage(format!("{file} holds no patch")));
        }
        for document in read.documents {
            let origin = format!("{file}:{}", document.line);
            let entries = match document.value {
                Value::Array(entries) => entries,
                one => vec![one],
            };
            for entry in entries {
                self.add_patch(&origin, entry)
                    .map_err(|error| error.within(&origin))?;
            }
        }
        Ok(())
    }

    pub fn add_patch(&mut self, origin: &str, entry: Value) -> Result<()> {
        // The library's message could quote a value of the patch.
        let Ok(Written { target, patch }) = Written::deserialize(&entry) else {
            return Err(
                Error::usage("a patch has the keys `target` and `patch`").hint(
                    "a target may have group, version, kind, name, namespace and labelSelector",
                ),
            );
        };
        let patch = match patch {
            Value::String(text) => yaml::parse(text.as_bytes())?,
            patch => patch,
        };
        let change = match patch {
            Value::Object(_) => Change::Merge(patch),
            patch => Change::Json(serde_json::from_value(patch).map_err(|_| {
                Error::usage("`patch` is a mapping to merge, or a list of JSON Patch operations")
            })?),
        };
        self.patches.push(Patch {
            origin: origin.into(),
            target,
            change,
        });
        self.given.push(entry);
        Ok(())
    }

    /// Adds `FROM=TO`.
    pub fn add_rewrite(&mut self, flag: &str) -> Result<()> {
        let parts = flag.split_once('=');
        let Some((from, to)) = parts.filter(|(from, to)| !from.is_empty() && !to.is_empty()) else {
            return Err(Error::usage(format!(
                "{flag:?} is not FROM=TO, as in docker.io=mirror.example.com"
            )));
        };
        self.rewrites.push(Rewrite {
            from: from.trim_end_matches('/').into(),
            to: to.trim_end_matches('/').into(),
        });
        self.given.push(flag.into());
        Ok(())
    }

    /// Rewrites the images of containers and image volumes, and a custom resource's `spec.image`.
    pub fn rewrite_images(&self, object: &mut Value) {
        if self.rewrites.is_empty() || Target::of(object).group_kind() == kinds::CRD {
            return;
        }
        self.rewrite(object.pointer_mut("/spec/image"));
        self.rewrite_below(object);
    }

    fn rewrite_below(&self, value: &mut Value) {
        let fields = match value {
            Value::Object(fields) => fields,
            Value::Array(items) => {
                for item in items {
                    self.rewrite_below(item);
                }
                return;
            }
            _ => return,
        };
        for (key, child) in fields {
            for item in child.as_array_mut().into_iter().flatten() {
                if CONTAINER_LISTS.contains(&key.as_str()) {
                    self.rewrite(item.get_mut("image"));
                } else if key == "volumes" {
                    self.rewrite(item.pointer_mut("/image/reference"));
                }
            }
            self.rewrite_below(child);
        }
    }

    /// The first rewrite that fits counts.
    fn rewrite(&self, image: Option<&mut Value>) {
        if let Some(Value::String(image)) = image
            && let Some(rewritten) = self.rewrites.iter().find_map(|rule| rule.apply(image))
        {
            *image = rewritten;
        }
    }
}

impl Patch {
    /// An object that names no namespace lies in `run_namespace`.
    pub fn is_for(&self, object: &Value, run_namespace: &str) -> bool {
        let wanted = &self.target;
        let actual = Target::of(object);
        let is = |wanted: &Option<String>, actual: &str| {
            wanted.as_ref().is_none_or(|wanted| wanted == actual)
        };
        is(&wanted.group, actual.group())
            && is(
                &wanted.version,
                actual.api_version.rsplit('/').next().unwrap_or_default(),
            )
            && is(&wanted.kind, &actual.kind)
            && is(&wanted.name, object.meta("name"))
            && is(
                &wanted.namespace,
                actual.namespace.as_deref().unwrap_or(run_namespace),
            )
            && selector::matches(wanted.label_selector.as_deref().unwrap_or_default(), object)
    }

    /// Fails with the operation that does not fit.
    pub fn apply(&self, object: &mut Value) -> Result<(), String> {
        match &self.change {
            Change::Merge(patch) => json_patch::merge(object, patch),
            Change::Json(operations) => json_patch::patch(object, operations)
                .map_err(|error| format!("the patch at {} does not fit: {error}", self.origin))?,
        }
        Ok(())
    }
}

/// Replaces the start of an image's full name, up to a `/`, a tag or a digest.
#[derive(Clone)]
pub(crate) struct Rewrite {
    from: String,
    to: String,
}

impl Rewrite {
    fn apply(&self, image: &str) -> Option<String> {
        let full = Image::parse(image).to_string();
        // `nginx` and `bitnami` are short for what lies on Docker Hub.
        for registry in ["", "docker.io/", "docker.io/library/"] {
            let Some(rest) = full.strip_prefix(&format!("{registry}{}", self.from)) else {
                continue;
            };
            let is_port = rest.starts_with(':') && rest.contains('/');
            if !(rest.is_empty() || rest.starts_with(['/', ':', '@'])) || is_port {
                continue;
            }
            // A new tag or digest replaces the old ones. `host:5000` has a port, and is followed by `/`.
            let last = self.to.rsplit('/').next().unwrap_or_default();
            let keeps_rest = rest.starts_with('/') || !last.contains([':', '@']);
            return Some(format!("{}{}", self.to, if keeps_rest { rest } else { "" }));
        }
        None
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn rewrite_replaces_whole_parts_of_the_full_name() {
        for (flag, image, wanted) in [
            (
                "docker.io=m.example",
                "nginx:1",
                "m.example/library/nginx:1",
            ),
            ("docker.io=m.example:5000", "a/b:1", "m.example:5000/a/b:1"),
            (
                "nginx=m.example/web",
                "docker.io/nginx:1",
                "m.example/web:1",
            ),
            ("nginx=nginx:2", "nginx:1", "nginx:2"),
            (
                "quay.io/a=m.example/",
                "quay.io/a/b@sha256:0",
                "m.example/b@sha256:0",
            ),
            ("quay.io/a=m.example", "quay.io/ab/c:1", "quay.io/ab/c:1"),
            (
                "r.example=m.example",
                "r.example:5000/a:1",
                "r.example:5000/a:1",
            ),
        ] {
            let mut edits = Edits::default();
            edits.add_rewrite(flag).unwrap();
            let mut pod = json!({"spec": {"initContainers": [{"image": image}]}});
            edits.rewrite_images(&mut pod);
            assert_eq!(pod["spec"]["initContainers"][0]["image"], wanted, "{flag}");
        }
    }

    #[test]
    fn patch_may_be_text_as_kustomize_has_it() {
        let mut edits = Edits::default();
        let file = "target: {kind: Pod}\npatch: |\n  - {op: add, path: /a, value: 1}\n";
        edits.add_patches("p.yaml", file.as_bytes()).unwrap();
        let mut pod = json!({"kind": "Pod"});
        assert!(edits.patches[0].is_for(&pod, "web"));
        assert!(!edits.patches[0].is_for(&json!({"kind": "Job"}), "web"));
        edits.patches[0].apply(&mut pod).unwrap();
        assert_eq!(pod["a"], 1);
    }
}
