# The mesh first. Then, side by side, a second operator that needs it and a chart.
#
#   host up examples/stack.yaml -n platform --create-namespace
apiVersion: kubehost.dev/v1alpha1
kind: Automation
metadata: {name: mesh}
spec:
  plugin: servicemesh
---
apiVersion: kubehost.dev/v1alpha1
kind: Automation
metadata: {name: kiali}
spec:
  plugin: operator
  dependsOn: [{name: mesh}]
  prune: true
  input:
    package: kiali-ossm
    operatorNamespace: openshift-operators
    resources:
      - object:
          apiVersion: kiali.io/v1alpha1
          kind: Kiali
          metadata: {name: kiali, namespace: istio-system}
---
apiVersion: kubehost.dev/v1alpha1
kind: Automation
metadata: {name: shop}
spec:
  plugin: helm
  files: shop
  dependsOn: [{name: mesh}]
  prune: true
  atomic: true
  input:
    values: {replicas: 1}
