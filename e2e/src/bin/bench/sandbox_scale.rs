//! sandbox-pools at the limit of one machine, and as two installations that split the namespaces.

use std::time::{Duration, Instant};

use e2e::{example_file, load::create_all, mebibytes, print_table};
use futures::future::join_all;
use serde_json::Value;
use testkit::{Chart, Cluster, Kubelet, Signal, documents};

use crate::{
    claims::{self, NAMESPACE, until_full},
    cost::quantile,
    sandbox_pools::start,
};

const POOLS: usize = 20;
const CLAIMS: usize = 100;
const PAUSE: Duration = Duration::from_millis(100);
const REST: Duration = Duration::from_secs(20);

/// `SEXTET_BENCH_SANDBOXES` sets another number.
pub(crate) async fn measure() {
    let size = crate::size_from("SEXTET_BENCH_SANDBOXES", 20_000);
    println!("sandbox-pools: {size} Sandboxes, in {POOLS} namespaces with a pool each");
    let cluster = Cluster::private().await;
    let account = Chart::new("sandbox-pools", "system").grant_access(&cluster).await;
    let _kubelet = Kubelet::start(&cluster);
    let others = (1..POOLS).map(|number| format!("{NAMESPACE}-{number}"));
    let namespaces: Vec<String> = [NAMESPACE.to_owned()].into_iter().chain(others).collect();
    create_all(
        &cluster,
        namespaces.iter().flat_map(|it| pool(it, size / POOLS)).collect(),
    )
    .await;

    let whole = vec![Vec::new()];
    let half = |(number, half): (usize, &[String])| {
        vec![
            format!("--watch-namespaces={}", half.join(",")),
            format!("--leader-election-id=half-{number}"),
        ]
    };
    let halves = namespaces.chunks(POOLS / 2).enumerate().map(half).collect();
    let mut rows = Vec::new();
    for (round, (label, installations)) in [("filling", &whole), ("restarted", &whole), ("split in two", &halves)]
        .into_iter()
        .enumerate()
    {
        let started = Instant::now();
        let launch =
            async |flags: &Vec<String>| start(&account, &flags.iter().map(String::as_str).collect::<Vec<_>>()).await;
        let programs = join_all(installations.iter().map(launch)).await;
        for namespace in &namespaces {
            until_full(&cluster, &format!("{namespace}/python"), size / POOLS).await;
        }
        let time = started.elapsed();
        tokio::time::sleep(REST).await;
        let cpu: Vec<_> = programs.iter().map(|program| program.cpu_time()).collect();
        let times = claims::one_by_one(&cluster, &format!("round-{round}"), CLAIMS, PAUSE).await;
        until_full(&cluster, &format!("{NAMESPACE}/python"), size / POOLS).await;
        for (mut program, cpu) in programs.into_iter().zip(cpu) {
            rows.push([
                label.to_owned(),
                format!("{time:.1?}"),
                format!("{cpu:.1?}"),
                mebibytes(program.peak_memory()),
                format!("{:.1?}, {:.1?}", quantile(&times, 50), quantile(&times, 99)),
            ]);
            program.signal(Signal::TERM);
            program.wait().await;
        }
    }
    print_table(
        [
            "",
            "UNTIL READY AND FULL",
            "CPU",
            "PEAK MEMORY",
            "A WARM CLAIM: P50, P99",
        ],
        &rows,
    );
}

fn pool(namespace: &str, replicas: usize) -> Vec<Value> {
    let mut objects = documents(&example_file("sandbox-pools", "pool.yaml"));
    objects[1]["spec"]["replicas"] = replicas.into();
    for object in &mut objects {
        object["metadata"]["namespace"] = namespace.into();
    }
    objects
}
