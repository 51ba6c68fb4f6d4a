use std::{collections::BTreeMap, sync::Arc};

use kube::ResourceExt;
use kube_utils::{Cache, Index, Key, Runtime, Watch, conditions, meta::namespace};

use crate::{
    access::{Service, Trust, selects},
    api::{ACCEPTED, Backend, GATEWAY_CONTROLLER, Proxy, or},
    kinds::{
        gateway::{Gateway, GatewayClass, HttpRoute, Namespace, ParentStatus, Reference},
        limited,
    },
    routing::Entrance,
};

pub(super) struct Caches {
    pub(super) gateways: Cache<Gateway>,
    pub(super) classes: Cache<GatewayClass>,
    pub(super) routes: Cache<HttpRoute>,
    pub(super) namespaces: Cache<Namespace>,
    pub(super) proxies: Cache<Proxy>,
    pub(super) services: Cache<Service>,
    by_gateway: Index<HttpRoute>,
}

pub(super) struct Observed {
    pub(super) gateway: Arc<Gateway>,
    /// The Proxies that serve its routes.
    pub(super) entrances: Vec<Entrance>,
    pub(super) routes: Vec<Accepted>,
}

/// A route that the Gateway has accepted.
pub(super) struct Accepted {
    pub(super) route: Arc<HttpRoute>,
    /// The references by which it has.
    pub(super) parents: Vec<Reference>,
    pub(super) namespace_labels: BTreeMap<String, String>,
}

impl Caches {
    pub(super) fn new(runtime: &mut Runtime) -> Self {
        let dispensable = || Watch::all().dispensable();
        let routes: Cache<HttpRoute> = runtime.cache(dispensable());
        Self {
            gateways: runtime.cache(dispensable()),
            classes: runtime.cache(dispensable()),
            namespaces: runtime.cache(dispensable()),
            proxies: runtime.cache(limited()),
            services: runtime.cache(Watch::all()),
            by_gateway: routes.index(|route| route.gateways().iter().map(Key::to_string).collect()),
            routes,
        }
    }

    /// `None` unless the Gateway exists, and is ours.
    pub(super) fn observe(&self, key: &Key, trust: &Trust) -> Option<Observed> {
        let gateway = self.gateways.get(key)?;
        let class = self.classes.get(&gateway.class()).filter(|class| class.is_ours())?;
        let mut proxies = self.proxies.list();
        proxies.retain(|proxy| serves(proxy, &gateway, &class, trust));
        let routes = self.by_gateway.get(&key.to_string()).into_iter();
        Some(Observed {
            entrances: Entrance::all(&proxies, &self.services),
            routes: routes.map(|route| self.accepted(key, route)).collect(),
            gateway,
        })
    }

    fn accepted(&self, gateway: &Key, route: Arc<HttpRoute>) -> Accepted {
        let is_accepted = |entry: &&ParentStatus| {
            entry.controller_name == GATEWAY_CONTROLLER
                && route.gateway(&entry.parent_ref).as_ref() == Some(gateway)
                && conditions::find(&entry.conditions, ACCEPTED).is_some_and(|it| it.status == "True")
        };
        let entries = route.status.parents.iter().filter(is_accepted);
        let home = self.namespaces.get(&Key::cluster(namespace(&*route)));
        Accepted {
            parents: entries.map(|entry| entry.parent_ref.clone()).collect(),
            namespace_labels: home.map(|home| home.labels().clone()).unwrap_or_default(),
            route,
        }
    }
}

/// Whether the Proxy selects the class's Backends. It must also be allowed those beside the Gateway, or any
/// tenant could put an address on it.
fn serves(proxy: &Proxy, gateway: &Gateway, class: &GatewayClass, trust: &Trust) -> bool {
    let backend_in = |namespace: &str| {
        let mut backend = Backend::default();
        backend.metadata.namespace = Some(namespace.to_owned());
        backend.metadata.labels = Some(class.labels().clone());
        backend
    };
    let searched = or(proxy.spec.backend_selector.namespace.as_str(), namespace(gateway));
    trust.lets_take(proxy, &backend_in(namespace(gateway))) && selects(proxy, &backend_in(searched)) == Some(true)
}
