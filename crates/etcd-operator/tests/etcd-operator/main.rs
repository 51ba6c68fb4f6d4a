//! etcd-operator on a real API server, under its chart's RBAC. No container runs here, so etcd is a
//! stand-in, except in `checks` and `client`. Members run in containers in `e2e`.
#![cfg(test)]
#![allow(clippy::too_many_lines, reason = "a test tells one story")]

mod backups;
mod chart;
mod checks;
mod children;
mod client;
mod continuous;
mod cost;
mod fake_etcd;
mod fake_gcs;
mod installations;
mod leftovers;
mod ownership;
mod pausing;
mod process;
mod real_etcd;
mod recovery;
mod refusals;
mod requests;
mod restores;
mod retention;
mod rotation;
mod rules;
mod settings;
mod specs;
mod status;
mod stores;
mod support;
mod takeover;
mod tenants;
mod upgrade;
