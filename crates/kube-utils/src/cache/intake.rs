//! Decodes and stores what a [`Reader`](super::reader::Reader) brings.

use std::collections::BTreeMap;

use super::{
    Cache,
    entry::{Entry, Version},
    held::Held,
    sink::{Listing, Sink},
    size,
};
use crate::{ApiError, Key, Object};

struct Gathered<'a, K> {
    cache: &'a Cache<K>,
    part: Option<&'a str>,
    entries: BTreeMap<Key, Held<K>>,
}

impl<K: Object> Cache<K> {
    pub(super) fn entry_of(&self, json: &[u8]) -> Result<Entry<K>, ApiError> {
        match self.0.watch.most_values.map(|most| size::check(json, most)) {
            Some(Err(error)) => Entry::set_aside(json, error),
            _ => Entry::decode(json),
        }
    }
}

impl<K: Object> Sink for Cache<K> {
    fn begin_list(&self, part: Option<&str>) {
        self.0.store.write().begin_list(part);
    }

    fn listing<'a>(&'a self, part: Option<&'a str>) -> Box<dyn Listing + 'a> {
        Box::new(Gathered {
            cache: self,
            part,
            entries: BTreeMap::new(),
        })
    }

    fn watched(&self, json: &[u8], deleted: bool) -> Result<(Option<String>, usize), ApiError> {
        let entry = self.entry_of(json)?;
        Ok((
            entry.meta().resource_version.clone(),
            self.commit(|store| store.watched(entry, deleted)),
        ))
    }

    fn abandon(&self, part: Option<&str>) {
        self.commit(|store| store.abandon(part).into_iter().map(|pending| pending.change()));
    }
}

impl<K: Object> Listing for Gathered<'_, K> {
    fn add(&mut self, json: &[u8]) -> Result<Option<String>, ApiError> {
        let entry = self.cache.entry_of(json)?;
        let cache = &self.cache.0;
        let key = entry.key();
        let version = entry.meta().resource_version.clone();
        // A listed namespace itself is read without the selector.
        if self.part.is_some() && key.namespace().is_none() && !cache.watch.selects(entry.meta()) {
            return Ok(version);
        }
        // Sharing what has not changed keeps a relist from doubling the memory.
        let held = cache
            .store
            .read()
            .entries
            .get(&key)
            .filter(|held| held.is(entry.uid(), entry.version()))
            .cloned();
        self.entries
            .insert(key, held.unwrap_or_else(|| Held::new(entry, cache.watch.packed)));
        Ok(version)
    }

    fn contradicts_cache(&self) -> bool {
        self.cache.0.store.read().is_contradicted_by(self.part, &self.entries)
    }

    fn swap_in(self: Box<Self>, version: Version, while_locked: &dyn Fn()) -> usize {
        self.cache.commit(|store| {
            while_locked();
            store
                .listed(self.part, self.entries, version)
                .into_iter()
                .map(|pending| pending.change())
        })
    }
}
