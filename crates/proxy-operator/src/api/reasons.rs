//! The reasons that statuses and Events give.
//!
//! The manual lists each with its comment. A second paragraph says what to do, and puts it on the troubleshooting page.

pub use kube_utils::reasons::*;

/// cert-manager is not installed, or has not issued the Proxy's certificate.
///
/// Install it, or run `kubectl describe certificate` with the Proxy's name. An ACME issuer needs a DNS-01 solver.
pub const WAITING_FOR_CERTIFICATE: &str = "WaitingForCertificate";
/// All three of the Proxy's Deployments have rolled out, and have their replicas ready.
pub const READY: &str = "Ready";
/// The EtcdCluster `<name>-datastore` is not ready.
///
/// Look at that object's reason. If it has none, install etcd-operator.
pub const WAITING_FOR_DATASTORE: &str = "WaitingForDatastore";
/// The rpcserver's Pods are not ready.
///
/// Read their logs. An image of 0.15 needs a `version` that says so.
pub const WAITING_FOR_RPC_SERVER: &str = "WaitingForRPCServer";
/// The proxy or the dashboard is starting or rolling out.
///
/// Wait, and then read the Pods' logs.
pub const DEPLOYMENTS_NOT_READY: &str = "DeploymentsNotReady";
/// A Deployment cannot create its Pods. The message quotes why.
///
/// Mend the quota or admission policy.
pub const REPLICA_FAILURE: &str = "ReplicaFailure";
/// A rollout has made no progress for ten minutes.
///
/// Describe its Pods, which the operator may not read.
pub const PROGRESS_DEADLINE_EXCEEDED: &str = "ProgressDeadlineExceeded";
/// `issuerRef` names an issuer that does not exist, or cannot be read.
///
/// Create it, or correct the reference.
pub const ISSUER_UNAVAILABLE: &str = "IssuerUnavailable";
/// A field is invalid, or the OAuth client's Secret is missing.
///
/// Mend what the message names.
pub const INVALID_SPEC: &str = "InvalidSpec";
/// A Secret that the Proxy has had is gone. A new one would lock users out, so none is made.
///
/// Restore it, or see `docs/proxy-operator.md#backup-and-restore` to start afresh.
pub const SECRET_LOST: &str = "SecretLost";
/// The Proxy was restored from a backup, and its EtcdCluster was not.
///
/// Restore it. See `docs/proxy-operator.md#backup-and-restore`.
pub const DATASTORE_LOST: &str = "DatastoreLost";
/// The Proxy was restored from a backup, and a child that someone had edited was not.
///
/// Restore it. See `docs/proxy-operator.md#backup-and-restore`.
pub const CHILD_LOST: &str = "ChildLost";
/// Warning: the Service had another address than `loadBalancerIp` when it was taken over, and stays there.
///
/// To move it, change the address, or remove the Service's annotation `proxy.f110.dev/ignored-load-balancer-ip`.
pub const ADDRESS_IGNORED: &str = "AddressIgnored";
/// Warning: the Proxy's `spec.backup` has no effect, as in upstream.
///
/// Move the settings to `spec.dataStore.etcd.backup`.
pub const BACKUP_IGNORED: &str = "BackupIgnored";
/// Warning: an entry of `allow-hosts` or `allow-upstreams` is malformed, and allows nothing.
///
/// Write it as `NAMESPACE=HOST`.
pub const INVALID_ANNOTATION: &str = "InvalidAnnotation";
/// No Proxy selects the object, or none that may serve its namespace.
///
/// Give it the labels of a Proxy's selector. From another namespace, see
/// `docs/proxy-operator.md#share-a-proxy-with-other-namespaces`.
pub const NOT_SELECTED: &str = "NotSelected";
/// The object's Proxy is still starting, or cannot write its access files.
///
/// Look at the Proxy's reason.
pub const WAITING_FOR_PROXY: &str = "WaitingForProxy";
/// Another object has the same name or host, and keeps it. Or the host is the Proxy's own domain.
///
/// Choose another name or host. See `docs/proxy-operator.md#names-and-hosts`.
pub const CONFLICT: &str = "Conflict";
/// A route or socket has a bad path, scheme or upstream, and is left out.
///
/// Mend the route that the message names.
pub const INVALID_ROUTE: &str = "InvalidRoute";
/// A route's selector finds no Service, or several. The route is left out.
///
/// Create the Service, or select it by `name`.
pub const FIND_SERVICE_ERROR: &str = "FindServiceError";
/// The Service lacks the port, or a socket leads nowhere, and that part is left out. Or a headless Service has a named
/// `targetPort`, and its Pods are tried on the Service's port.
///
/// Name one of the Service's ports, or give `targetPort` a number.
pub const PORT_NOT_FOUND: &str = "PortNotFound";
/// Heimdallr's router cannot take a pattern as it is written, so it is left out.
///
/// See `docs/proxy-operator.md#locations`.
pub const INVALID_LOCATION: &str = "InvalidLocation";
/// Warning: a RoleBinding names something that the Proxy does not have.
///
/// Correct the subject's name, namespace or permission.
pub const UNRESOLVED_SUBJECT: &str = "UnresolvedSubject";
/// A reference leads out of its namespace, and nothing allows that.
///
/// Add the annotation that the message names. See `docs/proxy-operator.md#trust-between-namespaces`.
pub const REF_NOT_PERMITTED: &str = "RefNotPermitted";
/// The Proxy does not let this namespace have that host.
///
/// Set the Proxy's annotation as the message gives it. Once that exists, other namespaces get only the hosts that it
/// lists.
pub const HOST_NOT_PERMITTED: &str = "HostNotPermitted";
/// The object is past a limit, or the Proxy has no room for it.
///
/// Split or shrink it. See `docs/proxy-operator.md#limits`.
pub const CONFIG_TOO_LARGE: &str = "ConfigTooLarge";
/// The Backend is no longer served, and a finalizer holds it until its hooks are deleted.
///
/// Wait. GitHub may be down, or limiting the rate.
pub const DELETING: &str = "Deleting";
/// The Backend's hooks on GitHub have not been checked yet.
///
/// Wait.
pub const WAITING_FOR_WEBHOOKS: &str = "WaitingForWebhooks";
/// A hook could not be registered in one repository. It is retried.
///
/// Check the App's credentials, and its access to that repository.
pub const WEBHOOK_ERROR: &str = "WebhookError";
/// Warning: Heimdallr would refuse the hook's deliveries, or the hook is signed for another Proxy.
///
/// Put its path among the locations of the Backend's first `github` permission.
pub const WEBHOOK_UNREACHABLE: &str = "WebhookUnreachable";
/// Warning: the operator has given up deleting the hooks that it names.
///
/// Delete them on GitHub, unless the repository is gone.
pub const WEBHOOK_ORPHANED: &str = "WebhookOrphaned";
/// `WebhooksReady`: all hooks are registered.
pub const REGISTERED: &str = "Registered";
/// Warning on an Ingress: a part of it cannot be served as it is written.
///
/// See `docs/proxy-operator.md#ingress-and-gateway-api`.
pub const UNSUPPORTED: &str = "Unsupported";
/// An HTTPRoute or a listener asks for something that Heimdallr cannot do.
///
/// See `docs/proxy-operator.md#ingress-and-gateway-api`.
pub const UNSUPPORTED_VALUE: &str = "UnsupportedValue";
/// Warning on an Ingress: the operator may not read IngressClasses, so it is not served.
///
/// Set the chart's `readClusterScoped`.
pub const CLASS_UNREADABLE: &str = "ClassUnreadable";
/// Warning on an HTTPRoute: its Gateway is in a namespace that the operator does not watch.
///
/// Add that namespace to `watchNamespaces`.
pub const GATEWAY_UNREADABLE: &str = "GatewayUnreadable";
/// Warning on a Backend: it was made for an Ingress that no longer exists, and is still public.
///
/// Delete the Backend to close it. To keep serving it, remove its annotation `backend.f110.dev/ingress-name`.
pub const INGRESS_GONE: &str = "IngressGone";
/// Warning on a Backend: it was made for an HTTPRoute that no longer exists, and is still served.
///
/// Delete the Backend to close it. To keep serving it, remove its annotation `proxy.f110.dev/http-route`.
pub const ROUTE_GONE: &str = "RouteGone";
/// One of the Gateway API's kinds cannot be listed. Routes keep their Backends meanwhile.
///
/// Install the Gateway API's CRDs. `/readyz` names the kind.
pub const WAITING_FOR_GATEWAY_API: &str = "WaitingForGatewayAPI";
/// A Gateway has no ready Proxy, or an HTTPRoute waits for the end of a pause.
pub const PENDING: &str = "Pending";
/// A Gateway or a listener takes no HTTPRoutes, or the listener's port is not the Proxy's.
pub const INVALID: &str = "Invalid";
/// Some of a Gateway's listeners take no routes.
pub const LISTENERS_NOT_VALID: &str = "ListenersNotValid";
/// A listener is neither HTTP nor HTTPS.
pub const UNSUPPORTED_PROTOCOL: &str = "UnsupportedProtocol";
/// A listener allows other kinds than HTTPRoute.
pub const INVALID_ROUTE_KINDS: &str = "InvalidRouteKinds";
/// The Proxy's Service has no address from a load balancer.
pub const ADDRESS_NOT_ASSIGNED: &str = "AddressNotAssigned";
/// A Gateway asks for another address than the Proxy's `loadBalancerIp`.
pub const ADDRESS_NOT_USABLE: &str = "AddressNotUsable";
/// An HTTPRoute names a listener that its Gateway lacks.
pub const NO_MATCHING_PARENT: &str = "NoMatchingParent";
/// No listener admits the HTTPRoute's namespace.
pub const NOT_ALLOWED_BY_LISTENERS: &str = "NotAllowedByListeners";
/// No listener admits any of the HTTPRoute's hostnames.
pub const NO_MATCHING_LISTENER_HOSTNAME: &str = "NoMatchingListenerHostname";
/// An HTTPRoute names a Service that does not exist.
pub const BACKEND_NOT_FOUND: &str = "BackendNotFound";
