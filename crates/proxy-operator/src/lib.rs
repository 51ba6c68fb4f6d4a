#![doc = include_str!("../README.md")]
// The controller is the only caller of some of the pure code.
#![cfg_attr(not(feature = "controller"), allow(dead_code))]

mod access;
pub mod api;
mod formats;
mod installation;
mod rbac;
#[cfg(test)]
mod tests;

pub use access::{Access, CrossNamespace, File, Objects, Problem, Reason, Service, Trust};
pub use api::{
    conversion::{ConversionError, convert},
    spec_error::SpecError,
};
pub use installation::{Component, Config, Defaults, GeneratedSecret, Installation, NotReady, Workload, foreign};
pub use rbac::RBAC;

#[cfg(feature = "controller")]
mod access_files;
#[cfg(feature = "controller")]
mod app;
#[cfg(feature = "controller")]
mod backends;
#[cfg(feature = "controller")]
mod compilations;
#[cfg(feature = "controller")]
mod controller;
#[cfg(feature = "controller")]
mod gateways;
#[cfg(feature = "controller")]
mod github;
#[cfg(feature = "controller")]
mod hooks;
#[cfg(feature = "controller")]
mod http_routes;
#[cfg(feature = "controller")]
mod ingresses;
#[cfg(feature = "controller")]
mod kinds;
#[cfg(feature = "controller")]
mod metrics;
#[cfg(feature = "controller")]
mod options;
#[cfg(feature = "controller")]
mod proxies;
#[cfg(feature = "controller")]
mod role_bindings;
#[cfg(feature = "controller")]
mod roles;
#[cfg(feature = "controller")]
mod routing;
#[cfg(feature = "controller")]
mod rpc_permissions;
#[cfg(feature = "controller")]
mod webhook;

#[cfg(feature = "controller")]
#[doc(hidden)]
pub use app::main;
#[cfg(feature = "controller")]
pub use {
    controller::{Controller, install},
    github::Transport,
    kube_utils::Probe,
    options::{Options, Part},
    webhook::webhook_routes,
};
