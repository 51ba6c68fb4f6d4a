//! kube-proxy: a Site's DaemonSet, its image, and the signs of one that is not ours.

pub(crate) mod daemon_set;
pub(crate) mod evidence;
pub(crate) mod image;
#[cfg(feature = "controller")]
pub(crate) mod mirror;
pub(crate) mod recognize;

use k8s_openapi::api::{
    apps::v1::{DaemonSet, DaemonSetSpec},
    core::v1::PodSpec,
};

pub(crate) const NAME_LABEL: &str = "app.kubernetes.io/name";
/// The value of [`NAME_LABEL`] on our DaemonSets, and the name of their ServiceAccount.
pub(crate) const APP: &str = "unbounded-net-kube-proxy";
/// What precedes a Site's name in that of its DaemonSet.
pub(crate) const PREFIX: &str = "unbounded-net-kube-proxy-";
const CONTAINER: &str = "kube-proxy";

/// The field is an `Option` under k8s-openapi's version features before 1.37. This takes either.
pub(crate) fn spec(set: &DaemonSet) -> Option<&DaemonSetSpec> {
    (&set.spec).into()
}

fn pod_spec(set: &DaemonSet) -> Option<&PodSpec> {
    spec(set)?.template.spec.as_ref()
}
