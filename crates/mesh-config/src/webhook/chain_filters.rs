//! What admission says to an `HTTPFilter`, given the others in its namespace.

use std::{collections::BTreeSet, error::Error, time::Duration};

use k8s_openapi::apimachinery::pkg::apis::meta::v1::ListMeta;
use kube::api::ListParams;
use kube_utils::{names::is_dns_label, text::excerpt};
use serde::Deserialize;
use serde_json::value::RawValue;

use super::{http_filter, verdict::Findings};
use crate::{
    admission::{Decision, Request, Validator},
    api::API_VERSION,
    protojson::Field,
};

/// Aether's chart lets the API server wait 5 s.
const DEADLINE: Duration = Duration::from_secs(3);
const PAGE: u32 = 100;
const OPAQUE: &str = "spec.typedConfig is not checked: mesh-config lacks Envoy's schemas";
const UNLISTED: &str =
    "it is not checked that its Services have no other filter of SCOPE_CHAIN: cannot list HTTPFilters";

pub(super) struct HttpFilterValidator {
    pub(super) client: kube::Client,
}

#[derive(Deserialize)]
struct Page {
    metadata: ListMeta,
    items: Vec<Stored>,
}

#[derive(Deserialize)]
struct Stored {
    metadata: Name,
    spec: Option<Box<RawValue>>,
}

#[derive(Deserialize)]
struct Name {
    name: String,
}

impl Validator for HttpFilterValidator {
    async fn validate(&self, request: &Request<'_>) -> Decision {
        let (mut findings, filter) = Findings::of(http_filter::KIND, request, http_filter::read);
        let Some(filter) = filter else {
            return findings.decide(request);
        };
        if filter.is_opaque {
            findings.warnings.push(OPAQUE.to_owned());
        }
        if !filter.chained.is_empty() {
            let rival = tokio::time::timeout(DEADLINE, self.rival(request, &filter.chained)).await;
            match rival.unwrap_or_else(|elapsed| Err(elapsed.into())) {
                Ok(problem) => findings.problem = problem,
                Err(error) => {
                    tracing::warn!(%error, "cannot list HTTPFilters");
                    findings.warnings.push(UNLISTED.to_owned());
                }
            }
        }
        findings.decide(request)
    }
}

impl HttpFilterValidator {
    /// Says which of `services` another filter has taken, if any.
    async fn rival(
        &self,
        request: &Request<'_>,
        services: &BTreeSet<String>,
    ) -> Result<Option<String>, Box<dyn Error + Send + Sync>> {
        let namespace = Some(request.namespace()).filter(|namespace| is_dns_label(namespace));
        let namespace = namespace.ok_or("the request has no valid namespace")?;
        let filters = kube::core::Request::new(format!("/apis/{API_VERSION}/namespaces/{namespace}/httpfilters"));
        let mut params = ListParams::default().limit(PAGE);
        loop {
            let page: Page = self.client.request(filters.list(&params)?).await?;
            let mut others = page.items.iter().filter(|other| other.metadata.name != request.name());
            if let Some(problem) = others.find_map(|other| other.clash(services)) {
                return Ok(Some(problem));
            }
            params.continue_token = page.metadata.continue_.filter(|token| !token.is_empty());
            if params.continue_token.is_none() {
                return Ok(None);
            }
        }
    }
}

impl Stored {
    /// One that is invalid takes nothing, so that it holds up no other.
    fn clash(&self, services: &BTreeSet<String>) -> Option<String> {
        let filter = http_filter::read(&Field::spec(self.spec.as_ref()?.get(), &|_| {}).ok()?).ok()?;
        let service = excerpt(filter.chained.intersection(services).next()?);
        let name = &self.metadata.name;
        Some(format!(
            "a Service may have one HTTPFilter of SCOPE_CHAIN, and that of {service} is {name}"
        ))
    }
}
