//! What Sandboxes are made from: a template's blueprint, its hashes and its secure defaults.

mod hash;
pub(crate) mod spec;
mod template;

pub(crate) use self::template::{PreparedTemplate, name_files};
pub use self::{
    hash::{blueprint_hash, name_hash, pod_template_hash},
    template::apply_secure_defaults,
};
