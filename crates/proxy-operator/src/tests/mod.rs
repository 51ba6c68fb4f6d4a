#[cfg(feature = "controller")]
mod confinement;
pub(crate) mod fixtures;
