//! Taking over a cluster that an earlier release has settled.

use std::{path::PathBuf, process::Command, time::Duration};

use serde_json::Value;

use crate::{Chart, Cluster, Kubelet, Link, Replica, Request, Signal, key_of, repository, status, tools::cache};

/// How long a controller has to be silent to count as done.
const CALM: Duration = Duration::from_secs(1);

/// The kinds whose replacement, or new template, restarts something.
const WORKLOADS: [&str; 3] = ["Pod", "Deployment", "DaemonSet"];

/// A controller, as the test of an upgrade needs to know it.
pub trait Upgrade {
    /// The kinds whose status is ours.
    const REPORTED: &'static [&'static str];
    /// Today's binary.
    const BINARY: &'static str;

    /// Today's chart. An earlier release's is given the same values.
    fn chart(&self) -> Chart;

    /// What runs `binary`, of either release, through `link`.
    fn command(&self, binary: &str, link: &Link) -> Command;

    /// Installs what must be there before a controller starts, such as other projects' definitions.
    fn prepare(&self, _cluster: &Cluster) -> impl Future<Output = ()> {
        async {}
    }

    /// Makes objects as a user would, and waits until the earlier release has served them.
    fn settle(&self, cluster: &Cluster) -> impl Future<Output = ()>;

    /// Whether the changelog names this write as following from the upgrade. Statuses need not be named.
    fn is_named(&self, _write: &Request) -> bool {
        false
    }

    /// Checks that things still work after the upgrade.
    fn afterwards(&self, cluster: &Cluster) -> impl Future<Output = ()>;
}

/// Lets each release in `RELEASES` settle a cluster, and fails unless today's code then takes it
/// over with no restart, and no write but statuses and those that are named.
pub async fn assert_takes_over<U: Upgrade>(upgrade: &U) {
    let releases = std::fs::read_to_string(repository().join("RELEASES")).unwrap();
    for release in releases.lines().filter(|line| !line.starts_with('#')) {
        let folder = folder_of(release);
        let chart = upgrade.chart();
        let cluster = Cluster::private().await;
        let _kubelet = Kubelet::start(&cluster);
        upgrade.prepare(&cluster).await;

        let account = chart.in_checkout(&folder).grant_access(&cluster).await;
        let binary = folder.join("bin").join(chart.name());
        let mut earlier = Replica::start(&account, |link| upgrade.command(binary.to_str().unwrap(), link)).await;
        upgrade.settle(&cluster).await;
        assert!(
            earlier.link.settle_writes(CALM).await,
            "release {release} never comes to rest"
        );
        earlier.program.signal(Signal::TERM);
        earlier.program.wait().await;
        let before = workloads(&cluster).await;

        let account = chart.grant_access(&cluster).await;
        let today = Replica::start(&account, |link| upgrade.command(U::BINARY, link)).await;
        for kind in U::REPORTED {
            let objects = cluster.list(kind).await;
            assert!(!objects.is_empty(), "the test makes no {kind}");
            for object in objects {
                cluster
                    .wait_for(kind, &key_of(&object), |it| status::check_at_rest(it).is_ok())
                    .await;
            }
        }
        assert!(today.link.settle_writes(CALM).await, "the upgrade never comes to rest");
        let is_unnamed =
            |it: &Request| it.changes_state() && !it.resource.ends_with("/status") && !upgrade.is_named(it);
        let unnamed = today.link.requests().into_iter().filter(is_unnamed);
        let unnamed: Vec<String> = unnamed.map(|write| format!("{write} {}", write.body)).collect();
        assert!(unnamed.is_empty(), "after {release}: {unnamed:#?}");
        assert_eq!(workloads(&cluster).await, before, "after {release}");
        upgrade.afterwards(&cluster).await;
    }
}

/// Where `hack/tools releases` has put a release's `bin` and `charts`.
pub fn folder_of(release: &str) -> PathBuf {
    let folder = cache().join("releases").join(release);
    assert!(
        folder.is_dir(),
        "release {release} is not installed; run hack/tools releases"
    );
    folder
}

async fn workloads(cluster: &Cluster) -> Vec<[Value; 4]> {
    let mut all = Vec::new();
    for kind in WORKLOADS {
        for mut object in cluster.list(kind).await {
            let key = key_of(&object).into();
            let [uid, deleted] = ["uid", "deletionTimestamp"].map(|field| object["metadata"][field].take());
            all.push([key, uid, deleted, object["spec"]["template"].take()]);
        }
    }
    all
}
