//! The Pods of `kube-system`, among which are the mirrors of static kube-proxies.

use k8s_openapi::api::core::v1::Pod;
use kube::{Resource, core::ObjectMeta};
use serde::{Deserialize, Serialize, de::IgnoredAny};

use super::recognize::is_kube_proxy;

/// No more of a Pod than a cache needs. Static Pods share no label to select them by, and a large
/// cluster has tens of thousands of others here.
#[derive(Resource, Clone, Debug, Serialize, Deserialize)]
#[resource(inherit = Pod)]
#[serde(from = "Stored")]
pub(crate) struct SystemPod {
    metadata: ObjectMeta,
    /// The Node, if this is the mirror of its kube-proxy.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) proxies: Option<String>,
}

/// A Pod from the API server, or a [`SystemPod`] from a packed cache.
#[derive(Deserialize)]
struct Stored {
    metadata: StoredMetadata,
    spec: Option<StoredSpec>,
    proxies: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct StoredMetadata {
    name: Option<String>,
    namespace: Option<String>,
    uid: Option<String>,
    resource_version: Option<String>,
    annotations: Option<StoredAnnotations>,
}

#[derive(Deserialize)]
struct StoredAnnotations {
    #[serde(rename = "kubernetes.io/config.mirror")]
    mirror: Option<IgnoredAny>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct StoredSpec {
    node_name: Option<String>,
    containers: Vec<StoredContainer>,
}

#[derive(Deserialize)]
struct StoredContainer {
    name: String,
    image: Option<String>,
}

impl From<Stored> for SystemPod {
    fn from(
        Stored {
            metadata,
            spec,
            proxies,
        }: Stored,
    ) -> Self {
        let StoredMetadata {
            name,
            namespace,
            uid,
            resource_version,
            annotations,
        } = metadata;
        let is_mirror = annotations.is_some_and(|annotations| annotations.mirror.is_some());
        let runs_proxy = |spec: &StoredSpec| {
            spec.containers
                .iter()
                .any(|it| is_kube_proxy(&it.name, it.image.as_deref()))
        };
        let node = spec
            .filter(|spec| is_mirror && runs_proxy(spec))
            .and_then(|spec| spec.node_name);
        let metadata = ObjectMeta {
            name,
            namespace,
            uid,
            resource_version,
            ..ObjectMeta::default()
        };
        Self {
            metadata,
            proxies: node.or(proxies),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::fixtures::{merged, object};

    #[test]
    fn only_the_mirror_of_a_kube_proxy_names_its_node_and_it_survives_packing() {
        let mirror = json!({
            "metadata": {"labels": {"tier": "node"}, "annotations": {"kubernetes.io/config.mirror": "hash", "other": ""}},
            "spec": {"nodeName": "n", "containers": [{"name": "kube-proxy"}]},
        });
        for (change, expected) in [
            (json!({}), Some("n")),
            (
                json!({"spec": {"containers": [{"name": "main", "image": "mirror.example/kube-proxy:1"}]}}),
                Some("n"),
            ),
            (json!({"spec": {"containers": [{"name": "etcd"}]}}), None),
            (
                json!({"metadata": {"annotations": {"kubernetes.io/config.mirror": null}}}),
                None,
            ),
        ] {
            let packed = json!(object::<SystemPod>("p", &merged(mirror.clone(), &change)));
            assert_eq!(
                packed["metadata"],
                json!({"name": "p", "uid": "p-uid", "resourceVersion": "1"})
            );
            assert_eq!(
                serde_json::from_value::<SystemPod>(packed).unwrap().proxies.as_deref(),
                expected
            );
        }
    }
}
