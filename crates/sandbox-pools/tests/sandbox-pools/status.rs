//! Each kind's status tells the truth, and a pause holds back all but revocations.

use sandbox_pools::Options;
use serde_json::{Value, json};
use testkit::{
    Cluster, Fault, Kubelet, Link, eventually, key_of,
    status::{assert_fails_wait, assert_passes_wait, check_at_rest, state},
};

use crate::support::{
    CALM, CLAIM, Lab, PAST, POOL, SANDBOX, TEMPLATE, bound, claim, condition, is_ready, mark, name, named, pool,
    refuse, running, sandbox, template, uid, volumes,
};

const BOX: &str = "lab/box";
const MINE: &str = "lab/mine";
const SHELL: &str = "lab/shell";
const WARM: &str = "lab/warm";
const POLICY: &str = "lab/shell-network-policy";

/// Waits until the state starts with `start`, and has `cause` in it.
async fn shows(lab: &Lab, kind: &str, key: &str, start: &str, cause: &str) -> Value {
    let is_shown = |object: &Value| state(object).starts_with(start) && state(object).contains(cause);
    let object = lab.wait_for(kind, key, is_shown).await;
    check_at_rest(&object).unwrap();
    object
}

async fn pause(lab: &Lab, kind: &str, key: &str) -> Value {
    lab.patch(
        kind,
        key,
        json!({"metadata": {"annotations": {"sextet/paused": "true"}}}),
    )
    .await;
    lab.wait_for(kind, key, |object| condition(object, "Paused")["status"] == "True")
        .await
}

async fn resume(lab: &Lab, kind: &str, key: &str) {
    lab.patch(kind, key, json!({"metadata": {"annotations": {"sextet/paused": null}}}))
        .await;
    lab.wait_for(kind, key, |object| condition(object, "Paused").is_null())
        .await;
}

fn paused(mut object: Value) -> Value {
    object["metadata"]["annotations"] = json!({"sextet/paused": "true"});
    object
}

/// The writes from the `from`th on, but for statuses, once there are no more.
async fn writes_since(link: &Link, from: usize) -> Vec<String> {
    assert!(link.settle(CALM).await);
    let mut writes = link.writes().split_off(from);
    writes.retain(|write| !write.contains("/status "));
    writes
}

async fn calm(link: &Link) -> usize {
    assert!(link.settle(CALM).await);
    link.writes().len()
}

#[tokio::test]
async fn a_good_object_of_each_kind_passes_a_wait() {
    let lab = Lab::open().await;
    let _controller = lab.linked(Options::default()).await;
    assert_passes_wait(&lab, &sandbox("box", json!({}))).await;
    lab.apply(&template(json!({}))).await;
    assert_passes_wait(&lab, &pool(1, json!({}))).await;
    assert_passes_wait(&lab, &claim("mine", json!({}))).await;
}

#[tokio::test]
async fn a_broken_object_of_each_kind_fails_a_wait_and_names_its_cause() {
    let lab = Lab::open().await;
    let _controller = lab.linked(Options::default()).await;
    lab.apply(&template(running(Kubelet::UNPULLABLE))).await;
    lab.apply(&named("cold", pool(0, json!({})))).await;
    let nowhere = json!({"networkPolicy": {"egress": [{"to": [{"ipBlock": {"cidr": "nowhere"}}]}]}});
    lab.apply(&named("invalid", template(nowhere))).await;
    let broken = [
        (sandbox("box", running(Kubelet::UNPULLABLE)), "ImagePullBackOff"),
        (
            named(
                "unconfined",
                pool(1, json!({"sandboxTemplateRef": {"name": "invalid"}})),
            ),
            "NetworkPolicyFailed",
        ),
        (pool(1, json!({})), "cannot pull the image"),
        (
            claim("mine", json!({"warmPoolRef": {"name": "cold"}})),
            "ImagePullBackOff",
        ),
    ];
    futures::future::join_all(
        broken
            .iter()
            .map(|(object, cause)| assert_fails_wait(&lab, object, cause)),
    )
    .await;
    shows(&lab, POOL, "lab/unconfined", "Reconciling", "nowhere").await;
    shows(&lab, POOL, WARM, "Reconciling ImagePullBackOff", "").await;
}

#[tokio::test]
async fn a_pool_shows_a_missing_template_a_quota_and_a_refused_member() {
    let lab = Lab::open().await;
    let (link, _controller) = lab.linked(Options::default()).await;
    lab.apply(&pool(1, json!({}))).await;
    shows(&lab, POOL, WARM, "Reconciling TemplateNotFound", "shell").await;

    // Nothing counts usage here, so the quota's status is written by hand.
    let none = json!({"count/sandboxes.agents.x-k8s.io": "0"});
    let metadata = json!({"namespace": "lab", "name": "none"});
    lab.apply(&json!({"apiVersion": "v1", "kind": "ResourceQuota", "metadata": metadata, "spec": {"hard": none}}))
        .await;
    lab.patch_status("ResourceQuota", "lab/none", json!({"hard": none, "used": none}))
        .await;
    lab.apply(&template(json!({}))).await;
    let refused = shows(&lab, POOL, WARM, "Reconciling WarmPoolFailed", "exceeded quota").await;
    // An edit wakes the pool ahead of its backoff.
    let touch = async |value: &str| {
        lab.patch(POOL, WARM, json!({"metadata": {"annotations": {"touched": value}}}))
            .await
    };
    let tries = || {
        link.writes()
            .iter()
            .filter(|write| write.starts_with("create sandboxes"))
            .count()
    };
    let before = tries();
    touch("once").await;
    testkit::until("another try", async || tries() > before).await;
    assert!(link.settle(CALM).await);
    assert_eq!(
        lab.get(POOL, WARM).await.unwrap()["status"],
        refused["status"],
        "a retry changes the status"
    );

    refuse(&link, "create", "pods", 403);
    let many = json!({"count/sandboxes.agents.x-k8s.io": "9"});
    lab.patch_status("ResourceQuota", "lab/none", json!({"hard": many}))
        .await;
    touch("twice").await;
    shows(&lab, POOL, WARM, "Reconciling ReconcilerError", "create Pod warm-").await;
    link.intercept(|_| Fault::None);
    shows(&lab, POOL, WARM, "Ready Full", "1 of 1").await;

    lab.apply(&template(running(""))).await;
    lab.apply(&pool(1, json!({"updateStrategy": {"type": "Recreate"}})))
        .await;
    shows(&lab, POOL, WARM, "Reconciling InvalidConfiguration", "image").await;
}

#[tokio::test]
async fn a_cause_in_another_object_stalls_nothing() {
    let lab = Lab::open().await;
    let _controller = lab.linked(Options::default()).await;
    lab.apply(&claim("mine", json!({"env": [{"name": "A", "value": "b"}]})))
        .await;
    shows(&lab, CLAIM, MINE, "Reconciling WarmPoolNotFound", "").await;
    lab.apply(&pool(0, json!({}))).await;
    shows(&lab, CLAIM, MINE, "Reconciling TemplateNotFound", "").await;
    lab.apply(&template(running(""))).await;
    shows(&lab, CLAIM, MINE, "Reconciling EnvVarsInjectionRejected", "").await;
    lab.patch(TEMPLATE, SHELL, json!({"spec": {"envVarsInjectionPolicy": "Allowed"}}))
        .await;
    shows(&lab, CLAIM, MINE, "Reconciling InvalidConfiguration", "image").await;
    shows(&lab, SANDBOX, MINE, "Stalled InvalidConfiguration", "image").await;
    pause(&lab, SANDBOX, MINE).await;
    shows(&lab, CLAIM, MINE, "Reconciling", "Sandbox mine is paused").await;

    lab.apply(&sandbox("box", json!({"podTemplate": {"spec": {"hostPID": true}}})))
        .await;
    shows(&lab, SANDBOX, BOX, "Reconciling ReconcilerError", "hostPID").await;
}

#[tokio::test]
async fn a_claim_shows_what_ails_its_sandbox() {
    let mut lab = Lab::open().await;
    lab.kubelet = None;
    let (link, _controller) = lab.linked(Options::default()).await;
    lab.stock(0).await;
    refuse(&link, "create", "pods", 403);
    lab.apply(&claim("mine", json!({}))).await;
    shows(&lab, CLAIM, MINE, "Reconciling ReconcilerError", "create Pod mine").await;
    link.intercept(|_| Fault::None);
    lab.wait_for("Pod", MINE, |_| true).await;
    let unplaced =
        json!({"type": "PodScheduled", "status": "False", "reason": "Unschedulable", "message": "0/3 nodes"});
    lab.patch_status("Pod", MINE, json!({"conditions": [unplaced]})).await;
    shows(&lab, CLAIM, MINE, "Reconciling DependenciesNotReady", "0/3 nodes").await;
    lab.patch_status("Pod", MINE, json!({"phase": "Failed"})).await;
    shows(&lab, CLAIM, MINE, "Stalled PodFailed", "").await;
}

#[tokio::test]
async fn a_suspended_or_expired_sandbox_has_only_agent_sandboxs_conditions_beside_a_foreign_pod() {
    let lab = Lab::open().await;
    let _controller = lab.linked(Options::default()).await;
    let spec = running("shell:1")["podTemplate"]["spec"].take();
    lab.apply(
        &json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"namespace": "lab", "name": "box"}, "spec": spec}),
    )
    .await;
    let cases = [
        (
            json!({}),
            "Stalled ReconcilerError",
            "PodScheduled Ready Stalled Suspended",
        ),
        (
            json!({"operatingMode": "Suspended"}),
            "Inactive SandboxSuspended",
            "PodScheduled Ready Suspended",
        ),
        (
            json!({"shutdownTime": PAST}),
            "Inactive SandboxExpired",
            "PodScheduled Ready Suspended",
        ),
    ];
    for (spec, start, expected) in cases {
        lab.apply(&sandbox("box", spec)).await;
        let shown = shows(&lab, SANDBOX, BOX, start, "").await;
        let conditions = shown["status"]["conditions"].as_array().unwrap();
        let mut types: Vec<&str> = conditions.iter().map(|it| it["type"].as_str().unwrap()).collect();
        types.sort_unstable();
        assert_eq!(types.join(" "), expected);
    }
}

#[tokio::test]
async fn a_paused_sandbox_is_left_alone_until_it_expires() {
    let lab = Lab::open().await;
    let (link, _controller) = lab.linked(Options::default()).await;
    let stateful = json!({"service": true, "volumeClaimTemplates": volumes()});
    lab.apply(&paused(sandbox("box", stateful))).await;
    shows(&lab, SANDBOX, BOX, "Unknown Paused", "").await;
    assert_eq!(writes_since(&link, 0).await, [""; 0]);
    resume(&lab, SANDBOX, BOX).await;
    lab.wait_for(SANDBOX, BOX, is_ready).await;

    assert!(is_ready(&pause(&lab, SANDBOX, BOX).await));
    let since = link.writes().len();
    lab.delete("Service", BOX).await;
    shows(
        &lab,
        SANDBOX,
        BOX,
        "Inactive DependenciesNotReady",
        "Service does not exist",
    )
    .await;
    lab.patch(SANDBOX, BOX, json!({"spec": {"operatingMode": "Suspended"}}))
        .await;
    let unknown = shows(&lab, SANDBOX, BOX, "Unknown Paused", "").await;
    assert_eq!(condition(&unknown, "Suspended")["reason"], "NotSuspended");
    assert_eq!(writes_since(&link, since).await, [""; 0]);

    lab.patch(SANDBOX, BOX, json!({"spec": {"shutdownTime": PAST}})).await;
    shows(&lab, SANDBOX, BOX, "Inactive SandboxExpired", "").await;
    lab.wait_gone("Pod", BOX).await;
    lab.patch(SANDBOX, BOX, json!({"spec": {"shutdownPolicy": "Delete"}}))
        .await;
    lab.wait_gone(SANDBOX, BOX).await;
}

#[tokio::test]
async fn a_paused_claim_takes_nothing_and_still_expires() {
    let lab = Lab::open().await;
    let (link, _controller) = lab.linked(Options::default()).await;
    lab.stock(1).await;
    let since = link.writes().len();
    let lifecycle = json!({"lifecycle": {"ttlSecondsAfterFinished": 0}});
    lab.apply(&paused(claim("mine", lifecycle))).await;
    shows(&lab, CLAIM, MINE, "Unknown Paused", "").await;
    assert_eq!(writes_since(&link, since).await, [""; 0]);
    resume(&lab, CLAIM, MINE).await;
    let key = bound(&lab.wait_for(CLAIM, MINE, is_ready).await);

    assert!(is_ready(&pause(&lab, CLAIM, MINE).await));
    pause(&lab, SANDBOX, &key).await;
    lab.patch_status("Pod", &key, json!({"phase": "Succeeded"})).await;
    shows(&lab, CLAIM, MINE, "Inactive ClaimExpired", "").await;
    lab.wait_gone(SANDBOX, &key).await;
}

#[tokio::test]
async fn a_paused_pool_is_not_refilled_and_a_paused_member_is_neither_handed_out_nor_replaced() {
    let lab = Lab::open().await;
    let (link, _controller) = lab.linked(Options::default()).await;
    lab.stock(1).await;
    let member = key_of(&lab.members().await[0]);
    pause(&lab, SANDBOX, &member).await;
    shows(&lab, POOL, WARM, "Reconciling MemberPaused", &member["lab/".len()..]).await;
    assert_eq!(bound(&lab.serve(&claim("mine", json!({}))).await), MINE);
    let since = calm(&link).await;
    lab.patch_status("Pod", &member, json!({"phase": "Failed"})).await;
    shows(&lab, SANDBOX, &member, "Inactive PodFailed", "").await;
    assert_eq!(writes_since(&link, since).await, [""; 0]);
    lab.patch(
        SANDBOX,
        &member,
        json!({"metadata": {"annotations": {"sextet/paused": "false"}}}),
    )
    .await;
    lab.wait_gone(SANDBOX, &member).await;
    shows(&lab, POOL, WARM, "Ready", "").await;

    pause(&lab, POOL, WARM).await;
    assert!(bound(&lab.serve(&claim("warm-enough", json!({}))).await) != "lab/warm-enough");
    shows(&lab, POOL, WARM, "Inactive Filling", "0 of 1").await;
    calm(&link).await;
    assert_eq!(lab.members().await.len(), 0);
    resume(&lab, POOL, WARM).await;
    lab.filled(1).await;
}

#[tokio::test]
async fn pausing_its_sandbox_and_template_neither_breaks_a_claim_nor_frees_its_pod() {
    let lab = Lab::open().await;
    let (link, _controller) = lab.linked(Options::default()).await;
    let allowing = |ports: &[i32]| {
        let rules: Vec<Value> = ports.iter().map(|port| json!({"ports": [{"port": port}]})).collect();
        json!({"networkPolicy": {"egress": rules}})
    };
    lab.apply(&template(allowing(&[53]))).await;
    lab.apply(&pool(0, json!({}))).await;
    lab.serve(&claim("mine", json!({}))).await;
    let policy = lab.get("NetworkPolicy", POLICY).await.unwrap();
    pause(&lab, SANDBOX, MINE).await;
    lab.patch(TEMPLATE, SHELL, paused(json!({}))).await;

    let since = link.writes().len();
    for spec in [allowing(&[53, 80]), json!({"networkPolicyManagement": "Unmanaged"})] {
        lab.patch(TEMPLATE, SHELL, json!({"spec": spec})).await;
        assert_eq!(writes_since(&link, since).await, [""; 0]);
    }
    assert!(is_ready(&lab.get(CLAIM, MINE).await.unwrap()));

    lab.patch(
        TEMPLATE,
        SHELL,
        json!({"spec": {"networkPolicyManagement": "Managed", "networkPolicy": {"egress": null}}}),
    )
    .await;
    lab.wait_for("NetworkPolicy", POLICY, |it| it["spec"]["egress"].is_null())
        .await;
    lab.delete("NetworkPolicy", POLICY).await;
    lab.wait_for("NetworkPolicy", POLICY, |it| uid(it) != uid(&policy))
        .await;
    lab.patch(
        "Pod",
        MINE,
        json!({"metadata": {"labels": {"agents.x-k8s.io/sandbox-template-ref-hash": null}}}),
    )
    .await;
    lab.wait_for("Pod", MINE, |pod| {
        mark(pod, "labels", "sandbox-template-ref-hash").is_string()
    })
    .await;
    lab.wait_for(CLAIM, MINE, is_ready).await;
}

#[tokio::test]
async fn under_definitions_without_our_status_fields_it_works_and_comes_to_rest() {
    let lab = Lab::on(Cluster::private().await).await;
    for mut definition in sandbox_pools::api::crds().iter().map(|definition| json!(definition)) {
        let kind = definition["spec"]["names"]["kind"].clone();
        if kind == TEMPLATE {
            continue;
        }
        let version = &mut definition["spec"]["versions"][0];
        let ours = if kind == POOL {
            "conditions"
        } else {
            "observedGeneration"
        };
        let fields = &mut version["schema"]["openAPIV3Schema"]["properties"];
        json_patch::merge(fields, &json!({"status": {"properties": {ours: null}}}));

        lab.patch(
            "CustomResourceDefinition",
            name(&definition),
            json!({"spec": definition["spec"]}),
        )
        .await;
    }
    // The API server takes a moment to serve the new schemas.
    eventually("the definitions to be in force", async || {
        let probe = lab.apply(&claim("probe", json!({}))).await;
        lab.delete(CLAIM, "lab/probe").await;
        probe["status"].is_null().then_some(())
    })
    .await;

    let (link, _controller) = lab.linked(Options::default()).await;
    lab.stock(1).await;
    let key = bound(&lab.serve(&claim("mine", json!({}))).await);
    lab.wait_for(SANDBOX, &key, |it| state(it).starts_with("Ready")).await;
    assert!(is_ready(&pause(&lab, SANDBOX, &key).await));
    calm(&link).await;
    assert!(is_ready(&lab.get(CLAIM, MINE).await.unwrap()));

    assert!(lab.get(POOL, WARM).await.unwrap()["status"]["conditions"].is_null());
}
