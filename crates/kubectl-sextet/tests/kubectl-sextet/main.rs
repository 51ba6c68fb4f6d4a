//! The built plugin against a real API server.
#![allow(clippy::unwrap_used)]

mod actions;
mod harness;
mod plan;
mod shell;
mod status;
