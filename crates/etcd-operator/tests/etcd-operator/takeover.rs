//! What upstream has left is adopted, what only looks like it is not, and no member goes before its successor can come.

use etcd_operator::api;
use serde_json::{Value, json};
use testkit::{Cluster, Link, key_of, run, secret_entry};

use crate::{
    backups::{first_attempt, next_attempt, store_key, to_gcs},
    leftovers::leftovers,
    support::{BINARY, DB, KIND, Running, Shop, claim_template, condition, is_settled, resource},
};

fn left() -> Vec<Value> {
    leftovers("shop", "db", "v3.5.33", "@daily")
}

fn spec() -> Value {
    json!({"defragmentSchedule": "@daily", "deletionPolicy": "Delete"})
}

fn kind(object: &Value) -> &str {
    object["kind"].as_str().unwrap()
}

fn reference_to(db: &Value) -> Value {
    json!({"apiVersion": db["apiVersion"], "kind": KIND, "name": "db", "uid": db["metadata"]["uid"], "controller": true})
}

async fn lay_out(shop: &Shop, objects: &[Value]) -> Vec<Value> {
    let mut stored = Vec::new();
    for object in objects {
        stored.push(shop.apply(object).await);
    }
    stored
}

async fn current(shop: &Shop, object: &Value) -> Value {
    shop.get(kind(object), &key_of(object)).await.unwrap()
}

async fn assert_all_are_adopted(shop: &Shop, running: &Running, before: &[Value]) {
    let db = shop.wait_for(KIND, DB, is_settled).await;
    shop.full_pass(running).await;
    let events = shop.events("db").await;
    assert!(!events.iter().any(|it| it.starts_with("Warning")), "{events:#?}");
    for old in before {
        let new = current(shop, old).await;
        assert_eq!(
            [&new["metadata"]["uid"], &new["metadata"]["ownerReferences"][0]["uid"]],
            [&old["metadata"]["uid"], &db["metadata"]["uid"]],
            "{} {}",
            kind(old),
            key_of(old)
        );
    }
    let writes = running.link.writes().len();
    shop.full_pass(running).await;
    assert_eq!(running.link.writes()[writes..], [] as [&str; 0]);
}

#[tokio::test]
async fn what_upstream_has_left_is_adopted_under_the_charts_role() {
    let shop = Shop::on(Cluster::with_guarded_owner_references().await).await;
    let before = lay_out(&shop, &left()).await;
    shop.apply(&resource(&spec())).await;
    let running = shop.run().await;
    assert_all_are_adopted(&shop, &running, &before).await;
    for (secret, file) in [(&before[0], "ca.key"), (&before[2], "client.crt")] {
        assert_eq!(
            secret_entry(&current(&shop, secret).await, file),
            secret_entry(secret, file)
        );
    }
    let discovery = shop.get("Service", "shop/db-discovery").await.unwrap();
    assert_eq!(discovery["spec"]["publishNotReadyAddresses"], true);
}

#[tokio::test]
async fn it_is_adopted_too_once_someone_has_given_it_an_owner_or_the_label() {
    for field in ["ownerReferences", "labels"] {
        let shop = Shop::open().await;
        let db = shop.apply(&resource(&spec())).await;
        let given = json!({"ownerReferences": [reference_to(&db)], "labels": {api::NAME_LABEL: "db"}});
        let mut objects = left();
        for object in &mut objects {
            object["metadata"][field] = given[field].clone();
        }
        let before = lay_out(&shop, &objects).await;
        assert_all_are_adopted(&shop, &shop.run().await, &before).await;
    }
}

#[tokio::test]
async fn its_cron_job_goes_if_the_spec_has_no_schedule() {
    let shop = Shop::open().await;
    lay_out(&shop, &left()).await;
    shop.apply(&resource(&json!({}))).await;
    let _running = shop.run().await;
    shop.wait_gone("CronJob", "shop/etcd-db-defragment").await;
}

#[tokio::test]
async fn a_refused_write_only_puts_off_the_adoption() {
    let shop = Shop::open().await;
    let before = lay_out(&shop, &left()).await;
    let running = shop.run().await;
    running.link.intercept(|request| match &*request.resource {
        "serviceaccounts" if request.is_write() => testkit::Fault::Refuse(403),
        _ => testkit::Fault::None,
    });
    shop.settle(&spec()).await;
    shop.degraded("ChildRefused").await;
    running.link.intercept(|_| testkit::Fault::None);
    shop.touch().await;
    shop.says("Ready").await;
    for old in &before {
        assert!(current(&shop, old).await["metadata"]["ownerReferences"].is_array());
    }
}

async fn assert_left_alone(objects: &[Value], strangers: &[&str]) {
    let shop = Shop::open().await;
    let before = lay_out(&shop, objects).await;
    let running = shop.run().await;
    shop.settle(&spec()).await;
    shop.full_pass(&running).await;
    shop.degraded("NameConflict").await;
    for old in before.iter().filter(|old| strangers.contains(&kind(old))) {
        assert_eq!(current(&shop, old).await, *old);
    }
}

#[tokio::test]
async fn nothing_is_adopted_where_upstream_has_never_been() {
    let mut objects = left();
    objects.retain(|object| kind(object) != "Secret");
    assert_left_alone(&objects, &["ServiceAccount", "Role", "RoleBinding", "CronJob"]).await;
}

#[tokio::test]
async fn a_namesake_among_upstreams_objects_stays_someone_elses() {
    let other = json!({"apiVersion": "v1", "kind": "ConfigMap", "name": "other", "uid": "other"});
    let all = ["ServiceAccount", "Role", "RoleBinding"];
    for (changed, change, strangers) in [
        (
            "Role",
            json!({"rules": [{"apiGroups": [""], "resources": ["secrets"], "verbs": ["get"]}]}),
            &all[..],
        ),
        (
            "RoleBinding",
            json!({"subjects": [{"kind": "User", "name": "someone"}]}),
            &all[..],
        ),
        (
            "ServiceAccount",
            json!({"metadata": {"ownerReferences": [other]}}),
            &all[..],
        ),
        (
            "CronJob",
            json!({"spec": {"jobTemplate": {"metadata": null}}}),
            &["CronJob"],
        ),
    ] {
        let mut objects = left();
        let object = objects.iter_mut().find(|object| kind(object) == changed);
        json_patch::merge(object.unwrap(), &change);
        assert_left_alone(&objects, strangers).await;
    }
}

#[tokio::test]
async fn an_authority_that_someone_has_brought_stays_theirs_whatever_its_name() {
    let shop = Shop::open().await;
    let names = etcd_operator::Names::new("shop", "db", "cluster.local");
    let brought = etcd_operator::certificates::issue_authority(&names, shop.clock.now()).unwrap();
    let mut objects = left();
    objects[0]["stringData"] = json!({"ca.crt": brought.certificate().pem(), "ca.key": brought.key_pem()});
    let before = lay_out(&shop, &objects[..3]).await;
    let _running = shop.run().await;
    shop.settle(&spec()).await;
    for secret in &before {
        assert_eq!(current(&shop, secret).await["metadata"]["ownerReferences"], Value::Null);
    }
}

#[tokio::test]
async fn a_strangers_secret_with_a_certificates_name_is_neither_written_nor_mounted() {
    let shop = Shop::open().await;
    let mut strangers = leftovers("shop", "other", "v3.5.33", "@daily")[1..3].to_vec();
    strangers[0]["metadata"]["name"] = "etcd-db-server-cert".into();
    strangers[1]["metadata"]["name"] = "etcd-db-client-cert".into();
    strangers[1]["stringData"] = json!({"password": "theirs"});
    let before = lay_out(&shop, &strangers).await;
    let running = shop.run().await;
    shop.apply(&resource(&spec())).await;
    shop.wait_for_event("db", "Warning NameConflict: Secret etcd-db-server-cert exists")
        .await;
    shop.full_pass(&running).await;
    assert_eq!(current(&shop, &before[0]).await, before[0]);
    assert_eq!(shop.get("Pod", "shop/db-1").await, None);

    shop.delete("Secret", "shop/etcd-db-server-cert").await;
    shop.wait_for(KIND, DB, is_settled).await;
    shop.full_pass(&running).await;
    shop.degraded("NameConflict").await;
    assert_eq!(current(&shop, &before[1]).await, before[1]);
    assert_eq!(shop.get("CronJob", "shop/etcd-db-defragment").await, None);

    // One that holds nothing is there to be filled.
    shop.patch("Secret", "shop/etcd-db-client-cert", json!({"data": null}))
        .await;
    shop.touch().await;
    shop.says("Ready").await;
}

async fn plan(shop: &Shop) -> (i32, String) {
    let link = Link::to(&shop.account.client).await;
    run(link.command(BINARY, "system").args(["plan", "--dev"])).await
}

#[tokio::test]
async fn no_member_is_replaced_while_its_successor_would_have_no_name() {
    let shop = Shop::open().await;
    let running = shop.run().await;
    store_key(&shop, &shop.gcs.key.to_string()).await;
    first_attempt(&shop, &to_gcs("", 0)).await;
    shop.wait_for(KIND, DB, is_settled).await;
    drop(running);
    let strangers = json!({
        "metadata": {"ownerReferences": null, "labels": {api::NAME_LABEL: null}},
        "spec": {"publishNotReadyAddresses": null},
    });
    shop.patch("Service", "shop/db-discovery", strangers).await;
    let edit = json!({"spec": {"emptyDir": null, "volumeClaimTemplate": claim_template()}});
    shop.patch(KIND, DB, edit).await;

    let running = shop.run().await;
    let held = "no member is replaced until the Service db-discovery is in place";
    let db = shop.says("Stalled NameConflict").await;
    assert_eq!(condition(&db, "Progressing")["message"], held);
    assert_eq!(next_attempt(&shop).await["succeeded"], true);
    let writes = running.link.writes();
    assert!(!writes.iter().any(|write| write.contains(" pods ")), "{writes:?}");

    shop.delete("Service", "shop/db-discovery").await;
    shop.touch().await;
    shop.wait_for_event("db", "Normal CreatedTemporaryMember").await;
}

#[tokio::test]
async fn plan_fails_if_a_successor_would_lack_something() {
    let shop = Shop::open().await;
    lay_out(&shop, &left()).await;
    let owner = reference_to(&shop.apply(&resource(&spec())).await);
    let labels = json!({api::NAME_LABEL: "db", api::VERSION_LABEL: "v3.5.33"});
    let metadata = json!({"namespace": "shop", "name": "db-1", "labels": labels, "ownerReferences": [owner]});
    let pod = json!({"serviceAccountName": "db-etcd", "containers": [{"name": "etcd", "image": "etcd"}]});
    shop.apply(&json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": pod}))
        .await;
    let (code, text) = plan(&shop).await;
    assert!(code == 2 && !text.contains("NameConflict"), "{text}");

    shop.patch("Service", "shop/db-discovery", json!({"metadata": {"labels": null}}))
        .await;
    let (code, text) = plan(&shop).await;
    assert!(
        code == 1 && text.contains("until the Service db-discovery is"),
        "{text}"
    );

    shop.patch("Secret", "shop/etcd-db-server-cert", json!({"immutable": true}))
        .await;
    let (code, text) = plan(&shop).await;
    assert!(
        code == 1 && text.contains("until a usable server certificate is"),
        "{text}"
    );
}
