//! Finds out which proposed objects exist, and whose they are.

use std::collections::{BTreeMap, HashMap};

use serde_json::Value;

use super::{
    Candidate, Standing,
    refusals::{Ground, Refusals},
};
use crate::{
    base::{concurrent, error::CallResult, format::json::Fields, remedy::Remedy, text::first_few},
    gate::ReleaseScope,
    k8s::{Identity, PART_OF, Request, Target, definition, kinds, managed_fields, ownership},
    release::{Release, survey::WORTH_A_LIST},
};

const HOOK_MARK: &str = "-hook";

/// Whether it has the label of some release's hook.
pub(crate) fn is_labelled_as_hook(object: &Value) -> bool {
    object["metadata"]["labels"]
        .text(PART_OF)
        .ends_with(HOOK_MARK)
}

/// What a read of one object's metadata gave.
enum Sighting {
    Absent,
    Present(Value),
    Forbidden,
}

impl Release {
    /// The value of its hooks' label. It differs from the members', so no prune finds them.
    pub(in crate::release) fn hook_id(&self) -> String {
        format!("{}{HOOK_MARK}", self.id)
    }

    pub(in crate::release) fn has_hook(&self, object: &Value) -> bool {
        object["metadata"]["labels"][PART_OF] == self.hook_id()
            && managed_fields::entries(object).any(|entry| {
                self.is_own_manager(entry.manager())
                    && entry.holds(&["metadata", "labels", PART_OF])
            })
    }

    /// Gives each candidate its standing.
    pub(super) async fn survey_owners(
        &self,
        candidates: &mut [Candidate],
        refusals: &mut Refusals,
    ) -> CallResult<()> {
        let mut sightings = self.sight_all(candidates).await?;
        for candidate in candidates.iter_mut() {
            match sightings.remove(&candidate.target.identity()) {
                None | Some(Sighting::Absent) => {}
                Some(Sighting::Forbidden) => candidate.standing = Standing::Unknown,
                Some(Sighting::Present(prior)) => candidate.prior = Some(prior),
            }
        }
        let judgements = candidates
            .iter()
            .enumerate()
            .map(async |(index, candidate)| {
                CallResult::Ok((index, self.standing_of(candidate).await?))
            });
        let mut judgements = concurrent::all(judgements.collect()).await?;
        judgements.sort_by_key(|(index, _)| *index);
        for (candidate, (_, judgement)) in candidates.iter_mut().zip(judgements) {
            match judgement {
                Ok(standing) => candidate.standing = standing,
                Err(obstacle) => {
                    refusals.add(Ground::Ownership, &candidate.origin, obstacle.problem);
                    if let Some(remedy) = obstacle.remedy {
                        refusals.advise(remedy);
                    }
                }
            }
        }
        Ok(())
    }

    async fn sight_all(&self, candidates: &[Candidate]) -> CallResult<HashMap<Identity, Sighting>> {
        let mut collections = BTreeMap::<Identity, Vec<&Target>>::new();
        for Candidate {
            target, is_served, ..
        } in candidates
        {
            let lies_in_nothing =
                self.lacks_namespace() && target.namespace.as_deref() == Some(self.namespace());
            if *is_served && target.name.is_some() && !lies_in_nothing {
                let collection = Identity {
                    name: String::new(),
                    ..target.identity()
                };
                collections.entry(collection).or_default().push(target);
            }
        }
        let lists = collections
            .values()
            .map(async |targets| self.list(targets).await);
        let listed = concurrent::all(lists.collect()).await?;
        let mut sightings: HashMap<Identity, Sighting> = listed.into_iter().flatten().collect();

        let mut reads = Vec::new();
        for target in collections.into_values().flatten() {
            if !sightings.contains_key(&target.identity()) {
                reads.push(self.sight(target));
            }
        }
        sightings.extend(concurrent::all(reads).await?);
        Ok(sightings)
    }

    /// Reads the objects of one collection at once. Gives nothing where that is not worth it, or
    /// not allowed.
    async fn list(&self, targets: &[&Target]) -> CallResult<Vec<(Identity, Sighting)>> {
        if targets.len() < WORTH_A_LIST {
            return Ok(Vec::new());
        }
        let collection = Target {
            name: None,
            ..targets[0].clone()
        };
        let place = collection.identity();
        let listed = match self.host.list_metadata(collection, "").await {
            Err(fault) if fault.is_rbac() => return Ok(Vec::new()),
            listed => listed?,
        };
        let mut by_name = HashMap::new();
        let mut labelled = Vec::new();
        for object in listed {
            let name = object.meta("name").to_owned();
            if object["metadata"]["labels"][PART_OF] == *self.id {
                labelled.push(name.clone());
            }
            by_name.insert(name, object);
        }
        self.proposals.lock().labelled.insert(place, labelled);
        let mut sightings = Vec::new();
        for target in targets {
            let identity = target.identity();
            let found = by_name.remove(&identity.name);
            sightings.push((identity, found.map_or(Sighting::Absent, Sighting::Present)));
        }
        Ok(sightings)
    }

    async fn sight(&self, target: &Target) -> CallResult<(Identity, Sighting)> {
        let sighting = match self
            .host
            .find(Request::get(target.clone()).metadata_only())
            .await
        {
            Ok(found) => found.map_or(Sighting::Absent, Sighting::Present),
            Err(fault) if fault.is_rbac() => Sighting::Forbidden,
            Err(fault) => return Err(fault),
        };
        Ok((target.identity(), sighting))
    }

    async fn standing_of(&self, candidate: &Candidate) -> CallResult<Result<Standing, Obstacle>> {
        let target = &candidate.target;
        let Some(prior) = &candidate.prior else {
            return Ok(Ok(candidate.standing));
        };
        if self.owns(prior) || self.has_hook(prior) {
            return Ok(Ok(Standing::Own));
        }
        let may_adopt = self.options.apply.adopt;
        let has_our_label = prior["metadata"]["labels"][PART_OF] == *self.id;
        if target.group_kind() == kinds::NAMESPACE && !(has_our_label && may_adopt) {
            self.warn_of_missing_labels(candidate, prior);
            return Ok(Ok(Standing::Shared));
        }
        let other_release = self.other_owner(prior).await?;
        let is_adoptable = may_adopt && other_release.is_none();
        if !is_adoptable && self.is_same_definition(candidate).await? {
            return Ok(Ok(Standing::Shared));
        }
        if let Some(other) = other_release {
            let problem = format!(
                "{target} is a member of the release {other}, which must let go of it first"
            );
            return Ok(Err(Obstacle {
                problem,
                remedy: None,
            }));
        }
        if !may_adopt {
            return Ok(Err(Obstacle {
                problem: format!("{target} exists, and {}", self.whose(target, prior)),
                remedy: Some(Remedy::Adopt),
            }));
        }
        if self.proposals.lock().hidden.contains(&target.identity()) {
            let name = target.name.as_deref().unwrap_or_default();
            let object = format!("{}/{name}", target.kind);
            return Ok(Err(Obstacle {
                problem: format!(
                    "{target} exists, but its lookup found nothing, so what is proposed in its \
                     place may replace a password"
                ),
                remedy: Some(Remedy::AllowLookup { object }),
            }));
        }
        Ok(Ok(Standing::Adopted))
    }

    /// The namespace and name of another release that has this object as its member or hook.
    async fn other_owner(&self, object: &Value) -> CallResult<Option<String>> {
        let Some(owner) = self.owner_of(object) else {
            return Ok(None);
        };
        let exists = self.other_release(owner.manager()).await?.exists();
        Ok(exists.then(|| owner.manager().trim_start_matches("kubehost/").into()))
    }

    async fn is_same_definition(&self, candidate: &Candidate) -> CallResult<bool> {
        if candidate.target.group_kind() != kinds::CRD {
            return Ok(false);
        }
        let live = self
            .host
            .find(Request::get(candidate.target.clone()))
            .await?;
        Ok(live.is_some_and(|live| definition::is_same(&live, &candidate.object)))
    }

    /// As it reads after "exists, and".
    fn whose(&self, target: &Target, object: &Value) -> String {
        if self.is_disowned(target, object) {
            return "is no longer a member, as someone else has created or replaced it".into();
        }
        if let Some(tool) = ownership::other_tool(object, |manager| self.is_own_manager(manager)) {
            return format!("is managed by {tool}");
        }
        match managed_fields::entries(object).find(|entry| entry.subresource().is_empty()) {
            Some(entry) => format!("was written by {:?}", entry.manager()),
            None => "is not this release's".into(),
        }
    }

    /// Pods may be refused without the labels that a source gives its Namespace.
    fn warn_of_missing_labels(&self, candidate: &Candidate, live: &Value) {
        let mut missing = Vec::new();
        let proposed = candidate.object["metadata"]["labels"].as_object();
        for (key, value) in proposed.into_iter().flatten() {
            if live["metadata"]["labels"][key] != *value {
                missing.push(format!("{key}={}", value.as_str().unwrap_or_default()));
            }
        }
        if !missing.is_empty() {
            self.reporter().warn(format!(
                "{} exists, so it is left as it is, without the labels {}",
                candidate.target,
                first_few(missing, 5)
            ));
        }
    }
}

/// Why an existing object cannot be written.
struct Obstacle {
    problem: String,
    remedy: Option<Remedy>,
}
