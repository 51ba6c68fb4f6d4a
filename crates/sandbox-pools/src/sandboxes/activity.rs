//! Whether a Sandbox is idle, by the mark that a router or a client sets.

use std::time::Duration;

use jiff::Timestamp;
use kube_utils::time::later;

use crate::{
    Sandbox,
    api::{OperatingMode, keys, metadata::annotation, time::seconds},
};

/// A mark that is further ahead is a mistake, such as local time with a `Z`.
const CLOCK_SKEW: Duration = Duration::from_mins(5);

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Activity {
    /// It has no idle timeout, or is suspended anyway.
    Untimed,
    Unmarked,
    /// Suspending deletes the Pod, so a mark that cannot be read counts as activity.
    Garbled,
    /// The mark is in the future, and makes it idle from this time.
    Ahead(Timestamp),
    IdleFrom(Timestamp),
}

impl Activity {
    pub(crate) fn of(sandbox: &Sandbox, now: Timestamp) -> Self {
        Self::with_mark(sandbox, annotation(sandbox, keys::LAST_ACTIVITY), now)
    }

    /// What it would be with this mark.
    pub(crate) fn with_mark(sandbox: &Sandbox, mark: Option<&str>, now: Timestamp) -> Self {
        let timeout = sandbox.extras().idle_timeout_seconds.map(seconds);
        match (timeout, mark.map(|text| text.trim().parse())) {
            _ if sandbox.spec.operating_mode != OperatingMode::Running => Self::Untimed,
            (None, _) => Self::Untimed,
            (_, None) => Self::Unmarked,
            (_, Some(Err(_))) => Self::Garbled,
            (Some(timeout), Some(Ok(time))) if time > later(now, CLOCK_SKEW) => Self::Ahead(later(time, timeout)),
            (Some(timeout), Some(Ok(time))) => Self::IdleFrom(later(time, timeout)),
        }
    }

    pub(super) fn idle_from(self) -> Option<Timestamp> {
        match self {
            Self::Ahead(time) | Self::IdleFrom(time) => Some(time),
            _ => None,
        }
    }

    /// What is wrong with the mark, and then its `consequence`.
    pub(crate) fn warning(self, consequence: &str) -> Option<String> {
        let fault = match self {
            Self::Garbled => "is not a time such as 2030-01-31T12:00:00Z",
            Self::Ahead(_) => "is in the future",
            _ => return None,
        };
        Some(format!(
            "the annotation {} {fault}, so {consequence}",
            keys::LAST_ACTIVITY
        ))
    }
}
