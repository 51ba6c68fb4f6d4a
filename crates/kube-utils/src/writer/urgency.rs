//! Lets urgent writes have the API server to themselves for a moment.

use std::{collections::BTreeMap, time::Duration};

use tokio::{
    sync::{Mutex, watch},
    time::{Instant, sleep_until, timeout},
};

/// Bridges the gap between one urgent write and the next of the same pass.
const LULL: Duration = Duration::from_millis(5);
/// An urgent write that takes longer is stuck, say on one tenant's webhook, and holds nothing back.
const STUCK: Duration = Duration::from_millis(500);
const LONGEST_WAIT: Duration = Duration::from_secs(3);

/// Other writes wait while urgent ones are under way. They then go freely for as long as they have waited, so
/// that they have half of the time at least, and a steady stream of claims cannot starve the refills.
#[derive(Default)]
pub(crate) struct Urgency {
    rush: watch::Sender<Rush>,
    /// Locked by the first of those that wait, so that only it is woken by each urgent write.
    free_until: Mutex<Option<Instant>>,
}

#[derive(Default)]
struct Rush {
    /// When each urgent write in flight began, in that order.
    in_flight: BTreeMap<u64, Instant>,
    count: u64,
    last_answer: Option<Instant>,
}

/// An urgent write in flight.
pub(super) struct Hurried<'a>(&'a Urgency, u64);

impl Urgency {
    /// Waits until a write may leave. The caller keeps what it gets until the write has been answered.
    pub(super) async fn turn(&self, is_urgent: bool) -> Option<Hurried<'_>> {
        if is_urgent {
            return Some(self.hurry());
        }
        let mut free_until = self.free_until.lock().await;
        let arrived = Instant::now();
        if *free_until <= Some(arrived) && self.rush.borrow().end() > Some(arrived) {
            // Boxed, since few writes wait.
            let _ = Box::pin(timeout(LONGEST_WAIT, self.lull())).await;
            *free_until = Some(Instant::now() + arrived.elapsed());
        }
        None
    }

    fn hurry(&self) -> Hurried<'_> {
        let mut number = 0;
        self.rush.send_modify(|rush| {
            rush.count += 1;
            number = rush.count;
            rush.in_flight.insert(number, Instant::now());
        });
        Hurried(self, number)
    }

    async fn lull(&self) {
        let mut changes = self.rush.subscribe();
        loop {
            let Some(end) = changes.borrow_and_update().end() else {
                return;
            };
            tokio::select! {
                biased;
                _ = changes.changed() => {}
                () = sleep_until(end) => return,
            }
        }
    }
}

impl Rush {
    fn end(&self) -> Option<Instant> {
        let newest = self.in_flight.values().next_back().map(|began| *began + STUCK);
        newest.max(self.last_answer.map(|answered| answered + LULL))
    }
}

impl Drop for Hurried<'_> {
    fn drop(&mut self) {
        self.0.rush.send_modify(|rush| {
            rush.in_flight.remove(&self.1);
            rush.last_answer = Some(Instant::now());
        });
    }
}

#[cfg(test)]
mod tests {
    use futures::future::join_all;
    use tokio::time::sleep;

    use super::*;

    /// When other writes leave that arrive at `others`, beside urgent ones from and to these milliseconds.
    async fn departures(urgent: &[(u64, u64)], others: &[u64]) -> Vec<u128> {
        let urgency = Urgency::default();
        let start = Instant::now();
        let hurry = async |&(from, to): &(u64, u64)| {
            sleep(Duration::from_millis(from)).await;
            let _turn = urgency.turn(true).await;
            sleep_until(start + Duration::from_millis(to)).await;
        };
        let wait = async |&at: &u64| {
            sleep(Duration::from_millis(at)).await;
            urgency.turn(false).await;
            start.elapsed().as_millis()
        };
        tokio::join!(join_all(urgent.iter().map(hurry)), join_all(others.iter().map(wait))).1
    }

    #[tokio::test(start_paused = true)]
    async fn others_wait_for_a_run_of_urgent_writes_and_for_nothing_else() {
        assert_eq!(
            departures(&[(10, 30), (32, 50)], &[0, 20, 40, 200]).await,
            [0, 55, 55, 200]
        );
    }

    #[tokio::test(start_paused = true)]
    async fn an_urgent_write_that_hangs_holds_nothing_back_for_long() {
        let urgent = [(0, 30_000), (2_000, 2_020)];
        assert_eq!(departures(&urgent, &[10, 1_500, 2_010]).await, [500, 1_500, 2_025]);
    }

    #[tokio::test(start_paused = true)]
    async fn an_endless_rush_leaves_half_of_the_time() {
        let urgent: Vec<_> = (0..100).map(|step| (step * 100, step * 100 + 150)).collect();
        assert_eq!(
            departures(&urgent, &[10, 2_000, 5_900, 6_100]).await,
            [3_010, 3_010, 5_900, 9_100]
        );
    }
}
