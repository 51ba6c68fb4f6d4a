//! The fields of the status, other than its conditions.

use kube_utils::time;

use crate::{
    Cluster, EtcdClusterStatus, Names, Phase,
    api::MemberStatus,
    members::{Life, Membership, Peer, PodFacts},
    pods::view::PodCount,
    spec::quorum,
};

/// A database's size moves with every write, and must not cause a write of ours each time.
const SIZE_NOISE_BYTES: u64 = 64 * 1024;
const SIZE_NOISE_PARTS: u64 = 20;

/// `previous`, brought up to date.
pub(crate) fn updated(
    previous: &EtcdClusterStatus,
    cluster: &Cluster,
    membership: &Membership<'_>,
) -> EtcdClusterStatus {
    let mut status = with_addresses(previous, cluster.names());
    let now = membership.facts.now;
    let size = cluster.size();
    // A new cluster is not handed to clients while the loss of one member would still be its end.
    let voters = if status.creating_completed {
        membership.voters().count()
    } else {
        size
    };
    status.ready = membership.is_open_to_clients() && membership.healthy_voters() >= quorum(voters);
    if !membership.peers.is_empty() {
        status.replicas = membership.permanent_voters().try_into().unwrap_or(i32::MAX);
    }
    if status.ready && (!previous.ready || previous.last_ready_transition_time.is_none()) {
        status.last_ready_transition_time = Some(time::stored(now));
    }
    status.creating_completed |= membership.healthy_voters() >= size;
    status.members = membership.peers.iter().map(member).collect();
    status.members.sort_by(|a, b| a.name.cmp(&b.name));
    let phase = phase(&status, membership);
    status.phase = Some(phase);
    let is_serving = status.ready && matches!(phase, Phase::Running | Phase::Updating | Phase::Degrading);
    if let Some(restored) = status
        .restored
        .as_mut()
        .filter(|restored| is_serving && !restored.completed)
    {
        restored.completed = true;
        restored.restored_time = Some(time::stored(now));
    }
    status
}

/// Whether `new` says anything that `stored` does not, and that the API server would keep.
pub(super) fn is_news(stored: &EtcdClusterStatus, new: &EtcdClusterStatus) -> bool {
    let mut new = new.clone();
    // Upstream's CRDs prune these, and the older one `learner` too.
    let is_pruned = stored.observed_generation.is_none() && !stored.client_endpoint.is_empty();
    if is_pruned {
        new.observed_generation = None;
        new.replicas = stored.replicas;
        new.restorable.clone_from(&stored.restorable);
        new.conditions.clone_from(&stored.conditions);
    }
    let is_close = |a: i64, b: i64| a.abs_diff(b) <= SIZE_NOISE_BYTES.max(b.unsigned_abs() / SIZE_NOISE_PARTS);
    for (member, known) in new.members.iter_mut().zip(&stored.members) {
        if is_close(member.db_size, known.db_size) && is_close(member.in_use_size, known.in_use_size) {
            member.db_size = known.db_size;
            member.in_use_size = known.in_use_size;
        }
        member.learner &= !is_pruned || known.learner;
    }
    new != *stored
}

pub(super) fn with_addresses(status: &EtcdClusterStatus, names: &Names) -> EtcdClusterStatus {
    EtcdClusterStatus {
        client_endpoint: names.client_endpoint(),
        client_cert_secret_name: names.client_secret(),
        ..status.clone()
    }
}

fn member(peer: &Peer<'_>) -> MemberStatus {
    let name = peer.name.clone();
    let Some(health) = peer.report.map(|report| &report.health) else {
        return MemberStatus {
            name,
            ..Default::default()
        };
    };
    MemberStatus {
        id: health.member_id.cast_signed(),
        pod_name: name.clone(),
        name,
        leader: health.leader == health.member_id,
        learner: health.is_learner,
        version: format!("v{}", health.version),
        db_size: health.db_size,
        in_use_size: health.in_use_size,
    }
}

fn phase(status: &EtcdClusterStatus, membership: &Membership<'_>) -> Phase {
    let is_held = membership.is_held_by_storage();
    if !is_held && !membership.facts.is_frozen && is_updating(status, membership) {
        return Phase::Updating;
    }
    let slots = membership.facts.slots.iter().filter(|(name, slot)| {
        let is_used = slot.bootstrap.is_some() || slot.is_legacy();
        let is_counted = if is_held {
            membership.voters().any(|peer| peer.name == **name)
        } else {
            membership.is_member(name) || !is_used
        };
        membership.leader.is_none() || is_counted
    });
    let pods = slots.filter_map(|(name, slot)| Some((name, slot.pod.as_ref()?)));
    let pods: Vec<_> = pods
        .filter(|(_, pod)| matches!(pod.life, Life::Live | Life::Ended))
        .collect();
    let serves = |name: &String| membership.voters().any(|peer| peer.name == *name && peer.is_healthy);
    let count = PodCount {
        pods: pods.len(),
        ready: pods.iter().filter(|(name, pod)| pod.is_ready() && serves(name)).count(),
        has_temporary: false,
        needs_repair: pods.iter().any(|(_, pod)| pod.needs_repair),
    };
    match count.phase(membership.facts.size, status) {
        Phase::Running if membership.leader.is_none() || membership.voters().any(|peer| !peer.is_healthy) => {
            Phase::Degrading
        }
        phase => phase,
    }
}

fn is_updating(status: &EtcdClusterStatus, membership: &Membership<'_>) -> bool {
    let facts = membership.facts;
    let is_up = |name: &str| {
        facts.slot(name).pod.as_ref().is_some_and(PodFacts::is_ready)
            && membership.voters().any(|peer| peer.name == name && peer.is_healthy)
    };
    let has_updates = membership.has_updates();
    let mut expected: Vec<String> = membership.voters().map(|peer| peer.name.clone()).collect();
    if membership.peers.is_empty() || membership.permanent_voters() < membership.size() {
        expected.extend(
            (1..=membership.size())
                .map(|index| facts.names.member(index))
                .filter(|name| !is_up(name)),
        );
    }
    expected.retain(|name| !is_up(name));
    expected.sort();
    expected.dedup();
    match &expected[..] {
        [] => has_updates && status.phase.is_some(),
        [down] => {
            let slot = facts.slot(down);
            // The Pod of a member that has been removed fails until it is deleted.
            let is_broken = membership.is_member(down) && slot.live_pod().is_some_and(|pod| pod.needs_repair);
            let was_spared = membership
                .voters()
                .any(|peer| peer.name == *down && membership.is_outdated(peer));
            // With one member and no claim, the update cannot have been what took it away.
            let can_return = membership.leader.is_some() || slot.has_lasting_data();
            status.phase == Some(Phase::Updating)
                && membership.may_have_stopped(down)
                && can_return
                && !is_broken
                && !was_spared
        }
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn is_news_to(stored: &Value, edit: &Value) -> bool {
        let mut new = stored.clone();
        json_patch::merge(&mut new, edit);
        is_news(
            &serde_json::from_value(stored.clone()).unwrap(),
            &serde_json::from_value(new).unwrap(),
        )
    }

    #[test]
    fn a_small_change_in_size_is_no_news() {
        let stored = json!({"ready": true, "members": [{"dbSize": 100_000_000}]});
        assert!(!is_news_to(
            &stored,
            &json!({"members": [{"dbSize": 104_000_000, "inUseSize": 4096}]})
        ));
        assert!(is_news_to(&stored, &json!({"members": [{"dbSize": 106_000_000}]})));
    }

    #[test]
    fn what_the_crd_prunes_is_no_news() {
        let mut stored = json!({"ready": true, "clientEndpoint": "https://db", "members": [{"name": "db-1"}]});
        let edit = json!({"observedGeneration": 1, "members": [{"name": "db-1", "learner": true}]});
        assert!(!is_news_to(&stored, &edit));
        stored["observedGeneration"] = json!(1);
        assert!(is_news_to(&stored, &edit));
    }
}
