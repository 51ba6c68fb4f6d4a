//! The members that claims can take, in the order in which they should.

use std::{
    cmp::Reverse,
    collections::{BTreeSet, HashMap, HashSet},
    sync::Arc,
};

use jiff::Timestamp;
use kube_utils::Key;
use parking_lot::Mutex;

/// How far a member has come. The best is first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Warmth {
    /// It is Ready.
    Ready,
    /// Its Pod has an address.
    Addressed,
    /// It is no better than a cold start yet.
    Starting,
}

/// A member that a claim may take.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Candidate {
    /// The Sandbox.
    pub key: Key,
    /// How far it has come.
    pub warmth: Warmth,
    /// Where its Pod runs; empty if that is not known.
    pub node: String,
    /// When it was created.
    pub created: Timestamp,
}

impl Candidate {
    /// A candidate.
    pub fn new(key: Key, warmth: Warmth, node: impl Into<String>, created: Timestamp) -> Self {
        Self {
            key,
            warmth,
            node: node.into(),
            created,
        }
    }

    fn place(&self) -> Place {
        (self.warmth, self.created, self.key.clone())
    }
}

/// The candidates of each pool. Clones share their contents, and any thread may use one.
///
/// The next is the warmest; among equals, one on the node with the most candidates, so that what is
/// left stays spread out; and then the oldest. Adding, removing and taking the next cost O(log n).
#[derive(Clone, Debug, Default)]
pub struct WarmQueue(Arc<Mutex<State>>);

#[derive(Debug, Default)]
struct State {
    pools: HashMap<Key, Pool>,
    /// Sandboxes that a pass is taking or deleting.
    reserved: HashSet<Key>,
}

type Place = (Warmth, Timestamp, Key);
type Rank = (Warmth, Reverse<usize>, Timestamp, Key);

#[derive(Debug, Default)]
struct Pool {
    candidates: HashMap<Key, Candidate>,
    nodes: HashMap<String, BTreeSet<Place>>,
    /// The best candidate of each node.
    ranking: BTreeSet<Rank>,
}

impl Pool {
    fn edit_node(&mut self, node: &str, edit: impl FnOnce(&mut BTreeSet<Place>) -> bool) {
        let rank = |places: &BTreeSet<Place>| {
            places
                .first()
                .map(|(warmth, created, key)| (*warmth, Reverse(places.len()), *created, key.clone()))
        };
        let mut places = self.nodes.remove(node).unwrap_or_default();
        if let Some(rank) = rank(&places) {
            self.ranking.remove(&rank);
        }
        edit(&mut places);
        if let Some(rank) = rank(&places) {
            self.ranking.insert(rank);
            self.nodes.insert(node.to_owned(), places);
        }
    }
}

impl State {
    fn next(&self, pool: &Key) -> Option<&Candidate> {
        let pool = self.pools.get(pool)?;
        pool.candidates.get(&pool.ranking.first()?.3)
    }

    fn remove(&mut self, pool_key: &Key, member: &Key) -> Option<Candidate> {
        let pool = self.pools.get_mut(pool_key)?;
        let candidate = pool.candidates.remove(member)?;
        pool.edit_node(&candidate.node, |places| places.remove(&candidate.place()));
        if pool.candidates.is_empty() {
            self.pools.remove(pool_key);
        }
        Some(candidate)
    }
}

impl WarmQueue {
    /// Adds a candidate to `pool`, in place of an earlier one for the same Sandbox. One that a
    /// controller is busy taking or deleting is left out.
    pub fn add(&self, pool: &Key, candidate: Candidate) {
        let mut state = self.0.lock();
        state.remove(pool, &candidate.key);
        if !state.reserved.contains(&candidate.key) {
            let pool = state.pools.entry(pool.clone()).or_default();
            pool.edit_node(&candidate.node, |places| places.insert(candidate.place()));
            pool.candidates.insert(candidate.key.clone(), candidate);
        }
    }

    /// The candidate that [`take`](Self::take) would give.
    pub(crate) fn peek(&self, pool: &Key) -> Option<Candidate> {
        self.0.lock().next(pool).cloned()
    }

    /// The candidates that are at least so warm: the warmest first, and then the oldest.
    pub(crate) fn as_warm_as(&self, pool: &Key, least: Warmth) -> Vec<Key> {
        let state = self.0.lock();
        let nodes = state.pools.get(pool).into_iter().flat_map(|pool| pool.nodes.values());
        let mut places: Vec<&Place> = nodes
            .flat_map(|places| places.iter().take_while(|place| place.0 <= least))
            .collect();
        places.sort_unstable();
        places.into_iter().map(|place| place.2.clone()).collect()
    }

    /// Removes and returns the next candidate.
    pub fn take(&self, pool: &Key) -> Option<Candidate> {
        let mut state = self.0.lock();
        let member = state.next(pool)?.key.clone();
        state.remove(pool, &member)
    }

    /// Removes and returns the candidate whose position `strategy` picks from all, oldest first.
    /// The strategy must not use the queue.
    pub fn take_by(&self, pool: &Key, strategy: impl FnOnce(&[&Candidate]) -> Option<usize>) -> Option<Candidate> {
        let mut state = self.0.lock();
        let mut all: Vec<&Candidate> = state.pools.get(pool)?.candidates.values().collect();
        all.sort_by_key(|candidate| (candidate.created, &candidate.key));
        let member = all.get(strategy(&all)?)?.key.clone();
        state.remove(pool, &member)
    }

    /// Removes one candidate.
    pub fn remove(&self, pool: &Key, member: &Key) -> Option<Candidate> {
        self.0.lock().remove(pool, member)
    }

    /// Removes all of a pool's candidates.
    pub fn drop_pool(&self, pool: &Key) {
        self.0.lock().pools.remove(pool);
    }

    /// Keeps `member` out of the queue until it is released. False if another pass has it.
    pub(crate) fn reserve(&self, pool: &Key, member: &Key) -> bool {
        let mut state = self.0.lock();
        state.remove(pool, member);
        state.reserved.insert(member.clone())
    }

    pub(crate) fn release(&self, member: &Key) {
        self.0.lock().reserved.remove(member);
    }

    pub(crate) fn is_reserved(&self, member: &Key) -> bool {
        self.0.lock().reserved.contains(member)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn filled(members: &[(&str, Warmth, &str, i64)]) -> (WarmQueue, Key) {
        let queue = WarmQueue::default();
        let pool = Key::new("lab", "pool");
        for (name, warmth, node, second) in members {
            queue.add(
                &pool,
                Candidate::new(
                    pool.sibling(name),
                    *warmth,
                    *node,
                    Timestamp::from_second(*second).unwrap(),
                ),
            );
        }
        (queue, pool)
    }

    fn drain(queue: &WarmQueue, pool: &Key) -> String {
        std::iter::from_fn(|| queue.take(pool))
            .map(|candidate| candidate.key.name().to_owned())
            .collect()
    }

    #[test]
    fn gives_the_warmest_then_the_fullest_node_then_the_oldest() {
        let (queue, pool) = filled(&[
            ("a", Warmth::Starting, "", 0),
            ("b", Warmth::Addressed, "z", 0),
            ("c", Warmth::Ready, "x", 1),
            ("d", Warmth::Ready, "y", 3),
            ("e", Warmth::Starting, "", 2),
            ("e", Warmth::Ready, "y", 2),
        ]);
        assert_eq!(drain(&queue, &pool), "ecdba");
    }

    #[test]
    fn a_reserved_member_goes_to_nobody_else() {
        let (queue, pool) = filled(&[
            ("a", Warmth::Ready, "x", 0),
            ("b", Warmth::Ready, "x", 1),
            ("c", Warmth::Ready, "x", 2),
        ]);
        let first = queue.peek(&pool).unwrap();
        assert!(queue.reserve(&pool, &first.key) && !queue.reserve(&pool, &first.key));
        queue.add(&pool, first.clone());
        assert_eq!(queue.take_by(&pool, |all| Some(all.len() - 1)).unwrap().key.name(), "c");
        assert_eq!(drain(&queue, &pool), "b");
        queue.release(&first.key);
        queue.add(&pool, first);
        assert!(queue.peek(&pool).is_some());
        queue.drop_pool(&pool);
        assert_eq!(queue.take(&pool), None);
    }
}
