use std::process::Command;

use e2e::etcd::{Etcd, Minio, Site, VERSION, Writes, condition, etcd_program, of_members};
use serde_json::{Value, json};
use testkit::{Process, Scratch, until};

use crate::{busy, has_event, updates::MINORS};

/// Takes backups until `count` new ones have pushed out all before, and then no more. Returns them.
pub(crate) async fn back_up(site: &Site, etcd: &Etcd<'_>, count: u32) -> Vec<Value> {
    let taken_at = |status: &Value| status["backup"]["lastSucceededTime"].clone();
    etcd.edit(json!({"backup": Minio::spec(86_400, count)})).await;
    let mut status = etcd
        .wait("a backup", |status| {
            condition(status, "BackupHealthy")["status"] == "True"
        })
        .await;
    for _ in 0..count {
        // This makes exactly one due, where a short interval might leave another under way.
        site.patch_status(
            "EtcdCluster",
            &etcd.key(),
            json!({"backup": {"lastSucceededTime": null}}),
        )
        .await;
        let last = taken_at(&status);
        status = etcd
            .wait("another backup", |status| taken_at(status).as_str() > last.as_str())
            .await;
    }
    let history = status["backup"]["backupStatusHistory"].as_array().unwrap();
    history
        .iter()
        .filter(|attempt| attempt["succeeded"] == true)
        .cloned()
        .collect()
}

/// Kills `members`, and waits for the cluster to be rebuilt from `backup`.
pub(crate) async fn lose_all(etcd: &Etcd<'_>, writes: &Writes, members: &[&str], backup: &Value) -> Value {
    let gone = etcd.kill(members).await;
    etcd.wait("a restore", |status| status["restored"]["path"] == backup["path"])
        .await;
    writes.write_off(backup["etcdRevision"].as_i64().unwrap());
    let status = etcd.recovered_from(&gone).await;
    assert_eq!(
        (&status["restored"]["completed"], &status["restored"]["backupTime"]),
        (&json!(true), &backup["executeTime"])
    );
    writes.assert_none_lost().await;
    println!("{} is restored from {}", etcd.key(), backup["path"]);
    status
}

/// It has to restore the snapshot, and find the revision that the history gives.
async fn stock_tool_accepts(tool: &str, version: &str, snapshot: &[u8], backup: &Value) {
    let files = Scratch::new();
    let command = |verb: &str| {
        let mut command = Command::new(etcd_program(tool, version));
        command.args(["snapshot", verb]).arg(files.write(verb, snapshot));
        command
    };
    Process::output(command("restore").arg("--data-dir").arg(files.join("data"))).await;
    let status = Process::output(command("status").arg("--write-out=json")).await;
    assert_eq!(
        serde_json::from_str::<Value>(&status).unwrap()["revision"],
        backup["etcdRevision"]
    );
}

pub(crate) async fn from_the_backup_before_a_truncated_one(site: &Site, minio: &Minio) {
    // The second is from an earlier resource of the same name.
    let foreign = [
        "etcd/fleeting2_9000000000",
        "etcd/fleeting_1",
        "etcd/fleeting_9000000000.bak",
        "etcd/old/fleeting_9000000000",
    ];
    for key in foreign {
        minio.put(key, b"old").await;
    }
    let (etcd, writes) = busy(site, "fleeting", json!({"emptyDir": true})).await;
    let history = back_up(site, &etcd, 2).await;
    let [newest, older] = [0, 1].map(|index| history[index]["path"].as_str().unwrap());
    let kept = [foreign[0], foreign[1], older, newest, foreign[2], foreign[3]];
    until("only the cluster's own old backups to be pruned", async || {
        minio.keys("").await == kept
    })
    .await;

    let snapshot = minio.get(newest).await;
    stock_tool_accepts("etcdctl", VERSION, &snapshot, &history[0]).await;
    minio.put(newest, &snapshot[..snapshot.len() - 4096]).await;
    etcd.says("RevisionAtRisk", "VersionCannotBumpRevision").await;
    lose_all(&etcd, &writes, &["fleeting-1", "fleeting-2", "fleeting-3"], &history[1]).await;
    site.wait_for_event("fleeting", "Warning BackupUnusable").await;
    etcd.says("RevisionAtRisk", "RestoreWithoutRevisionBump").await;
}

pub(crate) async fn from_a_survivor_and_never_from_nothing(site: &Site, minio: &Minio) {
    let (etcd, writes) = busy(site, "lucky", json!({"emptyDir": true})).await;
    // The leader has every acknowledged write, which a follower need not.
    for (backup, start) in [(Value::Null, "member:lucky-"), (Minio::spec(3600, 0), "etcd/lucky_")] {
        etcd.edit(json!({"backup": backup})).await;
        etcd.wait("a first backup", |status| {
            backup.is_null() || status["backup"]["succeeded"] == true
        })
        .await;
        writes.flow().await;
        let (_, followers) = etcd.roles().await;
        let gone = etcd.kill(&[&followers[0], &followers[1]]).await;
        let status = etcd.recovered_from(&gone).await;
        assert!(
            status["restored"]["path"].as_str().unwrap().starts_with(start),
            "{status}"
        );
        writes.assert_none_lost().await;
        println!("lucky is restored from {}", status["restored"]["path"]);
    }
    until("a backup before, of the survivor, and after", async || {
        minio.keys("etcd/lucky_").await.len() == 3
    })
    .await;

    etcd.edit(json!({"backup": null})).await;
    etcd.kill(&["lucky-1", "lucky-2", "lucky-3"]).await;
    let status = etcd
        .wait("the loss to show", |status| {
            condition(status, "Degraded")["reason"] == "QuorumLost"
        })
        .await;
    assert_eq!((&status["ready"], of_members(&status, "id")), (&json!(false), vec![]));
    tokio::time::sleep(std::time::Duration::from_secs(35)).await;
    assert_eq!(etcd.pods().await, [] as [Value; 0]);
}

pub(crate) async fn with_a_revision_bump(site: &Site, minio: &Minio) {
    let (etcd, writes) = busy(
        site,
        "solo",
        json!({"members": 1, "version": MINORS[0], "emptyDir": true}),
    )
    .await;
    for version in MINORS {
        let status = etcd.edit(json!({"version": version})).await;
        assert_eq!(of_members(&status, "version"), [version]);
        writes.assert_none_lost().await;
        let backup = back_up(site, &etcd, 1).await.remove(0);
        assert_eq!(backup["etcdVersion"], version);
        stock_tool_accepts(
            "etcdutl",
            version,
            &minio.get(backup["path"].as_str().unwrap()).await,
            &backup,
        )
        .await;
        lose_all(&etcd, &writes, &["solo-1"], &backup).await;
        assert!(etcd.client().await.header().await.1 > backup["etcdRevision"].as_i64().unwrap() + 1_000_000_000);
    }
    assert!(!has_event(site, "solo", "Warning RestoreWithoutRevisionBump").await);
}
