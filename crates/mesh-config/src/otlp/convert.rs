//! Prometheus's series as OTLP's.

use jiff::Timestamp;
use opentelemetry_proto::{
    tonic::{
        collector::metrics::v1::ExportMetricsServiceRequest,
        common::v1::{InstrumentationScope, KeyValue},
        metrics::v1::{
            AggregationTemporality, Gauge, Histogram, HistogramDataPoint, Metric, NumberDataPoint, ResourceMetrics,
            ScopeMetrics, Sum, metric::Data, number_data_point::Value,
        },
        resource::v1::Resource,
    },
    transform::common::tonic::{Attributes, ResourceAttributesWithSchema},
};
use prometheus::proto::{self, MetricFamily, MetricType};

/// That of Aether's own controller, so that queries by service keep working.
const SERVICE: &str = "aether-controller";
/// What Aether's instruments are called. In Prometheus the dots become underscores, and a counter gains `_total`.
const AETHER_NAMES: [&str; 4] = [
    "aether.controller.spire.source_restarts",
    "aether.controller.spire.svid_ready",
    "aether.controller.spire.wait_seconds",
    "aether.controller.webhook.cabundle_injection_failures",
];

/// This process, as a collector knows it.
pub(super) struct Source {
    resource: Resource,
    started: u64,
}

impl Source {
    /// It reads `OTEL_RESOURCE_ATTRIBUTES`.
    pub(super) fn new(started: Timestamp) -> Self {
        let resource = opentelemetry_sdk::Resource::builder()
            .with_service_name(SERVICE)
            .build();
        let attributes = ResourceAttributesWithSchema::from(&resource).attributes.0;
        Self {
            resource: Resource {
                attributes,
                ..Resource::default()
            },
            started: nanos(started),
        }
    }

    pub(super) fn request(&self, families: &[MetricFamily], now: Timestamp) -> ExportMetricsServiceRequest {
        let scope = InstrumentationScope {
            name: "mesh-config".to_owned(),
            version: env!("CARGO_PKG_VERSION").to_owned(),
            ..InstrumentationScope::default()
        };
        let metrics = ScopeMetrics {
            scope: Some(scope),
            metrics: families
                .iter()
                .filter_map(|family| self.metric(family, nanos(now)))
                .collect(),
            ..ScopeMetrics::default()
        };
        let metrics = ResourceMetrics {
            resource: Some(self.resource.clone()),
            scope_metrics: vec![metrics],
            ..ResourceMetrics::default()
        };
        ExportMetricsServiceRequest {
            resource_metrics: vec![metrics],
        }
    }

    fn metric(&self, family: &MetricFamily, now: u64) -> Option<Metric> {
        let all = family.get_metric().iter();
        let aggregation_temporality = AggregationTemporality::Cumulative.into();
        let data = match family.get_field_type() {
            MetricType::COUNTER => Data::Sum(Sum {
                data_points: all
                    .map(|series| self.number(series, series.get_counter().get_value(), now))
                    .collect(),
                aggregation_temporality,
                is_monotonic: true,
            }),
            MetricType::GAUGE => Data::Gauge(Gauge {
                data_points: all
                    .map(|series| self.number(series, series.get_gauge().get_value(), now))
                    .collect(),
            }),
            MetricType::HISTOGRAM => Data::Histogram(Histogram {
                data_points: all.map(|series| self.histogram(series, now)).collect(),
                aggregation_temporality,
            }),
            MetricType::SUMMARY | MetricType::UNTYPED => return None,
        };
        let stem = family.name().trim_end_matches("_total");
        let name = AETHER_NAMES.into_iter().find(|name| name.replace('.', "_") == stem);
        Some(Metric {
            name: name.unwrap_or(family.name()).to_owned(),
            description: family.help().to_owned(),
            data: Some(data),
            ..Metric::default()
        })
    }

    fn number(&self, series: &proto::Metric, value: f64, now: u64) -> NumberDataPoint {
        NumberDataPoint {
            attributes: attributes(series),
            start_time_unix_nano: self.started,
            time_unix_nano: now,
            value: Some(Value::AsDouble(value)),
            ..NumberDataPoint::default()
        }
    }

    /// A bucket of Prometheus also counts those below it, and the one without a bound is left out.
    fn histogram(&self, series: &proto::Metric, now: u64) -> HistogramDataPoint {
        let histogram = series.get_histogram();
        let buckets = histogram.get_bucket().iter();
        let totals = buckets
            .clone()
            .map(proto::Bucket::cumulative_count)
            .chain([histogram.get_sample_count()]);
        let below = [0].into_iter().chain(totals.clone());
        HistogramDataPoint {
            attributes: attributes(series),
            start_time_unix_nano: self.started,
            time_unix_nano: now,
            count: histogram.get_sample_count(),
            sum: Some(histogram.get_sample_sum()),
            bucket_counts: totals
                .zip(below)
                .map(|(total, below)| total.saturating_sub(below))
                .collect(),
            explicit_bounds: buckets.map(proto::Bucket::upper_bound).collect(),
            ..HistogramDataPoint::default()
        }
    }
}

fn attributes(series: &proto::Metric) -> Vec<KeyValue> {
    let pair =
        |label: &proto::LabelPair| opentelemetry::KeyValue::new(label.name().to_owned(), label.value().to_owned());
    Attributes::from(series.get_label().iter().map(pair)).0
}

fn nanos(time: Timestamp) -> u64 {
    time.as_nanosecond().try_into().unwrap_or_default()
}
