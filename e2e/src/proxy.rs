//! What proxy-operator needs around it where cert-manager and etcd do not run.

use serde_json::{Value, json};
use testkit::{Account, Api, Chart, Cluster, Program, opaque_crd};

use crate::{controller, example_file};

/// No Backend here has hooks. Even so, nothing is ever aimed at the real GitHub.
pub const NO_GITHUB: &str = "http://127.0.0.1:1";

/// Lets the example's Proxy serve other namespaces.
pub const TRUST_EDGE: &str = "--trusted-namespaces=edge";

/// Installs stand-ins for cert-manager's definitions, which keep whatever they are given.
pub async fn install_certificate_crds(api: &Api) {
    let crd = |(kind, plural)| opaque_crd("cert-manager.io/v1", kind, plural, "Namespaced");
    api.install_crds([("Certificate", "certificates"), ("Issuer", "issuers")].map(crd))
        .await;
}

/// Installs the definitions and the chart's RBAC.
pub async fn grant_access(cluster: &Cluster) -> Account {
    install_certificate_crds(cluster).await;
    let etcd = Chart::new("etcd-operator", "edge").render().await;
    cluster
        .install_crds(
            etcd.into_iter()
                .filter(|object| object["kind"] == "CustomResourceDefinition"),
        )
        .await;
    let chart = Chart::new("proxy-operator", "heimdallr").with(&json!({"webhook": {"enabled": false}}));
    chart.grant_access(cluster).await
}

/// Does that, and starts the operator.
pub async fn start_operator(cluster: &Cluster, flags: &[&str]) -> Program {
    let account = grant_access(cluster).await;
    let mut command = controller("proxy-operator");
    command
        .env("KUBECONFIG", &account.kubeconfig)
        .env("POD_NAMESPACE", "heimdallr");
    Program::start(
        command
            .args(["--disable-webhook", "--github-api-url", NO_GITHUB, TRUST_EDGE])
            .args(flags),
    )
    .await
}

/// Applies the example's Proxy, and plays the other controllers until it is ready.
pub async fn bring_up_example(api: &Api) {
    api.apply_yaml(&example_file("proxy-operator", "gate.yaml")).await;
    for name in ["gate-cert", "etcd-client"] {
        api.apply(&json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"namespace": "edge", "name": name}}))
            .await;
    }
    let report = async |kind, key: &str, status: &Value| {
        api.wait_for(kind, key, |_| true).await;
        api.patch_status(kind, key, status.clone()).await;
    };
    let endpoint = "https://gate-datastore-client.edge.svc.cluster.local:2379";
    let datastore = json!({"ready": true, "clientEndpoint": endpoint, "clientCertSecretName": "etcd-client"});
    report("EtcdCluster", "edge/gate-datastore", &datastore).await;
    for key in ["edge/gate-rpcserver", "edge/gate", "edge/gate-dashboard"] {
        let rolled_out = json!({"observedGeneration": 1, "replicas": 3, "updatedReplicas": 3, "readyReplicas": 3});
        report("Deployment", key, &rolled_out).await;
    }
    api.wait_for("Proxy", "edge/gate", |proxy| proxy["status"]["ready"] == true)
        .await;
}
