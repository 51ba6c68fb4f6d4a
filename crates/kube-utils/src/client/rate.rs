use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::{Instant, sleep_until};

/// A limit on requests per second, with room for a burst.
pub(crate) struct RateLimit {
    interval: Duration,
    head_start: Duration,
    /// When the next request would go if there were no bursts.
    next: Mutex<Instant>,
}

impl RateLimit {
    /// `None` unless `per_second` is a rate above zero.
    pub(crate) fn new(per_second: f64, burst: u32) -> Option<Self> {
        let interval = Duration::try_from_secs_f64(per_second.recip())
            .ok()?
            .min(Duration::from_hours(1));
        Some(Self {
            interval,
            head_start: interval * burst.saturating_sub(1),
            next: Mutex::new(Instant::now()),
        })
    }

    pub(super) async fn wait_for_turn(&self) {
        let (now, turn) = {
            let now = Instant::now();
            let mut next = self.next.lock();
            let turn = now.max(*next);
            *next = turn + self.interval;
            (now, turn)
        };
        sleep_until(now + turn.duration_since(now).saturating_sub(self.head_start)).await;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_burst_goes_at_once_and_the_rest_at_the_rate() {
        let limit = RateLimit::new(0.5, 3).unwrap();
        let started = Instant::now();
        let mut seconds = Vec::new();
        for _ in 0..5 {
            limit.wait_for_turn().await;
            seconds.push(started.elapsed().as_secs());
        }
        assert_eq!(seconds, [0, 0, 0, 2, 4]);
        assert!(
            [0.0, -1.0, f64::NAN]
                .iter()
                .all(|rate| RateLimit::new(*rate, 1).is_none())
        );
    }
}
