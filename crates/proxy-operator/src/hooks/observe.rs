use std::{collections::HashMap, sync::Arc};

use kube::ResourceExt;
use kube_utils::{
    Cache, Failure, Index, Key, OnDemand, Runtime, Watch, finalizer,
    meta::{is_deleting, uid},
    status::is_paused,
};

use crate::{
    api::{Backend, DeployedBy, GITHUB_FINALIZER, Proxy},
    kinds::{SecretDigest, limited},
};

pub(super) struct Caches {
    pub(super) backends: Cache<Backend>,
    pub(super) proxies: Cache<Proxy>,
    pub(super) secrets: OnDemand<SecretDigest>,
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
    pub(super) fn new(runtime: &mut Runtime, secrets: OnDemand<SecretDigest>) -> Self {
        let backends: Cache<Backend> = runtime.cache(Watch::all());
        let ids = |backend: &Backend| {
            let hooks = backend.status.webhook_configuration.iter();
            hooks.map(|hook| hook.id.to_string()).collect()
        };
        Self {
            by_hook: backends.index(ids),
            backends,
            proxies: runtime.cache(limited()),
            secrets,
        }
    }

    /// `None` unless the Backend asks for hooks, or may still have some.
    pub(super) async fn observe(&self, key: &Key) -> Result<Option<Observed>, Failure> {
        let Some(backend) = self.backends.get(key).filter(|it| may_have_hooks(it)) else {
            return Ok(None);
        };
        let is_managed = is_managed(&backend);
        let mut secrets = HashMap::new();
        for proxy in backend.status.deployed_by.iter().map(DeployedBy::proxy) {
            let secret = self.secret_of(&proxy).await?;
            secrets.extend(secret.map(|secret| (proxy, secret)));
        }
        Ok(Some(Observed {
            secrets,
            is_paused: is_managed && is_paused(&*backend),
            is_managed,
            backend,
        }))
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

    async fn secret_of(&self, proxy: &Key) -> Result<Option<SigningSecret>, Failure> {
        let Some(key) = self.proxies.get(proxy).map(|proxy| webhook_secret(&proxy)) else {
            return Ok(None);
        };
        let version = self.secrets.get(&key).await?.and_then(|it| it.resource_version());
        Ok(version.map(|version| SigningSecret { key, version }))
    }
}

pub(super) fn may_have_hooks(backend: &Backend) -> bool {
    is_managed(backend) || finalizer::has(backend, GITHUB_FINALIZER)
}

pub(super) fn is_managed(backend: &Backend) -> bool {
    backend.github_hooks().next().is_some() && !is_deleting(backend)
}

pub(super) fn webhook_secret(proxy: &Proxy) -> Key {
    Key::of(proxy).sibling(&proxy.status.github_webhook_secret_name)
}
