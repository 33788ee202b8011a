formatVersion: 1
name: "PLUGIN_NAME"
version: 0.1.0
description: Greets someone in a ConfigMap
input:
  type: object
  additionalProperties: false
  properties:
    name: {type: string, default: world, description: Whom to greet.}
permissions:
  kube:
    - {verbs: [apply], kind: ConfigMap, plural: configmaps, namespaces: ["${namespace}"], names: [greeting]}
