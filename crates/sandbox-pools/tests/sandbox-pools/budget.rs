//! How many writes things cost.

use jiff::Timestamp;
use kube_utils::Clock;
use sandbox_pools::{EventSink, Options};
use serde_json::{Value, json};
use testkit::{Fault, Link, Request, eventually_within, until};

use crate::support::{CALM, CLAIM, Lab, SANDBOX, bound, claim, is_ready, mark, name, pool, template, volumes};

/// With the clock stopped, no timer adds a write on a slow machine.
fn timeless() -> Options {
    let mut options = Options::default();
    let now = Timestamp::now();
    options.clock = Clock::from_fn(move || now);
    options
}

/// The writes from the `from`th request on, without the pool's status.
async fn writes(link: &Link, from: usize) -> Vec<Request> {
    assert!(link.settle(CALM).await);
    link.requests()
        .split_off(from)
        .into_iter()
        .filter(|request| request.is_write() && request.resource != "sandboxwarmpools/status")
        .collect()
}

fn summary(writes: &[Request]) -> Vec<String> {
    let mut lines: Vec<String> = writes
        .iter()
        .map(|write| format!("{} {}", write.verb, write.resource))
        .collect();
    lines.sort();
    lines
}

/// The writes that fill a pool of four.
async fn fill(template: &Value) -> Vec<String> {
    let lab = Lab::open().await;
    let (link, _controller) = lab.linked(timeless()).await;
    lab.apply(template).await;
    lab.wait_for("SandboxTemplate", "lab/shell", |template| {
        mark(template, "labels", "sandbox-template-ref-hash").is_string()
    })
    .await;
    assert!(link.settle(CALM).await);
    let before = link.requests().len();
    lab.apply(&pool(4, json!({}))).await;
    lab.filled(4).await;
    summary(&writes(&link, before).await)
}

#[tokio::test]
async fn a_pool_member_costs_three_writes() {
    let each = ["create pods", "create sandboxes", "patch sandboxes/status"];
    assert_eq!(fill(&template(json!({}))).await, each.map(|write| [write; 4]).concat());
}

#[tokio::test]
async fn a_volume_costs_one_more_and_its_record_another() {
    let each = [
        "create persistentvolumeclaims",
        "create pods",
        "create sandboxes",
        "patch sandboxes",
        "patch sandboxes/status",
    ];
    let writes = fill(&template(json!({"volumeClaimTemplates": volumes()}))).await;
    assert_eq!(writes, each.map(|write| [write; 4]).concat());
}

/// The writes that one warm claim causes. The pool does not refill, since the clock stands still.
async fn warm_claim(mut options: Options) -> Vec<Request> {
    options.pools.replenish_delay = CALM;
    let lab = Lab::open().await;
    let (link, _controller) = lab.linked(options).await;
    lab.stock(1).await;
    assert!(link.settle(CALM).await);
    let before = link.requests().len();
    let served = lab.serve(&claim("mine", json!({}))).await;
    lab.wait_for(SANDBOX, &bound(&served), |sandbox| {
        sandbox["status"]["conditions"][0]["observedGeneration"] == 2
    })
    .await;
    lab.wait_for("Pod", &bound(&served), |pod| {
        mark(pod, "labels", "warm-pool-sandbox").is_null()
    })
    .await;
    let writes = writes(&link, before).await;
    assert!(
        link.requests()[before..].iter().all(|request| request.verb != "get"),
        "a live read on the hot path"
    );
    writes
}

#[tokio::test]
async fn a_warm_claim_costs_six_writes() {
    let expected = [
        "create events",
        "patch pods",
        "patch sandboxclaims",
        "patch sandboxclaims/status",
        "patch sandboxes",
        "patch sandboxes/status",
    ];
    assert_eq!(summary(&warm_claim(timeless()).await), expected);
}

#[tokio::test]
async fn a_warm_claim_costs_four_without_events_and_annotations() {
    let mut options = timeless();
    (options.claims.annotate, options.claims.events) = (false, EventSink::Off);
    let expected = [
        "patch pods",
        "patch sandboxclaims/status",
        "patch sandboxes",
        "patch sandboxes/status",
    ];
    assert_eq!(summary(&warm_claim(options).await), expected);
}

/// Each pair is shown to leave together: one of it is sent although the other is never answered.
#[tokio::test]
async fn only_two_writes_are_in_series_before_ready() {
    let lab = Lab::open().await;
    let pairs = [
        ("sandboxes", "sandboxclaims"),
        ("sandboxclaims", "sandboxes"),
        ("pods", "sandboxclaims/status"),
        ("sandboxclaims/status", "pods"),
    ];
    for (number, (unanswered, sent)) in pairs.into_iter().enumerate() {
        let (link, _controller) = lab.linked(timeless()).await;
        lab.stock(4).await;
        assert!(link.settle(CALM).await);
        let before = link.requests().len();
        link.intercept(move |request| {
            if request.verb == "patch" && request.resource == unanswered {
                Fault::LoseReply
            } else {
                Fault::None
            }
        });
        let claim = lab.apply(&claim(&format!("claim-{number}"), json!({}))).await;
        let has_left = |resource| {
            link.requests()[before..]
                .iter()
                .any(|request| request.verb == "patch" && request.resource == resource)
        };
        until(&format!("{sent} to be patched for {}", name(&claim)), async || {
            has_left(unanswered) && has_left(sent)
        })
        .await;
        let patches = link
            .requests()
            .split_off(before)
            .into_iter()
            .filter(|request| request.verb == "patch" && request.resource == unanswered);
        assert_eq!(patches.count(), 1, "{sent} waited for a retry of {unanswered}");
    }
}

#[tokio::test]
async fn ready_waits_for_no_other_write() {
    let lab = Lab::open().await;
    let (link, _controller) = lab.linked(timeless()).await;
    lab.stock(1).await;
    link.intercept(|request| {
        let is_needed = request.verb == "patch"
            && ["sandboxes", "sandboxclaims", "sandboxclaims/status"].contains(&&*request.resource);
        if is_needed { Fault::None } else { Fault::Swallow }
    });
    lab.apply(&claim("mine", json!({}))).await;
    // Less than the 30 s after which an unanswered call gives up.
    eventually_within(CALM * 50, "Ready", async || {
        lab.get(CLAIM, "lab/mine").await.filter(is_ready)
    })
    .await;
}
