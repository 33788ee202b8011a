//! Decides from OLM's objects what a run does next. Nothing here calls the host.
//!
//! Only the phase `Succeeded` of the CSV that the Subscription names is success. A condition can be
//! stale, and most failures clear by themselves, so few are final and none is at once.

use std::time::Duration;

use super::objects::{Condition, Object, Status};

/// A Subscription has no `observedGeneration`, so only a quiet status shows the end of a channel.
const SETTLE: Duration = Duration::from_secs(30);
/// The same while `BundleUnpacking` may be left over from the step before.
const SETTLE_IN_DOUBT: Duration = Duration::from_secs(120);
/// How long a failure that only the user can mend must last before it ends the run.
const GRACE: Duration = Duration::from_secs(10);
const FIRST_TOUCH: Duration = Duration::from_secs(3);
const TOUCH_PERIOD: Duration = Duration::from_secs(15);

const RESOLUTION_FAILED: &str = "ResolutionFailed";
const CATALOG_UNHEALTHY: &str = "CatalogSourcesUnhealthy";
const UNPACKING: &str = "BundleUnpacking";
const UNPACK_FAILED: &str = "BundleUnpackFailed";

/// What to say if one of these CSVs is a copy of the operator's.
pub fn installed_elsewhere(csvs: &[Object], prefixes: [&str; 2]) -> Option<String> {
    let copy = csvs
        .iter()
        .find(|csv| csv.is_copy() && csv.is_of(prefixes))?;
    let origin = copy.metadata.labels.get("olm.copiedFrom")?;
    Some(format!(
        "{} is already installed from the namespace {origin}, and serves this one\n\
         to use it, set operatorNamespace={origin}",
        copy.metadata.name
    ))
}

/// Compares the numbers in two CSVs' names, which by custom end in `.vVERSION`.
pub fn is_newer(csv: &str, than: &str) -> bool {
    let numbers = |name: &str| -> Vec<u64> {
        let version = name.rsplit_once(".v").map_or(name, |(_, version)| version);
        let digits = version.split(|next: char| !next.is_ascii_digit());
        digits.filter_map(|part| part.parse().ok()).collect()
    };
    numbers(csv) > numbers(than)
}

/// The watched objects at one moment.
pub struct Snapshot {
    pub namespace: String,
    pub subscription: Object,
    pub csvs: Vec<Object>,
    pub plans: Vec<Object>,
}

impl Snapshot {
    fn csv(&self, name: &str) -> Option<&Object> {
        self.csvs.iter().find(|csv| {
            csv.metadata.name == name && !csv.is_copy() && csv.metadata.deletion_timestamp.is_none()
        })
    }

    /// The CSV that OLM is working towards, or else the installed one.
    fn newest_csv(&self) -> Option<&Object> {
        let status = &self.subscription.status;
        self.csv(&status.current_csv)
            .or(self.csv(&status.installed_csv))
    }

    fn is_upgrading(&self) -> bool {
        let status = &self.subscription.status;
        !status.current_csv.is_empty() && status.current_csv != status.installed_csv
    }

    /// Whether OLM has no plan and no CSV under way.
    fn is_idle(&self) -> bool {
        !self.is_upgrading() && self.newest_csv().is_none_or(Object::has_succeeded)
    }

    fn approval_note(&self, plan: &Object) -> String {
        format!(
            "InstallPlan {name} for {csvs} requires approval (one Manual Subscription makes every \
             plan in its namespace manual); to approve it: kubectl -n {namespace} patch \
             installplan {name} --type merge -p '{{\"spec\":{{\"approved\":true}}}}'",
            name = plan.metadata.name,
            csvs = plan.spec.cluster_service_version_names.join(", "),
            namespace = self.namespace,
        )
    }

    fn headline(&self) -> String {
        let namespace = &self.namespace;
        let status = &self.subscription.status;
        let installed = &status.installed_csv;
        if let Some(csv) = self.newest_csv() {
            if self.is_upgrading() && !installed.is_empty() {
                let next = &status.current_csv;
                return format!(
                    "{installed} is being upgraded to {next}; {}",
                    csv.describe_csv()
                );
            }
            return csv.describe_csv();
        }
        if !installed.is_empty() {
            return format!(
                "the installed CSV {installed} is missing; if it was deleted, run `kubectl -n \
                 {namespace} delete subscription {}` and then this again",
                self.subscription.metadata.name
            );
        }
        let failure = status.condition(RESOLUTION_FAILED);
        for name in self.csvs.iter().map(|csv| &csv.metadata.name) {
            let phrase = format!("{name} exists and is not referenced");
            if failure.is_some_and(|failure| failure.message.contains(&phrase)) {
                return format!(
                    "CSV {name} is left over from a deleted Subscription; remove it with \
                     `kubectl -n {namespace} delete csv {name}`"
                );
            }
        }
        "no CSV is installed yet".into()
    }

    /// Whether the resolver says that a healthy catalog lacks what the spec asks for now. OLM gives
    /// every unsatisfiable constraint one reason, so only the message tells.
    fn is_not_in_catalog(&self, failure: &Condition) -> bool {
        let Object {
            metadata,
            spec,
            status,
        } = &self.subscription;
        let tail = format!(
            "package {} in the catalog referenced by subscription {}",
            spec.package, metadata.name
        );
        let of_package = format!("no operators found in {tail}");
        let of_channel = format!("in channel {} of {tail}", spec.channel);
        status.condition(CATALOG_UNHEALTHY).is_none()
            && (failure.message.contains(&of_package) || failure.message.contains(&of_channel))
    }
}

/// Which InstallPlan a run approves. It must list that CSV alone, or it may upgrade others.
#[derive(Default)]
pub enum Approves {
    #[default]
    Nothing,
    StartingCsv(String),
    /// Each step on the way to this CSV, which is the goal.
    UpTo(String),
    /// Nothing in the namespace is `Manual` any more, but OLM leaves an earlier plan waiting.
    NextCsv,
}

/// What a run did to the Subscription, and so what it waits for.
#[derive(Default)]
pub struct Intent {
    /// The Subscription's status before the run wrote it.
    pub before: Status,
    /// The run changed the package, channel or catalog of an installed operator.
    pub follows_channel: bool,
    /// The run changed the approval from `Manual` to `Automatic`.
    pub became_automatic: bool,
    pub approves: Approves,
    pub csv_prefix: String,
    pub timeout: Duration,
}

#[derive(Debug, PartialEq)]
pub enum Decision {
    /// With these warnings.
    Done(Vec<String>),
    Fail(String),
    Wait(String),
    /// Change the Subscription so that OLM resolves again, and wait.
    Touch(String),
    Approve {
        plan: String,
        uid: Option<String>,
    },
}

/// Measures how long a value has stayed the same.
#[derive(Default)]
struct Stopwatch<T>(Option<(T, Duration)>);

impl<T: PartialEq> Stopwatch<T> {
    fn unchanged_for(&mut self, value: T, now: Duration) -> Duration {
        match &self.0 {
            Some((last, since)) if *last == value => now.saturating_sub(*since),
            _ => {
                self.0 = Some((value, now));
                Duration::ZERO
            }
        }
    }
}

/// Follows one Subscription until its operator runs.
#[derive(Default)]
pub struct Waiter {
    intent: Intent,
    current_csv: String,
    /// Conditions that were true when the last plan was made. OLM often forgets to clear them.
    left_over: Vec<Condition>,
    approved: Vec<String>,
    failure: Stopwatch<Option<String>>,
    quiet: Stopwatch<(String, bool)>,
    next_touch: Option<Duration>,
    has_touched: bool,
    is_settling: bool,
}

impl Waiter {
    pub fn new(intent: Intent) -> Self {
        Self {
            current_csv: intent.before.current_csv.clone(),
            intent,
            ..Self::default()
        }
    }

    /// Whether the operator runs, and the wait is only for a further step that may never come.
    pub fn is_settling(&self) -> bool {
        self.is_settling
    }

    /// Notes that the Subscription is gone.
    pub fn lose_sight(&mut self) {
        self.is_settling = false;
    }

    /// Call it after each change, and about once a second.
    pub fn decide(&mut self, seen: &Snapshot, now: Duration) -> Decision {
        let status = &seen.subscription.status;
        self.note_step(status);
        let plan = self.unapproved_plan(seen);
        if let Some(plan) = plan.filter(|plan| self.may_approve(plan, status)) {
            let is_upgrade = !status.installed_csv.is_empty();
            self.intent.follows_channel |= is_upgrade && !seen.subscription.is_manual();
            self.approved.push(plan.metadata.name.clone());
            return Decision::Approve {
                plan: plan.metadata.name.clone(),
                uid: plan.metadata.uid.clone(),
            };
        }

        let runs = seen
            .csv(&status.installed_csv)
            .is_some_and(Object::has_succeeded);
        let is_goal =
            matches!(&self.intent.approves, Approves::UpTo(goal) if *goal == status.installed_csv);
        if runs && is_goal {
            return Decision::Done(Vec::new());
        }
        let failures = [RESOLUTION_FAILED, UNPACK_FAILED].map(|kind| status.condition(kind));
        let mut warnings: Vec<_> = failures
            .into_iter()
            .flatten()
            .map(Condition::describe)
            .collect();
        if let Some(plan) = plan.filter(|_| runs) {
            let note = seen.approval_note(plan);
            let note = format!(
                "{} runs, and an upgrade is waiting: {note}",
                status.installed_csv
            );
            if self.intent.became_automatic {
                return Decision::Fail(note);
            }
            warnings.insert(0, note);
            return Decision::Done(warnings);
        }
        let is_up = runs && !seen.is_upgrading();
        if is_up && !self.intent.follows_channel {
            return Decision::Done(warnings);
        }

        let failure = self.final_failure(seen);
        let failed_for = self.failure.unchanged_for(failure.clone(), now);
        if let Some(failure) = failure.clone().filter(|_| failed_for >= GRACE) {
            return Decision::Fail(failure);
        }
        let has_stepped = status.installed_csv != self.intent.before.installed_csv;
        let unpacking = status.condition(UNPACKING);
        self.is_settling = is_up
            && failure.is_none()
            && (has_stepped || warnings.is_empty())
            && unpacking.is_none_or(|condition| self.left_over.contains(condition));
        if !self.is_settling {
            self.quiet = Stopwatch::default();
        } else if self.has_settled(status, now) {
            if unpacking.is_some() {
                warnings.push(format!(
                    "{UNPACKING} is still true, so an upgrade may follow"
                ));
            }
            return Decision::Done(warnings);
        }

        let why = self.describe(seen, plan);
        let is_in_doubt = unpacking.is_some() && self.is_settling;
        // A final failure gets one more try. Each try may hide it for a while, and restart its
        // grace.
        let may_retry = failure.is_none() || !self.has_touched;
        let is_stalled = may_retry && seen.is_idle() && (is_in_doubt || !warnings.is_empty());
        if self.is_time_to_touch(is_stalled, now) {
            return Decision::Touch(why);
        }
        Decision::Wait(why)
    }

    fn note_step(&mut self, status: &Status) {
        if status.current_csv != self.current_csv {
            self.current_csv = status.current_csv.clone();
            self.left_over = status.true_conditions().cloned().collect();
        }
        self.left_over.retain(|old| status.conditions.contains(old));
    }

    fn unapproved_plan<'a>(&self, seen: &'a Snapshot) -> Option<&'a Object> {
        let name = &seen.subscription.status.install_plan_ref.name;
        let plan = seen.plans.iter().find(|plan| plan.metadata.name == *name)?;
        let is_approved = plan.spec.approved || self.approved.contains(name);
        (plan.status.phase == "RequiresApproval" && !is_approved).then_some(plan)
    }

    fn may_approve(&self, plan: &Object, status: &Status) -> bool {
        let csv = match &self.intent.approves {
            Approves::Nothing => return false,
            Approves::StartingCsv(csv) => csv,
            Approves::UpTo(goal) if is_newer(&status.current_csv, goal) => return false,
            Approves::UpTo(_) | Approves::NextCsv => &status.current_csv,
        };
        plan.spec.cluster_service_version_names == [csv.as_str()]
    }

    fn copy_note(&self, seen: &Snapshot) -> Option<String> {
        let subscription = &seen.subscription;
        let prefixes = [subscription.spec.package.as_str(), &self.intent.csv_prefix];
        let note = installed_elsewhere(&seen.csvs, prefixes)?;
        seen.newest_csv().is_none().then(|| {
            format!(
                "{note}, and remove the second Subscription: kubectl -n {} delete subscription {}",
                seen.namespace, subscription.metadata.name
            )
        })
    }

    /// A failure that waiting does not mend.
    fn final_failure(&self, seen: &Snapshot) -> Option<String> {
        if let Some(note) = self.copy_note(seen) {
            return Some(note);
        }
        let newest = seen.newest_csv();
        if let Some(csv) = newest.filter(|csv| csv.status.reason == "UnsupportedOperatorGroup") {
            let remedy = "give the OperatorGroup targets that the operator supports";
            return Some(format!("{}\n{remedy}", csv.describe_csv()));
        }
        let status = &seen.subscription.status;
        // OLM clears an earlier failure only once the next bundle is unpacked.
        let is_unpacking = status.condition(UNPACKING).is_some();
        let is_outdated = |failure: &Condition| {
            self.left_over.contains(failure)
                || is_unpacking && self.intent.before.conditions.contains(failure)
        };
        let current = |kind| {
            status
                .condition(kind)
                .filter(|it| seen.is_idle() && !is_outdated(it))
        };
        if let Some(failure) = current(UNPACK_FAILED) {
            return Some(failure.describe());
        }
        let failure = current(RESOLUTION_FAILED).filter(|it| seen.is_not_in_catalog(it))?;
        let remedy = "check the inputs package, channel, startingCSV and catalogSource";
        Some(format!("{}\n{remedy}", failure.describe()))
    }

    fn has_settled(&mut self, status: &Status, now: Duration) -> bool {
        let is_in_doubt = status.condition(UNPACKING).is_some();
        let needed = if is_in_doubt { SETTLE_IN_DOUBT } else { SETTLE };
        let position = (status.installed_csv.clone(), is_in_doubt);
        self.quiet.unchanged_for(position, now) >= needed.min(self.intent.timeout)
    }

    /// OLM does not resolve again when the cause of a failure goes away, such as a broken neighbour
    /// or a replaced CSV. It does at once after any change to a Subscription.
    fn is_time_to_touch(&mut self, is_stalled: bool, now: Duration) -> bool {
        if !is_stalled {
            self.next_touch = None;
            return false;
        }
        let is_due = now >= *self.next_touch.get_or_insert(now + FIRST_TOUCH);
        if is_due {
            self.next_touch = Some(now + TOUCH_PERIOD);
            self.has_touched = true;
        }
        is_due
    }

    fn describe(&self, seen: &Snapshot, plan: Option<&Object>) -> String {
        let mut notes = vec![self.copy_note(seen).unwrap_or_else(|| seen.headline())];
        if self.is_settling {
            notes.push("OLM may still find an upgrade".into());
        }
        notes.extend(plan.map(|plan| seen.approval_note(plan)));
        notes.extend(
            seen.subscription
                .status
                .true_conditions()
                .map(Condition::describe),
        );
        notes.join("; ")
    }
}

/// The Subscription's CSVs, and those that `spec.replaces` links to them but no other Subscription
/// names. Each comes before the one through which it was found, so that deleting them in this order
/// can be interrupted.
pub fn csvs_to_remove(ours: &Object, others: &[Object], csvs: &[Object]) -> Vec<String> {
    let names = |subscription: &Object| {
        let status = &subscription.status;
        [status.current_csv.clone(), status.installed_csv.clone()]
    };
    let theirs: Vec<String> = others.iter().flat_map(names).collect();
    let mut found = Vec::from(names(ours));
    found.retain(|name| !name.is_empty());
    found.dedup();
    let originals = || csvs.iter().filter(|csv| !csv.is_copy());
    let is_linked = |csv: &Object, found: &[String]| {
        let replaces_it = |newer: &Object| newer.spec.replaces == csv.metadata.name;
        found.contains(&csv.spec.replaces)
            || originals().any(|newer| replaces_it(newer) && found.contains(&newer.metadata.name))
    };
    while let Some(next) = originals().find(|csv| {
        let name = &csv.metadata.name;
        !found.contains(name) && !theirs.contains(name) && is_linked(csv, &found)
    }) {
        found.push(next.metadata.name.clone());
    }
    found.reverse();
    found
}
