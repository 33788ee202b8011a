//! Measures the host against its peers on a real API server. docs/performance.md has the method.
//!
//! Arguments choose among the groups below. With none, all run.

mod ceiling;
mod charts;
mod databases;
mod large_chart;
mod mesh;
mod nodes;
mod objects;
mod revisions;
mod rig;
mod soak;
mod stack;
mod table;
mod targets;
mod tenants;
mod wake;

use rig::Rig;
use table::Table;

type Group = fn(&Rig, &mut Table);

const GROUPS: [(&str, Group); 17] = [
    ("mesh", mesh::install),
    ("one", objects::one),
    ("many", objects::many),
    ("far", objects::far),
    ("ceiling", ceiling::measure),
    ("templates", charts::templates),
    ("charts", charts::installs),
    ("large-chart", large_chart::render),
    ("revisions", revisions::upgrade),
    ("stack", stack::install),
    ("wake", wake::measure),
    ("nodes", nodes::sync),
    ("go", databases::go_against_rust),
    ("automations", tenants::tasks),
    ("idle", tenants::idle_controllers),
    ("neighbour", tenants::neighbour),
    ("soak", soak::run),
];

fn main() {
    let chosen: Vec<String> = std::env::args().skip(1).collect();
    let names = GROUPS.map(|(name, _)| name);
    assert!(
        chosen.iter().all(|name| names.contains(&name.as_str())),
        "the groups are: {}",
        names.join(", ")
    );
    let mut table = Table::default();
    for (name, group) in GROUPS {
        let lacks_charts = matches!(name, "templates" | "charts")
            && std::env::var_os(testbed::charts::VARIABLE).is_none();
        if chosen.is_empty() && lacks_charts {
            eprintln!("left out: {name}, as CHARTS is not set");
        } else if chosen.is_empty() || chosen.iter().any(|wanted| wanted == name) {
            eprintln!("measuring: {name}");
            group(&Rig::start(), &mut table);
        }
    }
    println!("{}\n{table}", targets::judge(&table));
}
