# ../stack.yaml for `host serve`. Each Automation names its account, and the chart comes from a
# registry. `host up` takes this file too.
apiVersion: kubehost.dev/v1alpha1
kind: Automation
metadata: {name: mesh, namespace: platform}
spec:
  plugin: servicemesh
  serviceAccountName: installer
  deletionPolicy: Delete
---
apiVersion: kubehost.dev/v1alpha1
kind: Automation
metadata: {name: kiali, namespace: platform}
spec:
  plugin: operator
  serviceAccountName: installer
  deletionPolicy: Delete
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
metadata: {name: shop, namespace: platform}
spec:
  plugin: helm
  serviceAccountName: installer
  deletionPolicy: Delete
  files: oci://registry.example.com/charts/shop
  # Every ten minutes: take the newest 1.x, and put back what has been changed by hand.
  version: ^1.0
  interval: 10m
  correctDrift: true
  dependsOn: [{name: mesh}]
  prune: true
  atomic: true
  inputFrom:
    - {kind: ConfigMap, name: shop-values, key: values.yaml, under: values, optional: true}
