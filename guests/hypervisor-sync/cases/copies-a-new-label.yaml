formatVersion: 1
key: {apiVersion: v1, kind: Node, name: other-node}
objects:
  - apiVersion: v1
    kind: Node
    metadata:
      name: other-node
      labels: {topology.kubernetes.io/zone: test-zone, worker.garden.sapcloud.io/group: new-group}
      annotations: {nova.openstack.cloud.sap/custom-traits: test-trait}
  - apiVersion: kvm.cloud.sap/v1
    kind: Hypervisor
    metadata: {name: other-node, labels: {topology.kubernetes.io/zone: test-zone}}
    spec: {customTraits: [test-trait]}
expect:
  writes:
    - call: kube.patch
      patch: {metadata: {labels: {worker.garden.sapcloud.io/group: new-group}}, spec: null}
