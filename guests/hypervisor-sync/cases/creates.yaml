# A reconcile does not look at the virt-driver label.
formatVersion: 1
key: {apiVersion: v1, kind: Node, name: other-node}
objects:
  - apiVersion: v1
    kind: Node
    metadata:
      name: other-node
      labels: {topology.kubernetes.io/zone: test-zone}
      annotations: {nova.openstack.cloud.sap/custom-traits: test-trait}
expect:
  writes:
    - call: kube.create
      object:
        metadata: {name: other-node, labels: {topology.kubernetes.io/zone: test-zone}}
        spec: {customTraits: [test-trait], maintenance: null}
