//! Other people's charts, installed by Helm on one control plane and by the host on another. They
//! are not kept here, so only `make test-charts` runs these.

use std::collections::BTreeMap;

use testbed::charts::{self, Case};

use super::*;

/// By kind, namespace and name.
type Objects = BTreeMap<String, Value>;

/// What the server makes up, and the marks of who manages an object.
const UNCOMPARED: [&str; 14] = [
    "/metadata/uid",
    "/metadata/resourceVersion",
    "/metadata/generation",
    "/metadata/creationTimestamp",
    "/metadata/managedFields",
    "/metadata/labels/applyset.kubernetes.io~1part-of",
    "/metadata/labels/app.kubernetes.io~1managed-by",
    "/metadata/annotations/meta.helm.sh~1release-name",
    "/metadata/annotations/meta.helm.sh~1release-namespace",
    "/status",
    "/spec/clusterIP",
    "/spec/healthCheckNodePort",
    "/spec/selector/matchLabels/batch.kubernetes.io~1controller-uid",
    "/spec/template/metadata/labels/batch.kubernetes.io~1controller-uid",
];

/// What kubectl prints for the objects in this text.
fn through_kubectl(bench: &Bench, verb: &str, manifest: &str) -> Objects {
    // `-n` would refuse an object of another namespace.
    let config = bench
        .program("kubectl")
        .run("config view --raw")
        .ok()
        .stdout;
    let own = bench.files.write("kubeconfig", config);
    let kubectl = bench.program("kubectl").env("KUBECONFIG", &own);
    let context = format!("config set-context --current --namespace {}", bench.ns);
    kubectl.run(&context).ok();
    bench.files.write("manifest.yaml", manifest);
    let printed = kubectl.run(&format!("{verb} -f manifest.yaml -o json"));
    let printed = printed.ok().stdout;
    let mut objects = Objects::new();
    for document in serde_json::Deserializer::from_str(&printed).into_iter::<Value>() {
        let document = document.unwrap();
        let items = document["items"].as_array().cloned();
        for object in items.unwrap_or_else(|| vec![document]) {
            let metadata = &object["metadata"];
            let key = format!(
                "{} {}/{}",
                object["kind"], metadata["namespace"], metadata["name"]
            );
            objects.insert(key.replace('"', ""), object);
        }
    }
    objects
}

/// Adds the JSON pointer of each value that differs. An empty map counts as none.
fn compare(one: &Value, other: &Value, pointer: &str, differences: &mut Vec<String>) {
    let is_map = |value: &Value| value.is_object() || value.is_null();
    if let (Some(ones), Some(others)) = (one.as_array(), other.as_array())
        && ones.len() == others.len()
    {
        for (index, (one, other)) in ones.iter().zip(others).enumerate() {
            compare(one, other, &format!("{pointer}/{index}"), differences);
        }
    } else if is_map(one) && is_map(other) {
        let maps = [one, other].into_iter().filter_map(Value::as_object);
        for key in std::collections::BTreeSet::from_iter(maps.flat_map(|map| map.keys())) {
            let below = format!("{pointer}/{}", key.replace('/', "~1"));
            compare(&one[key], &other[key], &below, differences);
        }
    } else if one != other {
        differences.push(pointer.replace("/stringData/", "/data/"));
    }
}

/// Each is the object's key and a JSON pointer.
fn differences(ones: &Objects, others: &Objects) -> Vec<String> {
    let mut all = Vec::new();
    for (key, one) in ones {
        let mut found = Vec::new();
        compare(one, others.get(key).unwrap_or(&Value::Null), "", &mut found);
        found.retain(|pointer| {
            !UNCOMPARED.iter().any(|start| pointer.starts_with(start))
                && !pointer.ends_with("/nodePort")
                && !pointer.ends_with("/controller-uid")
        });
        all.extend(found.iter().map(|pointer| format!("{key} {pointer}")));
    }
    all
}

/// What the host's install has otherwise than Helm's. `None` if neither can install the case.
fn compare_installs(case: &Case, helms: &Bench, ours: &Bench) -> Option<Vec<String>> {
    let what = format!("r {} -n {} --no-hooks", case.arguments, ours.ns);
    let by_helm = helms.program("helm");
    // The CRDs of earlier cases have stayed.
    let helms_run = by_helm.run(&format!("install {what} --take-ownership"));
    // Where a chart could yet define a missing kind, the host waits for it, and Helm does not.
    let timeout = if helms_run.code == 0 { "5m" } else { "15s" };
    let flags = format!("--adopt --no-wait --trust --timeout {timeout} -o json");
    let our_run = ours.run(&format!("install {what} {flags}"));
    match (helms_run.code, our_run.code) {
        (0, 0) => {}
        (0, _) => return Some(vec![our_run.stderr]),
        (_, 0) => return Some(vec![format!("only Helm fails: {}", helms_run.stderr)]),
        _ => return None,
    }
    let everything = helm(
        helms,
        &format!("template {what} --dry-run=server --take-ownership --include-crds"),
    );
    let expected = through_kubectl(helms, "get", &everything.stdout);
    let actual = through_kubectl(ours, "get --ignore-not-found", &everything.stdout);
    let mut found = differences(&expected, &actual);
    if !found.is_empty() {
        let read = |text| through_kubectl(helms, "create --dry-run=client --validate=false", text);
        // Without a cluster, no lookup finds what the install has generated.
        let [one, other] = [(); 2].map(|()| helm(helms, &format!("template {what}")).stdout);
        let random = differences(&read(&one), &read(&other));
        found.retain(|difference| !random.contains(difference));
    }
    let written = our_run.json()["changes"].as_array().unwrap().len();
    if written != expected.len() {
        found.push(format!("{written} objects, not {}", expected.len()));
    }
    Some(found)
}

#[test]
#[ignore = "needs CHARTS"]
fn installs_leave_the_same_objects_as_helms() {
    let planes = [(); 2].map(|()| ControlPlane::start(Options::default()));
    let mut equal = 0;
    let mut problems = Vec::new();
    for (index, case) in charts::cases().iter().enumerate() {
        let [helms, ours] = planes.each_ref().map(|plane| Bench {
            host: host_on(plane),
            api: plane.api.clone(),
            ns: format!("case-{index}"),
        });
        helms.api.namespace(&helms.ns);
        ours.api.namespace(&ours.ns);
        match compare_installs(case, &helms, &ours) {
            None => println!("{}: Helm cannot install it here either", case.name),
            Some(found) if found.is_empty() => equal += 1,
            Some(found) => {
                println!("{}: {}", case.name, found.join("\n  "));
                problems.push(case.name.clone());
            }
        }
        let place = format!("r -n {}", ours.ns);
        helm(
            &helms,
            &format!("uninstall {place} --no-hooks --ignore-not-found"),
        );
        ours.run(&format!("uninstall {place} --yes --force")).ok();
        // Helm deletes the CRDs that are templates, and the host keeps them.
        let definitions = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions";
        let left_by_helm = helms.api.names(definitions);
        for name in ours.api.names(definitions) {
            if !left_by_helm.contains(&name) {
                let path = format!("{definitions}/{name}");
                ours.api.delete(&path);
                eventually("the CRD is gone", || {
                    !ours.api.names(definitions).contains(&name)
                });
            }
        }
    }
    println!("{equal} cases are equal");
    assert!(equal > 0 && problems.is_empty(), "{problems:?} differ");
}

fn install_postgresql(bench: &Bench, flags: &str) {
    let chart = charts::named("bitnami-postgresql").arguments;
    bench
        .cmd(&format!("install db {chart} --no-wait {flags}"))
        .ok();
}

#[test]
#[ignore = "needs CHARTS"]
fn postgresql_keeps_its_password_in_an_upgrade() {
    let bench = bench();
    install_postgresql(&bench, "--trust");
    let first = bench.data_of("secrets", "db-postgresql");
    assert!(first["postgres-password"].is_string());
    for flags in ["", "--set commonLabels.team=shop"] {
        install_postgresql(&bench, flags);
        assert_eq!(bench.data_of("secrets", "db-postgresql"), first);
    }
}

#[test]
#[ignore = "needs CHARTS"]
fn takeover_of_postgresql_changes_nothing_but_the_marks() {
    let bench = bench();
    let chart = charts::named("bitnami-postgresql").arguments;
    helm(&bench, &format!("install db {chart} -n {}", bench.ns));
    let manifest = helm(&bench, &format!("get manifest db -n {}", bench.ns)).stdout;
    let read = || through_kubectl(&bench, "get", &manifest);
    let before = read();
    assert!(bench.data_of("secrets", "db-postgresql")["postgres-password"].is_string());
    install_postgresql(&bench, "--adopt");
    assert_eq!(differences(&before, &read()), [""; 0]);
}
