apiVersion: v1
baseDomain: example.com
metadata:
  name: demo
compute:
  - name: worker
    replicas: 2
    platform: {}
controlPlane:
  name: master
  architecture: ppc64le
  replicas: 3
  platform: {}
platform:
  powervs:
    region: dal
    zone: dal10
    powervsResourceGroup: example
pullSecret: '{"auths":{"registry.example":{"auth":"bm90OnJlYWw="}}}'
