//! What the conditions say, and pausing.

use std::time::Duration;

use kube_utils::status::PAUSED_ANNOTATION;
use serde_json::{Value, json};
use testkit::{
    Kubelet,
    status::{assert_fails_wait, assert_passes_wait, condition, state},
};

use crate::support::{GRANT, Shop, grant};

impl Shop {
    async fn state(&self, name: &str, start: &str) -> Value {
        self.wait_for(GRANT, &format!("shop/{name}"), |grant| state(grant).starts_with(start))
            .await
    }
}

#[tokio::test]
async fn only_a_grant_that_serves_its_spec_passes_a_wait() {
    let shop = Shop::open().await;
    shop.drop_rules(GRANT).await;
    let _replica = shop.replica(&[]).await;
    let unpullable = grant("image", json!({"pod": {"image": Kubelet::UNPULLABLE}}));
    let invalid = grant("spec", json!({"isolation": "UNTRUSTED"}));
    let good = grant("web", json!({}));
    tokio::join!(
        assert_passes_wait(&shop, &good),
        assert_fails_wait(&shop, &unpullable, "cannot pull the image unpullable"),
        assert_fails_wait(&shop, &invalid, "InvalidSpec"),
    );
    shop.state("image", "Reconciling ImagePullBackOff").await;
    shop.state("spec", "Stalled InvalidSpec").await;
    shop.apply(&grant("long", json!({"pod": {"args": vec!["a"; 2_000]}})))
        .await;
    shop.state("long", "Stalled Undecodable: cannot decode: its spec is too large")
        .await;

    // The old Pod still serves, but not what the spec says.
    for (spec, expected) in [
        (json!({"lease": "1d"}), "Stalled InvalidSpec"),
        (json!({"fibers": {"max": 9}}), "Stalled UpdatePending"),
    ] {
        shop.apply(&grant("web", spec)).await;
        assert_eq!(shop.state("web", expected).await["status"]["ready"], true);
    }
    shop.delete("Pod", "shop/web-grant").await;
    shop.state("web", "Ready Serving").await;
}

#[tokio::test]
async fn a_grant_that_is_not_served_takes_back_its_children() {
    let shop = Shop::open().await;
    shop.drop_rules(GRANT).await;
    let _replica = shop.replica(&[]).await;
    shop.serve("web", json!({})).await;
    shop.patch(GRANT, "shop/web", json!({"spec": {"lease": "1d"}})).await;
    shop.state("web", "Stalled InvalidSpec").await;
    for kind in ["Pod", "Secret"] {
        shop.patch(kind, "shop/web-grant", json!({"metadata": {"ownerReferences": null}}))
            .await;
        shop.wait_for(kind, "shop/web-grant", |child| {
            child["metadata"]["ownerReferences"].is_array()
        })
        .await;
    }
}

#[tokio::test]
async fn a_paused_grant_gets_no_write_but_its_status_and_its_token_runs_out() {
    let shop = Shop::open().await;
    let replica = shop.replica(&[]).await;
    shop.serve("web", json!({"lease": "3s"})).await;
    let pause = |value: Value| json!({"metadata": {"annotations": {PAUSED_ANNOTATION: value}}});
    shop.patch(GRANT, "shop/web", pause("true".into())).await;
    let paused = shop.state("web", "Unknown Paused").await;
    assert_eq!(condition(&paused, "Paused")["status"], "True");
    let before = replica.link.writes().len();

    shop.wait_for(GRANT, "shop/web", |grant| grant["status"]["ready"] == false)
        .await;
    shop.delete("Pod", "shop/web-grant").await;
    shop.wait_for(GRANT, "shop/web", |grant| grant["status"]["placed"] == false)
        .await;
    assert!(replica.link.settle(Duration::from_millis(200)).await);
    let writes = replica.link.writes().split_off(before);
    assert!(writes.iter().all(|write| write.contains("/status")), "{writes:?}");

    shop.patch(GRANT, "shop/web", pause(Value::Null)).await;
    shop.ready("web").await;
}
