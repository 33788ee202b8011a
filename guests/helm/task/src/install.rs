//! The steps of an install, an upgrade, a rollback and an uninstall.

use std::rc::Rc;

use helm_chart::{Configured, Event};
use kubehost_sdk::{plan, prelude::*};

use crate::{
    Settings,
    cluster::{self, Lookups},
    hooks,
    object::Object,
    schedule::Schedule,
    source,
};

struct Rendered {
    objects: Vec<Object>,
    notes: Option<String>,
}

fn open(configured: &Configured) -> Result<plan::Release> {
    let metadata = &configured.chart.metadata;
    plan::open_for(&metadata.name, &metadata.version)
}

fn render(settings: &Settings, configured: Configured, facts: &plan::Release) -> Result<Rendered> {
    let mut objects = Vec::new();
    if settings.crds {
        objects = Object::of_crds(&configured.crds(), &facts.namespace)?;
    }
    let capabilities = cluster::capabilities(&objects)?;
    let lookups = Rc::new(Lookups::default());
    let environment = cluster::environment(facts, lookups.clone())?;
    let rendered = configured
        .render(&cluster::release(facts), &capabilities, environment)
        .map_err(|error| lookups.explain(error))?;
    for document in rendered.documents {
        // What is proposed counts among the powers, so hooks that can never run are left out.
        let can_run = |event: &Event| {
            if *event == Event::Test {
                settings.test
            } else {
                settings.hooks
            }
        };
        if document
            .hook
            .as_ref()
            .is_none_or(|hook| hook.events.iter().any(can_run))
        {
            objects.extend(Object::of_rendered(document, &facts.namespace)?);
        }
    }
    Ok(Rendered {
        objects,
        notes: rendered.notes.filter(|notes| !notes.trim().is_empty()),
    })
}

/// The events before and after the members are applied.
fn events_of(facts: &plan::Release) -> (Event, Event) {
    if facts.rollback {
        (Event::PreRollback, Event::PostRollback)
    } else if facts.upgrade {
        (Event::PreUpgrade, Event::PostUpgrade)
    } else {
        (Event::PreInstall, Event::PostInstall)
    }
}

/// Gives the chart's notes.
pub fn install(settings: &Settings) -> Result<Option<String>> {
    let configured = source::load(settings)?;
    let facts = open(&configured)?;
    let Rendered { objects, notes } = render(settings, configured, &facts)?;
    let mut schedule = Schedule::new(objects);
    let (before, after) = events_of(&facts);
    // A migration must not run again each time that drift is corrected.
    let runs_hooks = settings.hooks && !facts.repeat;
    let definitions = schedule.definitions();
    let mut members = schedule.members();
    let last_hooks = schedule.hooks(after);
    schedule.propose(
        &[
            definitions.clone(),
            schedule.hooks(before),
            members.clone(),
            last_hooks.clone(),
        ]
        .concat(),
    )?;
    if definitions.is_empty() && members.is_empty() {
        report::warn("with these values the chart has no object, so nothing is applied or pruned");
    }

    // In one batch, the host waits only for the kinds that the chart's own objects have.
    let awaits_all_kinds = settings.wait || (runs_hooks && !schedule.hooks(before).is_empty());
    if !awaits_all_kinds {
        members.extend(definitions);
    } else if !definitions.is_empty() {
        let planned = schedule.planned(&definitions)?;
        step("Apply the CRDs", || {
            plan::apply(&planned)?;
            plan::settle(&planned)
        })?;
    }
    if runs_hooks {
        hooks::run(&mut schedule, before)?;
    }
    let planned = schedule.planned(&members)?;
    step("Apply the objects", || plan::apply(&planned))?;
    if settings.wait {
        let mut waited = step("Wait until they are ready", || plan::settle(&planned));
        if runs_hooks && !last_hooks.is_empty() {
            waited = waited.map_err(|error| mention_hooks(error, after));
        }
        waited?;
    }
    if runs_hooks {
        hooks::run(&mut schedule, after)?;
    }
    if settings.test && !facts.rollback && !facts.repeat {
        if schedule.hooks(Event::Test).is_empty() {
            report::warn("the chart has no tests");
        }
        hooks::run(&mut schedule, Event::Test)?;
    }
    Ok(notes)
}

/// Some charts get ready only through a hook, such as one that sets up a database.
fn mention_hooks(mut error: Error, event: Event) -> Error {
    if error.has(Reason::Timeout) {
        error.message += &format!(
            "\nthe {} hooks have not run; if the objects need them, turn the wait off",
            event.name()
        );
    }
    error
}

/// Runs the delete hooks. The host deletes what is left afterwards.
pub fn uninstall(settings: Settings) -> Result<()> {
    if !settings.hooks {
        return Ok(());
    }
    let configured = source::load(&settings)?;
    let facts = open(&configured)?;
    let mut objects = match render(&settings, configured, &facts) {
        Ok(rendered) => rendered.objects,
        // A chart may insist on a Secret that an earlier attempt has deleted.
        Err(error) if error.has(Reason::InvalidInput) => {
            report::warn(format!(
                "the chart no longer renders, so no hook runs: {error}"
            ));
            return Ok(());
        }
        Err(error) => return Err(error),
    };
    let is_for_deletion = |event: &Event| matches!(event, Event::PreDelete | Event::PostDelete);
    objects.retain(|it| {
        it.hook()
            .is_some_and(|hook| hook.events.iter().any(is_for_deletion))
    });
    if objects.is_empty() {
        return Ok(());
    }
    let mut schedule = Schedule::new(objects);
    schedule.propose(&schedule.hooks(Event::PreDelete))?;
    hooks::run(&mut schedule, Event::PreDelete)?;
    if !schedule.hooks(Event::PostDelete).is_empty() {
        step("Delete the objects", plan::remove_members)?;
        hooks::run(&mut schedule, Event::PostDelete)?;
    }
    Ok(())
}
