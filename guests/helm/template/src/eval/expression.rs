//! Works out pipelines, fields and calls.

use super::{Datum, Frame, members};
use crate::{
    Engine, Error, Map, Result, Str, Value, fail,
    functions::{Function, Type},
    syntax::{Expression, Form, Pipeline},
};

/// What the stage before a `|` gave, if there is one.
type Piped = Option<Datum>;

impl Engine {
    pub(super) fn pipeline(
        &mut self,
        frame: &Frame,
        pipeline: &Pipeline,
        dot: &Datum,
    ) -> Result<Datum> {
        let mut piped = None;
        for command in &pipeline.commands {
            let datum = self.evaluate(frame, command, dot, piped)?;
            piped = Some(datum.filter(|value| !value.is_nil()));
        }
        let datum = piped.flatten();
        for target in &pipeline.targets {
            let assigned = self.assign(frame, *target, datum.clone());
            assigned.map_err(|error| frame.place(error, pipeline.span))?;
        }
        Ok(datum)
    }

    fn evaluate(
        &mut self,
        frame: &Frame,
        expression: &Expression,
        dot: &Datum,
        piped: Piped,
    ) -> Result<Datum> {
        let result = match &expression.form {
            Form::Fields {
                base,
                names,
                arguments,
            } => self.fields(frame, base, names, arguments, dot, piped),
            Form::Call {
                function,
                arguments,
            } => self.call(frame, function, arguments, dot, piped),
            Form::ShortCircuit {
                stops_at,
                arguments,
            } => self.short_circuit(frame, *stops_at, arguments, dot, piped),
            _ if piped.is_some() => Err(Error::new("only a function or a method can follow `|`")),
            Form::Constant(Value::Nil) => Ok(None),
            Form::Constant(value) => Ok(Some(value.clone())),
            Form::Dot => Ok(dot.clone()),
            Form::Variable(variable) => self.slot(frame, *variable).cloned(),
            Form::Pipeline(pipeline) => self.parenthesised(frame, pipeline, dot),
            Form::Mistake(message) => Err(Error::new(*message)),
        };
        result.map_err(|error| frame.place(error, expression.span))
    }

    fn parenthesised(&mut self, frame: &Frame, pipeline: &Pipeline, dot: &Datum) -> Result<Datum> {
        self.descend()?;
        let datum = self.pipeline(frame, pipeline, dot)?;
        self.depth -= 1;
        Ok(datum)
    }

    #[inline(never)]
    fn fields(
        &mut self,
        frame: &Frame,
        base: &Expression,
        names: &[Str],
        arguments: &[Expression],
        dot: &Datum,
        piped: Piped,
    ) -> Result<Datum> {
        let Some(mut value) = self.evaluate(frame, base, dot, None)? else {
            return Ok(None);
        };
        let Some((last, path)) = names.split_last() else {
            return Ok(Some(value));
        };
        for name in path {
            value = members::get(&value, name, &[])?;
        }
        let mut given = Vec::new();
        for argument in arguments {
            let datum = self.evaluate(frame, argument, dot, None)?;
            given.push(datum.unwrap_or_default());
        }
        if let Some(datum) = piped {
            given.push(datum.unwrap_or_default());
        }
        members::get(&value, last, &given).map(Some)
    }

    #[inline(never)]
    fn call(
        &mut self,
        frame: &Frame,
        function: &Function,
        arguments: &[Expression],
        dot: &Datum,
        piped: Piped,
    ) -> Result<Datum> {
        function.check_count(arguments.len() + usize::from(piped.is_some()))?;
        let mut given = self.spare_arguments.pop().unwrap_or_default();
        for argument in arguments {
            let datum = self.evaluate(frame, argument, dot, None)?;
            given.push(datum.unwrap_or_else(|| zero(function, given.len())));
        }
        if let Some(datum) = piped {
            given.push(datum.unwrap_or_else(|| zero(function, given.len())));
        }
        let value = (function.run)(self, &given)?;
        given.clear();
        self.spare_arguments.push(given);
        Ok(Some(value))
    }

    #[inline(never)]
    fn short_circuit(
        &mut self,
        frame: &Frame,
        stops_at: bool,
        arguments: &[Expression],
        dot: &Datum,
        piped: Piped,
    ) -> Result<Datum> {
        let mut latest = None;
        for argument in arguments {
            let datum = self.evaluate(frame, argument, dot, None)?;
            if datum.as_ref().is_some_and(Value::is_true) == stops_at {
                return Ok(datum);
            }
            latest = Some(datum);
        }
        match piped.or(latest) {
            Some(datum) => Ok(datum),
            None => fail!("`and` and `or` need at least one argument"),
        }
    }
}

/// What a function gets in place of no value.
fn zero(function: &Function, index: usize) -> Value {
    match function.parameter(index) {
        Type::Map => Map::nil().into(),
        _ => Value::Nil,
    }
}
