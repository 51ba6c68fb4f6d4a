use std::time::Duration;

use e2e::{controller, example_file, print_table};
use serde_json::json;
use testkit::{Account, Chart, Cluster, Kubelet, Program, eventually_within};

use crate::{
    claims::{NAMESPACE, one_by_one},
    cost::quantile,
    mebibytes,
};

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

    let mut timed = Vec::new();
    for size in [200, 2_000] {
        fill(&cluster, &account, size).await;
        // Without refills, so that only the size differs.
        let _program = start(&account, &["--sandbox-warm-pool-replenish-delay=1h"]).await;
        tokio::time::sleep(Duration::from_secs(10)).await;
        timed.push(one_by_one(&cluster, &format!("of-{size}"), SAMPLES, PAUSE).await);
    }
    let peak = fill(&cluster, &account, 5_000 - 2 * SAMPLES).await;

    let [small, large] = [&timed[0], &timed[1]];
    let ratio = |a: Duration, b: Duration| format!("{a:.1?} against {b:.1?}: {:.2} times", a.div_duration_f64(b));
    let rows = [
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
