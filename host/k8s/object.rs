//! A watched object, in the form in which it is kept.

use std::{borrow::Cow, fmt, sync::Arc};

use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use kube::{
    api::{ApiResource, ObjectMeta},
    core::DynamicResourceScope,
};
use serde::Deserialize;
use serde_json::Value;

use crate::base::{
    error::Result,
    format::json::{Fields, FromServer, JsonText},
    share::{Charge, Share},
};

/// A namespace and a name.
pub(crate) type Key = (Option<String>, String);

/// Its text, which is several times smaller than a parsed tree, and the metadata that maps it to a
/// key.
#[derive(Clone)]
pub(crate) struct Object {
    metadata: Arc<ObjectMeta>,
    pub json: JsonText,
    _charge: Option<Arc<Charge>>,
}

impl fmt::Debug for Object {
    /// Never its text, as it may be a Secret.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.key().fmt(f)
    }
}

impl Object {
    pub fn new(mut object: Value) -> Self {
        object.take_meta("managedFields");
        let text = |key| object["metadata"][key].as_str().map(str::to_owned);
        let metadata = ObjectMeta {
            name: text("name"),
            namespace: text("namespace"),
            resource_version: text("resourceVersion"),
            owner_references: Deserialize::deserialize(&object["metadata"]["ownerReferences"])
                .unwrap_or_default(),
            finalizers: Deserialize::deserialize(&object["metadata"]["finalizers"])
                .unwrap_or_default(),
            ..ObjectMeta::default()
        };
        Self {
            metadata: metadata.into(),
            json: JsonText::from(&object),
            _charge: None,
        }
    }

    /// Only what maps it to a key. Even a Secret's annotations may hold its data.
    pub fn without_text(self) -> Self {
        Self {
            json: JsonText("{}".into()),
            ..self
        }
    }

    /// Counts it against a tenant's memory, for as long as any watch, queue or cache holds it.
    pub fn charged_to(self, share: Option<&Share>) -> Result<Self> {
        let charge =
            share.map(|share| Charge::of(Some(share), size_of::<ObjectMeta>() + self.json.0.len()));
        Ok(Self {
            _charge: charge.transpose()?.map(Arc::new),
            ..self
        })
    }

    pub fn key(&self) -> Key {
        (
            self.metadata.namespace.clone(),
            self.metadata.name.clone().unwrap_or_default(),
        )
    }

    /// Versions of one resource are ordered numbers. Zero if this server's are not.
    pub fn version(&self) -> u128 {
        self.metadata
            .resource_version
            .as_ref()
            .and_then(|version| version.parse().ok())
            .unwrap_or(0)
    }

    pub fn has_finalizers(&self) -> bool {
        self.metadata.finalizers.is_some()
    }

    pub fn owners(&self) -> &[OwnerReference] {
        self.metadata
            .owner_references
            .as_deref()
            .unwrap_or_default()
    }

    /// The items of a list of a built-in kind come without `apiVersion` and `kind`.
    pub fn typed(mut self, prefix: &str) -> Self {
        if !self.json.0.starts_with("{\"apiVersion\"")
            && self.json.parse().get("apiVersion").is_none()
        {
            self.json = JsonText(self.json.0.replacen('{', prefix, 1).into());
        }
        self
    }
}

impl<'de> Deserialize<'de> for Object {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        FromServer::deserialize(deserializer).map(|FromServer(object)| Self::new(object))
    }
}

impl kube::Resource for Object {
    type DynamicType = ApiResource;
    type Scope = DynamicResourceScope;

    fn kind(resource: &ApiResource) -> Cow<'_, str> {
        resource.kind.as_str().into()
    }

    fn group(resource: &ApiResource) -> Cow<'_, str> {
        resource.group.as_str().into()
    }

    fn version(resource: &ApiResource) -> Cow<'_, str> {
        resource.version.as_str().into()
    }

    fn plural(resource: &ApiResource) -> Cow<'_, str> {
        resource.plural.as_str().into()
    }

    fn meta(&self) -> &ObjectMeta {
        &self.metadata
    }

    fn meta_mut(&mut self) -> &mut ObjectMeta {
        Arc::make_mut(&mut self.metadata)
    }
}
