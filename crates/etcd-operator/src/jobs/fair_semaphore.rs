use std::{
    collections::BTreeMap,
    sync::{Arc, Weak},
};

use tokio::sync::{Mutex, OwnedSemaphorePermit, Semaphore};

/// Permits for something scarce, of which no namespace gets more than half.
pub(super) struct FairSemaphore {
    all: Arc<Semaphore>,
    share: usize,
    by_namespace: Mutex<BTreeMap<String, Weak<Semaphore>>>,
}

impl FairSemaphore {
    pub(super) fn new(count: usize) -> Self {
        Self {
            all: Arc::new(Semaphore::new(count)),
            share: count.div_ceil(2),
            by_namespace: Mutex::default(),
        }
    }

    /// The permit lasts until the result is dropped.
    pub(super) async fn take(&self, namespace: &str) -> [Option<OwnedSemaphorePermit>; 2] {
        let mut shares = self.by_namespace.lock().await;
        shares.retain(|_, share| share.strong_count() > 0);
        let share = shares
            .get(namespace)
            .and_then(Weak::upgrade)
            .unwrap_or_else(|| Arc::new(Semaphore::new(self.share)));
        shares.insert(namespace.to_owned(), Arc::downgrade(&share));
        drop(shares);
        [
            share.acquire_owned().await.ok(),
            Arc::clone(&self.all).acquire_owned().await.ok(),
        ]
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;

    use super::*;

    #[tokio::test]
    async fn one_namespace_cannot_take_every_turn() {
        let permits = FairSemaphore::new(4);
        let taken = ["a", "a", "a", "b", "c", "d"].map(|namespace| permits.take(namespace).now_or_never());
        assert_eq!(
            taken.each_ref().map(Option::is_some),
            [true, true, false, true, true, false]
        );
        drop(taken);
        assert!(permits.take("a").now_or_never().is_some());
    }
}
