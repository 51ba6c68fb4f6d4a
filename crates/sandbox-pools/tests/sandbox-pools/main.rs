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
mod library;
mod limits;
mod marks;
mod owners;
mod pools;
mod process;
mod restore;
mod rewind;
mod sandboxes;
mod status;
mod support;
mod takeover;
mod tenants;
mod upgrade;
mod versions;
mod volumes;
