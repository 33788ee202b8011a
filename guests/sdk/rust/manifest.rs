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
    /// `default` is JSON, or empty for none. An empty `name` takes the fields of `T` into the enclosing object.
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

/// One permission. Namespaces and names may hold `${namespace}`, `${input.PATH}` and `${input.PATH:-DEFAULT}`.
#[derive(Clone, Copy)]
pub struct Rule {
    /// `None` for Secrets.
    kind: Option<Kind>,
    verbs: Words,
    subresource: &'static str,
    namespaces: Words,
    names: Words,
    inputs: Words,
}

impl Kind {
    /// A rule for every object of this kind: `get`, `list`, `watch`, `create`, `apply`, `patch` or `delete`.
    pub const fn allow(self, verbs: Words) -> Rule {
        Rule {
            kind: Some(self),
            ..Rule::secrets(verbs)
        }
    }
}

impl Rule {
    /// A rule for every Secret: `metadata`, `use`, `create`, `apply`, `delete` or `reveal`.
    pub const fn secrets(verbs: Words) -> Self {
        Self {
            kind: None,
            verbs,
            subresource: "",
            namespaces: &[],
            names: &[],
            inputs: &[],
        }
    }

    /// A rule for every kind but Secret.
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

    /// For `status`, `scale` or `finalizers`, in place of the object.
    pub const fn subresource(self, subresource: &'static str) -> Self {
        Self {
            subresource,
            ..self
        }
    }
}

#[doc(hidden)]
pub struct Manifest {
    /// Keys and their text.
    pub header: &'static [(&'static str, &'static str)],
    pub input: Schema,
    pub rules: &'static [&'static [Rule]],
    pub field_managers: Words,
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
        (self.length, self.last) = (self.length + 1, byte);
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
            self.raw(if matches!(byte, b'"' | b'\\') { "\\" } else { "" }).byte(if byte < b' ' { b' ' } else { byte });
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

    const fn words(&mut self, key: &str, words: Words) {
        if !words.is_empty() {
            self.key(key).raw("[");
            each!(word in words => self.string(word));
            self.raw("]");
        }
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
            Schema::Object { fields, .. } if field.name.is_empty() => _ = self.fields(fields, required_names),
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

    const fn rules(&mut self, key: &str, groups: &[&[Rule]], for_secrets: bool) {
        self.key(key).raw("[");
        each!(rules in groups => each!(rule in rules => if rule.kind.is_none() == for_secrets {
            self.next().raw("{").words("verbs", rule.verbs);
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
    pub const fn render<const N: usize>(&self) -> Text<N> {
        let mut text = Text {
            bytes: [0; N],
            length: 0,
            last: 0,
        };
        text.raw(r#"{"formatVersion":1"#);
        each!((key, value) in self.header => text.text(key, value));
        text.key("input")
            .schema(&self.input)
            .raw("}")
            .key("permissions")
            .raw("{");
        text.rules("kube", self.rules, false);
        text.rules("secret", self.rules, true);
        text.words("fieldManagers", self.field_managers);
        text.raw("}}");
        text
    }
}
