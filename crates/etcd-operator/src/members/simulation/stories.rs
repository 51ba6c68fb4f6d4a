//! The order of the steps, in the same model, where nothing goes wrong unless the test says.

use kube_utils::time::stored;
use serde_json::json;

use super::{Operator, UNPULLABLE, World, assert_as_specified, converge};
use crate::{
    EtcdClusterStatus, Phase,
    clusters::status::updated,
    etcd::{Alarm, Change},
    fixtures::{cluster, version},
    members::{Decision, Life, Membership, Step, Warning, decide},
    spec::DEFAULT_QUOTA,
};

/// A cluster at rest, led by `db-1`.
pub(super) fn running(size: usize, is_persistent: bool, has_store: bool) -> (World, Operator) {
    let mut world = World::new(1, size, is_persistent, has_store);
    let mut operator = Operator::default();
    converge(&mut world, &mut operator);
    operator.log.clear();
    (world, operator)
}

pub(super) fn steps(operator: &Operator, kinds: &[&str]) -> String {
    let chosen = operator
        .log
        .iter()
        .filter(|line| kinds.iter().any(|kind| line.starts_with(kind)));
    chosen.cloned().collect::<Vec<_>>().join(", ")
}

pub(super) fn settle(world: &mut World, operator: &mut Operator) {
    let decision = converge(world, operator);
    assert_as_specified(world, &decision);
}

pub(super) fn run_for(minutes: usize, world: &mut World, operator: &mut Operator) -> Decision {
    for _ in 0..minutes * 12 {
        operator.pass(world);
        world.tick(5);
    }
    operator.pass(world)
}

pub(super) fn warnings(decision: &Decision) -> Vec<Warning> {
    decision.warnings.iter().map(|(warning, _)| *warning).collect()
}

pub(super) const DISRUPTIONS: &[&str] = &["Delete", "Remove", "MoveLeader", "AddLearner", "RecordRestore"];

#[test]
fn a_member_joins_as_a_learner_once_its_pod_is_in_dns() {
    let (mut world, mut operator) = running(1, true, false);
    world.spec.size = 2;
    settle(&mut world, &mut operator);
    assert_eq!(
        steps(
            &operator,
            &[
                "Create",
                "(waiting for db-2 to appear",
                "AddLearner",
                "WriteBootstrap db-2",
                "Promote",
                "OpenGate"
            ]
        ),
        "CreateClaim db-2, CreatePod db-2, (waiting for db-2 to appear in DNS), AddLearner db-2, WriteBootstrap db-2, \
         Promote db-2, WriteBootstrap db-2, OpenGate db-2"
    );
}

#[test]
fn members_on_claims_are_restarted_with_the_leader_last() {
    let (mut world, mut operator) = running(3, true, false);
    world.spec.template += 1;
    settle(&mut world, &mut operator);
    assert_eq!(
        steps(&operator, DISRUPTIONS),
        "DeletePod db-2, DeletePod db-3, MoveLeader db-2, DeletePod db-1"
    );
}

#[test]
fn only_a_small_cluster_without_claims_gets_a_temporary_member() {
    let small = "AddLearner db-4, Remove db-2, AddLearner db-2, Remove db-3, AddLearner db-3, Remove db-1, AddLearner db-1, Remove db-4";
    for (size, start) in [(3, small), (5, "Remove db-2, AddLearner db-2, Remove db-3")] {
        let (mut world, mut operator) = running(size, false, false);
        world.spec.version = version("v3.5.34");
        settle(&mut world, &mut operator);
        assert!(
            steps(&operator, &["Remove", "AddLearner"]).starts_with(start),
            "{:?}",
            operator.log
        );
    }
}

#[test]
fn an_update_ends_at_its_old_size_before_the_cluster_is_scaled() {
    let (mut world, mut operator) = running(1, false, false);
    world.spec.template += 1;
    while steps(&operator, &["Promote"]).is_empty() {
        operator.pass(&mut world);
        world.tick(1);
    }
    world.spec.size = 2;
    settle(&mut world, &mut operator);
    assert_eq!(
        steps(&operator, &["Remove", "AddLearner"]),
        "AddLearner db-2, Remove db-1, AddLearner db-1, Remove db-2, AddLearner db-2"
    );
}

/// The phases that the status goes through until the cluster is at rest.
fn phases(world: &mut World, operator: &mut Operator) -> Vec<Phase> {
    let cluster = cluster(json!({"members": world.spec.size}));
    let mut status = EtcdClusterStatus {
        phase: Some(Phase::Running),
        ..EtcdClusterStatus::default()
    };
    (status.creating_completed, status.last_ready_transition_time) = (true, Some(stored(world.now)));
    let mut phases = Vec::new();
    while operator.log.last().is_none_or(|step| step != "Rest") {
        let facts = world.observe();
        status = updated(&status, &cluster, &Membership::new(&facts, &operator.remembered));
        phases.extend(status.phase);
        operator.pass(world);
        world.tick(1);
    }
    phases.dedup();
    phases
}

#[test]
fn a_roll_is_updating_throughout_and_a_repair_is_degrading() {
    for (size, is_persistent) in [(1, true), (1, false), (3, true), (3, false), (5, false)] {
        let (mut world, mut operator) = running(size, is_persistent, false);
        world.spec.template += 1;
        assert_eq!(
            phases(&mut world, &mut operator),
            [Phase::Updating, Phase::Running],
            "{size} {is_persistent}"
        );
    }
    let (mut world, mut operator) = running(3, false, false);
    world.pods.remove("db-2");
    assert_eq!(phases(&mut world, &mut operator), [Phase::Degrading, Phase::Running]);
}

#[test]
fn scaling_down_takes_the_highest_first() {
    let (mut world, mut operator) = running(5, true, false);
    world.spec.size = 3;
    settle(&mut world, &mut operator);
    let each = |name| {
        ["Remove", "DeletePod", "DeleteClaim", "DeleteBootstrap"]
            .map(|step| format!("{step} {name}"))
            .join(", ")
    };
    assert_eq!(
        steps(&operator, DISRUPTIONS),
        format!("{}, {}", each("db-5"), each("db-4"))
    );
}

#[test]
fn a_silent_member_is_replaced_after_five_minutes_beside_a_healthy_quorum() {
    let (mut world, mut operator) = running(3, true, false);
    world.pods.values_mut().skip(1).for_each(|pod| pod.is_cut_off = true);
    run_for(20, &mut world, &mut operator);
    world.pods.get_mut("db-2").unwrap().is_cut_off = false;
    run_for(4, &mut world, &mut operator);
    assert_eq!(steps(&operator, DISRUPTIONS), "");
    run_for(3, &mut world, &mut operator);
    assert_eq!(
        steps(&operator, DISRUPTIONS),
        "Remove db-3, DeletePod db-3, DeleteClaim db-3, DeleteBootstrap db-3, AddLearner db-3"
    );
}

#[test]
fn a_silent_member_keeps_its_data_while_its_successor_would_lack_something() {
    let (mut world, mut operator) = running(3, true, false);
    world.lack = Some("a Service".to_owned());
    world.pods.get_mut("db-3").unwrap().is_cut_off = true;
    run_for(10, &mut world, &mut operator);
    assert_eq!(steps(&operator, DISRUPTIONS), "");
}

#[test]
fn an_image_that_cannot_be_pulled_costs_no_claim() {
    let (mut world, mut operator) = running(3, true, false);
    world.spec.version = version(UNPULLABLE);
    run_for(30, &mut world, &mut operator);
    world.spec.version = version("v3.5.33");
    settle(&mut world, &mut operator);
    assert_eq!(steps(&operator, DISRUPTIONS), "DeletePod db-2, DeletePod db-2");
}

#[test]
fn a_learner_that_never_catches_up_starts_over() {
    let (mut world, mut operator) = running(1, false, false);
    world.spec.size = 3;
    operator.pass(&mut world);
    world.pods.get_mut("db-2").unwrap().is_cut_off = true;
    run_for(9, &mut world, &mut operator);
    world.tick(120);
    assert_eq!(warnings(&operator.pass(&mut world)), [Warning::MemberJoinFailed]);
    settle(&mut world, &mut operator);
}

#[test]
fn a_claim_that_gets_no_volume_is_reported_and_made_anew_from_a_corrected_template() {
    let founding = (World::new(1, 3, true, false), Operator::default());
    let mut joining = running(1, true, false);
    let mut restoring = running(1, true, true);
    joining.0.spec.size = 3;
    restoring.0.back_up(restoring.0.newest_copy());
    (restoring.0.pods, restoring.0.claims) = Default::default();
    for ((mut world, mut operator), name) in [(founding, "db-1"), (joining, "db-2"), (restoring, "db-1")] {
        world.spec.has_bad_storage = true;
        assert_eq!(warnings(&run_for(1, &mut world, &mut operator)), []);
        assert_eq!(
            warnings(&run_for(2, &mut world, &mut operator)),
            [Warning::MemberJoinFailed]
        );
        assert_eq!(steps(&operator, &["Delete"]), "");
        world.spec.has_bad_storage = false;
        settle(&mut world, &mut operator);
        assert_eq!(steps(&operator, &["DeleteClaim"]), format!("DeleteClaim {name}"));
    }
}

#[test]
fn a_member_is_not_replaced_while_another_is_down() {
    let (mut world, mut operator) = running(5, false, false);
    world.pods.remove("db-2");
    world.pods.get_mut("db-3").unwrap().is_cut_off = true;
    let (warning, message) = run_for(2, &mut world, &mut operator).warnings.remove(0);
    assert_eq!(
        (warning, &*message),
        (Warning::CantRepairMember, "db-2 cannot join while db-3 is down")
    );
    world.pods.get_mut("db-3").unwrap().is_cut_off = false;
    world.replicate();
    settle(&mut world, &mut operator);
}

#[test]
fn a_member_on_a_gone_node_is_removed_and_comes_back_once_its_name_is_free() {
    let (mut world, mut operator) = running(3, false, false);
    let pod = world.pods.get_mut("db-2").unwrap();
    (pod.life, pod.is_cut_off) = (Life::Stuck, true);
    assert_eq!(
        warnings(&run_for(10, &mut world, &mut operator)),
        [Warning::CantRepairMember]
    );
    assert_eq!(steps(&operator, &["Remove", "Create"]), "Remove db-2");
    world.pods.remove("db-2");
    settle(&mut world, &mut operator);
}

#[test]
fn a_receiver_that_runs_again_gets_the_snapshot_again() {
    let (mut world, mut operator) = running(1, false, true);
    world.back_up(world.newest_copy());
    world.pods.clear();
    while steps(&operator, &["SendSnapshot"]).is_empty() {
        world.tick(1);
        operator.pass(&mut world);
    }
    // The Pod's status lags behind the delivery.
    world.pods.get_mut("db-1").unwrap().snapshot = None;
    assert!(run_for(1, &mut world, &mut operator).step.is_idle());
    world.pods.get_mut("db-1").unwrap().booted_at = world.now;
    settle(&mut world, &mut operator);
    assert_eq!(
        steps(&operator, &["SendSnapshot"]),
        "SendSnapshot db-1, SendSnapshot db-1"
    );
}

#[test]
fn an_unsupported_upgrade_changes_nothing_and_repairs_go_on() {
    let (mut world, mut operator) = running(3, false, false);
    world.spec.version = version("v3.7.4");
    assert_eq!(
        warnings(&run_for(1, &mut world, &mut operator)),
        [Warning::UnsupportedUpgrade]
    );
    assert_eq!(operator.log, ["Rest"]);
    world.pods.remove("db-2");
    settle(&mut world, &mut operator);
    assert_eq!(world.pods["db-2"].made_as.version, version("v3.5.33"));
}

#[test]
fn a_log_with_entries_of_3_4_holds_back_3_6_until_a_raft_snapshot_is_certain() {
    let mut world = World::new(1, 3, true, false);
    let mut operator = Operator::default();
    for tag in ["v3.4.16", "v3.5.33", "v3.6.17"] {
        world.spec.version = version(tag);
        settle(&mut world, &mut operator);
    }
    world.rafts[0].index += 99_000;
    assert_eq!(
        warnings(&run_for(1, &mut world, &mut operator)),
        [Warning::UnsupportedUpgrade]
    );
    assert!(world.pods.values().all(|pod| pod.made_as.version == version("v3.5.33")));
    world.rafts[0].index += 1_000;
    world.replicate();
    settle(&mut world, &mut operator);
    assert_eq!(world.rafts[0].series, (3, 6));
}

#[test]
fn a_minor_upgrade_waits_for_a_backup() {
    let (mut world, mut operator) = running(3, true, true);
    world.tick(5);
    world.spec.version = version("v3.6.17");
    settle(&mut world, &mut operator);
    assert_eq!(
        operator.log[..3],
        [
            "(waiting for a backup before the upgrade)",
            "CloseBudget",
            "DeletePod db-2"
        ]
    );
}

#[test]
fn a_survivor_that_does_not_answer_is_never_given_up() {
    let (mut world, mut operator) = running(3, false, true);
    world.back_up(1);
    world.pods.retain(|name, _| name == "db-3");
    world.pods.get_mut("db-3").unwrap().is_hidden = true;
    assert_eq!(warnings(&run_for(60, &mut world, &mut operator)), [Warning::QuorumLost]);
    assert_eq!(steps(&operator, DISRUPTIONS), "");
    let newest = world.newest_copy();
    world.pods.get_mut("db-3").unwrap().is_hidden = false;
    settle(&mut world, &mut operator);
    assert!(world.rafts[1].revision > newest);
    assert!(steps(&operator, &["SendSnapshot", "DeletePod"]).starts_with("SendSnapshot db-1, DeletePod db-3"));
}

#[test]
fn a_pod_that_is_stuck_on_its_way_out_holds_up_a_restore() {
    let (mut world, mut operator) = running(1, false, true);
    world.back_up(1);
    world.pods.get_mut("db-1").unwrap().life = Life::Stuck;
    assert_eq!(warnings(&run_for(60, &mut world, &mut operator)), [Warning::QuorumLost]);
    assert_eq!(steps(&operator, DISRUPTIONS), "");
    world.pods.clear();
    settle(&mut world, &mut operator);
}

#[test]
fn nobody_is_told_to_delete_a_ready_member_that_only_the_operator_cannot_reach() {
    let (mut world, mut operator) = running(3, true, false);
    world.pods.values_mut().for_each(|pod| pod.is_hidden = true);
    let (_, message) = run_for(6, &mut world, &mut operator).warnings.remove(0);
    assert!(
        message.ends_with("check that the operator can reach its port 2379"),
        "{message}"
    );
}

#[test]
fn a_survivor_that_is_as_new_as_the_backup_is_tried_first() {
    let (mut world, mut operator) = running(3, false, true);
    world.pods.retain(|name, _| name == "db-3");
    world.replicate();
    world.back_up(world.newest_copy());
    let Step::FindSource(search) = operator.pass(&mut world).step else {
        panic!("no search")
    };
    assert_eq!(search.candidates[0].path, "member:db-3");
}

#[test]
fn a_backup_that_is_ahead_of_the_survivor_is_tried_first() {
    let (mut world, mut operator) = running(3, false, true);
    world.pods.retain(|name, _| name == "db-3");
    world.replicate();
    let backup = world.back_up(world.newest_copy() + 1);
    let Step::FindSource(search) = operator.pass(&mut world).step else {
        panic!("no search")
    };
    assert_eq!(
        [&search.candidates[0].path, &search.candidates[1].path],
        [&backup.path, "member:db-3"]
    );
}

#[test]
fn a_leader_that_fails_to_hand_over_is_restarted_all_the_same() {
    let (mut world, mut operator) = running(3, true, false);
    world.pods.get_mut("db-1").unwrap().template += 1;
    let facts = world.observe();
    let handover = decide(&Membership::new(&facts, &operator.remembered)).step;
    assert!(matches!(
        handover,
        Step::Tell {
            change: Change::MoveLeader(_),
            ..
        }
    ));
    operator.remembered.tried(&handover, false, &facts);
    assert_eq!(operator.pass(&mut world).step, Step::CloseBudget);
    assert_eq!(operator.pass(&mut world).step, Step::DeletePod("db-1".to_owned()));
}

#[test]
fn without_a_backup_a_lost_cluster_stays_lost() {
    let (mut world, mut operator) = running(3, false, false);
    world.pods.values_mut().for_each(|pod| pod.life = Life::Leaving);
    assert_eq!(warnings(&run_for(60, &mut world, &mut operator)), [Warning::QuorumLost]);
    assert_eq!((world.pods.len(), world.bootstraps.len()), (0, 3));
}

#[test]
fn a_corrupt_member_is_replaced_only_if_it_is_the_only_one() {
    for (culprits, disruptions) in [
        (&["db-1"][..], "MoveLeader db-2, Remove db-1, Disarm db-2"),
        (&["db-1", "db-2"], ""),
        (&["unknown"], ""),
    ] {
        let (mut world, mut operator) = running(3, true, false);
        world.rafts[0].alarms = culprits
            .iter()
            .map(|name| Alarm::Corrupt(world.disk(name).map_or(0, |data| data.id)))
            .collect();
        run_for(10, &mut world, &mut operator);
        assert_eq!(
            steps(&operator, &["MoveLeader", "Remove", "Disarm", "RecordRestore"]),
            disruptions
        );
    }
}

#[test]
fn a_full_database_is_defragmented_with_the_leader_last_once_that_helps() {
    let (mut world, mut operator) = running(3, true, false);
    let alarm = Alarm::NoSpace(world.disk("db-1").unwrap().id);
    world.rafts[0].alarms.push(alarm);
    let mut next = |world: &World, db_size, in_use_size| {
        let mut facts = world.observe();
        for health in facts
            .slots
            .values_mut()
            .map(|slot| &mut slot.report.as_mut().unwrap().health)
        {
            (health.db_size, health.in_use_size) = (db_size, in_use_size);
        }
        operator.remembered.see(&facts);
        let step = decide(&Membership::new(&facts, &operator.remembered)).step;
        operator.remembered.tried(&step, true, &facts);
        if let Step::Tell { via, change, .. } = step {
            Some((via, change))
        } else {
            None
        }
    };
    let recount = Change::SetPeerUrl(alarm.member(), world.names.peer_url("db-1"));
    assert_eq!(
        next(&world, DEFAULT_QUOTA, DEFAULT_QUOTA),
        Some(("db-1".to_owned(), recount))
    );
    assert_eq!(next(&world, DEFAULT_QUOTA, DEFAULT_QUOTA), None);
    for member in ["db-2", "db-3", "db-1"] {
        assert_eq!(
            next(&world, DEFAULT_QUOTA, 1),
            Some((member.to_owned(), Change::Defragment))
        );
    }
    assert_eq!(next(&world, DEFAULT_QUOTA, 1), None);
    world.tick(60);
    assert_eq!(
        next(&world, DEFAULT_QUOTA, 1),
        Some(("db-2".to_owned(), Change::Defragment))
    );
    assert_eq!(next(&world, 1, 1), Some(("db-1".to_owned(), Change::Disarm(alarm))));
    // It has helped, so there is no pause if the database fills up again.
    assert_eq!(
        next(&world, DEFAULT_QUOTA, 1),
        Some(("db-2".to_owned(), Change::Defragment))
    );
}

#[test]
fn a_takeover_replaces_each_member_before_it_renames_or_upgrades_any() {
    let mut world = World::new(1, 3, true, false);
    let mut operator = Operator::default();
    world.inherit(false);
    world.spec.version = version("v3.5.34");
    settle(&mut world, &mut operator);
    let log = steps(&operator, &["Remove", "SetPeerUrl", "DeletePod"]);
    let kinds: Vec<&str> = log.split(", ").map(|step| step.split(' ').next().unwrap()).collect();
    assert_eq!(
        kinds,
        [
            &["Remove", "DeletePod"].repeat(4)[..],
            &["SetPeerUrl"; 2],
            &["DeletePod"; 3]
        ]
        .concat()
    );
    assert_eq!(world.rafts.len(), 1);
}

#[test]
fn a_takeover_stops_at_whatever_step_a_successor_comes_to_lack_something() {
    for passes in 0..80 {
        let mut world = World::new(1, 3, true, false);
        let mut operator = Operator::default();
        world.inherit(false);
        for _ in 0..passes {
            operator.pass(&mut world);
            world.tick(1);
        }
        world.lack = Some("a Service".to_owned());
        operator.log.clear();
        run_for(2, &mut world, &mut operator);
        assert_eq!(
            steps(&operator, &["Remove", "SetPeerUrl", "MoveLeader"]),
            "",
            "{passes}"
        );
        assert!(world.voters(0) >= 3, "{passes}");
        world.lack = None;
        settle(&mut world, &mut operator);
    }
}

#[test]
fn a_member_that_someone_else_set_up_stops_all_changes() {
    let (mut world, mut operator) = running(3, false, false);
    world.rafts[0].members[2].peer_urls = vec!["https://elsewhere.example:2380".to_owned()];
    world.spec.size = 1;
    world.replicate();
    assert_eq!(
        warnings(&run_for(10, &mut world, &mut operator)),
        [Warning::UnknownMemberLayout]
    );
    assert_eq!(steps(&operator, DISRUPTIONS), "");
}

#[test]
fn members_of_two_clusters_stop_all_changes() {
    let (mut world, mut operator) = running(3, true, false);
    world.bootstraps.get_mut("db-2").unwrap().0.cluster_id = Some(7);
    world.spec.size = 1;
    assert_eq!(
        warnings(&run_for(10, &mut world, &mut operator)),
        [Warning::MembersDisagree]
    );
    assert_eq!(steps(&operator, DISRUPTIONS), "");
}
