//! Swapping only the image of agent-sandbox's controller, at v0.5.

use sandbox_pools::name_hash;
use serde_json::{Value, json};

use crate::support::{
    CALM, CLAIM, Lab, POOL, SANDBOX, bound, claim, is_ready, owned_by, pool, replica, sandbox, template,
};

const UPSTREAM_RBAC: [&str; 9] = [
    "core pods,services,persistentvolumeclaims get,list,watch,create,update,patch,delete",
    "networking.k8s.io networkpolicies get,list,watch,create,update,patch,delete",
    "agents.x-k8s.io sandboxes get,list,watch,create,update,patch,delete",
    "agents.x-k8s.io sandboxes/status,sandboxes/finalizers get,update,patch",
    "extensions.agents.x-k8s.io sandboxtemplates,sandboxwarmpools,sandboxclaims get,list,watch,create,update,patch,delete",
    "extensions.agents.x-k8s.io sandboxtemplates/finalizers,sandboxwarmpools/finalizers,sandboxclaims/finalizers get,update,patch",
    "extensions.agents.x-k8s.io sandboxwarmpools/status,sandboxclaims/status get,update,patch",
    "core events create,patch",
    "coordination.k8s.io leases get,list,watch,create,update,patch",
];

/// Labels or annotations under `agents.x-k8s.io/`.
fn marks(pairs: &[(&str, &str)]) -> Value {
    pairs
        .iter()
        .map(|(key, value)| (format!("agents.x-k8s.io/{key}"), *value))
        .collect()
}

/// A Sandbox from the template, and its running Pod. `held` is the label that says whose it is.
async fn lay_out(lab: &Lab, name: &str, owner: &Value, held: (&str, &str)) -> [Value; 2] {
    let hash = name_hash(name);
    let template_hash = name_hash("shell");
    let shared = [held, ("sandbox-template-ref-hash", &*template_hash)];
    let secured = json!({"automountServiceAccountToken": false, "dnsPolicy": "None", "dnsConfig": {"nameservers": ["8.8.8.8", "1.1.1.1"]}});
    let mut object = sandbox(
        name,
        json!({"podTemplate": {"metadata": {"labels": marks(&shared)}, "spec": secured}}),
    );
    object["metadata"]["labels"] = marks(&[shared[0], shared[1], ("launch-type", "warm")]);
    object["metadata"]["annotations"] = marks(&[("sandbox-template-ref", "shell"), ("pod-name", name)]);
    object["metadata"]["ownerReferences"] = owned_by(owner);
    let object = lab.apply(&object).await;

    let labels = marks(&[shared[0], shared[1], ("sandbox-name-hash", &hash)]);
    let metadata = json!({"namespace": "lab", "name": name, "labels": labels, "ownerReferences": owned_by(&object)});
    let spec = &object["spec"]["podTemplate"]["spec"];
    lab.apply(&json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}))
        .await;
    let pod = lab.wait_for("Pod", &format!("lab/{name}"), is_ready).await;
    let status = json!({
        "conditions": [ready()], "selector": format!("agents.x-k8s.io/sandbox-name-hash={hash}"),
        "podIPs": [pod["status"]["podIP"]], "nodeName": pod["spec"]["nodeName"],
    });
    [lab.patch_status(SANDBOX, &format!("lab/{name}"), status).await, pod]
}

fn ready() -> Value {
    json!({
        "type": "Ready", "status": "True", "reason": "DependenciesReady", "message": "Pod is Ready",
        "observedGeneration": 1, "lastTransitionTime": "2026-01-01T00:00:00Z",
    })
}

#[tokio::test]
async fn under_upstreams_rbac_and_flags_no_pod_member_or_binding_is_lost() {
    take_over(&["--leader-elect=true", "--extensions"]).await;
}

#[tokio::test]
async fn nor_with_the_profile_of_that_version() {
    take_over(&["--leader-elect=true", "--extensions", "--upstream-profile=v0.5"]).await;
}

async fn take_over(flags: &[&str]) {
    let lab = Lab::open().await;
    lab.apply(&template(json!({}))).await;
    let warm = lab.apply(&pool(1, json!({}))).await;
    let member = lay_out(&lab, "warm-spare", &warm, ("warm-pool-sandbox", &name_hash("warm"))).await;
    let mut old = claim("old", json!({}));
    old["metadata"]["annotations"] = marks(&[("sandbox-name", "warm-taken")]);
    let old = lab.apply(&old).await;
    let taken = lay_out(
        &lab,
        "warm-taken",
        &old,
        ("claim-uid", old["metadata"]["uid"].as_str().unwrap()),
    )
    .await;
    lab.patch_status(
        CLAIM,
        "lab/old",
        json!({"conditions": [ready()], "sandbox": {"name": "warm-taken"}}),
    )
    .await;

    let account = lab
        .account_with("system/agent-sandbox-controller", &UPSTREAM_RBAC)
        .await;
    let replica = replica(&account, flags).await;
    lab.filled(1).await;
    assert!(replica.link.settle(CALM).await);
    let mut writes = replica.link.writes();
    writes.retain(|write| !write.starts_with("patch ") && !write.starts_with("create networkpolicies"));
    assert_eq!(writes, [""; 0]);
    for before in member.iter().chain(&taken) {
        let after = lab
            .get(before["kind"].as_str().unwrap(), &testkit::key_of(before))
            .await
            .unwrap();
        assert!(is_ready(&after), "{after}");
        assert_eq!(after["spec"]["containers"], before["spec"]["containers"]);
        for (key, value) in before["metadata"]["labels"].as_object().unwrap() {
            assert_eq!(&after["metadata"]["labels"][key], value, "{key}");
        }
        for field in ["uid", "ownerReferences"] {
            assert_eq!(after["metadata"][field], before["metadata"][field]);
        }
    }
    assert_eq!(bound(&lab.wait_for(CLAIM, "lab/old", is_ready).await), "lab/warm-taken");

    assert_eq!(bound(&lab.serve(&claim("new", json!({}))).await), "lab/warm-spare");
    lab.wait_for(POOL, "lab/warm", |pool| pool["status"]["readyReplicas"] == 1)
        .await;
    let mut needed = replica.link.forbidden();
    needed.retain(|request| !["list horizontalpodautoscalers", "list nodes"].contains(&request.as_str()));
    // Without a right to the claims, it serves without one.
    needed.retain(|request| !request.contains(" leases") || request.contains("a3317529"));
    assert_eq!(needed, [""; 0]);
}
