//! mesh-config against a real API server, under its chart's RBAC.
#![cfg(test)]

mod admission;
mod authority;
mod certificate;
mod chart;
mod checks;
mod fake_agent;
mod identity;
mod injector;
mod installations;
mod library;
mod other_kinds;
mod otlp;
mod pods;
mod process;
mod projection;
mod real_spire;
mod rules;
mod status;
mod support;
mod taints;
mod takeover;
mod upgrade;
mod webhook;
