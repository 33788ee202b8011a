//! Reads the group and kind of a deny rule as they were meant, since a slip there denies nothing.

use crate::{base::text::nearest, k8s::kinds};

/// What a deny rule's group and kind are taken to be.
#[derive(Debug, PartialEq)]
pub(super) enum Reading {
    AsWritten,
    Meant {
        group: &'static str,
        kind: String,
    },
    /// With the kind that it may be a slip of.
    MatchesNothing(Option<&'static str>),
}

pub(super) fn read(group: &str, kind: &str) -> Reading {
    let stated = if matches!(group, "core" | "v1") {
        ""
    } else {
        group
    };
    // Only the groups of custom resources must have a dot, and nothing is known of those.
    let is_custom = stated.contains('.') && !kinds::is_built_in_group(stated);
    let known_group = kinds::built_in()
        .map(|(known, _)| known)
        .find(|known| *known == stated);
    if kind == "*" {
        // `rbac` for `rbac.authorization.k8s.io`, say.
        let mut groups = kinds::built_in().map(|(known, _)| known);
        return match known_group
            .or_else(|| groups.find(|known| known.split('.').next() == Some(stated)))
        {
            Some(known) if known != group => Reading::Meant {
                group: known,
                kind: kind.into(),
            },
            None if stated != "*" && !is_custom => Reading::MatchesNothing(None),
            _ => Reading::AsWritten,
        };
    }
    let mut named: Vec<_> = kinds::built_in()
        .filter(|(_, known)| kinds::is_called(known, kind))
        .collect();
    named.sort_by_key(|(known, _)| *known != stated);
    match named.first() {
        _ if is_custom => Reading::AsWritten,
        Some((_, known)) if stated == "*" && *known != kind => Reading::Meant {
            group: "*",
            kind: (*known).into(),
        },
        _ if stated == "*" => Reading::AsWritten,
        Some(known) if *known == (group, kind) => Reading::AsWritten,
        Some((group, known)) => Reading::Meant {
            group,
            kind: (*known).into(),
        },
        // Without a group, this is a custom resource whose group was forgotten.
        None if group.is_empty() => Reading::Meant {
            group: "*",
            kind: kind.into(),
        },
        None => Reading::MatchesNothing(nearest(kind, kinds::built_in().map(|(_, known)| known))),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn slip_is_read_as_it_was_meant() {
        for (written, (group, kind)) in [
            (("", "Deployment"), ("apps", "Deployment")),
            (("apps", "Deployments"), ("apps", "Deployment")),
            (("core", "Pod"), ("", "Pod")),
            (("v1", "Pods"), ("", "Pod")),
            (("core", "*"), ("", "*")),
            (("rbac", "*"), (kinds::RBAC, "*")),
            (("extensions", "Ingress"), ("networking.k8s.io", "Ingress")),
            (("batch", "Cronjob"), ("batch", "CronJob")),
            (("", "Certificate"), ("*", "Certificate")),
        ] {
            assert_eq!(
                read(written.0, written.1),
                Reading::Meant {
                    group,
                    kind: kind.into()
                }
            );
        }
    }

    #[test]
    fn right_rule_is_left_alone() {
        for (group, kind) in [
            ("", "Pod"),
            ("*", "*"),
            ("", "*"),
            ("*", "Role"),
            ("events.k8s.io", "Event"),
            ("a.io", "Service"),
        ] {
            assert_eq!(read(group, kind), Reading::AsWritten, "{group} {kind}");
        }
    }

    #[test]
    fn unknown_kind_of_a_built_in_group_matches_nothing() {
        assert_eq!(
            read("apps", "Deploymnet"),
            Reading::MatchesNothing(Some("Deployment"))
        );
    }
}
