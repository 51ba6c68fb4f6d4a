use std::time::Duration;

/// A delay that doubles with each failure, up to a limit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Backoff {
    first: Duration,
    limit: Duration,
}

impl Backoff {
    /// Waits `first` after one failure, and never longer than `limit`.
    pub const fn new(first: Duration, limit: Duration) -> Self {
        Self { first, limit }
    }

    /// The delay after `failures` failures in a row; zero if there was none.
    pub fn after(self, failures: u32) -> Duration {
        failures.checked_sub(1).map_or(Duration::ZERO, |doublings| {
            self.first
                .saturating_mul(2_u32.saturating_pow(doublings))
                .min(self.limit)
        })
    }
}

impl Default for Backoff {
    /// From a quarter of a second to a minute.
    fn default() -> Self {
        Self::new(Duration::from_millis(250), Duration::from_mins(1))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn doubles_up_to_the_limit() {
        let backoff = Backoff::new(Duration::from_secs(1), Duration::from_secs(5));
        let delays = [0, 1, 2, 3, 4, u32::MAX].map(|failures| backoff.after(failures).as_secs());
        assert_eq!(delays, [0, 1, 2, 4, 5, 5]);
    }
}
