#![doc = include_str!("../README.md")]
// The controller is the only caller of some of the pure code.
#![cfg_attr(not(feature = "controller"), allow(dead_code, unreachable_pub, unused_imports))]

pub mod api;
mod backup;
pub mod certificates;
pub mod children;
pub mod etcd;
#[cfg(test)]
mod fixtures;
mod members;
pub mod pods;
mod rbac;
mod record;
mod spec;

pub use api::{
    EtcdBackup, EtcdCluster, EtcdClusterSpec, EtcdClusterStatus, EtcdRestore, Names, ParseVersionError, Phase, Version,
};
pub use pods::view::{ClusterView, MemberView, State};
pub use rbac::RBAC;
pub use spec::{Cluster, Environment, InvalidSpec};

#[cfg(feature = "controller")]
mod app;
#[cfg(feature = "controller")]
mod clusters;
#[cfg(feature = "controller")]
mod continuous;
#[cfg(feature = "controller")]
mod controller;
#[cfg(feature = "controller")]
mod jobs;
#[cfg(feature = "controller")]
mod metrics;
#[cfg(feature = "controller")]
pub mod network;
#[cfg(feature = "controller")]
mod requests;
#[cfg(feature = "controller")]
mod transfer;

#[cfg(feature = "controller")]
#[doc(hidden)]
pub use app::main;
#[cfg(feature = "controller")]
pub use {
    clusters::{Options, cluster_of},
    controller::{Controller, install},
    kube_utils::Probe,
};
