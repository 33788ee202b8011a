//! A parsed template. Functions and variables are resolved here, so running looks up neither.

mod expression;
mod lex;
mod literal;
mod parse;

use std::rc::Rc;

pub(crate) use literal::{parse_float, parse_int};
pub(crate) use parse::parse;

use crate::{Str, Value, error::Place, functions::Function, value::lossy};

/// How much of an expression an error shows.
const LONGEST_EXCERPT: usize = 100;

/// A range of bytes in a source.
#[derive(Clone, Copy, Default)]
pub(crate) struct Span {
    pub start: usize,
    pub end: usize,
}

pub(crate) struct Source {
    pub name: Str,
    pub text: Str,
}

impl Source {
    pub fn slice(&self, span: Span) -> &[u8] {
        self.text.get(span.start..span.end).unwrap_or_default()
    }

    pub fn place(&self, span: Span) -> Place {
        let before = self.text.get(..span.start).unwrap_or_default();
        let written = lossy(self.slice(span));
        let words: Vec<&str> = written.split_whitespace().collect();
        let mut expression = words.join(" ");
        if let Some((cut, _)) = expression.char_indices().nth(LONGEST_EXCERPT) {
            expression.replace_range(cut.., "...");
        }
        Place {
            file: self.name.to_string(),
            line: memchr::memchr_iter(b'\n', before).count() + 1,
            expression,
        }
    }
}

/// What one source holds: its own text, and the templates that it defines.
pub(crate) struct Parsed {
    pub main: Rc<Template>,
    pub defined: Vec<(Str, Rc<Template>)>,
}

pub(crate) struct Template {
    pub source: Rc<Source>,
    pub body: Vec<Node>,
    /// How many variables it needs room for. The first is `$`.
    pub slots: usize,
}

impl Template {
    /// An empty template never replaces another of its name.
    pub fn is_empty(&self) -> bool {
        self.body.iter().all(|node| match node {
            Node::Text(span) => self.source.slice(*span).trim_ascii().is_empty(),
            _ => false,
        })
    }
}

pub(crate) enum Node {
    Text(Span),
    /// Prints its value, unless it sets a variable.
    Action(Pipeline),
    /// An `if` or a `with`, with each `else if` or `else with`.
    Choice {
        branches: Vec<Branch>,
        sets_dot: bool,
        otherwise: Vec<Node>,
    },
    Range {
        each: Box<Branch>,
        otherwise: Vec<Node>,
    },
    Template {
        name: Str,
        argument: Option<Box<Pipeline>>,
        span: Span,
    },
    Break,
    Continue,
}

pub(crate) struct Branch {
    pub pipeline: Pipeline,
    pub body: Vec<Node>,
}

pub(crate) struct Pipeline {
    /// What it declares or assigns. Only `range` takes two.
    pub targets: Vec<Variable>,
    pub commands: Vec<Expression>,
    pub span: Span,
}

#[derive(Clone, Copy)]
pub(crate) enum Variable {
    Slot(usize),
    /// Go accepts some uses of a variable that is not in scope, and fails only if they run.
    Undefined,
}

pub(crate) struct Expression {
    pub form: Form,
    pub span: Span,
}

pub(crate) enum Form {
    Constant(Value),
    Dot,
    Variable(Variable),
    /// `.a.b`, `$x.a` or `(f).a`. The arguments go to the last name, which is then a method.
    Fields {
        base: Box<Expression>,
        names: Vec<Str>,
        arguments: Vec<Expression>,
    },
    Call {
        function: &'static Function,
        arguments: Vec<Expression>,
    },
    /// `and` stops at the first false argument, and `or` at the first true one.
    ShortCircuit {
        stops_at: bool,
        arguments: Vec<Expression>,
    },
    Pipeline(Box<Pipeline>),
    /// A mistake that Go reports only if it runs.
    Mistake(&'static str),
}
