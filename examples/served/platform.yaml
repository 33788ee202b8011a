# What the platform team applies before stack.yaml.
apiVersion: v1
kind: Namespace
metadata: {name: platform}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: installer, namespace: platform}
---
# An operator can be installed with any rights, so here the policy below is what bounds a run.
# `host inspect SOURCE -o rbac` prints narrower roles.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: platform-installer}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-admin}
subjects:
  - {kind: ServiceAccount, name: installer, namespace: platform}
---
apiVersion: kubehost.dev/v1alpha1
kind: AutomationPolicy
metadata: {name: platform}
spec:
  namespaceSelector:
    matchLabels: {kubernetes.io/metadata.name: platform}
  serviceAccountNames: [installer]
  sources: [servicemesh, operator, helm]
  fileSources: ["oci://registry.example.com/charts/*"]
  allow:
    plan:
      - {verbs: [propose]}
    kube:
      - {verbs: ["*"], group: "*", kind: "*", namespaces: ["${namespace}"]}
      - {verbs: ["*"], group: "", kind: Namespace}
      - {verbs: [get, list, watch], group: apiextensions.k8s.io, kind: CustomResourceDefinition}
      - {verbs: ["*"], group: operators.coreos.com, kind: "*"}
      - {verbs: [get, list, watch], group: packages.operators.coreos.com, kind: "*"}
      - {verbs: ["*"], group: olm.operatorframework.io, kind: "*"}
      - {verbs: ["*"], group: sailoperator.io, kind: "*"}
      - {verbs: ["*"], group: kiali.io, kind: Kiali}
  powers:
    podSecurity: restricted
    images: ["registry.example.com/*"]
    rbac:
      - {verbs: [get, list, watch], apiGroups: [""], resources: [configmaps]}
    exposure:
      hosts: ["*.example.com"]
