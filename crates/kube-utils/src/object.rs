use k8s_openapi::api::core::v1::ObjectReference;
use kube::{Resource, core::ObjectMeta};
use serde::{Serialize, de::DeserializeOwned};

/// A kind of object that can be cached and written.
///
/// It may hold only the fields that a controller reads: see [`kube::Resource`]'s derive macro.
pub trait Object: Resource<DynamicType = ()> + Clone + Serialize + DeserializeOwned + Send + Sync + 'static {}

impl<K> Object for K where K: Resource<DynamicType = ()> + Clone + Serialize + DeserializeOwned + Send + Sync + 'static {}

/// Makes a generic type with a field `metadata` stand for the kind that its parameter is. A type that
/// stands for one kind can derive [`kube::Resource`] instead.
#[macro_export]
macro_rules! impl_resource {
    ($type:ident) => {
        impl<K: $crate::kube::Resource<DynamicType = ()>> $crate::kube::Resource for $type<K> {
            type DynamicType = ();
            type Scope = K::Scope;

            fn kind((): &()) -> std::borrow::Cow<'_, str> {
                K::kind(&())
            }

            fn group((): &()) -> std::borrow::Cow<'_, str> {
                K::group(&())
            }

            fn version((): &()) -> std::borrow::Cow<'_, str> {
                K::version(&())
            }

            fn plural((): &()) -> std::borrow::Cow<'_, str> {
                K::plural(&())
            }

            fn meta(&self) -> &$crate::kube::core::ObjectMeta {
                &self.metadata
            }

            fn meta_mut(&mut self) -> &mut $crate::kube::core::ObjectMeta {
                &mut self.metadata
            }
        }
    };
}

/// How an Event refers to the `K` with this metadata.
#[cfg_attr(not(feature = "runtime"), expect(dead_code))]
pub(crate) fn reference<K: Object>(meta: &ObjectMeta) -> ObjectReference {
    ObjectReference {
        api_version: Some(K::api_version(&()).into_owned()),
        kind: Some(K::kind(&()).into_owned()),
        namespace: meta.namespace.clone(),
        name: meta.name.clone(),
        uid: meta.uid.clone(),
        ..ObjectReference::default()
    }
}
