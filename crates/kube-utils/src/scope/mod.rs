//! Which objects an installation serves: its list of namespaces, less what another has claimed.

mod claims;
mod decide;

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use serde::Serialize;
use tokio::sync::watch;

pub(crate) use self::claims::Claims;
pub use self::decide::{claim_of_cluster, claim_of_namespace, holder};
use crate::Key;

/// What a runtime's loops may make passes over. Clones share it.
#[derive(Clone, Default)]
pub(crate) struct Scope(Arc<watch::Sender<State>>);

#[derive(Clone, Default, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct State {
    /// Empty stands for all.
    namespaces: BTreeSet<String>,
    #[serde(flatten)]
    rivals: Rivals,
    /// By namespace, the caches that are needed and may not list it.
    unreadable: BTreeMap<String, BTreeSet<String>>,
}

/// The other installations that serve what this one would.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
struct Rivals {
    all_served_by: Option<String>,
    /// By namespace.
    served_by: BTreeMap<String, String>,
}

impl State {
    fn serves(&self, key: &Key) -> bool {
        let has = |namespace: &str| {
            (self.namespaces.is_empty() || self.namespaces.contains(namespace))
                && !self.rivals.served_by.contains_key(namespace)
                && !self.unreadable.contains_key(namespace)
        };
        self.rivals.all_served_by.is_none() && key.namespace().is_none_or(has)
    }
}

impl Scope {
    pub(crate) fn serves(&self, key: &Key) -> bool {
        self.0.borrow().serves(key)
    }

    /// Completes once `key` is not served.
    pub(crate) async fn loses(&self, key: &Key) {
        // This fails only once the sender is gone, and `self` owns the sender.
        let _ = self.0.subscribe().wait_for(|state| !state.serves(key)).await;
    }

    pub(crate) fn changes(&self) -> watch::Receiver<State> {
        self.0.subscribe()
    }

    pub(crate) fn report(&self) -> State {
        self.0.borrow().clone()
    }

    pub(crate) fn namespaces(&self) -> Vec<String> {
        self.0.borrow().namespaces.iter().cloned().collect()
    }

    pub(crate) fn limit_to(&self, namespaces: BTreeSet<String>) {
        self.0.send_modify(|state| state.namespaces = namespaces);
    }

    pub(crate) fn is_readable(&self, namespace: &str) -> bool {
        !self.0.borrow().unreadable.contains_key(namespace)
    }

    pub(crate) fn set_readable(&self, namespace: &str, cache: String, is_readable: bool) {
        self.0.send_if_modified(|state| {
            let caches = state.unreadable.entry(namespace.to_owned()).or_default();
            let is_new = if is_readable {
                caches.remove(&cache)
            } else {
                caches.insert(cache)
            };
            state.unreadable.retain(|_, caches| !caches.is_empty());
            is_new
        });
    }

    /// Returns those that there were.
    fn set_rivals(&self, rivals: &Rivals) -> Rivals {
        let mut before = rivals.clone();
        self.0.send_if_modified(|state| {
            std::mem::swap(&mut state.rivals, &mut before);
            before != *rivals
        });
        before
    }
}
