use serde_json::{Value, json};
use testkit::{Cluster, Kubelet, Process};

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

#[tokio::test]
async fn a_release_with_a_list_has_its_own_key_and_no_upgrade_changes_a_key() {
    let cluster = Cluster::private().await;
    for namespace in ["system", "shop"] {
        cluster.ensure_namespace(namespace).await;
    }
    let key_after = async |name: &str, values: Value| {
        let release = chart().with(&json!({"fullnameOverride": name, "crds": {"install": false}}));
        let mut helm = release.with(&values).helm(&["upgrade", "--install"]);
        Process::output(helm.env("KUBECONFIG", cluster.control_plane().kubeconfig())).await;
        let deployment = cluster.get("Deployment", &format!("system/{name}")).await.unwrap();
        let args = deployment["spec"]["template"]["spec"]["containers"][0]["args"].as_array();
        let key = (args.unwrap().iter()).find_map(|arg| arg.as_str()?.strip_prefix("--key-secret="));
        key.unwrap().to_owned()
    };
    let listed = || json!({"watchNamespaces": ["shop"]});
    assert_eq!(key_after("old", json!({})).await, "grant-issuer-key");
    assert_eq!(key_after("old", listed()).await, "grant-issuer-key");
    assert_eq!(key_after("team", listed()).await, "team-key");
    assert_eq!(key_after("team", json!({})).await, "team-key");
    assert_eq!(key_after("team", json!({"keySecret": "mine"})).await, "mine");
}
