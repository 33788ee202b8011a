//! `.Files`: the chart's own files that are not templates.

use std::{cell::OnceCell, rc::Rc};

use go_template::{Error, List, Map, Object, Result, Str, Value, fail, yaml};

use crate::{chart::FilesByPath, glob::Glob, tree::File};

/// Keeps the first file that could not be read where Go has no way to fail, as in a `range`.
pub(crate) type ReadFailure = Rc<OnceCell<Error>>;

pub(crate) struct Files {
    pub by_path: Rc<FilesByPath>,
    pub failure: ReadFailure,
}

impl Files {
    /// A file that is not there is empty.
    fn get(&self, path: &Str) -> Result<Str> {
        let file = self.by_path.get(&*path.text());
        Ok(file.map(File::bytes).transpose()?.unwrap_or_default())
    }

    fn lines(&self, path: &Str) -> Result<List> {
        let bytes = self.get(path)?;
        let lines = bytes.split_inclusive(|byte| *byte == b'\n');
        Ok(List::of_strings(
            lines.map(|line| line.strip_suffix(b"\n").unwrap_or(line)),
        ))
    }

    fn glob(&self, pattern: &Str) -> Result<Value> {
        let Some(glob) = Glob::new(&pattern.text()) else {
            fail!("not a valid pattern for paths");
        };
        let mut by_path = FilesByPath::clone(&self.by_path);
        by_path.retain(|path, _| glob.matches(path));
        Ok(Value::object(Self {
            by_path: by_path.into(),
            failure: self.failure.clone(),
        }))
    }

    /// The `data` of a ConfigMap or a Secret, by the files' names.
    fn as_data(&self, encode: fn(Str) -> Value) -> Result<Value> {
        let data = Map::new();
        for (path, file) in self.by_path.iter() {
            data.insert(
                path.rsplit('/').next().unwrap_or(path),
                encode(file.bytes()?),
            );
        }
        let mut text = yaml::write(&data.into(), yaml::Style::Compact)?;
        text.pop();
        Ok(text.into())
    }
}

impl Object for Files {
    fn type_name(&self) -> &'static str {
        "engine.files"
    }

    fn call(&self, method: &str, arguments: &[Value]) -> Result<Option<Value>> {
        Ok(Some(match (method, arguments) {
            ("Get", [Value::String(path)]) => self.get(path)?.into(),
            ("GetBytes", [Value::String(path)]) => Value::Bytes(self.get(path)?),
            ("Lines", [Value::String(path)]) => self.lines(path)?.into(),
            ("Glob", [Value::String(pattern)]) => self.glob(pattern)?,
            ("Get" | "GetBytes" | "Lines" | "Glob", _) => fail!("{method} takes one string"),
            ("AsConfig", []) => self.as_data(Value::String)?,
            ("AsSecrets", []) => self.as_data(Value::Bytes)?,
            _ => return Ok(None),
        }))
    }

    fn underlying(&self) -> Option<Value> {
        let map = Map::new();
        for (path, file) in self.by_path.iter() {
            match file.bytes() {
                Ok(bytes) => map.insert(path.as_str(), Value::Bytes(bytes)),
                Err(error) => drop(self.failure.set(error)),
            }
        }
        Some(map.into())
    }
}
