//! The manifests that ship with this controller, and those of the one that it stands in for.

use std::collections::BTreeSet;

use serde_json::{Value, json};
use site_cidr::api::{GATEWAY_POOL_LABEL, SITE_LABEL};
use testkit::{documents, key_of};

use crate::support::{
    Net, POOL, SITE, SLICE, gateway, join, labels, merged, names, node, own_fields, series, site, wait_for_metric,
};

async fn join_pool(net: &Net, name: &str, address: &str, pool: &str) {
    let selector = net.get(POOL, pool).await.unwrap()["spec"]["nodeSelector"].take();
    join(net, merged(gateway(name, address, "none"), &labels(&selector))).await;
    net.wait_for_label(name, GATEWAY_POOL_LABEL, Some(pool)).await;
}

async fn reaches(net: &Net, pool: &str, connected: &[&str], reachable: &[&str]) {
    let lists = |pool: &Value| json!([pool["status"]["connectedSites"], pool["status"]["reachableSites"]]);
    net.wait_for(POOL, pool, |pool| lists(pool) == json!([connected, reachable]))
        .await;
}

#[tokio::test]
async fn the_examples_work() {
    let net = Net::open().await;
    let _replica = net.leader(&[]).await;
    net.apply_yaml(include_str!("../../examples/sites.yaml")).await;
    net.apply_yaml(include_str!("../../examples/gateways.yaml")).await;
    assert_eq!(net.serve("web-1", "10.30.0.1").await, "100.80.0.0/24 fd00:80::/64");
    assert_eq!(net.serve("gpu-1", "10.30.0.2").await, "100.81.0.0/24");
    assert_eq!(net.serve("lamp", "192.168.7.1").await, "100.90.0.0/26");
    join_pool(&net, "gate", "10.30.0.3", "quay").await;
    reaches(&net, "quay", &["harbour", "lighthouse"], &["harbour", "lighthouse"]).await;
}

#[tokio::test]
async fn the_linking_example_works() {
    let mut example = testkit::example("link-site-cidr");
    let net = Net::open().await;
    net.apply(&site("east", "10.1.0.0/16", "100.64.0.0/16")).await;
    join(&net, node("n", "10.1.0.1")).await;
    let process = testkit::Process::spawn(example.arg("system").env("KUBECONFIG", &net.account.kubeconfig));
    testkit::until("its report", async || process.stdout() == "n is in east\n").await;
    assert!(net.get("Node", "n").await.unwrap()["spec"]["podCIDR"].is_string());
}

#[tokio::test]
#[ignore = "needs SEXTET_SAMPLES"]
async fn upstream_samples_have_their_outcomes() {
    let net = Net::open().await;
    let replica = net.leader(&[]).await;
    let samples = testkit::samples("site-cidr");
    assert_eq!(samples.len(), 9, "a new sample needs an outcome here");
    for (_, yaml) in &samples {
        net.apply_yaml(yaml).await;
    }

    assert_eq!(
        net.serve("worker-a", "10.10.1.15").await,
        "100.64.0.0/24 fd00:64:1::/72"
    );
    assert_eq!(
        net.serve("worker-b", "10.10.1.16").await,
        "100.64.1.0/24 fd00:64:1:0:100::/72"
    );
    join(&net, node("unmatched", "fd00:10:10::1")).await;
    assert!(net.wait_for_label("unmatched", SITE_LABEL, Some("site-east")).await["spec"]["podCIDR"].is_null());
    let set = net
        .wait_for("DaemonSet", "system/unbounded-net-kube-proxy-site-east", |_| true)
        .await;
    assert_eq!(
        set["spec"]["template"]["spec"]["containers"][0]["command"][3],
        "--cluster-cidr=100.64.0.0/16,fd00:64:1::/56"
    );
    // The pod ranges of `primary` hold those of `cluster` and `site-edge`.
    for (name, address, home, block) in [
        ("p", "10.240.0.1", "primary", "10.244.0.0/24"),
        ("c", "10.0.0.1", "cluster", "10.244.1.0/24"),
        ("e", "10.2.0.1", "site-edge", "10.246.0.0/24"),
        ("r", "172.20.0.1", "site-nebius", "10.200.0.0/24"),
    ] {
        assert_eq!(net.serve(name, address).await, block);
        net.wait_for(SLICE, &format!("{home}-0"), |slice| names(&slice["nodes"]) == [name])
            .await;
    }

    for (name, address, pool) in [
        ("g1", "10.240.0.2", "extgw1"),
        ("g2", "10.0.0.2", "gw-main"),
        ("g3", "10.10.0.2", "east-gateways"),
    ] {
        join_pool(&net, name, address, pool).await;
    }
    reaches(&net, "extgw1", &["primary"], &["primary"]).await;
    reaches(&net, "gw-main", &["cluster", "site-edge"], &["cluster", "site-edge"]).await;
    reaches(&net, "east-gateways", &["site-east"], &["site-east"]).await;
    wait_for_metric(
        &replica,
        &series(r#"gateway_pool_routes_total{pool="east-gateways"}"#),
        Some(6),
    )
    .await;

    // The peerings name objects that no sample has.
    for (name, number) in [("site-west", 31), ("site-azure", 32), ("far", 33)] {
        net.apply(&site(
            name,
            &format!("10.{number}.0.0/16"),
            &format!("100.{number}.0.0/16"),
        ))
        .await;
    }
    net.apply(&crate::support::pool("west-gateways")).await;
    net.apply(&crate::support::object(
        "SiteGatewayPoolAssignment",
        "far",
        &json!({"sites": ["far"], "gatewayPools": ["west-gateways"]}),
    ))
    .await;
    reaches(
        &net,
        "east-gateways",
        &["site-east", "site-west"],
        &["far", "site-east", "site-west"],
    )
    .await;
    for (name, sites, nodes) in [("east-west-peering", 2, 4), ("azure-expressroute-peering", 1, 0)] {
        net.wait_for("SitePeering", name, |it| {
            own_fields(&it["status"]) == json!({"peeredSiteCount": sites, "totalNodeCount": nodes})
        })
        .await;
    }

    for sample in samples.iter().flat_map(|(_, yaml)| documents(yaml)) {
        let kind = sample["kind"]
            .as_str()
            .map(|kind| if kind == "Site" { SITE } else { kind })
            .unwrap();
        assert_eq!(net.get(kind, &key_of(&sample)).await.unwrap()["spec"], sample["spec"]);
    }
    // The samples come from several clusters, so they overlap, and name what is not there.
    let mut events = net.list("Event").await;
    events.retain(|it| it["source"]["component"] == "site-cidr" && it["reason"] != "NotFound");
    let told = |it: &Value| {
        [&it["reason"], &it["involvedObject"]["name"]]
            .map(|text| text.as_str().unwrap())
            .join(" ")
    };
    let told: BTreeSet<String> = events.iter().map(told).collect();
    assert_eq!(
        Vec::from_iter(told),
        ["cluster", "primary", "site-edge"].map(|name| format!("PodCIDROverlap {name}"))
    );
}
