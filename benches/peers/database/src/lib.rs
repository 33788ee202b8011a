//! The controller of `examples/go/database` in Rust. It makes the same calls.

use kubehost_sdk::{
    controller::{Next, Watches},
    meta::{self, Condition, EVENT},
    prelude::*,
    secret::{SECRET, Secret},
};

const DATABASE: Kind = Kind::new("example.com/v1", "Database", "databases");
const STATEFUL_SET: Kind = Kind::new("apps/v1", "StatefulSet", "statefulsets");
const SERVICE: Kind = Kind::new("v1", "Service", "services");
const CLAIM: Kind = Kind::new("v1", "PersistentVolumeClaim", "persistentvolumeclaims");
const FINALIZER: &str = "example.com/data";

fn watches((): ()) -> Result<Watches> {
    Ok(Watches::of(DATABASE.all())
        .referenced(CONFIG_MAP.all(), "/spec/settings")
        .owned(SECRET.all())
        .owned(SERVICE.all())
        .owned(STATEFUL_SET.all()))
}

fn reconcile((): (), key: Ref) -> Result<Next> {
    let Some(mut database) = kube::get::<Value>(&key)? else {
        return Ok(Next::ON_CHANGE);
    };
    if meta::is_deleting(&database) {
        kube::delete(CLAIM.named(format!("data-{}-0", key.name)))?;
        meta::remove_finalizer(&mut database, FINALIZER)?;
        return Ok(Next::ON_CHANGE);
    }
    meta::add_finalizer(&mut database, FINALIZER)?;
    let (reason, message) = converge(&key, &database)?;
    let ready = Condition {
        kind: "Ready",
        holds: Some(reason == "Running"),
        reason,
        message: &message,
    };
    if ready.set(&mut database) {
        kube::apply_status(&database)?;
        meta::event(&database, reason, &message)?;
    }
    Ok(Next::ON_CHANGE)
}

/// Gives the reason and the message of the Ready condition.
fn converge(key: &Ref, database: &Value) -> Result<(&'static str, String)> {
    let mut arguments = vec!["postgres".to_owned()];
    if let Some(name) = database["spec"]["settings"].as_str() {
        let Some(settings) = kube::get::<Value>(CONFIG_MAP.named(name))? else {
            return Ok(("SettingsMissing", format!("there is no ConfigMap {name}")));
        };
        for (name, value) in settings["data"].as_object().into_iter().flatten() {
            arguments.extend([
                "-c".into(),
                format!("{name}={}", value.as_str().unwrap_or_default()),
            ]);
        }
    }
    let owned = |target: Ref, fields| {
        let mut object = target.object(fields);
        meta::set_owner(&mut object, database);
        object
    };

    let secret_name = format!("{}-credentials", key.name);
    let password = Secret::generate(24)?;
    let rest = format!(
        "@{}.{}.svc:5432/app",
        key.name,
        key.namespace.as_deref().unwrap_or_default()
    );
    let url = Secret::join(&[
        "postgres://app:".into(),
        (&password.url_encoded()?).into(),
        rest.as_str().into(),
    ])?;
    let data = [
        ("password", &password),
        ("url", &url),
        ("username", &Secret::text("app")?),
    ];
    secret::apply(&owned(secret::named(&secret_name), json!({})), &data)?;

    let labels = json!({"example.com/database": key.name});
    let spec = json!({"clusterIP": "None", "selector": labels, "ports": [{"port": 5432}]});
    kube::apply(&owned(SERVICE.named(&key.name), json!({"spec": spec})))?;

    let container = container(&database["spec"]["image"], &arguments, &secret_name);
    let spec = json!({
        "serviceName": key.name,
        "selector": {"matchLabels": labels},
        "template": {"metadata": {"labels": labels}, "spec": {"containers": [container]}},
        "volumeClaimTemplates": [claim()],
    });
    let server = kube::apply(&owned(STATEFUL_SET.named(&key.name), json!({"spec": spec})))?;
    let status = &server["status"];
    let is_current = status["observedGeneration"] == server["metadata"]["generation"];
    if is_current && status["updatedReplicas"] == 1 && status["readyReplicas"] == 1 {
        return Ok(("Running", "the server is running".into()));
    }
    Ok(("Starting", "the server is starting".into()))
}

fn container(image: &Value, arguments: &[String], secret: &str) -> Value {
    let variable = |name, key| json!({"name": name, "valueFrom": {"secretKeyRef": {"name": secret, "key": key}}});
    json!({
        "name": "postgres",
        "image": image,
        "args": arguments,
        "env": [variable("POSTGRES_USER", "username"), variable("POSTGRES_PASSWORD", "password")],
        "volumeMounts": [{"name": "data", "mountPath": "/var/lib/postgresql"}],
    })
}

fn claim() -> Value {
    CLAIM.named("data").object(json!({
        "spec": {
            "accessModes": ["ReadWriteOnce"],
            "volumeMode": "Filesystem",
            "resources": {"requests": {"storage": "1Gi"}},
        },
        "status": {"phase": "Pending"},
    }))
}

controller! {
    name: "database",
    input: (),
    permissions: [
        DATABASE.permit(&[Verb::Get, Verb::Watch, Verb::Patch]).here(),
        DATABASE.permit(&[Verb::Apply]).subresource("status").here(),
        CONFIG_MAP.permit(&[Verb::Get, Verb::Watch]).here(),
        STATEFUL_SET.permit(&[Verb::Watch, Verb::Apply]).here(),
        SERVICE.permit(&[Verb::Watch, Verb::Apply]).here(),
        CLAIM.permit(&[Verb::Delete]).here().named(&["data-*"]),
        EVENT.permit(&[Verb::Create]).here(),
        Rule::permit_secrets(&[SecretVerb::Apply]).here(),
    ],
    watches: watches,
    reconcile: reconcile,
}
