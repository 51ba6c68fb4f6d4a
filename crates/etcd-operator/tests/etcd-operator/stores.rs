//! The credentials in the program's own environment, against a server that only notes who has signed.

use std::sync::Arc;

use axum::{Router, http::HeaderMap};
use parking_lot::Mutex;
use serde_json::json;
use testkit::{Cluster, Replica, Task};

use crate::support::{BINARY, KIND, chart, condition, resource};

#[tokio::test]
async fn the_operators_own_key_signs_only_for_the_namespaces_that_are_named_and_only_for_its_own_server() {
    let signatures = Arc::new(Mutex::new(Vec::new()));
    let noted = Arc::clone(&signatures);
    let list = async move |uri: axum::http::Uri, headers: HeaderMap| {
        noted
            .lock()
            .push(format!("{} {:?}", uri.path(), headers["authorization"]));
        "<ListBucketResult></ListBucketResult>"
    };
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let _server = Task::spawn(async { axum::serve(listener, Router::new().fallback(list)).await.unwrap() });

    let cluster = Cluster::start().await;
    let chart = chart().with(&json!({"ambientCredentialsNamespaces": ["shop"]}));
    let account = chart.grant_access(&cluster).await;
    let args = chart.args().await;
    let _replica = Replica::start(&account, |link| {
        let mut command = link.command(BINARY, "system");
        command.args(&args).envs([
            ("AWS_ACCESS_KEY_ID", "OWN"),
            ("AWS_SECRET_ACCESS_KEY", "not-a-real-secret"),
            ("AWS_REGION", "eu-north-1"),
            ("AWS_ENDPOINT", &url),
            ("AWS_METADATA_ENDPOINT", &url),
            ("NO_PROXY", "*"),
        ]);
        command
    })
    .await;
    let create = async |namespace: &str, name: &str, endpoint: &str| {
        let mut db = resource(&json!({"backup": {"storage": {"s3": {"bucket": name, "endpoint": endpoint}}}}));
        db["metadata"] = json!({"namespace": namespace, "name": name});
        cluster.apply(&db).await;
    };
    for (namespace, name, endpoint, cause) in [
        (
            "media",
            "outsider",
            "",
            "add media to the operator's --ambient-credentials-namespaces",
        ),
        ("shop", "chooser", &url, "go to no server that a cluster chooses"),
    ] {
        create(namespace, name, endpoint).await;
        let is_refused = |db: &_| condition(db, "Degraded").to_string().contains(cause);
        cluster.wait_for(KIND, &format!("{namespace}/{name}"), is_refused).await;
    }
    create("shop", "db", "").await;
    cluster.wait_for("Pod", "shop/db-1", |_| true).await;
    let is_ours =
        |line: &String| line.starts_with("/db") && line.contains("Credential=OWN/") && line.contains("/eu-north-1/s3/");
    let signatures = signatures.lock();
    assert!(
        !signatures.is_empty() && signatures.iter().all(is_ours),
        "{signatures:?}"
    );
}
