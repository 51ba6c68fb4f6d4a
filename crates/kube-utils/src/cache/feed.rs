//! How a cache's lists and watches are doing.

use serde::Serialize;
use tokio::{sync::watch, time::Instant};

use super::entry::Version;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) enum Mode {
    #[default]
    Filling,
    Watching,
    Polling,
    Off,
}

/// The health of a cache's lists and watches, and requests for a fresh list.
#[derive(Default)]
pub(super) struct Feed {
    pub(super) health: watch::Sender<Health>,
    /// How many catch-ups have been asked for.
    pub(super) wanted: watch::Sender<u64>,
}

#[derive(Default)]
pub(super) struct Health {
    pub(super) mode: Mode,
    /// How many catch-ups the latest list has served.
    pub(super) served: u64,
    /// How many times a list or an event has changed the store.
    pub(super) progress: u64,
    /// The version of the latest list or event.
    reached: Version,
    heard: Option<Instant>,
    pub(super) lists: u64,
    pub(super) errors: u64,
    pub(super) problem: Option<String>,
}

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Report {
    mode: Mode,
    /// Since the server last sent anything.
    age_seconds: Option<u64>,
    lists: u64,
    errors: u64,
    problem: Option<String>,
}

impl Report {
    /// The sum for a cache that has several feeds. What is amiss in one shows.
    pub(super) fn and(self, other: Self) -> Self {
        Self {
            mode: if self.mode == Mode::Watching {
                other.mode
            } else {
                self.mode
            },
            age_seconds: self.age_seconds.max(other.age_seconds),
            lists: self.lists + other.lists,
            errors: self.errors + other.errors,
            problem: self.problem.or(other.problem),
        }
    }
}

impl Feed {
    pub(super) fn mode(&self) -> Mode {
        self.health.borrow().mode
    }

    pub(super) fn problem(&self) -> Option<String> {
        self.health.borrow().problem.clone()
    }

    pub(super) fn ask_for_list(&self) {
        self.wanted.send_modify(|wanted| *wanted += 1);
    }

    pub(super) async fn current(&self) {
        let ticket = *self.wanted.borrow();
        self.until(|health| health.mode != Mode::Filling && health.served >= ticket)
            .await;
    }

    pub(super) fn report(&self) -> Report {
        let health = self.health.borrow();
        Report {
            mode: health.mode,
            age_seconds: health.heard.map(|heard| heard.elapsed().as_secs()),
            lists: health.lists,
            errors: health.errors,
            problem: health.problem.clone(),
        }
    }

    /// Whether the start or a new leader waits for a list.
    pub(super) fn is_awaited(&self) -> bool {
        let health = self.health.borrow();
        health.mode == Mode::Filling || health.served < *self.wanted.borrow()
    }

    async fn until(&self, reached: impl FnMut(&Health) -> bool) {
        // This fails only once the sender is gone, and `self` owns the sender.
        let _ = self.health.subscribe().wait_for(reached).await;
    }

    pub(super) fn heard(&self, changes: usize) {
        self.health.send_modify(|health| {
            health.heard = Some(Instant::now());
            health.progress += u64::from(changes > 0);
        });
    }

    pub(super) fn reached(&self) -> Version {
        self.health.borrow().reached
    }

    pub(super) fn reach(&self, version: Version) {
        self.health.send_modify(|health| health.reached = version);
    }

    /// Returns whether the mode is new.
    pub(super) fn enter(&self, mode: Mode) -> bool {
        self.health
            .send_if_modified(|health| std::mem::replace(&mut health.mode, mode) != mode)
    }
}
