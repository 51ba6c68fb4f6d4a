# Needs --enable-gateway-api. The route's Backend asks for a login, and has the permission `all`.
apiVersion: gateway.networking.k8s.io/v1
kind: GatewayClass
metadata: {name: gate, labels: {proxy: gate}}
spec: {controllerName: heimdallr.f110.dev/gateway-controller}
---
apiVersion: gateway.networking.k8s.io/v1
kind: Gateway
metadata: {name: gate, namespace: edge}
spec:
  gatewayClassName: gate
  listeners:
    - {name: web, protocol: HTTPS, port: 443, hostname: "*.example.com"}
---
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata: {name: handbook, namespace: edge}
spec:
  parentRefs: [{name: gate}]
  hostnames: [handbook.example.com]
  rules:
    - backendRefs: [{name: wiki, port: 8080}]
