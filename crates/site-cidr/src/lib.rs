#![doc = include_str!("../README.md")]
// The controller is the only caller of some of the pure code.
#![cfg_attr(not(feature = "controller"), allow(dead_code))]

pub mod api;
pub mod validate;

mod allocator;
mod eligibility;
#[cfg(test)]
mod fixtures;
mod input;
mod kube_proxy;
mod ledger;
mod membership;
mod node;
mod rbac;
mod topology;

pub use allocator::{AllocateError, Allocator, AllocatorSnapshot, PoolError};
pub use eligibility::{
    Ineligible,
    address::{AddressError, ExternalIps, external_ips},
    check_eligibility,
};
pub use input::{
    cidr::{Family, ParseCidrError},
    pattern::PatternError,
};
pub use ipnet::IpNet;
pub use kube_proxy::{
    daemon_set::kube_proxy_daemon_set,
    image::{
        reference::{ImageReference, ParseImageError},
        tag::{TagError, choose_tag},
    },
};
pub use ledger::{dry_run::Unserved, scope::Scope};
pub use membership::{assignments::assignment_for, site_of, slices::slices_of};
pub use node::{
    agent::{agent_node, is_stale_agent},
    site_label,
};
pub use rbac::RBAC;
pub use topology::{Route, RouteKind, Topology};

#[cfg(feature = "controller")]
mod app;
#[cfg(feature = "controller")]
mod awaited;
#[cfg(feature = "controller")]
mod context;
#[cfg(feature = "controller")]
mod controller;
#[cfg(feature = "controller")]
mod loops;
#[cfg(feature = "controller")]
mod metrics;
#[cfg(feature = "controller")]
mod options;
#[cfg(feature = "controller")]
mod webhook;

// One folder for each reconciler.
#[cfg(feature = "controller")]
mod agents;
#[cfg(feature = "controller")]
mod conflicts;
#[cfg(feature = "controller")]
mod gateways;
#[cfg(feature = "controller")]
mod nodes;
#[cfg(feature = "controller")]
mod orphans;
#[cfg(feature = "controller")]
mod plain;
#[cfg(feature = "controller")]
mod proxies;
#[cfg(feature = "controller")]
mod reachability;
#[cfg(feature = "controller")]
mod service_ranges;
#[cfg(feature = "controller")]
mod sites;
#[cfg(feature = "controller")]
#[doc(hidden)]
pub mod stand_in;

#[cfg(feature = "controller")]
#[doc(hidden)]
pub use app::main;
#[cfg(feature = "controller")]
pub use {
    api::ensure::EnsureError,
    controller::{InstallError, Reconcilers, install},
    kube_proxy::image::{error::ImageError, resolve::resolve_kube_proxy_image},
    node::slim::Slim,
    nodes::dry_run::{DryRun, dry_run},
    options::{LeaseFence, Options},
    sites::{
        debug_state::{AssignmentState, CacheSizes, DebugState},
        handle::SiteHandle,
    },
};
