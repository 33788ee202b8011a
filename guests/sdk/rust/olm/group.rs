//! A namespace needs exactly one OperatorGroup. With none or two, a Subscription stalls without a sign.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::{OPERATOR_GROUP, Operator, text};
use crate::{Error, NAMESPACE, Ref, Result, kube, report};

fn describe<'a>(targets: impl IntoIterator<Item = &'a str>) -> String {
    let targets: BTreeSet<_> = targets
        .into_iter()
        .filter(|target| !target.is_empty())
        .collect();
    if targets.is_empty() {
        "all namespaces".into()
    } else {
        Vec::from_iter(targets).join(", ")
    }
}

impl Operator<'_> {
    pub(super) fn ensure_group(&self) -> Result<()> {
        let (namespace, groups) = (
            self.namespace,
            kube::list::<Value>(OPERATOR_GROUP.all().within(self.namespace))?,
        );
        let write = |target: Ref| {
            let targets = Some(&self.targets).filter(|targets| !targets.is_empty());
            kube::apply(&target.object(json!({"spec": {"targetNamespaces": targets}}))).map(drop)
        };
        match (&groups[..], self.group) {
            ([], Some(name)) => write(OPERATOR_GROUP.named(name).within(namespace)),
            ([], None) => {
                let exists = kube::get::<Value>(NAMESPACE.named(namespace))?.is_some();
                let problem = if exists {
                    "has no OperatorGroup"
                } else {
                    "does not exist"
                };
                Err(Error::failed(format!(
                    "the namespace {namespace} {problem}\nOpenShift ships it, with an OperatorGroup for all namespaces; elsewhere, create both first"
                )))
            }
            ([group], Some(name)) if group["metadata"]["name"] == name && kube::owns(group)? => {
                write(group.into())
            }
            ([group], _) => {
                let (spec, wanted) = (
                    &group["spec"],
                    describe(self.targets.iter().map(String::as_str)),
                );
                let theirs = match spec["targetNamespaces"]
                    .as_array()
                    .filter(|targets| !targets.is_empty())
                {
                    None if !spec["selector"].is_null() => "the namespaces of a selector".into(),
                    targets => describe(targets.into_iter().flatten().map(text)),
                };
                if theirs != wanted {
                    return Err(Error::failed(format!(
                        "{} targets {theirs}, but {} needs {wanted}",
                        Ref::from(group),
                        self.package
                    )));
                }
                report::debug(format!("reusing {}", Ref::from(group)));
                Ok(())
            }
            (several, _) => {
                let names: Vec<_> = several
                    .iter()
                    .map(|group| text(&group["metadata"]["name"]))
                    .collect();
                Err(Error::failed(format!(
                    "the namespace {namespace} has several OperatorGroups: {}\nOLM needs exactly one",
                    names.join(", ")
                )))
            }
        }
    }
}
