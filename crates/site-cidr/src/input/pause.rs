//! The annotation that pauses a Site or a pool.

use kube::Resource;
use kube_utils::{meta::is_deleting, status};

/// Whether other loops than the object's own must leave it alone. As there, deletion ends a pause.
pub(crate) fn is_paused(object: &impl Resource) -> bool {
    status::is_paused(object) && !is_deleting(object)
}
