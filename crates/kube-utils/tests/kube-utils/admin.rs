use std::net::SocketAddr;

use axum::{body::Body, extract::ConnectInfo};
use k8s_openapi::api::core::v1::ConfigMap;
use kube::CustomResource;
use kube_utils::{Failure, Loop, Watch};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;
use testkit::{Cluster, Link, eventually, metric, until};
use tower::ServiceExt;

use crate::support::{Pass, Running, config_map, runtime, shop};

#[derive(CustomResource, Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[kube(group = "example.test", version = "v1", kind = "Latecomer")]
struct LatecomerSpec {}

#[tokio::test]
async fn readiness_names_what_is_missing_until_it_arrives() {
    let cluster = Cluster::start().await;
    let account = cluster
        .account_with("shop/reader", &["example.test latecomers list,watch"])
        .await;
    let link = Link::to(&account.client).await;
    let mut runtime = runtime(&link);
    runtime.cache::<Latecomer>(Watch::all());
    runtime.cache::<ConfigMap>(shop());
    let (open, door) = tokio::sync::watch::channel(false);
    runtime.require("door", move || {
        if *door.borrow() {
            Ok(())
        } else {
            Err("still shut".into())
        }
    });
    let running = Running::start(runtime).await;

    let reply = eventually("both lists to fail", async || {
        Some(running.get("/readyz").await).filter(|reply| !reply.text.contains("waiting"))
    })
    .await;
    let lines: Vec<_> = reply.text.lines().collect();
    assert_eq!(
        (reply.code, lines.len(), running.get("/healthz").await.code),
        (503, 3, 200)
    );
    assert!(
        lines[0].starts_with("the CRD latecomers.example.test is not installed; install"),
        "{lines:?}"
    );
    assert!(
        lines[1].contains(r#"cannot list resource "configmaps""#) && lines[1].contains("; grant that permission"),
        "{lines:?}"
    );
    assert_eq!(lines[2], "door: still shut");

    cluster.install_crds([json!(kube_utils::crd::of::<Latecomer>())]).await;
    cluster
        .account_with(
            "shop/reader",
            &["core configmaps list,watch", "example.test latecomers list,watch"],
        )
        .await;
    open.send(true).unwrap();
    until("readiness", async || running.get("/readyz").await.code == 200).await;
}

#[tokio::test]
async fn debug_state_and_metrics_say_what_fails_and_hold_no_bodies() {
    let cluster = Cluster::start().await;
    cluster.apply(&config_map("menu", "classified")).await;
    let link = Link::to(&cluster.client()).await;
    let mut runtime = runtime(&link);
    let maps = runtime.cache::<ConfigMap>(shop());
    runtime.reconcile(
        Loop::new("maps").of(&maps),
        Pass(|_: &_| Err(Failure::stalled("Closed", "it is Monday"))),
    );
    runtime.expose("kitchen", || json!({"cooks": 2}));
    let running = Running::leading(runtime).await;

    let state = eventually("the failure", async || {
        Some(running.state().await).filter(|state| state["queues"][0]["failing"] == 1)
    })
    .await;
    assert_eq!(
        state["queues"][0]["problems"],
        json!([{"object": "shop/menu", "reason": "Closed", "message": "it is Monday", "passes": 1}])
    );
    assert_eq!(
        (
            &state["watches"][0]["objects"],
            &state["controllers"]["kitchen"]["cooks"]
        ),
        (&json!(1), &json!(2))
    );
    assert!(!state.to_string().contains("classified"));

    let metrics = running.get("/metrics").await.text;
    for series in [
        "sextet_leader",
        r#"sextet_cache_objects{kind="ConfigMap"}"#,
        r#"sextet_failing_objects{controller="maps"}"#,
        r#"sextet_reconcile_total{controller="maps",result="stalled"}"#,
    ] {
        assert_eq!(metric(&metrics, series), Some(1.0), "{series}");
    }
}

#[tokio::test]
async fn debug_state_is_for_loopback_unless_opened() {
    let cluster = Cluster::start().await;
    let runtime = runtime(&Link::to(&cluster.client()).await);
    // The peer is only claimed: no connection is made.
    let code = async |peer: &str, opened| {
        let request = http::Request::get("/debug/state").extension(ConnectInfo(peer.parse::<SocketAddr>().unwrap()));
        runtime
            .admin_routes(opened)
            .oneshot(request.body(Body::empty()).unwrap())
            .await
            .unwrap()
            .status()
            .as_u16()
    };
    assert_eq!(
        [
            code("[::ffff:127.0.0.1]:1", false).await,
            code("192.0.2.1:1", false).await,
            code("192.0.2.1:1", true).await
        ],
        [200, 403, 200]
    );
}

#[tokio::test]
async fn a_runtime_with_a_webhook_goes_on_serving_after_it_has_stopped_leading() {
    let cluster = Cluster::start().await;
    let mut runtime = runtime(&Link::to(&cluster.client()).await);
    let unused = std::sync::Arc::new(rustls::server::ResolvesServerCertUsingSni::new());
    let config = kube_utils::tls::server_config(unused).unwrap();
    runtime
        .listen_tls(&"127.0.0.1:0".parse().unwrap(), runtime.probe_routes(), config)
        .await
        .unwrap();
    runtime.linger(std::time::Duration::from_hours(1));
    let running = Running::leading(runtime).await;
    running.stop.cancel();
    running.wait_until_leading(false).await;
    assert_eq!(running.get("/healthz").await.code, 200);
}
