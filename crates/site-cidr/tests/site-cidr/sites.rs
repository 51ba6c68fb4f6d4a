//! Labels, blocks, slices and warnings.

use futures::StreamExt;
use serde_json::{Value, json};
use site_cidr::api::{
    DEPRECATED_SITE_LABEL, PROTECTION_FINALIZER, PUBLIC_KEY_ANNOTATION, SITE_LABEL, TUNNEL_MTU_ANNOTATION,
};
use testkit::{Fault, Signal, until};

use crate::support::{
    CALM, NO_PROXY, Net, SITE, SLICE, annotations, holding, join, labels, merged, names, node, object, own_fields,
    passes, series, site, site_with, wait_for_metric,
};

#[tokio::test]
async fn a_new_node_costs_one_write_and_a_heartbeat_none() {
    let net = Net::open().await;
    let assignment = json!({"cidrBlocks": ["fd00:64:1::/56", "100.64.0.0/16"], "nodeRegex": ["^worker-"]});
    let east = net
        .apply(&site_with("east", &["10.10.0.0/16"], &json!([assignment])))
        .await;
    net.patch_status(SITE, "east", json!({"overrides": {"theirs": 1}}))
        .await;
    let replica = net.leader(&[NO_PROXY]).await;
    assert_eq!(
        net.serve("worker-a", "10.10.1.15").await,
        "100.64.0.0/24 fd00:64:1::/72"
    );
    join(
        &net,
        merged(
            node("worker-b", "10.10.1.16"),
            &annotations(&json!({PUBLIC_KEY_ANNOTATION: "key"})),
        ),
    )
    .await;

    let second = ["100.64.1.0/24", "fd00:64:1:0:100::/72"];
    let peers = json!([
        {"name": "worker-a", "internalIPs": ["10.10.1.15"], "podCIDRs": ["100.64.0.0/24", "fd00:64:1::/72"]},
        {"name": "worker-b", "wireGuardPublicKey": "key", "internalIPs": ["10.10.1.16"], "podCIDRs": second},
    ]);
    let slice = net.wait_for(SLICE, "east-0", |slice| slice["nodes"] == peers).await;
    assert_eq!(
        json!([slice["siteName"], slice["sliceIndex"], slice["nodeCount"]]),
        json!(["east", 0, 2])
    );
    let owner = json!({"apiVersion": east["apiVersion"], "kind": "Site", "name": "east", "uid": east["metadata"]["uid"], "controller": true, "blockOwnerDeletion": false});
    assert_eq!(slice["metadata"]["ownerReferences"], json!([owner]));
    net.wait_for(SITE, "east", |site| {
        own_fields(&site["status"]) == json!({"nodeCount": 2, "sliceCount": 1, "overrides": {"theirs": 1}})
    })
    .await;

    let to_nodes: Vec<_> = replica
        .link
        .requests()
        .into_iter()
        .filter(|it| it.resource == "nodes" && !it.key.is_empty())
        .collect();
    assert_eq!(
        to_nodes.iter().map(ToString::to_string).collect::<Vec<_>>(),
        ["patch nodes worker-a", "patch nodes worker-b"]
    );
    let version = to_nodes[1].body["metadata"]["resourceVersion"].as_str().unwrap();
    let metadata = json!({"resourceVersion": version, "labels": {SITE_LABEL: "east", DEPRECATED_SITE_LABEL: "east"}});
    assert_eq!(
        to_nodes[1].body,
        json!({"metadata": metadata, "spec": {"podCIDR": second[0], "podCIDRs": second}})
    );
    for (name, value) in [
        (series("pod_cidr_allocations_total"), 4),
        (series(r#"site_nodes_total{site="east"}"#), 2),
        (series(r#"site_node_slices_total{site="east"}"#), 1),
        (series("leader_is_leader"), 1),
        (series("leader_election_transitions_total"), 1),
        (
            r#"site_cidr_blocks{assignment="0",family="IPv4",site="east"}"#.to_owned(),
            256,
        ),
        (
            r#"site_cidr_free_blocks{assignment="0",family="IPv4",site="east"}"#.to_owned(),
            254,
        ),
        (
            r#"site_cidr_free_blocks{assignment="0",family="IPv6",site="east"}"#.to_owned(),
            65_534,
        ),
    ] {
        wait_for_metric(&replica, &name, Some(value)).await;
    }

    // A new process has nothing left over from the work above.
    let mut program = replica.program;
    program.signal(Signal::TERM);
    program.wait().await;
    let replica = net.leader(&[]).await;
    net.wait_for_label("worker-b", site_cidr::api::KUBE_PROXY_LABEL, Some("managed"))
        .await;
    replica.link.settle(CALM * 3).await;
    let others = async || {
        let loops = [
            "sites",
            "gateways",
            "reachability",
            "kube-proxy",
            "kube-proxy-labels",
            "agents",
        ];
        (
            futures::future::join_all(loops.map(|name| passes(&replica, name))).await,
            replica.link.writes(),
        )
    };
    let before = others().await;
    let own = passes(&replica, "site-nodes").await;
    for beat in 1..=5 {
        let condition =
            json!({"type": "Ready", "status": "True", "lastHeartbeatTime": format!("2026-01-01T00:00:0{beat}Z")});
        net.patch_status("Node", "worker-a", json!({"conditions": [condition]}))
            .await;
        until("the heartbeat to be seen", async || {
            passes(&replica, "site-nodes").await >= own + beat
        })
        .await;
    }
    assert_eq!(
        (others().await, passes(&replica, "site-nodes").await),
        (before, own + 5)
    );
}

#[tokio::test]
async fn a_node_follows_its_address_and_keeps_its_blocks() {
    let net = Net::open().await;
    net.apply(&merged(
        site("east", "10.1.0.0/16", "100.64.0.0/16"),
        &json!({"metadata": {"finalizers": ["example.com/theirs"]}}),
    ))
    .await;
    net.apply(&site("west", "10.2.0.0/16", "100.65.0.0/16")).await;
    let replica = net.leader(&[NO_PROXY]).await;
    net.serve("n", "10.1.0.1").await;
    net.wait_for(SITE, "east", |site| {
        site["metadata"]["finalizers"] == json!(["example.com/theirs", PROTECTION_FINALIZER])
    })
    .await;
    net.patch("Node", "n", labels(&json!({SITE_LABEL: "west", "theirs": "kept"})))
        .await;
    net.wait_for_label("n", SITE_LABEL, Some("east")).await;

    net.patch_status("Node", "n", node("n", "10.2.0.1")["status"].take())
        .await;
    let moved = net.wait_for_label("n", DEPRECATED_SITE_LABEL, Some("west")).await;
    assert_eq!(
        (&moved["spec"]["podCIDR"], &moved["metadata"]["labels"]["theirs"]),
        (&json!("100.64.0.0/24"), &json!("kept"))
    );
    net.wait_gone(SLICE, "east-0").await;
    net.wait_for(SITE, "east", |site| {
        site["metadata"]["finalizers"] == json!(["example.com/theirs"]) && site["status"]["nodeCount"] == 0
    })
    .await;
    net.wait_for(SITE, "west", |site| site["status"]["sliceCount"] == 1)
        .await;

    // A Site that is being deleted goes on serving until its last member has left.
    net.delete(SITE, "west").await;
    let waiting = "Reconciling MembersRemain: its deletion waits for every member to leave (1 left, such as Node n)";
    net.wait_for_state(SITE, "west", waiting).await;
    assert_eq!(net.serve("late", "10.2.0.2").await, "100.65.0.0/24");
    net.delete("Node", "late").await;
    net.patch_status("Node", "n", node("n", "10.3.0.1")["status"].take())
        .await;
    net.wait_for_label("n", SITE_LABEL, None).await;
    net.wait_gone(SITE, "west").await;
    wait_for_metric(&replica, &series(r#"site_nodes_total{site="west"}"#), None).await;
    let blocks = r#"site_cidr_blocks{assignment="0",family="IPv4",site="west"}"#;
    wait_for_metric(&replica, blocks, None).await;
    wait_for_metric(&replica, &series("pod_cidr_releases_total"), Some(1)).await;
}

#[tokio::test]
async fn each_fault_gets_its_warning_and_the_other_sites_go_on() {
    let net = Net::open().await;
    net.drop_rules(SITE).await;
    let long = "x".repeat(64);
    let faulty = json!([{"cidrBlocks": ["100.66.0.0/33"]}, {"cidrBlocks": ["100.66.0.0/16"], "nodeRegex": ["("]}, {"cidrBlocks": ["100.67.0.0/16"]}]);
    for site in [
        site("tiny", "10.1.0.0/16", "100.64.0.0/23"),
        site("left", "10.2.0.0/16", "100.65.0.0/16"),
        site("right", "10.2.128.0/17", "100.65.0.0/17"),
        site_with("faulty", &["ten", "10.3.0.0/16"], &faulty),
        site(&long, "10.4.0.0/16", "100.68.0.0/16"),
    ] {
        net.apply(&site).await;
    }
    let replica = net.leader(&[]).await;
    for (object, start) in [
        (
            "left",
            "Warning NodeCIDROverlap: 10.2.0.0/16 in nodeCidrs overlaps 10.2.128.0/17 of Site right",
        ),
        ("right", "Warning NodeCIDROverlap"),
        ("faulty", "Warning InvalidNodeCIDR"),
        (
            "faulty",
            r#"Warning InvalidPodCIDRAssignment: podCidrAssignments[0] is skipped: "100.66.0.0/33" is not a CIDR"#,
        ),
        (
            "faulty",
            r#"Warning InvalidPodCIDRAssignment: podCidrAssignments[1] is skipped: "(" is not a regular"#,
        ),
        (&long, "Warning InvalidName"),
    ] {
        net.wait_for_event(object, start).await;
    }
    net.wait_for_state(SITE, "left", "Reconciling NodeCIDROverlap").await;
    net.wait_for_state(SITE, "faulty", "Stalled InvalidNodeCIDR").await;
    net.serve("t1", "10.1.0.1").await;
    net.serve("t2", "10.1.0.2").await;
    join(&net, node("t3", "10.1.0.3")).await;
    net.wait_for_event("t3", "Warning CIDRExhausted: no IPv4 block is free")
        .await;
    assert!(net.wait_for_label("t3", SITE_LABEL, Some("tiny")).await["spec"]["podCIDR"].is_null());
    assert!(replica.program.metric(&series("pod_cidr_exhaustion_total")).await > Some(0));
    assert!(
        replica
            .program
            .metric(&series(r#"reconciliation_errors_total{controller="Sites"}"#))
            .await
            > Some(0)
    );

    assert_eq!(net.serve("both", "10.2.128.1").await, "100.65.0.0/24");
    net.wait_for_label("both", SITE_LABEL, Some("left")).await;
    join(
        &net,
        merged(node("settled", "10.2.128.2"), &labels(&json!({SITE_LABEL: "right"}))),
    )
    .await;
    assert_eq!(net.blocks("settled").await, "100.65.1.0/24");
    net.wait_for(SLICE, "right-0", |slice| names(&slice["nodes"]) == ["settled"])
        .await;
    assert_eq!(net.serve("f", "10.3.0.1").await, "100.67.0.0/24");
    assert_eq!(net.serve("l", "10.4.0.1").await, "100.68.0.0/24");

    // No timer is involved: a Node that found its pool full is woken only by room.
    net.delete("Node", "t1").await;
    assert_eq!(net.blocks("t3").await, "100.64.0.0/24");
    join(&net, node("t4", "10.1.0.4")).await;
    net.wait_for_event("t4", "Warning CIDRExhausted").await;
    net.apply(&site_with(
        "tiny",
        &["10.1.0.0/16"],
        &json!([{"cidrBlocks": ["100.64.0.0/23", "100.70.0.0/16"]}]),
    ))
    .await;
    assert_eq!(net.blocks("t4").await, "100.70.0.0/24");
    let warnings = replica
        .link
        .requests()
        .into_iter()
        .filter(|it| it.resource == "events" && it.key.contains("/faulty."));
    assert_eq!(warnings.count(), 3);
}

#[tokio::test]
async fn a_node_that_is_pushed_into_the_next_slice_is_never_in_none() {
    let net = Net::open().await;
    net.apply(&site("east", "10.1.0.0/16", "100.64.0.0/16")).await;
    let member = |number: u16| {
        let [high, low] = number.to_be_bytes();
        let node = holding(
            node(&format!("n{number:03}"), &format!("10.1.{high}.{low}")),
            &format!("10.{high}.{low}.0/24"),
        );
        join(
            &net,
            merged(
                node,
                &labels(&json!({SITE_LABEL: "east", DEPRECATED_SITE_LABEL: "east"})),
            ),
        )
    };
    futures::stream::iter(1..=500).for_each_concurrent(8, member).await;
    let replica = net.leader(&[NO_PROXY]).await;
    net.wait_for(SITE, "east", |site| {
        own_fields(&site["status"]) == json!({"nodeCount": 500, "sliceCount": 1})
    })
    .await;

    member(0).await;
    net.wait_for(SITE, "east", |site| site["status"]["sliceCount"] == 2)
        .await;
    assert_eq!(names(&net.get(SLICE, "east-1").await.unwrap()["nodes"]), ["n500"]);
    net.delete("Node", "n000").await;
    net.wait_gone(SLICE, "east-1").await;
    let writes: Vec<String> = replica
        .link
        .writes()
        .iter()
        .filter(|it| it.contains("slices"))
        .map(|it| it.replace(" sitenodeslices", ""))
        .collect();
    assert_eq!(
        writes,
        [
            "create east-0",
            "create east-1",
            "patch east-0",
            "patch east-0",
            "delete east-1"
        ]
    );

    net.patch(SLICE, "east-0", json!({"siteName": "other", "nodes": []}))
        .await;
    net.wait_for(SLICE, "east-0", |slice| {
        slice["siteName"] == "east" && names(&slice["nodes"]).len() == 500
    })
    .await;
    net.delete(SLICE, "east-0").await;
    net.wait_for(SLICE, "east-0", |_| true).await;
}

#[tokio::test]
async fn a_slice_is_swept_only_when_its_site_is_surely_gone() {
    let net = Net::open().await;
    let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
    let spec = json!({
        "group": "net.unbounded-cloud.io", "scope": "Cluster", "names": {"kind": "Site", "plural": "sites"},
        "versions": [{"name": "v1alpha1", "served": true, "storage": true, "schema": schema}],
    });
    let metadata = json!({"name": "sites.net.unbounded-cloud.io"});
    net.apply(&json!({"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition", "metadata": metadata, "spec": spec})).await;
    until("the former Site to be served", async || {
        net.try_apply(&object("Site", "former", &json!({}))).await.is_ok()
    })
    .await;
    for (name, site) in [
        ("a", "former"),
        ("b", "unreadable"),
        ("c", "gone"),
        ("d", ""),
        ("e", "../nodes?x"),
    ] {
        net.apply(&merged(
            object(SLICE, name, &json!({})),
            &json!({"spec": null, "siteName": site, "sliceIndex": 0}),
        ))
        .await;
    }

    let mut first = net.leader(&[NO_PROXY]).await;
    until("the sweep", async || passes(&first, "orphan-slices").await == 1).await;
    assert_eq!(
        first.link.writes(),
        [""; 0],
        "with no Site at all, nothing is an orphan"
    );
    first.program.signal(Signal::TERM);
    first.program.wait().await;

    net.apply(&site("east", "10.1.0.0/16", "100.64.0.0/16")).await;
    let link = testkit::Link::to(&net.account.client).await;
    link.intercept(|request| {
        if request.key == "unreadable" {
            Fault::Refuse(500)
        } else {
            Fault::None
        }
    });
    let _program = testkit::Program::start(crate::support::command(&link).arg(NO_PROXY)).await;
    net.wait_gone(SLICE, "e").await;
    let left: Vec<Value> = net
        .list(SLICE)
        .await
        .iter()
        .map(|slice| slice["siteName"].clone())
        .collect();
    assert_eq!(left, ["former", "unreadable"]);
}

#[tokio::test]
async fn what_cannot_be_mended_is_logged_once() {
    let net = Net::open().await;
    join(&net, holding(node("a", "10.1.0.1"), "100.64.0.0/23")).await;
    join(&net, holding(node("b", "10.1.0.2"), "100.64.1.0/24")).await;
    join(
        &net,
        merged(
            node("lost", "10.1.0.3"),
            &annotations(&json!({TUNNEL_MTU_ANNOTATION: "1300"})),
        ),
    )
    .await;
    let replica = net.leader(&[NO_PROXY, "--node-mtu=1400"]).await;
    let count = |text: &str| replica.program.stderr().matches(text).count();
    let lines = [
        "100.64.1.0/24 is on 2 Nodes: a, b",
        "is in no Site",
        "node.mtu is 1400, but the tunnels of lost carry 1300",
    ];
    until("the three remarks", async || lines.map(count) == [1; 3]).await;

    net.patch("Node", "lost", labels(&json!({"touched": "yes"}))).await;
    net.delete("Node", "b").await;
    until("the conflict to clear", async || {
        count("pod CIDRs no longer overlap") == 1
    })
    .await;
    assert_eq!((lines.map(count), replica.link.writes()), ([1; 3], vec![]));
}

#[tokio::test]
async fn a_site_that_does_not_decode_keeps_its_members_and_holds_up_nothing_else() {
    let net = Net::open().await;
    // Only another CRD than ours lets in such a Site.
    let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
    let version =
        json!({"name": "v1alpha3", "served": true, "storage": true, "subresources": {"status": {}}, "schema": schema});
    net.patch(
        "CustomResourceDefinition",
        "sites.unbounded-cloud.io",
        json!({"spec": {"versions": [version]}}),
    )
    .await;
    let odd = json!({"spec": {"manageCniPlugin": "perhaps"}});
    let east = site("east", "10.1.0.0/16", "100.64.0.0/16");
    until("the new schema", async || {
        net.try_apply(&merged(east.clone(), &odd)).await.is_ok()
    })
    .await;
    net.apply(&site("west", "10.2.0.0/16", "100.65.0.0/16")).await;
    let member = holding(node("e", "10.1.0.1"), "100.64.0.0/24");
    join(&net, merged(member, &labels(&json!({SITE_LABEL: "east"})))).await;
    for site in ["east", "gone"] {
        let fields = json!({"spec": null, "siteName": site, "sliceIndex": 0});
        net.apply(&merged(object(SLICE, &format!("{site}-0"), &json!({})), &fields))
            .await;
    }

    let replica = net.leader(&[NO_PROXY]).await;
    net.wait_for_event("east", "Warning Undecodable").await;
    net.wait_gone(SLICE, "gone-0").await;
    assert!(net.get(SLICE, "east-0").await.is_some());
    assert_eq!(net.serve("w", "10.2.0.1").await, "100.65.0.0/24");
    net.wait_for(SITE, "west", |site| site["status"]["sliceCount"] == 1)
        .await;
    net.patch(SITE, "west", odd).await;
    net.wait_for_event("west", "Warning Undecodable").await;
    net.patch("Node", "w", labels(&json!({"touched": "yes"}))).await;
    replica.link.settle(CALM).await;
    let writes = replica.link.writes();
    assert_eq!(
        writes
            .iter()
            .filter(|write| write.contains(" nodes "))
            .collect::<Vec<_>>(),
        ["patch nodes w"]
    );

    net.delete(SITE, "east").await;
    net.wait_for_label("e", SITE_LABEL, None).await;
    let uid = net.apply(&east).await["metadata"]["uid"].take();
    net.wait_for(SLICE, "east-0", |slice| {
        slice["metadata"]["ownerReferences"][0]["uid"] == uid
    })
    .await;
    assert_eq!(net.serve("e2", "10.1.0.2").await, "100.64.1.0/24");
}
