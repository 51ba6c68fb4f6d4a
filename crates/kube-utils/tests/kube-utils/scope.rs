use k8s_openapi::api::core::v1::{ConfigMap, Namespace};
use kube_utils::{Failure, Key, Loop, Next, Reconciler, Runtime, Watch};
use serde_json::{Value, json};
use testkit::{Cluster, Link, rbac, until};

use crate::support::{Log, Pass, Running, runtime};

const RULES: [&str; 2] = ["core configmaps list,watch locally", "core namespaces get locally"];

fn menu(namespace: &str, value: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"namespace": namespace, "name": "menu"}, "data": {"value": value}})
}

/// The roles that let `shop/reader` read `namespace`.
fn roles_in(namespace: &str) -> Vec<Value> {
    let mut roles = rbac("shop/reader", &RULES);
    roles
        .iter_mut()
        .for_each(|it| it["metadata"]["namespace"] = namespace.into());
    roles
}

/// Logs each pass as `namespace=value`.
fn log_passes(runtime: &mut Runtime) -> Log {
    let (log, maps) = (Log::default(), runtime.cache::<ConfigMap>(Watch::all().named("menu")));
    let (passes, cache) = (log.clone(), maps.clone());
    let pass = Pass(move |key: &Key| {
        let data = cache.get(key).and_then(|map| map.data.clone());
        let value = data.map_or_else(|| "gone".to_owned(), |data| data["value"].clone());
        passes.push(format!("{}={value}", key.namespace().unwrap()));
        Ok(Next::OnChange)
    });
    runtime.reconcile(Loop::new("menus").of(&maps), pass);
    log
}

async fn installation(cluster: &Cluster, name: &str, namespaces: &[&str]) -> (Log, Running, Link) {
    let link = Link::to(&cluster.client()).await;
    let mut runtime = runtime(&link);
    runtime.serve_only(namespaces.iter().map(ToString::to_string));
    runtime.claim("menus", &Key::new(name, "lease"), true);
    (log_passes(&mut runtime), Running::leading(runtime).await, link)
}

#[tokio::test]
async fn listed_namespaces_need_only_roles_and_one_without_holds_up_no_other() {
    let cluster = Cluster::start().await;
    for namespace in ["shop", "mall", "bank", "unlisted"] {
        cluster.apply(&menu(namespace, "1")).await;
    }
    let account = cluster
        .account("shop/reader", &[roles_in("shop"), roles_in("mall")].concat())
        .await;
    let link = Link::to(&account.client).await;
    let mut runtime = runtime(&link);
    runtime.serve_only(["shop", "mall", "bank"].map(str::to_owned));
    let namespaces = runtime.cache::<Namespace>(Watch::all());
    let log = log_passes(&mut runtime);
    let running = Running::leading(runtime).await;
    log.wait_for("shop=1").await;
    cluster.apply(&menu("mall", "2")).await;
    log.wait_for("mall=2").await;
    assert_eq!(running.get("/readyz").await.code, 200);
    assert_eq!(namespaces.keys(), ["mall", "shop"].map(Key::cluster));
    assert!(running.state().await["scope"]["unreadable"]["bank"].is_array());

    // A new list of one namespace leaves the others' objects alone.
    link.expire_watches();
    cluster.delete("ConfigMap", "mall/menu").await;
    log.wait_for("mall=gone").await;
    cluster.account("shop/reader", &roles_in("bank")).await;
    log.wait_for("bank=1").await;
    assert_eq!((log.count("shop=gone"), log.count("unlisted=1")), (0, 0));
    assert_eq!(running.state().await["rewinds"], 0);
}

#[tokio::test]
async fn each_namespace_has_one_installation() {
    let cluster = Cluster::start().await;
    for namespace in ["shop", "mall", "bank"] {
        cluster.ensure_namespace(namespace).await;
    }
    let (general, watcher, _link) = installation(&cluster, "general", &[]).await;
    let (second, _running, _link) = installation(&cluster, "second", &[]).await;
    let (first_list, running, _link) = installation(&cluster, "one", &["shop"]).await;
    let (second_list, _running, _link) = installation(&cluster, "two", &["shop", "mall"]).await;
    let served_by = json!({"shop": "one/lease", "mall": "two/lease"});
    until("the claims to be seen", async || {
        watcher.state().await["scope"]["servedBy"] == served_by
    })
    .await;
    for (namespace, owner) in [("shop", &first_list), ("mall", &second_list), ("bank", &general)] {
        cluster.apply(&menu(namespace, "1")).await;
        owner.wait_for(&format!("{namespace}=1")).await;
    }
    let counts = [&general, &second, &first_list, &second_list].map(|log| log.lines().len());
    assert_eq!(counts, [1, 0, 1, 1]);

    // What was set aside gets its pass with no change of its own.
    running.stop.cancel();
    running.task.join().await.unwrap();
    cluster.delete("Lease", "shop/sextet-menus").await;
    second_list.wait_for("shop=1").await;
}

struct Lost(Log);

impl Reconciler for Lost {
    async fn reconcile(&self, key: &Key) -> Result<Next, Failure> {
        self.0.push(format!("pass {key}"));
        Ok(Next::OnChange)
    }

    fn unserved(&self, key: &Key) {
        self.0.push(format!("lost {key}"));
    }
}

#[tokio::test]
async fn a_reconciler_hears_at_once_of_an_object_that_is_lost() {
    let (cluster, log) = (Cluster::start().await, Log::default());
    cluster.apply(&menu("shop", "1")).await;
    let link = Link::to(&cluster.client()).await;
    let mut runtime = runtime(&link);
    runtime.claim("menus", &Key::new("general", "lease"), true);
    let maps = runtime.cache::<ConfigMap>(Watch::all().named("menu"));
    runtime.reconcile(Loop::new("menus").of(&maps), Lost(log.clone()));
    let _running = Running::start(runtime).await;
    log.wait_for("pass shop/menu").await;
    let _listed = installation(&cluster, "one", &["shop"]).await;
    log.wait_for("lost shop/menu").await;
}

#[tokio::test]
async fn a_tenants_lease_takes_nothing_but_its_own_namespace() {
    let cluster = Cluster::start().await;
    for name in ["sextet-menus", "sextet-menus-all"] {
        let metadata = json!({"namespace": "shop", "name": name});
        let lease = json!({"apiVersion": "coordination.k8s.io/v1", "kind": "Lease", "metadata": metadata, "spec": {"holderIdentity": "me"}});
        cluster.apply(&lease).await;
    }
    cluster.apply(&menu("bank", "1")).await;
    let (log, _running, _link) = installation(&cluster, "general", &[]).await;
    log.wait_for("bank=1").await;
}
