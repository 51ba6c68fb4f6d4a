//! Where kube's own runtime falls short. Each test first shows the flaw in kube, so that it fails
//! once a workaround is no longer needed, and then that this crate does not have it.

use std::{
    convert::Infallible,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::SeqCst},
    },
    time::Duration,
};

use futures::StreamExt;
use k8s_openapi::api::core::v1::{ConfigMap, Secret};
use kube::{
    Api, ResourceExt,
    api::PostParams,
    runtime::{Controller, WatchStreamExt, controller::Action, watcher},
};
use kube_utils::{CancellationToken, Loop, Next, Runtime, Write, owner};
use prometheus::Registry;
use serde_json::json;
use testkit::{Cluster, Fault, Link, Task, Watches, until};
use tokio::time::{sleep, timeout};

use crate::support::{Log, Pass, Picky, Running, config_map, key, runtime, shop, summary};

const CALM: Duration = Duration::from_millis(500);

/// A stock controller and one of ours, each logging the ConfigMaps of `shop` that it passes over.
/// Both are also woken by the Secrets that a ConfigMap owns.
struct Pair {
    stock: Log,
    ours: Log,
    _tasks: (Task, Running),
}

impl Pair {
    async fn start(link: &Link) -> Self {
        let stock = Log::default();
        let ours = Log::default();
        let record = async |map: Arc<ConfigMap>, log: Arc<Log>| {
            log.push(summary(&map));
            Ok::<_, Infallible>(Action::await_change())
        };
        let controller = Controller::new(Api::namespaced(link.client(), "shop"), watcher::Config::default())
            .owns(
                Api::<Secret>::namespaced(link.client(), "shop"),
                watcher::Config::default(),
            )
            .run(record, |_, _, _| Action::await_change(), Arc::new(stock.clone()));
        let controller = Task::spawn(controller.for_each(async |_| ()));

        let mut runtime = runtime(link);
        let maps = runtime.cache::<ConfigMap>(shop());
        let secrets = runtime.cache::<Secret>(shop());
        let log = ours.clone();
        let owners = Loop::new("maps").of(&maps).on(&secrets, |change| {
            change.states().filter_map(owner::controller_key::<ConfigMap>).collect()
        });
        runtime.reconcile(
            owners,
            Pass(move |key: &_| {
                maps.get(key).into_iter().for_each(|map| log.push(summary(&map)));
                Ok(Next::OnChange)
            }),
        );
        let running = Running::leading(runtime).await;
        until("all four watches", async || {
            link.requests().iter().filter(|request| request.verb == "watch").count() == 4
        })
        .await;
        link.settle(CALM).await;
        Self {
            stock,
            ours,
            _tasks: (controller, running),
        }
    }
}

/// Waits until each of the four watches has been replaced by a list and a new watch.
async fn relist(link: &Link) {
    link.expire_watches();
    until("new watches", async || {
        link.requests().iter().filter(|request| request.verb == "watch").count() == 8
    })
    .await;
    link.settle(CALM).await;
}

#[tokio::test]
async fn an_edit_found_by_a_relist_of_two_pages_is_reconciled() {
    let cluster = Cluster::start().await;
    cluster.apply(&config_map("edited", "old")).await;
    let fillers = futures::stream::iter(0..500).map(|number| config_map(&format!("filler-{number}"), ""));
    fillers
        .for_each_concurrent(16, async |filler| drop(cluster.apply(&filler).await))
        .await;
    let link = Link::to(&cluster.client()).await;
    let pair = Pair::start(&link).await;
    pair.stock.wait_for("edited=old").await;

    link.watches(Watches::Held);
    cluster.apply(&config_map("edited", "new")).await;
    link.intercept(|request| {
        if request.query.contains("continue=") {
            Fault::Delay(CALM * 4)
        } else {
            Fault::None
        }
    });
    relist(&link).await;

    assert_eq!(pair.stock.count("edited=new"), 0, "kube no longer loses this");
    pair.ours.wait_for("edited=new").await;
}

#[tokio::test]
async fn a_child_deleted_while_the_watch_was_down_wakes_its_owner() {
    let cluster = Cluster::start().await;
    let parent: ConfigMap = serde_json::from_value(cluster.apply(&config_map("parent", "")).await).unwrap();
    let metadata = json!({"namespace": "shop", "name": "child", "ownerReferences": [owner::reference(&parent)]});
    cluster
        .apply(&json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata}))
        .await;
    let link = Link::to(&cluster.client()).await;
    let pair = Pair::start(&link).await;
    let before = [&pair.stock, &pair.ours].map(|log| log.count("parent="));

    link.watches(Watches::Held);
    cluster.delete("Secret", "shop/child").await;
    // Only the watches that have something to report expire: those of the Secrets.
    link.watches(Watches::Expiring);
    until("new watches", async || {
        link.requests().iter().filter(|request| request.verb == "watch").count() == 6
    })
    .await;
    link.settle(CALM).await;

    assert_eq!(pair.stock.count("parent="), before[0], "kube no longer loses this");
    until("our pass", async || pair.ours.count("parent=") > before[1]).await;
}

#[tokio::test]
async fn an_object_that_does_not_decode_holds_up_no_other() {
    let cluster = Cluster::start().await;
    cluster.apply(&config_map("bad", "too long")).await;
    cluster.apply(&config_map("good", "x")).await;

    let stock = watcher(
        Api::<Picky>::namespaced(cluster.client(), "shop"),
        watcher::Config::default(),
    );
    let first_three: Vec<_> = stock
        .applied_objects()
        .take(3)
        .map(|object| object.map(|it| it.name_any()))
        .collect()
        .await;
    assert!(
        first_three.iter().all(Result::is_err),
        "kube no longer stops here: {first_three:?}"
    );

    let link = Link::to(&cluster.client()).await;
    let passes = Log::default();
    let mut runtime = runtime(&link);
    let log = passes.clone();
    let maps = runtime.cache::<Picky>(shop());
    let spec = Loop::new("picky").of(&maps).events(runtime.events("test"));
    runtime.reconcile(
        spec,
        Pass(move |key: &kube_utils::Key| {
            log.push(key.name());
            Ok(Next::OnChange)
        }),
    );
    let running = Running::leading(runtime).await;
    passes.wait_for("good").await;
    cluster
        .wait_for_event("bad", "Warning Undecodable: cannot decode: data.value")
        .await;
    assert_eq!(running.state().await["watches"][0]["undecodable"], json!(["shop/bad"]));
    assert_eq!((passes.count("bad"), maps.get(&key("bad")).is_some()), (0, false));
    assert_eq!(maps.keys(), [key("good")]);

    // The same goes for one that breaks, or is mended, under the watch.
    cluster.apply(&config_map("good", "not any more")).await;
    cluster.apply(&config_map("bad", "y")).await;
    passes.wait_for("bad").await;
    assert!(maps.undecodable(&key("good")).is_some());
}

#[tokio::test(start_paused = true)]
async fn the_backoff_grows_while_lists_keep_failing() {
    let failing = || {
        let attempts = Arc::new(AtomicUsize::new(0));
        let counted = Arc::clone(&attempts);
        let server = tower::service_fn(move |_| {
            counted.fetch_add(1, SeqCst);
            async { http::Response::builder().status(500).body(kube::client::Body::empty()) }
        });
        (kube::Client::new(server, "shop"), attempts)
    };
    let ten_minutes = Duration::from_mins(10);

    let (client, attempts) = failing();
    let stock = watcher(Api::<ConfigMap>::all(client), watcher::Config::default()).default_backoff();
    timeout(ten_minutes, stock.for_each(async |_| ())).await.unwrap_err();
    assert!(attempts.load(SeqCst) > 300, "kube's backoff grows now: {attempts:?}");

    let (client, attempts) = failing();
    let mut runtime = Runtime::new(client, &Registry::new()).unwrap();
    runtime.cache::<ConfigMap>(shop());
    let _running = Task::spawn(runtime.run(CancellationToken::new()));
    sleep(ten_minutes).await;
    assert!((20..30).contains(&attempts.load(SeqCst)), "{attempts:?}");
}

#[tokio::test]
async fn a_create_that_times_out_is_not_sent_again() {
    let cluster = Cluster::start().await;
    cluster.ensure_namespace("shop").await;
    let link = Link::to(&cluster.client()).await;
    let time_out_twice = || {
        let mut faults = [Fault::Misreport(504); 2].into_iter();
        link.intercept(move |_| faults.next().unwrap_or(Fault::None));
    };
    let named = |prefix: &str| json!({"metadata": {"namespace": "shop", "generateName": prefix}});
    let count = async |prefix: &str| {
        cluster
            .list("ConfigMap")
            .await
            .iter()
            .filter(|map| map["metadata"]["generateName"] == prefix)
            .count()
    };

    time_out_twice();
    let stock = Api::<ConfigMap>::namespaced(link.config().try_into().unwrap(), "shop");
    stock
        .create(
            &PostParams::default(),
            &serde_json::from_value(named("stock-")).unwrap(),
        )
        .await
        .unwrap();
    assert_eq!(count("stock-").await, 3, "kube no longer repeats a create");

    time_out_twice();
    let runtime = Runtime::new(kube_utils::connect(link.config(), "ours/1").unwrap(), &Registry::new()).unwrap();
    let writer = runtime.writer("test");
    let _running = Running::leading(runtime).await;
    assert_eq!(
        writer
            .send(Write::<ConfigMap>::create(named("ours-")))
            .await
            .unwrap_err()
            .code(),
        Some(504)
    );
    assert_eq!(count("ours-").await, 1);
    assert_eq!(link.requests().pop().unwrap().user_agent, "ours/1");
}
