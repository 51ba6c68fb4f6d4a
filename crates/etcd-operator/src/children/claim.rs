//! A member's PersistentVolumeClaim.

use k8s_openapi::{
    api::core::v1::{PersistentVolumeClaim, PersistentVolumeClaimSpec, VolumeResourceRequirements},
    apimachinery::pkg::api::resource::Quantity,
};
use kube::{
    Resource, ResourceExt,
    core::{ObjectMeta, TypeMeta},
};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{lasting_metadata, security};
use crate::{
    Cluster, api,
    spec::{DEFAULT_QUOTA, hash},
};

/// As [`api::DEFAULT_CLAIM_SIZE`] is to the default quota.
const QUOTAS_PER_CLAIM: u64 = 4;

/// A PersistentVolumeClaim whose spec may have fields that this build does not know.
#[derive(Clone, Debug, PartialEq, Serialize, Resource)]
#[resource(inherit = PersistentVolumeClaim)]
pub struct Claim {
    #[serde(flatten)]
    kind: TypeMeta,
    /// Its metadata.
    pub metadata: ObjectMeta,
    /// The spec of `volumeClaimTemplate`, whole, or else the default one.
    pub spec: Value,
}

/// The claim of `member`, unless the spec asks for an emptyDir.
pub fn claim(cluster: &Cluster, member: &str) -> Option<Claim> {
    let template = cluster.spec().volume_claim_template.as_ref();
    let mut claim = Claim {
        kind: TypeMeta::resource::<PersistentVolumeClaim>(),
        metadata: lasting_metadata(cluster, member),
        spec: template.map_or_else(|| json!(default_spec(cluster)), |template| json!(template.spec)),
    };
    // One revision of upstream's CRD makes this a single string.
    if let Some(modes) = claim.spec.get_mut("accessModes").filter(|modes| modes.is_string()) {
        *modes = json!([modes]);
    }
    claim.annotations_mut().extend([
        (api::LAYOUT_ANNOTATION.to_owned(), "2".to_owned()),
        (api::USER_ANNOTATION.to_owned(), security::user(cluster).to_string()),
        (api::SPEC_HASH_ANNOTATION.to_owned(), claim_hash(cluster)),
    ]);
    let given = template
        .and_then(|template| template.metadata.clone())
        .unwrap_or_default();
    for (key, value) in given.labels {
        claim.labels_mut().entry(key).or_insert(value);
    }
    for (key, value) in given.annotations {
        claim.annotations_mut().entry(key).or_insert(value);
    }
    cluster.is_persistent().then_some(claim)
}

/// The size that each claim is to have, as the spec spells it.
pub(crate) fn claim_size(cluster: &Cluster) -> Quantity {
    if let Some(template) = &cluster.spec().volume_claim_template {
        let size = template.spec.get("resources").map(|it| &it["requests"]["storage"]);
        return size
            .and_then(|size| Quantity::deserialize(size).ok())
            .unwrap_or_default();
    }
    match cluster.tuning().quota {
        ..=DEFAULT_QUOTA => Quantity(api::DEFAULT_CLAIM_SIZE.to_owned()),
        quota => Quantity(format!(
            "{}Gi",
            quota.cast_unsigned().div_ceil((1 << 30) / QUOTAS_PER_CLAIM)
        )),
    }
}

fn default_spec(cluster: &Cluster) -> PersistentVolumeClaimSpec {
    PersistentVolumeClaimSpec {
        access_modes: Some(vec!["ReadWriteOnce".to_owned()]),
        resources: Some(VolumeResourceRequirements {
            requests: Some([("storage".to_owned(), claim_size(cluster))].into()),
            limits: None,
        }),
        ..PersistentVolumeClaimSpec::default()
    }
}

pub(crate) fn claim_hash(cluster: &Cluster) -> String {
    hash(json!(cluster.spec().volume_claim_template))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixtures::cluster;

    #[test]
    fn a_claim_takes_a_single_access_mode_and_keeps_unknown_fields() {
        let size = json!({"requests": {"storage": "1Gi"}});
        let spec = json!({"accessModes": "ReadWriteOnce", "resources": size, "novel": 1});
        let template = json!({"metadata": {"labels": {"a": "b", api::NAME_LABEL: "other"}}, "spec": spec});
        let claim = json!(claim(&cluster(json!({"volumeClaimTemplate": template})), "db-1"));
        assert_eq!(
            claim["spec"],
            json!({"accessModes": ["ReadWriteOnce"], "resources": size, "novel": 1})
        );
        assert_eq!(claim["metadata"]["labels"], json!({"a": "b", api::NAME_LABEL: "db"}));
    }

    #[test]
    fn only_a_request_for_an_empty_dir_goes_without_a_claim() {
        let default = json!(claim(&cluster(json!({})), "db-1"));
        assert_eq!(default["spec"]["resources"]["requests"]["storage"], "8Gi");
        assert_eq!(
            claim_size(&cluster(json!({"etcd": {"quotaBackendBytes": "5G"}}))).0,
            "19Gi"
        );
        assert_eq!(claim(&cluster(json!({"emptyDir": true})), "db-1"), None);
    }
}
