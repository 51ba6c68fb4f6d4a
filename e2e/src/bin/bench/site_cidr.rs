use std::{
    collections::BTreeSet,
    time::{Duration, Instant},
};

use e2e::{controller, print_table};
use futures::{StreamExt, TryStreamExt};
use k8s_openapi::api::core::v1::Node;
use kube::{
    Api,
    api::{ListParams, PostParams, WatchEvent, WatchParams},
    core::PartialObjectMeta,
};
use serde_json::{Value, json};
use testkit::{Cluster, Process, Program, eventually_within};

use crate::{cost::Cost, mebibytes};

const RANGE: &str = "--cluster-cidr=100.64.0.0/10";
const PATIENCE: Duration = Duration::from_mins(4);

pub(crate) async fn measure(rounds: usize) {
    let sizes = std::env::var("SEXTET_BENCH_NODES").unwrap_or_else(|_| "1000,5000".to_owned());
    for size in sizes.split(',').map(|size| size.parse().unwrap()) {
        let bytes = node(0).to_string().len();
        println!(
            "site-cidr: {size} existing Nodes of {bytes} bytes, against kube-controller-manager; medians of {rounds}"
        );
        let mut runs = Vec::new();
        for _ in 0..rounds {
            runs.push((of_controller_manager(size).await, of_site_cidr(size).await));
        }
        let theirs = Cost::median(runs.iter().map(|(theirs, _)| theirs));
        let [ours, in_all] = [0, 1].map(|stage| Cost::median(runs.iter().map(|(_, ours)| &ours[stage])));

        let times = |name: &str, ours: Duration, theirs: Duration| {
            let ratio = ours.div_duration_f64(theirs);
            [
                name.to_owned(),
                format!("{ours:.2?}"),
                format!("{theirs:.2?}"),
                format!("{ratio:.2}"),
            ]
        };
        let ratio = format!("{:.2}", in_all.memory as f64 / theirs.memory as f64);
        let rows = [
            times("time to the last CIDR", ours.time, theirs.time),
            [
                "peak resident memory".to_owned(),
                mebibytes(in_all.memory),
                mebibytes(theirs.memory),
                ratio,
            ],
            times("CPU until the last CIDR", ours.cpu, theirs.cpu),
            times("CPU until the last Event", in_all.cpu, theirs.cpu),
            times(
                "the control plane's CPU until the last CIDR",
                ours.server_cpu,
                theirs.server_cpu,
            ),
        ];
        print_table(["FIGURE", "SITE-CIDR", "KUBE-CONTROLLER-MANAGER", "RATIO"], &rows);
    }
}

async fn of_controller_manager(size: usize) -> Cost {
    let cluster = populated(size).await;
    let flags = [
        "--allocate-node-cidrs",
        RANGE,
        "--kube-api-qps=10000",
        "--kube-api-burst=10000",
    ];
    race(&cluster, size, || {
        Box::new(cluster.control_plane().controller_manager("nodeipam", &flags))
    })
    .await
    .0
}

/// Until the last CIDR, and until the last Event.
async fn of_site_cidr(size: usize) -> [Cost; 2] {
    let cluster = populated(size).await;
    let mut command = controller("site-cidr");
    command.args([RANGE, "--leader-election-namespace=default"]);
    command.env("KUBECONFIG", cluster.control_plane().kubeconfig());
    let (cost, program) = race(&cluster, size, || Program::spawn(&mut command)).await;
    let events = async |result| {
        program
            .metric(&format!(r#"sextet_events_total{{result="{result}"}}"#))
            .await
            .unwrap_or(0)
    };
    eventually_within(PATIENCE, "the last Event", async || {
        (events("sent").await + events("dropped").await >= size as u64).then_some(())
    })
    .await;
    [
        cost,
        Cost {
            cpu: program.cpu_time(),
            memory: program.peak_memory().max(cost.memory),
            ..cost
        },
    ]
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

/// Both are timed by a watch of metadata alone, which costs the API server little.
async fn race<P: std::ops::Deref<Target = Process>>(
    cluster: &Cluster,
    size: usize,
    start: impl FnOnce() -> P,
) -> (Cost, P) {
    let nodes = Api::<PartialObjectMeta<Node>>::all(cluster.client());
    let mut version = nodes
        .list(&ListParams::default().limit(1))
        .await
        .unwrap()
        .metadata
        .resource_version
        .unwrap();
    let before = cluster.control_plane().cpu_time();
    let started = Instant::now();
    let process = start();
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
    let server_cpu = cluster.control_plane().cpu_time().saturating_sub(before);
    let cost = Cost {
        time: started.elapsed(),
        cpu: process.cpu_time(),
        server_cpu,
        memory: process.peak_memory(),
    };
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
    (cost, process)
}

/// A cloud Node with its usual labels, conditions and images.
fn node(number: usize) -> Value {
    let name = format!("worker-{number:05}");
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
