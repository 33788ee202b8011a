# Nothing is created before the finalizer is in place.
formatVersion: 1
key: {apiVersion: example.com/v1, kind: Database, namespace: default, name: shop}
objects:
  - {apiVersion: example.com/v1, kind: Database, metadata: {namespace: default, name: shop}}
faults:
  - {call: kube.patch, name: shop, reason: Conflict}
expect:
  error: Conflict
  absent:
    - {kind: StatefulSet, metadata: {name: shop}}
