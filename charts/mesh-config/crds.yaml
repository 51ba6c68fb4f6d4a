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
            properties:
              proxy:
                description: >-
                  The proxy's settings. A field that is absent or null is inherited. Unknown keys
                  are ignored.
                nullable: true
                properties:
                  accessLogSuccessSampleRate:
                    description: The whole percentage, 0 to 100, of successful requests that are logged.
                    maximum: 100.0
                    minimum: 0.0
                    multipleOf: 1.0
                    nullable: true
                    pattern: ^(?<a_number_from_0_to_100>-?(0|[1-9][0-9]*)(\.[0-9]+)?([eE][+-]?[0-9]+)?)$
                    x-kubernetes-preserve-unknown-fields: true
                  accessLogsEnabled:
                    allOf:
                    - enum:
                      - true
                      - false
                    description: "Whether access logs are on: true or false."
                    nullable: true
                    pattern: true or false, without quotes
                    x-kubernetes-preserve-unknown-fields: true
                  access_log_success_sample_rate:
                    description: Another spelling of accessLogSuccessSampleRate. Give only one.
                    maximum: 100.0
                    minimum: 0.0
                    multipleOf: 1.0
                    nullable: true
                    pattern: ^(?<a_number_from_0_to_100>-?(0|[1-9][0-9]*)(\.[0-9]+)?([eE][+-]?[0-9]+)?)$
                    x-kubernetes-preserve-unknown-fields: true
                  access_logs_enabled:
                    allOf:
                    - enum:
                      - true
                      - false
                    description: Another spelling of accessLogsEnabled. Give only one.
                    nullable: true
                    pattern: true or false, without quotes
                    x-kubernetes-preserve-unknown-fields: true
                  emitStatsPod:
                    allOf:
                    - enum:
                      - true
                      - false
                    description: "Whether request counters have the Pod as a label: true or false."
                    nullable: true
                    pattern: true or false, without quotes
                    x-kubernetes-preserve-unknown-fields: true
                  emit_stats_pod:
                    allOf:
                    - enum:
                      - true
                      - false
                    description: Another spelling of emitStatsPod. Give only one.
                    nullable: true
                    pattern: true or false, without quotes
                    x-kubernetes-preserve-unknown-fields: true
                  traceSampleRate:
                    description: The share, 0 to 1, of requests that are traced.
                    maximum: 1.0
                    minimum: 0.0
                    nullable: true
                    pattern: ^(?<a_number_from_0_to_1>-?(0|[1-9][0-9]*)(\.[0-9]+)?([eE][+-]?[0-9]+)?)$
                    x-kubernetes-preserve-unknown-fields: true
                  trace_sample_rate:
                    description: Another spelling of traceSampleRate. Give only one.
                    maximum: 1.0
                    minimum: 0.0
                    nullable: true
                    pattern: ^(?<a_number_from_0_to_1>-?(0|[1-9][0-9]*)(\.[0-9]+)?([eE][+-]?[0-9]+)?)$
                    x-kubernetes-preserve-unknown-fields: true
                  tracingEnabled:
                    allOf:
                    - enum:
                      - true
                      - false
                    description: "Whether requests are traced: true or false."
                    nullable: true
                    pattern: true or false, without quotes
                    x-kubernetes-preserve-unknown-fields: true
                  tracing_enabled:
                    allOf:
                    - enum:
                      - true
                      - false
                    description: Another spelling of tracingEnabled. Give only one.
                    nullable: true
                    pattern: true or false, without quotes
                    x-kubernetes-preserve-unknown-fields: true
                x-kubernetes-preserve-unknown-fields: true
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
