//! Brings a ComputeInstance record's custom resource and user-data Secret in line with the record.

mod name;
mod parameters;
mod record;
mod spec;

use std::time::Duration;

use kubehost_sdk::{prelude::*, secret::Secret};

use record::Record;

const INSTANCE: Kind = Kind::new(
    "osac.openshift.io/v1alpha1",
    "ComputeInstance",
    "computeinstances",
);
const ID_LABEL: &str = "osac.openshift.io/computeinstance-uuid";
const CREATE_ATTEMPTS: u32 = 8;
/// How long a create whose reply was lost gets to show up, before it is sent again.
const LATE_CREATE: Duration = Duration::from_secs(2);
/// How long the garbage collector gets to remove an earlier instance's Secret.
const COLLECTION: Duration = Duration::from_secs(10);

fn run(mut record: Record) -> Result<Value> {
    let id = record.id()?.to_owned();
    if record.is_deleted() {
        match find(&id)? {
            None => record.set_finalizer(false),
            Some(instance) if is_being_deleted(&instance) => {
                report::info(format!("{} is being deleted", Ref::from(&instance)))
            }
            Some(instance) => step(format!("Delete {}", Ref::from(&instance)), || {
                kube::delete_exactly(&instance).map(drop)
            })?,
        }
        return Ok(record.0);
    }
    let tenant = record.tenant()?.to_owned();
    let spec = spec::of(&record)?;
    let user_data = spec::user_data(&record)?
        .cloned()
        .map(Secret::decode)
        .transpose()?;
    let secret = secret::named(spec::secret_name(&id));
    if user_data.as_ref().is_some_and(Secret::is_unchanged) && secret::metadata(&secret)?.is_none()
    {
        return Err(Error::invalid_input(format!(
            "the user data is marked as unchanged, but {secret} does not exist\n\
             give the user data again"
        )));
    }
    let instance = step("Write the ComputeInstance", || {
        write(&id, &tenant, &spec).map_err(|error| spec::in_own_words(error, &record))
    })?;
    if let Some(user_data) = &user_data {
        step("Place the user data", || {
            place(&secret, &id, &instance, user_data)
        })?;
    }
    record.set_finalizer(true);
    record.start();
    Ok(record.0)
}

fn is_being_deleted(object: &Value) -> bool {
    !object["metadata"]["deletionTimestamp"].is_null()
}

fn with_id(id: &str) -> kube::Query {
    INSTANCE.all().labels(&format!("{ID_LABEL}={id}"))
}

fn find(id: &str) -> Result<Option<Value>> {
    let mut found = kube::list::<Value>(with_id(id))?;
    if found.len() > 1 {
        return Err(Error::failed(format!(
            "expected at most one compute instance with identifier '{id}' but found {}",
            found.len()
        )));
    }
    Ok(found.pop())
}

fn write(id: &str, tenant: &str, spec: &Value) -> Result<Value> {
    let fields = json!({
        "metadata": {
            "generateName": name::PREFIX,
            "labels": {ID_LABEL: id},
            "annotations": {"osac.openshift.io/tenant": tenant},
        },
        "spec": spec,
    });
    let mut attempts = 0;
    let mut taken_names = 0;
    loop {
        if let Some(existing) = find(id)? {
            return match kube::difference(&existing["spec"], spec) {
                Some(change) => kube::patch(&existing, &json!({"spec": change})),
                None => Ok(existing),
            };
        }
        attempts += 1;
        let target = INSTANCE.named(name::candidate(id, taken_names));
        match kube::create(&target.object(fields.clone())) {
            Err(error) if attempts == CREATE_ATTEMPTS => return Err(error),
            // Either an earlier create has landed, and is found next, or the name is another id's.
            Err(error) if error.has(Reason::AlreadyExists) => taken_names += 1,
            Err(error) if error.has(Reason::OutcomeUnknown) => await_late_create(id, &error)?,
            created => return created,
        }
    }
}

fn await_late_create(id: &str, lost: &Error) -> Result<()> {
    let mut watch = wait::Watch::open([with_id(id)])?;
    let outcome = watch.until("the ComputeInstance", LATE_CREATE, |watch| {
        Ok(match watch.objects(0).next() {
            Some(_) => wait::Check::Done(()),
            None => wait::Check::Pending(lost.message.clone()),
        })
    });
    match outcome {
        Err(error) if !error.has(Reason::Timeout) => Err(error),
        _ => Ok(()),
    }
}

fn place(secret: &Ref, id: &str, instance: &Value, user_data: &Secret) -> Result<()> {
    let owner = kube::owner_reference(instance);
    let template =
        secret.object(json!({"metadata": {"labels": {ID_LABEL: id}, "ownerReferences": [owner]}}));
    let create = || secret::create(&template, &[("userdata", user_data)]);
    let written = create()?;
    let owners = written.secret["metadata"]["ownerReferences"]
        .as_array()
        .cloned()
        .unwrap_or_default();
    if owners.iter().any(|other| other["uid"] == owner["uid"]) {
        if !written.created && !user_data.is_unchanged() {
            report::info(format!(
                "{secret} exists and was left as it was: user data is written only once"
            ));
        }
        return Ok(());
    }
    let foreign = || {
        Error::failed(format!(
            "{secret} exists, but does not belong to {}\ndelete it, and run again",
            Ref::from(instance)
        ))
    };
    if !owners.iter().any(|other| other["kind"] == INSTANCE.kind) {
        return Err(foreign());
    }
    secret::wait_gone(secret, COLLECTION).map_err(|error| {
        if error.has(Reason::Timeout) {
            foreign()
        } else {
            error
        }
    })?;
    if create()?.created || context::dry_run() {
        Ok(())
    } else {
        Err(foreign())
    }
}

task! {
    name: "fulfillment",
    description: "Creates, updates or deletes the custom resource and user-data Secret of one \
                  ComputeInstance record",
    release_name: "${input.id}",
    input: Record,
    permissions: [
        INSTANCE.permit(&[Verb::List, Verb::Watch, Verb::Create, Verb::Patch, Verb::Delete]).here(),
        Rule::permit_secrets(&[SecretVerb::Create, SecretVerb::Metadata])
            .here()
            .named(&["${input.id}-user-data"]),
    ],
    run: run,
}

#[cfg(test)]
mod tests;
