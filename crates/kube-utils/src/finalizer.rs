//! Holding back an object's deletion.

use kube::{Resource, ResourceExt};

/// Whether the object carries `finalizer`.
pub fn has(object: &impl Resource, finalizer: &str) -> bool {
    object.finalizers().iter().any(|other| other == finalizer)
}
