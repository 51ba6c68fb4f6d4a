//! Others who write what we write: `kubectl`, admission, and rivals.

use serde_json::{Value, json};
use site_cidr::api::{
    DEPRECATED_SITE_LABEL, GATEWAY_POOL_LABEL, KUBE_PROXY_LABEL, SITE_LABEL, WIREGUARD_PORT_ANNOTATION,
};
use testkit::{Cluster, Replica, status::state, until};

use crate::support::{
    CALM, EAST_PROXY, MEMBER, Net, POOL, SITE, SLICE, annotations, gateway, join, labels, merged, node, pool, site,
};

/// The Site `east` with the worker `n`, and the pool `edge` with the gateway `g`, all at rest.
async fn settled(net: &Net) -> Replica {
    net.apply(&site("east", "10.1.0.0/16", "100.64.0.0/16")).await;
    net.apply(&pool("edge")).await;
    let replica = net.leader(&[]).await;
    // The API server keeps no managed fields for an object that was created without any.
    join(
        net,
        merged(node("n", "10.1.0.1"), &labels(&json!({"kubernetes.io/os": "linux"}))),
    )
    .await;
    join(net, gateway("g", "10.1.0.2", "edge")).await;
    net.wait_for_label("n", KUBE_PROXY_LABEL, Some("managed")).await;
    net.wait_for(MEMBER, "g", |it| it["spec"]["site"] == "east").await;
    net.wait_for(SLICE, "east-0", |_| true).await;
    assert!(replica.link.settle(CALM).await);
    replica
}

#[tokio::test]
async fn a_rollout_restart_stays_even_through_an_edit_of_the_site() {
    let net = Net::open().await;
    let replica = settled(&net).await;
    let before = replica.link.writes();
    let restart = annotations(&json!({"kubectl.kubernetes.io/restartedAt": "2026-01-01T00:00:00Z"}));
    let mut restarted = net
        .patch("DaemonSet", EAST_PROXY, json!({"spec": {"template": restart}}))
        .await;
    replica.link.settle(CALM).await;
    assert_eq!(replica.link.writes(), before);

    net.apply(&site("east", "10.1.0.0/16", "100.64.0.0/15")).await;
    let edited = net
        .wait_for("DaemonSet", EAST_PROXY, |set| set.to_string().contains("0/15"))
        .await;
    assert_eq!(
        edited["spec"]["template"]["metadata"],
        restarted["spec"]["template"]["metadata"].take()
    );
}

#[tokio::test]
async fn a_duel_shows_on_the_site_or_pool_until_it_ends() {
    let net = Net::open().await;
    let _replica = settled(&net).await;
    let duel = async |(owner_kind, owner): (&str, &str), kind: &str, key: &str, patch: Value| {
        let subject = format!("{kind} {}", key.rsplit('/').next().unwrap());
        until(&format!("a duel over {patch}"), async || {
            net.patch(kind, key, patch.clone()).await;
            let state = state(&net.get(owner_kind, owner).await.unwrap());
            state.starts_with("Reconciling Contested") && state.contains(&subject) && state.contains("field manager")
        })
        .await;
        net.wait_for_state(owner_kind, owner, "Ready").await;
    };
    let over_the_site = async {
        for (kind, key, patch) in [
            ("Node", "n", labels(&json!({SITE_LABEL: "theirs"}))),
            ("Node", "n", labels(&json!({KUBE_PROXY_LABEL: "theirs"}))),
            (SLICE, "east-0", json!({"nodeCount": 7})),
            (
                "DaemonSet",
                EAST_PROXY,
                json!({"spec": {"template": {"spec": {"hostPID": true}}}}),
            ),
        ] {
            duel((SITE, "east"), kind, key, patch).await;
        }
    };
    let over_the_pool = async {
        for (kind, patch) in [
            ("Node", labels(&json!({GATEWAY_POOL_LABEL: "theirs"}))),
            (MEMBER, json!({"spec": {"site": "theirs"}})),
        ] {
            duel((POOL, "edge"), kind, "g", patch).await;
        }
    };
    tokio::join!(over_the_site, over_the_pool);
}

#[tokio::test]
async fn what_admission_makes_of_a_label_a_port_or_a_slice_is_accepted() {
    let net = Net::on(Cluster::mutating().await).await;
    // A policy has no clock, so the stamp is the object's version.
    let stamp = "'stamp': has(object.metadata.resourceVersion) ? string(object.metadata.resourceVersion) : 'new'";
    let on_nodes = format!(
        "Object{{metadata: Object.metadata{{labels: {{'{DEPRECATED_SITE_LABEL}': 'theirs'}}, \
         annotations: {{{stamp}, '{WIREGUARD_PORT_ANNOTATION}': '1'}}}}}}"
    );
    let on_slices = format!("Object{{nodeCount: 7, metadata: Object.metadata{{annotations: {{{stamp}}}}}}}");
    for (resource, expression) in [("nodes", on_nodes), ("sitenodeslices", on_slices)] {
        let mutation = json!({"patchType": "ApplyConfiguration", "applyConfiguration": {"expression": expression}});
        net.mutate(resource, mutation).await;
    }
    let probe = json!({"apiVersion": "net.unbounded-cloud.io/v1alpha1", "kind": SLICE, "metadata": {"name": "east-0"}, "siteName": "east", "sliceIndex": 0});
    until("the policies", async || {
        net.try_apply(&probe).await.is_ok_and(|it| it["nodeCount"] == 7)
    })
    .await;

    let replica = settled(&net).await;
    net.wait_for_state(SITE, "east", "Ready").await;
    net.wait_for_state(POOL, "edge", "Ready").await;
    assert!(replica.link.settle(CALM).await);
    let before = replica.link.writes();
    for name in ["n", "g"] {
        let node = net.patch("Node", name, labels(&json!({"touched": "yes"}))).await;
        assert_eq!(node["metadata"]["labels"][DEPRECATED_SITE_LABEL], "theirs");
    }
    assert!(replica.link.settle(CALM).await);
    assert_eq!(replica.link.writes()[before.len()..], [""; 0], "after {before:?}");
}

#[tokio::test]
async fn a_rival_that_only_removes_the_site_labels_is_noticed_too() {
    let net = Net::open().await;
    let _replica = settled(&net).await;
    let removal = labels(&json!({SITE_LABEL: null, DEPRECATED_SITE_LABEL: null}));
    until("a duel", async || {
        net.patch("Node", "n", removal.clone()).await;
        state(&net.get(SITE, "east").await.unwrap()).starts_with("Reconciling Contested: cannot label Node n")
    })
    .await;
    net.wait_for_event("east", "Warning Contested").await;
    net.wait_for_label("n", KUBE_PROXY_LABEL, Some("managed")).await;
    net.wait_for_state(SITE, "east", "Ready").await;
}
