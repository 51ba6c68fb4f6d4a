//! The ledger against a model of the API server, in which patches land late, replies are lost, the
//! watch lags, Nodes come and go, pools are edited and leaders fail.

use std::collections::{BTreeMap, VecDeque};

use fastrand::Rng;
use ipnet::IpNet;
use k8s_openapi::api::core::v1::Node;
use kube_utils::meta::name;
use serde_json::{Value, json};

use super::{Ledger, Offer, assignment, uid, void_patches};
use crate::{
    allocator::Pools,
    api::BlockSizes,
    fixtures::{net, node, patched},
    input::cidr::{Family, overlap},
    node::pod_cidrs,
};

const NODES: u8 = 8;
const SERVICES: &str = "10.0.1.0/26";

/// The safeguards that a run can leave out, to show that the simulation would notice.
#[derive(Clone, Copy, PartialEq)]
enum Flaw {
    None,
    PatchesHaveNoVersion,
    TimeoutsFreeTheBlock,
    LeadersVoidNothing,
}

enum Event {
    Changed(Node),
    Deleted(Node),
}

struct World {
    rng: Rng,
    flaw: Flaw,
    revision: u64,
    stored: BTreeMap<String, Node>,
    /// Patches on their way to the API server, by any leader, with their Nodes' names.
    in_flight: Vec<(String, Value)>,
    /// What the leader has yet to hear: the watch in order, and replies in any.
    watch: VecDeque<Event>,
    replies: Vec<Node>,
    /// Every version of a Node that the watch has shown. A pass may work on any of them.
    views: Vec<Node>,
    ledger: Ledger,
    pools: Pools,
}

fn random_pools(rng: &mut Rng) -> Pools {
    let choices: [&[&str]; 4] = [
        &["10.0.0.0/22"],
        &["10.0.2.0/23", "10.0.0.0/23"],
        &["fd00::/62", "10.0.0.0/21"],
        &["10.0.4.0/22"],
    ];
    let sizes = BlockSizes {
        ipv4: Some(rng.u8(24..=25)),
        ipv6: Some(64),
    };
    Pools::new(choices[rng.usize(..choices.len())], sizes).unwrap()
}

fn take_any<T>(rng: &mut Rng, items: &mut Vec<T>) -> Option<T> {
    rng.choice(0..items.len()).map(|index| items.swap_remove(index))
}

impl World {
    fn new(seed: u64, flaw: Flaw) -> Self {
        let mut rng = Rng::with_seed(seed);
        Self {
            pools: random_pools(&mut rng),
            rng,
            flaw,
            revision: 0,
            stored: BTreeMap::new(),
            in_flight: Vec::new(),
            watch: VecDeque::new(),
            replies: Vec::new(),
            views: Vec::new(),
            ledger: Ledger::new([], &[net(SERVICES)]),
        }
    }

    fn step(&mut self) {
        let name = format!("n{}", self.rng.u8(..NODES));
        match self.rng.u8(..100) {
            0..12 => self.create_or_heartbeat(&name),
            12..17 => self.watch.extend(self.stored.remove(&name).map(Event::Deleted)),
            17..45 => self.deliver(),
            45..72 => {
                let age = self.rng.usize(..8);
                self.views
                    .iter()
                    .rev()
                    .nth(age)
                    .cloned()
                    .iter()
                    .for_each(|view| self.pass(view));
            }
            72..86 => self.land(),
            86..94 => take_any(&mut self.rng, &mut self.replies)
                .iter()
                .for_each(|reply| self.ledger.confirm(reply)),
            94..98 => self.pools = random_pools(&mut self.rng),
            _ => self.fail_over(),
        }
    }

    fn create_or_heartbeat(&mut self, name: &str) {
        let fresh = || node(name, &json!({"metadata": {"uid": format!("uid-{}", self.revision)}}));
        let node = self.stored.get(name).cloned().unwrap_or_else(fresh);
        self.store(node);
    }

    fn store(&mut self, mut node: Node) -> Node {
        self.revision += 1;
        node.metadata.resource_version = Some(self.revision.to_string());
        self.stored.insert(name(&node).to_owned(), node.clone());
        self.watch.push_back(Event::Changed(node.clone()));
        node
    }

    /// As the API server does it: the version must match if one is given, and CIDRs are set once.
    fn patch(&mut self, name: &str, patch: &Value) -> Option<Node> {
        let node = self.stored.get(name)?;
        let version = patch["metadata"]["resourceVersion"].as_str();
        let conflicts = version.is_some() && version != node.metadata.resource_version.as_deref();
        if conflicts || (patch.get("spec").is_some() && !pod_cidrs(node).is_empty()) {
            return None;
        }
        Some(self.store(patched(node, patch)))
    }

    fn land(&mut self) {
        let Some((name, patch)) = take_any(&mut self.rng, &mut self.in_flight) else {
            return;
        };
        let reply = self.patch(&name, &patch);
        self.replies.extend(reply.filter(|_| self.rng.bool()));
    }

    fn deliver(&mut self) {
        match self.watch.pop_front() {
            Some(Event::Changed(node)) => {
                self.ledger.observe(&node);
                self.views.push(node);
            }
            Some(Event::Deleted(node)) => _ = self.ledger.forget(&node),
            None => {}
        }
    }

    fn pass(&mut self, view: &Node) {
        let (Offer::New(blocks) | Offer::Again(blocks)) = self.ledger.offer(view, &self.pools) else {
            return;
        };
        assert!(self.pools.could_give(&blocks));
        let mut patch = assignment(view, &blocks);
        match self.flaw {
            Flaw::PatchesHaveNoVersion => patch["metadata"] = json!({}),
            Flaw::TimeoutsFreeTheBlock => _ = self.ledger.settle(uid(view), super::Claim::Nothing),
            _ => {}
        }
        self.in_flight.push((name(view).to_owned(), patch));
    }

    /// A new leader lists the Nodes. The old one's patches go on landing while it voids them.
    fn fail_over(&mut self) {
        self.watch.clear();
        self.replies.clear();
        self.views = self.stored.values().cloned().collect();
        self.ledger = Ledger::new(&self.views, &[net(SERVICES)]);
        if self.flaw == Flaw::LeadersVoidNothing {
            return;
        }
        for view in self.views.clone() {
            if self.rng.u8(..4) == 0 {
                self.land();
            }
            let reply =
                void_patches(&view, &self.revision.to_string()).and_then(|patch| self.patch(name(&view), &patch));
            reply.iter().for_each(|reply| self.ledger.confirm(reply));
        }
    }

    fn held(&self) -> Vec<IpNet> {
        self.stored
            .values()
            .flat_map(pod_cidrs)
            .map(|text| net(&text))
            .collect()
    }

    fn has_overlap(&self) -> bool {
        let ranges = [self.held(), vec![net(SERVICES)]].concat();
        ranges
            .iter()
            .enumerate()
            .any(|(index, a)| ranges[..index].iter().any(|b| overlap(*a, *b)))
    }

    /// Runs for a while, and says whether two ranges ever overlapped.
    fn churn(&mut self) -> bool {
        (0..600).any(|_| {
            self.step();
            self.has_overlap()
        })
    }

    fn drain(&mut self) {
        while !self.in_flight.is_empty() {
            self.land();
        }
        while !self.watch.is_empty() {
            self.deliver();
        }
    }
}

#[test]
fn no_two_nodes_ever_overlap_and_in_the_end_all_are_served_with_nothing_leaked() {
    for seed in 0..200 {
        let mut world = World::new(seed, Flaw::None);
        assert!(!world.churn(), "seed {seed}");

        world.pools = Pools::new(&["10.0.0.0/19"], BlockSizes::default()).unwrap();
        world
            .stored
            .clone()
            .keys()
            .for_each(|name| world.create_or_heartbeat(name));
        world.drain();
        world.stored.clone().values().for_each(|node| world.pass(node));
        world.drain();
        assert!(
            world.stored.values().all(|node| !pod_cidrs(node).is_empty()) && !world.has_overlap(),
            "seed {seed}"
        );

        let fresh = Ledger::new(world.stored.values(), &[net(SERVICES)]);
        let every_address = Pools::new(
            &["10.0.0.0/8", "fd00::/8"],
            BlockSizes {
                ipv4: Some(32),
                ipv6: Some(128),
            },
        )
        .unwrap();
        let free = |ledger: &Ledger| Family::BOTH.map(|family| ledger.free_blocks(&every_address, family));
        assert_eq!(
            (free(&world.ledger), world.ledger.accounts.len()),
            (free(&fresh), world.stored.len()),
            "seed {seed}"
        );
    }
}

#[test]
fn without_any_one_safeguard_they_do_overlap() {
    for flaw in [
        Flaw::PatchesHaveNoVersion,
        Flaw::TimeoutsFreeTheBlock,
        Flaw::LeadersVoidNothing,
    ] {
        assert!(
            (0..200).any(|seed| World::new(seed, flaw).churn()),
            "flaw {}",
            flaw as u8
        );
    }
}
