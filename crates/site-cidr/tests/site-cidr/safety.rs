//! No block is given twice, whatever happens to leaders and their patches.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use k8s_openapi::api::core::v1::Node;
use kube::api::{Patch, PatchParams};
use kube_utils::{CancellationToken, Runtime};
use parking_lot::Mutex;
use serde_json::{Value, json};
use site_cidr::{
    Options, Reconcilers,
    api::{DEPRECATED_SITE_LABEL, EPOCH_ANNOTATION, SITE_LABEL},
};
use testkit::{Fault, Link, Replica, Request, Signal, Task, eventually, until};

use crate::support::{
    Auditor, NEVER, NO_PROXY, Net, holding, join, labels, merged, node, series, site, stop, wait_for_metric,
};

const PLAIN: &str = "--cluster-cidr=100.64.0.0/16";
/// For a leader whose Lease the test waits out.
const SHORT_LEASE: [&str; 2] = ["--leader-elect-lease-duration=9s", "--leader-elect-renew-deadline=8s"];

fn gives_blocks(request: &Request, node: &str) -> bool {
    request.key == node && request.body["spec"]["podCIDR"].is_string()
}

/// Keeps the patches for a new Node, whose labels are right, from the API server, and returns the first with blocks.
pub(crate) async fn withhold(net: &Net, link: &Link, name: &'static str, fault: Fault) -> Value {
    link.intercept(move |request| if request.key == name { fault } else { Fault::None });
    let site = labels(&json!({SITE_LABEL: "east", DEPRECATED_SITE_LABEL: "east"}));
    join(net, merged(node(name, "10.1.0.1"), &site)).await;
    eventually("a patch", async || {
        link.requests().into_iter().find(|request| gives_blocks(request, name))
    })
    .await
    .body
}

/// Lets a withheld patch arrive after all, and says whether it was taken.
pub(crate) async fn land(net: &Net, name: &str, patch: &Value) -> bool {
    match kube::Api::<Node>::all(net.client())
        .patch(name, &PatchParams::default(), &Patch::Merge(patch))
        .await
    {
        Ok(_) => true,
        Err(kube::Error::Api(status)) if status.code == 409 => false,
        Err(error) => panic!("{error}"),
    }
}

#[tokio::test]
async fn the_auditor_notices_an_overlap_that_lasts_a_moment() {
    let net = Net::open().await;
    let auditor = Auditor::start(&net).await;
    join(&net, holding(node("a", "10.1.0.1"), "100.64.0.0/23")).await;
    join(&net, holding(node("b", "10.1.0.2"), "100.64.1.0/24")).await;
    net.delete("Node", "b").await;
    assert_eq!(
        auditor.finish(&net).await.unwrap_err(),
        r#""b" has 100.64.1.0/24 while "a" has 100.64.0.0/23"#
    );
}

#[tokio::test]
async fn a_node_with_an_odd_taint_keeps_its_block_and_one_whose_patch_is_denied_is_told() {
    let net = Net::open().await;
    join(&net, holding(node("odd", "10.1.0.1"), "100.64.0.0/24")).await;
    let taint = json!({"key": "until", "effect": "NoExecute", "timeAdded": NEVER});
    net.patch("Node", "odd", json!({"spec": {"taints": [taint]}})).await;
    let replica = net.leader(&[PLAIN]).await;
    assert_eq!(net.serve("next", "10.1.0.2").await, "100.64.1.0/24");
    net.delete("Node", "odd").await;
    wait_for_metric(&replica, &series("pod_cidr_releases_total"), Some(1)).await;

    withhold(&net, &replica.link, "denied", Fault::Refuse(403)).await;
    net.wait_for_event("denied", "Warning CIDRAssignmentFailed: kube: 403")
        .await;
    replica.link.intercept(|_| Fault::None);
    assert_eq!(net.blocks("denied").await, "100.64.0.0/24");
}

#[tokio::test]
async fn a_patch_that_timed_out_keeps_its_block_until_it_lands() {
    let net = Net::open().await;
    let auditor = Auditor::start(&net).await;
    let replica = net.leader(&[NO_PROXY]).await;
    net.apply(&site("east", "10.1.0.0/16", "100.64.0.0/16")).await;
    let patch = withhold(&net, &replica.link, "slow", Fault::Refuse(504)).await;
    assert_eq!(net.serve("next", "10.1.0.2").await, "100.64.1.0/24");
    let attempts = || {
        replica
            .link
            .requests()
            .into_iter()
            .filter(|request| gives_blocks(request, "slow"))
    };
    until("a retry", async || attempts().count() > 1).await;

    // Not even the end of its assignment frees the block.
    net.apply(&site("east", "10.1.0.0/16", "100.70.0.0/16")).await;
    net.apply(&site("west", "10.2.0.0/16", "100.64.0.0/16")).await;
    assert_eq!(net.serve("other", "10.2.0.1").await, "100.64.2.0/24");
    net.wait_for_event("slow", "Warning CIDRReservationPending").await;
    assert!(attempts().all(|request| request.body == patch));
    assert!(land(&net, "slow", &patch).await);
    assert_eq!(net.blocks("slow").await, "100.64.0.0/24");
    assert_eq!(net.serve("last", "10.1.0.3").await, "100.70.0.0/24");
    assert!(
        replica
            .program
            .metric(&series(r#"workqueue_retries_total{controller="Sites"}"#))
            .await
            > Some(0)
    );
    auditor.finish(&net).await.unwrap();
}

#[tokio::test]
async fn a_new_leader_voids_what_the_last_left_outstanding_and_nothing_after_a_clean_end() {
    let net = Net::open().await;
    let auditor = Auditor::start(&net).await;
    let first = net.leader(&[PLAIN]).await;
    let patch = withhold(&net, &first.link, "slow", Fault::Refuse(504)).await;
    until("a retry", async || first.link.writes().len() > 1).await;
    wait_for_metric(&first, &series("pod_cidr_allocations_total"), Some(1)).await;
    stop(first).await;

    // It has no cause to void the patch, so it must pass the duty on.
    let flags = [PLAIN, "--node-regex=^n"];
    let idle = net.leader(&flags).await;
    until("a pass", async || crate::support::passes(&idle, "plain").await > 0).await;
    assert_eq!(idle.link.writes(), [""; 0]);
    stop(idle).await;

    let third = net.leader(&flags).await;
    third.link.intercept(|request| {
        if request.key == "slow" {
            Fault::Refuse(403)
        } else {
            Fault::None
        }
    });
    join(&net, node("n1", "10.1.0.2")).await;
    net.wait_for_event(
        "n1",
        "Warning TakeoverBlocked: an earlier leader's patch may still land on Node slow",
    )
    .await;
    assert!(net.get("Node", "n1").await.unwrap()["spec"]["podCIDR"].is_null());
    third.link.intercept(|_| Fault::None);
    assert_eq!(net.blocks("n1").await, patch["spec"]["podCIDR"].as_str().unwrap());
    assert!(!land(&net, "slow", &patch).await);
    assert!(net.get("Node", "slow").await.unwrap()["metadata"]["annotations"][EPOCH_ANNOTATION].is_string());
    stop(third).await;

    let fourth = net.leader(&flags).await;
    assert_eq!(net.serve("n2", "10.1.0.3").await, "100.64.1.0/24");
    assert_eq!(fourth.link.writes(), ["patch nodes n2"]);
    auditor.finish(&net).await.unwrap();
}

#[tokio::test]
async fn a_new_leader_learns_of_a_late_patch_that_its_watch_has_not_shown() {
    let net = Net::open().await;
    let auditor = Auditor::start(&net).await;
    let first = net.leader(&[PLAIN]).await;
    let patch = withhold(&net, &first.link, "slow", Fault::Refuse(504)).await;
    stop(first).await;

    let second = net.leader(&[PLAIN, "--node-regex=^n"]).await;
    second.link.intercept(|request| {
        if request.key == "slow" {
            Fault::Refuse(500)
        } else {
            Fault::None
        }
    });
    join(&net, node("n1", "10.1.0.2")).await;
    net.wait_for_event("n1", "Warning TakeoverBlocked").await;
    second.link.watches(testkit::Watches::Held);
    assert!(land(&net, "slow", &patch).await);
    second.link.intercept(|_| Fault::None);
    assert_eq!(net.blocks("n1").await, "100.64.1.0/24");
    auditor.finish(&net).await.unwrap();
}

#[tokio::test]
async fn a_leader_that_was_paused_past_its_lease_writes_nothing_more() {
    let net = Net::open().await;
    let auditor = Auditor::start(&net).await;
    let mut paused = net.leader(&[PLAIN, SHORT_LEASE[0], SHORT_LEASE[1]]).await;
    let successor = net.replica(&[PLAIN, "--node-regex=^n"]).await;
    let patch = withhold(&net, &paused.link, "slow", Fault::Refuse(504)).await;
    paused.program.signal(Signal::STOP);
    // On waking it finds a retry that is due, and a Node that looks unserved.
    assert_eq!(net.serve("n1", "10.1.0.2").await, "100.64.0.0/24");
    successor.program.wait_until_leading(true).await;

    let before = paused.link.writes();
    paused.link.intercept(|_| Fault::None);
    paused.program.signal(Signal::CONT);
    assert_eq!(paused.program.wait().await.code(), Some(0));
    assert_eq!(paused.link.writes(), before);
    assert!(!land(&net, "slow", &patch).await);
    auditor.finish(&net).await.unwrap();
}

#[tokio::test]
async fn leaders_come_and_go_while_nodes_do() {
    let net = Net::open().await;
    // Sixteen blocks for twelve names, so that every block is used again and again.
    net.apply(&site("east", "10.1.0.0/16", "100.64.0.0/20")).await;
    let auditor = Auditor::start(&net).await;
    let first = net.leader(&[NO_PROXY, SHORT_LEASE[0], SHORT_LEASE[1]]).await;
    let second = net.replica(&[NO_PROXY]).await;
    let api = (*net.cluster).clone();
    let calm = CancellationToken::new();
    let is_over = calm.clone();
    let churn = Task::spawn(async move {
        let mut random = fastrand::Rng::with_seed(6);
        let mut present = [false; 12];
        while !is_over.is_cancelled() {
            let number = random.usize(..present.len());
            if std::mem::replace(&mut present[number], true) {
                api.delete("Node", &format!("n{number}")).await;
            }
            join(&api, node(&format!("n{number}"), &format!("10.1.0.{number}"))).await;
            tokio::time::sleep(Duration::from_millis(60)).await;
        }
    });
    let work = async |replica: &Replica, late: Duration| {
        let mut random = fastrand::Rng::with_seed(7);
        let is_block = |request: &Request| request.body["spec"]["podCIDR"].is_string();
        replica.link.intercept(move |request| match random.u8(..4) {
            0 if is_block(request) => Fault::Delay(late),
            1 if is_block(request) => Fault::Misreport(504),
            _ => Fault::None,
        });
        until("20 patches", async || {
            replica.link.requests().iter().filter(|it| is_block(it)).count() >= 20
        })
        .await;
    };

    // The patches of the first leader are still arriving when the second is at work.
    work(&first, Duration::from_secs(11)).await;
    first.program.signal(Signal::KILL);
    work(&second, Duration::from_millis(500)).await;
    let third = net.replica(&[NO_PROXY]).await;
    second.program.signal(Signal::TERM);
    work(&third, Duration::from_millis(100)).await;
    third.link.intercept(|_| Fault::None);
    calm.cancel();
    churn.join().await;

    until("every Node to be served", async || {
        net.list("Node")
            .await
            .iter()
            .all(|node| node["spec"]["podCIDR"].is_string())
    })
    .await;
    first.link.close().await;
    second.link.close().await;
    auditor.finish(&net).await.unwrap();
}

#[tokio::test]
async fn a_callers_fence_holds_back_blocks_but_not_labels_and_abandons_a_slow_patch() {
    let net = Net::open().await;
    let auditor = Auditor::start(&net).await;
    let link = Link::to(&net.account.client).await;
    net.apply(&site("east", "10.1.0.0/16", "100.64.0.0/16")).await;
    join(&net, node("early", "10.1.0.9")).await;
    let trust = Arc::<Mutex<Option<Duration>>>::default();
    let mut options = Options::default();
    let fence = Arc::clone(&trust);
    options.lease_fence = Some(Arc::new(move || fence.lock().map(|rest| Instant::now() + rest)));
    let mut runtime = Runtime::new(link.client(), &prometheus::Registry::new()).unwrap();
    let sites = Reconcilers::new(&mut runtime, options).unwrap().sites(2).unwrap();
    assert!(!sites.debug_state().has_synced);
    let _running = Task::spawn(runtime.run(CancellationToken::new()));

    tokio::time::timeout(testkit::PATIENCE, sites.ready()).await.unwrap();
    let early = net.get("Node", "early").await.unwrap();
    assert_eq!(
        (&early["metadata"]["labels"][SITE_LABEL], &early["spec"]["podCIDR"]),
        (&json!("east"), &Value::Null)
    );
    assert_eq!(sites.site_of(&sites.nodes().list()[0]), sites.sites().list().pop());
    *trust.lock() = Some(Duration::from_millis(300));
    assert_eq!(net.blocks("early").await, "100.64.0.0/24");

    let patch = withhold(&net, &link, "slow", Fault::Swallow).await;
    until("a retry", async || {
        link.requests()
            .iter()
            .filter(|request| gives_blocks(request, "slow"))
            .count()
            > 2
    })
    .await;
    assert_eq!(net.serve("next", "10.1.0.2").await, "100.64.2.0/24");
    assert!(land(&net, "slow", &patch).await);
    assert_eq!(net.blocks("slow").await, "100.64.1.0/24");
    auditor.finish(&net).await.unwrap();
}
