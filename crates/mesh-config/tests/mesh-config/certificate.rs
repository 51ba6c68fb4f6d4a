//! The certificate that the controller keeps itself.

use serde_json::json;
use testkit::{Cluster, Process, Scratch, secret_entry};

use crate::{
    support::{GENERATED, MUTATING, Mesh, SYSTEM, VALIDATING, chart, replacing_chart},
    webhook::{assert_is_trusted, bundle},
};

#[tokio::test]
async fn a_standby_gives_the_first_bundle_and_the_leader_repairs_it() {
    let release = replacing_chart();
    let mesh = Mesh::with(&release).await;
    let mut former = mesh.replica(&[]).await;
    former.program.wait_until_leading(true).await;
    for object in release.render().await {
        if object["kind"] == VALIDATING || object["kind"] == MUTATING {
            mesh.apply(&object).await;
        }
    }
    let replica = mesh.install(&release, |_| {}).await;
    for kind in [VALIDATING, MUTATING] {
        assert_is_trusted(&mesh, &replica, SYSTEM, kind).await;
    }
    replica.program.wait_until_leading(false).await;

    let mut spoiled = mesh.get(VALIDATING, GENERATED).await.unwrap()["webhooks"].take();
    spoiled[0]["clientConfig"]["caBundle"] = "b2xk".into();
    mesh.patch(VALIDATING, GENERATED, json!({"webhooks": spoiled})).await;
    former.program.signal(testkit::Signal::TERM);
    former.program.wait().await;
    assert_is_trusted(&mesh, &replica, SYSTEM, VALIDATING).await;
    assert_eq!(replica.link.forbidden(), [""; 0]);
}

#[tokio::test]
async fn helm_leaves_the_bundle_alone_and_may_change_the_source() {
    let cluster = Cluster::start().await;
    let scratch = Scratch::new();
    let release = chart().with(&json!({"crds": {"install": false}}));
    cluster.ensure_namespace(SYSTEM).await;
    cluster.install_crds([json!(mesh_config::api::crds()[0])]).await;
    let kubeconfig = cluster.control_plane().kubeconfig();
    let helm = async |verb, values| {
        let mut helm = release.clone().with(&values).helm(&[verb]);
        helm.env("KUBECONFIG", &kubeconfig)
            .env("KUBECACHEDIR", scratch.join("cache"));
        Process::output(&mut helm).await;
    };
    helm("install", json!({})).await;
    let account = cluster.account("aether-system/mesh-config", &[]).await;
    let mesh = Mesh { account, cluster };
    let args = release.args().await;
    let replica = mesh.replica(&args.iter().map(String::as_str).collect::<Vec<_>>()).await;
    assert_is_trusted(&mesh, &replica, SYSTEM, VALIDATING).await;
    drop(replica);

    helm("upgrade", json!({"webhook": {"timeoutSeconds": 9}})).await;
    let secret = mesh
        .get("Secret", "aether-system/mesh-config-serving-cert")
        .await
        .unwrap();
    let trusted = bundle(&mesh.get(VALIDATING, GENERATED).await.unwrap());
    assert_eq!(secret_entry(&secret, "ca.crt"), Some(trusted));

    let own = json!({"tls": {"source": "secret", "secretName": "own", "caBundle": "PEM"}});
    helm("upgrade", own).await;
    assert_eq!(mesh.get(VALIDATING, GENERATED).await, None);
}
