//! proxy-operator's chart and image, with etcd-operator and a real etcd. Stand-ins replace Heimdallr's
//! programs, except in one test.
#![cfg(test)]

mod install;
mod switch;

use std::{env, fs, path::Path, process::Command, time::Duration};

use base64::{Engine, prelude::BASE64_STANDARD};
use e2e::{Release, etcd::Site, example_file, proxy};
use kube_utils::{
    axum::{self, Json, Router},
    pki::{Certificate, Identity, Subject},
};
use serde_json::{Value, json};
use testkit::{
    Chart, Process, Task, documents, eventually, eventually_within, key_of, secret_entry,
    switch::assert_nothing_dangles, tool, until,
};

const SYSTEM: &str = "e2e-proxy-operator";
/// That of etcd-operator's own tests, whose release Helm holds to own the kept definition.
const ETCD_SYSTEM: &str = "e2e-etcd-operator";
const EDGE: &str = "e2e-proxy-edge";
const GATE: &str = "e2e-proxy-edge/gate";
/// The last whose probe is a command, which is simpler to stand in for than gRPC.
const HEIMDALLR: &str = "v0.15.0";

/// What a datastore gets unasked.
const ETCD: &str = "v3.6.17";

/// `heimdallr` is the folder with the real programs, if they are to be used.
async fn open(heimdallr: Option<&Path>) -> Site {
    let site = Site::open(EDGE, &[SYSTEM, ETCD_SYSTEM], &[ETCD]).await;
    let stand_in = |name| format!("{}=/usr/local/bin/{name}", env!("CARGO_BIN_EXE_stand-in-heimdallr"));
    let program = |name| match heimdallr {
        Some(folder) => format!("{}=/usr/local/bin/{name}", folder.join(name).display()),
        None => stand_in(name),
    };
    for (image, command) in [
        ("proxy", "heimdallr-proxy"),
        ("rpcserver", "heim-rpcserver"),
        ("dashboard", "heim-dashboard"),
    ] {
        let mut args = vec![
            format!("ghcr.io/f110/heimdallr/{image}:{HEIMDALLR}"),
            String::new(),
            program(command),
        ];
        args.extend((image == "rpcserver").then(|| stand_in("grpc_health_probe")));
        site.load_new_image(&args.iter().map(String::as_str).collect::<Vec<_>>())
            .await;
    }
    site
}

async fn install_etcd_operator(site: &Site) -> Release<'_> {
    site.install(&Chart::new("etcd-operator", ETCD_SYSTEM).with(&json!({"replicas": 1})))
        .await
}

fn chart() -> Chart {
    Chart::new("proxy-operator", SYSTEM).with(&json!({"replicas": 1, "githubAPIURL": proxy::NO_GITHUB}))
}

fn converting_chart() -> Chart {
    chart().with(&json!({"webhook": {"serveV1alpha1": true}, "trustedNamespaces": [EDGE]}))
}

async fn install_operators(site: &Site) -> (Release<'_>, Release<'_>) {
    let etcd_operator = install_etcd_operator(site).await;
    (site.install(&converting_chart()).await, etcd_operator)
}

/// Applies the example at its smallest, with `issuer` as its identity provider if there is one.
async fn apply_gate(site: &Site, issuer: Option<&str>) {
    for mut object in documents(&example_file("proxy-operator", "gate.yaml")) {
        object["metadata"]["namespace"] = EDGE.into();
        if object["kind"] == "Proxy" {
            let spec = &mut object["spec"];
            let small = json!({"requests": {"cpu": "10m"}});
            spec["version"] = HEIMDALLR.into();
            (spec["proxyResources"], spec["rpcServerResources"]) = (small.clone(), small);
            ["replicas", "rpcReplicas", "dashboardReplicas"]
                .iter()
                .for_each(|field| spec[field] = 1.into());
            if let Some(issuer) = issuer {
                spec["identityProvider"]["provider"] = "custom".into();
                spec["identityProvider"]["issuer"] = issuer.into();
            }
        }
        site.apply(&object).await;
    }
}

async fn gate_is_ready(site: &Site) {
    eventually_within(Duration::from_mins(8), "the Proxy to be ready", async || {
        site.get("Proxy", GATE)
            .await
            .filter(|proxy| testkit::status::condition(proxy, "Ready")["reason"] == "Ready")
    })
    .await;
}

/// Does what cert-manager would.
async fn issue_certificate(site: &Site, mut certificate: Value) {
    let names: Vec<String> = serde_json::from_value(certificate["spec"]["dnsNames"].take()).unwrap();
    let now = jiff::Timestamp::now();
    let issued = Identity::authority(&Subject::named("test"), now)
        .unwrap()
        .issue(&names, &[], now)
        .unwrap();
    let metadata =
        json!({"namespace": certificate["metadata"]["namespace"], "name": certificate["spec"]["secretName"]});
    let data = json!({"tls.crt": issued.certificate().pem(), "tls.key": issued.key_pem()});
    site.apply(&json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": data}))
        .await;
}

/// `issue` is called once the Certificate exists.
async fn a_proxy_becomes_ready(site: &Site, issue: impl AsyncFnOnce(Value)) {
    let (release, _etcd_operator) = install_operators(site).await;
    apply_gate(site, None).await;
    issue(site.wait_for("Certificate", GATE, |_| true).await).await;
    gate_is_ready(site).await;
    let pods = site.pods(EDGE).await;
    let accepted = "the datastore accepts the certificate";
    for (component, lines) in [
        ("proxy", ["read 14 files", accepted]),
        ("rpcserver", ["read 10 files", accepted]),
        ("dashboard", ["read 2 files", ""]),
    ] {
        let pod = pods
            .iter()
            .find(|pod| pod["metadata"]["labels"]["app.kubernetes.io/component"] == component)
            .unwrap();
        let log = site.logs(&key_of(pod)).await;
        assert!(lines.iter().all(|line| log.contains(line)), "{component}: {log}");
    }

    // The API server reaches the webhook through its Service.
    let old = json!({
        "apiVersion": "proxy.f110.dev/v1alpha1", "kind": "Backend",
        "metadata": {"namespace": EDGE, "name": "old", "labels": {"proxy": "gate"}}, "spec": {"upstream": "http://old:80"},
    });
    eventually("v1alpha1 to be converted", async || site.try_apply(&old).await.ok()).await;
    let has_route = |map: &Value| {
        map["data"]["proxies.yaml"]
            .as_str()
            .unwrap()
            .contains("- path: /\n    upstream: http://old:80\n")
    };
    site.wait_for("ConfigMap", &format!("{GATE}-proxy"), has_route).await;

    // Helm neither clears the bundle, nor finds a conflict with what an uninstall has done to the CRDs.
    let bundle = async || {
        let mut crd = site
            .get("CustomResourceDefinition", "backends.proxy.f110.dev")
            .await
            .unwrap();
        crd["spec"]["conversion"]["webhook"]["clientConfig"]["caBundle"].take()
    };
    let injected = bundle().await;
    site.upgrade(&converting_chart()).await;
    assert!(injected.is_string() && bundle().await == injected);
    drop(release);
    assert_nothing_dangles(site).await;
    let kept = site.get("Backend", &format!("{EDGE}/old")).await.unwrap();
    assert_eq!(kept["spec"]["http"][0]["upstream"], "http://old:80");
    let _release = site.install(&converting_chart()).await;
    site.delete("Backend", &format!("{EDGE}/old")).await;

    let datastore = site.etcd("gate-datastore");
    let writes = datastore.client().await.keep_writing();
    writes.flow().await;
    site.delete("Proxy", GATE).await;
    site.wait_gone("Deployment", GATE).await;
    assert!(site.get("Secret", &format!("{GATE}-ca")).await.is_some());
    writes.assert_none_lost().await;
    for member in datastore.pods().await {
        assert_eq!(
            site.get("PersistentVolumeClaim", &key_of(&member)).await.unwrap()["status"]["phase"],
            "Bound"
        );
    }
}

#[tokio::test]
async fn with_a_certificate_of_the_tests_own() {
    let site = open(None).await;
    proxy::install_certificate_crds(&site).await;
    a_proxy_becomes_ready(&site, async |certificate| issue_certificate(&site, certificate).await).await;
}

/// Serves what Heimdallr asks of an identity provider as it starts, on the node's address.
async fn identity_provider() -> (String, Task) {
    let listener = tokio::net::TcpListener::bind((env::var("SEXTET_NODE_ADDRESS").unwrap(), 0))
        .await
        .unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let document = json!({
        "issuer": url, "authorization_endpoint": format!("{url}/login"), "token_endpoint": format!("{url}/token"),
        "jwks_uri": format!("{url}/keys"),
    });
    let routes = Router::new().fallback(async move || Json(document));
    (
        url,
        Task::spawn(async move { axum::serve(listener, routes).await.unwrap() }),
    )
}

#[tokio::test]
#[ignore = "needs SEXTET_HEIMDALLR, a folder with heimdallr-proxy, heim-rpcserver and heim-dashboard of v0.15.0"]
async fn real_heimdallr_keeps_its_state_in_the_default_datastore() {
    let site = open(Some(Path::new(&env::var("SEXTET_HEIMDALLR").unwrap()))).await;
    proxy::install_certificate_crds(&site).await;
    let _operators = install_operators(&site).await;
    let (issuer, _provider) = identity_provider().await;
    apply_gate(&site, Some(&issuer)).await;
    issue_certificate(&site, site.wait_for("Certificate", GATE, |_| true).await).await;
    gate_is_ready(&site).await;

    // Heimdallr stores nothing that lasts until someone starts to log in.
    let address = site.get("Service", GATE).await.unwrap()["spec"]["clusterIP"].take();
    let mut visit = Command::new("curl");
    visit.args(["--fail", "--insecure", "--max-time", "5", "--noproxy", "*", "--resolve"]);
    visit.args([
        &format!("example.com:443:{}", address.as_str().unwrap()),
        "https://example.com/auth",
    ]);
    until("a login to start", async || testkit::run(&mut visit).await.0 == 0).await;

    let client = site.etcd("gate-datastore").client().await;
    let [key, range_end] = ["/heimdallr/", "/heimdallr0"].map(|key| BASE64_STANDARD.encode(key));
    let lasting_keys = async || -> Vec<Value> {
        let reply = client
            .call("kv/range", &json!({"key": key, "range_end": range_end}))
            .await;
        let entries = reply["kvs"].as_array().into_iter().flatten();
        entries
            .filter(|entry| entry["lease"].is_null())
            .map(|entry| entry["key"].clone())
            .collect()
    };
    let before = lasting_keys().await;
    assert!(!before.is_empty());

    site.delete("Proxy", GATE).await;
    for component in ["", "-rpcserver", "-dashboard"] {
        site.wait_gone("Deployment", &format!("{GATE}{component}")).await;
    }
    apply_gate(&site, Some(&issuer)).await;
    gate_is_ready(&site).await;
    let after = lasting_keys().await;
    println!(
        "Heimdallr had stored {} keys, and now has {}",
        before.len(),
        after.len()
    );
    assert!(before.iter().all(|key| after.contains(key)));
}

#[tokio::test]
#[ignore = "slow: Go takes many minutes to build cert-manager"]
async fn with_real_cert_manager() {
    let site = open(None).await;
    site.install_crds(documents(&fs::read_to_string(tool("cert-manager-crds.yaml")).unwrap()))
        .await;
    let _cert_manager = Process::spawn(
        Command::new(tool("cert-manager")).env("KUBECONFIG", env::var("SEXTET_E2E_KUBECONFIG").unwrap()),
    );
    a_proxy_becomes_ready(&site, async |_| {
        let secret = site
            .wait_for("Secret", &format!("{GATE}-cert"), |secret| {
                secret["data"]["tls.crt"].is_string()
            })
            .await;
        let issued = Certificate::from_pem(secret_entry(&secret, "tls.crt").unwrap().as_bytes()).unwrap();
        assert_eq!(issued.dns_names(), ["*.example.com", "example.com"]);
    })
    .await;
}
