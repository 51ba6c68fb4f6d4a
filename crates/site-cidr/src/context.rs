//! What all reconcilers share.

use std::sync::{Arc, OnceLock};

use k8s_openapi::api::core::v1::Node;
use kube_utils::{ApiError, Client, Events, Write, Writer};
use serde_json::Value;

use crate::{
    metrics::Metrics, node::slim::Slim, options::Options, proxies::coverage::Coverage, sites::findings::Findings,
};

pub(crate) struct Context {
    pub(crate) client: Client,
    pub(crate) writer: Writer,
    pub(crate) events: Events,
    pub(crate) metrics: Metrics,
    pub(crate) options: Options,
    /// Set if managed kube-proxy runs.
    pub(crate) coverage: OnceLock<Arc<Coverage>>,
    pub(crate) findings: Findings,
}

impl Context {
    /// Sends the merge patch, if there is one. A Node that has gone meanwhile needs none.
    pub(crate) async fn patch(&self, node: &Slim<Node>, patch: Option<Value>) -> Result<(), ApiError> {
        let Some(patch) = patch else { return Ok(()) };
        match self.writer.send(Write::patch(node, patch)).await {
            Err(error) if !error.is_not_found() => Err(error),
            _ => Ok(()),
        }
    }
}
