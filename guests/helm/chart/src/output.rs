//! The text of `helm template`.

use go_template::{Result, fail};

use crate::{Crd, Document, Event, Rendered, glob::Glob};

/// What to print.
#[derive(Default)]
pub struct Selection {
    pub crds: Vec<Crd>,
    pub skips_hooks: bool,
    pub skips_tests: bool,
    /// Patterns for paths inside the chart. If there are none, everything is printed.
    pub only: Vec<String>,
}

impl Selection {
    fn shows_hook(&self, document: &Document) -> bool {
        let is_skipped =
            |hook: &crate::Hook| self.skips_tests && hook.events.contains(&Event::Test);
        !self.skips_hooks && document.hook.as_ref().is_some_and(|hook| !is_skipped(hook))
    }
}

impl Rendered {
    /// Hands the text to `print` piece by piece, as it may run to many megabytes.
    pub fn print(&self, selection: &Selection, print: &mut dyn FnMut(&[u8])) -> Result<()> {
        let mut objects = Vec::new();
        for crd in &selection.crds {
            objects.push((crd.source.as_str(), crd.text()?));
        }
        let mut hooks = Vec::new();
        for document in &self.documents {
            let entry = (document.source.as_str(), document.text.clone());
            if document.hook.is_none() {
                objects.push(entry);
            } else if selection.shows_hook(document) {
                hooks.push(entry);
            }
        }
        if selection.only.is_empty() && objects.is_empty() {
            print(b"\n");
        }
        // Helm trims the end of the last object, though not of the last hook.
        if let Some((_, last)) = objects.last_mut() {
            *last = last.trim_ascii_end().into();
        }
        let mut all = objects;
        all.append(&mut hooks);
        let mut chosen = Vec::new();
        for pattern in &selection.only {
            let glob = Glob::new(pattern.trim_start_matches("./"));
            let before = chosen.len();
            for entry in &all {
                let (_, path) = entry.0.split_once('/').unwrap_or_default();
                if glob.as_ref().is_some_and(|glob| glob.matches(path)) {
                    chosen.push(entry);
                }
            }
            if chosen.len() == before {
                fail!("the chart has no template {pattern} that prints anything");
            }
        }
        if selection.only.is_empty() {
            chosen.extend(&all);
        }
        for (index, (source, text)) in chosen.iter().enumerate() {
            let is_last = all
                .last()
                .is_some_and(|last| std::ptr::eq(last, chosen[index]));
            let is_trimmed = !selection.only.is_empty() && !is_last;
            print(format!("---\n# Source: {source}\n").as_bytes());
            print(if is_trimmed {
                text.trim_ascii_end()
            } else {
                text
            });
            print(if !selection.only.is_empty() && is_last {
                b"\n\n"
            } else {
                b"\n"
            });
        }
        Ok(())
    }
}
