//! No block holds a Service, a Site's network or a Node's address.

use serde_json::{Value, json};
use testkit::{Fault, Link, Program, Replica, Request, run, until};

use crate::support::{
    ADDRESS_VARIABLE, CALM, NO_PROXY, Net, SITE, command, holding, join, no_address, node, site, site_with, stop,
    writes_but_statuses,
};

/// It holds the test cluster's Service range, 10.96.0.0/16.
const AROUND_SERVICES: &str = "10.96.0.0/11";

fn service_cidr(name: &str, range: &str) -> Value {
    json!({"apiVersion": "networking.k8s.io/v1", "kind": "ServiceCIDR", "metadata": {"name": name}, "spec": {"cidrs": [range]}})
}

fn reads_ranges(request: &Request) -> bool {
    request.resource == "servicecidrs"
}

async fn published_ranges_are_spared(net: &Net, flag: &str) {
    let link = Link::to(&net.account.client).await;
    link.intercept(|request| {
        if reads_ranges(request) {
            Fault::Refuse(500)
        } else {
            Fault::None
        }
    });
    join(net, node("first", "192.168.0.1")).await;
    let (code, lines) = run(command(&Link::to(&net.account.client).await).args([flag, "--dry-run"])).await;
    assert!(code == 0 && lines.contains("podCIDR=10.97.0.0/24"), "{lines}");

    let _program = Program::spawn(command(&link).arg(flag));
    until("three failed lists", async || {
        link.requests().iter().filter(|it| reads_ranges(it)).count() > 2
    })
    .await;
    assert_eq!(link.writes(), [""; 0]);
    link.intercept(|_| Fault::None);
    assert_eq!(net.blocks("first").await, "10.97.0.0/24");

    net.apply(&service_cidr("more", "10.97.0.0/22")).await;
    net.wait_for_event(
        "first",
        "Warning PodCIDRConflict: 10.97.0.0/24 overlaps 10.97.0.0/22, a Service range",
    )
    .await;
    assert_eq!(net.serve("second", "192.168.0.2").await, "10.97.4.0/24");

    // Not to be allowed to see a range is not its end.
    link.intercept(|request| {
        if reads_ranges(request) {
            Fault::Refuse(403)
        } else {
            Fault::None
        }
    });
    link.expire_watches();
    until("a refused list", async || {
        link.requests()
            .iter()
            .rev()
            .take_while(|it| it.verb != "patch")
            .any(reads_ranges)
    })
    .await;
    link.settle(CALM).await;
    assert_eq!(net.serve("third", "192.168.0.3").await, "10.97.5.0/24");
    assert_eq!(net.blocks("first").await, "10.97.0.0/24");
}

#[tokio::test]
async fn plain_mode_spares_the_published_service_ranges() {
    published_ranges_are_spared(&Net::private().await, &format!("--cluster-cidr={AROUND_SERVICES}")).await;
}

#[tokio::test]
async fn a_site_spares_the_published_service_ranges() {
    let net = Net::private().await;
    net.apply(&site("east", "192.168.0.0/16", AROUND_SERVICES)).await;
    published_ranges_are_spared(&net, NO_PROXY).await;
}

#[tokio::test]
async fn where_none_are_published_the_widest_possible_range_is_spared() {
    let net = Net::open().await;
    let plain = format!("--cluster-cidr={AROUND_SERVICES}");
    let old_server = net.replica_without(&[&plain], 404, reads_ranges).await;
    assert_eq!(net.serve("a", "192.168.0.1").await, "10.112.0.0/24");
    stop(old_server).await;

    let in_a_pod = Replica::start(&net.account, |link| {
        link.intercept(|request| {
            if request.resource.starts_with("service") {
                Fault::Refuse(403)
            } else {
                Fault::None
            }
        });
        let mut command = command(link);
        command.arg(&plain).env(ADDRESS_VARIABLE, "10.96.0.1");
        command
    })
    .await;
    assert_eq!(net.serve("b", "192.168.0.2").await, "10.112.1.0/24");
    stop(in_a_pod).await;

    let _told = net
        .replica_without(&[&plain, "--service-cluster-ip-range=10.96.0.0/16"], 403, reads_ranges)
        .await;
    assert_eq!(net.serve("c", "192.168.0.3").await, "10.97.0.0/24");
}

#[tokio::test]
async fn a_node_waits_and_is_told_why_while_services_could_be_anywhere() {
    let net = Net::open().await;
    net.apply(&site_with(
        "dual",
        &["192.168.0.0/24"],
        &json!([{"cidrBlocks": ["100.64.0.0/16", "fd00::/48"]}]),
    ))
    .await;
    net.apply(&site("single", "192.168.1.0/24", "100.65.0.0/16")).await;
    let blind = net
        .replica_without(&[NO_PROXY], 403, |request| request.resource.starts_with("service"))
        .await;
    join(&net, node("s", "192.168.1.1")).await;
    net.wait_for_event(
        "s",
        "Warning ServiceRangeUnknown: the IPv4 Service range is unknown: allow list",
    )
    .await;
    let (code, output) = run(command(&blind.link).arg("--dry-run")).await;
    assert!(
        code == 1 && output.contains("Node s: the IPv4 Service range is unknown"),
        "{output}"
    );
    assert!(net.get("Node", "s").await.unwrap()["spec"]["podCIDR"].is_null());
    stop(blind).await;

    // The Service `kubernetes` tells of one family only.
    let half_blind = net.replica_without(&[NO_PROXY], 404, reads_ranges).await;
    assert_eq!(net.blocks("s").await, "100.65.0.0/24");
    join(&net, node("d", "192.168.0.1")).await;
    net.wait_for_event("d", "Warning ServiceRangeUnknown: the IPv6 Service range")
        .await;
    stop(half_blind).await;
    let _replica = net.leader(&[NO_PROXY]).await;
    assert_eq!(net.blocks("d").await, "100.64.0.0/24 fd00::/64");
}

#[tokio::test]
async fn the_networks_of_all_sites_are_spared_for_as_long_as_they_are_named() {
    let net = Net::open().await;
    net.apply(&site("depot", "10.0.0.0/22", "10.0.0.0/21")).await;
    net.apply(&site("annex", "10.0.4.0/23", "100.64.0.0/16")).await;
    net.apply(&site("zone-of-the-rest", "0.0.0.0/0", "100.65.0.0/16")).await;
    join(&net, node("a", "10.0.0.5")).await;
    let link = Link::to(&net.account.client).await;
    assert!(
        run(command(&link).arg("--dry-run"))
            .await
            .1
            .contains("podCIDR=10.0.6.0/24")
    );

    let _replica = net.leader(&[NO_PROXY]).await;
    assert_eq!(net.blocks("a").await, "10.0.6.0/24");
    assert_eq!(net.serve("b", "10.0.1.5").await, "10.0.7.0/24");
    join(&net, node("c", "10.0.2.5")).await;
    let cause = "Warning CIDRExhausted: no IPv4 block is free outside 10.0.0.0/22, in the nodeCidrs of Site depot";
    net.wait_for_event("c", cause).await;
    net.patch(
        SITE,
        "annex",
        json!({"spec": {"nodeCidrs": ["10.0.4.0/24", "10.0.7.0/25"]}}),
    )
    .await;
    assert_eq!(net.blocks("c").await, "10.0.5.0/24");
    net.wait_for_event(
        "b",
        "Warning PodCIDRConflict: 10.0.7.0/24 overlaps 10.0.7.0/25, in the nodeCidrs of Site annex",
    )
    .await;
}

async fn addresses_are_spared(net: &Net, flag: &str) -> Replica {
    let mut public = node("public", "192.168.9.1");
    public["status"]["addresses"]
        .as_array_mut()
        .unwrap()
        .push(json!({"type": "ExternalIP", "address": "10.0.1.5"}));
    join(net, holding(public, "10.0.3.0/24")).await;
    join(net, holding(node("inside", "10.0.0.5"), "10.0.0.0/25")).await;
    join(net, holding(node("silent", "10.0.2.5"), "10.9.0.0/24")).await;
    let replica = net.leader(&[flag]).await;
    net.wait_for_event(
        "inside",
        "Warning PodCIDRConflict: 10.0.0.0/25 holds 10.0.0.5, the address of Node inside",
    )
    .await;
    assert_eq!(writes_but_statuses(&replica), [""; 0]);

    net.patch_status("Node", "silent", no_address()).await;
    assert_eq!(net.serve("a", "192.168.0.1").await, "10.0.4.0/24");
    net.delete("Node", "silent").await;
    assert_eq!(net.serve("b", "192.168.0.2").await, "10.0.2.0/24");
    replica
}

#[tokio::test]
async fn plain_mode_spares_the_addresses_of_all_nodes() {
    let net = Net::open().await;
    let _replica = addresses_are_spared(&net, "--cluster-cidr=10.0.0.0/8").await;
    assert_eq!(net.serve("own", "10.0.5.5").await, "10.0.6.0/24");
}

#[tokio::test]
async fn a_site_spares_the_addresses_of_nodes_outside_it() {
    let net = Net::open().await;
    net.apply(&site("east", "192.168.0.0/24", "10.0.0.0/8")).await;
    addresses_are_spared(&net, NO_PROXY).await;
}
