use serde_json::{Value, json};
use testkit::{Cluster, run};

use crate::{
    support::{BINARY, CONFIGURATION, MUTATING, Mesh, VALIDATING, chart, config, replacing_chart, spire_chart},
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
    for chart in [chart(), spire_chart(), replacing_chart()] {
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
async fn it_makes_no_certificate_and_sets_only_the_users_bundle() {
    for chart in [chart(), spire_chart()] {
        let objects = chart.render().await;
        assert!(one(&objects, "Secret").is_null());
        assert!(!json!(objects).to_string().contains("caBundle"));
    }
    assert!(
        spire_chart()
            .args()
            .await
            .contains(&format!("--webhook-config-name={CONFIGURATION}"))
    );

    chart()
        .assert_refuses(
            &json!({"tls": {"source": "secret", "secretName": "own"}}),
            "needs tls.caBundle",
        )
        .await;
    chart()
        .assert_refuses(&json!({"tls": {"secretName": "own"}}), "needs tls.source")
        .await;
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
async fn only_a_replacement_touches_pods_and_nodes() {
    let objects = chart().render().await;
    assert!(one(&objects, MUTATING).is_null());
    assert!(!one(&objects, "ClusterRole").to_string().contains("nodes"));
    assert!(chart().args().await.contains(&"--node-taint-guard=false".to_owned()));

    for (values, text) in [
        (
            json!({"fallbackNamespace": "other"}),
            "needs the release in fallbackNamespace",
        ),
        (json!({"watchNamespaces": ["shop"]}), "cannot go with watchNamespaces"),
        (json!({"webhook": {"enabled": false}}), "needs webhook.enabled"),
    ] {
        let (code, output) = run(&mut replacing_chart().with(&values).helm(&["template"])).await;
        assert!(code == 1 && output.contains(text), "{output}");
    }
}

#[tokio::test]
async fn the_gates_image_follows_the_registry() {
    let values =
        json!({"imageRegistry": "mirror.example/all", "replacement": {"identityGateImage": "ghcr.io/a/agent:2"}});
    let args = replacing_chart().with(&values).args().await;
    assert!(
        args.contains(&"--identity-gate-image=mirror.example/all/a/agent:2".to_owned()),
        "{args:?}"
    );
}

#[tokio::test]
async fn a_replacement_may_inject_into_both_of_its_configurations() {
    let chart = replacing_chart().with(&json!({"tls": {"source": "spire"}}));
    let objects = chart.render().await;
    let name = one(&objects, MUTATING)["metadata"]["name"].as_str().unwrap();
    assert!(
        chart
            .args()
            .await
            .contains(&format!("--mutating-webhook-config-name={name}"))
    );
    let mut rules = one(&objects, "ClusterRole")["rules"].as_array().unwrap().iter();
    let rule = rules.find(|rule| rule["resources"] == json!(["mutatingwebhookconfigurations"]));
    assert_eq!(rule.unwrap()["resourceNames"], json!([name]));
}
