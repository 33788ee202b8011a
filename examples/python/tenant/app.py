"""Onboards a tenant: a namespace, a quota, and a credential that this plugin never sees."""

from kubehost import Error, Object, kube, ref, report, secret


def run(input: Object) -> Object:
    namespace = f"tenant-{input['tenant']}"
    if input["cpus"] > 64:
        raise Error("a tenant gets at most 64 CPUs", reason="InvalidInput")
    with report.step(f"Prepare {namespace}"):
        quota = ref("v1", "ResourceQuota", "default", namespace)
        quota["spec"] = {"hard": {"requests.cpu": input["cpus"]}}
        kube.apply_all([ref("v1", "Namespace", namespace), quota])
    with report.step("Issue a credential"):
        template = ref("v1", "Secret", "api-token", namespace)
        written = secret.apply(template, {"token": secret.generate(40)})
    return {"namespace": namespace, "credentialIsNew": written.created}
