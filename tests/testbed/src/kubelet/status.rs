//! What a real kubelet reports of a Pod at each stage of its life, as pure functions.

use k8s_openapi::{
    api::core::v1::{Container, Pod, PodSpec},
    apimachinery::pkg::apis::meta::v1::Time,
    jiff::Timestamp,
};
use kube::ResourceExt;
use serde_json::{Value, json};

/// A crashing container is shown as after some minutes, which is past a Job's default limit.
const RESTARTS: u32 = 6;

/// What a container was asked to do.
#[derive(Clone, Copy, PartialEq)]
pub enum Behaviour {
    Normal,
    Crash,
    Unpullable,
    Misnamed,
    Unready,
    Forever,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Stage {
    Creating,
    Started,
    /// The state that lasts.
    Settled,
    /// The Pod is being deleted.
    Killed,
}

#[derive(Clone, Copy, PartialEq)]
enum State {
    Creating,
    BehindInitContainer,
    PullFailed,
    PullBackOff,
    InvalidName,
    Running { ready: bool },
    CrashBackOff,
    Exited(i32),
}

/// The content of an Event.
pub struct Notice {
    pub severity: &'static str,
    pub reason: &'static str,
    pub message: String,
    pub field_path: String,
}

pub struct Report {
    pub status: Value,
    pub notices: Vec<Notice>,
}

/// A container, and what has become of it.
struct Observed<'a> {
    container: &'a Container,
    is_init: bool,
    state: State,
}

pub fn now() -> Time {
    Time(Timestamp::now())
}

pub fn has_ended(pod: &Pod) -> bool {
    let phase = pod
        .status
        .as_ref()
        .and_then(|status| status.phase.as_deref());
    matches!(phase, Some("Succeeded" | "Failed"))
}

fn spec(pod: &Pod) -> &PodSpec {
    pod.spec.as_ref().expect("a stored Pod has a spec")
}

/// Each container in the order of starting, and whether it is an init container.
fn containers(pod: &Pod) -> impl Iterator<Item = (&Container, bool)> {
    let init = spec(pod).init_containers.iter().flatten();
    init.map(|container| (container, true)).chain(
        spec(pod)
            .containers
            .iter()
            .map(|container| (container, false)),
    )
}

fn image(container: &Container) -> &str {
    container.image.as_deref().unwrap_or_default()
}

fn behaviour(pod: &Pod, container: &Container, is_init: bool) -> Behaviour {
    let word = match pod.annotations().get(super::BEHAVIOUR) {
        Some(word) if !is_init => word.as_str(),
        _ => image(container).rsplit_once(':').map_or("", |(_, tag)| tag),
    };
    match word {
        _ if image(container).contains(char::is_uppercase) => Behaviour::Misnamed,
        "crash" => Behaviour::Crash,
        "unpullable" => Behaviour::Unpullable,
        "unready" => Behaviour::Unready,
        "forever" => Behaviour::Forever,
        _ => Behaviour::Normal,
    }
}

pub fn behaviours(pod: &Pod) -> Vec<Behaviour> {
    containers(pod)
        .map(|(container, is_init)| behaviour(pod, container, is_init))
        .collect()
}

fn is_sidecar(container: &Container) -> bool {
    container.restart_policy.as_deref() == Some("Always")
}

fn state(pod: &Pod, container: &Container, is_init: bool, stage: Stage) -> State {
    let policy = spec(pod).restart_policy.as_deref().unwrap_or("Always");
    let runs_to_an_end = if is_init {
        !is_sidecar(container)
    } else {
        policy != "Always"
    };
    match (stage, behaviour(pod, container, is_init)) {
        (Stage::Creating, _) => State::Creating,
        (_, Behaviour::Misnamed) => State::InvalidName,
        (Stage::Started, Behaviour::Unpullable) => State::PullFailed,
        (_, Behaviour::Unpullable) => State::PullBackOff,
        (_, Behaviour::Normal) if is_init && runs_to_an_end => State::Exited(0),
        (Stage::Started, _) => State::Running { ready: false },
        (Stage::Killed, _) => State::Exited(143),
        (_, Behaviour::Crash) if policy == "Never" => State::Exited(1),
        (_, Behaviour::Crash) => State::CrashBackOff,
        (_, Behaviour::Unready) => State::Running { ready: false },
        (_, Behaviour::Normal) if runs_to_an_end => State::Exited(0),
        (_, Behaviour::Normal | Behaviour::Forever) => State::Running { ready: true },
    }
}

impl Observed<'_> {
    /// Whether it keeps the containers after it from starting.
    fn blocks(&self) -> bool {
        let is_up = is_sidecar(self.container) && matches!(self.state, State::Running { .. });
        self.is_init && !is_up && self.state != State::Exited(0)
    }

    fn is_ready(&self) -> bool {
        self.state == State::Running { ready: true }
            || self.is_init && self.state == State::Exited(0)
    }

    fn pull_error(&self) -> String {
        let image = image(self.container);
        format!(
            "rpc error: code = NotFound desc = failed to pull and unpack image {image:?}: \
             failed to resolve reference {image:?}: {image}: not found"
        )
    }

    fn status(&self, pod: &Pod) -> Value {
        let name = &self.container.name;
        let image = image(self.container);
        let waiting = |reason: &str, message: Option<String>| {
            json!({
                "waiting": {"reason": reason, "message": message},
            })
        };
        let exited = |code: i32| {
            let reason = if code == 0 { "Completed" } else { "Error" };
            json!({
                "terminated": {
                    "exitCode": code,
                    "reason": reason,
                    "startedAt": now(),
                    "finishedAt": now(),
                },
            })
        };
        let state = match self.state {
            State::Creating => waiting("ContainerCreating", None),
            State::BehindInitContainer => waiting("PodInitializing", None),
            State::PullFailed => waiting("ErrImagePull", Some(self.pull_error())),
            State::PullBackOff => {
                let cause = self.pull_error();
                let message = format!("Back-off pulling image {image:?}: ErrImagePull: {cause}");
                waiting("ImagePullBackOff", Some(message))
            }
            State::InvalidName => {
                let message = format!("couldn't parse image name {image:?}");
                waiting("InvalidImageName", Some(message))
            }
            State::Running { .. } => json!({"running": {"startedAt": now()}}),
            State::CrashBackOff => {
                let pod = log_name(pod);
                let message = format!("back-off 5m0s restarting failed container={name} pod={pod}");
                waiting("CrashLoopBackOff", Some(message))
            }
            State::Exited(code) => exited(code),
        };
        let has_crashed = self.state == State::CrashBackOff;
        json!({
            "name": name,
            "image": image,
            "imageID": "",
            "ready": self.is_ready(),
            "started": matches!(self.state, State::Running { .. }),
            "restartCount": if has_crashed { RESTARTS } else { 0 },
            "state": state,
            "lastState": if has_crashed { exited(1) } else { json!({}) },
        })
    }

    fn notices(&self, pod: &Pod, stage: Stage) -> Vec<Notice> {
        let name = &self.container.name;
        let image = image(self.container);
        let list = if self.is_init {
            "initContainers"
        } else {
            "containers"
        };
        let notice = |severity, reason, message| Notice {
            severity,
            reason,
            message,
            field_path: format!("spec.{list}{{{name}}}"),
        };
        match (stage, self.state) {
            (Stage::Killed, State::Exited(143)) => {
                vec![notice(
                    "Normal",
                    "Killing",
                    format!("Stopping container {name}"),
                )]
            }
            (Stage::Started, State::PullFailed) => vec![
                notice("Normal", "Pulling", format!("Pulling image {image:?}")),
                notice(
                    "Warning",
                    "Failed",
                    format!("Failed to pull image {image:?}: {}", self.pull_error()),
                ),
                notice("Warning", "Failed", "Error: ErrImagePull".into()),
            ],
            (Stage::Started, State::Running { .. } | State::Exited(_)) => vec![
                notice(
                    "Normal",
                    "Pulled",
                    format!("Container image {image:?} already present on machine"),
                ),
                notice("Normal", "Created", format!("Created container: {name}")),
                notice("Normal", "Started", format!("Started container {name}")),
            ],
            (Stage::Settled, State::PullBackOff) => vec![
                notice(
                    "Normal",
                    "BackOff",
                    format!("Back-off pulling image {image:?}"),
                ),
                notice("Warning", "Failed", "Error: ImagePullBackOff".into()),
            ],
            (Stage::Settled, State::CrashBackOff) => {
                let pod = log_name(pod);
                let message = format!("Back-off restarting failed container {name} in pod {pod}");
                vec![notice("Warning", "BackOff", message)]
            }
            (Stage::Settled, State::Running { ready: false }) => {
                let message = "Readiness probe failed: HTTP probe failed with statuscode: 503";
                vec![notice("Warning", "Unhealthy", message.into())]
            }
            _ => Vec::new(),
        }
    }
}

/// How the kubelet names a Pod in messages.
fn log_name(pod: &Pod) -> String {
    let namespace = pod.namespace().unwrap_or_default();
    format!(
        "{}_{namespace}({})",
        pod.name_any(),
        pod.uid().unwrap_or_default()
    )
}

fn observe(pod: &Pod, stage: Stage) -> Vec<Observed<'_>> {
    let mut all: Vec<Observed> = Vec::new();
    for (container, is_init) in containers(pod) {
        let state = if stage != Stage::Killed && all.iter().any(Observed::blocks) {
            State::BehindInitContainer
        } else {
            state(pod, container, is_init, stage)
        };
        all.push(Observed {
            container,
            is_init,
            state,
        });
    }
    all
}

fn phase(init: &[Observed], main: &[Observed], stage: Stage) -> &'static str {
    let has_failed = |one: &Observed| matches!(one.state, State::Exited(code) if code != 0);
    let has_exited = |one: &Observed| matches!(one.state, State::Exited(_));
    let has_started = |one: &Observed| {
        matches!(
            one.state,
            State::Running { .. } | State::CrashBackOff | State::Exited(_)
        )
    };
    if main.iter().all(|one| one.state == State::Exited(0)) {
        "Succeeded"
    } else if stage == Stage::Killed || init.iter().any(has_failed) || main.iter().all(has_exited) {
        "Failed"
    } else if main.iter().all(has_started) {
        "Running"
    } else {
        "Pending"
    }
}

/// A condition that is true unless it has a reason and a message.
fn condition(kind: &str, problem: Option<(&str, String)>) -> Value {
    let status = if problem.is_none() { "True" } else { "False" };
    let (reason, message) = problem.unzip();
    json!({
        "type": kind,
        "status": status,
        "reason": reason,
        "message": message,
        "lastTransitionTime": now(),
    })
}

fn names(all: &[Observed], chosen: impl Fn(&Observed) -> bool) -> Option<String> {
    let chosen = all.iter().filter(|one| chosen(one));
    let names: Vec<&str> = chosen.map(|one| one.container.name.as_str()).collect();
    (!names.is_empty()).then(|| format!("[{}]", names.join(" ")))
}

/// The status to merge into the Pod's, and the Events that go with it.
pub fn report(pod: &Pod, stage: Stage) -> Report {
    let all = observe(pod, stage);
    let (init, main) = all.split_at(all.len() - spec(pod).containers.len());
    let phase = phase(init, main, stage);
    let uninitialized = names(init, |one| one.blocks()).map(|names| {
        let message = format!("containers with incomplete status: {names}");
        ("ContainersNotInitialized", message)
    });
    let unready = match phase {
        "Succeeded" => Some(("PodCompleted", String::new())),
        "Failed" => Some(("PodFailed", String::new())),
        _ => names(&all, |one| {
            !one.is_ready() && (!one.is_init || is_sidecar(one.container))
        })
        .map(|names| {
            (
                "ContainersNotReady",
                format!("containers with unready status: {names}"),
            )
        }),
    };
    let statuses = |some: &[Observed]| Value::from_iter(some.iter().map(|one| one.status(pod)));
    Report {
        status: json!({
            "observedGeneration": pod.metadata.generation,
            "phase": phase,
            "startTime": pod.metadata.creation_timestamp,
            "conditions": [
                condition("PodScheduled", None),
                condition("Initialized", uninitialized),
                condition("ContainersReady", unready.clone()),
                condition("Ready", unready),
            ],
            "initContainerStatuses": statuses(init),
            "containerStatuses": statuses(main),
        }),
        notices: all.iter().flat_map(|one| one.notices(pod, stage)).collect(),
    }
}
