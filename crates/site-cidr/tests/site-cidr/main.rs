//! site-cidr against a real API server, under its chart's RBAC.
#![cfg(test)]
#![allow(clippy::too_many_lines, reason = "a test tells one story")]

mod agents;
mod chart;
mod checks;
mod coverage;
mod gateways;
mod kube_proxy;
mod others;
mod plain;
mod plan;
mod process;
mod restore;
mod rewind;
mod safety;
mod samples;
mod sites;
mod spared;
mod status;
mod support;
mod takeover;
mod unknown;
mod upgrade;
