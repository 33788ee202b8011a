//! Reads `metadata.managedFields`, where the server notes who set which field.

use serde_json::{Map, Value};

use crate::base::format::json::Fields;

/// What one manager set by one kind of write.
#[derive(Clone, Copy)]
pub(crate) struct Entry<'a>(pub &'a Value);

pub(crate) fn entries(object: &Value) -> impl Iterator<Item = Entry<'_>> {
    object["metadata"].items("managedFields").iter().map(Entry)
}

impl<'a> Entry<'a> {
    pub fn manager(self) -> &'a str {
        self.0.text("manager")
    }

    pub fn is_apply(self) -> bool {
        self.0["operation"] == "Apply"
    }

    /// The set of fields, in the server's `FieldsV1` form.
    pub fn fields(self) -> &'a Value {
        &self.0["fieldsV1"]
    }

    /// Whether it holds the field that these keys lead to.
    pub fn holds(self, path: &[&str]) -> bool {
        let mut fields = self.fields();
        for key in path {
            fields = &fields[format!("f:{key}")];
        }
        !fields.is_null()
    }
}

/// The set of fields that applying `value` would claim. Without a schema, a list counts as one
/// field.
pub(crate) fn fields_of(value: &Value) -> Value {
    let mut fields = Map::new();
    for (key, child) in value.as_object().into_iter().flatten() {
        fields.insert(format!("f:{key}"), fields_of(child));
    }
    fields.into()
}
