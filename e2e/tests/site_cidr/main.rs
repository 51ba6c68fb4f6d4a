//! site-cidr's chart and image, on a Node whose Pod network is not up.
#![cfg(test)]

mod install;
mod switch;

use e2e::Live;
use serde_json::{Value, json};
use testkit::{Chart, switch::assert_nothing_dangles, until};

const SYSTEM: &str = "e2e-site-cidr";
const SITE_LABELS: [&str; 2] = ["unbounded-cloud.io/site", "net.unbounded-cloud.io/site"];
const TAINT: &str = "node.kubernetes.io/network-unavailable";

fn site(node_address: &str) -> Value {
    let length = if node_address.contains(':') { 128 } else { 32 };
    let spec = json!({"nodeCidrs": [format!("{node_address}/{length}")], "podCidrAssignments": [{"cidrBlocks": ["10.244.0.0/16"]}]});
    json!({"apiVersion": "unbounded-cloud.io/v1alpha3", "kind": "Site", "metadata": {"name": "e2e"}, "spec": spec})
}

/// Waits until a webhook refuses a second Site with the pod range of `e2e`. Nothing is stored meanwhile.
async fn assert_a_twin_is_refused(live: &Live) {
    let mut twin = site("192.0.2.9");
    twin["metadata"]["name"] = "twin".into();
    let twin = serde_json::from_value(twin).unwrap();
    let sites = live.collection("Site", None).await;
    let dry_run = kube::api::PostParams {
        dry_run: true,
        field_manager: None,
    };
    until("a Site to be refused", async || {
        let stored = sites.create(&dry_run, &twin).await;
        stored.is_err_and(|error| error.to_string().contains("overlaps 10.244.0.0/16 in Site e2e"))
    })
    .await;
}

/// Kubernetes answers this condition with a taint, which keeps ordinary Pods away.
async fn report_network(live: &Live, node: &str, is_up: bool) {
    let condition = json!({"type": "NetworkUnavailable", "status": if is_up { "False" } else { "True" }});
    let patch = json!({"status": {"conditions": [condition]}}).to_string();
    live.kubectl(&["patch", "node", node, "--subresource=status", "--patch", &patch])
        .await;
    live.wait_for("Node", node, |node| {
        node["spec"]["taints"].to_string().contains(TAINT) != is_up
    })
    .await;
}

#[tokio::test]
async fn the_node_gets_its_labels_and_block_before_it_has_a_pod_network() {
    let live = Live::connect(&[SYSTEM]).await;
    let node = live.list("Node").await.remove(0);
    let name = node["metadata"]["name"].as_str().unwrap();
    let addresses = node["status"]["addresses"].as_array().unwrap();
    let address = addresses.iter().find(|it| it["type"] == "InternalIP").unwrap()["address"]
        .as_str()
        .unwrap();
    let server = live.get("EndpointSlice", "default/kubernetes").await.unwrap();
    let url = format!(
        "https://{}:{}",
        server["endpoints"][0]["addresses"][0].as_str().unwrap(),
        server["ports"][0]["port"]
    );
    report_network(&live, name, false).await;

    // The Node has a kube-proxy already, though no DaemonSet shows it.
    let values = json!({"replicas": 1, "apiserverURL": url, "managedKubeProxy": {"enabled": false}});
    let chart = Chart::new("site-cidr", SYSTEM).with(&values);
    let release = live.install(&chart).await;
    let pod = live.pods(SYSTEM).await.remove(0);
    assert_eq!(pod["status"]["podIP"], pod["status"]["hostIP"]);
    live.apply(&site(address)).await;
    let served = live
        .wait_for("Node", name, |node| {
            SITE_LABELS.iter().all(|key| node["metadata"]["labels"][key] == "e2e")
        })
        .await;
    // A cluster of the user's own may have given it one before.
    let block = node["spec"]["podCIDR"].as_str().unwrap_or("10.244.0.0/24");
    assert_eq!(served["spec"]["podCIDR"], block);
    live.wait_for("SiteNodeSlice", "e2e-0", |slice| {
        slice["nodes"][0]["podCIDRs"][0] == block
    })
    .await;
    assert_a_twin_is_refused(&live).await;
    report_network(&live, name, true).await;

    // The new Pod needs the old one's port, and its Lease.
    live.upgrade(&chart.clone().with(&json!({"log": {"level": "debug"}})))
        .await;
    live.wait_gone("Pod", &testkit::key_of(&pod)).await;
    assert_a_twin_is_refused(&live).await;
    assert_nothing_dangles(&live).await;
    live.delete("Site", "e2e").await;
    live.patch("Site", "e2e", json!({"spec": site("192.0.2.1")["spec"]}))
        .await;
    live.wait_gone("Site", "e2e").await;
    live.wait_gone("SiteNodeSlice", "e2e-0").await;
    let left = live
        .wait_for("Node", name, |node| {
            node["metadata"]["labels"][SITE_LABELS[0]].is_null()
        })
        .await;
    assert_eq!(left["spec"]["podCIDR"], block);
    drop(release);
}
