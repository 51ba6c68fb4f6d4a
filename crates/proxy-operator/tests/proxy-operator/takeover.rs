//! Taking over from Heimdallr's operator.

use serde_json::{Value, json};
use testkit::{Cluster, Link, Replica};

use crate::{
    installation::templates,
    support::{BINDING, CALM, DEPLOYMENTS, Edge, GATE, ROLE, apply_all, example, foreign_crds, secret, start_pods},
};

/// It has neither `issuers` nor `ingresses/status`.
const UPSTREAM_RBAC: [&str; 14] = [
    "proxy.f110.dev proxies,backends,roles,rolebindings,rpcpermissions get,list,watch,create,update,patch,delete",
    "proxy.f110.dev proxies/status,backends/status,roles/status,proxies/finalizers get,update,patch",
    "etcd.f110.dev etcdclusters get,list,watch,create,update,patch,delete",
    "core secrets,configmaps,services get,list,watch,create,update,patch,delete",
    "apps deployments get,list,watch,create,update,patch,delete",
    "policy poddisruptionbudgets get,list,watch,create,update,patch,delete",
    "cert-manager.io certificates get,list,watch,create,update,patch,delete",
    "cert-manager.io clusterissuers get,list,watch",
    "monitoring.coreos.com servicemonitors,podmonitors get,list,watch,create,update,patch,delete",
    "networking.k8s.io ingresses get,list,watch,update,patch",
    "networking.k8s.io ingresses/finalizers get,update,patch",
    "networking.k8s.io ingressclasses get,list,watch",
    "core events create,patch",
    "coordination.k8s.io leases get,list,watch,create,update,patch,delete locally",
];

/// Volumes, each with its source and its folder.
const VOLUMES: [(&str, &str, &str); 11] = [
    ("ca-cert", "gate-ca", "ca"),
    ("server-cert", "gate-cert", "certs"),
    ("signing-priv-key", "gate-privkey", "privkey"),
    ("github-secret", "gate-github-secret", "github_secret"),
    ("cookie-secret", "gate-cookie-secret", "session"),
    ("config", "", "config"),
    ("config-proxy", "gate-proxy", "proxy"),
    ("idp-secret", "oauth-client", "idp"),
    ("internal-token", "gate-internal-token", "internal_token"),
    ("datastore-client-cert", "etcd-client", "datastore"),
    ("privatekey", "gate-privkey", "privkey"),
];

/// The Pod template that Heimdallr's operator gives a Deployment of the example, written without our code.
fn upstreams_template(name: &str) -> Value {
    let ports = |ports: [(&str, u16); 2]| ports.map(|(name, port)| json!({"name": name, "containerPort": port}));
    let sized = |cpu: [&str; 2], memory: &str| json!({"requests": {"cpu": cpu[0], "memory": memory}, "limits": {"cpu": cpu[1], "memory": "256Mi"}});
    let get = |path: &str, port: u16| json!({"httpGet": {"path": path, "port": port}});
    let field = |name: &str, path: &str| json!({"name": name, "valueFrom": {"fieldRef": {"fieldPath": path}}});
    let (checksum, mounted, mut container): (_, &[usize], _) = match name {
        "gate" => (
            "447927d38f4f8c943f55be08fe5d081b0f9c4a0f21ae9251a33eb933bb327efa",
            &[0, 1, 2, 3, 4, 5, 6, 7, 8, 9],
            json!({
                "name": "proxy", "command": ["/usr/local/bin/heimdallr-proxy"], "resources": sized(["100m", "1"], "128Mi"),
                "ports": ports([("https", 4000), ("internal", 4004)]),
                "livenessProbe": get("/liveness", 4004), "readinessProbe": get("/readiness", 4004),
                "env": [field("MY_IP_ADDRESS", "status.podIP"), field("MY_NAMESPACE", "metadata.namespace")],
            }),
        ),
        "gate-rpcserver" => (
            "20716db682faa0b485db7e9950ca48c6a9064a0ec7092c070a705198c5bab80e",
            &[0, 2, 5, 6, 8, 9],
            json!({
                "name": "rpcserver", "command": ["/usr/local/bin/heim-rpcserver"], "resources": sized(["100m", "1"], "128Mi"),
                "ports": ports([("https", 4001), ("metrics", 4005)]),
                "livenessProbe": {"grpc": {"port": 4005}}, "readinessProbe": {"grpc": {"port": 4005}},
            }),
        ),
        _ => (
            "10efc53c0fe18b931c444a527faef1eb06098a12ca75db8b8643bb6b1d24b5c8",
            &[0, 8, 5, 10],
            json!({
                "name": "dashboard", "command": ["/usr/local/bin/heim-dashboard"], "resources": sized(["10m", "100m"], "64Mi"),
                "imagePullPolicy": "IfNotPresent",
                "livenessProbe": get("/liveness", 4100), "readinessProbe": get("/readiness", 4100),
            }),
        ),
    };
    let component = container["name"].as_str().unwrap().to_owned();
    let mounted = || mounted.iter().map(|&index| VOLUMES[index]);
    let volumes = mounted().map(|(volume, source, _)| match volume {
        "config" => json!({"name": volume, "configMap": {"name": name}}),
        "config-proxy" => json!({"name": volume, "configMap": {"name": source}}),
        "ca-cert" if component != "rpcserver" => {
            json!({"name": volume, "secret": {"secretName": source, "items": [{"key": "ca.crt", "path": "ca.crt"}]}})
        }
        _ => json!({"name": volume, "secret": {"secretName": source}}),
    });
    container["volumeMounts"] = mounted()
        .map(|(volume, _, folder)| json!({"name": volume, "mountPath": format!("/etc/heimdallr/{folder}")}))
        .collect();
    container["image"] = json!(format!("ghcr.io/f110/heimdallr/{component}:v0.16.0"));
    container["args"] = json!(["-c", "/etc/heimdallr/config/config.yaml"]);
    let labels = json!({
        "app.kubernetes.io/name": "heimdallr", "app.kubernetes.io/instance": "gate", "app.kubernetes.io/component": component,
    });
    json!({
        "metadata": {"labels": labels, "annotations": {"checksum/config.yaml": checksum}},
        "spec": {"containers": [container], "volumes": volumes.collect::<Value>()},
    })
}

/// Heimdallr's own definitions drop our conditions, and its children lack our annotations.
#[tokio::test]
async fn under_upstreams_rbac_and_flags_nothing_restarts_and_it_comes_to_rest() {
    let edge = Edge::on(Cluster::with_guarded_owner_references().await).await;
    for mut crd in proxy_operator::api::crds().into_iter().take(3).map(|crd| json!(crd)) {
        let status = &mut crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["status"];
        status["properties"]
            .as_object_mut()
            .unwrap()
            .retain(|name, _| name != "conditions" && name != "observedGeneration");
        edge.apply(&crd).await;
    }
    // It adds to whatever we send, as a mutating webhook would.
    let mut certificates = foreign_crds().remove(0);
    let duration = json!({"duration": {"type": "string", "default": "2160h"}});
    certificates["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"] =
        json!({"spec": {"type": "object", "x-kubernetes-preserve-unknown-fields": true, "properties": duration}});
    edge.apply(&certificates).await;
    let replica = edge.replica(&["--enable-gateway-api"]).await;
    let [client_secret, mut issuer, mut proxy] = example("gate.yaml").try_into().unwrap();
    (issuer["kind"], issuer["metadata"]) = (json!("ClusterIssuer"), json!({"name": "self-signed"}));
    proxy["spec"]["issuerRef"]["kind"] = json!("ClusterIssuer");
    apply_all(&edge, [client_secret, issuer, proxy]).await;
    apply_all(
        &edge,
        ["access.yaml", "ingress.yaml", "gateway.yaml"]
            .into_iter()
            .flat_map(example),
    )
    .await;
    edge.bring_up(GATE).await;
    edge.wait_for("Proxy", GATE, |proxy| proxy["status"]["numberOfBackends"] == 5)
        .await;
    edge.wait_for("Ingress", "edge/news", |ingress| {
        ingress["status"]["loadBalancer"]["ingress"].is_array()
    })
    .await;
    assert!(replica.link.settle(CALM).await);
    drop(replica);
    for key in DEPLOYMENTS {
        let ours = edge.must_get("Deployment", key).await;
        let name = ours["metadata"]["name"].as_str().unwrap();
        let owners = &ours["metadata"]["ownerReferences"];
        let template = upstreams_template(name);
        let spec = json!({
            "replicas": ours["spec"]["replicas"], "selector": {"matchLabels": template["metadata"]["labels"]}, "template": template,
        });
        let metadata = json!({"namespace": "edge", "name": name, "ownerReferences": owners});
        edge.delete("Deployment", key).await;
        edge.apply(&json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": metadata, "spec": spec}))
            .await;
        start_pods(&edge, key).await;
    }
    let before = templates(&edge).await;

    let account = edge.account_with("system/upstream", &UPSTREAM_RBAC).await;
    let (code, plan) = edge.plan(&Link::to(&account.client).await, &[]).await;
    assert!(code != 1 && !plan.contains("checksum/secrets"), "{plan}");
    let replica = Replica::start(&account, |link| {
        let mut command = edge.command(link);
        command.args([
            "--lease-lock-name=operator",
            "--lease-lock-namespace=system",
            "--id=one",
            "--workers=1",
        ]);
        command.args(["--cluster-domain=cluster.local", "--disable-webhook"]);
        command
    })
    .await;
    edge.wait_for("Deployment", DEPLOYMENTS[2], |found| {
        found["metadata"]["annotations"].is_object()
    })
    .await;
    assert!(replica.link.settle(CALM).await);
    assert_eq!(templates(&edge).await, before);
    assert_eq!(edge.must_get("Proxy", GATE).await["status"]["conditions"], Value::Null);
    edge.apply(&secret("edge/unrelated", "key", "calls for another pass"))
        .await;
    assert!(replica.link.settle(CALM).await);
    let mut writes = replica.link.writes();
    writes.retain(|write| !write.starts_with("patch deployments") && !write.contains("/status"));
    assert_eq!(writes, [""; 0]);

    // What the definitions would drop is no reason for a write, to a plan or to a new process.
    for key in DEPLOYMENTS {
        start_pods(&edge, key).await;
    }
    assert!(replica.link.settle(CALM).await);
    drop(replica);
    let (code, plan) = edge.plan(&Link::to(&account.client).await, &[]).await;
    assert_eq!(code, 0, "{plan}");
    let replica = edge.replica(&[]).await;
    assert!(replica.link.settle(CALM).await);
    assert_eq!(replica.link.writes(), [""; 0]);
}

#[tokio::test]
async fn a_plan_that_cannot_read_the_issuer_is_incomplete() {
    let (edge, replica) = Edge::running(&[]).await;
    drop(replica);
    let link = Link::to(&edge.account_with("system/upstream", &UPSTREAM_RBAC).await.client).await;
    let (code, plan) = edge.plan(&link, &[]).await;
    assert!(code == 1 && plan.contains("get Issuer self-signed"), "{plan}");
}

/// The garbage collector cannot look an owner up through a version that is not served.
#[tokio::test]
async fn children_that_name_the_old_version_get_the_new_even_if_the_proxy_is_paused_or_gone() {
    let (edge, _replica) = Edge::running(&[]).await;
    let pause = json!({"metadata": {"annotations": {"sextet/paused": "true"}}});
    edge.patch("Proxy", GATE, pause).await;
    edge.gate_says("Paused").await;
    let children = [
        ("Backend", "edge/gate-dashboard"),
        (ROLE, "edge/gate-admin"),
        (BINDING, "edge/gate-admin-dashboard"),
        ("RpcPermission", "edge/gate-admin"),
        ("Deployment", GATE),
        ("Service", GATE),
        ("ConfigMap", GATE),
        ("ConfigMap", "edge/gate-proxy"),
        ("PodDisruptionBudget", GATE),
        ("Certificate", GATE),
    ];
    let owners = edge.must_get("Deployment", GATE).await["metadata"]["ownerReferences"].take();
    let mut old = owners.clone();
    old[0]["apiVersion"] = "proxy.f110.dev/v1alpha1".into();
    for (kind, key) in children {
        edge.patch(kind, key, json!({"metadata": {"ownerReferences": old}}))
            .await;
    }
    for (kind, key) in children {
        edge.wait_for(kind, key, |child| child["metadata"]["ownerReferences"] == owners)
            .await;
    }

    edge.delete("Proxy", GATE).await;
    edge.wait_gone("Proxy", GATE).await;
    edge.patch("Service", GATE, json!({"metadata": {"ownerReferences": old}}))
        .await;
    edge.wait_for("Service", GATE, |child| child["metadata"]["ownerReferences"] == owners)
        .await;
}

#[tokio::test]
async fn a_plan_warns_of_a_webhook_that_has_no_backend_or_is_about_to_lose_it() {
    let edge = Edge::on(Cluster::private().await).await;
    let plan = async || edge.plan(&Link::to(&edge.client()).await, &[]).await;
    let to = |path| json!({"service": {"namespace": "old", "name": "webhook", "path": path}});
    let configuration = |name: &str| {
        let webhook = json!({"name": name, "clientConfig": to("/validate"), "sideEffects": "None", "admissionReviewVersions": ["v1"]});
        json!({
            "apiVersion": "admissionregistration.k8s.io/v1", "kind": "ValidatingWebhookConfiguration",
            "metadata": {"name": name.replace('.', "-")}, "webhooks": [webhook],
        })
    };
    edge.apply(&configuration("policy.example.com")).await;
    assert_eq!(plan().await, (0, "No writes are due.\n".to_owned()));

    edge.apply(&configuration("heimdallr.f110.dev")).await;
    let (code, text) = plan().await;
    assert!(
        code == 1 && text.contains("has no backend behind Service old/webhook, so requests are refused"),
        "{text}"
    );

    let metadata = json!({"namespace": "old", "name": "webhook", "labels": {"kubernetes.io/service-name": "webhook"}});
    let service =
        json!({"apiVersion": "v1", "kind": "Service", "metadata": metadata, "spec": {"ports": [{"port": 443}]}});
    let slice = json!({
        "apiVersion": "discovery.k8s.io/v1", "kind": "EndpointSlice", "metadata": metadata,
        "addressType": "IPv4", "endpoints": [{"addresses": ["192.0.2.1"]}],
    });
    apply_all(&edge, [service, slice]).await;
    let (code, text) = plan().await;
    assert!(
        code == 0 && text.contains("needs Service old/webhook to lead to a running controller"),
        "{text}"
    );

    let (code, text) = edge.plan(&Link::to(&edge.client()).await, &["--disable-webhook"]).await;
    assert!(
        code == 1 && text.contains("will have no backend once upstream stops"),
        "{text}"
    );
    for (target, expected) in [(json!({"kind": "Pod", "name": "gone"}), 1), (Value::Null, 0)] {
        let endpoints = json!({"endpoints": [{"addresses": ["192.0.2.1"], "targetRef": target}]});
        edge.patch("EndpointSlice", "old/webhook", endpoints).await;
        assert_eq!(plan().await.0, expected, "{target}");
    }

    // No object of it exists, so the API server calls nothing.
    let conversion = json!({"strategy": "Webhook", "webhook": {"conversionReviewVersions": ["v1"], "clientConfig": to("/conversion")}});
    edge.patch(
        "CustomResourceDefinition",
        "etcdclusters.etcd.f110.dev",
        json!({"spec": {"conversion": conversion}}),
    )
    .await;
    let (code, text) = plan().await;
    assert!(
        code == 1 && text.contains("its conversion webhook will have no backend once upstream stops"),
        "{text}"
    );

    edge.patch(
        "Service",
        "old/webhook",
        json!({"metadata": {"labels": {"app.kubernetes.io/part-of": "sextet"}}}),
    )
    .await;
    assert_eq!(plan().await.0, 0);
}
