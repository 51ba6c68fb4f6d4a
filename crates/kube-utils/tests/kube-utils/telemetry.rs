use std::{net::SocketAddr, sync::Arc};

use k8s_openapi::api::core::v1::ConfigMap;
use kube::api::ObjectMeta;
use kube_utils::{
    Failure, Key, Loop, Next, Reconciler, Write, Writer,
    axum::{body::Body, extract::ConnectInfo},
    trace::{Span, Tracer},
};
use testkit::{Cluster, Link};
use tower::ServiceExt;

use crate::support::{Log, Running, config_map, key, runtime};

/// Logs each attribute after the path of its span.
struct Logged(Log, String);

impl Tracer for Logged {
    fn start(&self, name: &'static str, object: &ObjectMeta) -> Box<dyn Span> {
        Box::new(Self(
            self.0.clone(),
            format!("{name}({})", object.name.as_ref().unwrap()),
        ))
    }
}

impl Span for Logged {
    fn child(&self, name: &'static str) -> Box<dyn Span> {
        Box::new(Self(self.0.clone(), format!("{}/{name}", self.1)))
    }

    fn context(&self) -> Option<String> {
        None
    }

    fn event(&self, _: &'static str) {}

    fn attribute(&self, _: &'static str, value: &str) {
        self.0.push(format!("{} {value}", self.1));
    }
}

struct Creates(Writer);

impl Reconciler for Creates {
    async fn reconcile(&self, _: &Key) -> Result<Next, Failure> {
        self.0
            .send(Write::<ConfigMap>::create(config_map("menu", "secret")))
            .await?;
        Err(Failure::stalled("Closed", "a message may quote anything"))
    }
}

#[tokio::test]
async fn a_pass_is_a_span_with_its_writes_in_it() {
    let (cluster, log) = (Cluster::start().await, Log::default());
    cluster.ensure_namespace("shop").await;
    let link = Link::to(&cluster.client()).await;
    let mut runtime = runtime(&link);
    runtime.trace(Arc::new(Logged(log.clone(), String::new())));
    runtime.reconcile(
        Loop::new("shops").starting_with(key("web")),
        Creates(runtime.writer("test")),
    );
    let _running = Running::start(runtime).await;
    log.wait_for("shops(web) Closed").await;
    assert_eq!(
        log.lines()[..2],
        ["shops(web)/create ConfigMap", "shops(web)/create menu"]
    );
}

#[tokio::test]
async fn guarded_metrics_leave_the_plain_port_to_loopback_and_limit_reviews() {
    let cluster = Cluster::start().await;
    let link = Link::to(&cluster.client()).await;
    let mut runtime = runtime(&link);
    let guarded = runtime.guarded_metrics_routes();
    let ask = |routes: kube_utils::axum::Router, path: &str, peer: &str| {
        let peer: SocketAddr = peer.parse().unwrap();
        let request = http::Request::get(path).header("authorization", "Bearer made-up");
        let request = request.extension(ConnectInfo(peer)).body(Body::empty()).unwrap();
        async { routes.oneshot(request).await.unwrap().status().as_u16() }
    };
    let plain = runtime.admin_routes(false);
    assert_eq!(ask(plain.clone(), "/metrics", "10.0.0.1:1").await, 403);
    assert_eq!(ask(plain.clone(), "/metrics", "127.0.0.1:1").await, 200);
    assert_eq!(ask(plain, "/healthz", "10.0.0.1:1").await, 200);

    let flood = (0..200).map(|_| ask(guarded.clone(), "/metrics", "10.0.0.1:1"));
    let codes = futures::future::join_all(flood).await;
    assert!(codes.iter().all(|code| [401, 429].contains(code)), "{codes:?}");
    assert!((1..100).contains(&link.requests().len()));
}
