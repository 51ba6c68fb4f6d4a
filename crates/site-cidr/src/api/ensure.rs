//! Creating the CRDs that a cluster lacks.

use std::{sync::Arc, time::Duration};

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::{Resource, core::ObjectMeta};
use kube_utils::{ApiError, Backoff, Key, Write, meta::name};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::{api, context::Context};

const POLL: Duration = Duration::from_millis(250);
const PATIENCE: Duration = Duration::from_secs(30);

/// Why a CRD is not there to be used.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum EnsureError {
    /// The CRD of this name could not be read or created.
    #[error("cannot make sure of the CRD {0}: {remedy}", remedy = .1.with_remedy())]
    Api(String, #[source] ApiError),
    /// The API server has the CRD of this name, but does not serve it.
    #[error("the CRD {0} is not established; its status says why")]
    NotEstablished(String),
}

/// A CRD without its schema, which may be newer than our types.
#[derive(Resource, Clone, Serialize, Deserialize)]
#[resource(inherit = CustomResourceDefinition)]
struct Definition {
    metadata: ObjectMeta,
    #[serde(default)]
    status: Value,
}

/// Tries all of them, and returns the first failure.
pub(crate) async fn ensure(context: &Context) -> Result<(), EnsureError> {
    let definitions = api::crds();
    let timed = definitions.iter().map(|definition| async move {
        let name = name(definition);
        let metrics = &context.metrics;
        let _timer = metrics.crd_seconds.with_label_values(&[name]).start_timer();
        let outcome = match tokio::time::timeout(PATIENCE, establish(context, definition)).await {
            Ok(outcome) => outcome.map_err(|error| EnsureError::Api(name.to_owned(), error)),
            Err(_) => Err(EnsureError::NotEstablished(name.to_owned())),
        };
        metrics
            .crd_errors
            .with_label_values(&[name])
            .inc_by(outcome.is_err().into());
        outcome
    });
    futures::future::join_all(timed).await.into_iter().collect()
}

pub(crate) async fn retry(context: Arc<Context>) {
    for failures in 1.. {
        tokio::time::sleep(Backoff::default().after(failures)).await;
        let Err(error) = ensure(&context).await else { return };
        tracing::error!("{error}");
    }
}

async fn establish(context: &Context, definition: &CustomResourceDefinition) -> Result<(), ApiError> {
    let is_established = |condition: &Value| condition["type"] == "Established" && condition["status"] == "True";
    loop {
        match context.client.get::<Definition>(&Key::of(definition)).await? {
            Some(found)
                if found.status["conditions"]
                    .as_array()
                    .is_some_and(|all| all.iter().any(is_established)) =>
            {
                return Ok(());
            }
            Some(_) => {}
            // Unfenced, since no replica can fill its caches, and so lead, without the CRDs.
            None => match context
                .writer
                .send(Write::<Definition>::create(json!(definition)).lenient().unfenced())
                .await
            {
                Err(error) if !error.is_conflict() => return Err(error),
                _ if context.writer.is_dry_run() => return Ok(()),
                _ => {}
            },
        }
        tokio::time::sleep(POLL).await;
    }
}
