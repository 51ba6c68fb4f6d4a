use std::time::{Duration, Instant};

use e2e::{controller, example_file, print_table};
use futures::{StreamExt, TryStreamExt};
use kube::{
    Api, Resource, ResourceExt,
    api::{ListParams, Patch, PatchParams, PostParams, WatchEvent, WatchParams},
    runtime::{WatchStreamExt, watcher},
};
use sandbox_pools::{Sandbox, SandboxClaim};
use serde_json::{Value, json};
use testkit::{Account, Chart, Cluster, Kubelet, PATIENCE, Program, Task, documents, eventually_within};
use tokio::time::timeout;

use crate::mebibytes;

pub(crate) const NAMESPACE: &str = "agents";
const SAMPLES: usize = 200;
/// Long enough for the writes that follow one claim to be over before the next.
const PAUSE: Duration = Duration::from_millis(100);
const FILL_PATIENCE: Duration = Duration::from_mins(30);

pub(crate) async fn measure() {
    println!("sandbox-pools: {SAMPLES} claims one after another, from create until a watch shows Ready");
    let cluster = Cluster::private().await;
    let account = Chart::new("sandbox-pools", "system").grant_access(&cluster).await;
    let _kubelet = Kubelet::start(&cluster);
    cluster.apply_yaml(&example_file("sandbox-pools", "pool.yaml")).await;

    fill(&cluster, &account, 2 * SAMPLES).await;
    let bare = {
        let _client = Task::spawn(bare_client(account.client.clone()));
        latencies(&cluster, "bare").await
    };
    // The bare client's claims would keep the controller busy.
    for number in 0..SAMPLES {
        cluster
            .delete("SandboxClaim", &format!("{NAMESPACE}/bare-{number}"))
            .await;
    }
    let mut timed = Vec::new();
    for size in [200, 2_000] {
        fill(&cluster, &account, size).await;
        // The bare client refills nothing, so neither does the controller while it is timed.
        let _program = start(&account, &["--sandbox-warm-pool-replenish-delay=1h"]).await;
        tokio::time::sleep(Duration::from_secs(10)).await;
        timed.push(latencies(&cluster, &format!("of-{size}")).await);
    }
    let peak = fill(&cluster, &account, 5_000 - 3 * SAMPLES).await;

    let [small, large] = [&timed[0], &timed[1]];
    let quantile = |sorted: &[Duration], percent: usize| sorted[(sorted.len() * percent).div_ceil(100) - 1];
    let ratio = |a: Duration, b: Duration| format!("{a:.1?} against {b:.1?}: {:.2} times", a.div_duration_f64(b));
    let rows = [
        [
            "median, against a bare client".to_owned(),
            ratio(quantile(small, 50), quantile(&bare, 50)),
        ],
        [
            "p99, pool of 2,000 against 200".to_owned(),
            ratio(quantile(large, 99), quantile(small, 99)),
        ],
        ["peak resident memory, 5,000 Sandboxes".to_owned(), mebibytes(peak)],
    ];
    print_table(["FIGURE", "VALUE"], &rows);
}

pub(crate) async fn start(account: &Account, flags: &[&str]) -> Program {
    let mut command = controller("sandbox-pools");
    command.args(["--extensions", "--leader-elect=false"]).args(flags);
    Program::start(
        command
            .env("KUBECONFIG", &account.kubeconfig)
            .env("POD_NAMESPACE", "system"),
    )
    .await
}

/// Brings the pool to `size` with a controller of its own, and returns that one's peak memory.
async fn fill(cluster: &Cluster, account: &Account, size: usize) -> u64 {
    let key = format!("{NAMESPACE}/python");
    let pool = cluster
        .patch("SandboxWarmPool", &key, json!({"spec": {"replicas": size}}))
        .await;
    let program = start(account, &[]).await;
    eventually_within(FILL_PATIENCE, "the pool to fill", async || {
        let status = cluster.get("SandboxWarmPool", &key).await?["status"].take();
        (status["readyReplicas"] == size && status["observedGeneration"] == pool["metadata"]["generation"])
            .then_some(())
    })
    .await;
    program.peak_memory()
}

/// Sorted.
async fn latencies(cluster: &Cluster, prefix: &str) -> Vec<Duration> {
    let claims = Api::<SandboxClaim>::namespaced(cluster.client(), NAMESPACE);
    let version = claims
        .list(&ListParams::default().limit(1))
        .await
        .unwrap()
        .metadata
        .resource_version
        .unwrap();
    let mut events = claims.watch(&WatchParams::default(), &version).await.unwrap().boxed();
    let mut claim: SandboxClaim =
        serde_json::from_value(documents(&example_file("sandbox-pools", "claim.yaml")).remove(0)).unwrap();
    let mut latencies = Vec::new();
    tokio::time::sleep(Duration::from_secs(1)).await;
    for number in 0..SAMPLES {
        claim.metadata.name = Some(format!("{prefix}-{number}"));
        let started = Instant::now();
        claims.create(&PostParams::default(), &claim).await.unwrap();
        let served = loop {
            match timeout(PATIENCE, events.try_next()).await.unwrap().unwrap().unwrap() {
                WatchEvent::Modified(seen) if seen.metadata.name == claim.metadata.name && seen.is_ready() => {
                    break seen;
                }
                _ => {}
            }
        };
        latencies.push(started.elapsed());
        assert_ne!(served.sandbox_name(), claim.metadata.name.as_deref(), "a cold start");
        tokio::time::sleep(PAUSE).await;
    }
    latencies.sort();
    latencies
}

/// Answers each new claim with the controller's four writes before Ready, and decides nothing.
async fn bare_client(client: kube::Client) {
    let claims = Api::<SandboxClaim>::namespaced(client.clone(), NAMESPACE);
    let sandboxes = Api::<Sandbox>::namespaced(client.clone(), NAMESPACE);
    let pods = Api::<k8s_openapi::api::core::v1::Pod>::namespaced(client, NAMESPACE);
    let mut members = sandboxes.list(&ListParams::default()).await.unwrap().items;
    let mut events = watcher(claims.clone(), watcher::Config::default())
        .applied_objects()
        .boxed();
    let params = PatchParams::default();
    while let Some(claim) = events.try_next().await.unwrap() {
        if !claim.annotations().is_empty() {
            continue;
        }
        let member = members.pop().unwrap();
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
    }
}
