use e2e::{
    controller,
    etcd::{self, DEFAULT_VERSION, Site},
    example_file, print_table,
};
use serde_json::Value;
use testkit::{Chart, Cluster, Program};

use crate::say;

/// With real members if a node can be started. The simulated kubelet's addresses are made up, so on
/// `cluster` the operator only plans.
pub(crate) async fn show(cluster: &Cluster) -> bool {
    say("etcd-operator: installing its chart's CRD and RBAC, and asking what it would do for a new cluster");
    let account = Chart::new("etcd-operator", "etcd-system").grant_access(cluster).await;
    cluster.apply_yaml(&example_file("etcd-operator", "minimal.yaml")).await;
    let mut plan = controller("etcd-operator");
    let (code, plan) = testkit::run(plan.arg("plan").env("KUBECONFIG", &account.kubeconfig)).await;
    println!();
    plan.lines()
        .take_while(|line| !line.is_empty())
        .for_each(|line| println!("  {line}"));
    println!();
    cluster.delete("EtcdCluster", "shop/cache").await;

    let on_node = etcd::run_on_node(&[&format!("etcd-{}", &DEFAULT_VERSION[1..])], &["etcd-operator"]);
    if let Err(cause) = &on_node {
        say(&format!(
            "Left out: real members, and the loss of their Pods. No real node can be started: {cause}"
        ));
    }
    code == 2 && on_node != Ok(false)
}

/// The part that runs beside a real node.
pub(crate) async fn show_on_node() -> bool {
    let site = Site::open("shop", &[], &[DEFAULT_VERSION]).await;
    site.install_crd().await;
    let _operator = Program::start(
        controller("etcd-operator")
            .arg("--dev")
            .env("KUBECONFIG", std::env::var_os("KUBECONFIG").unwrap()),
    )
    .await;
    say(&format!(
        "On a real node, with nothing but `members: 3`: etcd {DEFAULT_VERSION} on claims, joining one at a time"
    ));
    let minimal = example_file("etcd-operator", "minimal.yaml");
    site.apply_yaml(&minimal).await;
    let cache = site.etcd("cache");
    print_members(&cache.settled().await);

    let writes = cache.client().await.keep_writing();
    writes.flow().await;
    say("While a client writes, deleting all three Pods");
    cache
        .recovered_from(&cache.kill(&["cache-1", "cache-2", "cache-3"]).await)
        .await;
    writes.flow().await;
    say("Deleting the resource itself, and applying it again");
    cache.delete().await;
    site.apply_yaml(&minimal).await;
    print_members(&cache.settled().await);
    writes.redirect(cache.client().await);
    let (found, missing) = writes.read_back().await;
    say(&format!(
        "Of the writes that etcd acknowledged, {found} are there and {missing} are lost"
    ));
    missing == 0
}

fn print_members(status: &Value) {
    let row = |member: &Value| {
        let role = if member["leader"] == true { "leader" } else { "follower" };
        [
            member["name"].as_str().unwrap().to_owned(),
            format!("{:x}", member["id"].as_i64().unwrap()),
            role.to_owned(),
        ]
    };
    print_table(
        ["MEMBER", "ID", "ROLE"],
        &status["members"]
            .as_array()
            .unwrap()
            .iter()
            .map(row)
            .collect::<Vec<_>>(),
    );
}
