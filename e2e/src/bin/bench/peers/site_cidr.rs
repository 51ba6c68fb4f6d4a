use std::{
    collections::BTreeSet,
    time::{Duration, Instant},
};

use e2e::controller;
use futures::{StreamExt, TryStreamExt};
use http::{HeaderValue, header::ACCEPT};
use k8s_openapi::api::core::v1::Node;
use kube::{
    Api,
    api::{ListParams, Patch, PatchParams, PostParams, WatchEvent, WatchParams},
    core::{PartialObjectMeta, Request},
};
use serde_json::{Value, json};
use testkit::{Cluster, Program, eventually_within};

use super::pairs::{BARE_CLIENT, Row, Run, compare};

const RANGE: &str = "--cluster-cidr=100.64.0.0/10";
/// Only site-cidr sends any.
const WITH_EVENTS: &str = "CPU, with our Events";
const PROTOBUF: &str = "application/vnd.kubernetes.protobuf";
/// As many as site-cidr has.
const AT_ONCE: usize = 32;
const PATIENCE: Duration = Duration::from_mins(4);

/// `SEXTET_BENCH_NODES` sets another number of Nodes.
pub(super) async fn measure(rounds: usize) -> Vec<Row> {
    let size = crate::size_from("SEXTET_BENCH_NODES", 5_000);
    println!("{size} Nodes of {} bytes, from a cold start", node(0).to_string().len());
    let ours = async || of_site_cidr(size).await;
    let names = ["site-cidr", "kube-controller-manager"];
    let mut rows = compare(names, rounds, ours, async || of_controller_manager(size).await).await;
    rows.extend(
        compare(["site-cidr", BARE_CLIENT], rounds, ours, async || {
            of_bare_client(size).await
        })
        .await,
    );
    rows
}

/// It sends site-cidr's patches, and neither lists nor watches.
async fn of_bare_client(size: usize) -> Run {
    let cluster = populated(size).await;
    let assign = async |number: usize| {
        let block = format!("100.{}.{}.0/24", 64 + number / 256, number % 256);
        let patch = Patch::Merge(json!({"spec": {"podCIDR": block, "podCIDRs": [block]}}));
        let request = Request::new("/api/v1/nodes").patch(&name(number), &PatchParams::default(), &patch);
        let mut request = request.unwrap();
        request.headers_mut().insert(ACCEPT, HeaderValue::from_static(PROTOBUF));
        let reply = cluster.client().send(request.map(Into::into)).await.unwrap();
        assert!(reply.status().is_success());
        reply.into_body().collect_bytes().await.unwrap();
    };
    let patches = futures::stream::iter(0..size).for_each_concurrent(AT_ONCE, assign);
    let (run, ()) = race(&cluster, size, patches).await;
    assert_distinct(&cluster, size).await;
    run
}

async fn of_controller_manager(size: usize) -> Run {
    let cluster = populated(size).await;
    let flags = [
        "--allocate-node-cidrs",
        RANGE,
        "--kube-api-qps=10000",
        "--kube-api-burst=10000",
    ];
    let start = async { cluster.control_plane().controller_manager("nodeipam", &flags) };
    let (mut run, process) = race(&cluster, size, start).await;
    run.usage(&process);
    run.time(WITH_EVENTS, process.cpu_time());
    assert_distinct(&cluster, size).await;
    run
}

async fn of_site_cidr(size: usize) -> Run {
    let cluster = populated(size).await;
    let mut command = controller("site-cidr");
    command.args([RANGE, "--leader-election-namespace=default"]);
    command.env("KUBECONFIG", cluster.control_plane().kubeconfig());
    let (mut run, program) = race(&cluster, size, async { Program::spawn(&mut command) }).await;
    run.usage(&program);
    eventually_within(PATIENCE, "the last Event", async || {
        // Seldom, since an answer costs it CPU.
        tokio::time::sleep(Duration::from_secs(2)).await;
        (program.metric(r#"sextet_events_total{result="sent"}"#).await >= Some(size as u64)).then_some(())
    })
    .await;
    run.time(WITH_EVENTS, program.cpu_time());
    assert_distinct(&cluster, size).await;
    run
}

async fn populated(size: usize) -> Cluster {
    let cluster = Cluster::private().await;
    let nodes = Api::<Node>::all(cluster.client());
    let create = async |number| {
        nodes
            .create(&PostParams::default(), &serde_json::from_value(node(number)).unwrap())
            .await
            .unwrap();
    };
    futures::stream::iter(0..size).for_each_concurrent(16, create).await;
    tokio::time::sleep(Duration::from_secs(3)).await;
    cluster
}

/// All are timed by a watch of metadata alone, which costs the API server little.
async fn race<T>(cluster: &Cluster, size: usize, start: impl Future<Output = T>) -> (Run, T) {
    let nodes = Api::<PartialObjectMeta<Node>>::all(cluster.client());
    let listed = nodes.list(&ListParams::default().limit(1)).await.unwrap();
    tokio::join!(
        until_served(cluster, size, listed.metadata.resource_version.unwrap()),
        start
    )
}

async fn until_served(cluster: &Cluster, size: usize, mut version: String) -> Run {
    let nodes = Api::<PartialObjectMeta<Node>>::all(cluster.client());
    let before = cluster.control_plane().cpu_time();
    let started = Instant::now();
    let mut changed = BTreeSet::new();
    // The API server ends a watch that falls behind for a moment.
    while changed.len() < size {
        assert!(started.elapsed() < PATIENCE, "only {} Nodes were served", changed.len());
        let mut events = nodes
            .watch(&WatchParams::default().timeout(60), &version)
            .await
            .unwrap()
            .boxed();
        while changed.len() < size
            && let Some(event) = events.try_next().await.unwrap()
        {
            match event {
                WatchEvent::Modified(node) => {
                    version = node.metadata.resource_version.unwrap();
                    assert!(changed.insert(node.metadata.name), "a Node was written twice");
                }
                other => assert!(matches!(other, WatchEvent::Bookmark(_)), "{other:?}"),
            }
        }
    }
    let mut run = Run::default();
    run.time("time to the last CIDR", started.elapsed());
    run.time(
        "the control plane's CPU",
        cluster.control_plane().cpu_time().saturating_sub(before),
    );
    run
}

async fn assert_distinct(cluster: &Cluster, size: usize) {
    let served = Api::<Node>::all(cluster.client())
        .list(&ListParams::default())
        .await
        .unwrap();
    assert_eq!(
        served
            .into_iter()
            .filter_map(|node| node.spec?.pod_cidr)
            .collect::<BTreeSet<_>>()
            .len(),
        size
    );
}

fn name(number: usize) -> String {
    format!("worker-{number:05}")
}

/// A cloud Node with its usual labels, conditions and images.
fn node(number: usize) -> Value {
    let name = name(number);
    let address = format!("10.1.{}.{}", number / 250, number % 250 + 1);
    let image = |index: usize| {
        let repository = format!("registry.example/platform/service-{index}");
        json!({"names": [format!("{repository}@sha256:{index:064x}"), format!("{repository}:v1.{index}.0")], "sizeBytes": 150_000_000})
    };
    let condition = |type_: &str| {
        json!({
            "type": type_, "status": if type_ == "Ready" { "True" } else { "False" }, "reason": format!("Kubelet{type_}Checked"),
            "message": "the kubelet has checked this", "lastHeartbeatTime": "2026-01-01T00:00:00Z", "lastTransitionTime": "2026-01-01T00:00:00Z",
        })
    };
    let resources = json!({"cpu": "16", "memory": "65843016Ki", "ephemeral-storage": "129886128Ki", "hugepages-2Mi": "0", "pods": "110"});
    json!({
        "metadata": {
            "name": name,
            "labels": {
                "kubernetes.io/hostname": name, "kubernetes.io/os": "linux", "kubernetes.io/arch": "amd64",
                "beta.kubernetes.io/os": "linux", "beta.kubernetes.io/arch": "amd64", "node.kubernetes.io/instance-type": "standard-16",
                "topology.kubernetes.io/region": "north", "topology.kubernetes.io/zone": "north-1", "example.com/pool": "general",
            },
            "annotations": {
                "node.alpha.kubernetes.io/ttl": "0", "volumes.kubernetes.io/controller-managed-attach-detach": "true",
                "csi.volume.kubernetes.io/nodeid": json!({"disk.csi.example.com": name}).to_string(),
            },
        },
        "spec": {"providerID": format!("example://north-1/{name}")},
        "status": {
            "addresses": [{"type": "InternalIP", "address": address}, {"type": "Hostname", "address": name}],
            "capacity": resources, "allocatable": resources,
            "conditions": (["MemoryPressure", "DiskPressure", "PIDPressure", "Ready"].map(condition)),
            "daemonEndpoints": {"kubeletEndpoint": {"Port": 10250}},
            "images": (0..20).map(image).collect::<Value>(),
            "nodeInfo": {
                "architecture": "amd64", "bootID": format!("{number:032x}"), "machineID": format!("{number:032x}"),
                "systemUUID": format!("{number:032x}"), "containerRuntimeVersion": "containerd://2.1.4", "kernelVersion": "6.12.0",
                "kubeletVersion": "v1.34.3", "kubeProxyVersion": "", "operatingSystem": "linux", "osImage": "Debian GNU/Linux 13",
            },
        },
    })
}
