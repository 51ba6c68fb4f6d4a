//! The keys of an issuer, and the Secret that they are stored in.

mod jwk;
#[cfg(feature = "controller")]
mod load;
#[cfg(feature = "controller")]
pub(crate) mod record;
mod set;

pub(crate) use self::set::jwks;
pub use self::{
    jwk::{KeyError, PrivateKey, PublicKey},
    set::Keys,
};
#[cfg(feature = "controller")]
pub use self::{load::load_or_create_keys, record::LoadError};
