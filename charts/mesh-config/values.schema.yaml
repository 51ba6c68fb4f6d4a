properties:
  fallbackNamespace: {type: string, minLength: 1}
  configMapName: {type: string, minLength: 1}
  meshDomain: {type: string, minLength: 1}
  otlpEndpoint: {type: string}
  replacement:
    type: object
    additionalProperties: false
    properties:
      enabled: {type: boolean}
      namespaceInjection: {type: boolean}
      podFailurePolicy: {enum: [Ignore, Fail]}
      identityGateImage: {type: string}
  webhook:
    type: object
    additionalProperties: false
    properties:
      enabled: {type: [boolean, "null"]}
      failurePolicy: {enum: [Ignore, Fail]}
      timeoutSeconds: {type: integer, minimum: 1, maximum: 30}
      annotations: {$ref: '#/definitions/stringMap'}
  tls:
    type: object
    additionalProperties: false
    properties:
      source: {enum: [generated, secret, spire]}
      secretName: {type: string}
      caBundle: {type: string}
      spire:
        type: object
        additionalProperties: false
        properties:
          csiDriver: {type: string, minLength: 1}
          socketName: {type: string, minLength: 1}
