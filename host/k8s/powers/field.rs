//! A part of an object that knows its own path, so that a finding can name it.

use serde_json::Value;

use crate::base::text::clip;

/// Keys of custom resources can be of any length, and each finding under one repeats it.
const LONGEST_KEY: usize = 128;

/// What is missing, null or of another type reads as empty.
#[derive(Clone, Debug)]
pub(super) struct Field<'a> {
    pub value: &'a Value,
    pub path: String,
}

impl<'a> Field<'a> {
    pub fn root(value: &'a Value) -> Self {
        Self {
            value,
            path: String::new(),
        }
    }

    pub fn get(&self, key: &str) -> Self {
        let mut path = self.path.clone();
        push_key(&mut path, key);
        Self {
            value: &self.value[key],
            path,
        }
    }

    pub fn at(&self, keys: &[&str]) -> Self {
        let mut field = self.clone();
        for key in keys {
            field.value = &field.value[key];
            push_key(&mut field.path, key);
        }
        field
    }

    /// The items of the list under `key`.
    pub fn list(&self, key: &str) -> Vec<Self> {
        let Some(values) = self.value[key].as_array() else {
            return Vec::new();
        };
        let list = self.get(key);
        let mut items = Vec::new();
        for (index, value) in values.iter().enumerate() {
            let path = format!("{}[{index}]", list.path);
            items.push(Self { value, path });
        }
        items
    }

    /// The entries of this map that are not null.
    pub fn entries(&self) -> Vec<(&'a str, Self)> {
        let mut entries = Vec::new();
        for (key, value) in self.value.as_object().into_iter().flatten() {
            if !value.is_null() {
                entries.push((key.as_str(), self.get(key)));
            }
        }
        entries
    }

    pub fn text(&self) -> &'a str {
        self.value.as_str().unwrap_or_default()
    }

    pub fn is_set(&self) -> bool {
        !self.value.is_null()
    }

    /// Whether a flag is anything but off. An operator may well take `"true"` for `true`.
    pub fn is_on(&self) -> bool {
        self.is_set() && *self.value != false
    }
}

pub(super) fn push_key(path: &mut String, key: &str) {
    let is_word = key.len() <= LONGEST_KEY && key.bytes().all(|byte| byte.is_ascii_alphanumeric());
    if !is_word {
        path.push_str(&format!("[{:?}]", clip(key, LONGEST_KEY)));
        return;
    }
    if !path.is_empty() {
        path.push('.');
    }
    path.push_str(key);
}

/// A list of strings, sorted and without repeats. The server reads a null item as `""`, which
/// among API groups is the core group.
pub(super) fn strings(list: &Value) -> Vec<String> {
    let mut strings = Vec::new();
    for item in list.as_array().into_iter().flatten() {
        strings.push(item.as_str().unwrap_or_default().to_owned());
    }
    strings.sort();
    strings.dedup();
    strings
}
