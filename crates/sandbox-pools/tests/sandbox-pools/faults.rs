//! What the API server refuses, and what changes behind the controller's back.

use sandbox_pools::Options;
use serde_json::{Value, json};
use testkit::{Fault, Watches, eventually, key_of, until};

use crate::support::{
    CALM, CLAIM, Lab, SANDBOX, bound, claim, condition, is_ready, mark, name, pool, reason, refuse, sandbox, template,
    volumes,
};

const MINE: &str = "lab/mine";
const BOX: &str = "lab/box";

#[tokio::test]
async fn a_refused_transfer_leaves_no_false_annotation_and_does_not_spin() {
    let lab = Lab::open().await;
    let (link, _controller) = lab.linked(Options::default()).await;
    lab.stock(1).await;
    refuse(&link, "patch", "sandboxes", 403);
    let refused = lab.reach(&claim("mine", json!({})), "ReconcilerError").await;
    assert!(
        ["sandbox-name", "claim-first-ready-at"]
            .iter()
            .all(|key| mark(&refused, "annotations", key).is_null())
    );
    assert!(link.settle(CALM).await);
    assert_eq!(
        link.writes()
            .iter()
            .filter(|write| write.starts_with("patch sandboxclaims "))
            .count(),
        2
    );

    link.intercept(|_| Fault::None);
    let served = lab.wait_for(CLAIM, MINE, is_ready).await;
    assert_eq!(
        mark(&served, "annotations", "sandbox-name"),
        &served["status"]["sandbox"]["name"]
    );
}

#[tokio::test]
async fn a_claim_that_cannot_be_annotated_says_so() {
    let lab = Lab::open().await;
    let (link, _controller) = lab.linked(Options::default()).await;
    lab.stock(1).await;
    refuse(&link, "patch", "sandboxclaims", 403);
    let held = bound(&lab.reach(&claim("mine", json!({})), "ReconcilerError").await);
    link.intercept(|_| Fault::None);
    assert_eq!(bound(&lab.wait_for(CLAIM, MINE, is_ready).await), held);
}

#[tokio::test]
async fn a_claim_names_contention_and_each_way_that_a_create_fails() {
    let lab = Lab::open().await;
    let (link, _controller) = lab.linked(Options::default()).await;
    lab.apply(&pool(0, json!({}))).await;
    let missing = lab.reach(&claim("mine", json!({})), "TemplateNotFound").await;
    assert_eq!(
        condition(&missing, "Ready")["message"],
        r#"SandboxTemplate "shell" not found"#
    );
    refuse(&link, "create", "sandboxes", 409);
    lab.apply(&template(json!({}))).await;
    lab.wait_for(CLAIM, MINE, |claim| reason(claim) == "SandboxCreatePending")
        .await;
    refuse(&link, "create", "sandboxes", 422);
    lab.wait_for(CLAIM, MINE, |claim| reason(claim) == "InvalidConfiguration")
        .await;
    lab.delete(CLAIM, MINE).await;

    link.intercept(|_| Fault::None);
    lab.stock(1).await;
    refuse(&link, "patch", "sandboxes", 409);
    lab.reach(&claim("other", json!({})), "AdoptionConflict").await;
    link.intercept(|_| Fault::None);
    lab.wait_for(CLAIM, "lab/other", is_ready).await;
}

#[tokio::test]
async fn a_member_whose_pod_was_lost_is_not_handed_out_as_ready() {
    let lab = Lab::open().await;
    let (link, _controller) = lab.linked(Options::default()).await;
    lab.stock(1).await;
    let member = key_of(&lab.members().await[0]);
    refuse(&link, "patch", "sandboxes/status", 500);
    lab.patch_status(
        "Pod",
        &member,
        json!({"conditions": [{"type": "Ready", "status": "False"}]}),
    )
    .await;
    until("the Pod's change to be seen", async || {
        link.requests()
            .iter()
            .any(|it| it.code().is_none() && it.resource == "sandboxes/status")
    })
    .await;
    lab.apply(&claim("mine", json!({}))).await;
    assert_eq!(
        bound(
            &lab.wait_for(CLAIM, MINE, |claim| claim["status"]["sandbox"].is_object())
                .await
        ),
        MINE
    );
}

#[tokio::test]
async fn members_go_to_the_oldest_claims_that_still_wait() {
    let mut lab = Lab::open().await;
    lab.kubelet = None;
    let mut options = Options::default();
    options.claims.candidate_grace = CALM * 1_000;
    let (link, _controller) = lab.linked(options).await;
    lab.apply(&template(json!({}))).await;
    lab.apply(&pool(2, json!({}))).await;
    let pod = eventually("two Pods", async || lab.list("Pod").await.into_iter().nth(1)).await;
    for name in ["z-deleted", "y-next", "a-last"] {
        lab.apply(&claim(name, json!({}))).await;
        assert!(link.settle(CALM).await);
    }
    lab.delete(CLAIM, "lab/z-deleted").await;
    lab.patch_status(
        "Pod",
        &key_of(&pod),
        json!({"podIP": "10.1.1.1", "podIPs": [{"ip": "10.1.1.1"}]}),
    )
    .await;
    lab.wait_for(CLAIM, "lab/y-next", |claim| bound(claim) == key_of(&pod))
        .await;
    assert!(lab.get(CLAIM, "lab/a-last").await.unwrap()["status"]["conditions"].is_null());
}

#[tokio::test]
async fn a_shrink_spares_a_member_that_was_taken_unseen() {
    let lab = Lab::open().await;
    let (link, _controller) = lab.linked(Options::default()).await;
    lab.stock(1).await;
    let member = key_of(&lab.members().await[0]);
    link.watches(Watches::Lagging("sandboxes".into(), CALM * 200));
    let taker = json!({"apiVersion": "v1", "kind": "ConfigMap", "name": "taker", "uid": "u", "controller": true});
    lab.patch(SANDBOX, &member, json!({"metadata": {"ownerReferences": [taker]}}))
        .await;
    lab.apply(&pool(0, json!({}))).await;
    until("a delete to lose", async || {
        link.requests()
            .iter()
            .any(|it| it.verb == "delete" && it.code() == Some(409))
    })
    .await;
    assert!(lab.get(SANDBOX, &member).await.is_some());
}

#[tokio::test]
async fn a_pool_recovers_once_its_templates_labels_are_mended() {
    let lab = Lab::open().await;
    let _controller = lab.linked(Options::default()).await;
    lab.apply(&template(
        json!({"podTemplate": {"metadata": {"labels": {"team": "a b"}}}}),
    ))
    .await;
    lab.apply(&pool(1, json!({}))).await;
    let is_invalid = |member: &Value| reason(member) == "InvalidConfiguration";
    let invalid = eventually("an invalid member", async || {
        lab.members().await.into_iter().find(is_invalid)
    })
    .await;
    lab.stock(1).await;
    assert_ne!(name(&lab.members().await[0]), name(&invalid));
}

#[tokio::test]
async fn a_sandbox_outlasts_a_refused_delete_and_a_lost_pod() {
    let lab = Lab::open().await;
    let (link, _controller) = lab.linked(Options::default()).await;
    let in_mode = |mode| sandbox("box", json!({"volumeClaimTemplates": volumes(), "operatingMode": mode}));
    lab.serve(&in_mode("Running")).await;
    lab.wait_for_event("box", "Normal SandboxPodCreated").await;

    refuse(&link, "delete", "pods", 422);
    lab.reach(&in_mode("Suspended"), "ReconcilerError").await;
    link.intercept(|_| Fault::None);
    lab.wait_for_event("box", "Normal SandboxSuspended").await;

    lab.serve(&in_mode("Running")).await;
    lab.patch("Pod", BOX, json!({"metadata": {"finalizers": ["example.org/slow"]}}))
        .await;
    lab.delete("Pod", BOX).await;
    lab.patch_status("Pod", BOX, json!({"phase": "Failed"})).await;
    lab.wait_for(SANDBOX, BOX, |sandbox| reason(sandbox) == "PodTerminating")
        .await;
    assert!(link.settle(CALM).await);
    assert!(
        link.requests()
            .iter()
            .all(|request| !request.body.to_string().contains("PodFailed"))
    );
}

#[tokio::test]
async fn suspension_is_not_confirmed_for_a_pod_that_is_unknown_or_anothers() {
    let lab = Lab::open().await;
    let mut options = Options::default();
    options.cache_label_selectors = true;
    let (link, _controller) = lab.linked(options).await;
    let spec = json!({"containers": [{"name": "main", "image": "shell:1"}]});
    lab.apply(
        &json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"namespace": "lab", "name": "box"}, "spec": spec}),
    )
    .await;
    refuse(&link, "get", "pods", 500);
    lab.apply(&sandbox("box", json!({"operatingMode": "Suspended"}))).await;
    lab.wait_for(SANDBOX, BOX, |sandbox| {
        condition(sandbox, "Suspended")["reason"] == "PodStateUnknown"
    })
    .await;
    link.intercept(|_| Fault::None);
    lab.wait_for(SANDBOX, BOX, |sandbox| {
        condition(sandbox, "Suspended")["reason"] == "PodNotOwned"
    })
    .await;
    assert!(link.writes().iter().all(|write| !write.contains(" pods ")));
}
