// Keeps a copy, NAME-copy, of each ConfigMap that has the label `example.com/replicate`.
import { kube } from "./kubehost/index.js";

const configMaps = { apiVersion: "v1", kind: "ConfigMap" };

export function watches() {
  return {
    watches: [
      { ...configMaps, labelSelector: "example.com/replicate", map: "self" },
      { ...configMaps, labelSelector: "example.com/copy", map: "owner" },
    ],
  };
}

/**
 * @param {object} _input
 * @param {{name: string}} key
 */
export function reconcile(_input, key) {
  const original = kube.get(key);
  if (original) {
    const { name, uid } = original.metadata;
    const ownerReferences = [{ ...configMaps, name, uid }];
    const labels = { "example.com/copy": "true" };
    const metadata = { name: `${name}-copy`, labels, ownerReferences };
    kube.apply({ ...configMaps, metadata, data: original.data });
  }
  return {};
}
