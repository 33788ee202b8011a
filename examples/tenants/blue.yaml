apiVersion: kubehost.dev/v1alpha1
kind: Automation
metadata: {name: web-1, namespace: blue}
spec:
  plugin: fulfillment
  serviceAccountName: automation
  interval: 10m
  input:
    id: web-1
    metadata: {tenants: [blue]}
    spec:
      template: osac.templates.ocp_virt_vm
      cores: 2
      memory_gib: 4
      run_strategy: Always
      image: {source_type: registry, source_ref: registry.example/fedora:latest}
      boot_disk: {size_gib: 20}
