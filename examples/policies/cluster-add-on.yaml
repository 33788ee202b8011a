# A monitoring add-on: an agent on each node, an operator with resources of its own, and a webhook
# for those. Its roles can read no Secret. Its Pods may be privileged, which is root on their nodes,
# so what limits them is the list of images.
formatVersion: 1
allow:
  # `host install` needs this rule. What it proposes is still held to the others.
  plan:
    - {verbs: [propose]}
  kube:
    - {verbs: ["*"], group: "*", kind: "*", namespaces: ["${namespace}"]}
    - {verbs: ["*"], group: rbac.authorization.k8s.io, kind: ClusterRole, names: ["monitoring-*"]}
    - verbs: ["*"]
      group: rbac.authorization.k8s.io
      kind: ClusterRoleBinding
      names: ["monitoring-*"]
    - verbs: ["*"]
      group: admissionregistration.k8s.io
      kind: ValidatingWebhookConfiguration
      names: ["monitoring-*"]
    - verbs: ["*"]
      group: apiextensions.k8s.io
      kind: CustomResourceDefinition
      names: [monitors.monitoring.example.com]
  secret:
    - {verbs: [metadata, use, create, apply, delete], namespaces: ["${namespace}"]}
powers:
  podSecurity: privileged
  images: [registry.example.com/monitoring/agent, registry.example.com/monitoring/operator]
  rbac:
    - scope: cluster
      verbs: [get, list, watch]
      apiGroups: [""]
      resources: [namespaces, nodes, nodes/metrics, pods, services]
    - {scope: cluster, verbs: ["*"], apiGroups: [monitoring.example.com], resources: ["*"]}
    - {scope: cluster, verbs: [get], nonResourceURLs: [/metrics]}
    - {verbs: [get, create, update], apiGroups: [coordination.k8s.io], resources: [leases]}
  admission:
    - {apiGroups: [monitoring.example.com], resources: ["*"]}
