//! The binary in SPIRE mode, against a Workload API that misbehaves.

use std::{path::Path, time::Duration};

use serde_json::json;
use testkit::{Scratch, Signal, free_port, http_get, until};
use tonic::Status;

use crate::{
    authority::{Authority, DAY},
    fake_agent::{FakeAgent, response},
    support::{CONFIGURATION, Mesh, Replica, VALIDATING, config, idle_configuration, spire_chart},
    webhook::bundle,
};

const WAITING: &str = "waiting for the SPIRE Workload API to issue this workload's SVID";
const READY: &str = "aether_controller_spire_svid_ready";
const RESTARTS: &str = "aether_controller_spire_source_restarts_total";
const NO_BUNDLE: &str =
    r#"aether_controller_webhook_cabundle_injection_failures_total{kind="validating",reason="trust_bundle"}"#;

async fn replica(mesh: &Mesh, socket: &Path, flags: &[&str]) -> Replica {
    let socket = format!("--spire-workload-socket={}", socket.display());
    let own = ["--spire-enabled", &socket, "--webhook-config-name", CONFIGURATION];
    Replica::spawn(mesh.link().await, &[&own, flags].concat())
}

async fn open() -> (Mesh, Scratch) {
    let mesh = Mesh::with(&spire_chart()).await;
    idle_configuration(&mesh, VALIDATING, CONFIGURATION).await;
    (mesh, Scratch::new())
}

#[tokio::test]
async fn without_spire_it_projects_stays_unready_and_stops_cleanly() {
    let (mesh, scratch) = open().await;
    let probes = format!("127.0.0.1:{}", free_port());
    let flags = [
        "--spire-wait-warn-after=900ms",
        "--health-probe-bind-address",
        &probes,
        "--webhook-config-name=",
    ];
    let mut replica = replica(&mesh, &scratch.join("socket"), &flags).await;
    mesh.apply(&config("shop", json!({}))).await;
    mesh.wait_for_reason("shop", "Projected").await;

    let ready = http_get(&format!("http://{probes}/readyz")).await.unwrap();
    assert_eq!(
        (ready.code, &*ready.text),
        (
            500,
            "[+]readyz ok\n[+]cache-sync ok\n[-]spire-svid failed: reason withheld\n"
        )
    );
    assert_eq!(http_get(&format!("http://{probes}/healthz")).await.unwrap().text, "ok");
    assert!(replica.webhook.connect(&replica.authority.pem()).await.is_none());
    assert_eq!(
        (
            replica.program.metric(READY).await,
            replica.program.metric(NO_BUNDLE).await
        ),
        (Some(0), None)
    );

    let late = replica.wait_for_log(WAITING, |line| line["attempt"] == 2).await;
    assert_eq!(
        json!([late["level"], late["warnAfter"], late["socket"]]),
        json!(["WARN", "900ms", scratch.join("socket")])
    );
    assert!(
        late["error"].as_str().unwrap().contains("No such file") && late["elapsed"].is_string(),
        "{late}"
    );
    assert_eq!(replica.logged("no validating webhook configuration").len(), 1);
    replica.program.signal(Signal::TERM);
    assert!(replica.program.wait().await.success());
}

#[tokio::test]
async fn an_identity_counts_only_with_its_bundle_and_a_dns_name_is_preferred() {
    let (mesh, scratch) = open().await;
    let first = Authority::new("first");
    let second = Authority::new("second");
    let agent = FakeAgent::start(&scratch.join("socket"), Ok(response(&[first.issue()], &[])));
    let replica = replica(&mesh, &scratch.join("socket"), &[]).await;
    assert_eq!(replica.wait_for_log(WAITING, |_| true).await["level"], "INFO");
    replica
        .wait_for_log(
            "webhook caBundle injection deferred until this workload has an SVID",
            |_| true,
        )
        .await;
    assert!(replica.program.metric(RESTARTS).await > Some(0));
    assert_eq!(
        (
            replica.program.metric(READY).await,
            replica.program.metric(NO_BUNDLE).await
        ),
        (Some(0), Some(0))
    );

    agent.say(Ok(response(
        &[first.issue_for(&[], DAY), second.issue(), first.issue()],
        &[&second, &first, &second],
    )));
    mesh.wait_for(VALIDATING, CONFIGURATION, |it| {
        bundle(it) == second.pem() + &first.pem()
    })
    .await;
    assert!(replica.webhook.connect(&second.pem()).await.is_some());
    replica
        .wait_for_log("injected SPIRE trust bundle into webhook caBundle", |it| {
            it["webhookConfig"] == CONFIGURATION
        })
        .await;
    assert_eq!(
        replica.logged("obtained this workload's SVID")[0]["trustDomain"],
        "example.org"
    );
    assert_eq!(
        replica
            .program
            .metric("aether_controller_spire_wait_seconds_count")
            .await,
        Some(1)
    );
    assert_eq!(replica.logged("the SVID has no DNS name").len(), 0);

    agent.say(Ok(response(&[first.issue_for(&[], DAY)], &[&first])));
    replica
        .wait_for_log("the SVID has no DNS name", |line| line["level"] == "WARN")
        .await;
}

#[tokio::test]
async fn readiness_survives_an_outage_and_follows_withdrawal_and_expiry() {
    let (mesh, scratch) = open().await;
    let authority = Authority::new("first");
    let healthy = || Ok(response(&[authority.issue()], &[&authority]));
    let agent = FakeAgent::start(&scratch.join("socket"), healthy());
    let replica = replica(&mesh, &scratch.join("socket"), &[]).await;
    let injected = mesh
        .wait_for(VALIDATING, CONFIGURATION, |it| bundle(it) == authority.pem())
        .await;

    agent.say(Err(Status::unavailable("restarting")));
    replica
        .wait_for_log("no updates from the SPIRE Workload API", |_| true)
        .await;
    assert_eq!(replica.program.metric(READY).await, Some(1));
    assert!(replica.webhook.connect(&authority.pem()).await.is_some());

    agent.say(Err(Status::permission_denied("no identity issued")));
    replica.wait_until_ready(false).await;
    let failure = replica
        .wait_for_log("webhook caBundle injection failed", |_| true)
        .await;
    assert_eq!(
        json!([failure["level"], failure["kind"], failure["reason"], failure["retryIn"]]),
        json!(["ERROR", VALIDATING, "trust_bundle", "1s"])
    );
    agent.say(healthy());
    replica.wait_until_ready(true).await;

    agent.say(Ok(response(
        &[authority.issue_for(&["localhost"], Duration::from_secs(6))],
        &[&authority],
    )));
    until("the SVID to expire", async || {
        replica.program.metric(READY).await == Some(0)
    })
    .await;
    agent.say(healthy());
    replica.wait_until_ready(true).await;
    assert_eq!(mesh.get(VALIDATING, CONFIGURATION).await, Some(injected));
    assert_eq!(replica.logged("obtained this workload's SVID").len(), 1);
}

#[tokio::test]
async fn a_passing_denial_withdraws_nothing() {
    let (mesh, scratch) = open().await;
    let first = Authority::new("first");
    let second = Authority::new("second");
    let agent = FakeAgent::start(&scratch.join("socket"), Ok(response(&[first.issue()], &[&first])));
    let replica = replica(&mesh, &scratch.join("socket"), &[]).await;
    mesh.wait_for(VALIDATING, CONFIGURATION, |it| bundle(it) == first.pem())
        .await;

    agent.say(Err(Status::permission_denied("no identity issued")));
    replica
        .wait_for_log("no updates from the SPIRE Workload API", |_| true)
        .await;
    agent.say(Ok(response(&[second.issue()], &[&second])));
    mesh.wait_for(VALIDATING, CONFIGURATION, |it| bundle(it) == second.pem())
        .await;
    assert_eq!(replica.program.metric(NO_BUNDLE).await, Some(0));
}

#[tokio::test]
async fn an_agent_that_never_answers_costs_one_attempt() {
    let (mesh, scratch) = open().await;
    let _silent = tokio::net::UnixListener::bind(scratch.join("socket")).unwrap();
    let replica = replica(&mesh, &scratch.join("socket"), &[]).await;
    assert_eq!(
        replica.wait_for_log(WAITING, |_| true).await["error"],
        "no answer within 10s"
    );
}

#[tokio::test]
async fn an_agent_on_tcp_serves_with_flags_as_aethers_chart_spells_them() {
    let (mesh, _) = open().await;
    let authority = Authority::new("first");
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let socket = format!("--spire-workload-socket=tcp://{}", listener.local_addr().unwrap());
    let _agent = FakeAgent::on(listener, Ok(response(&[authority.issue()], &[&authority])));
    let name = format!("--webhook-config-name={CONFIGURATION}");
    let flags = [
        "--debug=false",
        "--trace-sample-rate=0.1",
        "--identity-gate=false",
        "--spire-enabled=true",
    ];
    let replica = Replica::spawn(mesh.link().await, &[&flags[..], &[&socket, &name]].concat());
    mesh.wait_for(VALIDATING, CONFIGURATION, |it| bundle(it) == authority.pem())
        .await;
    assert!(replica.webhook.connect(&authority.pem()).await.is_some());
    assert!(!replica.program.stderr().contains(r#""level":"TRACE""#));
}

#[tokio::test]
async fn only_the_leader_injects() {
    let (mesh, scratch) = open().await;
    let first = Authority::new("first");
    let second = Authority::new("second");
    let agent = FakeAgent::start(&scratch.join("socket"), Ok(response(&[first.issue()], &[&first])));
    let mut leader = replica(&mesh, &scratch.join("socket"), &[]).await;
    mesh.wait_for(VALIDATING, CONFIGURATION, |it| bundle(it) == first.pem())
        .await;
    let standby = replica(&mesh, &scratch.join("socket"), &[]).await;
    standby.wait_until_ready(true).await;
    assert!(
        standby
            .link
            .requests()
            .iter()
            .all(|request| !request.resource.contains("webhook"))
    );

    leader.program.signal(Signal::TERM);
    leader.program.wait().await;
    agent.say(Ok(response(&[second.issue()], &[&second])));
    mesh.wait_for(VALIDATING, CONFIGURATION, |it| bundle(it) == second.pem())
        .await;
}

#[tokio::test]
async fn an_unusable_update_changes_nothing_and_a_bundle_that_goes_is_counted() {
    let (mesh, scratch) = open().await;
    let first = Authority::new("first");
    let second = Authority::new("second");
    let agent = FakeAgent::start(&scratch.join("socket"), Ok(response(&[first.issue()], &[&first])));
    let replica = replica(&mesh, &scratch.join("socket"), &[]).await;
    let injected = mesh
        .wait_for(VALIDATING, CONFIGURATION, |it| bundle(it) == first.pem())
        .await;

    let mut mismatched = second.issue();
    mismatched.key = second.issue().key;
    agent.say(Ok(response(&[mismatched], &[&second])));
    until("a restart", async || replica.program.metric(RESTARTS).await > Some(0)).await;
    assert!(replica.webhook.connect(&first.pem()).await.is_some());

    agent.say(Ok(response(&[second.issue()], &[])));
    until("a failure", async || replica.program.metric(NO_BUNDLE).await > Some(0)).await;
    assert_eq!(mesh.get(VALIDATING, CONFIGURATION).await, Some(injected));
}
