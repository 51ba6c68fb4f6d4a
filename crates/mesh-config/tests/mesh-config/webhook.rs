//! Calling the webhook: directly, and through the API server.

use std::{
    process::Command,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::SeqCst},
    },
};

use base64::{Engine, prelude::BASE64_STANDARD};
use bytes::Bytes;
use http_body_util::{BodyExt, Full};
use hyper_util::rt::TokioIo;
use kube::api::PostParams;
use mesh_config::MeshConfig;
use rustls::{
    ClientConfig, RootCertStore, SupportedProtocolVersion,
    pki_types::{CertificateDer, pem::PemObject},
    version::TLS13,
};
use serde_json::{Value, json};
use testkit::{Api, Cluster, Scratch, Task, eventually, run, secret_entry, tool, until};
use tokio::net::TcpStream;
use tokio_rustls::{TlsConnector, client::TlsStream};

use crate::support::{CONFIGURATION, Mesh, OUT_OF_RANGE, Replica, VALIDATING, config, spire_chart};

/// The webhook's port on loopback.
#[derive(Clone, Copy)]
pub(crate) struct Webhook(pub(crate) u16);

impl Webhook {
    /// A connection, if the handshake succeeds for a client that trusts only `pem`.
    pub(crate) async fn connect(self, pem: &str) -> Option<TlsStream<TcpStream>> {
        self.connect_with(pem, &TLS13, "http/1.1").await
    }

    /// The same, for a client that offers only this version and this protocol.
    pub(crate) async fn connect_with(
        self,
        pem: &str,
        version: &'static SupportedProtocolVersion,
        protocol: &str,
    ) -> Option<TlsStream<TcpStream>> {
        self.connect_as("localhost", pem, version, protocol).await
    }

    async fn connect_as(
        self,
        host: &str,
        pem: &str,
        version: &'static SupportedProtocolVersion,
        protocol: &str,
    ) -> Option<TlsStream<TcpStream>> {
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(CertificateDer::pem_slice_iter(pem.as_bytes()).flatten());
        let config = ClientConfig::builder_with_provider(rustls::crypto::aws_lc_rs::default_provider().into());
        let config = config
            .with_protocol_versions(&[version])
            .unwrap()
            .with_root_certificates(roots);
        let mut config = config.with_no_client_auth();
        config.alpn_protocols = vec![protocol.into()];
        let stream = TcpStream::connect(("127.0.0.1", self.0)).await.ok()?;
        let connector = TlsConnector::from(Arc::new(config));
        connector
            .connect(host.to_owned().try_into().unwrap(), stream)
            .await
            .ok()
    }

    pub(crate) async fn wait_until_trusted_by(self, pem: &str) {
        until("a certificate from that authority", async || {
            self.connect(pem).await.is_some()
        })
        .await;
    }

    /// The status code and the body, which is null unless it is JSON.
    pub(crate) async fn post(self, pem: &str, path: &str, content_type: &str, body: impl Into<Bytes>) -> (u16, Value) {
        let stream = TokioIo::new(self.connect(pem).await.unwrap());
        let (mut sender, connection) = hyper::client::conn::http1::handshake(stream).await.unwrap();
        let _connection = Task::spawn(connection);
        let request = http::Request::post(path)
            .header("content-type", content_type)
            .body(Full::new(body.into()));
        let (head, body) = sender.send_request(request.unwrap()).await.unwrap().into_parts();
        (
            head.status.as_u16(),
            serde_json::from_slice(&body.collect().await.unwrap().to_bytes()).unwrap_or_default(),
        )
    }

    /// Installs the chart's configuration, pointed at this port and failing closed.
    pub(crate) async fn register(self, api: &Api, pem: Option<&str>) {
        let failing_closed = spire_chart().with(&json!({"webhook": {"failurePolicy": "Fail", "timeoutSeconds": 30}}));
        let mut object = failing_closed
            .render()
            .await
            .into_iter()
            .find(|object| object["kind"] == VALIDATING)
            .unwrap();
        let client = &mut object["webhooks"][0]["clientConfig"];
        *client =
            json!({"url": format!("https://localhost:{}{}", self.0, client["service"]["path"].as_str().unwrap())});
        if let Some(pem) = pem {
            client["caBundle"] = BASE64_STANDARD.encode(pem).into();
        }
        assert_eq!(api.apply(&object).await["metadata"]["name"], CONFIGURATION);
    }
}

/// The PEM that all of a configuration's webhooks trust; empty if they differ, or have none.
pub(crate) fn bundle(configuration: &Value) -> String {
    let webhooks = configuration["webhooks"].as_array().into_iter().flatten();
    let mut bundles: Vec<_> = webhooks
        .map(|webhook| webhook["clientConfig"]["caBundle"].as_str())
        .collect();
    bundles.dedup();
    match bundles[..] {
        [Some(bundle)] => String::from_utf8(BASE64_STANDARD.decode(bundle).unwrap()).unwrap(),
        _ => String::new(),
    }
}

/// Waits for the configuration of the release in `namespace` to trust the certificate that `replica` has generated.
pub(crate) async fn assert_is_trusted(mesh: &Mesh, replica: &Replica, namespace: &str, kind: &str) {
    let pem = eventually("a certificate", async || {
        let key = format!("{namespace}/mesh-config-serving-cert");
        secret_entry(&mesh.get("Secret", &key).await?, "ca.crt")
    })
    .await;
    let name = format!("mesh-config-{namespace}-generated");
    mesh.wait_for(kind, &name, |found| bundle(found) == pem).await;
    replica.wait_until_ready(true).await;
    let host = format!("mesh-config.{namespace}.svc");
    assert!(replica.webhook.connect_as(&host, &pem, &TLS13, "h2").await.is_some());
}

/// Whether the API server gets the webhook's refusal for an invalid object. It stores nothing.
async fn refusal(client: kube::Client) -> Result<(), String> {
    let object: MeshConfig = serde_json::from_value(config("default", json!({"traceSampleRate": "2"}))).unwrap();
    let params = PostParams {
        dry_run: true,
        field_manager: None,
    };
    match kube::Api::namespaced(client, "default").create(&params, &object).await {
        Err(kube::Error::Api(status)) if status.message.ends_with(OUT_OF_RANGE) => Ok(()),
        outcome => Err(format!("{outcome:?}")),
    }
}

/// Waits for the API server to call the webhook, and checks what a user of kubectl then sees.
pub(crate) async fn assert_kubectl_is_answered(cluster: &Cluster) {
    until("the API server to call the webhook", async || {
        refusal(cluster.client()).await.is_ok()
    })
    .await;
    let scratch = Scratch::new();
    let apply = async |proxy| {
        let mut kubectl = Command::new(tool("kubectl"));
        kubectl
            .env("KUBECONFIG", cluster.control_plane().kubeconfig())
            .arg("--cache-dir")
            .arg(scratch.join("cache"));
        let file = scratch.write("object.json", config("default", proxy).to_string());
        run(kubectl.args(["apply", "--validate=false", "-f"]).arg(file)).await
    };
    let (code, output) = apply(json!({"traceSampleRate": "1.5"})).await;
    assert!(
        code == 1
            && output
                .trim_end()
                .ends_with(&format!("denied the request: {OUT_OF_RANGE}")),
        "{output}"
    );
    let (code, output) = apply(json!({"tracingEnable": true})).await;
    assert!(
        code == 0 && output.contains("Warning: spec.proxy.tracingEnable is unknown, and has no effect"),
        "{output}"
    );
}

/// Keeps the API server calling the webhook, and keeps making new connections to it, all of which
/// must succeed. The API server alone would stay on one connection.
pub(crate) struct Traffic {
    stop: Arc<AtomicBool>,
    task: Task,
}

impl Traffic {
    /// New connections trust what the configuration says at that moment.
    pub(crate) fn start(api: &Api, webhook: Webhook) -> Self {
        let api = api.clone();
        let stop = Arc::new(AtomicBool::new(false));
        let stopped = Arc::clone(&stop);
        let task = Task::spawn(async move {
            loop {
                let is_last = stopped.load(SeqCst);
                refusal(api.client()).await.unwrap();
                let trusted = bundle(&api.get(VALIDATING, CONFIGURATION).await.unwrap());
                webhook.connect(&trusted).await.expect("a handshake failed");
                if is_last {
                    break;
                }
                tokio::time::sleep(std::time::Duration::from_millis(50)).await;
            }
        });
        Self { stop, task }
    }

    pub(crate) async fn assert_none_failed(self) {
        self.stop.store(true, SeqCst);
        self.task.join().await;
    }
}
