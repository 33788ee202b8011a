//! Functions on lists. None changes its argument.

use rustc_hash::FxHashSet;

use super::{
    convert::{to_int, to_strings},
    text::length,
};
use crate::{List, ListType, Result, Value, fail, format::print::to_text, limits::LIST_LENGTH};

functions! {
    "list" | "tuple"(; ..items: &Value) => items.into_iter().cloned().collect::<List>();
    "append" | "push" | "mustAppend" | "mustPush"(list: List, item: &Value) =>
        concat(&[&list, std::slice::from_ref(item)])?;
    "prepend" | "mustPrepend"(list: List, item: &Value) =>
        concat(&[std::slice::from_ref(item), &list])?;
    "concat"(; ..lists: List) =>
        concat(&lists.iter().map(|list| &**list).collect::<Vec<_>>())?.nil_if_empty();

    "first" | "mustFirst"(list: List) => list.first().cloned().unwrap_or_default();
    "last" | "mustLast"(list: List) => list.last().cloned().unwrap_or_default();
    "rest" | "mustRest"(list: List) => others(list.split_first());
    "initial" | "mustInitial"(list: List) => others(list.split_last());
    "slice" | "mustSlice"(list: List; ..bounds: &Value) => slice(&list, &bounds)?;
    "chunk" | "mustChunk"(size: i64, list: List) => chunk(&list, size)?;

    "reverse" | "mustReverse"(list: List) => list.iter().rev().cloned().collect::<List>();
    "sortAlpha"(list: &Value) => sort(list)?;
    "compact" | "mustCompact"(list: List) =>
        list.iter().filter(|item| item.is_true()).cloned().collect::<List>();
    "uniq" | "mustUniq"(list: List) => unique(&list)?;
    "without" | "mustWithout"(list: List; ..unwanted: &Value) => without(&list, &unwanted)?;
    "has" | "mustHas"(item: &Value, list: &Value) => has(list, item)?;
}

fn concat(lists: &[&[Value]]) -> Result<List> {
    LIST_LENGTH.check(lists.iter().map(|list| list.len()).sum())?;
    Ok(lists.concat().into())
}

fn others(split: Option<(&Value, &[Value])>) -> List {
    split.map_or_else(List::nil, |(_, others)| others.to_vec().into())
}

fn slice(list: &List, bounds: &[&Value]) -> Result<Value> {
    if list.is_empty() {
        return Ok(Value::Nil);
    }
    let bound = |index: usize, default| match bounds.get(index) {
        Some(bound) => usize::try_from(to_int(bound)).unwrap_or(usize::MAX),
        None => default,
    };
    match list.get(bound(0, 0)..bound(1, list.len())) {
        Some(items) => Ok(List::from(items.to_vec()).typed(list.kind).into()),
        None => fail!("the positions are out of range"),
    }
}

fn chunk(list: &List, size: i64) -> Result<List> {
    if size < 1 {
        fail!("the size must be at least 1");
    }
    let chunks = list.chunks(length(size)).map(|items| items.to_vec().into());
    Ok(chunks.collect::<List>().typed(ListType::Lists))
}

fn sort(list: &Value) -> Result<List> {
    let mut strings = match list {
        Value::Nil => vec![to_text(list)?],
        _ => to_strings(list)?,
    };
    strings.sort_unstable();
    Ok(List::of_strings(strings))
}

fn contains<'a>(items: impl IntoIterator<Item = &'a Value>, wanted: &Value) -> Result<bool> {
    for item in items {
        if item.deep_equal(wanted)? {
            return Ok(true);
        }
    }
    Ok(false)
}

fn has(list: &Value, item: &Value) -> Result<bool> {
    match list.items() {
        Some(items) => contains(items.iter(), item),
        None if list.is_nil() => Ok(false),
        None => fail!("expected a list, got {}", list.type_name()),
    }
}

fn unique(list: &List) -> Result<Vec<Value>> {
    // Equal values print the same, so only those that do are compared.
    let mut printed = FxHashSet::default();
    let mut kept = Vec::new();
    for item in list.iter() {
        let is_new = printed.insert((item.type_name(), to_text(item)?));
        let is_scalar = !matches!(item, Value::List(_) | Value::Map(_));
        if is_new || (!is_scalar && !contains(&kept, item)?) {
            kept.push(item.clone());
        }
    }
    Ok(kept)
}

fn without(list: &List, unwanted: &[&Value]) -> Result<Vec<Value>> {
    let mut kept = Vec::new();
    for item in list.iter() {
        if !contains(unwanted.iter().copied(), item)? {
            kept.push(item.clone());
        }
    }
    Ok(kept)
}
