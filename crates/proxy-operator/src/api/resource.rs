//! What makes a plain struct a Kubernetes resource.
//!
//! kube's derive macro demands a `spec`. A RoleBinding has none, and the others may leave it out.

use std::marker::PhantomData;

use serde::{Serialize, Serializer, ser::SerializeMap};

/// Implements [`kube::Resource`] for a struct that has a field `metadata`.
macro_rules! resource {
    ($type:ty, $group:literal, $version:literal, $kind:literal, $plural:literal, $scope:ident) => {
        impl k8s_openapi::Resource for $type {
            const API_VERSION: &str = if $group.is_empty() {
                $version
            } else {
                concat!($group, "/", $version)
            };
            const GROUP: &str = $group;
            const VERSION: &str = $version;
            const KIND: &str = $kind;
            const URL_PATH_SEGMENT: &str = $plural;
            type Scope = k8s_openapi::$scope;
        }

        impl k8s_openapi::Metadata for $type {
            type Ty = kube::core::ObjectMeta;

            fn metadata(&self) -> &Self::Ty {
                &self.metadata
            }

            fn metadata_mut(&mut self) -> &mut Self::Ty {
                &mut self.metadata
            }
        }
    };
}
pub(crate) use resource;

/// Writes the `apiVersion` and `kind` of a `K`, and takes no memory.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Header<K>(PhantomData<fn() -> K>);

impl<K: k8s_openapi::Resource> Serialize for Header<K> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut fields = serializer.serialize_map(Some(2))?;
        fields.serialize_entry("apiVersion", K::API_VERSION)?;
        fields.serialize_entry("kind", K::KIND)?;
        fields.end()
    }
}
