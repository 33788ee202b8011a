//! `Chart.yaml`, and `.Chart` as templates see it.

use go_template::{List, Map, MapType, Result, Value, fail, versions::Version};

#[derive(Clone)]
pub struct Metadata {
    pub name: String,
    pub version: String,
    pub app_version: String,
    pub is_deprecated: bool,
    pub(crate) kube_version: String,
    pub(crate) is_library: bool,
    pub(crate) dependencies: Vec<Dependency>,
    /// For the fields that only templates read.
    written: Fields,
}

#[derive(Clone)]
pub(crate) struct Dependency {
    pub name: String,
    pub version: String,
    pub repository: String,
    pub condition: String,
    pub tags: Vec<String>,
    pub imports: Vec<Import>,
    pub alias: String,
}

/// One entry of `import-values`. The parent's root is `.`.
#[derive(Clone)]
pub(crate) struct Import {
    pub child: String,
    pub parent: String,
}

/// A map that is read as Go reads a struct: keys in any case, and numbers where text is wanted.
#[derive(Clone)]
struct Fields(Map);

fn text_of(value: &Value) -> String {
    match value {
        Value::String(text) => text.to_string(),
        Value::Bool(flag) => flag.to_string(),
        Value::Float(number) if number.fract() == 0.0 => number.to_string(),
        Value::Float(number) => (*number as f32).to_string(),
        _ => String::new(),
    }
}

impl Fields {
    fn of(value: &Value) -> Self {
        Self(value.as_map().cloned().unwrap_or_default())
    }

    fn get(&self, name: &str) -> Value {
        let entries = self.0.entries();
        let found = entries
            .iter()
            .rfind(|(key, _)| key.eq_ignore_ascii_case(name.as_bytes()));
        found.map(|(_, value)| value.clone()).unwrap_or_default()
    }

    /// On one line.
    fn text(&self, name: &str) -> String {
        text_of(&self.get(name)).replace(char::is_whitespace, " ")
    }

    fn list(&self, name: &str) -> List {
        self.get(name).as_list().cloned().unwrap_or_default()
    }

    fn texts(&self, name: &str) -> Vec<String> {
        self.list(name).iter().map(text_of).collect()
    }

    /// Copies text fields to the names that templates know them by.
    fn copy_texts(&self, names: &[&str]) -> Map {
        names
            .iter()
            .map(|name| (*name, self.text(name).into()))
            .collect()
    }
}

fn list_of(texts: Vec<String>) -> List {
    texts.into_iter().map(Value::from).collect()
}

impl Metadata {
    /// `requirements` is the `requirements.yaml` of an older chart.
    pub(crate) fn read(document: &Value, requirements: Option<&Value>) -> Result<Self> {
        let written = Fields::of(document);
        let name = written.text("name");
        if name.is_empty() || name.contains('/') || name == "." || name == ".." {
            fail!("it needs a `name`, which must not be a path");
        }
        let version = written.text("version");
        if Version::parse(&version).is_none() {
            fail!("it needs a `version` such as 1.2.3");
        }
        let kind = written.text("type");
        if !matches!(kind.as_str(), "" | "application" | "library") {
            fail!("`type` must be application or library");
        }
        let mut listed = written.list("dependencies");
        if let Some(Value::List(older)) = requirements.map(|it| Fields::of(it).get("dependencies"))
        {
            listed = older;
        }
        let mut dependencies: Vec<Dependency> = Vec::new();
        for entry in listed.iter() {
            let dependency = Dependency::read(&Fields::of(entry))?;
            if dependencies.iter().any(|it| it.key() == dependency.key()) {
                fail!("two dependencies are called {:?}", dependency.key());
            }
            dependencies.push(dependency);
        }
        Ok(Self {
            name,
            version,
            app_version: written.text("appVersion"),
            is_deprecated: written.get("deprecated").is_true(),
            kube_version: written.text("kubeVersion"),
            is_library: kind == "library",
            dependencies,
            written,
        })
    }

    pub(crate) fn is_of_first_format(&self) -> bool {
        matches!(self.written.text("apiVersion").as_str(), "" | "v1")
    }

    pub(crate) fn for_templates(&self, is_root: bool) -> Map {
        let written = &self.written;
        let chart = written.copy_texts(&[
            "APIVersion",
            "AppVersion",
            "Condition",
            "Description",
            "Home",
            "Icon",
            "KubeVersion",
            "Tags",
            "Type",
            "Version",
        ]);
        if self.is_of_first_format() {
            chart.insert("APIVersion", "v1");
        }
        chart.insert("Name", self.name.as_str());
        chart.insert("IsRoot", is_root);
        chart.insert("Deprecated", self.is_deprecated);
        chart.insert("Keywords", list_of(written.texts("keywords")));
        chart.insert("Sources", list_of(written.texts("sources")));
        let maintainer = |it| Fields::of(it).copy_texts(&["Name", "Email", "URL"]).into();
        let maintainers = written.list("maintainers");
        chart.insert(
            "Maintainers",
            maintainers.iter().map(maintainer).collect::<List>(),
        );
        let dependencies = self.dependencies.iter().map(Dependency::for_templates);
        chart.insert("Dependencies", dependencies.collect::<List>());
        let annotations = match written.get("annotations") {
            Value::Map(map) => map
                .pairs()
                .into_iter()
                .map(|(key, it)| (key, text_of(&it).into()))
                .collect(),
            _ => Map::nil(),
        };
        chart.insert("Annotations", annotations.typed(MapType::Strings));
        chart
    }
}

impl Dependency {
    fn read(fields: &Fields) -> Result<Self> {
        let name = fields.text("name");
        let alias = fields.text("alias");
        if name.is_empty() {
            fail!("a dependency has no `name`");
        }
        if !alias
            .chars()
            .all(|it| it.is_ascii_alphanumeric() || "-_".contains(it))
        {
            fail!("the alias of {name:?} may hold only letters, digits, `-` and `_`");
        }
        let import = |entry: &Value| match entry {
            Value::Map(_) => Import {
                child: Fields::of(entry).text("child"),
                parent: Fields::of(entry).text("parent"),
            },
            export => Import {
                child: format!("exports.{}", text_of(export)),
                parent: ".".into(),
            },
        };
        Ok(Self {
            name,
            alias,
            version: fields.text("version"),
            repository: fields.text("repository"),
            condition: fields.text("condition"),
            tags: fields.texts("tags"),
            imports: fields.list("import-values").iter().map(import).collect(),
        })
    }

    /// What the sub-chart is called in its parent's values.
    pub fn key(&self) -> &str {
        if self.alias.is_empty() {
            &self.name
        } else {
            &self.alias
        }
    }

    fn for_templates(&self) -> Value {
        let import = |import: &Import| {
            let paths = [("child", &import.child), ("parent", &import.parent)];
            Map::from_iter(paths.map(|(key, path)| (key, path.as_str().into()))).into()
        };
        let fields = [
            ("Name", self.key().into()),
            ("Alias", self.alias.as_str().into()),
            ("Version", self.version.as_str().into()),
            ("Repository", self.repository.as_str().into()),
            ("Condition", self.condition.as_str().into()),
            ("Tags", list_of(self.tags.clone()).into()),
            (
                "ImportValues",
                self.imports.iter().map(import).collect::<List>().into(),
            ),
            // Those that are not enabled are no longer listed.
            ("Enabled", true.into()),
        ];
        Map::from_iter(fields).into()
    }
}
