formatVersion: 1
key: {apiVersion: v1, kind: Node, name: other-node}
objects:
  - apiVersion: v1
    kind: Node
    metadata: {name: other-node}
    status:
      conditions: [{type: Terminating, status: "True", reason: Terminating, message: Node is terminating}]
expect:
  writes:
    - {call: kube.create, object: {spec: {maintenance: termination}}}
    - call: kube.patch
      patch:
        status:
          conditions:
            - {type: Ready, status: "False", reason: Terminating}
            - {type: Terminating, status: "True", reason: Terminating}
