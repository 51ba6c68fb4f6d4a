//! Where clients reach a Proxy.

use std::sync::Arc;

use kube_utils::{Cache, Change, Key, meta::is_deleting, owner};

use crate::{
    access::{Address, Service},
    api::Proxy,
};

/// A Proxy, and the addresses of its load balancer.
pub(crate) struct Entrance {
    pub(crate) proxy: Arc<Proxy>,
    pub(crate) addresses: Vec<Address>,
}

impl Entrance {
    /// Those of the `proxies` that are not being deleted, in the order of their keys.
    pub(crate) fn all(proxies: &[Arc<Proxy>], services: &Cache<Service>) -> Vec<Self> {
        let entrance = |proxy: &Arc<Proxy>| {
            let service = services.get(&Key::of(&**proxy));
            let service = service.filter(|service| owner::controls(&**proxy, &**service));
            Self {
                proxy: Arc::clone(proxy),
                addresses: service.map(|service| service.addresses().to_vec()).unwrap_or_default(),
            }
        };
        let mut all: Vec<Self> = proxies.iter().filter(|it| !is_deleting(&***it)).map(entrance).collect();
        all.sort_by_cached_key(|it| Key::of(&*it.proxy));
        all
    }

    /// Whether a change gives a Proxy other addresses.
    pub(crate) fn moves(change: &Change<Service>) -> bool {
        let mut states = change.states().map(Service::addresses);
        states.next().unwrap_or_default() != states.next().unwrap_or_default()
    }
}
