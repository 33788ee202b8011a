# Anything in the run's namespace but rights, and no sight of any secret.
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
    - {verbs: ["*"], group: rbac.authorization.k8s.io, kind: "*"}
  secret:
    - {verbs: [reveal]}
limits:
  memory: 128Mi
  wallTime: 10m
