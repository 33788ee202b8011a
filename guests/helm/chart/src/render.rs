//! Runs a chart's templates, each with the data that Helm gives it.

use go_template::{
    Engine, Environment, Map, MapType, Result, Str, Value, fail,
    versions::{Range, Version},
};

use crate::{
    Capabilities, Chart, Document, dependencies,
    files::{Files, ReadFailure},
    manifest, schema,
    tree::File,
    values::{self, Nulls},
};

/// What `.Release` tells.
pub struct Release {
    pub name: String,
    pub namespace: String,
    pub revision: u32,
    pub is_upgrade: bool,
}

/// A chart with its values worked out, and only the sub-charts that they enable.
pub struct Configured {
    pub chart: Chart,
    values: Map,
}

/// A file of `crds/`. It is no template.
pub struct Crd {
    /// It starts with the chart's name.
    pub source: String,
    file: File,
}

impl Crd {
    pub fn text(&self) -> Result<Str> {
        self.file.bytes()
    }
}

pub struct Rendered {
    /// Objects and hooks, in the order in which Helm installs their kinds.
    pub documents: Vec<Document>,
    /// The top chart's `NOTES.txt`.
    pub notes: Option<String>,
}

struct Job {
    source: String,
    file: File,
    /// Shared by all the templates of one chart.
    data: Map,
    base_path: String,
}

impl Chart {
    /// Lays the user's values over the defaults.
    pub fn configure(mut self, values: Map) -> Result<Configured> {
        if self.metadata.is_library {
            fail!(
                "{} is a library chart, which only other charts can use",
                self.metadata.name
            );
        }
        dependencies::resolve(&mut self, &values)?;
        values::complete(&values, &self, Nulls::Delete)?;
        Ok(Configured {
            chart: self,
            values,
        })
    }

    /// Visits this chart and every one below it, with the folder that Helm names it by.
    fn visit(&self, folder: &str, visitor: &mut dyn FnMut(&Self, &str)) {
        visitor(self, folder);
        for subchart in &self.subcharts {
            subchart.visit(
                &format!("{folder}/charts/{}", subchart.metadata.name),
                visitor,
            );
        }
    }
}

impl Configured {
    /// Holds the values to each chart's `values.schema.json`. Gives what could not be checked.
    pub fn check_values(&self) -> Result<Vec<String>> {
        schema::check(&self.chart, &self.values)
    }

    pub fn crds(&self) -> Vec<Crd> {
        let mut crds = Vec::new();
        self.chart
            .visit(&self.chart.metadata.name, &mut |chart, folder| {
                for (path, file) in chart.files.iter() {
                    let extension = path
                        .rsplit('.')
                        .next()
                        .unwrap_or_default()
                        .to_ascii_lowercase();
                    if path.starts_with("crds/") && matches!(&*extension, "yaml" | "yml" | "json") {
                        let source = format!("{folder}/{path}");
                        let file = file.clone();
                        crds.push(Crd { source, file });
                    }
                }
            });
        crds
    }

    /// This consumes the values, as templates may change them.
    pub fn render(
        self,
        release: &Release,
        capabilities: &Capabilities,
        environment: Environment,
    ) -> Result<Rendered> {
        let name = &self.chart.metadata.name;
        check_kube_version(&self.chart, capabilities)?;
        let mut planner = Planner {
            release: release.for_templates(),
            capabilities: capabilities.for_templates(),
            failure: ReadFailure::default(),
            jobs: Vec::new(),
        };
        planner.add(&self.chart, name, self.values.clone());
        // The deepest come first, so that the definitions of a parent win.
        let mut jobs = planner.jobs;
        jobs.sort_by_cached_key(|job| (job.source.matches('/').count(), job.source.clone()));
        jobs.reverse();

        let mut engine = Engine::new(environment);
        for job in &jobs {
            engine.add(&job.source, job.file.bytes()?)?;
        }
        let mut rendered = Rendered {
            documents: Vec::new(),
            notes: None,
        };
        for job in jobs.iter().filter(|job| !is_partial(&job.source)) {
            let template = Map::new().typed(MapType::Values);
            template.insert("Name", job.source.as_str());
            template.insert("BasePath", job.base_path.as_str());
            job.data.insert("Template", template);
            let text =
                engine.render(&job.source, &job.data.clone().typed(MapType::Values).into())?;
            if let Some(error) = planner.failure.get() {
                return Err(error.clone());
            }
            if !job.source.ends_with("NOTES.txt") {
                rendered
                    .documents
                    .extend(manifest::split(&job.source, &text)?);
            } else if job.source == format!("{name}/templates/NOTES.txt") {
                rendered.notes = Some(text.to_string());
            }
        }
        manifest::sort(&mut rendered.documents);
        Ok(rendered)
    }
}

fn check_kube_version(chart: &Chart, capabilities: &Capabilities) -> Result<()> {
    let wanted = &chart.metadata.kube_version;
    let present = capabilities.kube_version.plain();
    let fits = || Some(Range::parse(wanted)?.contains(&Version::parse(&present)?));
    if !wanted.is_empty() && fits() != Some(true) {
        fail!("the chart's kubeVersion is {wanted}, and Kubernetes is {present}");
    }
    Ok(())
}

/// Such a file only defines templates.
fn is_partial(path: &str) -> bool {
    path.rsplit('/')
        .next()
        .is_some_and(|name| name.starts_with('_'))
}

impl Release {
    fn for_templates(&self) -> Map {
        Map::from_iter([
            ("Name", self.name.as_str().into()),
            ("Namespace", self.namespace.as_str().into()),
            ("Revision", Value::int(self.revision)),
            ("IsInstall", (!self.is_upgrade).into()),
            ("IsUpgrade", self.is_upgrade.into()),
            // Charts put this in labels, some of them in selectors, which can never change.
            ("Service", "Helm".into()),
        ])
    }
}

/// Collects the templates of a chart and its sub-charts.
struct Planner {
    release: Map,
    capabilities: Value,
    failure: ReadFailure,
    jobs: Vec<Job>,
}

impl Planner {
    /// Gives the data of the chart's templates.
    fn add(&mut self, chart: &Chart, folder: &str, values: Map) -> Map {
        let subcharts = Map::new();
        for subchart in &chart.subcharts {
            let name = subchart.metadata.name.as_str();
            let own = values.map(name).unwrap_or_default();
            subcharts.insert(
                name,
                self.add(subchart, &format!("{folder}/charts/{name}"), own),
            );
        }
        let files = Files {
            by_path: chart.files.clone(),
            failure: self.failure.clone(),
        };
        let data = Map::from_iter([
            (
                "Chart",
                chart.metadata.for_templates(!folder.contains('/')).into(),
            ),
            ("Values", values.typed(MapType::Values).into()),
            ("Files", Value::object(files)),
            ("Release", self.release.clone().into()),
            ("Capabilities", self.capabilities.clone()),
            ("Subcharts", subcharts.into()),
        ]);
        for (path, file) in chart.templates.iter() {
            if !chart.metadata.is_library || is_partial(path) {
                self.jobs.push(Job {
                    source: format!("{folder}/{path}"),
                    file: file.clone(),
                    data: data.clone(),
                    base_path: format!("{folder}/templates"),
                });
            }
        }
        data
    }
}
