use serde_json::json;
use testkit::{Chart, Cluster, Process, Scratch};

use crate::support::{BINARY, NO_GITHUB, chart};

#[tokio::test]
async fn generated_files_are_current() {
    chart().assert_generated_files_are_current(BINARY).await;
}

#[tokio::test]
async fn keeps_the_conventions() {
    Chart::new("proxy-operator", "system")
        .assert_conventions(&Cluster::start().await)
        .await;
}

#[tokio::test]
async fn its_values_become_flags() {
    let args = chart()
        .with(&json!({"trustedNamespaces": ["edge", "ops"]}))
        .args()
        .await;
    let own = [
        "--cross-namespace=grant",
        "--trusted-namespaces=edge,ops",
        "--enable-gateway-api=true",
        "--workers=4",
        "--github-api-url=http://127.0.0.1:1",
        "--disable-webhook",
    ];
    assert_eq!(args[args.len() - own.len()..], own);

    let default = format!("--github-api-url={}", proxy_operator::api::DEFAULT_GITHUB_API_URL);
    assert!(Chart::new("proxy-operator", "system").args().await.contains(&default));
}

#[tokio::test]
async fn it_installs_without_cert_manager_or_a_webhook() {
    let cluster = Cluster::private().await;
    let scratch = Scratch::new();
    cluster.ensure_namespace("system").await;
    let mut helm = chart().helm(&["install"]);
    helm.env("KUBECONFIG", cluster.control_plane().kubeconfig())
        .env("KUBECACHEDIR", scratch.join("cache"));
    let notes = Process::output(&mut helm).await;
    assert!(notes.contains("It needs cert-manager"), "{notes}");
    for crd in cluster.list("CustomResourceDefinition").await {
        assert_eq!(crd["spec"]["conversion"], json!({"strategy": "None"}));
    }

    // The controller stays up, and says what it waits for.
    let probe = format!("127.0.0.1:{}", testkit::free_port());
    let mut command = std::process::Command::new(BINARY);
    command.env("KUBECONFIG", cluster.control_plane().kubeconfig()).args([
        "--dev",
        "--disable-webhook",
        "--github-api-url",
        NO_GITHUB,
        "--probe-addr",
        &probe,
    ]);
    let program = testkit::Program::spawn(&mut command);
    let url = format!("{}/readyz", program.admin_url());
    let says_so = |reply: testkit::Reply| reply.code == 503 && reply.text.contains("install cert-manager");
    testkit::until("cert-manager to be missed", async || {
        testkit::http_get(&url).await.is_some_and(says_so)
    })
    .await;
    assert_eq!(
        testkit::http_get(&format!("http://{probe}/readiness"))
            .await
            .unwrap()
            .code,
        503
    );
}

#[tokio::test]
async fn a_certificate_of_the_users_own_comes_with_its_authority() {
    let injected = json!({"cert-manager.io/inject-ca-from": "system/ours"});
    let webhook = json!({"enabled": true, "secretName": "ours"});
    let own = chart().with(&json!({"webhook": webhook}));
    let (code, output) = testkit::run(&mut own.helm(&["template"])).await;
    assert!(code == 1 && output.contains("needs webhook.caBundle"), "{output}");

    let own = own.with(&json!({"webhook": {"annotations": injected}}));
    assert!(own.args().await.contains(&"--cert=/run/identity/tls.crt".to_owned()));
    let mut crds = own.render().await;
    crds.retain(|it| it["kind"] == "CustomResourceDefinition");
    assert_eq!(crds.len(), 5);
    for crd in crds {
        assert_eq!(
            crd["metadata"]["annotations"]["cert-manager.io/inject-ca-from"],
            "system/ours"
        );
        assert!(crd["spec"]["conversion"]["webhook"]["clientConfig"]["caBundle"].is_null());
    }
}
