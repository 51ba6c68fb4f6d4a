//! `plan` in all six programs: it only reads, it tells the truth, and it is empty on a settled cluster.
#![allow(clippy::unwrap_used)]

use e2e::load::{Installed, LOADS, create_all, stop};
use serde_json::Value;
use testkit::{Account, Cluster, Kubelet, Link, Process, Program, Request, checks::World, until};

/// The exit code, the writes that are due, and the notes.
async fn plan(installed: &Installed, reader: &Account) -> (Option<i32>, Vec<Value>, String) {
    let link = Link::to(&reader.client).await;
    let mut process = Process::spawn(
        installed
            .command_with(&["plan", "--output=json"])
            .env("KUBECONFIG", link.kubeconfig()),
    );
    let code = process.wait().await.code();
    assert!(
        !link.requests().iter().any(Request::is_write),
        "{} has tried to write",
        installed.load.name()
    );
    let mut plan: Value = process.stdout().parse().unwrap();
    (
        code,
        serde_json::from_value(plan["writes"].take()).unwrap(),
        plan["notes"].to_string(),
    )
}

fn fulfils(request: &Request, planned: &Value) -> bool {
    let [verb, kind, name] = ["verb", "kind", "name"].map(|field| planned[field].as_str().unwrap());
    let namespace = planned["namespace"]
        .as_str()
        .map_or(String::new(), |namespace| format!("{namespace}/"));
    // A name that is drawn at random comes out differently each time.
    let name = planned["after"]["metadata"]["generateName"].as_str().unwrap_or(name);
    let is_same_object = request.key == format!("{namespace}{name}")
        || (name.ends_with('-') && request.key.starts_with(&format!("{namespace}{name}")));
    let is_same_verb = match verb {
        "create" | "delete" => request.verb == verb,
        _ => matches!(request.verb, "patch" | "update"),
    };
    let kind = kind.to_lowercase();
    let plural = kind
        .strip_suffix('y')
        .map_or(format!("{kind}s"), |stem| format!("{stem}ies"))
        .replace("xs", "xes");
    is_same_object && is_same_verb && request.resource == if verb == "status" { plural + "/status" } else { plural }
}

/// Plans, lets the controller work, and plans again.
async fn assert_truthful(cluster: &Cluster, installed: &Installed, reader: &Account) {
    let load = installed.load;
    let (code, planned, _) = plan(installed, reader).await;
    assert!(code == Some(2) && !planned.is_empty(), "{} plans nothing", load.name());

    let link = Link::to(&installed.account.client).await;
    let program = Program::start(installed.command().env("KUBECONFIG", link.kubeconfig())).await;
    until("the first write", async || !link.writes().is_empty()).await;
    until("the work to be done", async || {
        load.converged(&World::read(cluster, load.kinds()).await).is_ok()
    })
    .await;
    until("the controller to rest", async || link.settle(load.calm()).await).await;
    stop(program).await;
    let mut made = link.requests();
    for write in planned {
        let place = made.iter().position(|request| fulfils(request, &write));
        assert!(
            place.map(|place| made.remove(place)).is_some(),
            "{write} is not among {:?}",
            link.writes()
        );
    }
    let (code, left, notes) = plan(installed, reader).await;
    // No etcd starts without a node, so all is not well with those clusters.
    let waits = load.name() == "etcd-operator";
    assert_eq!(
        (code, left),
        (Some(waits.into()), Vec::new()),
        "{}: {notes}",
        load.name()
    );
    assert_eq!(notes.contains("NoQuorum"), waits, "{notes}");
}

#[tokio::test]
async fn each_write_that_is_planned_is_then_made_and_none_is_left() {
    for load in LOADS {
        let cluster = Cluster::start().await;
        let installed = Installed::on(&cluster, load).await;
        let reader = cluster.account_with("system/reader", &["* * get,list,watch"]).await;
        let _kubelet = load.needs_kubelet().then(|| Kubelet::start(&cluster));
        create_all(&cluster, load.objects(3)).await;
        assert_truthful(&cluster, &installed, &reader).await;
        assert!(load.edit(0).take(&cluster).await);
        assert_truthful(&cluster, &installed, &reader).await;
    }
}
