//! Storage that reaches into nodes, and so lets even a restricted Pod do so.

use super::{Claim, Report, field::Field};
use crate::{base::format::json::Fields, k8s::Target};

pub(super) fn judge(target: &Target, root: &Field<'_>, report: &mut Report) {
    match target.group_kind() {
        ("", "PersistentVolume") => {
            for kind in ["hostPath", "local"] {
                let source = root.at(&["spec", kind]);
                if source.is_set() {
                    let path = source.value.text("path").into();
                    report.add(&source.path, Claim::HostPathVolume(path));
                }
            }
        }
        ("storage.k8s.io", "CSIDriver") => report.add("kind", Claim::CsiDriver),
        _ => {}
    }
}
