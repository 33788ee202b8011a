//! The marks by which other deployment tools claim an object, or ask for it to be kept.

use serde_json::Value;

use super::managed_fields::{self, Entry};
use crate::base::text::clip;

/// Where a tool names its release, and what people call such a release.
const CLAIMS: [(&str, &str, &str); 6] = [
    (
        "annotations",
        "meta.helm.sh/release-name",
        "the Helm release",
    ),
    (
        "annotations",
        "argocd.argoproj.io/tracking-id",
        "Argo CD, as",
    ),
    (
        "labels",
        "kustomize.toolkit.fluxcd.io/name",
        "the Flux Kustomization",
    ),
    (
        "labels",
        "helm.toolkit.fluxcd.io/name",
        "the Flux HelmRelease",
    ),
    ("labels", "kapp.k14s.io/app", "the kapp app"),
    (
        "annotations",
        "config.k8s.io/owning-inventory",
        "the inventory",
    ),
];

/// The field managers of tools that write a whole object from a file.
const APPLIERS: [&str; 7] = [
    "kubectl",
    "kubectl-client-side-apply",
    "kubectl-last-applied",
    "helm",
    "argocd-controller",
    "kustomize-controller",
    "helm-controller",
];

/// Keys, each with one of the values that mean "do not delete".
const KEEP: [(&str, &str); 6] = [
    ("helm.sh/resource-policy", "keep"),
    ("argocd.argoproj.io/sync-options", "Prune=false"),
    ("argocd.argoproj.io/sync-options", "Prune=confirm"),
    ("argocd.argoproj.io/sync-options", "Delete=false"),
    ("argocd.argoproj.io/sync-options", "Delete=confirm"),
    ("kustomize.toolkit.fluxcd.io/prune", "disabled"),
];

/// The annotation or label that asks for the object to be kept.
pub(crate) fn keep_mark(object: &Value) -> Option<&'static str> {
    for (key, wanted) in KEEP {
        for map in ["annotations", "labels"] {
            let value = object["metadata"][map][key].as_str().unwrap_or_default();
            if value
                .split(',')
                .any(|option| option.trim().eq_ignore_ascii_case(wanted))
            {
                return Some(key);
            }
        }
    }
    None
}

/// Whether a manager is a person at a terminal or a deployment tool, and not a controller.
pub(crate) fn is_deployer(manager: &str) -> bool {
    manager.starts_with("kubectl") || manager.starts_with("kubehost") || APPLIERS.contains(&manager)
}

/// The tool that manages the object, in words. What our own entries hold is no claim of another's:
/// a file may have been exported with such marks.
pub(crate) fn other_tool(object: &Value, is_ours: impl Fn(&str) -> bool) -> Option<String> {
    let (ours, theirs): (Vec<Entry<'_>>, Vec<Entry<'_>>) = managed_fields::entries(object)
        .filter(|entry| entry.subresource().is_empty())
        .partition(|entry| is_ours(entry.manager()));
    for (map, key, words) in CLAIMS {
        if let Some(name) = object["metadata"][map][key].as_str()
            && !ours
                .iter()
                .any(|entry| entry.holds(&["metadata", map, key]))
        {
            return Some(format!("{words} {:?}", clip(name, 200)));
        }
    }
    // An operator may fill in an object that has nothing of its own but a name.
    let is_often_bare = matches!(
        object["kind"].as_str(),
        Some("ServiceAccount" | "Namespace")
    );
    let have_nothing_left = !is_often_bare && !ours.iter().any(|entry| entry.has_content());
    for entry in theirs {
        // A controller that applies sets fields of its own. A rival sets ours.
        let sets_ours = ours
            .iter()
            .any(|own| managed_fields::overlap(own.fields(), entry.fields()));
        let is_rival = entry.is_apply()
            && !entry.manager().starts_with("kubehost")
            && (sets_ours || (have_nothing_left && entry.has_content()));
        if is_rival || APPLIERS.contains(&entry.manager()) {
            return Some(format!("the field manager {:?}", entry.manager()));
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// An object of which we applied `ours`, and another manager `theirs`.
    fn tool(ours: Value, theirs: Value) -> Option<String> {
        let entry = |manager, sent: &Value| {
            json!({
                "manager": manager,
                "operation": "Apply",
                "fieldsV1": managed_fields::fields_of(sent),
            })
        };
        let mut object =
            json!({"metadata": {"managedFields": [entry("us", &ours), entry("other", &theirs)]}});
        json_patch::merge(&mut object, &ours);
        json_patch::merge(&mut object, &theirs);
        other_tool(&object, |manager| manager == "us")
    }

    #[test]
    fn controller_that_fills_in_a_field_takes_nothing_over() {
        assert_eq!(
            tool(json!({"data": {"a": 1}}), json!({"data": {"b": 1}})),
            None
        );
    }

    #[test]
    fn applier_of_the_same_field_has_taken_over() {
        assert!(tool(json!({"data": {"a": 1}}), json!({"data": {"a": 1}})).is_some());
    }

    #[test]
    fn helms_mark_counts_unless_we_applied_it() {
        let mark = json!({"metadata": {"annotations": {"meta.helm.sh/release-name": "web"}}});
        assert_eq!(
            tool(json!({}), mark.clone()).unwrap(),
            "the Helm release \"web\""
        );
        assert_eq!(tool(mark, json!({})), None);
    }

    #[test]
    fn keep_option_is_found_among_others() {
        let key = "argocd.argoproj.io/sync-options";
        let with = |value| keep_mark(&json!({"metadata": {"annotations": {key: value}}}));
        assert_eq!(with("Replace=true, Prune=false"), Some(key));
        assert_eq!(with("Replace=true"), None);
    }
}
