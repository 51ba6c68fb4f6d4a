//! When backups are due, what they are called, which are kept, and how they fare.

mod answer;
mod health;
mod history;
mod keys;
mod log;

pub(crate) use self::{
    answer::{Answer, granted},
    health::{Presence, verdict},
    history::{forget_before, next_due, next_key_at, record},
    keys::{Folder, Pruning, Sorted, mark_of, namesakes, place, time_of},
    log::{Anchor, Log, Span, chain},
};
