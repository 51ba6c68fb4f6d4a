//! What a release leaves behind.

use std::{process::Command, time::Duration};

use serde_json::{Value, json};
use site_cidr::api::PROTECTION_FINALIZER;
use testkit::{Cluster, Link, Process, tool};

use crate::support::{BINARY, EAST_PROXY, NO_PROXY, Net, POOL, SITE, SLICE, chart, gateway, join, pool, site, stop};

#[tokio::test]
async fn kube_proxys_account_and_binding_stay_and_a_reinstall_takes_them_back() {
    let cluster = Cluster::private().await;
    let kubeconfig = cluster.control_plane().kubeconfig();
    let helm = async |command: &mut Command| Process::output(command.env("KUBECONFIG", &kubeconfig)).await;
    let chart = chart().with(&json!({"crds": {"install": false}}));
    let uids = async || {
        let account = cluster.get("ServiceAccount", "system/unbounded-net-kube-proxy").await;
        let binding = cluster.get("ClusterRoleBinding", "site-cidr-system-kube-proxy").await;
        [account, binding].map(|it| it.expect("it is gone")["metadata"]["uid"].take())
    };
    helm(&mut chart.helm(&["install", "--create-namespace"])).await;
    let before = uids().await;
    // No kubelet is here to run a hook.
    helm(Command::new(tool("helm")).args(["uninstall", "site-cidr", "--namespace=system", "--no-hooks"])).await;
    assert!(cluster.get("ServiceAccount", "system/site-cidr").await.is_none());
    assert_eq!(uids().await, before);
    helm(&mut chart.helm(&["install"])).await;
    assert_eq!(uids().await, before);
}

/// Runs what the chart's hook runs, with its rights, and returns the log.
async fn run_hook(net: &Net, lease: &str) -> String {
    let chart = chart().with(&json!({"leaderElection": {"id": lease}}));
    let mut hooks = chart.render().await;
    hooks.retain(|it| it["metadata"]["annotations"]["helm.sh/hook"] == "post-delete");
    let job = hooks.remove(hooks.iter().position(|it| it["kind"] == "Job").unwrap());
    let pod = &job["spec"]["template"]["spec"];
    let account = format!("system/{}", pod["serviceAccountName"].as_str().unwrap());
    let link = Link::to(&net.account(&account, &hooks).await.client).await;
    let args: Vec<String> = serde_json::from_value(pod["containers"][0]["args"].clone()).unwrap();
    let mut process = Process::spawn(link.command(BINARY, "system").args(args));
    assert!(process.wait_within(Duration::from_mins(2)).await.success());
    process.stderr()
}

#[tokio::test]
async fn the_hook_removes_the_finalizers_only_once_no_controller_is_left() {
    let net = Net::open().await;
    let replica = net.leader(&[]).await;
    net.apply(&site("east", "10.1.0.0/16", "100.64.0.0/16")).await;
    net.apply(&site("doomed", "10.2.0.0/16", "100.65.0.0/16")).await;
    net.apply(&pool("edge")).await;
    net.serve("worker", "10.1.0.1").await;
    join(&net, gateway("gate", "10.2.0.1", "edge")).await;
    let is_protected = |it: &Value| it["metadata"]["finalizers"][0] == PROTECTION_FINALIZER;
    let all = [(SITE, "east"), (SITE, "doomed"), (POOL, "edge")];
    for (kind, name) in all {
        net.wait_for(kind, name, is_protected).await;
    }
    net.delete(SITE, "doomed").await;
    let both = json!({"metadata": {"finalizers": [PROTECTION_FINALIZER, "example.com/theirs"]}});
    net.patch(POOL, "edge", both).await;

    // The uninstall of an idle installation, and one that a controller with the same Lease outlasts.
    for lease in ["idle", "unbounded-net-controller"] {
        let log = run_hook(&net, lease).await;
        assert!(log.contains("the finalizers stay") && !log.contains("removed"), "{log}");
    }

    stop(replica).await;
    assert!(
        run_hook(&net, "unbounded-net-controller")
            .await
            .contains("Site doomed keeps")
    );
    for ((kind, name), left) in all.into_iter().zip([
        json!(null),
        json!([PROTECTION_FINALIZER]),
        json!(["example.com/theirs"]),
    ]) {
        assert_eq!(net.get(kind, name).await.unwrap()["metadata"]["finalizers"], left);
    }
    assert!(net.get(SLICE, "east-0").await.is_some() && net.get("DaemonSet", EAST_PROXY).await.is_some());

    let _reinstalled = net.leader(&[NO_PROXY]).await;
    net.wait_for(SITE, "east", is_protected).await;
}
