//! Many claims at once, on a pool of a quarter as many.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use futures::{StreamExt, TryStreamExt};
use kube::{
    ResourceExt,
    api::{ListParams, WatchEvent, WatchParams},
};
use sandbox_pools::Sandbox;
use serde_json::{Value, json};
use testkit::{Replica, Request, Signal, Task, eventually_within, until};

use crate::support::{
    CALM, CLAIM, Lab, POOL, SANDBOX, TEMPLATE, claim, is_ready, name, owner, pool, running, sandbox, template,
};

/// More than there are workers for claims.
const CLAIMS: usize = 60;
const SIZE: usize = CLAIMS / 4;
const PATIENCE: Duration = Duration::from_mins(4);
const LEASE: &str = "system/a3317529.agent-sandbox.x-k8s.io";

/// Follows every change to a Sandbox since `version`, and panics if the pool overshoots, or if a
/// claim's Sandbox changes hands or is deleted. It ends once it has seen the Sandbox `end`, and
/// returns how many it saw go to claims.
async fn referee(sandboxes: kube::Api<Sandbox>, mut version: String, size: usize) -> usize {
    let mut owners = BTreeMap::<String, (String, String)>::new();
    loop {
        let mut events = sandboxes
            .watch(&WatchParams::default(), &version)
            .await
            .unwrap()
            .boxed();
        while let Some(event) = events.try_next().await.unwrap() {
            let is_deleted = matches!(event, WatchEvent::Deleted(_));
            let sandbox = match event {
                WatchEvent::Added(sandbox) | WatchEvent::Modified(sandbox) | WatchEvent::Deleted(sandbox) => sandbox,
                WatchEvent::Bookmark(_) => continue,
                WatchEvent::Error(error) => panic!("the watch failed: {error:?}"),
            };
            if sandbox.name_any() == "end" {
                return owners.values().filter(|(kind, _)| kind == CLAIM).count();
            }
            version = sandbox.resource_version().unwrap();
            let [owner] = sandbox.owner_references() else {
                panic!("{} has not one owner", sandbox.name_any())
            };
            let now = (!is_deleted).then(|| (owner.kind.clone(), owner.name.clone()));
            let before = owners.remove(&sandbox.name_any()).filter(|(kind, _)| kind == CLAIM);
            assert!(
                before.is_none() || before == now,
                "{} went from {before:?} to {now:?}",
                sandbox.name_any()
            );
            owners.extend(now.map(|now| (sandbox.name_any(), now)));
            assert!(
                owners.values().filter(|(kind, _)| kind == POOL).count() <= size,
                "the pool overshot"
            );
        }
    }
}

/// `meanwhile` happens once the first member is being taken, while most claims are still being made.
async fn burst(count: usize, size_after: usize, meanwhile: impl AsyncFnOnce(&Lab, &mut Replica)) -> Lab {
    let size = count / 4;
    let lab = Lab::open().await;
    let sandboxes = kube::Api::<Sandbox>::namespaced(lab.client(), "lab");
    let version = sandboxes
        .list(&ListParams::default())
        .await
        .unwrap()
        .metadata
        .resource_version
        .unwrap();
    let referee = Task::spawn(referee(sandboxes, version, size));
    let mut replica = lab.replica(&[]).await;
    lab.apply(&template(json!({}))).await;
    lab.apply(&pool(size, json!({"updateStrategy": {"type": "Recreate"}})))
        .await;
    lab.filled(size).await;
    replica.program.wait_until_leading(true).await;
    let mut standby = lab.replica(&[]).await;

    let claims: Vec<Value> = (0..count)
        .map(|number| claim(&format!("claim-{number}"), json!({})))
        .collect();
    let create = futures::stream::iter(&claims).for_each_concurrent(64, |claim| async { drop(lab.apply(claim).await) });
    tokio::join!(create, async {
        let is_transfer = |request: &Request| request.verb == "patch" && request.resource == "sandboxes";
        until("the first transfer", async || {
            replica.link.requests().iter().any(is_transfer)
        })
        .await;
        meanwhile(&lab, &mut replica).await;
    });

    let (claims, sandboxes) = eventually_within(
        PATIENCE,
        "every claim to be served and the pool to be full",
        async || {
            tokio::time::sleep(CALM).await;
            // On a busy machine it can lose the Lease and end, and a kubelet would start it again.
            if standby.program.status().is_some() {
                standby = lab.replica(&[]).await;
            }
            let claims = Some(lab.list(CLAIM).await).filter(|claims| claims.iter().all(is_ready))?;
            let is_calm = tokio::join!(replica.link.settle(CALM), standby.link.settle(CALM)) == (true, true);
            Some((claims, lab.list(SANDBOX).await))
                .filter(|(_, all)| is_calm && all.len() == count + size_after && all.iter().all(is_ready))
        },
    )
    .await;
    let mut taken = BTreeSet::new();
    for claim in &claims {
        let own: Vec<&str> = sandboxes
            .iter()
            .filter(|sandbox| owner(sandbox)["uid"] == claim["metadata"]["uid"])
            .map(name)
            .collect();
        assert_eq!(own, [claim["status"]["sandbox"]["name"].as_str().unwrap()]);
        taken.insert(own[0]);
    }
    assert_eq!(taken.len(), count);
    assert!(taken.iter().any(|name| name.starts_with("warm-")));
    lab.filled(size_after).await;
    lab.apply(&sandbox("end", json!({}))).await;
    assert_eq!(referee.join().await, count);
    lab
}

/// One burst fills a small machine. As tests of their own they would have to wait for one another, and keep
/// threads from the rest.
#[tokio::test]
async fn each_claim_gets_one_sandbox() {
    undisturbed().await;
    across_a_leader_change().await;
    across_a_leaders_crash().await;
    while_the_pool_shrinks().await;
    while_the_template_changes().await;
}

async fn undisturbed() {
    burst(200, 50, async |_, _| {}).await;
}

async fn across_a_leader_change() {
    burst(CLAIMS, SIZE, async |_, leader| {
        leader.program.signal(Signal::TERM);
        assert!(leader.program.wait().await.success());
    })
    .await;
}

async fn across_a_leaders_crash() {
    burst(CLAIMS, SIZE, async |lab, leader| {
        leader.program.signal(Signal::KILL);
        leader.program.wait().await;
        // The standby need not wait the whole 15 s.
        lab.patch("Lease", LEASE, json!({"spec": {"leaseDurationSeconds": 1}}))
            .await;
    })
    .await;
}

async fn while_the_pool_shrinks() {
    burst(CLAIMS, 2, async |lab, _| {
        drop(lab.patch(POOL, "lab/warm", json!({"spec": {"replicas": 2}})).await);
    })
    .await;
}

async fn while_the_template_changes() {
    let lab = burst(CLAIMS, SIZE, async |lab, _| {
        drop(
            lab.patch(TEMPLATE, "lab/shell", json!({"spec": running("shell:2")}))
                .await,
        );
    })
    .await;
    assert!(
        lab.members()
            .await
            .iter()
            .all(|member| member["spec"]["podTemplate"]["spec"]["containers"][0]["image"] == "shell:2")
    );
}
