use std::{any::TypeId, borrow::Cow};

use k8s_openapi::{ClusterResourceScope, apimachinery::pkg::apis::meta::v1::OwnerReference};

use crate::{Key, Object, protobuf::Message};

/// A kind as a value. Code that takes one is compiled once, not once per type, and a binary's size
/// counts as memory.
pub(crate) struct Kind {
    pub(crate) name: Cow<'static, str>,
    pub(crate) plural: Cow<'static, str>,
    pub(crate) group: Cow<'static, str>,
    pub(crate) is_metadata_only: bool,
    pub(crate) is_cluster_scoped: bool,
    /// Set if its lists are to come in protobuf.
    pub(crate) message: Option<Message>,
    path: fn(Option<&str>) -> String,
}

impl Kind {
    pub(crate) fn of<K: Object>() -> Self {
        Self {
            name: K::kind(&()),
            plural: K::plural(&()),
            group: K::group(&()),
            is_metadata_only: K::metadata_api(),
            is_cluster_scoped: TypeId::of::<K::Scope>() == TypeId::of::<ClusterResourceScope>(),
            message: None,
            path: |namespace| K::url_path(&(), namespace),
        }
    }

    pub(crate) fn read_by(self, message: Option<Message>) -> Self {
        Self { message, ..self }
    }

    pub(crate) fn metadata_only(self) -> Self {
        Self {
            is_metadata_only: true,
            ..self
        }
    }

    pub(crate) fn is_namespace(&self) -> bool {
        self.group.is_empty() && self.name == "Namespace"
    }

    /// The key of an owner of this kind, as `child` refers to it.
    pub(crate) fn owner_key(&self, child: &Key, owner: &OwnerReference) -> Key {
        Key::scoped(child.namespace().filter(|_| !self.is_cluster_scoped), &owner.name)
    }

    /// The request builder for the objects in a namespace, or in all of them.
    pub(crate) fn collection(&self, namespace: Option<&str>) -> kube::core::Request {
        kube::core::Request::new((self.path)(namespace))
    }
}
