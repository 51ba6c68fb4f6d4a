properties:
  # Its kinds have no namespace.
  watchNamespaces: null
  apiserverURL: {type: string}
  serviceCIDRs: {$ref: '#/definitions/strings'}
  nodeMTU: {type: integer, minimum: 0, maximum: 65535}
  managedKubeProxy:
    type: object
    additionalProperties: false
    properties:
      enabled: {type: boolean}
      image: {type: string}
      installAccount: {type: boolean}
  webhook:
    type: object
    additionalProperties: false
    properties:
      enabled: {type: boolean}
      port: {type: integer, minimum: 1024, maximum: 65535}
      failurePolicy: {enum: [Fail, Ignore]}
      timeoutSeconds: {type: integer, minimum: 1, maximum: 30}
  standIn:
    type: object
    additionalProperties: false
    properties:
      enabled: {type: boolean}
      port: {type: integer, minimum: 1024, maximum: 65535}
  plain:
    type: object
    additionalProperties: false
    properties:
      clusterCIDRs: {$ref: '#/definitions/strings'}
      maskSizeIPv4: {type: integer, minimum: 0, maximum: 32}
      maskSizeIPv6: {type: integer, minimum: 0, maximum: 128}
      nodeRegex: {type: string}
