use std::time::{Duration, Instant};

use e2e::{print_table, proxy};
use futures::{StreamExt, stream};
use serde_json::{Value, json};
use testkit::{Cluster, Program, Signal, eventually_within, http_get, until};

use crate::mebibytes;

const SIZES: [u64; 2] = [300, 3_000];
const TENANTS: u64 = 30;
const ROUNDS: u64 = 15;

pub(crate) async fn measure() {
    println!("proxy-operator: editing one of many Backends, each with a Service; medians of {ROUNDS} edits");
    let cluster = Cluster::private().await;
    let mut program = proxy::start_operator(&cluster, &[]).await;
    proxy::bring_up_example(&cluster).await;
    let mut rows = Vec::new();
    let mut growth = Vec::new();
    let mut count = 0;
    for size in SIZES {
        stream::iter(count..size)
            .for_each_concurrent(8, async |number| add(&cluster, number).await)
            .await;
        count = size;
        eventually_within(Duration::from_mins(10), "every Backend to be served", async || {
            tokio::time::sleep(Duration::from_secs(2)).await;
            cluster
                .list("Backend")
                .await
                .iter()
                .all(|backend| backend["status"]["deployedBy"].is_array())
                .then_some(())
        })
        .await;

        edit(&cluster, &program, size - 1).await;
        let before = writes(&program, "").await;
        let mut times = Vec::new();
        for round in 1..=ROUNDS {
            times.push(edit(&cluster, &program, size + round).await);
        }
        times.sort();
        let sent = writes(&program, "").await - before;
        let median = times[times.len() / 2];
        let peak = program.peak_memory();

        // Listing everything at once has a peak of its own.
        program.signal(Signal::TERM);
        program.wait().await;
        program = proxy::start_operator(&cluster, &[]).await;
        edit(&cluster, &program, size).await;

        let file = cluster.get("ConfigMap", "edge/gate-proxy").await.unwrap()["data"]["proxies.yaml"]
            .as_str()
            .unwrap()
            .len();
        growth.push([file as f64, median.as_secs_f64()]);
        rows.push([
            size.to_string(),
            format!("{} KiB", file / 1_024),
            format!("{:.1}", sent as f64 / ROUNDS as f64),
            format!("{median:.1?}"),
            mebibytes(peak),
            mebibytes(program.peak_memory()),
        ]);
    }
    print_table(
        [
            "BACKENDS",
            "FILE",
            "WRITES PER EDIT",
            "EDIT TO CONFIGMAP",
            "PEAK MEMORY",
            "AFTER A RESTART",
        ],
        &rows,
    );
    let [file, latency] = [0, 1].map(|column| growth[1][column] / growth[0][column]);
    println!("The file grew {file:.1} times, and the latency {latency:.1} times.");
}

/// Edits one Backend, waits for all that follows, and returns how long the ConfigMap took.
async fn edit(cluster: &Cluster, program: &Program, minutes: u64) -> Duration {
    let maps = writes(program, "ConfigMap").await;
    let statuses = writes(program, "Backend").await;
    let started = Instant::now();
    cluster
        .patch(
            "Backend",
            "tenant-0/app-0",
            json!({"spec": {"maxSessionDuration": format!("{minutes}m")}}),
        )
        .await;
    while writes(program, "ConfigMap").await == maps {
        assert!(
            started.elapsed() < Duration::from_mins(1),
            "the edit never reached the ConfigMap"
        );
        tokio::time::sleep(Duration::from_millis(2)).await;
    }
    let taken = started.elapsed();
    until("the Backend's status", async || {
        writes(program, "Backend").await > statuses
    })
    .await;
    until("the operator to rest", async || {
        let used = program.cpu_time();
        tokio::time::sleep(Duration::from_millis(400)).await;
        program.cpu_time() == used
    })
    .await;
    taken
}

async fn add(cluster: &Cluster, number: u64) {
    let name = format!("app-{number}");
    let metadata =
        json!({"namespace": format!("tenant-{}", number % TENANTS), "name": name, "labels": {"proxy": "gate"}});
    let object =
        |version, kind, spec: Value| json!({"apiVersion": version, "kind": kind, "metadata": metadata, "spec": spec});
    // Headless, so that the range of addresses sets no limit.
    cluster
        .apply(&object(
            "v1",
            "Service",
            json!({"clusterIP": "None", "selector": {"app": name}, "ports": [{"name": "http", "port": 80}]}),
        ))
        .await;
    let spec = json!({
        "http": [{"path": "/", "serviceSelector": {"name": name, "port": "http"}}],
        "permissions": [{"name": "all", "locations": [{"any": "/"}]}],
    });
    cluster.apply(&object("proxy.f110.dev/v1alpha2", "Backend", spec)).await;
}

/// How many writes of this kind, or with none of any but the Lease, have been sent, accepted or not.
async fn writes(program: &Program, kind: &str) -> u64 {
    let text = http_get(&format!("{}/metrics", program.admin_url()))
        .await
        .unwrap()
        .text;
    let start = format!("sextet_writes_total{{kind=\"{kind}");
    let series = text
        .lines()
        .filter(|line| line.starts_with(&start) && !line.contains("\"skipped\"") && !line.contains("Lease"));
    series
        .map(|line| line.rsplit(' ').next().unwrap().parse::<u64>().unwrap())
        .sum()
}
