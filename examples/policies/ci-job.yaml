# A pipeline deploys one application for review. It runs the images that the pipeline builds, with
# the test database's login, and grants no rights at all.
formatVersion: 1
allow:
  # `host install` needs this rule. What it proposes is still held to the others.
  plan:
    - {verbs: [propose]}
  kube:
    - {verbs: ["*"], kind: ConfigMap, namespaces: ["${namespace}"]}
    - {verbs: ["*"], kind: Service, namespaces: ["${namespace}"]}
    - {verbs: ["*"], group: apps, kind: Deployment, namespaces: ["${namespace}"]}
    - {verbs: ["*"], group: batch, kind: Job, namespaces: ["${namespace}"]}
    - {verbs: ["*"], group: networking.k8s.io, kind: Ingress, namespaces: ["${namespace}"]}
    - {verbs: [get, list, watch], kind: Pod, namespaces: ["${namespace}"]}
powers:
  podSecurity: baseline
  images: ["registry.example.com/shop/*"]
  secrets: [registry-login, test-database]
  exposure:
    hosts: ["*.review.example.com"]
limits:
  wallTime: 10m
