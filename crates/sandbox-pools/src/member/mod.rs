//! The members of pools, as claims take them.

#[cfg(feature = "controller")]
pub(crate) mod candidate;
#[cfg(feature = "controller")]
pub(crate) mod inventory;
pub(crate) mod queue;
