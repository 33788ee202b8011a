//! The lowest ceiling that allows a set of findings.

use serde::Serialize;

use super::Ceiling;
use crate::{base::format::json, k8s::powers::Finding};

impl Ceiling {
    /// Its lists are sorted, so that the order of the objects makes no difference.
    pub fn lowest(findings: &[Finding], run_namespace: &str) -> Self {
        let mut ceiling = Self::default();
        for finding in findings {
            let more = Self::exactly(finding, run_namespace);
            ceiling.pod_security = ceiling.pod_security.max(more.pod_security);
            ceiling.host_storage |= more.host_storage;
            ceiling.images.extend(more.images);
            ceiling.service_accounts.extend(more.service_accounts);
            ceiling.secrets.extend(more.secrets);
            ceiling.volumes.extend(more.volumes);
            ceiling.rbac.extend(more.rbac);
            ceiling.admission.extend(more.admission);
            ceiling.exposure.types.extend(more.exposure.types);
            ceiling.exposure.hosts.extend(more.exposure.hosts);
            ceiling.foreign.extend(more.foreign);
        }
        tidy(&mut ceiling.images);
        tidy(&mut ceiling.service_accounts);
        tidy(&mut ceiling.secrets);
        tidy(&mut ceiling.volumes);
        tidy(&mut ceiling.rbac);
        tidy(&mut ceiling.admission);
        tidy(&mut ceiling.exposure.types);
        tidy(&mut ceiling.exposure.hosts);
        tidy(&mut ceiling.foreign);
        ceiling
    }
}

/// Sorts entries, and drops repeated ones.
fn tidy<T: Serialize>(entries: &mut Vec<T>) {
    let spelled = |entry: &T| json::value_of(entry).to_string();
    entries.sort_by_cached_key(spelled);
    entries.dedup_by_key(|entry| spelled(entry));
}
