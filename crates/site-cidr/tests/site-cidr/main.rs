//! site-cidr against a real API server, under its chart's RBAC.
#![cfg(test)]
#![allow(clippy::too_many_lines, reason = "a test tells one story")]

mod agents;
mod chart;
mod checks;
mod coverage;
mod gateways;
mod installations;
mod kube_proxy;
mod others;
mod plain;
mod plan;
mod process;
mod restore;
mod rewind;
mod rules;
mod safety;
mod samples;
mod serving_checks;
mod sites;
mod spared;
mod stand_in;
mod status;
mod support;
mod takeover;
mod unbounded;
mod uninstall;
mod unknown;
mod upgrade;
mod webhook;
