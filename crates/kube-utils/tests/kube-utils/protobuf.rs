//! What is read in protobuf must be what JSON would have said.

use k8s_openapi::api::core::v1::ConfigMap;
use kube_utils::{
    Write,
    protobuf::{METADATA, Message, Shape},
};
use serde_json::json;
use testkit::{Cluster, Link, until};

use crate::support::{Running, config_map, key, runtime, shop};

/// Without `immutable`, whose absence shows that the table was used.
const CONFIG_MAP: Message = &[(1, "metadata", METADATA), (2, "data", Shape::Strings)];

#[tokio::test]
async fn lists_events_replies_and_refusals_read_as_they_do_in_json() {
    let cluster = Cluster::start().await;
    let owner = json!({"apiVersion": "v1", "kind": "Pod", "name": "o", "uid": "u", "controller": true, "blockOwnerDeletion": false});
    let metadata = json!({"labels": {"empty": ""}, "annotations": {"a": "\u{e9}\n"}, "ownerReferences": [owner], "finalizers": ["example.test/stay"]});
    for name in ["a", "b", "c"] {
        let mut map = config_map(name, "1");
        json_patch::merge(&mut map, &json!({"metadata": metadata, "immutable": false}));
        cluster.apply(&map).await;
    }
    let link = Link::to(&cluster.client()).await;
    let mut runtime = runtime(&link);
    let maps = runtime.cache::<ConfigMap>(shop().in_pages_of(2).in_protobuf(CONFIG_MAP));
    let writer = runtime.writer("test");
    let _running = Running::leading(runtime).await;
    let is_current = async |name: &str| {
        let mut live: ConfigMap =
            serde_json::from_value(cluster.get("ConfigMap", &format!("shop/{name}")).await.unwrap()).unwrap();
        (live.metadata.managed_fields, live.immutable) = (None, None);
        maps.get(&key(name)).as_deref() == Some(&live)
    };
    assert!(is_current("a").await && is_current("c").await);

    cluster.delete("ConfigMap", "shop/b").await;
    until("the deletion time to show", async || is_current("b").await).await;

    let old = maps.get(&key("a")).unwrap();
    let new = writer
        .send(Write::patch(&*old, json!({"data": {"value": "2"}})))
        .await
        .unwrap();
    assert!(new.immutable.is_none() && is_current("a").await);
    let stale = writer.send(Write::patch(&*old, json!({"data": {"value": "3"}}))).await;
    assert!(
        stale
            .unwrap_err()
            .to_string()
            .starts_with("kube: 409 Operation cannot be fulfilled")
    );
    let mut namesake = new.clone();
    namesake.metadata.uid = Some("another".into());
    let patch = Write::patch(&namesake, json!({"data": {"value": "3"}})).any_version();
    assert!(writer.send(patch).await.unwrap_err().is_conflict());

    let lists = || link.requests().iter().filter(|it| it.is_full_list()).count();
    link.expire_watches();
    until("a new list", async || lists() == 4).await;
    assert_eq!(maps.problem(), None);
}
