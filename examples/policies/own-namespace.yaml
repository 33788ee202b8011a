# Anything in the run's namespace but rights, and no sight of any secret.
formatVersion: 1
allow:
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
