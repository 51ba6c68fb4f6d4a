//! The size of a pool that follows its claims.
//!
//! A member that is taken is replaced after one start time. So a pool runs dry only if more claims than it has
//! members come within that time, and it keeps as many as have lately done so.

use std::{collections::VecDeque, time::Duration};

use jiff::Timestamp;
use kube_utils::time::later;

use crate::api::{Autoscaling, count, time::seconds};

/// What a start is taken to cost until one has been seen.
const PRESUMED_START: Duration = Duration::from_secs(10);
/// Start times are known in whole seconds.
const SHORTEST_START: Duration = Duration::from_secs(1);

/// What has been asked of a pool.
pub(super) struct Demand {
    /// When each claim since the last update came.
    pub(super) claims: Vec<Timestamp>,
    /// How many claims are still waiting for a member.
    pub(super) waiters: usize,
    pub(super) start_time: Option<Duration>,
    pub(super) replenish_delay: Duration,
}

#[derive(Clone, Debug)]
pub(super) struct Sizer {
    pub(super) size: usize,
    /// When the size may next fall, unless it is at rest.
    pub(super) review_at: Option<Timestamp>,
    /// The most that it has needed since it was last raised or reviewed.
    highest: usize,
    /// The claims of the last start time.
    claims: VecDeque<Timestamp>,
}

impl Sizer {
    /// One that takes over a pool of this size.
    pub(super) fn new(size: usize) -> Self {
        Self {
            size,
            review_at: None,
            highest: 0,
            claims: VecDeque::new(),
        }
    }

    /// Raises the size at once. Lowers it only after the delay, to the most that was needed during that.
    pub(super) fn update(&mut self, spec: &Autoscaling, demand: Demand, now: Timestamp) {
        let within_bounds = |size: usize| size.max(count(spec.min_replicas)).min(count(spec.max_replicas));
        let waiters = demand.waiters;
        let recent = self.recent_claims(demand, count(spec.max_replicas), now).max(waiters);
        // Random arrivals scatter by the root of their number.
        let needed = within_bounds(count(spec.buffer) + recent + recent.isqrt());
        let at_rest = within_bounds(count(spec.buffer));
        let next_review = later(now, seconds(spec.scale_down_delay_seconds));

        self.size = within_bounds(self.size);
        self.highest = within_bounds(self.highest).max(needed);
        let is_rising = needed > self.size;
        let is_due = self.review_at.is_some_and(|time| time <= now);
        // A fall of less than a tenth would soon be undone.
        let is_falling = is_due && (self.highest == at_rest || self.highest * 10 <= self.size * 9);
        if is_rising || is_falling {
            self.size = self.highest;
        }
        if is_rising || is_due {
            self.review_at = None;
            self.highest = needed;
        }
        let review_at = self.review_at.map_or(next_review, |time| time.min(next_review));
        self.review_at = (self.size > at_rest).then_some(review_at);
    }

    /// The most claims within one start time, since the last update. A pass can come long after a burst.
    fn recent_claims(&mut self, demand: Demand, most: usize, now: Timestamp) -> usize {
        let start_time = demand.start_time.unwrap_or(PRESUMED_START).max(SHORTEST_START);
        let window = start_time.saturating_add(demand.replenish_delay);
        let mut count_at = |end: Timestamp, claim: Option<Timestamp>| {
            self.claims.extend(claim);
            let past = self.claims.partition_point(|time| later(*time, window) < end);
            self.claims.drain(..past.max(self.claims.len().saturating_sub(most)));
            self.claims.len()
        };
        let peak = demand.claims.into_iter().map(|time| count_at(time, Some(time))).max();
        count_at(now, None).max(peak.unwrap_or(0))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::fixtures::{at, parse};

    fn step(sizer: &mut Sizer, second: i64, claims: usize) -> usize {
        let spec = parse(json!({"minReplicas": 3, "maxReplicas": 50, "buffer": 2, "scaleDownDelaySeconds": 60}));
        let demand = Demand {
            claims: vec![at(second); claims],
            waiters: 0,
            start_time: Some(Duration::from_secs(5)),
            replenish_delay: Duration::ZERO,
        };
        sizer.update(&spec, demand, at(second));
        sizer.size
    }

    #[test]
    fn rises_at_once_falls_after_the_delay_and_then_sleeps() {
        let mut sizer = Sizer::new(0);
        assert_eq!((step(&mut sizer, 0, 0), sizer.review_at), (3, None));
        assert_eq!(step(&mut sizer, 10, 9), 14);
        assert_eq!(step(&mut sizer, 14, 7), 22);
        assert_eq!(step(&mut sizer, 30, 4), 22);
        assert_eq!((step(&mut sizer, 74, 0), sizer.review_at), (22, Some(at(134))));
        assert_eq!((step(&mut sizer, 134, 0), sizer.review_at), (3, None));
        assert_eq!(step(&mut sizer, 200, 900), 50);
    }

    #[test]
    fn a_burst_counts_even_if_the_pass_comes_late() {
        let mut sizer = Sizer::new(0);
        let demand = Demand {
            claims: vec![at(10); 9],
            waiters: 0,
            start_time: Some(SHORTEST_START),
            replenish_delay: Duration::ZERO,
        };
        sizer.update(&parse(json!({"maxReplicas": 50, "buffer": 2})), demand, at(14));
        assert_eq!(sizer.size, 14);
    }

    #[test]
    fn a_new_leader_keeps_the_size_for_one_delay() {
        let mut sizer = Sizer::new(40);
        assert_eq!([0, 59, 60].map(|second| step(&mut sizer, second, 0)), [40, 40, 3]);
    }
}
