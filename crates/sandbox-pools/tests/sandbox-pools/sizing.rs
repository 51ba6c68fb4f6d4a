//! Pools that size themselves, roll and leave draining nodes, and claims that insist on a member.

use std::time::Duration;

use serde_json::{Value, json};
use testkit::{Kubelet, key_of, until};

use crate::support::{
    CALM, CLAIM, Lab, POOL, SANDBOX, bound, claim, image, is_ready, message, pool, reason, running, template,
};

fn insisting(name: &str, policy: &str) -> Value {
    claim(name, json!({"sextet": {"memberPolicy": policy}}))
}

#[tokio::test]
async fn a_pool_follows_its_claims_and_stands_aside_for_an_autoscaler() {
    let lab = Lab::open().await;
    let replica = lab.replica(&[]).await;
    let sized = |delay: u32| {
        pool(
            3,
            json!({"sextet": {"autoscaling": {"minReplicas": 1, "maxReplicas": 4, "scaleDownDelaySeconds": delay}}}),
        )
    };
    lab.apply(&template(json!({}))).await;
    lab.apply(&sized(600)).await;
    lab.filled(1).await;
    futures::future::join_all(["a", "b", "c", "d", "e"].map(async |name| lab.serve(&claim(name, json!({}))).await))
        .await;
    lab.filled(4).await;
    let grown = lab.apply(&sized(1)).await;
    assert_eq!(
        [
            &grown["spec"]["replicas"],
            &grown["status"]["sextet"]["desiredReplicas"]
        ],
        [3, 4]
    );
    lab.filled(1).await;
    assert!(replica.link.settle(CALM * 3).await);

    let target = json!({"apiVersion": "extensions.agents.x-k8s.io/v1beta1", "kind": POOL, "name": "warm"});
    lab.apply(&json!({
        "apiVersion": "autoscaling/v2", "kind": "HorizontalPodAutoscaler", "metadata": {"namespace": "lab", "name": "theirs"},
        "spec": {"scaleTargetRef": target, "maxReplicas": 9},
    }))
    .await;
    lab.filled(3).await;
    assert!(message(&lab.get(POOL, "lab/warm").await.unwrap()).contains("HorizontalPodAutoscaler theirs"));
    lab.delete("HorizontalPodAutoscaler", "lab/theirs").await;
    lab.filled(1).await;
}

#[tokio::test]
async fn a_broken_template_stops_a_roll_and_a_sound_one_finishes_it() {
    let lab = Lab::open().await;
    let _replica = lab.replica(&["--sandbox-warm-pool-readiness-grace-period=8s"]).await;
    let rolling = json!({"sextet": {"rollingUpdate": {"maxSurge": 1, "minReadySeconds": 1}}});
    lab.stock_with(2, json!({}), rolling.clone()).await;
    let mut both = pool(2, rolling);
    both["spec"]["updateStrategy"] = json!({"type": "Recreate"});
    assert!(
        lab.try_apply(&both)
            .await
            .unwrap_err()
            .to_string()
            .contains("does not go with")
    );

    lab.apply(&template(running(Kubelet::UNPULLABLE))).await;
    lab.wait_for(POOL, "lab/warm", |pool| reason(pool) == "ImagePullBackOff")
        .await;
    for name in ["a", "b", "c"] {
        let served = lab.serve(&insisting(name, "ReadyOnly")).await;
        assert_eq!(image(&lab.get(SANDBOX, &bound(&served)).await.unwrap()), "shell:1");
    }
    lab.wait_for_event("warm", "Warning RolloutStalled").await;
    lab.wait_for(POOL, "lab/warm", |pool| {
        reason(pool) == "RolloutStalled" && pool["status"]["readyReplicas"] == 2
    })
    .await;

    lab.apply(&template(running("shell:2"))).await;
    until("the end of the roll", async || {
        let members = lab.members().await;
        assert!(members.len() <= 3 && members.iter().filter(|it| is_ready(it)).count() >= 2);
        members.iter().map(image).collect::<Vec<_>>() == ["shell:2"; 2]
    })
    .await;
    lab.wait_for(POOL, "lab/warm", |pool| {
        is_ready(pool) && pool["status"]["sextet"].is_null()
    })
    .await;
}

#[tokio::test]
async fn members_on_a_draining_node_are_withheld_and_replaced_on_request() {
    let mut lab = Lab::open().await;
    let replica = lab.replica(&[]).await;
    let node =
        |spec: Value| json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": Kubelet::NODE}, "spec": spec});
    lab.stock(2).await;
    let members = lab.members().await;
    lab.apply(&node(json!({"unschedulable": true}))).await;
    assert!(replica.link.settle(CALM).await);
    assert_eq!(lab.members().await, members);

    lab.kubelet = Some(Kubelet::with(&lab, "another", Duration::ZERO));
    lab.apply(&node(json!({}))).await;
    let mut paused = pool(2, json!({"sextet": {"replaceOnDrain": true}}));
    lab.reach(&paused, "Full").await;
    paused["metadata"]["annotations"] = json!({"sextet/paused": "true"});
    lab.apply(&paused).await;
    lab.apply(&node(
        json!({"taints": [{"key": "karpenter.sh/disrupted", "effect": "NoSchedule"}]}),
    ))
    .await;
    lab.wait_for(POOL, "lab/warm", |pool| reason(pool) == "NodeDraining")
        .await;
    assert_eq!(bound(&lab.serve(&claim("mine", json!({}))).await), "lab/mine");
    lab.apply(&pool(2, json!({"sextet": {"replaceOnDrain": true}}))).await;
    for member in &members {
        lab.wait_gone(SANDBOX, &key_of(member)).await;
    }
    lab.filled(2).await;
}

#[tokio::test]
async fn a_claim_can_insist_on_a_ready_member() {
    let mut lab = Lab::open().await;
    let _replica = lab.replica(&[]).await;
    lab.stock(0).await;
    lab.reach(&insisting("patient", "ReadyOnly"), "NoReadyMember").await;
    lab.kubelet = None;
    lab.apply(&pool(1, json!({}))).await;
    let member = key_of(&testkit::eventually("a Pod", async || lab.list("Pod").await.pop()).await);
    lab.patch_status(
        "Pod",
        &member,
        json!({"podIP": "10.0.0.1", "podIPs": [{"ip": "10.0.0.1"}]}),
    )
    .await;
    lab.apply(&insisting("hasty", "ReadyOrCold")).await;
    lab.wait_for(CLAIM, "lab/hasty", |it| bound(it) == "lab/hasty").await;
    assert_eq!(reason(&lab.get(CLAIM, "lab/patient").await.unwrap()), "NoReadyMember");
    lab.kubelet = Some(Kubelet::start(&lab));
    assert_eq!(bound(&lab.wait_for(CLAIM, "lab/patient", is_ready).await), member);

    let mut impossible = insisting("impossible", "ReadyOnly");
    impossible["spec"]["env"] = json!([{"name": "A", "value": "b"}]);
    lab.reach(&impossible, "InvalidConfiguration").await;
}

#[tokio::test]
async fn an_empty_pool_that_sizes_itself_grows_for_the_claims_that_wait() {
    let lab = Lab::open().await;
    let _replica = lab.replica(&[]).await;
    let from_zero = json!({"sextet": {"autoscaling": {"maxReplicas": 2, "buffer": 0}}});
    lab.stock_with(0, json!({}), from_zero).await;
    let serve = async |name| lab.serve(&insisting(name, "ReadyOnly")).await;
    for served in futures::future::join_all(["a", "b", "c", "d", "e"].map(serve)).await {
        assert!(bound(&served).starts_with("lab/warm-"));
    }
}

#[tokio::test]
async fn a_new_member_is_neither_counted_nor_handed_out_until_one_has_stayed_ready() {
    let lab = Lab::open().await;
    let _replica = lab.replica(&[]).await;
    let rolling = |seconds: u32| json!({"sextet": {"rollingUpdate": {"minReadySeconds": seconds}}});
    lab.stock_with(1, json!({}), rolling(600)).await;
    lab.apply(&template(running("shell:2"))).await;
    lab.filled(2).await;
    for name in ["a", "b"] {
        let served = lab.serve(&insisting(name, "ReadyOnly")).await;
        assert_eq!(image(&lab.get(SANDBOX, &bound(&served)).await.unwrap()), "shell:1");
    }
    lab.reach(&pool(1, rolling(1)), "Full").await;
    let served = lab.serve(&insisting("c", "ReadyOnly")).await;
    assert_eq!(image(&lab.get(SANDBOX, &bound(&served)).await.unwrap()), "shell:2");
}
