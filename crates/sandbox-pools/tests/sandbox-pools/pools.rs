use serde_json::{Value, json};
use testkit::{Fault, Kubelet, Watches, eventually, until};

use crate::support::{
    CALM, Lab, POOL, SANDBOX, TEMPLATE, bound, claim, image, mark, name, pool, running, sandbox, template,
};

const POLICY: &str = "lab/shell-network-policy";

async fn replacement(lab: &Lab, of: &Value) -> Value {
    eventually("a new member", async || {
        lab.members().await.into_iter().find(|member| name(member) != name(of))
    })
    .await
}

#[tokio::test]
async fn the_policy_follows_the_template_and_spares_a_foreign_one() {
    let lab = Lab::open().await;
    let replica = lab.replica(&[]).await;
    lab.apply(&json!({"apiVersion": "networking.k8s.io/v1", "kind": "NetworkPolicy", "metadata": {"namespace": "lab", "name": "shell-network-policy"}, "spec": {"podSelector": {}}})).await;
    lab.apply(&template(json!({}))).await;
    lab.wait_for_event("shell", "Warning NetworkPolicyConflict").await;
    lab.delete("NetworkPolicy", POLICY).await;
    let router = "/spec/ingress/0/from/0/namespaceSelector/matchLabels/kubernetes.io~1metadata.name";
    lab.wait_for("NetworkPolicy", POLICY, |policy| {
        policy.pointer(router) == Some(&json!("system"))
    })
    .await;

    lab.apply(&template(
        json!({"networkPolicy": {"egress": [{"ports": [{"port": 53}], "to": [{"podSelector": {"matchLabels": {}}}]}]}}),
    ))
    .await;
    lab.wait_for("NetworkPolicy", POLICY, |policy| policy["spec"]["ingress"].is_null())
        .await;
    assert!(replica.link.settle(CALM).await);
    let patches = replica
        .link
        .writes()
        .iter()
        .filter(|write| write.starts_with("patch networkpolicies"))
        .count();
    assert_eq!(patches, 2, "one for its owners, and one for the edit");
    lab.apply(&template(json!({"networkPolicyManagement": "Unmanaged"})))
        .await;
    lab.wait_gone("NetworkPolicy", POLICY).await;
}

#[tokio::test]
async fn outdated_members_are_handed_out_or_recreated() {
    let lab = Lab::open().await;
    let _replica = lab.replica(&[]).await;
    lab.apply(&pool(2, json!({}))).await;
    lab.wait_for_event("warm", "Warning TemplateNotFound").await;
    lab.stock(2).await;
    lab.patch(TEMPLATE, "lab/shell", json!({"spec": running("shell:2")}))
        .await;
    let taken = bound(&lab.serve(&claim("mine", json!({}))).await);
    lab.apply(&pool(2, json!({"updateStrategy": {"type": "Recreate"}})))
        .await;
    until("two new members", async || {
        lab.members().await.iter().map(image).collect::<Vec<_>>() == ["shell:2"; 2]
    })
    .await;
    assert_eq!(image(&lab.get(SANDBOX, &taken).await.unwrap()), "shell:1");
}

#[tokio::test]
async fn ended_and_stuck_members_are_replaced() {
    let lab = Lab::open().await;
    let replica = lab.replica(&["--leader-elect=false"]).await;
    lab.stock(1).await;
    let first = lab.members().await.remove(0);
    lab.apply(&template(running(Kubelet::UNPULLABLE))).await;
    assert!(replica.link.settle(CALM).await);
    lab.patch_status("Pod", &testkit::key_of(&first), json!({"phase": "Succeeded"}))
        .await;
    let second = replacement(&lab, &first).await;
    drop(replica);
    let _impatient = lab
        .replica(&["--leader-elect=false", "--sandbox-warm-pool-readiness-grace-period=2s"])
        .await;
    replacement(&lab, &second).await;
}

#[tokio::test]
async fn an_unschedulable_member_is_held() {
    let mut lab = Lab::open().await;
    lab.kubelet = None;
    let patient = lab.replica(&["--leader-elect=false"]).await;
    lab.apply(&template(json!({}))).await;
    lab.apply(&pool(1, json!({}))).await;
    let key = testkit::key_of(&eventually("a Pod", async || lab.list("Pod").await.pop()).await);
    lab.patch_status(
        "Pod",
        &key,
        json!({"conditions": [{"type": "PodScheduled", "status": "False", "reason": "Unschedulable"}]}),
    )
    .await;
    lab.wait_for(SANDBOX, &key, |member| {
        member["status"].to_string().contains("Unschedulable")
    })
    .await;
    drop(patient);
    let _replica = lab
        .replica(&["--leader-elect=false", "--sandbox-warm-pool-readiness-grace-period=1s"])
        .await;
    lab.wait_for_event("warm", "Warning WarmPoolNotProgressing").await;
    assert!(lab.get(SANDBOX, &key).await.is_some());
    lab.kubelet = Some(Kubelet::start(&lab));
    lab.wait_for_event("warm", "Normal WarmPoolProgressing").await;
}

#[tokio::test]
async fn lost_answers_and_a_lagging_cache_make_no_extra_member() {
    let lab = Lab::open().await;
    let replica = lab.replica(&[]).await;
    replica.link.watches(Watches::Lagging("sandboxes".into(), CALM * 2));
    replica.link.intercept(|request| {
        if request.verb == "create" && request.resource == "sandboxes" {
            Fault::Misreport(504)
        } else {
            Fault::None
        }
    });
    lab.stock(2).await;
    assert!(replica.link.settle(CALM * 3).await);
    assert_eq!(lab.list("Pod").await.len(), 2);
    assert!(replica.link.writes().iter().all(|write| !write.starts_with("delete")));
}

#[tokio::test]
async fn status_only_mode_counts_and_touches_nothing() {
    let lab = Lab::open().await;
    let replica = lab.replica(&["--sandbox-warm-pool-disable-cr-management"]).await;
    let mut outsider = sandbox("outsider", json!({}));
    outsider["metadata"]["labels"] = json!({"agents.x-k8s.io/warm-pool-sandbox": sandbox_pools::name_hash("warm")});
    lab.apply(&outsider).await;
    lab.apply(&pool(3, json!({}))).await;
    lab.filled(1).await;
    let selector = format!(
        "agents.x-k8s.io/warm-pool-sandbox={}",
        mark(&outsider, "labels", "warm-pool-sandbox").as_str().unwrap()
    );
    assert_eq!(lab.get(POOL, "lab/warm").await.unwrap()["status"]["selector"], selector);
    assert!(replica.link.writes().iter().all(|write| !write.contains(" sandboxes ")));
}

#[tokio::test]
async fn refused_creates_and_deletes_are_reported_and_backed_off() {
    let lab = Lab::open().await;
    let replica = lab.replica(&[]).await;
    lab.stock(2).await;
    replica.link.intercept(|request| {
        if request.is_write() && request.resource == "sandboxes" {
            Fault::Refuse(403)
        } else {
            Fault::None
        }
    });
    for (replicas, step) in [(9, "create"), (1, "delete")] {
        let generation = lab.apply(&pool(replicas, json!({}))).await["metadata"]["generation"].take();
        lab.wait_for_event("warm", &format!("Warning WarmPoolFailed: {step}"))
            .await;
        lab.wait_for(POOL, "lab/warm", |pool| {
            pool["status"]["observedGeneration"] == generation
        })
        .await;
        assert!(replica.link.settle(CALM).await);
    }
}
