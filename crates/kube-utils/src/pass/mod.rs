//! Passes over the objects of a kind whose status is ours.

mod context;
mod reconciler;
mod status_writer;
mod undecodable;

pub use self::{
    context::{Pass, Passes},
    reconciler::ObjectReconciler,
};
