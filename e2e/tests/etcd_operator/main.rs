//! etcd-operator with real etcd and MinIO. A client writes through the client Service throughout,
//! and every acknowledged write is read back.
#![cfg(test)]

mod alarms;
mod crashes;
mod data_jobs;
mod defaults;
mod disks;
mod faults;
mod installation;
#[path = "../../../crates/etcd-operator/tests/etcd-operator/leftovers.rs"]
mod leftovers;
mod member_jobs;
mod restores;
mod switch;
mod takeover;
mod updates;
mod upgrade;

use std::time::Duration;

use e2e::etcd::{DEFAULT_VERSION, Etcd, Minio, Site, VERSION, Writes};
use serde_json::{Value, json};
use testkit::Chart;

const SYSTEM: &str = "e2e-etcd-operator";
const OLDER_PATCH: &str = "v3.4.9";
const PATIENCE: Duration = Duration::from_mins(15);

fn chart() -> Chart {
    Chart::new("etcd-operator", SYSTEM).with(&json!({"replicas": 1}))
}

/// A new cluster, and a client that has begun to write to it.
async fn busy<'a>(site: &'a Site, name: &str, spec: Value) -> (Etcd<'a>, Writes) {
    let etcd = site.create(name, spec).await;
    let writes = etcd.client().await.keep_writing();
    writes.flow().await;
    println!("{name} is running");
    (etcd, writes)
}

/// From now on, only Pods that meet Pod Security `restricted` are let in.
async fn restrict(site: &Site) {
    site.kubectl(&[
        "label",
        "namespace",
        site.namespace(),
        "pod-security.kubernetes.io/enforce=restricted",
    ])
    .await;
}

async fn has_event(site: &Site, name: &str, start: &str) -> bool {
    site.events(name).await.iter().any(|event| event.starts_with(start))
}

#[tokio::test(flavor = "multi_thread")]
async fn clusters_are_created_updated_repaired_and_restored() {
    let site = Site::open("etcd-core", &[SYSTEM], &[OLDER_PATCH, VERSION]).await;
    let chart = chart();
    let (_release, minio) = tokio::join!(site.install(&chart), Minio::start(&site));
    tokio::join!(
        updates::upgrade_and_lose_every_pod(&site),
        restores::from_the_backup_before_a_truncated_one(&site, &minio)
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn the_defaults_lose_nothing_to_ordinary_mistakes() {
    let site = Site::open("etcd-defaults", &[SYSTEM, defaults::STAGING], &[DEFAULT_VERSION]).await;
    let chart = chart();
    let (_release, minio) = tokio::join!(site.install(&chart), Minio::start(&site));
    restrict(&site).await;
    tokio::join!(
        defaults::a_minimal_cluster(&site, &minio),
        defaults::restores_beside_a_namesake(&site, &minio)
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn any_revision_restores_and_a_total_loss_costs_seconds() {
    let site = Site::open("etcd-data", &[SYSTEM], &[DEFAULT_VERSION]).await;
    let chart = chart();
    let (_release, _minio) = tokio::join!(site.install(&chart), Minio::start_secure(&site));
    restrict(&site).await;
    data_jobs::back_up_and_restore(&site, "vault", DEFAULT_VERSION, 1).await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "slow: it waits five minutes for a member to be given up"]
async fn clusters_outlast_lost_and_cut_off_members() {
    let site = Site::open("etcd-faults", &[SYSTEM], &[VERSION]).await;
    let _release = site.install(&chart()).await;
    tokio::join!(faults::lose_members_and_a_claim(&site), faults::cut_off_a_member(&site));
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "slow: it has twenty members join"]
async fn clusters_are_resized_renewed_and_rebuilt_from_survivors() {
    let site = Site::open("etcd-changes", &[SYSTEM], &[VERSION]).await;
    let _release = site.install(&chart()).await;
    let minio = Minio::start(&site).await;
    tokio::join!(
        updates::resize_and_renew(&site),
        restores::from_a_survivor_and_never_from_nothing(&site, &minio)
    );
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "slow: it needs etcd 3.5 to 3.7, which are built with Go"]
async fn clusters_are_upgraded_through_every_minor_version() {
    let site = Site::open("etcd-upgrades", &[SYSTEM], &[&[VERSION][..], &updates::MINORS].concat()).await;
    let _release = site.install(&chart()).await;
    tokio::join!(
        updates::leave_3_4_behind(&site),
        updates::climb_through_the_minors(&site)
    );
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "slow: it needs etcd 3.5 to 3.7, which are built with Go"]
async fn clusters_are_restored_on_every_minor_version() {
    let site = Site::open("etcd-restores", &[SYSTEM], &updates::MINORS).await;
    let _release = site.install(&chart()).await;
    let minio = Minio::start(&site).await;
    restores::with_a_revision_bump(&site, &minio).await;
}
