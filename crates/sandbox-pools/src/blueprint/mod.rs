//! What Sandboxes are made from: a template's blueprint, its hashes and its secure defaults.

mod hash;
mod template;

pub(crate) use self::template::PreparedTemplate;
pub use self::{
    hash::{blueprint_hash, name_hash, pod_template_hash},
    template::apply_secure_defaults,
};
