use serde_json::json;
use testkit::{Cluster, Kubelet};

use crate::support::{BINARY, CLAIM, chart, claim, is_ready, pool, replica, template};

#[tokio::test]
async fn generated_files_are_current() {
    chart().assert_generated_files_are_current(BINARY).await;
}

#[tokio::test]
async fn keeps_the_conventions() {
    chart().assert_conventions(&Cluster::start().await).await;
}

#[tokio::test]
async fn its_flags_and_rbac_work_where_owner_references_need_permission() {
    let cluster = Cluster::with_guarded_owner_references().await;
    let chart = chart().with(&json!({"cacheLabelSelectors": true}));
    let account = chart.grant_access(&cluster).await;
    let _kubelet = Kubelet::start(&cluster);
    let args = chart.args().await;
    let replica = replica(&account, &args.iter().map(String::as_str).collect::<Vec<_>>()).await;

    cluster.apply(&template(json!({"service": true}))).await;
    cluster.apply(&pool(1, json!({}))).await;
    cluster
        .wait_for("SandboxWarmPool", "lab/warm", |pool| {
            pool["status"]["readyReplicas"] == 1
        })
        .await;
    cluster.apply(&claim("mine", json!({}))).await;
    assert_ne!(
        cluster.wait_for(CLAIM, "lab/mine", is_ready).await["status"]["sandbox"]["name"],
        "mine"
    );
    assert!(
        cluster
            .get("Lease", "system/a3317529.agent-sandbox.x-k8s.io")
            .await
            .is_some()
    );
    assert!(
        replica
            .link
            .requests()
            .iter()
            .all(|request| request.code() != Some(403))
    );
}

#[tokio::test]
async fn viewers_see_no_claims_and_editors_do() {
    let objects = chart().render().await;
    let rules = |role: &str| {
        let label = format!("rbac.authorization.k8s.io/aggregate-to-{role}");
        let found = objects.iter().find(|it| it["metadata"]["labels"][&label] == "true");
        found.unwrap()["rules"].to_string()
    };
    assert!(rules("view").contains("sandboxwarmpools") && !rules("view").contains("sandboxclaims"));
    assert!(rules("edit").contains("sandboxclaims") && !rules("edit").contains("/status"));
}
