use std::{
    collections::HashMap,
    sync::{Arc, Weak},
};

use tokio::sync::{Mutex, OwnedMutexGuard};

/// Lets one pass at a time work in a repository. Otherwise one Backend could adopt a hook while
/// another points it elsewhere, and both would count on it.
#[derive(Default)]
pub(super) struct Locks(parking_lot::Mutex<HashMap<String, Weak<Mutex<()>>>>);

impl Locks {
    pub(super) fn take(&self, repository: &str) -> impl Future<Output = OwnedMutexGuard<()>> + use<> {
        let mut in_use = self.0.lock();
        in_use.retain(|_, lock| lock.strong_count() > 0);
        let lock = in_use.get(repository).and_then(Weak::upgrade).unwrap_or_default();
        in_use.insert(repository.to_owned(), Arc::downgrade(&lock));
        lock.lock_owned()
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;

    use super::*;

    #[tokio::test]
    async fn only_the_same_repository_waits() {
        let locks = Locks::default();
        let is_free = |repository| locks.take(repository).now_or_never().is_some();
        let lock = locks.take("acme/a").await;
        assert_eq!([is_free("acme/a"), is_free("acme/b")], [false, true]);
        drop(lock);
        assert!(is_free("acme/a"));
    }
}
