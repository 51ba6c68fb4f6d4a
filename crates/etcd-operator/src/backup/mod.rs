//! When backups are due, what they are called, which are kept, and how they fare.

mod health;
mod history;
mod keys;

pub(crate) use self::{
    health::{Presence, verdict},
    history::{interval, kept, next_due, next_key_at, record},
    keys::{Folder, Pruning, mark_of, namesakes, place, surplus, time_of},
};
