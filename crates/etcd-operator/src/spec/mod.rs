//! From a resource to a [`Cluster`] that later stages can trust.

mod cluster;
mod environment;
mod hash;
mod validate;

pub use self::{cluster::Cluster, environment::Environment, validate::InvalidSpec};
pub(crate) use self::{
    cluster::{is_own_annotation, is_own_label, quorum},
    hash::{hash, short_hash},
};
