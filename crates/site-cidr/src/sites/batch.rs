//! After a pass, changes to a Site gather for a while, since one new Node can shift every slice.

use std::time::{Duration, Instant};

const PER_MEMBER: Duration = Duration::from_millis(1);
const LONGEST: Duration = Duration::from_secs(3);
const FIRST_ROUND_RECHECK: Duration = Duration::from_millis(50);

#[derive(Clone, Copy)]
pub(super) struct Batch {
    end: Instant,
    /// Such a batch ends with that round, since the changes that it gathers end there too.
    is_in_first_round: bool,
}

impl Batch {
    /// The one that follows a pass over a Site with this many members.
    pub(super) fn after(now: Instant, members: usize, is_first_round_over: bool) -> Self {
        let length = PER_MEMBER.saturating_mul(members.try_into().unwrap_or(u32::MAX));
        Self {
            end: now + length.min(LONGEST),
            is_in_first_round: !is_first_round_over,
        }
    }

    /// How long to wait before asking again, unless it is over.
    pub(super) fn rest(self, now: Instant, is_first_round_over: bool) -> Option<Duration> {
        let rest = self.end.checked_duration_since(now)?;
        if self.is_in_first_round {
            (!is_first_round_over).then(|| rest.min(FIRST_ROUND_RECHECK))
        } else {
            Some(rest)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_batch_from_the_first_round_ends_with_it() {
        let now = Instant::now();
        let batch = |is_in_first_round| Batch {
            end: now + LONGEST,
            is_in_first_round,
        };
        assert_eq!(batch(true).rest(now, false), Some(FIRST_ROUND_RECHECK));
        assert_eq!(batch(true).rest(now, true), None);
        assert_eq!(batch(false).rest(now, true), Some(LONGEST));
        assert_eq!(batch(true).rest(now + 2 * LONGEST, false), None);
    }
}
