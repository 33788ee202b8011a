//! A namespace needs exactly one OperatorGroup. With none or two, a Subscription stalls in silence.

use std::collections::BTreeSet;

use serde::Deserialize;
use serde_json::{Value, json};

use super::{OPERATOR_GROUP, Operator};
use crate::{Error, NAMESPACE, Ref, Result, kube, report};

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct GroupSpec {
    target_namespaces: Vec<String>,
    selector: Value,
}

fn describe(targets: &[String]) -> String {
    let mut targets: BTreeSet<&str> = targets.iter().map(String::as_str).collect();
    targets.remove("");
    if targets.is_empty() {
        "all namespaces".into()
    } else {
        Vec::from_iter(targets).join(", ")
    }
}

impl Operator<'_> {
    pub(super) fn ensure_group(&self) -> Result<()> {
        if let Some(group) = self.wanted_group()? {
            kube::apply(&group)?;
        }
        Ok(())
    }

    /// The OperatorGroup to apply. `None` if someone else's will do.
    pub(super) fn wanted_group(&self) -> Result<Option<Value>> {
        let namespace = self.namespace;
        let groups: Vec<Value> = kube::list(OPERATOR_GROUP.all().within(namespace))?;
        match (&groups[..], self.group) {
            ([], Some(name)) => {
                let target = OPERATOR_GROUP.named(name).within(namespace);
                Ok(Some(self.own_group(target)))
            }
            ([], None) => {
                let problem = match kube::get::<Value>(NAMESPACE.named(namespace))? {
                    Some(_) => "has no OperatorGroup",
                    None => "does not exist",
                };
                Err(Error::failed(format!(
                    "the namespace {namespace} {problem}\nOpenShift ships it, with an \
                     OperatorGroup for all namespaces; elsewhere, create both first"
                )))
            }
            ([group], Some(name)) if Ref::from(group).name == name && kube::owns(group)? => {
                Ok(Some(self.own_group(group.into())))
            }
            ([group], _) => self.reuse_group(group).map(|()| None),
            (several, _) => {
                let names: Vec<_> = several.iter().map(|group| Ref::from(group).name).collect();
                Err(Error::failed(format!(
                    "the namespace {namespace} has several OperatorGroups: {}\n\
                     OLM needs exactly one",
                    names.join(", ")
                )))
            }
        }
    }

    fn own_group(&self, target: Ref) -> Value {
        let targets = Some(&self.targets).filter(|targets| !targets.is_empty());
        target.object(json!({"spec": {"targetNamespaces": targets}}))
    }

    fn reuse_group(&self, group: &Value) -> Result<()> {
        let spec = Option::<GroupSpec>::deserialize(&group["spec"])?.unwrap_or_default();
        let theirs = if spec.target_namespaces.is_empty() && !spec.selector.is_null() {
            "the namespaces of a selector".into()
        } else {
            describe(&spec.target_namespaces)
        };
        let wanted = describe(&self.targets);
        let group = Ref::from(group);
        if theirs != wanted {
            let package = self.package;
            return Err(Error::failed(format!(
                "{group} targets {theirs}, but {package} needs {wanted}"
            )));
        }
        report::debug(format!("reusing {group}"));
        Ok(())
    }
}
