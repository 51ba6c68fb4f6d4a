//! What has happened to each Proxy's objects since its last pass, as long as that is only edits of Backends.

use std::{collections::HashMap, sync::Arc};

use kube_utils::Key;
use parking_lot::Mutex;

use crate::access::{Basis, Edit};

/// Each edit copies the file, so more of them are compiled.
const MOST_EDITS: usize = 32;

/// A Proxy is in it for as long as nothing else has happened. Clones share their contents.
#[derive(Clone, Default)]
pub(super) struct Edits(Arc<Mutex<HashMap<Key, Since>>>);

#[derive(Default)]
pub(super) struct Since {
    /// What the last pass has left, if it has ended with nothing more to do.
    pub(super) settled: Option<Settled>,
    pub(super) edits: Vec<Edit>,
}

pub(super) struct Settled {
    pub(super) basis: Basis,
    /// That of the ConfigMap.
    pub(super) resource_version: Option<String>,
}

impl Edits {
    /// Gives what there is, and starts afresh. Call it before anything is read, so that no change is missed.
    pub(super) fn begin_pass(&self, proxy: &Key) -> Since {
        self.0
            .lock()
            .insert(proxy.clone(), Since::default())
            .unwrap_or_default()
    }

    pub(super) fn settle(&self, proxy: &Key, settled: Settled) {
        if let Some(since) = self.0.lock().get_mut(proxy) {
            since.settled = Some(settled);
        }
    }

    /// `None` stands for any other change.
    pub(super) fn add(&self, proxy: &Key, edit: Option<Edit>) {
        let mut all = self.0.lock();
        match (all.get_mut(proxy), edit) {
            (Some(since), Some(edit)) if since.edits.len() < MOST_EDITS => since.edits.push(edit),
            _ => _ = all.remove(proxy),
        }
    }

    pub(super) fn clear(&self) {
        self.0.lock().clear();
    }
}
