use std::time::Duration;

use jiff::Timestamp;
use kube_utils::{Backoff, time::later};

const PAUSES: Backoff = Backoff::new(Duration::from_secs(1), Duration::from_mins(5));
/// After this long without one, a replacement counts as the first again.
const FORGIVEN_AFTER: Duration = Duration::from_mins(10);

/// Replacements in a row of something that keeps ending. The first is at once, and later ones back off.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Streak {
    length: u32,
    latest: Option<Timestamp>,
}

impl Streak {
    /// When the next replacement may be.
    pub(crate) fn next(&self) -> Timestamp {
        self.latest
            .map_or(Timestamp::MIN, |latest| later(latest, PAUSES.after(self.length)))
    }

    pub(crate) fn extend(&mut self, now: Timestamp) {
        let is_recent = self.latest.is_some_and(|latest| now < later(latest, FORGIVEN_AFTER));
        self.length = if is_recent { self.length.saturating_add(1) } else { 1 };
        self.latest = Some(now);
    }
}
