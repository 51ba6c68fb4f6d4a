//! A Proxy and its children.

use std::time::Duration;

use serde_json::{Value, json};
use testkit::{Cluster, Fault, Link, PATIENCE, Program, Replica, Watches, eventually_within, http_get, until};

use crate::support::{
    BINDING, CALM, DEPLOYMENTS, Edge, GATE, ROLE, apply_all, chart, example, foreign_crds, object, secret, spec,
    start_datastore, start_pods,
};

pub(crate) async fn templates(edge: &Edge) -> Vec<Value> {
    let mut templates = Vec::new();
    for key in DEPLOYMENTS {
        templates.push(edge.must_get("Deployment", key).await["spec"]["template"].take());
    }
    templates
}

#[tokio::test]
async fn each_gate_holds_back_what_follows_it() {
    let edge = Edge::open().await;
    let replica = edge.replica(&[]).await;
    let [client_secret, issuer, proxy] = example("gate.yaml").try_into().unwrap();
    edge.apply(&proxy).await;
    assert_eq!(edge.gate_says("InvalidSpec").await["phase"], "Error");
    edge.wait_for_event(
        "gate",
        "Warning InvalidSpec: identityProvider.clientSecretRef: there is no Secret",
    )
    .await;
    assert!(
        replica
            .link
            .writes()
            .iter()
            .all(|write| write == "patch proxies/status edge/gate")
    );

    apply_all(
        &edge,
        [secret("edge/gate-privkey", "privkey.pem", "my own"), client_secret],
    )
    .await;
    assert_eq!(edge.gate_says("IssuerUnavailable").await["phase"], "Creating");
    edge.apply(&issuer).await;
    assert_eq!(edge.gate_says("WaitingForCertificate").await["phase"], "Creating");
    edge.delete("Issuer", "edge/self-signed").await;
    assert_eq!(
        edge.must_get("Certificate", GATE).await["spec"]["dnsNames"],
        json!(["*.example.com", "example.com"])
    );
    assert_eq!(
        (edge.list("EtcdCluster").await, edge.list("Backend").await),
        (vec![], vec![])
    );

    edge.apply(&secret("edge/gate-cert", "tls.crt", "a certificate")).await;
    assert_eq!(edge.gate_says("WaitingForDatastore").await["caSecretName"], Value::Null);
    for (endpoint, secret) in [("", "oauth-client"), ("https://etcd:2379", "missing")] {
        let status = json!({"ready": true, "clientEndpoint": endpoint, "clientCertSecretName": secret});
        edge.patch_status("EtcdCluster", "edge/gate-datastore", status).await;
        replica.link.settle(CALM).await;
        assert_eq!(edge.gate_says("WaitingForDatastore").await["caSecretName"], Value::Null);
    }
    start_datastore(&edge, GATE).await;
    edge.wait_for("Deployment", DEPLOYMENTS[0], |_| true).await;
    assert_eq!(edge.gate_says("WaitingForRPCServer").await["caSecretName"], "gate-ca");
    assert_eq!(edge.list("Deployment").await.len(), 1);

    start_pods(&edge, DEPLOYMENTS[0]).await;
    edge.gate_says("IssuerUnavailable").await;
    edge.wait_for_event("gate", "Warning IssuerUnavailable: get Issuer self-signed")
        .await;
    assert_eq!(edge.get("Deployment", DEPLOYMENTS[2]).await, None);
    edge.apply(&issuer).await;
    edge.wait_for("Proxy", GATE, |proxy| {
        proxy["status"]["phase"] == "Running" && proxy["status"]["ready"] == false
    })
    .await;
    start_pods(&edge, DEPLOYMENTS[1]).await;
    start_pods(&edge, DEPLOYMENTS[2]).await;
    let status = edge.gate_says("Ready").await;
    assert_eq!(
        json!([
            status["ready"],
            status["numberOfBackends"],
            status["numberOfRoles"],
            status["numberOfRpcPermissions"]
        ]),
        json!([true, 1, 1, 1])
    );

    let writes = replica.link.writes();
    let position = |write: &str| writes.iter().position(|other| other == write).unwrap();
    for map in ["gate-proxy", "gate-rpcserver"] {
        assert!(
            position(&format!("create configmaps edge/{map}")) < position("create deployments edge/gate-rpcserver")
        );
    }
    assert!(
        !writes
            .iter()
            .any(|write| write.contains("gate-privkey") || write.starts_with("patch deployments")),
        "{writes:#?}"
    );
    assert_eq!(templates(&edge).await[2]["spec"]["volumes"][3]["name"], "privatekey");
    let issuers = [
        ("Issuer", json!({"acme": {}}), false),
        ("ClusterIssuer", json!({"ca": {}}), true),
        ("ExternalIssuer", Value::Null, false),
    ];
    for (kind, issuer, is_private) in issuers {
        if issuer.is_object() {
            let metadata = if is_private {
                json!({"name": "other"})
            } else {
                json!({"namespace": "edge", "name": "other"})
            };
            edge.apply(
                &json!({"apiVersion": "cert-manager.io/v1", "kind": kind, "metadata": metadata, "spec": issuer}),
            )
            .await;
        }
        edge.patch(
            "Proxy",
            GATE,
            spec(json!({"issuerRef": {"kind": kind, "name": "other"}})),
        )
        .await;
        edge.roll_out().await;
        assert_eq!(
            templates(&edge).await[2]["spec"]["volumes"][3]["name"] == "privatekey",
            is_private,
            "{kind}"
        );
    }
    assert!(
        replica
            .program
            .metric(r#"heimdallr_operator_proxy_created{name="gate",namespace="edge"}"#)
            .await
            > Some(0)
    );
}

#[tokio::test]
async fn a_lost_secret_is_never_made_again_and_a_rotated_one_rolls_its_pods() {
    let (edge, replica) = Edge::running(&[]).await;
    let before = templates(&edge).await;
    let key = edge.must_get("Secret", "edge/gate-ca").await;
    edge.delete("Secret", "edge/gate-ca").await;
    assert_eq!(edge.gate_says("SecretLost").await["phase"], "Error");
    drop(replica);
    let replica = edge.replica(&[]).await;
    edge.patch("Proxy", GATE, spec(json!({"replicas": 1}))).await;
    edge.gate_says("SecretLost").await;
    assert_eq!(edge.get("Secret", "edge/gate-ca").await, None);

    // Restored as an old release would have left it.
    let owner =
        |kind, uid: &Value| json!({"apiVersion": "proxy.f110.dev/v1alpha2", "kind": kind, "name": "gate", "uid": uid});
    let owners = [
        owner("Proxy", &edge.must_get("Proxy", GATE).await["metadata"]["uid"]),
        owner("Role", &"other".into()),
    ];
    edge.apply(&object(
        "Secret",
        "edge/gate-ca",
        json!({"metadata": {"ownerReferences": owners}, "data": key["data"]}),
    ))
    .await;
    edge.roll_out().await;
    assert_eq!(
        edge.must_get("Secret", "edge/gate-ca").await["metadata"]["ownerReferences"],
        json!([owners[1]])
    );
    edge.apply(&secret("edge/gate-cert", "tls.crt", "a renewed certificate"))
        .await;
    replica.link.settle(CALM).await;
    assert_eq!(templates(&edge).await, before);

    edge.apply(&secret("edge/oauth-client", "client_secret", "rotated"))
        .await;
    edge.wait_for("Deployment", GATE, |found| {
        found["spec"]["template"]["metadata"]["annotations"]["checksum/secrets"].is_string()
    })
    .await;
    let after = templates(&edge).await;
    assert_eq!((&after[0], &after[2]), (&before[0], &before[2]));

    // Nor is one made under another name, which may be a typo or yet to arrive.
    edge.patch(
        "Proxy",
        GATE,
        spec(json!({"session": {"type": "memcached", "keySecretRef": {"name": "keys"}}})),
    )
    .await;
    assert!(
        edge.gate_says("SecretLost")
            .await
            .to_string()
            .contains("no Secret keys to take the place of gate-cookie")
    );
    assert_eq!(
        (edge.get("Secret", "edge/keys").await, templates(&edge).await),
        (None, after)
    );
    edge.apply(&secret("edge/keys", "cookie_secret", "my own")).await;
    assert_eq!(edge.roll_out().await["cookieSecretName"], "keys");
}

#[tokio::test]
async fn an_invalid_domain_reaches_no_backends_url() {
    let (edge, replica) = Edge::running(&[]).await;
    edge.admit_anything().await;
    let url = |backend: &Value| backend["status"]["deployedBy"][0]["url"].clone();
    let before = url(&edge
        .wait_for("Backend", "edge/wiki", |backend| url(backend).is_string())
        .await);
    edge.patch("Proxy", GATE, spec(json!({"domain": "https://example.org"})))
        .await;
    edge.gate_says("InvalidSpec").await;
    replica.link.settle(CALM).await;
    assert_eq!(url(&edge.must_get("Backend", "edge/wiki").await), before);
    let (code, plan) = edge.plan(&replica.link, &[]).await;
    assert!(
        code == 1 && plan.starts_with("No writes are due.") && plan.contains("InvalidSpec"),
        "{plan}"
    );

    edge.patch("Proxy", GATE, spec(json!({"domain": "example.org"}))).await;
    edge.wait_for("Backend", "edge/wiki", |backend| {
        url(backend).to_string().contains(".example.org")
    })
    .await;
}

#[tokio::test]
async fn a_proxy_that_is_being_deleted_adopts_and_makes_nothing() {
    let (edge, replica) = Edge::running(&[]).await;
    edge.patch("Proxy", GATE, json!({"metadata": {"finalizers": ["example.com/slow"]}}))
        .await;
    replica.link.settle(CALM).await;
    // As under `--cascade=orphan`, with the operator yet to hear of the deletion.
    replica.link.watches(Watches::Lagging("proxies".into(), PATIENCE * 9));
    edge.delete("Proxy", GATE).await;
    edge.patch("Certificate", GATE, json!({"metadata": {"ownerReferences": null}}))
        .await;
    until("the pass to end", async || {
        replica
            .program
            .debug_state()
            .await
            .to_string()
            .contains("is being deleted")
    })
    .await;

    replica.link.watches(Watches::Prompt);
    replica.link.expire_watches();
    edge.wait_for("Backend", "edge/wiki", |backend| {
        backend["status"]["deployedBy"].is_null()
    })
    .await;
    edge.delete("Service", GATE).await;
    replica.link.settle(CALM).await;
    assert_eq!(
        edge.must_get("Certificate", GATE).await["metadata"]["ownerReferences"],
        Value::Null
    );
    assert_eq!(edge.get("Service", GATE).await, None);
}

#[tokio::test]
async fn monitors_are_skipped_where_their_kinds_are_not_served() {
    let edge = Edge::open().await;
    let replica = Replica::start(&edge.account, |link| {
        link.intercept(|request| {
            if request.resource.ends_with("monitors") {
                Fault::Refuse(404)
            } else {
                Fault::None
            }
        });
        let mut command = edge.command(link);
        command.args(["--dev", "--disable-webhook"]);
        command
    })
    .await;
    let mut objects = example("gate.yaml");
    objects[2]["spec"]["monitor"] = json!({"prometheusMonitoring": true});
    apply_all(&edge, objects).await;
    edge.bring_up(GATE).await;
    edge.roll_out().await;
    assert!(!replica.link.writes().iter().any(|write| write.contains("monitors")));
    assert_eq!(edge.events("gate").await, [""; 0]);
}

#[tokio::test]
#[ignore = "slow: a missing kind is looked for once a minute"]
async fn it_goes_on_once_cert_manager_is_installed() {
    let cluster = Cluster::private().await;
    let account = chart().grant_access(&cluster).await;
    let github = crate::fake_github::FakeGitHub::start().await;
    let link = Link::to(&account.client).await;
    let edge = Edge {
        account,
        cluster,
        github,
        trusted: None,
    };
    let program = Program::spawn(edge.command(&link).args(["--dev", "--disable-webhook"]));
    let [client_secret, issuer, proxy] = example("gate.yaml").try_into().unwrap();
    apply_all(&edge, [client_secret, proxy]).await;
    assert!(
        edge.gate_says("WaitingForCertificate")
            .await
            .to_string()
            .contains("install cert-manager")
    );

    edge.install_crds(foreign_crds()).await;
    edge.apply(&issuer).await;
    eventually_within(Duration::from_mins(3), "the Certificate", async || {
        edge.get("Certificate", GATE).await
    })
    .await;
    assert_eq!(
        http_get(&format!("{}/readyz", program.admin_url())).await.unwrap().code,
        200
    );
    edge.bring_up(GATE).await;
}

#[tokio::test]
async fn drift_is_repaired_and_what_others_own_is_kept() {
    let (edge, replica) = Edge::running(&[]).await;
    let service = edge.must_get("Service", GATE).await;
    let before = templates(&edge).await;
    let restarted = json!({"annotations": {"kubectl.kubernetes.io/restartedAt": "now"}});
    let mut pod = before[1]["spec"].clone();
    pod["nodeSelector"] = json!({"zone": "edge"});
    let mut drifted = pod.clone();
    drifted["containers"][0]["args"] = json!(["--help"]);
    edge.patch(
        "Deployment",
        GATE,
        spec(json!({"template": {"metadata": restarted, "spec": drifted}})),
    )
    .await;
    edge.wait_for("Deployment", GATE, |found| found["spec"]["template"]["spec"] == pod)
        .await;
    assert_eq!(
        templates(&edge).await[1]["metadata"]["annotations"]["kubectl.kubernetes.io/restartedAt"],
        "now"
    );
    edge.patch(
        "ConfigMap",
        "edge/gate-proxy",
        json!({"data": {"roles.yaml": "[]", "stray": "x"}}),
    )
    .await;
    edge.wait_for("ConfigMap", "edge/gate-proxy", |map| {
        map["data"]["stray"] == "x" && map["data"]["roles.yaml"] != "[]"
    })
    .await;
    edge.patch(ROLE, "edge/gate-admin", spec(json!({"title": "mine"})))
        .await;
    edge.delete(BINDING, "edge/gate-admin-dashboard").await;
    edge.wait_for(BINDING, "edge/gate-admin-dashboard", |_| true).await;
    edge.file_has("roles.yaml", "title: mine", true).await;

    let claim = json!({"spec": {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "8Gi"}}}});
    edge.patch(
        "EtcdCluster",
        "edge/gate-datastore",
        spec(json!({"volumeClaimTemplate": claim})),
    )
    .await;
    edge.patch_status("EtcdCluster", "edge/gate-datastore", json!({"ready": false}))
        .await;
    edge.gate_says("WaitingForDatastore").await;
    let edit = json!({
        "replicas": 0, "httpPort": 80, "loadBalancerIp": "192.0.2.1", "dataStore": {"etcd": {"version": "v3.5.1"}},
        "monitor": {"prometheusMonitoring": true, "labels": {"team": "edge"}},
    });
    edge.patch("Proxy", GATE, spec(edit)).await;
    assert_eq!(edge.gate_says("WaitingForDatastore").await["phase"], "Running");
    assert_eq!(
        edge.must_get("EtcdCluster", "edge/gate-datastore").await["spec"]["version"],
        "v3.6.17"
    );
    start_datastore(&edge, GATE).await;
    edge.roll_out().await;
    let datastore = edge.must_get("EtcdCluster", "edge/gate-datastore").await["spec"].take();
    assert_eq!(
        (&datastore["version"], &datastore["volumeClaimTemplate"]),
        (&json!("v3.5.1"), &claim)
    );
    let edited = edge.must_get("Service", GATE).await["spec"].take();
    assert_eq!(
        (&edited["clusterIP"], &edited["ports"][0]),
        (&service["spec"]["clusterIP"], &service["spec"]["ports"][0])
    );
    assert_eq!(
        json!([edited["loadBalancerIP"], edited["ports"][1]["targetPort"]]),
        json!(["192.0.2.1", 4002])
    );
    assert_eq!(
        edge.must_get("PodDisruptionBudget", GATE).await["spec"]["minAvailable"],
        0
    );
    assert_eq!(
        edge.must_get("PodMonitor", "edge/gate-datastore").await["metadata"]["labels"],
        json!({"team": "edge"})
    );
    edge.must_get("ServiceMonitor", "edge/gate-rpcserver").await;

    edge.patch(
        "PodMonitor",
        "edge/gate-datastore",
        json!({"metadata": {"labels": {"theirs": "x"}}}),
    )
    .await;
    edge.patch("Proxy", GATE, spec(json!({"monitor": {"labels": {"team": null}}})))
        .await;
    edge.wait_for("PodMonitor", "edge/gate-datastore", |found| {
        found["metadata"]["labels"] == json!({"theirs": "x"})
    })
    .await;
    edge.patch(
        "Proxy",
        GATE,
        spec(json!({"monitor": null, "httpPort": null, "loadBalancerIp": null})),
    )
    .await;
    edge.roll_out().await;
    assert_eq!(edge.must_get("Service", GATE).await["spec"], service["spec"]);
    assert_eq!(
        (edge.list("PodMonitor").await, edge.list("ServiceMonitor").await),
        (vec![], vec![])
    );

    let owner = json!({"apiVersion": "v1", "kind": "Pod", "name": "other", "uid": "1", "controller": true});
    let theirs = json!({"metadata": {"ownerReferences": [owner]}, "data": {"config.yaml": "theirs"}});
    edge.patch("ConfigMap", "edge/gate-dashboard", theirs).await;
    assert_eq!(edge.gate_says("NameConflict").await["phase"], "Error");
    replica.link.settle(CALM).await;
    assert_eq!(
        edge.must_get("ConfigMap", "edge/gate-dashboard").await["data"]["config.yaml"],
        "theirs"
    );
    edge.patch(
        "ConfigMap",
        "edge/gate-dashboard",
        json!({"metadata": {"ownerReferences": null}}),
    )
    .await;
    edge.roll_out().await;
    assert_ne!(
        edge.must_get("ConfigMap", "edge/gate-dashboard").await["data"]["config.yaml"],
        "theirs"
    );
}
