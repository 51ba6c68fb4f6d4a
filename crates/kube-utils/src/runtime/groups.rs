//! Which caches each loop has to wait for.

use std::sync::Arc;

use futures::future::{BoxFuture, join_all, select_all};

use crate::{cache::AnyCache, reconcile::Worker};

pub(super) type Duty = Box<dyn Fn() -> BoxFuture<'static, ()> + Send + Sync>;
pub(super) type Caches = Vec<Arc<dyn AnyCache>>;

/// A controller's place in [`Groups`]. Work that has none needs every cache.
pub(super) type GroupId = Option<usize>;

/// The leader's work, in the order in which it was added.
#[derive(Default)]
pub(super) struct Groups {
    /// For each controller, the caches that it has asked for.
    needs: Vec<Caches>,
    /// The controller that is being added.
    pub(super) current: GroupId,
    pub(super) workers: Vec<(GroupId, Arc<Worker>)>,
    pub(super) duties: Vec<(GroupId, Duty)>,
}

impl Groups {
    /// Begins a controller, which needs what the one around it has asked for so far.
    pub(super) fn begin(&mut self) {
        let inherited = self.current.and_then(|outer| self.needs.get(outer)).cloned();
        self.current = Some(self.needs.len());
        self.needs.push(inherited.unwrap_or_default());
    }

    pub(super) fn add_need(&mut self, cache: Arc<dyn AnyCache>) {
        if let Some(needs) = self.current.and_then(|current| self.needs.get_mut(current)) {
            needs.push(cache);
        }
    }

    pub(super) fn needs_of<'a>(&'a self, group: GroupId, all: &'a Caches) -> &'a Caches {
        group.and_then(|group| self.needs.get(group)).unwrap_or(all)
    }

    /// Completes once some loop has all that it needs, or every cache is current.
    pub(super) async fn any_can_run(&self, all: &Caches) {
        let needs = self.workers.iter().map(|(group, _)| self.needs_of(*group, all));
        let needs = needs.filter(|needs| !needs.is_empty()).chain([all]);
        select_all(needs.map(|needs| Box::pin(current(needs)))).await;
    }
}

/// Completes when each cache has been filled, and holds every list that has been asked of it.
pub(super) async fn current(caches: &Caches) {
    join_all(caches.iter().map(|cache| cache.current())).await;
}
