use serde_json::{Value, json};
use testkit::{Cluster, Process, Scratch, secret_entry};

use crate::{
    support::{BINARY, CONFIGURATION, Mesh, SYSTEM, VALIDATING, chart, config, spire_chart},
    webhook::bundle,
};

fn one<'a>(objects: &'a [Value], kind: &str) -> &'a Value {
    objects
        .iter()
        .find(|object| object["kind"] == kind)
        .unwrap_or(&Value::Null)
}

#[tokio::test]
async fn generated_files_are_current() {
    chart().assert_generated_files_are_current(BINARY).await;
}

#[tokio::test]
async fn keeps_the_conventions() {
    for chart in [chart(), spire_chart()] {
        chart.assert_conventions(&Cluster::start().await).await;
    }
}

#[tokio::test]
async fn its_flags_and_rbac_agree() {
    let chart = chart().with(&json!({"fallbackNamespace": "base", "configMapName": "prod-mesh-config"}));
    let mesh = Mesh::with(&chart).await;
    let args = chart.args().await;
    let _replica = mesh.replica(&args.iter().map(String::as_str).collect::<Vec<_>>()).await;
    mesh.apply(&config("base", json!({"tracingEnabled": true}))).await;
    mesh.apply(&config("shop", json!({}))).await;
    mesh.wait_for("ConfigMap", "shop/prod-mesh-config", |map| {
        map["data"].to_string().contains("tracingEnabled")
    })
    .await;
}

#[tokio::test]
async fn only_a_generated_certificate_is_in_the_chart() {
    let objects = spire_chart().render().await;
    assert_eq!(
        (one(&objects, "Secret"), bundle(one(&objects, VALIDATING))),
        (&Value::Null, String::new())
    );
    assert!(
        spire_chart()
            .args()
            .await
            .contains(&format!("--webhook-config-name={CONFIGURATION}"))
    );

    let objects = chart()
        .with(&json!({"tls": {"source": "secret", "secretName": "own", "caBundle": "PEM"}}))
        .render()
        .await;
    assert_eq!(
        (one(&objects, "Secret"), bundle(one(&objects, VALIDATING))),
        (&Value::Null, "PEM".to_owned())
    );
    let pod = &one(&objects, "Deployment")["spec"]["template"]["spec"];
    assert_eq!(pod["volumes"][0]["secret"]["secretName"], "own");
    assert_eq!(pod["tolerations"][0]["key"], "aether.io/agent-not-ready");
}

#[tokio::test]
async fn it_installs_beside_anothers_crd_and_keeps_its_certificate() {
    let mesh = Cluster::start().await;
    let scratch = Scratch::new();
    mesh.ensure_namespace(SYSTEM).await;
    mesh.install_crds([json!(mesh_config::api::crds()[0])]).await;
    let helm = async |verb| {
        let mut helm = chart().helm(&[verb]);
        helm.env("KUBECONFIG", mesh.control_plane().kubeconfig())
            .env("KUBECACHEDIR", scratch.join("cache"));
        Process::output(&mut helm).await;
        let secret = mesh.get("Secret", "aether-system/mesh-config-tls").await.unwrap();
        let trusted = bundle(&mesh.get(VALIDATING, CONFIGURATION).await.unwrap());
        assert_eq!(secret_entry(&secret, "ca.crt"), Some(trusted));
        secret["data"].clone()
    };
    assert_eq!(helm("install").await, helm("upgrade").await);
}
