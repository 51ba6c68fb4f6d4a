//! The documented switch from Heimdallr's real operator, and back, with its real data plane.

use std::{
    fs,
    os::unix::fs::PermissionsExt,
    process::Command,
    sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed},
    time::Duration,
};

use e2e::{
    Manual,
    etcd::{Site, Upstream, VERSION},
    example_file, proxy,
};
use kube_utils::axum::{self, Router};
use serde_json::{Value, json};
use testkit::{
    Chart, Scratch, Task, documents, eventually_within, http_get, key_of, opaque_crd,
    switch::{assert_nothing_dangles, upstream},
    tool,
};

use crate::{HEIMDALLR, identity_provider, issue_certificate};

const PROXY: &str = "edge/gate";
const PATIENCE: Duration = Duration::from_mins(8);

/// Upstream's operator cannot name an issuer, and the proxy does not start until one answers.
async fn load_data_plane(site: &Site, issuer: &str) {
    let folder = upstream("SEXTET_HEIMDALLR");
    let files = Scratch::new();
    let script = format!(
        "#!/busybox sh\n/busybox sed 's|^  provider: google|  provider: custom\\n  issuer: {issuer}|' \"$2\" >/config.yaml\nexec /proxy -c /config.yaml\n"
    );
    let script = files.write("proxy", script);
    fs::set_permissions(&script, fs::Permissions::from_mode(0o755)).unwrap();
    let as_program = |file: &std::path::Path, name| format!("{}=/usr/local/bin/{name}", file.display());
    let real = |name| as_program(&folder.join(name), name);
    let proxy = vec![
        as_program(&script, "heimdallr-proxy"),
        format!("{}=/proxy", folder.join("heimdallr-proxy").display()),
        format!("{}=/busybox", tool("busybox").display()),
    ];
    let probe = as_program(env!("CARGO_BIN_EXE_stand-in-heimdallr").as_ref(), "grpc_health_probe");
    for (image, files) in [
        ("proxy", proxy),
        ("rpcserver", vec![real("heim-rpcserver"), probe]),
        ("dashboard", vec![real("heim-dashboard")]),
    ] {
        let name = format!("ghcr.io/f110/heimdallr/{image}:{HEIMDALLR}");
        let args = [&name, ""].into_iter().chain(files.iter().map(String::as_str));
        site.load_new_image(&args.collect::<Vec<_>>()).await;
    }
}

/// The examples, as far as upstream's operator takes them.
fn objects() -> Vec<Value> {
    let files = ["gate.yaml", "access.yaml", "ingress.yaml"];
    let mut objects: Vec<Value> = files
        .iter()
        .flat_map(|it| documents(&example_file("proxy-operator", it)))
        .collect();
    for object in &mut objects {
        let small = json!({"requests": {"cpu": "10m"}});
        let changes = match object["kind"].as_str().unwrap() {
            "Issuer" => json!({"kind": "ClusterIssuer", "metadata": {"namespace": null}}),
            "Proxy" => json!({"spec": {
                "version": HEIMDALLR, "replicas": 1, "rpcReplicas": 1, "dashboardReplicas": 1,
                "proxyResources": small, "rpcServerResources": small, "issuerRef": {"kind": "ClusterIssuer"},
                "monitor": {}, "rpcPermissionSelector": {"matchLabels": {"proxy": "gate"}},
                "dataStore": {"etcd": {"version": VERSION}},
            }}),
            "Service" if object["metadata"]["name"] == "wiki" => json!({"spec": {"selector": null}}),
            "Ingress" => {
                object["spec"]["rules"][0]["http"]["paths"][0]["backend"]["service"]["port"] = json!({"name": "http"});
                continue;
            }
            _ => continue,
        };
        json_patch::merge(object, &changes);
    }
    objects
}

/// What the switch changes or deletes, as it was applied.
async fn upstreams_manifests(site: &Site) -> String {
    let mut items = Vec::new();
    for kind in [
        "CustomResourceDefinition",
        "ValidatingWebhookConfiguration",
        "Deployment",
    ] {
        for object in site.list(kind).await {
            let applied =
                object["metadata"]["annotations"]["kubectl.kubernetes.io/last-applied-configuration"].as_str();
            items.extend(applied.map(|applied| applied.parse::<Value>().unwrap()));
        }
    }
    json!({"apiVersion": "v1", "kind": "List", "items": items}).to_string()
}

/// Answers behind the Service of the example's Ingress.
async fn serve_wiki(site: &Site) -> Task {
    let node = std::env::var("SEXTET_NODE_ADDRESS").unwrap();
    let listener = tokio::net::TcpListener::bind((node.as_str(), 0)).await.unwrap();
    site.apply(&json!({
        "apiVersion": "discovery.k8s.io/v1", "kind": "EndpointSlice", "addressType": "IPv4",
        "metadata": {"namespace": "edge", "name": "wiki", "labels": {"kubernetes.io/service-name": "wiki"}},
        "endpoints": [{"addresses": [node]}], "ports": [{"name": "http", "port": listener.local_addr().unwrap().port()}],
    }))
    .await;
    Task::spawn(async move { axum::serve(listener, Router::new().fallback("wiki")).await.unwrap() })
}

async fn let_upstream_install(site: &Site) {
    // Its own role lacks this, and then it gets no further with a Proxy that has an Ingress.
    site.kubectl(&[
        "create",
        "clusterrole",
        "ingress-status",
        "--verb=update",
        "--resource=ingresses/status",
    ])
    .await;
    let binding = ["--clusterrole=ingress-status", "--serviceaccount=heimdallr:heimdallr"];
    site.kubectl(&[&["create", "clusterrolebinding", "ingress-status"], &binding[..]].concat())
        .await;

    for object in objects() {
        site.apply(&object).await;
    }
    let certificate = async || site.get("Certificate", PROXY).await;
    issue_certificate(site, eventually_within(PATIENCE, "a Certificate", certificate).await).await;
    let is_ready = async || {
        site.get("Proxy", PROXY)
            .await
            .filter(|it| it["status"]["ready"] == true)
    };
    eventually_within(PATIENCE, "upstream to make the Proxy ready", is_ready).await;
}

/// The body and the status code that the proxy at `address` gives for `host`.
async fn visit(address: &str, host: &str) -> String {
    let mut curl = Command::new("curl");
    curl.args([
        "--silent",
        "--insecure",
        "--max-time",
        "20",
        "--noproxy",
        "*",
        "--write-out",
        " %{http_code}",
    ]);
    curl.args([
        "--resolve",
        &format!("{host}:443:{address}"),
        &format!("https://{host}/"),
    ]);
    testkit::run(&mut curl).await.1
}

/// The containers of the Proxy's three Deployments.
async fn containers(site: &Site) -> Vec<(String, Value)> {
    let is_deployed = |pod: &&Value| pod["metadata"]["ownerReferences"][0]["kind"] == "ReplicaSet";
    let identity = |pod: &Value| {
        (
            key_of(pod),
            pod["status"]["containerStatuses"][0]["containerID"].clone(),
        )
    };
    site.pods("edge")
        .await
        .iter()
        .filter(is_deployed)
        .map(identity)
        .collect()
}

/// Shows that an operator is at work, and that the data plane reads what it writes.
async fn a_new_backend_is_served(site: &Site, address: &str, name: &str) {
    let route = json!({"path": "/", "serviceSelector": {"name": "wiki", "namespace": "edge", "port": "http"}});
    let backend = json!({
        "apiVersion": "proxy.f110.dev/v1alpha2", "kind": "Backend",
        "metadata": {"namespace": "edge", "name": name, "labels": {"proxy": "gate"}},
        "spec": {"fqdn": format!("{name}.example.com"), "disableAuthn": true, "http": [route]},
    });
    eventually_within(PATIENCE, "a Backend to be admitted", async || {
        site.try_apply(&backend).await.ok()
    })
    .await;
    eventually_within(PATIENCE, &format!("{name} to be served"), async || {
        // Left to itself, the kubelet refreshes the proxy's files once a minute or two.
        let nudge = format!("nudge={}", jiff::Timestamp::now().as_second() / 5);
        site.kubectl(&[
            "annotate",
            "pods",
            "--overwrite",
            "--namespace=edge",
            "--selector=app.kubernetes.io/component=proxy",
            &nudge,
        ])
        .await;
        (visit(address, &format!("{name}.example.com")).await == "wiki 200").then_some(())
    })
    .await;
}

/// Restarts our operator, and returns what the new leader sends, besides its Lease and Events.
async fn writes_after_a_restart(site: &Site, manual: &Manual) -> Vec<String> {
    let deployment = "--namespace heimdallr deployment/proxy-operator";
    manual
        .run(&format!(
            "kubectl rollout restart {deployment}; kubectl rollout status {deployment}"
        ))
        .await;
    let metrics = async || {
        let mut text = String::new();
        for pod in site.pods("heimdallr").await {
            text += &http_get(&format!("http://{}:8081/metrics", pod["status"]["podIP"].as_str()?))
                .await?
                .text;
        }
        Some(text).filter(|text| text.contains("result=\"skipped\""))
    };
    eventually_within(PATIENCE, "a new leader to find a write in vain", metrics).await;
    tokio::time::sleep(Duration::from_secs(5)).await;
    let is_sent = |line: &&str| line.contains("result=\"sent\"") && !line.contains("Lease") && !line.contains("Event");
    metrics()
        .await
        .unwrap()
        .lines()
        .filter(is_sent)
        .map(str::to_owned)
        .collect()
}

#[tokio::test]
#[ignore = "needs SEXTET_HEIMDALLR, a folder with the programs of v0.15.0 and its source"]
async fn real_heimdallr_is_replaced_and_comes_back_while_requests_keep_coming() {
    let site = Site::open("edge", &["data"], &[]).await;
    let (issuer, _provider) = identity_provider().await;
    load_data_plane(&site, &issuer).await;
    site.load_controller_image("proxy-operator").await;
    proxy::install_certificate_crds(&site).await;
    site.install_crds([opaque_crd(
        "cert-manager.io/v1",
        "ClusterIssuer",
        "clusterissuers",
        "Cluster",
    )])
    .await;
    let _operator = Upstream::install(&site, &[VERSION]).await;
    let manual =
        Manual::open("switching/proxy-operator.md").with_file("upstream.yaml", &upstreams_manifests(&site).await);
    let [plan, store_anew, stop_upstream, with_our_crds, with_its_crds] = manual.blocks("Steps");
    let [way_back] = manual.blocks("The way back");

    let _wiki = serve_wiki(&site).await;
    let_upstream_install(&site).await;
    let service = site.get("Service", PROXY).await.unwrap();
    let address = service["spec"]["clusterIP"].as_str().unwrap();
    site.patch_status(
        "Service",
        PROXY,
        json!({"loadBalancer": {"ingress": [{"ip": "192.0.2.7"}]}}),
    )
    .await;
    a_new_backend_is_served(&site, address, "first").await;
    let before = containers(&site).await;
    assert_eq!(before.len(), 3, "{before:?}");

    let (code, output) = manual.try_run(plan).await;
    assert!(
        code == 2 && output.contains("will have no backend once upstream stops"),
        "{output}"
    );
    let (answered, stop) = (AtomicUsize::new(0), AtomicBool::new(false));
    let load = async {
        while !stop.load(Relaxed) {
            assert_eq!(visit(address, "news.example.org").await, "wiki 200");
            answered.fetch_add(1, Relaxed);
            tokio::time::sleep(Duration::from_millis(250)).await;
        }
    };
    let is_whole = async |name| {
        a_new_backend_is_served(&site, address, name).await;
        assert_nothing_dangles(&site).await;
        assert_eq!(containers(&site).await, before, "{name}");
    };
    let switch = async |install, name| {
        for commands in [store_anew, stop_upstream, install] {
            manual.run(commands).await;
        }
        is_whole(name).await;
        manual.plan_comes_clean(plan).await;
        let ingress = site.get("Ingress", "edge/news").await.unwrap();
        assert_eq!(
            ingress["status"]["loadBalancer"]["ingress"],
            json!([{"ip": "192.0.2.7"}])
        );
    };
    let switches = async {
        switch(with_its_crds, "its-crds").await;
        assert_eq!(writes_after_a_restart(&site, &manual).await, [""; 0]);
        manual.run(way_back).await;
        is_whole("back").await;
        switch(with_our_crds, "our-crds").await;
        manual.run(way_back).await;
        is_whole("back-again").await;
        switch(with_our_crds, "for-good").await;

        let datastore = site.etcd("gate-datastore");
        let members = datastore.pods().await;
        site.load_controller_image("etcd-operator").await;
        let mut helm = Chart::new("etcd-operator", "heimdallr").helm(&[
            "install",
            "--wait",
            "--take-ownership",
            "--force-conflicts",
        ]);
        testkit::Process::output(helm.env("KUBECONFIG", std::env::var_os("SEXTET_E2E_KUBECONFIG").unwrap())).await;
        datastore.recovered_from(&members).await;
        is_whole("new-members").await;
        manual.plan_comes_clean(plan).await;
        stop.store(true, Relaxed);
    };
    tokio::join!(load, switches);
    println!("{} requests were answered along the way", answered.load(Relaxed));
    manual
        .run("kubectl delete namespace edge data; helm uninstall etcd-operator proxy-operator --namespace heimdallr")
        .await;
}
