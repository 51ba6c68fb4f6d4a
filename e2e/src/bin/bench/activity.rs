//! When the cluster last changed, from watches of metadata alone, which cost the API server little.

use std::time::{Duration, Instant};

use futures::{StreamExt, TryStreamExt};
use kube::api::{ListParams, WatchEvent, WatchParams};
use testkit::{Api, PATIENCE, Task};
use tokio::{
    sync::watch,
    time::{sleep_until, timeout},
};

pub(crate) struct Activity {
    /// How many changes there have been, and the time of the last.
    latest: watch::Sender<(usize, Instant)>,
    watches: Vec<Task>,
}

impl Activity {
    pub(crate) async fn watch(api: &Api, kinds: &[&str]) -> Self {
        let latest = watch::Sender::new((0, Instant::now()));
        let mut watches = Vec::new();
        for kind in kinds {
            let objects = api.collection(kind, None).await;
            let latest = latest.clone();
            let listed = objects.list_metadata(&ListParams::default().limit(1)).await.unwrap();
            let mut version = listed.metadata.resource_version.unwrap();
            watches.push(Task::spawn(async move {
                // The API server ends a watch that falls behind for a moment.
                loop {
                    let mut events = objects
                        .watch_metadata(&WatchParams::default(), &version)
                        .await
                        .unwrap()
                        .boxed();
                    while let Some(event) = events.try_next().await.unwrap() {
                        match event {
                            WatchEvent::Added(it) | WatchEvent::Modified(it) | WatchEvent::Deleted(it) => {
                                version = it.metadata.resource_version.unwrap();
                                latest.send_modify(|latest| *latest = (latest.0 + 1, Instant::now()));
                            }
                            WatchEvent::Bookmark(bookmark) => version = bookmark.metadata.resource_version,
                            WatchEvent::Error(status) => panic!("{status:?}"),
                        }
                    }
                }
            }));
        }
        Self { latest, watches }
    }

    pub(crate) fn changes(&self) -> usize {
        self.latest.borrow().0
    }

    pub(crate) async fn exceeds(&self, changes: usize) {
        let mut latest = self.latest.subscribe();
        timeout(PATIENCE, latest.wait_for(|latest| latest.0 > changes))
            .await
            .expect("nothing was written")
            .unwrap();
    }

    /// Waits until nothing has changed for `calm`, and returns the time of the last change.
    pub(crate) async fn calm(&self, calm: Duration) -> Instant {
        loop {
            let last = self.latest.borrow().1;
            sleep_until((last + calm).into()).await;
            assert!(!self.watches.iter().any(Task::is_finished), "a watch has failed");
            if self.latest.borrow().1 == last {
                return last;
            }
        }
    }
}
