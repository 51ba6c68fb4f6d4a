//! The claim decisions against a model of the API server, in which caches lag, writes land late or
//! never, and the controller crashes.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use kube::ResourceExt;
use kube_utils::{Key, meta::uid, owner};
use proptest::prelude::*;
use serde_json::{Value, json};

use super::{
    build::{Stamps, claim_repair, cold_sandbox, transfer},
    decide::{Decision, decide},
    observe::{Attempt, Observed},
    status::written,
};
use crate::{
    Profile, Sandbox, SandboxClaim, WarmQueue,
    fixtures::{NOW, claim, edited, member, parse, pod_of, pool, prepared},
    member::candidate::candidate,
};

const CLAIMS: [&str; 3] = ["c0", "c1", "c2"];

/// Each number picks one of whatever there is.
#[derive(Clone, Copy, Debug)]
enum Happening {
    NewMember,
    /// Creates a claim, in place of any of that name.
    NewClaim(usize),
    DeleteSandbox(usize),
    TouchSandbox(usize),
    Pass(usize),
    Land {
        write: usize,
        answered: bool,
    },
    Lose(usize),
    CatchUp,
    Crash,
}

/// A write on its way. A patch or a delete carries the object that it was decided on.
enum Write {
    Create(Value),
    Patch(Arc<Sandbox>, Value),
    Delete(Arc<Sandbox>),
    PatchClaim(Arc<SandboxClaim>, Value),
}

#[derive(Clone, Default)]
struct Objects {
    sandboxes: BTreeMap<String, Arc<Sandbox>>,
    claims: BTreeMap<String, Arc<SandboxClaim>>,
}

#[derive(Default)]
struct World {
    server: Objects,
    version: u32,
    cache: Objects,
    attempts: BTreeMap<String, Attempt>,
    in_flight: Vec<Write>,
    annotates: bool,
    /// The uids of the claims for which a write may land that the controller has no way to know of.
    may_be_surprised: BTreeSet<String>,
}

fn pick<T>(items: impl ExactSizeIterator<Item = T>, number: usize) -> Option<T> {
    let count = items.len();
    let mut items = items;
    items.nth(number.checked_rem(count)?)
}

impl World {
    fn happen(&mut self, happening: Happening) {
        let sandbox = |world: &Self, number| pick(world.server.sandboxes.values(), number).cloned();
        match happening {
            Happening::NewMember => {
                let name = format!("m{}", self.version);
                self.land(Write::Create(json!(member(&name))), true);
            }
            Happening::NewClaim(number) => {
                let name = CLAIMS[number % CLAIMS.len()];
                let version = self.next_version();
                let metadata = json!({"uid": format!("{name}-{version}"), "resourceVersion": version});
                self.server.claims.insert(
                    name.into(),
                    Arc::new(edited(&claim(name, json!({})), json!({"metadata": metadata}))),
                );
            }
            Happening::DeleteSandbox(number) => sandbox(self, number).into_iter().for_each(|sandbox| {
                if !self.in_flight.is_empty() {
                    self.may_be_surprised
                        .extend(owner::controller_of(&*sandbox).map(|owner| owner.uid.clone()));
                }
                self.land(Write::Delete(sandbox), false);
            }),
            Happening::TouchSandbox(number) => {
                sandbox(self, number)
                    .into_iter()
                    .for_each(|sandbox| self.land(Write::Patch(sandbox, json!({})), false));
            }
            Happening::Pass(number) => self.pass(CLAIMS[number % CLAIMS.len()]),
            Happening::Land { write, answered } => {
                self.take(write)
                    .into_iter()
                    .for_each(|write| self.land(write, answered));
            }
            Happening::Lose(write) => drop(self.take(write)),
            Happening::CatchUp => self.cache = self.server.clone(),
            Happening::Crash => {
                self.cache = self.server.clone();
                let forgotten = std::mem::take(&mut self.attempts).into_keys();
                self.may_be_surprised
                    .extend(forgotten.filter(|_| !self.in_flight.is_empty()));
            }
        }
    }

    fn next_version(&mut self) -> String {
        self.version += 1;
        self.version.to_string()
    }

    fn take(&mut self, number: usize) -> Option<Write> {
        pick(0..self.in_flight.len(), number).map(|place| self.in_flight.remove(place))
    }

    /// As the reconciler's, but it ends without waiting for any answer.
    fn pass(&mut self, name: &str) {
        let Some(claim) = self.cache.claims.get(name).cloned() else {
            return;
        };
        let pool = Arc::new(pool(json!({})));
        let template = Arc::new(prepared(json!({})));
        let cached = self.cache.sandboxes.values();
        let sandboxes = cached
            .clone()
            .filter(|it| owner::controls(&*claim, &***it) || it.name_any() == name)
            .cloned()
            .collect();
        let attempt = self.attempts.get(uid(&*claim)).cloned();
        let mut observed = Observed {
            sandboxes,
            pool: Some(Arc::clone(&pool)),
            template: Some(Arc::clone(&template)),
            attempt,
            ..Observed::new(Arc::clone(&claim))
        };
        for name in observed.doubts() {
            let live = self.server.sandboxes.get(&name).cloned();
            observed.pods.extend(live.as_deref().map(pod_of));
            observed.confirm(&name, live);
        }
        let queue = WarmQueue::default();
        let pool_key = Key::of(&*pool);
        cached
            .filter_map(|it| candidate(it, Some(&pod_of(it)), &pool, None).unwrap())
            .for_each(|it| queue.add(&pool_key, it));
        let offer = queue
            .take(&pool_key)
            .map(|next| Arc::clone(&self.cache.sandboxes[next.key.name()]));

        self.in_flight.extend(observed.extras().cloned().map(Write::Delete));
        let stamps = Stamps {
            enabled: self.annotates,
            first_seen: NOW,
            is_ready: false,
            has_been_ready: false,
            trace: None,
            now: NOW,
        };
        let annotations = |sandbox: &Sandbox| claim_repair(&claim, Some(sandbox), &stamps).unwrap_or(json!({}));
        let attempt = match (decide(&observed, &[]).unwrap(), offer) {
            (Decision::Keep { sandbox, .. }, _) => {
                let mut patch = annotations(&sandbox);
                patch["status"] = json!(written(&claim, Some(&sandbox), None, NOW));
                self.in_flight.push(Write::PatchClaim(Arc::clone(&claim), patch));
                return;
            }
            (Decision::Resume { member, metadata }, _) | (Decision::Choose { metadata }, Some(member)) => {
                self.in_flight.push(Write::Patch(
                    Arc::clone(&member),
                    transfer(&claim, &member, &member, &metadata.unwrap(), None),
                ));
                self.in_flight
                    .push(Write::PatchClaim(Arc::clone(&claim), annotations(&member)));
                Attempt::on(&member)
            }
            (Decision::Choose { .. } | Decision::StartCold, _) => {
                self.in_flight.push(Write::Create(
                    cold_sandbox(&observed, Profile::V1_0).unwrap().manifest(&*claim),
                ));
                Attempt::Create
            }
            (Decision::Blocked | Decision::WaitForSandbox, _) => return,
            (other, _) => panic!("nothing is restored or resized here: {other:?}"),
        };
        self.attempts.insert(uid(&*claim).into(), attempt);
    }

    /// An answer puts the result into the cache at once.
    fn land(&mut self, write: Write, answered: bool) {
        let stamp = json!({"metadata": {"resourceVersion": self.next_version()}});
        let is_current = |sandbox: &Arc<Sandbox>| self.server.sandboxes.get(&sandbox.name_any()) == Some(sandbox);
        let (name, after) = match write {
            Write::Create(new)
                if !self
                    .server
                    .sandboxes
                    .contains_key(new["metadata"]["name"].as_str().unwrap()) =>
            {
                let new: Sandbox = edited(&parse(new), stamp);
                (new.name_any(), Some(new))
            }
            Write::Patch(before, patch) if is_current(&before) => {
                let after = edited(&edited(&*before, patch), stamp);
                let was_claimed = owner::controller_key::<SandboxClaim>(&*before).is_some();
                assert!(
                    !was_claimed || before.owner_references() == after.owner_references(),
                    "a Sandbox changed hands"
                );
                (before.name_any(), Some(after))
            }
            Write::Delete(before) if is_current(&before) => (before.name_any(), None),
            Write::PatchClaim(before, patch) if self.server.claims.get(&before.name_any()) == Some(&before) => {
                let reports = patch.get("status").is_some();
                let after = Arc::new(edited(&edited(&*before, patch), stamp));
                if answered && reports {
                    self.attempts.remove(uid(&*after));
                }
                self.cache
                    .claims
                    .extend(answered.then(|| (after.name_any(), Arc::clone(&after))));
                self.server.claims.insert(after.name_any(), after);
                return;
            }
            _ => return,
        };
        let after = after.map(Arc::new);
        for objects in [&mut self.server]
            .into_iter()
            .chain(answered.then_some(&mut self.cache))
        {
            objects.sandboxes.remove(&name);
            objects
                .sandboxes
                .extend(after.clone().map(|after| (name.clone(), after)));
        }
    }

    fn owned_by(&self, claim: &SandboxClaim) -> Vec<String> {
        self.server
            .sandboxes
            .values()
            .filter(|it| owner::controls(claim, &***it))
            .map(|it| it.name_any())
            .collect()
    }

    /// Lets everything land, collects garbage, and runs passes without faults.
    fn settle(&mut self) {
        for name in CLAIMS.into_iter().cycle().take(4 * CLAIMS.len()).chain([""]) {
            std::mem::take(&mut self.in_flight)
                .into_iter()
                .for_each(|write| self.land(write, true));
            let Objects { sandboxes, claims } = &mut self.server;
            sandboxes.retain(|_, it| {
                owner::controller_key::<SandboxClaim>(&**it)
                    .is_none_or(|key| owner::controls(&*claims[key.name()], &**it))
            });
            self.happen(Happening::CatchUp);
            self.pass(name);
        }
    }
}

fn happening() -> impl Strategy<Value = Happening> {
    let number = || 0..12_usize;
    prop_oneof![
        3 => Just(Happening::NewMember),
        2 => number().prop_map(Happening::NewClaim),
        1 => number().prop_map(Happening::DeleteSandbox),
        2 => number().prop_map(Happening::TouchSandbox),
        12 => number().prop_map(Happening::Pass),
        10 => (number(), any::<bool>()).prop_map(|(write, answered)| Happening::Land { write, answered }),
        1 => number().prop_map(Happening::Lose),
        4 => Just(Happening::CatchUp),
        1 => Just(Happening::Crash),
    ]
}

proptest! {
    #![proptest_config(testkit::seeded(300))]

    #[test]
    fn each_claim_ends_with_one_sandbox_of_its_own(story in prop::collection::vec(happening(), 30..90), annotates: bool) {
        let mut world = World { annotates, ..World::default() };
        for happening in story {
            world.happen(happening);
            for claim in world.server.claims.values() {
                prop_assert!(world.may_be_surprised.contains(uid(&**claim)) || world.owned_by(claim).len() <= 1, "{} has two", claim.name_any());
                let shown = claim.sandbox_name().filter(|name| *name != claim.name_any()).and_then(|name| world.server.sandboxes.get(name));
                prop_assert!(shown.is_none_or(|shown| owner::controls(&**claim, &**shown)), "{} shows another's", claim.name_any());
            }
        }
        world.settle();
        for claim in world.server.claims.values() {
            prop_assert_eq!(world.owned_by(claim), [claim.sandbox_name().unwrap_or_default()]);
        }
    }
}
