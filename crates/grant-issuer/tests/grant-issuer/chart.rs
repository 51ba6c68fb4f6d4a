use serde_json::json;
use testkit::{Cluster, Kubelet};

use crate::support::{BINARY, GRANT, Replica, allow_agents, chart, grant, is_ready};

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
    let chart = chart().with(&json!({"policy": {"allowedImages": ["agent:*", "other"], "privilegedNamespaces": []}}));
    let account = chart.grant_access(&cluster).await;
    let _kubelet = Kubelet::start(&cluster);
    let args = chart.args().await;
    let _replica = Replica::start(&account, &args.iter().map(String::as_str).collect::<Vec<_>>()).await;

    allow_agents(&cluster, "shop").await;
    cluster.apply(&grant("web", json!({}))).await;
    cluster
        .apply(&grant("mighty", json!({"pod": {"privileged": true}})))
        .await;
    cluster.wait_for(GRANT, "shop/web", is_ready).await;
    cluster.wait_for_event("mighty", "Warning PolicyRefused").await;
    assert!(cluster.get("Lease", "system/grant-issuer").await.is_some());
}
