//! `/conversion` and `/validate`, as a real API server calls them.

use k8s_openapi::ByteString;
use kube::api::{ApiResource, DynamicObject, GroupVersionKind, Patch, PatchParams};
use kube_utils::pki::{Identity, Subject};
use serde_json::{Value, json};
use testkit::{Account, Chart, Cluster, Link, Process, Replica, Scratch, documents, eventually, free_port, run, until};

use crate::support::{Edge, apply_all, chart, object, spec};

const CRD: &str = "CustomResourceDefinition";
const OLD: [&str; 2] = ["ci", "unmanaged"];
const BACKENDS: &str = "backends.proxy.f110.dev";
const SERVICE: &str = "--webhook-service=system/proxy-operator-webhook";

/// Applies the chart's CRDs and the webhook's Service, for a webhook on this machine.
async fn route_to(edge: &Edge, chart: &Chart, port: u16) {
    for mut object in chart.render().await {
        match object["kind"].as_str().unwrap() {
            // There are no Pods here, so the Service is another name for this machine.
            "Service" => object["spec"] = json!({"type": "ExternalName", "externalName": "localhost"}),
            "CustomResourceDefinition" => {
                object["spec"]["conversion"]["webhook"]["clientConfig"]["service"]["port"] = port.into();
            }
            _ => continue,
        }
        edge.apply(&object).await;
    }
}

/// A cluster that serves `v1alpha1` through the chart's webhook, with a certificate of the user's, and the webhook's port.
pub(crate) async fn converting() -> (Edge, Replica, u16, Scratch) {
    let edge = Edge::on(Cluster::private().await).await;
    let port = free_port();
    let certificates = Scratch::new();
    let now = jiff::Timestamp::now();
    let authority = Identity::authority(&Subject::named("test"), now).unwrap();
    let issued = authority
        .issue(&["proxy-operator-webhook.system.svc".to_owned()], &[], now)
        .unwrap();
    let cert = certificates.write("tls.crt", issued.certificate().pem());
    let key = certificates.write("tls.key", issued.key_pem());
    let webhook = json!({"serveV1alpha1": true, "secretName": "ours", "caBundle": authority.certificate().pem()});
    route_to(&edge, &chart().with(&json!({"webhook": webhook})), port).await;
    let addr = format!("127.0.0.1:{port}");
    let replica = Replica::start(&edge.account, |link| {
        let mut command = edge.command(link);
        command.args(["--dev", "--trusted-namespaces=default"]);
        command.args(["--webhook-bind-address", &addr, "--metrics-addr", &addr]);
        command.arg("--cert").arg(cert).arg("--key").arg(key);
        command
    })
    .await;
    (edge, replica, port, certificates)
}

/// A cluster with two Backends that are stored as `v1alpha1`, as an early release of upstream left them.
async fn with_old_backends() -> Edge {
    let edge = Edge::on(Cluster::private().await).await;
    let versions = |is_old_stored: bool, mut current: Value| {
        current["storage"] = (!is_old_stored).into();
        let anything = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
        let old = json!({"name": "v1alpha1", "served": true, "storage": is_old_stored, "schema": anything});
        spec(json!({"versions": [current, old]}))
    };
    let current = edge.must_get(CRD, BACKENDS).await["spec"]["versions"][0].take();
    edge.patch(CRD, BACKENDS, versions(true, current.clone())).await;
    edge.ensure_namespace("edge").await;
    for name in OLD {
        let mut old = object(
            "Backend",
            &format!("edge/{name}"),
            spec(json!({"upstream": "http://ci:80"})),
        );
        old["apiVersion"] = "proxy.f110.dev/v1alpha1".into();
        eventually("v1alpha1 to be served", async || edge.try_apply(&old).await.ok()).await;
    }
    let unmanaged = Patch::Merge(json!({"metadata": {"managedFields": [{}]}}));
    backends(&edge, "v1alpha1")
        .patch(OLD[1], &PatchParams::default(), &unmanaged)
        .await
        .unwrap();
    edge.patch(CRD, BACKENDS, versions(false, current)).await;
    edge
}

fn backends(edge: &Edge, version: &str) -> kube::Api<DynamicObject> {
    let resource = ApiResource::from_gvk(&GroupVersionKind::gvk("proxy.f110.dev", version, "Backend"));
    kube::Api::namespaced_with(edge.client(), "edge", &resource)
}

async fn assert_whole(edge: &Edge) {
    for name in OLD {
        let spec = backends(edge, "v1alpha2").get(name).await.unwrap().data["spec"].take();
        assert_eq!(
            spec["http"],
            json!([{"path": "/", "upstream": "http://ci:80"}]),
            "{name}"
        );
    }
}

/// Does what the chart does with `webhook.enabled`.
async fn enable_webhook(edge: &Edge, port: u16) -> Account {
    let chart = chart().with(&json!({"webhook": {"enabled": true}}));
    route_to(edge, &chart, port).await;
    let mut rbac = chart.render().await;
    rbac.retain(|it| it["apiVersion"] == "rbac.authorization.k8s.io/v1");
    edge.account("system/proxy-operator", &rbac).await
}

async fn serve(edge: &Edge, account: &Account, port: u16) -> Replica {
    Replica::start(account, |link| {
        let mut command = edge.command(link);
        command.args([SERVICE, &format!("--webhook-bind-address=127.0.0.1:{port}")]);
        command
    })
    .await
}

async fn bundle(edge: &Edge) -> Value {
    edge.must_get(CRD, BACKENDS).await["spec"]["conversion"]["webhook"]["clientConfig"]["caBundle"].take()
}

#[tokio::test]
async fn a_wrong_bundle_is_mended_while_no_old_object_can_be_listed() {
    let (edge, port) = (with_old_backends().await, free_port());
    let account = enable_webhook(&edge, port).await;
    let stranger = Identity::authority(&Subject::named("stranger"), jiff::Timestamp::now()).unwrap();
    let wrong = json!({"caBundle": ByteString(stranger.certificate().pem().as_bytes().to_vec())});
    edge.patch(
        CRD,
        BACKENDS,
        spec(json!({"conversion": {"webhook": {"clientConfig": wrong}}})),
    )
    .await;
    let replica = serve(&edge, &account, port).await;
    let secret = edge
        .must_get("Secret", "system/proxy-operator-webhook-serving-cert")
        .await;
    until("the right bundle", async || {
        bundle(&edge).await == secret["data"]["ca.crt"]
    })
    .await;
    assert_eq!(replica.link.forbidden(), [""; 0]);
}

#[tokio::test]
async fn what_is_stored_as_v1alpha1_is_never_read_unconverted() {
    let (mut edge, port) = (with_old_backends().await, free_port());
    let mut plain = chart().render().await;
    plain.retain(|it| it["metadata"]["name"] == BACKENDS);
    let refusal = edge.try_apply(&plain[0]).await.unwrap_err().to_string();
    assert!(refusal.contains("storedVersions"), "{refusal}");
    let administrator = Link::to(&edge.client()).await;
    let (code, output) = run(edge.command(&administrator).arg("--retire-v1alpha1")).await;
    assert!(code == 1 && output.contains("nothing converts them"), "{output}");

    // As in an upgrade, the Lease is with a replica that injects nothing. So no status is written either.
    let account = enable_webhook(&edge, port).await;
    let held = json!({"holderIdentity": "earlier", "leaseDurationSeconds": 3600});
    let metadata = json!({"namespace": "system", "name": "proxy-operator"});
    edge.apply(&json!({"apiVersion": "coordination.k8s.io/v1", "kind": "Lease", "metadata": metadata, "spec": held}))
        .await;
    let replica = serve(&edge, &account, port).await;
    assert_whole(&edge).await;
    let injected = bundle(&edge).await;
    enable_webhook(&edge, port).await;
    assert!(injected.is_string() && bundle(&edge).await == injected);

    let link = Link::to(&account.client).await;
    let (code, output) = run(edge.command(&link).args(["--retire-v1alpha1", SERVICE])).await;
    assert_eq!(code, 0, "{output}");
    drop(replica);
    for crd in edge.list(CRD).await {
        assert_eq!(crd["spec"]["conversion"], json!({"strategy": "None"}));
    }
    edge.apply(&plain[0]).await;
    edge.cluster.restart_api_server().await;
    eventually("Backends to be served", async || {
        backends(&edge, "v1alpha2").get(OLD[0]).await.ok()
    })
    .await;
    assert_whole(&edge).await;
    edge.apply(&object("Backend", "edge/ci", spec(json!({"layer": "tools"}))))
        .await;
    assert_whole(&edge).await;
}

#[tokio::test]
async fn the_uninstall_hook_acts_only_where_helm_has_started_it() {
    let edge = Edge::on(Cluster::private().await).await;
    let chart = chart().with(&json!({"webhook": {"serveV1alpha1": true}}));
    let objects = documents(&Process::output(&mut chart.helm(&["template"])).await);
    let job = objects.iter().find(|it| it["kind"] == "Job").unwrap();
    assert!(job["spec"]["ttlSecondsAfterFinished"].is_number());
    let args = job["spec"]["template"]["spec"]["containers"][0]["args"].clone();
    let args: Vec<String> = serde_json::from_value(args).unwrap();
    let link = Link::to(&edge.account.client).await;
    let conversion_after_the_job = async || {
        let (code, output) = run(edge.command(&link).args(&args)).await;
        assert_eq!(code, 0, "{output}");
        edge.must_get(CRD, BACKENDS).await["spec"]["conversion"]["strategy"].take()
    };

    apply_all(&edge, objects.clone()).await;
    assert_eq!(conversion_after_the_job().await, "Webhook");
    assert_eq!(link.writes(), [""; 0]);

    let scratch = Scratch::new();
    let mut helm = chart.helm(&["install", "--take-ownership", "--force-conflicts"]);
    helm.env("KUBECONFIG", edge.control_plane().kubeconfig())
        .env("KUBECACHEDIR", scratch.join("cache"));
    Process::output(&mut helm).await;
    assert_eq!(conversion_after_the_job().await, "None");
}

#[tokio::test]
async fn the_api_server_converts_old_objects_both_ways() {
    let (edge, _replica, port, _certificates) = converting().await;
    let flat = json!({"layer": "tools", "upstream": "http://ci:80", "webhook": "github", "webhookPath": ["/hook"]});
    let mut old = object("Backend", "edge/ci", spec(flat.clone()));
    old["apiVersion"] = "proxy.f110.dev/v1alpha1".into();
    assert_eq!(
        eventually("v1alpha1 to be served", async || edge.try_apply(&old).await.ok()).await["spec"],
        flat
    );
    let at = async |version, name| backends(&edge, version).get(name).await.unwrap().data["spec"].take();
    let permission = json!({"name": "webhook", "webhook": "github", "locations": [{"any": "/hook"}]});
    let new =
        json!({"layer": "tools", "http": [{"path": "/", "upstream": "http://ci:80"}], "permissions": [permission]});
    assert_eq!(at("v1alpha2", "ci").await, new);
    edge.apply(&object(
        "Backend",
        "edge/ssh",
        spec(json!({"socket": {"upstream": "tcp://a:22"}})),
    ))
    .await;
    assert_eq!(
        at("v1alpha1", "ssh").await,
        json!({"socket": true, "upstream": "tcp://a:22"})
    );

    let mut config = kube::Config::new(format!("https://127.0.0.1:{port}").parse().unwrap());
    (config.accept_invalid_certs, config.default_retry) = (true, false);
    let client = kube::Client::try_from(config).unwrap();
    let call = async |method, path, type_, body: Value| {
        let request = http::Request::builder()
            .method(method)
            .uri(path)
            .header("content-type", type_);
        let reply = client
            .send(request.body(body.to_string().into_bytes().into()).unwrap())
            .await
            .unwrap();
        (
            reply.status().as_u16(),
            String::from_utf8(reply.into_body().collect_bytes().await.unwrap().into()).unwrap(),
        )
    };
    for path in ["/validate", "/conversion"] {
        assert_eq!(call("GET", path, "application/json", json!({})).await.0, 405);
        assert_eq!(call("POST", path, "text/plain", json!({})).await.0, 400);
        assert_eq!(call("POST", path, "application/json", json!([])).await.0, 400);
    }
    let review = json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": {"uid": "7", "kind": {"kind": "Any"}}});
    let answer: Value = call("POST", "/validate", "application/json", review)
        .await
        .1
        .parse()
        .unwrap();
    assert_eq!(
        json!([answer["response"]["uid"], answer["response"]["allowed"]]),
        json!(["7", true])
    );
    let unknown = json!({"request": {"uid": "8", "desiredAPIVersion": "proxy.f110.dev/v9", "objects": [old]}});
    assert!(
        call("POST", "/conversion", "application/json", unknown)
            .await
            .1
            .contains("Failure")
    );
    until("metrics on the same listener", async || {
        call("GET", "/metrics", "", Value::Null)
            .await
            .1
            .contains("sextet_reconcile_total")
    })
    .await;
}
