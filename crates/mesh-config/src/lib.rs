#![doc = include_str!("../README.md")]
// The controller is the only caller of some of the pure code.
#![cfg_attr(not(feature = "controller"), allow(dead_code))]

pub mod api;
mod pods;
mod protojson;
mod rbac;
mod spec;
mod webhook;

pub use api::MeshConfig;
pub use kube_utils::admission;
pub use pods::{IdentityGate, PodMutator};
pub use rbac::RBAC;
pub use spec::{DecodeError, LoadError, Proxy, Spec, ValidationError, Violation};
pub use webhook::MeshConfigValidator;

#[cfg(feature = "controller")]
mod app;
#[cfg(feature = "controller")]
mod controller;
#[cfg(feature = "controller")]
mod essentials;
#[cfg(feature = "controller")]
pub mod identity;
#[cfg(feature = "controller")]
mod injector;
#[cfg(feature = "controller")]
mod metrics;
#[cfg(feature = "controller")]
mod options;
#[cfg(feature = "controller")]
mod otlp;
#[cfg(feature = "controller")]
mod projections;
#[cfg(feature = "controller")]
mod taints;

#[cfg(feature = "controller")]
#[doc(hidden)]
pub use app::main;
#[cfg(feature = "controller")]
pub use {
    controller::{Controller, install},
    injector::{Injector, InjectorOptions},
    options::Options,
    webhook::validators,
};
