formatVersion: 1
name: "PLUGIN_NAME"
version: 0.1.0
description: Keeps a greeting for each labelled ConfigMap
permissions:
  kube:
    - {verbs: [watch, apply, delete], kind: ConfigMap, plural: configmaps, namespaces: ["${namespace}"]}
