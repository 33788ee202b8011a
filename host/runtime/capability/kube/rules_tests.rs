//! Compares the matcher with a model that spells out every object of a small world.

use std::collections::BTreeSet;

use proptest::{collection::vec, option, prelude::*, sample::select};

use super::*;
use crate::plugin::permissions::Rules;

fn as_set(rules: &[KubeRule]) -> Rules {
    serde_json::from_value(serde_json::json!({"kube": rules})).unwrap()
}

const KINDS: [(&str, &str); 3] = [
    ("", "ConfigMap"),
    ("apps", "Deployment"),
    ("apps", "StatefulSet"),
];
/// The last two stand for all the names that no rule spells out.
const NAMES: [&str; 5] = ["a", "a-1", "b", "a-other", "other"];
const VERBS: [KubeVerb; 7] = [Get, List, Watch, Create, Apply, Patch, Delete];

type Object = (&'static str, Option<&'static str>, &'static str);

fn spelled(patterns: &Option<Vec<String>>) -> Vec<&'static str> {
    let Some(patterns) = patterns else {
        return NAMES.to_vec();
    };
    let one = |pattern: &String| match pattern.as_str() {
        "*" => NAMES.to_vec(),
        "a-*" => vec!["a-1", "a-other"],
        exact => NAMES.into_iter().filter(|name| *name == exact).collect(),
    };
    patterns.iter().flat_map(one).collect()
}

fn objects_of(rule: &KubeRule, verb: KubeVerb) -> BTreeSet<Object> {
    let mut places: Vec<_> = spelled(&rule.namespaces).into_iter().map(Some).collect();
    places.extend(rule.namespaces.is_none().then_some(None));
    let mut objects = BTreeSet::new();
    for (group, kind) in KINDS {
        if ["*", group].contains(&&*rule.group)
            && ["*", kind].contains(&&*rule.kind)
            && rule.each_verb().contains(&verb)
        {
            objects.extend(places.iter().flat_map(|place| {
                spelled(&rule.names)
                    .into_iter()
                    .map(|name| (kind, *place, name))
            }));
        }
    }
    objects
}

fn touched(access: &Access<'static>) -> BTreeSet<Object> {
    let places = match access.place {
        Place::Cluster => vec![None],
        Place::Namespace(namespace) => vec![Some(namespace)],
        Place::AllNamespaces => NAMES.map(Some).to_vec(),
    };
    let names = if let Extent::One(name) = access.name {
        vec![name]
    } else {
        NAMES.to_vec()
    };
    places
        .iter()
        .flat_map(|place| names.iter().map(|name| (access.kind, *place, *name)))
        .collect()
}

fn rules() -> impl Strategy<Value = Vec<KubeRule>> {
    let patterns = || {
        option::of(vec(
            select(vec!["a", "a-1", "b", "a-*", "*"]).prop_map(String::from),
            1..3,
        ))
    };
    let verbs = vec(select([&VERBS[..], &[All]].concat()), 1..4);
    let kinds = select([&KINDS[..], &[("*", "*"), ("apps", "*")]].concat());
    let rule = (verbs, kinds, patterns(), patterns()).prop_map(
        |(verbs, (group, kind), namespaces, names)| KubeRule {
            verbs,
            group: group.into(),
            kind: kind.into(),
            plural: None,
            subresource: None,
            namespaces,
            names,
        },
    );
    vec(rule, 0..4)
}

fn accesses() -> impl Strategy<Value = Access<'static>> {
    let places = select(
        [
            &NAMES.map(Place::Namespace)[..],
            &[Place::Cluster, Place::AllNamespaces],
        ]
        .concat(),
    );
    let names = select([&NAMES.map(Extent::One)[..], &[Extent::Any]].concat());
    (select(&VERBS[..]), select(&KINDS[..]), places, names).prop_map(
        |(verb, (group, kind), place, name)| Access {
            action: Action::Kube(verb),
            group,
            kind,
            plural: None,
            subresource: None,
            place,
            name,
        },
    )
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 2000, ..crate::seeded() })]

    #[test]
    fn a_call_is_allowed_if_one_rule_holds_all_that_it_touches(rules in rules(), access in accesses()) {
        let Action::Kube(verb) = access.action else { unreachable!() };
        let reads_one = matches!(verb, Get | Watch) && access.name != Extent::Any;
        let holds = |rule, verb| objects_of(rule, verb).is_superset(&touched(&access));
        let expected = rules.iter().any(|rule| holds(rule, verb) || (reads_one && holds(rule, Apply)));
        prop_assert_eq!(as_set(&rules).allows(&access), expected);
    }

    #[test]
    fn a_call_is_forbidden_if_a_rule_holds_anything_that_it_touches(rules in rules(), access in accesses()) {
        let Action::Kube(verb) = access.action else { unreachable!() };
        let amounts_to = |other: KubeVerb| other == verb || match other {
            Get => !matches!(verb, Create | Delete),
            List => verb == Watch && access.name == Extent::Any,
            Create | Patch => verb == Apply,
            _ => false,
        };
        let hits = |rule| VERBS.into_iter().any(|other| amounts_to(other) && !objects_of(rule, other).is_disjoint(&touched(&access)));
        prop_assert_eq!(as_set(&rules).forbids(&access), rules.iter().any(hits));
    }

    #[test]
    fn covered_rules_allow_nothing_more(asked in rules(), allow in rules(), access in accesses()) {
        let asked = as_set(&asked);
        let allow = as_set(&allow);
        prop_assert!(asked.beyond(&asked, &Rules::default()).is_empty());
        if asked.beyond(&allow, &Rules::default()).is_empty() && asked.allows(&access) {
            prop_assert!(allow.allows(&access));
        }
    }
}
