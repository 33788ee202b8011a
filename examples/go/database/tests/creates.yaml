formatVersion: 1
key: {apiVersion: example.com/v1, kind: Database, namespace: default, name: shop}
objects:
  - apiVersion: example.com/v1
    kind: Database
    metadata: {namespace: default, name: shop, uid: "1"}
    spec: {image: "postgres:18"}
  - apiVersion: v1
    kind: Secret
    metadata:
      namespace: default
      name: shop-credentials
      ownerReferences:
        - {apiVersion: example.com/v1, kind: Database, name: shop, uid: "1", controller: true}
    data: {password: YS9i} # a/b
expect:
  objects:
    - kind: Secret
      metadata: {name: shop-credentials}
      stringData: {url: "postgres://app:a%2Fb@shop.default.svc:5432/app"}
    - kind: Database
      metadata: {name: shop, finalizers: [example.com/data]}
      status: {conditions: [{type: Ready, status: "False", reason: Starting}]}
