//! The runtime against a real API server.
#![cfg(test)]

mod admin;
mod cache;
mod children;
mod connect;
mod election;
mod events;
mod pitfalls;
mod protobuf;
mod pruning;
mod rewind;
mod scope;
mod support;
mod telemetry;
mod writer;
