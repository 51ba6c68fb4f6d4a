use serde_json::json;
use testkit::{Chart, Signal};

use crate::support::{GRANT, Replica, Shop, allow_agents, grant, is_ready, part};

async fn install(shop: &Shop, chart: Chart) -> Replica {
    let account = chart.grant_access(shop).await;
    let mut args = chart.args().await;
    args.push(format!("--namespace={}", chart.namespace()));
    Replica::start(&account, &args.iter().map(String::as_str).collect::<Vec<_>>()).await
}

#[tokio::test]
async fn a_second_installation_says_so_once_and_waits_for_the_first_to_go() {
    let shop = Shop::open().await;
    let mut first = shop.replica(&[]).await;
    shop.serve("web", json!({})).await;
    let second = install(&shop, Chart::new("grant-issuer", "other")).await;
    let said = || {
        second
            .program
            .stderr()
            .matches("another installation serves all namespaces")
            .count()
    };
    testkit::until("the second to yield", async || said() > 0).await;
    shop.serve("api", json!({})).await;
    assert_eq!(second.link.writes(), ["create secrets other/grant-issuer-key"]);

    first.program.signal(Signal::TERM);
    first.program.wait().await;
    let claim = shop.get("Lease", "kube-system/sextet-grant-issuer-all").await.unwrap();
    assert_eq!(claim["spec"]["leaseDurationSeconds"], 15);
    let ran_out = json!({"spec": {"leaseDurationSeconds": 1}});
    shop.patch("Lease", "kube-system/sextet-grant-issuer-all", ran_out)
        .await;
    shop.apply(&grant("late", json!({}))).await;
    let token = shop.token_where("late", |_| true).await;
    assert_eq!(part(&token, 1)["iss"], "http://grant-issuer.other.svc:8080");
    assert_eq!(said(), 1);
}

#[tokio::test]
async fn one_with_a_list_needs_only_roles_and_has_its_namespaces_to_itself() {
    let shop = Shop::open().await;
    let general = shop.replica(&[]).await;
    let values = json!({"watchNamespaces": ["shop", "mall"]});
    let chart = Chart::new("grant-issuer", "team").with(&values);
    chart.assert_needs_only_roles().await;
    let listed = install(&shop, chart).await;
    for namespace in ["shop", "mall", "bank"] {
        allow_agents(&shop, namespace).await;
        let mut grant = grant("web", json!({"lease": "6s"}));
        grant["metadata"]["namespace"] = namespace.into();
        shop.apply(&grant).await;
        shop.wait_for(GRANT, &format!("{namespace}/web"), is_ready).await;
    }
    let writes_in = |replica: &Replica, text: &str| replica.link.writes().iter().any(|it| it.contains(text));
    assert!(!writes_in(&general, " shop/") && !writes_in(&general, " mall/") && !writes_in(&listed, " bank/"));
    let refused = listed.link.requests().into_iter().find(|it| it.code() == Some(403));
    assert!(refused.is_none(), "{refused:?}");

    drop(listed);
    shop.delete("Lease", "shop/sextet-grant-issuer").await;
    shop.token_where("web", |claims| claims["iss"] == crate::support::URL)
        .await;
    shop.wait_for("Pod", "shop/web-grant", |pod| {
        pod["spec"]["containers"][0]["args"][3] == crate::support::URL
    })
    .await;
}
