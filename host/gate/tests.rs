//! What the gate lets through, on the fixture backend.

use std::sync::atomic::AtomicUsize;

use serde_json::{Value, json};

use super::*;
use crate::{
    base::{
        error::{CallResult, Fault, Result, reason},
        format::json::Fields,
    },
    k8s::{
        Op, Request, Selectors, Target,
        access::{Action, SecretVerb},
    },
    plugin::permissions::Rules,
};

/// A stand-in release that owns the objects called `member`, and counts how often it is opened.
#[derive(Default)]
struct StandInRelease(AtomicUsize);

#[async_trait::async_trait]
impl ReleaseScope for StandInRelease {
    async fn open(&self) -> Result<()> {
        self.0.fetch_add(1, Ordering::Relaxed);
        Ok(())
    }

    fn owns(&self, object: &Value) -> bool {
        object.meta("name") == "member"
    }
}

struct Rig {
    gates: Gates,
    gate: PluginGate,
    release: Arc<StandInRelease>,
}

impl Rig {
    fn new(rules: Value) -> Self {
        Self::limited(rules, Limits::default())
    }

    fn limited(rules: Value, limits: Limits) -> Self {
        let asked: Rules = serde_json::from_value(rules).unwrap();
        let mut objects = ["member", "foreign", "kubehost.release.a"]
            .map(config_map)
            .to_vec();
        objects.push(json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata("member")}));
        let backend = fixture(objects, Default::default(), asked.clone());
        let grants = Grants {
            asked,
            ..Grants::default()
        };
        let gates = open(
            backend,
            RunContext {
                namespace: "home".into(),
                grants,
                limits,
                ..RunContext::default()
            },
        );
        let release = Arc::new(StandInRelease::default());
        Self {
            gate: gates.plugin(Some(release.clone())),
            gates,
            release,
        }
    }

    /// An apply enters as a release's client would have it enter.
    async fn send(&self, request: Request) -> CallResult<Reply> {
        self.gate.enter(&request).await?.send(request).await
    }

    /// Asserts that the request is denied for this cause, and writes nothing.
    async fn denies(&self, request: Request, cause: &str) {
        let Err(Fault::Api(error)) = self.send(request).await else {
            panic!("it was not denied")
        };
        assert_eq!(error.reason, reason::DENIED);
        assert!(error.message.contains(cause), "{}", error.message);
        assert!(self.gates.preview().unwrap().writes.is_empty());
    }
}

fn metadata(name: &str) -> Value {
    json!({"name": name, "namespace": "home"})
}

fn config_map(name: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata(name)})
}

fn config_maps(verbs: &[&str]) -> Value {
    json!({"kube": [{"verbs": verbs, "kind": "ConfigMap", "namespaces": ["home"]}]})
}

fn delete(kind: &str, name: &str) -> Request {
    Request::new(Op::delete(None), Target::kind("v1", kind, None).named(name))
}

fn apply_with_owner(name: &str) -> Request {
    let mut object = config_map(name);
    object.set_meta(
        "ownerReferences",
        json!([{"apiVersion": "v1", "kind": "Pod", "name": "p"}]),
    );
    Request::apply(object, false)
}

#[tokio::test]
async fn object_without_a_namespace_goes_to_that_of_the_run() -> CallResult<()> {
    let mut object = config_map("new");
    object.take_meta("namespace");
    let reply = Rig::new(config_maps(&["apply"]))
        .send(Request::apply(object, false))
        .await?;
    assert_eq!(reply.object.meta("namespace"), "home");
    Ok(())
}

#[tokio::test]
async fn write_in_another_namespace_is_denied() {
    let mut object = config_map("new");
    object.set_meta("namespace", "elsewhere");
    Rig::new(config_maps(&["apply"]))
        .denies(Request::apply(object, false), "does not ask for this")
        .await;
}

#[tokio::test]
async fn denied_call_does_not_open_the_release() {
    let rig = Rig::new(config_maps(&["get"]));
    rig.denies(Request::create(config_map("new")), "does not ask for this")
        .await;
    assert_eq!(rig.release.0.load(Ordering::Relaxed), 0);
}

#[tokio::test]
async fn allowed_call_opens_the_release() -> CallResult<()> {
    let rig = Rig::new(config_maps(&["create"]));
    rig.gate.send(Request::create(config_map("new"))).await?;
    assert_eq!(rig.release.0.load(Ordering::Relaxed), 1);
    Ok(())
}

#[tokio::test]
async fn apply_includes_deleting_a_member() -> CallResult<()> {
    let rig = Rig::new(config_maps(&["apply"]));
    rig.gate.send(delete("ConfigMap", "member")).await?;
    assert!(rig.gates.preview().unwrap().writes[0].after.is_none());
    Ok(())
}

#[tokio::test]
async fn apply_does_not_include_deleting_a_foreign_object() {
    Rig::new(config_maps(&["apply"]))
        .denies(delete("ConfigMap", "foreign"), "did not create it")
        .await;
}

#[tokio::test]
async fn new_owner_of_a_foreign_object_needs_delete() {
    Rig::new(config_maps(&["apply"]))
        .denies(apply_with_owner("foreign"), "right to delete")
        .await;
}

#[tokio::test]
async fn patched_owner_of_a_foreign_object_needs_delete() {
    let patch = json!({"metadata": {"ownerReferences": []}});
    let request = Request::patch(Target::of(&config_map("foreign")), patch);
    Rig::new(config_maps(&["apply", "patch"]))
        .denies(request, "right to delete")
        .await;
}

#[tokio::test]
async fn member_may_get_a_new_owner() {
    assert!(
        Rig::new(config_maps(&["apply"]))
            .send(apply_with_owner("member"))
            .await
            .is_ok()
    );
}

#[tokio::test]
async fn member_secret_is_deleted_only_through_its_own_interface() {
    let rig = Rig::new(json!({"secret": [{"verbs": ["apply"]}]}));
    rig.denies(
        delete("Secret", "member"),
        "only through the secret interface",
    )
    .await;
    let through_secret = delete("Secret", "member").under(Action::Secret(SecretVerb::Delete));
    assert!(rig.gate.send(through_secret).await.is_ok());
}

#[tokio::test]
async fn release_record_cannot_be_written() {
    let request = Request::apply(config_map("kubehost.release.a"), true);
    Rig::new(config_maps(&["*"]))
        .denies(request, "belong to the host")
        .await;
}

#[tokio::test]
async fn release_record_is_left_out_of_a_list() -> CallResult<()> {
    let list = Request::new(
        Op::list(Selectors::default(), 10),
        Target::kind("v1", "ConfigMap", None),
    );
    let page = Rig::new(config_maps(&["list"]))
        .gate
        .send(list)
        .await?
        .object;
    let names: Vec<&str> = page
        .items("items")
        .iter()
        .map(|item| item.meta("name"))
        .collect();
    assert_eq!(names, ["foreign", "member"]);
    Ok(())
}

#[tokio::test]
async fn name_that_is_a_path_is_denied() {
    let request = Request::get(Target::kind("v1", "ConfigMap", None).named("../secrets/member"));
    Rig::new(config_maps(&["*"]))
        .denies(request, "taken for a path")
        .await;
}

#[tokio::test]
async fn write_past_the_objects_limit_ends_the_run() -> CallResult<()> {
    let mut limits = Limits::default();
    limits.set("objects", "1")?;
    let rig = Rig::limited(config_maps(&["create"]), limits);
    rig.gate.send(Request::create(config_map("one"))).await?;
    let second = rig.gate.send(Request::create(config_map("two"))).await;
    assert!(matches!(second, Err(Fault::Abort(error)) if error.limit == Some("objects")));
    Ok(())
}

#[test]
fn reveal_needs_a_rule_for_that_very_input() {
    let rig = Rig::new(json!({"secret": [{"verbs": ["reveal"], "inputs": ["/token"]}]}));
    assert!(rig.gate.reveal_input("/token").is_ok());
    assert!(rig.gate.reveal_input("/password").is_err());
}
