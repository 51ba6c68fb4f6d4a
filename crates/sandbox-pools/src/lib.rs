#![doc = include_str!("../README.md")]
// The controllers are the only callers of some of the pure code.
#![cfg_attr(not(feature = "controller"), allow(dead_code, unused_imports))]

pub mod api;
mod blueprint;
#[cfg(test)]
mod fixtures;
mod limits;
mod member;
mod rbac;

pub use api::{Sandbox, SandboxClaim, SandboxTemplate, SandboxWarmPool, error::ClaimError};
pub use blueprint::{apply_secure_defaults, blueprint_hash, name_hash, pod_template_hash};
/// The type of address ranges in the options.
pub use ipnet::IpNet;
pub use kube_utils::trace::{NoTracer, Span, Tracer};
pub use member::queue::{Candidate, WarmQueue, Warmth};
pub use rbac::RBAC;

#[cfg(feature = "program")]
mod app;
#[cfg(feature = "controller")]
mod claims;
#[cfg(feature = "controller")]
mod controller;
#[cfg(feature = "controller")]
mod metrics;
#[cfg(feature = "controller")]
mod options;
#[cfg(feature = "controller")]
mod policy;
#[cfg(feature = "controller")]
mod pools;
#[cfg(feature = "controller")]
mod sandboxes;
#[cfg(feature = "controller")]
mod templates;
#[cfg(feature = "controller")]
mod trimmed;
#[cfg(feature = "controller")]
mod wake;

#[cfg(feature = "program")]
#[doc(hidden)]
pub use app::main;
#[cfg(feature = "controller")]
pub use {
    claims::check_claim,
    controller::{Controller, install},
    options::{ClaimOptions, EventSink, Options, Part, PoolOptions, Profile, SandboxOptions, TemplateOptions},
};
