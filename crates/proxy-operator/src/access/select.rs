//! Which objects belong to a Proxy.

use std::{
    collections::{BTreeMap, HashSet},
    sync::Arc,
};

use kube::{Resource, ResourceExt};
use kube_utils::{
    Object,
    meta::{is_deleting, label, name, namespace},
};
use serde::{Deserialize, Serialize};

use super::{labels::Labels, services::Service, trust::Trust};
use crate::{
    api::{
        Backend, INSTANCE_LABEL, MANAGED_BY_LABEL, MANAGER, ObjectSelector, Proxy, Role, RoleBinding, RpcPermission,
        spec_error::SpecError,
    },
    formats::json,
};

/// The most bytes in a selector, as JSON. All three go into an annotation of the access files, which could not be
/// written with over 256 KiB of those.
const SELECTOR_LIMIT: usize = 64 << 10;

/// What the access files are compiled from. The order within each list does not matter.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Objects {
    /// The Backends.
    pub backends: Vec<Arc<Backend>>,
    /// The Roles.
    pub roles: Vec<Arc<Role>>,
    /// The RoleBindings.
    pub role_bindings: Vec<Arc<RoleBinding>>,
    /// The RpcPermissions.
    pub rpc_permissions: Vec<Arc<RpcPermission>>,
    /// The Services that Backends may lead to.
    pub services: Vec<Arc<Service>>,
    /// The data of the ConfigMap with the access files, as it is now. Whatever it serves keeps its name,
    /// its host and its room. Without it, the oldest object gets them.
    pub served: BTreeMap<String, String>,
}

impl Objects {
    /// Keeps what `proxy` selects, and the bindings of its Roles. An object that is being deleted
    /// counts as gone, so that no finalizer can hold up a revocation.
    pub fn selected_by(self, proxy: &Proxy) -> Result<Self, SpecError> {
        Ok(self.selected(&Selectors::of(proxy).validate(proxy)?))
    }

    /// Keeps the RoleBindings that satisfy `keep`, in their order.
    pub fn with_bindings_where(mut self, keep: impl Fn(&RoleBinding) -> bool) -> Self {
        self.role_bindings.retain(|binding| keep(binding));
        self
    }

    pub(crate) fn selected(mut self, scope: &Scope<'_>) -> Self {
        self.backends.retain(|backend| backend.is_in(scope));
        self.roles.retain(|role| role.is_in(scope));
        self.rpc_permissions.retain(|permission| permission.is_in(scope));
        let roles: HashSet<(&str, &str)> = self
            .roles
            .iter()
            .map(|role| (namespace(&**role), name(&**role)))
            .collect();
        self.role_bindings.retain(|binding| {
            !is_deleting(&**binding) && roles.contains(&(&binding.role_ref.namespace, &binding.role_ref.name))
        });
        self
    }
}

/// A Proxy's three selectors, as they were written.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Selectors {
    backends: ObjectSelector,
    roles: ObjectSelector,
    rpc_permissions: ObjectSelector,
}

/// The same, known to be well formed.
pub(crate) struct Scope<'a> {
    backends: Selector<'a>,
    roles: Selector<'a>,
    rpc_permissions: Selector<'a>,
}

pub(crate) struct Selector<'a> {
    proxy: &'a Proxy,
    namespace: &'a str,
    labels: Labels<'a>,
}

impl Selectors {
    pub(crate) fn of(proxy: &Proxy) -> Self {
        Self {
            backends: proxy.spec.backend_selector.clone(),
            roles: proxy.spec.role_selector.clone(),
            rpc_permissions: proxy.spec.rpc_permission_selector.clone(),
        }
    }

    pub(crate) fn validate<'a>(&'a self, proxy: &'a Proxy) -> Result<Scope<'a>, SpecError> {
        let selector = |field, selector: &'a ObjectSelector| {
            if json(selector).len() > SELECTOR_LIMIT {
                return Err(SpecError::new(
                    field,
                    format!("it takes over {} KiB", SELECTOR_LIMIT >> 10),
                ));
            }
            let labels = Labels::new(&selector.match_labels, &selector.match_expressions);
            Ok(Selector {
                proxy,
                namespace: &selector.namespace,
                labels: labels.map_err(|why| SpecError::new(field, why))?,
            })
        };
        Ok(Scope {
            backends: selector("backendSelector", &self.backends)?,
            roles: selector("roleSelector", &self.roles)?,
            rpc_permissions: selector("rpcPermissionSelector", &self.rpc_permissions)?,
        })
    }
}

impl Selector<'_> {
    fn selects(&self, object: &impl Resource) -> bool {
        let is_matched = !self.labels.is_empty()
            && (self.namespace.is_empty() || self.namespace == namespace(object))
            && self.labels.matches(object.labels());
        // Anywhere else, copying two labels would get around the selector.
        let is_own = namespace(object) == namespace(self.proxy)
            && label(object, MANAGED_BY_LABEL) == Some(MANAGER)
            && label(object, INSTANCE_LABEL) == Some(name(self.proxy));
        (is_matched || is_own) && !is_deleting(object)
    }
}

/// A kind for which a Proxy has a selector.
pub(crate) trait Selectable: Object {
    fn is_in(&self, scope: &Scope<'_>) -> bool;
}

impl Selectable for Backend {
    fn is_in(&self, scope: &Scope<'_>) -> bool {
        scope.backends.selects(self)
    }
}

impl Selectable for Role {
    fn is_in(&self, scope: &Scope<'_>) -> bool {
        scope.roles.selects(self)
    }
}

impl Selectable for RpcPermission {
    fn is_in(&self, scope: &Scope<'_>) -> bool {
        scope.rpc_permissions.selects(self)
    }
}

/// Whether `proxy` selects `object`; `None` while one of its selectors is malformed.
pub(crate) fn selects(proxy: &Proxy, object: &impl Selectable) -> Option<bool> {
    Some(object.is_in(&Selectors::of(proxy).validate(proxy).ok()?))
}

/// Whether `proxy` selects `object`, and may have it.
pub(crate) fn takes(proxy: &Proxy, object: &impl Selectable, trust: &Trust) -> bool {
    trust.lets_take(proxy, object) && selects(proxy, object) == Some(true)
}
