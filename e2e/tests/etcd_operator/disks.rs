//! Volumes that fill up, or whose data goes bad.

use std::{fs, process::Command, time::Duration};

use e2e::etcd::{DEFAULT_VERSION, Site, condition, is_on_node, of_members, restart_in_place, volumes};
use serde_json::{Value, json};
use testkit::{Process, Scratch, eventually_within};

use crate::{PATIENCE, SYSTEM, busy, chart, has_event};

async fn fill_a_disk(site: &Site) {
    let disk = Scratch::new();
    let folder = disk.join("volume");
    fs::create_dir(&folder).unwrap();
    let mount = async |options: &str| {
        Process::output(
            Command::new("mount")
                .args(["-t", "tmpfs", "-o", options, "tmpfs"])
                .arg(&folder),
        )
        .await
    };
    mount("size=180m").await;
    let volume = json!({"storageClassName": "small", "accessModes": ["ReadWriteOnce"], "capacity": {"storage": "4Gi"}, "hostPath": {"path": folder}});
    site.apply(&json!({"apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": "small"}, "spec": volume}))
        .await;
    let mut template = volumes();
    template["spec"]["storageClassName"] = json!("small");
    let spec = json!({"members": 1, "version": DEFAULT_VERSION, "volumeClaimTemplate": template});
    let (etcd, writes) = busy(site, "cramped", spec).await;
    let client = etcd.client().await;
    for number in 0..200 {
        if client
            .put(&format!("big/{number}"), &vec![7; 1 << 20], Duration::from_secs(30))
            .await
            .is_err()
        {
            break;
        }
    }
    let message = etcd.says("Degraded", "DiskFull").await;
    assert!(
        message.contains("expand its claim") && !etcd.status().await.to_string().contains("delete"),
        "{message}"
    );

    mount("remount,size=400m").await;
    assert_eq!(etcd.settled().await["restored"], Value::Null);
    writes.assert_none_lost().await;
    etcd.delete().await;
    Process::output(Command::new("umount").arg("--lazy").arg(&folder)).await;
    println!("cramped has come back on a larger disk");
}

/// Unless it `restarts`, it takes the periodic check to notice.
async fn corrupt_a_member(site: &Site, name: &str, restarts: bool) {
    let (etcd, writes) = busy(site, name, json!({"version": DEFAULT_VERSION})).await;
    let before = etcd.status().await;
    let victim = etcd.roles().await.1.remove(0);
    etcd.rot(&victim, &writes).await;
    if restarts {
        restart_in_place(&victim).await;
    }
    let finding = if restarts {
        format!("{victim} does not start")
    } else {
        format!("the data of {victim} differs")
    };
    let event = format!("Warning MemberCorrupted: {finding}");
    eventually_within(PATIENCE, &event, async || {
        has_event(site, name, &event).await.then_some(())
    })
    .await;
    let replaced = |status: &Value| {
        of_members(status, "id")
            .iter()
            .any(|id| !id.is_null() && !of_members(&before, "id").contains(id))
    };
    etcd.wait("a new member", replaced).await;

    etcd.wait("a healthy cluster", |status| {
        condition(status, "Degraded")["status"] == "False"
    })
    .await;
    let after = of_members(&etcd.settled().await, "id");
    assert_eq!(
        of_members(&before, "id").iter().filter(|id| after.contains(id)).count(),
        2
    );
    writes.assert_none_lost().await;
    println!("{name} has replaced the member that failed a check");
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "slow: it waits ten minutes for a compaction to be checked"]
async fn a_full_disk_is_named_and_bad_data_is_caught() {
    assert!(
        is_on_node(),
        "this mounts and edits volumes, so it runs only on the node of hack/node"
    );
    let site = Site::open("etcd-disks", &[SYSTEM], &[DEFAULT_VERSION]).await;
    let _release = site.install(&chart()).await;
    tokio::join!(
        fill_a_disk(&site),
        corrupt_a_member(&site, "rotten", true),
        corrupt_a_member(&site, "creeping", false)
    );
}
