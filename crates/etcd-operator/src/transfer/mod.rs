//! Moving snapshots between members and object stores, in bounded memory.

mod delivery;
mod digest;
mod error;
mod gcs;
mod inspect;
mod location;
pub(crate) mod receiver;
mod revision;
mod store;

pub(crate) use self::{
    delivery::deliver,
    digest::verified,
    error::{Pieces, TransferError},
    inspect::inspect,
    location::Locator,
    store::Store,
};
