//! Whose a child is.

use std::collections::BTreeMap;

use kube::core::ObjectMeta;
use kube_utils::owner;

use crate::{Cluster, api};

/// For a child that goes with the resource.
pub(crate) fn owned_metadata(cluster: &Cluster, name: &str) -> ObjectMeta {
    ObjectMeta {
        namespace: Some(cluster.names().namespace().to_owned()),
        name: Some(name.to_owned()),
        owner_references: Some(vec![owner::reference(cluster.resource())]),
        ..ObjectMeta::default()
    }
}

/// The same with the label that the caches go by.
pub(super) fn labelled_metadata(cluster: &Cluster, name: &str) -> ObjectMeta {
    ObjectMeta {
        labels: Some(labels(cluster, None)),
        ..owned_metadata(cluster, name)
    }
}

/// For a child that holds or unlocks the data: a claim, a ConfigMap or the CA.
///
/// To outlast the resource it has no owner, so nothing depends on the operator running when that is
/// deleted. The cluster's identity in an annotation says whose it is.
pub(crate) fn lasting_metadata(cluster: &Cluster, name: &str) -> ObjectMeta {
    let mut metadata = labelled_metadata(cluster, name);
    metadata.annotations = Some([(api::IDENTITY_ANNOTATION.to_owned(), cluster.identity().to_owned())].into());
    metadata.owner_references.take_if(|_| cluster.is_retained());
    metadata
}

pub(super) fn labels(cluster: &Cluster, role: Option<&str>) -> BTreeMap<String, String> {
    let mut labels = BTreeMap::from([(api::NAME_LABEL.to_owned(), cluster.names().cluster().to_owned())]);
    labels.extend(role.map(|role| (api::ROLE_LABEL.to_owned(), role.to_owned())));
    labels
}
