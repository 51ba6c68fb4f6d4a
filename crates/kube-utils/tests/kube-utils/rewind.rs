//! The cluster's own etcd goes back to an earlier state.

use k8s_openapi::api::core::v1::{ConfigMap, Secret};
use kube_utils::{ApiError, Cache, Failure, Key, Loop, Memory, Next, Reconciler, Write, Writer};
use testkit::{Cluster, Fault, Link, Watches, metric, until};

use crate::support::{Log, Running, config_map, key, runtime, shop, summary};

/// Counts its passes over each ConfigMap, in memory.
struct Counter {
    maps: Cache<ConfigMap>,
    passes: Memory<u32>,
    log: Log,
}

impl Reconciler for Counter {
    async fn reconcile(&self, key: &Key) -> Result<Next, Failure> {
        if let Some(map) = self.maps.get(key) {
            self.passes.edit(&self.maps, &map, |passes| *passes += 1);
            self.log
                .push(format!("{} pass {}", summary(&map), self.passes.get(&*map)));
        }
        Ok(Next::OnChange)
    }

    async fn begin_term(&self) {
        self.log.push("term");
    }
}

struct Subject {
    link: Link,
    maps: Cache<ConfigMap>,
    writer: Writer,
    log: Log,
    running: Running,
}

impl Subject {
    async fn start(cluster: &Cluster) -> Self {
        let link = Link::to(&cluster.client()).await;
        let mut runtime = runtime(&link);
        let maps = runtime.cache::<ConfigMap>(shop());
        runtime.cache::<Secret>(shop());
        let log = Log::default();
        let counter = Counter {
            maps: maps.clone(),
            passes: Memory::default().follow(&maps),
            log: log.clone(),
        };
        runtime.reconcile(Loop::new("counter").of(&maps), counter);
        let writer = runtime.writer("test");
        Self {
            link,
            maps,
            writer,
            log,
            running: Running::leading(runtime).await,
        }
    }

    fn held(&self) -> Vec<String> {
        self.maps.list().iter().map(|map| summary(map)).collect()
    }

    async fn rewinds(&self) -> f64 {
        metric(&self.running.get("/metrics").await.text, "sextet_rewinds_total").unwrap()
    }
}

async fn raise_version(cluster: &Cluster, writes: u32) {
    for value in 0..writes {
        let mut map = config_map("noise", &value.to_string());
        map["metadata"]["namespace"] = "elsewhere".into();
        cluster.apply(&map).await;
    }
}

#[tokio::test]
async fn a_watch_is_not_resumed_at_a_version_from_the_future() {
    let mut cluster = Cluster::private().await;
    cluster.apply(&config_map("kept", "1")).await;
    let saved = cluster.save().await;
    let subject = Subject::start(&cluster).await;
    raise_version(&cluster, 200).await;
    cluster.apply(&config_map("lost", "1")).await;
    subject.log.wait_for("lost=1 pass 1").await;

    // The watches learn of their end only afterwards, so they see no outage.
    subject.link.watches(Watches::Held);
    cluster.apply(&config_map("lost", "2")).await;
    cluster.rewind(&saved).await;
    subject.link.watches(Watches::Prompt);
    cluster.apply(&config_map("after", "1")).await;

    subject.log.wait_for("after=1 pass 1").await;
    assert_eq!(subject.held(), ["after=1", "kept=1"]);
    until("a pass that remembers nothing", async || {
        subject.log.count("kept=1 pass 1") == 2
    })
    .await;
    assert_eq!(subject.log.count("term"), 2);
    assert!(subject.rewinds().await > 0.0);
}

#[tokio::test]
async fn a_restore_is_noticed_after_the_versions_have_caught_up_and_stops_writes_until_all_is_listed() {
    let mut cluster = Cluster::private().await;
    cluster.apply(&config_map("edited", "1")).await;
    cluster.apply(&config_map("deleted", "1")).await;
    let saved = cluster.save().await;
    let subject = Subject::start(&cluster).await;
    cluster.delete("ConfigMap", "shop/deleted").await;
    cluster.apply(&config_map("edited", "2")).await;
    until("the edit to be seen", async || subject.held() == ["edited=2"]).await;

    subject.link.intercept(|_| Fault::Refuse(502));
    cluster.rewind(&saved).await;
    raise_version(&cluster, 50).await;
    subject.link.intercept(|request| {
        if request.resource == "secrets" {
            Fault::Refuse(502)
        } else {
            Fault::None
        }
    });
    until("the restored state", async || {
        subject.held() == ["deleted=1", "edited=1"]
    })
    .await;

    let write = || subject.writer.send(Write::<ConfigMap>::create(config_map("ours", "1")));
    assert_eq!(write().await, Err(ApiError::NotLeader));
    let readiness = subject.running.get("/readyz").await;
    assert!(
        readiness.code == 503 && readiness.text.contains("has gone back"),
        "{readiness:?}"
    );

    subject.link.intercept(|_| Fault::None);
    until("a second term", async || subject.log.count("term") == 2).await;
    write().await.unwrap();
    assert_eq!(subject.running.get("/readyz").await.code, 200);
    assert_eq!(subject.running.state().await["rewinds"], 1);
}

#[tokio::test]
async fn an_outage_or_a_relist_is_no_rewind() {
    let mut cluster = Cluster::private().await;
    cluster.apply(&config_map("menu", "1")).await;
    let subject = Subject::start(&cluster).await;
    cluster.restart_api_server().await;
    cluster.apply(&config_map("menu", "2")).await;
    subject.log.wait_for("menu=2 pass 2").await;

    subject.link.watches(Watches::Expiring);
    let menu = subject.maps.get(&key("menu")).unwrap();
    subject.writer.send(Write::delete(&*menu)).await.unwrap();
    cluster.apply(&config_map("other", "1")).await;
    subject.log.wait_for("other=1 pass 1").await;
    assert_eq!(subject.log.count("term"), 1);
    assert!(subject.rewinds().await < 1.0);
}
