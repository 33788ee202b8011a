formatVersion: 1
name: tenant
version: 0.1.0
description: Gives a tenant a namespace, a quota and a credential
releaseName: tenant-${input.tenant}
input:
  type: object
  additionalProperties: false
  required: [tenant]
  properties:
    tenant: {type: string, description: The tenant's name.}
    cpus: {type: integer, minimum: 1, default: 4, description: The quota for CPU requests.}
permissions:
  kube:
    - {verbs: [apply], kind: Namespace, plural: namespaces, names: ["tenant-${input.tenant}"]}
    - {verbs: [apply], kind: ResourceQuota, plural: resourcequotas, namespaces: ["tenant-${input.tenant}"], names: [default]}
  secret:
    - {verbs: [apply], namespaces: ["tenant-${input.tenant}"], names: [api-token]}
