//! Runs the hooks of one event, one after the other.

use helm_chart::{DeletePolicy, Event};
use kubehost_sdk::{plan, prelude::*};

use crate::schedule::Schedule;

pub fn run(schedule: &mut Schedule, event: Event) -> Result<()> {
    let hooks = schedule.hooks(event);
    for (position, &hook) in hooks.iter().enumerate() {
        let title = format!(
            "Run the {} hook {}",
            event.name(),
            schedule.object(hook).key
        );
        let Err(error) = step(title, || run_one(schedule, hook)) else {
            continue;
        };
        // The error already has the hook's log. It says more than a failure to tidy up would.
        let tidied = delete_by(schedule, &[hook], DeletePolicy::Failed)
            .and_then(|()| delete_by(schedule, &hooks[..position], DeletePolicy::Succeeded));
        if let Err(left) = tidied {
            report::warn(format!("a hook is left behind: {left}"));
        }
        return Err(error.context(format_args!("a {} hook failed", event.name())));
    }
    // Only now, as a Job needs the account and the roles of the hooks before it.
    delete_by(schedule, &hooks, DeletePolicy::Succeeded)
}

fn run_one(schedule: &mut Schedule, hook: usize) -> Result<()> {
    let finishes = schedule.object(hook).key.finishes();
    // One that an earlier run left would never run again, whatever its policy.
    if finishes || has_policy(schedule, hook, DeletePolicy::BeforeCreation) {
        delete(schedule, hook)?;
    }
    let planned = schedule.planned(&[hook])?;
    plan::apply(&planned)?;
    if finishes {
        plan::settle(&planned)?;
    }
    Ok(())
}

fn has_policy(schedule: &Schedule, hook: usize, policy: DeletePolicy) -> bool {
    let hook = schedule.object(hook).hook();
    hook.is_some_and(|hook| hook.delete_policies.contains(&policy))
}

fn delete_by(schedule: &mut Schedule, hooks: &[usize], policy: DeletePolicy) -> Result<()> {
    for &hook in hooks.iter().rev() {
        if has_policy(schedule, hook, policy) {
            delete(schedule, hook)?;
        }
    }
    Ok(())
}

fn delete(schedule: &mut Schedule, hook: usize) -> Result<()> {
    if schedule.object(hook).key.holds_data() {
        return Ok(());
    }
    for planned in schedule.planned(&[hook])? {
        plan::remove(&planned)?;
    }
    Ok(())
}
