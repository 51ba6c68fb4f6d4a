//! The jobs that someone asks for: larger claims, a drain during a roll, and a restore in place.

use super::{
    Operator, World,
    stories::{DISRUPTIONS, run_for, running, settle, steps, warnings},
};
use crate::members::{Life, Step, Warning};

/// A cluster with a backup, and a request to go back to it.
fn asked_back(size: usize, is_persistent: bool) -> (World, Operator) {
    let (mut world, operator) = running(size, is_persistent, true);
    let backup = world.back_up(world.newest_copy());
    world.backups = vec![(backup, true)];
    world.ask_for_restore(false);
    (world, operator)
}

fn run_until(step: &str, world: &mut World, operator: &mut Operator) {
    for _ in 0..100 {
        operator.pass(world);
        if !steps(operator, &[step]).is_empty() {
            return;
        }
        world.tick(1);
    }
    panic!("no {step} in {:?}", operator.log);
}

#[test]
fn claims_grow_in_place_or_else_their_members_are_replaced_once_each() {
    for size in 1..=5 {
        let (mut world, mut operator) = running(size, true, false);
        world.spec.claim_size += 1;
        settle(&mut world, &mut operator);
        assert_eq!(steps(&operator, DISRUPTIONS), "");

        (world.spec.claim_size, world.spec.expands) = (2, false);
        settle(&mut world, &mut operator);
        let made = steps(&operator, &["CreatePod"]);
        assert!(made.split(", ").count() <= size + 1 && world.rafts.len() == 1, "{made}");
    }
}

#[test]
fn a_drain_during_a_roll_never_costs_the_quorum() {
    let mut evictions = 0;
    for seed in 0..200 {
        let (mut world, mut operator) = running([3, 5][seed % 2], true, false);
        world.rng.seed(seed as u64);
        world.recount();
        world.spec.template += 1;
        (world.spec.claim_size, world.spec.expands) = (u32::from(seed % 4 > 1), false);
        for _ in 0..60 {
            operator.pass(&mut world);
            let name = world.rng.choice(world.pods.keys()).unwrap().clone();
            evictions += usize::from(world.evict(&name));
            assert!(world.has_lasting_quorum(0), "seed {seed}: {:?}", operator.log);
            world.tick(1);
        }
        settle(&mut world, &mut operator);
    }
    assert!(evictions > 200, "only {evictions} evictions were allowed");
}

#[test]
fn a_restore_in_place_touches_no_member_until_its_own_is_healthy_and_the_data_is_saved() {
    for (size, is_persistent) in [(1, true), (3, true), (3, false)] {
        let (mut world, mut operator) = asked_back(size, is_persistent);
        run_until("(waiting for a backup of the present data", &mut world, &mut operator);
        assert_eq!(steps(&operator, DISRUPTIONS), "RecordRestore");
        settle(&mut world, &mut operator);
        let restored = world.record.restored.as_ref().unwrap();
        assert!(restored.is_acknowledged && !restored.saved_as.is_empty());
        assert_eq!((world.disk("db-1").unwrap().raft, world.rafts.len()), (1, 2));
    }
}

#[test]
fn a_request_that_is_withdrawn_leaves_nothing_behind() {
    let (mut world, mut operator) = asked_back(3, true);
    run_until("SendSnapshot", &mut world, &mut operator);
    world.request = None;
    settle(&mut world, &mut operator);
    assert_eq!((&world.record.restoring, &world.record.restored), (&None, &None));
    assert_eq!(world.disk("db-1").unwrap().raft, 0);
}

#[test]
fn data_that_cannot_be_saved_is_replaced_only_once_it_is_given_up() {
    let (mut world, mut operator) = asked_back(3, true);
    world.spec.has_store = false;
    let decision = run_for(10, &mut world, &mut operator);
    assert_eq!(warnings(&decision), [Warning::RestoreFailure]);
    assert!(matches!(decision.step, Step::Wait { .. }) && world.pods.values().all(|pod| pod.life == Life::Live));
    world.request.as_mut().unwrap().discards = true;
    settle(&mut world, &mut operator);
    assert_eq!(world.disk("db-1").unwrap().raft, 1);
}
