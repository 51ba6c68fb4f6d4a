use k8s_openapi::api::core::v1::ConfigMap;
use kube_utils::children::{Adoption, Child};

use crate::Spec;

/// It outlives its MeshConfig, since Pods mount it. Whoever has made it, the entry is ours.
pub(super) fn config_map(name: &str, spec: &Spec) -> Child {
    let map = ConfigMap {
        data: Some(spec.render()),
        ..ConfigMap::default()
    };
    Child::new(&map)
        .named(name)
        .retained()
        .adopting(Adoption::Any)
        .applied()
}
