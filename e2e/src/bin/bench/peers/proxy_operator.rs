//! A cold start among many Backends, until the Proxy's ConfigMap has them all.

use std::{
    path::Path,
    process::Command,
    time::{Duration, Instant},
};

use e2e::load::{Installed, Load, create_all};
use k8s_openapi::api::core::v1::ConfigMap;
use kube::runtime::wait::await_condition;
use serde_json::json;
use testkit::{Cluster, Process, Program};
use tokio::time::{sleep, timeout};

use super::{
    folder,
    pairs::{BARE_CLIENT, Row, Run, compare},
    peer_account,
};
use crate::bare::Script;

pub(super) const VARIABLE: &str = "SEXTET_HEIMDALLR";
const BACKENDS: usize = 1_000;
const PATIENCE: Duration = Duration::from_mins(10);
/// Memory and CPU are read this long after the ConfigMap. Ours has written every status by then.
const AFTERWARDS: Duration = Duration::from_secs(10);

pub(super) async fn measure(load: &'static dyn Load, rounds: usize) -> Vec<Row> {
    println!("{BACKENDS} Backends from a cold start, and {AFTERWARDS:?} more");
    let ours = async || {
        let (cluster, installed) = set_up(load).await;
        of_controller(&cluster, &Program::spawn(&mut installed.command())).await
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
        tokio::join!(until_served(&cluster), script.play(&installed.account.client)).0
    };
    compare([load.name(), BARE_CLIENT], rounds, ours, bare).await
}

async fn set_up(load: &'static dyn Load) -> (Cluster, Installed) {
    let cluster = Cluster::private().await;
    let installed = Installed::on(&cluster, load).await;
    // Heimdallr's operator needs these.
    let spec = json!({"monitor": {}, "rpcPermissionSelector": {"matchLabels": {"proxy": "gate"}}});
    cluster.patch("Proxy", "edge/gate", json!({"spec": spec})).await;
    create_all(&cluster, load.objects(BACKENDS)).await;
    (cluster, installed)
}

async fn of_upstream(load: &'static dyn Load, folder: &Path) -> Run {
    let (cluster, _) = set_up(load).await;
    let account = peer_account(&cluster).await;
    let mut command = Command::new(folder.join("heimdallrcontroller"));
    command
        .args([
            "--dev",
            "--disable-webhook",
            "--lease-lock-name=peer",
            "--lease-lock-namespace=peer",
        ])
        .arg(format!("--kubeconfig={}", account.kubeconfig.display()));
    let mut run = of_controller(&cluster, &Process::spawn(&mut command)).await;
    run.throttled("it sends 5 requests a second, and has no flag for more");
    run
}

/// `process` has just been started.
async fn of_controller(cluster: &Cluster, process: &Process) -> Run {
    let mut run = until_served(cluster).await;
    sleep(AFTERWARDS).await;
    run.usage(process);
    run
}

async fn until_served(cluster: &Cluster) -> Run {
    let started = Instant::now();
    let has_all = |map: Option<&ConfigMap>| {
        let file = map.and_then(|map| map.data.as_ref()?.get("proxies.yaml"));
        file.is_some_and(|file| file.matches("name: app-").count() == BACKENDS)
    };
    let served = await_condition(kube::Api::namespaced(cluster.client(), "edge"), "gate-proxy", has_all);
    timeout(PATIENCE, served).await.unwrap().unwrap();
    let mut run = Run::default();
    run.time("time to the ConfigMap", started.elapsed());
    run
}
