use k8s_openapi::api::core::v1::{ConfigMap, Node, Pod, Secret, Service};
use kube_utils::{ApiError, Cache, Failure, Key, Loop, Next, Reconciler, Runtime, Watch, Write, Writer, owner};
use serde_json::json;
use testkit::{Cluster, Link, Watches, metric};

use crate::support::{Running, config_map, key, runtime, shop, summary};

fn set(value: &str) -> serde_json::Value {
    json!({"data": {"value": value}})
}

#[tokio::test]
async fn the_cache_shows_our_writes_before_the_watch_does() {
    let cluster = Cluster::start().await;
    cluster.ensure_namespace("shop").await;
    let link = Link::to(&cluster.client()).await;
    let mut runtime = runtime(&link);
    let maps = runtime.cache::<ConfigMap>(shop());
    let pods = runtime.cache::<Pod>(shop());
    let writer = runtime.writer("test");
    let running = Running::leading(runtime).await;
    link.watches(Watches::Held);
    let held = || maps.get(&key("menu")).map(|map| summary(&map));

    let created: ConfigMap = writer.send(Write::create(config_map("menu", "leek"))).await.unwrap();
    assert_eq!(held().unwrap(), "menu=leek");
    let patched = writer.send(Write::patch(&created, set("pea"))).await.unwrap();
    assert_eq!(held().unwrap(), "menu=pea");
    writer.send(Write::patch(&patched, set("pea"))).await.unwrap();
    writer.send(Write::delete(&patched)).await.unwrap();
    assert_eq!(held(), None);
    assert_eq!(
        link.writes(),
        [
            "create configmaps shop/menu",
            "patch configmaps shop/menu",
            "delete configmaps shop/menu"
        ]
    );
    let skipped = r#"sextet_writes_total{kind="ConfigMap",result="skipped",verb="patch"}"#;
    assert_eq!(metric(&running.get("/metrics").await.text, skipped), Some(1.0));

    // A Pod on a node stays through its grace period; one that is on none goes at once.
    for (name, node, stays) in [("placed", "node", true), ("unplaced", "", false)] {
        let spec = json!({"nodeName": node, "containers": [{"name": "c", "image": "i"}]});
        let pod: Pod = writer
            .send(Write::create(
                json!({"metadata": {"namespace": "shop", "name": name}, "spec": spec}),
            ))
            .await
            .unwrap();
        writer.send(Write::delete(&pod)).await.unwrap();
        assert_eq!(
            pods.get(&key(name))
                .map(|pod| pod.metadata.deletion_timestamp.is_some()),
            stays.then_some(true)
        );
    }
}

#[tokio::test]
async fn a_write_decided_on_an_old_view_does_not_land() {
    let cluster = Cluster::start().await;
    let link = Link::to(&cluster.client()).await;
    let runtime = runtime(&link);
    let writer = runtime.writer("test");
    let _running = Running::leading(runtime).await;
    let stale: ConfigMap = serde_json::from_value(cluster.apply(&config_map("menu", "leek")).await).unwrap();

    cluster.apply(&config_map("menu", "pea")).await;
    assert!(
        writer
            .send(Write::patch(&stale, set("lost")))
            .await
            .unwrap_err()
            .is_conflict()
    );
    assert!(writer.send(Write::delete(&stale)).await.unwrap_err().is_conflict());
    writer
        .send(Write::patch(&stale, set("meant")).any_version())
        .await
        .unwrap();

    cluster.delete("ConfigMap", "shop/menu").await;
    writer.send(Write::delete(&stale)).await.unwrap();
    cluster.apply(&config_map("menu", "namesake")).await;
    writer
        .send(Write::patch(&stale, set("lost")).any_version())
        .await
        .unwrap_err();
    writer.send(Write::delete(&stale).any_version()).await.unwrap_err();
    assert_eq!(
        cluster.get("ConfigMap", "shop/menu").await.unwrap()["data"]["value"],
        "namesake"
    );
}

#[tokio::test]
async fn an_apply_keeps_what_others_own_and_a_replace_checks_the_version() {
    let cluster = Cluster::start().await;
    cluster.ensure_namespace("shop").await;
    let link = Link::to(&cluster.client()).await;
    let runtime = runtime(&link);
    let writer = runtime.writer("ours");
    let _running = Running::leading(runtime).await;

    let first: ConfigMap = writer
        .send(Write::apply(None, config_map("menu", "leek")))
        .await
        .unwrap();
    let edited = cluster
        .patch(
            "ConfigMap",
            "shop/menu",
            json!({"data": {"value": "edited", "theirs": "1"}}),
        )
        .await;
    assert!(
        writer
            .send(Write::replace(&first, config_map("menu", "lost")))
            .await
            .unwrap_err()
            .is_conflict()
    );
    let edited: ConfigMap = serde_json::from_value(edited).unwrap();
    let applied = writer
        .send(Write::apply(Some(&edited), config_map("menu", "leek")))
        .await
        .unwrap();
    assert_eq!(json!(applied.data), json!({"value": "leek", "theirs": "1"}));
    writer
        .send(Write::apply(Some(&applied), config_map("menu", "leek")))
        .await
        .unwrap();
    let replaced = writer
        .send(Write::replace(&applied, config_map("menu", "pea")))
        .await
        .unwrap();
    assert_eq!(
        (json!(replaced.data), link.writes().len()),
        (json!({"value": "pea"}), 4)
    );
}

#[tokio::test]
async fn before_the_run_only_an_unfenced_create_is_sent() {
    let cluster = Cluster::start().await;
    cluster.ensure_namespace("shop").await;
    let link = Link::to(&cluster.client()).await;
    let writer = runtime(&link).writer("test");
    let create = || Write::<ConfigMap>::create(config_map("key", ""));
    assert_eq!(writer.send(create()).await, Err(ApiError::NotLeader));
    assert_eq!(
        writer.external("printer", &key("key"), "print", async {}).await,
        Err(ApiError::NotLeader)
    );
    writer.send(create().unfenced()).await.unwrap();
    assert_eq!(link.writes(), ["create configmaps shop/key"]);
}

#[tokio::test]
async fn nothing_is_adopted_for_an_owner_that_only_the_cache_still_shows() {
    let cluster = Cluster::start().await;
    let secret = |name| json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"namespace": "shop", "name": name}});
    for name in ["gone", "going", "reborn", "here"] {
        cluster.apply(&secret(name)).await;
    }
    cluster
        .apply(&json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": "wide"}}))
        .await;
    cluster
        .patch(
            "Secret",
            "shop/going",
            json!({"metadata": {"finalizers": ["example.com/hold"]}}),
        )
        .await;
    let link = Link::to(&cluster.client()).await;
    let mut runtime = runtime(&link);
    let secrets = runtime.cache::<Secret>(shop());
    let nodes = runtime.cache::<Node>(Watch::all());
    let writer = runtime.writer("test");
    let _running = Running::leading(runtime).await;
    link.watches(Watches::Held);
    for name in ["gone", "going", "reborn"] {
        cluster.delete("Secret", &format!("shop/{name}")).await;
    }
    cluster.apply(&secret("reborn")).await;

    let adopt = async |name: &str, reference| {
        let orphan: ConfigMap = serde_json::from_value(cluster.apply(&config_map(name, "")).await).unwrap();
        writer
            .send(Write::patch(
                &orphan,
                json!({"metadata": {"ownerReferences": [reference]}}),
            ))
            .await
            .map(drop)
    };
    let cached = |name| owner::reference(&*secrets.get(&key(name)).unwrap());
    for name in ["gone", "going", "reborn"] {
        assert_eq!(adopt(name, cached(name)).await, Err(ApiError::OwnerGone), "{name}");
    }
    adopt("here", cached("here")).await.unwrap();
    adopt("wide", owner::reference(&*nodes.get(&Key::cluster("wide")).unwrap()))
        .await
        .unwrap();
    assert_eq!(
        link.writes(),
        ["patch configmaps shop/here", "patch configmaps shop/wide"]
    );
}

struct Busy(Cache<ConfigMap>, Writer);

impl Reconciler for Busy {
    async fn reconcile(&self, key: &Key) -> Result<Next, Failure> {
        let Self(maps, writer) = self;
        writer.send(Write::patch(&*maps.get(key).unwrap(), set("pea"))).await?;
        let secret = json!({"metadata": {"namespace": "shop", "name": "recipe"}, "stringData": {"spice": "nutmeg"}});
        writer.send(Write::<Secret>::create(secret).unfenced()).await?;
        writer
            .external("printer", key, "print the menu", async {
                panic!("printed in a dry run")
            })
            .await?;
        Err(Failure::stalled("Closed", "it is Monday"))
    }
}

#[tokio::test]
async fn a_dry_run_only_reads() {
    let cluster = Cluster::start().await;
    cluster.apply(&config_map("menu", "leek")).await;
    let link = Link::to(&cluster.client()).await;
    let mut runtime = Runtime::dry_run(link.client()).unwrap();
    let maps = runtime.cache(shop());
    runtime.elect(kube_utils::Election::new("shop", "lease"));
    runtime.reconcile(
        Loop::new("busy").of(&maps).events(runtime.events("test")),
        Busy(maps, runtime.writer("test")),
    );

    let plan = runtime.plan().await.unwrap();
    let text = plan.to_string();
    for part in [
        "3 writes are due",
        "-  value: leek\n+  value: pea",
        "spice: (hidden, new)",
        "ConfigMap shop/menu: Closed: it is Monday",
    ] {
        assert!(text.contains(part), "{text}");
    }
    assert!(plan.is_complete() && plan.has_problems() && !(text + &json!(plan).to_string()).contains("nutmeg"));
    assert_eq!(
        link.requests().iter().map(ToString::to_string).collect::<Vec<_>>(),
        ["list configmaps shop"]
    );
}

#[tokio::test]
async fn a_patch_that_the_server_keeps_changing_is_sent_twice_at_most() {
    let cluster = Cluster::start().await;
    let metadata = json!({"namespace": "shop", "name": "web"});
    let service =
        json!({"apiVersion": "v1", "kind": "Service", "metadata": metadata, "spec": {"ports": [{"port": 80}]}});
    let mut service: Service = serde_json::from_value(cluster.apply(&service).await).unwrap();
    let link = Link::to(&cluster.client()).await;
    let runtime = runtime(&link);
    let writer = runtime.writer("test");
    let _running = Running::leading(runtime).await;
    for _ in 0..9 {
        // An empty affinity is stored as the default.
        let write = Write::patch(&service, json!({"spec": {"sessionAffinity": ""}}));
        service = writer.send(write).await.unwrap();
    }
    assert_eq!(link.writes().len(), 2);
}
