use std::process::Command;

use e2e::etcd::{Site, of_members, volumes};
use serde_json::{Value, json};
use testkit::Process;

use crate::busy;

fn changed_ids(before: &Value, after: &Value) -> usize {
    of_members(before, "id")
        .iter()
        .zip(of_members(after, "id"))
        .filter(|(old, new)| *old != new)
        .count()
}

pub(crate) async fn lose_members_and_a_claim(site: &Site) {
    let (etcd, writes) = busy(site, "hardy", json!({"volumeClaimTemplate": volumes()})).await;
    let before = etcd.status().await;
    etcd.recovered_from(&etcd.kill(&[&etcd.roles().await.1[0]]).await).await;
    let after = etcd.recovered_from(&etcd.kill(&[&etcd.roles().await.0]).await).await;
    assert_eq!(changed_ids(&before, &after), 0);

    site.delete("PersistentVolumeClaim", &etcd.key_of("hardy-2")).await;
    let after = etcd.recovered_from(&etcd.kill(&["hardy-2"]).await).await;
    assert_eq!((changed_ids(&before, &after), &after["restored"]), (1, &Value::Null));
    writes.assert_none_lost().await;

    // Without claims, each such loss takes a new member.
    let before = etcd.edit(json!({"volumeClaimTemplate": null, "emptyDir": true})).await;
    let after = etcd.recovered_from(&etcd.kill(&[&etcd.roles().await.0]).await).await;
    assert_eq!((changed_ids(&before, &after), &after["restored"]), (1, &Value::Null));
    writes.assert_none_lost().await;
    println!("hardy has outlasted the loss of a follower, a leader and a claim");
}

pub(crate) async fn cut_off_a_member(site: &Site) {
    assert!(
        e2e::etcd::is_on_node(),
        "this changes the firewall, so it runs only on the node of hack/node"
    );
    let (etcd, writes) = busy(site, "split", json!({"volumeClaimTemplate": volumes()})).await;
    let before = etcd.status().await;
    let (leader, _) = etcd.roles().await;
    let pod = site.get("Pod", &etcd.key_of(&leader)).await.unwrap();
    let address = pod["status"]["podIP"].as_str().unwrap().to_owned();
    let change_firewall = async |verb: &str| {
        for side in ["--source", "--destination"] {
            let rule = ["--wait", verb, "FORWARD", side, &address, "--jump", "DROP"];
            Process::output(Command::new("iptables").args(rule)).await;
        }
    };
    change_firewall("--insert").await;
    etcd.wait("the others to carry on", |status| {
        status["phase"] == "Degrading" && status["ready"] == true
    })
    .await;
    writes.assert_none_lost().await;
    let after = etcd.recovered_from(&[pod]).await;
    change_firewall("--delete").await;
    assert_eq!((changed_ids(&before, &after), &after["restored"]), (1, &Value::Null));
    writes.assert_none_lost().await;
    println!("split has replaced the leader that was cut off");
}
