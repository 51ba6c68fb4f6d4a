//! Sends the metrics to an OpenTelemetry collector. It reads the registry that `/metrics` does, so nothing is
//! counted twice, and nothing is held between exports.

mod convert;

use std::{env, time::Duration};

use jiff::Timestamp;
use kube_utils::{Runtime, text::root_cause};
use opentelemetry_proto::tonic::collector::metrics::v1::metrics_service_client::MetricsServiceClient;
use prometheus::Registry;
use tonic::transport::Endpoint;

use self::convert::Source;

/// These two are the defaults of OpenTelemetry's SDKs.
const INTERVAL: Duration = Duration::from_mins(1);
const TIMEOUT: Duration = Duration::from_secs(10);

/// Exports for as long as the runtime runs, leader or not. `address` is `HOST:PORT`.
pub(crate) fn install(runtime: &mut Runtime, address: &str) -> Result<(), String> {
    let endpoint =
        endpoint(address).ok_or("--otlp-endpoint: want the HOST:PORT of a collector that takes gRPC without TLS")?;
    let millis = env::var("OTEL_METRIC_EXPORT_INTERVAL")
        .ok()
        .and_then(|millis| millis.parse().ok());
    let interval = millis
        .filter(|millis| *millis > 0)
        .map_or(INTERVAL, Duration::from_millis);
    runtime.spawn(export(runtime.registry().clone(), endpoint, interval));
    Ok(())
}

fn endpoint(address: &str) -> Option<Endpoint> {
    let authority = address.trim_start_matches("http://").trim_start_matches("dns:///");
    let endpoint = Endpoint::from_shared(format!("http://{authority}")).ok()?;
    endpoint.uri().port().is_some().then_some(endpoint)
}

/// A failed export is not repeated: the sums are cumulative, so the next makes up for it.
async fn export(registry: Registry, endpoint: Endpoint, interval: Duration) {
    let source = Source::new(Timestamp::now());
    let mut is_failing = false;
    loop {
        // A connection of its own each time, so that none is kept that has died in silence.
        let send = async {
            let mut collector = MetricsServiceClient::connect(endpoint.clone())
                .await
                .map_err(|error| root_cause(&error))?;
            let reply = collector
                .export(source.request(&registry.gather(), Timestamp::now()))
                .await;
            match reply.map_err(|status| status.to_string())?.into_inner().partial_success {
                Some(partial) if partial.rejected_data_points > 0 => Err(partial.error_message),
                _ => Ok(()),
            }
        };
        let outcome = tokio::time::timeout(TIMEOUT, send)
            .await
            .unwrap_or_else(|elapsed| Err(elapsed.to_string()));
        match &outcome {
            Err(error) if !is_failing => tracing::warn!(error, "cannot export metrics to --otlp-endpoint"),
            Ok(()) if is_failing => tracing::info!("metrics are exported again"),
            _ => {}
        }
        is_failing = outcome.is_err();
        tokio::time::sleep(interval).await;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_endpoint_is_a_host_and_a_port() {
        for address in ["otel:4317", "http://otel:4317", "dns:///otel:4317"] {
            assert_eq!(endpoint(address).unwrap().uri(), "http://otel:4317");
        }
        for address in ["otel", "https://otel:4317", "otel :4317"] {
            assert!(endpoint(address).is_none(), "{address}");
        }
    }
}
