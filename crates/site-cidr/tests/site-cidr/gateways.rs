//! Gateway pools and what they reach.

use std::time::Duration;

use serde_json::{Value, json};
use site_cidr::api::{
    DECLARED_IP_ANNOTATION, DISCOVERED_IP_ANNOTATION, DISCOVERED_IP_EXPIRY_ANNOTATION, GATEWAY_POOL_LABEL, NODE_LABEL,
    PROTECTION_FINALIZER, SITE_LABEL, WIREGUARD_PORT_ANNOTATION,
};
use testkit::Signal;

use crate::support::{
    CALM, MEMBER, NEVER, NO_PROXY, Net, POOL, SITE, SLICE, annotations, gateway, join, labels, merged, names, node,
    object, own_fields, passes, pool, series, site, wait_for_metric,
};

async fn wait_for_port(net: &Net, name: &str, port: Option<&str>) {
    net.wait_for("Node", name, |node| {
        node["metadata"]["annotations"][WIREGUARD_PORT_ANNOTATION].as_str() == port
    })
    .await;
}

#[tokio::test]
async fn a_gateway_keeps_its_port_through_drift_a_move_and_a_restart() {
    let net = Net::open().await;
    for object in [site("east", "10.1.0.0/16", "100.64.0.0/16"), pool("a"), pool("b")] {
        net.apply(&object).await;
    }
    let mut first = net.leader(&[NO_PROXY]).await;
    join(&net, gateway("g2", "10.1.0.2", "a")).await;
    let entry = json!({
        "name": "g2", "siteName": "east", "internalIPs": ["10.1.0.2"], "externalIPs": ["203.0.113.10"], "healthEndpoints": ["100.64.0.1"],
        "wireGuardPublicKey": "key", "gatewayWireguardPort": 51821, "podCIDRs": ["100.64.0.0/24"],
    });
    let held = net
        .wait_for(POOL, "a", |pool| {
            own_fields(&pool["status"]) == json!({"nodeCount": 1, "nodes": [entry]})
        })
        .await;
    assert_eq!(held["metadata"]["finalizers"], json!([PROTECTION_FINALIZER]));
    join(&net, gateway("g1", "10.1.0.1", "b")).await;
    wait_for_port(&net, "g1", Some("51822")).await;
    let member = net
        .wait_for(MEMBER, "g2", |it| {
            it["spec"] == json!({"nodeName": "g2", "gatewayPool": "a", "site": "east"})
        })
        .await;
    assert_eq!(
        member["metadata"]["labels"],
        json!({GATEWAY_POOL_LABEL: "a", NODE_LABEL: "g2", SITE_LABEL: "east"})
    );
    net.wait_for(SITE, "east", |site| {
        own_fields(&site["status"]) == json!({"nodeCount": 2, "sliceCount": 0})
    })
    .await;

    net.patch("Node", "g2", annotations(&json!({WIREGUARD_PORT_ANNOTATION: "1"})))
        .await;
    wait_for_port(&net, "g2", Some("51821")).await;
    net.patch_status(POOL, "a", json!({"nodes": []})).await;
    net.wait_for(POOL, "a", |pool| pool["status"]["nodes"] == json!([entry]))
        .await;
    net.delete(MEMBER, "g1").await;
    net.wait_for(MEMBER, "g1", |_| true).await;
    net.patch_status(MEMBER, "g2", json!({"forwardingMTU": 1400})).await;
    net.patch("Node", "g2", labels(&json!({"pool": "b"}))).await;
    let moved = net
        .wait_for(MEMBER, "g2", |member| member["spec"]["gatewayPool"] == "b")
        .await;
    assert_eq!(
        (&moved["metadata"]["uid"], &moved["status"]["forwardingMTU"]),
        (&member["metadata"]["uid"], &json!(1400))
    );
    assert_eq!(names(&moved["metadata"]["ownerReferences"]), ["g2", "b"]);
    net.wait_for(POOL, "a", |pool| {
        pool["status"]["nodeCount"] == 0
            && pool["status"]["nodes"] == json!([])
            && pool["metadata"]["finalizers"].is_null()
    })
    .await;
    net.wait_for(POOL, "b", |pool| names(&pool["status"]["nodes"]) == ["g1", "g2"])
        .await;
    net.wait_for_label("g2", GATEWAY_POOL_LABEL, Some("b")).await;

    first.program.signal(Signal::TERM);
    first.program.wait().await;
    let second = net.leader(&[NO_PROXY]).await;
    wait_for_metric(&second, &series(r#"gateway_pool_nodes_total{pool="b"}"#), Some(2)).await;
    testkit::until("a pass", async || passes(&second, "gateways").await > 0).await;
    second.link.settle(CALM).await;
    let before = passes(&second, "gateways").await;
    net.patch_status(MEMBER, "g2", json!({"lastUpdated": "2026-01-01T00:00:00Z"}))
        .await;
    second.link.settle(CALM).await;
    assert_eq!(
        (passes(&second, "gateways").await, second.link.writes()),
        (before, vec![])
    );

    // A pool that is being deleted keeps its members, until someone forces it.
    net.delete(POOL, "b").await;
    let waiting = "Reconciling MembersRemain: its deletion waits for every member to leave (2 left, such as Node g1)";
    net.wait_for_state(POOL, "b", waiting).await;
    join(&net, gateway("g3", "10.1.0.3", "b")).await;
    wait_for_port(&net, "g3", Some("51823")).await;
    net.patch(POOL, "b", json!({"metadata": {"finalizers": null}})).await;
    wait_for_port(&net, "g2", None).await;
    net.wait_gone(MEMBER, "g2").await;
    net.wait_for(SLICE, "east-0", |slice| names(&slice["nodes"]) == ["g1", "g2", "g3"])
        .await;
    wait_for_metric(&second, &series(r#"gateway_pool_nodes_total{pool="b"}"#), None).await;
    net.patch("Node", "g3", labels(&json!({"pool": "a"}))).await;
    wait_for_port(&net, "g3", Some("51821")).await;
}

#[tokio::test]
async fn a_node_that_does_not_qualify_is_told_why_and_an_address_expires_by_itself() {
    let net = Net::open().await;
    net.drop_rules(POOL).await;
    let long = "x".repeat(64);
    net.apply(&pool("edge")).await;
    net.apply(&object(POOL, &long, &json!({"nodeSelector": {"pool": "long"}})))
        .await;
    let _replica = net.leader(&[NO_PROXY]).await;
    net.wait_for_event(&long, "Warning InvalidName").await;
    join(
        &net,
        merged(node("keyless", "10.1.0.1"), &labels(&json!({"pool": "edge"}))),
    )
    .await;
    net.wait_for_event(
        "keyless",
        "Warning GatewayIneligible: cannot join gateway pool edge: the Node's agent has not set",
    )
    .await;

    let expiring = |after: Duration| {
        let expiry = json!(jiff::Timestamp::now() + after);
        annotations(
            &json!({DECLARED_IP_ANNOTATION: null, DISCOVERED_IP_ANNOTATION: "203.0.113.7", DISCOVERED_IP_EXPIRY_ANNOTATION: expiry}),
        )
    };
    join(
        &net,
        merged(
            gateway("roaming", "10.1.0.2", "edge"),
            &expiring(Duration::from_hours(1)),
        ),
    )
    .await;
    net.wait_for_label("roaming", GATEWAY_POOL_LABEL, Some("edge")).await;
    net.patch("Node", "roaming", expiring(Duration::from_secs(2))).await;
    net.wait_for_label("roaming", GATEWAY_POOL_LABEL, None).await;
    net.wait_for_event("roaming", "Warning GatewayIneligible").await;
    assert_eq!(
        net.list("Event")
            .await
            .iter()
            .filter(|it| it["involvedObject"]["name"] == "keyless")
            .map(|it| &it["count"])
            .collect::<Vec<_>>(),
        [1]
    );
}

#[tokio::test]
async fn odd_values_that_the_schemas_allow_cost_no_gateway_and_no_route() {
    let net = Net::open().await;
    net.drop_rules(POOL).await;
    net.drop_rules("Site").await;
    net.drop_rules("SiteGatewayPoolAssignment").await;
    let slow = json!({"spec": {"healthCheckSettings": {"receiveInterval": 5_000_000_000_u64}}});
    let assignment = object(
        "SiteGatewayPoolAssignment",
        "east",
        &json!({"sites": ["east"], "gatewayPools": ["edge"]}),
    );
    for object in [site("east", "10.1.0.0/16", "100.64.0.0/16"), pool("edge"), assignment] {
        net.apply(&merged(object, &slow)).await;
    }
    let condition = json!({"type": "T", "status": "True", "reason": "R", "message": "", "lastTransitionTime": NEVER});
    net.patch_status(SITE, "east", json!({"conditions": [condition]})).await;
    let _replica = net.leader(&[NO_PROXY]).await;

    join(&net, gateway("g", "10.1.0.1", "edge")).await;
    net.wait_for(POOL, "edge", |pool| pool["status"]["reachableSites"] == json!(["east"]))
        .await;
    net.wait_for(MEMBER, "g", |member| member["spec"]["site"] == "east")
        .await;
    let east = net
        .wait_for(SITE, "east", |site| site["status"]["nodeCount"] == 1)
        .await;
    let latest = json!({"lastTransitionTime": "9999-12-30T22:00:00Z"});
    assert_eq!(east["status"]["conditions"][0], merged(condition, &latest));
    net.patch_status(MEMBER, "g", json!({"lastUpdated": NEVER})).await;
    net.patch("Node", "g", labels(&json!({"pool": null}))).await;
    net.wait_gone(MEMBER, "g").await;
}

#[tokio::test]
async fn the_manuals_example_of_reachability_comes_out_exactly() {
    let net = Net::open().await;
    let replica = net.leader(&[NO_PROXY]).await;
    for (name, number) in ["a", "b", "c", "d", "e"].into_iter().zip(1..) {
        net.apply(&site(
            name,
            &format!("10.{number}.0.0/16"),
            &format!("100.{number}.0.0/16"),
        ))
        .await;
        join(&net, node(name, &format!("10.{number}.0.1"))).await;
    }
    net.apply(&object("SitePeering", "ab", &json!({"sites": ["a", "b"]})))
        .await;
    net.apply(&object("SitePeering", "bd", &json!({"sites": ["b", "d", "ghost"]})))
        .await;
    // There is no pool yet.
    net.wait_for("SitePeering", "bd", |it| {
        own_fields(&it["status"]) == json!({"peeredSiteCount": 2, "totalNodeCount": 2})
    })
    .await;

    for (site, name, enabled) in [
        ("a", "p1", true),
        ("c", "p2", true),
        ("e", "p3", true),
        ("d", "p4", false),
    ] {
        net.apply(&object(
            "SiteGatewayPoolAssignment",
            site,
            &json!({"sites": [site], "gatewayPools": [name], "enabled": enabled}),
        ))
        .await;
        net.apply(&pool(name)).await;
    }
    for pools in [["p1", "p2"], ["p2", "p3"], ["p4", "missing"]] {
        net.apply(&object("GatewayPoolPeering", pools[0], &json!({"gatewayPools": pools})))
            .await;
    }
    let expect = async |name: &str, connected: &[&str], reachable: &[&str]| {
        let lists = |pool: &Value| {
            ["connectedSites", "reachableSites"].map(|field| pool["status"].get(field).cloned().unwrap_or(json!([])))
        };
        net.wait_for(POOL, name, |pool| lists(pool) == [json!(connected), json!(reachable)])
            .await;
        // Each Site has two ranges.
        for (gauge, size) in [("reachable_sites", reachable.len()), ("routes", 2 * reachable.len())] {
            wait_for_metric(
                &replica,
                &series(&format!(r#"gateway_pool_{gauge}_total{{pool="{name}"}}"#)),
                Some(size as u64),
            )
            .await;
        }
    };
    let all = ["a", "b", "c", "e"];
    expect("p1", &["a", "b"], &all).await;
    expect("p2", &["c"], &all).await;
    expect("p3", &["e"], &all).await;
    expect("p4", &[], &[]).await;

    net.delete(POOL, "p2").await;
    expect("p1", &["a", "b"], &["a", "b"]).await;
    net.delete("SiteGatewayPoolAssignment", "e").await;
    net.wait_for(POOL, "p3", |pool| {
        ["connectedSites", "reachableSites"]
            .iter()
            .all(|list| pool["status"][list] == json!([]))
    })
    .await;
}
