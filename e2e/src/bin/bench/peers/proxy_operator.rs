//! A cold start among many Backends, until the Proxy's ConfigMap has them all.

use std::{
    ops::Deref,
    path::Path,
    process::Command,
    time::{Duration, Instant},
};

use e2e::load::{Installed, Load, create_all};
use futures::{StreamExt, TryStreamExt, stream::BoxStream};
use k8s_openapi::api::core::v1::ConfigMap;
use kube::api::{ListParams, WatchEvent, WatchParams};
use serde_json::json;
use testkit::{Cluster, Process, Program, free_port};
use tokio::time::sleep;

use super::{
    folder,
    pairs::{BARE_CLIENT, Row, Run, compare},
    peer_account,
};
use crate::{activity::Activity, bare::Script};

pub(super) const VARIABLE: &str = "SEXTET_HEIMDALLR";
const BACKENDS: usize = 1_000;
/// Memory and CPU are read this long after the ConfigMap. Heimdallr's last status would take minutes.
const AFTERWARDS: Duration = Duration::from_secs(10);
/// Longer than Heimdallr's rate limit makes it pause.
const CALM: Duration = Duration::from_secs(2);

pub(super) async fn measure(load: &'static dyn Load, rounds: usize) -> Vec<Row> {
    println!("{BACKENDS} Backends from a cold start, and {AFTERWARDS:?} more");
    let ours = async || {
        let (cluster, installed) = set_up(load).await;
        create_all(&cluster, load.objects(BACKENDS)).await;
        let (run, _program) = of_controller(&cluster, || Program::spawn(&mut installed.command())).await;
        println!("  we had written {} of the statuses by then", statuses(&cluster).await);
        run
    };
    if let Some(folder) = folder(VARIABLE) {
        return compare([load.name(), "Heimdallr"], rounds, ours, async || {
            of_upstream(load, &folder).await
        })
        .await;
    }
    let script = Script::record(load, BACKENDS).await;
    let bare = async || {
        let (cluster, installed) = set_up(load).await;
        create_all(&cluster, load.objects(BACKENDS)).await;
        let maps = watch_files(&cluster).await;
        tokio::join!(until_served(maps), script.play(&installed.account.client)).0
    };
    compare([load.name(), BARE_CLIENT], rounds, ours, bare).await
}

/// A Proxy that is ready, and has no Backends yet.
async fn set_up(load: &'static dyn Load) -> (Cluster, Installed) {
    let cluster = Cluster::private().await;
    let installed = Installed::on(&cluster, load).await;
    // Heimdallr's operator needs these.
    let spec = json!({"monitor": {}, "rpcPermissionSelector": {"matchLabels": {"proxy": "gate"}}});
    cluster.patch("Proxy", "edge/gate", json!({"spec": spec})).await;
    (cluster, installed)
}

async fn of_upstream(load: &'static dyn Load, folder: &Path) -> Run {
    let (cluster, _) = set_up(load).await;
    let account = peer_account(&cluster).await;
    let start = |election: &[&str]| {
        let mut command = Command::new(folder.join("heimdallrcontroller"));
        command
            .args(["--disable-webhook", &format!("--probe-addr=127.0.0.1:{}", free_port())])
            .arg(format!("--kubeconfig={}", account.kubeconfig.display()))
            .args(election);
        Process::spawn(&mut command)
    };
    // Its etcd controller would undo the datastore's status, and is no part of the work. It leaves alone what is
    // being deleted, and the controller of Proxies does not look at that.
    let held = json!({"metadata": {"finalizers": ["example.com/held"]}});
    cluster.patch("EtcdCluster", "edge/gate-datastore", held).await;
    cluster.delete("EtcdCluster", "edge/gate-datastore").await;

    // Like ours, it is to find an installation of its own making, and not to pay for a takeover.
    let children = Activity::watch(&cluster, &["ConfigMap", "Deployment", "Proxy"]).await;
    let first = start(&["--dev"]);
    children.exceeds(0).await;
    children.calm(CALM).await;
    drop((first, children));

    create_all(&cluster, load.objects(BACKENDS)).await;
    let election = ["--lease-lock-name=peer", "--lease-lock-namespace=peer"];
    let (mut run, _process) = of_controller(&cluster, || Box::new(start(&election))).await;
    println!(
        "  Heimdallr had written {} of the statuses by then",
        statuses(&cluster).await
    );
    run.throttled("it sends 5 requests a second, and has no flag for more, so its CPU covers few of the statuses");
    run
}

async fn of_controller<P: Deref<Target = Process>>(cluster: &Cluster, start: impl FnOnce() -> P) -> (Run, P) {
    let maps = watch_files(cluster).await;
    let process = start();
    let mut run = until_served(maps).await;
    run.time("CPU to the ConfigMap", process.cpu_time());
    sleep(AFTERWARDS).await;
    run.usage(&process);
    (run, process)
}

/// The states of the ConfigMap. The watch is open on return, so that neither side is timed for that.
async fn watch_files(cluster: &Cluster) -> BoxStream<'static, kube::Result<WatchEvent<ConfigMap>>> {
    let maps = kube::Api::<ConfigMap>::namespaced(cluster.client(), "edge");
    let params = WatchParams::default().fields("metadata.name=gate-proxy");
    let listed = maps.list(&ListParams::default()).await.unwrap();
    let version = listed.metadata.resource_version.unwrap();
    maps.watch(&params, &version).await.unwrap().boxed()
}

async fn until_served(mut maps: BoxStream<'static, kube::Result<WatchEvent<ConfigMap>>>) -> Run {
    let started = Instant::now();
    let has_all = |event| match event {
        WatchEvent::Modified(ConfigMap { data: Some(files), .. }) => {
            files["proxies.yaml"].matches("upstream: http://app-").count() == BACKENDS
        }
        WatchEvent::Error(status) => panic!("{status:?}"),
        _ => false,
    };
    while !has_all(
        maps.try_next()
            .await
            .unwrap()
            .expect("the ConfigMap never had every Backend"),
    ) {}
    let mut run = Run::default();
    run.time("time to the ConfigMap", started.elapsed());
    run
}

/// How many of the tenants' Backends say that they are served.
async fn statuses(cluster: &Cluster) -> usize {
    let mut backends = cluster.list("Backend").await;
    backends.retain(|it| it["metadata"]["namespace"] != "edge" && it["status"]["deployedBy"].is_array());
    backends.len()
}
