//! Finds Automations that depend on themselves.

use std::collections::{HashMap, VecDeque};

use super::Address;
use crate::base::text::first_few;

/// The shortest way from `start` back to it, in words. The search gives up after `most` steps.
pub(crate) fn through<'a>(
    start: &'a Address,
    dependencies_of: impl Fn(&Address) -> &'a [Address],
    most: usize,
) -> Option<String> {
    let mut reached_from: HashMap<&Address, &Address> = HashMap::new();
    let mut pending = VecDeque::from([start]);
    while let Some(current) = pending.pop_front().filter(|_| reached_from.len() <= most) {
        for next in dependencies_of(current) {
            if next == start {
                let mut way = vec![current];
                while let Some(earlier) = way.last().and_then(|last| reached_from.get(last)) {
                    way.push(earlier);
                }
                return Some(describe(start, way.into_iter().rev().skip(1)));
            }
            if !reached_from.contains_key(next) {
                reached_from.insert(next, current);
                pending.push_back(next);
            }
        }
    }
    None
}

fn describe<'a>(start: &Address, between: impl ExactSizeIterator<Item = &'a Address>) -> String {
    if between.len() == 0 {
        return format!("{start} depends on itself");
    }
    format!(
        "{start} depends on itself, by way of {}",
        first_few(between, 10)
    )
}
