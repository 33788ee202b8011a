import { kube, meta } from "./kubehost/index.js";

const configMaps = { apiVersion: "v1", kind: "ConfigMap" };

export function watches() {
  return {
    watches: [
      { ...configMaps, labelSelector: "example.com/greet", map: "self" },
      { ...configMaps, labelSelector: "example.com/greeting", map: "owner" },
    ],
  };
}

/**
 * @param {object} _input
 * @param {{name: string}} key
 */
export function reconcile(_input, key) {
  const person = kube.get(key);
  if (person && !meta.isDeleting(person)) {
    const metadata = { name: `${key.name}-greeting`, labels: { "example.com/greeting": "true" } };
    const data = { message: `Hello, ${key.name}!` };
    kube.apply(meta.setOwner({ ...configMaps, metadata, data }, person));
  }
  return {};
}
