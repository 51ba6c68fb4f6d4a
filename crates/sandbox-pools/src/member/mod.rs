//! The members of pools, as claims take them.

#[cfg(feature = "controller")]
pub(crate) mod candidate;
#[cfg(feature = "controller")]
mod drains;
#[cfg(feature = "controller")]
mod history;
#[cfg(feature = "controller")]
pub(crate) mod inventory;
pub(crate) mod queue;
#[cfg(feature = "controller")]
pub(crate) mod waiting;
