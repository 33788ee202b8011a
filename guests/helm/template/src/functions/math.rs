//! Arithmetic and sequences. Whole numbers wrap round, as in Go.

use super::{
    convert::{to_float, to_int},
    decimal::{self, Operation},
};
use crate::{List, ListType, Result, Value, fail, limits::LIST_LENGTH};

functions! {
    "add"(; ..terms: &Value) => terms.into_iter().map(to_int).fold(0, i64::wrapping_add);
    "add1"(value: &Value) => to_int(value).wrapping_add(1);
    "sub"(a: &Value, b: &Value) => to_int(a).wrapping_sub(to_int(b));
    "mul"(first: &Value; ..others: &Value) => fold_ints(first, others, i64::wrapping_mul);
    "div"(a: &Value, b: &Value) => to_int(a).wrapping_div(divisor(b)?);
    "mod"(a: &Value, b: &Value) => to_int(a).wrapping_rem(divisor(b)?);
    "max" | "biggest"(first: &Value; ..others: &Value) => fold_ints(first, others, i64::max);
    "min"(first: &Value; ..others: &Value) => fold_ints(first, others, i64::min);

    "addf"(; ..terms: &Value) => fold_decimals(&Value::Nil, terms, Operation::Add)?;
    "add1f"(value: &Value) => fold_decimals(value, vec![&Value::int(1)], Operation::Add)?;
    "subf"(first: &Value; ..others: &Value) => fold_decimals(first, others, Operation::Subtract)?;
    "mulf"(first: &Value; ..others: &Value) => fold_decimals(first, others, Operation::Multiply)?;
    "divf"(first: &Value; ..others: &Value) => fold_decimals(first, others, Operation::Divide)?;
    "maxf"(first: &Value; ..others: &Value) =>
        others.into_iter().map(to_float).fold(to_float(first), f64::max);
    "minf"(first: &Value; ..others: &Value) =>
        others.into_iter().map(to_float).fold(to_float(first), f64::min);
    "floor"(value: &Value) => to_float(value).floor();
    "ceil"(value: &Value) => to_float(value).ceil();
    "round"(value: &Value, places: i64; ..threshold: f64) =>
        round(to_float(value), places, threshold.first().copied().unwrap_or(0.5));

    "until"(count: i64) => ints(steps(0, count, if count < 0 { -1 } else { 1 })?);
    "untilStep"(start: i64, stop: i64, step: i64) => ints(steps(start, stop, step)?);
    "seq"(; ..bounds: i64) => seq(&bounds)?;
}

fn fold_ints(first: &Value, others: Vec<&Value>, combine: fn(i64, i64) -> i64) -> i64 {
    others.into_iter().map(to_int).fold(to_int(first), combine)
}

fn fold_decimals(first: &Value, others: Vec<&Value>, operation: Operation) -> Result<f64> {
    let others: Vec<f64> = others.into_iter().map(to_float).collect();
    decimal::fold(to_float(first), &others, operation)
}

fn divisor(value: &Value) -> Result<i64> {
    match to_int(value) {
        0 => fail!("division by zero"),
        divisor => Ok(divisor),
    }
}

fn round(value: f64, places: i64, threshold: f64) -> f64 {
    let scale = 10_f64.powi(places.clamp(-400, 400) as i32);
    let scaled = value * scale;
    if scaled.fract() >= threshold {
        return scaled.ceil() / scale;
    }
    scaled.floor() / scale
}

/// From `start` up to, but without, `stop`. A step the wrong way gives nothing.
fn steps(start: i64, stop: i64, step: i64) -> Result<Vec<i64>> {
    if step == 0 || (stop < start) != (step < 0) {
        return Ok(Vec::new());
    }
    let count = stop.abs_diff(start).div_ceil(step.unsigned_abs());
    LIST_LENGTH.check(count.try_into().unwrap_or(usize::MAX))?;
    let numbers = (0..count as i64).map(|index| start.wrapping_add(index.wrapping_mul(step)));
    Ok(numbers.collect())
}

fn ints(numbers: Vec<i64>) -> List {
    let list: List = numbers.into_iter().map(Value::int).collect();
    list.typed(ListType::Ints)
}

/// As the shell's `seq`, which includes the end.
fn seq(bounds: &[i64]) -> Result<String> {
    let (start, step, end) = match *bounds {
        [end] => (1, None, end),
        [start, end] => (start, None, end),
        [start, step, end] => (start, Some(step), end),
        _ => return Ok(String::new()),
    };
    let direction = if end < start { -1 } else { 1 };
    let numbers = steps(
        start,
        end.saturating_add(direction),
        step.unwrap_or(direction),
    )?;
    let words: Vec<String> = numbers.iter().map(i64::to_string).collect();
    Ok(words.join(" "))
}
