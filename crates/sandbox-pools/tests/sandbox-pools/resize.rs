//! Members that wait small, and claims that raise them.

use std::time::Duration;

use serde_json::json;
use testkit::{Fault, Kubelet, key_of};

use crate::support::{
    CALM, CLAIM, Lab, POOL, SANDBOX, bound, claim, cpu, is_ready, message, pool, reason, refuse, resizable, template,
    uid, with_cpu,
};

const FULL_NODE: &str = "a-full-node";

#[tokio::test]
async fn a_claim_is_ready_once_its_pod_has_been_raised_within_the_bounds() {
    let mut lab = Lab::open().await;
    let replica = lab.replica(&[]).await;
    lab.stock_with(1, resizable(), json!({})).await;
    let member = key_of(&lab.members().await[0]);
    let before = lab.get("Pod", &member).await.unwrap();
    let refused = lab.reach(&claim("mine", with_cpu("3")), "InvalidConfiguration").await;
    assert!(message(&refused).contains("at most 2"));

    lab.kubelet = None;
    let waiting = lab.reach(&claim("mine", with_cpu("1")), "Resizing").await;
    assert!(waiting["status"]["sandbox"].is_null());
    lab.kubelet = Some(Kubelet::start(&lab));
    assert_eq!(bound(&lab.wait_for(CLAIM, "lab/mine", is_ready).await), member);
    assert_eq!(cpu(&lab.get("Pod", &member).await.unwrap()), "1");
    assert!(lab.get(SANDBOX, &member).await.unwrap()["metadata"]["annotations"]["sextet/on-trial"].is_null());

    lab.serve(&claim("mine", with_cpu("2"))).await;
    let after = lab.get("Pod", &member).await.unwrap();
    assert_eq!((uid(&after), cpu(&after)), (uid(&before), &json!("2")));
    assert!(replica.link.settle(CALM).await);
}

#[tokio::test]
async fn without_room_a_claim_takes_another_member_or_starts_cold() {
    let mut lab = Lab::open().await;
    lab.kubelet = Some(Kubelet::with(&lab, FULL_NODE, Duration::ZERO));
    let _replica = lab.replica(&["--sandbox-warm-pool-replenish-delay=1h"]).await;
    lab.stock_with(3, resizable(), json!({})).await;
    lab.kubelet = Some(Kubelet::start(&lab));
    lab.apply(&pool(4, json!({}))).await;
    lab.filled(4).await;

    let warm = lab.serve(&claim("warm-one", with_cpu("1"))).await;
    let pod = lab.get("Pod", &bound(&warm)).await.unwrap();
    assert_eq!(
        (&pod["spec"]["nodeName"], cpu(&pod)),
        (&json!(Kubelet::NODE), &json!("1"))
    );
    assert_ne!(bound(&warm), "lab/warm-one");
    lab.wait_for_event("warm-one", "Normal ResizeAbandoned").await;
    assert_eq!(bound(&lab.serve(&claim("cold", with_cpu("1"))).await), "lab/cold");
    assert_eq!(cpu(&lab.get("Pod", "lab/cold").await.unwrap()), "1");
    assert_eq!(lab.members().await.len(), 2, "the full node has cost one member");
}

#[tokio::test]
async fn a_refused_resize_costs_a_new_claim_one_member_and_a_user_nothing() {
    let lab = Lab::open().await;
    let replica = lab.replica(&[]).await;
    lab.stock_with(2, resizable(), json!({})).await;
    let used = bound(&lab.serve(&claim("used", json!({}))).await);
    refuse(&replica.link, "patch", "pods/resize", 403);
    assert_eq!(bound(&lab.serve(&claim("new", with_cpu("1"))).await), "lab/new");
    assert_eq!(
        bound(&lab.reach(&claim("used", with_cpu("1")), "ResizeRefused").await),
        used
    );
    replica.link.intercept(|_| Fault::None);
    let served = lab
        .wait_for(CLAIM, "lab/used", |it| reason(it) == "DependenciesReady")
        .await;
    assert_eq!(bound(&served), used);
}

#[tokio::test]
async fn a_raise_without_room_can_be_withdrawn() {
    let mut lab = Lab::open().await;
    lab.kubelet = Some(Kubelet::with(&lab, FULL_NODE, Duration::ZERO));
    let _replica = lab.replica(&[]).await;
    lab.stock_with(0, resizable(), json!({})).await;
    lab.serve(&claim("mine", with_cpu("1"))).await;
    let asked = |spec: &serde_json::Value| spec["containers"][0]["resources"]["requests"]["cpu"].clone();
    for (spec, next) in [(with_cpu("500m"), "500m"), (json!({}), "100m")] {
        lab.reach(&claim("mine", with_cpu("2")), "ResizePending").await;
        lab.serve(&claim("mine", spec)).await;
        assert_eq!(asked(&lab.get("Pod", "lab/mine").await.unwrap()["spec"]), "1");
        assert_eq!(
            asked(&lab.get(SANDBOX, "lab/mine").await.unwrap()["spec"]["podTemplate"]["spec"]),
            next
        );
    }
}

#[tokio::test]
async fn a_claim_that_insists_stops_trying_and_holds_up_no_other() {
    let lab = Lab::open().await;
    let replica = lab.replica(&[]).await;
    lab.stock_with(1, resizable(), json!({})).await;
    let insisting = |name, cpu| {
        let mut claim = claim(name, with_cpu(cpu));
        claim["spec"]["sextet"]["memberPolicy"] = "ReadyOnly".into();
        claim
    };
    refuse(&replica.link, "patch", "pods/resize", 403);
    lab.apply(&insisting("greedy", "2")).await;
    lab.wait_for(CLAIM, "lab/greedy", |it| {
        message(it).contains("no member could be resized")
    })
    .await;
    replica.link.intercept(|_| Fault::None);
    lab.serve(&insisting("modest", "2")).await;
    lab.serve(&insisting("greedy", "1")).await;
    let deletes = replica
        .link
        .writes()
        .into_iter()
        .filter(|it| it.starts_with("delete sandboxes"));
    assert_eq!(deletes.count(), 1);
}

#[tokio::test]
async fn a_pool_replaces_members_that_cannot_be_resized_and_names_a_mistaken_bound() {
    let lab = Lab::open().await;
    let _replica = lab.replica(&[]).await;
    lab.stock(1).await;
    let unsized_member = key_of(&lab.members().await[0]);
    let mut spec = resizable();
    spec["sextet"]["resize"][0]["maxAllowed"]["memory"] = "2GB".into();
    lab.apply_unchecked(&template(spec)).await;
    lab.wait_for(POOL, "lab/warm", |it| {
        reason(it) == "InvalidTemplate" && message(it).contains("2GB")
    })
    .await;
    lab.wait_gone(SANDBOX, &unsized_member).await;
}
