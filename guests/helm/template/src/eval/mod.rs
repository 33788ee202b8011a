//! Runs a template's text and blocks. `expression.rs` works out the values.

mod expression;
mod members;

use crate::{
    Engine, Error, Result, Value,
    engine::NO_VALUE,
    fail,
    format::print,
    limits::{LIST_LENGTH, TEMPLATE_DEPTH, TEXT_SIZE},
    syntax::{Branch, Node, Source, Span, Template, Variable},
};

/// A value, or Go's "no value".
///
/// Go has two kinds of nothing. A missing key or a null is a nil, whose fields are an error. At the
/// end of a pipeline it becomes no value, whose fields are no value again. That is why
/// `.absent.a` fails and `(.absent).a` does not.
pub(crate) type Datum = Option<Value>;

/// The template that is running.
pub(crate) struct Frame<'a> {
    source: &'a Source,
    /// Where its variables start among the engine's.
    base: usize,
}

impl Frame<'_> {
    #[cold]
    fn place(&self, error: Error, span: Span) -> Error {
        error.at(|| self.source.place(span))
    }
}

#[derive(PartialEq)]
enum Flow {
    Next,
    Break,
    Continue,
}

impl Engine {
    pub(crate) fn run(&mut self, template: &Template, dot: Datum) -> Result<()> {
        self.descend()?;
        let frame = Frame {
            source: &template.source,
            base: self.variables.len(),
        };
        self.variables.push(dot.clone());
        self.variables.resize(frame.base + template.slots, None);
        let flow = self.walk(&frame, &template.body, &dot);
        self.variables.truncate(frame.base);
        self.depth -= 1;
        flow.map(drop).map_err(Error::leave_template)
    }

    /// An error ends the render, so only success has to undo this.
    #[inline]
    fn descend(&mut self) -> Result<()> {
        self.depth += 1;
        TEMPLATE_DEPTH.check(self.depth)
    }

    fn walk(&mut self, frame: &Frame, nodes: &[Node], dot: &Datum) -> Result<Flow> {
        for node in nodes {
            let mut flow = Flow::Next;
            match node {
                Node::Text(span) => self.output.extend_from_slice(frame.source.slice(*span)),
                Node::Action(pipeline) => {
                    let datum = self.pipeline(frame, pipeline, dot)?;
                    if pipeline.targets.is_empty() {
                        let printed = self.print(&datum);
                        printed.map_err(|error| frame.place(error, pipeline.span))?;
                    }
                }
                Node::Choice {
                    branches,
                    sets_dot,
                    otherwise,
                } => flow = self.choose(frame, branches, *sets_dot, otherwise, dot)?,
                Node::Range { each, otherwise } => {
                    let has_run = self.range(frame, each, dot);
                    if !has_run.map_err(|error| frame.place(error, each.pipeline.span))? {
                        flow = self.block(frame, otherwise, dot)?;
                    }
                }
                Node::Template {
                    name,
                    argument,
                    span,
                } => {
                    let datum = match argument {
                        Some(pipeline) => self.pipeline(frame, pipeline, dot)?,
                        None => None,
                    };
                    let ran = self.template(name).and_then(|it| self.run(&it, datum));
                    ran.map_err(|error| frame.place(error, *span))?;
                }
                Node::Break => flow = Flow::Break,
                Node::Continue => flow = Flow::Continue,
            }
            if flow != Flow::Next {
                return Ok(flow);
            }
        }
        Ok(Flow::Next)
    }

    fn block(&mut self, frame: &Frame, nodes: &[Node], dot: &Datum) -> Result<Flow> {
        self.descend()?;
        let flow = self.walk(frame, nodes, dot)?;
        self.depth -= 1;
        Ok(flow)
    }

    fn print(&mut self, datum: &Datum) -> Result<()> {
        match datum {
            Some(Value::String(text)) => self.output.extend_from_slice(text),
            Some(value) => print::write_value(&mut self.output, value)?,
            None => self.output.extend_from_slice(NO_VALUE),
        }
        TEXT_SIZE.check(self.output.len())
    }

    fn choose(
        &mut self,
        frame: &Frame,
        branches: &[Branch],
        sets_dot: bool,
        otherwise: &[Node],
        dot: &Datum,
    ) -> Result<Flow> {
        for branch in branches {
            let datum = self.pipeline(frame, &branch.pipeline, dot)?;
            if datum.as_ref().is_some_and(Value::is_true) {
                return self.block(frame, &branch.body, if sets_dot { &datum } else { dot });
            }
        }
        self.block(frame, otherwise, dot)
    }

    /// Says whether there was anything to loop over.
    #[inline(never)]
    fn range(&mut self, frame: &Frame, each: &Branch, dot: &Datum) -> Result<bool> {
        let Some(subject) = self.pipeline(frame, &each.pipeline, dot)? else {
            return Ok(false);
        };
        match &*subject.plain() {
            Value::Map(map) => {
                let pairs = map.pairs().into_iter();
                self.repeat(frame, each, &mut pairs.map(|(key, it)| (key.into(), it)))
            }
            Value::Int(_, _) if each.pipeline.targets.len() > 1 => {
                fail!("a range over a number takes one variable")
            }
            Value::Int(count, kind) => {
                LIST_LENGTH.check(usize::try_from((*count).max(0)).unwrap_or(usize::MAX))?;
                let mut numbers = (0..*count).map(|it| (Value::Nil, Value::Int(it, *kind)));
                self.repeat(frame, each, &mut numbers)
            }
            other => {
                let Some(items) = other.items() else {
                    fail!("can't range over a value of type {}", subject.type_name());
                };
                let items = items.iter().cloned().enumerate();
                self.repeat(frame, each, &mut items.map(|(at, it)| (Value::int(at), it)))
            }
        }
    }

    fn repeat(
        &mut self,
        frame: &Frame,
        each: &Branch,
        pairs: &mut dyn Iterator<Item = (Value, Value)>,
    ) -> Result<bool> {
        let mut has_run = false;
        for (key, item) in pairs {
            has_run = true;
            let item = Some(item);
            if let [key_target, _] = *each.pipeline.targets {
                self.assign(frame, key_target, Some(key))?;
            }
            if let Some(target) = each.pipeline.targets.last() {
                self.assign(frame, *target, item.clone())?;
            }
            if self.block(frame, &each.body, &item)? == Flow::Break {
                break;
            }
            TEXT_SIZE.check(self.output.len())?;
        }
        Ok(has_run)
    }

    fn slot(&mut self, frame: &Frame, variable: Variable) -> Result<&mut Datum> {
        match variable {
            Variable::Slot(slot) => Ok(&mut self.variables[frame.base + slot]),
            Variable::Undefined => fail!("the variable is not declared here"),
        }
    }

    fn assign(&mut self, frame: &Frame, variable: Variable, datum: Datum) -> Result<()> {
        *self.slot(frame, variable)? = datum;
        Ok(())
    }
}
