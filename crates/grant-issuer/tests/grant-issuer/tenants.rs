//! What someone gains who may write only CapacityGrants, in their own namespace. A namespace keeps its
//! labels from one test to the next, so each test has its own.

use serde_json::{Value, json};
use testkit::{Api, Link, run, secret_entry};

use crate::support::{GRANT, Replica, Shop, allow_agents, command, grant, is_ready, part};

const APPARMOR: &str = "container.apparmor.security.beta.kubernetes.io/agent";
const NETWORKS: &str = "k8s.v1.cni.cncf.io/networks";
/// The defaults of the first release.
const ANYTHING_GOES: [&str; 5] = [
    "-namespaced-audience=false",
    "-allowed-namespaces=*",
    "-allowed-service-accounts=*",
    "-allowed-nodes=*",
    "-allowed-annotations=*",
];

struct Tenant {
    api: Api,
    namespace: &'static str,
}

impl Tenant {
    async fn of(shop: &Shop, namespace: &'static str) -> Self {
        let rules = ["fiberd.io capacitygrants get,create,patch,delete locally"];
        let account = shop.account_with(&format!("{namespace}/tenant"), &rules).await;
        Self {
            api: Api::from_kubeconfig(&account.kubeconfig).await,
            namespace,
        }
    }

    async fn asks(&self, name: &str, spec: Value) {
        let mut grant = grant(name, spec);
        grant["metadata"]["namespace"] = self.namespace.into();
        self.api.apply(&grant).await;
    }
}

async fn refusal(shop: &Shop, key: &str) -> String {
    let message = |grant: &Value| grant["status"]["message"].as_str().unwrap_or_default().to_owned();
    message(
        &shop
            .wait_for(GRANT, key, |grant| message(grant).starts_with("policy: "))
            .await,
    )
}

async fn token(shop: &Shop, key: &str) -> String {
    secret_entry(&shop.get("Secret", &format!("{key}-grant")).await.unwrap(), "grant.jwt").unwrap()
}

async fn refused(replica: &Replica) -> Option<u64> {
    replica.program.metric("grant_issuer_refused_grants").await
}

#[tokio::test]
async fn a_namespace_gets_agents_once_an_administrator_labels_or_names_it() {
    let shop = Shop::open().await;
    let replica = shop.replica(&[]).await;
    for namespace in ["lab", "named"] {
        Tenant::of(&shop, namespace).await.asks("web", json!({})).await;
        let message = refusal(&shop, &format!("{namespace}/web")).await;
        assert!(
            message.contains("pod-security.kubernetes.io/enforce=privileged"),
            "{message}"
        );
    }
    assert!(!replica.link.writes().iter().any(|write| write.ends_with("web-grant")));
    testkit::until("both to be counted", async || refused(&replica).await == Some(2)).await;

    allow_agents(&shop, "lab").await;
    shop.wait_for(GRANT, "lab/web", is_ready).await;
    drop(replica);
    let replica = shop.replica(&["-allowed-namespaces=lab,named"]).await;
    shop.wait_for(GRANT, "named/web", is_ready).await;
    assert_eq!(refused(&replica).await, Some(0));
}

#[tokio::test]
async fn another_account_a_node_and_a_way_out_each_need_the_policy() {
    let shop = Shop::open().await;
    let tenant = Tenant::of(&shop, "shop").await;
    let replica = shop.replica(&[]).await;
    let cases = [
        (
            "deployer",
            json!({"serviceAccountName": "deployer"}),
            "--allowed-service-accounts",
        ),
        ("pinned", json!({"nodeName": "control-plane"}), "--allowed-nodes"),
        (
            "unconfined",
            json!({"annotations": {APPARMOR: "unconfined"}}),
            "--allowed-annotations",
        ),
        (
            "bridged",
            json!({"annotations": {NETWORKS: "storage"}}),
            "--allowed-annotations",
        ),
    ];
    for (name, pod, remedy) in &cases {
        tenant.asks(name, json!({"pod": pod})).await;
        let message = refusal(&shop, &format!("shop/{name}")).await;
        assert!(message.contains(remedy), "{message}");
    }
    assert!(shop.list("Pod").await.is_empty());

    drop(replica);
    let annotations = format!("-allowed-annotations={APPARMOR},k8s.v1.cni.cncf.io/*");
    let _replica = shop
        .replica(&[
            "-allowed-service-accounts=deployer,fiberd-grant",
            "-allowed-nodes=control-*",
            &annotations,
        ])
        .await;
    for (name, ..) in cases {
        shop.wait_for("Pod", &format!("shop/{name}-grant"), |_| true).await;
    }
}

#[tokio::test]
async fn a_way_out_is_not_patched_onto_a_running_pod_either() {
    let shop = Shop::open().await;
    let tenant = Tenant::of(&shop, "shop").await;
    let _replica = shop.replica(&[]).await;
    shop.serve("web", json!({})).await;
    tenant
        .asks(
            "web",
            json!({"pod": {"annotations": {NETWORKS: "storage", "team": "web"}}}),
        )
        .await;
    refusal(&shop, "shop/web").await;
    let annotations = shop.pod("web").await.unwrap()["metadata"]["annotations"].take();
    assert_eq!(
        (&annotations["team"], &annotations[NETWORKS]),
        (&json!("web"), &Value::Null)
    );
}

#[tokio::test]
async fn a_token_opens_no_namesakes_agent() {
    let shop = Shop::open().await;
    let replica = shop.replica(&[]).await;
    allow_agents(&shop, "studio").await;
    Tenant::of(&shop, "studio").await.asks("web", json!({})).await;
    shop.wait_for(GRANT, "studio/web", is_ready).await;
    shop.serve("web", json!({})).await;

    assert_eq!(
        shop.pod("web").await.unwrap()["spec"]["containers"][0]["args"][12],
        "$(FIBERD_NODE_ID).shop"
    );
    assert!(replica.verify(&token(&shop, "shop/web").await, "web").await.is_some());
    assert!(replica.verify(&token(&shop, "studio/web").await, "web").await.is_none());
}

#[tokio::test]
async fn agents_from_before_the_defaults_run_on_and_say_what_a_new_pod_would_be_refused() {
    let shop = Shop::open().await;
    let tenant = Tenant::of(&shop, "legacy").await;
    let earlier = shop.replica(&ANYTHING_GOES).await;
    let pod = json!({"serviceAccountName": "deployer", "annotations": {APPARMOR: "unconfined"}});
    tenant.asks("web", json!({"lease": "4s", "pod": pod})).await;
    shop.wait_for(GRANT, "legacy/web", is_ready).await;
    shop.serve("web", json!({})).await;
    let uid = async |key: &str| shop.get("Pod", key).await.unwrap()["metadata"]["uid"].take();
    let before = [uid("legacy/web-grant").await, uid("shop/web-grant").await];
    drop(earlier);

    let (code, plan) = run(command(&Link::to(&shop.account.client).await).arg("plan")).await;
    for remedy in [
        "enforce=privileged",
        "--allowed-service-accounts",
        "--allowed-annotations",
    ] {
        assert!(code != 0 && plan.contains(remedy), "{plan}");
    }

    // Not even `Recreate` and a changed spec may end a Pod that would not come back.
    let _replica = shop.replica(&["-update-policy=Recreate"]).await;
    tenant
        .asks("web", json!({"lease": "4s", "fibers": {"max": 5}, "pod": pod}))
        .await;
    assert!(
        refusal(&shop, "legacy/web")
            .await
            .starts_with("policy: a new pod would be refused: ")
    );
    for _ in 0..2 {
        let last = token(&shop, "legacy/web").await;
        shop.wait_for("Secret", "legacy/web-grant", |secret| {
            secret_entry(secret, "grant.jwt").unwrap() != last
        })
        .await;
    }
    assert_eq!(part(&token(&shop, "legacy/web").await, 1)["aud"], "web-grant");
    assert_eq!(shop.get(GRANT, "legacy/web").await.unwrap()["status"]["ready"], true);
    assert_eq!(
        shop.get("Pod", "legacy/web-grant").await.unwrap()["metadata"]["annotations"][APPARMOR],
        "unconfined"
    );

    // The other is in good standing, but for the audience that the two share.
    shop.wait_for_event("web", "Warning SharedAudience").await;
    shop.delete("Secret", "shop/web-grant").await;
    shop.token_where("web", |claims| claims["aud"] == "web-grant").await;
    shop.ready("web").await;
    assert_eq!([uid("legacy/web-grant").await, uid("shop/web-grant").await], before);

    shop.delete("Pod", "shop/web-grant").await;
    shop.token_where("web", |claims| claims["aud"] == "web-grant.shop")
        .await;
    shop.delete("Pod", "legacy/web-grant").await;
    shop.wait_for(GRANT, "legacy/web", |grant| grant["status"]["ready"] == false)
        .await;
    shop.wait_gone("Pod", "legacy/web-grant").await;
}

#[tokio::test]
async fn a_key_that_replaces_a_lost_one_under_live_tokens_is_reported() {
    let shop = Shop::open().await;
    let first = shop.replica(&[]).await;
    shop.serve("web", json!({})).await;
    assert_eq!(
        first.program.metric("grant_issuer_tokens_orphaned_total").await,
        Some(0)
    );
    drop(first);
    shop.delete("Secret", crate::support::KEY_SECRET).await;

    let second = shop.replica(&[]).await;
    for object in ["web", "grant-issuer-key"] {
        shop.wait_for_event(object, "Warning SigningKeyLost").await;
    }
    assert_eq!(
        second.program.metric("grant_issuer_tokens_orphaned_total").await,
        Some(1)
    );
}
