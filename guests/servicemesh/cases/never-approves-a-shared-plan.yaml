formatVersion: 1
input: {startingCSV: mesh.v1, installPlanApproval: Manual}
objects:
  - {apiVersion: operators.coreos.com/v1, kind: OperatorGroup, metadata: {name: global, namespace: openshift-operators}}
  - apiVersion: operators.coreos.com/v1alpha1
    kind: Subscription
    metadata: {name: mesh, namespace: openshift-operators}
    spec: {name: servicemeshoperator3, startingCSV: mesh.v1, installPlanApproval: Manual}
    status: {installPlanRef: {name: shared}}
  - apiVersion: operators.coreos.com/v1alpha1
    kind: InstallPlan
    metadata: {name: shared, namespace: openshift-operators}
    spec: {approved: false, clusterServiceVersionNames: [mesh.v1, neighbour.v2]}
    status: {phase: RequiresApproval}
expect:
  writes:
    - object: {kind: Namespace}
    - object: {kind: Namespace}
    - object: {kind: IstioCNI}
    - object: {kind: Istio}
