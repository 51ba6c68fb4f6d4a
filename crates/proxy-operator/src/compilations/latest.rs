use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use kube_utils::{Key, Loop, Object, Trigger};
use parking_lot::Mutex;
use tokio::sync::Notify;

use super::compilation::Compilation;
use crate::api::{Backend, Proxy};

/// The latest compilation of each Proxy. Clones share their contents.
#[derive(Clone, Default)]
pub(crate) struct Compilations {
    by_proxy: Arc<Mutex<HashMap<Key, Arc<Compilation>>>>,
    /// The Proxies that another installation serves, and so are never compiled here.
    foreign: Arc<Mutex<HashSet<Key>>>,
    /// By kind, the loop that reports on it.
    readers: Arc<Mutex<HashMap<String, Trigger>>>,
    /// Told whenever a Proxy has been dealt with.
    pub(super) published: Arc<Notify>,
}

impl Compilations {
    /// Wakes `reader` for each `K` about which a compilation says something new.
    pub(crate) fn subscribe<K: Object>(&self, reader: &Loop) {
        self.readers.lock().insert(K::kind(&()).into(), reader.trigger());
    }

    /// The latest of this very Proxy, which may be of an earlier spec.
    pub(crate) fn get(&self, proxy: &Proxy) -> Option<Arc<Compilation>> {
        let compilation = self.by_proxy.lock().get(&Key::of(proxy)).cloned();
        compilation.filter(|compilation| compilation.is_of(proxy))
    }

    /// Replaces a Proxy's, and wakes the objects concerned. `backends` gives the keys of all Backends.
    pub(crate) fn publish(&self, proxy: &Key, new: Option<Compilation>, backends: impl FnOnce() -> Vec<Key>) {
        let new = new.map(Arc::new);
        let old = match new.clone() {
            Some(new) => self.by_proxy.lock().insert(proxy.clone(), new),
            None => self.by_proxy.lock().remove(proxy),
        };
        let readers = self.readers.lock().clone();
        let wake = |kind: &str, key: &Key| {
            if let Some(reader) = readers.get(kind) {
                reader.wake(key.clone());
            }
        };
        self.published.notify_waiters();
        wake("Proxy", proxy);
        for (one, other) in [(&old, &new), (&new, &old)] {
            let differences = one.iter().flat_map(|one| one.differences(other.as_deref()));
            differences.for_each(|(kind, key)| wake(kind, key));
        }
        // Any Backend may still name the Proxy from before.
        if !old.zip(new).is_some_and(|(old, new)| old.is_like(&new)) {
            backends().iter().for_each(|backend| wake("Backend", backend));
        }
    }

    /// Has a Proxy's speak of an edited Backend of which the same has come, and wakes that alone.
    pub(crate) fn revise(&self, proxy: &Key, backend: &Backend) {
        if let Some(compilation) = self.by_proxy.lock().get_mut(proxy) {
            Arc::make_mut(compilation).revise(backend);
        }
        if let Some(reader) = self.readers.lock().get("Backend") {
            reader.wake(Key::of(backend));
        }
    }

    pub(crate) fn set_foreign(&self, proxy: &Key, is_foreign: bool) {
        if is_foreign {
            self.foreign.lock().insert(proxy.clone());
        } else {
            self.foreign.lock().remove(proxy);
        }
    }

    pub(super) fn is_foreign(&self, proxy: &Key) -> bool {
        self.foreign.lock().contains(proxy)
    }

    pub(crate) fn clear(&self) {
        self.foreign.lock().clear();
        self.by_proxy.lock().clear();
    }
}
