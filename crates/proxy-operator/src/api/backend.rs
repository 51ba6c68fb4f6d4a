use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, ObjectMeta};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Header, ServiceSelector, is_default, nullable, size};

/// An HTTP or TCP service behind each Proxy that selects it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Backend {
    #[serde(flatten, skip_deserializing)]
    #[schemars(skip)]
    header: Header<Self>,
    /// Its name, labels and so on.
    #[serde(default)]
    #[schemars(skip)]
    pub metadata: ObjectMeta,
    /// Where it is served, where it leads, and what can be granted on it.
    #[serde(default, deserialize_with = "nullable", skip_serializing_if = "is_default")]
    pub spec: BackendSpec,
    /// Who serves it.
    #[serde(default, deserialize_with = "nullable", skip_serializing_if = "is_default")]
    pub status: BackendStatus,
}

/// Where a Backend is served, where it leads, and what can be granted on it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
#[expect(clippy::struct_excessive_bools, reason = "the schema has them")]
pub struct BackendSpec {
    /// Goes between the name and the Proxy's domain: `<name>.<layer>.<domain>`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub layer: String,
    /// The whole host name, instead.
    #[serde(default, skip_serializing_if = "is_default")]
    pub fqdn: String,
    /// Let the Proxy's root users in without a role.
    #[serde(default, skip_serializing_if = "is_default")]
    pub allow_root_user: bool,
    /// Let everyone in, without a login: to the permissions' locations, or without permissions to all.
    #[serde(default, skip_serializing_if = "is_default")]
    pub disable_authn: bool,
    /// Serve it over plain HTTP too.
    #[serde(default, skip_serializing_if = "is_default")]
    pub allow_http: bool,
    /// Let CORS preflight requests through without a login. Needs Heimdallr 0.16.
    #[serde(default, skip_serializing_if = "is_default")]
    pub allow_preflight: bool,
    /// How old a login may be, such as `90m`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub max_session_duration: String,
    /// Where HTTP requests go, by path.
    #[serde(default, deserialize_with = "size::list", skip_serializing_if = "is_default")]
    pub http: Vec<HttpRoute>,
    /// Where a TCP tunnel goes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub socket: Option<Box<Socket>>,
    /// What a RoleBinding can grant.
    #[serde(default, deserialize_with = "size::list", skip_serializing_if = "is_default")]
    pub permissions: Vec<Permission>,
}

/// Where the requests under one path go.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct HttpRoute {
    /// The prefix, which starts with a slash and has no two in a row. It is cut off: under `/api`, `/api/users` arrives as `/users`.
    #[serde(default)]
    #[schemars(!default)]
    pub path: String,
    /// A URL. It wins over the selector.
    #[serde(default, skip_serializing_if = "is_default")]
    pub upstream: String,
    /// A Service.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub service_selector: Option<Box<ServiceSelector>>,
    /// Do not check the upstream's certificate.
    #[serde(default, skip_serializing_if = "is_default")]
    pub insecure: bool,
    /// Reach it through a connector that dials in.
    #[serde(default, skip_serializing_if = "is_default")]
    pub agent: bool,
}

/// Where a TCP tunnel goes.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Socket {
    /// A URL such as `tcp://host:22`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub upstream: String,
    /// A Service. It wins over the upstream.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub service_selector: Option<ServiceSelector>,
    /// How long a tunnel may last, such as `1h`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub timeout: String,
    /// Reach it through a connector that dials in.
    #[serde(default, skip_serializing_if = "is_default")]
    pub agent: bool,
}

/// A set of requests that a RoleBinding can grant.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Permission {
    /// What RoleBindings call it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub name: String,
    /// The requests.
    #[serde(default, deserialize_with = "size::list", skip_serializing_if = "is_default")]
    pub locations: Vec<Location>,
    /// `github` or `slack`: lets that service's signed deliveries in without a login.
    #[serde(default, skip_serializing_if = "is_default")]
    pub webhook: String,
    /// Hooks to register with the sender.
    #[serde(default, deserialize_with = "nullable", skip_serializing_if = "is_default")]
    pub webhook_configuration: WebhookConfiguration,
}

/// Path prefixes by whole segments, by method. They may hold `{name}`, `{name:regex}` and a final `/*`.
/// Before Heimdallr 0.16, a final `{$}` matches that path alone.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Location {
    /// A path prefix for every method.
    #[serde(default, skip_serializing_if = "is_default")]
    pub any: String,
    /// A path prefix for GET.
    #[serde(default, skip_serializing_if = "is_default")]
    pub get: String,
    /// A path prefix for POST.
    #[serde(default, skip_serializing_if = "is_default")]
    pub post: String,
    /// A path prefix for PUT.
    #[serde(default, skip_serializing_if = "is_default")]
    pub put: String,
    /// A path prefix for DELETE.
    #[serde(default, skip_serializing_if = "is_default")]
    pub delete: String,
    /// A path prefix for HEAD.
    #[serde(default, skip_serializing_if = "is_default")]
    pub head: String,
    /// A path prefix for CONNECT.
    #[serde(default, skip_serializing_if = "is_default")]
    pub connect: String,
    /// A path prefix for OPTIONS.
    #[serde(default, skip_serializing_if = "is_default")]
    pub options: String,
    /// A path prefix for TRACE.
    #[serde(default, skip_serializing_if = "is_default")]
    pub trace: String,
    /// A path prefix for PATCH.
    #[serde(default, skip_serializing_if = "is_default")]
    pub patch: String,
}

/// Hooks to register with the sender.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct WebhookConfiguration {
    /// Repository hooks, if `webhook` is `github`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub github: Option<Box<GitHubHooks>>,
}

/// Repository hooks, which are managed as a GitHub App.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct GitHubHooks {
    /// Each as `owner/repo`.
    #[serde(default, deserialize_with = "size::list")]
    #[schemars(!default)]
    pub repositories: Vec<String>,
    /// The events to deliver. GitHub takes none to mean `push`.
    #[serde(default, deserialize_with = "size::list")]
    #[schemars(!default)]
    pub events: Vec<String>,
    /// The path to deliver to.
    #[serde(default, skip_serializing_if = "is_default")]
    pub path: String,
    /// `json` or `form`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub content_type: String,
    /// The Secret with the App's credentials.
    #[serde(default, skip_serializing_if = "is_default")]
    pub credential_secret_name: String,
    /// Its namespace. The Backend's if absent.
    #[serde(default, skip_serializing_if = "is_default")]
    pub credential_secret_namespace: String,
    /// The entry with the App's id.
    #[serde(default, skip_serializing_if = "is_default")]
    pub app_id_key: String,
    /// The entry with the installation's id.
    #[serde(default, skip_serializing_if = "is_default")]
    pub installation_id_key: String,
    /// The entry with the App's private key, in PEM.
    #[serde(default, skip_serializing_if = "is_default")]
    pub private_key_key: String,
}

/// Who serves a Backend.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct BackendStatus {
    /// The Proxies that serve it.
    #[serde(default, deserialize_with = "size::list", skip_serializing_if = "is_default")]
    pub deployed_by: Vec<DeployedBy>,
    /// Its hooks on GitHub.
    #[serde(default, deserialize_with = "size::list", skip_serializing_if = "is_default")]
    pub webhook_configuration: Vec<HookStatus>,
    /// The generation that this status speaks of.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub observed_generation: Option<i64>,
    /// `Ready`; `Reconciling`, `Stalled` or `Paused` while they are true; `Accepted`, which is false if any
    /// part is left out; and with hooks `WebhooksReady`.
    #[serde(default, deserialize_with = "size::list", skip_serializing_if = "is_default")]
    #[schemars(schema_with = "kube_utils::crd::conditions")]
    pub conditions: Vec<Condition>,
}

/// A Proxy that serves a Backend.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct DeployedBy {
    /// The Proxy's name.
    #[serde(default, skip_serializing_if = "is_default")]
    pub name: String,
    /// Its namespace.
    #[serde(default, skip_serializing_if = "is_default")]
    pub namespace: String,
    /// Where it serves the Backend.
    #[serde(default, skip_serializing_if = "is_default")]
    pub url: String,
}

/// A hook on GitHub.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct HookStatus {
    /// GitHub's id for it.
    #[serde(default)]
    #[schemars(!default)]
    pub id: i64,
    /// Its repository, as `owner/repo`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub repository: String,
    /// When it was last written.
    #[serde(default, skip_serializing_if = "is_default")]
    pub update_time: String,
}
