use sandbox_pools::name_hash;
use serde_json::{Value, json};

use crate::support::{
    CALM, Lab, PAST, PVC, SANDBOX, claim, condition, is_ready, mark, message, owner, reason, running, sandbox, volumes,
};

const BOX: &str = "lab/box";

fn pod(name: &str, metadata: &Value) -> Value {
    let mut pod = json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": running("shell:1")["podTemplate"]["spec"]});
    json_patch::merge(&mut pod["metadata"], &json!({"namespace": "lab", "name": name}));
    pod
}

#[tokio::test]
async fn children_are_made_repaired_and_expired() {
    let lab = Lab::open().await;
    let _replica = lab.replica(&["--cluster-domain", "corp.test"]).await;
    let spec = json!({"service": true, "volumeClaimTemplates": volumes(), "persistentVolumeClaimRetentionPolicy": {}});
    let served = lab.serve(&sandbox("box", spec)).await;
    let uid = served["metadata"]["uid"].as_str().unwrap();
    assert_eq!(condition(&served, "Ready")["message"], "Pod is Ready; Service Exists");
    assert_eq!(served["status"]["serviceFQDN"], "box.lab.svc.corp.test");
    assert_eq!(
        served["status"]["selector"],
        format!(
            "agents.x-k8s.io/sandbox-name-hash={},agents.x-k8s.io/sandbox-uid={uid}",
            name_hash("box")
        )
    );
    assert_eq!(owner(&lab.get(PVC, "lab/data-box").await.unwrap())["uid"], uid);
    lab.wait_for_event("box", "Normal SandboxReady").await;

    let spec = lab.get("Service", BOX).await.unwrap()["spec"].take();
    assert_eq!(
        (&spec["clusterIP"], &spec["ports"][0]["name"]),
        (&json!("None"), &json!("p-8888-tcp"))
    );
    lab.patch(
        "Service",
        BOX,
        json!({"spec": {"selector": {"x": "y"}, "ports": [{"port": 1}]}}),
    )
    .await;
    lab.wait_for("Service", BOX, |service| service["spec"] == spec).await;
    let first = lab.get("Pod", BOX).await.unwrap()["metadata"]["uid"].take();
    lab.delete("Pod", BOX).await;
    lab.wait_for("Pod", BOX, |pod| pod["metadata"]["uid"] != first).await;

    let shutdown = jiff::Timestamp::now() + CALM * 4;
    let ending = json!({"shutdownTime": format!("{shutdown:.0}"), "shutdownPolicy": "Delete", "persistentVolumeClaimRetentionPolicy": {"whenDeleted": "Retain"}});
    lab.patch(SANDBOX, BOX, json!({"spec": ending})).await;
    for kind in [SANDBOX, "Pod", "Service"] {
        lab.wait_gone(kind, BOX).await;
    }
    assert!(owner(&lab.get(PVC, "lab/data-box").await.unwrap()).is_null());
}

#[tokio::test]
async fn a_retained_sandbox_keeps_its_ending_and_can_be_revived() {
    let lab = Lab::open().await;
    let _replica = lab.replica(&["--upstream-profile=v0.5"]).await;
    lab.serve(&sandbox("box", json!({}))).await;
    assert!(mark(&lab.get("Pod", BOX).await.unwrap(), "labels", "sandbox-uid").is_null());
    lab.patch_status("Pod", BOX, json!({"phase": "Failed"})).await;
    lab.wait_for_event("box", "Warning PodFailed").await;
    lab.reach(&sandbox("box", json!({"shutdownTime": PAST})), "SandboxExpired")
        .await;
    lab.wait_gone("Pod", BOX).await;
    let expired = lab
        .wait_for(SANDBOX, BOX, |sandbox| {
            testkit::status::own_fields(&sandbox["status"]) == json!({})
        })
        .await;
    assert_eq!(condition(&expired, "Finished")["reason"], "PodFailed");
    assert!(condition(&lab.serve(&sandbox("box", json!({}))).await, "Finished").is_null());
}

#[tokio::test]
async fn a_namesake_is_adopted_only_on_invitation_and_a_second_pod_stops_everything() {
    let lab = Lab::open().await;
    let _replica = lab.replica(&["--cache-label-selectors"]).await;
    let stray = lab.apply(&pod("box", &json!({}))).await;
    let refused = lab.reach(&sandbox("box", json!({})), "ReconcilerError").await;
    assert!(
        condition(&refused, "Ready")["message"]
            .as_str()
            .unwrap()
            .starts_with("Error seen: Pod \"box\" exists")
    );
    lab.patch(
        "Pod",
        BOX,
        json!({"metadata": {"labels": {"agents.x-k8s.io/adoptable": "true"}}}),
    )
    .await;
    lab.wait_for(SANDBOX, BOX, is_ready).await;
    let adopted = lab.get("Pod", BOX).await.unwrap();
    assert_eq!(adopted["metadata"]["uid"], stray["metadata"]["uid"]);

    lab.apply(&pod(
        "twin",
        &json!({"labels": adopted["metadata"]["labels"], "ownerReferences": [owner(&adopted)]}),
    ))
    .await;
    lab.wait_for(SANDBOX, BOX, |sandbox| reason(sandbox) == "MultiplePods")
        .await;
    lab.wait_for_event("box", "Warning MultiplePods").await;
    lab.delete("Pod", BOX).await;
    lab.wait_for(SANDBOX, BOX, is_ready).await;
    assert_eq!(lab.list("Pod").await.len(), 1);
}

#[tokio::test]
async fn an_invalid_pod_is_reported_and_not_sent_again() {
    let lab = Lab::open().await;
    let replica = lab.replica(&[]).await;
    lab.reach(&sandbox("box", running("")), "InvalidConfiguration").await;
    assert!(replica.link.settle(CALM).await);
    assert_eq!(
        replica
            .link
            .writes()
            .iter()
            .filter(|write| write.starts_with("create pods"))
            .count(),
        1
    );
    lab.serve(&sandbox("box", json!({}))).await;
}

#[tokio::test]
async fn the_schema_refuses_what_cannot_work() {
    let lab = Lab::open().await;
    lab.apply(&sandbox("box", json!({}))).await;
    let refused = [
        (sandbox("box", json!({"volumeClaimTemplates": volumes()})), "immutable"),
        (sandbox(&"x".repeat(64), json!({"service": true})), "63 characters"),
        (
            sandbox("typo", json!({"podTemplate": {"spec": {"nodeSelectr": {}}}})),
            "nodeSelectr",
        ),
    ];
    for (sandbox, cause) in refused {
        assert!(
            lab.try_apply(&sandbox).await.unwrap_err().to_string().contains(cause),
            "{cause}"
        );
    }
}

#[tokio::test]
async fn a_sandbox_that_is_suspended_beside_a_foreign_pod_is_suspending() {
    let lab = Lab::open().await;
    let _replica = lab.replica(&["--upstream-profile=v0.5"]).await;
    lab.apply(&pod("box", &json!({}))).await;
    let shown = lab
        .reach(
            &sandbox("box", json!({"operatingMode": "Suspended"})),
            "SandboxSuspended",
        )
        .await;
    assert_eq!(message(&shown), "Sandbox is suspending");
    let selector = format!("agents.x-k8s.io/sandbox-name-hash={}", name_hash("box"));
    assert_eq!(shown["status"]["selector"], selector);
    assert!(shown["status"]["podIPs"].is_null());
}

#[tokio::test]
async fn under_the_old_profile_each_running_sandbox_names_its_pod() {
    let lab = Lab::open().await;
    let replica = lab.replica(&["--upstream-profile=v0.5"]).await;
    lab.stock(0).await;
    lab.serve(&claim("cold", json!({}))).await;
    lab.stock(1).await;
    lab.serve(&sandbox("box", json!({}))).await;
    assert!(replica.link.settle(CALM).await);
    for sandbox in lab.list(SANDBOX).await {
        assert_eq!(
            sandbox["metadata"]["annotations"]["agents.x-k8s.io/pod-name"],
            sandbox["metadata"]["name"]
        );
    }
    let mut patches = replica.link.writes();
    patches.retain(|write| write.starts_with("patch sandboxes "));
    assert_eq!(
        patches,
        ["patch sandboxes lab/box"],
        "members and cold starts are born with it"
    );
}
