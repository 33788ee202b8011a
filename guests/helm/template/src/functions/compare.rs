//! Comparisons, and the functions that choose by emptiness or by type.

use std::{cmp::Ordering, rc::Rc};

use crate::{Result, Value, fail};

functions! {
    "eq"(value: &Value, first: &Value; ..others: &Value) => equals_any(value, first, &others)?;
    "ne"(a: &Value, b: &Value) => !equals(a, b)?;
    "lt"(a: &Value, b: &Value) => order(a, b)?.is_lt();
    "le"(a: &Value, b: &Value) => order(a, b)?.is_le();
    "gt"(a: &Value, b: &Value) => order(a, b)?.is_gt();
    "ge"(a: &Value, b: &Value) => order(a, b)?.is_ge();
    "deepEqual"(a: &Value, b: &Value) => a.deep_equal(b)?;

    "default"(fallback: &Value; ..given: &Value) =>
        given.first().copied().filter(|value| value.is_true()).unwrap_or(fallback);
    "empty"(value: &Value) => !value.is_true();
    "coalesce"(; ..values: &Value) =>
        values.into_iter().find(|value| value.is_true()).cloned().unwrap_or_default();
    "all"(; ..values: &Value) => values.iter().all(|value| value.is_true());
    "any"(; ..values: &Value) => values.iter().any(|value| value.is_true());
    "ternary"(if_true: &Value, if_false: &Value, flag: bool) =>
        if flag { if_true } else { if_false };

    "typeOf"(value: &Value) => value.type_name();
    "typeIs"(name: Text, value: &Value) => value.type_name() == name;
    "typeIsLike"(name: Text, value: &Value) =>
        value.type_name() == name || value.type_name().strip_prefix('*') == Some(&name);
    "kindOf"(value: &Value) => value.kind_name();
    "kindIs"(name: Text, value: &Value) => value.kind_name() == name;
}

fn equals_any(value: &Value, first: &Value, others: &[&Value]) -> Result<bool> {
    for other in [first].iter().chain(others) {
        if equals(value, other)? {
            return Ok(true);
        }
    }
    Ok(false)
}

fn is_nil_like(value: &Value) -> bool {
    match value {
        Value::Map(map) => map.is_nil,
        Value::List(list) => list.is_nil,
        other => other.is_nil(),
    }
}

fn equals(a: &Value, b: &Value) -> Result<bool> {
    Ok(match (&*a.plain(), &*b.plain()) {
        (Value::String(a), Value::String(b)) => a == b,
        (Value::Bool(a), Value::Bool(b)) => a == b,
        (Value::Int(a, _), Value::Int(b, _)) => a == b,
        (Value::Float(a), Value::Float(b)) => a == b,
        (Value::Nil, other) | (other, Value::Nil) => is_nil_like(other),
        _ if a.kind_name() != b.kind_name() => return incompatible(a, b),
        (Value::Object(first), Value::Object(second)) if a.kind_name() == "ptr" => {
            Rc::ptr_eq(first, second)
        }
        (Value::Object(_), Value::Object(_)) => a.deep_equal(b)?,
        _ if is_nil_like(a) || is_nil_like(b) => is_nil_like(a) == is_nil_like(b),
        _ => fail!(
            "can't compare values of type {}; use deepEqual",
            a.type_name()
        ),
    })
}

fn order(a: &Value, b: &Value) -> Result<Ordering> {
    Ok(match (&*a.plain(), &*b.plain()) {
        (Value::String(a), Value::String(b)) => a.cmp(b),
        (Value::Int(a, _), Value::Int(b, _)) => a.cmp(b),
        // Go takes "greater" to mean neither less nor equal.
        (Value::Float(a), Value::Float(b)) => a.partial_cmp(b).unwrap_or(Ordering::Greater),
        _ => return incompatible(a, b),
    })
}

fn incompatible<T>(a: &Value, b: &Value) -> Result<T> {
    let types = [a.type_name(), b.type_name()].join(" and ");
    fail!("incompatible types for comparison: {types}")
}
