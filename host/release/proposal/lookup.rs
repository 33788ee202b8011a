//! What a task may learn before it proposes: facts about its release, the kinds that are served,
//! and the objects that it may see.

use std::{collections::BTreeSet, str::FromStr};

use serde::Serialize;
use serde_json::Value;

use super::Package;
use crate::{
    base::{
        error::{CallResult, Error, Result},
        format::json::{Fields, JsonText},
        remedy::Remedy,
    },
    gate::{RESERVED_NAMES, ReleaseScope},
    k8s::{
        Op, Request, Target,
        access::{Action, Basis, fits},
        kinds, written,
    },
    release::{Release, ReleaseClient, history::Facts},
};

/// `KIND` or `KIND/NAME`. The name may end in `*`.
#[derive(Clone, Debug)]
pub(crate) struct AllowedLookup {
    kind: String,
    name: Option<String>,
}

impl FromStr for AllowedLookup {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (kind, name) = match text.split_once('/') {
            Some((kind, name)) => (kind, Some(name)),
            None => (text, None),
        };
        if !crate::k8s::names::is_kind(kind)
            || name.is_some_and(|name| name.is_empty() || name.contains('/'))
        {
            return Err("it takes KIND or KIND/NAME, as in Secret/db".into());
        }
        Ok(Self {
            kind: kind.into(),
            name: name.map(Into::into),
        })
    }
}

impl AllowedLookup {
    fn covers(&self, target: &Target) -> bool {
        let name = target.name.as_deref().unwrap_or_default();
        kinds::is_called(&target.kind, &self.kind)
            && self.name.as_ref().is_none_or(|pattern| fits(pattern, name))
    }
}

impl Package {
    fn describe(package: Option<&Self>) -> String {
        match package {
            None => "no package".into(),
            Some(package) if package.repository.is_empty() => {
                format!("{} from local files", package.name)
            }
            Some(package) => format!("{} from {}", package.name, package.repository),
        }
    }
}

/// What a task is told of its release. wit/plan.wit describes each.
#[derive(Serialize)]
pub(crate) struct ReleaseFacts {
    name: String,
    namespace: String,
    rollback: bool,
    repeat: bool,
    #[serde(flatten)]
    repeatable: Facts,
}

impl Release {
    pub async fn facts(&self) -> Result<ReleaseFacts> {
        Ok(ReleaseFacts {
            name: self.name().into(),
            namespace: self.namespace().into(),
            rollback: self.is_rollback(),
            repeat: self.is_repeat().await?,
            repeatable: self.settle_facts().await?,
        })
    }

    /// Fails unless the release is this package's, or the user lets the package have it. Only the
    /// first declaration of a run counts.
    pub(super) async fn declare_package(&self, mut package: Option<Package>) -> Result<()> {
        if self.proposals.lock().package.is_some() {
            return Ok(());
        }
        if let Some(package) = &mut package {
            package
                .repository
                .clone_from(&self.options.proposal.repository);
        }
        // Taking a release from another plugin has been asked about already.
        if let (Some(record), Some(origin)) = (self.before(), &self.options.origin)
            && record.plugin.identity == origin.identity
        {
            let owner = Package::describe(record.package.as_ref());
            let newcomer = Package::describe(package.as_ref());
            let fact = format!(
                "the release {:?} belongs to {owner}, not {newcomer}",
                self.name()
            );
            let question = format!("{fact}.\nTake it over?");
            if owner != newcomer && !self.options.consent.obtain(question).await {
                return Err(Error::denied(fact).remedy(Remedy::TakeOver));
            }
        }
        self.begin_helm_takeover(package.as_ref()).await?;
        self.proposals.lock().package = Some(package);
        Ok(())
    }

    /// In a rollback: what the revision's own lookup found.
    fn earlier_answer(&self, wanted: &Target) -> Option<Vec<Value>> {
        let lookups = &self.options.history.rollback.as_ref()?.lookups;
        let earlier = lookups.iter().find(|one| one.wanted == *wanted)?;
        Some(earlier.found.iter().map(JsonText::parse).collect())
    }

    fn note_answer(&self, wanted: &Target, found: &[Value]) {
        for secret in found.iter().filter(|_| wanted.is_secret()) {
            for value in written::secret_values(secret) {
                self.reporter().redactor.learn(&value);
            }
        }
        self.draft.lock().add_lookup(wanted, found);
    }

    fn basis_for(&self, target: &Target, metadata: &Value) -> Option<Basis> {
        let is_taken_over = self.options.apply.adopt
            && (self.is_of_helm_namesake(metadata) || self.is_helms_hook(target, metadata));
        let is_allowed = self
            .options
            .proposal
            .lookups
            .iter()
            .any(|allowed| allowed.covers(target));
        if self.owns(metadata) || self.has_hook(metadata) || is_taken_over {
            Some(Basis::Ownership)
        } else if is_allowed && !metadata.meta("name").starts_with(RESERVED_NAMES) {
            Some(Basis::Lookup)
        } else {
            None
        }
    }

    /// The metadata of what a lookup is about, whether or not the task may see it.
    async fn look_for(&self, wanted: &Target) -> CallResult<Vec<Value>> {
        let found = if wanted.name.is_some() {
            let read = Request::get(wanted.clone()).metadata_only();
            self.host.find(read).await.map(Vec::from_iter)
        } else {
            self.host.list_metadata(wanted.clone(), "").await
        };
        let is_allowed = self
            .options
            .proposal
            .lookups
            .iter()
            .any(|allowed| allowed.covers(wanted));
        match found {
            // If that were a member, the proposal's own check would fail on it.
            Err(fault) if fault.is_rbac() && !is_allowed => Ok(Vec::new()),
            found => found,
        }
    }
}

impl ReleaseClient {
    /// Gives the release, once it is known to be this package's.
    pub async fn open_for(&self, package: Option<Package>) -> CallResult<&Release> {
        let (_, release) = self.enter_plan().await?;
        release.declare_package(package).await?;
        Ok(release)
    }

    /// Each API version that is served, and each kind as `API_VERSION/KIND`.
    pub async fn served(&self) -> CallResult<Vec<String>> {
        let (entered, _) = self.enter_plan().await?;
        let ask = |api_version| {
            entered.send(Request::new(
                Op::DiscoverAll,
                Target::kind(api_version, "APIGroup", None),
            ))
        };
        let (core, others) = tokio::try_join!(ask("v1"), ask("apps/v1"))?;
        let mut served = BTreeSet::new();
        add_served(&core.object, &mut served);
        add_served(&others.object, &mut served);
        Ok(served.into_iter().collect())
    }

    /// The objects that the task may see, of those that `wanted` names.
    pub async fn look_up(&self, wanted: Target) -> CallResult<Vec<Value>> {
        let (entered, release) = self.enter_plan().await?;
        release.declare_package(None).await?;
        if let Some(found) = release.earlier_answer(&wanted) {
            release.note_answer(&wanted, &found);
            return Ok(found);
        }
        let mut found = Vec::new();
        let mut is_any_hidden = false;
        for metadata in release.look_for(&wanted).await? {
            let target = Target::of(&metadata);
            let Some(basis) = release.basis_for(&target, &metadata) else {
                release.proposals.lock().hidden.insert(target.identity());
                is_any_hidden = true;
                continue;
            };
            let read = Request::get(target.clone()).under(Action::Planned(basis));
            // Another object may have taken its name meanwhile.
            let object = entered.find(read).await?;
            if let Some(mut object) =
                object.filter(|object| object.meta("uid") == metadata.meta("uid"))
            {
                object.take_meta("managedFields");
                found.push(object);
            }
        }
        release.note_answer(&wanted, &found);
        let reporter = release.reporter();
        let looked_up = &mut release.proposals.lock().looked_up;
        if !looked_up.contains(&wanted) {
            if is_any_hidden {
                let name = wanted.name.iter().map(|name| format!("/{name}"));
                let object = wanted.kind.clone() + &name.collect::<String>();
                let text =
                    format!("the lookup of {wanted} does not see what is not the release's own");
                reporter.warn_with(text, Remedy::AllowLookup { object });
            } else if found.is_empty() {
                reporter.info(format!("the lookup of {wanted} found nothing"));
            }
            looked_up.push(wanted);
        }
        Ok(found)
    }
}

/// Reads aggregated discovery or, from an old server, the plain lists of versions.
fn add_served(reply: &Value, served: &mut BTreeSet<String>) {
    for group in reply.items("items") {
        for version in group.items("versions") {
            let api_version = format!("{}/{}", group.meta("name"), version.text("version"));
            let api_version = api_version.trim_start_matches('/');
            served.insert(api_version.into());
            for resource in version.items("resources") {
                served.insert(format!(
                    "{api_version}/{}",
                    resource["responseKind"].text("kind")
                ));
            }
        }
    }
    served.extend(
        reply
            .items("versions")
            .iter()
            .filter_map(Value::as_str)
            .map(Into::into),
    );
    for group in reply.items("groups") {
        let versions = group.items("versions").iter();
        served.extend(versions.map(|version| version.text("groupVersion").into()));
    }
}
