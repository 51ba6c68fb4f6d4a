//! The labels, annotations and series that clients and dashboards read.

use sandbox_pools::name_hash;
use serde_json::{Value, json};
use testkit::{key_of, until};

use crate::support::{
    CALM, CLAIM, Lab, PAST, SANDBOX, TEMPLATE, bound, claim, mark, name, owner, pool, reason, sandbox, template,
};

/// The keys of a map, without the prefix that most of them share.
fn keys(map: &Value) -> Vec<&str> {
    map.as_object()
        .into_iter()
        .flatten()
        .map(|(key, _)| key.trim_start_matches("agents.x-k8s.io/"))
        .collect()
}

#[tokio::test]
async fn members_and_cold_sandboxes_carry_exactly_these_keys() {
    let lab = Lab::open().await;
    let replica = lab
        .replica(&["--enable-warm-pool-eviction=false", "--webhook-namespace=routers"])
        .await;
    lab.apply(&template(json!({"service": true, "envVarsInjectionPolicy": "Allowed"})))
        .await;
    lab.apply(&pool(1, json!({}))).await;
    lab.filled(1).await;
    let member = lab.members().await.remove(0);
    let hashes = [
        "sandbox-pod-template-hash",
        "sandbox-template-hash",
        "sandbox-template-ref-hash",
        "warm-pool-sandbox",
    ];
    assert_eq!(
        keys(&member["metadata"]["labels"]),
        [&["created-by", "launch-type"], &hashes[..]].concat()
    );
    assert_eq!(keys(&member["metadata"]["annotations"]), ["sandbox-template-ref"]);
    let pod = &member["spec"]["podTemplate"]["metadata"];
    assert_eq!(
        (keys(&pod["labels"]), keys(&pod["annotations"])),
        (hashes.into(), Vec::new())
    );

    let policy = lab.get("NetworkPolicy", "lab/shell-network-policy").await.unwrap()["spec"].take();
    assert_eq!(
        policy["ingress"][0]["from"][0]["namespaceSelector"]["matchLabels"]["kubernetes.io/metadata.name"],
        "routers"
    );

    let mut cold = claim("cold", json!({"env": [{"name": "A", "value": "b"}]}));
    cold["metadata"]["labels"] = json!({"agents.x-k8s.io/created-by": "go-client"});
    cold["metadata"]["annotations"] = json!({
        "agents.x-k8s.io/webhook-first-observed-at": PAST, "agents.x-k8s.io/client-first-requested-at": PAST,
        "opentelemetry.io/trace-context": "{}",
    });
    let served = lab.serve(&cold).await;
    assert_eq!(served["status"]["sandbox"]["serviceFQDN"], "cold.lab.svc.cluster.local");
    assert!(mark(&served, "annotations", "sandbox-name").is_null());
    let made = lab.get(SANDBOX, "lab/cold").await.unwrap();
    let labels = json!({
        "agents.x-k8s.io/claim-uid": served["metadata"]["uid"], "agents.x-k8s.io/created-by": "go-client",
        "agents.x-k8s.io/launch-type": "cold", "agents.x-k8s.io/sandbox-template-ref-hash": name_hash("shell"),
    });
    assert_eq!(made["metadata"]["labels"], labels);
    assert_eq!(
        keys(&made["metadata"]["annotations"]),
        ["sandbox-template-ref", "opentelemetry.io/trace-context"]
    );
    lab.wait_for_event("cold", "Normal SandboxProvisioned").await;

    let series = [
        r#"agent_sandbox_claim_startup_latency_ms_count{launch_type="cold",sandbox_template="shell"}"#,
        r#"agent_sandbox_client_claim_startup_latency_ms_count{launch_type="cold",sandbox_template="shell"}"#,
        r#"agent_sandbox_claim_creation_total{created_by="go-client",launch_type="cold",namespace="lab",pod_condition="not_ready",sandbox_template="shell",warmpool_name="warm"}"#,
        r#"agent_sandboxes{created_by="go-client",expired="false",launch_type="cold",namespace="lab",owned_by="SandboxClaim",ready_condition="true",sandbox_template="shell"}"#,
    ];
    for series in series {
        until(series, async || replica.program.metric(series).await == Some(1)).await;
    }

    lab.patch(SANDBOX, "lab/cold", json!({"spec": {"shutdownTime": PAST}}))
        .await;
    lab.wait_for(CLAIM, "lab/cold", |claim| reason(claim) == "SandboxExpired")
        .await;
}

#[tokio::test]
async fn missing_marks_are_filled_in_and_nothing_is_recreated() {
    let lab = Lab::open().await;
    let earlier = lab
        .replica(&["--leader-elect=false", "--disable-claim-observability-annotations"])
        .await;
    lab.stock(2).await;
    let taken = bound(&lab.serve(&claim("mine", json!({}))).await);
    until("the refill", async || lab.members().await.len() == 2).await;
    assert!(earlier.link.settle(CALM).await);
    drop(earlier);
    let members: Vec<String> = lab.members().await.iter().map(key_of).collect();
    let older = json!({"agents.x-k8s.io/launch-type": null, "agents.x-k8s.io/sandbox-template-hash": "anothers"});
    for key in [&taken, &members[0]] {
        lab.patch(SANDBOX, key, json!({"metadata": {"labels": older}})).await;
    }
    lab.patch(SANDBOX, &members[1], json!({"metadata": {"ownerReferences": null}}))
        .await;
    lab.apply(&pool(2, json!({"updateStrategy": {"type": "Recreate"}})))
        .await;

    let replica = lab.replica(&["--leader-elect=false"]).await;
    for key in [&taken, &members[0], &members[1]] {
        lab.wait_for(SANDBOX, key, |it| {
            mark(it, "labels", "launch-type") == "warm" && owner(it).is_object()
        })
        .await;
    }
    lab.wait_for(CLAIM, "lab/mine", |claim| {
        mark(claim, "annotations", "claim-first-ready-at") == "unknown"
    })
    .await;
    assert!(replica.link.settle(CALM).await);
    assert!(
        replica.link.writes().iter().all(|write| write.starts_with("patch")),
        "{:?}",
        replica.link.writes()
    );
}

#[tokio::test]
async fn a_member_is_handed_out_without_its_template() {
    let lab = Lab::open().await;
    let replica = lab.replica(&[]).await;
    lab.stock(1).await;
    let member = lab.members().await.remove(0);
    lab.delete(TEMPLATE, "lab/shell").await;
    lab.wait_for_event("warm", "Warning TemplateNotFound").await;
    let served = lab
        .serve(&claim(
            "mine",
            json!({"additionalPodMetadata": {"annotations": {"a": "b"}}}),
        ))
        .await;
    assert_eq!(served["status"]["sandbox"]["name"], name(&member));
    let pod = lab.get(SANDBOX, &key_of(&member)).await.unwrap()["spec"]["podTemplate"]["metadata"].take();
    assert_eq!(pod["annotations"], json!({"a": "b"}));
    assert_eq!(pod["labels"]["agents.x-k8s.io/claim-uid"], served["metadata"]["uid"]);

    let mut leaving = sandbox("leaving", json!({}));
    leaving["metadata"]["finalizers"] = json!(["example.org/slow"]);
    lab.serve(&leaving).await;
    lab.delete(SANDBOX, "lab/leaving").await;
    assert!(replica.link.settle(CALM).await);
    lab.delete("Pod", "lab/leaving").await;
    lab.wait_gone("Pod", "lab/leaving").await;
    assert!(replica.link.settle(CALM).await);
    assert!(
        lab.get("Pod", "lab/leaving").await.is_none(),
        "a Sandbox that is being deleted got a new Pod"
    );
}

#[tokio::test]
async fn what_a_template_has_set_is_not_overridden_once_it_is_missing() {
    let lab = Lab::open().await;
    let replica = lab.replica(&[]).await;
    lab.apply(&template(
        json!({"podTemplate": {"metadata": {"annotations": {"tier": "free"}}}}),
    ))
    .await;
    lab.apply(&pool(2, json!({}))).await;
    lab.filled(2).await;
    let members = lab.members().await;
    lab.delete(TEMPLATE, "lab/shell").await;
    lab.wait_for_event("warm", "Warning TemplateNotFound").await;
    let greedy = claim(
        "mine",
        json!({"additionalPodMetadata": {"annotations": {"tier": "gold"}}}),
    );
    lab.reach(&greedy, "InvalidMetadata").await;
    assert!(replica.link.settle(CALM).await);
    assert_eq!(lab.members().await, members);
}
