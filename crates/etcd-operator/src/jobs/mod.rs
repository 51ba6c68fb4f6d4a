//! Work that runs beside the passes, such as a backup, a defragmentation or a restore's transfers.

mod fair_semaphore;
mod running;
mod search;
mod verification;
mod work;

pub(crate) use self::{
    running::{JobWarning, Outcome, Running},
    verification::{Trial, remove_trial_pod},
    work::{Jobs, Order},
};
