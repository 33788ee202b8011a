//! The `kube` interface.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Capabilities, NoOptions};
use crate::{
    error::{ApiError, CallResult},
    gate::{self, Object, Op, Request, Selectors, Target},
    limits::Limit,
    text::{
        json::{Fields, JsonText},
        units::Span,
    },
};

const DEFAULT_READY_TIMEOUT: Duration = Duration::from_secs(120);
const DEFAULT_PAGE: u32 = 500;

#[derive(Serialize, Deserialize)]
pub(crate) struct Page {
    pub items: Vec<JsonText>,
    pub next: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct GetOptions {
    subresource: Option<String>,
    live: bool,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
struct ListOptions {
    all_namespaces: bool,
    label_selector: Option<String>,
    field_selector: Option<String>,
    limit: Option<u32>,
    r#continue: Option<String>,
    live: bool,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct WriteOptions {
    ready_timeout: Option<Span>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct PatchOptions {
    ready_timeout: Option<Span>,
    subresource: Option<String>,
    resource_version: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct DeleteOptions {
    uid: Option<String>,
    propagation: Option<String>,
}

fn patient(request: Request, ready_timeout: Option<Span>) -> Request {
    Request {
        patience: ready_timeout.map_or(DEFAULT_READY_TIMEOUT, |span| span.0),
        ..request
    }
}

fn shown(mut object: Value) -> JsonText {
    object.take_meta("managedFields");
    JsonText::from(&object)
}

impl Capabilities {
    pub async fn get(&self, target: Target, options: &str) -> CallResult<Option<JsonText>> {
        let GetOptions { subresource, live } = self.options(options)?;
        let request = Request::new(
            Op::Get,
            Target {
                subresource,
                ..target
            },
        );
        if let Some(cache) = self.around.cache.as_ref().filter(|_| !live)
            && let Some(found) = cache.get(&self.gate, &request)?
        {
            return Ok(found);
        }
        Ok(self.writer().find(request).await?.map(shown))
    }

    pub async fn list(&self, target: Target, options: &str) -> CallResult<Page> {
        let options: ListOptions = self.options(options)?;
        let is_paged = options.limit.is_some() || options.r#continue.is_some();
        let selectors = Selectors {
            labels: options.label_selector,
            fields: options.field_selector,
        };
        let op = Op::List {
            selectors,
            limit: options.limit.unwrap_or(DEFAULT_PAGE),
            from: options.r#continue,
        };
        let request = Request::new(
            op,
            Target {
                all_namespaces: options.all_namespaces,
                ..target.clone()
            },
        );
        if let Some(cache) = self
            .around
            .cache
            .as_ref()
            .filter(|_| !options.live && !is_paged)
            && let Some(items) = cache.list(&self.gate, &request)?
        {
            return Ok(Page { items, next: None });
        }
        let gate::Page { items, next } =
            gate::Page::of(self.writer().send(request).await?.object, &target);
        Ok(Page {
            items: items.into_iter().map(shown).collect(),
            next,
        })
    }

    /// Tells a controller's cache of a write, so that no later read goes back before it.
    fn written(&self, object: Value) -> JsonText {
        let target = Target::of(&object);
        let object = Object::new(object);
        self.around
            .cache
            .iter()
            .for_each(|cache| cache.note_write(&target, Some(&object)));
        object.json
    }

    pub async fn create(&self, object: &str, options: &str) -> CallResult<JsonText> {
        let WriteOptions { ready_timeout } = self.options(options)?;
        let request = patient(
            Request::create(self.parse("the object", object)?),
            ready_timeout,
        );
        self.gate.count_objects(1)?;
        Ok(self.written(self.writer().send(request).await?.object))
    }

    pub async fn apply(&self, object: &str, options: &str) -> CallResult<JsonText> {
        let WriteOptions { ready_timeout } = self.options(options)?;
        let request = Request::apply(
            self.parse("the object", object)?,
            self.around.force_conflicts,
        );
        Ok(self.written(
            self.writer()
                .apply(patient(request, ready_timeout))
                .await?
                .object,
        ))
    }

    pub async fn apply_all(&self, objects: &[String], options: &str) -> CallResult<Vec<JsonText>> {
        let WriteOptions { ready_timeout } = self.options(options)?;
        self.gate.limits().check(Limit::Objects, objects.len())?;
        self.make_room(objects.iter().map(String::as_str))?;
        let requests = objects.iter().map(|text| {
            Ok(patient(
                Request::apply(
                    self.parse_within_room("an object", text)?,
                    self.around.force_conflicts,
                ),
                ready_timeout,
            ))
        });
        let applied = self
            .writer()
            .apply_all(requests.collect::<CallResult<_>>()?, &self.around.receipts)
            .await?;
        if let Some(cache) = &self.around.cache {
            applied
                .iter()
                .for_each(|outline| cache.note_write(&Target::of(outline), None));
        }
        Ok(applied.iter().map(JsonText::from).collect())
    }

    pub async fn patch(&self, target: Target, patch: &str, options: &str) -> CallResult<JsonText> {
        let PatchOptions {
            ready_timeout,
            subresource,
            resource_version,
        } = self.options(options)?;
        let mut patch = self.parse("the patch", patch)?;
        if let Some(version) = resource_version
            .filter(|_| patch.is_object() && patch.get("metadata").is_none_or(Value::is_object))
        {
            patch.set_meta("resourceVersion", version);
        }
        let request = Request::new(
            Op::Patch { patch },
            Target {
                subresource,
                ..target.clone()
            },
        );
        let patched = self
            .writer()
            .patch(patient(request, ready_timeout))
            .await?
            .object;
        if patched["kind"] != *target.kind {
            self.note_change(target);
        }
        Ok(self.written(patched))
    }

    fn note_change(&self, mut target: Target) {
        target.namespace.get_or_insert_with(|| self.namespace());
        self.around
            .cache
            .iter()
            .for_each(|cache| cache.note_write(&target, None));
    }

    pub async fn delete(&self, target: Target, options: &str) -> CallResult<bool> {
        let DeleteOptions { uid, propagation } = self.options(options)?;
        let wanted = propagation.as_deref().unwrap_or("Background");
        let propagation = ["Background", "Foreground", "Orphan"]
            .into_iter()
            .find(|known| *known == wanted);
        let propagation = propagation.ok_or_else(|| {
            ApiError::invalid_call("propagation must be Background, Foreground or Orphan")
        })?;
        let request = Request::new(Op::Delete { uid, propagation }, target.clone());
        if target.is_secret() {
            self.gate.check(&request, None)?;
        }
        let existed = self.writer().delete(request).await?;
        self.note_change(target);
        Ok(existed)
    }

    pub async fn owns(&self, target: Target, options: &str) -> CallResult<bool> {
        let NoOptions {} = self.options(options)?;
        let found = self
            .writer()
            .find(Request::new(Op::Get, target).metadata_only())
            .await?;
        Ok(found.is_some_and(|object| self.writer().owns(&object)))
    }

    pub async fn server_version(&self, options: &str) -> CallResult<JsonText> {
        let NoOptions {} = self.options(options)?;
        Ok(JsonText::from(
            &self
                .writer()
                .send(Request::new(Op::Version, Target::default()))
                .await?
                .object,
        ))
    }

    pub async fn serves(&self, target: Target, options: &str) -> CallResult<bool> {
        let NoOptions {} = self.options(options)?;
        let request = Request::new(Op::Discover, target);
        self.writer().enter(&request).await?;
        self.gate.pass_locally(&request, None, "ok")?;
        Ok(self
            .gate
            .resolve(&request.target, Duration::ZERO)
            .await?
            .is_some())
    }
}
