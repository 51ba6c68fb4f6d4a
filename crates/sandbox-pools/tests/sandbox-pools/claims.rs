use kube_utils::Clock;
use sandbox_pools::Options;
use serde_json::{Value, json};
use testkit::{Fault, Kubelet, Scratch, Watches, eventually, key_of, until};

use crate::support::{
    CALM, CLAIM, Lab, PAST, SANDBOX, bound, claim, condition, is_ready, mark, name, owner, pool, reason, sandbox,
    template, volumes,
};

const MINE: &str = "lab/mine";
const EVICT: &str = "cluster-autoscaler.kubernetes.io/safe-to-evict";

fn labelled(key: &str) -> Value {
    json!({"additionalPodMetadata": {"labels": {key: "u1"}}})
}

#[tokio::test]
async fn a_warm_claim_gets_the_running_pod_without_the_pools_marks() {
    let lab = Lab::open().await;
    let replica = lab.replica(&[]).await;
    lab.stock(1).await;
    let before = lab.list("Pod").await.remove(0);
    assert_eq!(before["metadata"]["annotations"][EVICT], "true");
    let served = lab.serve(&claim("mine", labelled("sandbox.users.io/user"))).await;
    assert_eq!(bound(&served), key_of(&before));
    assert_eq!(mark(&served, "annotations", "sandbox-name"), name(&before));
    assert!(
        ["controller-first-observed-at", "claim-first-ready-at"]
            .iter()
            .all(|key| mark(&served, "annotations", key).is_string())
    );
    let taken = lab.get(SANDBOX, &bound(&served)).await.unwrap();
    let labels = json!({
        "agents.x-k8s.io/claim-uid": served["metadata"]["uid"], "agents.x-k8s.io/launch-type": "warm",
        "agents.x-k8s.io/sandbox-template-ref-hash": sandbox_pools::name_hash("shell"),
    });
    assert_eq!(
        (&taken["metadata"]["labels"], mark(&taken, "annotations", "pod-name")),
        (&labels, &json!(name(&before)))
    );
    let pod = lab
        .wait_for("Pod", &bound(&served), |pod| {
            pod["metadata"]["labels"]["sandbox.users.io/user"] == "u1"
        })
        .await;
    assert!(mark(&pod, "labels", "warm-pool-sandbox").is_null() && pod["metadata"]["annotations"][EVICT].is_null());
    assert_eq!(pod["metadata"]["uid"], before["metadata"]["uid"]);

    lab.serve(&claim("mine", json!({}))).await;
    lab.wait_for("Pod", &bound(&served), |pod| {
        pod["metadata"]["labels"]["sandbox.users.io/user"].is_null()
    })
    .await;
    lab.filled(1).await;
    let series = [
        (
            r#"agent_sandbox_claim_controller_startup_latency_ms_count{launch_type="warm",sandbox_template="shell"}"#,
            1,
        ),
        (
            r#"agent_sandbox_warm_created_total{namespace="lab",warmpool_name="warm"}"#,
            2,
        ),
        (
            r#"agent_sandbox_warmpool_size{namespace="lab",sandbox_status="ready",sandbox_template="shell",warmpool_name="warm"}"#,
            1,
        ),
        (
            r#"agent_sandbox_creation_latency_ms_count{launch_type="warm",namespace="lab",sandbox_template="shell"}"#,
            2,
        ),
    ];
    for (series, value) in series {
        until(series, async || replica.program.metric(series).await == Some(value)).await;
    }

    lab.delete(SANDBOX, &bound(&served)).await;
    lab.wait_for_event("mine", "Warning SandboxLost").await;
    lab.wait_for(CLAIM, MINE, |claim| is_ready(claim) && bound(claim) != bound(&served))
        .await;
}

#[tokio::test]
async fn a_refused_claim_takes_nothing_rests_and_recovers() {
    let lab = Lab::open().await;
    let scratch = Scratch::new();
    let replica = lab
        .replica(&[
            "--allowed-label-domains-file",
            scratch.join("domains").to_str().unwrap(),
        ])
        .await;
    lab.stock(1).await;
    let member = lab.members().await.remove(0);
    let refusals = [
        ("label", labelled("corp.example/user"), "InvalidMetadata"),
        (
            "env",
            json!({"env": [{"name": "A", "value": "b"}]}),
            "EnvVarsInjectionRejected",
        ),
        (
            "volume",
            json!({"volumeClaimTemplates": volumes()}),
            "VolumeClaimTemplatesError",
        ),
        (
            "lost",
            json!({"warmPoolRef": {"name": "no/such pool"}}),
            "WarmPoolNotFound",
        ),
    ];
    for (name, spec, reason) in refusals {
        lab.reach(&claim(name, spec), reason).await;
    }
    assert!(replica.link.settle(CALM * 2).await);
    assert_eq!(lab.list(SANDBOX).await, [member]);

    scratch.write("domains", "Corp.Example\r\n");
    lab.wait_for(CLAIM, "lab/label", is_ready).await;
    lab.apply(&template(json!({"envVarsInjectionPolicy": "Allowed"}))).await;
    assert_eq!(bound(&lab.wait_for(CLAIM, "lab/env", is_ready).await), "lab/env");
    assert_eq!(
        lab.get("Pod", "lab/env").await.unwrap()["spec"]["containers"][0]["env"],
        json!([{"name": "A", "value": "b"}])
    );
}

#[tokio::test]
async fn a_lagging_cache_is_not_reported_as_a_missing_pool() {
    let lab = Lab::open().await;
    let replica = lab.replica(&[]).await;
    replica
        .link
        .watches(Watches::Lagging("sandboxwarmpools".into(), CALM * 10));
    lab.apply(&template(json!({}))).await;
    lab.apply(&pool(0, json!({}))).await;
    lab.serve(&claim("mine", json!({}))).await;
    assert!(
        replica
            .link
            .requests()
            .iter()
            .all(|request| !request.body.to_string().contains("NotFound"))
    );
}

#[tokio::test]
async fn a_waiting_claim_is_woken_by_an_address_or_starts_cold() {
    let mut lab = Lab::open().await;
    lab.kubelet = None;
    let mut options = Options::default();
    let clock = testkit::checks::TestClock::default();
    let time = clock.clone();
    (options.clock, options.claims.candidate_grace) = (Clock::from_fn(move || time.now()), CALM * 400);
    let (link, _controller) = lab.linked(options).await;
    lab.apply(&template(json!({}))).await;
    lab.apply(&pool(1, json!({}))).await;
    let pod = eventually("a Pod", async || lab.list("Pod").await.pop()).await;
    lab.apply(&claim("mine", json!({}))).await;
    assert!(link.settle(CALM).await);
    assert!(lab.get(CLAIM, MINE).await.unwrap()["status"]["conditions"].is_null());
    lab.patch_status(
        "Pod",
        &key_of(&pod),
        json!({"podIP": "10.1.1.1", "podIPs": [{"ip": "10.1.1.1"}]}),
    )
    .await;
    lab.wait_for(CLAIM, MINE, |claim| bound(claim) == key_of(&pod)).await;

    until("the next member", async || lab.members().await.len() == 1).await;
    clock.advance(CALM * 404);
    lab.apply(&claim("late", json!({}))).await;
    lab.wait_for(CLAIM, "lab/late", |claim| bound(claim) == "lab/late")
        .await;
    lab.kubelet = Some(Kubelet::start(&lab));
    lab.wait_for(CLAIM, MINE, is_ready).await;
}

#[tokio::test]
async fn a_transfer_without_an_answer_is_settled_before_another_is_tried() {
    let lab = Lab::open().await;
    let replica = lab.replica(&[]).await;
    lab.stock(2).await;
    replica.link.watches(Watches::Lagging("sandboxes".into(), CALM * 4));
    let mut faults = vec![Fault::Misreport(504), Fault::Refuse(500)];
    replica.link.intercept(move |request| {
        let is_transfer = request.verb == "patch" && request.resource == "sandboxes";
        is_transfer.then(|| faults.pop()).flatten().unwrap_or(Fault::None)
    });
    let transfer = format!("patch sandboxes {}", bound(&lab.serve(&claim("mine", json!({}))).await));
    let transfers: Vec<String> = replica
        .link
        .writes()
        .into_iter()
        .filter(|write| write.starts_with("patch sandboxes "))
        .collect();
    assert_eq!(transfers, [transfer.as_str(); 2]);
    lab.wait_for_event("mine", "Normal SandboxAdopted").await;
}

#[tokio::test]
async fn half_finished_work_of_another_controller_is_taken_over() {
    let lab = Lab::open().await;
    let filler = lab.replica(&["--leader-elect=false"]).await;
    lab.stock(3).await;
    drop(filler);
    let members = lab.members().await;
    let mut begun = claim("begun", json!({}));
    begun["metadata"]["labels"] = json!({"agents.x-k8s.io/sandbox-name": name(&members[2])});
    lab.apply(&begun).await;
    let mut greedy = claim("greedy", json!({}));
    greedy["metadata"]["annotations"] = json!({"agents.x-k8s.io/sandbox-name": name(&members[1])});
    let uid = lab.apply(&greedy).await["metadata"]["uid"].take();
    let owners = json!([{"apiVersion": "extensions.agents.x-k8s.io/v1alpha1", "kind": CLAIM, "name": "greedy", "uid": uid, "controller": true}]);
    for member in &members[..2] {
        lab.patch(
            SANDBOX,
            &key_of(member),
            json!({"metadata": {"ownerReferences": owners}}),
        )
        .await;
    }
    let metadata = json!({"namespace": "lab", "name": "greedy-network-policy", "ownerReferences": owners});
    lab.apply(&json!({"apiVersion": "networking.k8s.io/v1", "kind": "NetworkPolicy", "metadata": metadata, "spec": {"podSelector": {}}})).await;

    let _replica = lab.replica(&["--leader-elect=false"]).await;
    let begun = lab.wait_for(CLAIM, "lab/begun", is_ready).await;
    assert_eq!(
        (bound(&begun), mark(&begun, "labels", "sandbox-name")),
        (key_of(&members[2]), &Value::Null)
    );
    assert_eq!(
        bound(&lab.wait_for(CLAIM, "lab/greedy", is_ready).await),
        key_of(&members[1])
    );
    lab.wait_gone(SANDBOX, &key_of(&members[0])).await;
    lab.wait_gone("NetworkPolicy", "lab/greedy-network-policy").await;
}

#[tokio::test]
async fn each_shutdown_policy_ends_a_claim_in_its_own_way() {
    let lab = Lab::open().await;
    let _replica = lab.replica(&[]).await;
    lab.stock(0).await;
    lab.serve(&claim("mine", json!({"lifecycle": {"ttlSecondsAfterFinished": 2}})))
        .await;
    lab.patch_status("Pod", MINE, json!({"phase": "Succeeded"})).await;
    lab.wait_gone(SANDBOX, MINE).await;
    let retained = lab
        .wait_for(CLAIM, MINE, |claim| claim["status"]["sandbox"].is_null())
        .await;
    assert_eq!(
        (reason(&retained), &condition(&retained, "Finished")["status"]),
        ("ClaimExpired", &json!("True"))
    );

    lab.wait_for_event("mine", "Normal ClaimExpired").await;
    // As the garbage collector would.
    lab.delete("Pod", MINE).await;
    lab.serve(&claim(
        "mine",
        json!({"lifecycle": {"shutdownTime": "9999-12-31T23:59:59Z"}}),
    ))
    .await;

    let expired = |name, policy| {
        claim(
            name,
            json!({"lifecycle": {"shutdownTime": PAST, "shutdownPolicy": policy}}),
        )
    };
    lab.apply(&expired("deleted", "Delete")).await;
    lab.wait_gone(CLAIM, "lab/deleted").await;
    lab.apply(&expired("visible", "DeleteForeground")).await;
    lab.wait_for(CLAIM, "lab/visible", |claim| {
        claim["metadata"]["finalizers"] == json!(["foregroundDeletion"])
    })
    .await;

    lab.serve(&sandbox("taken", json!({}))).await;
    lab.reach(&claim("taken", json!({})), "ReconcilerError").await;
    let spared = lab.reach(&expired("taken", "Retain"), "ClaimExpired").await;
    assert!(
        condition(&spared, "Ready")["message"]
            .as_str()
            .unwrap()
            .contains("skipped")
    );
    assert!(owner(&lab.get(SANDBOX, "lab/taken").await.unwrap()).is_null());
}
