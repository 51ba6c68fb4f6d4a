//! From a resource's terms to a signed token, and back. Only the discovery documents need a server.

mod bytes;
#[cfg(feature = "controller")]
mod discovery;
pub mod grant;
mod issuer;
mod jwt;
mod terms;

pub use self::{
    bytes::{ParseBytesError, parse_bytes},
    issuer::Issuer,
    jwt::{MintError, Token, VerifyError},
    terms::{SpecError, Terms, UpdatePolicy},
};
#[cfg(feature = "controller")]
pub(crate) use self::{jwt::claimed_grant, terms::SHORTEST_LEASE};
