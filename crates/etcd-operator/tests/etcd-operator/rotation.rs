//! The order in which the authority is replaced. That clients go on meanwhile is tested in `e2e`.

use kube_utils::pki::{Certificate, Identity, Subject};
use serde_json::json;
use testkit::secret_entry;

use crate::support::{DB, KIND, Shop, claim_template, condition, is_settled};

async fn certificates(shop: &Shop, secret: &str, file: &str) -> Vec<Certificate> {
    let secret = shop.get("Secret", &format!("shop/etcd-db-{secret}")).await.unwrap();
    Certificate::all_from_pem(secret_entry(&secret, file).unwrap().as_bytes()).unwrap()
}

async fn rests_at(shop: &Shop, reason: &str) {
    shop.wait_for(KIND, DB, |db| {
        condition(db, "CARotating")["reason"] == reason && is_settled(db)
    })
    .await;
}

#[tokio::test]
async fn the_authority_is_replaced_on_request_and_again_before_it_expires() {
    let shop = Shop::open().await;
    let _running = shop.run().await;
    shop.settle(&json!({"members": 3, "volumeClaimTemplate": claim_template()}))
        .await;
    let [old] = &certificates(&shop, "ca", "ca.crt").await[..] else {
        panic!("one authority")
    };

    shop.patch(KIND, DB, json!({"spec": {"caRotation": {"id": "a", "overlap": "1h"}}}))
        .await;
    rests_at(&shop, "Overlapping").await;
    let bundle = certificates(&shop, "client-cert", "ca.crt").await;
    let client = certificates(&shop, "client-cert", "client.crt").await;
    assert!(bundle[1..] == [old.clone()] && client[0].is_issued_by(&bundle[0]));
    let server = certificates(&shop, "server-cert", "tls.crt").await;
    assert!(server[0].is_issued_by(&bundle[0]) && server[1].is_issued_by(old));

    shop.later(61).await;
    rests_at(&shop, "Rotated").await;
    assert_eq!(certificates(&shop, "client-cert", "ca.crt").await, bundle[..1]);

    shop.later((9 * 365 + 30) * 24 * 60).await;
    rests_at(&shop, "Overlapping").await;
    assert_eq!(certificates(&shop, "client-cert", "ca.crt").await[1..], bundle[..1]);
}

#[tokio::test]
async fn a_bundle_that_someone_has_brought_reaches_clients_whole_and_is_not_replaced() {
    let shop = Shop::open().await;
    let [own, partner] =
        ["company", "partner"].map(|name| Identity::authority(&Subject::named(name), shop.clock.now()).unwrap());
    let files = json!({"ca.crt": own.certificate().pem() + &partner.certificate().pem(), "ca.key": own.key_pem()});
    let metadata = json!({"namespace": "shop", "name": "etcd-db-ca"});
    shop.apply(&json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": files}))
        .await;
    let _running = shop.run().await;
    shop.settle(&json!({})).await;
    shop.patch(KIND, DB, json!({"spec": {"caRotation": {"id": "a"}}})).await;
    shop.says("Stalled CANotRotated").await;
    shop.later((9 * 365 + 30) * 24 * 60).await;
    shop.wait_for_event("db", "Warning CAExpiring").await;
    for secret in ["ca", "client-cert"] {
        let bundle = certificates(&shop, secret, "ca.crt").await;
        assert!(bundle.iter().eq([own.certificate(), partner.certificate()]), "{secret}");
    }
}
