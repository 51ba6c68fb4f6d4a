//! The objects that a cluster yields. Its Secrets are in [`certificates`](crate::certificates).

pub(crate) mod bootstrap;
mod claim;
mod containers;
mod defragment;
mod metadata;
mod placement;
mod pod;
pub(crate) mod safeguards;
pub(crate) mod security;
mod shared;
mod trial;

pub use self::{
    claim::{Claim, claim},
    defragment::defragment_cron_job,
    pod::MemberPod,
    shared::{client_service, discovery_service, disruption_budget, role, role_binding, service_account},
};
pub(crate) use self::{
    claim::{claim_hash, claim_size},
    defragment::cron_job_with,
    metadata::{lasting_metadata, owned_metadata},
    pod::{BUMP_FLAG, CONTAINER, DATA_VOLUME, RECEIVE_COMMAND, RECEIVER, REVISION_MARGIN, UNPACKER},
    shared::{closed_budget, is_closed, quorum_budget},
    trial::trial_pod,
};

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::fixtures::cluster;

    #[test]
    fn the_shared_children() {
        let cluster = cluster(json!({"defragmentSchedule": "@daily"}));
        let children = [
            json!(discovery_service(&cluster)),
            json!(client_service(&cluster)),
            json!(service_account(&cluster)),
            json!(role(&cluster)),
            json!(role_binding(&cluster)),
            json!(disruption_budget(&cluster, 3)),
            json!(defragment_cron_job(&cluster, cluster.version(), false)),
        ];
        let lines = children.into_iter().map(|mut child| {
            assert_eq!(
                child["metadata"]
                    .as_object_mut()
                    .unwrap()
                    .remove("ownerReferences")
                    .unwrap()[0]["uid"],
                "db-uid"
            );
            child.sort_all_objects();
            format!("{child:#}\n")
        });
        insta::assert_snapshot!(lines.collect::<String>());
    }
}
