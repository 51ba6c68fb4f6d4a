//! The Pod in which a backup is restored, only to be read and thrown away.

use k8s_openapi::api::core::v1::{Container, Pod, PodSpec};
use kube::core::ObjectMeta;

use super::{MemberPod, owned_metadata, placement, security};
use crate::{Cluster, Version, api};

/// So that it ends even if the operator never comes back.
const LIFETIME_SECONDS: i64 = 2 * 3600;

/// It lacks the cluster's label and the members' peers, so neither clients nor members ever reach it.
pub(crate) fn trial_pod(cluster: &Cluster, version: &Version) -> Pod {
    let name = cluster.names().trial_pod();
    let member = MemberPod {
        version: version.clone(),
        is_persistent: false,
        restores: true,
        // That would compact the very revision that is to be read.
        revision_bump: 0,
        ..MemberPod::new(cluster, &name)
    };
    let peer_url = format!("https://127.0.0.1:{}", api::PEER_PORT);
    let etcd = Container {
        env_from: None,
        liveness_probe: None,
        readiness_probe: None,
        ..member.etcd(cluster)
    };
    let mut spec = PodSpec {
        service_account_name: Some(cluster.names().service_account()),
        restart_policy: Some("Never".to_owned()),
        active_deadline_seconds: Some(LIFETIME_SECONDS),
        init_containers: Some(vec![member.receiver(cluster), member.unpacker(cluster, &peer_url)]),
        containers: vec![etcd],
        volumes: Some(member.volumes(cluster)),
        ..placement::common(cluster)
    };
    security::confine(&mut spec, cluster, None);
    Pod {
        metadata: ObjectMeta {
            labels: Some([(api::VERIFIES_LABEL.to_owned(), cluster.names().cluster().to_owned())].into()),
            // They may keep a mesh away from it.
            annotations: Some(cluster.pod_template().annotations),
            ..owned_metadata(cluster, &name)
        },
        spec: Some(spec),
        status: None,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::fixtures::cluster;

    #[test]
    fn it_joins_no_service_and_needs_nothing_of_a_member() {
        let cluster = cluster(json!({"template": {"metadata": {"labels": {"app": "db"}}}}));
        let pod = json!(trial_pod(&cluster, cluster.version()));
        assert_eq!(pod["metadata"]["labels"], json!({api::VERIFIES_LABEL: "db"}));
        let text = pod["spec"].to_string();
        for part in ["bootstrap", "persistentVolumeClaim", "bump-revision"] {
            assert!(!text.contains(part), "{part}");
        }
    }
}
