//! A stack is a file of Automations, which is run without a server: as the caller, each release
//! after those that it depends on, and independent ones side by side.

mod file;
mod release;
pub(crate) mod schedule;

use std::collections::HashMap;

pub(crate) use self::release::{Agreement, Loaded, Preview, StackOptions};
use super::automation::{Address, Spec, cycle};
use crate::base::{
    error::{Error, Result},
    text::nearest,
};

/// The releases of one file, in its order. None depends on itself, or on one that is not there.
pub(crate) struct Stack {
    pub entries: Vec<Entry>,
}

pub(crate) struct Entry {
    pub address: Address,
    pub spec: Spec,
    /// By their places in the stack.
    pub dependencies: Vec<usize>,
    /// Where it stands in the file.
    origin: String,
}

impl Stack {
    fn link(mut entries: Vec<Entry>) -> Result<Self> {
        let mut places = HashMap::new();
        let mut named = Vec::new();
        for (place, entry) in entries.iter().enumerate() {
            let address = &entry.address;
            if let Some(first) = places.insert(address.clone(), place) {
                let problem = format!("{address} is also at {}", entries[first].origin);
                return Err(Error::usage(problem).within(&entry.origin));
            }
            named.push(entry.spec.fields.dependencies(&address.namespace));
        }
        for (entry, dependencies) in entries.iter_mut().zip(&named) {
            for dependency in dependencies {
                let Some(place) = places.get(dependency) else {
                    return Err(unknown(entry, dependency, places.keys()));
                };
                entry.dependencies.push(*place);
            }
        }
        let stack = Self { entries };
        let dependencies_of = |address: &Address| named[places[address]].as_slice();
        for place in schedule::never_reached(&stack.dependencies()) {
            let entry = &stack.entries[place];
            if let Some(cycle) = cycle::through(&entry.address, dependencies_of, usize::MAX) {
                return Err(Error::usage(cycle).within(&entry.origin));
            }
        }
        Ok(stack)
    }

    /// For each release, those that are installed before it.
    pub fn dependencies(&self) -> Vec<Vec<usize>> {
        let entries = self.entries.iter();
        entries.map(|entry| entry.dependencies.clone()).collect()
    }

    /// For each release, those that are uninstalled before it.
    pub fn dependents(&self) -> Vec<Vec<usize>> {
        schedule::reversed(&self.dependencies())
    }

    /// What people call a release: its name, with its namespace if the stack has several.
    pub fn labels(&self) -> Vec<String> {
        let addresses = || self.entries.iter().map(|entry| &entry.address);
        let first = addresses().next().map(|address| &address.namespace);
        if addresses().all(|address| Some(&address.namespace) == first) {
            return addresses().map(|address| address.name.clone()).collect();
        }
        addresses().map(Address::to_string).collect()
    }
}

fn unknown<'a>(entry: &Entry, wanted: &Address, known: impl Iterator<Item = &'a Address>) -> Error {
    let problem = format!(
        "{} depends on {wanted}, which is not in the stack",
        entry.address
    );
    let error = Error::usage(problem).within(&entry.origin);
    let mut known: Vec<&Address> = known.filter(|one| **one != entry.address).collect();
    known.sort();
    let names = known.iter().map(|address| address.name.as_str());
    let name = nearest(&wanted.name, names).unwrap_or(&wanted.name);
    match known.iter().find(|address| address.name == name) {
        Some(near) => error.hint(format!("it has {near}")),
        None => error,
    }
}
