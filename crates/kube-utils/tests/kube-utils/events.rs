use std::time::Duration;

use k8s_openapi::api::core::v1::ConfigMap;
use kube_utils::{Failure, Loop, Next};
use testkit::{Cluster, Fault, Link, metric, until};

use crate::support::{Pass, Running, config_map, runtime, shop};

async fn counts(cluster: &Cluster, name: &str) -> Vec<(String, i64)> {
    let events = cluster
        .list("Event")
        .await
        .into_iter()
        .filter(|event| event["involvedObject"]["name"] == name);
    events
        .map(|event| {
            (
                event["message"].as_str().unwrap().to_owned(),
                event["count"].as_i64().unwrap(),
            )
        })
        .collect()
}

#[tokio::test]
async fn a_standing_failure_is_reported_when_it_appears_or_changes() {
    let cluster = Cluster::start().await;
    let link = Link::to(&cluster.client()).await;
    let mut runtime = runtime(&link);
    let maps = runtime.cache::<ConfigMap>(shop());
    let spec = Loop::new("maps").of(&maps).events(runtime.events("test"));
    let judge = move |key: &_| match maps.get(key).unwrap().data.as_ref().unwrap()["value"].as_str() {
        "fine" => Ok(Next::OnChange),
        other => Err(Failure::stalled("Spoiled", other.trim())),
    };
    runtime.reconcile(spec, Pass(judge));
    let _running = Running::leading(runtime).await;

    for value in ["sour", "sour ", "stale", "fine", "sour"] {
        cluster.apply(&config_map("menu", value)).await;
        link.settle(Duration::from_millis(300)).await;
    }
    until("the repeat", async || {
        counts(&cluster, "menu").await == [("sour".into(), 2), ("stale".into(), 1)]
    })
    .await;
    assert_eq!(
        link.requests()
            .iter()
            .filter(|request| request.resource == "events")
            .count(),
        3
    );
}

#[tokio::test]
async fn a_lost_reply_leaves_one_event_and_a_refusal_is_not_repeated() {
    let cluster = Cluster::start().await;
    let menu: ConfigMap = serde_json::from_value(cluster.apply(&config_map("menu", "")).await).unwrap();
    let link = Link::to(&cluster.client()).await;
    let runtime = runtime(&link);
    let events = runtime.events("test");
    let running = Running::leading(runtime).await;

    let mut faults = [Fault::Misreport(504), Fault::None].into_iter();
    link.intercept(move |_| faults.next().unwrap_or(Fault::Refuse(403)));
    events.normal(&menu, "Printed", "é".repeat(1_000));
    (0..10).for_each(|number| events.warning(&menu, "Smudged", format!("page {number}")));

    let forbidden = r#"sextet_events_total{result="forbidden"}"#;
    until("all to be dealt with", async || {
        metric(&running.get("/metrics").await.text, forbidden) == Some(10.0)
    })
    .await;
    assert_eq!(counts(&cluster, "menu").await, [("é".repeat(512), 1)]);
    assert_eq!(link.requests().len(), 12);
}

#[tokio::test]
async fn a_role_without_events_costs_one_request() {
    let cluster = Cluster::start().await;
    let menu: ConfigMap = serde_json::from_value(cluster.apply(&config_map("menu", "")).await).unwrap();
    let account = cluster.account_with("shop/mute", &["core configmaps get"]).await;
    let link = Link::to(&account.client).await;
    let runtime = runtime(&link);
    let events = runtime.events("test");
    let running = Running::leading(runtime).await;
    (0..10).for_each(|number| events.warning(&menu, "Smudged", format!("page {number}")));

    let forbidden = r#"sextet_events_total{result="forbidden"}"#;
    until("all to be dealt with", async || {
        metric(&running.get("/metrics").await.text, forbidden) == Some(10.0)
    })
    .await;
    assert_eq!(link.requests().len(), 1);
}

#[tokio::test]
async fn one_refused_event_mutes_no_other_and_is_sent_again_while_its_warning_stands() {
    let cluster = Cluster::start().await;
    let menu: ConfigMap = serde_json::from_value(cluster.apply(&config_map("menu", "")).await).unwrap();
    let link = Link::to(&cluster.client()).await;
    let runtime = runtime(&link);
    let events = runtime.events("test");
    let _running = Running::leading(runtime).await;

    let mut refusals = [Fault::Refuse(403), Fault::Refuse(422)].into_iter();
    link.intercept(move |_| refusals.next().unwrap_or(Fault::None));
    events.standing(&menu, "Torn", Some("mended since".to_owned()));
    events.standing(&menu, "Smudged", Some("still so".to_owned()));
    events.warning(&menu, "Folded", "another");
    until("the third", async || counts(&cluster, "menu").await.len() == 1).await;
    events.standing(&menu, "Torn", None);

    until("the retry", async || counts(&cluster, "menu").await.len() == 2).await;
    let mut sent = counts(&cluster, "menu").await;
    sent.sort();
    assert_eq!(sent, [("another".to_owned(), 1), ("still so".to_owned(), 1)]);
}

#[tokio::test]
async fn a_flood_of_ordinary_events_leaves_room_for_warnings() {
    let cluster = Cluster::start().await;
    let menu: ConfigMap = serde_json::from_value(cluster.apply(&config_map("menu", "")).await).unwrap();
    let link = Link::to(&cluster.client()).await;
    let runtime = runtime(&link);
    let events = runtime.events("test");
    let running = Running::leading(runtime).await;
    link.intercept(|_| Fault::Swallow);

    (0..9_000).for_each(|number| events.normal(&menu, "Printed", format!("page {number}")));
    (0..1_000).for_each(|number| events.warning(&menu, "Smudged", format!("page {number}")));
    let metrics = running.get("/metrics").await.text;
    let dropped = metric(&metrics, r#"sextet_events_total{result="dropped"}"#);
    assert_eq!(dropped, Some(9_000.0 - 8_192.0));
}
