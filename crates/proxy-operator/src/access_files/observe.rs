use std::sync::Arc;

use kube_utils::{
    Cache, Failure, Index, Key, OnDemand, Runtime, Watch,
    meta::{is_deleting, namespace},
    owner,
};

use crate::{
    access::{Objects, Service},
    api::{Backend, Proxy, Role, RoleBinding, RpcPermission},
    installation::{Component, Installation},
    kinds::{ConfigMap, Deployment, limited},
};

pub(super) struct Caches {
    pub(super) proxies: Cache<Proxy>,
    pub(super) backends: Cache<Backend>,
    pub(super) roles: Cache<Role>,
    pub(super) role_bindings: Cache<RoleBinding>,
    pub(super) rpc_permissions: Cache<RpcPermission>,
    pub(super) services: Cache<Service>,
    pub(super) services_by_namespace: Index<Service>,
    pub(super) config_maps: OnDemand<ConfigMap>,
    pub(super) deployments: Cache<Deployment>,
}

pub(super) struct Observed {
    pub(super) installation: Installation,
    /// All in the cluster, selected or not.
    pub(super) objects: Objects,
    /// The one with the access files.
    pub(super) config_map: Option<Arc<ConfigMap>>,
    pub(super) proxy_deployment: Option<Arc<Deployment>>,
    pub(super) rpc_server_deployment: Option<Arc<Deployment>>,
}

impl Caches {
    pub(super) fn new(runtime: &mut Runtime, config_maps: OnDemand<ConfigMap>) -> Self {
        let services: Cache<Service> = runtime.cache(Watch::all());
        Self {
            proxies: runtime.cache(limited()),
            backends: runtime.cache(Watch::all()),
            roles: runtime.cache(Watch::all()),
            role_bindings: runtime.cache(Watch::all()),
            rpc_permissions: runtime.cache(Watch::all()),
            services_by_namespace: services.index(|service| vec![namespace(service).to_owned()]),
            services,
            config_maps,
            deployments: runtime.cache(Watch::all()),
        }
    }

    /// The Proxy with its access files, or `None` if it is gone. One that is being deleted counts while it has them,
    /// since a finalizer can keep its Pods serving.
    pub(super) async fn files(&self, key: &Key) -> Result<Option<(Installation, Option<Arc<ConfigMap>>)>, Failure> {
        let Some(proxy) = self.proxies.get(key) else {
            return Ok(None);
        };
        let installation = Installation::new(proxy);
        let config_map = self
            .config_maps
            .get(&key.sibling(&installation.access_config_map_name()))
            .await?;
        let proxy = &*installation.proxy;
        let counts = !is_deleting(proxy) || config_map.as_deref().is_some_and(|map| owner::controls(proxy, map));
        Ok(counts.then_some((installation, config_map)))
    }

    /// Adds all that a compilation needs.
    pub(super) fn observe(&self, installation: Installation, config_map: Option<Arc<ConfigMap>>) -> Observed {
        let key = Key::of(&*installation.proxy);
        let deployment = |component| self.deployments.get(&key.sibling(&installation.name_of(component)));
        Observed {
            objects: Objects {
                backends: self.backends.list(),
                roles: self.roles.list(),
                role_bindings: self.role_bindings.list(),
                rpc_permissions: self.rpc_permissions.list(),
                services: self.services.list(),
                served: config_map.as_ref().map(|map| map.data.clone()).unwrap_or_default(),
            },
            config_map,
            proxy_deployment: deployment(Component::Proxy),
            rpc_server_deployment: deployment(Component::RpcServer),
            installation,
        }
    }
}
