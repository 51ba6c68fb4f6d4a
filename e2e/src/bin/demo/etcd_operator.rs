use std::{env, path::PathBuf};

use e2e::{
    controller,
    etcd::{self, DEFAULT_VERSION, Site},
    example_file,
};
use serde_json::json;
use testkit::{Chart, Cluster, Program};

use crate::{Shown, plugin, say};

/// With real members if a node can be started. The simulated kubelet's addresses are made up, so on
/// `cluster` the operator only plans, and then serves a namespace that has no EtcdCluster.
pub(crate) async fn show(cluster: &Cluster) -> Shown {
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

    let chart = Chart::new("etcd-operator", "etcd-system").with(&json!({"watchNamespaces": ["shop"]}));
    let account = chart.grant_access(cluster).await;
    let mut command = controller("etcd-operator");
    command
        .arg("--watch-namespaces=shop")
        .env("KUBECONFIG", &account.kubeconfig)
        .env("POD_NAMESPACE", "etcd-system");
    let operator = Program::start(&mut command).await;
    operator.wait_until_leading(true).await;
    Shown {
        is_right: code == 2 && on_node != Ok(false),
        _controller: operator,
    }
}

/// The part that runs beside a real node.
pub(crate) async fn show_on_node() -> bool {
    let site = Site::open("shop", &[], &[DEFAULT_VERSION]).await;
    site.install_crd().await;
    let kubeconfig = PathBuf::from(env::var_os("KUBECONFIG").unwrap());
    let _operator = Program::start(controller("etcd-operator").arg("--dev").env("KUBECONFIG", &kubeconfig)).await;
    say(&format!(
        "On a real node, with nothing but `members: 3`: etcd {DEFAULT_VERSION} on claims, joining one at a time"
    ));
    let minimal = example_file("etcd-operator", "minimal.yaml");
    site.apply_yaml(&minimal).await;
    let cache = site.etcd("cache");
    cache.settled().await;
    plugin::show(&kubeconfig, "status --namespace shop etcdcluster/cache").await;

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
    cache.settled().await;
    plugin::show(&kubeconfig, "status --namespace shop").await;
    writes.redirect(cache.client().await);
    let (found, missing) = writes.read_back().await;
    say(&format!(
        "Of the writes that etcd acknowledged, {found} are there and {missing} are lost"
    ));
    missing == 0
}
