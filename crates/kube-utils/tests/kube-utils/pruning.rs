//! Writes under a definition that lacks some of our fields.

use kube::CustomResource;
use kube_utils::{Key, Watch, Write, crd};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use testkit::{Cluster, Link};

use crate::support::{Running, install_published, runtime};

#[derive(CustomResource, Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "shop.example.com",
    version = "v1",
    kind = "Menu",
    namespaced,
    status = "MenuSpec"
)]
#[serde(default)]
struct MenuSpec {
    dishes: Vec<Dish>,
    copies: u8,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
struct Dish {
    name: String,
    price: u8,
}

/// Another project's, without `copies` and `price`.
fn older_definition() -> Value {
    let mut definition = json!(crd::of::<Menu>());
    let dish = json!({"type": "object", "properties": {"name": {"type": "string"}}});
    let part = json!({"type": "object", "properties": {"dishes": {"type": "array", "items": dish}}});
    definition["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"] =
        json!({"spec": part, "status": part});
    definition
}

#[tokio::test]
async fn a_write_is_skipped_if_all_that_it_changes_would_be_dropped() {
    let cluster = Cluster::private().await;
    install_published(&cluster, older_definition()).await;
    let metadata = json!({"namespace": "shop", "name": "lunch"});
    cluster
        .apply(&json!({"apiVersion": "shop.example.com/v1", "kind": "Menu", "metadata": metadata, "spec": {}}))
        .await;
    let link = Link::to(&cluster.client()).await;
    let mut runtime = runtime(&link);
    let menus = runtime.cache::<Menu>(Watch::all());
    let writer = runtime.writer("test");
    let _running = Running::leading(runtime).await;
    let menu = || menus.get(&Key::new("shop", "lunch")).unwrap();

    for name in ["soup", "soup", "soup", "stew", "stew"] {
        let wanted = json!({"dishes": [{"name": name, "price": 4}], "copies": 9});
        writer.send(Write::status(&*menu(), &wanted)).await.unwrap();
        writer
            .send(Write::patch(&*menu(), json!({"spec": wanted})).lenient())
            .await
            .unwrap();
    }
    assert_eq!(
        link.writes(),
        ["patch menus/status shop/lunch", "patch menus shop/lunch"].repeat(2)
    );
    assert_eq!(menu().spec.dishes[0].name, "stew");
    // A field that must not be lost is still refused aloud.
    assert!(
        writer
            .send(Write::patch(&*menu(), json!({"spec": {"copies": 9}})))
            .await
            .is_err()
    );
}
