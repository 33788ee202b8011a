//! The `secret` interface. Data comes as far as this file, and leaves it only towards the server or by `reveal`.

use std::collections::BTreeMap;

use base64::{Engine, engine::general_purpose::STANDARD};
use secrecy::{ExposeSecret, SecretSlice};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::{Capabilities, NoOptions};
use crate::{
    error::{ApiError, CallResult, Fault, reason},
    gate::{Op, Request, Target},
    limits::Limit,
    permissions::{Action, SecretVerb},
    text::{
        json::{self, Fields, JsonText},
        units::Span,
    },
    waiting::{self, Goal, Outcome},
};

/// Annotations are left out: `last-applied-configuration` holds the data.
const SHOWN: [&str; 8] = [
    "name",
    "namespace",
    "uid",
    "resourceVersion",
    "labels",
    "ownerReferences",
    "creationTimestamp",
    "deletionTimestamp",
];
const ALPHABET: &str = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789";
const LONGEST_GENERATED: usize = 4096;
const CREATE_ATTEMPTS: usize = 8;

/// What a handle stands for.
pub(super) struct Held {
    /// `None` for "whatever the Secret holds now".
    bytes: Option<SecretSlice<u8>>,
    origin: Origin,
}

#[derive(PartialEq)]
enum Origin {
    Input(String),
    Stored(Target),
    Generated,
    Plugin,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Written {
    pub created: bool,
    pub metadata: JsonText,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct Template {
    api_version: Option<String>,
    kind: Option<String>,
    metadata: Map<String, Value>,
    r#type: Option<String>,
    immutable: Option<bool>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct GenerateOptions {
    length: Option<usize>,
    alphabet: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct WaitOptions {
    timeout: Option<Span>,
    key: Option<String>,
    #[serde(default)]
    gone: bool,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct DeleteOptions {
    uid: Option<String>,
}

fn metadata_of(secret: &Value) -> JsonText {
    JsonText::from(&json::outline("v1", "Secret", secret, &SHOWN))
}

fn stored(secret: &Value, key: &str) -> Option<Vec<u8>> {
    STANDARD.decode(secret["data"][key].as_str()?).ok()
}

impl Capabilities {
    fn secret(&self, namespace: Option<String>, name: &str) -> Target {
        Target::kind(
            "v1",
            "Secret",
            Some(&namespace.unwrap_or_else(|| self.namespace())),
        )
        .named(name)
    }

    fn hold(&mut self, bytes: Option<Vec<u8>>, origin: Origin) -> CallResult<u32> {
        let sizes = self
            .values
            .values()
            .filter_map(|held| Some(held.bytes.as_ref()?.expose_secret().len()));
        self.gate.limits().check(
            Limit::ValueSize,
            sizes.chain(bytes.as_ref().map(Vec::len)).sum(),
        )?;
        bytes
            .iter()
            .for_each(|bytes| self.gate.reporter().redactor.learn(bytes));
        let handle = self.next_handle();
        self.values.insert(
            handle,
            Held {
                bytes: bytes.map(Into::into),
                origin,
            },
        );
        Ok(handle)
    }

    fn held(&self, handle: u32) -> CallResult<&Held> {
        Ok(self
            .values
            .get(&handle)
            .ok_or_else(|| ApiError::invalid_call("no such secret value"))?)
    }

    pub fn is_unchanged(&self, handle: u32) -> bool {
        self.held(handle)
            .is_ok_and(|held| held.bytes.is_none() && matches!(held.origin, Origin::Input(_)))
    }

    pub fn value_from_input(&mut self, pointer: &str, options: &str) -> CallResult<u32> {
        let NoOptions {} = self.options(options)?;
        let secret =
            self.around.secrets.get(pointer).ok_or_else(|| {
                ApiError::invalid_call(format!("{pointer:?} is not a secret input"))
            })?;
        self.hold(
            secret.as_ref().map(|bytes| bytes.expose_secret().to_vec()),
            Origin::Input(pointer.into()),
        )
    }

    pub async fn value_from_key(
        &mut self,
        namespace: Option<String>,
        name: &str,
        key: &str,
        options: &str,
    ) -> CallResult<Option<u32>> {
        let NoOptions {} = self.options(options)?;
        let target = self.secret(namespace, name);
        let secret = self
            .writer()
            .find(Request::new(Op::Get, target.clone()).under(SecretVerb::Use))
            .await?;
        secret
            .and_then(|secret| stored(&secret, key))
            .map(|bytes| self.hold(Some(bytes), Origin::Stored(target)))
            .transpose()
    }

    pub fn generate(&mut self, options: &str) -> CallResult<u32> {
        let GenerateOptions { length, alphabet } = self.options(options)?;
        let (length, alphabet) = (
            length.unwrap_or(32),
            Vec::from_iter(alphabet.as_deref().unwrap_or(ALPHABET).chars()),
        );
        if !(1..=LONGEST_GENERATED).contains(&length) || alphabet.len() < 2 {
            let message = format!(
                "length must be 1 to {LONGEST_GENERATED}, and alphabet needs two characters or more"
            );
            return Err(ApiError::invalid_call(message).into());
        }
        let text: String = (0..length)
            .map(|_| alphabet[rand::random_range(0..alphabet.len())])
            .collect();
        self.hold(Some(text.into()), Origin::Generated)
    }

    pub fn value_from_bytes(&mut self, bytes: Vec<u8>, options: &str) -> CallResult<u32> {
        let NoOptions {} = self.options(options)?;
        self.hold(Some(bytes), Origin::Plugin)
    }

    /// The Secret without its data.
    fn template(&self, text: &str, options: &str) -> CallResult<Value> {
        let NoOptions {} = self.options(options)?;
        let Template {
            api_version,
            kind,
            metadata,
            r#type,
            immutable,
        } = self.read("Secret template", text)?;
        if api_version.is_some_and(|given| given != "v1")
            || kind.is_some_and(|given| given != "Secret")
        {
            return Err(ApiError::invalid_call("the template is not a v1 Secret").into());
        }
        let mut secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata});
        r#type
            .into_iter()
            .for_each(|name| secret["type"] = name.into());
        immutable
            .into_iter()
            .for_each(|flag| secret["immutable"] = flag.into());
        if secret.meta("name").is_empty() {
            return Err(ApiError::invalid_call("the template has no metadata.name").into());
        }
        if secret["metadata"].get("namespace").is_none() {
            secret.set_meta("namespace", self.namespace());
        }
        Ok(secret)
    }

    /// Whether the write depends on what the Secret holds now.
    fn keeps(&self, data: &[(String, u32)]) -> bool {
        data.iter().any(|(_, handle)| {
            self.held(*handle)
                .is_ok_and(|held| held.origin == Origin::Generated || held.bytes.is_none())
        })
    }

    /// Always `data`: an apply of `stringData` overwrites other managers' keys without a conflict.
    fn fill(
        &self,
        mut secret: Value,
        data: &[(String, u32)],
        existing: &Value,
    ) -> CallResult<Value> {
        let (mut encoded, mut size) = (BTreeMap::new(), 0);
        for (key, handle) in data {
            let held = self.held(*handle)?;
            let kept = stored(existing, key)
                .filter(|_| held.origin == Origin::Generated || held.bytes.is_none());
            let bytes = kept.as_deref().or(held.bytes.as_ref().map(ExposeSecret::expose_secret)).ok_or_else(|| {
                let target = Target::of(&secret);
                match &held.origin {
                    Origin::Input(pointer) => {
                        let input = json::dotted(pointer);
                        let message = format!(
                            "input {input} is marked as unchanged, but {target} does not hold it\ngive its value again"
                        );
                        ApiError::new(reason::INVALID_INPUT, message)
                    }
                    _ => ApiError::invalid_call(format!(
                        "copying a kept value into {target} needs `use` on the Secret that holds it"
                    )),
                }
            })?;
            size += bytes.len();
            self.gate.limits().check(Limit::ValueSize, size)?;
            encoded.insert(key, STANDARD.encode(bytes));
        }
        secret["data"] = json!(encoded);
        Ok(secret)
    }

    /// Makes generated handles stand for the values that were kept, so that a second Secret gets the same ones.
    fn adopt(&mut self, data: &[(String, u32)], existing: &Value) {
        let read = Request::new(
            Op::Get,
            Target::kind("v1", "Secret", Some(existing.meta("namespace")))
                .named(existing.meta("name")),
        );
        let read = read.under(SecretVerb::Use);
        let is_own = self.writer().owns(existing) && !self.gate.policy_forbids(&read);
        let (may_use, manager) = (self.gate.permits(&read, None), self.gate.field_manager());
        let ours = existing["metadata"]
            .items("managedFields")
            .iter()
            .find(|entry| entry["manager"] == manager);
        for (key, handle) in data {
            // A key that someone else put into a member is not the plugin's to copy.
            let wrote_it = is_own
                && ours.is_some_and(|entry| {
                    entry["fieldsV1"]["f:data"]
                        .get(format!("f:{key}"))
                        .is_some()
                });
            if let (Some(held), Some(kept)) = (self.values.get_mut(handle), stored(existing, key))
                && held.origin == Origin::Generated
            {
                let kept = Some(kept).filter(|_| may_use || wrote_it);
                kept.iter()
                    .for_each(|kept| self.gate.reporter().redactor.learn(kept));
                held.bytes = kept.map(Into::into);
            }
        }
    }

    pub async fn create_secret(
        &mut self,
        template: &str,
        data: &[(String, u32)],
        options: &str,
    ) -> CallResult<Written> {
        let template = self.template(template, options)?;
        let bare = Request::create(template.clone()).under(SecretVerb::Create);
        self.writer().enter(&bare).await?;
        self.gate.count_objects(1)?;
        let (mut maybe_ours, mut last) = (
            false,
            Fault::from(ApiError::new(reason::CONFLICT, format!("cannot {bare}"))),
        );
        for _ in 0..CREATE_ATTEMPTS {
            let read = Request {
                metadata_only: !self.keeps(data),
                ..bare.read()
            };
            if let Some(existing) = self.gate.find(read).await? {
                self.adopt(data, &existing);
                return Ok(Written {
                    created: maybe_ours,
                    metadata: metadata_of(&existing),
                });
            }
            let request = Request::create(self.fill(template.clone(), data, &Value::Null)?)
                .under(SecretVerb::Create);
            match self.gate.send(request.metadata_only()).await {
                Err(fault)
                    if fault.is(reason::ALREADY_EXISTS) || fault.is(reason::OUTCOME_UNKNOWN) =>
                {
                    maybe_ours |= fault.is(reason::OUTCOME_UNKNOWN);
                    last = fault;
                }
                created => {
                    return Ok(Written {
                        created: true,
                        metadata: metadata_of(&created?.object),
                    });
                }
            }
        }
        Err(last)
    }

    pub async fn apply_secret(
        &mut self,
        template: &str,
        data: &[(String, u32)],
        options: &str,
    ) -> CallResult<Written> {
        let (template, force) = (
            self.template(template, options)?,
            self.around.force_conflicts,
        );
        let bare = Request::apply(template.clone(), force).under(SecretVerb::Apply);
        self.writer().enter(&bare).await?;
        let existing = if self.keeps(data) {
            self.gate.find(bare.read()).await?.unwrap_or_default()
        } else {
            Value::Null
        };
        let request =
            Request::apply(self.fill(template, data, &existing)?, force).under(SecretVerb::Apply);
        let reply = self.writer().apply(request.metadata_only()).await?;
        self.adopt(data, &existing);
        Ok(Written {
            created: reply.created,
            metadata: metadata_of(&reply.object),
        })
    }

    pub async fn secret_metadata(
        &self,
        namespace: Option<String>,
        name: &str,
        options: &str,
    ) -> CallResult<Option<JsonText>> {
        let NoOptions {} = self.options(options)?;
        let request = Request::new(Op::Get, self.secret(namespace, name))
            .under(SecretVerb::Metadata)
            .metadata_only();
        Ok(self.writer().find(request).await?.as_ref().map(metadata_of))
    }

    pub async fn wait_for_secret(
        &self,
        namespace: Option<String>,
        name: &str,
        options: &str,
    ) -> CallResult<Outcome> {
        let WaitOptions { timeout, key, gone } = self.options(options)?;
        let goal = if gone {
            Goal::Gone(None)
        } else {
            key.map_or(Goal::Exists, Goal::HasKey)
        };
        Ok(
            match self
                .until(
                    waiting::request(self.secret(namespace, name)).under(SecretVerb::Metadata),
                    goal,
                    timeout,
                )
                .await?
            {
                Outcome::Met(secret) => {
                    Outcome::Met(secret.map(|secret| metadata_of(&secret.parse())))
                }
                Outcome::Assumed => Outcome::Assumed,
            },
        )
    }

    pub async fn delete_secret(
        &self,
        namespace: Option<String>,
        name: &str,
        options: &str,
    ) -> CallResult<bool> {
        let op = Op::Delete {
            uid: self.options::<DeleteOptions>(options)?.uid,
            propagation: "Background",
        };
        self.writer()
            .delete(Request::new(op, self.secret(namespace, name)).under(SecretVerb::Delete))
            .await
    }

    pub fn reveal(&self, handle: u32, options: &str) -> CallResult<Vec<u8>> {
        let NoOptions {} = self.options(options)?;
        let held = self.held(handle)?;
        let request = |action, target| Request {
            action: Some(action),
            ..Request::new(Op::Get, target)
        };
        match &held.origin {
            Origin::Plugin => {}
            Origin::Generated => {
                return Err(ApiError::invalid_call(
                    "a generated value cannot be revealed; store it, and use from-key",
                )
                .into());
            }
            Origin::Stored(target) => self.gate.pass_locally(
                &request(Action::Secret(SecretVerb::Reveal), target.clone()),
                None,
                "ok",
            )?,
            Origin::Input(pointer) => self.gate.pass_locally(
                &request(Action::RevealInput, Target::default().named(pointer)),
                None,
                "ok",
            )?,
        }
        let unchanged = || {
            ApiError::new(
                reason::INVALID_INPUT,
                "a secret input is marked as unchanged, but its value is needed",
            )
        };
        Ok(held
            .bytes
            .as_ref()
            .ok_or_else(unchanged)?
            .expose_secret()
            .to_vec())
    }
}
