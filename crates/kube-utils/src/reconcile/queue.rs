//! Which keys are due, running or failing, with no I/O.

use std::collections::{BTreeMap, HashMap, HashSet, VecDeque};

use serde::Serialize;

use crate::{Failure, Key};

/// How many failing objects the debug state names.
const REPORT_LIMIT: usize = 100;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Urgency {
    /// Only the object's status changed. A pass that writes its error there must not thereby cut
    /// its own backoff short.
    AfterBackoff,
    Now,
}

/// Holds each key at most once, and never hands out one that is running.
#[derive(Default)]
pub(super) struct Queue {
    /// A standby's queue is closed: its first act as leader is to look at everything anyway.
    open: bool,
    order: VecDeque<Key>,
    due: HashSet<Key>,
    per_namespace: usize,
    /// By namespace, how many passes are running, and the due keys that wait for one to end.
    shares: HashMap<String, (usize, VecDeque<Key>)>,
    /// With the most urgent trigger that has come in since the pass began.
    running: HashMap<Key, Option<Urgency>>,
    failing: BTreeMap<Key, (Failure, u32)>,
}

/// A loop in the debug state.
#[derive(Serialize)]
pub(crate) struct Report {
    pub(crate) name: &'static str,
    pub(crate) due: usize,
    running: usize,
    /// How many objects are stalled or in error. Those that only wait are not counted.
    pub(crate) failing: usize,
    problems: Vec<Problem>,
}

#[derive(Serialize)]
struct Problem {
    object: Key,
    reason: Option<&'static str>,
    message: String,
    passes: u32,
}

impl Queue {
    pub(super) fn opened(per_namespace: usize) -> Self {
        Self {
            open: true,
            per_namespace,
            ..Self::default()
        }
    }

    pub(super) fn push(&mut self, key: Key, urgency: Urgency) {
        if let Some(again) = self.running.get_mut(&key) {
            *again = Some(urgency).max(*again);
            return;
        }
        let backing_off = self.failure(&key).is_some_and(Failure::is_transient);
        if self.open && (urgency == Urgency::Now || !backing_off) && self.due.insert(key.clone()) {
            self.order.push_back(key);
        }
    }

    pub(super) fn start(&mut self) -> Option<Key> {
        loop {
            let key = self.order.pop_front()?;
            let (running, waiting) = self
                .shares
                .entry(key.namespace().unwrap_or_default().to_owned())
                .or_default();
            if *running == self.per_namespace {
                waiting.push_back(key);
                continue;
            }
            *running += 1;
            self.due.remove(&key);
            self.running.insert(key.clone(), None);
            return Some(key);
        }
    }

    /// Ends a pass, and returns how many in a row have now failed in the same way.
    pub(super) fn finish(&mut self, key: &Key, failure: Option<Failure>) -> u32 {
        let previous = self.failing.remove(key);
        let streak = failure.map_or(0, |failure| {
            let alike = previous.filter(|(previous, _)| previous.reason() == failure.reason());
            let streak = alike.map_or(1, |(_, streak)| streak.saturating_add(1));
            self.failing.insert(key.clone(), (failure, streak));
            streak
        });
        let namespace = key.namespace().unwrap_or_default();
        if let Some((running, waiting)) = self.shares.get_mut(namespace) {
            *running = running.saturating_sub(1);
            if let Some(next) = waiting.pop_front() {
                self.order.push_front(next);
            } else if *running == 0 {
                self.shares.remove(namespace);
            }
        }
        if let Some(urgency) = self.running.remove(key).flatten() {
            self.push(key.clone(), urgency);
        }
        streak
    }

    pub(super) fn due(&self) -> usize {
        self.due.len()
    }

    pub(super) fn failure(&self, key: &Key) -> Option<&Failure> {
        self.failing.get(key).map(|(failure, _)| failure)
    }

    pub(super) fn report(&self, name: &'static str) -> Report {
        let problem = |(key, (failure, passes)): (&Key, &(Failure, u32))| Problem {
            object: key.clone(),
            reason: failure.reason(),
            message: failure.message().to_owned(),
            passes: *passes,
        };
        Report {
            name,
            due: self.due.len(),
            running: self.running.len(),
            failing: self
                .failing
                .values()
                .filter(|(failure, _)| !failure.is_waiting())
                .count(),
            problems: self.failing.iter().take(REPORT_LIMIT).map(problem).collect(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn key(name: &str) -> Key {
        Key::cluster(name)
    }

    fn running(name: &str) -> Queue {
        let mut queue = Queue::opened(usize::MAX);
        queue.push(key(name), Urgency::Now);
        queue.start();
        queue
    }

    #[test]
    fn keys_come_out_once_and_in_order() {
        let mut queue = Queue::opened(usize::MAX);
        ["b", "a", "b"]
            .into_iter()
            .for_each(|name| queue.push(key(name), Urgency::Now));
        assert_eq!(
            [queue.start(), queue.start(), queue.start()],
            [Some(key("b")), Some(key("a")), None]
        );
    }

    #[test]
    fn a_busy_namespace_lets_others_pass_and_keeps_its_order() {
        let mut queue = Queue::opened(1);
        let [first, second, third, other] = ["a/1", "a/2", "a/3", "b/1"].map(key);
        [&first, &second, &third, &other]
            .into_iter()
            .for_each(|key| queue.push(key.clone(), Urgency::Now));
        assert_eq!(
            [queue.start(), queue.start(), queue.start()],
            [Some(first.clone()), Some(other.clone()), None]
        );
        queue.finish(&first, None);
        assert_eq!([queue.start(), queue.start()], [Some(second.clone()), None]);
        queue.finish(&second, None);
        assert_eq!(queue.start(), Some(third.clone()));
        [third, other].iter().for_each(|key| _ = queue.finish(key, None));
        assert!(queue.shares.is_empty());
    }

    #[test]
    fn a_closed_queue_does_not_grow() {
        let mut queue = Queue::default();
        queue.push(key("a"), Urgency::Now);
        assert_eq!(queue.start(), None);
    }

    #[test]
    fn a_trigger_during_a_pass_is_kept_until_it_ends() {
        let mut queue = running("a");
        queue.push(key("a"), Urgency::AfterBackoff);
        assert_eq!(queue.start(), None);
        queue.finish(&key("a"), None);
        assert_eq!(queue.start(), Some(key("a")));
    }

    #[test]
    fn a_status_change_does_not_cut_a_backoff_short_but_an_edit_does() {
        let mut queue = running("a");
        queue.push(key("a"), Urgency::AfterBackoff);
        queue.finish(&key("a"), Some(Failure::transient("down")));
        assert_eq!(queue.start(), None);
        queue.push(key("a"), Urgency::Now);
        assert_eq!(queue.start(), Some(key("a")));
    }

    #[test]
    fn a_streak_ends_with_a_success_or_another_cause() {
        let mut queue = running("a");
        let down = || Some(Failure::transient("down"));
        let outcomes = [down(), down(), Some(Failure::stalled("Bad", "")), down(), None, down()];
        assert_eq!(
            outcomes.map(|failure| queue.finish(&key("a"), failure)),
            [1, 2, 1, 1, 0, 1]
        );
    }
}
