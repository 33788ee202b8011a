//! What the figures should be, and whether they are.

use crate::{
    ceiling, charts, databases, large_chart, mesh, nodes, objects, revisions, soak, stack,
    table::{Figure, Key, Table, show},
    tenants, wake,
};

enum Target {
    /// The host's time over a peer's, at most.
    Time(&'static str, f64),
    Memory(&'static str, f64),
    /// The host's time over its own at other work.
    TimeOf(&'static str, f64),
    MemoryOf(&'static str, f64),
    /// Milliseconds after a peer.
    Later(&'static str, f64),
    MiB(f64),
}

use Target::*;

const TARGETS: &[(&str, Target)] = &[
    (mesh::INSTALL, Time("kubectl", 0.1)),
    (mesh::AGAIN, Time("kubectl", 0.1)),
    (objects::ONE, Time("kubectl", 0.25)),
    (objects::ONE, Memory("kubectl", 0.5)),
    (objects::ONE_COLD, Time("kubectl", 0.6)),
    (objects::NEW, Time("kubectl", 0.4)),
    (objects::NEW, Time("Helm", 0.25)),
    (objects::NEW, Time("bare client, tracked", 1.15)),
    (objects::FAR, Time("kubectl", 0.15)),
    (objects::UNCHANGED, Time("kubectl", 0.05)),
    (objects::UNCHANGED_COLD, Time("kubectl", 0.2)),
    (objects::DIFF, Time("kubectl", 0.1)),
    (stack::TEN_CHARTS, Time(stack::SCRIPT, 0.25)),
    (large_chart::MANY, TimeOf(large_chart::FEW, 11.0)),
    (large_chart::MANY, MemoryOf(large_chart::FEW, 11.0)),
    (revisions::MANY, TimeOf(revisions::FEW, 11.0)),
    (revisions::MANY, MemoryOf(revisions::FEW, 11.0)),
    (soak::HOSTILE, TimeOf(soak::CALM, 2.0)),
    (soak::LATE, MemoryOf(soak::EARLY, 1.1)),
    (ceiling::CONFIG_MAPS, Time(ceiling::WITHOUT, 1.1)),
    (ceiling::DEPLOYMENTS, Time(ceiling::WITHOUT, 1.1)),
    (ceiling::CHANGED, Time(ceiling::WITHOUT, 2.2)),
    (charts::ALL, Time("Helm", 0.5)),
    (charts::LARGE, Time("Helm", 0.5)),
    (charts::LARGE, Memory("Helm", 0.75)),
    (charts::LARGE_COLD, Time("Helm", 2.0)),
    (charts::INSTALLS[0].first, Time("Helm", 0.5)),
    (charts::INSTALLS[1].first, Time("Helm", 0.5)),
    (charts::INSTALLS[0].again, Time("Helm", 0.25)),
    (charts::INSTALLS[1].again, Time("Helm", 0.25)),
    (wake::WAKE, Later("bare watch", 5.0)),
    (nodes::MANY, Time("native", 1.1)),
    (nodes::MANY, Memory("kopf", 0.5)),
    (databases::GO, TimeOf(databases::RUST, 1.5)),
    (tenants::IDLE, Memory("native", 0.05)),
    (tenants::IDLE, MiB(400.0)),
    (tenants::BESIDE, TimeOf(tenants::ALONE, 2.0)),
    (objects::TENFOLD, TimeOf(objects::NEW, 11.0)),
    (objects::TENFOLD, MemoryOf(objects::NEW, 11.0)),
    (nodes::MANY, TimeOf(nodes::FEW, 11.0)),
    (nodes::MANY, MemoryOf(nodes::FEW, 11.0)),
    (tenants::MANY, TimeOf(tenants::FEW, 11.0)),
    (tenants::MANY, MemoryOf(tenants::FEW, 11.0)),
];

/// A Markdown table of the targets whose work was measured.
pub fn judge(table: &Table) -> String {
    let (time, memory): (Figure, Figure) = (|sample| sample.time, |sample| sample.memory);
    let median = |key: Key, figure| table.spread(key, figure).map(|[_, median, _]| median);
    let row = |(work, target): &(&'static str, Target)| {
        let ours = (*work, "host");
        let ratio = |what: &str, name: &str, theirs, figure, most: f64| {
            let ratio = median(ours, figure)? / median(theirs, figure)?;
            Some((
                format!("{what} of {name}"),
                format!("{most}×"),
                format!("{ratio:.*}×", 2 + usize::from(ratio < 0.1)),
                ratio <= most,
            ))
        };
        let (against, most, got, is_met) = match *target {
            Time(peer, most) => ratio("Time", peer, (*work, peer), time, most)?,
            Memory(peer, most) => ratio("Memory", peer, (*work, peer), memory, most)?,
            TimeOf(other, most) => {
                ratio("Time", &format!("\"{other}\""), (other, "host"), time, most)?
            }
            MemoryOf(other, most) => ratio(
                "Memory",
                &format!("\"{other}\""),
                (other, "host"),
                memory,
                most,
            )?,
            Later(peer, most) => {
                let later = median(ours, time)? - median((*work, peer), time)?;
                (
                    format!("Time after {peer}"),
                    format!("{most} ms"),
                    format!("{} ms", show(later)),
                    later <= most,
                )
            }
            MiB(most) => {
                let used = median(ours, memory)?;
                (
                    "Memory".into(),
                    format!("{most} MiB"),
                    format!("{} MiB", show(used)),
                    used < most,
                )
            }
        };
        Some(format!(
            "| {work} | {against} | {most} | {got} | {} |\n",
            if is_met { "met" } else { "**missed**" }
        ))
    };
    let rows: String = TARGETS.iter().filter_map(row).collect();
    format!("| Work | Against | At most | Measured | Target |\n|---|---|---|---|---|\n{rows}")
}
