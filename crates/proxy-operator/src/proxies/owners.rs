//! The owner references of all children, also of those that a Proxy which is paused or stuck does not get to.
//! Deleting it has to take them along. One that cannot be written holds up no other. The generated Secrets and
//! the datastore are left out: they are to outlive the Proxy.

use std::sync::Arc;

use kube_utils::{
    Cache, Failure, Key, Object, OnDemand, Pass,
    meta::{annotation, name},
    owner,
};

use super::{build, observe::Caches, record::Record};
use crate::{
    api::{FIELDS_ANNOTATION, Proxy, SELECTORS_ANNOTATION},
    installation::{Component, Installation},
    kinds::{ConfigMap, SecretDigest},
};

/// Takes back the children that a restore has left without an owner. A name alone does not do here, since a Proxy
/// that has never run may be deleted just because its name is another's.
pub(super) async fn adopt(pass: &Pass<Proxy>, caches: &Caches) -> Result<(), Failure> {
    let installation = Installation::new(Arc::clone(pass.object()));
    let mut adopter = Adopter { pass, outcome: Ok(()) };
    let new = installation.defaults();
    let has_defaults = [
        adopter.default(&caches.backends, &new.backend).await,
        adopter.default(&caches.roles, &new.role).await,
        adopter.default(&caches.role_bindings, &new.role_binding).await,
        adopter.default(&caches.rpc_permissions, &new.rpc_permission).await,
    ];
    adopter.recorded(&caches.certificates, name(&**pass.object())).await;
    let is_restored = Record::restored(pass.object()).is_some();
    // The rest is made after the defaults.
    if !is_restored && !has_defaults.contains(&true) {
        return adopter.outcome;
    }
    for component in Component::ALL {
        let name = installation.name_of(component);
        adopter.recorded(&caches.services, &name).await;
        adopter.recorded(&caches.budgets, &name).await;
        let is_deployed = adopter.recorded(&caches.deployments, &name).await;
        // A config has no mark of its own.
        if !is_deployed && !is_restored {
            continue;
        }
        if installation.has_secret_config() {
            let name = installation.config_secret_name(component);
            let shown = |found: Arc<SecretDigest>| Some(Arc::new(found.metadata_only()));
            adopter.on_demand(&caches.secrets, &name, shown).await;
        } else {
            adopter.on_demand(&caches.config_maps, &name, Some).await;
        }
    }
    let internal = installation.internal_service_name();
    adopter.recorded(&caches.services, &internal).await;
    let rpc_server = installation.name_of(Component::RpcServer);
    adopter.recorded(&caches.service_monitors, &rpc_server).await;
    let datastore = installation.datastore_name();
    adopter.recorded(&caches.pod_monitors, &datastore).await;
    let files = installation.access_config_map_name();
    let ours = |found: Arc<ConfigMap>| annotation(&*found, SELECTORS_ANNOTATION).is_some().then_some(found);
    adopter.on_demand(&caches.config_maps, &files, ours).await;
    adopter.outcome
}

/// Its methods return whether the object is the Proxy's by then.
struct Adopter<'a> {
    pass: &'a Pass<Proxy>,
    /// The first failure.
    outcome: Result<(), Failure>,
}

impl Adopter<'_> {
    async fn default<K: Object>(&mut self, cache: &Cache<K>, new: &K) -> bool {
        let found = self.find(cache, name(new));
        self.take(found.filter(|it| build::is_labelled_like(&**it, new))).await
    }

    /// For a child that has the record of our fields.
    async fn recorded<K: Object>(&mut self, cache: &Cache<K>, name: &str) -> bool {
        let found = self.find(cache, name);
        let found = found.filter(|it| annotation(&**it, FIELDS_ANNOTATION).is_some());
        self.take(found).await
    }

    /// `pick` gives what is to be adopted of the object that is found, if anything.
    async fn on_demand<K: Object>(&mut self, all: &OnDemand<K>, name: &str, pick: fn(Arc<K>) -> Option<Arc<K>>) {
        let key = Key::of(&**self.pass.object()).sibling(name);
        match all.get(&key).await.map(|found| found.and_then(pick)) {
            Ok(Some(orphan)) if owner::controller_of(&*orphan).is_none() => {
                self.take(Some(orphan)).await;
                all.forget(&key);
            }
            Err(failure) if self.outcome.is_ok() => self.outcome = Err(failure),
            _ => {}
        }
    }

    async fn take<K: Object>(&mut self, found: Option<Arc<K>>) -> bool {
        let proxy = &**self.pass.object();
        let Some(found) = found else { return false };
        if owner::controller_of(&*found).is_some() {
            return owner::controls(proxy, &*found);
        }
        let child = build::orphan(name(&*found));
        let adopted = Box::pin(self.pass.children().adopt(proxy, Some(found), &child)).await;
        let is_adopted = adopted.is_ok();
        if self.outcome.is_ok() {
            self.outcome = adopted.map(drop).map_err(Failure::from);
        }
        is_adopted
    }

    fn find<K: Object>(&self, cache: &Cache<K>, name: &str) -> Option<Arc<K>> {
        cache.get(&Key::of(&**self.pass.object()).sibling(name))
    }
}
