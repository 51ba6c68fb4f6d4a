use std::{future::pending, sync::Arc};

use tokio::{
    sync::watch,
    time::{Instant, sleep_until},
};

/// For how long this replica can be sure that no other leads.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Trust {
    #[default]
    None,
    Until(Instant),
    /// There is no election.
    Always,
}

/// What stands between a writer and the cluster. It starts closed.
#[derive(Clone, Default)]
pub(crate) struct Fence(Arc<watch::Sender<State>>);

#[derive(Clone, Copy, Default)]
struct State {
    trust: Trust,
    /// Whether the caches have caught up since the trust began.
    admitted: bool,
    /// Whether it is certain that no earlier leader has a write on its way.
    is_fresh: bool,
}

impl Fence {
    pub(crate) fn trust(&self) -> Trust {
        self.0.borrow().trust
    }

    pub(crate) fn extend(&self, trust: Trust) {
        self.0.send_modify(|state| state.trust = trust);
    }

    /// Lets writes through for as long as the trust lasts.
    pub(crate) fn admit(&self) {
        self.0.send_modify(|state| state.admitted = true);
    }

    /// Holds writes back until the next [`admit`](Self::admit). Those under way may still land.
    pub(crate) fn suspend(&self) {
        self.0
            .send_modify(|state| (state.admitted, state.is_fresh) = (false, false));
    }

    pub(crate) fn is_fresh(&self) -> bool {
        self.0.borrow().is_fresh
    }

    pub(super) fn set_fresh(&self, is_fresh: bool) {
        self.0.send_modify(|state| state.is_fresh = is_fresh);
    }

    pub(crate) fn close(&self) {
        self.0.send_replace(State::default());
    }

    /// Completes when the trust has ended.
    pub(crate) async fn distrusted(&self) {
        let mut changes = self.0.subscribe();
        loop {
            let trust = changes.borrow_and_update().trust;
            match trust {
                Trust::Always => return pending().await,
                Trust::Until(end) if Instant::now() < end => tokio::select! {
                    () = sleep_until(end) => {}
                    _ = changes.changed() => {}
                },
                _ => return,
            }
        }
    }

    /// Runs `write` only if writes are let through, and abandons it when the trust ends.
    pub(crate) async fn guard<T>(&self, write: impl Future<Output = T>) -> Option<T> {
        let mut write = std::pin::pin!(write);
        // The clock is read before every poll: after a pause, a timer may not have fired yet.
        let checked = std::future::poll_fn(|context| {
            if self.is_open() {
                write.as_mut().poll(context).map(Some)
            } else {
                std::task::Poll::Ready(None)
            }
        });
        tokio::select! {
            outcome = checked => outcome,
            () = self.distrusted() => None,
        }
    }

    pub(crate) fn is_open(&self) -> bool {
        let State { trust, admitted, .. } = *self.0.borrow();
        admitted
            && match trust {
                Trust::None => false,
                Trust::Until(end) => Instant::now() < end,
                Trust::Always => true,
            }
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use tokio::time::sleep;

    use super::*;

    fn trusted_for(seconds: u64) -> Trust {
        Trust::Until(Instant::now() + Duration::from_secs(seconds))
    }

    #[tokio::test(start_paused = true)]
    async fn opens_only_with_trust_and_fresh_caches() {
        let fence = Fence::default();
        fence.extend(trusted_for(10));
        assert_eq!(fence.guard(async {}).await, None);
        fence.admit();
        assert_eq!(fence.guard(async {}).await, Some(()));
        sleep(Duration::from_secs(10)).await;
        assert_eq!(
            fence
                .guard(async { unreachable!("started after the trust ended") })
                .await,
            None::<()>
        );
    }

    #[tokio::test(start_paused = true)]
    async fn a_write_in_flight_is_abandoned_when_the_renewed_trust_ends() {
        let fence = Fence::default();
        let started = Instant::now();
        fence.extend(trusted_for(10));
        fence.admit();
        let renew = async {
            sleep(Duration::from_secs(5)).await;
            fence.extend(trusted_for(10));
        };
        let (outcome, ()) = tokio::join!(fence.guard(pending::<()>()), renew);
        assert_eq!((outcome, started.elapsed()), (None, Duration::from_secs(15)));
    }
}
