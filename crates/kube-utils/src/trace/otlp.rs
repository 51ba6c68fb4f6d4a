//! Spans, exported by OTLP over gRPC.

use std::collections::HashMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use opentelemetry::{
    Context, KeyValue,
    propagation::TextMapPropagator,
    trace::{TraceContextExt, Tracer as _, TracerProvider},
};
use opentelemetry_otlp::{ExporterBuildError, SpanExporter};
use opentelemetry_sdk::{
    Resource,
    propagation::TraceContextPropagator,
    trace::{SdkTracer, SdkTracerProvider},
};

use super::{CONTEXT_ANNOTATION, Span, Tracer};

/// Exports spans by OTLP over gRPC. It sends what is left when it is dropped.
pub struct Otlp(SdkTracer);

impl Otlp {
    /// Reads the standard `OTEL_EXPORTER_OTLP_*` variables, and connects when there is a span.
    pub fn from_env(service: &'static str) -> Result<Self, ExporterBuildError> {
        let provider = SdkTracerProvider::builder()
            .with_batch_exporter(SpanExporter::builder().with_tonic().build()?)
            .with_resource(Resource::builder().with_service_name(service).build());
        Ok(Self(provider.build().tracer(service)))
    }
}

impl Tracer for Otlp {
    fn start(&self, name: &'static str, object: &ObjectMeta) -> Box<dyn Span> {
        let stamp = object
            .annotations
            .as_ref()
            .and_then(|annotations| annotations.get(CONTEXT_ANNOTATION));
        let headers: HashMap<String, String> = stamp
            .and_then(|stamp| serde_json::from_str(stamp).ok())
            .unwrap_or_default();
        let span = OtlpSpan::start(
            &self.0,
            name,
            &TraceContextPropagator::new().extract_with_context(&Context::new(), &headers),
        );
        let attributes = [
            ("k8s.namespace.name", &object.namespace),
            ("k8s.object.name", &object.name),
        ];
        span.context
            .span()
            .set_attributes(attributes.map(|(key, value)| KeyValue::new(key, value.clone().unwrap_or_default())));
        Box::new(span)
    }
}

struct OtlpSpan {
    tracer: SdkTracer,
    context: Context,
}

impl OtlpSpan {
    fn start(tracer: &SdkTracer, name: &'static str, parent: &Context) -> Self {
        Self {
            tracer: tracer.clone(),
            context: parent.with_span(tracer.start_with_context(name, parent)),
        }
    }
}

impl Span for OtlpSpan {
    fn child(&self, name: &'static str) -> Box<dyn Span> {
        Box::new(Self::start(&self.tracer, name, &self.context))
    }

    fn context(&self) -> Option<String> {
        let mut headers = HashMap::<String, String>::new();
        TraceContextPropagator::new().inject_context(&self.context, &mut headers);
        headers.retain(|_, value| !value.is_empty());
        serde_json::to_string(&headers).ok()
    }

    fn event(&self, name: &'static str) {
        self.context.span().add_event(name, Vec::new());
    }

    fn attribute(&self, key: &'static str, value: &str) {
        self.context.span().set_attribute(KeyValue::new(key, value.to_owned()));
    }
}
