use aws_lc_rs::digest::{SHA256, digest};
use kube_utils::text::hex;
use serde_json::Value;

/// Twenty hex digits that stand for `value`. They are stored, so they must never change.
pub(crate) fn hash(mut value: Value) -> String {
    value.sort_all_objects();
    hex(&digest(&SHA256, value.to_string().as_bytes()).as_ref()[..10])
}

/// The first half of that, for names that people read and type.
pub(crate) fn short_hash(value: Value) -> String {
    let mut digits = hash(value);
    digits.truncate(10);
    digits
}
