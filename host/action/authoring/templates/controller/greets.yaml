formatVersion: 1
key: {apiVersion: v1, kind: ConfigMap, namespace: default, name: ada}
objects:
  - apiVersion: v1
    kind: ConfigMap
    metadata: {namespace: default, name: ada, labels: {example.com/greet: "true"}}
expect:
  objects:
    - kind: ConfigMap
      metadata: {name: ada-greeting, ownerReferences: [{name: ada, controller: true}]}
      data: {message: "Hello, ada!"}
