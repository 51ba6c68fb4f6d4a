//! Owner references.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use kube::{Resource, ResourceExt};

use crate::Key;

/// The reference that makes `owner` the controller of a child, and lets the child block a
/// foreground deletion of `owner`.
pub fn reference<K: Resource<DynamicType = ()>>(owner: &K) -> OwnerReference {
    OwnerReference {
        api_version: K::api_version(&()).into_owned(),
        kind: K::kind(&()).into_owned(),
        name: owner.name_any(),
        uid: owner.uid().unwrap_or_default(),
        controller: Some(true),
        block_owner_deletion: Some(true),
    }
}

/// The controller of `child`, if it has one.
pub fn controller_of(child: &impl Resource) -> Option<&OwnerReference> {
    child
        .owner_references()
        .iter()
        .find(|reference| reference.controller == Some(true))
}

/// Whether `owner` controls `child`. An earlier object of the same name does not count.
pub fn controls(owner: &impl Resource, child: &impl Resource) -> bool {
    controller_of(child).is_some_and(|reference| Some(&reference.uid) == owner.meta().uid.as_ref())
}

/// The key of `child`'s controller, if that is a `K` in the same namespace.
pub fn controller_key<K: Resource<DynamicType = ()>>(child: &impl Resource) -> Option<Key> {
    let reference = controller_of(child)?;
    is_a::<K>(reference).then(|| Key::of(child).sibling(&reference.name))
}

/// The version is not compared: a reference may name any version that was ever served.
pub(crate) fn is_a<K: Resource<DynamicType = ()>>(reference: &OwnerReference) -> bool {
    let group = reference.api_version.split_once('/').map_or("", |(group, _)| group);
    group == K::group(&()) && reference.kind == K::kind(&())
}

/// The owner references that `child` should have, if its reference to `owner` names another API version. The
/// garbage collector never removes a child through a version that is no longer served.
pub fn respelled<K: Resource<DynamicType = ()>>(owner: &K, child: &impl Resource) -> Option<Vec<OwnerReference>> {
    let mut references = child.owner_references().to_vec();
    for reference in &mut references {
        if Some(&reference.uid) == owner.meta().uid.as_ref() {
            reference.api_version = K::api_version(&()).into_owned();
        }
    }
    (references != child.owner_references()).then_some(references)
}

/// The owner references that `child` has once `owner` adopts it.
pub fn adopted<K: Resource<DynamicType = ()>>(owner: &K, child: &impl Resource) -> Vec<OwnerReference> {
    released(owner, child).into_iter().chain([reference(owner)]).collect()
}

/// The owner references that `child` has once `owner` lets go of it, so that it outlives `owner`.
pub fn released(owner: &impl Resource, child: &impl Resource) -> Vec<OwnerReference> {
    let is_another = |other: &&OwnerReference| Some(&other.uid) != owner.meta().uid.as_ref();
    child.owner_references().iter().filter(is_another).cloned().collect()
}

#[cfg(test)]
mod tests {
    use k8s_openapi::api::{
        apps::v1::{DaemonSet, Deployment},
        core::v1::Pod,
    };
    use serde_json::{Value, from_value, json};

    use super::*;

    fn deployment(uid: &str) -> Deployment {
        from_value(json!({"metadata": {"namespace": "shop", "name": "web", "uid": uid}})).unwrap()
    }

    fn pod(owners: &Value) -> Pod {
        from_value(json!({"metadata": {"namespace": "shop", "name": "web-1", "ownerReferences": owners}})).unwrap()
    }

    #[test]
    fn control_is_by_uid() {
        let child = pod(&json!([reference(&deployment("first"))]));
        assert!(controls(&deployment("first"), &child));
        assert!(!controls(&deployment("second"), &child));
    }

    #[test]
    fn the_controller_is_found_under_any_version_but_plain_owners_are_not() {
        let owner = |controller| {
            pod(
                &json!([{"apiVersion": "apps/v1beta2", "kind": "Deployment", "name": "web", "uid": "u", "controller": controller}]),
            )
        };
        assert_eq!(
            controller_key::<Deployment>(&owner(true)),
            Some(Key::new("shop", "web"))
        );
        assert_eq!(controller_key::<DaemonSet>(&owner(true)), None);
        assert_eq!(controller_key::<Deployment>(&owner(false)), None);
    }

    #[test]
    fn adoption_keeps_other_owners_and_names_the_adopter_once() {
        let plain = |uid| json!({"apiVersion": "apps/v1", "kind": "Deployment", "name": "web", "uid": uid});
        let owners = adopted(&deployment("us"), &pod(&json!([plain("us"), plain("them")])));
        assert_eq!(json!(owners), json!([plain("them"), reference(&deployment("us"))]));
    }
}
