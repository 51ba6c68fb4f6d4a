properties:
  issuerURL: {type: string, pattern: '^(https?://.+)?$'}
  formerIssuerURLs: {type: array, items: {type: string, pattern: '^https?://[^,]+$'}}
  keySecret: {type: string}
  keyRotation: {$ref: '#/definitions/duration'}
  updatePolicy: {enum: [OnDelete, Recreate]}
  agent: {enum: [fiberd, fiberd-k8s]}
  tenantClaim: {type: boolean}
  apparmorUnconfined: {type: boolean}
  namespacedAudience: {type: boolean}
  policy:
    type: object
    additionalProperties: false
    properties:
      allowedNamespaces: {$ref: '#/definitions/strings'}
      privilegedNamespaces: {$ref: '#/definitions/strings'}
      allowedServiceAccounts: {$ref: '#/definitions/strings'}
      allowedImages: {$ref: '#/definitions/strings'}
      allowedAgentFlags: {$ref: '#/definitions/strings'}
      allowedNodes: {$ref: '#/definitions/strings'}
      allowedAnnotations: {$ref: '#/definitions/strings'}
  agentRole:
    type: object
    additionalProperties: false
    properties:
      install: {type: boolean}
