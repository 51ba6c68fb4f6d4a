# The smallest installation. To log in, put your own domain and OAuth client here.
apiVersion: v1
kind: Namespace
metadata: {name: edge}
---
apiVersion: v1
kind: Secret
metadata: {name: oauth-client, namespace: edge}
stringData: {client_secret: replace-me}
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata: {name: self-signed, namespace: edge}
spec: {selfSigned: {}}
---
apiVersion: proxy.f110.dev/v1alpha2
kind: Proxy
metadata: {name: gate, namespace: edge}
spec:
  domain: example.com
  version: v0.15.0
  replicas: 1
  rpcReplicas: 1
  dashboardReplicas: 1
  issuerRef: {kind: Issuer, name: self-signed}
  identityProvider:
    provider: google
    clientId: cid
    clientSecretRef: {name: oauth-client, key: client_secret}
    redirectUrl: https://example.com/auth/callback
  rootUsers: [root@example.com]
  session: {type: secure_cookie}
  certificateAuthority:
    local: {organization: acme}
  backendSelector:
    matchLabels: {proxy: gate}
  roleSelector:
    matchLabels: {proxy: gate}
