# Specs by kind, and what admission says to them. The test real_aether_gives_the_same_verdicts_and_patches
# holds Aether's own controller to the same, apart from `stricter`, which only we deny, and `laxer`, which
# it denies and we only warn of.
MeshConfig:
  allowed:
    - null
    - {}
    - proxy: {accessLogsEnabled: true, accessLogSuccessSampleRate: 25, tracingEnabled: false, traceSampleRate: 0.5, emitStatsPod: true}
    - proxy: {access_log_success_sample_rate: "1e2", trace_sample_rate: "1e-2"}
  warned:
    - proxy: {tracingEnable: true}
  denied:
    - proxy: {accessLogSuccessSampleRate: "10%"}
    - proxy: {accessLogSuccessSampleRate: 101}
    - proxy: {traceSampleRate: "NaN"}
    - proxy: {tracingEnabled: null, tracing_enabled: true}

EdgeConfig:
  allowed:
    - null
    - {}
    - useRemoteAddress: true
      xffNumTrustedHops: 2
      headersWithUnderscoresAction: HEADERS_WITH_UNDERSCORES_ACTION_DROP_HEADER
      streamIdleTimeout: 90s
      requestTimeout: 0s
      idleTimeout: 0.5s
      perConnectionBufferLimitBytes: "4096"
      http2: {maxConcurrentStreams: 50, initialStreamWindowSize: 70000, initialConnectionWindowSize: 2000000}
      http3: {enabled: false}
    - {use_remote_address: false, headers_with_underscores_action: 3, http2: {max_concurrent_streams: 1}}
  warned:
    - xffNumTrustedHop: 1
    - http3: {enable: true}
    - headersWithUnderscoresAction: ALLOW
  denied:
    - headersWithUnderscoresAction: 4
    - idleTimeout: 5m
    - requestTimeout: 300
    - useRemoteAddress: "true"
    - xffNumTrustedHops: -1
    - http3: true
    - {idleTimeout: 1s, idle_timeout: 1s}

EndpointPolicy:
  allowed:
    - {targetRef: {group: "", kind: Service, name: cart}, udsSocket: run/cart.sock}
    - {target_ref: {group: core, kind: Service, name: cart}, uds_socket: sockets/app.sock}
  warned:
    - {targetRef: {kind: Service, name: cart, namespace: other}, udsSocket: a/b}
  denied:
    - null
    - {}
    - udsSocket: a/b
    - targetRef: {kind: Service, name: cart}
    - {targetRef: {kind: Deployment, name: cart}, udsSocket: a/b}
    - {targetRef: {group: apps, kind: Service, name: cart}, udsSocket: a/b}
    - {targetRef: {kind: Service}, udsSocket: a/b}
    - {targetRef: {kind: Service, name: cart}, udsSocket: sockets/cart.sock}
    - {targetRef: {kind: Service, name: cart}, udsSocket: éééééééé/b}
    - {targetRef: {kind: Service, name: cart}, udsSocket: ../b}
    - {targetRef: {kind: Service, name: cart}, udsSocket: a/b/c}

HTTPFilter:
  allowed:
    - headerToMetadata: {rules: [{header: x-tier, metadataKey: tier, metadataNamespace: envoy.lb}]}
    - extAuthz: {contextExtensions: {policy: carts}, disableRequestBodyBuffering: true, disabled: false}
    - {scope: SCOPE_CHAIN, targetRefs: [{kind: Service, name: cart}], extAuthz: {disabled: true}}
    - scope: SCOPE_INBOUND
      targetRefs: [{group: core, kind: Service, name: cart}]
      rbac:
        mode: MODE_AUDIT
        action: ACTION_DENY
        policies:
          - name: readers
            principals: [{namespace: shop}, {spiffeId: "spiffe://example.org/ns/shop/sa/web"}]
            permissions: [{method: GET}, {pathPrefix: /carts}]
  warned:
    - filter: envoy.filters.http.header_mutation
      typedConfig: {"@type": type.googleapis.com/envoy.extensions.filters.http.header_mutation.v3.HeaderMutationPerRoute}
    - rbac: {mode: AUDIT, policies: [{name: a, principals: [{namespace: shop}]}]}
    - {scope: 9, extAuthz: {}}
  denied:
    - null
    - {}
    - {extAuthz: {}, headerToMetadata: {}}
    - filter: envoy.filters.http.rbac
    - filter: envoy.filters.http.lua
      typedConfig: {"@type": type.googleapis.com/envoy.extensions.filters.http.rbac.v3.RBAC}
    - filter: envoy.filters.http.ext_authz
      typedConfig: {"@type": type.googleapis.com/envoy.extensions.filters.http.ext_authz.v3.ExtAuthzPerRoute, disabled: true}
    - {filter: envoy.filters.http.rbac, typedConfig: {rules: {}}}
    - {scope: SCOPE_CHAIN, extAuthz: {}}
    - {scope: SCOPE_INBOUND, targetRefs: [{kind: Service, name: cart}], headerToMetadata: {}}
    - headerToMetadata: {rules: [{header: x-tier}]}
    - extAuthz: {disabled: true, contextExtensions: {policy: carts}}
    - rbac: {}
    - rbac: {policies: [{name: a}]}
    - rbac: {policies: [{name: a, principals: [{namespace: shop, spiffeId: "spiffe://example.org/a"}]}]}
    - rbac: {policies: [{name: a, principals: [{namespace: shop}], permissions: [{}]}]}
  # The agent would take this for ALLOW.
  stricter:
    - rbac: {action: DENY, policies: [{name: a, principals: [{namespace: shop}]}]}
  # We lack Envoy's schemas, and warn.
  laxer:
    - filter: envoy.filters.http.rbac
      typedConfig: {"@type": type.googleapis.com/no.such.Message}
    - filter: envoy.filters.http.rbac
      typedConfig: {"@type": type.googleapis.com/envoy.extensions.filters.http.rbac.v3.RBAC, rules: 1}

HTTPRoute:
  allowed:
    - null
    - {}
    - {parentRefs: [null], hostnames: [null]}
    - parentRefs: [{name: edge}]
      hostnames: [shop.example.org]
      rules: [{backendRefs: [{name: cart, port: 80}]}]
  denied:
    - []
    - hostnames: shop.example.org
    - rules: [1]
