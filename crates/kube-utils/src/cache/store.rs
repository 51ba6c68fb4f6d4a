//! The cache's state, with no I/O: what the server has shown, overlaid with our own writes.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::{
    entry::{Change, Entry, Version},
    held::{Held, Pending},
};
use crate::{Key, Object};

pub(super) type Terms<K> = Box<dyn Fn(&K) -> Vec<String> + Send + Sync>;
type KeysByTerm = HashMap<String, BTreeSet<Key>>;

/// No write is newer than this, so none is remembered while no watch could follow it up.
const ABANDONED: Version = Version::MAX;

pub(super) struct Store<K> {
    pub(super) entries: BTreeMap<Key, Held<K>>,
    indexes: Vec<(Terms<K>, KeysByTerm)>,
    packed: bool,
    /// How far lists and watches have come.
    seen: Version,
    /// The same by namespace, where each is listed by itself.
    seen_in: HashMap<String, Version>,
    /// Our own writes that they have not reached yet.
    ahead: HashMap<Key, OwnWrite>,
}

struct OwnWrite {
    version: Version,
    /// The uid that we deleted. The reply to a delete has no version to go by.
    deleted: Option<String>,
    /// Whether it was over before the current list began, so that the list reflects it.
    precedes_list: bool,
}

/// The namespace that an object is in, or is.
fn part_of(key: &Key) -> &str {
    key.namespace().unwrap_or(key.name())
}

fn is_in(part: Option<&str>, key: &Key) -> bool {
    part.is_none_or(|part| part == part_of(key))
}

impl<K: Object> Store<K> {
    pub(super) fn new(packed: bool) -> Self {
        Self {
            entries: BTreeMap::new(),
            indexes: Vec::new(),
            packed,
            seen: 0,
            seen_in: HashMap::new(),
            ahead: HashMap::new(),
        }
    }

    /// Takes in a watch event.
    pub(super) fn watched(&mut self, entry: Entry<K>, deleted: bool) -> Option<Change<K>> {
        let key = entry.key();
        *self.seen_in.get_mut(part_of(&key)).unwrap_or(&mut self.seen) = entry.version();
        if let Some(own) = self.ahead.get(&key) {
            let predates_our_delete = !deleted && own.deleted.as_deref() == Some(entry.uid());
            if entry.version() < own.version || predates_our_delete {
                return None;
            }
            self.ahead.remove(&key);
        }
        self.set(key, (!deleted).then_some(entry))
    }

    /// Takes in the reply to a write. `selected` says whether the object belongs in this cache.
    pub(super) fn written(&mut self, entry: Entry<K>, selected: bool) -> Option<Change<K>> {
        let key = entry.key();
        let version = entry.version();
        let superseded = self
            .ahead
            .get(&key)
            .is_some_and(|own| version <= own.version || own.deleted.as_deref() == Some(entry.uid()));
        if version <= self.seen(Some(part_of(&key))) || superseded || !(selected || self.entries.contains_key(&key)) {
            return None;
        }
        self.ahead.insert(
            key.clone(),
            OwnWrite {
                version,
                deleted: None,
                precedes_list: false,
            },
        );
        self.set(key, selected.then_some(entry))
    }

    /// Takes in that we deleted an object for good.
    pub(super) fn deleted(&mut self, key: &Key, uid: &str) -> Option<Change<K>> {
        let version = self.entries.get(key).filter(|entry| entry.uid() == uid)?.version();
        self.ahead.insert(
            key.clone(),
            OwnWrite {
                version,
                deleted: Some(uid.to_owned()),
                precedes_list: false,
            },
        );
        self.set(key.clone(), None)
    }

    /// To be called before the first request of a list is sent.
    pub(super) fn begin_list(&mut self, part: Option<&str>) {
        let listed = self.ahead.iter_mut().filter(|(key, _)| is_in(part, key));
        listed.for_each(|(_, own)| own.precedes_list = true);
    }

    /// Whether a complete list shows an object in a state that is known to have ended. That gives
    /// away a restored cluster even if its versions have caught up, or were raised on purpose.
    pub(super) fn is_contradicted_by(&self, part: Option<&str>, listed: &BTreeMap<Key, Held<K>>) -> bool {
        let seen = self.seen(part);
        let has_ended = |(key, held): (&Key, &Held<K>)| match self.ahead.get(key) {
            Some(own) => {
                own.precedes_list && (held.version() < own.version || own.deleted.as_deref() == Some(held.uid()))
            }
            None => held.version() <= seen && !self.holds(key, held.uid(), held.version()),
        };
        seen != ABANDONED && listed.iter().any(has_ended)
    }

    /// Swaps in a complete list. What is missing from it was deleted while nobody watched.
    pub(super) fn listed(
        &mut self,
        part: Option<&str>,
        listed: BTreeMap<Key, Held<K>>,
        version: Version,
    ) -> Vec<Pending<K>> {
        match part {
            Some(namespace) => _ = self.seen_in.insert(namespace.to_owned(), version),
            None => self.seen = version,
        }
        self.ahead.retain(|key, own| {
            let still_listed = own.deleted.is_some() && own.deleted.as_deref() == listed.get(key).map(Held::uid);
            !is_in(part, key) || !own.precedes_list && (version < own.version || still_listed)
        });
        let vanished = self
            .entries
            .keys()
            .filter(|key| is_in(part, key) && !listed.contains_key(key));
        let mut updates: Vec<(Key, Option<Held<K>>)> = vanished.map(|key| (key.clone(), None)).collect();
        updates.extend(listed.into_iter().map(|(key, entry)| (key, Some(entry))));
        updates.retain(|(key, _)| !self.ahead.contains_key(key));
        updates.retain(|(key, new)| {
            !new.as_ref()
                .is_some_and(|new| self.holds(key, new.uid(), new.version()))
        });
        let apply = |(key, new): (Key, Option<Held<K>>)| {
            let pending = Pending {
                old: self.swap(&key, new.clone()),
                key,
                new,
            };
            if !self.indexes.is_empty() {
                self.reindex(&pending.change());
            }
            pending
        };
        updates.into_iter().map(apply).collect()
    }

    /// Empties the store for as long as its kind cannot be listed.
    pub(super) fn abandon(&mut self, part: Option<&str>) -> Vec<Pending<K>> {
        self.begin_list(part);
        self.listed(part, BTreeMap::new(), ABANDONED)
    }

    /// Adds an index and returns its number.
    pub(super) fn add_index(&mut self, terms: Terms<K>) -> usize {
        let mut keys = KeysByTerm::new();
        for (key, entry) in &self.entries {
            for term in entry.object().map(|object| terms(&object)).unwrap_or_default() {
                keys.entry(term).or_default().insert(key.clone());
            }
        }
        self.indexes.push((terms, keys));
        self.indexes.len() - 1
    }

    pub(super) fn indexed_count(&self, index: usize, term: &str) -> usize {
        self.indexes
            .get(index)
            .and_then(|(_, keys)| keys.get(term))
            .map_or(0, BTreeSet::len)
    }

    pub(super) fn indexed(&self, index: usize, term: &str) -> impl Iterator<Item = &Key> + use<'_, K> {
        self.indexes
            .get(index)
            .and_then(|(_, keys)| keys.get(term))
            .into_iter()
            .flatten()
    }

    fn seen(&self, part: Option<&str>) -> Version {
        *part.and_then(|part| self.seen_in.get(part)).unwrap_or(&self.seen)
    }

    fn holds(&self, key: &Key, uid: &str, version: Version) -> bool {
        self.entries.get(key).is_some_and(|held| held.is(uid, version))
    }

    fn set(&mut self, key: Key, new: Option<Entry<K>>) -> Option<Change<K>> {
        if new.as_ref().map_or(!self.entries.contains_key(&key), |new| {
            self.holds(&key, new.uid(), new.version())
        }) {
            return None;
        }
        let old = self.swap(&key, new.clone().map(|entry| Held::new(entry, self.packed)));
        let change = Change {
            key,
            old: old.as_ref().map(Held::entry),
            new,
        };
        self.reindex(&change);
        Some(change)
    }

    fn swap(&mut self, key: &Key, new: Option<Held<K>>) -> Option<Held<K>> {
        match new {
            Some(held) => self.entries.insert(key.clone(), held),
            None => self.entries.remove(key),
        }
    }

    fn reindex(&mut self, change: &Change<K>) {
        for (terms, keys) in &mut self.indexes {
            for term in change.before().map(|object| terms(object)).unwrap_or_default() {
                if keys
                    .get_mut(&term)
                    .is_some_and(|set| set.remove(&change.key) && set.is_empty())
                {
                    keys.remove(&term);
                }
            }
            for term in change.after().map(|object| terms(object)).unwrap_or_default() {
                keys.entry(term).or_default().insert(change.key.clone());
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use k8s_openapi::api::core::v1::ConfigMap;
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;

    fn entry(name: &str, uid: &str, version: Version) -> Entry<ConfigMap> {
        let json = json!({"metadata": {"name": name, "uid": uid, "resourceVersion": version.to_string()}});
        Entry::decode(json.to_string().as_bytes()).unwrap()
    }

    fn list(entries: impl IntoIterator<Item = Entry<ConfigMap>>) -> BTreeMap<Key, Held<ConfigMap>> {
        entries
            .into_iter()
            .map(|entry| (entry.key(), Held::new(entry, true)))
            .collect()
    }

    fn held(store: &Store<ConfigMap>) -> Vec<(String, Version)> {
        store
            .entries
            .iter()
            .map(|(key, entry)| (key.to_string(), entry.version()))
            .collect()
    }

    #[test]
    fn each_listed_namespace_has_its_own_progress() {
        let mut store = Store::new(true);
        store.listed(Some("a"), list([entry("a/x", "u", 1)]), 5);
        store.listed(Some("b"), list([entry("b/x", "v", 2)]), 20);
        assert!(store.written(entry("a/x", "u", 9), true).is_some());
        assert!(!store.is_contradicted_by(Some("a"), &list([entry("a/y", "w", 7)])));
        store.abandon(Some("b"));
        assert_eq!(held(&store), [("a/x".into(), 9)]);
    }

    #[test]
    fn a_write_hides_older_events_and_its_echo_is_no_change() {
        let mut store = Store::new(true);
        assert!(store.written(entry("a", "u", 7), true).is_some());
        assert!(store.watched(entry("a", "u", 5), false).is_none());
        assert!(store.watched(entry("a", "u", 7), false).is_none());
        assert_eq!(held(&store), [("a".into(), 7)]);
        assert!(store.ahead.is_empty());
    }

    #[test]
    fn a_late_reply_does_not_bring_back_a_deleted_object() {
        let mut store = Store::new(true);
        store.watched(entry("a", "u", 7), false);
        store.watched(entry("a", "u", 8), true);
        assert!(store.written(entry("a", "u", 7), true).is_none());
        assert_eq!(held(&store), []);
    }

    #[test]
    fn a_write_that_drops_the_label_removes_the_object() {
        let mut store = Store::new(true);
        store.watched(entry("a", "u", 1), false);
        assert_eq!(store.written(entry("a", "u", 2), false).unwrap().departed(), Some("u"));
        assert!(store.written(entry("other", "v", 3), false).is_none());
    }

    #[test]
    fn a_list_reports_what_changed_and_what_vanished() {
        let mut store = Store::new(true);
        store.listed(
            None,
            list([entry("gone", "g", 1), entry("same", "s", 2), entry("reborn", "r1", 3)]),
            3,
        );
        let changes = store.listed(
            None,
            list([entry("same", "s", 2), entry("reborn", "r2", 5), entry("new", "n", 6)]),
            6,
        );
        let changes: Vec<_> = changes.iter().map(Pending::change).collect();
        let summary: Vec<_> = changes
            .iter()
            .map(|change| (change.key().name(), change.departed()))
            .collect();
        assert_eq!(summary, [("gone", Some("g")), ("new", None), ("reborn", Some("r1"))]);
    }

    #[test]
    fn a_cluster_restored_to_lower_versions_replaces_remembered_writes() {
        let mut store = Store::new(true);
        store.written(entry("a", "u", 900), true);
        store.begin_list(None);
        store.listed(None, list([entry("a", "u", 4)]), 10);
        assert_eq!(held(&store), [("a".into(), 4)]);
    }

    #[test]
    fn a_list_that_shows_what_has_ended_is_a_contradiction() {
        let mut store = Store::new(true);
        store.listed(
            None,
            list([
                entry("edited", "e", 5),
                entry("written", "w", 6),
                entry("deleted", "d", 7),
            ]),
            10,
        );
        store.written(entry("written", "w", 12), true);
        store.deleted(&Key::cluster("deleted"), "d");
        let [undone_write, undone_delete] = [entry("written", "w", 6), entry("deleted", "d", 7)];
        assert!(
            !store.is_contradicted_by(None, &list([undone_write.clone(), undone_delete.clone()])),
            "the list began first"
        );

        store.begin_list(None);
        for ended in [
            entry("edited", "e", 4),
            entry("returned", "r", 9),
            undone_write,
            undone_delete,
        ] {
            assert!(
                store.is_contradicted_by(None, &list([ended.clone()])),
                "{}",
                ended.key()
            );
        }
        assert!(!store.is_contradicted_by(None, &list([entry("edited", "e", 5), entry("new", "n", 11)])));
        store.abandon(None);
        assert!(!store.is_contradicted_by(None, &list([entry("edited", "e", 5)])));
    }

    #[test]
    fn an_abandoned_store_remembers_nothing() {
        let mut store = Store::new(true);
        store.written(entry("a", "u", 1), true);
        assert_eq!(store.abandon(None).len(), 1);
        assert!(store.written(entry("a", "u", 2), true).is_none());
    }

    #[test]
    fn an_index_follows_its_objects() {
        let mut store = Store::new(true);
        store.watched(entry("a", "red", 1), false);
        let by_uid = store.add_index(Box::new(|map: &ConfigMap| map.metadata.uid.iter().cloned().collect()));
        store.watched(entry("b", "red", 2), false);
        assert_eq!(
            store.indexed(by_uid, "red").map(Key::name).collect::<Vec<_>>(),
            ["a", "b"]
        );

        store.watched(entry("a", "blue", 3), false);
        store.watched(entry("b", "red", 4), true);
        assert_eq!(store.indexed(by_uid, "blue").map(Key::name).collect::<Vec<_>>(), ["a"]);
        assert_eq!(
            (store.indexes[by_uid].1.len(), store.indexed_count(by_uid, "blue")),
            (1, 1)
        );
    }

    #[derive(Clone, Debug)]
    enum Move {
        Put { name: u8, ours: bool },
        Delete { name: u8, ours: bool },
        DeliverEvent,
        DeliverReply,
        BeginList,
        Snapshot,
        EndList,
    }

    fn moves() -> impl Strategy<Value = Vec<Move>> {
        let one = prop_oneof![
            3 => (0..2_u8, any::<bool>()).prop_map(|(name, ours)| Move::Put { name, ours }),
            2 => (0..2_u8, any::<bool>()).prop_map(|(name, ours)| Move::Delete { name, ours }),
            2 => Just(Move::DeliverEvent),
            3 => Just(Move::DeliverReply),
            1 => Just(Move::BeginList),
            1 => Just(Move::Snapshot),
            1 => Just(Move::EndList),
        ];
        prop::collection::vec(one, 0..60)
    }

    /// A server, with events, replies and a list on their way to the store.
    #[derive(Default)]
    struct Model {
        live: BTreeMap<Key, Entry<ConfigMap>>,
        log: Vec<(Entry<ConfigMap>, bool)>,
        delivered: usize,
        replies: Vec<(Entry<ConfigMap>, bool)>,
        listing: bool,
        snapshot: Option<(BTreeMap<Key, Entry<ConfigMap>>, usize)>,
    }

    impl Model {
        fn play(&mut self, store: &mut Store<ConfigMap>, step: &Move) {
            match *step {
                Move::Put { name, ours } | Move::Delete { name, ours } => {
                    self.write(&name.to_string(), matches!(step, Move::Delete { .. }), ours);
                }
                Move::DeliverEvent if !self.listing && self.delivered < self.log.len() => {
                    let (entry, deleted) = self.log[self.delivered].clone();
                    self.delivered += 1;
                    store.watched(entry, deleted);
                }
                Move::DeliverReply => match self.replies.pop() {
                    Some((entry, true)) => drop(store.deleted(&entry.key(), entry.uid())),
                    Some((entry, false)) => drop(store.written(entry, true)),
                    None => {}
                },
                Move::BeginList if !self.listing => {
                    self.listing = true;
                    store.begin_list(None);
                }
                Move::Snapshot if self.listing => self.snapshot = Some((self.live.clone(), self.log.len())),
                Move::EndList => {
                    if let Some((listed, version)) = self.snapshot.take() {
                        let listed = list(listed.into_values());
                        assert!(!store.is_contradicted_by(None, &listed), "this server never goes back");
                        store.listed(None, listed, version as Version);
                        (self.listing, self.delivered) = (false, version);
                    }
                }
                _ => {}
            }
        }

        fn write(&mut self, name: &str, deleted: bool, ours: bool) {
            let version = self.log.len() as Version + 1;
            let uid = match self.live.remove(&Key::cluster(name)) {
                Some(old) => old.uid().to_owned(),
                None if deleted => return,
                None => format!("uid-{version}"),
            };
            let entry = entry(name, &uid, version);
            self.live.extend((!deleted).then(|| (entry.key(), entry.clone())));
            self.replies.extend(ours.then(|| (entry.clone(), deleted)));
            self.log.push((entry, deleted));
        }
    }

    proptest! {
        #![proptest_config(testkit::seeded(2_000))]

        #[test]
        fn never_goes_back_in_time_and_ends_equal_to_the_server(moves in moves(), packed: bool) {
            let mut model = Model::default();
            let mut store = Store::new(packed);
            let drain = [Move::Snapshot, Move::EndList].into_iter()
                .chain(std::iter::repeat_n([Move::DeliverEvent, Move::DeliverReply], 60).flatten());
            let mut newest = HashMap::new();
            for step in moves.into_iter().chain(drain) {
                model.play(&mut store, &step);
                for (name, version) in held(&store) {
                    prop_assert!(newest.insert(name, version) <= Some(version));
                }
            }
            let live: Vec<_> = model.live.iter().map(|(key, entry)| (key.to_string(), entry.version())).collect();
            prop_assert_eq!(held(&store), live);
            prop_assert!(store.ahead.is_empty());
        }
    }
}
