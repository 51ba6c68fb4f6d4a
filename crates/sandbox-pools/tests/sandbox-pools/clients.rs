//! What other programs see: the Python SDK, a trace collector, and real manifests.

use std::sync::Arc;

use opentelemetry_proto::tonic::{
    collector::trace::v1::{
        ExportTraceServiceRequest, ExportTraceServiceResponse,
        trace_service_server::{TraceService, TraceServiceServer},
    },
    trace::v1::Span,
};
use parking_lot::Mutex;
use serde_json::{Value, json};
use testkit::{Link, Process, Program, Task, documents, key_of, until};
use tonic::transport::{Server, server::TcpIncoming};

use crate::support::{CALM, CLAIM, Lab, POOL, PVC, SANDBOX, bound, claim, command, is_ready, name, sandbox};

const TRACE: &str = "opentelemetry.io/trace-context";

#[tokio::test]
async fn the_python_sdk_creates_lists_deletes_and_is_told_why_not() {
    let lab = Lab::open().await;
    let _replica = lab.replica(&[]).await;
    lab.stock(1).await;
    let member = lab.members().await.remove(0);
    let mut python = testkit::python();
    python
        .args(["-c", include_str!("sdk.py")])
        .env("KUBECONFIG", lab.control_plane().kubeconfig());
    let seen: Value = Process::output(python.env_remove("KUBERNETES_SERVICE_HOST"))
        .await
        .parse()
        .unwrap();
    assert_eq!(
        [&seen["pod"], &seen["listed"], &seen["left"]],
        [&json!(name(&member)), &json!(true), &json!([])]
    );
    for (number, cause) in [
        "SandboxWarmPoolNotFoundError",
        "EnvVarsInjectionRejected",
        "InvalidMetadata",
    ]
    .into_iter()
    .enumerate()
    {
        assert!(seen["refusals"][number].as_str().unwrap().contains(cause), "{seen:#}");
    }
}

#[derive(Clone, Default)]
struct Collector(Arc<Mutex<Vec<Span>>>);

#[tonic::async_trait]
impl TraceService for Collector {
    async fn export(
        &self,
        request: tonic::Request<ExportTraceServiceRequest>,
    ) -> tonic::Result<tonic::Response<ExportTraceServiceResponse>> {
        let ours = request
            .into_inner()
            .resource_spans
            .into_iter()
            .filter(|it| format!("{:?}", it.resource).contains("agent-sandbox-controller"));
        self.0
            .lock()
            .extend(ours.flat_map(|it| it.scope_spans).flat_map(|it| it.spans));
        Ok(ExportTraceServiceResponse::default().into())
    }
}

#[tokio::test]
async fn a_clients_trace_reaches_the_collector_with_our_spans_under_it() {
    let lab = Lab::open().await;
    let collector = Collector::default();
    let incoming = TcpIncoming::bind(([127, 0, 0, 1], 0).into()).unwrap();
    let endpoint = format!("http://{}", incoming.local_addr().unwrap());
    let _server =
        Task::spawn(Server::builder().serve_with_incoming(TraceServiceServer::new(collector.clone()), incoming));
    let link = Link::to(&lab.account.client).await;
    let environment = [
        ("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", endpoint.as_str()),
        ("OTEL_BSP_SCHEDULE_DELAY", "200"),
    ];
    let _program = Program::start(
        command(&link)
            .args(["--extensions", "--enable-tracing"])
            .envs(environment),
    )
    .await;
    lab.stock(1).await;
    assert!(lab.members().await[0]["metadata"]["annotations"][TRACE].is_string());
    assert!(link.writes().iter().all(|write| !write.starts_with("patch sandboxes ")));

    let mut traced = claim("mine", json!({}));
    let context = json!({"traceparent": format!("00-{}-{}-01", "ab".repeat(16), "cd".repeat(8))}).to_string();
    traced["metadata"]["annotations"] = json!({TRACE: context});
    let taken = lab.get(SANDBOX, &bound(&lab.serve(&traced).await)).await.unwrap();
    assert_eq!(taken["metadata"]["annotations"][TRACE], context);
    until("our spans under the client's", async || {
        let spans = collector.0.lock().clone();
        let under = |name: &str, parent: &[u8]| {
            spans
                .iter()
                .find(|span| span.name == name && span.trace_id == [0xab; 16] && span.parent_span_id == parent)
        };
        let pass = under("ReconcileSandbox", &[0xcd; 8]);
        under("ReconcileSandboxClaim", &[0xcd; 8]).is_some()
            && pass.is_some_and(|pass| {
                ["reconcilePod", "reconcilePVCs"]
                    .iter()
                    .all(|name| under(name, &pass.span_id).is_some())
            })
    })
    .await;

    assert!(lab.serve(&sandbox("unstamped", json!({}))).await["metadata"]["annotations"][TRACE].is_string());
    let mut garbled = sandbox("garbled", json!({}));
    garbled["metadata"]["annotations"] = json!({TRACE: "{not json"});
    assert_eq!(lab.serve(&garbled).await["metadata"]["annotations"][TRACE], "{not json");
}

/// Applies each file's objects, and requires every one of them to be served.
async fn serve_all(lab: &Lab, files: impl IntoIterator<Item = String>) {
    for mut object in files.into_iter().flat_map(|text| documents(&text)) {
        object["metadata"]
            .as_object_mut()
            .unwrap()
            .entry("namespace")
            .or_insert("default".into());
        let stored = lab.apply(&object).await;
        let key = key_of(&object);
        match object["kind"].as_str().unwrap() {
            kind @ (SANDBOX | CLAIM) => drop(lab.wait_for(kind, &key, is_ready).await),
            POOL => drop(
                lab.wait_for(POOL, &key, |pool| {
                    pool["status"]["readyReplicas"] == stored["spec"]["replicas"]
                })
                .await,
            ),
            _ if stored["spec"]["networkPolicyManagement"] == "Managed" => {
                lab.wait_for("NetworkPolicy", &format!("{key}-network-policy"), |_| true)
                    .await;
            }
            _ => {}
        }
    }
}

#[tokio::test]
async fn our_examples_are_served() {
    let lab = Lab::open().await;
    let _replica = lab.replica(&[]).await;
    let files = [
        include_str!("../../examples/pool.yaml"),
        include_str!("../../examples/claim.yaml"),
        include_str!("../../examples/sandbox.yaml"),
    ];
    serve_all(&lab, files.map(str::to_owned)).await;
}

#[tokio::test]
#[ignore = "needs SEXTET_SAMPLES"]
async fn upstream_samples_are_served() {
    let lab = Lab::open().await;
    let replica = lab.replica(&[]).await;
    lab.apply(&json!({"apiVersion": "node.k8s.io/v1", "kind": "RuntimeClass", "metadata": {"name": "gvisor"}, "handler": "runsc"})).await;
    serve_all(
        &lab,
        testkit::samples("sandbox-pools").into_iter().map(|(_, text)| text),
    )
    .await;
    assert!(replica.link.settle(CALM * 2).await);
    let is_warm = async |name: &str| {
        lab.get(CLAIM, &format!("default/{name}")).await.unwrap()["status"]["sandbox"]["name"] != name
    };
    assert_eq!(
        [
            is_warm("my-secure-sandbox").await,
            is_warm("user-session-aider").await,
            is_warm("openclaw-sandbox-claim").await
        ],
        [false, true, true]
    );
    assert_eq!(
        lab.get(PVC, "default/workspace-my-secure-sandbox").await.unwrap()["spec"]["resources"]["requests"]["storage"],
        "6Gi"
    );
    assert!(
        lab.get("NetworkPolicy", "default/ray-native-template-network-policy")
            .await
            .is_none()
    );
}
