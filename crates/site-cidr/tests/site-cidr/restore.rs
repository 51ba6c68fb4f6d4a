//! Sites and pools come back from a backup, while their Nodes run on.

use std::time::Duration;

use kube_utils::{CancellationToken, Clock, Runtime, status::PAUSED_ANNOTATION};
use serde_json::{Value, json};
use site_cidr::{
    Options,
    api::{DEPRECATED_SITE_LABEL, GATEWAY_POOL_LABEL, KUBE_PROXY_LABEL, SITE_LABEL, WIREGUARD_PORT_ANNOTATION},
    kube_proxy_daemon_set,
};
use testkit::{Task, checks::TestClock};

use crate::support::{
    CALM, EAST_PROXY, IMAGE, MEMBER, Net, POOL, SITE, SLICE, agent, annotations, gateway, holding, join, labels,
    merged, names, node, object, pool, site, writes_but_statuses,
};

fn east() -> Value {
    site("east", "10.1.0.0/16", "100.64.0.0/16")
}

/// A worker and a gateway of the Site `east` and the pool `edge`, with the children of those two but without them.
async fn lay_out(net: &Net) {
    let member = labels(&json!({SITE_LABEL: "east", DEPRECATED_SITE_LABEL: "east", KUBE_PROXY_LABEL: "managed"}));
    let pooled = json!({"metadata": {"labels": {GATEWAY_POOL_LABEL: "edge"}, "annotations": {WIREGUARD_PORT_ANNOTATION: "51822"}}});
    let gate = merged(holding(gateway("gate", "10.1.0.2", "edge"), "100.64.1.0/24"), &pooled);
    for node in [holding(node("worker", "10.1.0.1"), "100.64.0.0/24"), gate] {
        join(net, merged(node, &member)).await;
    }
    let peer = json!({"name": "worker", "internalIPs": ["10.1.0.1"], "podCIDRs": ["100.64.0.0/24"]});
    let slice = json!({"spec": null, "siteName": "east", "sliceIndex": 0, "nodeCount": 1, "nodes": [peer]});
    for child in [
        merged(object(SLICE, "east-0", &json!({})), &slice),
        object(
            MEMBER,
            "gate",
            &json!({"nodeName": "gate", "gatewayPool": "edge", "site": "east"}),
        ),
        json!(kube_proxy_daemon_set(
            &serde_json::from_value(east()).unwrap(),
            "system",
            IMAGE
        )),
        agent("agent", "worker", "east"),
    ] {
        net.apply(&child).await;
    }
}

#[tokio::test]
async fn nodes_are_left_as_they_are_while_their_site_and_pool_come_back() {
    let net = Net::open().await;
    lay_out(&net).await;
    // Each would take the Nodes, and comes first by name.
    net.apply(&site("all", "10.0.0.0/8", "100.64.0.0/16")).await;
    net.apply(&object(POOL, "any", &json!({"nodeSelector": {"pool": "other"}})))
        .await;
    let replica = net.leader(&[]).await;
    net.wait_for_event("worker", "Warning SiteMissing").await;
    net.wait_for_event("gate", "Warning PoolMissing").await;
    for (name, address) in [("g1", "10.2.0.1"), ("g2", "10.2.0.2")] {
        join(&net, gateway(name, address, "other")).await;
        net.wait_for_label(name, GATEWAY_POOL_LABEL, Some("any")).await;
    }
    let second = net.get("Node", "g2").await.unwrap();
    assert_eq!(second["metadata"]["annotations"][WIREGUARD_PORT_ANNOTATION], "51823");
    assert_eq!(net.blocks("g2").await, "100.64.3.0/24");

    let uid = net.apply(&east()).await["metadata"]["uid"].take();
    net.wait_for(SLICE, "east-0", |slice| {
        slice["metadata"]["ownerReferences"][0]["uid"] == uid
    })
    .await;
    // Its list of members was in its status.
    net.apply(&merged(pool("edge"), &annotations(&json!({PAUSED_ANNOTATION: "true"}))))
        .await;
    net.wait_for(POOL, "edge", |pool| {
        pool["status"]["nodes"][0]["gatewayWireguardPort"] == 51822
    })
    .await;
    net.patch(POOL, "edge", annotations(&json!({PAUSED_ANNOTATION: null})))
        .await;
    net.wait_for(MEMBER, "gate", |it| {
        names(&it["metadata"]["ownerReferences"]) == ["gate", "edge"]
    })
    .await;
    replica.link.settle(CALM).await;

    let mut writes = writes_but_statuses(&replica);
    writes.retain(|write| {
        ["worker", " gate$", "agent", "east-0", "proxy-east", "all-0"]
            .iter()
            .any(|it| format!("{write}$").contains(it))
    });
    // It is adopted during the pause, and gets its labels after it.
    let member = "patch gatewaypoolnodes gate";
    assert_eq!(writes, ["patch sitenodeslices east-0", member, member]);

    // An end that is seen is not waited out.
    net.delete(SITE, "east").await;
    net.patch(SITE, "east", json!({"metadata": {"finalizers": null}})).await;
    net.wait_for_label("worker", SITE_LABEL, Some("all")).await;
    net.wait_gone("DaemonSet", EAST_PROXY).await;
}

#[tokio::test]
async fn the_wait_ends_after_an_hour() {
    let net = Net::open().await;
    lay_out(&net).await;
    let clock = TestClock::default();
    let shown = clock.clone();
    let mut options = Options::default();
    (options.namespace, options.kube_proxy_image) = ("system".into(), IMAGE.into());
    options.clock = Clock::from_fn(move || shown.now());
    let mut runtime = Runtime::new(net.account.client.clone(), &prometheus::Registry::new()).unwrap();
    site_cidr::install(&mut runtime, options).unwrap();
    let _controller = Task::spawn(async move { runtime.run(CancellationToken::new()).await.unwrap() });
    net.wait_for_event("worker", "Warning SiteMissing").await;

    // Each gets one more pass just before the end, and has only its timer after that.
    clock.advance(Duration::from_secs(3598));
    for (kind, key) in [("Node", "worker"), ("Node", "gate"), ("DaemonSet", EAST_PROXY)] {
        net.patch(kind, key, labels(&json!({"touched": "yes"}))).await;
    }
    net.wait_for_label("worker", SITE_LABEL, None).await;
    net.wait_for_label("gate", GATEWAY_POOL_LABEL, None).await;
    net.wait_gone("DaemonSet", EAST_PROXY).await;
    net.wait_gone(MEMBER, "gate").await;
}

#[tokio::test]
async fn an_old_version_in_an_owner_reference_is_rewritten_and_anothers_daemon_set_is_left() {
    let net = Net::open().await;
    lay_out(&net).await;
    let uid = net.apply(&east()).await["metadata"]["uid"].take();
    let owned_by = |api_version: &str, kind: &str, uid: &Value| {
        let owner = json!({"apiVersion": api_version, "kind": kind, "name": "east", "uid": uid, "controller": true});
        json!({"metadata": {"ownerReferences": [owner]}})
    };
    let edge = net.apply(&pool("edge")).await;
    let mut earlier = owned_by("net.unbounded-cloud.io/v1alpha0", POOL, &edge["metadata"]["uid"]);
    earlier["metadata"]["ownerReferences"][0]["name"] = "edge".into();
    earlier["metadata"]["ownerReferences"][0]["controller"] = false.into();
    net.patch(MEMBER, "gate", earlier).await;
    net.patch(SLICE, "east-0", owned_by("unbounded-cloud.io/v1alpha1", "Site", &uid))
        .await;
    let theirs = net
        .patch(
            "DaemonSet",
            EAST_PROXY,
            owned_by("example.com/v1", "Addon", &json!("theirs")),
        )
        .await;

    let _replica = net
        .leader(&["--managed-kube-proxy-image=localhost/kube-proxy:v2"])
        .await;
    net.wait_for(SLICE, "east-0", |slice| {
        slice["metadata"]["ownerReferences"][0]["apiVersion"] == east()["apiVersion"]
    })
    .await;
    net.wait_for(MEMBER, "gate", |it| {
        it["metadata"]["ownerReferences"][0]["apiVersion"] == edge["apiVersion"]
    })
    .await;
    net.wait_for_state(SITE, "east", "Stalled NameConflict").await;
    assert_eq!(net.get("DaemonSet", EAST_PROXY).await, Some(theirs));
}
