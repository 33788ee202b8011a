# A tenant may install anything in its own namespace, as long as it stays there: restricted Pods
# from the company's registry, host names under one domain, and rights that an application needs.
formatVersion: 1
allow:
  # `host install` needs this rule. What it proposes is still held to the others.
  plan:
    - {verbs: [propose]}
  kube:
    - {verbs: ["*"], group: "*", kind: "*", namespaces: ["${namespace}"]}
  secret:
    - {verbs: ["*"], namespaces: ["${namespace}"]}
deny:
  kube:
    # OLM installs with its own rights, which no ceiling sees.
    - {verbs: [create, apply, patch], group: operators.coreos.com, kind: "*"}
  secret:
    - {verbs: [reveal]}
powers:
  podSecurity: restricted
  images: ["registry.example.com/*"]
  secrets: [registry-login]
  rbac:
    - {verbs: [get, list, watch], apiGroups: [""], resources: [configmaps, pods, services]}
    - {verbs: [get, list, watch], apiGroups: [discovery.k8s.io], resources: [endpointslices]}
    - {verbs: [get, create, update], apiGroups: [coordination.k8s.io], resources: [leases]}
  exposure:
    hosts: ["*.shop.example.com"]
