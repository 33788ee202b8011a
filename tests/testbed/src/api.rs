//! A plain JSON client, independent of the host's own cluster layer.

use futures::{AsyncBufReadExt, StreamExt};
use http_body_util::BodyExt;
use serde_json::{Value, json};

use crate::RUNTIME;

/// Acts as the user `admin`.
#[derive(Clone)]
pub struct Api(pub(crate) kube::Client);

/// The path of an object, or of its collection if it has no name.
pub fn path_of(object: &Value) -> String {
    let version = object["apiVersion"].as_str().unwrap();
    let kind = object["kind"].as_str().unwrap().to_lowercase();
    let part = |key: &str, prefix: &str| {
        object["metadata"][key]
            .as_str()
            .map(|text| format!("/{prefix}{text}"))
            .unwrap_or_default()
    };
    let root = if version.contains('/') { "apis" } else { "api" };
    let plural = plural_of(&kind);
    format!(
        "/{root}/{version}{}/{plural}{}",
        part("namespace", "namespaces/"),
        part("name", "")
    )
}

/// The resource name that Kubernetes would guess for a kind in lower case.
fn plural_of(kind: &str) -> String {
    if kind == "endpoints" {
        kind.into()
    } else if kind.ends_with('s') {
        format!("{kind}es")
    } else if let Some(stem) = kind.strip_suffix("cy") {
        format!("{stem}cies")
    } else {
        format!("{kind}s")
    }
}

impl Api {
    /// Gives status 0 if the server cannot be reached.
    pub fn request(
        &self,
        method: &str,
        path: &str,
        content_type: &str,
        body: &Value,
    ) -> (u16, Value) {
        let body = if body.is_null() {
            Vec::new()
        } else {
            body.to_string().into_bytes()
        };
        let request = http::Request::builder()
            .method(method)
            .uri(path)
            .header("content-type", content_type)
            .body(body.into())
            .unwrap();
        let exchange = async {
            let (head, body) = self.0.send(request).await.ok()?.into_parts();
            Some((
                head.status.as_u16(),
                serde_json::from_slice(&body.collect().await.ok()?.to_bytes()).unwrap_or_default(),
            ))
        };
        RUNTIME.block_on(exchange).unwrap_or_default()
    }

    #[track_caller]
    fn expect_success(&self, method: &str, path: &str, content_type: &str, body: &Value) -> Value {
        let (code, reply) = self.request(method, path, content_type, body);
        assert!(
            (200..300).contains(&code),
            "{method} {path}: {code} {reply}"
        );
        reply
    }

    /// `null` if it is absent.
    #[track_caller]
    pub fn get(&self, path: &str) -> Value {
        match self.request("GET", path, "application/json", &Value::Null) {
            (200, object) => object,
            (404, _) => Value::Null,
            other => panic!("GET {path}: {other:?}"),
        }
    }

    #[track_caller]
    pub fn list(&self, path: &str) -> Vec<Value> {
        self.get(path)["items"]
            .as_array()
            .cloned()
            .unwrap_or_default()
    }

    #[track_caller]
    pub fn names(&self, path: &str) -> Vec<String> {
        self.list(path)
            .iter()
            .map(|object| object["metadata"]["name"].as_str().unwrap().into())
            .collect()
    }

    /// The events of a collection from now on. They end with the watch, or after a long silence.
    pub fn watch(&self, path: &str) -> impl Iterator<Item = Value> + Send + use<> {
        let version = self.get(&format!("{path}?limit=1"))["metadata"]["resourceVersion"].take();
        let uri = format!(
            "{path}?watch=true&resourceVersion={}",
            version.as_str().unwrap()
        );
        let mut stream = None;
        // The server refuses a watch of a new kind until it has filled its cache.
        crate::eventually("the watch begins", || {
            let request = http::Request::get(&uri).body(Vec::new()).unwrap();
            match RUNTIME.block_on(self.0.request_stream(request)) {
                Err(kube::Error::Api(status)) if status.code == 429 => {}
                begun => stream = Some(begun.unwrap()),
            }
            stream.is_some()
        });
        let mut lines = stream.unwrap().lines().boxed();
        std::iter::from_fn(move || {
            let line = RUNTIME
                .block_on(async { tokio::time::timeout(crate::PATIENCE, lines.next()).await });
            serde_json::from_str(&line.ok()??.ok()?).ok()
        })
    }

    /// Applies as the field manager `admin`, by force, and then sets the object's status if it
    /// has one.
    #[track_caller]
    pub fn apply(&self, object: &Value) -> Value {
        let path = path_of(object);
        let mut object = object.clone();
        let status = object.as_object_mut().unwrap().remove("status");
        let query = "?fieldManager=admin&force=true";
        let mut applied = self.expect_success(
            "PATCH",
            &format!("{path}{query}"),
            "application/apply-patch+yaml",
            &object,
        );
        let Some(status) = status else { return applied };
        applied["status"] = status;
        self.expect_success(
            "PUT",
            &format!("{path}/status"),
            "application/json",
            &applied,
        )
    }

    #[track_caller]
    pub fn patch(&self, path: &str, patch: Value) -> Value {
        self.expect_success(
            "PATCH",
            &format!("{path}?fieldManager=admin"),
            "application/merge-patch+json",
            &patch,
        )
    }

    #[track_caller]
    pub fn delete(&self, path: &str) {
        self.expect_success("DELETE", path, "application/json", &Value::Null);
    }

    pub fn namespace(&self, name: &str) {
        self.apply(&json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}}));
    }

    /// Applies these Roles and ClusterRoles, and binds them to a service account in `namespace`.
    /// Gives its user name.
    pub fn grant(&self, namespace: &str, account: &str, roles: &[Value]) -> String {
        let subject = json!({"kind": "ServiceAccount", "name": account, "namespace": namespace});
        for role in roles {
            if let Some(namespace) = role["metadata"]["namespace"].as_str() {
                self.namespace(namespace);
            }
            self.apply(role);
            self.apply(&json!({
                "apiVersion": role["apiVersion"],
                "kind": format!("{}Binding", role["kind"].as_str().unwrap()),
                "metadata": role["metadata"],
                "roleRef": {"kind": role["kind"], "name": role["metadata"]["name"]},
                "subjects": [subject],
            }));
        }
        let user = format!("system:serviceaccount:{namespace}:{account}");
        for role in roles {
            let rule = &role["rules"][0];
            let attributes = json!({
                "namespace": role["metadata"]["namespace"],
                "verb": rule["verbs"][0],
                "group": rule["apiGroups"][0],
                "resource": rule["resources"][0],
                "name": rule["resourceNames"][0],
            });
            let review = json!({
                "apiVersion": "authorization.k8s.io/v1",
                "kind": "SubjectAccessReview",
                "spec": {"user": user, "resourceAttributes": attributes},
            });
            crate::eventually("RBAC takes effect", || {
                self.expect_success("POST", &path_of(&review), "application/json", &review)["status"]
                    ["allowed"]
                    == true
            });
        }
        user
    }
}
