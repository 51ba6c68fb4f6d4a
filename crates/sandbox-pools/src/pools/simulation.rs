//! Pools under seeded streams of claims, one second at a time.

use std::{collections::VecDeque, f64::consts::PI, sync::Arc, time::Duration};

use kube::ResourceExt;
use serde_json::{Value, json};

use super::{
    build,
    decide::decide,
    observe::{Observed, Remembered},
    roll::Roll,
    sizing::{Demand, Sizer},
};
use crate::{
    Options, Profile, Sandbox,
    fixtures::{at, condition, edited, parse, pool, prepared},
};

const DAY: u32 = 24 * 60 * 60;
/// Members take this many seconds to start, give or take a fifth.
const START: u32 = 20;

/// How many claims come in a second in which `rate` are expected.
fn arrivals(rate: f64, random: &mut fastrand::Rng) -> usize {
    let mut time = 0.0;
    let gaps = std::iter::repeat_with(|| -random.f64().ln());
    gaps.take_while(|gap| {
        time += gap;
        time < rate
    })
    .count()
}

/// A sine wave from 0.2 claims a second at night to 10 at noon. About every ten minutes the rate doubles for 3 s.
fn day(seed: u64) -> Vec<usize> {
    let mut random = fastrand::Rng::with_seed(seed);
    let mut burst_ends = 0;
    let claims = |second: u32| {
        if random.u32(..600) == 0 {
            burst_ends = second + 3;
        }
        let rate = 0.2 + 9.8 * (PI * f64::from(second) / f64::from(DAY)).sin().powi(2);
        arrivals(if second < burst_ends { 2.0 * rate } else { rate }, &mut random)
    };
    (0..DAY).map(claims).collect()
}

#[derive(Debug, Default)]
struct Outcome {
    warm: usize,
    cold: usize,
    /// The seconds that Ready members have waited, together.
    idle: usize,
}

impl Outcome {
    fn is_warm_enough(&self) -> bool {
        self.cold * 99 <= self.warm
    }
}

/// Serves `claims` from a pool whose `size` is told the second and its claims. Only a Ready member counts as warm.
fn serve(claims: &[usize], mut size: impl FnMut(u32, usize) -> usize) -> Outcome {
    let mut random = fastrand::Rng::with_seed(1);
    let mut outcome = Outcome::default();
    let mut ready = size(0, 0);
    // How many turn Ready in each of the coming seconds.
    let mut starting = VecDeque::from([0; 2 * START as usize]);
    for (second, &claims) in (0..).zip(claims) {
        ready += starting.pop_front().unwrap();
        starting.push_back(0);
        let warm = claims.min(ready);
        ready -= warm;
        outcome.warm += warm;
        outcome.cold += claims - warm;
        let size = size(second, claims);
        let members = ready + starting.iter().sum::<usize>();
        for _ in members..size {
            starting[random.u32(START * 4 / 5..=START * 6 / 5) as usize - 1] += 1;
        }
        for _ in size..members {
            *starting.iter_mut().rfind(|count| **count > 0).unwrap_or(&mut ready) -= 1;
        }
        outcome.idle += ready;
    }
    outcome
}

#[test]
fn a_pool_that_sizes_itself_is_as_warm_as_a_fixed_one_at_half_the_idle_time() {
    let spec = parse(json!({"maxReplicas": 1000}));
    for seed in 0..3 {
        let claims = day(seed);
        let mut sizer = Sizer::new(0);
        let mut changed = 0;
        let own = serve(&claims, |second, claims| {
            let demand = Demand {
                claims: vec![at(second.into()); claims],
                waiters: 0,
                start_time: Some(Duration::from_secs(START.into())),
                replenish_delay: Duration::ZERO,
            };
            let before = sizer.size;
            sizer.update(&spec, demand, at(second.into()));
            assert!(sizer.size >= before || second >= changed + 300, "it flaps at {second}");
            if sizer.size != before {
                changed = second;
            }
            sizer.size
        });
        let fixed = |size: usize| serve(&claims, |_, _| size);
        let smallest = (0..512)
            .collect::<Vec<_>>()
            .partition_point(|size| !fixed(*size).is_warm_enough());
        let fixed = fixed(smallest);
        println!("seed {seed}: {own:?} against {smallest} members with {fixed:?}");
        assert!(own.is_warm_enough() && fixed.is_warm_enough() && own.idle * 2 <= fixed.idle);
    }
}

fn image(member: &Sandbox) -> Value {
    member.spec.blueprint.pod_template.spec.to_value()["containers"][0]["image"].take()
}

/// What a roll has come to.
struct Rolled {
    cold: usize,
    is_stalled: bool,
    members: Vec<Arc<Sandbox>>,
}

/// Rolls a pool of 30, whose members start in 5 s, to the image `new` while claims come at `rate`.
fn roll(new: &str, rate: f64, seed: u64) -> Rolled {
    let pool = Arc::new(pool(
        json!({"replicas": 30, "sextet": {"rollingUpdate": {"maxSurge": 4}}}),
    ));
    let running = |image: &str| json!({"podTemplate": {"spec": {"containers": [{"name": "main", "image": image}]}}});
    let [before, after] = ["old", new].map(|image| Arc::new(prepared(running(image))));
    let mut options = Options::default().pools;
    options.readiness_grace = Duration::from_mins(1);
    let mut random = fastrand::Rng::with_seed(seed);
    let mut remembered = Remembered::default();
    let mut rolled = Rolled {
        cold: 0,
        is_stalled: false,
        members: Vec::new(),
    };
    let members = &mut rolled.members;
    let mut created = 0;
    for second in 0..180 {
        for member in members.iter_mut() {
            if member.creation_timestamp().unwrap().0 == at(second - 5) && image(member) != "broken" {
                let status =
                    json!({"status": {"conditions": [condition("Ready", "True", "DependenciesReady", second)]}});
                *member = Arc::new(edited(&**member, status));
            }
        }
        for _ in 0..arrivals(if second < 10 { 0.0 } else { rate }, &mut random) {
            let is_unproven = remembered.roll.as_ref().is_some_and(|roll| !roll.is_proven);
            let is_offered = |member: &Arc<Sandbox>| member.is_ready() && (!is_unproven || image(member) == "old");
            match members.iter().position(is_offered) {
                Some(oldest) => drop(members.remove(oldest)),
                None => rolled.cold += 1,
            }
        }
        let template = if second < 20 { &before } else { &after };
        // A delete wakes the pool again.
        for _ in 0..2 {
            let observed = Observed::of(Arc::clone(&pool), Arc::clone(template), members.clone());
            remembered.roll = Roll::follow(remembered.roll.as_ref(), &observed, at(second));
            let decision = decide(&observed, &remembered, &options, at(second));
            rolled.is_stalled = decision.is_roll_stalled;
            members.retain(|member| !decision.delete.contains(member));
            let ready = members.iter().filter(|member| member.is_ready()).count();
            assert!(ready >= observed.counts().ready.min(30), "below the floor at {second}");
            for number in 0..decision.copy + decision.create {
                let mut member = build::member(&pool, template, true, None);
                if number < decision.copy {
                    member = build::copy(member, remembered.roll.as_ref().unwrap().pattern().unwrap());
                }
                created += 1;
                build::name(&mut member, &format!("m{created}"), Profile::V1_0);
                members.push(Arc::new(edited(
                    &member,
                    json!({"metadata": {"creationTimestamp": at(second)}}),
                )));
            }
            assert!(members.len() <= 34, "past the surge at {second}");
        }
    }
    rolled
}

#[test]
fn through_a_roll_no_claim_starts_cold() {
    for (seed, rate) in [(0, 0.0), (1, 1.0), (2, 3.0), (3, 3.0)] {
        let rolled = roll("new", rate, seed);
        assert_eq!((rolled.cold, rolled.is_stalled, rolled.members.len()), (0, false, 30));
        assert!(rolled.members.iter().all(|member| image(member) == "new"));
    }
}

#[test]
fn a_broken_template_stops_the_roll_and_the_old_one_goes_on_serving() {
    for (seed, rate) in [(0, 0.0), (1, 3.0)] {
        let rolled = roll("broken", rate, seed);
        let old = rolled.members.iter().filter(|member| image(member) == "old").count();
        assert_eq!((rolled.cold, rolled.is_stalled, old), (0, true, 30));
    }
}
