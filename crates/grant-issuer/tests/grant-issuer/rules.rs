use serde_json::json;

use crate::support::{Shop, grant};

#[tokio::test]
async fn bad_values_are_refused_and_stored_ones_are_spared() {
    let shop = Shop::open().await;
    let cases = [
        (json!({"lease": "1d"}), "such as 10m"),
        (json!({"lease": "1s"}), "at least 2s"),
        (json!({"wBudget": "1.5Gi"}), "whole bytes"),
        (json!({"deviceBudget": {"bytes": "1GB"}}), "whole bytes"),
        (json!({"fibers": {"max": 1_u64 << 32}}), "from 0 to 4294967295"),
        (json!({"isolation": null}), "set pod.runtime to gvisor"),
        (json!({"pod": {"image": ""}}), "name an image"),
        (
            json!({"pod": {"resources": {"limit": {"memory": "1Gi"}}}}),
            "only limits, requests and claims",
        ),
    ];
    let mut cases = cases.map(|(spec, text)| (grant("web", spec), text)).to_vec();
    cases.push((grant(&"n".repeat(58), json!({})), "at most 57"));
    let elsewhere = json!({"spec": {"sessionClass": "new", "pod": {"labels": {"a": "b"}}}});
    shop.assert_refuses_and_spares(&cases, &elsewhere).await;

    let resources = json!({"limits": {"cpu": 1}, "requests": {"memory": "1Gi"}, "claims": [{"name": "gpu"}]});
    let spec = json!({"lease": "1h30m", "wBudget": "32 Mi", "pod": {"resources": resources}});
    shop.apply(&grant("good", spec)).await;
}

#[tokio::test]
async fn a_mistyped_resource_that_was_stored_is_reported() {
    let shop = Shop::open().await;
    let _replica = shop.replica(&[]).await;
    shop.apply_unchecked(&grant(
        "web",
        json!({"pod": {"resources": {"limit": {"memory": "1Gi"}}}}),
    ))
    .await;
    let status = shop.message("web", "").await;
    assert!(
        status["message"].as_str().unwrap().contains("resources.limit"),
        "{status}"
    );
    assert!(shop.pod("web").await.is_none());
}
