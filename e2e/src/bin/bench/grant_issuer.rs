use std::{collections::HashMap, time::Duration};

use e2e::{
    load::{Grants, Installed, create_all},
    mebibytes, print_table,
};
use futures::{StreamExt, TryStreamExt};
use jiff::{SignedDuration, Timestamp};
use kube::runtime::{WatchStreamExt, watcher};
use serde_json::json;
use testkit::{Cluster, Kubelet, Program};

const GRANTS: usize = 5_000;
/// Long enough for the first tokens to be out before their renewals begin.
const LEASE: SignedDuration = SignedDuration::from_secs(240);
const PATIENCE: Duration = Duration::from_mins(15);

pub(crate) async fn measure() {
    println!("grant-issuer: {GRANTS} grants from a cold start, until each has been renewed");
    let cluster = Cluster::private().await;
    let installed = Installed::on(&cluster, &Grants).await;
    let _kubelet = Kubelet::start(&cluster);
    create_all(&cluster, Grants::lasting(GRANTS, &format!("{}s", LEASE.as_secs()))).await;
    let program = Program::start(&mut installed.command()).await;
    let delays = tokio::time::timeout(PATIENCE, delays(&cluster)).await.unwrap();
    let rows = [
        ("peak resident memory", mebibytes(program.peak_memory())),
        (
            "median delay of a renewal",
            format!("{:.2} s", delays[delays.len() / 2].as_secs_f64()),
        ),
        ("p99", format!("{:.2} s", delays[delays.len() * 99 / 100].as_secs_f64())),
        ("longest", format!("{:.2} s", delays[delays.len() - 1].as_secs_f64())),
    ];
    print_table(
        ["FIGURE", "VALUE"],
        &rows.map(|(figure, value)| [figure.to_owned(), value]),
    );
}

/// From when each first renewal was due until the grant's status, which is written last, showed it. Sorted.
async fn delays(cluster: &Cluster) -> Vec<SignedDuration> {
    let grants = watcher(
        cluster.collection("CapacityGrant", None).await,
        watcher::Config::default(),
    );
    let mut grants = grants.applied_objects().boxed();
    let mut first = HashMap::new();
    let mut delays = HashMap::new();
    while delays.len() < GRANTS {
        let grant = grants.try_next().await.unwrap().unwrap();
        let Ok(expiry) = serde_json::from_value::<Timestamp>(json!(grant.data["status"]["expiresAt"])) else {
            continue;
        };
        let first = *first.entry(grant.metadata.name.clone()).or_insert(expiry);
        if first < expiry {
            delays
                .entry(grant.metadata.name)
                .or_insert(Timestamp::now().duration_since(first - LEASE / 2));
        }
    }
    let mut delays: Vec<SignedDuration> = delays.into_values().collect();
    delays.sort();
    delays
}
