//! What follows when the cluster's own etcd is restored to an earlier state.
//!
//! All that was read until then belongs to a history that no longer exists. So one cache's finding
//! stops every write, until every cache has listed again.

use std::sync::Arc;

use prometheus::IntCounter;
use tokio::sync::watch;

use crate::lease::Fence;

/// The rewinds that a runtime's caches have noticed. Clones share their state.
#[derive(Clone)]
pub(crate) struct Rewinds {
    state: Arc<watch::Sender<State>>,
    fence: Fence,
    counter: IntCounter,
}

#[derive(Clone, Copy, Default)]
struct State {
    count: u64,
    /// Whether some cache may still show the lost history.
    is_recovering: bool,
}

impl Rewinds {
    pub(crate) fn new(fence: Fence, counter: IntCounter) -> Self {
        Self {
            state: Arc::default(),
            fence,
            counter,
        }
    }

    /// To be called before a cache shows anything of the restored state.
    pub(crate) fn notice(&self, kind: &str) {
        self.fence.suspend();
        let is_news = self.state.send_if_modified(|state| {
            let is_news = !state.is_recovering;
            *state = State {
                count: state.count + u64::from(is_news),
                is_recovering: true,
            };
            is_news
        });
        if is_news {
            self.counter.inc();
            tracing::warn!(
                kind,
                "the cluster has gone back to an earlier state; listing everything again"
            );
        }
    }

    pub(crate) fn count(&self) -> u64 {
        self.state.borrow().count
    }

    pub(crate) fn is_recovering(&self) -> bool {
        self.state.borrow().is_recovering
    }

    /// Runs `list_all` after each rewind, for ever.
    pub(crate) async fn recover_with<F: Future>(&self, list_all: impl Fn() -> F) {
        loop {
            self.until(|state| state.is_recovering).await;
            list_all().await;
            self.end_recovery();
        }
    }

    /// To be called once every cache has listed again. Returns whether a recovery was under way.
    pub(crate) fn end_recovery(&self) -> bool {
        self.state
            .send_if_modified(|state| std::mem::take(&mut state.is_recovering))
    }

    /// Waits until no recovery is under way, and returns the [`count`](Self::count) at that moment.
    pub(crate) async fn recovered(&self) -> u64 {
        self.until(|state| !state.is_recovering).await.count
    }

    /// Completes once there have been more than `count`.
    pub(crate) async fn exceed(&self, count: u64) {
        self.until(|state| state.count > count).await;
    }

    async fn until(&self, reached: impl FnMut(&State) -> bool) -> State {
        // This fails only once the sender is gone, and `self` owns the sender.
        self.state
            .subscribe()
            .wait_for(reached)
            .await
            .map(|state| *state)
            .unwrap_or_default()
    }
}
