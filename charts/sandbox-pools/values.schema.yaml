properties:
  extensions: {type: boolean}
  upstreamProfile: {enum: [v0.5, v1.0]}
  clusterDomain: {type: string, minLength: 1}
  routerNamespace: {type: string}
  networkPolicy:
    type: object
    additionalProperties: false
    properties:
      blockedCIDRs: {type: array, items: {type: string, pattern: '^[0-9a-fA-F.:]+/[0-9]+$'}}
      allowedCIDRs: {type: array, items: {type: string, pattern: '^[0-9a-fA-F.:]+/[0-9]+$'}}
      nameServers: {type: array, maxItems: 3, items: {type: string, pattern: '^[0-9a-fA-F.:]+$'}}
      nameServerPods: {type: string, pattern: '^([^/]+/[^=]+=.*)?$'}
  privilegedNamespaces: {$ref: '#/definitions/strings'}
  allowedLabelDomains: {$ref: '#/definitions/strings'}
  claimFiles: {type: boolean}
  cacheLabelSelectors: {type: boolean}
