formatVersion: 1
input:
  name: Ada
expect:
  writes:
    - call: kube.apply
      object: {kind: ConfigMap, metadata: {name: greeting}, data: {message: "Hello, Ada!"}}
  output: {greeted: Ada}
