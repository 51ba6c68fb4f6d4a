//! From a resource to a [`Cluster`] that later stages can trust.

mod cluster;
mod environment;
mod hash;
mod pods;
mod policy;
mod refusal;
mod tuning;
mod validate;
mod wish;

pub use self::{cluster::Cluster, environment::Environment, refusal::InvalidSpec};
pub(crate) use self::{
    cluster::{is_own_annotation, is_own_label, quorum},
    hash::{hash, short_hash},
    policy::{BackupPolicy, Schedule},
    tuning::{DEFAULT_QUOTA, Tuning},
    wish::{Goal, Shelf, Wish},
};
