formatVersion: 1
input:
  package: community-kubevirt-hyperconverged
  catalogSource: community-operators
  catalogNamespace: olm
  channel: ""
  operatorNamespace: kubevirt-hyperconverged
  targetNamespaces: []
  subscriptionConfig: {nodeSelector: {role: infra}}
expect:
  writes:
    - object: {kind: Namespace, metadata: {name: kubevirt-hyperconverged}}
    - object: {kind: OperatorGroup, spec: {targetNamespaces: null}}
    - object:
        spec:
          name: community-kubevirt-hyperconverged
          channel: stable
          source: community-operators
          sourceNamespace: olm
          config: {nodeSelector: {role: infra}}
    - object: {kind: HyperConverged, metadata: {namespace: kubevirt-hyperconverged}, spec: null}
  output: {hcoReady: ready}
