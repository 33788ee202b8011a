apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: databases.example.com
spec:
  group: example.com
  scope: Namespaced
  names: {kind: Database, plural: databases}
  versions:
    - name: v1
      served: true
      storage: true
      subresources: {status: {}}
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              default: {}
              properties:
                image: {type: string, default: "postgres:18"}
                settings: {type: string, description: The name of a ConfigMap of server settings.}
            status:
              type: object
              x-kubernetes-preserve-unknown-fields: true
