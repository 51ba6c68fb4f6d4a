use std::{convert::Infallible, time::Duration};

use k8s_openapi::api::core::v1::{ConfigMap, Secret};
use kube::{ResourceExt, api::PartialObjectMeta, core::Expression};
use kube_utils::{CancellationToken, Election, Runtime, Watch};
use serde_json::json;
use testkit::{Cluster, Fault, Link, Task, Watches, until};
use tokio::time::sleep;

use crate::support::{Log, Running, config_map, key, runtime, shop, summary};

const POLL: Duration = Duration::from_millis(100);

#[tokio::test]
async fn holds_only_what_is_selected_and_shares_one_watch() {
    let cluster = Cluster::start().await;
    let mut labelled = config_map("labelled", "1");
    labelled["metadata"]["labels"] = json!({"colour": "red"});
    labelled["metadata"]["annotations"] = json!({"kubectl.kubernetes.io/last-applied-configuration": "{}"});
    cluster.apply(&labelled).await;
    cluster.apply(&config_map("plain", "2")).await;

    let link = Link::to(&cluster.client()).await;
    let mut runtime = runtime(&link);
    let watch = || shop().labelled(Expression::Exists("colour".into()));
    let maps = runtime.cache::<ConfigMap>(watch());
    let again = runtime.cache::<ConfigMap>(watch());
    let by_colour = maps.index(|map| vec![map.labels()["colour"].clone()]);
    let _running = Running::leading(runtime).await;

    let held = again.get(&key("labelled")).unwrap();
    assert_eq!(
        (&held.metadata.managed_fields, &held.metadata.annotations),
        (&None, &None)
    );
    assert_eq!(maps.get(&key("plain")), None);
    assert_eq!(
        summary(&maps.get_or_fetch(&key("plain")).await.unwrap().unwrap()),
        "plain=2"
    );

    cluster
        .patch(
            "ConfigMap",
            "shop/labelled",
            json!({"metadata": {"labels": {"colour": "blue"}}}),
        )
        .await;
    until("the index to follow", async || {
        by_colour.get("red").is_empty() && by_colour.get("blue").len() == 1
    })
    .await;
    let mut verbs: Vec<_> = link.requests().iter().map(|request| request.verb).collect();
    verbs.sort_unstable();
    assert_eq!(verbs, ["get", "list", "watch"]);
}

#[tokio::test]
async fn can_hold_metadata_alone() {
    let cluster = Cluster::start().await;
    cluster.apply(&config_map("listed", "1")).await;
    let link = Link::to(&cluster.client()).await;
    let mut runtime = runtime(&link);
    let maps = runtime.cache::<PartialObjectMeta<ConfigMap>>(shop());
    let _running = Running::leading(runtime).await;
    cluster.apply(&config_map("watched", "2")).await;
    until("both", async || maps.list().len() == 2).await;
    assert!(maps.list().iter().all(|map| {
        map.types
            .as_ref()
            .is_some_and(|types| types.kind == "PartialObjectMetadata")
    }));
}

#[tokio::test]
async fn a_broken_watch_resumes_without_a_list() {
    let cluster = Cluster::start().await;
    let link = Link::to(&cluster.client()).await;
    let mut runtime = runtime(&link);
    let maps = runtime.cache::<ConfigMap>(shop());
    let _running = Running::leading(runtime).await;
    link.watches(Watches::Breaking);
    for name in ["a", "b", "c"] {
        cluster.apply(&config_map(name, "")).await;
    }
    until("all three", async || maps.list().len() == 3).await;
    let requests = link.requests();
    assert_eq!(requests.iter().filter(|request| request.is_full_list()).count(), 1);
    assert!(requests.iter().filter(|request| request.verb == "watch").count() >= 3);
}

#[tokio::test]
async fn what_rbac_forbids_is_polled_or_left_out_and_does_not_block_readiness() {
    let cluster = Cluster::start().await;
    let account = cluster
        .account_with("shop/narrow", &["core configmaps list", "core secrets get"])
        .await;
    let link = Link::to(&account.client).await;
    let mut runtime = runtime(&link);
    let maps = runtime.cache::<ConfigMap>(shop().or_poll(POLL));
    let secrets = runtime.cache::<Secret>(shop().optional());
    let one = runtime.cache::<Secret>(Watch::one(&key("one")).or_poll(POLL));
    let running = Running::leading(runtime).await;
    assert_eq!(running.get("/readyz").await.code, 200);

    cluster.apply(&config_map("menu", "soup")).await;
    cluster
        .apply(&json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"namespace": "shop", "name": "one"}}))
        .await;
    until("polls to find both", async || {
        maps.get(&key("menu")).is_some() && one.get(&key("one")).is_some()
    })
    .await;
    cluster.delete("Secret", "shop/one").await;
    until("a poll to miss it", async || one.list().is_empty()).await;

    assert!(!secrets.is_available() && maps.is_available());
    let state = running.state().await;
    assert_eq!(
        [0, 1, 2].map(|watch| state["watches"][watch]["mode"].clone()),
        ["polling", "off", "polling"]
    );
    let refused = link
        .requests()
        .iter()
        .filter(|request| request.code() == Some(403))
        .count();
    assert_eq!(refused, 4, "a refusal should be remembered: two lists and two watches");
}

#[tokio::test]
async fn a_dispensable_kind_that_fails_holds_up_no_leader_and_heals() {
    let cluster = Cluster::start().await;
    cluster.apply(&config_map("menu", "soup")).await;
    let link = Link::to(&cluster.client()).await;
    link.intercept(|request| {
        if request.resource == "configmaps" {
            Fault::Refuse(500)
        } else {
            Fault::None
        }
    });
    let mut runtime = runtime(&link);
    let maps = runtime.cache::<ConfigMap>(shop().dispensable());
    runtime.elect(Election::new("shop", "dispensable"));
    let _running = Running::leading(runtime).await;
    assert!(!maps.is_available() && maps.problem().unwrap().contains("injected fault"));

    link.intercept(|_| Fault::None);
    until("the cache to heal", async || {
        maps.is_available() && maps.problem().is_none()
    })
    .await;
    assert!(maps.get(&key("menu")).is_some());
}

#[tokio::test]
async fn an_optional_cache_soon_gets_over_the_refusals_of_a_starting_server() {
    let cluster = Cluster::start().await;
    let link = Link::to(&cluster.client()).await;
    let mut runtime = runtime(&link);
    let maps = runtime.cache::<ConfigMap>(shop().optional());
    let _running = Running::leading(runtime).await;
    until("a watch", async || {
        link.requests()
            .iter()
            .any(|it| it.verb == "watch" && it.code() == Some(200))
    })
    .await;
    let mut faults = [Fault::Refuse(403)].into_iter();
    link.intercept(move |_| faults.next().unwrap_or(Fault::None));
    link.expire_watches();
    until("a refusal", async || !maps.is_available()).await;
    until("the cache to be back", async || maps.is_available()).await;
}

#[tokio::test(start_paused = true)]
async fn a_watch_that_a_balancer_drops_when_idle_is_resumed_at_once() {
    const IDLE_LIMIT: Duration = Duration::from_secs(20);
    let watches = Log::default();
    let log = watches.clone();
    let server = tower::service_fn(move |request: http::Request<kube::client::Body>| {
        let is_watch = request.uri().query().is_some_and(|query| query.contains("watch=true"));
        if is_watch {
            log.push("watch");
        }
        let body = futures::stream::once(async move {
            if is_watch {
                sleep(IDLE_LIMIT).await;
                return Err(std::io::Error::from(std::io::ErrorKind::ConnectionReset));
            }
            Ok(r#"{"metadata": {"resourceVersion": "1"}, "items": []}"#)
        });
        async { Ok::<_, Infallible>(http::Response::new(axum::body::Body::from_stream(body))) }
    });
    let mut runtime = Runtime::new(kube::Client::new(server, "shop"), &prometheus::Registry::new()).unwrap();
    runtime.cache::<ConfigMap>(shop());
    let _running = Task::spawn(runtime.run(CancellationToken::new()));
    sleep(IDLE_LIMIT * 30 + Duration::from_secs(1)).await;
    assert_eq!(watches.count("watch"), 31);
}
