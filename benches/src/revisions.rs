//! How the cost of an upgrade grows with the revisions that a release keeps.

use crate::{
    objects::new_namespace,
    rig::{REPEATS, Rig, built},
    table::Table,
};

pub const FEW: &str = "An upgrade with 4 revisions";
pub const MANY: &str = "An upgrade with 40 revisions";

pub fn upgrade(rig: &Rig, table: &mut Table) {
    for (work, kept) in [(FEW, 4), (MANY, 40)] {
        let flags = format!("-n {} --history-max {kept}", new_namespace(rig));
        let command = format!("{} install web web.yaml {flags}", built("host"));
        for version in 0..kept + 3 * REPEATS {
            let mut objects = String::new();
            for number in 0..20 {
                objects += &format!(
                    "---\napiVersion: v1\nkind: ConfigMap\nmetadata: {{name: item-{number}}}\n\
                     data: {{version: v{version}}}\n"
                );
            }
            rig.shell.files.write("web.yaml", objects);
            let sample = rig.time(&rig.shell, &command);
            if version >= kept {
                table.add((work, "host"), sample);
            }
        }
    }
}
