use std::{collections::HashMap, sync::Arc};

use kube::ResourceExt;
use kube_utils::{
    Cache, Index, Key, Runtime, Watch, finalizer,
    meta::{is_deleting, uid},
    status::is_paused,
};

use crate::{
    api::{Backend, DeployedBy, GITHUB_FINALIZER, Proxy},
    kinds::{SecretDigest, bulky, limited},
};

pub(super) struct Caches {
    pub(super) backends: Cache<Backend>,
    pub(super) proxies: Cache<Proxy>,
    pub(super) secrets: Cache<SecretDigest>,
    by_hook: Index<Backend>,
}

pub(super) struct Observed {
    pub(super) backend: Arc<Backend>,
    /// Whether it asks for hooks, and is not being deleted.
    pub(super) is_managed: bool,
    /// Whether it is managed, and paused.
    pub(super) is_paused: bool,
    /// By the key of each Proxy that serves it, as far as they have one.
    pub(super) secrets: HashMap<Key, SigningSecret>,
}

/// The Secret of a Proxy that deliveries are signed with.
#[derive(Clone)]
pub(super) struct SigningSecret {
    pub(super) key: Key,
    /// Not a hash of it: whoever can read the Backend could test guesses against that.
    pub(super) version: String,
}

impl Caches {
    pub(super) fn new(runtime: &mut Runtime) -> Self {
        let backends: Cache<Backend> = runtime.cache(Watch::all());
        let ids = |backend: &Backend| {
            let hooks = backend.status.webhook_configuration.iter();
            hooks.map(|hook| hook.id.to_string()).collect()
        };
        Self {
            by_hook: backends.index(ids),
            backends,
            proxies: runtime.cache(limited()),
            secrets: runtime.cache(bulky()),
        }
    }

    /// `None` unless the Backend asks for hooks, or may still have some.
    pub(super) fn observe(&self, key: &Key) -> Option<Observed> {
        let backend = self.backends.get(key)?;
        let is_managed = is_managed(&backend);
        if !is_managed && !finalizer::has(&*backend, GITHUB_FINALIZER) {
            return None;
        }
        let proxies = backend.status.deployed_by.iter().map(DeployedBy::proxy);
        Some(Observed {
            secrets: proxies
                .filter_map(|it| Some((it.clone(), self.secret_of(&it)?)))
                .collect(),
            is_paused: is_managed && is_paused(&*backend),
            is_managed,
            backend,
        })
    }

    /// Others write the Backend too, and a lost race should not leave a hook unrecorded.
    pub(super) fn latest(&self, backend: &Arc<Backend>) -> Arc<Backend> {
        let latest = self.backends.get(&Key::of(&**backend));
        let latest = latest.filter(|latest| uid(&**latest) == uid(&**backend));
        latest.unwrap_or_else(|| Arc::clone(backend))
    }

    pub(super) fn is_held_by_another(&self, backend: &Backend, id: i64) -> bool {
        self.by_hook.get(&id.to_string()).iter().any(|other| {
            uid(&**other) != uid(backend) && !is_deleting(&**other) && !other.status.deployed_by.is_empty()
        })
    }

    fn secret_of(&self, proxy: &Key) -> Option<SigningSecret> {
        let key = webhook_secret(&*self.proxies.get(proxy)?);
        let version = self.secrets.get(&key)?.resource_version().unwrap_or_default();
        Some(SigningSecret { key, version })
    }
}

pub(super) fn is_managed(backend: &Backend) -> bool {
    backend.github_hooks().next().is_some() && !is_deleting(backend)
}

pub(super) fn webhook_secret(proxy: &Proxy) -> Key {
    Key::of(proxy).sibling(&proxy.status.github_webhook_secret_name)
}
