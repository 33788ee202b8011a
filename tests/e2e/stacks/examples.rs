//! The example stack, from the command line and under `host serve`. The operators are stand-ins.

use testbed::serving::{self, reaches};

use super::*;

const KIALI: &str = "/apis/kiali.io/v1alpha1/namespaces/istio-system/kialis/kiali";
const SHOP: &str = "/apis/apps/v1/namespaces/platform/deployments/shop";

#[test]
fn example_goes_up_and_down() {
    let (_stand_ins, plane) = openshift(true);
    plane.run_workloads();
    let host = host_on(&plane);
    let stack = format!("{} -n platform -o json", example("stack.yaml"));
    let previewed = host
        .run(&format!("up {stack} --create-namespace --dry-run"))
        .ok();
    assert_eq!(results(&previewed).len(), 3);
    let finished = host
        .run(&format!("up {stack} --create-namespace --trust"))
        .ok();
    assert_eq!(
        results(&finished),
        ["mesh succeeded", "kiali succeeded", "shop succeeded"]
    );
    assert!(!plane.api.get(KIALI).is_null());
    assert_eq!(plane.api.get(SHOP)["status"]["readyReplicas"], 1);
    host.run(&format!("down {stack} --yes")).ok();
    assert_eq!(host.run("list -A -o json").json()["releases"], json!([]));
    assert!(plane.api.get(SHOP).is_null());
}

#[test]
fn example_is_served() {
    let (_stand_ins, plane) = openshift(true);
    plane.run_workloads();
    let (_registry, publisher, repository) = crate::registry::registry(|_| json!({}));
    let (registry, _) = repository.split_once('/').unwrap();
    let helm = publisher.program("helm");
    helm.run(&format!("package {}", example("shop"))).ok();
    helm.run(&format!(
        "push shop-1.0.0.tgz oci://{registry}/charts --plain-http"
    ))
    .ok();
    let server = serving::install(&plane, &offline(), "");
    let _server = server.start("serve --plain-http --listen 127.0.0.1:0");
    let apply = |file: &str| {
        let text = std::fs::read_to_string(example(file)).unwrap();
        let text = text.replace("oci://registry.example.com", &format!("oci://{registry}"));
        let objects = testbed::yaml(&text);
        Vec::from_iter(objects.iter().map(|object| plane.api.apply(object)))
    };
    apply("served/platform.yaml");
    for automation in apply("served/stack.yaml") {
        reaches(&plane.api, &automation, "Succeeded");
    }
    assert!(!plane.api.get(KIALI).is_null());
    assert_eq!(plane.api.get(SHOP)["status"]["readyReplicas"], 2);
}
