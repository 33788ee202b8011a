//! Which Automations wait for which.

use std::collections::{BTreeMap, BTreeSet};

use super::automation::Summary;
use crate::{
    action::automation::{Address, cycle},
    base::text::first_few,
};

/// One tenant's long chains must not hold up the loop that serves all.
const MOST_SEARCHED: usize = 1000;

/// Why an Automation cannot go on, in words.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum Obstacle {
    /// It passes when another Automation changes.
    Waiting(String),
    Cycle(String),
    Forbidden(String),
}

/// The dependencies that some policy allows. The others count for nothing, so that no tenant can
/// watch another's Automations, or keep them from being uninstalled.
#[derive(Default)]
pub(super) struct Graph {
    dependencies: BTreeMap<Address, Vec<Address>>,
    dependents: BTreeMap<Address, BTreeSet<Address>>,
}

impl Graph {
    /// Gives those that have gained or lost a dependent.
    pub fn set(&mut self, address: &Address, dependencies: Vec<Address>) -> Vec<Address> {
        if self.dependencies_of(address) == dependencies {
            return Vec::new();
        }
        let mut touched = self.dependencies.remove(address).unwrap_or_default();
        for earlier in &touched {
            if let Some(dependents) = self.dependents.get_mut(earlier) {
                dependents.remove(address);
                if dependents.is_empty() {
                    self.dependents.remove(earlier);
                }
            }
        }
        for dependency in &dependencies {
            let dependents = self.dependents.entry(dependency.clone()).or_default();
            dependents.insert(address.clone());
        }
        touched.extend_from_slice(&dependencies);
        if !dependencies.is_empty() {
            self.dependencies.insert(address.clone(), dependencies);
        }
        touched
    }

    fn dependencies_of(&self, address: &Address) -> &[Address] {
        self.dependencies.get(address).map_or(&[], Vec::as_slice)
    }

    pub fn dependents_of(&self, address: &Address) -> impl Iterator<Item = &Address> {
        self.dependents.get(address).into_iter().flatten()
    }

    /// `find` gives the Automation at an address.
    pub fn obstacle<'a>(
        &self,
        automation: &Summary,
        find: impl Fn(&Address) -> Option<&'a Summary>,
    ) -> Option<Obstacle> {
        let address = automation.address();
        let cycle = cycle::through(&address, |one| self.dependencies_of(one), MOST_SEARCHED);
        if automation.is_deleted {
            let mut dependents = self.dependents_of(&address).peekable();
            // In a cycle, each would wait for the next for ever.
            if cycle.is_some() || dependents.peek().is_none() {
                return None;
            }
            return Some(Obstacle::Waiting(format!(
                "its release stays until what depends on it is deleted: {}",
                first_few(dependents, 5)
            )));
        }
        if let Some(cycle) = cycle {
            return Some(Obstacle::Cycle(cycle));
        }
        let allowed = self.dependencies_of(&address);
        let mut wanted = automation.dependencies.iter();
        if let Some(forbidden) = wanted.find(|one| !allowed.contains(one)) {
            return Some(Obstacle::Forbidden(format!(
                "no AutomationPolicy lists {:?} in dependencyNamespaces",
                forbidden.namespace
            )));
        }
        for dependency in allowed {
            let problem = match find(dependency) {
                Some(found) if found.is_ready() => continue,
                Some(_) => "is not ready",
                None => "does not exist, or has another server",
            };
            return Some(Obstacle::Waiting(format!(
                "the dependency {dependency} {problem}"
            )));
        }
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(name: &str) -> Address {
        Address {
            namespace: "ns".into(),
            name: name.into(),
        }
    }

    /// What stands in the way of the first of these, each of which has one dependency.
    fn obstacle(edges: &[(&str, &str)], is_deleted: bool) -> Option<Obstacle> {
        let mut graph = Graph::default();
        for (from, to) in edges {
            graph.set(&at(from), vec![at(to)]);
        }
        let first = Summary {
            namespace: "ns".into(),
            name: edges[0].0.into(),
            dependencies: vec![at(edges[0].1)],
            is_deleted,
            ..Summary::default()
        };
        graph.obstacle(&first, |_| None)
    }

    #[test]
    fn cycle_is_named_in_its_order() {
        let words = "ns/a depends on itself, by way of ns/b, ns/c";
        let found = obstacle(&[("a", "b"), ("b", "c"), ("c", "a")], false);
        assert_eq!(found, Some(Obstacle::Cycle(words.into())));
    }

    #[test]
    fn what_only_leads_to_a_cycle_waits() {
        let found = obstacle(&[("a", "b"), ("b", "c"), ("c", "b")], false);
        assert!(matches!(found, Some(Obstacle::Waiting(_))));
    }

    #[test]
    fn cycle_does_not_hold_a_deletion_up() {
        assert_eq!(obstacle(&[("a", "b"), ("b", "a")], true), None);
    }

    #[test]
    fn dropped_dependency_leaves_nothing_behind() {
        let mut graph = Graph::default();
        graph.set(&at("a"), vec![at("b")]);
        assert_eq!(graph.set(&at("a"), Vec::new()), [at("b")]);
        assert!(graph.dependencies.is_empty() && graph.dependents.is_empty());
    }
}
