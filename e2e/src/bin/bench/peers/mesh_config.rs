//! Edits of the base, which every namespace inherits.

use std::{
    fs,
    path::Path,
    process::Command,
    time::{Duration, Instant},
};

use e2e::load::{Installed, Load, create_all};
use futures::{StreamExt, stream};
use jiff::Timestamp;
use k8s_openapi::api::core::v1::ConfigMap;
use kube::api::{Patch, PatchParams};
use kube_utils::pki::{Identity, Subject};
use serde_json::json;
use testkit::{Cluster, Process, Program, Scratch};

use super::{
    folder,
    pairs::{BARE_CLIENT, Row, Run, compare},
    peer_account,
};
use crate::{activity::Activity, cost::median};

pub(super) const VARIABLE: &str = "SEXTET_AETHER";
const NAMESPACES: usize = 500;
const NAME: &str = "aether-mesh-config";
const EDITS: usize = 3;
/// As many as the controller has.
const WORKERS: usize = 16;
const CALM: Duration = Duration::from_secs(1);
/// Where Aether looks for the namespace of its Lease.
const ACCOUNT_FOLDER: &str = "/run/secrets/kubernetes.io/serviceaccount";

pub(super) async fn measure(load: &'static dyn Load, rounds: usize) -> Vec<Row> {
    println!("{NAMESPACES} namespaces from a cold start, and then {EDITS} edits of the base");
    let ours = async || {
        let (cluster, installed, maps) = set_up(load).await;
        of_controller(load, &cluster, &maps, &Program::spawn(&mut installed.command())).await
    };
    match folder(VARIABLE) {
        Some(folder) => {
            compare([load.name(), "aether"], rounds, ours, async || {
                of_upstream(load, &folder).await
            })
            .await
        }
        None => {
            compare([load.name(), BARE_CLIENT], rounds, ours, async || {
                of_bare_client(load).await
            })
            .await
        }
    }
}

async fn set_up(load: &'static dyn Load) -> (Cluster, Installed, Activity) {
    let cluster = Cluster::private().await;
    let installed = Installed::on(&cluster, load).await;
    create_all(&cluster, load.objects(NAMESPACES)).await;
    let maps = Activity::watch(&cluster, &["ConfigMap"]).await;
    (cluster, installed, maps)
}

async fn of_upstream(load: &'static dyn Load, folder: &Path) -> Run {
    let (cluster, _, maps) = set_up(load).await;
    let account = peer_account(&cluster).await;
    fs::create_dir_all(ACCOUNT_FOLDER).unwrap();
    fs::write(Path::new(ACCOUNT_FOLDER).join("namespace"), load.namespace()).unwrap();
    let scratch = Scratch::new();
    let identity = Identity::authority(&Subject::named("webhook"), Timestamp::now()).unwrap();
    fs::create_dir_all(scratch.join("k8s-webhook-server/serving-certs")).unwrap();
    scratch.write("k8s-webhook-server/serving-certs/tls.crt", identity.certificate().pem());
    scratch.write("k8s-webhook-server/serving-certs/tls.key", identity.key_pem());
    let mut command = Command::new(folder.join("controller"));
    command
        .arg("--spire-enabled=false")
        .env("KUBECONFIG", &account.kubeconfig)
        .env("POD_NAMESPACE", load.namespace())
        .env("TMPDIR", scratch.join(""));
    of_controller(load, &cluster, &maps, &Process::spawn(&mut command)).await
}

async fn of_controller(load: &dyn Load, cluster: &Cluster, maps: &Activity, process: &Process) -> Run {
    let base = format!("{}/default", load.namespace());
    let mut run = edits(maps, async |rate| {
        let patch = json!({"spec": {"proxy": {"accessLogSuccessSampleRate": rate}}});
        cluster.patch("MeshConfig", &base, patch).await;
    })
    .await;
    run.usage(process);
    run
}

async fn of_bare_client(load: &'static dyn Load) -> Run {
    let (_cluster, installed, maps) = set_up(load).await;
    let params = PatchParams::apply("aether-controller").force();
    let project = async |rate: usize| {
        let data = json!({"mesh-config.yaml": format!("proxy:\n  accessLogSuccessSampleRate: {rate}\n")});
        let patch =
            Patch::Apply(json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": NAME}, "data": data}));
        let apply = async |number| {
            let maps = kube::Api::<ConfigMap>::namespaced(installed.account.client.clone(), &format!("mesh-{number}"));
            maps.patch(NAME, &params, &patch).await.unwrap();
        };
        stream::iter(0..NAMESPACES).for_each_concurrent(WORKERS, apply).await;
    };
    project(1).await;
    edits(&maps, project).await
}

/// Once every namespace has its ConfigMap, times each edit until all have changed.
async fn edits(maps: &Activity, edit: impl AsyncFn(usize)) -> Run {
    maps.exceeds(NAMESPACES - 1).await;
    let mut times = Vec::new();
    for round in 0..EDITS {
        maps.calm(CALM).await;
        tokio::time::sleep(CALM).await;
        let (before, started) = (maps.changes(), Instant::now());
        edit(10 + round).await;
        maps.exceeds(before + NAMESPACES - 1).await;
        times.push(started.elapsed());
    }
    let mut run = Run::default();
    run.time("one edit", median(times));
    run
}
