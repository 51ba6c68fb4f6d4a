//! The names and numbers that others rely on.

/// The API group.
pub const GROUP: &str = "proxy.f110.dev";
/// The `apiVersion` of all five kinds.
pub const API_VERSION: &str = "proxy.f110.dev/v1alpha2";
/// The `apiVersion` that [`convert`](crate::convert) also knows.
pub(crate) const OLD_API_VERSION: &str = "proxy.f110.dev/v1alpha1";
/// The names of the CRDs.
pub(crate) const DEFINITIONS: &[&str] = &[
    "backends.proxy.f110.dev",
    "proxies.proxy.f110.dev",
    "rolebindings.proxy.f110.dev",
    "roles.proxy.f110.dev",
    "rpcpermissions.proxy.f110.dev",
];

/// The image of the proxy, without a tag.
pub const PROXY_IMAGE: &str = "ghcr.io/f110/heimdallr/proxy";
/// The image of the rpcserver, without a tag.
pub const RPC_SERVER_IMAGE: &str = "ghcr.io/f110/heimdallr/rpcserver";
/// The image of the dashboard, without a tag.
pub const DASHBOARD_IMAGE: &str = "ghcr.io/f110/heimdallr/dashboard";
/// The etcd version of a new datastore whose Proxy names none. Heimdallr is tested against it.
pub const DEFAULT_ETCD_VERSION: &str = "v3.6.17";
/// The base of the REST API of github.com.
pub const DEFAULT_GITHUB_API_URL: &str = "https://api.github.com";

/// Where the proxy serves HTTPS.
pub const PROXY_PORT: u16 = 4000;
/// Where the proxy serves plain HTTP.
pub const PROXY_HTTP_PORT: u16 = 4002;
/// Where the proxy serves its probes and its public key.
pub const INTERNAL_PORT: u16 = 4004;
/// Where the rpcserver serves gRPC.
pub const RPC_SERVER_PORT: u16 = 4001;
/// Where the rpcserver serves its metrics.
pub const RPC_METRICS_PORT: u16 = 4005;
/// Where the dashboard is served.
pub const DASHBOARD_PORT: u16 = 4100;

/// The label that is `heimdallr` on every Pod.
pub const NAME_LABEL: &str = "app.kubernetes.io/name";
/// The label with the Proxy's name.
pub const INSTANCE_LABEL: &str = "app.kubernetes.io/instance";
/// The label with a Pod's component.
pub const COMPONENT_LABEL: &str = "app.kubernetes.io/component";
/// With the value [`MANAGER`] and the [`INSTANCE_LABEL`], it selects an object beside the Proxy.
pub const MANAGED_BY_LABEL: &str = "app.kubernetes.io/managed-by";
/// The value of the [`MANAGED_BY_LABEL`].
pub const MANAGER: &str = "heimdallr-operator";
/// The label that makes a Backend's HTTP routes ignore their selectors.
pub const VIRTUAL_DASHBOARD_LABEL: &str = "virtual.dashboard";

/// The finalizer of a Backend with hooks on GitHub.
pub const GITHUB_FINALIZER: &str = "github-controller.heimdallr.f110.dev/finalizer";
/// The finalizer of an Ingress that is handled.
pub const INGRESS_FINALIZER: &str = "ingress-controller.heimdallr.f110.dev/finalizer";
/// The `controller` of an IngressClass whose Ingresses are handled.
pub const INGRESS_CONTROLLER: &str = "heimdallr.f110.dev/ingress-controller";
/// The `controllerName` of a GatewayClass whose routes are handled.
pub const GATEWAY_CONTROLLER: &str = "heimdallr.f110.dev/gateway-controller";

/// On a Backend, the `namespace/name` of the Ingress that it stands for.
pub const INGRESS_ANNOTATION: &str = "backend.f110.dev/ingress-name";
/// The same for an HTTPRoute.
pub(crate) const ROUTE_ANNOTATION: &str = "proxy.f110.dev/http-route";
/// On a Proxy, that it has had its Secrets and its datastore, and which of its children are edited.
pub(crate) const INSTALLED_ANNOTATION: &str = "proxy.f110.dev/installed";
/// On a Proxy, who has each name or host that another object asks for too.
pub(crate) const HOLDERS_ANNOTATION: &str = "proxy.f110.dev/holders";
/// On a Service, Secret, Backend, Role or RpcPermission, the namespaces that may refer to it: a list with
/// commas, or `*`. On a Proxy, those whose RpcPermissions it takes.
pub const ALLOW_FROM_ANNOTATION: &str = etcd_operator::api::ALLOW_FROM_ANNOTATION;
/// On a Proxy, the hosts that tenants may serve: a list of `namespace=host`. If absent, all under its domain.
pub const ALLOW_HOSTS_ANNOTATION: &str = "proxy.f110.dev/allow-hosts";
/// On a Proxy, where tenants' Backends may lead besides their own Services: a list of `namespace=host`.
pub const ALLOW_UPSTREAMS_ANNOTATION: &str = "proxy.f110.dev/allow-upstreams";
/// On an Ingress or an HTTPRoute, `true` cuts each prefix off the requests that it matches.
pub const STRIP_PREFIX_ANNOTATION: &str = "proxy.f110.dev/strip-prefix";
/// On a Proxy, `true` makes `allowDashboard` mean its own dashboard.
pub const BIND_DASHBOARD_ANNOTATION: &str = "proxy.f110.dev/bind-dashboard";
/// On an HTTPRoute, `true` serves it without a login.
pub const PUBLIC_ANNOTATION: &str = "proxy.f110.dev/public";
/// On a Backend, the hooks that it may have on GitHub, and the Secret that can remove each.
pub(crate) const GITHUB_CREDENTIALS_ANNOTATION: &str = "proxy.f110.dev/github-credentials";
/// On a Deployment, a hash of the Secrets that its Pods read only as they start.
pub(crate) const SECRETS_HASH_ANNOTATION: &str = "proxy.f110.dev/secrets-hash";
/// The entry of a component's ConfigMap or Secret.
pub(crate) const CONFIG_FILE: &str = "config.yaml";
/// On a Pod template, the hash of that file.
pub(crate) const CONFIG_CHECKSUM: &str = "checksum/config.yaml";
/// On what holds that file, its hash, once root users have been taken out of it during a pause.
pub(crate) const REVOKED_ANNOTATION: &str = "proxy.f110.dev/revoked";
/// On the ConfigMap with the access files, the last selectors that were valid.
pub(crate) const SELECTORS_ANNOTATION: &str = "proxy.f110.dev/selectors";
/// On the same ConfigMap, present while Pods of versions with different routers may be reading it.
pub(crate) const MIXED_ROUTERS_ANNOTATION: &str = "proxy.f110.dev/mixed-routers";
/// On a Proxy's child, an outline of the fields that the operator has set. It removes no others.
pub(crate) const FIELDS_ANNOTATION: &str = "proxy.f110.dev/fields";
/// On a Proxy's Service, the address that the Proxy asked for, and the Service lacked, when it was taken over.
pub(crate) const IGNORED_ADDRESS_ANNOTATION: &str = "proxy.f110.dev/ignored-load-balancer-ip";

// Each is a field manager, and the source of Events.
pub(crate) const PROXY_MANAGER: &str = "proxy-controller";
pub(crate) const GITHUB_MANAGER: &str = "github-controller";
pub(crate) const INGRESS_MANAGER: &str = "ingress-controller";
pub(crate) const GATEWAY_MANAGER: &str = "gateway-controller";

// Types of conditions.
pub(crate) const ACCEPTED: &str = "Accepted";
pub(crate) const RESOLVED_REFS: &str = "ResolvedRefs";
pub(crate) const WEBHOOKS_READY: &str = "WebhooksReady";
