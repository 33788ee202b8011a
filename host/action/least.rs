//! The least that must be allowed for exactly what a task proposed: as a policy, and as roles.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;
use serde_json::{Value, json};

use crate::{
    base::error::{Error, Result},
    k8s::Target,
    plugin::permissions::{
        Policy, Rules,
        ceiling::Ceiling,
        rbac::{APPLY_VERBS, Roles},
    },
    release::{
        Name,
        proposal::{APPLY_NEEDS, MOST_NAMED, Review, Reviewed},
    },
};

/// The objects of one kind in one namespace.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Collection<'a> {
    group: &'a str,
    kind: &'a str,
    namespace: Option<&'a str>,
}

fn collections(review: &Review) -> BTreeMap<Collection<'_>, Vec<&Reviewed>> {
    let mut collections = BTreeMap::<_, Vec<_>>::new();
    for object in &review.objects {
        let target = &object.target;
        let collection = Collection {
            group: target.group(),
            kind: &target.kind,
            namespace: target.namespace.as_deref(),
        };
        collections.entry(collection).or_default().push(object);
    }
    collections
}

/// `None` if the server will choose one of them.
fn names_of(objects: &[&Reviewed]) -> Option<Vec<String>> {
    let names = objects.iter().map(|object| object.target.name.clone());
    Some(
        names
            .collect::<Option<BTreeSet<_>>>()?
            .into_iter()
            .collect(),
    )
}

/// `asked` are the task's own rules.
pub(crate) fn policy(
    review: &Review,
    asked: &Rules,
    namespace: &str,
) -> Result<impl Serialize + use<>> {
    let mut kube = Vec::new();
    let mut secret = Vec::new();
    for (collection, objects) in collections(review) {
        let mut rule = match names_of(&objects) {
            Some(names) => json!({"verbs": ["apply"], "names": names}),
            None => json!({"verbs": ["apply", "create"]}),
        };
        if let Some(namespace) = collection.namespace {
            rule["namespaces"] = json!([namespace]);
        }
        if objects[0].target.is_secret() {
            secret.push(rule);
        } else {
            rule["group"] = collection.group.into();
            rule["kind"] = collection.kind.into();
            kube.push(rule);
        }
    }
    let mut allow = json!({"kube": kube, "secret": secret});
    if review.lookups.iter().any(Target::is_secret) {
        allow["plan"] = json!([{"verbs": ["reveal"]}]);
    }
    let proposed = serde_json::from_value(allow)
        .map_err(|error| Error::failed("cannot write the policy").because(error))?;
    let mut allow = asked.clone();
    allow.extend(&proposed);
    Ok(Policy::allowing(
        allow,
        Ceiling::lowest(&review.for_ceiling, namespace),
    ))
}

/// The roles under which the proposal can be installed, applied again and uninstalled.
pub(crate) fn roles(review: &Review, asked: &Rules, name: &Name, namespace: &str) -> Vec<Value> {
    let mut roles = Roles::of(asked);
    name.add_roles(&mut roles, namespace, true);
    let mut members = BTreeMap::<_, usize>::new();
    for object in review.objects.iter().filter(|object| !object.is_hook) {
        *members.entry(object.target.group_kind()).or_default() += 1;
    }
    for (collection, objects) in collections(review) {
        let places = collection
            .namespace
            .map(|namespace| vec![namespace.to_owned()]);
        let mut add = |names, verbs: &[&'static str]| {
            roles.add(
                places.clone(),
                collection.group,
                &objects[0].plural,
                names,
                verbs,
            );
        };
        let names = names_of(&objects);
        add(names.clone(), APPLY_NEEDS);
        add(names.clone(), &["delete"]);
        // An object with finalizers is watched until it is gone.
        if !objects[0].target.is_secret() || objects.iter().any(|one| one.is_awaited || one.is_hook)
        {
            add(names, APPLY_VERBS);
        }
        if members.get(&(collection.group, collection.kind)) > Some(&MOST_NAMED) {
            add(None, &["list"]);
        }
    }
    // Holding the rules is less than `escalate`, with which the account could write any.
    for handout in &review.handouts {
        match handout.rules.as_ref().filter(|_| !handout.varies) {
            Some(rules) => {
                for rule in rules {
                    roles.hold(&handout.scope, rule.clone());
                }
            }
            None => roles.hold(&handout.scope, handout.bypass.clone()),
        }
    }
    roles.objects(&format!("kubehost:{namespace}:{}", name.name))
}
