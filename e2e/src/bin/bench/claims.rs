//! Claims on the example's pool, each timed from its creation until a watch shows it Ready.

use std::{
    collections::HashMap,
    time::{Duration, Instant},
};

use e2e::example_file;
use futures::{
    StreamExt, TryStreamExt,
    stream::{self, BoxStream},
};
use kube::{
    Api, Resource, ResourceExt,
    api::{ListParams, Patch, PatchParams, PostParams},
    runtime::{WatchStreamExt, watcher},
};
use sandbox_pools::{Sandbox, SandboxClaim};
use serde_json::{Value, json};
use testkit::{Cluster, PATIENCE, documents};
use tokio::time::{sleep, timeout};

pub(crate) const NAMESPACE: &str = "agents";
/// How many creates of a burst are in flight.
const AT_ONCE: usize = 50;

struct Claims {
    api: Api<SandboxClaim>,
    model: SandboxClaim,
}

type Events = BoxStream<'static, watcher::Result<watcher::Event<SandboxClaim>>>;

/// With `pause` from one's readiness to the next. The times are sorted.
pub(crate) async fn one_by_one(cluster: &Cluster, prefix: &str, count: usize, pause: Duration) -> Vec<Duration> {
    let (claims, mut events) = Claims::watch(cluster).await;
    let mut times = Vec::new();
    for number in 0..count {
        let (name, started) = claims.create(format!("{prefix}-{number}")).await;
        while next_ready(&mut events).await != name {}
        times.push(started.elapsed());
        sleep(pause).await;
    }
    times.sort();
    times
}

/// As fast as they can be created. The times are sorted.
pub(crate) async fn burst(cluster: &Cluster, count: usize) -> Vec<Duration> {
    let (claims, mut events) = Claims::watch(cluster).await;
    // Opens the connections, whose handshakes would be timed too.
    let connect = async |_| drop(claims.api.get_opt("none").await);
    stream::iter(0..AT_ONCE).for_each_concurrent(None, connect).await;
    let creates = stream::iter(0..count).map(|number| claims.create(format!("burst-{number}")));
    let answers = async {
        let mut ready = HashMap::new();
        while ready.len() < count {
            let name = next_ready(&mut events).await;
            if name.starts_with("burst-") {
                ready.entry(name).or_insert_with(Instant::now);
            }
        }
        ready
    };
    let (started, ready) = tokio::join!(creates.buffer_unordered(AT_ONCE).collect::<Vec<_>>(), answers);
    let mut times: Vec<_> = started.iter().map(|(name, started)| ready[name] - *started).collect();
    times.sort();
    times
}

impl Claims {
    async fn watch(cluster: &Cluster) -> (Self, Events) {
        let api = Api::<SandboxClaim>::namespaced(cluster.client(), NAMESPACE);
        // Unlike a plain watch, it goes on when the API server has ended one that fell behind for a moment.
        let mut events = watcher(api.clone(), watcher::Config::default()).boxed();
        while !matches!(events.try_next().await.unwrap(), Some(watcher::Event::InitDone)) {}
        let model = documents(&example_file("sandbox-pools", "claim.yaml")).remove(0);
        let _ = timeout(Duration::from_secs(1), next_ready(&mut events)).await;
        (
            Self {
                api,
                model: serde_json::from_value(model).unwrap(),
            },
            events,
        )
    }

    async fn create(&self, name: String) -> (String, Instant) {
        let mut claim = self.model.clone();
        claim.metadata.name = Some(name.clone());
        let started = Instant::now();
        self.api.create(&PostParams::default(), &claim).await.unwrap();
        (name, started)
    }
}

async fn next_ready(events: &mut Events) -> String {
    loop {
        let event = timeout(PATIENCE, events.try_next()).await.unwrap().unwrap().unwrap();
        if let watcher::Event::Apply(claim) = event
            && claim.is_ready()
        {
            assert_ne!(claim.sandbox_name(), claim.metadata.name.as_deref(), "a cold start");
            return claim.name_any();
        }
    }
}

/// Waits until the pool with this key has `size` members that are Ready.
pub(crate) async fn until_full(cluster: &Cluster, key: &str, size: usize) {
    let (namespace, name) = key.split_once('/').unwrap();
    let pools = cluster.collection("SandboxWarmPool", Some(namespace)).await;
    let is_full =
        |pool: Option<&kube::api::DynamicObject>| pool.is_some_and(|it| it.data["status"]["readyReplicas"] == size);
    let full = kube::runtime::wait::await_condition(pools, name, is_full);
    timeout(Duration::from_mins(40), full).await.unwrap().unwrap();
}

/// Answers each new claim with the controller's four writes before Ready, and decides nothing.
pub(crate) async fn bare_client(client: kube::Client) {
    let claims = Api::<SandboxClaim>::namespaced(client.clone(), NAMESPACE);
    let sandboxes = Api::<Sandbox>::namespaced(client.clone(), NAMESPACE);
    let pods = Api::<k8s_openapi::api::core::v1::Pod>::namespaced(client, NAMESPACE);
    let members = sandboxes.list(&ListParams::default()).await.unwrap().items;
    let events = watcher(claims.clone(), watcher::Config::default()).applied_objects();
    let new = events
        .map(Result::unwrap)
        .filter(|claim| std::future::ready(claim.annotations().is_empty()));
    let params = PatchParams::default();
    let answer = async |(claim, member): (SandboxClaim, Sandbox)| {
        let name = claim.name_any();
        let sandbox = member.name_any();
        let status = member.status.unwrap();
        let labels = json!({"agents.x-k8s.io/warm-pool-sandbox": null, "agents.x-k8s.io/claim-uid": claim.uid()});
        let metadata =
            json!({"labels": labels, "annotations": {"cluster-autoscaler.kubernetes.io/safe-to-evict": null}});
        let transfer = Patch::Merge(json!({
            "metadata": {"labels": labels, "ownerReferences": [claim.controller_owner_ref(&())]},
            "spec": {"podTemplate": {"metadata": metadata}},
        }));
        let annotate = Patch::Merge(json!({"metadata": {"annotations": {"agents.x-k8s.io/sandbox-name": sandbox}}}));
        tokio::try_join!(
            sandboxes.patch(&sandbox, &params, &transfer),
            claims.patch(&name, &params, &annotate)
        )
        .unwrap();
        let relabel = Patch::<Value>::Merge(json!({"metadata": metadata}));
        let ready = status
            .conditions
            .iter()
            .find(|condition| condition.type_ == "Ready")
            .unwrap();
        let ready = Patch::Merge(json!({"status": {
            "conditions": [ready], "sandbox": {"name": sandbox, "podIPs": status.pod_ips},
        }}));
        tokio::try_join!(
            pods.patch(&sandbox, &params, &relabel),
            claims.patch_status(&name, &params, &ready)
        )
        .unwrap();
    };
    new.zip(stream::iter(members))
        .for_each_concurrent(AT_ONCE, answer)
        .await;
}
