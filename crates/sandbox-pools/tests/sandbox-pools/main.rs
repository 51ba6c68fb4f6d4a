//! sandbox-pools against a real API server, under its chart's RBAC.
#![cfg(test)]

mod budget;
mod burst;
mod chart;
mod checks;
mod claims;
mod clients;
mod confinement;
mod faults;
mod files;
mod installations;
mod library;
mod lifetimes;
mod limits;
mod marks;
mod owners;
mod pools;
mod process;
mod resize;
mod restore;
mod rewind;
mod rules;
mod sandboxes;
mod sizing;
mod status;
mod support;
mod takeover;
mod tenants;
mod upgrade;
mod versions;
mod volumes;
