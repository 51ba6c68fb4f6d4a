//! Stands in for the members: one answers once its ConfigMap would have let it start.

use std::{collections::BTreeMap, fmt, sync::Arc, time::Duration};

use aws_lc_rs::digest::{SHA256, digest};
use bytes::Bytes;
use etcd_operator::etcd::{
    Alarm, Authentication, Batch, Call, Change, Contents, Dialer, Etcd, EtcdError, Event, Health, Member, Snapshot,
    Target, Watch,
};
use futures::{StreamExt, stream};
use k8s_openapi::api::core::v1::ConfigMap;
use parking_lot::{Mutex, MutexGuard};
use testkit::checks::TestClock;

#[derive(Clone)]
pub(crate) struct FakeEtcd {
    client: kube::Client,
    clock: TestClock,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
pub(crate) struct State {
    /// By cluster token. The first member leads.
    clusters: BTreeMap<String, Vec<Member>>,
    last_id: u64,
    pub(crate) alarms: Vec<Alarm>,
    pub(crate) extra_sectors: usize,
    /// What a snapshot starts with.
    pub(crate) text: String,
    pub(crate) truncates_snapshots: bool,
    /// This many of the next snapshots never end.
    pub(crate) stalls: usize,
    pub(crate) is_leaderless: bool,
    /// Each is one revision, after the 42 that it starts with.
    pub(crate) writes: i64,
    pub(crate) compacted_at: i64,
    pub(crate) authentication: Option<u64>,
    /// Each watch, and each snapshot that stalls, holds a clone until its caller lets go.
    pub(crate) open_streams: Arc<()>,
}

struct Connection {
    etcd: FakeEtcd,
    token: String,
    id: u64,
}

impl FakeEtcd {
    pub(crate) fn new(client: kube::Client, clock: TestClock) -> Self {
        Self {
            client,
            clock,
            state: Arc::default(),
        }
    }

    pub(crate) fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock()
    }
}

impl State {
    pub(crate) fn revision(&self) -> i64 {
        42 + self.writes
    }

    pub(crate) fn snapshot(&self) -> Vec<u8> {
        let mut body = [7; 512].repeat(1 + self.extra_sectors);
        body[..self.text.len()].copy_from_slice(self.text.as_bytes());
        [&body, digest(&SHA256, &body).as_ref()].concat()
    }

    fn add(&mut self, token: &str, url: String, is_learner: bool) {
        self.last_id += 1;
        let mut member = Member::default();
        // With the top bit set, as half of etcd's ids have it.
        (member.id, member.peer_urls, member.is_learner) = (u64::MAX - self.last_id, vec![url], is_learner);
        self.clusters.entry(token.to_owned()).or_default().push(member);
    }
}

impl fmt::Debug for FakeEtcd {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("FakeEtcd")
    }
}

impl Dialer for FakeEtcd {
    fn dial<'a>(&'a self, target: &'a Target) -> Call<'a, Box<dyn Etcd>> {
        Box::pin(async {
            let name = target.pod.name();
            let down = || EtcdError::Unreachable("connection refused".to_owned());
            let maps = kube::Api::<ConfigMap>::namespaced(self.client.clone(), target.pod.namespace().unwrap());
            let Ok(map) = maps.get(&format!("{name}-bootstrap")).await else {
                // It is about to join, and the operator gives DNS this long to learn of it.
                self.clock.advance(Duration::from_secs(2));
                return Err(down());
            };
            let env = map.data.unwrap();
            let token = &env["ETCD_INITIAL_CLUSTER_TOKEN"];
            let url = &env["ETCD_INITIAL_ADVERTISE_PEER_URLS"];
            let mut state = self.state();
            if env["ETCD_INITIAL_CLUSTER_STATE"] == "new" && !state.clusters.contains_key(token) {
                state.add(token, url.clone(), false);
            }
            let members = state.clusters.get_mut(token).ok_or_else(down)?;
            let member = members
                .iter_mut()
                .find(|member| member.peer_urls[0] == *url)
                .ok_or_else(down)?;
            name.clone_into(&mut member.name);
            Ok(Box::new(Connection {
                etcd: self.clone(),
                token: token.clone(),
                id: member.id,
            }) as Box<dyn Etcd>)
        })
    }
}

impl Etcd for Connection {
    fn health(&self) -> Call<'_, Health> {
        let state = self.etcd.state();
        let mut health = Health::default();
        let members = &state.clusters[&self.token];
        let leader = if state.is_leaderless { 0 } else { members[0].id };
        (health.member_id, health.leader, health.revision) = (self.id, leader, state.revision());
        (health.version, health.db_size, health.in_use_size) = ("3.5.33".to_owned(), 8192, 4096);
        health.is_learner = members.iter().any(|member| member.id == self.id && member.is_learner);
        answer(health)
    }

    fn members(&self) -> Call<'_, Vec<Member>> {
        answer(self.etcd.state().clusters[&self.token].clone())
    }

    fn alarms(&self) -> Call<'_, Vec<Alarm>> {
        answer(self.etcd.state().alarms.clone())
    }

    fn change(&self, change: Change) -> Call<'_, ()> {
        let mut state = self.etcd.state();
        let members = state.clusters.get_mut(&self.token).unwrap();
        match change {
            Change::AddLearner(url) => state.add(&self.token, url, true),
            Change::Promote(id) => members
                .iter_mut()
                .for_each(|member| member.is_learner &= member.id != id),
            Change::Remove(id) => members.retain(|member| member.id != id),
            Change::MoveLeader(id) => members.sort_by_key(|member| member.id != id),
            other => panic!("no test here calls for {other:?}"),
        }
        answer(())
    }

    fn authentication(&self) -> Call<'_, Authentication> {
        answer(
            self.etcd
                .state()
                .authentication
                .map_or(Authentication::Off, Authentication::On),
        )
    }

    fn contents(&self, _: i64) -> Call<'_, Contents> {
        answer(Contents::default())
    }

    fn watch(&self, revision: i64) -> Call<'_, Watch> {
        let next = |(etcd, from): (FakeEtcd, i64)| async move {
            while etcd.state().revision() < from {
                tokio::time::sleep(Duration::from_millis(50)).await;
            }
            let mut event = Event::default();
            // Large enough to be stored without waiting for more.
            (event.kv.mod_revision, event.kv.value) = (from, vec![7; 1 << 20]);
            let mut batch = Batch::default();
            (batch.events, batch.is_compacted) = (vec![event], from < etcd.state().compacted_at);
            Some((Ok(batch), (etcd, from + 1)))
        };
        let open = Arc::clone(&self.etcd.state().open_streams);
        let batches = stream::unfold((self.etcd.clone(), revision), next);
        answer(batches.inspect(move |_| _ = Arc::strong_count(&open)).boxed())
    }

    fn snapshot(&self) -> Call<'_, Snapshot> {
        let mut state = self.etcd.state();
        if state.stalls > 0 {
            state.stalls -= 1;
            let open = Arc::clone(&state.open_streams);
            return answer(stream::pending().inspect(move |_| _ = Arc::strong_count(&open)).boxed());
        }
        let mut bytes = state.snapshot();
        bytes.truncate(bytes.len() - usize::from(state.truncates_snapshots));
        let pieces: Vec<_> = bytes
            .chunks(32 * 1024)
            .map(|piece| Ok(Bytes::copy_from_slice(piece)))
            .collect();
        answer(stream::iter(pieces).boxed())
    }
}

fn answer<T: Send + 'static>(value: T) -> Call<'static, T> {
    Box::pin(async { Ok(value) })
}
