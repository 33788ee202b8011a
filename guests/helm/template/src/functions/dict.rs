//! Functions on maps. `set`, `unset` and the merges change their first argument.

use crate::{List, Map, Result, Str, Value, fail, format::print::to_text, limits::DATA_DEPTH};

functions! {
    "dict"(; ..pairs: &Value) => dict(&pairs)?;
    "get"(map: Map, key: &Str) => map.get(key).unwrap_or_else(|| "".into());
    "hasKey"(map: Map, key: &Str) => map.contains(key);
    "dig"(; ..arguments: &Value) => dig(&arguments)?;
    "set"(map: Map, key: &Str, value: &Value) => set(map, key, value)?;
    "unset"(map: Map, key: &Str) => { map.remove(key); map };

    "keys"(; ..maps: Map) =>
        List::of_strings(maps.iter().flat_map(Map::pairs).map(|(key, _)| key));
    "values"(map: Map) => map.entries().values().cloned().collect::<List>();
    "pluck"(key: &Str; ..maps: Map) => maps.iter().filter_map(|map| map.get(key)).collect::<List>();
    "pick"(map: Map; ..keys: &Str) =>
        keys.into_iter().filter_map(|key| Some((key.clone(), map.get(key)?))).collect::<Map>();
    "omit"(map: Map; ..keys: &Str) => omit(&map, &keys);

    "merge" | "mustMerge"(target: Map; ..sources: Map) => merge_all(target, &sources, false)?;
    "mergeOverwrite" | "mustMergeOverwrite"(target: Map; ..sources: Map) =>
        merge_all(target, &sources, true)?;
    "deepCopy" | "mustDeepCopy"(value: &Value) => value.deep_copy()?;
}

fn dict(pairs: &[&Value]) -> Result<Map> {
    let map = Map::new();
    for pair in pairs.chunks(2) {
        let value = pair
            .get(1)
            .map_or_else(|| "".into(), |value| Value::clone(value));
        map.insert(to_text(pair[0])?, value);
    }
    Ok(map)
}

fn set(map: Map, key: &Str, value: &Value) -> Result<Map> {
    if map.is_nil {
        fail!("can't set a key of nil; start from `dict`");
    }
    map.insert(key.clone(), value);
    Ok(map)
}

fn omit(map: &Map, keys: &[&Str]) -> Map {
    let mut kept = map.shallow_copy();
    kept.is_nil = false;
    for key in keys {
        kept.remove(key);
    }
    kept
}

fn dig(arguments: &[&Value]) -> Result<Value> {
    let [keys @ .., fallback, start] = arguments else {
        fail!("dig needs keys, a default and a map");
    };
    if keys.is_empty() {
        fail!("dig needs keys, a default and a map");
    }
    let mut found = Value::clone(start);
    for key in keys {
        let (Value::Map(map), Value::String(key)) = (&found, key) else {
            fail!(
                "can't dig into {} with {}",
                found.type_name(),
                key.type_name()
            );
        };
        match map.get(key) {
            Some(next) => found = next,
            None => return Ok(Value::clone(fallback)),
        }
    }
    Ok(found)
}

fn merge_all(mut target: Map, sources: &[Map], overwrites: bool) -> Result<Map> {
    for source in sources {
        if target.is_nil && !source.is_nil {
            target = Map::new();
        }
        merge(&target, source, overwrites, 0)?;
    }
    Ok(target)
}

/// Maps merge key by key. Anything else takes the place of what is empty, or of anything at all if
/// it `overwrites`. What is taken over stays shared with the source.
fn merge(target: &Map, source: &Map, overwrites: bool, depth: usize) -> Result<()> {
    DATA_DEPTH.check(depth)?;
    if target.is_same(source) {
        return Ok(());
    }
    for (key, value) in source.pairs() {
        let present = target.get(&key).unwrap_or_default();
        let takes_place = match (&present, &value) {
            (Value::Map(inner), Value::Map(more)) if !inner.is_nil => {
                merge(inner, more, overwrites, depth + 1)?;
                inner.is_empty()
            }
            _ => overwrites || (!present.is_true() && !value.is_nil()),
        };
        if takes_place {
            target.insert(key, value);
        }
    }
    Ok(())
}
