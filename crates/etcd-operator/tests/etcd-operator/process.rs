//! The program. There is no kubelet here, so no Pod has an address that it could connect to.

use std::process::Command;

use serde_json::json;
use testkit::{Cluster, Link, Process, Replica, Signal, free_port, http_get, metric, run, until};

use crate::support::{BINARY, Shop, chart, resource};

#[tokio::test]
async fn it_runs_with_the_charts_flags_and_reports_on_each_cluster() {
    let cluster = Cluster::start().await;
    let chart = chart().with(&json!({"clusterDomain": "k8s.example.", "etcdImageRepository": "mirror.example/etcd"}));
    let account = chart.grant_access(&cluster).await;
    let args = chart.args().await;
    let replica = Replica::start(&account, |link| {
        let mut command = link.command(BINARY, "system");
        command.args(&args);
        command
    })
    .await;
    cluster
        .apply(&resource(
            &json!({"members": 2, "version": null, "backup": {"intervalInSeconds": 0}}),
        ))
        .await;
    let etcd = cluster.wait_for("Pod", "shop/db-1", |_| true).await["spec"]["containers"][0].take();
    assert_eq!(etcd["image"], "mirror.example/etcd:v3.6.17");
    assert_eq!(
        etcd["args"][2],
        "--advertise-client-urls=https://db-1.db-discovery.shop.svc.k8s.example:2379"
    );
    cluster.wait_for_event("db", "Warning EvenMemberCount").await;
    assert!(
        cluster
            .list("Event")
            .await
            .iter()
            .any(|event| event["source"]["component"] == "etcd-controller")
    );

    let ready = r#"etcd_operator_cluster_ready{name="db",namespace="shop"}"#;
    let program = &replica.program;
    assert_eq!(program.metric(ready).await, Some(0));
    let expiry =
        r#"etcd_operator_certificate_expiry_timestamp_seconds{certificate="server",name="db",namespace="shop"}"#;
    assert!(program.metric(expiry).await.unwrap() > jiff::Timestamp::now().as_second().unsigned_abs());
    let interval = r#"etcd_operator_backup_interval_seconds{name="db",namespace="shop"}"#;
    assert_eq!(program.metric(interval).await, Some(900));
    cluster.drop_rules("EtcdCluster").await;
    cluster
        .patch("EtcdCluster", "shop/db", json!({"spec": {"version": "latest"}}))
        .await;
    cluster.wait_for_event("db", "Warning InvalidSpec").await;
    let restored = r#"etcd_operator_restore_unacknowledged{name="db",namespace="shop"}"#;
    assert_eq!(
        (program.metric(ready).await, program.metric(restored).await),
        (Some(0), Some(0))
    );
    cluster.delete("EtcdCluster", "shop/db").await;
    until("its series to go", async || {
        program.metric(interval).await.is_none() && program.metric(expiry).await.is_none()
    })
    .await;
}

#[tokio::test]
async fn it_takes_upstreams_flags() {
    let cluster = Cluster::start().await;
    let link = Link::to(&chart().grant_access(&cluster).await.client).await;
    let [probe, metrics] = [(); 2].map(|()| format!("127.0.0.1:{}", free_port()));
    let mut command = link.command(BINARY, "elsewhere");
    command.args([
        "--lease-lock-name",
        "etcd-operator",
        "--lease-lock-namespace=system",
        "--id",
        "one",
        "--workers=1",
    ]);
    command.args([
        "--cluster-domain=",
        "--log-encoding",
        "console",
        "--disable-webhook",
        "--cert=/none",
        "--key",
        "/none",
    ]);
    link.cut();
    let mut process = Process::spawn(command.args(["--probe-addr", &probe, "--metrics-addr", &metrics]));
    let answers = async |code| {
        http_get(&format!("http://{probe}/any"))
            .await
            .is_some_and(|reply| reply.code == code && reply.text.is_empty())
    };
    until("the probe to refuse", async || answers(503).await).await;
    link.heal();
    until("the probe to pass", async || answers(200).await).await;
    let lease = cluster
        .wait_for("Lease", "system/etcd-operator", |lease| {
            lease["spec"]["holderIdentity"] == "one"
        })
        .await;
    assert_eq!(lease["spec"]["leaseDurationSeconds"], 30);
    assert!(
        metric::<u64>(
            &http_get(&format!("http://{metrics}/metrics")).await.unwrap().text,
            "sextet_leader"
        )
        .is_some()
    );
    process.signal(Signal::TERM);
    assert!(process.wait().await.success() && !process.stderr().starts_with('{'));
    assert_ne!(
        cluster.get("Lease", "system/etcd-operator").await.unwrap()["spec"]["holderIdentity"],
        "one"
    );
}

#[tokio::test]
async fn a_plan_shows_the_next_step_and_no_key() {
    let cluster = Cluster::start().await;
    let link = Link::to(&chart().grant_access(&cluster).await.client).await;
    cluster.apply(&resource(&json!({}))).await;
    let (code, plan) = run(link.command(BINARY, "system").arg("plan")).await;
    assert_eq!(code, 2, "{plan}");
    for line in [
        "create   Secret shop/etcd-db-ca",
        "create   Pod shop/db-1",
        "further steps depend on",
    ] {
        assert!(plan.contains(line), "{plan}");
    }
    // The second is how any PEM block starts in base64.
    assert!(
        !plan.contains("PRIVATE KEY") && !plan.contains("LS0tLS1CRUdJT"),
        "{plan}"
    );
    assert!(link.requests().iter().all(|request| !request.is_write()));
}

#[tokio::test]
async fn a_plan_fails_if_etcd_cannot_be_read_or_the_spec_is_refused() {
    let shop = Shop::open().await;
    let running = shop.run().await;
    shop.settle(&json!({})).await;
    shop.full_pass(&running).await;
    // With --dev, it asks only the API server, which has no node to forward to.
    let link = Link::to(&shop.account.client).await;
    let plan = async || run(link.command(BINARY, "system").args(["plan", "--dev"])).await;
    let (code, text) = plan().await;
    assert!(code == 1 && text.contains("cannot reach db-1"), "{code}: {text}");

    shop.apply_unchecked(&resource(&json!({"version": "3.5.33"}))).await;
    shop.degraded("InvalidSpec").await;
    let (code, text) = plan().await;
    assert!(code == 1 && text.contains("spec.version"), "{code}: {text}");
}

#[tokio::test]
async fn a_domain_that_is_none_is_refused() {
    let (code, output) = run(Command::new(BINARY).arg("--cluster-domain=a b")).await;
    assert!(code == 1 && output.contains("no DNS domain"), "{output}");
}
