use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, ObjectMeta};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Header, is_default, nullable, size};

/// A role that users can be given in Heimdallr's dashboard. RoleBindings say what it reaches.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Role {
    #[serde(flatten, skip_deserializing)]
    #[schemars(skip)]
    header: Header<Self>,
    /// Its name, labels and so on.
    #[serde(default)]
    #[schemars(skip)]
    pub metadata: ObjectMeta,
    /// How it is shown.
    #[serde(default, deserialize_with = "nullable", skip_serializing_if = "is_default")]
    pub spec: RoleSpec,
    /// What it is bound to.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub status: Option<RoleStatus>,
}

/// How a Role is shown.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct RoleSpec {
    /// A short name for people.
    #[serde(default, skip_serializing_if = "is_default")]
    pub title: String,
    /// What it is for.
    #[serde(default, skip_serializing_if = "is_default")]
    pub description: String,
    /// Binds it to a Backend called `dashboard` beside it, or to the Proxy's own dashboard if the Proxy is
    /// annotated `proxy.f110.dev/bind-dashboard: "true"`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub allow_dashboard: bool,
}

/// What a Role is bound to.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct RoleStatus {
    /// Every subject of its bindings, found or not, as `namespace/name/permission`.
    #[serde(default, deserialize_with = "nullable")]
    #[schemars(!default)]
    pub backends: Vec<String>,
    /// The generation that this status speaks of.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub observed_generation: Option<i64>,
    /// `Ready`; and `Reconciling`, `Stalled` or `Paused` while they are true.
    #[serde(default, deserialize_with = "nullable", skip_serializing_if = "is_default")]
    #[schemars(schema_with = "kube_utils::crd::conditions")]
    pub conditions: Vec<Condition>,
}

/// Lets the holders of a Role reach Backends and call RPCs.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RoleBinding {
    #[serde(flatten, skip_deserializing)]
    #[schemars(skip)]
    header: Header<Self>,
    /// Its name, labels and so on.
    #[serde(default)]
    #[schemars(skip)]
    pub metadata: ObjectMeta,
    /// The Role.
    #[serde(default, deserialize_with = "nullable", skip_serializing_if = "is_default")]
    pub role_ref: RoleRef,
    /// What the Role may reach, not who holds it.
    #[serde(default, deserialize_with = "size::list", skip_serializing_if = "is_default")]
    pub subjects: Vec<Subject>,
}

/// A Role.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct RoleRef {
    /// Its name.
    #[serde(default)]
    #[schemars(!default)]
    pub name: String,
    /// Its namespace.
    #[serde(default)]
    #[schemars(!default)]
    pub namespace: String,
}

/// Something that a Role may reach.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Subject {
    /// `Backend` or `RpcPermission`.
    #[serde(default)]
    #[schemars(!default)]
    pub kind: String,
    /// Its name.
    #[serde(default)]
    #[schemars(!default)]
    pub name: String,
    /// A Backend's namespace. The Role's if absent.
    #[serde(default, skip_serializing_if = "is_default")]
    pub namespace: String,
    /// Which of a Backend's permissions to grant.
    #[serde(default, skip_serializing_if = "is_default")]
    pub permission: String,
}

/// A set of Heimdallr's own gRPC methods, which a RoleBinding can grant.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RpcPermission {
    #[serde(flatten, skip_deserializing)]
    #[schemars(skip)]
    header: Header<Self>,
    /// Its name, labels and so on.
    #[serde(default)]
    #[schemars(skip)]
    pub metadata: ObjectMeta,
    /// The methods.
    #[serde(default, deserialize_with = "nullable", skip_serializing_if = "is_default")]
    pub spec: RpcPermissionSpec,
    /// Whether it is offered.
    #[serde(default, deserialize_with = "nullable", skip_serializing_if = "is_default")]
    pub status: RpcPermissionStatus,
}

/// A set of gRPC methods.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct RpcPermissionSpec {
    /// Dotted method names, in which `*` stands for any one part.
    #[serde(default, deserialize_with = "size::list")]
    #[schemars(!default)]
    pub allow: Vec<String>,
}

/// Whether it is offered.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct RpcPermissionStatus {
    /// The generation that this status speaks of.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub observed_generation: Option<i64>,
    /// `Ready`; and `Reconciling`, `Stalled` or `Paused` while they are true.
    #[serde(default, deserialize_with = "nullable", skip_serializing_if = "is_default")]
    #[schemars(schema_with = "kube_utils::crd::conditions")]
    pub conditions: Vec<Condition>,
}
