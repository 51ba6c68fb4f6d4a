//! What slows a pool down: the replenish delay and the refill rate.

use std::time::Duration;

use jiff::Timestamp;
use kube_utils::time::{later, until};

use crate::PoolOptions;

#[derive(Clone, Debug, Default)]
pub(super) struct Refill {
    /// How many members were active after the last pass.
    active: usize,
    latest_drop: Option<Timestamp>,
    /// When the token bucket will be full again.
    bucket_full_at: Option<Timestamp>,
}

/// How many members may be created now, and when more may be.
#[derive(Debug, PartialEq)]
pub(super) struct Allowance {
    pub(super) now: usize,
    pub(super) more_at: Option<Timestamp>,
}

impl Refill {
    pub(super) fn count(&mut self, active: usize, target: usize, now: Timestamp) {
        if active < self.active.min(target) {
            self.latest_drop = Some(now);
        }
        self.active = active;
    }

    pub(super) fn allow(&self, missing: usize, options: &PoolOptions, now: Timestamp) -> Allowance {
        let allowance = |now, more_at| Allowance { now, more_at };
        let resume = self
            .latest_drop
            .map(|drop| later(drop, options.replenish_delay))
            .filter(|resume| now < *resume);
        if missing == 0 || resume.is_some() {
            return allowance(0, resume.filter(|_| missing > 0));
        }
        let Some(interval) = interval(options) else {
            return allowance(missing, None);
        };
        // Tokens are counted in the time that they take to come: a full bucket holds a second's.
        let capacity = interval.max(Duration::from_secs(1));
        let mut debt = self
            .bucket_full_at
            .map_or(Duration::ZERO, |full| until(full, now).min(capacity));
        for allowed in 0..missing {
            debt = debt.saturating_add(interval);
            if let Some(excess) = debt.checked_sub(capacity).filter(|excess| !excess.is_zero()) {
                return allowance(allowed, Some(later(now, excess)));
            }
        }
        allowance(missing, None)
    }

    /// Takes a token for each attempt, whether or not it made a member.
    pub(super) fn spend(&mut self, attempts: usize, created: usize, options: &PoolOptions, now: Timestamp) {
        self.active += created;
        let cost = interval(options)
            .unwrap_or_default()
            .saturating_mul(attempts.try_into().unwrap_or(u32::MAX));
        self.bucket_full_at = Some(later(self.bucket_full_at.map_or(now, |full| full.max(now)), cost));
    }
}

/// The time that one token takes to come.
fn interval(options: &PoolOptions) -> Option<Duration> {
    let rate = options.max_refill_rate;
    let interval = (rate > 0.0).then(|| Duration::try_from_secs_f64(rate.recip()).unwrap_or(Duration::MAX))?;
    // Rounded down, so that a whole rate fits that many tokens in a second.
    Some(interval.saturating_sub(Duration::from_nanos(1)))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        Options,
        fixtures::{NOW, at},
    };

    #[test]
    fn only_a_drop_starts_the_delay() {
        let options = PoolOptions {
            replenish_delay: Duration::from_secs(10),
            ..Options::default().pools
        };
        let mut refill = Refill::default();
        refill.count(0, 5, NOW);
        assert_eq!(refill.allow(5, &options, NOW), Allowance { now: 5, more_at: None });
        refill.spend(5, 5, &options, NOW);
        refill.count(5, 8, NOW);
        assert_eq!(refill.allow(3, &options, NOW), Allowance { now: 3, more_at: None });
        refill.count(4, 5, at(1));
        refill.count(3, 5, at(4));
        assert_eq!(
            refill.allow(2, &options, at(12)),
            Allowance {
                now: 0,
                more_at: Some(at(14))
            }
        );
        assert_eq!(refill.allow(2, &options, at(14)), Allowance { now: 2, more_at: None });
    }

    #[test]
    fn the_bucket_starts_full_and_failures_drain_it() {
        for (rate, capacity, refilled_after) in [(3.0, 3, 1), (0.5, 1, 2)] {
            let options = PoolOptions {
                max_refill_rate: rate,
                ..Options::default().pools
            };
            let mut refill = Refill::default();
            assert_eq!(refill.allow(9, &options, NOW).now, capacity);
            refill.spend(capacity, 0, &options, NOW);
            let Allowance {
                now: allowed,
                more_at: next,
            } = refill.allow(9, &options, NOW);
            assert_eq!((allowed, refill.allow(9, &options, next.unwrap()).now), (0, 1));
            assert_eq!(refill.allow(9, &options, at(refilled_after)).now, capacity);
            assert_eq!(refill.allow(9, &options, at(600)).now, capacity);
        }
    }
}
