//! The built plugin against a real API server.
#![cfg(test)]

mod actions;
mod harness;
mod plan;
mod shell;
mod status;
