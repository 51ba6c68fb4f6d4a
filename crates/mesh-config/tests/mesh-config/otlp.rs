//! Metrics, as a collector on loopback receives them.

use std::sync::Arc;

use opentelemetry_proto::tonic::{
    collector::metrics::v1::{
        ExportMetricsServiceRequest, ExportMetricsServiceResponse,
        metrics_service_server::{MetricsService, MetricsServiceServer},
    },
    common::v1::{KeyValue, any_value},
    metrics::v1::{AggregationTemporality, ResourceMetrics, metric::Data, number_data_point},
};
use parking_lot::Mutex;
use testkit::{Scratch, Task, eventually, free_port, run, until};
use tonic::{Request, Response, Status, transport::Server};

use crate::{
    authority::Authority,
    fake_agent::{FakeAgent, response},
    support::{Mesh, Replica, command, spire_chart},
};

/// Keeps the last export.
#[derive(Clone, Default)]
struct Collector(Arc<Mutex<ResourceMetrics>>);

#[tonic::async_trait]
impl MetricsService for Collector {
    async fn export(
        &self,
        request: Request<ExportMetricsServiceRequest>,
    ) -> Result<Response<ExportMetricsServiceResponse>, Status> {
        *self.0.lock() = request.into_inner().resource_metrics.remove(0);
        Ok(Response::new(ExportMetricsServiceResponse::default()))
    }
}

impl Collector {
    fn data(&self, name: &str) -> Option<Data> {
        let export = self.0.lock();
        let mut metrics = export.scope_metrics.iter().flat_map(|scope| &scope.metrics);
        metrics.find(|metric| metric.name == name)?.data.clone()
    }
}

fn has(attributes: &[KeyValue], key: &str, text: &str) -> bool {
    let wanted = Some(any_value::Value::StringValue(text.to_owned()));
    attributes
        .iter()
        .any(|it| it.key == key && it.value.clone().unwrap().value == wanted)
}

#[tokio::test]
async fn a_failed_injection_reaches_a_collector_that_starts_late() {
    let mesh = Mesh::with(&spire_chart()).await;
    let scratch = Scratch::new();
    let authority = Authority::new("first");
    let _agent = FakeAgent::start(
        &scratch.join("socket"),
        Ok(response(&[authority.issue()], &[&authority])),
    );
    let socket = format!("--spire-workload-socket={}", scratch.join("socket").display());
    let address = format!("127.0.0.1:{}", free_port());
    let link = mesh.link().await;
    let mut command = command(&link);
    command.env("OTEL_METRIC_EXPORT_INTERVAL", "100");
    command.env("OTEL_RESOURCE_ATTRIBUTES", "k8s.pod.name=controller-1");
    let flags = [
        "--spire-enabled",
        &socket,
        "--webhook-config-name=missing",
        "--otlp-endpoint",
        &address,
    ];
    let replica = Replica::from_command(command, link, &flags);
    replica.wait_until_ready(true).await;
    replica
        .wait_for_log("cannot export metrics", |line| line["level"] == "WARN")
        .await;

    let collector = Collector::default();
    let service = MetricsServiceServer::new(collector.clone());
    let _server = Task::spawn(Server::builder().serve(address.parse().unwrap(), service));
    until("the failure to be exported", async || {
        let Some(Data::Sum(sum)) = collector.data("aether.controller.webhook.cabundle_injection_failures") else {
            return false;
        };
        assert!(sum.is_monotonic && sum.aggregation_temporality() == AggregationTemporality::Cumulative);
        sum.data_points.iter().any(|point| {
            has(&point.attributes, "kind", "validating")
                && has(&point.attributes, "reason", "get")
                && matches!(point.value, Some(number_data_point::Value::AsDouble(1.0..)))
                && (1..point.time_unix_nano).contains(&point.start_time_unix_nano)
        })
    })
    .await;
    let resource = collector.0.lock().resource.clone().unwrap().attributes;
    assert!(has(&resource, "service.name", "aether-controller") && has(&resource, "k8s.pod.name", "controller-1"));
    assert!(matches!(
        collector.data("aether.controller.spire.svid_ready"),
        Some(Data::Gauge(_))
    ));
    assert!(matches!(
        collector.data("sextet_api_requests_total"),
        Some(Data::Sum(_))
    ));
    let wait = eventually("the wait", async || {
        match collector.data("aether.controller.spire.wait_seconds") {
            Some(Data::Histogram(mut histogram)) => histogram.data_points.pop(),
            _ => None,
        }
    })
    .await;
    assert_eq!((wait.count, wait.bucket_counts.iter().sum()), (1, 1_u64));
    assert_eq!((wait.explicit_bounds.len(), wait.bucket_counts.len()), (11, 12));
    assert_eq!(replica.logged("cannot export metrics").len(), 1);
}

#[tokio::test]
async fn an_endpoint_that_asks_for_tls_gets_nothing_in_the_clear() {
    let mesh = Mesh::open().await;
    let link = mesh.link().await;
    let (code, output) = run(command(&link).args(["plan", "--otlp-endpoint=https://127.0.0.1:1"])).await;
    assert!(code == 1 && output.contains("--otlp-endpoint"), "{output}");
}
