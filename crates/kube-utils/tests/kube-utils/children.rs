//! Children and statuses, through a toy controller.

use std::time::Duration;

use k8s_openapi::api::core::v1::{ConfigMap, Service};
use kube::{
    CustomResource,
    api::{Patch, PatchParams},
    core::Expression,
};
use kube_utils::{
    Cache, Failure, Key, Loop, Next, ObjectReconciler, Pass, Runtime, Standalone, Write,
    children::{Adoption, Child},
    crd, meta,
    status::{PAUSED_ANNOTATION, Summary},
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use testkit::{
    Cluster, Fault, Link, Task, Watches,
    status::{condition, state},
    until,
};

use crate::support::{Log, Running, config_map, key, runtime, shop};

const KIND: &str = "Shelf";
const FINALIZER: &str = "example.test/dust";
const CALM: Duration = Duration::from_millis(300);

#[derive(Clone, Debug, CustomResource, Deserialize, JsonSchema, Serialize)]
#[kube(group = "example.test", version = "v1", kind = "Shelf", plural = "shelves")]
#[kube(namespaced, status = "Summary")]
struct ShelfSpec {
    books: Vec<String>,
    /// The schema takes any text.
    #[schemars(with = "Option<String>")]
    mark: Option<char>,
}

struct Shelves {
    maps: Cache<ConfigMap>,
    log: Log,
}

impl ObjectReconciler for Shelves {
    type Object = Shelf;

    async fn reconcile(&self, pass: &mut Pass<Shelf>) -> Result<Next, Failure> {
        if meta::label(&**pass.object(), "dusty").is_some() {
            pass.add_finalizer(FINALIZER).await?;
        }
        let shelf = pass.object();
        let book = |name: &String| {
            let map = ConfigMap {
                data: Some([("value".into(), "read".into())].into()),
                ..ConfigMap::default()
            };
            Child::new(&map)
                .named(name)
                .label("shelf", meta::name(&**shelf))
                .adopting(Adoption::Labelled("shelf"))
        };
        let books: Vec<Child> = shelf.spec.books.iter().map(book).collect();
        pass.keep_only(&self.maps, &books).await?;
        Ok(Next::OnChange)
    }

    async fn finalize(&self, pass: &mut Pass<Shelf>) -> Result<Next, Failure> {
        self.log.push("finalized");
        pass.leave_status();
        pass.remove_finalizer(FINALIZER);
        Ok(Next::OnChange)
    }
}

fn install(runtime: &mut Runtime, log: &Log) {
    let shelves = runtime.cache(shop());
    let maps = runtime.cache(shop().labelled(Expression::Exists("shelf".into())));
    let wakes = Loop::new("shelves").of(&shelves).owns(&maps);
    runtime.reconcile(
        wakes,
        runtime.passes(&shelves, "test").by(Shelves { maps, log: log.clone() }),
    );
}

fn shelf(name: &str, books: &[&str]) -> Value {
    let metadata = json!({"namespace": "shop", "name": name});
    json!({"apiVersion": "example.test/v1", "kind": KIND, "metadata": metadata, "spec": {"books": books}})
}

fn definition() -> Value {
    json!(crd::with_default_status(crd::with_status(crd::of::<Shelf>())))
}

async fn start(cluster: &Cluster, definition: Value) -> (Link, Running, Log) {
    crate::support::install_published(cluster, definition).await;
    let link = Link::to(&cluster.client()).await;
    let log = Log::default();
    let mut runtime = runtime(&link);
    install(&mut runtime, &log);
    (link, Running::leading(runtime).await, log)
}

async fn wait_for_state(cluster: &Cluster, name: &str, start: &str) -> Value {
    cluster
        .wait_for(KIND, &format!("shop/{name}"), |it| state(it).starts_with(start))
        .await
}

#[tokio::test]
async fn children_are_made_adopted_and_pruned_and_one_in_trouble_holds_up_no_other() {
    let cluster = Cluster::start().await;
    let (link, _running, _) = start(&cluster, definition()).await;
    cluster.apply(&config_map("taken", "theirs")).await;
    let mut orphan = config_map("orphan", "old");
    orphan["metadata"]["labels"] = json!({"shelf": "a"});
    cluster.apply(&orphan).await;

    cluster.apply(&shelf("a", &["taken", "orphan", "new"])).await;
    wait_for_state(
        &cluster,
        "a",
        "Stalled NameConflict: ConfigMap taken exists and is not owned by this Shelf",
    )
    .await;
    for name in ["shop/orphan", "shop/new"] {
        let map = cluster.get("ConfigMap", name).await.unwrap();
        assert_eq!(
            (&map["data"]["value"], &map["metadata"]["ownerReferences"][0]["name"]),
            (&json!("read"), &json!("a"))
        );
    }
    assert!(link.writes().iter().all(|write| !write.contains("taken")));

    // No watch shows this.
    cluster.delete("ConfigMap", "shop/taken").await;
    wait_for_state(&cluster, "a", "Ready").await;

    cluster.apply(&shelf("a", &["Not A Name", "new"])).await;
    wait_for_state(&cluster, "a", "Stalled ChildRefused: create ConfigMap Not A Name").await;
    assert_eq!(cluster.get("ConfigMap", "shop/orphan").await, None);
    cluster
        .patch("ConfigMap", "shop/new", json!({"data": {"value": "torn"}}))
        .await;
    cluster
        .wait_for("ConfigMap", "shop/new", |map| map["data"]["value"] == "read")
        .await;
    let refused = link
        .requests()
        .into_iter()
        .filter(|request| request.code() == Some(422));
    assert_eq!(refused.count(), 1, "an invalid child is not sent in every pass");
}

#[tokio::test]
async fn a_child_is_neither_made_nor_deleted_for_an_owner_that_only_the_cache_still_has() {
    let cluster = Cluster::start().await;
    let (link, _running, _) = start(&cluster, definition()).await;
    cluster.apply(&shelf("a", &["one", "two"])).await;
    wait_for_state(&cluster, "a", "Ready").await;
    assert!(link.settle(CALM).await);
    let settled = link.requests().len();

    link.watches(Watches::Lagging("shelves".into(), Duration::from_secs(1)));
    cluster.apply(&shelf("a", &["one"])).await;
    cluster.delete(KIND, "shop/a").await;
    cluster.delete("ConfigMap", "shop/one").await;
    assert!(link.settle(Duration::from_millis(2_200)).await);
    let later = link.requests().split_off(settled);
    assert!(later.iter().any(|request| request.to_string() == "get shelves shop/a"));
    assert!(later.iter().all(|request| !request.is_write()), "{:?}", link.writes());
}

#[tokio::test]
async fn what_admission_makes_of_a_child_is_accepted_and_a_later_edit_is_not() {
    let cluster = Cluster::start().await;
    cluster.install_crds([definition()]).await;
    let owner: Shelf = serde_json::from_value(cluster.apply(&shelf("a", &[])).await).unwrap();
    let link = Link::to(&cluster.client()).await;
    let mut runtime = runtime(&link);
    let shelves: Cache<Shelf> = runtime.cache(shop());
    let services: Cache<Service> = runtime.cache(shop());
    let children = runtime.children(&shelves, "test");
    let _running = Running::leading(runtime).await;

    // The API server stores an empty affinity as its default, much as a webhook would change a field.
    let service = json!({"spec": {"sessionAffinity": "", "ports": [{"port": 80}]}});
    let child = Child::new(&serde_json::from_value::<Service>(service).unwrap()).named("web");
    let keep = async || children.keep(&owner, &services, &child).await.unwrap().object;
    for _ in 0..3 {
        keep().await;
    }
    assert_eq!(link.writes(), ["create services shop/web"]);

    let is_edited = |service: &Service| json!(service)["spec"]["sessionAffinity"] == "ClientIP";
    cluster
        .patch("Service", "shop/web", json!({"spec": {"sessionAffinity": "ClientIP"}}))
        .await;
    until("the edit to be seen", async || {
        is_edited(&services.get(&key("web")).unwrap())
    })
    .await;
    assert!(!is_edited(&*keep().await));
    keep().await;
    assert_eq!(link.writes().len(), 2);

    let fixed = child.clone().named("fixed").immutable(&["/spec/sessionAffinity"]);
    for _ in 0..3 {
        children.keep(&owner, &services, &fixed).await.unwrap();
    }
    assert_eq!(link.writes()[2..], ["create services shop/fixed"]);
}

#[tokio::test]
async fn a_duel_slows_down_and_names_the_other_manager() {
    let cluster = Cluster::start().await;
    let (link, _running, _) = start(&cluster, definition()).await;
    cluster.apply(&shelf("a", &["atlas"])).await;
    cluster.wait_for("ConfigMap", "shop/atlas", |_| true).await;
    let maps = cluster.collection("ConfigMap", Some("shop")).await;
    let rival = Task::spawn(async move {
        let params = PatchParams::apply("gitops").force();
        loop {
            maps.patch("atlas", &params, &Patch::Apply(config_map("atlas", "unread")))
                .await
                .unwrap();
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    });

    let shelf = wait_for_state(&cluster, "a", "Reconciling Contested").await;
    let message = r#"ConfigMap atlas is changed back again and again by the field manager "gitops""#;
    assert!(state(&shelf).contains(message), "{}", state(&shelf));
    assert!(link.settle_writes(CALM).await);

    drop(rival);
    wait_for_state(&cluster, "a", "Ready").await;
    cluster
        .wait_for("ConfigMap", "shop/atlas", |map| map["data"]["value"] == "read")
        .await;
}

#[tokio::test]
async fn a_paused_object_says_so_is_left_alone_and_can_still_be_deleted() {
    let cluster = Cluster::start().await;
    let (link, _running, log) = start(&cluster, definition()).await;
    let mut dusty = shelf("a", &["one"]);
    dusty["metadata"]["labels"] = json!({"dusty": "yes"});
    cluster.apply(&dusty).await;
    wait_for_state(&cluster, "a", "Ready").await;
    let pause = |value: Value| json!({"metadata": {"annotations": {PAUSED_ANNOTATION: value}}});

    cluster.patch(KIND, "shop/a", pause("true".into())).await;
    cluster.patch(KIND, "shop/a", json!({"spec": {"books": ["two"]}})).await;
    let paused = wait_for_state(&cluster, "a", "Unknown Paused").await;
    assert_eq!(
        (
            &condition(&paused, "Paused")["status"],
            &paused["status"]["observedGeneration"]
        ),
        (&json!("True"), &json!(1))
    );
    assert!(link.settle(CALM).await && cluster.get("ConfigMap", "shop/two").await.is_none());

    cluster.patch(KIND, "shop/a", pause(Value::Null)).await;
    assert!(condition(&wait_for_state(&cluster, "a", "Ready").await, "Paused").is_null());
    assert!(cluster.get("ConfigMap", "shop/two").await.is_some());

    cluster.patch(KIND, "shop/a", pause("true".into())).await;
    cluster.delete(KIND, "shop/a").await;
    cluster.wait_gone(KIND, "shop/a").await;
    log.wait_for("finalized").await;
}

#[tokio::test]
async fn an_object_that_does_not_decode_or_meets_an_error_says_so() {
    let cluster = Cluster::start().await;
    let (link, _running, _) = start(&cluster, definition()).await;
    let mut odd = shelf("odd", &[]);
    odd["spec"]["mark"] = "too long".into();
    assert_eq!(cluster.apply(&odd).await["status"], json!({"observedGeneration": -1}));
    wait_for_state(&cluster, "odd", "Stalled Undecodable: cannot decode: spec.mark").await;
    cluster.apply(&shelf("odd", &[])).await;
    wait_for_state(&cluster, "odd", "Ready").await;

    link.intercept(|request| {
        if request.verb == "create" {
            Fault::Refuse(403)
        } else {
            Fault::None
        }
    });
    cluster.apply(&shelf("odd", &["one"])).await;
    wait_for_state(
        &cluster,
        "odd",
        "Reconciling ChildRefused: create ConfigMap one: kube: 403",
    )
    .await;
    link.intercept(|_| Fault::None);
    wait_for_state(&cluster, "odd", "Ready").await;
}

#[tokio::test]
async fn a_status_that_the_definition_drops_is_not_written() {
    let cluster = Cluster::private().await;
    let mut foreign = definition();
    foreign["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["status"] = json!({"type": "object"});
    let (link, running, _) = start(&cluster, foreign).await;
    for book in ["one", "two", "three"] {
        cluster.apply(&shelf("a", &[book])).await;
        cluster.wait_for("ConfigMap", &format!("shop/{book}"), |_| true).await;
        assert!(link.settle(CALM).await);
    }
    assert_eq!(link.writes().iter().filter(|write| write.contains("status")).count(), 0);

    let plan = async || {
        let mut runtime = Runtime::dry_run(link.client()).unwrap();
        install(&mut runtime, &Log::default());
        json!(runtime.plan().await.unwrap())["writes"].as_array().unwrap().len()
    };
    until("a plan without that status", async || plan().await == 0).await;
    drop(running);
    cluster.install_crds([definition()]).await;
    until("a plan with it, under our own definition", async || plan().await == 1).await;
}

#[tokio::test]
async fn a_field_that_the_server_does_not_know_is_refused_unless_the_write_is_lenient() {
    let cluster = Cluster::start().await;
    cluster.ensure_namespace("shop").await;
    let link = Link::to(&cluster.client()).await;
    let runtime = runtime(&link);
    let writer = runtime.writer("test");
    let _running = Running::leading(runtime).await;
    let mut mistyped = config_map("a", "1");
    mistyped["imutable"] = true.into();
    let refusal = writer.send(Write::<ConfigMap>::create(&mistyped)).await.unwrap_err();
    assert!(
        refusal.is_invalid() && refusal.to_string().contains("imutable"),
        "{refusal}"
    );
    let stored = writer
        .send(Write::<ConfigMap>::create(&mistyped).lenient())
        .await
        .unwrap();
    assert!(
        writer
            .send(Write::patch(&stored, json!({"imutable": true})))
            .await
            .unwrap_err()
            .is_invalid()
    );
}

#[tokio::test]
async fn a_kind_that_cannot_be_listed_holds_up_only_the_controller_that_needs_it() {
    let cluster = Cluster::start().await;
    cluster.install_crds([definition()]).await;
    cluster.apply(&shelf("a", &["one"])).await;
    let link = Link::to(&cluster.client()).await;
    link.intercept(|request| {
        if request.resource == "services" {
            Fault::Refuse(403)
        } else {
            Fault::None
        }
    });
    let log = Log::default();
    let mut runtime = runtime(&link);
    runtime.elect(kube_utils::Election::new("shop", "both"));
    runtime.controller(|runtime| install(runtime, &log));
    runtime.controller(|runtime| {
        runtime.cache::<Service>(shop());
        let log = log.clone();
        let pass = move |_: &Key| {
            log.push("services");
            Ok(Next::OnChange)
        };
        runtime.reconcile(
            Loop::new("services").starting_with(key("any")),
            crate::support::Pass(pass),
        );
    });
    let running = Running::start(runtime).await;

    wait_for_state(&cluster, "a", "Ready").await;
    assert_eq!(log.count("services"), 0);
    assert!(running.get("/readyz").await.text.contains("services"));
    link.intercept(|_| Fault::None);
    log.wait_for("services").await;
}

#[tokio::test]
async fn single_passes_share_a_runtime_and_see_the_cluster_as_it_is() {
    let cluster = Cluster::start().await;
    cluster.install_crds([definition()]).await;
    let log = Log::default();
    let installs = log.clone();
    let standalone = Standalone::new(cluster.client(), move |runtime, _| {
        installs.push("installed");
        install(runtime, &installs);
        Ok(())
    });
    cluster.apply(&shelf("other", &["unasked"])).await;
    for book in ["one", "two"] {
        cluster.apply(&shelf("a", &[book])).await;
        let mut passes = standalone.single_passes(None).await.unwrap();
        assert_eq!(passes.reconcile("shelves", &key("a")).await, Ok(Next::OnChange));
        assert!(cluster.get("ConfigMap", &format!("shop/{book}")).await.is_some());
    }
    assert_eq!(cluster.get("ConfigMap", "shop/unasked").await, None);
    assert_eq!(standalone.run_once().await.unwrap(), []);
    assert!(cluster.get("ConfigMap", "shop/unasked").await.is_some());
    assert_eq!(log.count("installed"), 1);
}

/// Keeps one book, and does not look for it first.
struct Hasty(Cache<ConfigMap>);

impl ObjectReconciler for Hasty {
    type Object = Shelf;

    async fn reconcile(&self, pass: &mut Pass<Shelf>) -> Result<Next, Failure> {
        let shelf = pass.object();
        let name = &shelf.spec.books[0];
        let found = pass.children().find(shelf, &self.0, &key(name)).await?;
        let book = Child::new(&ConfigMap::default()).named(name).label("shelf", "any");
        pass.children().keep_found(shelf, found, &book).await?;
        Ok(Next::OnChange)
    }
}

#[tokio::test]
async fn a_new_owner_creates_without_a_read_and_reads_once_that_has_failed() {
    let cluster = Cluster::start().await;
    crate::support::install_published(&cluster, definition()).await;
    cluster.apply(&config_map("taken", "theirs")).await;
    let link = Link::to(&cluster.client()).await;
    let mut runtime = runtime(&link);
    let shelves = runtime.cache(shop());
    let maps = runtime.cache(shop().labelled(Expression::Exists("shelf".into())));
    runtime.reconcile(
        Loop::new("shelves").of(&shelves),
        runtime.passes(&shelves, "test").by(Hasty(maps)),
    );
    let _running = Running::leading(runtime).await;

    cluster.apply(&shelf("a", &["free"])).await;
    cluster.apply(&shelf("b", &["taken"])).await;
    wait_for_state(&cluster, "a", "Ready").await;
    wait_for_state(&cluster, "b", "Stalled NameConflict").await;
    let verbs = |key: &str| -> Vec<_> {
        link.requests()
            .iter()
            .filter(|it| it.key == key)
            .map(|it| it.verb)
            .collect()
    };
    assert_eq!(verbs("shop/free"), ["create"]);
    let taken = verbs("shop/taken");
    assert!(
        taken[0] == "create" && taken[1..].iter().all(|verb| *verb == "get"),
        "{taken:?}"
    );
}
