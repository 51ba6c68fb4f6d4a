//! Reading any object's metadata, without copying it.

use jiff::Timestamp;
use kube::{Resource, ResourceExt};

/// The object's name; empty if it is yet to be generated.
pub fn name(object: &impl Resource) -> &str {
    object.meta().name.as_deref().unwrap_or_default()
}

/// The object's namespace; empty if it has none.
pub fn namespace(object: &impl Resource) -> &str {
    object.meta().namespace.as_deref().unwrap_or_default()
}

/// The object's uid; empty if it has not been stored.
pub fn uid(object: &impl Resource) -> &str {
    object.meta().uid.as_deref().unwrap_or_default()
}

/// The value of a label, which may be empty.
pub fn label<'a>(object: &'a impl Resource, key: &str) -> Option<&'a str> {
    object.labels().get(key).map(String::as_str)
}

/// The value of an annotation, which may be empty.
pub fn annotation<'a>(object: &'a impl Resource, key: &str) -> Option<&'a str> {
    object.annotations().get(key).map(String::as_str)
}

/// Whether the object has been deleted, and stays only for a finalizer or a grace period.
pub fn is_deleting(object: &impl Resource) -> bool {
    object.meta().deletion_timestamp.is_some()
}

/// When the object was created; the epoch if it has not been stored.
pub fn created_at(object: &impl Resource) -> Timestamp {
    object
        .meta()
        .creation_timestamp
        .as_ref()
        .map_or(Timestamp::UNIX_EPOCH, |time| time.0)
}
