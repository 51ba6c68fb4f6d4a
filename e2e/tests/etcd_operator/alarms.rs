use std::time::{Duration, Instant};

use e2e::etcd::{DEFAULT_VERSION, Etcd, Site, VERSION, Writes, condition, of_members};
use serde_json::{Value, json};

use crate::{OLDER_PATCH, SYSTEM, busy, chart, restrict};

const MEBIBYTE: usize = 1 << 20;

fn sizes(status: &Value) -> Vec<usize> {
    of_members(status, "dbSize")
        .iter()
        .map(|size| usize::try_from(size.as_u64().unwrap_or(0)).unwrap())
        .collect()
}

/// Deletes the key `big` with all its history, which leaves the files as large as they were.
async fn discard(client: &e2e::etcd::Client) {
    let deleted = client.call("kv/deleterange", &json!({"key": "Ymln"})).await;
    client
        .call("kv/compaction", &json!({"revision": deleted["header"]["revision"]}))
        .await;
}

/// Rewrites one key until etcd refuses, and returns the revision of each write.
async fn fill(etcd: &Etcd<'_>) -> Vec<i64> {
    let client = etcd.client().await;
    let value = vec![7; MEBIBYTE];
    let mut revisions = Vec::new();
    // More than fits, even if some of it is compacted meanwhile.
    for _ in 0..10_000 {
        match client.put("big", &value, Duration::from_secs(30)).await {
            Ok(revision) => revisions.push(revision),
            Err(error) if error.contains("space exceeded") => {
                etcd.says("Degraded", "DatabaseQuotaExceeded").await;
                return revisions;
            }
            Err(_) => {}
        }
    }
    panic!("the quota has not stopped the writes")
}

async fn fill_to_the_quota(site: &Site) {
    let (etcd, writes) = busy(site, "full", json!({"members": 1, "version": DEFAULT_VERSION})).await;
    let pods = etcd.pods().await;
    let clear = async |cause: &str| {
        let started = Instant::now();
        let status = etcd
            .wait("the alarm to clear", |status| {
                condition(status, "Degraded")["status"] == "False"
            })
            .await;
        writes.assert_none_lost().await;
        println!("full takes writes again after {:.0?}, {cause}", started.elapsed());
        sizes(&status)[0]
    };

    // So few revisions are compacted in one batch, whose pages etcd does not count as free by itself.
    let revision = fill(&etcd).await[200];
    // The defragmentation may begin before the answer has come.
    let _ = etcd
        .client()
        .await
        .try_call("kv/compaction", &json!({"revision": revision}), Duration::from_secs(30))
        .await;
    let size = clear("counted from a compaction").await;
    assert!(
        size > 1500 * MEBIBYTE,
        "it has waited for the next automatic compaction"
    );

    fill(&etcd).await;
    clear("with nobody's help").await;
    assert_eq!(etcd.pods().await[0]["metadata"]["uid"], pods[0]["metadata"]["uid"]);
}

async fn defragment_on_schedule(site: &Site) {
    let (etcd, writes) = busy(site, "tidy", json!({})).await;
    let client = etcd.client().await;
    for _ in 0..20 {
        let _ = client.put("big", &vec![7; MEBIBYTE], Duration::from_secs(30)).await;
    }
    discard(&client).await;
    etcd.wait("large files", |status| {
        sizes(status).iter().all(|size| *size > 10 * MEBIBYTE)
    })
    .await;
    etcd.edit(json!({"defragmentSchedule": "* * * * *"})).await;
    etcd.wait("a defragmentation", |status| status["lastDefragmentTime"].is_string())
        .await;
    etcd.wait("small files", |status| {
        sizes(status).iter().all(|size| (1..5 * MEBIBYTE).contains(size))
    })
    .await;
    writes.assert_none_lost().await;
    println!("tidy has had every member defragmented");
}

/// Its quota is lowered to less than its history, which nothing compacts.
async fn cramped<'a>(site: &'a Site, name: &str, version: &str) -> (Etcd<'a>, Writes) {
    let settings = json!({"autoCompactionRetention": 0});
    let (etcd, writes) = busy(site, name, json!({"members": 1, "version": version, "etcd": settings})).await;
    let client = etcd.client().await;
    for _ in 0..24 {
        client
            .put("big", &vec![7; MEBIBYTE], Duration::from_secs(30))
            .await
            .unwrap();
    }
    let lower = json!({"spec": {"etcd": {"quotaBackendBytes": "16Mi"}}});
    site.patch("EtcdCluster", &etcd.key(), lower).await;
    etcd.says("Degraded", "DatabaseQuotaExceeded").await;
    (etcd, writes)
}

/// Its `/health` cannot be told to overlook the alarm, so its Pod turns unready.
async fn delete_keys_from_an_old_version(site: &Site) {
    let (etcd, writes) = cramped(site, "old", OLDER_PATCH).await;
    let pod = etcd.key_of("old-1");
    site.wait_for("Pod", &pod, |pod| {
        pod["status"]["containerStatuses"][0]["ready"] == false
    })
    .await;
    // By then the Service would have lost it.
    tokio::time::sleep(Duration::from_secs(5)).await;
    discard(&etcd.client().await).await;
    writes.assert_none_lost().await;
    let service = etcd.key_of("old-client");
    site.wait_for("Service", &service, |it| {
        it["spec"]["publishNotReadyAddresses"].is_null()
    })
    .await;
}

async fn raise_the_quota(site: &Site) {
    let (etcd, writes) = cramped(site, "new", DEFAULT_VERSION).await;
    etcd.edit(json!({"etcd": {"quotaBackendBytes": "64Mi"}})).await;
    writes.assert_none_lost().await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "slow: it fills two databases"]
async fn a_full_database_stays_in_reach_and_takes_a_larger_quota() {
    let site = Site::open("etcd-quota", &[SYSTEM], &[OLDER_PATCH, DEFAULT_VERSION]).await;
    let _release = site.install(&chart()).await;
    tokio::join!(delete_keys_from_an_old_version(&site), raise_the_quota(&site));
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "slow: it writes 2 GiB, and waits for a compaction"]
async fn space_is_won_back_on_schedule_and_after_an_alarm() {
    let site = Site::open("etcd-space", &[SYSTEM], &[VERSION, DEFAULT_VERSION]).await;
    let _release = site.install(&chart()).await;
    restrict(&site).await;
    tokio::join!(fill_to_the_quota(&site), defragment_on_schedule(&site));
}
