//! The decision function against a model, under random failures, edits and crashes.

mod budget;
mod data_stories;
mod job_stories;
mod operator;
mod stories;
mod world;

use std::panic::{AssertUnwindSafe, catch_unwind};

use self::{
    operator::Operator,
    world::{UNPULLABLE, World},
};
use super::{
    Decision, Life, Remembered, Step, Warning,
    facts::{Budget, Process},
};
use crate::{etcd::Alarm, fixtures::version};

const PASSES_WITH_FAULTS: usize = 120;
const PASSES_TO_CONVERGE: usize = 1500;

/// One fault, or one edit.
fn disturb(world: &mut World, operator: &mut Operator) {
    let names: Vec<String> = world.pods.keys().chain(world.claims.keys()).cloned().collect();
    let name = world.rng.choice(names).unwrap_or_default();
    let kind = world.rng.u8(..30);
    operator.log.push(format!("! fault {kind} at {name}"));
    match (kind, world.pods.get_mut(&name)) {
        (0..=2, Some(pod)) => pod.life = Life::Leaving,
        (3, Some(pod)) if pod.life == Life::Live => (pod.life, pod.etcd) = (Life::Ended, Process::Stopped),
        (4, Some(pod)) if pod.is_serving => {
            (pod.etcd, pod.is_serving) = (Process::Stopped, false);
            pod.life = if pod.is_legacy { Life::Ended } else { pod.life };
        }
        (5, Some(pod)) => pod.is_cut_off = !pod.is_cut_off,
        (6, Some(pod)) => pod.is_hidden = !pod.is_hidden,
        (7, _) => world
            .claims
            .get_mut(&name)
            .into_iter()
            .for_each(|claim| claim.is_leaving = true),
        (8, pod) => {
            pod.into_iter().for_each(|pod| pod.life = Life::Leaving);
            world
                .claims
                .get_mut(&name)
                .into_iter()
                .for_each(|claim| claim.is_leaving = true);
        }
        (9, _) => world.pods.values_mut().for_each(|pod| pod.life = Life::Leaving),
        (10, _) => world
            .backups
            .first_mut()
            .into_iter()
            .for_each(|(_, is_whole)| *is_whole = false),
        (11 | 12, _) => world.spec.size = world.rng.usize(1..=5),
        (13, _) => {
            world.spec.version = version(
                world
                    .rng
                    .choice(["v3.5.33", "v3.5.34", "v3.6.17", "v3.7.4", UNPULLABLE])
                    .unwrap(),
            );
        }
        (14, _) => world.spec.template += 1,
        (15, _) => world.spec.is_persistent = !world.spec.is_persistent,
        (16, _) => world.tick(360),
        (17, _) => {
            let culprit = world.disk(&name).map(|data| (data.raft, Alarm::NoSpace(data.id)));
            culprit
                .into_iter()
                .for_each(|(raft, alarm)| world.rafts[raft].alarms.push(alarm));
        }
        (18, _) => world.spec.has_bad_storage = !world.spec.has_bad_storage,
        (19, _) => {
            world.is_returning = true;
            world.pods.values_mut().for_each(|pod| pod.life = Life::Leaving);
        }
        (20, _) => world
            .pods
            .values_mut()
            .for_each(|pod| pod.lacks_safeguards = !pod.made_as.is_temporary),
        (21, _) => world.spec.restores_need_approval = !world.spec.restores_need_approval,
        (22, _) => world.backdate(),
        (23 | 24, _) => {
            let discards = world.rng.u8(..4) == 0;
            world.ask_for_restore(discards);
        }
        (25, _) => world.request = None,
        (26, _) => (world.spec.claim_size, world.spec.expands) = (world.spec.claim_size + 1, world.rng.bool()),
        (27, _) => drop(world.evict(&name)),
        _ => operator.remembered = Remembered::default(),
    }
    world.replicate();
}

/// Runs until nothing more will happen, and returns the last decision.
fn converge(world: &mut World, operator: &mut Operator) -> Decision {
    let mut stalled = 0;
    for _ in 0..PASSES_TO_CONVERGE {
        let decision = operator.pass(world);
        let awaited = decision
            .warnings
            .iter()
            .find(|(warning, _)| *warning == Warning::RestoreNeedsApproval);
        world.approval = awaited
            .and_then(|(_, message)| Some(message.rsplit_once('=')?.1.to_owned()))
            .or(world.approval.take());
        if let Some(request) = &mut world.request {
            request.discards |= decision
                .warnings
                .iter()
                .any(|(_, message)| message.contains("discardData"));
        }
        let lost = decision
            .warnings
            .iter()
            .find(|(warning, _)| *warning == Warning::QuorumLost);
        stalled = if lost.is_some() { stalled + 1 } else { 0 };
        if let Some((_, message)) = lost.filter(|_| stalled > 20) {
            // Someone saves its data, and gives it up.
            let Some(name) = message
                .split(", which may hold")
                .next()
                .filter(|start| *start != message)
            else {
                return decision;
            };
            let name = name.rsplit(' ').next().unwrap();
            operator.log.push(format!("! gave up {name}"));
            assert!(
                (0..world.rafts.len()).all(|raft| !world.could_regain_quorum(raft)),
                "it asks for needless loss"
            );
            world.pods.remove(name);
            world.claims.remove(name);
            stalled = 0;
        }
        if decision.step == Step::Rest
            && world.request.is_none()
            && world.pods.values().all(|pod| pod.life == Life::Live)
        {
            return decision;
        }
        world.tick(if decision.step.is_idle() { 10 } else { 1 });
    }
    panic!("it does not converge");
}

fn assert_as_specified(world: &World, decision: &Decision) {
    let spec = &world.spec;
    let raft = world.disk("db-1").unwrap().raft;
    let wanted: Vec<String> = (1..=spec.size).map(|index| world.names.member(index)).collect();
    assert_eq!(
        (
            world.up(raft).len(),
            world.voters(raft),
            world.rafts[raft].members.len()
        ),
        (spec.size, spec.size, spec.size)
    );
    assert!(
        world.pods.keys().eq(&wanted) && world.bootstraps.keys().eq(&wanted) && world.rafts[raft].alarms.is_empty()
    );
    let claims = world
        .claims
        .iter()
        .filter(|(_, claim)| !claim.is_legacy && !claim.is_leaving)
        .map(|(name, _)| name);
    assert!(claims.eq(wanted.iter().filter(|_| spec.is_persistent)));
    let mut in_use = wanted
        .iter()
        .filter_map(|name| world.claims.get(name).filter(|_| spec.is_persistent));
    assert!(in_use.all(|claim| claim.capacity >= spec.claim_size));
    assert!(world.request.is_none() && world.budget.state() != Budget::Closed);
    let is_held = decision
        .warnings
        .iter()
        .any(|(warning, _)| *warning == Warning::UnsupportedUpgrade);
    for (name, member) in world.up(raft) {
        let pod = &world.pods[&name];
        let made_as = &world.pods[&name].made_as;
        assert_eq!(
            (pod.template, made_as.is_persistent),
            (spec.template, spec.is_persistent)
        );
        assert!(
            pod.is_let_in
                && !pod.is_legacy
                && !pod.lacks_safeguards
                && made_as.is_confined
                && !made_as.restores
                && !made_as.is_temporary
        );
        assert!((is_held || made_as.version == spec.version) && member.peer_urls == [world.names.peer_url(&name)]);
    }
}

/// Returns whether the cluster was ever restored, and whether it ends up lost.
fn history(world: &mut World, operator: &mut Operator) -> (bool, bool) {
    match world.rng.u8(..6) {
        0 => {}
        kind @ (1 | 2) => world.inherit(kind == 2),
        _ => drop(converge(world, operator)),
    }
    operator.is_flaky = true;
    let calm = world.rng.u8(3..40);
    for _ in 0..PASSES_WITH_FAULTS {
        if world.rng.u8(..calm) == 0 {
            disturb(world, operator);
        }
        operator.pass(world);
        world.tick(2);
    }

    (operator.is_flaky, world.spec.has_bad_storage) = (false, false);
    operator.log.push("! the faults stop".to_owned());
    world
        .pods
        .values_mut()
        .for_each(|pod| (pod.is_cut_off, pod.is_hidden) = (false, false));
    if world.spec.version == version(UNPULLABLE) {
        world.spec.version = version("v3.5.34");
    }
    world.replicate();
    let decision = converge(world, operator);
    if decision.step == Step::Rest {
        assert_as_specified(world, &decision);
    } else {
        assert_eq!(
            world.newest_copy(),
            0,
            "it gives up though there is something to restore from"
        );
        assert!((0..world.rafts.len()).all(|raft| !world.could_regain_quorum(raft)));
    }
    (
        operator.log.iter().any(|line| line == "RecordRestore"),
        decision.step != Step::Rest,
    )
}

fn simulate(seeds: std::ops::Range<u64>) {
    let count = seeds.end - seeds.start;
    let mut restored = 0;
    let mut lost = 0;
    let mut failed = Vec::new();
    for seed in seeds {
        let mut rng = fastrand::Rng::with_seed(seed);
        let size = rng.choice([1, 2, 3, 3, 3, 4, 5]).unwrap();
        let mut world = World::new(seed, size, rng.bool(), rng.u8(..4) > 0);
        let mut operator = Operator::default();
        let (was_restored, is_lost) = catch_unwind(AssertUnwindSafe(|| history(&mut world, &mut operator)))
            .unwrap_or_else(|_| {
                let tail = &operator.log[operator.log.len().saturating_sub(45)..];
                eprintln!("seed {seed}, {:?}:", world.spec);
                tail.chunks(5).for_each(|lines| eprintln!("{}", lines.join("; ")));
                for (name, slot) in world.observe().slots {
                    let pod = slot
                        .pod
                        .as_ref()
                        .map(|pod| (pod.life, pod.etcd, pod.gate, pod.is_legacy, pod.version.to_string()));
                    let data = world.disk(&name).map(|data| (data.raft, data.id, data.revision));
                    eprintln!(
                        "{name}: {pod:?} {:?} {:?} {data:?} answers: {}",
                        slot.claim,
                        slot.standing(),
                        slot.report.is_some()
                    );
                }
                failed.push(seed);
                assert!(failed.len() < 4, "seeds {failed:?} fail, and maybe more");
                (false, false)
            });
        (restored, lost) = (restored + u64::from(was_restored), lost + u64::from(is_lost));
    }
    assert!(failed.is_empty(), "seeds {failed:?} fail");
    println!("of {count} histories, {restored} had a restore and {lost} ended with nothing to restore from");
    assert!(
        restored > count / 10 && lost < count / 3,
        "the histories no longer try what they should"
    );
}

#[test]
fn no_step_breaks_quorum_or_loses_data_and_every_history_converges() {
    simulate(0..1_000);
}

/// A test of its own, so that two threads share the work.
#[test]
fn nor_in_as_many_others() {
    simulate(1_000..2_000);
}

#[test]
#[ignore = "slow: many more histories"]
fn nor_in_many_more_histories() {
    simulate(2_000..30_000);
}
