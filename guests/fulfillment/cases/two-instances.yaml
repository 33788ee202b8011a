formatVersion: 1
input: {id: web-1, metadata: {tenants: [blue]}}
objects:
  - &instance
    apiVersion: osac.openshift.io/v1alpha1
    kind: ComputeInstance
    metadata: {name: vm-a, namespace: default, labels: &labels {osac.openshift.io/computeinstance-uuid: web-1}}
  - <<: *instance
    metadata: {name: vm-b, namespace: default, labels: *labels}
expect:
  writes: []
  error: expected at most one compute instance with identifier 'web-1' but found 2
