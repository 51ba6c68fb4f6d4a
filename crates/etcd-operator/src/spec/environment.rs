use kube_utils::meta;

use crate::{EtcdCluster, Names};

/// What all clusters of one operator have in common.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Environment {
    /// The domain that cluster DNS serves.
    pub cluster_domain: String,
    /// The etcd image, without a tag.
    pub etcd_image_repository: String,
    /// The image that receives the snapshot in a restore: the operator's own.
    pub helper_image: String,
    /// The keys that `template`'s annotations may have although they lift the members' confinement.
    pub allowed_annotations: Vec<String>,
    /// The namespaces whose clusters may back up with the credentials in the operator's own environment, or `*`.
    pub ambient_credentials_namespaces: Vec<String>,
}

impl Default for Environment {
    fn default() -> Self {
        Self {
            cluster_domain: "cluster.local".to_owned(),
            etcd_image_repository: "gcr.io/etcd-development/etcd".to_owned(),
            helper_image: concat!("localhost/sextet/etcd-operator:", env!("CARGO_PKG_VERSION")).to_owned(),
            allowed_annotations: Vec::new(),
            ambient_credentials_namespaces: Vec::new(),
        }
    }
}

impl Environment {
    pub(crate) fn names_of(&self, resource: &EtcdCluster) -> Names {
        Names::new(meta::namespace(resource), meta::name(resource), &self.cluster_domain)
    }
}
