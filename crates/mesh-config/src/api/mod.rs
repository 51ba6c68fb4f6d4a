//! The `MeshConfig` resource, and the names that others rely on.
//!
//! The schema lets `spec` and `status` hold anything, and so do the types.
//! [`MeshConfig::decode`] turns a spec into one that can be trusted.

mod definition;
mod names;
mod resource;

pub use self::{definition::crds, names::*, resource::MeshConfig};
