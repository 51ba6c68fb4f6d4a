//! Nodes and Pods, as the caches hold them.

use std::{borrow::Cow, collections::BTreeMap, ops::Deref};

use k8s_openapi::{
    api::core::v1::{Node, NodeAddress, NodeSpec, NodeStatus, Pod, PodSpec, Taint},
    apimachinery::pkg::apis::meta::v1::{OwnerReference, Time},
};
use kube::{Resource, core::ObjectMeta};
use kube_utils::{
    Cache, Change, Runtime, Watch,
    protobuf::{
        METADATA, Message,
        Shape::{self, List, Object, Text},
    },
};
use serde::{Deserialize, Deserializer, Serialize};

use crate::kube_proxy::evidence::K3S_ARGS_ANNOTATION;

/// A page of whole Nodes, at the usual size, takes more memory than a thousand slim ones.
const NODES_PER_PAGE: u32 = 100;
const OUR_ANNOTATIONS: &str = "net.unbounded-cloud.io/";

/// What [`Slim`] reads of a Node.
const NODE: Message = &[
    (1, "metadata", METADATA),
    (
        2,
        "spec",
        Object(&[
            (1, "podCIDR", Text),
            (5, "taints", List(&TAINT)),
            (7, "podCIDRs", List(&Text)),
        ]),
    ),
    (3, "status", Object(&[(5, "addresses", List(&ADDRESS))])),
];
/// The same without the labels, which are most of it. Plain mode reads none.
const UNLABELLED_NODE: Message = &[(1, "metadata", IDENTITY), NODE[1], NODE[2]];
const IDENTITY: Shape = Object(&[
    (1, "name", Text),
    (5, "uid", Text),
    (6, "resourceVersion", Text),
    (9, "deletionTimestamp", Shape::Time),
    (12, "annotations", Shape::Strings),
]);
const TAINT: Shape = Object(&[(1, "key", Text), (2, "value", Text), (3, "effect", Text)]);
const ADDRESS: Shape = Object(&[(1, "type", Text), (2, "address", Text)]);

/// A Node or a Pod with only the fields that the reconcilers read. The rest is never even parsed.
///
/// Both keep their name, uid, version, labels, owners, deletion time, and the annotations under
/// `net.unbounded-cloud.io/`. A Node also keeps its pod CIDRs, its addresses, its taints without
/// their times, and the annotation with k3s's flags. A Pod keeps its `nodeName`.
#[derive(Clone, Debug, Serialize)]
#[serde(transparent)]
pub struct Slim<K>(pub(crate) K);

#[derive(Deserialize)]
struct Stored<Spec, Status> {
    metadata: StoredMetadata,
    spec: Option<Spec>,
    status: Option<Status>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct StoredMetadata {
    name: Option<String>,
    namespace: Option<String>,
    uid: Option<String>,
    resource_version: Option<String>,
    labels: Option<BTreeMap<String, String>>,
    annotations: Option<BTreeMap<String, String>>,
    owner_references: Option<Vec<OwnerReference>>,
    deletion_timestamp: Option<Time>,
}

#[derive(Deserialize)]
struct StoredNodeSpec {
    #[serde(rename = "podCIDR")]
    pod_cidr: Option<String>,
    #[serde(rename = "podCIDRs")]
    pod_cidrs: Option<Vec<String>>,
    taints: Option<Vec<StoredTaint>>,
}

/// Without `timeAdded`, which may be beyond our calendar. Every Node must decode, or its CIDRs would
/// be handed out again, so only what the API server itself sets may be read as more than text.
#[derive(Default, Deserialize)]
#[serde(default)]
struct StoredTaint {
    key: String,
    value: Option<String>,
    effect: String,
}

#[derive(Deserialize)]
struct StoredNodeStatus {
    addresses: Option<Vec<NodeAddress>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct StoredPodSpec {
    node_name: Option<String>,
}

impl<'de> Deserialize<'de> for Slim<Node> {
    fn deserialize<D: Deserializer<'de>>(json: D) -> Result<Self, D::Error> {
        let Stored { metadata, spec, status } = Stored::deserialize(json)?;
        let spec = spec.map(
            |StoredNodeSpec {
                 pod_cidr,
                 pod_cidrs,
                 taints,
             }| NodeSpec {
                pod_cidr,
                pod_cidrs,
                taints: taints.map(|taints| taints.into_iter().map(Taint::from).collect()),
                ..NodeSpec::default()
            },
        );
        let status = status.map(|StoredNodeStatus { addresses }| NodeStatus {
            addresses,
            ..NodeStatus::default()
        });
        Ok(Self(Node {
            metadata: metadata.into(),
            spec,
            status,
        }))
    }
}

impl<'de> Deserialize<'de> for Slim<Pod> {
    fn deserialize<D: Deserializer<'de>>(json: D) -> Result<Self, D::Error> {
        let Stored { metadata, spec, .. } = Stored::<_, serde::de::IgnoredAny>::deserialize(json)?;
        let spec = spec.map(|StoredPodSpec { node_name }| PodSpec {
            node_name,
            ..PodSpec::default()
        });
        Ok(Self(Pod {
            metadata: metadata.into(),
            spec,
            status: None,
        }))
    }
}

impl From<StoredTaint> for Taint {
    fn from(StoredTaint { key, value, effect }: StoredTaint) -> Self {
        Self {
            key,
            value,
            effect,
            time_added: None,
        }
    }
}

impl From<StoredMetadata> for ObjectMeta {
    fn from(mut stored: StoredMetadata) -> Self {
        stored
            .annotations
            .iter_mut()
            .for_each(|all| all.retain(|key, _| key.starts_with(OUR_ANNOTATIONS) || key == K3S_ARGS_ANNOTATION));
        Self {
            name: stored.name,
            namespace: stored.namespace,
            uid: stored.uid,
            resource_version: stored.resource_version,
            labels: stored.labels,
            annotations: stored.annotations.filter(|ours| !ours.is_empty()),
            owner_references: stored.owner_references,
            deletion_timestamp: stored.deletion_timestamp,
            ..Self::default()
        }
    }
}

impl<K> Deref for Slim<K> {
    type Target = K;

    fn deref(&self) -> &K {
        &self.0
    }
}

impl<K: Resource<DynamicType = ()>> Resource for Slim<K> {
    type DynamicType = ();
    type Scope = K::Scope;

    fn kind(unit: &()) -> Cow<'_, str> {
        K::kind(unit)
    }

    fn group(unit: &()) -> Cow<'_, str> {
        K::group(unit)
    }

    fn version(unit: &()) -> Cow<'_, str> {
        K::version(unit)
    }

    fn plural(unit: &()) -> Cow<'_, str> {
        K::plural(unit)
    }

    fn meta(&self) -> &ObjectMeta {
        self.0.meta()
    }

    fn meta_mut(&mut self) -> &mut ObjectMeta {
        self.0.meta_mut()
    }
}

/// The one cache of Nodes that all reconcilers share.
pub(crate) fn node_cache(runtime: &mut Runtime) -> Cache<Slim<Node>> {
    cache_by(runtime, NODE)
}

/// In its place, for a runtime with nothing but plain mode.
pub(crate) fn unlabelled_node_cache(runtime: &mut Runtime) -> Cache<Slim<Node>> {
    cache_by(runtime, UNLABELLED_NODE)
}

fn cache_by(runtime: &mut Runtime, message: Message) -> Cache<Slim<Node>> {
    let watch = Watch::all().in_pages_of(NODES_PER_PAGE).in_protobuf(message);
    // A block that only looks free must never be given.
    runtime.cache(watch.listing_after_breaks())
}

/// Whether nothing changed that a decision reads.
pub(crate) fn is_heartbeat(change: &Change<Slim<Node>>) -> bool {
    change.before().zip(change.after()).is_some_and(|(old, new)| {
        let was = &old.metadata;
        let is = &new.metadata;
        (&was.uid, &was.labels, &was.annotations, &old.spec, &old.status)
            == (&is.uid, &is.labels, &is.annotations, &new.spec, &new.status)
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::{api::PUBLIC_KEY_ANNOTATION, fixtures::merged};

    #[test]
    fn a_node_keeps_what_is_read_and_nothing_else() {
        let read = json!({
            "apiVersion": "v1", "kind": "Node",
            "metadata": {"name": "n", "uid": "u", "resourceVersion": "7", "labels": {"a": "b"}, "annotations": {PUBLIC_KEY_ANNOTATION: "key"}},
            "spec": {"podCIDR": "10.0.0.0/24", "podCIDRs": ["10.0.0.0/24"], "taints": [{"key": "k", "effect": "NoSchedule"}]},
            "status": {"addresses": [{"type": "InternalIP", "address": "10.1.0.1"}]},
        });
        let unread = json!({
            "metadata": {"annotations": {"theirs": "long"}, "managedFields": [{}]},
            "spec": {"providerID": "cloud"},
            "status": {"images": [{"names": ["a"]}], "conditions": "not even valid"},
        });
        assert_eq!(
            json!(serde_json::from_value::<Slim<Node>>(merged(read.clone(), &unread)).unwrap()),
            read
        );
    }
}
