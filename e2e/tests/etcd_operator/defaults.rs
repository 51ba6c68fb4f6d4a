//! The mistakes that people make, on clusters that set as little as they can.

use e2e::{
    etcd::{DEFAULT_VERSION, Etcd, Minio, Site, Writes, condition, of_members},
    storage,
};
use kube::api::EvictParams;
use serde_json::{Value, json};
use testkit::{eventually_within, http_get, key_of, metric, until};

use crate::{PATIENCE, SYSTEM, busy, restores::lose_all};

pub(crate) const STAGING: &str = "etcd-staging";

/// The newest backup, once it is in the store and is none of those `known`.
async fn fresh_backup(etcd: &Etcd<'_>, known: &[&Value]) -> Value {
    let newest = |status: &Value| status["backup"]["backupStatusHistory"][0].clone();
    let is_fresh =
        |status: &Value| condition(status, "BackupHealthy")["status"] == "True" && !known.contains(&&newest(status));
    newest(&etcd.wait("a new backup", is_fresh).await)
}

/// Sets the annotation that `message` ends in.
async fn do_as_told(site: &Site, etcd: &Etcd<'_>, message: &str) {
    let annotation = message.rsplit(' ').next().unwrap();
    let (namespace, name) = etcd
        .key()
        .split_once('/')
        .map(|(a, b)| (a.to_owned(), b.to_owned()))
        .unwrap();
    site.kubectl(&[
        "annotate",
        "--overwrite",
        "--namespace",
        &namespace,
        "etcdcluster",
        &name,
        annotation,
    ])
    .await;
}

async fn apply_again(etcd: &Etcd<'_>, writes: &Writes, spec: Value) -> Value {
    etcd.apply(spec).await;
    let status = etcd.settled().await;
    writes.redirect(etcd.client().await);
    writes.assert_none_lost().await;
    status
}

pub(crate) async fn a_minimal_cluster(site: &Site, minio: &Minio) {
    let etcd = site.etcd("plain");
    let minimal = json!({"version": null, "defragmentSchedule": null});
    storage::set_default(site, false).await;
    etcd.apply(minimal.clone()).await;
    etcd.says("Degraded", "NoStorageClass").await;
    storage::set_default(site, true).await;
    let first = etcd.settled().await;
    assert_eq!(of_members(&first, "version"), [DEFAULT_VERSION; 3]);
    let log = site.logs(&etcd.key_of("plain-1")).await;
    for setting in [
        "InitialCorruptCheck=true",
        "CompactHashCheck=true",
        r#""auto-compaction-retention":"5m0s""#,
    ] {
        assert!(log.contains(setting), "etcd does not say {setting}");
    }
    let writes = etcd.client().await.keep_writing();
    writes.flow().await;

    // All its Pods go with it.
    etcd.delete().await;
    let second = apply_again(&etcd, &writes, minimal.clone()).await;
    assert_eq!(
        (of_members(&second, "id"), &second["restored"]),
        (of_members(&first, "id"), &Value::Null)
    );
    println!("plain has come back with its data");

    let backup = with_a_typo_and_a_member_down(site, &etcd, &writes).await;

    etcd.edit(json!({"backup": {"verifySchedule": null}, "deletionPolicy": "Delete"}))
        .await;
    etcd.delete().await;
    for (kind, name) in [
        ("PersistentVolumeClaim", "plain-1"),
        ("Secret", "etcd-plain-ca"),
        ("ConfigMap", "plain-record"),
    ] {
        site.wait_gone(kind, &etcd.key_of(name)).await;
    }
    let keys = minio.keys("etcd/plain_").await;
    let mut spec = json!({"members": 1, "version": null, "backup": Minio::spec(0, 1)});
    etcd.apply(spec.clone()).await;
    assert!(
        etcd.says("Degraded", "BackupsExist")
            .await
            .contains(keys.last().unwrap())
    );
    assert_eq!(etcd.pods().await, [] as [Value; 0]);
    spec["backup"]["initialData"] = json!({"from": "Backup"});
    writes.write_off(backup["etcdRevision"].as_i64().unwrap());
    apply_again(&etcd, &writes, spec).await;
    fresh_backup(&etcd, &[]).await;
    assert!(minio.keys("etcd/plain_").await.starts_with(&keys));
    println!("plain has started from its predecessor's backup");
}

/// Returns the last backup.
async fn with_a_typo_and_a_member_down(site: &Site, etcd: &Etcd<'_>, writes: &Writes) -> Value {
    let edit = async |spec: Value| drop(site.patch("EtcdCluster", &etcd.key(), json!({"spec": spec})).await);
    let victim = etcd.roles().await.1.remove(0);
    site.kubectl(&[
        "set",
        "image",
        "--namespace",
        site.namespace(),
        &format!("pod/{victim}"),
        "etcd=localhost/none:1",
    ])
    .await;
    etcd.says("Degraded", "MemberDown").await;
    let mut backup = Minio::spec(0, 0);
    backup["storage"]["minio"]["path"] = json!("elsewhere");
    edit(json!({"backup": backup})).await;
    let first = fresh_backup(etcd, &[]).await;
    edit(json!({"backup": Minio::spec(0, 0)})).await;
    let second = fresh_backup(etcd, &[&first]).await;
    assert!(second["path"].as_str().unwrap().starts_with("etcd/"), "{second}");
    assert_eq!(etcd.status().await["phase"], "Degrading");

    // The API server lets this through, and it never comes.
    edit(json!({"backup": {"verifySchedule": "0 0 30 2 *"}})).await;
    etcd.says("Degraded", "InvalidSpec").await;
    // This makes a backup due.
    site.patch_status(
        "EtcdCluster",
        &etcd.key(),
        json!({"backup": {"lastSucceededTime": null}}),
    )
    .await;
    let third = fresh_backup(etcd, &[&second]).await;
    let status = etcd.recovered_from(&etcd.kill(&[&victim]).await).await;
    assert_eq!(
        (&status["ready"], &condition(&status, "Degraded")["reason"]),
        (&json!(true), &json!("InvalidSpec"))
    );
    writes.assert_none_lost().await;
    println!("plain is backed up with a member down, and repaired under a refused spec");
    third
}

async fn unacknowledged(site: &Site, name: &str) -> Option<u64> {
    let address = site.pods(SYSTEM).await[0]["status"]["podIP"].as_str()?.to_owned();
    let series = format!(
        r#"etcd_operator_restore_unacknowledged{{name="{name}",namespace="{}"}}"#,
        site.namespace()
    );
    metric(
        &http_get(&format!("http://{address}:8081/metrics")).await?.text,
        &series,
    )
}

/// A cluster of the same name backs up to the same folder each second, and keeps one.
async fn run_a_namesake(site: &Site, minio: &Minio, own: &Value) {
    let mut backup = Minio::spec(1, 1);
    for selector in ["serviceSelector", "credentialSelector"] {
        backup["storage"]["minio"][selector]["namespace"] = json!(site.namespace());
    }
    backup["initialData"] = json!({"from": "Empty"});
    let staging = json!({
        "apiVersion": "etcd.f110.dev/v1alpha2", "kind": "EtcdCluster", "metadata": {"namespace": STAGING, "name": "prod"},
        "spec": {"members": 1, "emptyDir": true, "backup": backup},
    });
    let key = key_of(&site.apply(&staging).await);
    site.wait_for_event("prod", "Warning ReferenceNotAllowed: serviceSelector")
        .await;
    assert_eq!(minio.keys("etcd/prod_").await.len(), 1);
    let allowance = format!("proxy.f110.dev/allow-from-namespaces={STAGING}");
    site.kubectl(&[
        "annotate",
        "--namespace",
        site.namespace(),
        "secret/minio",
        "service/minio",
        &allowance,
    ])
    .await;
    let others = async || {
        minio
            .keys("etcd/prod_")
            .await
            .into_iter()
            .rfind(|key| own["path"] != *key)
    };
    let first = eventually_within(PATIENCE, "a backup of staging", others).await;
    until("staging to prune", async || {
        !minio.keys("etcd/prod_").await.contains(&first)
    })
    .await;
    site.delete("EtcdCluster", &key).await;
    assert_eq!(own["path"], minio.keys("etcd/prod_").await[0]);
}

pub(crate) async fn restores_beside_a_namesake(site: &Site, minio: &Minio) {
    let (etcd, writes) = busy(site, "prod", json!({"members": 1, "version": null, "emptyDir": true})).await;
    let pods = kube::Api::<k8s_openapi::api::core::v1::Pod>::namespaced(site.client(), site.namespace());
    let refusal = pods
        .evict("prod-1", &EvictParams::default())
        .await
        .unwrap_err()
        .to_string();
    assert!(refusal.contains("disruption budget"), "{refusal}");

    etcd.edit(json!({"backup": Minio::spec(0, 0)})).await;
    let backup = fresh_backup(&etcd, &[]).await;
    run_a_namesake(site, minio, &backup).await;
    lose_all(&etcd, &writes, &["prod-1"], &backup).await;
    let notice = etcd.says("Restored", "Unacknowledged").await;
    assert_eq!(unacknowledged(site, "prod").await, Some(1));
    do_as_told(site, &etcd, &notice).await;
    etcd.says("Restored", "Acknowledged").await;
    until("the metric to drop", async || {
        unacknowledged(site, "prod").await == Some(0)
    })
    .await;

    // Each backup since the restore is lost too, so the second restore is from the same one as the first.
    let after = fresh_backup(&etcd, &[&backup]).await;
    minio.delete(after["path"].as_str().unwrap()).await;
    let again = fresh_backup(&etcd, &[&backup, &after]).await;
    etcd.edit(json!({"restorePolicy": "Manual"})).await;
    let gone = etcd.kill(&["prod-1"]).await;
    minio.delete(again["path"].as_str().unwrap()).await;
    let request = etcd.says("Degraded", "RestoreNeedsApproval").await;
    let highest = writes.revision();
    assert!(
        request.contains(backup["path"].as_str().unwrap()) && etcd.pods().await.is_empty(),
        "{request}"
    );
    writes.write_off(backup["etcdRevision"].as_i64().unwrap());
    do_as_told(site, &etcd, &request).await;
    etcd.recovered_from(&gone).await;
    writes.assert_none_lost().await;
    assert_ne!(etcd.says("Restored", "Unacknowledged").await, notice);
    assert!(
        highest > 1_000_000_000 && writes.revision() > highest + 900_000_000,
        "{highest}"
    );
    println!(
        "prod is restored twice, and its revision has gone from {highest} to {}",
        writes.revision()
    );
}
