//! A chart that is written in a test, and the two ways to render it.

use std::{collections::BTreeMap, process::Command, rc::Rc, sync::Once, time::SystemTime};

use data_encoding::BASE64;
use helm_chart::{
    Capabilities, Chart, Environment, Form, NoCluster, Release, Selection, Tree, read_values,
};
use rand::{SeedableRng, rngs::StdRng};

pub const KUBE_VERSION: &str = "1.34.3";

/// `KUBEHOST_TEST_SEED` tries other cases.
pub fn random() -> StdRng {
    let seed = std::env::var("KUBEHOST_TEST_SEED").map_or(1, |seed| seed.parse().unwrap());
    StdRng::seed_from_u64(seed)
}

#[derive(Clone, Default)]
pub struct Case {
    pub files: BTreeMap<String, Vec<u8>>,
    /// Flags with their values, in the order in which Helm applies them. `-f` has the file's text.
    flags: Vec<(&'static str, String)>,
    pub seed: u8,
}

impl Tree for Case {
    fn paths(&self) -> Vec<String> {
        self.files.keys().cloned().collect()
    }

    fn read(&self, path: &str) -> helm_chart::Result<Vec<u8>> {
        Ok(self.files[path].clone())
    }
}

pub fn chart_yaml(name: &str, more: &str) -> String {
    format!("apiVersion: v2\nname: {name}\nversion: 1.0.0\n{more}")
}

impl Case {
    pub fn new() -> Self {
        Self::default().file("Chart.yaml", chart_yaml("c", ""))
    }

    pub fn of_template(text: &str) -> Self {
        Self::new().file("templates/t.yaml", text)
    }

    pub fn file(mut self, path: &str, text: impl AsRef<[u8]>) -> Self {
        self.files.insert(path.into(), text.as_ref().into());
        self
    }

    pub fn flag(mut self, flag: &'static str, value: &str) -> Self {
        self.flags.push((flag, value.into()));
        self
    }

    pub fn values_of(&self, flag: &str) -> Vec<String> {
        let given = self.flags.iter().filter(|(name, _)| *name == flag);
        given.map(|(_, value)| value.clone()).collect()
    }

    pub fn ours(&self) -> Result<String, String> {
        self.render().map_err(|error| error.to_string())
    }

    fn render(&self) -> helm_chart::Result<String> {
        let values = read_values(self.values_of("-f").join("\n---\n").as_bytes())?;
        let configured = Chart::load(Rc::new(self.clone()), Form::Folder)?.configure(values)?;
        configured.check_values()?;
        let selection = Selection {
            crds: configured.crds(),
            only: self.values_of("--show-only"),
            ..Selection::default()
        };
        let release = Release {
            name: "r".into(),
            namespace: "ns".into(),
            revision: 1,
            is_upgrade: false,
        };
        let environment = Environment {
            now: SystemTime::UNIX_EPOCH.elapsed().unwrap(),
            seed: [self.seed; 32],
            cluster: Rc::new(NoCluster),
        };
        let capabilities = Capabilities::offline(Some(KUBE_VERSION))?;
        let rendered = configured.render(&release, &capabilities, environment)?;
        let mut text = Vec::new();
        rendered.print(&selection, &mut |piece| text.extend_from_slice(piece))?;
        Ok(String::from_utf8_lossy(&text).into())
    }

    pub fn helms(&self) -> Result<String, String> {
        check_helms_version();
        let folder = tempfile::tempdir().unwrap();
        for (path, bytes) in &self.files {
            let path = folder.path().join("chart").join(path);
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::write(path, bytes).unwrap();
        }
        let mut helm = Command::new("helm");
        helm.current_dir(&folder)
            .env("KUBECONFIG", "/dev/null")
            .env("TZ", "UTC");
        helm.args(["template", "r", "chart", "-n", "ns", "--include-crds"]);
        helm.args(["--kube-version", KUBE_VERSION]);
        for (index, (flag, value)) in self.flags.iter().enumerate() {
            if *flag == "-f" {
                std::fs::write(folder.path().join(index.to_string()), value).unwrap();
                helm.args([flag, index.to_string().as_str()]);
            } else {
                helm.args([flag, value.as_str()]);
            }
        }
        let output = helm.output().unwrap();
        if !output.status.success() {
            return Err(String::from_utf8_lossy(&output.stderr).into());
        }
        Ok(String::from_utf8_lossy(&output.stdout).into())
    }

    /// Both must render it, to the same bytes.
    #[track_caller]
    pub fn assert_as_helm(&self) -> String {
        let ours = self.ours().unwrap();
        let helms = self.helms().unwrap();
        let differing = ours
            .lines()
            .zip(helms.lines())
            .find(|(ours, helms)| ours != helms);
        assert!(differing.is_none(), "(ours, Helm's): {differing:#?}");
        assert_eq!(ours, helms);
        ours
    }

    /// Both must refuse it. Gives our error.
    #[track_caller]
    pub fn assert_refused(&self) -> String {
        let error = self.ours().unwrap_err();
        assert!(self.helms().is_err(), "Helm takes it, but we say: {error}");
        error
    }

    /// Adds a template that prints each snippet's result on a line of its own.
    fn with_snippets(&self, snippets: &[&String]) -> Self {
        let mut text = String::new();
        for (index, snippet) in snippets.iter().enumerate() {
            text += &format!("{{{{ define \"s{index}\" }}}}{snippet}{{{{ end }}}}");
            text += &format!("# ={{{{ include \"s{index}\" . | b64enc }}}}\n");
        }
        self.clone().file("templates/snippets.yaml", text)
    }

    pub fn our_result(&self, snippet: &String) -> Result<String, String> {
        Ok(results(&self.with_snippets(&[snippet]).ours()?).remove(0))
    }

    pub fn helms_result(&self, snippet: &String) -> Result<String, String> {
        Ok(results(&self.with_snippets(&[snippet]).helms()?).remove(0))
    }

    /// One run of Helm serves them all, unless one fails. Then each half is tried.
    fn helms_results(&self, snippets: &[&String]) -> Vec<Result<String, String>> {
        match self.with_snippets(snippets).helms() {
            Ok(output) => results(&output).into_iter().map(Ok).collect(),
            Err(error) if snippets.len() == 1 => vec![Err(error)],
            Err(_) => {
                let (first, second) = snippets.split_at(snippets.len() / 2);
                [self.helms_results(first), self.helms_results(second)].concat()
            }
        }
    }

    /// Each snippet must print the same in both. Of those that fail for us, the first
    /// `most_failing` must fail in Helm too, which takes a run for each. Gives how many printed.
    #[track_caller]
    pub fn assert_snippets_as_helm(&self, snippets: &[String], most_failing: usize) -> usize {
        let ours = snippets
            .iter()
            .map(|snippet| (snippet, self.our_result(snippet)));
        let (mut checked, failing): (Vec<_>, Vec<_>) = ours.partition(|(_, ours)| ours.is_ok());
        let printing: Vec<&String> = checked.iter().map(|(snippet, _)| *snippet).collect();
        let mut helms = self.helms_results(&printing);
        for (snippet, ours) in failing.into_iter().take(most_failing) {
            helms.push(self.helms_result(snippet));
            checked.push((snippet, ours));
        }
        assert_eq!(checked.len(), helms.len());
        let mut differences = String::new();
        for ((snippet, ours), helms) in checked.iter().zip(&helms) {
            if ours.as_ref().ok() != helms.as_ref().ok() {
                differences += &format!("{snippet}\n  ours: {ours:?}\n  Helm: {helms:?}\n");
            }
        }
        assert!(differences.is_empty(), "{differences}");
        printing.len()
    }
}

fn results(output: &str) -> Vec<String> {
    let lines = output.lines().filter_map(|line| line.strip_prefix("# ="));
    let decoded = lines.map(|line| BASE64.decode(line.as_bytes()).unwrap());
    decoded
        .map(|bytes| String::from_utf8_lossy(&bytes).into())
        .collect()
}

fn check_helms_version() {
    static CHECKED: Once = Once::new();
    CHECKED.call_once(|| {
        let output = Command::new("helm").args(["version", "--short"]).output();
        let version = output
            .expect("run `tools/setup.sh helm`, or `make test`")
            .stdout;
        assert!(
            version.starts_with(b"v4.2.0"),
            "these tests need Helm 4.2.0"
        );
    });
}

/// A snippet that shows an expression's type, its JSON and how it prints.
pub fn shown(expression: &str) -> String {
    format!("{{{{ $r := {expression} }}}}{{{{ typeOf $r }}}} {{{{ toJson $r }}}} {{{{ $r }}}}")
}
