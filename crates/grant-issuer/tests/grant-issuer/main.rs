//! grant-issuer against a real API server, under its chart's RBAC.
#![cfg(test)]

mod agents;
mod chart;
mod checks;
mod cost;
mod grants;
mod handover;
mod installations;
mod keys;
mod library;
mod process;
mod rewind;
mod rules;
mod shell;
mod status;
mod support;
mod takeover;
mod tenants;
mod upgrade;
