//! Runs a migration as a Job, once for each version, and shows its log.

use std::time::Duration;

use kubehost_sdk::{
    meta,
    pods::{self, Log, POD},
    prelude::*,
    wait::{Check, Watch},
};

const JOB: Kind = Kind::new("batch/v1", "Job", "jobs");

#[derive(Input)]
struct Migration {
    /// The version to migrate to, which also names the Job.
    version: String,
    /// The image that migrates.
    image: String,
    /// How long it may take.
    #[input(default = "10m")]
    patience: Duration,
}

/// Done with whether the Job succeeded.
fn progress(watch: &Watch) -> Result<Check<bool>> {
    for job in watch.objects(0) {
        for (kind, has_succeeded) in [("Complete", true), ("Failed", false)] {
            if meta::condition(job, kind).is_some_and(|found| found["status"] == "True") {
                return Ok(Check::Done(has_succeeded));
            }
        }
    }
    Ok(Check::Pending("it has not ended".into()))
}

fn show_log(job: &Ref) -> Result<()> {
    let of_job = POD
        .all()
        .labels(&format!("batch.kubernetes.io/job-name={}", job.name));
    let end = Log {
        tail_lines: Some(100),
        ..Log::default()
    };
    for pod in kube::list::<Value>(of_job)? {
        for line in pods::log(&pod, &end)?.lines() {
            report::info(line);
        }
    }
    Ok(())
}

fn run(migration: Migration) -> Result<Value> {
    let job = JOB.named(format!("migrate-{}", migration.version));
    let container =
        json!({"name": "migrate", "image": migration.image, "args": [migration.version]});
    let pod = json!({"spec": {"restartPolicy": "Never", "containers": [container]}});
    kube::apply(&job.object(json!({"spec": {"backoffLimit": 0, "template": pod}})))?;

    let ended = step("Migrate", || {
        Watch::open([(&job).into()])?.until(&job.to_string(), migration.patience, progress)
    })?;
    // In a dry run the Job never starts.
    if let Some(has_succeeded) = ended {
        show_log(&job)?;
        if !has_succeeded {
            return Err(Error::failed(format!("{job} failed")));
        }
    }
    Ok(json!({"version": migration.version}))
}

task! {
    name: "migration",
    description: "Runs a migration as a Job, and shows its log",
    input: Migration,
    permissions: [
        JOB.permit(&[Verb::Apply]).here().named(&["migrate-${input.version}"]),
        POD.permit(&[Verb::List]).here(),
        POD.permit(&[Verb::Get]).subresource("log").here(),
    ],
    run: run,
}
