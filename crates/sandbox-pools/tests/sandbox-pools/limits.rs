//! Input that is too large, and series that have outlived their subject.

use kube_utils::{CancellationToken, Clock, Runtime};
use prometheus::{Registry, TextEncoder};
use sandbox_pools::Options;
use serde_json::{Value, json};
use testkit::{Task, checks::TestClock, until};

use crate::support::{
    CALM, CLAIM, Lab, NEVER, POOL, PVC, SANDBOX, TEMPLATE, bound, claim, condition, message, named, pool, running,
    sandbox, template, volumes,
};

#[tokio::test]
async fn what_is_past_a_limit_is_refused_alone_and_loses_nothing() {
    let lab = Lab::open().await;
    let (link, _controller) = lab.linked(Options::default()).await;
    lab.stock(2).await;
    assert!(link.settle(CALM).await);
    let members = lab.members().await;
    let recreating = |replicas: i32| pool(0, json!({"replicas": replicas, "updateStrategy": {"type": "Recreate"}}));
    let refused = lab.reach(&recreating(i32::MAX), "TooLarge").await;
    assert!(message(&refused).contains("10000"), "{refused}");
    assert_eq!(condition(&refused, "Stalled")["status"], "True");

    let mut heavy = running("shell:2");
    heavy["podTemplate"]["spec"]["containers"][0]["args"] = json!(["x".repeat(200_000)]);
    heavy["envVarsInjectionPolicy"] = "Allowed".into();
    lab.apply(&template(heavy)).await;
    assert!(link.settle(CALM).await);
    let refused = lab.reach(&recreating(1_000), "TooLarge").await;
    assert!(message(&refused).contains("MiB"), "{refused}");
    assert_eq!(condition(&refused, "Reconciling")["status"], "True");
    assert_eq!(lab.members().await, members);

    let variables: Value = (0..1_001)
        .map(|it| json!({"name": format!("V{it}"), "value": ""}))
        .collect();
    let refused = lab
        .reach(&claim("wordy", json!({"env": variables})), "EnvVarsInjectionRejected")
        .await;
    assert_eq!(condition(&refused, "Stalled")["status"], "True");
    let entries: Value = (0..257)
        .map(|it| named(&format!("v{it}"), volumes()[0].take()))
        .collect();
    let roomy = sandbox("roomy", json!({"volumeClaimTemplates": entries}));
    lab.reach(&roomy, "InvalidConfiguration").await;
    assert_eq!(lab.list(PVC).await.len(), 0);
    let mut long = sandbox("long", json!({}));
    long["spec"]["podTemplate"]["spec"]["containers"][0]["args"] = json!(vec!["a"; 12_000]);
    assert!(message(&lab.reach(&long, "Undecodable").await).contains("may have 12000"));
    lab.reach(&recreating(1), "Full").await;
}

#[tokio::test]
async fn series_go_some_time_after_their_pool_and_template() {
    let lab = Lab::open().await;
    let clock = TestClock::default();
    let time = clock.clone();
    let mut options = Options::default();
    // The histograms skip what starts in the future.
    clock.advance(NEVER);
    options.clock = Clock::from_fn(move || time.now());
    options.pools.readiness_grace = NEVER * 10;
    let registry = Registry::new();
    let mut runtime = Runtime::new(lab.account.client.clone(), &registry).unwrap();
    sandbox_pools::install(&mut runtime, options).unwrap();
    let _controller = Task::spawn(async move { runtime.run(CancellationToken::new()).await.unwrap() });
    let scrape = || TextEncoder::new().encode_to_string(&registry.gather()).unwrap();
    let kinds = [
        "warm_created_total{",
        "claim_creation_total{",
        "creation_latency_ms_count{",
        "startup_latency_ms_count{",
    ];
    let shown = || kinds.map(|kind| scrape().contains(kind));

    lab.stock(1).await;
    let taken = bound(&lab.serve(&claim("mine", json!({}))).await);
    lab.reach(&pool(0, json!({})), "Full").await;
    until("all series", async || shown() == [true; 4]).await;
    clock.advance(NEVER);
    assert_eq!(shown(), [true; 4]);

    for (kind, key) in [
        (CLAIM, "lab/mine"),
        (SANDBOX, &taken),
        (POOL, "lab/warm"),
        (TEMPLATE, "lab/shell"),
    ] {
        lab.delete(kind, key).await;
    }
    until("no series", async || {
        !scrape().contains("\"warm\"") && !scrape().contains("\"shell\"")
    })
    .await;
}
