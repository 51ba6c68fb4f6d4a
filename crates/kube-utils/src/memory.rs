use std::{collections::HashMap, sync::Arc};

use parking_lot::Mutex;

use crate::{Cache, Key, Object, meta::uid};

/// What a reconciler remembers of each object between passes, by uid. Clones share their contents.
#[derive(Clone, Default)]
pub struct Memory<T>(Arc<Mutex<HashMap<String, T>>>);

impl<T: Clone + Default + Send + 'static> Memory<T> {
    /// Forgets each object as it leaves `cache`, and all of them when a term begins: another leader
    /// may have been at work, or the cluster may have been restored to an earlier state.
    pub fn follow<K: Object>(&self, cache: &Cache<K>) -> Self {
        // Weakly, since what is remembered may be a task that holds the cache, and has to end with the reconciler.
        let weak = Arc::downgrade(&self.0);
        cache.listen(move |change| {
            if let Some((uid, entries)) = change.departed().zip(weak.upgrade()) {
                entries.lock().remove(uid);
            }
        });
        let weak = Arc::downgrade(&self.0);
        cache.before_term(move || weak.upgrade().iter().for_each(|entries| entries.lock().clear()));
        self.clone()
    }

    /// What is remembered of `object`, or the default.
    pub fn get(&self, object: &impl Object) -> T {
        self.0.lock().get(uid(object)).cloned().unwrap_or_default()
    }

    /// Forgets the object that has this key in `cache`, even if it does not decode.
    pub fn forget<K: Object>(&self, cache: &Cache<K>, key: &Key) {
        if let Some(uid) = cache.reference(key).and_then(|object| object.uid) {
            self.0.lock().remove(&uid);
        }
    }

    /// Changes what is remembered of `object`, unless it has left `cache`.
    pub fn edit<K: Object>(&self, cache: &Cache<K>, object: &K, edit: impl FnOnce(&mut T)) {
        // Under the lock, so that a deletion either is seen here or removes the entry afterwards.
        let mut entries = self.0.lock();
        if cache
            .get(&Key::of(object))
            .is_some_and(|current| uid(&*current) == uid(object))
        {
            edit(entries.entry(uid(object).to_owned()).or_default());
        }
    }
}
