use e2e::{controller, example_file, print_table};
use k8s_openapi::api::core::v1::Node;
use kube::api::PostParams;
use serde_json::{Value, json};
use testkit::{Chart, Cluster, Program};

use crate::{Shown, say};

const SITE_LABEL: &str = "unbounded-cloud.io/site";

pub(crate) async fn show(cluster: &Cluster) -> Shown {
    say("site-cidr: installing its chart's CRDs and RBAC, two Sites and a gateway pool");
    let account = Chart::new("site-cidr", "unbounded-system").grant_access(cluster).await;
    let mut command = controller("site-cidr");
    command.arg("--managed-kube-proxy-image=localhost/kube-proxy:demo");
    command
        .env("KUBECONFIG", &account.kubeconfig)
        .env("POD_NAMESPACE", "unbounded-system");
    let controller = Program::start(&mut command).await;
    for file in ["sites.yaml", "gateways.yaml"] {
        cluster.apply_yaml(&example_file("site-cidr", file)).await;
    }
    cluster
        .wait_for("GatewayPool", "quay", |pool| {
            pool["status"]["reachableSites"][1] == "lighthouse"
        })
        .await;

    say("Six Nodes join. The Site lighthouse has room for two, and gets three");
    let annotations =
        json!({"net.unbounded-cloud.io/wg-pubkey": "key", "net.unbounded-cloud.io/declared-public-ip": "203.0.113.10"});
    let mut rows = Vec::new();
    for (name, address) in [
        ("web-1", "10.30.0.1"),
        ("gpu-1", "10.30.0.2"),
        ("gateway", "10.30.0.3"),
        ("lamp-1", "192.168.7.1"),
        ("lamp-2", "192.168.7.2"),
        ("lamp-3", "192.168.7.3"),
    ] {
        let metadata = json!({"name": name, "labels": {"role": name.split('-').next()}, "annotations": annotations});
        let node = json!({"metadata": metadata, "status": {"addresses": [{"type": "InternalIP", "address": address}]}});
        let node: Node = serde_json::from_value(node).unwrap();
        kube::Api::all(cluster.client())
            .create(&PostParams::default(), &node)
            .await
            .unwrap();
        let node = cluster
            .wait_for("Node", name, |node| node["metadata"]["labels"][SITE_LABEL].is_string())
            .await;
        let site = node["metadata"]["labels"][SITE_LABEL].as_str().unwrap();
        rows.push([name.to_owned(), address.to_owned(), site.to_owned(), blocks(&node)]);
    }
    print_table(["NODE", "ADDRESS", "SITE", "POD CIDRS"], &rows);
    let pool = cluster
        .wait_for("GatewayPool", "quay", |pool| pool["status"]["nodeCount"] == 1)
        .await;
    let port = &pool["status"]["nodes"][0]["gatewayWireguardPort"];
    say(&format!(
        "The gateway has port {port}, and its pool reaches {}",
        pool["status"]["reachableSites"]
    ));
    say(&format!(
        "lamp-3 says: {}",
        cluster.wait_for_event("lamp-3", "Warning CIDRExhausted").await
    ));

    cluster.delete("Node", "lamp-1").await;
    let served = blocks(
        &cluster
            .wait_for("Node", "lamp-3", |node| node["spec"]["podCIDR"].is_string())
            .await,
    );
    say(&format!("Once lamp-1 is deleted, lamp-3 gets {served}"));
    let expected = [
        "100.80.0.0/24 fd00:80::/64",
        "100.81.0.0/24",
        "100.80.1.0/24 fd00:80:0:1::/64",
        "100.90.0.0/26",
        "100.90.0.64/26",
        "",
    ];
    let is_right = rows.iter().map(|row| &row[3]).eq(expected) && served == expected[3] && port == 51821;
    Shown {
        is_right,
        _controller: controller,
    }
}

fn blocks(node: &Value) -> String {
    node["spec"]["podCIDRs"]
        .as_array()
        .into_iter()
        .flatten()
        .filter_map(Value::as_str)
        .collect::<Vec<_>>()
        .join(" ")
}
