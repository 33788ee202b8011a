//! The one preview of a stack, and its one question.

use std::sync::Arc;

use super::{
    summary::{Verdict, first_line},
    up::Up,
};
use crate::{
    action::{
        plan::{Action, Plan},
        stack::{
            Preview,
            schedule::{self, End},
        },
    },
    base::{
        error::{Error, Result},
        progress::{printable, printable_lines},
        text::first_few,
    },
    cli::{run, terminal},
};

pub(super) struct Previewed {
    pub preview: Preview,
    /// The release that comes before this one and has yet to make its changes, if there is one.
    pending: Option<usize>,
}

impl Up {
    /// With `gathers_question`, a run is to follow.
    pub(super) async fn preview_all(
        self: &Arc<Self>,
        gathers_question: bool,
    ) -> Vec<End<Previewed>> {
        let shared = &self.shared;
        let begin = |place: usize, earlier: Vec<(usize, &Previewed)>| {
            let loaded = self.loaded[place].clone()?;
            let pending = earlier.iter().find_map(|(before, previewed)| {
                let own = previewed.preview.may_change().then_some(*before);
                own.or(previewed.pending)
            });
            let up = self.clone();
            Some(async move {
                let mut session = up.shared.context_for(place).session;
                // The run says all of it again.
                session.reporter = session.reporter.with_warnings_only();
                let entry = &up.shared.stack.entries[place];
                let waits = pending.is_some();
                let previewing =
                    entry.preview(session, loaded?, &up.flags, waits, gathers_question);
                let preview = up.shared.reporting(place, previewing.await)?;
                Ok(Previewed { preview, pending })
            })
        };
        schedule::run(&shared.stack.dependencies(), shared.parallel, begin).await
    }

    fn verdict<'a>(&self, previewed: &'a Previewed) -> Verdict<'a> {
        let pending = previewed.pending.map(|place| &self.shared.labels[place]);
        match &previewed.preview {
            Preview::Planned(outcome) => {
                let plan = outcome.plan.as_ref();
                let mut message = plan.map(totals).unwrap_or_default();
                if let Some(label) = pending {
                    message += &format!(", as seen before {label} has run");
                }
                Verdict {
                    plan,
                    ..Verdict::new("previewed", message)
                }
            }
            Preview::Unagreed(_) => Verdict::new("deferred", "no preview before you agree to it"),
            Preview::Deferred(error) => Verdict::new(
                "deferred",
                format!(
                    "its preview needs what {} will create: {}",
                    pending.map_or("", String::as_str),
                    first_line(error)
                ),
            ),
        }
    }

    /// Gives the exit code.
    pub(super) fn show_previews(&self, ends: &[End<Previewed>], is_diff: bool) -> Result<u8> {
        let shared = &self.shared;
        let mut has_differences = false;
        for (label, end) in shared.labels.iter().zip(ends) {
            let End::Done(previewed) = end else { continue };
            has_differences |= previewed.preview.may_change();
            if let Preview::Planned(outcome) = &previewed.preview
                && let Some(plan) = &outcome.plan
                && shared.output.is_none()
            {
                terminal::print(&format!("# release {label}\n"))?;
                if is_diff {
                    run::show_diff(&shared.context, plan, None)?;
                } else {
                    for line in run::plan_lines(plan, outcome) {
                        terminal::print(&format!("{}\n", printable(&line)))?;
                    }
                }
                terminal::print("\n")?;
            }
        }
        shared.summarise(ends, |_, previewed| self.verdict(previewed))?;
        shared.check(ends)?;
        shared.context.terminal.line("dry run: nothing was written");
        Ok(u8::from(is_diff && has_differences))
    }

    /// Fails unless no release needs consent, or the user gives it.
    pub(super) async fn ask(&self, ends: &[End<Previewed>]) -> Result<()> {
        let shared = &self.shared;
        let mut lines = Vec::new();
        let mut in_need = Vec::new();
        for (label, end) in shared.labels.iter().zip(ends) {
            let End::Done(previewed) = end else { continue };
            lines.push(format!("{label}: {}", self.verdict(previewed).message));
            if previewed.preview.needs_consent() {
                in_need.push(label);
                let facts = facts_to_agree_to(&previewed.preview);
                lines.extend(facts.iter().map(|fact| format!("  {fact}")));
            }
        }
        let facts = lines.join("\n");
        if in_need.is_empty() {
            shared.context.terminal.line(printable_lines(&facts));
            return Ok(());
        }
        let heading = format!(
            "the stack needs your consent, for {}",
            first_few(in_need, 10)
        );
        let consent = &shared.context.session.guard.consent;
        if consent
            .obtain(format!("{heading}:\n{facts}\nGo ahead?"))
            .await
        {
            return Ok(());
        }
        Err(Error::denied(heading)
            .hint(facts)
            .hint("nothing was written; to agree, run again with --trust or with a --policy"))
    }
}

fn facts_to_agree_to(preview: &Preview) -> Vec<String> {
    let mut facts = Vec::new();
    match preview {
        Preview::Planned(outcome) => {
            if let Some(plan) = &outcome.plan {
                facts.extend_from_slice(&plan.new_powers_summary);
                facts.extend(plan.unchecked.iter().map(|it| format!("unchecked: {it}")));
            }
            if outcome.review.iter().any(|one| one.enters_namespace) {
                facts.push("! its namespace is the control plane's".into());
            }
        }
        Preview::Unagreed(question) => {
            facts.extend(question.lines().map(String::from));
            // That line is the question proper.
            facts.pop();
        }
        Preview::Deferred(_) => {}
    }
    facts
}

fn totals(plan: &Plan) -> String {
    let mut totals = Vec::new();
    for (action, verb) in [
        (Action::Create, "create"),
        (Action::Change, "change"),
        (Action::Delete, "delete"),
        (Action::Prune, "prune"),
    ] {
        let changes = plan.changes.iter();
        let number = changes
            .filter(|one| one.action == action && !one.hook)
            .count();
        if number > 0 {
            totals.push(format!("{verb} {number}"));
        }
    }
    if totals.is_empty() {
        return "would change nothing".into();
    }
    format!("would {}", totals.join(", "))
}
