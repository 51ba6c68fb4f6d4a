//! What the CRDs refuse.

use serde_json::{Value, json};

use crate::support::{Lab, claim, named, pool, sandbox, template, volumes};

fn with_volumes(names: impl IntoIterator<Item = impl AsRef<str>>) -> Value {
    let entry = |name: &str| named(name, volumes()[0].take());
    json!({"volumeClaimTemplates": names.into_iter().map(|name| entry(name.as_ref())).collect::<Value>()})
}

fn bad_volumes() -> Vec<(Value, &'static str)> {
    vec![
        (with_volumes((0..257).map(|it| format!("v{it}"))), "at most 256 volumes"),
        (with_volumes(["My_Data"]), "metadata.name in body should match"),
    ]
}

fn nameless_volume() -> (Value, &'static str) {
    let entry = json!({"spec": volumes()[0]["spec"]});
    (
        json!({"volumeClaimTemplates": [entry]}),
        "give each volume a metadata.name",
    )
}

#[tokio::test]
async fn bad_sandboxes_are_refused_and_stored_ones_are_spared() {
    let lab = Lab::open().await;
    let specs = bad_volumes().into_iter().chain([nameless_volume()]);
    let mut cases: Vec<_> = specs.map(|(spec, text)| (sandbox("box", spec), text)).collect();
    let serving = json!({"service": true, "shutdownTime": "2999-01-01T00:00:00Z"});
    cases.push((sandbox(&"x".repeat(64), serving), "63 characters"));
    lab.assert_refuses_and_spares(&cases, &json!({"spec": {"operatingMode": "Suspended"}}))
        .await;

    lab.apply(&sandbox("kept", with_volumes(["data"]))).await;
    for spec in [json!({}), with_volumes(["other"])] {
        let refusal = lab.try_apply(&sandbox("kept", spec)).await.unwrap_err().to_string();
        assert!(refusal.contains("immutable"), "{refusal}");
    }
}

#[tokio::test]
async fn bad_templates_are_refused_and_stored_ones_are_spared() {
    let lab = Lab::open().await;
    let mut on_host = json!({"podTemplate": {"spec": {"hostNetwork": true}}});
    let own = [
        nameless_volume(),
        (on_host.clone(), "set networkPolicyManagement to Unmanaged"),
        (
            json!({"sextet": {"resize": [{"maxAllowed": {"memory": "2GB"}}]}}),
            "memory in body should match",
        ),
    ];
    let specs = bad_volumes().into_iter().chain(own);
    let cases: Vec<_> = specs.map(|(spec, text)| (template(spec), text)).collect();
    let elsewhere =
        json!({"spec": {"podTemplate": {"spec": {"hostname": "new"}}, "sextet": {"idleTimeoutSeconds": 9}}});
    lab.assert_refuses_and_spares(&cases, &elsewhere).await;

    on_host["networkPolicyManagement"] = "Unmanaged".into();
    on_host["sextet"] = json!({"resize": [{"maxAllowed": {"cpu": 2, "memory": "1.5Gi"}}]});
    lab.apply(&template(on_host)).await;
}

#[tokio::test]
async fn bad_pools_are_refused_and_stored_ones_are_spared() {
    let lab = Lab::open().await;
    let cases = [
        (json!({"sandboxTemplateRef": {"name": ""}}), "name of a SandboxTemplate"),
        (
            json!({"sandboxTemplateRef": {"name": "other/shell"}}),
            "in this namespace",
        ),
        (
            json!({"updateStrategy": {"type": "Recreate"}, "sextet": {"rollingUpdate": {}}}),
            "remove one",
        ),
        (
            json!({"sextet": {"autoscaling": {"minReplicas": 3, "maxReplicas": 2}}}),
            "must not exceed maxReplicas",
        ),
        (
            json!({"sextet": {"claimLifetime": {"defaultSeconds": 3, "maxSeconds": 2}}}),
            "must not exceed maxSeconds",
        ),
    ];
    let elsewhere = json!({"spec": {"replicas": 5, "sextet": {"claimLifetime": {"shutdownPolicy": "Retain"}}}});
    lab.assert_refuses_and_spares(&cases.map(|(spec, text)| (pool(1, spec), text)), &elsewhere)
        .await;
}

#[tokio::test]
async fn bad_claims_are_refused_and_stored_ones_are_spared() {
    let lab = Lab::open().await;
    let adding = |kind: &str, key: &str, value: &str| json!({"additionalPodMetadata": {kind: {key: value}}});
    let file = |file: Value| json!({"sextet": {"files": [file]}});
    let variables = vec![json!({"name": "A", "value": ""}); 1_001];
    let own = [
        (
            json!({"warmPoolRef": {"name": "Warm Pool"}}),
            "name of a SandboxWarmPool",
        ),
        (adding("labels", "user", "ann"), "such as sandbox.users.io/user"),
        (
            adding("labels", "sandbox.users.io/user", "ann@example.com"),
            "should match",
        ),
        (adding("annotations", "my note", ""), "such as example.com/note"),
        (adding("annotations", "node.kubernetes.io/a", ""), "are reserved"),
        (adding("annotations", "agents.x-k8s.io/a", ""), "are reserved"),
        (json!({"env": variables}), "at most 1000 variables"),
        (json!({"env": [{"name": "", "value": "a"}]}), "each with a name"),
        (file(json!({"name": "a"})), "either value or secretKeyRef"),
        (file(json!({"name": "../a", "value": ""})), "name in body should match"),
        (
            file(json!({"name": "a", "secretKeyRef": {"name": "other/a", "key": "a"}})),
            "secretKeyRef.name in body should match",
        ),
        (
            json!({"sextet": {"resources": [{"requests": {"cpu": "half"}}]}}),
            "cpu in body should match",
        ),
        (
            json!({"volumeClaimTemplates": volumes(), "sextet": {"memberPolicy": "ReadyOnly"}}),
            "need a cold start",
        ),
    ];
    let specs = bad_volumes().into_iter().chain(own);
    let cases: Vec<_> = specs.map(|(spec, text)| (claim("mine", spec), text)).collect();
    let elsewhere = json!({"spec": {"lifecycle": {"shutdownTime": "2999-01-01T00:00:00Z"}}});
    lab.assert_refuses_and_spares(&cases, &elsewhere).await;

    let metadata = json!({
        "labels": {"a.corp.example/User_1": "", "sandbox.users.io/user": "Ann.B"},
        "annotations": {"note": "", "notk8s.io/a": "", "cluster-autoscaler.kubernetes.io/safe-to-evict": "false"},
    });
    let mut good = file(json!({"name": ".env", "value": ""}));
    good["additionalPodMetadata"] = metadata;
    good["volumeClaimTemplates"] = nameless_volume().0["volumeClaimTemplates"].take();
    lab.apply(&claim("good", good)).await;
}
