# No policy lets a tenant install an operator, so this one is denied.
apiVersion: kubehost.dev/v1alpha1
kind: Automation
metadata: {name: mesh, namespace: red}
spec:
  plugin: servicemesh
  serviceAccountName: automation
