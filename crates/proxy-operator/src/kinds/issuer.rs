use kube::api::ObjectMeta;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::api::resource;

/// A cert-manager issuer, of a namespace or of the cluster.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct AnyIssuer<const IS_NAMESPACED: bool> {
    metadata: ObjectMeta,
    #[serde(default)]
    spec: IssuerSpec,
}

pub(crate) type Issuer = AnyIssuer<true>;
pub(crate) type ClusterIssuer = AnyIssuer<false>;
resource! { Issuer, "cert-manager.io", "v1", "Issuer", "issuers", NamespaceResourceScope }
resource! { ClusterIssuer, "cert-manager.io", "v1", "ClusterIssuer", "clusterissuers", ClusterResourceScope }

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct IssuerSpec {
    self_signed: Option<Value>,
    ca: Option<Value>,
}

impl<const IS_NAMESPACED: bool> AnyIssuer<IS_NAMESPACED> {
    pub(crate) fn is_private(&self) -> bool {
        self.spec.self_signed.is_some() || self.spec.ca.is_some()
    }
}
