from kubehost import Object, kube, ref, report


def run(input: Object) -> Object:
    with report.step("Greet"):
        kube.apply(ref("v1", "ConfigMap", "greeting") | {"data": {"message": f"Hello, {input['name']}!"}})
    return {"greeted": input["name"]}
