//! A list of namespaces, alone and beside an installation that has all.

use serde_json::{Value, json};
use testkit::{Chart, Replica, until};

use crate::support::{CALM, DEPLOYMENTS, Edge, GATE, NO_GITHUB, apply_all, condition, example, object, says, spec};

fn listed(values: &Value) -> Chart {
    let chart = Chart::new("proxy-operator", "team").with(values);
    chart.with(&json!({"watchNamespaces": ["edge"], "trustedNamespaces": ["edge"], "githubAPIURL": NO_GITHUB}))
}

/// A replica with the chart's rights and flags.
async fn start(edge: &Edge, chart: &Chart) -> Replica {
    let account = chart.grant_access(edge).await;
    let mut args = chart.args().await;
    args.retain(|arg| !arg.starts_with("--admin-addr"));
    Replica::start(&account, |link| {
        let mut command = link.command(crate::support::BINARY, chart.namespace());
        command.args(args);
        command
    })
    .await
}

#[tokio::test]
async fn roles_alone_serve_a_list_with_images_from_a_mirror() {
    let edge = Edge::open().await;
    let chart = listed(&json!({"imageRegistry": "mirror.example:5000/all/"}));
    chart.assert_needs_only_roles().await;
    let replica = start(&edge, &chart).await;
    let mut gate = example("gate.yaml");
    gate[2]["spec"]["issuerRef"]["kind"] = "ClusterIssuer".into();
    gate[2]["spec"]["version"] = "v0.15.0".into();
    let route = json!({"path": "/", "serviceSelector": {"namespace": "data", "name": "pg", "port": "sql"}});
    gate.push(object("Backend", "edge/far", spec(json!({"http": [route]}))));
    apply_all(&edge, [gate, example("access.yaml")].concat()).await;
    edge.bring_up(GATE).await;

    let status = edge.roll_out().await;
    let message = condition(&status, "Ready")["message"].to_string();
    assert!(
        message.contains("no Ingress is served, and its ClusterIssuer is not checked"),
        "{message}"
    );
    edge.wait_until("Backend", "edge/wiki", "Ready", "Accepted").await;
    let far = edge.wait_until("Backend", "edge/far", "Ready", "RefNotPermitted").await;
    assert!(far.to_string().contains("namespace data is not in"), "{far}");
    assert!(!edge.files().await[0].contains("pg.data"));
    assert!(!says(&edge.must_get("Backend", "data/db").await, "Ready", "Accepted"));
    for deployment in DEPLOYMENTS {
        let pod = edge.must_get("Deployment", deployment).await["spec"]["template"]["spec"].take();
        let image = pod["containers"][0]["image"].as_str().unwrap();
        assert!(
            image.starts_with("mirror.example:5000/all/f110/heimdallr/") && image.ends_with(":v0.15.0"),
            "{image}"
        );
    }
    // The registry's port is not taken for a tag.
    let files = edge.must_get("ConfigMap", "edge/gate-proxy").await;
    assert!(
        !files["metadata"]["annotations"].to_string().contains("mixed"),
        "{files}"
    );
    assert_eq!(replica.link.forbidden(), [""; 0]);
}

#[tokio::test]
async fn with_the_right_to_read_classes_it_serves_ingresses_and_routes() {
    let edge = Edge::open().await;
    let replica = start(&edge, &listed(&json!({"readClusterScoped": true, "gatewayAPI": true}))).await;
    apply_all(&edge, ["ingress.yaml", "gateway.yaml"].map(example).concat()).await;
    until("both to have a Backend", async || edge.list("Backend").await.len() == 2).await;
    replica.link.settle_writes(CALM).await;
    assert_eq!(replica.link.forbidden(), [""; 0]);
}

#[tokio::test]
async fn a_list_takes_its_namespace_from_an_installation_that_has_all() {
    let (edge, whole) = Edge::running(&[]).await;
    apply_all(&edge, example("ingress.yaml")).await;
    edge.wait_for("Backend", "edge/news", |_| true).await;
    edge.wait_until("Backend", "data/db", "Ready", "Accepted").await;

    let part = start(&edge, &listed(&json!({}))).await;
    edge.wait_for_event("news", "Warning ClassUnreadable").await;
    edge.wait_gone("Backend", "edge/news").await;
    edge.file_has("proxies.yaml", "db.ssh", false).await;
    let status = edge.wait_until("Backend", "data/db", "Ready", "NotSelected").await;
    assert!(status["deployedBy"].is_null(), "{status}");

    whole.link.settle_writes(CALM).await;
    let before = whole.link.writes().len();
    edge.patch("Backend", "edge/wiki", spec(json!({"allowHttp": true})))
        .await;
    edge.file_has("proxies.yaml", "allow_http: true", true).await;
    edge.wait_until("Backend", "edge/wiki", "Ready", "Accepted").await;
    assert!(part.link.settle_writes(CALM).await);
    let later = whole.link.writes().split_off(before);
    assert!(later.iter().all(|write| !write.contains(" edge/")), "{later:?}");
    assert_eq!(whole.program.stderr().matches("another installation serves").count(), 1);
}
