formatVersion: 1
name: replicator
version: 0.1.0
description: Keeps a copy of each labelled ConfigMap
permissions:
  kube:
    - {verbs: [get, watch, apply], kind: ConfigMap, plural: configmaps, namespaces: ["${namespace}"]}
