//! What the Nodes' loop knows, and how far it has come.

use std::{collections::HashSet, sync::Arc};

use k8s_openapi::api::core::v1::Node;
use kube_utils::{Cache, CancellationToken, Key, Trigger};
use parking_lot::{Mutex, RwLock};

use crate::{membership::directory::Directory, node::slim::Slim};

pub(crate) struct Progress {
    pub(crate) directory: Arc<RwLock<Directory>>,
    pub(crate) queue: Trigger,
    /// The Nodes that have had no pass. `None` until a term begins.
    pending: Mutex<Option<HashSet<Key>>>,
    first_round: CancellationToken,
}

impl Progress {
    pub(super) fn new(queue: Trigger) -> Self {
        Self {
            directory: Arc::default(),
            queue,
            pending: Mutex::default(),
            first_round: CancellationToken::new(),
        }
    }

    pub(super) fn begin(&self, nodes: &Cache<Slim<Node>>) {
        // Listed under the lock, so that a deletion is either in the list or ticked off after it.
        let mut pending = self.pending.lock();
        if pending.insert(nodes.keys().into_iter().collect()).is_empty() {
            self.first_round.cancel();
        }
    }

    pub(super) fn tick_off(&self, node: &Key) {
        if let Some(pending) = self.pending.lock().as_mut()
            && pending.remove(node)
            && pending.is_empty()
        {
            self.first_round.cancel();
        }
    }

    pub(crate) fn has_begun(&self) -> bool {
        self.pending.lock().is_some()
    }

    /// Whether every Node has had a pass.
    pub(crate) fn is_first_round_over(&self) -> bool {
        self.first_round.is_cancelled()
    }

    pub(crate) async fn first_round_over(&self) {
        self.first_round.cancelled().await;
    }
}
