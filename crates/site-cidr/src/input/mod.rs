//! What users type into specs and flags.

pub(crate) mod cidr;
pub(crate) mod pattern;
pub(crate) mod pause;
pub(crate) mod text;
pub(crate) mod warning;
