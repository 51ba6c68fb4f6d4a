//! The program: its flags, its Lease and `plan`.

use serde_json::json;
use testkit::{Link, Replica, Signal, free_port, http_get, run};

use crate::support::{CALM, Edge, GATE, spec};

#[tokio::test]
async fn heimdallrs_flags_work() {
    let edge = Edge::open().await;
    let probes = [free_port(), free_port()].map(|port| format!("127.0.0.1:{port}"));
    let start = async |id: &str, probe: &str| {
        Replica::start(&edge.account, |link| {
            let mut command = edge.command(link);
            command.args([
                "--id",
                id,
                "--lease-lock-name=proxy-operator",
                "--lease-lock-namespace=system",
                "-disable-webhook",
            ]);
            command.args([
                "--probe-addr",
                probe,
                "--log-encoding=console",
                "--cluster-domain=cluster.local",
                "--workers",
                "2",
            ]);
            command
        })
        .await
    };
    let mut leader = start("first", &probes[0]).await;
    let lease = edge
        .wait_for("Lease", "system/proxy-operator", |lease| {
            lease["spec"]["holderIdentity"] == "first"
        })
        .await;
    assert_eq!(lease["spec"]["leaseDurationSeconds"], 30);
    let mut standby = start("second", &probes[1]).await;
    assert_eq!(
        http_get(&format!("http://{}/readiness", probes[1])).await.unwrap().code,
        200
    );
    leader.program.signal(Signal::TERM);
    assert!(leader.program.wait().await.success());
    standby.program.wait_until_leading(true).await;
    edge.patch(
        "Lease",
        "system/proxy-operator",
        spec(json!({"holderIdentity": "third"})),
    )
    .await;
    assert!(!standby.program.wait().await.success() && standby.program.stderr().contains("lost the leader lease"));

    let (code, output) = run(edge.command(&leader.link).arg("--admin-addr=127.0.0.1:0")).await;
    assert!(code == 1 && output.contains("needs --cert and --key"), "{output}");
}

#[tokio::test]
async fn a_plan_shows_what_is_due_and_no_token() {
    let (edge, replica) = Edge::running(&[]).await;
    replica.link.settle(CALM).await;
    drop(replica);
    let link = Link::to(&edge.account.client).await;
    assert_eq!(edge.plan(&link, &[]).await, (0, "No writes are due.\n".to_owned()));

    let uid = &edge.must_get("Proxy", GATE).await["metadata"]["uid"];
    let owner = json!({"apiVersion": "proxy.f110.dev/v1alpha2", "kind": "Proxy", "name": "gate", "uid": uid});
    edge.patch(
        "Secret",
        "edge/gate-ca",
        json!({"metadata": {"ownerReferences": [owner]}}),
    )
    .await;
    let (code, plan) = edge.plan(&link, &["--output=json"]).await;
    assert!(
        code == 2 && plan.contains("gate-ca") && !plan.contains("digest"),
        "{plan}"
    );

    let vault = json!({"addr": "https://vault.test", "role": "proxy", "token": "s.do-not-show"});
    edge.patch("Proxy", GATE, spec(json!({"certificateAuthority": {"vault": vault}})))
        .await;
    edge.patch("Backend", "edge/wiki", spec(json!({"allowHttp": true})))
        .await;
    for output in ["text", "json"] {
        let (code, plan) = edge.plan(&link, &["--output", output]).await;
        assert!(
            code == 2
                && ["allow_http: true", "gate-rpcserver-config"]
                    .iter()
                    .all(|text| plan.contains(text)),
            "{plan}"
        );
        assert!(!plan.contains("do-not-show"), "{plan}");
    }
    assert!(link.requests().iter().all(|request| !request.is_write()));
}
