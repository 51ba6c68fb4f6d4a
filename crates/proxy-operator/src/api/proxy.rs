use std::{collections::BTreeMap, fmt};

use k8s_openapi::{
    api::core::v1::ResourceRequirements,
    apimachinery::pkg::apis::meta::v1::{Condition, ObjectMeta},
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{DataStore, DeprecatedBackup, Header, ObjectSelector, is_default, nullable};

/// The identity providers that Heimdallr has, up to 0.16.
pub(crate) const PROVIDERS: &[&str] = &["google", "okta", "azure", "custom"];
/// Likewise, where it can keep sessions.
pub(crate) const SESSION_TYPES: &[&str] = &["secure_cookie", "memcached"];

/// An installation of the Heimdallr identity-aware proxy. Its datastore and its generated Secrets outlive it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Proxy {
    #[serde(flatten, skip_deserializing)]
    #[schemars(skip)]
    header: Header<Self>,
    /// Its name, labels and so on.
    #[serde(default)]
    #[schemars(skip)]
    pub metadata: ObjectMeta,
    /// What to install.
    #[serde(default, deserialize_with = "nullable", skip_serializing_if = "is_default")]
    pub spec: ProxySpec,
    /// What was last seen of it.
    #[serde(default, deserialize_with = "nullable", skip_serializing_if = "is_default")]
    pub status: ProxyStatus,
}

/// What to install.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct ProxySpec {
    /// The base DNS name. A Backend is served at `<name>.<layer>.<domain>`.
    #[serde(default)]
    #[schemars(!default)]
    pub domain: String,
    /// How many proxy Pods to run. 0 means none.
    #[serde(default)]
    #[schemars(!default)]
    pub replicas: i64,
    /// How many rpcserver Pods to run. 0 means 2.
    #[serde(default, skip_serializing_if = "is_default")]
    pub rpc_replicas: i64,
    /// How many dashboard Pods to run. 0 means 3.
    #[serde(default, skip_serializing_if = "is_default")]
    pub dashboard_replicas: i64,
    /// The tag of the three images. `latest` if absent.
    #[serde(default, skip_serializing_if = "is_default")]
    pub version: String,
    /// The HTTPS port of the Service. 443 if absent.
    #[serde(default, skip_serializing_if = "is_default")]
    pub port: i64,
    /// The plain HTTP port of the Service. None if absent.
    #[serde(default, skip_serializing_if = "is_default")]
    pub http_port: i64,
    /// The address to ask the load balancer for.
    #[serde(default, skip_serializing_if = "is_default")]
    pub load_balancer_ip: String,
    /// An older spelling of `loadBalancerIp`, which wins.
    #[serde(rename = "loadBalancerIP", default, skip_serializing_if = "is_default")]
    pub old_load_balancer_ip: String,
    /// The cert-manager issuer of the public certificate.
    #[serde(default, deserialize_with = "nullable")]
    #[schemars(!default)]
    pub issuer_ref: IssuerRef,
    /// Where users log in.
    #[serde(default, deserialize_with = "nullable")]
    #[schemars(!default)]
    pub identity_provider: IdentityProvider,
    /// The e-mail addresses of those who administer the installation without a role.
    #[serde(default, deserialize_with = "nullable")]
    #[schemars(!default)]
    pub root_users: Vec<String>,
    /// Where login sessions are kept.
    #[serde(default, deserialize_with = "nullable")]
    #[schemars(!default)]
    pub session: Session,
    /// The authority for client certificates and for traffic between the components. Local if absent.
    #[serde(default, deserialize_with = "nullable", skip_serializing_if = "is_default")]
    pub certificate_authority: CertificateAuthority,
    /// The Backends to serve. None if absent.
    #[serde(default, deserialize_with = "nullable", skip_serializing_if = "is_default")]
    pub backend_selector: ObjectSelector,
    /// The Roles to offer. None if absent.
    #[serde(default, deserialize_with = "nullable", skip_serializing_if = "is_default")]
    pub role_selector: ObjectSelector,
    /// The RpcPermissions to offer. None if absent.
    #[serde(default, deserialize_with = "nullable", skip_serializing_if = "is_default")]
    pub rpc_permission_selector: ObjectSelector,
    /// Prefer a different node for each Pod of a component.
    #[serde(default, skip_serializing_if = "is_default")]
    pub anti_affinity: bool,
    /// Prometheus monitoring.
    #[serde(default, deserialize_with = "nullable", skip_serializing_if = "is_default")]
    pub monitor: Monitor,
    /// Replaces the requests and limits of the proxy's container.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub proxy_resources: Option<ResourceRequirements>,
    /// Replaces the requests and limits of the rpcserver's container.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rpc_server_resources: Option<ResourceRequirements>,
    /// Where the installation keeps its state.
    #[serde(default, deserialize_with = "nullable", skip_serializing_if = "is_default")]
    pub data_store: DataStore,
    /// Log at the level `debug`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub development: bool,
    /// Has no effect. Use `dataStore.etcd.backup`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub backup: Option<DeprecatedBackup>,
}

/// A cert-manager issuer.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct IssuerRef {
    /// Its name.
    #[serde(default)]
    #[schemars(!default)]
    pub name: String,
    /// `Issuer`, `ClusterIssuer`, or the kind of an external issuer.
    #[serde(default, skip_serializing_if = "is_default")]
    pub kind: String,
    /// The API group of an external issuer.
    #[serde(default, skip_serializing_if = "is_default")]
    pub group: String,
}

/// An OIDC provider.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct IdentityProvider {
    /// `google`, `okta`, `azure` or `custom`.
    #[serde(default)]
    #[schemars(!default)]
    pub provider: String,
    /// The id of the OAuth client.
    #[serde(default, skip_serializing_if = "is_default")]
    pub client_id: String,
    /// Where the client's secret is. Both the name and the key are needed.
    #[serde(default, deserialize_with = "nullable", skip_serializing_if = "is_default")]
    pub client_secret_ref: SecretRef,
    /// Where the provider sends users back to: `https://<domain>/auth/callback`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub redirect_url: String,
    /// The organisation's domain, for `okta` and `azure`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub domain: String,
    /// The issuer's URL, for `custom`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub issuer: String,
}

/// A Secret in the Proxy's namespace.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct SecretRef {
    /// Its name.
    #[serde(default)]
    #[schemars(!default)]
    pub name: String,
    /// The entry to use.
    #[serde(default, skip_serializing_if = "is_default")]
    pub key: String,
}

/// Where login sessions are kept.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Session {
    /// `secure_cookie` or `memcached`.
    #[serde(rename = "type", default)]
    #[schemars(!default)]
    pub type_: String,
    /// Names the Secret with the cookie keys, unless the type is `secure_cookie`. The key is not used.
    #[serde(default, deserialize_with = "nullable", skip_serializing_if = "is_default")]
    pub key_secret_ref: SecretRef,
    /// The servers, as `host:port`, for `memcached`.
    #[serde(default, deserialize_with = "nullable", skip_serializing_if = "is_default")]
    pub servers: Vec<String>,
}

/// The internal certificate authority.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct CertificateAuthority {
    /// An authority in the Secret `<name>-ca`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub local: Option<LocalAuthority>,
    /// Vault's PKI engine.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub vault: Option<VaultAuthority>,
}

/// The subject of the generated authority. A later change does not reissue it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct LocalAuthority {
    /// The common name. `Heimdallr CA` if absent.
    #[serde(default, skip_serializing_if = "is_default")]
    pub name: String,
    /// The organisation.
    #[serde(default, skip_serializing_if = "is_default")]
    pub organization: String,
    /// The organisational unit.
    #[serde(default, skip_serializing_if = "is_default")]
    pub administrator_unit: String,
    /// The country. `jp` if absent.
    #[serde(default, skip_serializing_if = "is_default")]
    pub country: String,
}

/// Vault's PKI engine.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct VaultAuthority {
    /// Vault's URL.
    #[serde(default)]
    #[schemars(!default)]
    pub addr: String,
    /// A Vault token. Whoever can read the Proxy can read it. The files that hold it are Secrets.
    #[serde(default)]
    #[schemars(!default)]
    pub token: String,
    /// The PKI role.
    #[serde(default)]
    #[schemars(!default)]
    pub role: String,
}

/// Prometheus monitoring.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Monitor {
    /// Keep a ServiceMonitor and a PodMonitor, if the cluster has those kinds.
    #[serde(default, skip_serializing_if = "is_default")]
    pub prometheus_monitoring: bool,
    /// Their labels.
    #[serde(default, deserialize_with = "nullable", skip_serializing_if = "is_default")]
    pub labels: BTreeMap<String, String>,
}

/// What was last seen of an installation.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct ProxyStatus {
    /// Whether all three Deployments have their replicas ready, of whatever version.
    #[serde(default)]
    #[schemars(!default)]
    pub ready: bool,
    /// `Creating`, `Running` or `Error`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub phase: String,
    /// How many Backends are selected, the dashboard's included.
    #[serde(default, skip_serializing_if = "is_default")]
    pub number_of_backends: i64,
    /// How many Roles are selected, the default one included.
    #[serde(default, skip_serializing_if = "is_default")]
    pub number_of_roles: i64,
    /// How many RpcPermissions are selected, the default one included.
    #[serde(default, skip_serializing_if = "is_default")]
    pub number_of_rpc_permissions: i64,
    /// The Secret with the internal authority. Once named here, a Secret is never generated again.
    #[serde(default, skip_serializing_if = "is_default")]
    pub ca_secret_name: String,
    /// The Secret with the key that signs identity tokens.
    #[serde(default, skip_serializing_if = "is_default")]
    pub signing_private_key_secret_name: String,
    /// The Secret that GitHub signs its deliveries with.
    #[serde(default, skip_serializing_if = "is_default")]
    pub github_webhook_secret_name: String,
    /// The Secret with the keys of session cookies.
    #[serde(default, skip_serializing_if = "is_default")]
    pub cookie_secret_name: String,
    /// The Secret with the token that the components show each other.
    #[serde(default, skip_serializing_if = "is_default")]
    pub internal_token_secret_name: String,
    /// The generation that this status speaks of.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub observed_generation: Option<i64>,
    /// `Ready`, whose reason says what is awaited or wrong; `Reconciling`, `Stalled` or `Paused` while they
    /// are true; and `ResolvedRefs`, which is false while a reference or a host is refused.
    #[serde(default, deserialize_with = "nullable", skip_serializing_if = "is_default")]
    #[schemars(schema_with = "kube_utils::crd::conditions")]
    pub conditions: Vec<Condition>,
}

impl fmt::Debug for VaultAuthority {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("VaultAuthority")
            .field("addr", &self.addr)
            .field("role", &self.role)
            .finish_non_exhaustive()
    }
}
