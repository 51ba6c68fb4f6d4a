//! Takes the decided steps in the model, and checks each against what is really so.

use std::sync::LazyLock;

use serde_json::json;

use super::world::{Claim, World};
use crate::{
    Cluster, EtcdClusterStatus,
    children::bootstrap::Standing,
    etcd::{Change, Member},
    fixtures::cluster,
    members::{Decision, Found, Life, Membership, Remembered, Request, Source, Step, decide, facts::Slot},
    record::Record,
    spec::{Goal, Wish, quorum},
};

static CLUSTER: LazyLock<Cluster> = LazyLock::new(|| cluster(json!({})));

#[derive(Default)]
pub(super) struct Operator {
    pub(super) remembered: Remembered,
    /// Whether calls may fail, or succeed without saying so.
    pub(super) is_flaky: bool,
    /// Whether a comparison would find that the members differ.
    pub(super) finds_differences: bool,
    pub(super) log: Vec<String>,
}

impl Operator {
    pub(super) fn pass(&mut self, world: &mut World) -> Decision {
        let facts = world.observe();
        self.remembered.see(&facts);
        let membership = Membership::new(&facts, &self.remembered);
        let decision = decide(&membership);
        if membership.leader.is_some() && membership.healthy_voters() >= quorum(facts.size) {
            world.was_ready = true;
        }
        world.is_returning &= membership.leader.is_none();
        world.record.learn(&CLUSTER, &membership, &EtcdClusterStatus::default());
        if !world.record.answers.is_empty() {
            (world.request, world.record.answers) = Default::default();
        }
        world
            .budget
            .set(membership.keeps_budget_closed(&decision.step), membership.voter_count());
        if let Some(Ok(name)) = membership.to_be_saved() {
            let saved = world.back_up(world.report(name).unwrap().health.revision);
            world.record.restoring.as_mut().unwrap().saved_as = saved.path;
        }
        let wants_backup = membership.awaits_backup() || (world.was_ready && world.rng.u8(..8) == 0);
        if let Some(peer) = membership
            .backup_source(&decision.step)
            .filter(|_| wants_backup && facts.has_store && membership.can_back_up())
        {
            world.back_up(peer.report.unwrap().health.revision);
        }
        let line = describe(&decision.step);
        if self.log.last() != Some(&line) {
            self.log.push(line);
        }
        let luck = if self.is_flaky { world.rng.u8(..10) } else { u8::MAX };
        let has_worked = luck != 0 && self.take_safely(&decision.step, world);
        self.remembered.tried(&decision.step, has_worked && luck != 1, &facts);
        let in_use = (0..world.rafts.len()).filter(|raft| world.is_in_use(*raft));
        assert!(in_use.count() <= 1, "clients meet two clusters");
        decision
    }

    fn take_safely(&mut self, step: &Step, world: &mut World) -> bool {
        if step.is_idle() {
            return true;
        }
        let newest = world.newest_copy();
        let mut wanted = (0..world.rafts.len()).filter(|raft| !world.rafts[*raft].is_given_up);
        let serving = wanted.find(|raft| world.has_lasting_quorum(*raft) && world.is_in_use(*raft));
        let is_unasked = step
            .subject()
            .and_then(|name| world.pods.get(name))
            .is_some_and(|pod| pod.lacks_safeguards);
        let has_worked = self.take(step, world);
        if let Some(raft) = serving.filter(|_| world.was_ready) {
            // Restarting one of two members is an outage, which someone has to have asked for.
            let is_excused = matches!(step, Step::DeletePod(name) if world.claims.contains_key(name))
                && world.voters(raft) <= 2
                && !is_unasked;
            assert!(
                world.has_lasting_quorum(raft) || is_excused,
                "{step:?} broke the quorum"
            );
            assert!(
                !matches!(step, Step::RecordRestore(restoration) if restoration.request.is_none()),
                "a cluster with a quorum is restored"
            );
        }
        assert!(
            world.newest_copy() >= newest || !world.was_ready,
            "{step:?} deleted the last copy of revision {newest}"
        );
        has_worked
    }

    fn take(&mut self, step: &Step, world: &mut World) -> bool {
        match step.clone() {
            Step::Rest | Step::Wait { .. } => {}
            Step::CreateClaim(name) => {
                let unbound_since = world.spec.has_bad_storage.then_some(world.now);
                let is_closed = world.spec.has_closed_storage;
                assert!(
                    world
                        .claims
                        .insert(
                            name,
                            Claim {
                                is_closed,
                                capacity: world.spec.claim_size,
                                requested: world.spec.claim_size,
                                unbound_since,
                                ..Claim::default()
                            }
                        )
                        .is_none()
                );
            }
            Step::GrowClaim(name) => {
                let claim = world.claims.get_mut(&name).unwrap();
                if world.spec.expands {
                    claim.requested = world.spec.claim_size;
                } else {
                    claim.refused = Some(world.spec.claim_size);
                }
            }
            Step::CloseBudget => world.budget.set(true, 0),
            Step::CreatePod(pod) => world.add_pod(pod),
            Step::WriteBootstrap(name, bootstrap) => {
                if bootstrap.standing == Standing::Voter && world.observe().slot(&name).request().is_some() {
                    world.switch_to(&name);
                }
                let since = world.bootstraps.get(&name).map_or(world.now, |(_, since)| *since);
                world.bootstraps.insert(name, (bootstrap, since));
            }
            Step::Nudge(name) => world.pods.get_mut(&name).unwrap().is_nudged = true,
            Step::OpenGate(name) => world.pods.get_mut(&name).unwrap().is_let_in = true,
            Step::DeletePod(name) => world.pods.get_mut(&name).unwrap().life = Life::Leaving,
            Step::DeleteClaim(name) => world.claims.get_mut(&name).unwrap().is_leaving = true,
            Step::DeleteBootstrap(name) => drop(world.bootstraps.remove(&name).unwrap()),
            Step::Tell { via, change, .. } => return world.change(world.disk(&via).unwrap().raft, change),
            Step::FindSource(search) => {
                let usable = search
                    .candidates
                    .into_iter()
                    .find(|source| world.read(source).is_some());
                if usable.is_none() && search.purpose.request.is_some() {
                    world.request = None;
                    return true;
                }
                let stored = usable
                    .as_ref()
                    .filter(|source| source.member().is_some() && world.spec.has_store && world.rng.bool());
                let found = stored.map(|source| world.back_up(source.revision)).or(usable);
                let found = found.map(|source| Found {
                    last_write: world.read(&source),
                    source,
                    purpose: search.purpose,
                });
                self.remembered.found = Some((world.now, found.ok_or_else(String::new)));
            }
            Step::CompareData => self.remembered.compared = Some((world.now, !self.finds_differences)),
            Step::ListBackups(_) => self.remembered.listed = Some((world.now, Ok(world.namesakes.clone()))),
            Step::StartOver => {
                assert_eq!(world.newest_copy(), 0, "it starts over beside data");
                (world.record, world.was_ready, world.is_returning) = (Record::default(), false, false);
                world.rafts.iter_mut().for_each(|raft| raft.has_served = false);
            }
            Step::RecordRestore(restoration) => {
                let is_approved = world.approval.as_ref() == Some(&restoration.id) || restoration.request.is_some();
                assert!(
                    is_approved || !world.spec.restores_need_approval || !world.was_ready,
                    "nobody has approved"
                );
                world.record.restoring = Some(restoration);
            }
            Step::SendSnapshot { to, source } => match world.read(&source) {
                Some(revision) => {
                    assert!(
                        revision >= world.newest_copy() || world.observe().slot(&to).request().is_some(),
                        "revision {revision} is restored though there is a newer one"
                    );
                    self.remembered.delivered_to = world.observe().slot(&to).live_pod().unwrap().listener();
                    world.pods.get_mut(&to).unwrap().snapshot = Some(revision);
                }
                None => self.remembered.found = None,
            },
        }
        true
    }
}

impl World {
    pub(super) fn back_up(&mut self, revision: i64) -> Source {
        self.serial += 1;
        let source = Source {
            revision,
            ..Source::named(format!("db_{}", self.serial), self.now)
        };
        self.backups.insert(0, (source.clone(), true));
        self.backups.truncate(3);
        self.was_ready = true;
        source
    }

    /// Asks for a restore in place, to the oldest backup.
    pub(super) fn ask_for_restore(&mut self, discards: bool) {
        self.serial += 1;
        self.request = self.backups.last().map(|(backup, _)| Request {
            id: self.serial.to_string(),
            wish: Wish {
                key: Some(backup.path.clone()),
                goal: Goal::Snapshot,
                shelf: None,
            },
            discards,
            is_carried_out: false,
        });
    }

    /// The member that has been filled for a request takes over.
    fn switch_to(&mut self, name: &str) {
        let is_saved = !self.record.restoring.as_ref().unwrap().saved_as.is_empty();
        let has_data = self.observe().slots.values().any(Slot::has_data);
        assert!(
            is_saved || !has_data || self.request.as_ref().unwrap().discards,
            "the present data is not saved"
        );
        let own = self.disk(name).unwrap().raft;
        for (id, raft) in self.rafts.iter_mut().enumerate() {
            raft.is_given_up = id != own;
        }
    }

    fn read(&self, source: &Source) -> Option<i64> {
        match source.member() {
            Some(name) => self.report(name).map(|report| report.health.revision),
            None if self.namesakes.iter().any(|it| it.path == source.path) => Some(source.revision),
            None => self
                .backups
                .iter()
                .find(|(backup, is_whole)| backup.path == source.path && *is_whole)
                .map(|(backup, _)| backup.revision),
        }
    }

    /// Whether clients can have written to it.
    fn is_in_use(&self, raft: usize) -> bool {
        self.up(raft).iter().any(|(name, _)| self.pods[name].is_let_in)
    }

    /// The highest revision that a backup holds, or a voter's disk that is not on its way out.
    pub(super) fn newest_copy(&self) -> i64 {
        let counts = |name: &&String| {
            let pod = self.pods.get(*name);
            let claim = self.claims.get(*name);
            let is_restoring = self
                .bootstraps
                .get(*name)
                .is_some_and(|(bootstrap, _)| bootstrap.standing == Standing::Restoring);
            let lasts = claim.is_some_and(|claim| !claim.is_leaving && !claim.is_legacy)
                && pod.is_none_or(|pod| pod.made_as.is_persistent);
            !is_restoring && (lasts || pod.is_some_and(|pod| pod.life == Life::Live))
        };
        let disks = self
            .pods
            .keys()
            .chain(self.claims.keys())
            .filter(counts)
            .filter_map(|name| self.disk(name));
        let voting = disks.filter(|data| {
            self.rafts[data.raft]
                .members
                .iter()
                .any(|member| member.id == data.id && !member.is_learner)
        });
        let backups = self
            .backups
            .iter()
            .filter(|(_, is_whole)| *is_whole)
            .map(|(backup, _)| backup.revision);
        voting.map(|data| data.revision).chain(backups).max().unwrap_or(0)
    }

    /// Unlike etcd, it does not refuse a change that would break the quorum.
    fn change(&mut self, id: usize, change: Change) -> bool {
        let up = self.up(id);
        let raft = &mut self.rafts[id];
        match change {
            Change::AddLearner(url) => {
                assert!(
                    raft.members
                        .iter()
                        .all(|member| !member.is_learner && member.peer_urls[0] != url)
                );
                self.serial += 1;
                raft.members.push(Member {
                    id: self.serial,
                    name: String::new(),
                    peer_urls: vec![url],
                    is_learner: true,
                });
            }
            Change::Promote(id) if up.iter().all(|(_, member)| member.id != id) => return false,
            Change::Promote(id) => {
                raft.members
                    .iter_mut()
                    .filter(|member| member.id == id)
                    .for_each(|member| member.is_learner = false);
            }
            Change::Remove(id) => raft.members.retain(|member| member.id != id),
            Change::SetPeerUrl(id, url) => {
                raft.members
                    .iter_mut()
                    .find(|member| member.id == id)
                    .unwrap()
                    .peer_urls = vec![url];
            }
            Change::MoveLeader(id) => raft.leader = Some(id),
            Change::Disarm(alarm) => raft.alarms.retain(|other| *other != alarm),
            Change::Defragment => {}
        }
        // A change is committed by the members that were up when it was proposed.
        raft.index += 1;
        let members = raft.members.clone();
        let index = raft.index;
        for (name, _) in up {
            let data = self.disk_mut(&name).unwrap().as_mut().unwrap();
            (data.members, data.index) = (members.clone(), index);
        }
        true
    }
}

/// Such as `DeletePod db-1` or `Promote db-2`.
fn describe(step: &Step) -> String {
    let text = match step {
        Step::Wait { why, .. } => return format!("({why})"),
        Step::Tell { change, .. } => format!("{change:?}"),
        step => format!("{step:?}"),
    };
    format!(
        "{} {}",
        text.split(['(', ' ']).next().unwrap(),
        step.subject().unwrap_or_default()
    )
    .trim()
    .to_owned()
}
