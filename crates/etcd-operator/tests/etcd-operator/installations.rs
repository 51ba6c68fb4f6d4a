//! A list of namespaces, and two installations.

use std::{sync::Arc, time::Duration};

use kube_utils::{CancellationToken, Key, Runtime};
use prometheus::Registry;
use serde_json::{Value, json};
use testkit::{Chart, Cluster, Link, Replica, Task, until};

use crate::{
    backups::{first_attempt, store_key, to_gcs},
    continuous::{segments, start_streaming, stores},
    requests::request,
    support::{BINARY, DB, KIND, Shop, chart, claim_template, resource},
};

fn listed() -> Chart {
    Chart::new("etcd-operator", "team").with(&json!({"watchNamespaces": ["shop", "mall"]}))
}

/// The program, as in the chart's Pod.
async fn install(cluster: &Cluster, chart: Chart) -> Replica {
    let (account, args) = (chart.grant_access(cluster).await, chart.args().await);
    Replica::start(&account, |link| {
        let mut command = link.command(BINARY, chart.namespace());
        command
            .args(&args)
            .env("KUBERNETES_SERVICE_HOST", "127.0.0.1")
            .env("POD_NAME", "operator");
        command
    })
    .await
}

/// The controller in this process, where it can be given the stand-ins.
fn run(shop: &Shop, link: &Link, chart: &Chart, namespaces: &[&str], registry: &Registry) -> Task {
    let mut runtime = Runtime::new(link.client(), registry).unwrap();
    runtime.serve_only(namespaces.iter().map(ToString::to_string));
    runtime.claim("etcd-operator", &Key::new(chart.namespace(), "etcd-operator"), true);
    etcd_operator::install(&mut runtime, shop.options()).unwrap();
    Task::spawn(async move { runtime.run(CancellationToken::new()).await.unwrap() })
}

fn assert_never_refused(link: &Link) {
    let refused = link.requests().into_iter().find(|it| it.code() == Some(403));
    assert!(refused.is_none(), "{refused:?}");
}

#[tokio::test]
async fn one_with_a_list_needs_only_roles_and_has_its_namespaces_to_itself() {
    let cluster = Cluster::start().await;
    listed().assert_needs_only_roles().await;
    let general = install(&cluster, chart()).await;
    let listed = install(&cluster, listed().with(&json!({"imageRegistry": "mirror.example/all"}))).await;
    for (namespace, registry) in [
        ("shop", "mirror.example/all"),
        ("mall", "mirror.example/all"),
        ("bank", "gcr.io"),
    ] {
        let mut db = resource(&json!({}));
        db["metadata"]["namespace"] = json!(namespace);
        cluster.apply(&db).await;
        let pod = cluster.wait_for("Pod", &format!("{namespace}/db-1"), |_| true).await;
        let image = format!("{registry}/etcd-development/etcd:v3.5.33");
        assert_eq!(pod["spec"]["containers"][0]["image"], image);
        assert!(
            cluster
                .get("RoleBinding", &format!("{namespace}/db-etcd"))
                .await
                .is_some()
        );
    }
    let writes_in = |replica: &Replica, text: &str| replica.link.writes().iter().any(|it| it.contains(text));
    assert!(!writes_in(&general, " shop/") && !writes_in(&general, " mall/") && !writes_in(&listed, " bank/"));
    assert_never_refused(&listed.link);
}

#[tokio::test]
async fn roles_are_enough_for_every_child_and_for_backups() {
    let shop = Shop::open().await;
    let link = Link::to(&listed().grant_access(&shop).await.client).await;
    let _running = run(&shop, &link, &listed(), &["shop", "mall"], &Registry::new());
    store_key(&shop, &shop.gcs.key.to_string()).await;
    let mut spec = to_gcs("", 1);
    let more = json!({"members": 3, "volumeClaimTemplate": claim_template(), "defragmentSchedule": "@daily"});
    json_patch::merge(&mut spec, &more);
    first_attempt(&shop, &spec).await;
    shop.wait_for("CronJob", "shop/etcd-db-defragment", |_| true).await;
    assert!(shop.get("PodDisruptionBudget", "shop/db-etcd").await.is_some());
    shop.apply(&request("EtcdBackup", "now", &json!({}))).await;
    shop.later(1).await;
    shop.wait_for("EtcdBackup", "shop/now", |it| it["status"]["path"].is_string())
        .await;
    shop.patch(KIND, DB, json!({"spec": {"deletionPolicy": "Delete"}}))
        .await;
    let is_owned = |it: &Value| it["metadata"]["ownerReferences"].is_array();
    shop.wait_for("Secret", "shop/etcd-db-ca", is_owned).await;
    shop.wait_for("PersistentVolumeClaim", "shop/db-3", is_owned).await;
    assert_never_refused(&link);
}

#[tokio::test]
async fn jobs_streams_and_metrics_end_when_another_takes_the_namespace_and_resume_when_it_leaves() {
    let shop = Shop::open().await;
    let (link, registry) = (Link::to(&shop.account.client).await, Registry::new());
    let _running = run(&shop, &link, &chart(), &[], &registry);
    start_streaming(&shop, "").await;
    shop.etcd.state().writes += 1;
    stores(&shop, &[43]).await;
    shop.etcd.state().stalls = 1;
    shop.later(61).await;
    until("a backup to hang", async || shop.etcd.state().stalls == 0).await;
    let has_series = || {
        registry
            .gather()
            .iter()
            .any(|family| family.name().starts_with("etcd_operator_"))
    };
    let calls = || Arc::strong_count(&shop.etcd.state().open_streams) - 1;
    until("the watch and the snapshot to be open", async || calls() == 2).await;
    assert!(has_series());

    listed().grant_access(&shop).await;
    until("all to end", async || !has_series() && calls() == 0).await;
    let before = link.writes().len();
    shop.etcd.state().writes += 1;
    shop.later(61).await;
    tokio::time::sleep(Duration::from_secs(1)).await;
    assert_eq!((segments(&shop), link.writes().len(), calls()), (vec![43], before, 0));

    shop.delete("Lease", "shop/sextet-etcd-operator").await;
    until("it to take over again", async || has_series() && calls() > 0).await;
}

#[tokio::test]
async fn a_helper_image_that_is_given_follows_the_registry() {
    let values = json!({"global": {"imageRegistry": "mirror/all"}, "helperImage": "registry.example/helper:1"});
    let args = chart().with(&values).args().await;
    assert!(
        args.contains(&"--helper-image=mirror/all/helper:1".to_owned()),
        "{args:?}"
    );
}

#[tokio::test]
async fn otherwise_it_is_the_image_that_kustomize_or_admission_has_given_the_operator() {
    let cluster = Cluster::start().await;
    for chart in [chart(), listed()] {
        let sidecar = json!({"name": "proxy", "image": "mesh.example/proxy:1"});
        let operator = json!({"name": "etcd-operator", "image": "mirror.example/operator:7"});
        let metadata = json!({"namespace": chart.namespace(), "name": "operator"});
        let spec = json!({"containers": [sidecar, operator]});
        cluster
            .apply(&json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}))
            .await;
        let log = install(&cluster, chart).await.program.stderr();
        assert!(log.contains(r#""helper_image":"mirror.example/operator:7""#), "{log}");
    }
}
