# The values that every chart has. hack/generate merges each chart's own file of this name into it.
$schema: http://json-schema.org/draft-07/schema#
type: object
additionalProperties: false
required: [crds, image, leaderElection, log, podDisruptionBudget, serviceAccount, serviceMonitor]
definitions:
  strings: {type: array, items: {type: string}}
  stringMap: {type: object, additionalProperties: {type: string}}
  objects: {type: array, items: {type: object}}
  duration: {type: [string, integer], minimum: 0, maximum: 0, pattern: '^(0|([0-9]*\.?[0-9]+(ns|us|ms|s|m|h))+)$'}
properties:
  # An umbrella chart passes these two.
  global: {type: object}
  enabled: {type: boolean}
  # Helm has stored it among the values of version 0.1.0's releases.
  common: {type: object}
  watchNamespaces: {type: array, items: {type: string, pattern: '^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$'}}
  imageRegistry: {type: string, pattern: '^([A-Za-z0-9][-A-Za-z0-9.]*(:[0-9]+)?(/[-a-z0-9._/]*)?)?$'}
  image:
    type: object
    additionalProperties: false
    properties:
      # Without a tag or a digest. Only a registry's port comes after a colon.
      repository: {type: string, pattern: '^([^/@]+/)*[^/:@]+$'}
      tag: {type: [string, number]}
      digest: {type: string, pattern: '^(sha(256|512):[0-9a-f]+)?$'}
      pullPolicy: {enum: [Always, IfNotPresent, Never]}
  imagePullSecrets: {$ref: '#/definitions/objects'}
  fullnameOverride: {type: string}
  replicas: {type: integer, minimum: 0}
  crds:
    type: object
    additionalProperties: false
    properties:
      install: {type: boolean}
  leaderElection:
    type: object
    additionalProperties: false
    properties:
      id: {type: string}
  log:
    type: object
    additionalProperties: false
    properties:
      level: {enum: [error, warn, info, debug, trace]}
      format: {enum: [json, text]}
  adminPort: {type: integer, minimum: 1024, maximum: 65535}
  serviceMonitor:
    type: object
    additionalProperties: false
    properties:
      enabled: {type: boolean}
      interval: {type: string, pattern: '^([0-9]+(ms|s|m|h))+$'}
      labels: {$ref: '#/definitions/stringMap'}
  prometheusRule:
    type: object
    additionalProperties: false
    properties:
      enabled: {type: boolean}
      labels: {$ref: '#/definitions/stringMap'}
  podDisruptionBudget:
    type: object
    additionalProperties: false
    properties:
      enabled: {type: boolean}
  metrics:
    type: object
    additionalProperties: false
    properties:
      secure: {type: boolean}
      port: {type: integer, minimum: 1024, maximum: 65535}
      secretName: {type: string}
  tracing:
    type: object
    additionalProperties: false
    properties:
      endpoint: {type: string, pattern: '^(https?://.+)?$'}
  networkPolicy:
    type: object
    additionalProperties: false
    properties:
      enabled: {type: boolean}
      metricsFrom: {$ref: '#/definitions/objects'}
      egress: {$ref: '#/definitions/objects'}
  rbac:
    type: object
    additionalProperties: false
    properties:
      create: {type: boolean}
      aggregate: {type: boolean}
  serviceAccount:
    type: object
    additionalProperties: false
    properties:
      create: {type: boolean}
      name: {type: string}
      annotations: {$ref: '#/definitions/stringMap'}
  resources: {type: object}
  podSecurityContext: {type: object}
  securityContext: {type: object}
  commonLabels: {$ref: '#/definitions/stringMap'}
  topologySpreadConstraints: {$ref: '#/definitions/objects'}
  extraVolumes: {$ref: '#/definitions/objects'}
  extraVolumeMounts: {$ref: '#/definitions/objects'}
  podLabels: {$ref: '#/definitions/stringMap'}
  podAnnotations: {$ref: '#/definitions/stringMap'}
  nodeSelector: {$ref: '#/definitions/stringMap'}
  affinity: {type: object}
  tolerations: {$ref: '#/definitions/objects'}
  priorityClassName: {type: string}
  extraArgs: {$ref: '#/definitions/strings'}
  extraEnv: {$ref: '#/definitions/objects'}
