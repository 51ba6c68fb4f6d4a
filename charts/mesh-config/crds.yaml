# Written by hack/generate.
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    helm.sh/resource-policy: keep
  name: meshconfigs.config.aether.io
spec:
  group: config.aether.io
  names:
    kind: MeshConfig
    listKind: MeshConfigList
    plural: meshconfigs
    shortNames:
    - mc
    singular: meshconfig
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Projected")].status
      name: Projected
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      priority: 1
      type: string
    name: v1
    schema:
      openAPIV3Schema:
        description: >-
          Proxy settings for the Aether mesh. The object named `default` is written to a
          ConfigMap in its namespace, layered over the mesh-wide one in the control plane's
          namespace. Other names have no effect.
        properties:
          spec:
            description: "Has one key, `proxy`, an object whose fields are all optional: `accessLogsEnabled` (boolean), `accessLogSuccessSampleRate` (whole percent, 0 to 100), `tracingEnabled` (boolean), `traceSampleRate` (0 to 1) and `emitStatsPod` (boolean). A field that is absent or null is inherited. Unknown keys are ignored."
            type: object
            x-kubernetes-preserve-unknown-fields: true
          status:
            default:
              observedGeneration: -1
            description: >-
              The conditions `Ready` and `Projected` say whether the ConfigMap is current,
              and if not, why.
            properties:
              observedGeneration:
                description: The generation that this status speaks of.
                type: integer
            type: object
            x-kubernetes-preserve-unknown-fields: true
        type: object
    served: true
    storage: true
    subresources:
      status: {}
