- apiVersion: apiextensions.k8s.io/v1
  kind: CustomResourceDefinition
  metadata: {name: automations.kubehost.dev}
  spec:
    group: kubehost.dev
    scope: Namespaced
    names: {kind: Automation, plural: automations}
    versions:
      - name: v1alpha1
        served: true
        storage: true
        subresources: {status: {}}
        additionalPrinterColumns:
          - {name: Plugin, type: string, jsonPath: .spec.plugin}
          - &ready {name: Ready, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].status'}
          - &reason {name: Reason, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].reason'}
          - {name: Step, type: string, jsonPath: .status.currentStep}
          - &message {name: Message, type: string, priority: 1, jsonPath: '.status.conditions[?(@.type=="Ready")].message'}
          - &age {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
        schema:
          openAPIV3Schema:
            type: object
            description: Runs a kubehost plugin as a service account of this namespace.
            required: [spec]
            properties:
              spec:
                type: object
                required: [plugin, serviceAccountName]
                properties:
                  plugin: {type: string, description: "A bundled plugin's name, or oci://REF."}
                  serviceAccountName: {type: string, description: The account that every call is made as.}
                  input:
                    type: object
                    description: The plugin's input, without its secret fields.
                    x-kubernetes-preserve-unknown-fields: true
                  secrets:
                    type: array
                    description: Secret input fields, filled from Secrets of this namespace.
                    maxItems: 64
                    items:
                      type: object
                      required: [path, name, key]
                      properties: {path: {type: string}, name: {type: string}, key: {type: string}}
                  pullSecretName: {type: string, description: A Secret of type kubernetes.io/dockerconfigjson.}
                  interval: {type: string, description: "How long after a success a task runs again, such as 1h."}
                  timeout: {type: string, description: Bounds one run.}
                  prune: {type: boolean, description: Delete the members that a successful run did not apply.}
                  forceConflicts: {type: boolean, description: Take fields from other managers.}
                  suspend: {type: boolean, description: "Stop, and do not run."}
                  deletionPolicy:
                    type: string
                    description: Whether deleting this uninstalls its release.
                    enum: [Orphan, Delete]
                    default: Orphan
              status:
                type: object
                default: {observedGeneration: -1}
                properties:
                  observedGeneration: {type: integer, format: int64}
                  conditions: &conditions
                    type: array
                    items:
                      type: object
                      required: [type, status]
                      properties:
                        type: {type: string}
                        status: {type: string}
                        reason: {type: string}
                        message: {type: string}
                        observedGeneration: {type: integer, format: int64}
                        lastTransitionTime: {type: string, format: date-time}
                  digest: {type: string, description: The SHA-256 of the component that runs.}
                  world: {type: string, description: "task or controller."}
                  policy: {type: string, description: The AutomationPolicy that it runs under.}
                  currentStep: {type: string}
                  log: {type: array, items: {type: string}, description: The last lines.}
                  outputs: {description: The output of the last run., x-kubernetes-preserve-unknown-fields: true}
                  lastRunTime: {type: string, format: date-time, description: When the last success ended.}
                  lastHandledRunAt: {type: string, description: The last value of kubehost.dev/run-at that was acted on.}
- apiVersion: apiextensions.k8s.io/v1
  kind: CustomResourceDefinition
  metadata: {name: automationpolicies.kubehost.dev}
  spec:
    group: kubehost.dev
    scope: Cluster
    names: {kind: AutomationPolicy, plural: automationpolicies}
    versions:
      - name: v1alpha1
        served: true
        storage: true
        subresources: {status: {}}
        additionalPrinterColumns: [*ready, *reason, *message, *age]
        schema:
          openAPIV3Schema:
            type: object
            description: What the Automations of some namespaces may run and do.
            required: [spec]
            properties:
              spec:
                type: object
                # The server would drop a misspelt `deny` silently. Kept, it makes the policy invalid.
                x-kubernetes-preserve-unknown-fields: true
                required: [namespaceSelector, sources, serviceAccountNames]
                properties:
                  namespaceSelector:
                    type: object
                    description: "The namespaces that it applies to; {} means all."
                    properties:
                      matchLabels: {type: object, additionalProperties: {type: string}}
                      matchExpressions:
                        type: array
                        items:
                          type: object
                          required: [key, operator]
                          properties:
                            key: {type: string}
                            operator: {type: string}
                            values: {type: array, items: {type: string}}
                  sources:
                    type: array
                    items: {type: string}
                    description: "Bundled names and oci://REPOSITORY, each perhaps ending in *."
                  serviceAccountNames: {type: array, items: {type: string}, description: "Each may end in *."}
                  keys: {type: array, items: {type: string}, description: "Public keys in PEM, one of which must sign."}
                  digests: {type: array, items: {type: string}, description: Only these components may run.}
                  allow: &open {type: object, description: As in a policy file., x-kubernetes-preserve-unknown-fields: true}
                  deny: *open
                  limits: *open
                  share:
                    type: object
                    description: What each namespace may use at once.
                    properties:
                      concurrentRuns: {type: integer, minimum: 1, maximum: 1000}
                      memory: {type: string}
                      requestsPerSecond: {type: integer, minimum: 1, maximum: 100000}
                      cpuPercent: {type: integer, minimum: 1, maximum: 100000, description: Of one processor.}
              status:
                type: object
                properties:
                  observedGeneration: {type: integer, format: int64}
                  conditions: *conditions
- apiVersion: rbac.authorization.k8s.io/v1
  kind: ClusterRole
  metadata:
    name: kubehost-tenant
    labels: {rbac.authorization.k8s.io/aggregate-to-admin: "true"}
  rules:
    - apiGroups: [kubehost.dev]
      resources: [automations]
      verbs: [get, list, watch, create, update, patch, delete, deletecollection]
