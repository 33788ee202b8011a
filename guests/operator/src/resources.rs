//! The objects that are applied once the operator runs.

use kubehost_sdk::{plan, prelude::*};

use crate::settings::Settings;

#[derive(Input)]
pub struct Resource {
    /// The object. Without a namespace it lies in the release's.
    pub object: Map<String, Value>,
    /// Default: until it is ready by the kstatus rules.
    wait_for: Option<Goal>,
}

#[derive(Input)]
struct Goal {
    /// The type of a condition that must be True.
    condition: Option<String>,
    /// A JSON pointer, such as /status/phase.
    field: Option<String>,
    /// What that field must hold.
    equals: Option<Value>,
}

impl Resource {
    pub fn check(&self) -> Result<()> {
        if self.object.contains_key("items") {
            return Err(Error::invalid_input(
                "it is a List; give each object by itself",
            ));
        }
        let Some(goal) = &self.wait_for else {
            return Ok(());
        };
        match (&goal.condition, &goal.field, &goal.equals) {
            (Some(_), None, None) => Ok(()),
            (None, Some(field), Some(_)) if field.starts_with('/') => Ok(()),
            _ => Err(Error::invalid_input(
                "waitFor takes either `condition`, or `field` (such as /status/phase) and `equals`",
            )),
        }
    }

    fn await_goal(&self, planned: &plan::Planned, settings: &Settings) -> Result<()> {
        let wait = wait::up_to(settings.timeout());
        match &self.wait_for {
            Some(Goal {
                condition: Some(condition),
                ..
            }) => wait.condition(&planned.target, condition).map(drop),
            Some(Goal {
                field: Some(field),
                equals: Some(value),
                ..
            }) => wait.field(&planned.target, field, value.clone()).map(drop),
            _ => plan::settle_within([planned], settings.timeout()),
        }
    }
}

/// `planned` are the resources, as they were agreed to.
pub fn create(settings: &Settings, planned: &[plan::Planned]) -> Result<()> {
    for (resource, planned) in settings.resources().iter().zip(planned) {
        let Ref { kind, name, .. } = &planned.target;
        step(format!("Install {kind} {name}"), || {
            plan::apply_within([planned], settings.timeout())?;
            if settings.wait {
                resource.await_goal(planned, settings)?;
            }
            Ok(())
        })?;
    }
    Ok(())
}

/// The live custom resources that are the release's to delete, the last one first.
pub fn own_in_reverse(settings: &Settings) -> Result<Vec<Value>> {
    let mut own = Vec::new();
    for resource in settings.resources().iter().rev() {
        let target = Ref::from(&Value::from(resource.object.clone()));
        if !is_custom(&target.api_version) {
            continue;
        }
        let namespace = target.namespace.unwrap_or_else(context::namespace);
        own.extend(plan::lookup(
            &target.api_version,
            &target.kind,
            Some(&namespace),
            Some(&target.name),
        )?);
    }
    Ok(own)
}

/// No operator has to see the other kinds go.
fn is_custom(api_version: &str) -> bool {
    let group = api_version.split_once('/').map_or("", |(group, _)| group);
    group.contains('.') && !group.ends_with(".k8s.io")
}
