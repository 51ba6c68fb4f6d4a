//! Scaling, a roll beside a drain, larger volumes, a new authority, and etcd's own authentication.

use std::{process::Command, time::Duration};

use e2e::etcd::{Etcd, Minio, Site, Writes, etcd_program, volumes};
use k8s_openapi::api::core::v1::Pod;
use kube::api::EvictParams;
use serde_json::{Value, json};
use testkit::{Scratch, eventually_within, run, secret_entry};

use crate::{PATIENCE, busy, updates::without_outage};

async fn roll_beside_a_drain(site: &Site, etcd: &Etcd<'_>, name: &str) {
    let pods = kube::Api::<Pod>::namespaced(site.client(), site.namespace());
    let drain = async {
        for index in [3, 1] {
            let evict = async || {
                pods.evict(&format!("{name}-{index}"), &EvictParams::default())
                    .await
                    .ok()
            };
            eventually_within(PATIENCE, "an eviction", evict).await;
        }
    };
    let settings = json!({"resources": {"requests": {"memory": "300Mi"}}, "etcd": {"quotaBackendBytes": "1Gi", "electionTimeout": "2s"}});
    etcd.keeping_quorum(async {
        tokio::join!(etcd.edit(settings), drain);
        eventually_within(PATIENCE, "all to be ready", async || {
            let pods = etcd.pods().await;
            let is_ready = |pod: &Value| {
                pod["metadata"]["deletionTimestamp"].is_null() && pod["status"]["containerStatuses"][0]["ready"] == true
            };
            (pods.len() == 3 && pods.iter().all(is_ready)).then_some(())
        })
        .await;
        etcd.settled().await;
    })
    .await;
}

async fn rotate(etcd: &Etcd<'_>, writes: &Writes) {
    let old = etcd.client().await;
    etcd.keeping_quorum(async {
        etcd.edit(json!({"caRotation": {"id": "first"}})).await;
        etcd.says("CARotating", "Overlapping").await;
        etcd.settled().await;
    })
    .await;
    writes.assert_none_lost().await;
    writes.redirect(etcd.client().await);
    etcd.keeping_quorum(async {
        etcd.edit(json!({"caRotation": {"overlap": "0"}})).await;
        etcd.says("CARotating", "Rotated").await;
        etcd.settled().await;
    })
    .await;
    old.put("late", b"x", Duration::from_secs(10)).await.unwrap_err();
}

/// The node's class does not expand.
async fn grow(site: &Site, etcd: &Etcd<'_>) {
    let larger = json!({"spec": {"resources": {"requests": {"storage": "5Gi"}}}});
    etcd.keeping_quorum(etcd.edit(json!({"volumeClaimTemplate": larger})))
        .await;
    for pod in etcd.pods().await {
        let claim = site.get("PersistentVolumeClaim", &testkit::key_of(&pod)).await.unwrap();
        assert_eq!(claim["status"]["capacity"]["storage"], "5Gi");
    }
}

/// It uses etcdctl, since the JSON gateway then turns away a certificate that has a name.
async fn authenticate(site: &Site, etcd: &Etcd<'_>, name: &str, version: &str) {
    let files = Scratch::new();
    let secret = site
        .get("Secret", &etcd.key_of(&format!("etcd-{name}-client-cert")))
        .await
        .unwrap();
    let service = site
        .get("Service", &etcd.key_of(&format!("{name}-client")))
        .await
        .unwrap();
    let etcdctl = async |args: &str| {
        let mut command = Command::new(etcd_program("etcdctl", version));
        command.arg(format!(
            "--endpoints=https://{}:2379",
            service["spec"]["clusterIP"].as_str().unwrap()
        ));
        for (flag, file) in [("--cert", "client.crt"), ("--key", "client.key")] {
            command
                .arg(flag)
                .arg(files.write(file, secret_entry(&secret, file).unwrap()));
        }
        run(command
            .arg("--insecure-skip-tls-verify")
            .args(args.split(' '))
            .env("no_proxy", "*")
            .env("NO_PROXY", "*"))
        .await
    };
    let must = async |args: &str| {
        eventually_within(PATIENCE, args, async || {
            Some(etcdctl(args).await).filter(|(code, _)| *code == 0)
        })
        .await
        .1
    };
    for args in [
        "user add root:word",
        "user grant-role root root",
        "auth enable",
        "--user=root:word put guarded yes",
    ] {
        must(args).await;
    }
    assert_ne!(etcdctl("get guarded").await.0, 0);
    etcd.request("EtcdBackup", "guarded", json!({})).await;

    let victim = format!("{name}-2");
    site.delete("PersistentVolumeClaim", &etcd.key_of(&victim)).await;
    etcd.recovered_from(&etcd.kill(&[&victim]).await).await;
    must("--user=root:word put guarded still").await;
    etcd.says("ContinuousBackup", "Streaming").await;
    let status = must("--user=root:word get guarded --write-out=json").await;
    let revision = serde_json::from_str::<Value>(status.lines().find(|line| line.starts_with("{\"header")).unwrap())
        .unwrap()["header"]["revision"]
        .take();
    etcd.wait("the write to be stored", |status| {
        status["restorable"]["revision"] == revision
    })
    .await;
    etcd.destroy().await;
    etcd.wait("a restore", |status| status["restored"]["completed"] == true)
        .await;
    assert!(must("--user=root:word get guarded").await.contains("still"));
    assert_ne!(etcdctl("get guarded").await.0, 0);
}

pub(crate) async fn all(site: &Site, name: &str, version: &str) {
    let spec =
        json!({"members": 1, "version": version, "volumeClaimTemplate": volumes(), "backup": Minio::secure_spec(site)});
    let (etcd, writes) = busy(site, name, spec).await;
    let done = async |job: &str| {
        writes.assert_none_lost().await;
        println!("{name} is {job}");
    };
    let scale = [
        "scale",
        "etcdcluster",
        name,
        "--replicas=3",
        "--namespace",
        site.namespace(),
    ];
    without_outage(&etcd, async {
        site.kubectl(&scale).await;
        assert_eq!(etcd.settled().await["replicas"], 3);
    })
    .await;
    done("scaled").await;
    Box::pin(roll_beside_a_drain(site, &etcd, name)).await;
    done("rolled beside a drain").await;
    Box::pin(rotate(&etcd, &writes)).await;
    done("under a new authority").await;
    Box::pin(grow(site, &etcd)).await;
    done("on larger volumes").await;
    drop(writes);
    Box::pin(authenticate(site, &etcd, name, version)).await;
    println!("{name} is backed up, repaired and restored under etcd's own authentication");
}
