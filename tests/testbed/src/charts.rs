//! Other people's charts, in the folder that `CHARTS` names. CONTRIBUTING.md gives its layout.

use std::path::Path;

pub const VARIABLE: &str = "CHARTS";

/// A chart with one file of values, or with none.
pub struct Case {
    /// The archive's name, without `.tgz`.
    pub chart: String,
    /// `CHART` or `CHART.CASE`.
    pub name: String,
    /// The archive's path, and `-f` with that of the values.
    pub arguments: String,
}

/// In the order of their names.
pub fn cases() -> Vec<Case> {
    let folder = std::env::var(VARIABLE).expect("set CHARTS to a folder of charts");
    let folder = Path::new(&folder).canonicalize().unwrap();
    let mut files = Vec::new();
    for entry in folder.read_dir().unwrap() {
        files.push(entry.unwrap().file_name().into_string().unwrap());
    }
    let path = |file: &str| folder.join(file).display().to_string();
    let mut cases = Vec::new();
    for chart in files.iter().filter_map(|file| file.strip_suffix(".tgz")) {
        let archive = path(&format!("{chart}.tgz"));
        let mut add = |name: &str, arguments| {
            cases.push(Case {
                chart: chart.into(),
                name: name.into(),
                arguments,
            });
        };
        if !files.contains(&format!("{chart}.default.values.yaml")) {
            add(chart, archive.clone());
        }
        for file in files
            .iter()
            .filter(|it| it.starts_with(&format!("{chart}.")))
        {
            if let Some(name) = file.strip_suffix(".values.yaml") {
                add(name, format!("{archive} -f {}", path(file)));
            }
        }
    }
    assert!(!cases.is_empty(), "{} has no .tgz", folder.display());
    cases.sort_by(|one, other| one.name.cmp(&other.name));
    cases
}

/// The chart of this name, with its own values.
pub fn named(name: &str) -> Case {
    let found = cases().into_iter().find(|case| case.name == name);
    found.unwrap_or_else(|| panic!("CHARTS has no {name}.tgz"))
}
