//! The claims that wait for a member of each pool.

use std::{
    collections::{BTreeSet, HashMap},
    ops::Bound,
};

use jiff::Timestamp;
use kube_utils::Key;

/// A claim that waits for a member. The oldest is the least.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Waiter {
    pub(crate) since: Timestamp,
    pub(crate) claim: Key,
}

#[derive(Default)]
pub(super) struct Waiting {
    /// Those for which any member with an address will do.
    pub(super) for_any: Line,
    /// Those that may pass one over. They stand apart, so that none takes the wake of a claim that would not.
    pub(super) for_some: Line,
}

impl Waiting {
    pub(super) fn lines(&mut self) -> [&mut Line; 2] {
        [&mut self.for_any, &mut self.for_some]
    }
}

/// For each pool, oldest first.
#[derive(Default)]
pub(super) struct Line(HashMap<Key, BTreeSet<Waiter>>);

impl Line {
    pub(super) fn join(&mut self, pool: &Key, waiter: Waiter) {
        self.0.entry(pool.clone()).or_default().insert(waiter);
    }

    pub(super) fn len(&self, pool: &Key) -> usize {
        self.0.get(pool).map_or(0, BTreeSet::len)
    }

    pub(super) fn leave(&mut self, pool: &Key, waiter: &Waiter) {
        self.edit(pool, |waiters| waiters.remove(waiter));
    }

    pub(super) fn forget(&mut self, pool: &Key, claim: &Key) {
        self.edit(pool, |waiters| waiters.retain(|waiter| waiter.claim != *claim));
    }

    /// Takes out the oldest.
    pub(super) fn pop(&mut self, pool: &Key) -> Option<Waiter> {
        self.edit(pool, BTreeSet::pop_first)?
    }

    /// Takes out the one that stands behind `waiter`.
    pub(super) fn pop_behind(&mut self, pool: &Key, waiter: &Waiter) -> Option<Waiter> {
        self.edit(pool, |waiters| {
            let next = waiters
                .range((Bound::Excluded(waiter), Bound::Unbounded))
                .next()?
                .clone();
            waiters.take(&next)
        })?
    }

    fn edit<T>(&mut self, pool: &Key, edit: impl FnOnce(&mut BTreeSet<Waiter>) -> T) -> Option<T> {
        let waiters = self.0.get_mut(pool)?;
        let outcome = edit(waiters);
        if waiters.is_empty() {
            self.0.remove(pool);
        }
        Some(outcome)
    }
}
