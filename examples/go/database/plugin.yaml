formatVersion: 1
name: database
version: 0.1.0
description: Runs a PostgreSQL server for each Database
permissions:
  kube:
    - {verbs: [get, watch, patch], group: example.com, kind: Database, plural: databases, namespaces: ["${namespace}"]}
    - verbs: [apply]
      group: example.com
      kind: Database
      plural: databases
      subresource: status
      namespaces: ["${namespace}"]
    - {verbs: [get, watch], kind: ConfigMap, plural: configmaps, namespaces: ["${namespace}"]}
    - {verbs: [watch, apply], group: apps, kind: StatefulSet, plural: statefulsets, namespaces: ["${namespace}"]}
    - {verbs: [watch, apply], kind: Service, plural: services, namespaces: ["${namespace}"]}
    - verbs: [delete]
      kind: PersistentVolumeClaim
      plural: persistentvolumeclaims
      namespaces: ["${namespace}"]
      names: ["data-*"]
    - {verbs: [create], kind: Event, plural: events, namespaces: ["${namespace}"]}
  secret:
    - {verbs: [apply], namespaces: ["${namespace}"]}
