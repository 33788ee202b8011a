//! Where an object keeps Pod templates.

use serde_json::Value;

use super::field::{Field, push_key};
use crate::{
    base::format::json::{Fields, TOO_DEEP},
    k8s::{Target, kinds},
};

const CONTAINER_LISTS: [&str; 3] = ["initContainers", "containers", "ephemeralContainers"];

pub(super) struct Template<'a> {
    pub metadata: Field<'a>,
    pub spec: Field<'a>,
    /// Those of all three lists.
    pub containers: Vec<Field<'a>>,
}

impl<'a> Template<'a> {
    fn new(metadata: Field<'a>, spec: Field<'a>) -> Self {
        let mut containers = Vec::new();
        for list in CONTAINER_LISTS {
            containers.extend(spec.list(list));
        }
        Self {
            metadata,
            spec,
            containers,
        }
    }

    /// Whether this stands for a part of the object that was too deep to be read.
    pub fn is_unread(&self) -> bool {
        self.spec.text() == TOO_DEEP
    }
}

/// The keys that lead to the template of a workload. A Pod is its own.
pub(super) fn template_path(target: &Target) -> Option<&'static [&'static str]> {
    match target.group_kind() {
        ("", "Pod") => Some(&[]),
        ("", "PodTemplate") => Some(&["template"]),
        ("", "ReplicationController")
        | ("apps" | "extensions", "Deployment" | "DaemonSet" | "ReplicaSet")
        | ("apps", "StatefulSet")
        | ("batch", "Job")
        | ("apps.openshift.io", "DeploymentConfig") => Some(&["spec", "template"]),
        ("batch", "CronJob") => Some(&["spec", "jobTemplate", "spec", "template"]),
        _ => None,
    }
}

pub(super) fn find<'a>(target: &Target, root: &Field<'a>) -> Vec<Template<'a>> {
    if let Some(path) = template_path(target) {
        let template = root.at(path);
        return vec![Template::new(
            template.get("metadata"),
            template.get("spec"),
        )];
    }
    // A StatefulSet's controller makes Pods from the template in a ControllerRevision.
    let is_free_form = !kinds::is_built_in_group(target.group())
        || target.group_kind() == ("apps", "ControllerRevision");
    let mut search = Search::default();
    if is_free_form {
        search.visit(root.value, None);
    }
    search.found
}

/// A walk through an object of any shape. It keeps one path, so a step costs only its own key.
#[derive(Default)]
struct Search<'a> {
    path: String,
    found: Vec<Template<'a>>,
}

/// The map of which a value is the `spec`.
struct Parent<'a> {
    value: &'a Value,
    path_length: usize,
}

impl<'a> Search<'a> {
    fn visit(&mut self, value: &'a Value, parent: Option<Parent<'a>>) {
        if is_pod_spec(value) || *value == TOO_DEEP {
            self.keep(value, parent);
        }
        let path_length = self.path.len();
        for (index, item) in value.as_array().into_iter().flatten().enumerate() {
            self.path.push_str(&format!("[{index}]"));
            self.visit(item, None);
            self.path.truncate(path_length);
        }
        for (key, child) in value.as_object().into_iter().flatten() {
            // The server and the operator fill these in, and nothing runs from them.
            if path_length == 0 && matches!(key.as_str(), "metadata" | "status") {
                continue;
            }
            push_key(&mut self.path, key);
            self.visit(
                child,
                (key == "spec").then_some(Parent { value, path_length }),
            );
            self.path.truncate(path_length);
        }
    }

    fn keep(&mut self, value: &'a Value, parent: Option<Parent<'a>>) {
        let spec = Field {
            value,
            path: self.path.clone(),
        };
        let holder = match parent {
            Some(parent) => Field {
                value: parent.value,
                path: self.path[..parent.path_length].to_owned(),
            },
            None => spec.clone(),
        };
        self.found.push(Template::new(holder.get("metadata"), spec));
    }
}

/// Operators often fill in the image, so a container with only a name counts.
fn is_pod_spec(value: &Value) -> bool {
    let is_container = |item: &Value| {
        ["name", "image", "securityContext"]
            .iter()
            .any(|key| !item[key].is_null())
    };
    CONTAINER_LISTS
        .iter()
        .any(|list| value.items(list).iter().any(is_container))
}
