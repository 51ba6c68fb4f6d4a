//! Running agents whose grant goes to another installation, or whose installation moves to another URL.

use grant_issuer::{Issuer, Keys};
use serde_json::{Value, json};
use testkit::{eventually, http_get, status::state};

use crate::support::{GRANT, Replica, Shop, URL, part};

const OTHER: [&str; 2] = ["-issuer=http://other.system.svc:8080", "-key-secret=other-key"];
const CHANGED: &str = "issuer changed: ";

impl Shop {
    async fn pod_uid(&self) -> Value {
        self.pod("web").await.unwrap()["metadata"]["uid"].take()
    }

    /// Waits until the agent, going by its own `-issuer`, takes the stored token with the keys of `replica`.
    async fn agent_verifies(&self, replica: &Replica) {
        eventually("a token that the agent verifies", async || {
            let url = self.pod("web").await?["spec"]["containers"][0]["args"][3].take();
            let keys = Keys::from_jwks(replica.jwks().await.as_bytes()).unwrap();
            let token = self.token("web").await?;
            Issuer::new(keys, url.as_str()?).verify(&token, "web-grant.shop").ok()
        })
        .await;
    }

    async fn has_lost_no_key(&self) -> bool {
        !json!(self.list("Event").await).to_string().contains("SigningKeyLost")
    }
}

#[tokio::test]
async fn an_agent_keeps_its_token_while_that_is_good_so_a_quick_way_back_restarts_nothing() {
    let shop = Shop::open().await;
    let first = shop.replica(&[]).await;
    let expiry = shop.serve("web", json!({})).await["status"]["expiresAt"].take();
    let before = (shop.pod("web").await, shop.token("web").await);
    drop(first);

    let second = shop.replica(&OTHER).await;
    let status = shop.message("web", "").await;
    assert_eq!(shop.token("web").await, before.1);
    assert_eq!((&status["ready"], &status["expiresAt"]), (&json!(true), &expiry));
    let said = state(&shop.get(GRANT, "shop/web").await.unwrap());
    assert!(
        said.starts_with("Reconciling IssuerChanged") && said.contains(URL) && said.contains(expiry.as_str().unwrap()),
        "{said}"
    );
    shop.wait_for_event("web", "Warning IssuerChanged").await;
    drop(second);

    let _first = shop.replica(&[]).await;
    shop.ready("web").await;
    assert_eq!((shop.pod("web").await, shop.token("web").await), before);
    assert!(shop.has_lost_no_key().await);
}

#[tokio::test]
async fn an_agent_is_replaced_when_its_token_runs_out_after_each_change_of_issuer() {
    let shop = Shop::open().await;
    let mut replica = shop.replica(&[]).await;
    shop.serve("web", json!({"lease": "4s"})).await;
    for flags in [&OTHER[..], &[], &OTHER[..1]] {
        let old = shop.pod_uid().await;
        drop(replica);
        replica = shop.replica(flags).await;
        shop.wait_for("Pod", "shop/web-grant", |pod| pod["metadata"]["uid"] != old)
            .await;
        shop.agent_verifies(&replica).await;
        shop.ready("web").await;
    }
    shop.wait_for_event(
        "web",
        "Normal PodReplaced: deleted pod web-grant, because it trusts another issuer",
    )
    .await;
    assert!(shop.has_lost_no_key().await);
}

#[tokio::test]
async fn an_agent_is_kept_and_renewed_at_a_former_url_that_still_leads_here() {
    let shop = Shop::open().await;
    let addr = format!("127.0.0.1:{}", testkit::free_port());
    let old = format!("http://{addr}");
    let first = shop.replica(&["-issuer", &old]).await;
    shop.serve("web", json!({"lease": "1h"})).await;
    let pod = shop.pod_uid().await;
    drop(first);

    let unaware = shop.replica(&[]).await;
    let status = shop.message("web", CHANGED).await;
    assert!(status["message"].as_str().unwrap().contains("--former-issuers"));
    drop(unaware);

    let replica = shop.replica(&["-addr", &addr, "-former-issuers", &old]).await;
    shop.message("web", "spec changed").await;
    let discovery = http_get(&format!("{old}/.well-known/openid-configuration")).await;
    let discovery = discovery.unwrap().json();
    assert_eq!(
        [&discovery["issuer"], &discovery["jwks_uri"]],
        [&json!(old), &json!(format!("{old}/openid/v1/jwks"))]
    );
    shop.delete("Secret", "shop/web-grant").await;
    shop.agent_verifies(&Replica { url: old, ..replica }).await;
    assert_eq!(shop.pod_uid().await, pod);
}

#[tokio::test]
async fn an_agent_that_no_other_could_replace_runs_out_and_says_so() {
    let shop = Shop::open().await;
    let first = shop.replica(&["-allowed-nodes=*"]).await;
    shop.serve("web", json!({"lease": "4s", "pod": {"nodeName": "a"}}))
        .await;
    let pod = shop.pod_uid().await;
    drop(first);

    let _second = shop.replica(&OTHER).await;
    shop.wait_for_event("web", "Warning IssuerChanged").await;
    shop.wait_for(GRANT, "shop/web", |grant| grant["status"]["ready"] == false)
        .await;
    assert_eq!(part(&shop.token("web").await.unwrap(), 1)["iss"], URL);
    assert_eq!(shop.pod_uid().await, pod);
}
