//! The values that templates work on. They keep Go's types, as templates can tell them apart.

mod collections;
mod text;

use std::{any::Any, borrow::Cow, fmt, rc::Rc};

pub use collections::{List, ListType, Map, MapType};
pub use text::Str;
pub(crate) use text::lossy;

use crate::{Result, limits::DATA_DEPTH};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum IntType {
    Int,
    Int64,
    Uint8,
    Uint64,
}

#[derive(Clone, Default)]
pub enum Value {
    #[default]
    Nil,
    Bool(bool),
    Int(i64, IntType),
    Float(f64),
    String(Str),
    Bytes(Str),
    List(List),
    Map(Map),
    Object(Rc<dyn Object>),
}

/// A Go value with methods or fixed fields, such as a time or `.Files`.
pub trait Object: Any {
    /// As `typeOf` gives it. A pointer's starts with `*`.
    fn type_name(&self) -> &'static str;

    /// Calls a method. `None` means that there is none of that name.
    fn call(&self, _method: &str, _arguments: &[Value]) -> Result<Option<Value>> {
        Ok(None)
    }

    /// The fields of a struct, in order.
    fn fields(&self) -> Vec<(&'static str, Value)> {
        Vec::new()
    }

    /// What its `String` method gives, if it has one.
    fn text(&self) -> Option<String> {
        None
    }

    /// The map, list or number that it is, if it only adds methods to one.
    fn underlying(&self) -> Option<Value> {
        None
    }

    /// What stands for it in JSON and YAML.
    fn data(&self) -> Value {
        let as_map = || Value::Map(self.fields().into_iter().collect());
        self.underlying().unwrap_or_else(as_map)
    }
}

impl Value {
    /// Go's `int`.
    pub fn int(number: impl TryInto<i64>) -> Self {
        Self::Int(number.try_into().unwrap_or(i64::MAX), IntType::Int)
    }

    pub fn object(object: impl Object) -> Self {
        Self::Object(Rc::new(object))
    }

    pub fn is_nil(&self) -> bool {
        matches!(self, Self::Nil)
    }

    pub fn as_str(&self) -> Option<&Str> {
        match self {
            Self::String(text) => Some(text),
            _ => None,
        }
    }

    pub fn as_map(&self) -> Option<&Map> {
        match self {
            Self::Map(map) => Some(map),
            _ => None,
        }
    }

    pub fn as_list(&self) -> Option<&List> {
        match self {
            Self::List(list) => Some(list),
            _ => None,
        }
    }

    pub fn as_number(&self) -> Option<f64> {
        match self {
            Self::Int(number, _) => Some(*number as f64),
            Self::Float(number) => Some(*number),
            _ => None,
        }
    }

    pub(crate) fn downcast<T: Object>(&self) -> Option<Rc<T>> {
        let Self::Object(object) = self else {
            return None;
        };
        let any: Rc<dyn Any> = object.clone();
        any.downcast().ok()
    }

    /// Itself, or what an object only adds methods to.
    pub(crate) fn plain(&self) -> Cow<'_, Self> {
        if let Self::Object(object) = self
            && let Some(underlying) = object.underlying()
        {
            return Cow::Owned(underlying);
        }
        Cow::Borrowed(self)
    }

    /// The items of anything that Go calls a slice.
    pub(crate) fn items(&self) -> Option<List> {
        match &*self.plain() {
            Self::List(list) => Some(list.clone()),
            Self::Bytes(bytes) => Some(bytes.iter().map(|byte| Self::from(*byte)).collect()),
            _ => None,
        }
    }

    /// Whether `if` takes it for true. Sprig calls everything else empty.
    pub fn is_true(&self) -> bool {
        match self {
            Self::Nil => false,
            Self::Bool(flag) => *flag,
            Self::Int(number, _) => *number != 0,
            Self::Float(number) => *number != 0.0,
            Self::String(bytes) | Self::Bytes(bytes) => !bytes.is_empty(),
            Self::List(list) => !list.is_empty(),
            Self::Map(map) => !map.is_empty(),
            Self::Object(object) => object.underlying().is_none_or(|value| value.is_true()),
        }
    }

    /// As `typeOf` gives it.
    pub fn type_name(&self) -> &'static str {
        match self {
            Self::Nil => "<nil>",
            Self::Bool(_) => "bool",
            Self::Int(_, IntType::Int) => "int",
            Self::Int(_, IntType::Int64) => "int64",
            Self::Int(_, IntType::Uint8) => "uint8",
            Self::Int(_, IntType::Uint64) => "uint64",
            Self::Float(_) => "float64",
            Self::String(_) => "string",
            Self::Bytes(_) => "[]uint8",
            Self::List(list) => match list.kind {
                ListType::Any => "[]interface {}",
                ListType::Strings => "[]string",
                ListType::Ints => "[]int",
                ListType::Lists => "[][]interface {}",
            },
            Self::Map(map) => match map.kind {
                MapType::Any => "map[string]interface {}",
                MapType::Strings => "map[string]string",
                MapType::Values => "common.Values",
            },
            Self::Object(object) => object.type_name(),
        }
    }

    /// As `kindOf` gives it.
    pub(crate) fn kind_name(&self) -> &'static str {
        match &*self.plain() {
            Self::Nil => "invalid",
            Self::Bytes(_) | Self::List(_) => "slice",
            Self::Map(_) => "map",
            Self::Object(object) if object.type_name().starts_with('*') => "ptr",
            Self::Object(_) => "struct",
            scalar => scalar.type_name(),
        }
    }

    /// A copy that shares no map with this value.
    pub fn deep_copy(&self) -> Result<Self> {
        let mut copy = self.clone();
        copy.unshare(0)?;
        Ok(copy)
    }

    fn unshare(&mut self, depth: usize) -> Result<()> {
        match self {
            Self::Map(map) => {
                DATA_DEPTH.check(depth)?;
                *map = map.try_map_values(|value| value.unshare(depth + 1))?;
            }
            Self::List(list) if !list.is_empty() => {
                DATA_DEPTH.check(depth)?;
                let mut items = list.to_vec();
                for item in &mut items {
                    item.unshare(depth + 1)?;
                }
                *list = List::from(items).typed(list.kind);
            }
            _ => {}
        }
        Ok(())
    }

    /// Go's deep equality, by which values of different types always differ.
    pub(crate) fn deep_equal(&self, other: &Self) -> Result<bool> {
        self.equal_at(other, 0)
    }

    fn equal_at(&self, other: &Self, depth: usize) -> Result<bool> {
        DATA_DEPTH.check(depth)?;
        Ok(match (self, other) {
            (Self::Nil, Self::Nil) => true,
            (Self::Bool(a), Self::Bool(b)) => a == b,
            (Self::Int(a, a_type), Self::Int(b, b_type)) => a == b && a_type == b_type,
            (Self::Float(a), Self::Float(b)) => a == b,
            (Self::String(a), Self::String(b)) | (Self::Bytes(a), Self::Bytes(b)) => a == b,
            (Self::List(a), Self::List(b)) => {
                if a.kind != b.kind || a.is_nil != b.is_nil || a.len() != b.len() {
                    return Ok(false);
                }
                for (a, b) in a.iter().zip(b.iter()) {
                    if !a.equal_at(b, depth + 1)? {
                        return Ok(false);
                    }
                }
                true
            }
            (Self::Map(a), Self::Map(b)) => {
                if a.kind != b.kind || a.is_nil != b.is_nil || a.len() != b.len() {
                    return Ok(false);
                }
                if a.is_same(b) {
                    return Ok(true);
                }
                for (a, b) in a.entries().iter().zip(b.entries().iter()) {
                    if a.0 != b.0 || !a.1.equal_at(b.1, depth + 1)? {
                        return Ok(false);
                    }
                }
                true
            }
            (Self::Object(a), Self::Object(b)) => {
                a.type_name() == b.type_name() && a.data().equal_at(&b.data(), depth + 1)?
            }
            _ => false,
        })
    }
}

/// Shows only the type, as the value may be a secret.
impl fmt::Debug for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.type_name())
    }
}

macro_rules! conversions {
    ($($name:ident: $from:ty => $value:expr,)*) => {$(
        impl From<$from> for Value {
            fn from($name: $from) -> Self {
                $value
            }
        }
    )*};
}

conversions! {
    flag: bool => Self::Bool(flag),
    number: i64 => Self::Int(number, IntType::Int64),
    byte: u8 => Self::Int(byte.into(), IntType::Uint8),
    number: f64 => Self::Float(number),
    text: Str => Self::String(text),
    text: &str => Self::String(text.into()),
    text: String => Self::String(text.into()),
    text: Cow<'_, str> => Self::String(text.as_ref().into()),
    text: &[u8] => Self::String(text.into()),
    text: Vec<u8> => Self::String(text.into()),
    list: List => Self::List(list),
    items: Vec<Value> => Self::List(items.into()),
    map: Map => Self::Map(map),
    value: &Value => value.clone(),
}
