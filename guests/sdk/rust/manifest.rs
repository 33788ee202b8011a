//! The manifest, written at compile time into a custom section.

use serde_json::Value;

use crate::{Input, Kind, Result};

/// A JSON Schema.
#[derive(Clone, Copy)]
#[non_exhaustive]
pub enum Schema {
    /// The members of a schema object as JSON text, without its braces.
    Keywords(&'static str),
    /// A list of one type.
    List(&'static Schema),
    /// An object with any keys, and values of one type.
    Map(&'static Schema),
    /// An object with known keys.
    Object {
        /// Its keys.
        fields: &'static [Field],
        /// Whether it tolerates other keys.
        open: bool,
    },
}

/// One key of an object.
#[derive(Clone, Copy)]
pub struct Field {
    name: &'static str,
    description: &'static str,
    default: &'static str,
    required: bool,
    schema: &'static Schema,
}

impl Field {
    /// `default` is JSON, or empty for none. An empty `name` takes the fields of `T` into the
    /// enclosing object.
    pub const fn of<T: Input>(
        name: &'static str,
        description: &'static str,
        default: &'static str,
    ) -> Self {
        Self {
            name,
            description,
            default,
            required: !T::OPTIONAL && default.is_empty(),
            schema: &T::SCHEMA,
        }
    }
}

#[doc(hidden)]
pub fn take<T: Input>(object: &mut Value, name: &str) -> Result<T> {
    if name.is_empty() {
        return T::decode(object.clone());
    }
    T::decode(object.get_mut(name).map(Value::take).unwrap_or_default())
        .map_err(|error| error.context(name))
}

type Words = &'static [&'static str];

/// What a rule allows on objects of any kind but Secret.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Verb {
    /// Read one.
    Get,
    /// List them.
    List,
    /// Watch them, and wait for one.
    Watch,
    /// Create one that the release does not track.
    Create,
    /// Apply, read and wait for one, and delete it if the release made it.
    Apply,
    /// Merge-patch one.
    Patch,
    /// Delete one.
    Delete,
    /// With the subresource `finalizers`: name one as an owner with `blockOwnerDeletion`.
    Update,
}

impl Verb {
    /// The word in the manifest.
    pub const fn as_str(self) -> &'static str {
        match self {
            Self::Get => "get",
            Self::List => "list",
            Self::Watch => "watch",
            Self::Create => "create",
            Self::Apply => "apply",
            Self::Patch => "patch",
            Self::Delete => "delete",
            Self::Update => "update",
        }
    }
}

/// What a rule allows on Secrets.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum SecretVerb {
    /// Read and wait for one without its data.
    Metadata,
    /// Take a handle on a value.
    Use,
    /// Create one, unless it exists.
    Create,
    /// Apply one.
    Apply,
    /// Delete one.
    Delete,
    /// See a value.
    Reveal,
    /// Issue certificates with a CA's key that lies in one.
    Sign,
}

impl SecretVerb {
    /// The word in the manifest.
    pub const fn as_str(self) -> &'static str {
        match self {
            Self::Metadata => "metadata",
            Self::Use => "use",
            Self::Create => "create",
            Self::Apply => "apply",
            Self::Delete => "delete",
            Self::Reveal => "reveal",
            Self::Sign => "sign",
        }
    }
}

#[derive(Clone, Copy)]
enum Verbs {
    Words(Words),
    Kube(&'static [Verb]),
    Secret(&'static [SecretVerb]),
    Plan,
}

#[derive(Clone, Copy)]
enum Capability {
    Kube,
    Secret,
    Plan,
}

/// One permission. Namespaces and names may hold `${namespace}`, `${input.PATH}` and
/// `${input.PATH:-DEFAULT}`.
#[derive(Clone, Copy)]
pub struct Rule {
    /// `None` for Secrets.
    kind: Option<Kind>,
    verbs: Verbs,
    subresource: &'static str,
    namespaces: Words,
    names: Words,
    inputs: Words,
}

impl Kind {
    /// A rule for every object of this kind.
    pub const fn permit(self, verbs: &'static [Verb]) -> Rule {
        Rule {
            verbs: Verbs::Kube(verbs),
            ..self.allow(&[])
        }
    }

    /// As [`Kind::permit`], with the manifest's own words, such as `get` or `*`.
    pub const fn allow(self, verbs: Words) -> Rule {
        Rule {
            kind: Some(self),
            ..Rule::secrets(verbs)
        }
    }
}

impl Rule {
    /// A rule for every Secret.
    pub const fn permit_secrets(verbs: &'static [SecretVerb]) -> Self {
        Self {
            verbs: Verbs::Secret(verbs),
            ..Self::secrets(&[])
        }
    }

    /// Lets a task propose objects, and write those that are agreed to. See [`crate::plan`].
    pub const fn plan() -> Self {
        Self {
            verbs: Verbs::Plan,
            ..Self::secrets(&[])
        }
    }

    const fn capability(&self) -> Capability {
        match (self.verbs, self.kind) {
            (Verbs::Plan, _) => Capability::Plan,
            (_, Some(_)) => Capability::Kube,
            (_, None) => Capability::Secret,
        }
    }

    /// A rule for every kind but Secret.
    pub const fn permit_any_kind(verbs: &'static [Verb]) -> Self {
        Self {
            verbs: Verbs::Kube(verbs),
            ..Self::any_kind(&[])
        }
    }

    /// As [`Rule::permit_secrets`], with the manifest's own words.
    pub const fn secrets(verbs: Words) -> Self {
        Self {
            kind: None,
            verbs: Verbs::Words(verbs),
            subresource: "",
            namespaces: &[],
            names: &[],
            inputs: &[],
        }
    }

    /// As [`Rule::permit_any_kind`], with the manifest's own words.
    pub const fn any_kind(verbs: Words) -> Self {
        Kind::new("*/", "*", "").allow(verbs)
    }

    /// Lets the plugin reveal the secret inputs at these JSON pointers.
    pub const fn reveal_inputs(inputs: Words) -> Self {
        Self {
            inputs,
            ..Self::secrets(&["reveal"])
        }
    }

    /// Only in these namespaces.
    pub const fn within(self, namespaces: Words) -> Self {
        Self { namespaces, ..self }
    }

    /// Only in the run's namespace.
    pub const fn here(self) -> Self {
        self.within(&["${namespace}"])
    }

    /// Only objects of these names.
    pub const fn named(self, names: Words) -> Self {
        Self { names, ..self }
    }

    /// For `status`, `scale`, `finalizers`, or a Pod's `log` or `eviction`, in place of the object.
    pub const fn subresource(self, subresource: &'static str) -> Self {
        Self {
            subresource,
            ..self
        }
    }
}

/// The keys of `task!` and `controller!` whose value is text. Empty means not given.
#[doc(hidden)]
pub struct Header {
    pub name: &'static str,
    pub description: &'static str,
    pub default_namespace: &'static str,
    pub release_name: &'static str,
    pub field_manager: &'static str,
}

impl Header {
    pub const EMPTY: Self = Self {
        name: "",
        description: "",
        default_namespace: "",
        release_name: "",
        field_manager: "",
    };
}

#[doc(hidden)]
pub struct Manifest {
    pub header: Header,
    pub version: &'static str,
    pub input: Schema,
    pub rules: &'static [&'static [Rule]],
}

/// JSON under construction. With `N` zero it only counts.
#[doc(hidden)]
pub struct Text<const N: usize> {
    pub bytes: [u8; N],
    pub length: usize,
    last: u8,
}

/// Constant functions have no `for`.
macro_rules! each {
    ($item:pat in $items:expr => $body:expr) => {{
        let mut index = 0;
        while index < $items.len() {
            let $item = $items[index];
            $body;
            index += 1;
        }
    }};
}

impl<const N: usize> Text<N> {
    const fn byte(&mut self, byte: u8) {
        if self.length < N {
            self.bytes[self.length] = byte;
        }
        self.length += 1;
        self.last = byte;
    }

    const fn raw(&mut self, text: &str) -> &mut Self {
        each!(byte in text.as_bytes() => self.byte(byte));
        self
    }

    /// Starts a member or an item.
    const fn next(&mut self) -> &mut Self {
        self.raw(if matches!(self.last, b'{' | b'[' | b':') {
            ""
        } else {
            ","
        })
    }

    const fn string(&mut self, text: &str) -> &mut Self {
        self.next().byte(b'"');
        each!(byte in text.as_bytes() => {
            if matches!(byte, b'"' | b'\\') {
                self.byte(b'\\');
            }
            self.byte(if byte < b' ' { b' ' } else { byte });
        });
        self.raw("\"")
    }

    const fn key(&mut self, key: &str) -> &mut Self {
        self.string(key).raw(":")
    }

    const fn text(&mut self, key: &str, text: &str) {
        if !text.is_empty() {
            self.key(key).string(text);
        }
    }

    const fn words(&mut self, key: &str, words: &[&str]) {
        if !words.is_empty() {
            self.key(key).raw("[");
            each!(word in words => self.string(word));
            self.raw("]");
        }
    }

    const fn verbs(&mut self, verbs: Verbs) {
        self.key("verbs").raw("[");
        match verbs {
            Verbs::Words(words) => each!(word in words => self.string(word)),
            Verbs::Kube(verbs) => each!(verb in verbs => self.string(verb.as_str())),
            Verbs::Secret(verbs) => each!(verb in verbs => self.string(verb.as_str())),
            Verbs::Plan => _ = self.string("propose"),
        }
        self.raw("]");
    }

    /// Writes a schema up to its closing brace.
    const fn schema(&mut self, schema: &Schema) -> &mut Self {
        self.raw("{");
        match *schema {
            Schema::Keywords(keywords) => self.raw(keywords),
            Schema::List(item) => self.raw(r#""type":"array","items":"#).schema(item).raw("}"),
            Schema::Map(value) => self
                .raw(r#""type":"object","additionalProperties":"#)
                .schema(value)
                .raw("}"),
            Schema::Object { fields, open } => {
                self.raw(r#""type":"object","properties":{"#)
                    .fields(fields, false)
                    .raw(r#"},"required":["#);
                self.fields(fields, true).raw(if open {
                    "]"
                } else {
                    r#"],"additionalProperties":false"#
                })
            }
        }
    }

    const fn fields(&mut self, fields: &[Field], required_names: bool) -> &mut Self {
        each!(field in fields => match *field.schema {
            Schema::Object { fields, .. } if field.name.is_empty() => {
                self.fields(fields, required_names);
            }
            _ if required_names && field.required => _ = self.string(field.name),
            _ if required_names => {}
            _ => {
                self.key(field.name).schema(field.schema).text("description", field.description);
                if !field.default.is_empty() {
                    self.key("default").raw(field.default);
                }
                self.raw("}");
            }
        });
        self
    }

    const fn rules(&mut self, key: &str, groups: &[&[Rule]], of: Capability) {
        self.key(key).raw("[");
        each!(rules in groups => each!(rule in rules => if rule.capability() as u8 == of as u8 {
            self.next().raw("{").verbs(rule.verbs);
            if let Some(kind) = rule.kind {
                self.text("group", kind.group());
                self.text("kind", kind.kind);
                self.text("plural", kind.plural);
            }
            self.text("subresource", rule.subresource);
            self.words("namespaces", rule.namespaces);
            self.words("names", rule.names);
            self.words("inputs", rule.inputs);
            self.raw("}");
        }));
        self.raw("]");
    }
}

impl Manifest {
    const fn proposes(&self) -> bool {
        each!(rules in self.rules => each!(rule in rules => if let Verbs::Plan = rule.verbs {
            return true;
        }));
        false
    }

    #[doc(hidden)]
    pub const fn render<const N: usize>(&self) -> Text<N> {
        let mut text = Text {
            bytes: [0; N],
            length: 0,
            last: 0,
        };
        text.raw(r#"{"formatVersion":1"#);
        let header = &self.header;
        assert!(!header.name.is_empty(), "a plugin needs a `name`");
        text.text("name", header.name);
        text.text("version", self.version);
        text.text("description", header.description);
        text.text("defaultNamespace", header.default_namespace);
        text.text("releaseName", header.release_name);
        text.key("input")
            .schema(&self.input)
            .raw("}")
            .key("permissions")
            .raw("{");
        text.rules("kube", self.rules, Capability::Kube);
        text.rules("secret", self.rules, Capability::Secret);
        // A host from before proposals refuses the key, even with no rule under it.
        if self.proposes() {
            text.rules("plan", self.rules, Capability::Plan);
        }
        if !header.field_manager.is_empty() {
            text.words("fieldManagers", &[header.field_manager]);
        }
        text.raw("}}");
        text
    }
}
