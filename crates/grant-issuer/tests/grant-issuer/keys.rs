//! The key Secret, the two documents, and rotation.

use std::{collections::BTreeSet, time::Duration};

use grant_issuer::{Controller, Issuer, Keys, Options, PrivateKey, api::ROTATE_ANNOTATION, load_or_create_keys};
use kube_utils::{CancellationToken, Clock, Key};
use serde_json::{Value, json};
use testkit::{Fault, Link, Task, checks::TestClock, eventually, free_port, http, python, run, secret_entry, until};

use crate::support::{KEY_SECRET, Replica, Shop, URL, command, entry, grant, part};

/// The public test key of RFC 7515, appendix A.3.
const EC_KEY: &str = r#"{"kty":"EC","kid":"mine","crv":"P-256","alg":"ES256","x":"f83OJ3D2xF1Bg8vub9tLe1gHMzV76e8Tus9uPHvRVEU","y":"x_FEzRu9m36HLN_tue659LNpXW6pCyStikYjKIWI5a0","d":"jpsQnnGQmL-YBIffH1136cspYG6-0iY7X1fCE9-E9LI"}"#;

fn key_secret(entries: &Value) -> Value {
    json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"namespace": "system", "name": "grant-issuer-key"}, "stringData": entries})
}

fn rotate() -> Value {
    json!({"metadata": {"annotations": {ROTATE_ANNOTATION: "now"}}})
}

#[tokio::test]
async fn another_library_verifies_live_tokens_through_discovery() {
    let shop = Shop::open().await;
    let addr = format!("127.0.0.1:{}", free_port());
    let url = format!("http://{addr}");
    let _replica = shop.replica(&["-addr", &addr, "-issuer", &url]).await;
    shop.serve("web", json!({})).await;
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/grant-issuer/verify.py");

    for algorithm in ["EdDSA", "ES256"] {
        let token = eventually(algorithm, async || {
            shop.token("web")
                .await
                .filter(|token| part(token, 0)["alg"] == algorithm)
        })
        .await;
        let (code, claims) = run(python().args([script, &url, "web-grant.shop", &token])).await;
        assert_eq!(
            (code, claims.parse::<Value>().ok()),
            (0, Some(part(&token, 1))),
            "{claims}"
        );
        let (code, error) = run(python().args([script, &url, "web-grant.lab", &token])).await;
        assert!(code != 0 && error.contains("InvalidAudienceError"), "{error}");
        shop.patch("Secret", KEY_SECRET, entry("key.json", EC_KEY)).await;
    }
}

#[tokio::test]
async fn the_documents_answer_get_and_head_at_the_root() {
    let shop = Shop::open().await;
    let replica = shop.replica(&["-issuer", "https://issuer.example/path/"]).await;
    let ask = async |method, path| http(method, &format!("{}{path}", replica.url), "").await.unwrap();
    for path in ["/.well-known/openid-configuration", "/openid/v1/jwks"] {
        let [get, head, post] = [ask("GET", path).await, ask("HEAD", path).await, ask("POST", path).await];
        assert_eq!([get.code, head.code, post.code], [200, 200, 405]);
        assert_eq!(
            (get.headers["content-type"].to_str().unwrap(), head.text.as_str()),
            ("application/json", "")
        );
    }
    assert_eq!(
        ask("GET", "/openid/v1/jwks").await.headers["cache-control"],
        "public, max-age=60"
    );
    assert_eq!(
        [
            ask("GET", "/path/openid/v1/jwks").await.code,
            ask("GET", "/metrics").await.code
        ],
        [404, 404]
    );
}

#[tokio::test]
async fn replicas_that_race_for_the_first_key_agree() {
    let shop = Shop::open().await;
    let link = Link::to(&shop.account.client).await;
    link.intercept(|request| {
        if request.is_write() {
            Fault::Delay(Duration::from_millis(500))
        } else {
            Fault::None
        }
    });
    let load = async || {
        load_or_create_keys(link.client(), "system", "grant-issuer-key")
            .await
            .unwrap()
    };
    let (first, second) = tokio::join!(load(), load());
    assert_eq!(first, second);
    assert!(link.requests().iter().any(|request| request.code() == Some(409)));

    let secret = shop.get("Secret", KEY_SECRET).await.unwrap();
    assert_eq!(
        (&secret["type"], secret["data"].as_object().unwrap().len()),
        (&json!("Opaque"), 1)
    );
    assert!(secret["metadata"]["labels"].is_null() && secret["metadata"]["ownerReferences"].is_null());
}

#[tokio::test]
async fn an_unusable_key_is_fatal_and_never_overwritten() {
    let shop = Shop::open().await;
    shop.apply(&grant("web", json!({}))).await;
    let link = Link::to(&shop.account.client).await;
    let public = json!(PrivateKey::generate().unwrap().public()).to_string();
    for (entries, message) in [
        (json!({"other": ""}), "secret system/grant-issuer-key has no key.json"),
        (
            json!({"key.json": "{"}),
            "secret system/grant-issuer-key key.json: not valid",
        ),
        (
            json!({"key.json": public}),
            "secret system/grant-issuer-key key.json: the JWK has no d",
        ),
    ] {
        shop.apply(&key_secret(&entries)).await;
        let (code, log) = run(&mut command(&link)).await;
        assert!(code == 1 && log.contains(message), "{log}");
    }
    link.intercept(|_| Fault::Refuse(500));
    assert_eq!(run(&mut command(&link)).await.0, 1);
    assert_eq!(link.writes(), [""; 0]);
}

#[tokio::test]
async fn a_key_secret_that_breaks_or_vanishes_changes_nothing() {
    let shop = Shop::open().await;
    let replica = shop.replica(&["-key-rotation=24h", "-log-level=trace"]).await;
    shop.serve("web", json!({"lease": "4s"})).await;
    let jwks = replica.jwks().await;
    let key = secret_entry(&shop.get("Secret", KEY_SECRET).await.unwrap(), "key.json").unwrap();

    shop.patch("Secret", KEY_SECRET, entry("key.json", &json!(key).to_string()))
        .await;
    shop.patch("Secret", KEY_SECRET, rotate()).await;
    shop.wait_for_event("grant-issuer-key", "Warning InvalidKey").await;
    shop.delete("Secret", KEY_SECRET).await;
    until("an error in the log", async || {
        replica
            .program
            .stderr()
            .lines()
            .any(|line| line.contains(r#""ERROR""#) && line.contains("is gone"))
    })
    .await;

    shop.serve("later", json!({})).await;
    let token = shop.renewal("web").await;
    assert!(replica.verify(&token, "web").await.is_some());
    assert_eq!(
        (replica.jwks().await, shop.get("Secret", KEY_SECRET).await),
        (jwks, None)
    );

    let everything = json!([
        replica.program.stderr(),
        replica.program.debug_state().await,
        shop.list("Event").await,
        shop.list("CapacityGrant").await
    ])
    .to_string();
    for secret in [
        key.parse::<Value>().unwrap()["d"].as_str().unwrap(),
        token.rsplit('.').next().unwrap(),
    ] {
        assert!(!everything.contains(secret));
    }
}

#[tokio::test]
async fn a_period_starts_a_rotation_that_every_replica_publishes() {
    let shop = Shop::open().await;
    let flags = ["-leader-elect", "-key-rotation=3s"];
    let replicas = [shop.replica(&flags).await, shop.replica(&flags).await];
    for replica in &replicas {
        until("the next key", async || replica.kids().await.len() == 2).await;
    }
    assert_eq!(replicas[0].jwks().await, replicas[1].jwks().await);
    shop.serve("web", json!({})).await;
    assert_eq!(
        part(&shop.token("web").await.unwrap(), 0)["kid"],
        replicas[0].kids().await[0]
    );
}

const LOAD: usize = 25;

async fn apply_load(shop: &Shop) {
    for number in 0..LOAD {
        shop.apply(&grant(&format!("load-{number}"), json!({"lease": "4s"})))
            .await;
    }
    until("every token", async || shop.list("Secret").await.len() > LOAD).await;
}

/// Checks every stored token against each JWKS, and returns the ids of the keys that signed them.
async fn verify_all(shop: &Shop, documents: impl AsyncFn() -> Vec<String>) -> BTreeSet<String> {
    let secrets = shop.list("Secret").await;
    let mut kids = BTreeSet::new();
    for jwks in documents().await {
        let agent = Issuer::new(Keys::from_jwks(jwks.as_bytes()).unwrap(), URL);
        for (secret, token) in secrets
            .iter()
            .filter_map(|secret| Some((secret, secret_entry(secret, "grant.jwt")?)))
        {
            kids.insert(
                agent
                    .verify(
                        &token,
                        &format!("{}.shop", secret["metadata"]["name"].as_str().unwrap()),
                    )
                    .unwrap()
                    .kid()
                    .to_owned(),
            );
        }
    }
    kids
}

#[tokio::test]
async fn a_rotation_under_load_never_strands_a_token() {
    let shop = Shop::open().await;
    let clock = TestClock::default();
    // The leader runs here, so that its clock can skip the waits. The binary stands by.
    let holder = json!({"holderIdentity": "the test", "leaseDurationSeconds": 3_600});
    shop.apply(&json!({"apiVersion": "coordination.k8s.io/v1", "kind": "Lease", "metadata": {"namespace": "system", "name": "grant-issuer"}, "spec": holder})).await;
    let standby = shop.replica(&["-leader-elect"]).await;
    let issuer = Issuer::new(
        load_or_create_keys(shop.client(), "system", "grant-issuer-key")
            .await
            .unwrap(),
        URL,
    );
    let mut options = Options::default();
    let time = clock.clone();
    (options.clock, options.key_secret) = (
        Clock::from_fn(move || time.now()),
        Some(Key::new("system", "grant-issuer-key")),
    );
    let leader = Controller::new(shop.account.client.clone(), issuer.clone(), options);
    let _leader = Task::spawn(async move { leader.run(CancellationToken::new()).await });
    apply_load(&shop).await;

    let signers = async || verify_all(&shop, async || vec![issuer.jwks_document(), standby.jwks().await]).await;
    let skip = async |seconds| {
        clock.advance(Duration::from_secs(seconds));
        shop.patch(
            "Secret",
            KEY_SECRET,
            json!({"metadata": {"labels": {"woken": seconds.to_string()}}}),
        )
        .await;
    };
    let old = signers().await;
    shop.patch("Secret", KEY_SECRET, rotate()).await;
    until("the next key", async || {
        signers().await == old && standby.kids().await.len() == 2
    })
    .await;
    skip(121).await;
    until("every token to move over", async || signers().await.is_disjoint(&old)).await;
    assert_eq!(standby.kids().await.len(), 2);
    skip(130).await;
    until("the old key to go", async || {
        signers().await.len() == standby.kids().await.len()
    })
    .await;
    let events = shop.list("Event").await;
    assert!(
        !json!(events).to_string().contains("not signed by a published key"),
        "a token was stranded between two samples"
    );
    assert_eq!(standby.link.writes(), ["create secrets system/grant-issuer-key"]);
}

#[tokio::test]
#[ignore = "takes five minutes"]
async fn a_rotation_in_real_time_survives_a_failover() {
    let shop = Shop::open().await;
    let mut replicas = vec![shop.replica(&["-leader-elect"]).await];
    apply_load(&shop).await;
    replicas.push(shop.replica(&["-leader-elect"]).await);
    let old = replicas[0].kids().await.remove(0);
    shop.patch("Secret", KEY_SECRET, rotate()).await;

    let is_done = async |replicas: &[Replica], done: &dyn Fn(&[String]) -> bool| {
        verify_all(&shop, async || {
            futures::future::join_all(replicas.iter().map(Replica::jwks)).await
        })
        .await;
        done(&replicas[0].kids().await).then_some(())
    };
    let patience = Duration::from_mins(3);
    testkit::eventually_within(patience, "the promotion", async || {
        is_done(&replicas, &|kids| kids[0] != old).await
    })
    .await;
    replicas.remove(0);
    testkit::eventually_within(patience, "the old key to go", async || {
        is_done(&replicas, &|kids| !kids.contains(&old)).await
    })
    .await;
}
