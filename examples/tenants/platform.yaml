# Tenants may run the fulfillment plugin, in their own namespace, as the service account `automation`.
apiVersion: kubehost.dev/v1alpha1
kind: AutomationPolicy
metadata:
  name: virtual-machines
spec:
  namespaceSelector:
    matchLabels: {example.com/tenant: "true"}
  sources: [fulfillment]
  serviceAccountNames: [automation]
  allow:
    kube:
      - {verbs: ["*"], group: osac.openshift.io, kind: ComputeInstance, namespaces: ["${namespace}"]}
    secret:
      - {verbs: [create, metadata], namespaces: ["${namespace}"]}
  share: {concurrentRuns: 2, memory: 128Mi, requestsPerSecond: 20}
