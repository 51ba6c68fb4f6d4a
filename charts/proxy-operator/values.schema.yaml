properties:
  crossNamespace: {enum: [allow, grant]}
  trustedNamespaces: {type: array, items: {type: string, pattern: '^[a-z0-9]([-a-z0-9]*[a-z0-9])?$'}}
  githubAPIURL: {type: string, pattern: '^https?://.+$'}
  gatewayAPI: {type: boolean}
  readClusterScoped: {type: boolean}
  workers: {type: integer, minimum: 1}
  webhook:
    type: object
    additionalProperties: false
    properties:
      enabled: {type: [boolean, "null"]}
      serviceName: {type: string}
      serveV1alpha1: {type: boolean}
      secretName: {type: string}
      caBundle: {type: string, pattern: '^$|-----BEGIN CERTIFICATE-----'}
      annotations: {type: object, additionalProperties: {type: string}}
