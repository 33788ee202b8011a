apiVersion: v1
kind: Node
metadata:
  name: compute-1
  labels:
    nova.openstack.cloud.sap/virt-driver: kvm
    topology.kubernetes.io/zone: a
