//! proxy-operator against a real API server, under its chart's RBAC.
#![cfg(test)]
#![allow(clippy::too_many_lines, reason = "a test tells one story")]

mod access;
mod addresses;
mod chart;
mod checks;
mod datastore;
mod fake_github;
mod heimdallr;
mod hooks;
mod installation;
mod library;
mod model;
mod namespaces;
mod process;
mod requests;
mod restore;
mod routes;
mod rules;
mod samples;
mod status;
mod support;
mod takeover;
mod tenants;
mod upgrade;
mod webhook;
mod world;
