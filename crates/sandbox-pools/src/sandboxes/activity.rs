//! Whether a Sandbox is idle, by the mark that a router or a client sets.

use jiff::Timestamp;
use kube_utils::time::later;

use crate::{
    Sandbox,
    api::{OperatingMode, keys, metadata::annotation, time::seconds},
};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Activity {
    /// It has no idle timeout, or is suspended anyway.
    Untimed,
    Unmarked,
    /// Suspending deletes the Pod, so a mark that cannot be read counts as activity.
    Garbled,
    IdleFrom(Timestamp),
}

impl Activity {
    pub(crate) fn of(sandbox: &Sandbox) -> Self {
        Self::with_mark(sandbox, annotation(sandbox, keys::LAST_ACTIVITY))
    }

    /// What it would be with this mark.
    pub(crate) fn with_mark(sandbox: &Sandbox, mark: Option<&str>) -> Self {
        let timeout = sandbox.extras().idle_timeout_seconds;
        match (timeout, mark.map(|text| text.trim().parse())) {
            _ if sandbox.spec.operating_mode != OperatingMode::Running => Self::Untimed,
            (None, _) => Self::Untimed,
            (_, None) => Self::Unmarked,
            (_, Some(Err(_))) => Self::Garbled,
            (Some(timeout), Some(Ok(time))) => Self::IdleFrom(later(time, seconds(timeout))),
        }
    }

    pub(super) fn idle_from(self) -> Option<Timestamp> {
        if let Self::IdleFrom(time) = self {
            Some(time)
        } else {
            None
        }
    }

    pub(super) fn warning(self) -> Option<String> {
        (self == Self::Garbled).then(|| {
            let key = keys::LAST_ACTIVITY;
            format!(
                "the annotation {key} is not a time such as 2030-01-31T12:00:00Z, so the Sandbox never counts as idle"
            )
        })
    }
}
