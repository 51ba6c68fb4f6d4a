//! The charts' alert rules and the dashboard, against promtool and the running controllers.
#![allow(clippy::unwrap_used)]

use std::{collections::BTreeSet, fs, process::Command};

use e2e::load::{Installed, LOADS, Load, create_all, stop};
use regex::Regex;
use serde_json::{Value, json};
use testkit::{Chart, Cluster, Kubelet, Program, Scratch, checks::World, documents, http_get, repository, tool, until};

async fn rules(load: &dyn Load) -> Value {
    let values = json!({"serviceMonitor": {"enabled": true}, "prometheusRule": {"enabled": true}});
    let objects = Chart::new(load.name(), "system").with(&values).render().await;
    objects
        .into_iter()
        .find(|object| object["kind"] == "PrometheusRule")
        .unwrap()["spec"]["groups"][0]
        .take()
}

fn file(name: &str) -> String {
    fs::read_to_string(repository().join("monitoring").join(name)).unwrap()
}

fn queries() -> Vec<String> {
    let dashboard: Value = file("dashboard.json").parse().unwrap();
    let queries = dashboard["panels"]
        .as_array()
        .unwrap()
        .iter()
        .filter_map(|panel| panel["targets"][0]["expr"].as_str());
    queries.map(|query| query.replace("$__rate_interval", "5m")).collect()
}

/// Each metric, and as `metric/label` each label that it is selected or grouped by. Every selector
/// has labels, which tells a metric from a function.
fn metrics_in(text: &str) -> BTreeSet<String> {
    let selector = Regex::new(r"(?:by \(([^)]*)\) \((?:rate\()?)?(\w+)\{(job[^}]*)").unwrap();
    let mut named = BTreeSet::new();
    for found in selector.captures_iter(text) {
        let labels = found
            .get(1)
            .map_or("", |grouped| grouped.as_str())
            .split(',')
            .chain(found[3].split(','));
        let labels = labels.map(|label| label.trim().split(['=', '!']).next().unwrap());
        // Prometheus adds these itself.
        let own = labels.filter(|label| !["", "job", "namespace"].contains(label));
        named.extend(
            own.map(|label| format!("{}/{label}", &found[2]))
                .chain([found[2].to_owned()]),
        );
    }
    named
}

/// The same for a page of metrics.
fn exposed_in(page: &str) -> BTreeSet<String> {
    let label = Regex::new(r#"[{,](\w+)=""#).unwrap();
    let mut exposed = BTreeSet::new();
    for line in page.lines() {
        let metric = line.split(['{', ' ']).next().unwrap();
        exposed.extend(
            label
                .captures_iter(line)
                .map(|found| format!("{metric}/{}", &found[1]))
                .chain([metric.into()]),
        );
    }
    exposed
}

#[tokio::test]
async fn each_alert_fires_when_it_should_and_each_query_parses() {
    let panels: Vec<Value> = (0..)
        .zip(queries())
        .map(|(n, query)| json!({"record": format!("panel{n}"), "expr": query}))
        .collect();
    let mut groups = vec![json!({"name": "dashboard", "rules": panels})];
    let cases = file("alerts.test.yaml");
    for load in LOADS {
        let group = rules(load).await;
        for name in group["rules"]
            .as_array()
            .unwrap()
            .iter()
            .map(|rule| rule["alert"].as_str().unwrap())
        {
            assert!(cases.contains(name), "{name} has no test");
        }
        groups.push(group);
    }
    let scratch = Scratch::new();
    let mut cases = documents(&cases).remove(0);
    cases["rule_files"] = json!([scratch.write("rules.json", json!({"groups": groups}).to_string())]);
    let mut promtool = Command::new(tool("promtool"));
    let (code, output) = testkit::run(
        promtool
            .args(["test", "rules"])
            .arg(scratch.write("cases.json", cases.to_string())),
    )
    .await;
    assert!(code == 0 && !output.contains("WARNING"), "{output}");
}

#[tokio::test]
async fn every_metric_that_is_named_is_exposed() {
    let cluster = Cluster::start().await;
    let mut unseen = metrics_in(&queries().concat());
    assert!(unseen.contains("sextet_leader") && unseen.contains("agent_sandbox_warmpool_size/warmpool_name"));
    for load in LOADS {
        let installed = Installed::on(&cluster, load).await;
        let _kubelet = load.needs_kubelet().then(|| Kubelet::start(&cluster));
        create_all(&cluster, load.objects(2)).await;
        let program = Program::start(&mut installed.command()).await;
        let has_converged = async || load.converged(&World::read(&cluster, load.kinds()).await).is_ok();
        until("the start to be over", has_converged).await;
        assert!(load.edit(0).take(&cluster).await);
        until("the edit to be answered", has_converged).await;

        let exposed = async || {
            exposed_in(
                &http_get(&format!("{}/metrics", program.admin_url()))
                    .await
                    .unwrap()
                    .text,
            )
        };
        let named = metrics_in(&rules(load).await.to_string());
        assert!(named.contains("sextet_leader"));
        until(&format!("{} to expose {named:?}", load.name()), async || {
            named.is_subset(&exposed().await)
        })
        .await;
        unseen = &unseen - &exposed().await;
        stop(program).await;
    }
    assert_eq!(unseen, BTreeSet::new(), "the dashboard names these");
}
