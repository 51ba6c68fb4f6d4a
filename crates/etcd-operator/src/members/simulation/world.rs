//! A model of Kubernetes and etcd, as far as the decisions can tell them apart from the real ones.

use std::collections::BTreeMap;

use jiff::{Timestamp, ToSpan};

use super::budget::Guard;
use crate::{
    Names, Version,
    children::{MemberPod, bootstrap::Bootstrap},
    etcd::{Alarm, Health, Member, Report},
    fixtures::{now, version},
    members::{
        Source,
        facts::{ClaimFacts, Complaint, Facts, Gate, Life, PodFacts, Process, Request, Restore, Size, Slot, Start},
    },
    record::Record,
    spec::{DEFAULT_QUOTA, quorum},
};

pub(super) const UNPULLABLE: &str = "v3.5.99";

pub(super) struct World {
    pub(super) rng: fastrand::Rng,
    pub(super) now: Timestamp,
    pub(super) names: Names,
    pub(super) spec: Spec,
    pub(super) was_ready: bool,
    pub(super) record: Record,
    /// Whether the resource has been deleted and created again, with no leader since.
    pub(super) is_returning: bool,
    pub(super) approval: Option<String>,
    pub(super) lack: Option<String>,
    pub(super) request: Option<Request>,
    pub(super) budget: Guard,
    /// What other clusters of this name have stored, newest first.
    pub(super) namesakes: Vec<Source>,
    /// Newest first, each with whether it can be read back.
    pub(super) backups: Vec<(Source, bool)>,
    pub(super) pods: BTreeMap<String, Pod>,
    pub(super) claims: BTreeMap<String, Claim>,
    pub(super) bootstraps: BTreeMap<String, (Bootstrap, Timestamp)>,
    /// Every cluster that was ever founded or restored. Its place here is its id.
    pub(super) rafts: Vec<Raft>,
    pub(super) serial: u64,
}

#[derive(Clone, Debug)]
#[expect(clippy::struct_excessive_bools, reason = "they vary independently")]
pub(super) struct Spec {
    pub(super) size: usize,
    pub(super) version: Version,
    pub(super) is_persistent: bool,
    pub(super) has_store: bool,
    pub(super) template: u32,
    /// Whether a claim that is made now would never get a volume.
    pub(super) has_bad_storage: bool,
    /// Whether a claim that is made now would be closed to all but root.
    pub(super) has_closed_storage: bool,
    pub(super) restores_need_approval: bool,
    pub(super) start: Option<Start>,
    pub(super) claim_size: u32,
    /// Whether the storage class lets a claim grow.
    pub(super) expands: bool,
}

#[derive(Clone, Debug)]
#[expect(clippy::struct_excessive_bools, reason = "they vary independently")]
pub(super) struct Pod {
    pub(super) uid: u64,
    pub(super) made_as: MemberPod,
    pub(super) template: u32,
    pub(super) life: Life,
    pub(super) etcd: Process,
    pub(super) disk: Option<Data>,
    pub(super) snapshot: Option<i64>,
    pub(super) booted_at: Timestamp,
    pub(super) has_address: bool,
    pub(super) is_legacy: bool,
    /// An earlier release of the operator has made it.
    pub(super) lacks_safeguards: bool,
    /// What keeps etcd from starting.
    pub(super) complaint: Option<Complaint>,
    pub(super) is_let_in: bool,
    pub(super) is_nudged: bool,
    /// etcd serves no client until it has once been part of a quorum since it started.
    pub(super) is_serving: bool,
    pub(super) is_cut_off: bool,
    /// Only the operator cannot reach it.
    pub(super) is_hidden: bool,
}

#[derive(Clone, Debug, Default)]
#[expect(clippy::struct_excessive_bools, reason = "they vary independently")]
pub(super) struct Claim {
    pub(super) is_leaving: bool,
    pub(super) is_legacy: bool,
    pub(super) is_roots: bool,
    /// Only root can write to it.
    pub(super) is_closed: bool,
    pub(super) unbound_since: Option<Timestamp>,
    pub(super) capacity: u32,
    pub(super) requested: u32,
    pub(super) refused: Option<u32>,
    pub(super) disk: Option<Data>,
}

#[derive(Clone, Debug)]
pub(super) struct Data {
    pub(super) raft: usize,
    pub(super) id: u64,
    pub(super) revision: i64,
    pub(super) index: u64,
    pub(super) members: Vec<Member>,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Raft {
    pub(super) members: Vec<Member>,
    pub(super) leader: Option<u64>,
    pub(super) revision: i64,
    pub(super) index: u64,
    pub(super) alarms: Vec<Alarm>,
    pub(super) series: (u32, u32),
    /// Whether clients may remember its revisions.
    pub(super) has_served: bool,
    /// Whether someone has asked for other data in its place.
    pub(super) is_given_up: bool,
}

impl World {
    pub(super) fn new(seed: u64, size: usize, is_persistent: bool, has_store: bool) -> Self {
        Self {
            rng: fastrand::Rng::with_seed(seed),
            now: now(),
            names: Names::new("shop", "db", "cluster.local"),
            spec: Spec {
                size,
                version: version("v3.5.33"),
                is_persistent,
                has_store,
                template: 0,
                has_bad_storage: false,
                has_closed_storage: false,
                restores_need_approval: false,
                start: None,
                claim_size: 0,
                expands: true,
            },
            was_ready: false,
            record: Record::default(),
            is_returning: false,
            approval: None,
            lack: None,
            request: None,
            budget: Guard::default(),
            namesakes: Vec::new(),
            backups: Vec::new(),
            pods: BTreeMap::new(),
            claims: BTreeMap::new(),
            bootstraps: BTreeMap::new(),
            rafts: Vec::new(),
            serial: 0,
        }
    }

    /// Fills the world with a running cluster as upstream leaves it.
    pub(super) fn inherit(&mut self, has_random_names: bool) {
        let mut raft = Raft {
            series: self.spec.version.series(),
            ..Raft::default()
        };
        for index in 1..=self.spec.size {
            let name = if has_random_names {
                format!("db-x{index}")
            } else {
                self.names.member(index)
            };
            let version = self.spec.version.clone();
            let is_persistent = self.spec.is_persistent;
            self.add_pod(MemberPod {
                name: name.clone(),
                version,
                is_persistent,
                is_temporary: false,
                is_gated: false,
                is_confined: false,
                user: None,
                restores: false,
                revision_bump: 0,
            });
            self.claims.extend(is_persistent.then(|| {
                (
                    name.clone(),
                    Claim {
                        is_legacy: true,
                        is_roots: true,
                        ..Claim::default()
                    },
                )
            }));
            let pod = self.pods.get_mut(&name).unwrap();
            (pod.is_legacy, pod.has_address, pod.etcd) = (true, true, Process::Running);
            let id = pod.uid;
            let url = format!("https://10-0-0-{}.shop.pod.cluster.local:2380", pod.uid);
            raft.members.push(Member {
                id,
                name: name.clone(),
                peer_urls: vec![url],
                is_learner: false,
            });
            *self.disk_mut(&name).unwrap() = Some(Data {
                raft: 0,
                id,
                revision: 0,
                index: 0,
                members: Vec::new(),
            });
        }
        self.rafts.push(raft);
        (self.was_ready, self.record.is_on_empty_dir) = (true, !self.spec.is_persistent);
        self.replicate();
    }

    /// Makes the members look as the first release has left them.
    pub(super) fn backdate(&mut self) {
        for (name, pod) in self.pods.iter_mut().filter(|(_, pod)| pod.has_address) {
            (pod.lacks_safeguards, pod.made_as.is_confined) = (true, false);
            self.claims
                .get_mut(name)
                .into_iter()
                .for_each(|claim| (claim.is_roots, claim.is_closed) = (true, true));
        }
    }

    pub(super) fn add_pod(&mut self, made_as: MemberPod) {
        self.serial += 1;
        let pod = Pod {
            uid: self.serial,
            template: self.spec.template,
            life: Life::Live,
            etcd: Process::Unstarted,
            disk: None,
            snapshot: None,
            booted_at: self.now,
            has_address: false,
            is_legacy: false,
            lacks_safeguards: false,
            complaint: None,
            is_let_in: !made_as.is_gated,
            is_nudged: false,
            is_serving: false,
            is_cut_off: false,
            is_hidden: false,
            made_as,
        };
        assert!(
            self.pods.insert(pod.made_as.name.clone(), pod).is_none(),
            "the Pod exists"
        );
    }

    pub(super) fn disk(&self, name: &str) -> Option<&Data> {
        match self.pods.get(name) {
            Some(pod) if !pod.made_as.is_persistent => pod.disk.as_ref(),
            _ => self.claims.get(name)?.disk.as_ref(),
        }
    }

    pub(super) fn disk_mut(&mut self, name: &str) -> Option<&mut Option<Data>> {
        match self.pods.get_mut(name) {
            Some(pod) if !pod.made_as.is_persistent => Some(&mut pod.disk),
            _ => Some(&mut self.claims.get_mut(name)?.disk),
        }
    }

    /// The members of a cluster that run and are connected, with their Pods' names.
    pub(super) fn up(&self, raft: usize) -> Vec<(String, Member)> {
        let running = self
            .pods
            .iter()
            .filter(|(_, pod)| matches!(pod.etcd, Process::Running | Process::Ready) && !pod.is_cut_off);
        let member = |(name, _): (&String, &Pod)| {
            let data = self.disk(name).filter(|data| data.raft == raft)?;
            Some((
                name.clone(),
                self.rafts[raft]
                    .members
                    .iter()
                    .find(|member| member.id == data.id)?
                    .clone(),
            ))
        };
        running.filter_map(member).collect()
    }

    pub(super) fn voters(&self, raft: usize) -> usize {
        self.rafts[raft]
            .members
            .iter()
            .filter(|member| !member.is_learner)
            .count()
    }

    /// Whether it has a quorum that is not about to be stopped.
    pub(super) fn has_lasting_quorum(&self, raft: usize) -> bool {
        let up = self
            .up(raft)
            .into_iter()
            .filter(|(name, member)| !member.is_learner && self.pods[name].life == Life::Live);
        up.count() >= quorum(self.voters(raft))
    }

    /// Whether enough voters still have their data, in a Pod that runs or on a claim.
    pub(super) fn could_regain_quorum(&self, raft: usize) -> bool {
        let has_data = |member: &&Member| {
            let is_kept = self
                .pods
                .get(&member.name)
                .is_some_and(|pod| pod.life == Life::Live && pod.etcd != Process::Unpullable)
                || self
                    .claims
                    .get(&member.name)
                    .is_some_and(|claim| !claim.is_leaving && !claim.is_legacy);
            is_kept && !member.is_learner && self.disk(&member.name).is_some_and(|data| data.id == member.id)
        };
        self.rafts[raft].members.iter().filter(has_data).count() >= quorum(self.voters(raft))
    }

    /// Lets a moment pass, in which each Pod may get a little further.
    pub(super) fn tick(&mut self, seconds: i64) {
        self.now += seconds.seconds();
        if self.rng.u8(..3) == 0 {
            self.recount();
            self.claims
                .values_mut()
                .for_each(|claim| claim.capacity = claim.requested);
        }
        for name in self.pods.keys().cloned().collect::<Vec<_>>() {
            if self.rng.u8(..3) > 0 {
                self.advance(&name);
            }
        }
        self.claims
            .retain(|name, claim| !claim.is_leaving || self.pods.get(name).is_some_and(|pod| pod.has_address));
        self.replicate();
    }

    fn advance(&mut self, name: &str) {
        let pod = self.pods[name].clone();
        let is_mountable = |claim: &Claim| !claim.is_leaving && claim.unbound_since.is_none();
        let has_volume = !pod.made_as.is_persistent || self.claims.get(name).is_some_and(is_mountable);
        let etcd = match pod.etcd {
            _ if pod.life == Life::Leaving => return drop(self.pods.remove(name)),
            _ if !pod.has_address => {
                return self.pods.get_mut(name).unwrap().has_address = has_volume && pod.life == Life::Live;
            }
            Process::Running | Process::Ready if self.is_listed(name) => pod.etcd,
            Process::Running | Process::Ready => Process::Stopped,
            _ if pod.life != Life::Live || pod.is_legacy || pod.complaint.is_some() => pod.etcd,
            _ if pod.made_as.version == version(UNPULLABLE) => Process::Unpullable,
            _ if !self.bootstraps.contains_key(name) || (pod.made_as.restores && pod.snapshot.is_none()) => pod.etcd,
            _ if pod.made_as.is_confined && pod.made_as.is_persistent && self.claims[name].is_closed => {
                self.pods.get_mut(name).unwrap().complaint = Some(Complaint::NotPermitted);
                Process::Stopped
            }
            _ if self.start(name, &pod) => Process::Running,
            _ => Process::Stopped,
        };
        let pod = self.pods.get_mut(name).unwrap();
        pod.is_serving &= pod.etcd == etcd;
        pod.etcd = etcd;
        if pod.is_legacy && etcd == Process::Stopped && pod.life == Life::Live {
            pod.life = Life::Ended;
        }
    }

    fn is_listed(&self, name: &str) -> bool {
        self.disk(name)
            .is_some_and(|data| self.rafts[data.raft].members.iter().any(|member| member.id == data.id))
    }

    /// Whether etcd comes up.
    fn start(&mut self, name: &str, pod: &Pod) -> bool {
        let bootstrap = self.bootstraps[name].0.clone();
        let series = pod.made_as.version.series();
        let fits = |raft: &Raft| series == raft.series || series == (raft.series.0, raft.series.1 + 1);
        let awaits = |raft: &Raft| {
            raft.members
                .iter()
                .any(|it| it.name.is_empty() && it.peer_urls[0] == bootstrap.peer_url)
        };
        let restored = pod.snapshot.filter(|_| pod.etcd != Process::Stopped);
        if let Some(data) = self.disk(name).filter(|_| restored.is_none()) {
            return self.is_listed(name) && fits(&self.rafts[data.raft]);
        }
        let (raft, id) = if bootstrap.founds || restored.is_some() {
            assert!(
                restored.is_some() || !self.was_ready,
                "an empty cluster was founded in place of one that was ready"
            );
            self.serial += 1;
            let members = vec![Member {
                id: self.serial,
                name: name.to_owned(),
                peer_urls: vec![bootstrap.peer_url],
                is_learner: false,
            }];
            let revision = restored.map_or(0, |revision| revision + pod.made_as.revision_bump);
            let served = self.rafts.iter().filter(|raft| raft.has_served);
            assert!(
                served.map(|raft| raft.revision).all(|highest| highest < revision),
                "the revision has gone back"
            );
            self.rafts.push(Raft {
                members,
                revision,
                series,
                ..Raft::default()
            });
            (self.rafts.len() - 1, self.serial)
        } else {
            let Some(raft) = self
                .rafts
                .iter()
                .rposition(|raft| raft.leader.is_some() && fits(raft) && awaits(raft))
            else {
                return false;
            };
            let members = &mut self.rafts[raft].members;
            let agrees = members.len() == bootstrap.members.split(',').count()
                && members
                    .iter()
                    .all(|member| bootstrap.members.contains(&member.peer_urls[0]));
            let is_ours =
                |member: &&mut Member| agrees && member.name.is_empty() && member.peer_urls[0] == bootstrap.peer_url;
            let Some(member) = members.iter_mut().find(is_ours) else {
                return false;
            };
            name.clone_into(&mut member.name);
            (raft, member.id)
        };
        let Raft {
            revision,
            index,
            members,
            ..
        } = self.rafts[raft].clone();
        self.disk_mut(name)
            .map(|disk| {
                *disk = Some(Data {
                    raft,
                    id,
                    revision,
                    index,
                    members,
                });
            })
            .is_some()
    }

    /// Elects, takes a write if clients can get in, and copies the log to whoever is up.
    pub(super) fn replicate(&mut self) {
        self.pods
            .values_mut()
            .filter(|pod| pod.etcd == Process::Ready)
            .for_each(|pod| pod.etcd = Process::Running);
        for id in 0..self.rafts.len() {
            let up = self.up(id);
            let voters: Vec<u64> = up
                .iter()
                .filter(|(_, member)| !member.is_learner)
                .map(|(_, member)| member.id)
                .collect();
            if voters.len() < quorum(self.voters(id)) {
                self.rafts[id].leader = None;
                continue;
            }
            let is_open = up
                .iter()
                .any(|(name, member)| !member.is_learner && self.pods[name].is_let_in);
            let raft = &mut self.rafts[id];
            raft.leader = raft
                .leader
                .filter(|leader| voters.contains(leader))
                .or(self.rng.choice(voters));
            (raft.revision, raft.index) = (raft.revision + i64::from(is_open), raft.index + 1);
            raft.has_served |= is_open && self.was_ready;
            if up.len() == raft.members.len() {
                raft.series = up
                    .iter()
                    .map(|(name, _)| self.pods[name].made_as.version.series())
                    .min()
                    .unwrap();
            }
            let Raft {
                revision,
                index,
                members,
                ..
            } = raft.clone();
            for (name, member) in up {
                *self.disk_mut(&name).unwrap() = Some(Data {
                    raft: id,
                    id: member.id,
                    revision,
                    index,
                    members: members.clone(),
                });
                let pod = self.pods.get_mut(&name).unwrap();
                (pod.etcd, pod.is_serving) = (Process::Ready, true);
            }
        }
    }

    pub(super) fn observe(&self) -> Facts {
        let names = self.pods.keys().chain(self.claims.keys()).chain(self.bootstraps.keys());
        Facts {
            now: self.now,
            names: self.names.clone(),
            size: self.spec.size,
            version: self.spec.version.clone(),
            is_persistent: self.spec.is_persistent,
            has_store: self.spec.has_store,
            was_on_empty_dir: self.record.is_on_empty_dir,
            is_frozen: false,
            start: self.spec.start.clone(),
            has_authentication: false,
            budget: self.budget.state(),
            request: self.request.clone().map(|request| Request {
                is_carried_out: self.record.restored.as_ref().is_some_and(|it| it.is_for(&request.id)),
                ..request
            }),
            is_new: !self.was_ready,
            may_start_over: self.is_returning && self.backups.is_empty(),
            was_ready: self.was_ready || self.record.restoring.is_some() || self.record.restored.is_some(),
            has_authority: true,
            lack: self.lack.clone(),
            backups: self.backups.iter().map(|(source, _)| source.clone()).collect(),
            earlier_mark: self.is_returning.then(|| "0a".to_owned()),
            highest_revision: self.record.highest_revision,
            restoring: self.record.restoring.clone(),
            restore_seed: self
                .record
                .restored
                .as_ref()
                .map(|restored| restored.id.clone())
                .unwrap_or_default(),
            restores_need_approval: self.spec.restores_need_approval,
            approval: self.approval.clone(),
            new_token: self.now.to_string(),
            slots: names
                .collect::<std::collections::BTreeSet<_>>()
                .into_iter()
                .map(|name| (name.clone(), self.slot(name)))
                .collect(),
        }
    }

    fn slot(&self, name: &str) -> Slot {
        let pod_facts = |pod: &Pod| PodFacts {
            uid: pod.uid.to_string(),
            life: pod.life,
            address: pod.has_address.then(|| format!("10.0.0.{}", pod.uid)),
            version: pod.made_as.version.clone(),
            quota: DEFAULT_QUOTA,
            etcd: pod.etcd,
            gate: match (pod.made_as.is_gated, pod.is_let_in) {
                (false, _) => Gate::None,
                (true, false) => Gate::Closed,
                (true, true) => Gate::Open,
            },
            restore: pod.made_as.restores.then_some(if pod.snapshot.is_some() {
                Restore::Busy
            } else {
                Restore::Listening(pod.booted_at)
            }),
            is_legacy: pod.is_legacy,
            is_persistent: pod.made_as.is_persistent,
            is_temporary: pod.made_as.is_temporary,
            is_confined: pod.made_as.is_confined,
            complaint: pod.complaint,
            revision_bump: pod.made_as.restores.then_some(pod.made_as.revision_bump),
            lacks_safeguards: pod.is_legacy || pod.lacks_safeguards,
            has_drifted: pod.is_legacy
                || pod.lacks_safeguards
                || pod.made_as.restores
                || pod.template != self.spec.template,
            is_nudged: pod.is_nudged,
            needs_repair: pod.life == Life::Ended || pod.etcd == Process::Stopped,
        };
        Slot {
            pod: self.pods.get(name).map(pod_facts),
            claim: self.claims.get(name).map(|claim| ClaimFacts {
                is_leaving: claim.is_leaving,
                is_legacy: claim.is_legacy,
                unbound_since: claim.unbound_since,
                lacks_class: false,
                is_unfit: self.is_small(claim) && claim.refused == Some(self.spec.claim_size),
                size: match claim {
                    _ if !self.is_small(claim) || claim.refused == Some(self.spec.claim_size) => Size::Enough,
                    _ if claim.requested < self.spec.claim_size => Size::TooSmall,
                    _ => Size::Growing,
                },
                is_roots: claim.is_roots,
                has_drifted: claim.unbound_since.is_some() != self.spec.has_bad_storage
                    || claim.is_closed != self.spec.has_closed_storage,
            }),
            bootstrap: self.bootstraps.get(name).map(|(bootstrap, _)| bootstrap.clone()),
            bootstrapped_at: self.bootstraps.get(name).map(|(_, since)| *since),
            report: self.report(name),
            taken_by: None,
        }
    }

    fn is_small(&self, claim: &Claim) -> bool {
        let is_kept = self.spec.is_persistent && !claim.is_roots && claim.unbound_since.is_none();
        is_kept && claim.capacity < self.spec.claim_size
    }

    pub(super) fn report(&self, name: &str) -> Option<Report> {
        let pod = self
            .pods
            .get(name)
            .filter(|pod| pod.life == Life::Live && pod.is_serving && !pod.is_cut_off && !pod.is_hidden)?;
        let data = self
            .disk(name)
            .filter(|_| matches!(pod.etcd, Process::Running | Process::Ready))?;
        let raft = &self.rafts[data.raft];
        let is_learner = data
            .members
            .iter()
            .any(|member| member.id == data.id && member.is_learner);
        let health = Health {
            member_id: data.id,
            cluster_id: data.raft as u64,
            leader: raft.leader.filter(|_| pod.etcd == Process::Ready).unwrap_or(0),
            applied_index: data.index,
            revision: data.revision,
            is_learner,
            ..Health::default()
        };
        let alarms = (health.leader == data.id).then(|| raft.alarms.clone());
        Some(Report {
            health,
            members: (!is_learner).then(|| data.members.clone()),
            alarms,
            authentication: None,
        })
    }
}
