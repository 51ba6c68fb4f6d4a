//! The kinds of the Gateway API, as far as they are read.

use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use kube::api::ObjectMeta;
use kube_utils::{Key, meta::namespace};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::api::{GATEWAY_CONTROLLER, LabelRequirement, resource};

pub(crate) const GROUP: &str = "gateway.networking.k8s.io";

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Object<Spec, Status> {
    pub(crate) metadata: ObjectMeta,
    pub(crate) spec: Spec,
    pub(crate) status: Status,
}

pub(crate) type GatewayClass = Object<ClassSpec, Conditions>;
pub(crate) type Gateway = Object<GatewaySpec, GatewayStatus>;
pub(crate) type HttpRoute = Object<RouteSpec, RouteStatus>;
pub(crate) type ReferenceGrant = Object<GrantSpec, Unread>;
pub(crate) type Namespace = Object<Unread, Unread>;

resource! { GatewayClass, "gateway.networking.k8s.io", "v1", "GatewayClass", "gatewayclasses", ClusterResourceScope }
resource! { Gateway, "gateway.networking.k8s.io", "v1", "Gateway", "gateways", NamespaceResourceScope }
resource! { HttpRoute, "gateway.networking.k8s.io", "v1", "HTTPRoute", "httproutes", NamespaceResourceScope }
// The one version that every release of the standard channel serves.
resource! { ReferenceGrant, "gateway.networking.k8s.io", "v1beta1", "ReferenceGrant", "referencegrants", NamespaceResourceScope }
resource! { Namespace, "", "v1", "Namespace", "namespaces", ClusterResourceScope }

impl GatewayClass {
    pub(crate) fn is_ours(&self) -> bool {
        self.spec.controller_name == GATEWAY_CONTROLLER
    }
}

impl Gateway {
    pub(crate) fn class(&self) -> Key {
        Key::cluster(&self.spec.gateway_class_name)
    }
}

impl HttpRoute {
    /// The Gateway that one of its parents is.
    pub(crate) fn gateway(&self, parent: &Reference) -> Option<Key> {
        (parent.is(GROUP, "Gateway") && parent.name.is_some()).then(|| self.key_of(parent))
    }

    pub(crate) fn gateways(&self) -> Vec<Key> {
        self.spec.parent_refs.iter().filter_map(|it| self.gateway(it)).collect()
    }

    pub(crate) fn services(&self) -> Vec<Key> {
        let targets = self.spec.rules.iter().flat_map(|rule| &rule.backend_refs);
        targets.map(|target| self.key_of(target)).collect()
    }

    /// The key of what one of its references names.
    pub(crate) fn key_of(&self, reference: &Reference) -> Key {
        let there = reference.namespace.as_deref().unwrap_or(namespace(self));
        Key::new(there, reference.name.as_deref().unwrap_or_default())
    }
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Unread {}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Conditions {
    pub(crate) conditions: Vec<Condition>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct ClassSpec {
    pub(crate) controller_name: String,
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct GatewaySpec {
    pub(crate) gateway_class_name: String,
    pub(crate) listeners: Vec<Listener>,
    pub(crate) addresses: Vec<GatewayAddress>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct GatewayAddress {
    #[serde(rename = "type")]
    pub(crate) type_: String,
    pub(crate) value: String,
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct GatewayStatus {
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) addresses: Vec<GatewayAddress>,
    pub(crate) conditions: Vec<Condition>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) listeners: Vec<ListenerStatus>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct ListenerStatus {
    pub(crate) name: String,
    pub(crate) supported_kinds: Vec<Reference>,
    pub(crate) attached_routes: usize,
    pub(crate) conditions: Vec<Condition>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Listener {
    pub(crate) name: String,
    pub(crate) hostname: String,
    pub(crate) port: i64,
    pub(crate) protocol: String,
    pub(crate) allowed_routes: AllowedRoutes,
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct AllowedRoutes {
    pub(crate) kinds: Vec<Reference>,
    pub(crate) namespaces: RouteNamespaces,
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct RouteNamespaces {
    pub(crate) from: String,
    pub(crate) selector: Option<LabelSelector>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct LabelSelector {
    pub(crate) match_labels: BTreeMap<String, String>,
    pub(crate) match_expressions: Vec<LabelRequirement>,
}

/// Any of the API's references. Each kind of reference has some of these fields.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Reference {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) group: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) kind: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) namespace: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) name: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) section_name: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) port: Option<i64>,
    #[serde(flatten)]
    pub(crate) rest: Map<String, Value>,
}

impl Reference {
    /// An absent group or kind is the one that the API expects in that place.
    pub(crate) fn is(&self, group: &str, kind: &str) -> bool {
        self.group.as_deref().is_none_or(|ours| ours == group) && self.kind.as_deref().is_none_or(|ours| ours == kind)
    }
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct RouteSpec {
    pub(crate) parent_refs: Vec<Reference>,
    pub(crate) hostnames: Vec<String>,
    pub(crate) rules: Vec<Rule>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Rule {
    pub(crate) matches: Vec<Map<String, Value>>,
    pub(crate) filters: Vec<Value>,
    pub(crate) backend_refs: Vec<Reference>,
    /// Whatever else it asks for, which a later version of the API may add to.
    #[serde(flatten)]
    pub(crate) rest: Map<String, Value>,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct RouteStatus {
    pub(crate) parents: Vec<ParentStatus>,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct ParentStatus {
    pub(crate) parent_ref: Reference,
    pub(crate) controller_name: String,
    pub(crate) conditions: Vec<Condition>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct GrantSpec {
    pub(crate) from: Vec<Reference>,
    pub(crate) to: Vec<Reference>,
}
