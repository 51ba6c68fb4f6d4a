//! What has lately happened to each pool's members.

use std::{
    collections::{HashMap, VecDeque},
    time::Duration,
};

use jiff::Timestamp;
use kube_utils::{
    Key,
    meta::created_at,
    time::{later, until},
};
use parking_lot::Mutex;

use crate::{
    Sandbox,
    api::{ContainerResources, reasons::READY},
    limits::MOST_REPLICAS,
};

const STARTS_KEPT: usize = 32;
/// How long a node that had no room for a resize is not tried for the same again. Each try costs a member.
const FULL_FOR: Duration = Duration::from_mins(1);

#[derive(Default)]
pub(crate) struct History(Mutex<HashMap<Key, OfPool>>);

#[derive(Default)]
struct OfPool {
    /// When claims have asked for a member, since the pool's last pass.
    claims: Vec<Timestamp>,
    /// How long the latest members took to turn Ready.
    starts: VecDeque<Duration>,
    /// Until when each [`attempt`] is not made again.
    full_nodes: HashMap<String, Timestamp>,
}

impl History {
    pub(crate) fn note_claim(&self, pool: &Key, now: Timestamp) {
        self.edit(pool, |pool| {
            if pool.claims.len() < MOST_REPLICAS {
                pool.claims.push(now);
            }
        });
    }

    pub(crate) fn take_claims(&self, pool: &Key) -> Vec<Timestamp> {
        let mut pools = self.0.lock();
        pools
            .get_mut(pool)
            .map(|pool| std::mem::take(&mut pool.claims))
            .unwrap_or_default()
    }

    /// A member that took longer than `grace` has only turned Ready again.
    pub(super) fn note_start(&self, pool: &Key, member: &Sandbox, grace: Duration) {
        let ready = member.condition(READY);
        let took = ready.map(|ready| until(ready.last_transition_time.0, created_at(member)));
        let Some(took) = took.filter(|took| *took <= grace) else {
            return;
        };
        self.edit(pool, |pool| {
            pool.starts.truncate(STARTS_KEPT - 1);
            pool.starts.push_front(took);
        });
    }

    /// The mean of the latest members'. How many are starting at once depends on no more than that.
    pub(crate) fn start_time(&self, pool: &Key) -> Option<Duration> {
        let pools = self.0.lock();
        let starts = &pools.get(pool)?.starts;
        let total: Duration = starts.iter().sum();
        total.checked_div(starts.len().try_into().ok()?)
    }

    pub(crate) fn note_full_node(&self, pool: &Key, node: &str, asked: &[ContainerResources], now: Timestamp) {
        self.edit(pool, |pool| {
            pool.full_nodes.retain(|_, until| now < *until);
            pool.full_nodes.insert(attempt(node, asked), later(now, FULL_FOR));
        });
    }

    pub(crate) fn is_full(&self, pool: &Key, node: &str, asked: &[ContainerResources], now: Timestamp) -> bool {
        let pools = self.0.lock();
        let until = pools
            .get(pool)
            .and_then(|pool| pool.full_nodes.get(&attempt(node, asked)));
        until.is_some_and(|until| now < *until)
    }

    pub(super) fn forget(&self, pool: &Key) {
        self.0.lock().remove(pool);
    }

    fn edit(&self, pool: &Key, edit: impl FnOnce(&mut OfPool)) {
        edit(self.0.lock().entry(pool.clone()).or_default());
    }
}

/// One claim that asks for too much must not keep the others off a node.
fn attempt(node: &str, asked: &[ContainerResources]) -> String {
    serde_json::json!([node, asked]).to_string()
}
