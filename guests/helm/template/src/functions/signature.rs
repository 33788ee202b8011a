//! The types of a function's parameters. Go converts no argument: an `int64` is not an `int`.

use std::borrow::Cow;

use crate::{Engine, IntType, List, Map, MapType, Result, Str, Value, fail};

pub(crate) struct Function {
    pub names: &'static [&'static str],
    pub parameters: &'static [Type],
    /// Of any further arguments.
    pub rest: Option<Type>,
    pub run: fn(&mut Engine, &[Value]) -> Result<Value>,
}

/// As much of a parameter's type as a caller must know.
#[derive(Clone, Copy)]
pub(crate) enum Type {
    Int,
    Float,
    Map,
    Other,
}

impl Function {
    pub fn parameter(&self, index: usize) -> Type {
        let declared = self.parameters.get(index).copied();
        declared.or(self.rest).unwrap_or(Type::Other)
    }

    pub fn check_count(&self, given: usize) -> Result<()> {
        let wanted = self.parameters.len();
        if given == wanted || (given > wanted && self.rest.is_some()) {
            return Ok(());
        }
        let at_least = if self.rest.is_some() { "at least " } else { "" };
        fail!("wrong number of arguments: want {at_least}{wanted}, got {given}")
    }
}

pub(super) const fn first_of(types: &[Type]) -> Option<Type> {
    types.first().copied()
}

pub(super) trait Parameter<'a>: Sized {
    const TYPE: Type = Type::Other;
    const WANTED: &'static str;

    fn read(value: &'a Value) -> Option<Self>;
}

pub(super) struct Arguments<'a> {
    values: &'a [Value],
    taken: usize,
}

impl<'a> Arguments<'a> {
    pub fn new(values: &'a [Value]) -> Self {
        Self { values, taken: 0 }
    }

    #[inline(never)]
    pub fn next<T: Parameter<'a>>(&mut self) -> Result<T> {
        let value = self.values.get(self.taken);
        self.taken += 1;
        match value.and_then(T::read) {
            Some(read) => Ok(read),
            None => fail!(
                "wrong type for argument {}: expected {}, got {}",
                self.taken,
                T::WANTED,
                value.map_or("nothing", Value::type_name)
            ),
        }
    }

    #[inline(never)]
    pub fn rest<T: Parameter<'a>>(&mut self) -> Result<Vec<T>> {
        let mut rest = Vec::with_capacity(self.values.len().saturating_sub(self.taken));
        while self.taken < self.values.len() {
            rest.push(self.next()?);
        }
        Ok(rest)
    }
}

/// A string that is read as characters. `&Str` is one that is read as bytes.
pub(super) type Text<'a> = Cow<'a, str>;

impl<'a> Parameter<'a> for &'a Value {
    const WANTED: &'static str = "any value";

    fn read(value: &'a Value) -> Option<Self> {
        Some(value)
    }
}

impl<'a> Parameter<'a> for &'a Str {
    const WANTED: &'static str = "string";

    fn read(value: &'a Value) -> Option<Self> {
        value.as_str()
    }
}

impl<'a> Parameter<'a> for Text<'a> {
    const WANTED: &'static str = "string";

    fn read(value: &'a Value) -> Option<Self> {
        value.as_str().map(Str::text)
    }
}

impl Parameter<'_> for bool {
    const WANTED: &'static str = "bool";

    fn read(value: &Value) -> Option<Self> {
        match value {
            Value::Bool(flag) => Some(*flag),
            _ => None,
        }
    }
}

impl Parameter<'_> for i64 {
    const TYPE: Type = Type::Int;
    const WANTED: &'static str = "int";

    fn read(value: &Value) -> Option<Self> {
        match value {
            Value::Int(number, IntType::Int) => Some(*number),
            _ => None,
        }
    }
}

impl Parameter<'_> for f64 {
    const TYPE: Type = Type::Float;
    const WANTED: &'static str = "float64";

    fn read(value: &Value) -> Option<Self> {
        match value {
            Value::Float(number) => Some(*number),
            _ => None,
        }
    }
}

impl Parameter<'_> for Map {
    const TYPE: Type = Type::Map;
    const WANTED: &'static str = "map[string]interface {}";

    fn read(value: &Value) -> Option<Self> {
        let map = value.as_map().filter(|map| map.kind != MapType::Strings)?;
        Some(map.clone().typed(MapType::Any))
    }
}

impl Parameter<'_> for List {
    const WANTED: &'static str = "a list";

    fn read(value: &Value) -> Option<Self> {
        value.items()
    }
}
