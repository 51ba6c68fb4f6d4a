//! A cluster's certificate authority and its leaves, as they are kept in Secrets.

mod authority;
mod leaf;
mod rotation;
mod secret;

pub use kube_utils::pki::{Certificate, Identity, PkiError};

pub(crate) use self::{
    authority::{Authority, Issued, trusts},
    rotation::{Stage, is_replaceable},
    secret::entry,
};
pub use self::{
    authority::{authority_secret, issue_authority, load_authority},
    leaf::Leaf,
};
