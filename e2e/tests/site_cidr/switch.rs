//! Both routes of docs/switching/site-cidr.md, among objects like Azure/unbounded's.
//!
//! Upstream's programs are not run. The test does what its operator was read to do, with the documents on that page.

use std::{env, process::Command};

use e2e::Live;
use serde_json::{Value, json};
use testkit::{
    Chart, Scratch, documents, key_of, repository,
    switch::{assert_nothing_dangles, dangling},
    tool, until,
};

use crate::{assert_a_twin_is_refused, site};

const SYSTEM: &str = "e2e-unbounded";
const NAME: &str = "unbounded-net-controller";
const IMAGE: &str = concat!("localhost/sextet/site-cidr:", env!("CARGO_PKG_VERSION"));
const API_SERVICE: &str = "v1alpha1.status.net.unbounded-cloud.io";
const MANIFESTS: &str = include_str!("../../../crates/site-cidr/tests/site-cidr/unbounded.yaml");
const PAGE: &str = include_str!("../../../docs/switching/site-cidr.md");

/// Objects that are deleted with it. An APIService that stayed would keep the test's namespace from going.
struct Created(Scratch);

impl Created {
    /// Fails if any of them exists.
    async fn new(live: &Live, yaml: &str) -> Self {
        let files = Scratch::new();
        let file = files.write("objects.yaml", yaml);
        live.kubectl(&["create", "--filename", file.to_str().unwrap()]).await;
        Self(files)
    }
}

impl Drop for Created {
    fn drop(&mut self) {
        let mut kubectl = kubectl();
        kubectl.args(["delete", "--timeout=30s", "--filename"]);
        let _ = kubectl.arg(self.0.join("objects.yaml")).output();
    }
}

fn kubectl() -> Command {
    let mut kubectl = Command::new(tool("kubectl"));
    kubectl.env("KUBECONFIG", env::var_os("SEXTET_E2E_KUBECONFIG").unwrap());
    kubectl
}

/// The Deployment as the operator renders it. Its image is nowhere, so the Service starts with no backend.
fn deployment() -> Value {
    let field = |name: &str, path: &str| json!({"name": name, "valueFrom": {"fieldRef": {"fieldPath": path}}});
    let probe = |path: &str| json!({"httpGet": {"path": path, "port": "https", "scheme": "HTTPS"}, "periodSeconds": 2, "timeoutSeconds": 5});
    let container = json!({
        "name": "controller", "image": "localhost/unbounded-net-controller:absent", "imagePullPolicy": "Never",
        "args": [
            "-v=2", "--config-file=/etc/unbounded-net/config.yaml", "--force-not-leader=false",
            format!("--leader-elect-resource-namespace={SYSTEM}"),
        ],
        "env": [field("POD_NAME", "metadata.name"), field("POD_NAMESPACE", "metadata.namespace")],
        "ports": [{"name": "https", "containerPort": 9999}], "readinessProbe": probe("/readyz"),
        "securityContext": {"runAsUser": 65534, "readOnlyRootFilesystem": true},
        "volumeMounts": [{"name": "config", "mountPath": "/etc/unbounded-net/config.yaml", "subPath": "config.yaml"}],
    });
    let labels = json!({"app.kubernetes.io/name": NAME});
    let pod = json!({
        "hostNetwork": true, "serviceAccountName": NAME, "containers": [container],
        "volumes": [{"name": "config", "configMap": {"name": "unbounded-net-config"}}],
    });
    json!({
        "apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"namespace": SYSTEM, "name": NAME},
        "spec": {
            "replicas": 1, "strategy": {"rollingUpdate": {"maxSurge": 0, "maxUnavailable": 1}},
            "selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}, "spec": pod},
        },
    })
}

/// Applies the Deployment with the override of the page's first or second route.
async fn follow_route(live: &Live, route: usize) {
    let mut blocks = PAGE
        .split("```yaml\n")
        .skip(1)
        .map(|rest| rest.split("```").next().unwrap());
    let document = documents(&blocks.nth(route).unwrap().replace("REGISTRY/site-cidr:TAG", IMAGE)).remove(0);
    let entry = &document["overrides"][0];
    assert_eq!([&entry["component"], &entry["kind"]], ["net", "Deployment"]);
    let files = Scratch::new();
    let file = files.write("deployment.json", deployment().to_string());
    let (file, patch) = (file.to_str().unwrap(), entry["patch"].to_string());
    let patched = live
        .kubectl(&[
            "patch",
            "--local",
            "--output=json",
            "--filename",
            file,
            "--patch",
            &patch,
        ])
        .await;
    live.apply(&serde_json::from_str(&patched).unwrap()).await;
}

/// Waits for what the operator waits for, in a Pod whose name has this start, and then tries all that calls it.
async fn assert_served_by(live: &Live, start: &str) {
    until(&format!("the Service to lead to a ready Pod {start}*"), async || {
        let slice = live
            .get("EndpointSlice", &format!("{SYSTEM}/{NAME}"))
            .await
            .unwrap_or_default();
        let endpoint = &slice["endpoints"][0];
        live.pods(SYSTEM).await.iter().any(|pod| {
            pod["metadata"]["name"].as_str().unwrap().starts_with(start)
                && ["name", "uid"]
                    .iter()
                    .all(|it| endpoint["targetRef"][it] == pod["metadata"][it])
                && endpoint["addresses"][0] == pod["status"]["podIP"]
                && pod["status"]["containerStatuses"][0]["ready"] == true
                && slice["ports"][0]["name"] == "https"
        })
    })
    .await;
    // Unlike the check for availability, this one verifies the certificate.
    until("the aggregated API to refuse", async || {
        let request = http::Request::get("/apis/status.net.unbounded-cloud.io/v1alpha1/status/json");
        let reply = live.client().request_text(request.body(Vec::new()).unwrap()).await;
        reply.is_err_and(|error| error.to_string().contains("has no dashboard"))
    })
    .await;
    let mut kubectl = kubectl();
    let (code, output) =
        testkit::run(kubectl.args(["api-resources", "--api-group=status.net.unbounded-cloud.io"])).await;
    assert!(code == 0 && output.lines().count() <= 1, "{output}");
    assert_a_twin_is_refused(live).await;
    assert_nothing_dangles(live).await;
}

#[tokio::test]
async fn each_documented_route_leaves_upstreams_registrations_served() {
    let live = Live::connect(&[SYSTEM]).await;
    let mut crds = None;
    if live
        .get("CustomResourceDefinition", "sites.unbounded-cloud.io")
        .await
        .is_none()
    {
        let yaml = std::fs::read_to_string(repository().join("charts/site-cidr/crds.yaml")).unwrap();
        crds = Some(Created::new(&live, &yaml).await);
        live.kubectl(&["wait", "--for=condition=Established", "crd", "--all"])
            .await;
    }
    let lone_site = Created::new(&live, &site("192.0.2.1").to_string()).await;
    let upstream = Created::new(&live, &MANIFESTS.replace("unbounded-system", SYSTEM)).await;
    // The Node has a kube-proxy already, though no DaemonSet shows it.
    let config = json!({"controller": {"managedKubeProxy": {"enabled": false}}}).to_string();
    let metadata = json!({"namespace": SYSTEM, "name": "unbounded-net-config"});
    live.apply(
        &json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": {"config.yaml": config}}),
    )
    .await;
    let deployment = key_of(&live.apply(&deployment()).await);
    let unserved = dangling(&live).await;
    assert!(
        unserved.len() == 3 && unserved.contains(&API_SERVICE.to_owned()),
        "{unserved:?}"
    );

    live.load_controller_image("site-cidr").await;
    follow_route(&live, 0).await;
    assert_served_by(&live, NAME).await;
    let secret = format!("{SYSTEM}/unbounded-net-serving-cert");
    let certificate = live.get("Secret", &secret).await.unwrap();

    // From here on, that Deployment plays upstream's.
    let values = json!({"replicas": 1, "crds": {"install": false}, "managedKubeProxy": {"enabled": false, "installAccount": false}});
    let release = live.install(&Chart::new("site-cidr", SYSTEM).with(&values)).await;
    follow_route(&live, 1).await;
    assert_served_by(&live, "site-cidr").await;

    // The way back, in the page's order.
    follow_route(&live, 0).await;
    live.wait_for("Deployment", &deployment, |it| it["status"]["readyReplicas"] == 1)
        .await;
    drop(release);
    assert_served_by(&live, NAME).await;
    assert_eq!(live.get("Secret", &secret).await.unwrap(), certificate);
    drop((upstream, lone_site, crds));
}
