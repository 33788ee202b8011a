//! Sorts a tree's files into a chart and its sub-charts.

use std::{collections::BTreeMap, rc::Rc};

use go_template::{Map, Result, Value, fail, limits::Limit, yaml};

use crate::{Metadata, Tree, archive::Unpacker, ignore::Ignore, tree::File, values};

const CHART_DEPTH: Limit = Limit {
    name: "chartDepth",
    most: 16,
    unit: "charts inside each other",
};

pub(crate) type FilesByPath = BTreeMap<String, File>;

/// What the tree was, before it became a list of files.
#[derive(Clone, Copy, PartialEq)]
pub enum Form {
    /// Its `.helmignore` applies.
    Folder,
    /// The `.helmignore` was applied when it was packed.
    Package,
}

#[derive(Clone)]
pub struct Chart {
    pub metadata: Metadata,
    /// Never changed in place, as the aliases of one chart share it.
    pub(crate) defaults: Map,
    pub(crate) schema: Option<File>,
    pub(crate) templates: Rc<FilesByPath>,
    /// What `.Files` holds.
    pub(crate) files: Rc<FilesByPath>,
    pub(crate) subcharts: Vec<Chart>,
}

impl Chart {
    pub fn load(tree: Rc<dyn Tree>, form: Form) -> Result<Self> {
        let mut files = FilesByPath::new();
        for path in tree.paths() {
            let file = File::in_tree(&tree, &path);
            files.insert(path, file);
        }
        if form == Form::Folder {
            let written = files.get(".helmignore").map(File::bytes).transpose()?;
            let ignore = Ignore::parse(&written.unwrap_or_default().text())?;
            // Many charts ignore `*.tgz`, and do not mean their dependencies.
            let is_dependency = |path: &str| path.starts_with("charts/") && path.ends_with(".tgz");
            files.retain(|path, _| is_dependency(path) || !ignore.ignores(path));
        }
        Self::from_files(files, &mut Unpacker::default(), 0)
    }

    fn from_files(mut all: FilesByPath, unpacker: &mut Unpacker, depth: usize) -> Result<Self> {
        CHART_DEPTH.check(depth)?;
        let Some(description) = read_yaml(&all, "Chart.yaml")? else {
            fail!("there is no Chart.yaml");
        };
        let requirements = read_yaml(&all, "requirements.yaml")?;
        let metadata = Metadata::read(&description, requirements.as_ref())
            .map_err(|error| error.within("Chart.yaml"))?;
        let defaults = match all.remove("values.yaml") {
            Some(file) => values::read(&file.bytes()?).map_err(|it| it.within("values.yaml"))?,
            None => Map::new(),
        };
        let schema = all.remove("values.schema.json");
        let mut templates = FilesByPath::new();
        let mut files = FilesByPath::new();
        let mut nested: BTreeMap<String, FilesByPath> = BTreeMap::new();
        for (path, file) in all {
            if let Some(inner) = path
                .strip_prefix("charts/")
                .filter(|it| !it.ends_with(".prov"))
            {
                let (name, rest) = inner.split_once('/').unwrap_or((inner, ""));
                nested
                    .entry(name.into())
                    .or_default()
                    .insert(rest.into(), file);
            } else if path.starts_with("templates/") {
                templates.insert(path, file);
            } else if !describes_chart(&path, &metadata) {
                files.insert(path, file);
            }
        }
        let mut subcharts = Vec::new();
        for (name, files) in nested {
            let subchart = Self::subchart(&name, files, unpacker, depth + 1);
            subcharts.extend(subchart.map_err(|it| it.within(format_args!("charts/{name}")))?);
        }
        Ok(Self {
            metadata,
            defaults,
            schema,
            templates: templates.into(),
            files: files.into(),
            subcharts,
        })
    }

    /// Loads one entry of `charts/`. If that is a file, `files` holds it under the empty path.
    fn subchart(
        name: &str,
        files: FilesByPath,
        unpacker: &mut Unpacker,
        depth: usize,
    ) -> Result<Option<Self>> {
        let files = match files.get("") {
            _ if name.starts_with(['_', '.']) => return Ok(None),
            Some(archive) if name.ends_with(".tgz") => unpacker.unpack(&archive.bytes()?)?,
            Some(_) => return Ok(None),
            None => files,
        };
        Self::from_files(files, unpacker, depth).map(Some)
    }

    pub(crate) fn subchart_named(&self, name: &[u8]) -> Option<&Self> {
        let mut subcharts = self.subcharts.iter();
        subcharts.find(|subchart| subchart.metadata.name.as_bytes() == name)
    }
}

fn describes_chart(path: &str, metadata: &Metadata) -> bool {
    match path {
        "Chart.yaml" | "Chart.lock" => true,
        "requirements.yaml" | "requirements.lock" => !metadata.is_of_first_format(),
        _ => false,
    }
}

fn read_yaml(files: &FilesByPath, path: &str) -> Result<Option<Value>> {
    let read = |file: &File| yaml::read(&file.bytes()?).map_err(|error| error.within(path));
    files.get(path).map(read).transpose()
}
