//! The example that links the crate.

use serde_json::json;
use testkit::{Process, Scratch, example, free_port};

use crate::{
    authority::Authority,
    support::{Mesh, SYSTEM, config, mount},
    webhook::Webhook,
};

#[tokio::test]
async fn another_program_projects_and_adds_a_validator_and_a_route() {
    let mut command = example("link-mesh-config");
    let mesh = Mesh::open().await;
    let scratch = Scratch::new();
    let authority = Authority::new("files");
    let webhook = Webhook(free_port());
    mount(&scratch.join("certs"), &authority.issue());
    command
        .env("KUBECONFIG", &mesh.account.kubeconfig)
        .args([SYSTEM, &format!("127.0.0.1:{}", webhook.0)]);
    let _program = Process::spawn(command.args([scratch.join("certs/tls.crt"), scratch.join("certs/tls.key")]));
    mesh.apply(&config("shop", json!({}))).await;
    mesh.wait_for_file("shop", "proxy: {}\n").await;

    let request = json!({"kind": {"kind": "HTTPRoute"}, "namespace": "shop"});
    let review = json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": request});
    let post = async |path| {
        webhook
            .post(&authority.pem(), path, "application/json", review.to_string())
            .await
    };
    assert_eq!(
        post("/validate").await.1["response"]["status"]["message"],
        "routes belong in edge"
    );
    assert_eq!(post("/").await.0, 405, "the route should be there, for GET");
}
