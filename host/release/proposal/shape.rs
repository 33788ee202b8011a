//! Makes a proposal's items into objects that could be applied, each in its scope.

use std::collections::{BTreeSet, HashMap};
use std::time::Duration;

use serde_json::Value;

use super::{
    Candidate, Standing,
    powers::Judged,
    refusals::{Ground, Refusals},
};
use crate::{
    base::{
        concurrent,
        error::CallResult,
        format::json::Fields,
        limits::Limit,
        progress::{Redactor, printable},
        text::clip,
    },
    gate::Entered,
    k8s::{
        Resource, Target,
        edits::Edits,
        kinds,
        powers::{Claim, Rule},
        written,
    },
    release::Release,
};

/// An object or a List, as a task proposes it.
pub(crate) struct Item {
    pub document: Value,
    pub origin: String,
    pub is_hook: bool,
}

/// An object whose scope is not known yet.
struct Shaped {
    item: usize,
    origin: String,
    is_hook: bool,
    object: Value,
    unedited: Option<Value>,
}

/// By API version and kind.
type Resources = HashMap<(String, String), Resource>;

pub(super) async fn read(
    entered: Entered<'_>,
    release: &Release,
    items: Vec<Item>,
    refusals: &mut Refusals,
) -> CallResult<Vec<Candidate>> {
    let context = entered.context();
    let edits = &release.options.proposal.edits;
    let mut is_used = vec![false; edits.patches.len()];
    let mut shaped = Vec::new();
    for (index, item) in items.into_iter().enumerate() {
        let mut objects = Vec::new();
        written::flatten(
            item.document,
            printable(&clip(&item.origin, 300)),
            &mut objects,
        );
        context
            .limits
            .check(Limit::Objects, shaped.len() + objects.len())?;
        for (origin, object) in objects {
            match shape(entered, edits, &mut is_used, object, item.is_hook) {
                Ok((object, unedited)) => shaped.push(Shaped {
                    item: index,
                    origin,
                    is_hook: item.is_hook,
                    object,
                    unedited,
                }),
                Err(problem) => refusals.add(Ground::Shape, &origin, problem),
            }
        }
    }
    learn_secrets(&shaped, &context.reporter.redactor);
    // A later proposal may well leave out what a patch is for.
    if release.proposals.lock().review.is_none() {
        for (patch, _) in edits
            .patches
            .iter()
            .zip(is_used)
            .filter(|(_, is_used)| !is_used)
        {
            refusals.add(
                Ground::Shape,
                &patch.origin,
                "no object is the target of this patch",
            );
        }
    }

    let resources = resources_of(entered, &shaped).await?;
    let mut origins = HashMap::new();
    let mut candidates = Vec::new();
    for one in shaped {
        let candidate = place(one, &resources, &context.namespace);
        let target = &candidate.target;
        // A chart may have a hook and a member of one name, but then deletes one for the other.
        let name = target.name.as_deref().unwrap_or(&candidate.origin);
        let key = target.clone().named(name).identity();
        match origins.insert(key, candidate.origin.clone()) {
            Some(first) if target.name.is_some() => {
                let problem = format!("{target} is also at {first}");
                refusals.add(Ground::Shape, &candidate.origin, problem);
            }
            _ => candidates.push(candidate),
        }
    }
    Ok(candidates)
}

/// Gives the object, and what it was before the user's edits if those changed it.
fn shape(
    entered: Entered<'_>,
    edits: &Edits,
    is_used: &mut [bool],
    mut object: Value,
    is_hook: bool,
) -> Result<(Value, Option<Value>), String> {
    written::clean(&mut object)?;
    let mut unedited = None;
    if !edits.given.is_empty() {
        let original = object.clone();
        for (patch, is_used) in edits.patches.iter().zip(is_used) {
            if patch.is_for(&object, &entered.context().namespace) {
                *is_used = true;
                patch.apply(&mut object)?;
            }
        }
        edits.rewrite_images(&mut object);
        written::clean(&mut object)?;
        unedited = Some(original).filter(|original| *original != object);
    }
    let object = entered.check_shape(object)?;
    if object.meta("name").is_empty() && !is_hook {
        return Err(
            "it has `generateName` and no name, so no later run could find it again".into(),
        );
    }
    Ok((object, unedited))
}

/// From here on, the values of the Secrets are masked in all output. One that stands in an object's
/// name is in plain sight anyway, and masking it would only garble that name.
fn learn_secrets(shaped: &[Shaped], redactor: &Redactor) {
    let mut secrets = shaped
        .iter()
        .filter(|one| one.object["kind"] == "Secret")
        .peekable();
    if secrets.peek().is_none() {
        return;
    }
    let names: String = shaped
        .iter()
        .map(|one| Target::of(&one.object).to_string())
        .collect();
    for secret in secrets {
        for value in written::secret_values(&secret.object) {
            if memchr::memmem::find(names.as_bytes(), &value).is_none() {
                redactor.learn(&value);
            }
        }
    }
}

/// The resources that the proposal defines, and those of its other kinds that are served.
async fn resources_of(entered: Entered<'_>, shaped: &[Shaped]) -> CallResult<Resources> {
    let mut resources = Resources::new();
    let mut wanted = BTreeSet::new();
    for Shaped { object, .. } in shaped {
        wanted.insert((
            object.text("apiVersion").to_owned(),
            object.text("kind").to_owned(),
        ));
        let group = object["spec"].text("group");
        let kind = object["spec"]["names"].text("kind");
        if let Some(resource) = Resource::defined_by(object, group, kind) {
            for version in object["spec"].items("versions") {
                let api_version = format!("{group}/{}", version.text("name"));
                resources.insert((api_version, kind.into()), resource.clone());
            }
        }
    }
    wanted.retain(|key| !resources.contains_key(key));
    let look_up = async |key: (String, String)| {
        let target = Target::kind(&key.0, &key.1, None);
        let found = entered.resolve(&target, Duration::ZERO).await?;
        CallResult::Ok(found.map(|resource| (key, resource)))
    };
    let found = concurrent::all(wanted.into_iter().map(look_up).collect()).await?;
    resources.extend(found.into_iter().flatten());
    Ok(resources)
}

/// Settles the object's namespace.
fn place(shaped: Shaped, resources: &Resources, run_namespace: &str) -> Candidate {
    let mut object = shaped.object;
    let given = Target::of(&object);
    let known = resources.get(&(given.api_version.clone(), given.kind.clone()));
    let resource = known.cloned().unwrap_or_else(|| Resource {
        namespaced: true,
        ..Resource::likely(&given)
    });
    object.take_meta("namespace");
    if resource.namespaced {
        object.set_meta(
            "namespace",
            given.namespace.as_deref().unwrap_or(run_namespace),
        );
    }
    Candidate {
        item: shaped.item,
        origin: shaped.origin,
        target: Target::of(&object),
        object,
        unedited: shaped.unedited,
        resource,
        is_served: known.is_some(),
        is_hook: shaped.is_hook,
        prior: None,
        standing: Standing::Absent,
    }
}

/// Refuses the kinds that are not served, unless something that is proposed could install them.
/// Gives what is unchecked then.
pub(super) fn check_served(
    candidates: &[Candidate],
    judged: &Judged,
    awaits_kinds: bool,
    refusals: &mut Refusals,
) -> Vec<String> {
    let defining = Rule::one("create", kinds::CRD.0, "customresourcedefinitions", None);
    let may_define = judged.findings.iter().any(|finding| match &finding.claim {
        Claim::Rbac(grant) | Claim::ClusterAdmin(grant, _) => {
            defining.is_covered_by(std::slice::from_ref(&*grant.rule))
        }
        _ => finding.object.kind == "APIService" || finding.installs_operators(),
    });
    let mut unchecked = Vec::new();
    for candidate in candidates.iter().filter(|candidate| !candidate.is_served) {
        let target = &candidate.target;
        let fact = format!(
            "the server does not serve {} in {}",
            target.kind, target.api_version
        );
        if kinds::is_built_in_group(target.group()) || !target.group().contains('.') {
            refusals.add(Ground::Shape, &candidate.origin, fact);
        } else if awaits_kinds || may_define {
            unchecked.push(format!("{target}, as {fact} yet"));
        } else {
            refusals.add(
                Ground::Shape,
                &candidate.origin,
                fact + "; is its CRD installed?",
            );
        }
    }
    unchecked
}
