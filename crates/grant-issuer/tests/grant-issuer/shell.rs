//! What the programs have in common, as this one shows it.

use std::process::Command;

use serde_json::{Value, json};
use testkit::{Link, Process, Scratch, documents, free_port, run, secret_entry, tool};

use crate::support::{BINARY, GRANT, Replica, Shop, chart, command, grant};

#[tokio::test]
async fn it_takes_the_kubeconfigs_and_proxies_that_kubectl_takes() {
    let (shop, scratch) = (Shop::open().await, Scratch::new());
    let mut file = documents(&std::fs::read_to_string(&shop.account.kubeconfig).unwrap()).remove(0);
    let context = file["current-context"].take();
    file["current-context"] = "missing".into();
    let plan = |file: &Value| {
        let mut command = Command::new(BINARY);
        let files = format!("/missing:{}", scratch.write("kubeconfig", file.to_string()).display());
        command
            .env_clear()
            .env("KUBECONFIG", files)
            .env("HTTPS_PROXY", "127.0.0.1:1");
        command.args(["plan", "--namespace=system", "--context", context.as_str().unwrap()]);
        command
    };
    let (code, output) = run(&mut plan(&file)).await;
    assert_eq!(code, 2, "{output}");
    let (_, output) = run(plan(&file).env("NO_PROXY", "a,,b")).await;
    assert!(output.contains("cannot parse NO_PROXY"), "{output}");

    let pem = scratch.write("v1.pem", version_1_identity());
    file["users"][0]["user"] = json!({"client-certificate": pem, "client-key": pem});
    let (code, output) = run(&mut plan(&file)).await;
    assert!(code == 1 && output.contains("X.509 version 1"), "{output}");
}

/// A certificate that says it has version 1, and its key.
fn version_1_identity() -> String {
    use base64::{Engine, prelude::BASE64_STANDARD};
    use kube_utils::pki::{Identity, Subject};

    let identity = Identity::authority(&Subject::named("old"), jiff::Timestamp::now()).unwrap();
    let mut der = identity.certificate().der().to_vec();
    let version = der.windows(5).position(|it| it == [0xa0, 3, 2, 1, 2]).unwrap();
    der[version + 4] = 0;
    let body = BASE64_STANDARD.encode(der);
    format!(
        "-----BEGIN CERTIFICATE-----\n{body}\n-----END CERTIFICATE-----\n{}",
        identity.key_pem()
    )
}

#[tokio::test]
async fn a_plan_shows_what_manifests_would_cause() {
    let (shop, scratch) = (Shop::open().await, Scratch::new());
    let _replica = shop.replica(&[]).await;
    shop.serve("web", json!({"lease": "1h"})).await;
    let link = Link::to(&shop.account.client).await;
    let plan = async |manifests: &[Value]| {
        let text = manifests
            .iter()
            .map(Value::to_string)
            .collect::<Vec<_>>()
            .join("\n---\n");
        let file = scratch.write("change.yaml", text);
        run(command(&link)
            .args(["plan", "--default-namespace=shop", "-f"])
            .arg(file))
        .await
    };
    let (code, output) = plan(&[grant("web", json!({"lease": "1h"}))]).await;
    assert_eq!(code, 0, "{output}");

    let mut new = grant("new", json!({}));
    new["metadata"]["namespace"].take();
    // The lease is no longer there, so it is the default again.
    let (code, output) = plan(&[grant("web", json!({})), new]).await;
    let has = |text| output.contains(text);
    assert!(
        code == 2 && has("create Pod shop/new-grant") && has("patch Secret shop/web-grant"),
        "{output}"
    );

    let (code, output) = plan(&[grant("web", json!({"pod": {"imagee": "x"}}))]).await;
    assert!(
        code == 1 && output.contains("unknown field spec.pod.imagee"),
        "{output}"
    );
    let mut misspelt = grant("web", json!({}));
    misspelt["kind"] = "capacitygrant".into();
    assert!(plan(&[misspelt]).await.1.contains("misspells the kind"));
    assert!(plan(&[grant("No Name", json!({}))]).await.1.contains("would refuse"));
    assert!(link.requests().iter().all(|request| !request.is_write()));
    assert!(shop.get(GRANT, "shop/new").await.is_none());
}

#[tokio::test]
async fn metrics_over_tls_are_for_those_whom_rbac_allows() {
    let (shop, scratch, port) = (Shop::open().await, Scratch::new(), free_port());
    let chart = chart().with(&json!({"metrics": {"secure": true}}));
    let account = chart.grant_access(&shop).await;
    let mut args = chart.args().await;
    args.push(format!("--secure-metrics-addr=127.0.0.1:{port}"));
    let _replica = Replica::start(&account, &args.iter().map(String::as_str).collect::<Vec<_>>()).await;
    let secret = shop.get("Secret", "system/grant-issuer-metrics-tls").await.unwrap();
    let authority = scratch.write("ca.crt", secret_entry(&secret, "ca.crt").unwrap());

    let kubectl = |words: &str| {
        let mut kubectl = Command::new(tool("kubectl"));
        kubectl
            .env("KUBECONFIG", shop.control_plane().kubeconfig())
            .args(words.split(' '));
        kubectl
    };
    let scrape = async |token: &str| {
        let name = "grant-issuer-metrics.system.svc";
        let mut scraper = kubectl(&format!(
            "get --raw=/metrics --server=https://127.0.0.1:{port} --tls-server-name={name}"
        ));
        scraper
            .env("KUBECONFIG", scratch.write("empty", ""))
            .args(["--token", token.trim()]);
        run(scraper.arg("--certificate-authority").arg(&authority)).await.1
    };
    let token = Process::output(&mut kubectl("create token grant-issuer --namespace=system")).await;
    assert!(scrape("made-up").await.contains("logged in"));
    assert!(scrape(&token).await.contains("non-resource URL /metrics"));
    Process::output(&mut kubectl(
        "create clusterrole scrape --verb=get --non-resource-url=/metrics",
    ))
    .await;
    Process::output(&mut kubectl(
        "create clusterrolebinding scrape --clusterrole=scrape --serviceaccount=system:grant-issuer",
    ))
    .await;
    testkit::until("the metrics", async || scrape(&token).await.contains("sextet_leader")).await;
}
