#![doc = include_str!("../README.md")]
// The controller is the only caller of some of the pure code.
#![cfg_attr(not(feature = "controller"), allow(dead_code))]

mod agent;
pub mod api;
#[cfg(test)]
mod fixtures;
mod keys;
mod rbac;
mod token;

pub use agent::{AgentProgram, Policy, build_pod};
pub use api::CapacityGrant;
pub use keys::{KeyError, Keys, PrivateKey, PublicKey};
pub use kube_utils::GoDuration;
pub use rbac::RBAC;
pub use token::{
    Issuer, MintError, ParseBytesError, SpecError, Terms, Token, UpdatePolicy, VerifyError, grant, parse_bytes,
};

#[cfg(feature = "controller")]
mod app;
#[cfg(feature = "controller")]
mod controller;
#[cfg(feature = "controller")]
mod grants;
#[cfg(feature = "controller")]
mod metrics;
#[cfg(feature = "controller")]
mod options;
#[cfg(feature = "controller")]
mod rotation;

#[cfg(feature = "controller")]
#[doc(hidden)]
pub use app::main;
#[cfg(feature = "controller")]
pub use {
    controller::{Controller, install},
    keys::{LoadError, load_or_create_keys},
    options::Options,
};
