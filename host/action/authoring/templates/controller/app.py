from kubehost import Object, kube, meta, ref

CONFIG_MAPS = {"apiVersion": "v1", "kind": "ConfigMap"}


def watches(input: Object) -> Object:
    return {
        "watches": [
            CONFIG_MAPS | {"labelSelector": "example.com/greet", "map": "self"},
            CONFIG_MAPS | {"labelSelector": "example.com/greeting", "map": "owner"},
        ]
    }


def reconcile(input: Object, key: Object) -> Object:
    person = kube.get(key)
    if person is None or meta.is_deleting(person):
        return {}
    greeting = ref("v1", "ConfigMap", f"{key['name']}-greeting")
    greeting["data"] = {"message": f"Hello, {key['name']}!"}
    greeting["metadata"]["labels"] = {"example.com/greeting": "true"}
    kube.apply(meta.set_owner(greeting, person))
    return {}
