//! Swapping only the image of an upstream installation.

use std::time::Duration;

use grant_issuer::{CapacityGrant, Issuer, PrivateKey, build_pod, load_or_create_keys};
use kube_utils::owner;
use serde_json::{Value, json};
use testkit::{Link, eventually, until};

use crate::support::{GRANT, KEY_SECRET, Replica, Shop, URL, entry, grant, part};

const UPSTREAM_RBAC: [&str; 4] = [
    "fiberd.io capacitygrants get,list",
    "fiberd.io capacitygrants/status patch",
    "core pods get,create,delete",
    "core secrets get,create,patch",
];

/// Lays out the grant `web` as upstream leaves it, and returns its Pod and its token.
async fn lay_out(shop: &Shop, with_tenant: bool) -> (Value, String) {
    let issuer = Issuer::new(
        load_or_create_keys(shop.client(), "system", "grant-issuer-key")
            .await
            .unwrap(),
        URL,
    );
    let resource: CapacityGrant = serde_json::from_value(shop.apply(&grant("web", json!({}))).await).unwrap();
    let mut terms = issuer.terms(&resource).unwrap();
    terms.grant.audience = resource.pod_name();
    terms.grant.tenant.retain(|_| with_tenant);
    let token = issuer.mint(&terms.grant, terms.lease, jiff::Timestamp::now()).unwrap();
    let metadata = json!({"namespace": "shop", "name": "web-grant", "labels": {"fiberd.io/grant": "web"}, "ownerReferences": [owner::reference(&resource)]});
    shop.apply(&json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": {"grant.jwt": token.as_str()}})).await;
    let mut pod = json!(build_pod(&resource, URL, terms.lease).unwrap());
    pod["spec"]["containers"][0]["args"][12] = "$(FIBERD_NODE_ID)".into();
    shop.apply(&pod).await;
    let pod = shop
        .wait_for("Pod", "shop/web-grant", |pod| pod["status"]["phase"] == "Running")
        .await;
    let status = json!({
        "grantUID": terms.grant.grant_uid, "podName": "web-grant", "placed": true, "node": pod["spec"]["nodeName"], "ready": true,
        "endpoint": format!("{}:8484", pod["status"]["podIP"].as_str().unwrap()), "issuedAt": token.issued_at(), "expiresAt": token.expires_at(),
    });
    shop.patch_status(GRANT, "shop/web", status).await;
    (pod, token.as_str().to_owned())
}

#[tokio::test]
async fn under_our_rbac_the_only_writes_are_the_stamp_and_the_conditions() {
    let shop = Shop::open().await;
    let (pod, token) = lay_out(&shop, true).await;
    let replica = shop.replica(&[]).await;
    let stamped = shop
        .wait_for("Pod", "shop/web-grant", |pod| {
            pod["metadata"]["annotations"]["issuer.fiberd.io/spec-hash"].is_string()
        })
        .await;
    replica.link.settle(Duration::from_secs(1)).await;
    assert_eq!(
        replica.link.writes(),
        ["patch pods shop/web-grant", "patch capacitygrants/status shop/web"]
    );
    assert_eq!(
        (&stamped["metadata"]["uid"], shop.token("web").await),
        (&pod["metadata"]["uid"], Some(token))
    );
}

#[tokio::test]
async fn tokens_from_before_tenants_are_kept_and_the_flag_can_be_added_late() {
    let shop = Shop::open().await;
    let (pod, token) = lay_out(&shop, false).await;
    let forgetful = shop.replica(&[]).await;
    shop.message("web", "spec changed").await;
    drop(forgetful);
    let _replica = shop.replica(&["-tenant-claim=false"]).await;
    shop.ready("web").await;
    assert_eq!(
        (
            &shop.pod("web").await.unwrap()["metadata"]["uid"],
            shop.token("web").await
        ),
        (&pod["metadata"]["uid"], Some(token))
    );
}

#[tokio::test]
async fn where_namespaces_are_hidden_running_agents_go_on_and_no_new_one_starts() {
    let shop = Shop::open().await;
    lay_out(&shop, true).await;
    let _replica = Replica::start(
        &shop.account_with("system/upstream", &UPSTREAM_RBAC).await,
        &["-poll", "200ms"],
    )
    .await;
    shop.apply(&grant("new", json!({}))).await;
    shop.message("new", r#"policy: namespace "shop" needs to be in --allowed-namespaces"#)
        .await;
    assert_eq!(
        shop.message("web", "policy: a new pod would be refused").await["ready"],
        true
    );
    assert_eq!((shop.pod("new").await, shop.token("new").await), (None, None));
}

#[tokio::test]
async fn under_upstreams_rbac_and_flags_it_polls() {
    let shop = Shop::open().await;
    let (pod, token) = lay_out(&shop, true).await;
    let link = Link::to(&shop.account_with("system/upstream", &UPSTREAM_RBAC).await.client).await;
    let replica = Replica::start_on(link, &["-poll", "200ms", "-allowed-namespaces", "shop"]).await;
    until("several polls", async || {
        replica
            .link
            .requests()
            .iter()
            .filter(|request| request.to_string() == "get pods shop/web-grant")
            .count()
            > 4
    })
    .await;
    assert_eq!(
        replica.link.writes(),
        ["patch pods shop/web-grant", "patch capacitygrants/status shop/web"],
        "one forbidden attempt, and the conditions"
    );
    assert_eq!(
        (shop.pod("web").await, shop.token("web").await),
        (Some(pod.clone()), Some(token))
    );

    shop.serve("new", json!({"lease": "2s"})).await;
    shop.renewal("new").await;
    shop.patch_status("Pod", "shop/web-grant", json!({"phase": "Failed"}))
        .await;
    shop.wait_for("Pod", "shop/web-grant", |new| {
        new["metadata"]["uid"] != pod["metadata"]["uid"]
    })
    .await;

    let key = PrivateKey::generate().unwrap();
    shop.patch("Secret", KEY_SECRET, entry("key.json", &key.to_jwk())).await;
    eventually("the new key's token", async || {
        shop.token("web")
            .await
            .filter(|token| part(token, 0)["kid"] == key.public().kid())
    })
    .await;
    assert_eq!(replica.kids().await, [key.public().kid()]);

    let log = replica.program.stderr();
    let count = |text| log.matches(text).count();
    assert_eq!(
        [
            count("cannot patch pods"),
            count("cannot write events"),
            count("going without a cache"),
            count(r#""ERROR""#)
        ],
        [1, 1, 4, 0],
        "{log}"
    );
}
