//! The kinds of objects, and the names that people call them by.

use std::{any::TypeId, sync::LazyLock};

use k8s_openapi::{
    NamespaceResourceScope, api::networking::v1::Ingress,
    apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition,
};
use kube::Resource;
use kube_utils::{Key, crd::with_default_status};

use crate::controller::{self, Controller, PROXY_OPERATOR};

/// What the API server needs to know of a kind.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Kind {
    pub(crate) group: String,
    pub(crate) version: String,
    pub(crate) name: String,
    pub(crate) plural: String,
    pub(crate) is_namespaced: bool,
}

/// A kind that one of the controllers acts on.
#[derive(Debug, PartialEq)]
pub(crate) struct Served {
    pub(crate) kind: Kind,
    pub(crate) controller: &'static Controller,
    /// Whether its status has the common conditions.
    pub(crate) has_conditions: bool,
    short_names: Vec<String>,
}

pub(crate) static SERVED: LazyLock<Vec<Served>> = LazyLock::new(|| {
    let of = |controller: &'static Controller| {
        (controller.crds)()
            .into_iter()
            .filter_map(move |definition| Served::defined(controller, &definition))
    };
    let routes = Kind::foreign("gateway.networking.k8s.io", "HTTPRoute", "httproutes");
    let borrowed = [(Kind::of::<Ingress>(), vec!["ing".to_owned()]), (routes, Vec::new())];
    let borrowed = borrowed.map(|(kind, short_names)| Served {
        kind,
        controller: &PROXY_OPERATOR,
        has_conditions: false,
        short_names,
    });
    controller::ALL.into_iter().flat_map(of).chain(borrowed).collect()
});

impl Kind {
    pub(crate) fn of<K: Resource<DynamicType = (), Scope: 'static>>() -> Self {
        Self {
            group: K::group(&()).into(),
            version: K::version(&()).into(),
            name: K::kind(&()).into(),
            plural: K::plural(&()).into(),
            is_namespaced: TypeId::of::<K::Scope>() == TypeId::of::<NamespaceResourceScope>(),
        }
    }

    /// A namespaced kind in `v1` of another project's group.
    pub(crate) fn foreign(group: &str, name: &str, plural: &str) -> Self {
        Self {
            group: group.into(),
            version: "v1".into(),
            name: name.into(),
            plural: plural.into(),
            is_namespaced: true,
        }
    }

    pub(crate) fn is<K: Resource<DynamicType = ()>>(&self) -> bool {
        self.name == K::kind(&()) && self.group == K::group(&())
    }

    pub(crate) fn has_conditions(&self) -> bool {
        SERVED
            .iter()
            .any(|served| served.has_conditions && served.kind == *self)
    }

    /// As `kubectl auth can-i` takes it, such as `pods` or `deployments.apps`.
    pub(crate) fn resource(&self) -> String {
        format!("{}.{}", self.plural, self.group)
            .trim_end_matches('.')
            .to_owned()
    }

    /// The key of the object that `name` means to someone who works in `namespace`.
    pub(crate) fn key(&self, namespace: &str, name: &str) -> Key {
        if self.is_namespaced {
            Key::new(namespace, name)
        } else {
            Key::cluster(name)
        }
    }

    pub(crate) fn path(&self, namespace: Option<&str>) -> String {
        let Self {
            group, version, plural, ..
        } = self;
        let root = if group.is_empty() {
            "/api".to_owned()
        } else {
            format!("/apis/{group}")
        };
        match namespace {
            Some(namespace) => format!("{root}/{version}/namespaces/{namespace}/{plural}"),
            None => format!("{root}/{version}/{plural}"),
        }
    }
}

impl Served {
    /// By kind, plural or short name, in any case, and with `.GROUP` or `.VERSION.GROUP` if wanted. As in
    /// kubectl, the start of a group will do.
    pub(crate) fn called(word: &str) -> Option<&'static Self> {
        let word = word.to_ascii_lowercase();
        let (name, rest) = word.split_once('.').unwrap_or((&word, ""));
        SERVED.iter().find(|served| {
            let kind = &served.kind;
            let group = rest.strip_prefix(&format!("{}.", kind.version)).unwrap_or(rest);
            let mut names = [&kind.name, &kind.plural].into_iter().chain(&served.short_names);
            names.any(|known| known.eq_ignore_ascii_case(name)) && kind.group.starts_with(group)
        })
    }

    /// Whether a pause holds anything back. The rest of site-cidr's kinds are read by its agents alone.
    pub(crate) fn can_pause(&self) -> bool {
        self.has_conditions || self.kind.is_namespaced
    }

    fn defined(controller: &'static Controller, definition: &CustomResourceDefinition) -> Option<Self> {
        let spec = &definition.spec;
        Some(Self {
            kind: Kind {
                group: spec.group.clone(),
                version: spec.versions.iter().find(|version| version.storage)?.name.clone(),
                name: spec.names.kind.clone(),
                plural: spec.names.plural.clone(),
                is_namespaced: spec.scope == "Namespaced",
            },
            controller,
            has_conditions: with_default_status(definition.clone()) != *definition,
            short_names: spec.names.short_names.clone().unwrap_or_default(),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_kinds_with_conditions_are_those_of_the_manual() {
        let kinds = SERVED.iter().filter(|served| served.has_conditions);
        let names: Vec<&str> = kinds.map(|served| &*served.kind.name).collect();
        assert_eq!(
            names.join(" "),
            "CapacityGrant Sandbox SandboxWarmPool SandboxClaim Site GatewayPool SitePeering MeshConfig \
             EtcdCluster EtcdBackup EtcdRestore Proxy Backend Role RpcPermission"
        );
    }

    #[test]
    fn a_kind_goes_by_every_name_that_kubectl_takes() {
        let called = |word| Served::called(word).map(|served| &*served.kind.name);
        for word in [
            "SandboxWarmPool",
            "sandboxwarmpool",
            "sandboxwarmpools",
            "SWP",
            "swp.extensions",
            "SandboxWarmPool.extensions.agents.x-k8s.io",
            "sandboxwarmpools.v1beta1.extensions.agents.x-k8s.io",
        ] {
            assert_eq!(called(word), Some("SandboxWarmPool"), "{word}");
        }
        for word in ["", "pod", "roles.rbac.authorization.k8s.io", "swp.v9.extensions"] {
            assert_eq!(called(word), None, "{word}");
        }
    }
}
