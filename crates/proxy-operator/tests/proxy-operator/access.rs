//! From Backends, Roles and bindings to the ConfigMap, and back to their statuses.

use serde_json::{Value, json};
use testkit::{Fault, Link, Program, http_get, status::own_fields, until};

use crate::{
    hooks,
    support::{BINDING, CALM, Edge, GATE, ROLE, apply_all, condition, example, object, spec},
};

const STAFF_READS: &str = "- backend: wiki\n";

#[tokio::test]
async fn a_revocation_waits_for_nothing() {
    let (edge, replica) = Edge::running(&[]).await;
    edge.admit_anything().await;
    let binding = example("access.yaml").pop().unwrap();
    let grant_and_revoke = async || {
        edge.apply(&binding).await;
        edge.file_has("roles.yaml", STAFF_READS, true).await;
        edge.delete(BINDING, "edge/staff").await;
        edge.file_has("roles.yaml", STAFF_READS, false).await;
    };
    edge.patch_status("EtcdCluster", "edge/gate-datastore", json!({"ready": false}))
        .await;
    edge.gate_says("WaitingForDatastore").await;
    grant_and_revoke().await;

    edge.delete("Secret", "edge/oauth-client").await;
    edge.gate_says("InvalidSpec").await;
    grant_and_revoke().await;

    edge.patch(
        "Proxy",
        GATE,
        spec(json!({"roleSelector": {"matchExpressions": [{"key": "a", "operator": "In"}]}})),
    )
    .await;
    edge.wait_for_event("gate", "Warning InvalidSpec: roleSelector: In needs values")
        .await;
    grant_and_revoke().await;

    // Every other write now hangs, and so does the one worker.
    replica.link.intercept(|request| {
        if request.is_write() && request.resource != "configmaps" {
            Fault::Swallow
        } else {
            Fault::None
        }
    });
    edge.patch("Proxy", GATE, spec(json!({"replicas": 3}))).await;
    grant_and_revoke().await;
    edge.patch(
        "Backend",
        "edge/wiki",
        json!({"metadata": {"finalizers": ["example.com/slow"]}}),
    )
    .await;
    edge.delete("Backend", "edge/wiki").await;
    edge.file_has("proxies.yaml", "wiki", false).await;
}

#[tokio::test]
async fn a_proxy_that_a_finalizer_holds_still_gets_revocations() {
    let (edge, replica) = Edge::running(&[]).await;
    edge.file_has("roles.yaml", STAFF_READS, true).await;
    edge.patch("Proxy", GATE, json!({"metadata": {"finalizers": ["example.com/slow"]}}))
        .await;
    edge.delete("Proxy", GATE).await;
    replica.link.settle(CALM).await;
    edge.delete(BINDING, "edge/staff").await;
    edge.file_has("roles.yaml", STAFF_READS, false).await;

    // As the garbage collector does in a foreground deletion.
    edge.delete("ConfigMap", "edge/gate-proxy").await;
    edge.delete("Backend", "edge/wiki").await;
    replica.link.settle(CALM).await;
    assert_eq!(edge.get("ConfigMap", "edge/gate-proxy").await, None);
}

/// As when the webhook that converts them has gone with the old operator.
#[tokio::test]
async fn a_revocation_needs_no_list_of_another_projects_kind() {
    let (edge, replica) = Edge::running(&["--enable-gateway-api"]).await;
    apply_all(&edge, example("gateway.yaml")).await;
    edge.file_has("proxies.yaml", "handbook", true).await;
    drop(replica);

    let link = Link::to(&edge.account.client).await;
    link.intercept(|request| match request.resource.as_str() {
        "etcdclusters" | "certificates" | "issuers" | "podmonitors" | "gateways" => Fault::Refuse(500),
        _ => Fault::None,
    });
    let program = Program::spawn(edge.command(&link).args(["--disable-webhook", "--enable-gateway-api"]));
    edge.delete(BINDING, "edge/staff").await;
    edge.file_has("roles.yaml", STAFF_READS, false).await;
    let status = edge.gate_says("WaitingForCertificate").await;
    assert!(status.to_string().contains("cannot read certificates"), "{status}");
    until("the route to wait", async || {
        program.debug_state().await.to_string().contains("WaitingForGatewayAPI")
    })
    .await;
    let readiness = async || http_get(&format!("{}/readyz", program.admin_url())).await.unwrap();
    assert!(readiness().await.text.contains("cannot read gateways"));

    link.intercept(|_| Fault::None);
    edge.gate_says("Ready").await;
    until("readiness", async || readiness().await.code == 200).await;
    assert!(
        !link.writes().iter().any(|write| write.starts_with("delete")),
        "{:?}",
        link.writes()
    );
}

#[tokio::test]
async fn statuses_follow_what_is_served() {
    let (edge, replica) = Edge::running(&[]).await;
    edge.admit_anything().await;
    let served = async |key, url: Value| {
        edge.wait_for("Backend", key, |backend| {
            backend["status"]["deployedBy"][0]["url"] == url
        })
        .await["status"]
            .take()
    };
    let status = served("data/db", "https://db.ssh.example.com".into()).await;
    assert_eq!(
        status["deployedBy"],
        json!([{"name": "gate", "namespace": "edge", "url": "https://db.ssh.example.com"}])
    );
    edge.wait_for(ROLE, "edge/staff", |role| {
        role["status"]["backends"] == json!(["edge/gate-admin/", "edge/wiki/read"])
    })
    .await;
    edge.delete(BINDING, "edge/staff").await;
    edge.wait_for(ROLE, "edge/staff", |role| role["status"]["backends"] == json!([]))
        .await;

    replica.link.settle(CALM).await;
    let earlier = replica.link.writes().len();
    edge.patch("Backend", "edge/wiki", spec(json!({"allowRootUser": true})))
        .await;
    edge.wait_until("Backend", "edge/wiki", "Accepted", "Accepted").await;
    replica.link.settle(CALM).await;
    assert_eq!(
        replica.link.writes()[earlier..],
        ["patch configmaps edge/gate-proxy", "patch backends/status edge/wiki"]
    );

    edge.patch("Backend", "edge/wiki", spec(json!({"fqdn": "wiki.example.org"})))
        .await;
    served("edge/wiki", "https://wiki.example.org".into()).await;
    edge.wait_for("Certificate", GATE, |found| {
        found["spec"]["dnsNames"][3] == "wiki.example.org"
    })
    .await;
    edge.delete("Service", "edge/wiki").await;
    assert!(
        edge.wait_until("Backend", "edge/wiki", "Accepted", "FindServiceError")
            .await["deployedBy"]
            .is_array()
    );
    edge.patch("Backend", "edge/wiki", json!({"metadata": {"labels": null}}))
        .await;
    let status = served("edge/wiki", Value::Null).await;
    assert_eq!(
        (own_fields(&status), condition(&status, "Accepted")),
        (json!({}), &Value::Null)
    );
    assert_eq!(condition(&status, "Ready")["reason"], "NotSelected");
    edge.wait_for("Proxy", GATE, |proxy| proxy["status"]["numberOfBackends"] == 2)
        .await;
    edge.patch(
        "Backend",
        "edge/wiki",
        json!({"metadata": {"labels": {"proxy": "gate"}}}),
    )
    .await;
    assert!(
        edge.wait_until("Backend", "edge/wiki", "Accepted", "FindServiceError")
            .await["deployedBy"]
            .is_null()
    );
    edge.apply(&example("access.yaml")[0]).await;
    served("edge/wiki", "https://wiki.example.org".into()).await;

    for (fault, reason) in [
        ("gate-dashboard.example.com", "Conflict"),
        ("*.example.org", "InvalidSpec"),
    ] {
        edge.patch("Backend", "edge/wiki", spec(json!({"fqdn": fault}))).await;
        assert!(edge.wait_until("Backend", "edge/wiki", "Accepted", reason).await["deployedBy"].is_null());
        edge.patch("Backend", "edge/wiki", spec(json!({"fqdn": null}))).await;
        served("edge/wiki", "https://wiki.example.com".into()).await;
    }

    let mut second = example("gate.yaml").pop().unwrap();
    json_patch::merge(
        &mut second,
        &json!({"metadata": {"name": "door"}, "spec": {"domain": "example.net"}}),
    );
    edge.apply(&second).await;
    edge.bring_up("edge/door").await;
    edge.wait_for("Backend", "data/db", |backend| {
        backend["status"]["deployedBy"][1]["name"] == "door"
    })
    .await;
    edge.delete("Proxy", GATE).await;
    assert!(served("data/db", "https://db.ssh.example.net".into()).await["deployedBy"][1].is_null());
}

#[tokio::test]
async fn a_fault_is_reported_on_its_object_and_costs_no_other() {
    let (edge, _replica) = Edge::running(&[]).await;
    edge.admit_anything().await;
    let clean = edge.must_get("ConfigMap", "edge/gate-proxy").await["data"].take();
    let route = |route: Value| json!({"http": [route]});
    let faults = [
        ("thief", json!({"fqdn": "wiki.example.com"}), "Conflict"),
        ("duration", json!({"maxSessionDuration": "a while"}), "InvalidSpec"),
        ("path", route(json!({"path": "api", "agent": true})), "InvalidRoute"),
        (
            "location",
            json!({"permissions": [{"locations": [{"any": "/{id"}]}]}),
            "InvalidLocation",
        ),
        (
            "socket",
            json!({"socket": {"serviceSelector": {"name": "none"}}}),
            "FindServiceError",
        ),
        (
            "port",
            route(json!({"path": "/", "serviceSelector": {"namespace": "data", "name": "pg", "port": "x"}})),
            "RefNotPermitted",
        ),
    ];
    // A namespace that loses on its key too, should the ages be equal.
    for (name, fault, reason) in faults {
        edge.apply(&object("Backend", &format!("tenant/{name}"), spec(fault)))
            .await;
        edge.wait_until("Backend", &format!("tenant/{name}"), "Accepted", reason)
            .await;
        edge.wait_for_event(name, &format!("Warning {reason}: Proxy edge/gate: "))
            .await;
    }
    let subjects =
        json!([{"kind": "RpcPermission", "name": "none"}, {"kind": "Backend", "name": "wiki", "permission": "write"}]);
    let binding = json!({"roleRef": {"namespace": "edge", "name": "staff"}, "subjects": subjects});
    edge.annotate(ROLE, "edge/staff", "allow-from-namespaces", "tenant")
        .await;
    let younger = [
        object("Role", "tenant/gate-admin", json!({})),
        object("RoleBinding", "tenant/greedy", binding),
    ];
    apply_all(&edge, younger).await;
    edge.wait_for_event("gate-admin", "Warning Conflict: Proxy edge/gate: left out")
        .await;
    edge.wait_for_event("greedy", "Warning UnresolvedSubject").await;
    edge.wait_for_event("greedy", "Warning RefNotPermitted").await;

    let data = edge.must_get("ConfigMap", "edge/gate-proxy").await["data"].take();
    let entries = |data: &Value| serde_saphyr::from_str::<Vec<Value>>(data["proxies.yaml"].as_str().unwrap()).unwrap();
    let added: Vec<Value> = entries(&data)
        .into_iter()
        .filter(|entry| !entries(&clean).contains(entry))
        .collect();
    assert_eq!(
        (entries(&data).len(), added.len(), &data["roles.yaml"]),
        (7, 4, &clean["roles.yaml"])
    );
    assert!(
        added
            .iter()
            .all(|entry| entry["http"].is_null() && entry["socket"].is_null())
    );

    edge.patch(
        "Service",
        "data/pg",
        json!({"metadata": {"annotations": {"proxy.f110.dev/allow-from-namespaces": "tenant"}}}),
    )
    .await;
    edge.wait_until("Backend", "tenant/port", "Accepted", "PortNotFound")
        .await;
    edge.delete("Backend", "edge/wiki").await;
    edge.wait_until("Backend", "tenant/thief", "Accepted", "Accepted").await;

    let mut borrower = hooks::backend(&json!({"credentialSecretNamespace": "edge"}));
    json_patch::merge(
        &mut borrower,
        &json!({"metadata": {"namespace": "tenant"}, "spec": {"http": null}}),
    );
    edge.apply(&borrower).await;
    let status = edge
        .wait_until("Backend", "tenant/ci", "Accepted", "RefNotPermitted")
        .await;
    assert!(
        condition(&status, "Accepted")["message"]
            .as_str()
            .unwrap()
            .contains("Secret edge/github-app")
    );
    assert_eq!(edge.source_of("InvalidRoute").await, "proxy-controller");
}

#[tokio::test]
async fn edits_of_backends_give_the_files_of_a_fresh_start_and_read_no_secret() {
    let (edge, replica) = Edge::running(&[]).await;
    replica.link.settle(CALM).await;
    let earlier = replica.link.requests().len();
    for minutes in 1..=5 {
        let duration = spec(json!({"maxSessionDuration": format!("{minutes}m")}));
        for key in ["edge/wiki", "data/db"] {
            edge.patch("Backend", key, duration.clone()).await;
        }
        edge.wait_until("Backend", "data/db", "Ready", "Accepted").await;
    }
    edge.wait_until("Backend", "edge/wiki", "Ready", "Accepted").await;
    let files = edge.files().await;
    assert_eq!(files[0].matches("max_session_duration: 5m0s").count(), 2);
    let reads_a_secret = |it: &&testkit::Request| it.verb == "get" && it.resource == "secrets";
    assert_eq!(
        replica.link.requests()[earlier..].iter().filter(reads_a_secret).count(),
        0
    );

    drop(replica);
    let fresh = edge.replica(&[]).await;
    fresh.link.settle(CALM).await;
    assert_eq!(edge.files().await, files);
    assert_eq!(fresh.link.writes(), [""; 0]);
}

#[tokio::test]
async fn only_the_secrets_and_config_maps_of_a_proxy_are_read() {
    let (edge, replica) = Edge::running(&[]).await;
    drop(replica);
    for kind in ["Secret", "ConfigMap"] {
        edge.apply(&object(kind, "edge/unrelated", json!({}))).await;
    }
    let replica = edge.replica(&[]).await;
    edge.patch("ConfigMap", "edge/gate-proxy", json!({"data": {"roles.yaml": "[]"}}))
        .await;
    edge.file_has("roles.yaml", "name: staff", true).await;
    replica.link.settle(CALM).await;
    for request in replica.link.requests() {
        assert_ne!(request.key, "edge/unrelated");
        assert!(request.resource != "secrets" || !request.is_full_list(), "{request}");
    }
}
