use std::{pin::pin, time::Instant};

use e2e::etcd::{Etcd, Site, VERSION, Writes, condition, of_members, volumes};
use futures::AsyncReadExt;
use k8s_openapi::api::core::v1::Pod;
use kube::api::LogParams;
use kube_utils::pki::Identity;
use serde_json::{Value, json};
use testkit::{Task, secret_entry, until};

use crate::{OLDER_PATCH, busy, has_event};

pub(crate) const MINORS: [&str; 3] = ["v3.5.36", "v3.6.17", "v3.7.4"];

/// The log of the leader's Pod, from its election until that Pod ends.
async fn follow_the_leader(site: &Site, etcd: &Etcd<'_>) -> (String, Task<String>) {
    let (leader, _) = etcd.roles().await;
    let elected_at = site.logs(&etcd.key_of(&leader)).await.rfind("became leader").unwrap();
    let pods = kube::Api::<Pod>::namespaced(site.client(), site.namespace());
    let lines = pods
        .log_stream(
            &leader,
            &LogParams {
                follow: true,
                ..LogParams::default()
            },
        )
        .await
        .unwrap();
    let follow = async move {
        let mut log = String::new();
        // What has come before a broken stream still counts.
        let _ = pin!(lines).read_to_string(&mut log).await;
        log.get(elected_at..).unwrap_or_default().to_owned()
    };
    (leader, Task::spawn(follow))
}

/// Whether it lost the lead in an election, before it was asked or stopped to give it up.
fn was_deposed(log: &str) -> bool {
    log.split("starts to transfer leadership")
        .next()
        .unwrap()
        .contains("became follower")
}

/// Runs `work`, through which a majority has to answer and the status has to stay ready.
pub(crate) async fn without_outage<T>(etcd: &Etcd<'_>, work: impl Future<Output = T>) -> Value {
    let client = etcd.client().await;
    let term = client.term().await;
    let before = etcd.status().await;
    etcd.keeping_quorum(work).await;
    let after = etcd.settled().await;
    let terms = client.term().await - term;
    // One is the handover. More are elections, as on a starved machine, when it is right not to be ready.
    if terms > 1 {
        println!("{} has had {terms} changes of term", etcd.key());
    } else {
        assert_eq!(
            after["lastReadyTransitionTime"], before["lastReadyTransitionTime"],
            "it was not ready throughout"
        );
    }
    after
}

/// Runs `update`, which has to give every member a new Pod, the leader last, and keep the quorum.
async fn roll(site: &Site, etcd: &Etcd<'_>, writes: &Writes, update: impl Future) -> Value {
    let (leader, log) = follow_the_leader(site, etcd).await;
    let old = etcd.pods().await;
    let started = Instant::now();
    let after = Box::pin(without_outage(etcd, async {
        update.await;
        etcd.recovered_from(&old).await;
    }))
    .await;
    let mut pods = etcd.pods().await;
    pods.sort_by_key(|pod| pod["metadata"]["creationTimestamp"].to_string());
    let is_last = pods.last().unwrap()["metadata"]["name"] == leader;
    let log = log.join().await;
    assert!(
        is_last || was_deposed(&log),
        "{leader} had to give up the lead while another was out of date"
    );
    assert!(
        pods.iter()
            .all(|pod| pod["status"]["containerStatuses"][0]["restartCount"] == 0),
        "a member has crashed"
    );
    writes.assert_none_lost().await;
    println!(
        "{} rolled in {:.0?}; writes stalled for {:.1?}",
        etcd.key(),
        started.elapsed(),
        writes.longest_stall(started)
    );
    after
}

pub(crate) async fn upgrade_and_lose_every_pod(site: &Site) {
    let (etcd, writes) = busy(
        site,
        "durable",
        json!({"version": OLDER_PATCH, "volumeClaimTemplate": volumes()}),
    )
    .await;
    let ids = of_members(&etcd.settled().await, "id");
    let status = roll(site, &etcd, &writes, etcd.edit(json!({"version": VERSION}))).await;
    assert_eq!(of_members(&status, "version"), [VERSION; 3]);

    let status = etcd
        .recovered_from(&etcd.kill(&["durable-1", "durable-2", "durable-3"]).await)
        .await;
    assert_eq!((of_members(&status, "id"), &status["restored"]), (ids, &Value::Null));
    writes.assert_none_lost().await;
    println!("durable has come back from the loss of all its Pods");
}

pub(crate) async fn resize_and_renew(site: &Site) {
    let (etcd, writes) = busy(site, "elastic", json!({"emptyDir": true})).await;
    for (members, budget) in [(5, 3), (3, 2)] {
        let status = without_outage(&etcd, etcd.edit(json!({"members": members}))).await;
        assert_eq!(of_members(&status, "id").len(), members);
        let stored = site
            .get("PodDisruptionBudget", &etcd.key_of("elastic-etcd"))
            .await
            .unwrap();
        assert_eq!(stored["spec"]["minAvailable"], budget);
    }
    assert_eq!(site.get("ConfigMap", &etcd.key_of("elastic-4-bootstrap")).await, None);

    // A certificate that has ten days left, as it would be after a year in these Pods.
    let ca = site.get("Secret", &etcd.key_of("etcd-elastic-ca")).await.unwrap();
    let [certificate, key] = ["ca.crt", "ca.key"].map(|name| secret_entry(&ca, name).unwrap());
    let authority = Identity::from_pem(certificate.as_bytes(), key.as_bytes()).unwrap();
    let name = etcd.key_of("etcd-elastic-server-cert");
    let stored = async || secret_entry(&site.get("Secret", &name).await.unwrap(), "tls.crt").unwrap();
    let names = kube_utils::pki::Certificate::from_pem(stored().await.as_bytes())
        .unwrap()
        .dns_names()
        .to_vec();
    let issued_at = jiff::Timestamp::now() - jiff::SignedDuration::from_hours(355 * 24);
    let aged = authority.issue(&names, &[[127, 0, 0, 1].into()], issued_at).unwrap();
    let pem = aged.certificate().pem();
    let age = async {
        site.patch(
            "Secret",
            &name,
            json!({"stringData": {"tls.crt": pem, "tls.key": aged.key_pem()}}),
        )
        .await;
        for pod in etcd.pods().await {
            let annotations = json!({"etcdcluster.f110.dev/servercert": pem});
            site.patch(
                "Pod",
                &testkit::key_of(&pod),
                json!({"metadata": {"annotations": annotations}}),
            )
            .await;
        }
        until("a new certificate", async || stored().await != pem).await;
    };
    roll(site, &etcd, &writes, age).await;
    assert!(has_event(site, "elastic", "Normal CreatedTemporaryMember").await);
}

pub(crate) async fn climb_through_the_minors(site: &Site) {
    let (etcd, writes) = busy(
        site,
        "climber",
        json!({"version": MINORS[0], "volumeClaimTemplate": volumes()}),
    )
    .await;
    for version in [MINORS[1], MINORS[2]] {
        let status = roll(site, &etcd, &writes, etcd.edit(json!({"version": version}))).await;
        assert_eq!(of_members(&status, "version"), [version; 3]);
    }
}

pub(crate) async fn leave_3_4_behind(site: &Site) {
    let (etcd, writes) = busy(site, "veteran", json!({"volumeClaimTemplate": volumes()})).await;
    let uids = async || {
        etcd.pods()
            .await
            .iter()
            .map(|pod| pod["metadata"]["uid"].clone())
            .collect::<Vec<_>>()
    };
    let is_refused = async |cause: &str| {
        let before = uids().await;
        let status = etcd.edit(json!({"version": MINORS[1]})).await;
        condition(&status, "Degraded")["message"]
            .as_str()
            .unwrap()
            .contains(cause)
            && uids().await == before
    };
    assert!(is_refused("upgrade to v3.5 first").await);
    let status = roll(site, &etcd, &writes, etcd.edit(json!({"version": MINORS[0]}))).await;
    assert_eq!(of_members(&status, "version"), [MINORS[0]; 3]);
    assert!(is_refused("entries of etcd 3.4").await);
}
