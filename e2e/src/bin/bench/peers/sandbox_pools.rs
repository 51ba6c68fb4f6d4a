//! A pool is filled, and then claimed from while it refills: one claim at a time, and in a burst.

use std::{
    path::Path,
    process::Command,
    time::{Duration, Instant},
};

use e2e::load::{Installed, Load, create_all};
use testkit::{Cluster, Kubelet, Process, Program, Task};
use tokio::time::sleep;

use super::{
    folder,
    pairs::{BARE_CLIENT, Row, Run, compare},
    peer_account,
};
use crate::{
    bare::Script,
    claims::{self, until_full},
    cost::quantile,
};

pub(super) const VARIABLE: &str = "SEXTET_AGENT_SANDBOX";
const POOL: &str = "agents/python";
const MEMBERS: usize = 1_000;
const CLAIMS: usize = 200;
const PAUSE: Duration = Duration::from_millis(50);
/// For the writes that trail behind a full pool.
const CALM: Duration = Duration::from_secs(3);

pub(super) async fn measure(load: &'static dyn Load, rounds: usize) -> Vec<Row> {
    println!("A pool of {MEMBERS}, {CLAIMS} claims {PAUSE:?} apart, and then {CLAIMS} at once");
    let ours = async || {
        let (cluster, installed, _kubelet) = set_up(load).await;
        let mut command = installed.command();
        of_controller(&cluster, &Program::spawn(command.arg("--leader-elect=false"))).await
    };
    if let Some(folder) = folder(VARIABLE) {
        return compare([load.name(), "agent-sandbox"], rounds, ours, async || {
            of_upstream(load, &folder).await
        })
        .await;
    }
    let script = Script::record(load, MEMBERS).await;
    compare([load.name(), BARE_CLIENT], rounds, ours, async || {
        of_bare_client(load, &script).await
    })
    .await
}

async fn set_up(load: &'static dyn Load) -> (Cluster, Installed, Kubelet) {
    let cluster = Cluster::private().await;
    let installed = Installed::on(&cluster, load).await;
    let kubelet = Kubelet::start(&cluster);
    create_all(&cluster, load.objects(MEMBERS)).await;
    (cluster, installed, kubelet)
}

async fn of_upstream(load: &'static dyn Load, folder: &Path) -> Run {
    let (cluster, _, _kubelet) = set_up(load).await;
    let account = peer_account(&cluster).await;
    let mut command = Command::new(folder.join("agent-sandbox-controller"));
    command.env("KUBECONFIG", &account.kubeconfig).args([
        "--extensions",
        "--leader-elect=false",
        "--enable-webhook=false",
        "--kube-api-qps=-1",
    ]);
    of_controller(&cluster, &Process::spawn(&mut command)).await
}

/// `process` has just been started.
async fn of_controller(cluster: &Cluster, process: &Process) -> Run {
    let mut run = Run::default();
    fill(&mut run, cluster, async {}).await;
    let refilled = async || {
        sleep(CALM).await;
        until_full(cluster, POOL, MEMBERS).await;
        sleep(CALM).await;
    };
    claim(&mut run, cluster, refilled).await;
    run.usage(process);
    run
}

/// It refills nothing.
async fn of_bare_client(load: &'static dyn Load, script: &Script) -> Run {
    let (cluster, installed, _kubelet) = set_up(load).await;
    let client = &installed.account.client;
    let mut run = Run::default();
    fill(&mut run, &cluster, script.play(client)).await;
    let _answers = Task::spawn(claims::bare_client(client.clone()));
    claim(&mut run, &cluster, async || sleep(CALM).await).await;
    run
}

async fn fill(run: &mut Run, cluster: &Cluster, work: impl Future<Output = ()>) {
    let started = Instant::now();
    work.await;
    until_full(cluster, POOL, MEMBERS).await;
    run.time("filling the pool", started.elapsed());
}

async fn claim(run: &mut Run, cluster: &Cluster, rest: impl AsyncFn()) {
    sleep(CALM).await;
    let times = claims::one_by_one(cluster, "single", CLAIMS, PAUSE).await;
    run.time("a warm claim, p50", quantile(&times, 50));
    run.time("a warm claim, p99", quantile(&times, 99));
    rest().await;
    run.time(
        "a claim in a burst, p50",
        quantile(&claims::burst(cluster, CLAIMS).await, 50),
    );
    rest().await;
}
