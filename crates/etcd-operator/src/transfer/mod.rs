//! Moving snapshots and changes between members and object stores, in bounded memory.

mod bolt;
mod changes;
mod delivery;
mod digest;
mod error;
mod inspect;
mod location;
mod pruning;
pub(crate) mod receiver;
mod replay;
mod revision;
pub(crate) mod segment;
mod store;

pub(crate) use self::{
    changes::Excerpts,
    delivery::deliver,
    digest::verified,
    error::{Pieces, TransferError},
    inspect::inspect,
    location::Locator,
    store::Store,
};
