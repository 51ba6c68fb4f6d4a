//! etcd-operator's soak, with real members and a client that writes throughout.

use std::time::Duration;

use e2e::{
    controller,
    etcd::{self, Etcd, Site, VERSION, condition, volumes},
    load::{Clusters, stop},
};
use fastrand::Rng;
use serde_json::json;
use testkit::Program;

use crate::{
    pair::{Pair, report},
    schedule::Schedule,
};

const NAME: &str = "etcd-operator";
/// About two a minute.
const TICKS_PER_ACTION: u32 = 60;

pub(crate) async fn soak(minutes: u32, seed: u64) -> bool {
    if !etcd::is_on_node() {
        let args = [NAME, &format!("--minutes={minutes}"), &format!("--seed={seed}")];
        let outcome = etcd::run_on_node(&[&format!("etcd-{}", &VERSION[1..])], &args);
        return outcome.unwrap_or_else(|cause| panic!("no real node can be started: {cause}"));
    }
    let site = Site::open("soak", &[], &[VERSION]).await;
    site.install_crd().await;
    let command = || {
        let mut command = controller(NAME);
        command.args(["--leader-elect=true", "--leader-election-namespace=soak"]);
        command
    };
    let founder = Program::start(command().env("KUBECONFIG", std::env::var_os("KUBECONFIG").unwrap())).await;
    let cluster = site.create("db", json!({"volumeClaimTemplate": volumes()})).await;
    stop(founder).await;
    let client = cluster.client().await;
    let mut schedule = Schedule::new(minutes, seed).sparing_control_plane();
    let writes = client.keep_writing();
    let (identity, _) = client.header().await;

    let mut pair = Pair::new(&Clusters, site.client(), command, schedule.rng.fork());
    let mut actions = 0;
    while let Some(tick) = schedule.next().await {
        tick.blow.iter().for_each(|blow| println!("  {blow:?}"));
        pair.endure(&tick).await;
        if schedule.rng.u32(..TICKS_PER_ACTION) == 0 {
            churn(&site, &cluster, &mut schedule.rng).await;
            actions += 1;
        }
    }

    pair.clear_up();
    let tend = async {
        loop {
            pair.tend().await;
            tokio::time::sleep(Duration::from_secs(1)).await;
        }
    };
    let status = tokio::select! { status = cluster.settled() => status, never = tend => never };
    let (found, missing) = writes.read_back().await;
    println!("{actions} actions of users; {found} acknowledged writes are there, and {missing} are lost");
    if missing > 0 || client.header().await.0 != identity || condition(&status, "Degraded")["status"] == "True" {
        pair.blame(format!("the cluster has not come through whole: {status}"));
    }
    report(&[pair], schedule.can_show_leaks())
}

/// Users do not wait for one change to end before they make the next.
async fn churn(site: &Site, cluster: &Etcd<'_>, rng: &mut Rng) {
    let edit = async |spec| drop(site.patch("EtcdCluster", &cluster.key(), json!({"spec": spec})).await);
    match rng.u8(..4) {
        0 => edit(json!({"members": if rng.bool() { 3 } else { 5 }})).await,
        1 => {
            let annotations = json!({"etcdcluster.f110.dev/restartedAt": rng.u32(..).to_string()});
            edit(json!({"template": {"metadata": {"annotations": annotations}}})).await;
        }
        _ => {
            let member = format!("db-{}", rng.u8(1..=5));
            site.kubectl(&[
                "delete",
                "pod",
                "--now",
                "--wait=false",
                "--ignore-not-found",
                "-n=soak",
                &member,
            ])
            .await;
        }
    }
}
