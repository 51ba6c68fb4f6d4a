//! The span of the pass that a task is making.

use std::sync::Arc;

use kube::api::ObjectMeta;

use super::{Span, Tracer};
use crate::Key;

tokio::task_local! {
    static PASS: Option<Arc<dyn Span>>;
}

pub(crate) fn start(tracer: &dyn Tracer, name: &'static str, key: &Key) -> Arc<dyn Span> {
    let object = ObjectMeta {
        namespace: key.namespace().map(str::to_owned),
        name: Some(key.name().to_owned()),
        ..ObjectMeta::default()
    };
    tracer.start(name, &object).into()
}

pub(crate) fn within<F: Future>(span: Option<Arc<dyn Span>>, pass: F) -> impl Future<Output = F::Output> {
    PASS.scope(span, pass)
}

/// A span for one write, if the pass is traced.
pub(crate) fn write(verb: &'static str, kind: &str, key: impl FnOnce() -> Key) -> Option<Box<dyn Span>> {
    let span = PASS.try_with(|pass| Some(pass.as_ref()?.child(verb))).ok()??;
    span.attribute("k8s.object.kind", kind);
    span.attribute("k8s.object.name", key().name());
    Some(span)
}
