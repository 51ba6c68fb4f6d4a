//! Tracing, as controllers need it. The feature `otlp` adds an exporter.

#[cfg(feature = "runtime")]
pub(crate) mod current;
#[cfg(feature = "otlp")]
mod otlp;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;

#[cfg(feature = "otlp")]
pub use self::otlp::Otlp;

/// The annotation that names the trace which work on an object continues: W3C trace headers, as a JSON object.
pub const CONTEXT_ANNOTATION: &str = "opentelemetry.io/trace-context";

/// Starts spans.
pub trait Tracer: Send + Sync {
    /// Starts a span about an object, within the trace that its annotation
    /// [`CONTEXT_ANNOTATION`] names, if it names one.
    fn start(&self, name: &'static str, object: &ObjectMeta) -> Box<dyn Span>;
}

/// A stretch of work, which ends when it is dropped.
pub trait Span: Send + Sync {
    /// Starts a span within this one.
    fn child(&self, name: &'static str) -> Box<dyn Span>;
    /// The value for the annotation that continues the trace from here; `None` stamps nothing.
    fn context(&self) -> Option<String>;
    /// Notes that something happened.
    fn event(&self, name: &'static str);
    /// Describes the work. The value must hold no secret.
    fn attribute(&self, _key: &'static str, _value: &str) {}
}

/// The tracer, and the span, that record nothing.
#[derive(Clone, Copy, Debug, Default)]
pub struct NoTracer;

impl Tracer for NoTracer {
    fn start(&self, _name: &'static str, _object: &ObjectMeta) -> Box<dyn Span> {
        Box::new(Self)
    }
}

impl Span for NoTracer {
    fn child(&self, _name: &'static str) -> Box<dyn Span> {
        Box::new(Self)
    }

    fn context(&self) -> Option<String> {
        None
    }

    fn event(&self, _name: &'static str) {}
}
