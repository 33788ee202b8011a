//! The set of named templates, and everything that a render keeps between them.

use std::{rc::Rc, time::Duration};

use chacha20::{ChaCha20Rng, rand_core::SeedableRng};
use rustc_hash::FxHashMap;

use crate::{
    Map, Result, Str, Value,
    eval::Datum,
    fail,
    functions::{Pattern, replace},
    syntax::{self, Parsed, Template},
};

/// How Go prints nil. Helm erases it from the final text.
pub(crate) const NO_VALUE: &[u8] = b"<no value>";
/// What errors call a text that `tpl` was given.
const TPL_SOURCE: &str = "(text given to tpl)";

/// What `lookup` asks for. An empty name asks for a list.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Query {
    pub api_version: String,
    pub kind: String,
    pub namespace: String,
    pub name: String,
}

/// Answers `lookup`.
pub trait Cluster {
    fn lookup(&self, query: &Query) -> Result<Option<Map>>;
}

/// Finds nothing, as `helm template` does.
pub struct NoCluster;

impl Cluster for NoCluster {
    fn lookup(&self, _: &Query) -> Result<Option<Map>> {
        Ok(None)
    }
}

/// Everything from outside that a template can see, apart from its data.
#[derive(Clone)]
pub struct Environment {
    /// What `now` gives, as the time since 1970.
    pub now: Duration,
    /// Every password and key follows from this, so it must be random and kept secret.
    pub seed: [u8; 32],
    pub cluster: Rc<dyn Cluster>,
}

/// Holds templates by name, and runs them.
pub struct Engine {
    pub(crate) environment: Environment,
    pub(crate) random: ChaCha20Rng,
    named: FxHashMap<Str, Rc<Template>>,
    /// The texts of the `tpl` calls that are running. Their definitions end with them.
    open_texts: Vec<Rc<Parsed>>,
    parsed_texts: FxHashMap<Str, Rc<Parsed>>,
    patterns: FxHashMap<Str, Rc<Pattern>>,
    /// What has been printed. An `include` prints to its end, and takes that part away.
    pub(crate) output: Vec<u8>,
    /// Of every template that is running.
    pub(crate) variables: Vec<Datum>,
    /// Emptied lists of arguments, so that a call need not allocate one.
    pub(crate) spare_arguments: Vec<Vec<Value>>,
    pub(crate) depth: usize,
}

impl Engine {
    pub fn new(environment: Environment) -> Self {
        Self {
            random: ChaCha20Rng::from_seed(environment.seed),
            environment,
            named: FxHashMap::default(),
            open_texts: Vec::new(),
            parsed_texts: FxHashMap::default(),
            patterns: FxHashMap::default(),
            output: Vec::new(),
            variables: Vec::new(),
            spare_arguments: Vec::new(),
            depth: 0,
        }
    }

    /// Parses a file. What it defines replaces earlier definitions, unless it is empty.
    pub fn add(&mut self, name: &str, text: Str) -> Result<()> {
        let Parsed { main, defined } = syntax::parse(name.into(), text)?;
        for (name, template) in defined.into_iter().chain([(name.into(), main)]) {
            if !template.is_empty() || !self.named.contains_key(&name) {
                self.named.insert(name, template);
            }
        }
        Ok(())
    }

    /// Runs the file or the definition of that name.
    pub fn render(&mut self, name: &str, data: &Value) -> Result<Str> {
        self.depth = 0;
        self.output.clear();
        let text = self.include(name.as_bytes(), data)?;
        replace(&text, NO_VALUE, b"")
    }

    pub(crate) fn template(&self, name: &[u8]) -> Result<Rc<Template>> {
        for text in self.open_texts.iter().rev() {
            for (defined, template) in &text.defined {
                if **defined == *name && !(template.is_empty() && self.named.contains_key(name)) {
                    return Ok(template.clone());
                }
            }
        }
        match self.named.get(name) {
            Some(template) => Ok(template.clone()),
            None => fail!("no template is called {:?}", Str::from(name)),
        }
    }

    pub(crate) fn include(&mut self, name: &[u8], data: &Value) -> Result<Str> {
        let template = self.template(name)?;
        self.capture(&template, data)
    }

    pub(crate) fn tpl(&mut self, text: &Str, data: &Value) -> Result<Str> {
        if memchr::memchr(b'{', text).is_none() {
            return replace(text, NO_VALUE, b"");
        }
        let parsed = match self.parsed_texts.get(text) {
            Some(parsed) => parsed.clone(),
            None => {
                let parsed = syntax::parse(TPL_SOURCE.into(), text.clone());
                let parsed = Rc::new(parsed.map_err(crate::Error::leave_template)?);
                self.parsed_texts.insert(text.clone(), parsed.clone());
                parsed
            }
        };
        self.open_texts.push(parsed.clone());
        let rendered = self.capture(&parsed.main, data);
        self.open_texts.pop();
        replace(&rendered?, NO_VALUE, b"")
    }

    fn capture(&mut self, template: &Template, data: &Value) -> Result<Str> {
        let start = self.output.len();
        let dot = (!data.is_nil()).then(|| data.clone());
        self.run(template, dot)?;
        let text = self.output[start..].into();
        self.output.truncate(start);
        Ok(text)
    }

    pub(crate) fn pattern(&mut self, source: &Str) -> Result<Rc<Pattern>> {
        if let Some(pattern) = self.patterns.get(source) {
            return Ok(pattern.clone());
        }
        let pattern = Rc::new(Pattern::new(&source.text())?);
        self.patterns.insert(source.clone(), pattern.clone());
        Ok(pattern)
    }
}
