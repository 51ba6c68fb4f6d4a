//! Owners that are gone while the cache still shows them, beside the real garbage collector.

use kube::api::DeleteParams;
use sandbox_pools::Options;
use serde_json::json;
use testkit::{Link, Watches, key_of};

use crate::support::{
    CALM, CLAIM, Lab, NEVER, POOL, PVC, SANDBOX, TEMPLATE, bound, claim, owner, running, sandbox, uid, volumes,
};

const BOX: &str = "lab/box";

/// As `kubectl delete --cascade=orphan`.
async fn orphan(lab: &Lab, kind: &str, name: &str) {
    lab.collection(kind, Some("lab"))
        .await
        .delete(name, &DeleteParams::orphan())
        .await
        .unwrap();
    lab.wait_gone(kind, &format!("lab/{name}")).await;
}

/// Holds back the events of `resource`, and returns how many writes there have been.
async fn lag(link: &Link, resource: &str) -> usize {
    assert!(link.settle(CALM).await);
    link.watches(Watches::Lagging(resource.into(), NEVER));
    link.writes().len()
}

/// Requires that the controller has written nothing since but statuses, which nothing receives.
async fn assert_idle(link: &Link, since: usize) {
    assert!(link.settle(CALM).await);
    let mut writes = link.writes().split_off(since);
    writes.retain(|write| !write.contains("/status "));
    assert_eq!(writes, [""; 0]);
}

#[tokio::test]
async fn an_orphaned_volume_pod_and_service_stay() {
    let lab = Lab::open().await;
    let _collector = lab.garbage_collector();
    let (link, _controller) = lab.linked(Options::default()).await;
    lab.serve(&sandbox(
        "box",
        json!({"service": true, "volumeClaimTemplates": volumes()}),
    ))
    .await;
    let mut children = Vec::new();
    for (kind, key) in [(PVC, "lab/data-box"), ("Pod", BOX), ("Service", BOX)] {
        children.push((kind, lab.get(kind, key).await.unwrap()));
    }
    let since = lag(&link, "sandboxes").await;
    orphan(&lab, SANDBOX, "box").await;
    assert_idle(&link, since).await;
    for (kind, before) in children {
        let after = lab.get(kind, &key_of(&before)).await.unwrap();
        assert_eq!(uid(&after), uid(&before));
        assert!(
            owner(&after).is_null() && after["metadata"]["deletionTimestamp"].is_null(),
            "{after}"
        );
    }
}

#[tokio::test]
async fn a_deleted_sandbox_gets_no_new_children() {
    let lab = Lab::open().await;
    let _collector = lab.garbage_collector();
    let (link, _controller) = lab.linked(Options::default()).await;
    lab.serve(&sandbox("box", json!({"service": true}))).await;
    let since = lag(&link, "sandboxes").await;
    lab.delete(SANDBOX, BOX).await;
    lab.wait_gone("Pod", BOX).await;
    lab.wait_gone("Service", BOX).await;
    assert_idle(&link, since).await;
}

#[tokio::test]
async fn orphaned_members_stay_even_if_they_are_stale() {
    let lab = Lab::open().await;
    let _collector = lab.garbage_collector();
    let (link, _controller) = lab.linked(Options::default()).await;
    lab.stock(1).await;
    lab.patch(TEMPLATE, "lab/shell", json!({"spec": running("shell:2")}))
        .await;
    assert!(link.settle(CALM).await);
    lab.patch(POOL, "lab/warm", json!({"spec": {"replicas": 2}})).await;
    lab.filled(2).await;
    lag(&link, "sandboxwarmpools").await;
    let members = lab.members().await;
    orphan(&lab, POOL, "warm").await;
    assert!(link.settle(CALM).await);
    let left = lab.list(SANDBOX).await;
    assert_eq!(
        left.iter().map(uid).collect::<Vec<_>>(),
        members.iter().map(uid).collect::<Vec<_>>()
    );
    assert!(left.iter().all(|sandbox| owner(sandbox).is_null()));
}

#[tokio::test]
async fn a_deleted_pool_is_not_refilled_nor_a_deleted_templates_policy_made_again() {
    let lab = Lab::open().await;
    let _collector = lab.garbage_collector();
    let (link, _controller) = lab.linked(Options::default()).await;
    lab.stock(1).await;
    let member = key_of(&lab.members().await[0]);
    let since = lag(&link, "sandboxwarmpools").await;
    lab.delete(POOL, "lab/warm").await;
    lab.wait_gone("Pod", &member).await;
    assert_idle(&link, since).await;

    let since = lag(&link, "sandboxtemplates").await;
    lab.delete(TEMPLATE, "lab/shell").await;
    lab.wait_gone("NetworkPolicy", "lab/shell-network-policy").await;
    assert!(link.settle(CALM).await);
    let mut writes = link.writes().split_off(since);
    writes.retain(|write| !write.contains("/status "));
    assert_eq!(writes, ["delete networkpolicies lab/shell-network-policy"]);
}

#[tokio::test]
async fn a_claim_that_is_gone_takes_no_second_sandbox_and_its_orphan_stays() {
    let lab = Lab::open().await;
    let _collector = lab.garbage_collector();
    let (link, _controller) = lab.linked(Options::default()).await;
    lab.stock(2).await;
    let kept = bound(&lab.serve(&claim("orphaning", json!({}))).await);
    let taken = bound(&lab.serve(&claim("deleted", json!({}))).await);
    let since = lag(&link, "sandboxclaims").await;
    let members = lab.members().await;
    orphan(&lab, CLAIM, "orphaning").await;
    lab.delete(CLAIM, "lab/deleted").await;
    lab.wait_gone("Pod", &taken).await;
    assert!(link.settle(CALM).await);

    assert_eq!(lab.members().await, members);
    assert!(owner(&lab.get(SANDBOX, &kept).await.unwrap()).is_null());
    let writes = link.writes().split_off(since);
    assert!(
        writes
            .iter()
            .all(|write| write.ends_with(&kept) && write.starts_with("patch ")),
        "{writes:?}"
    );
    for name in ["orphaning", "deleted"] {
        assert!(
            lab.events(name)
                .await
                .iter()
                .all(|event| !event.contains("SandboxLost"))
        );
    }
}
