//! Parses what stands inside an action: pipelines, commands and their operands.

use super::{
    Expression, Form, Pipeline, Span, Variable,
    lex::{Kind, Token},
    literal,
    parse::Parser,
};
use crate::{
    IntType, Result, Str, Value, fail,
    functions::{self, Function, Type},
    value::lossy,
};

impl<'a> Parser<'a> {
    /// Parses up to and including the token `closing`.
    pub(super) fn pipeline(&mut self, closing: Kind, most_targets: usize) -> Result<Pipeline> {
        let start = self.peek(0).span.start;
        let (names, declares) = self.target_names(most_targets)?;
        // Go lets a pipeline name its own targets.
        for name in &names {
            self.scope.variables.push((name, Variable::Undefined));
        }
        let mut commands: Vec<Expression> = Vec::with_capacity(1);
        while self.peek(0).kind != closing {
            let command = self.command()?;
            if !commands.is_empty() && matches!(command.form, Form::Constant(_) | Form::Dot) {
                fail!("only a function or a method can follow `|`");
            }
            commands.push(command);
            match self.peek(0) {
                token if token.kind == Kind::Pipe => self.take(),
                token if token.kind == closing => break,
                token if token.kind == Kind::End => fail!("unclosed left parenthesis"),
                token => return self.unexpected(token),
            };
        }
        self.take();
        let Some(end) = commands.last().map(|last| last.span.end) else {
            fail!("a value is missing");
        };
        let mut targets = Vec::new();
        for name in names {
            targets.push(if declares {
                self.declare(name)
            } else {
                self.variable(name)?
            });
        }
        Ok(Pipeline {
            targets,
            commands,
            span: Span { start, end },
        })
    }

    /// Takes `$a :=`, `$a =` or `$a, $b :=`, and says whether it declares.
    fn target_names(&mut self, most: usize) -> Result<(Vec<&'a [u8]>, bool)> {
        let mut names = Vec::new();
        while self.peek(0).kind == Kind::Variable {
            let follower = self.peek(1).kind;
            if !matches!(follower, Kind::Declare | Kind::Assign | Kind::Comma) {
                break;
            }
            let name = self.take();
            self.take();
            names.push(self.written(name));
            if names.len() > most {
                fail!("too many variables");
            }
            if follower != Kind::Comma {
                return Ok((names, follower == Kind::Declare));
            }
        }
        if !names.is_empty() {
            fail!("a comma must be followed by a variable and `:=`");
        }
        Ok((names, false))
    }

    fn declare(&mut self, name: &'a [u8]) -> Variable {
        let variable = Variable::Slot(self.scope.slots);
        self.scope.slots += 1;
        self.scope.variables.push((name, variable));
        variable
    }

    fn variable(&self, name: &[u8]) -> Result<Variable> {
        let mut is_named = false;
        for (known, variable) in self.scope.variables.iter().rev() {
            if *known == name {
                if matches!(variable, Variable::Slot(_)) {
                    return Ok(*variable);
                }
                is_named = true;
            }
        }
        if !is_named {
            fail!("undefined variable {}", lossy(name));
        }
        Ok(Variable::Undefined)
    }

    fn command(&mut self) -> Result<Expression> {
        let mut head = self.operand()?;
        let mut given = Vec::new();
        loop {
            let token = self.peek(0);
            if matches!(token.kind, Kind::Pipe | Kind::Close | Kind::End) {
                break;
            }
            if !token.follows_space {
                return self.unexpected(token);
            }
            let argument = self.operand()?;
            head.span.end = argument.span.end;
            given.push(argument);
        }
        match &mut head.form {
            Form::Call {
                function,
                arguments,
            } => {
                fit_numbers(function, &mut given);
                *arguments = given;
            }
            Form::Fields { arguments, .. } | Form::ShortCircuit { arguments, .. } => {
                *arguments = given;
            }
            Form::Constant(Value::Nil) => head.form = Form::Mistake("nil is not a command"),
            _ if !given.is_empty() => {
                head.form = Form::Mistake("can't give an argument to what is not a function");
            }
            _ => {}
        }
        Ok(head)
    }

    /// A term, with the fields that follow it.
    fn operand(&mut self) -> Result<Expression> {
        let first = self.peek(0);
        let mut names = Vec::new();
        let mut term = if first.kind == Kind::Field {
            self.take();
            names.push(self.written(first)[1..].into());
            Expression {
                form: Form::Dot,
                span: first.span,
            }
        } else {
            self.term()?
        };
        while self.peek(0).kind == Kind::Field && !self.peek(0).follows_space {
            let field = self.take();
            if first.kind == Kind::Dot || matches!(term.form, Form::Constant(_)) {
                return self.unexpected(field);
            }
            names.push(self.written(field)[1..].into());
            term.span.end = field.span.end;
        }
        if names.is_empty() {
            return Ok(term);
        }
        Ok(Expression {
            span: term.span,
            form: Form::Fields {
                base: Box::new(term),
                names,
                arguments: Vec::new(),
            },
        })
    }

    fn term(&mut self) -> Result<Expression> {
        let token = self.take();
        let written = self.written(token);
        let mut span = token.span;
        let form = match token.kind {
            Kind::Dot => Form::Dot,
            Kind::Variable => Form::Variable(self.variable(written)?),
            Kind::Word => word(written)?,
            Kind::Number => Form::Constant(literal::number(&lossy(written))?),
            Kind::Character => Form::Constant(literal::character(unquoted(written))?),
            Kind::Quoted | Kind::Raw => Form::Constant(self.string(token)?.into()),
            Kind::Open => {
                let pipeline = self.nested(|parser| parser.pipeline(Kind::Close, 1))?;
                span.end = self.previous().span.end;
                Form::Pipeline(Box::new(pipeline))
            }
            _ => return self.unexpected(token),
        };
        Ok(Expression { form, span })
    }

    pub(super) fn string(&self, token: Token) -> Result<Str> {
        let inner = unquoted(self.written(token));
        if token.kind == Kind::Raw {
            return Ok(literal::raw(inner));
        }
        literal::unescape(inner, b'"')
    }
}

fn unquoted(written: &[u8]) -> &[u8] {
    &written[1..written.len() - 1]
}

fn word(written: &[u8]) -> Result<Form> {
    let arguments = Vec::new();
    Ok(match written {
        b"true" => Form::Constant(true.into()),
        b"false" => Form::Constant(false.into()),
        b"nil" => Form::Constant(Value::Nil),
        b"and" | b"or" => Form::ShortCircuit {
            stops_at: written == b"or",
            arguments,
        },
        _ => match functions::named(written) {
            Some(function) => Form::Call {
                function,
                arguments,
            },
            None => fail!("function {:?} is not defined", lossy(written)),
        },
    })
}

/// A number literal has no type of its own, so `2.0` serves as an int and `2` as a float.
fn fit_numbers(function: &Function, arguments: &mut [Expression]) {
    for (index, argument) in arguments.iter_mut().enumerate() {
        let Form::Constant(constant) = &mut argument.form else {
            continue;
        };
        match (function.parameter(index), &*constant) {
            (Type::Int, Value::Float(number)) if number.fract() == 0.0 => {
                *constant = Value::Int(*number as i64, IntType::Int);
            }
            (Type::Float, Value::Int(number, _)) => *constant = Value::Float(*number as f64),
            _ => {}
        }
    }
}
