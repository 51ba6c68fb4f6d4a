//! The forms of text that Heimdallr reads, and that others must be able to.

pub(crate) mod syntax;
pub(crate) mod yaml;

use aws_lc_rs::digest::{SHA256, digest};
use serde::Serialize;

/// The SHA-256 of `text`, in lower-case hexadecimal.
pub(crate) fn sha256(text: &str) -> String {
    kube_utils::text::hex(digest(&SHA256, text.as_bytes()).as_ref())
}

/// `value` as compact JSON.
pub(crate) fn json(value: &impl Serialize) -> String {
    serde_json::to_string(value).unwrap_or_default()
}
