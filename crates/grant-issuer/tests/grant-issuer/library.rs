use std::time::Duration;

use grant_issuer::{Controller, Issuer, Options, PrivateKey, api};
use kube::{Resource, api::ListParams};
use kube_utils::{CancellationToken, Clock, Key};
use serde_json::json;
use testkit::{Fault, Link, Process, checks::TestClock, free_port, http_get};

use crate::support::{Shop, URL, grant, part};

#[tokio::test]
async fn single_passes_follow_the_callers_clock() {
    let shop = Shop::open().await;
    shop.drop_rules("CapacityGrant").await;
    let clock = TestClock::default();
    shop.apply(&grant("web", json!({}))).await;
    shop.apply(&grant("bad", json!({"isolation": "UNTRUSTED"}))).await;
    let link = Link::to(&shop.account.client).await;
    let mut options = Options::default();
    let time = clock.clone();
    options.clock = Clock::from_fn(move || time.now());
    let issuer = Issuer::new(PrivateKey::generate().unwrap(), URL);
    let controller = Controller::new(link.client(), issuer.clone(), options);

    let mut tokens = Vec::new();
    for minutes in [0, 4, 2] {
        clock.advance(Duration::from_mins(minutes));
        let failed = controller.run_once().await.unwrap();
        assert_eq!(
            failed.iter().map(|(key, _)| key).collect::<Vec<_>>(),
            [&Key::new("shop", "bad")]
        );
        tokens.push(
            issuer
                .verify(&shop.token("web").await.unwrap(), "web-grant.shop")
                .unwrap(),
        );
    }
    assert!(tokens[0] == tokens[1] && tokens[1].expires_at() < tokens[2].expires_at());
    shop.wait_for_event("bad", "Warning InvalidSpec").await;

    link.intercept(|_| Fault::Refuse(500));
    assert!(controller.run_once().await.is_err());
    let stop = CancellationToken::new();
    let idle = Link::to(&shop.account.client).await;
    stop.cancel();
    Controller::new(idle.client(), issuer, Options::default())
        .run(stop)
        .await
        .unwrap();
    assert!(idle.requests().is_empty());

    let list: api::CapacityGrantList = kube::Api::all(shop.client())
        .list(&ListParams::default())
        .await
        .unwrap();
    assert_eq!(list.items.len(), 2);
}

#[test]
fn the_constants_name_the_resource() {
    use grant_issuer::CapacityGrant as It;
    assert_eq!(
        [
            It::group(&()),
            It::version(&()),
            It::api_version(&()),
            It::kind(&()),
            It::plural(&())
        ],
        [api::GROUP, api::VERSION, api::API_VERSION, api::KIND, api::PLURAL]
    );
}

#[tokio::test]
async fn the_linking_example_serves_grants() {
    let shop = Shop::open().await;
    let addr = format!("127.0.0.1:{}", free_port());
    let mut example = testkit::example("link-grant-issuer");
    let _example = Process::spawn(
        example
            .args(["system", &addr])
            .env("KUBECONFIG", &shop.account.kubeconfig),
    );
    shop.serve("web", json!({})).await;
    let kid = part(&shop.token("web").await.unwrap(), 0)["kid"].take();
    assert_eq!(
        http_get(&format!("http://{addr}/openid/v1/jwks")).await.unwrap().json()["keys"][0]["kid"],
        kid
    );
    assert_eq!(
        http_get(&format!("http://{addr}/")).await.unwrap().text,
        "my platform\n"
    );
}
