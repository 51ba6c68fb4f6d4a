//! What the CRDs refuse.

use serde_json::{Value, json};

use crate::support::{Net, merged, object, pool, site};

const CIDR: &str = "a CIDR such as 10.244.0.0/16";
const INTERVAL: &str = "milliseconds from 10 to 4294967";

fn with_spec(object: &Value, spec: &Value) -> Value {
    merged(object.clone(), &json!({"spec": spec}))
}

fn probing(interval: &Value) -> Value {
    json!({"healthCheckSettings": {"transmitInterval": interval}})
}

async fn assert_refuses(net: &Net, sound: &Value, cases: &[(Value, &str)]) {
    let hasty = (json!({"healthCheckSettings": {"receiveInterval": 9}}), INTERVAL);
    let cases = cases.iter().chain([&hasty]);
    let cases: Vec<_> = cases.map(|(spec, text)| (with_spec(sound, spec), *text)).collect();
    let elsewhere = json!({"spec": {"tunnelMTU": 1400, "healthCheckSettings": {"detectMultiplier": 4}}});
    net.assert_refuses_and_spares(&cases, &elsewhere).await;
    net.apply(sound).await;
}

#[tokio::test]
async fn bad_sites_are_refused_and_stored_ones_are_spared() {
    let net = Net::open().await;
    let east = site("east", "10.1.0.0/16", "100.64.0.0/16");
    let cases = [
        (json!({"nodeCidrs": ["10.1.0.0"]}), CIDR),
        (json!({"nodeCidrs": vec!["10.1.0.0/16"; 1001]}), "at most 1000"),
        (json!({"podCidrAssignments": [{"cidrBlocks": ["100.64.0.0/33"]}]}), CIDR),
        (json!({"localCidrs": ["10.256.0.0/16"]}), CIDR),
        (json!({"nonMasqueradeCIDRs": ["fd00::/129"]}), CIDR),
        (probing(&json!("soon")), INTERVAL),
        (probing(&json!("2h")), INTERVAL),
        (probing(&json!("9")), INTERVAL),
        (probing(&json!(4_294_968)), INTERVAL),
    ];
    assert_refuses(&net, &east, &cases).await;

    let ranges = [
        "0.0.0.0/0",
        "255.249.199.9/32",
        "::/0",
        "FD00:0::1/128",
        "::ffff:10.1.2.0/120",
    ];
    net.apply(&with_spec(&east, &json!({"nodeCidrs": ranges}))).await;
    for interval in [
        json!(10),
        json!("+10"),
        json!(" 1s "),
        json!("4294967"),
        json!("1m30.5s"),
    ] {
        net.apply(&with_spec(&east, &probing(&interval))).await;
    }
}

#[tokio::test]
async fn bad_pools_and_links_are_refused_and_stored_ones_are_spared() {
    let net = Net::open().await;
    assert_refuses(&net, &pool("edge"), &[(json!({"routedCidrs": ["ten"]}), CIDR)]).await;
    let long = merged(pool("edge"), &json!({"metadata": {"name": "p".repeat(64)}}));
    net.assert_refuses_and_spares(&[(long, "at most 63")], &json!({"spec": {"type": "Internal"}}))
        .await;
    for (kind, lists) in [
        ("SitePeering", &["sites"][..]),
        ("GatewayPoolPeering", &["gatewayPools"]),
        ("SiteGatewayPoolAssignment", &["sites", "gatewayPools"]),
    ] {
        let cases: Vec<_> = lists
            .iter()
            .map(|list| (json!({*list: ["a", ""]}), "write a name"))
            .collect();
        assert_refuses(&net, &object(kind, "link", &json!({lists[0]: ["a", "b"]})), &cases).await;
    }
}
