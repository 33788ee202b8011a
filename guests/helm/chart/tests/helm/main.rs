//! Renders charts of our own, and compares them with the real Helm, which must be on `PATH`.

mod certificates;
mod charts;
mod failures;
mod functions;
mod generated;
mod schemas;
mod support;
mod values;
