formatVersion: 1
input:
  clusterID: demo
  serviceInstanceName: demo-power-iaas
  apply: true
  platform: {powervs: {region: mad}}
  controlPlane: {replicas: 1}
expect:
  writes:
    - object: {kind: Namespace}
    - object: {metadata: {name: demo-bootstrap}, spec: {serviceInstance: {name: demo-power-iaas}, systemType: s1022}}
    - object: {kind: IBMPowerVSMachine, metadata: {name: demo-master-0}}
    - object: {kind: Machine, metadata: {name: demo-bootstrap}}
    - object: {kind: Machine, metadata: {name: demo-master-0}}
