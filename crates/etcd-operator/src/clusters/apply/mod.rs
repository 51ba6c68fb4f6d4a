//! The writes of a pass, other than the status.

mod applier;
mod children;
mod jobs;
mod secrets;
mod step;

pub(super) use self::applier::{Applier, Tools};
