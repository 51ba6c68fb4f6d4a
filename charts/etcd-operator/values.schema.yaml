properties:
  clusterDomain: {type: string, minLength: 1}
  allowedAnnotations: {$ref: '#/definitions/strings'}
  ambientCredentialsNamespaces: {$ref: '#/definitions/strings'}
  etcdImageRepository: {type: string, minLength: 1}
  helperImage: {type: string}
  workers: {type: integer, minimum: 1}
