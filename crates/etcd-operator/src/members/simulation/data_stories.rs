//! What happens to the data: the move to claims, a resource that returns, and who may restore what.

use std::collections::BTreeMap;

use super::{
    Operator, World,
    stories::{DISRUPTIONS, run_for, running, settle, steps, warnings},
};
use crate::{
    members::{
        Life, Membership, Source, Start, Warning,
        facts::{Complaint, Process},
    },
    spec::Wish,
};

/// What an upgrade of the operator makes of a cluster without a claim template, or with one.
fn upgraded(size: usize, was_persistent: bool) -> (World, Operator) {
    let (mut world, operator) = running(size, was_persistent, true);
    world.pods.values_mut().for_each(|pod| pod.lacks_safeguards = true);
    world.spec.is_persistent = true;
    (world, operator)
}

fn stop(world: &mut World, name: &str, complaint: Complaint) {
    let pod = world.pods.get_mut(name).unwrap();
    (pod.etcd, pod.is_serving, pod.complaint) = (Process::Stopped, false, Some(complaint));
}

#[test]
fn members_move_to_claims_once_each_behind_a_temporary_one() {
    for size in 1..=5 {
        let (mut world, mut operator) = upgraded(size, false);
        settle(&mut world, &mut operator);
        let made = steps(&operator, &["CreatePod"]);
        assert!(made.starts_with(&format!("CreatePod db-{}", size + 1)), "{made}");
        assert_eq!((made.split(", ").count(), world.rafts.len()), (size + 1, 1));
        assert!(!world.record.is_on_empty_dir);
    }
}

#[test]
fn a_restart_that_nobody_asked_for_happens_among_three_voters() {
    for (size, expected) in [
        (
            1,
            "AddLearner db-2, AddLearner db-3, DeletePod db-1, Remove db-3, Remove db-2",
        ),
        (2, "AddLearner db-3, DeletePod db-2, DeletePod db-1, Remove db-3"),
        (3, "DeletePod db-2, DeletePod db-3, DeletePod db-1"),
    ] {
        let (mut world, mut operator) = upgraded(size, true);
        settle(&mut world, &mut operator);
        let restarts: Vec<String> = (1..=size).map(|index| format!("DeletePod db-{index}")).collect();
        let kinds: Vec<&str> = restarts
            .iter()
            .map(String::as_str)
            .chain(["AddLearner", "Remove"])
            .collect();
        assert_eq!(steps(&operator, &kinds), expected);
    }
}

#[test]
fn without_volumes_members_stay_on_empty_dirs_and_are_repaired_and_restored_there() {
    for size in [1, 3, 5] {
        let (mut world, mut operator) = upgraded(size, false);
        world.spec.has_bad_storage = true;
        assert!(warnings(&run_for(30, &mut world, &mut operator)).contains(&Warning::MemberJoinFailed));
        assert_eq!(steps(&operator, DISRUPTIONS), "");
        for lost in [size / 2, size] {
            world.back_up(world.newest_copy());
            world
                .pods
                .values_mut()
                .take(lost)
                .for_each(|pod| pod.life = Life::Leaving);
            run_for(10, &mut world, &mut operator);
            let facts = world.observe();
            let membership = Membership::new(&facts, &operator.remembered);
            assert!(
                membership.healthy_voters() == size && membership.is_held_by_storage(),
                "{:?}",
                operator.log
            );
        }
        world.spec.has_bad_storage = false;
        settle(&mut world, &mut operator);
    }
}

#[test]
fn volumes_that_run_out_in_mid_move_leave_enough_voters_and_hold_up_no_repair() {
    let (mut world, mut operator) = upgraded(3, false);
    while steps(&operator, &["Promote"]).is_empty() {
        operator.pass(&mut world);
        world.tick(1);
    }
    world.spec.has_bad_storage = true;
    run_for(10, &mut world, &mut operator);
    assert_eq!(
        (steps(&operator, &["Remove"]).as_str(), world.voters(0)),
        ("Remove db-2", 3)
    );
    world.pods.remove("db-3");
    run_for(10, &mut world, &mut operator);
    assert_eq!((world.up(0).len(), world.voters(0)), (3, 3));
    world.spec.has_bad_storage = false;
    settle(&mut world, &mut operator);
}

#[test]
fn a_resource_that_returns_has_its_data_at_any_size_and_starts_over_only_without_any() {
    for size in [1, 3, 5] {
        let (mut world, mut operator) = running(3, true, false);
        (world.pods, world.is_returning, world.spec.size) = (BTreeMap::new(), true, size);
        settle(&mut world, &mut operator);
        assert_eq!(world.rafts.len(), 1);
        (world.pods, world.claims, world.is_returning) = (BTreeMap::new(), BTreeMap::new(), true);
        settle(&mut world, &mut operator);
        assert_eq!(steps(&operator, &["StartOver", "RecordRestore"]), "StartOver");
    }
}

#[test]
fn a_new_cluster_starts_beside_backups_of_its_name_only_as_it_is_told() {
    let from = |key: &str| {
        Some(Start::From(Wish {
            key: (!key.is_empty()).then(|| key.to_owned()),
            ..Wish::default()
        }))
    };
    for (keys, start, outcome) in [
        ("db_2_0a db_1", None, Err(Warning::BackupsExist)),
        ("db_2_0a db_1", Some(Start::Empty), Ok(None)),
        ("db_2_0a db_1", from(""), Ok(Some("db_2_0a"))),
        ("db_2 db_1", from(""), Ok(Some("db_2"))),
        ("db_2 db_1_0a", from(""), Err(Warning::BackupsExist)),
        ("db_2_0a db_1_0b", from(""), Err(Warning::BackupsExist)),
        ("db_2_0a db_1_0b", from("db_1_0b"), Ok(Some("db_1_0b"))),
        ("", from(""), Err(Warning::RestoreFailure)),
        ("", None, Ok(None)),
    ] {
        let mut world = World::new(1, 1, true, true);
        let mut operator = Operator::default();
        let named = |key: &str| Source::named(key.to_owned(), crate::backup::time_of(key).unwrap());
        world.namesakes = keys.split_whitespace().map(named).collect();
        (world.spec.start, world.spec.restores_need_approval) = (start, true);
        let decision = run_for(5, &mut world, &mut operator);
        let restored = world.record.restored.as_ref().map(|restored| restored.path.as_str());
        assert_eq!(
            warnings(&decision).first().copied().map_or(Ok(restored), Err),
            outcome,
            "{keys}"
        );
        assert_eq!(
            (world.pods.is_empty(), world.record.unacknowledged()),
            (outcome.is_err(), None)
        );
    }
}

#[test]
fn an_approval_is_good_for_one_restore_and_each_takes_the_revision_further() {
    let (mut world, mut operator) = running(1, false, true);
    world.spec.restores_need_approval = true;
    let backup = world.back_up(world.newest_copy());
    for restores in 1..=3 {
        (world.pods, world.backups) = (BTreeMap::new(), vec![(backup.clone(), true)]);
        assert_eq!(
            warnings(&run_for(10, &mut world, &mut operator)),
            [Warning::RestoreNeedsApproval]
        );
        assert!(world.pods.is_empty());
        settle(&mut world, &mut operator);
        assert_eq!(world.newest_copy() / 1_000_000_000, restores);
    }
}

#[test]
fn a_member_that_fails_its_check_is_replaced_only_if_the_others_agree() {
    let (mut world, mut operator) = running(3, true, false);
    stop(&mut world, "db-2", Complaint::DataDiffers);
    operator.finds_differences = true;
    assert_eq!(
        warnings(&run_for(30, &mut world, &mut operator)),
        [Warning::MemberCorrupted]
    );
    assert_eq!(steps(&operator, DISRUPTIONS), "");
    operator.finds_differences = false;
    settle(&mut world, &mut operator);
    assert_eq!(steps(&operator, &["Remove"]), "Remove db-2");
}

#[test]
fn a_full_disk_is_named_and_nobody_is_told_to_delete_the_only_copy() {
    let (mut world, mut operator) = running(1, true, false);
    stop(&mut world, "db-1", Complaint::DiskFull);
    let decision = run_for(10, &mut world, &mut operator);
    assert_eq!(warnings(&decision), [Warning::QuorumLost, Warning::DiskFull]);
    assert!(
        decision
            .warnings
            .iter()
            .all(|(_, message)| message.contains("is full") && !message.contains("delete"))
    );
    assert_eq!(steps(&operator, DISRUPTIONS), "");
}

#[test]
fn members_on_claims_of_roots_are_replaced_once_each_behind_a_temporary_one() {
    for size in 1..=5 {
        let (mut world, mut operator) = running(size, true, false);
        world.backdate();
        settle(&mut world, &mut operator);
        let made = steps(&operator, &["CreatePod"]);
        assert!(made.starts_with(&format!("CreatePod db-{}", size + 1)), "{made}");
        assert_eq!((made.split(", ").count(), world.rafts.len()), (size + 1, 1));
    }
}

#[test]
fn where_only_root_can_write_the_members_stay_and_come_back_as_root() {
    for size in [1, 3, 5] {
        let (mut world, mut operator) = running(size, true, false);
        world.backdate();
        world.spec.has_closed_storage = true;
        assert_eq!(
            warnings(&run_for(30, &mut world, &mut operator)),
            [Warning::VolumeNotWritable]
        );
        world.pods.retain(|_, pod| pod.made_as.is_temporary);
        run_for(10, &mut world, &mut operator);
        assert_eq!(
            (world.up(0).len(), steps(&operator, &["Remove", "Delete"]).as_str()),
            (size, "")
        );
        world.spec.has_closed_storage = false;
        settle(&mut world, &mut operator);
    }
}
