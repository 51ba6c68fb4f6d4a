//! What the API server calls.

#[cfg(feature = "controller")]
pub(crate) mod mutate;
mod validator;

pub use self::validator::MeshConfigValidator;
