//! Which Site a DaemonSet stands for.

use k8s_openapi::api::apps::v1::DaemonSet;
use kube_utils::{
    Key,
    meta::{is_deleting, label, name},
};

use crate::kube_proxy::{APP, NAME_LABEL, PREFIX};

/// The Site of a DaemonSet in our namespace. One without the prefix stands for the Site of its name.
pub(crate) fn site_key(set: &Key, namespace: &str) -> Option<Key> {
    (set.namespace() == Some(namespace)).then(|| Key::cluster(site_name(set.name())))
}

/// Whether a DaemonSet in our namespace is to go, now that `gone_site` does not exist.
pub(super) fn is_unwanted(set: &DaemonSet, gone_site: &str) -> bool {
    label(set, NAME_LABEL) == Some(APP) && site_name(name(set)) == gone_site && !is_deleting(set)
}

fn site_name(set: &str) -> &str {
    set.strip_prefix(PREFIX).unwrap_or(set)
}
