//! Backups on request, continuous backup, and restores to a point.

use std::time::Duration;

use base64::{Engine, prelude::BASE64_STANDARD};
use e2e::etcd::{Client, Etcd, Minio, Site, Writes};
use serde_json::{Value, json};
use testkit::eventually_within;

use crate::PATIENCE;

const RATE: u32 = 100;
/// A restore raises the revision by at least twice as much.
const ERA: i64 = 500_000_000;

fn revision(point: &Value) -> i64 {
    point["revision"].as_i64().unwrap()
}

/// Changes keys in each way that etcd has. Returns the revision of a transaction that a later one undoes.
async fn change_keys(client: &Client) -> i64 {
    let text = |text: &str| BASE64_STANDARD.encode(text);
    let put = |key: &str, lease: u8| json!({"requestPut": {"key": text(key), "value": text(&key.repeat(900)), "lease": lease}});
    let delete = |from: &str, to: &str| json!({"requestDeleteRange": {"key": text(from), "range_end": text(to)}});
    client.call("lease/grant", &json!({"ID": 7, "TTL": 600})).await;
    let mut revisions = Vec::new();
    for changes in [
        (0..100).map(|number| put(&format!("k/{number}"), 0)).collect(),
        vec![put("k/1", 0), put("leased", 7), delete("k/2", "k/5")],
        vec![delete("k/", "k0"), delete("leased", "")],
    ] {
        let reply = client.call("kv/txn", &json!({"success": changes})).await;
        revisions.push(reply["header"]["revision"].as_str().unwrap().parse().unwrap());
    }
    revisions[1]
}

async fn copy<'a>(site: &'a Site, name: &str, version: &str, data: Value) -> Etcd<'a> {
    let spec = json!({"members": 1, "version": version, "backup": {"initialData": data}});
    site.create(name, spec).await
}

async fn assert_holds(etcd: &Etcd<'_>, expected: &[Value]) {
    let client = etcd.client().await;
    let found = client.dump(0).await;
    assert!(
        found == expected,
        "{} keys differ from the {} of the source",
        found.len(),
        expected.len()
    );
    let lease = client.call("lease/timetolive", &json!({"ID": 7, "keys": true})).await;
    assert_eq!(
        (&lease["grantedTTL"], &lease["keys"]),
        (&json!("600"), &json!([BASE64_STANDARD.encode("leased")]))
    );
    client.call("lease/revoke", &json!({"ID": 7})).await;
    assert_eq!(client.dump(0).await.len(), expected.len() - 1);
}

async fn lose_every_volume(etcd: &Etcd<'_>, writes: &Writes) {
    let start = writes.revision();
    eventually_within(PATIENCE, "writes for some segments", async || {
        (writes.after(start).len() > 1700).then_some(())
    })
    .await;
    let sample = writes.after(start);
    let rate = 1700.0 / (sample[1700].1 - sample[0].1).as_secs_f64();
    etcd.destroy().await;
    let status = etcd
        .wait("a restore", |status| status["restored"]["completed"] == true)
        .await;
    let restored = revision(&status["restored"]["replayedTo"]);
    let mut lost = writes.after(restored);
    lost.retain(|(revision, _)| *revision < restored + ERA);
    let time = lost.last().map_or(Duration::ZERO, |last| last.1 - lost[0].1);
    println!(
        "{} has lost {} writes of {time:.1?}, at {rate:.0} a second",
        etcd.key(),
        lost.len()
    );
    assert!(time <= Duration::from_secs(10));
    writes.write_off(restored);
    writes.assert_none_lost().await;
}

pub(crate) async fn back_up_and_restore(site: &Site, name: &str, version: &str, members: u8) {
    let spec = json!({"members": members, "version": version, "etcd": {"autoCompactionRetention": "1h"}, "backup": Minio::secure_spec(site)});
    let etcd = site.create(name, spec).await;
    etcd.says("ContinuousBackup", "Streaming").await;
    let client = etcd.client().await;
    let writes = client.keep_writing_at(RATE);
    writes.flow().await;
    etcd.request("EtcdBackup", "now", json!({})).await;
    let chosen = change_keys(&client).await;
    let expected = client.dump(chosen).await;
    let point = json!({"backupName": format!("{name}-now"), "revision": chosen});

    etcd.edit(json!({"backup": {"verifySchedule": "@daily"}})).await;
    let verified = etcd
        .wait("a verification", |status| {
            status.to_string().contains("restored up to revision")
        })
        .await;
    println!(
        "{name}: {}",
        e2e::etcd::condition(&verified, "BackupVerified")["message"]
    );
    assert_eq!(e2e::etcd::condition(&verified, "BackupVerified")["status"], "True");

    Box::pin(lose_every_volume(&etcd, &writes)).await;
    drop(writes);
    etcd.settled().await;

    // The old revisions are still to be had, and the present ones are saved to the last.
    let client = etcd.client().await;
    let present = client.dump(0).await;
    let done = etcd.request("EtcdRestore", "back", json!({"to": point})).await;
    assert_eq!(revision(&done), chosen);
    assert_holds(&etcd, &expected).await;
    println!("{name} is back at revision {chosen}, with {} keys", expected.len());

    let data = json!({"from": "Backup", "clusterName": name, "path": done["savedAs"], "storage": Minio::secure_spec(site)["storage"]});
    let saved = copy(site, &format!("{name}-saved"), version, data).await;
    assert!(saved.client().await.dump(0).await == present);
    etcd.settled().await;
    println!("{name} has saved the {} keys that it had before", present.len());
}
