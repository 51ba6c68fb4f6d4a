# Written by hack/generate.
---
apiVersion: v1
kind: Namespace
metadata:
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    kustomize.toolkit.fluxcd.io/prune: disabled
  name: heimdallr
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  labels:
    app.kubernetes.io/instance: proxy-operator
    app.kubernetes.io/name: proxy-operator
    app.kubernetes.io/part-of: sextet
    app.kubernetes.io/version: "0.1.0"
    sextet/controller: proxy-operator
  name: proxy-operator
  namespace: heimdallr
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      app.kubernetes.io/instance: proxy-operator
      app.kubernetes.io/name: proxy-operator
  unhealthyPodEvictionPolicy: AlwaysAllow
---
apiVersion: v1
kind: ServiceAccount
metadata:
  labels:
    app.kubernetes.io/instance: proxy-operator
    app.kubernetes.io/name: proxy-operator
    app.kubernetes.io/part-of: sextet
    app.kubernetes.io/version: "0.1.0"
    sextet/controller: proxy-operator
  name: proxy-operator
  namespace: heimdallr
---
{"apiVersion":"apiextensions.k8s.io/v1","kind":"CustomResourceDefinition","metadata":{"annotations":{"argocd.argoproj.io/sync-options":"Prune=false,Delete=false","kustomize.toolkit.fluxcd.io/prune":"disabled"},"name":"proxies.proxy.f110.dev"},"spec":{"group":"proxy.f110.dev","names":{"kind":"Proxy","plural":"proxies","singular":"proxy"},"scope":"Namespaced","versions":[{"additionalPrinterColumns":[{"jsonPath":".status.ready","name":"ready","type":"string"},{"jsonPath":".status.phase","name":"phase","type":"string"},{"jsonPath":".status.numberOfBackends","name":"backends","type":"string"},{"jsonPath":".status.conditions[?(@.type==\"Ready\")].status","name":"Reconciled","type":"string"},{"jsonPath":".status.conditions[?(@.type==\"Ready\")].reason","name":"Reason","type":"string"},{"jsonPath":".metadata.creationTimestamp","name":"age","type":"date"},{"jsonPath":".status.conditions[?(@.type==\"Ready\")].message","name":"Message","priority":1,"type":"string"}],"name":"v1alpha2","schema":{"openAPIV3Schema":{"description":"An installation of the Heimdallr identity-aware proxy. Its datastore and its generated Secrets outlive it.","properties":{"spec":{"description":"What to install.","properties":{"antiAffinity":{"description":"Prefer a different node for each Pod of a component.","type":"boolean"},"backendSelector":{"description":"The Backends to serve. None if absent.","properties":{"matchExpressions":{"description":"Requirements that must all hold.","items":{"description":"A requirement on one label.","properties":{"key":{"description":"The label.","type":"string"},"operator":{"description":"How to compare.","enum":["In","NotIn","Exists","DoesNotExist"],"type":"string"},"values":{"description":"The values, for `In` and `NotIn`.","items":{"type":"string"},"type":"array"}},"required":["key","operator"],"type":"object"},"type":"array","x-kubernetes-validations":[{"message":"give values with In and NotIn, and none with Exists and DoesNotExist","optionalOldSelf":true,"rule":"(self.all(it, (it.operator in ['In', 'NotIn']) == (has(it.values) && it.values.size() > 0))) || oldSelf.hasValue() && (self == oldSelf.value())"}]},"matchLabels":{"additionalProperties":{"pattern":"^(up to 63 letters and digits, with - _ . between them){0}([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$","type":"string"},"description":"Labels that must all be there.","type":"object"},"namespace":{"description":"Where to look. Everywhere if absent.","type":"string"}},"type":"object"},"backup":{"description":"Has no effect. Use `dataStore.etcd.backup`.","properties":{"bucket":{"description":"Has no effect.","type":"string"},"credentialRef":{"description":"Has no effect.","properties":{"key":{"description":"The entry to use.","type":"string"},"name":{"description":"Its name.","type":"string"}},"required":["name"],"type":"object"},"endpoint":{"description":"Has no effect.","type":"string"},"intervalInSeconds":{"description":"Has no effect.","format":"int64","type":"integer"},"maxBackups":{"description":"Has no effect.","format":"int64","type":"integer"},"path":{"description":"Has no effect.","type":"string"}},"type":"object"},"certificateAuthority":{"description":"The authority for client certificates and for traffic between the components. Local if absent.","properties":{"local":{"description":"An authority in the Secret `<name>-ca`.","properties":{"administratorUnit":{"description":"The organisational unit.","type":"string"},"country":{"description":"The country. `jp` if absent.","type":"string"},"name":{"description":"The common name. `Heimdallr CA` if absent.","type":"string"},"organization":{"description":"The organisation.","type":"string"}},"type":"object"},"vault":{"description":"Vault's PKI engine.","properties":{"addr":{"description":"Vault's URL.","type":"string"},"role":{"description":"The PKI role.","type":"string"},"token":{"description":"A Vault token. Whoever can read the Proxy can read it. The files that hold it are Secrets.","type":"string"}},"required":["addr","role","token"],"type":"object"}},"type":"object"},"dashboardReplicas":{"description":"How many dashboard Pods to run. 0 means 3.","format":"int64","type":"integer","x-kubernetes-validations":[{"message":"write a count of Pods, from 0","optionalOldSelf":true,"rule":"(self >= 0 && self <= 2147483647) || oldSelf.hasValue() && (self == oldSelf.value())"}]},"dataStore":{"description":"Where the installation keeps its state.","properties":{"etcd":{"description":"The EtcdCluster `<name>-datastore`, which has three members.","properties":{"antiAffinity":{"description":"Has no effect. Use the Proxy's own `antiAffinity`.","type":"boolean"},"backup":{"description":"Regular snapshots.","properties":{"intervalInSecond":{"description":"An older spelling of `intervalInSeconds`, which wins.","format":"int64","type":"integer"},"intervalInSeconds":{"description":"The time between snapshots.","format":"int64","type":"integer"},"maxBackups":{"description":"How many to keep.","format":"int64","type":"integer"},"storage":{"description":"Where to store them.","properties":{"gcs":{"description":"Google Cloud Storage.","properties":{"bucket":{"description":"The bucket.","type":"string"},"credentialSelector":{"description":"The Secret with a service account's key.","properties":{"name":{"description":"The Secret's name.","type":"string"},"namespace":{"description":"Its namespace.","type":"string"},"serviceAccountJSONKey":{"description":"The entry with the key's JSON file.","type":"string"},"serviceAccountJsonKey":{"description":"An older spelling of `serviceAccountJSONKey`, which wins.","type":"string"}},"type":"object"},"path":{"description":"The folder in it.","type":"string"}},"type":"object"},"minio":{"description":"An S3 server behind a Service.","properties":{"bucket":{"description":"The bucket, which must exist.","type":"string"},"credentialSelector":{"description":"The Secret with the access key.","properties":{"accessKeyIDKey":{"description":"The Secret's entry with the key's id.","type":"string"},"name":{"description":"The Secret's name.","type":"string"},"namespace":{"description":"Its namespace. Empty means the cluster's. In another, it needs the annotation `proxy.f110.dev/allow-from-namespaces`.","type":"string"},"secretAccessKeyKey":{"description":"The Secret's entry with the secret key.","type":"string"}},"type":"object"},"path":{"description":"The folder in the bucket. Objects are named `<path>/<cluster>_<Unix seconds>_<mark>`.","type":"string"},"secure":{"description":"Use HTTPS.","type":"boolean"},"serviceSelector":{"description":"The Service. Its first port is used.","properties":{"name":{"description":"The Service's name.","type":"string"},"namespace":{"description":"Its namespace. Empty means the cluster's. In another, it needs the annotation `proxy.f110.dev/allow-from-namespaces`.","type":"string"}},"type":"object"}},"type":"object"}},"type":"object"}},"type":"object"},"defragment":{"description":"When to defragment.","properties":{"schedule":{"description":"A cron expression. Never if absent.","type":"string"}},"type":"object"},"version":{"description":"The tag of the etcd image. If absent, a new datastore gets a maintained release, and an existing one stays on its version.","type":"string","x-kubernetes-validations":[{"message":"write a tag of the etcd image, such as v3.6.17","optionalOldSelf":true,"rule":"(self.matches('^(v[0-9]+[.][0-9]+[.][0-9]+(-[-A-Za-z0-9_.]*[A-Za-z0-9])?)?$')) || oldSelf.hasValue() && (self == oldSelf.value())"}]}},"type":"object"}},"type":"object"},"development":{"description":"Log at the level `debug`.","type":"boolean"},"domain":{"description":"The base DNS name. A Backend is served at `<name>.<layer>.<domain>`.","type":"string","x-kubernetes-validations":[{"message":"write a DNS name, such as example.com","optionalOldSelf":true,"rule":"(self.matches('(?i)^[\\\\s\\\\pZ]*([a-z0-9](-*[a-z0-9])*([.]|[\\\\s\\\\pZ]*$))+[\\\\s\\\\pZ]*$')) || oldSelf.hasValue() && (self == oldSelf.value())"}]},"httpPort":{"description":"The plain HTTP port of the Service. None if absent.","format":"int64","type":"integer","x-kubernetes-validations":[{"message":"write a port from 1 to 65535","optionalOldSelf":true,"rule":"(self >= 0 && self <= 65535) || oldSelf.hasValue() && (self == oldSelf.value())"}]},"identityProvider":{"description":"Where users log in.","properties":{"clientId":{"description":"The id of the OAuth client.","type":"string"},"clientSecretRef":{"description":"Where the client's secret is. Both the name and the key are needed.","properties":{"key":{"description":"The entry to use.","type":"string"},"name":{"description":"Its name.","type":"string"}},"required":["name"],"type":"object"},"domain":{"description":"The organisation's domain, for `okta` and `azure`.","type":"string"},"issuer":{"description":"The issuer's URL, for `custom`.","type":"string"},"provider":{"description":"`google`, `okta`, `azure` or `custom`.","type":"string"},"redirectUrl":{"description":"Where the provider sends users back to: `https://<domain>/auth/callback`.","type":"string"}},"required":["provider"],"type":"object","x-kubernetes-validations":[{"message":"give clientSecretRef the name of a Secret beside the Proxy, and a key","optionalOldSelf":true,"rule":"(self.?clientSecretRef.?name.orValue('') != '' && self.?clientSecretRef.?key.orValue('') != '') || oldSelf.hasValue() && ((has(self.clientSecretRef) && has(self.clientSecretRef.name) ? has(oldSelf.value().clientSecretRef) && has(oldSelf.value().clientSecretRef.name) && self.clientSecretRef.name == oldSelf.value().clientSecretRef.name : !(has(oldSelf.value().clientSecretRef) && has(oldSelf.value().clientSecretRef.name))) && (has(self.clientSecretRef) && has(self.clientSecretRef.key) ? has(oldSelf.value().clientSecretRef) && has(oldSelf.value().clientSecretRef.key) && self.clientSecretRef.key == oldSelf.value().clientSecretRef.key : !(has(oldSelf.value().clientSecretRef) && has(oldSelf.value().clientSecretRef.key))))"}]},"issuerRef":{"description":"The cert-manager issuer of the public certificate.","properties":{"group":{"description":"The API group of an external issuer.","type":"string"},"kind":{"description":"`Issuer`, `ClusterIssuer`, or the kind of an external issuer.","type":"string"},"name":{"description":"Its name.","type":"string"}},"required":["name"],"type":"object"},"loadBalancerIP":{"description":"An older spelling of `loadBalancerIp`, which wins.","type":"string"},"loadBalancerIp":{"description":"The address to ask the load balancer for.","type":"string"},"monitor":{"description":"Prometheus monitoring.","properties":{"labels":{"additionalProperties":{"type":"string"},"description":"Their labels.","type":"object"},"prometheusMonitoring":{"description":"Keep a ServiceMonitor and a PodMonitor, if the cluster has those kinds.","type":"boolean"}},"type":"object"},"port":{"description":"The HTTPS port of the Service. 443 if absent.","format":"int64","type":"integer","x-kubernetes-validations":[{"message":"write a port from 1 to 65535","optionalOldSelf":true,"rule":"(self >= 0 && self <= 65535) || oldSelf.hasValue() && (self == oldSelf.value())"}]},"proxyResources":{"description":"Replaces the requests and limits of the proxy's container.","properties":{"claims":{"description":"Claims lists the names of resources, defined in spec.resourceClaims, that are used by this container.\n\nThis field depends on the DynamicResourceAllocation feature gate.\n\nThis field is immutable. It can only be set for containers.","items":{"description":"ResourceClaim references one entry in PodSpec.ResourceClaims.","properties":{"name":{"description":"Name must match the name of one entry in pod.spec.resourceClaims of the Pod where this field is used. It makes that resource available inside a container.","type":"string"},"request":{"description":"Request is the name chosen for a request in the referenced claim. If empty, everything from the claim is made available, otherwise only the result of this request.","type":"string"}},"required":["name"],"type":"object"},"type":"array"},"limits":{"additionalProperties":{"description":"Quantity is a fixed-point representation of a number. It provides convenient marshaling/unmarshaling in JSON and YAML, in addition to String() and AsInt64() accessors.\n\nThe serialization format is:\n\n``` <quantity>        ::= <signedNumber><suffix>\n\n\t(Note that <suffix> may be empty, from the \"\" case in <decimalSI>.)\n\n<digit>           ::= 0 | 1 | ... | 9 <digits>          ::= <digit> | <digit><digits> <number>          ::= <digits> | <digits>.<digits> | <digits>. | .<digits> <sign>            ::= \"+\" | \"-\" <signedNumber>    ::= <number> | <sign><number> <suffix>          ::= <binarySI> | <decimalExponent> | <decimalSI> <binarySI>        ::= Ki | Mi | Gi | Ti | Pi | Ei\n\n\t(International System of units; See: http://physics.nist.gov/cuu/Units/binary.html)\n\n<decimalSI>       ::= m | \"\" | k | M | G | T | P | E\n\n\t(Note that 1024 = 1Ki but 1000 = 1k; I didn't choose the capitalization.)\n\n<decimalExponent> ::= \"e\" <signedNumber> | \"E\" <signedNumber> ```\n\nNo matter which of the three exponent forms is used, no quantity may represent a number greater than 2^63-1 in magnitude, nor may it have more than 3 decimal places. Numbers larger or more precise will be capped or rounded up. (E.g.: 0.1m will rounded up to 1m.) This may be extended in the future if we require larger or smaller quantities.\n\nWhen a Quantity is parsed from a string, it will remember the type of suffix it had, and will use the same type again when it is serialized.\n\nBefore serializing, Quantity will be put in \"canonical form\". This means that Exponent/suffix will be adjusted up or down (with a corresponding increase or decrease in Mantissa) such that:\n\n- No precision is lost - No fractional digits will be emitted - The exponent (or suffix) is as large as possible.\n\nThe sign will be omitted unless the number is negative.\n\nExamples:\n\n- 1.5 will be serialized as \"1500m\" - 1.5Gi will be serialized as \"1536Mi\"\n\nNote that the quantity will NEVER be internally represented by a floating point number. That is the whole point of this exercise.\n\nNon-canonical values will still parse as long as they are well formed, but will be re-emitted in their canonical form. (So always use canonical form, or don't diff.)\n\nThis format is intended to make it difficult to use these numbers without writing some sort of special handling code in the hopes that that will cause implementors to also use a fixed point implementation.","x-kubernetes-int-or-string":true},"description":"Limits describes the maximum amount of compute resources allowed. More info: https://kubernetes.io/docs/concepts/configuration/manage-resources-containers/","type":"object"},"requests":{"additionalProperties":{"description":"Quantity is a fixed-point representation of a number. It provides convenient marshaling/unmarshaling in JSON and YAML, in addition to String() and AsInt64() accessors.\n\nThe serialization format is:\n\n``` <quantity>        ::= <signedNumber><suffix>\n\n\t(Note that <suffix> may be empty, from the \"\" case in <decimalSI>.)\n\n<digit>           ::= 0 | 1 | ... | 9 <digits>          ::= <digit> | <digit><digits> <number>          ::= <digits> | <digits>.<digits> | <digits>. | .<digits> <sign>            ::= \"+\" | \"-\" <signedNumber>    ::= <number> | <sign><number> <suffix>          ::= <binarySI> | <decimalExponent> | <decimalSI> <binarySI>        ::= Ki | Mi | Gi | Ti | Pi | Ei\n\n\t(International System of units; See: http://physics.nist.gov/cuu/Units/binary.html)\n\n<decimalSI>       ::= m | \"\" | k | M | G | T | P | E\n\n\t(Note that 1024 = 1Ki but 1000 = 1k; I didn't choose the capitalization.)\n\n<decimalExponent> ::= \"e\" <signedNumber> | \"E\" <signedNumber> ```\n\nNo matter which of the three exponent forms is used, no quantity may represent a number greater than 2^63-1 in magnitude, nor may it have more than 3 decimal places. Numbers larger or more precise will be capped or rounded up. (E.g.: 0.1m will rounded up to 1m.) This may be extended in the future if we require larger or smaller quantities.\n\nWhen a Quantity is parsed from a string, it will remember the type of suffix it had, and will use the same type again when it is serialized.\n\nBefore serializing, Quantity will be put in \"canonical form\". This means that Exponent/suffix will be adjusted up or down (with a corresponding increase or decrease in Mantissa) such that:\n\n- No precision is lost - No fractional digits will be emitted - The exponent (or suffix) is as large as possible.\n\nThe sign will be omitted unless the number is negative.\n\nExamples:\n\n- 1.5 will be serialized as \"1500m\" - 1.5Gi will be serialized as \"1536Mi\"\n\nNote that the quantity will NEVER be internally represented by a floating point number. That is the whole point of this exercise.\n\nNon-canonical values will still parse as long as they are well formed, but will be re-emitted in their canonical form. (So always use canonical form, or don't diff.)\n\nThis format is intended to make it difficult to use these numbers without writing some sort of special handling code in the hopes that that will cause implementors to also use a fixed point implementation.","x-kubernetes-int-or-string":true},"description":"Requests describes the minimum amount of compute resources required. If Requests is omitted for a container, it defaults to Limits if that is explicitly specified, otherwise to an implementation-defined value. Requests cannot exceed Limits. More info: https://kubernetes.io/docs/concepts/configuration/manage-resources-containers/","type":"object"}},"type":"object"},"replicas":{"description":"How many proxy Pods to run. 0 means none.","format":"int64","type":"integer","x-kubernetes-validations":[{"message":"write a count of Pods, from 0","optionalOldSelf":true,"rule":"(self >= 0 && self <= 2147483647) || oldSelf.hasValue() && (self == oldSelf.value())"}]},"roleSelector":{"description":"The Roles to offer. None if absent.","properties":{"matchExpressions":{"description":"Requirements that must all hold.","items":{"description":"A requirement on one label.","properties":{"key":{"description":"The label.","type":"string"},"operator":{"description":"How to compare.","enum":["In","NotIn","Exists","DoesNotExist"],"type":"string"},"values":{"description":"The values, for `In` and `NotIn`.","items":{"type":"string"},"type":"array"}},"required":["key","operator"],"type":"object"},"type":"array","x-kubernetes-validations":[{"message":"give values with In and NotIn, and none with Exists and DoesNotExist","optionalOldSelf":true,"rule":"(self.all(it, (it.operator in ['In', 'NotIn']) == (has(it.values) && it.values.size() > 0))) || oldSelf.hasValue() && (self == oldSelf.value())"}]},"matchLabels":{"additionalProperties":{"pattern":"^(up to 63 letters and digits, with - _ . between them){0}([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$","type":"string"},"description":"Labels that must all be there.","type":"object"},"namespace":{"description":"Where to look. Everywhere if absent.","type":"string"}},"type":"object"},"rootUsers":{"description":"The e-mail addresses of those who administer the installation without a role.","items":{"type":"string"},"type":"array"},"rpcPermissionSelector":{"description":"The RpcPermissions to offer. None if absent.","properties":{"matchExpressions":{"description":"Requirements that must all hold.","items":{"description":"A requirement on one label.","properties":{"key":{"description":"The label.","type":"string"},"operator":{"description":"How to compare.","enum":["In","NotIn","Exists","DoesNotExist"],"type":"string"},"values":{"description":"The values, for `In` and `NotIn`.","items":{"type":"string"},"type":"array"}},"required":["key","operator"],"type":"object"},"type":"array","x-kubernetes-validations":[{"message":"give values with In and NotIn, and none with Exists and DoesNotExist","optionalOldSelf":true,"rule":"(self.all(it, (it.operator in ['In', 'NotIn']) == (has(it.values) && it.values.size() > 0))) || oldSelf.hasValue() && (self == oldSelf.value())"}]},"matchLabels":{"additionalProperties":{"pattern":"^(up to 63 letters and digits, with - _ . between them){0}([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$","type":"string"},"description":"Labels that must all be there.","type":"object"},"namespace":{"description":"Where to look. Everywhere if absent.","type":"string"}},"type":"object"},"rpcReplicas":{"description":"How many rpcserver Pods to run. 0 means 2.","format":"int64","type":"integer","x-kubernetes-validations":[{"message":"write a count of Pods, from 0","optionalOldSelf":true,"rule":"(self >= 0 && self <= 2147483647) || oldSelf.hasValue() && (self == oldSelf.value())"}]},"rpcServerResources":{"description":"Replaces the requests and limits of the rpcserver's container.","properties":{"claims":{"description":"Claims lists the names of resources, defined in spec.resourceClaims, that are used by this container.\n\nThis field depends on the DynamicResourceAllocation feature gate.\n\nThis field is immutable. It can only be set for containers.","items":{"description":"ResourceClaim references one entry in PodSpec.ResourceClaims.","properties":{"name":{"description":"Name must match the name of one entry in pod.spec.resourceClaims of the Pod where this field is used. It makes that resource available inside a container.","type":"string"},"request":{"description":"Request is the name chosen for a request in the referenced claim. If empty, everything from the claim is made available, otherwise only the result of this request.","type":"string"}},"required":["name"],"type":"object"},"type":"array"},"limits":{"additionalProperties":{"description":"Quantity is a fixed-point representation of a number. It provides convenient marshaling/unmarshaling in JSON and YAML, in addition to String() and AsInt64() accessors.\n\nThe serialization format is:\n\n``` <quantity>        ::= <signedNumber><suffix>\n\n\t(Note that <suffix> may be empty, from the \"\" case in <decimalSI>.)\n\n<digit>           ::= 0 | 1 | ... | 9 <digits>          ::= <digit> | <digit><digits> <number>          ::= <digits> | <digits>.<digits> | <digits>. | .<digits> <sign>            ::= \"+\" | \"-\" <signedNumber>    ::= <number> | <sign><number> <suffix>          ::= <binarySI> | <decimalExponent> | <decimalSI> <binarySI>        ::= Ki | Mi | Gi | Ti | Pi | Ei\n\n\t(International System of units; See: http://physics.nist.gov/cuu/Units/binary.html)\n\n<decimalSI>       ::= m | \"\" | k | M | G | T | P | E\n\n\t(Note that 1024 = 1Ki but 1000 = 1k; I didn't choose the capitalization.)\n\n<decimalExponent> ::= \"e\" <signedNumber> | \"E\" <signedNumber> ```\n\nNo matter which of the three exponent forms is used, no quantity may represent a number greater than 2^63-1 in magnitude, nor may it have more than 3 decimal places. Numbers larger or more precise will be capped or rounded up. (E.g.: 0.1m will rounded up to 1m.) This may be extended in the future if we require larger or smaller quantities.\n\nWhen a Quantity is parsed from a string, it will remember the type of suffix it had, and will use the same type again when it is serialized.\n\nBefore serializing, Quantity will be put in \"canonical form\". This means that Exponent/suffix will be adjusted up or down (with a corresponding increase or decrease in Mantissa) such that:\n\n- No precision is lost - No fractional digits will be emitted - The exponent (or suffix) is as large as possible.\n\nThe sign will be omitted unless the number is negative.\n\nExamples:\n\n- 1.5 will be serialized as \"1500m\" - 1.5Gi will be serialized as \"1536Mi\"\n\nNote that the quantity will NEVER be internally represented by a floating point number. That is the whole point of this exercise.\n\nNon-canonical values will still parse as long as they are well formed, but will be re-emitted in their canonical form. (So always use canonical form, or don't diff.)\n\nThis format is intended to make it difficult to use these numbers without writing some sort of special handling code in the hopes that that will cause implementors to also use a fixed point implementation.","x-kubernetes-int-or-string":true},"description":"Limits describes the maximum amount of compute resources allowed. More info: https://kubernetes.io/docs/concepts/configuration/manage-resources-containers/","type":"object"},"requests":{"additionalProperties":{"description":"Quantity is a fixed-point representation of a number. It provides convenient marshaling/unmarshaling in JSON and YAML, in addition to String() and AsInt64() accessors.\n\nThe serialization format is:\n\n``` <quantity>        ::= <signedNumber><suffix>\n\n\t(Note that <suffix> may be empty, from the \"\" case in <decimalSI>.)\n\n<digit>           ::= 0 | 1 | ... | 9 <digits>          ::= <digit> | <digit><digits> <number>          ::= <digits> | <digits>.<digits> | <digits>. | .<digits> <sign>            ::= \"+\" | \"-\" <signedNumber>    ::= <number> | <sign><number> <suffix>          ::= <binarySI> | <decimalExponent> | <decimalSI> <binarySI>        ::= Ki | Mi | Gi | Ti | Pi | Ei\n\n\t(International System of units; See: http://physics.nist.gov/cuu/Units/binary.html)\n\n<decimalSI>       ::= m | \"\" | k | M | G | T | P | E\n\n\t(Note that 1024 = 1Ki but 1000 = 1k; I didn't choose the capitalization.)\n\n<decimalExponent> ::= \"e\" <signedNumber> | \"E\" <signedNumber> ```\n\nNo matter which of the three exponent forms is used, no quantity may represent a number greater than 2^63-1 in magnitude, nor may it have more than 3 decimal places. Numbers larger or more precise will be capped or rounded up. (E.g.: 0.1m will rounded up to 1m.) This may be extended in the future if we require larger or smaller quantities.\n\nWhen a Quantity is parsed from a string, it will remember the type of suffix it had, and will use the same type again when it is serialized.\n\nBefore serializing, Quantity will be put in \"canonical form\". This means that Exponent/suffix will be adjusted up or down (with a corresponding increase or decrease in Mantissa) such that:\n\n- No precision is lost - No fractional digits will be emitted - The exponent (or suffix) is as large as possible.\n\nThe sign will be omitted unless the number is negative.\n\nExamples:\n\n- 1.5 will be serialized as \"1500m\" - 1.5Gi will be serialized as \"1536Mi\"\n\nNote that the quantity will NEVER be internally represented by a floating point number. That is the whole point of this exercise.\n\nNon-canonical values will still parse as long as they are well formed, but will be re-emitted in their canonical form. (So always use canonical form, or don't diff.)\n\nThis format is intended to make it difficult to use these numbers without writing some sort of special handling code in the hopes that that will cause implementors to also use a fixed point implementation.","x-kubernetes-int-or-string":true},"description":"Requests describes the minimum amount of compute resources required. If Requests is omitted for a container, it defaults to Limits if that is explicitly specified, otherwise to an implementation-defined value. Requests cannot exceed Limits. More info: https://kubernetes.io/docs/concepts/configuration/manage-resources-containers/","type":"object"}},"type":"object"},"session":{"description":"Where login sessions are kept.","properties":{"keySecretRef":{"description":"Names the Secret with the cookie keys, unless the type is `secure_cookie`. The key is not used.","properties":{"key":{"description":"The entry to use.","type":"string"},"name":{"description":"Its name.","type":"string"}},"required":["name"],"type":"object"},"servers":{"description":"The servers, as `host:port`, for `memcached`.","items":{"type":"string"},"type":"array"},"type":{"description":"`secure_cookie` or `memcached`.","type":"string"}},"required":["type"],"type":"object","x-kubernetes-validations":[{"message":"set type to secure_cookie, or name a Secret in keySecretRef","optionalOldSelf":true,"rule":"(self.type == 'secure_cookie' || self.?keySecretRef.?name.orValue('') != '') || oldSelf.hasValue() && ((has(self.type) ? has(oldSelf.value().type) && self.type == oldSelf.value().type : !(has(oldSelf.value().type))) && (has(self.keySecretRef) && has(self.keySecretRef.name) ? has(oldSelf.value().keySecretRef) && has(oldSelf.value().keySecretRef.name) && self.keySecretRef.name == oldSelf.value().keySecretRef.name : !(has(oldSelf.value().keySecretRef) && has(oldSelf.value().keySecretRef.name))))"}]},"version":{"description":"The tag of the three images. `latest` if absent.","type":"string","x-kubernetes-validations":[{"message":"write a tag of Heimdallr's images, such as v0.15.0","optionalOldSelf":true,"rule":"(self.matches('^([A-Za-z0-9_][-A-Za-z0-9_.]{0,127}(@[a-z0-9]+:[0-9a-f]{32,})?)?$')) || oldSelf.hasValue() && (self == oldSelf.value())"}]}},"required":["domain","identityProvider","issuerRef","replicas","rootUsers","session"],"type":"object","x-kubernetes-validations":[{"message":"set identityProvider.provider to one of google, okta, azure, custom","optionalOldSelf":true,"rule":"(self.identityProvider.provider in [\"google\", \"okta\", \"azure\", \"custom\"] || !(!has(self.version) || self.version.matches('^(latest|v?0[.]([0-9]|1[0-6])([-.].*)?)?(@.*)?$'))) || oldSelf.hasValue() && ((has(self.identityProvider) && has(self.identityProvider.provider) ? has(oldSelf.value().identityProvider) && has(oldSelf.value().identityProvider.provider) && self.identityProvider.provider == oldSelf.value().identityProvider.provider : !(has(oldSelf.value().identityProvider) && has(oldSelf.value().identityProvider.provider))) && (has(self.version) ? has(oldSelf.value().version) && self.version == oldSelf.value().version : !(has(oldSelf.value().version))))"},{"message":"set session.type to one of secure_cookie, memcached","optionalOldSelf":true,"rule":"(self.session.type in [\"secure_cookie\", \"memcached\"] || !(!has(self.version) || self.version.matches('^(latest|v?0[.]([0-9]|1[0-6])([-.].*)?)?(@.*)?$'))) || oldSelf.hasValue() && ((has(self.session) && has(self.session.type) ? has(oldSelf.value().session) && has(oldSelf.value().session.type) && self.session.type == oldSelf.value().session.type : !(has(oldSelf.value().session) && has(oldSelf.value().session.type))) && (has(self.version) ? has(oldSelf.value().version) && self.version == oldSelf.value().version : !(has(oldSelf.value().version))))"}]},"status":{"default":{"observedGeneration":-1,"ready":false},"description":"What was last seen of it.","properties":{"caSecretName":{"description":"The Secret with the internal authority. Once named here, a Secret is never generated again.","type":"string"},"conditions":{"description":"`Ready`, whose reason says what is awaited or wrong; `Reconciling`, `Stalled` or `Paused` while they are true; and `ResolvedRefs`, which is false while a reference or a host is refused.","items":{"properties":{"lastTransitionTime":{"format":"date-time","type":"string"},"message":{"type":"string"},"observedGeneration":{"format":"int64","type":"integer"},"reason":{"type":"string"},"status":{"enum":["True","False","Unknown"],"type":"string"},"type":{"type":"string"}},"required":["lastTransitionTime","message","reason","status","type"],"type":"object"},"type":"array"},"cookieSecretName":{"description":"The Secret with the keys of session cookies.","type":"string"},"githubWebhookSecretName":{"description":"The Secret that GitHub signs its deliveries with.","type":"string"},"internalTokenSecretName":{"description":"The Secret with the token that the components show each other.","type":"string"},"numberOfBackends":{"description":"How many Backends are selected, the dashboard's included.","format":"int64","type":"integer"},"numberOfRoles":{"description":"How many Roles are selected, the default one included.","format":"int64","type":"integer"},"numberOfRpcPermissions":{"description":"How many RpcPermissions are selected, the default one included.","format":"int64","type":"integer"},"observedGeneration":{"description":"The generation that this status speaks of.","format":"int64","type":"integer"},"phase":{"description":"`Creating`, `Running` or `Error`.","type":"string"},"ready":{"description":"Whether all three Deployments have their replicas ready, of whatever version.","type":"boolean"},"signingPrivateKeySecretName":{"description":"The Secret with the key that signs identity tokens.","type":"string"}},"required":["ready"],"type":"object"}},"title":"Proxy","type":"object","x-kubernetes-validations":[{"message":"choose a name of at most 43 characters and without a dot, so that those of its Services are valid","optionalOldSelf":true,"rule":"(self.metadata.name.size() <= 43 && !self.metadata.name.contains('.')) || oldSelf.hasValue() && ((has(self.metadata) && has(self.metadata.name) ? has(oldSelf.value().metadata) && has(oldSelf.value().metadata.name) && self.metadata.name == oldSelf.value().metadata.name : !(has(oldSelf.value().metadata) && has(oldSelf.value().metadata.name))))"}]}},"served":true,"storage":true,"subresources":{"status":{}}}]}}
---
{"apiVersion":"apiextensions.k8s.io/v1","kind":"CustomResourceDefinition","metadata":{"annotations":{"argocd.argoproj.io/sync-options":"Prune=false,Delete=false","kustomize.toolkit.fluxcd.io/prune":"disabled"},"name":"backends.proxy.f110.dev"},"spec":{"group":"proxy.f110.dev","names":{"kind":"Backend","plural":"backends","singular":"backend"},"scope":"Namespaced","versions":[{"additionalPrinterColumns":[{"jsonPath":".status.conditions[?(@.type==\"Ready\")].status","name":"Ready","type":"string"},{"jsonPath":".status.conditions[?(@.type==\"Ready\")].reason","name":"Reason","type":"string"},{"jsonPath":".metadata.creationTimestamp","name":"Age","type":"date"},{"jsonPath":".status.conditions[?(@.type==\"Ready\")].message","name":"Message","priority":1,"type":"string"}],"name":"v1alpha2","schema":{"openAPIV3Schema":{"description":"An HTTP or TCP service behind each Proxy that selects it.","properties":{"spec":{"description":"Where it is served, where it leads, and what can be granted on it.","properties":{"allowHttp":{"description":"Serve it over plain HTTP too.","type":"boolean"},"allowPreflight":{"description":"Let CORS preflight requests through without a login. Needs Heimdallr 0.16.","type":"boolean"},"allowRootUser":{"description":"Let the Proxy's root users in without a role.","type":"boolean"},"disableAuthn":{"description":"Let everyone in, without a login: to the permissions' locations, or without permissions to all.","type":"boolean"},"fqdn":{"description":"The whole host name, instead.","type":"string","x-kubernetes-validations":[{"message":"write a DNS name without a wildcard, such as wiki.example.com","optionalOldSelf":true,"rule":"(self == '' || self.matches('(?i)^[\\\\s\\\\pZ]*([a-z0-9](-*[a-z0-9])*([.]|[\\\\s\\\\pZ]*$))+[\\\\s\\\\pZ]*$')) || oldSelf.hasValue() && (self == oldSelf.value())"}]},"http":{"description":"Where HTTP requests go, by path.","items":{"description":"Where the requests under one path go.","properties":{"agent":{"description":"Reach it through a connector that dials in.","type":"boolean"},"insecure":{"description":"Do not check the upstream's certificate.","type":"boolean"},"path":{"description":"The prefix, which starts with a slash and has no two in a row. It is cut off: under `/api`, `/api/users` arrives as `/users`.","pattern":"^/?([^/]+/?)*$","type":"string"},"serviceSelector":{"description":"A Service.","properties":{"matchExpressions":{"description":"Requirements that must all hold.","items":{"description":"A requirement on one label.","properties":{"key":{"description":"The label.","type":"string"},"operator":{"description":"How to compare.","enum":["In","NotIn","Exists","DoesNotExist"],"type":"string"},"values":{"description":"The values, for `In` and `NotIn`.","items":{"type":"string"},"type":"array"}},"required":["key","operator"],"type":"object"},"type":"array"},"matchLabels":{"additionalProperties":{"type":"string"},"description":"Labels that must all be there.","type":"object"},"name":{"description":"The Service's name. It wins over the labels, which must match exactly one Service.","type":"string"},"namespace":{"description":"Where to look. The Backend's namespace if absent.","type":"string"},"port":{"description":"The port's name, or else its number.","type":"string"},"scheme":{"description":"`http` or `https`. If absent, it follows from the port's name or `appProtocol`.","type":"string"}},"type":"object"},"upstream":{"description":"A URL. It wins over the selector.","type":"string"}},"required":["path"],"type":"object"},"type":"array","x-kubernetes-validations":[{"message":"start each path with a slash, as in /api","optionalOldSelf":true,"rule":"(self.all(it, it.path.startsWith('/'))) || oldSelf.hasValue() && (self == oldSelf.value())"}]},"layer":{"description":"Goes between the name and the Proxy's domain: `<name>.<layer>.<domain>`.","type":"string","x-kubernetes-validations":[{"message":"write a part of a DNS name, such as tools","optionalOldSelf":true,"rule":"(self == '' || self.matches('(?i)^[\\\\s\\\\pZ]*([a-z0-9](-*[a-z0-9])*([.]|[\\\\s\\\\pZ]*$))+[\\\\s\\\\pZ]*$')) || oldSelf.hasValue() && (self == oldSelf.value())"}]},"maxSessionDuration":{"description":"How old a login may be, such as `90m`.","type":"string","x-kubernetes-validations":[{"message":"write a duration in h, m or s, such as 90m","optionalOldSelf":true,"rule":"(self.matches('^([+]?(0|(([0-9]+[.]?[0-9]*|[.][0-9]+)(ns|us|µs|μs|ms|s|m|h))+))?$')) || oldSelf.hasValue() && (self == oldSelf.value())"}]},"permissions":{"description":"What a RoleBinding can grant.","items":{"description":"A set of requests that a RoleBinding can grant.","properties":{"locations":{"description":"The requests.","items":{"description":"Path prefixes by whole segments, by method. They may hold `{name}`, `{name:regex}` and a final `/*`. Before Heimdallr 0.16, a final `{$}` matches that path alone.","properties":{"any":{"description":"A path prefix for every method.","type":"string"},"connect":{"description":"A path prefix for CONNECT.","type":"string"},"delete":{"description":"A path prefix for DELETE.","type":"string"},"get":{"description":"A path prefix for GET.","type":"string"},"head":{"description":"A path prefix for HEAD.","type":"string"},"options":{"description":"A path prefix for OPTIONS.","type":"string"},"patch":{"description":"A path prefix for PATCH.","type":"string"},"post":{"description":"A path prefix for POST.","type":"string"},"put":{"description":"A path prefix for PUT.","type":"string"},"trace":{"description":"A path prefix for TRACE.","type":"string"}},"type":"object"},"type":"array"},"name":{"description":"What RoleBindings call it.","type":"string"},"webhook":{"description":"`github` or `slack`: lets that service's signed deliveries in without a login.","type":"string"},"webhookConfiguration":{"description":"Hooks to register with the sender.","properties":{"github":{"description":"Repository hooks, if `webhook` is `github`.","properties":{"appIdKey":{"description":"The entry with the App's id.","type":"string"},"contentType":{"description":"`json` or `form`.","type":"string"},"credentialSecretName":{"description":"The Secret with the App's credentials.","type":"string"},"credentialSecretNamespace":{"description":"Its namespace. The Backend's if absent.","type":"string"},"events":{"description":"The events to deliver. GitHub takes none to mean `push`.","items":{"type":"string"},"type":"array"},"installationIdKey":{"description":"The entry with the installation's id.","type":"string"},"path":{"description":"The path to deliver to.","type":"string"},"privateKeyKey":{"description":"The entry with the App's private key, in PEM.","type":"string"},"repositories":{"description":"Each as `owner/repo`.","items":{"type":"string"},"type":"array"}},"required":["events","repositories"],"type":"object"}},"type":"object"}},"type":"object"},"type":"array"},"socket":{"description":"Where a TCP tunnel goes.","properties":{"agent":{"description":"Reach it through a connector that dials in.","type":"boolean"},"serviceSelector":{"description":"A Service. It wins over the upstream.","properties":{"matchExpressions":{"description":"Requirements that must all hold.","items":{"description":"A requirement on one label.","properties":{"key":{"description":"The label.","type":"string"},"operator":{"description":"How to compare.","enum":["In","NotIn","Exists","DoesNotExist"],"type":"string"},"values":{"description":"The values, for `In` and `NotIn`.","items":{"type":"string"},"type":"array"}},"required":["key","operator"],"type":"object"},"type":"array"},"matchLabels":{"additionalProperties":{"type":"string"},"description":"Labels that must all be there.","type":"object"},"name":{"description":"The Service's name. It wins over the labels, which must match exactly one Service.","type":"string"},"namespace":{"description":"Where to look. The Backend's namespace if absent.","type":"string"},"port":{"description":"The port's name, or else its number.","type":"string"},"scheme":{"description":"`http` or `https`. If absent, it follows from the port's name or `appProtocol`.","type":"string"}},"type":"object"},"timeout":{"description":"How long a tunnel may last, such as `1h`.","type":"string","x-kubernetes-validations":[{"message":"write a duration in h, m or s, such as 90m","optionalOldSelf":true,"rule":"(self.matches('^([+]?(0|(([0-9]+[.]?[0-9]*|[.][0-9]+)(ns|us|µs|μs|ms|s|m|h))+))?$')) || oldSelf.hasValue() && (self == oldSelf.value())"}]},"upstream":{"description":"A URL such as `tcp://host:22`.","type":"string"}},"type":"object"}},"type":"object"},"status":{"default":{"observedGeneration":-1},"description":"Who serves it.","properties":{"conditions":{"description":"`Ready`; `Reconciling`, `Stalled` or `Paused` while they are true; `Accepted`, which is false if any part is left out; and with hooks `WebhooksReady`.","items":{"properties":{"lastTransitionTime":{"format":"date-time","type":"string"},"message":{"type":"string"},"observedGeneration":{"format":"int64","type":"integer"},"reason":{"type":"string"},"status":{"enum":["True","False","Unknown"],"type":"string"},"type":{"type":"string"}},"required":["lastTransitionTime","message","reason","status","type"],"type":"object"},"type":"array"},"deployedBy":{"description":"The Proxies that serve it.","items":{"description":"A Proxy that serves a Backend.","properties":{"name":{"description":"The Proxy's name.","type":"string"},"namespace":{"description":"Its namespace.","type":"string"},"url":{"description":"Where it serves the Backend.","type":"string"}},"type":"object"},"type":"array"},"observedGeneration":{"description":"The generation that this status speaks of.","format":"int64","type":"integer"},"webhookConfiguration":{"description":"Its hooks on GitHub.","items":{"description":"A hook on GitHub.","properties":{"id":{"description":"GitHub's id for it.","format":"int64","type":"integer"},"repository":{"description":"Its repository, as `owner/repo`.","type":"string"},"updateTime":{"description":"When it was last written.","type":"string"}},"required":["id"],"type":"object"},"type":"array"}},"type":"object"}},"title":"Backend","type":"object"}},"served":true,"storage":true,"subresources":{"status":{}}}]}}
---
{"apiVersion":"apiextensions.k8s.io/v1","kind":"CustomResourceDefinition","metadata":{"annotations":{"argocd.argoproj.io/sync-options":"Prune=false,Delete=false","kustomize.toolkit.fluxcd.io/prune":"disabled"},"name":"roles.proxy.f110.dev"},"spec":{"group":"proxy.f110.dev","names":{"kind":"Role","plural":"roles","singular":"role"},"scope":"Namespaced","versions":[{"additionalPrinterColumns":[{"jsonPath":".status.conditions[?(@.type==\"Ready\")].status","name":"Ready","type":"string"},{"jsonPath":".status.conditions[?(@.type==\"Ready\")].reason","name":"Reason","type":"string"},{"jsonPath":".metadata.creationTimestamp","name":"Age","type":"date"},{"jsonPath":".status.conditions[?(@.type==\"Ready\")].message","name":"Message","priority":1,"type":"string"}],"name":"v1alpha2","schema":{"openAPIV3Schema":{"description":"A role that users can be given in Heimdallr's dashboard. RoleBindings say what it reaches.","properties":{"spec":{"description":"How it is shown.","properties":{"allowDashboard":{"description":"Binds it to a Backend called `dashboard` beside it, or to the Proxy's own dashboard if the Proxy is annotated `proxy.f110.dev/bind-dashboard: \"true\"`.","type":"boolean"},"description":{"description":"What it is for.","type":"string"},"title":{"description":"A short name for people.","type":"string"}},"type":"object"},"status":{"default":{"backends":[],"observedGeneration":-1},"description":"What it is bound to.","properties":{"backends":{"description":"Every subject of its bindings, found or not, as `namespace/name/permission`.","items":{"type":"string"},"type":"array"},"conditions":{"description":"`Ready`; and `Reconciling`, `Stalled` or `Paused` while they are true.","items":{"properties":{"lastTransitionTime":{"format":"date-time","type":"string"},"message":{"type":"string"},"observedGeneration":{"format":"int64","type":"integer"},"reason":{"type":"string"},"status":{"enum":["True","False","Unknown"],"type":"string"},"type":{"type":"string"}},"required":["lastTransitionTime","message","reason","status","type"],"type":"object"},"type":"array"},"observedGeneration":{"description":"The generation that this status speaks of.","format":"int64","type":"integer"}},"required":["backends"],"type":"object"}},"title":"Role","type":"object"}},"served":true,"storage":true,"subresources":{"status":{}}}]}}
---
{"apiVersion":"apiextensions.k8s.io/v1","kind":"CustomResourceDefinition","metadata":{"annotations":{"argocd.argoproj.io/sync-options":"Prune=false,Delete=false","kustomize.toolkit.fluxcd.io/prune":"disabled"},"name":"rolebindings.proxy.f110.dev"},"spec":{"group":"proxy.f110.dev","names":{"kind":"RoleBinding","plural":"rolebindings","singular":"rolebinding"},"scope":"Namespaced","versions":[{"name":"v1alpha2","schema":{"openAPIV3Schema":{"description":"Lets the holders of a Role reach Backends and call RPCs.","properties":{"roleRef":{"description":"The Role.","properties":{"name":{"description":"Its name.","type":"string"},"namespace":{"description":"Its namespace.","type":"string"}},"required":["name","namespace"],"type":"object"},"subjects":{"description":"What the Role may reach, not who holds it.","items":{"description":"Something that a Role may reach.","properties":{"kind":{"description":"`Backend` or `RpcPermission`.","type":"string"},"name":{"description":"Its name.","type":"string"},"namespace":{"description":"A Backend's namespace. The Role's if absent.","type":"string"},"permission":{"description":"Which of a Backend's permissions to grant.","type":"string"}},"required":["kind","name"],"type":"object"},"type":"array","x-kubernetes-validations":[{"message":"give each subject the kind Backend or RpcPermission; users get their Roles in Heimdallr's dashboard","optionalOldSelf":true,"rule":"(self.all(it, it.kind in ['Backend', 'RpcPermission'])) || oldSelf.hasValue() && (self == oldSelf.value())"},{"message":"list at most 5000 subjects, and put the rest into another object","optionalOldSelf":true,"rule":"(self.size() <= 5000) || oldSelf.hasValue() && (self == oldSelf.value())"}]}},"title":"RoleBinding","type":"object"}},"served":true,"storage":true}]}}
---
{"apiVersion":"apiextensions.k8s.io/v1","kind":"CustomResourceDefinition","metadata":{"annotations":{"argocd.argoproj.io/sync-options":"Prune=false,Delete=false","kustomize.toolkit.fluxcd.io/prune":"disabled"},"name":"rpcpermissions.proxy.f110.dev"},"spec":{"group":"proxy.f110.dev","names":{"kind":"RpcPermission","plural":"rpcpermissions","singular":"rpcpermission"},"scope":"Namespaced","versions":[{"additionalPrinterColumns":[{"jsonPath":".status.conditions[?(@.type==\"Ready\")].status","name":"Ready","type":"string"},{"jsonPath":".status.conditions[?(@.type==\"Ready\")].reason","name":"Reason","type":"string"},{"jsonPath":".metadata.creationTimestamp","name":"Age","type":"date"},{"jsonPath":".status.conditions[?(@.type==\"Ready\")].message","name":"Message","priority":1,"type":"string"}],"name":"v1alpha2","schema":{"openAPIV3Schema":{"description":"A set of Heimdallr's own gRPC methods, which a RoleBinding can grant.","properties":{"spec":{"description":"The methods.","properties":{"allow":{"description":"Dotted method names, in which `*` stands for any one part.","items":{"type":"string"},"type":"array","x-kubernetes-validations":[{"message":"list at most 5000 methods, and put the rest into another object","optionalOldSelf":true,"rule":"(self.size() <= 5000) || oldSelf.hasValue() && (self == oldSelf.value())"}]}},"required":["allow"],"type":"object"},"status":{"default":{"observedGeneration":-1},"description":"Whether it is offered.","properties":{"conditions":{"description":"`Ready`; and `Reconciling`, `Stalled` or `Paused` while they are true.","items":{"properties":{"lastTransitionTime":{"format":"date-time","type":"string"},"message":{"type":"string"},"observedGeneration":{"format":"int64","type":"integer"},"reason":{"type":"string"},"status":{"enum":["True","False","Unknown"],"type":"string"},"type":{"type":"string"}},"required":["lastTransitionTime","message","reason","status","type"],"type":"object"},"type":"array"},"observedGeneration":{"description":"The generation that this status speaks of.","format":"int64","type":"integer"}},"type":"object"}},"title":"RpcPermission","type":"object"}},"served":true,"storage":true,"subresources":{"status":{}}}]}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  labels:
    app.kubernetes.io/instance: proxy-operator
    app.kubernetes.io/name: proxy-operator
    app.kubernetes.io/part-of: sextet
    app.kubernetes.io/version: "0.1.0"
    sextet/controller: proxy-operator
  name: proxy-operator-heimdallr
rules:
- apiGroups:
  - proxy.f110.dev
  resources:
  - proxies
  verbs:
  - get
  - list
  - watch
  - patch
- apiGroups:
  - proxy.f110.dev
  resources:
  - backends
  - roles
  - rolebindings
  - rpcpermissions
  verbs:
  - list
  - watch
  - create
  - patch
  - delete
- apiGroups:
  - proxy.f110.dev
  resources:
  - rpcpermissions
  verbs:
  - get
- apiGroups:
  - proxy.f110.dev
  resources:
  - proxies/status
  - backends/status
  verbs:
  - patch
- apiGroups:
  - proxy.f110.dev
  resources:
  - roles/status
  - rpcpermissions/status
  verbs:
  - patch
- apiGroups:
  - proxy.f110.dev
  resources:
  - proxies/finalizers
  verbs:
  - update
- apiGroups:
  - ""
  resources:
  - secrets
  - configmaps
  verbs:
  - get
  - list
  - watch
  - create
  - patch
  - delete
- apiGroups:
  - ""
  resources:
  - services
  verbs:
  - list
  - watch
  - create
  - patch
  - delete
- apiGroups:
  - apps
  resources:
  - deployments
  verbs:
  - list
  - watch
  - create
  - patch
  - delete
- apiGroups:
  - policy
  resources:
  - poddisruptionbudgets
  verbs:
  - list
  - watch
  - create
  - patch
  - delete
- apiGroups:
  - etcd.f110.dev
  resources:
  - etcdclusters
  verbs:
  - list
  - watch
  - create
  - patch
  - delete
- apiGroups:
  - cert-manager.io
  resources:
  - certificates
  verbs:
  - list
  - watch
  - create
  - patch
  - delete
- apiGroups:
  - cert-manager.io
  resources:
  - issuers
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - cert-manager.io
  resources:
  - clusterissuers
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - monitoring.coreos.com
  resources:
  - servicemonitors
  - podmonitors
  verbs:
  - list
  - watch
  - create
  - patch
  - delete
- apiGroups:
  - networking.k8s.io
  resources:
  - ingressclasses
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - networking.k8s.io
  resources:
  - ingresses
  verbs:
  - get
  - list
  - watch
  - patch
- apiGroups:
  - networking.k8s.io
  resources:
  - ingresses/status
  verbs:
  - patch
- apiGroups:
  - networking.k8s.io
  resources:
  - ingresses/finalizers
  verbs:
  - update
- apiGroups:
  - ""
  resources:
  - events
  verbs:
  - create
  - patch
- apiGroups:
  - coordination.k8s.io
  resourceNames:
  - sextet-proxy-operator
  - sextet-proxy-operator-all
  resources:
  - leases
  verbs:
  - get
  - list
  - watch
  - create
  - patch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  labels:
    app.kubernetes.io/instance: proxy-operator
    app.kubernetes.io/name: proxy-operator
    app.kubernetes.io/part-of: sextet
    app.kubernetes.io/version: "0.1.0"
    rbac.authorization.k8s.io/aggregate-to-view: "true"
    sextet/controller: proxy-operator
  name: proxy-operator-heimdallr-view
rules:
- apiGroups:
  - proxy.f110.dev
  resources:
  - backends
  - roles
  - rolebindings
  - rpcpermissions
  verbs:
  - get
  - list
  - watch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  labels:
    app.kubernetes.io/instance: proxy-operator
    app.kubernetes.io/name: proxy-operator
    app.kubernetes.io/part-of: sextet
    app.kubernetes.io/version: "0.1.0"
    sextet/controller: proxy-operator
  name: proxy-operator-heimdallr
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: proxy-operator-heimdallr
subjects:
- kind: ServiceAccount
  name: proxy-operator
  namespace: heimdallr
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  labels:
    app.kubernetes.io/instance: proxy-operator
    app.kubernetes.io/name: proxy-operator
    app.kubernetes.io/part-of: sextet
    app.kubernetes.io/version: "0.1.0"
    sextet/controller: proxy-operator
  name: proxy-operator
  namespace: heimdallr
rules:
- apiGroups:
  - coordination.k8s.io
  resourceNames:
  - proxy-operator
  resources:
  - leases
  verbs:
  - get
  - update
- apiGroups:
  - coordination.k8s.io
  resources:
  - leases
  verbs:
  - create
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  labels:
    app.kubernetes.io/instance: proxy-operator
    app.kubernetes.io/name: proxy-operator
    app.kubernetes.io/part-of: sextet
    app.kubernetes.io/version: "0.1.0"
    sextet/controller: proxy-operator
  name: proxy-operator
  namespace: heimdallr
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: proxy-operator
subjects:
- kind: ServiceAccount
  name: proxy-operator
  namespace: heimdallr
---
apiVersion: apps/v1
kind: Deployment
metadata:
  labels:
    app.kubernetes.io/instance: proxy-operator
    app.kubernetes.io/name: proxy-operator
    app.kubernetes.io/part-of: sextet
    app.kubernetes.io/version: "0.1.0"
    sextet/controller: proxy-operator
  name: proxy-operator
  namespace: heimdallr
spec:
  replicas: 2
  selector:
    matchLabels:
      app.kubernetes.io/instance: proxy-operator
      app.kubernetes.io/name: proxy-operator
  strategy:
    rollingUpdate:
      maxSurge: 1
      maxUnavailable: 0
  template:
    metadata:
      annotations: {}
      labels:
        app.kubernetes.io/instance: proxy-operator
        app.kubernetes.io/name: proxy-operator
        app.kubernetes.io/part-of: sextet
        app.kubernetes.io/version: "0.1.0"
        sextet/controller: proxy-operator
    spec:
      affinity: {}
      containers:
      - args:
        - --admin-addr=:8081
        - --leader-elect=true
        - --leader-election-id=proxy-operator
        - --leader-election-namespace=heimdallr
        - --log-level=info
        - --log-format=json
        - --cross-namespace=grant
        - --enable-gateway-api=false
        - --workers=4
        - --github-api-url=https://api.github.com
        - --disable-webhook
        env:
        - name: POD_NAME
          valueFrom:
            fieldRef:
              fieldPath: metadata.name
        - name: POD_NAMESPACE
          valueFrom:
            fieldRef:
              fieldPath: metadata.namespace
        - name: POD_SERVICE_ACCOUNT
          valueFrom:
            fieldRef:
              fieldPath: spec.serviceAccountName
        image: localhost/sextet/proxy-operator:0.1.0
        imagePullPolicy: IfNotPresent
        livenessProbe:
          httpGet:
            path: /healthz
            port: admin
          timeoutSeconds: 5
        name: proxy-operator
        ports:
        - containerPort: 8081
          name: admin
        readinessProbe:
          httpGet:
            path: /readyz
            port: admin
          periodSeconds: 2
          timeoutSeconds: 5
        resources:
          limits:
            memory: 256Mi
          requests:
            cpu: 10m
            memory: 48Mi
        securityContext:
          allowPrivilegeEscalation: false
          capabilities:
            drop:
            - ALL
          readOnlyRootFilesystem: true
        startupProbe:
          failureThreshold: 120
          httpGet:
            path: /healthz
            port: admin
          periodSeconds: 1
        terminationMessagePolicy: FallbackToLogsOnError
        volumeMounts: []
      enableServiceLinks: false
      imagePullSecrets: []
      nodeSelector: {}
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      serviceAccountName: proxy-operator
      tolerations: []
      topologySpreadConstraints:
      - labelSelector:
          matchLabels:
            app.kubernetes.io/instance: proxy-operator
            app.kubernetes.io/name: proxy-operator
        matchLabelKeys:
        - pod-template-hash
        maxSkew: 1
        topologyKey: kubernetes.io/hostname
        whenUnsatisfiable: ScheduleAnyway
      - labelSelector:
          matchLabels:
            app.kubernetes.io/instance: proxy-operator
            app.kubernetes.io/name: proxy-operator
        matchLabelKeys:
        - pod-template-hash
        maxSkew: 1
        topologyKey: topology.kubernetes.io/zone
        whenUnsatisfiable: ScheduleAnyway
      volumes: []
