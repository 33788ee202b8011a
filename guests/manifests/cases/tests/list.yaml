formatVersion: 1
files:
  web.yaml: |
    apiVersion: v1
    kind: List
    items:
      - {apiVersion: v1, kind: Namespace, metadata: {name: shop}}
      - {apiVersion: v1, kind: ConfigMap, metadata: {name: settings, namespace: shop}}
expect:
  writes:
    - {call: plan.propose, object: {kind: Namespace}}
    - {call: plan.propose, object: {kind: ConfigMap, metadata: {name: settings}}}
