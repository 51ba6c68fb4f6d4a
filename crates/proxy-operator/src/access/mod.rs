//! Compiles who may reach what into the three files that the data plane reads.
//!
//! Compiling cannot fail, and its files always fit in a ConfigMap. Whatever is wrong with an object costs
//! that object alone, and is returned as a [`Problem`]. The result does not depend on the order of the input.

mod amend;
mod backends;
mod changes;
mod compile;
mod compiler;
mod entry;
mod files;
mod format;
mod holders;
mod hosts;
mod labels;
mod limits;
mod location;
mod problem;
mod ranked;
mod regex;
mod roles;
mod routes;
mod select;
mod services;
mod space;
mod stored;
#[cfg(test)]
mod tests;
mod trust;
mod upstreams;

#[cfg(feature = "controller")]
pub(crate) use self::{
    amend::{Basis, Edit, service_namespaces},
    files::{FILES, Served},
    labels::Labels,
    limits::excess,
    location::{EXACT, may_cover},
    routes::stranded,
    select::{Selectable, selects, takes},
    services::Address,
    trust::{HostList, is_granted, needs_grant, trusting},
};
pub use self::{
    files::{Access, File},
    problem::{Problem, Reason},
    select::Objects,
    services::Service,
    trust::{CrossNamespace, Trust},
};
pub(crate) use self::{location::Router, select::Selectors};
