//! The children of kinds that cert-manager and prometheus-operator define, with the fields that we set.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use kube::CustomResource;
use serde::{Deserialize, Serialize};

use crate::api::IssuerRef;

/// What cert-manager is to issue.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, CustomResource)]
#[kube(group = "cert-manager.io", version = "v1", kind = "Certificate", namespaced)]
#[kube(schema = "disabled", derive = "PartialEq", doc = "A Certificate of cert-manager.")]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct CertificateSpec {
    /// The Secret to fill.
    pub secret_name: String,
    /// Who issues it.
    pub issuer_ref: IssuerRef,
    /// The Proxy's domain.
    pub common_name: String,
    /// All its names.
    pub dns_names: Vec<String>,
}

/// The Services to scrape.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, CustomResource)]
#[kube(group = "monitoring.coreos.com", version = "v1", kind = "ServiceMonitor", namespaced)]
#[kube(schema = "disabled", derive = "PartialEq", doc = "A ServiceMonitor.")]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct ServiceMonitorSpec {
    /// The label that names the job.
    pub job_label: String,
    /// Their labels.
    pub selector: LabelSelector,
    /// Their namespace.
    pub namespace_selector: NamespaceSelector,
    /// How to scrape them.
    pub endpoints: Vec<Endpoint>,
}

/// The Pods to scrape.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, CustomResource)]
#[kube(group = "monitoring.coreos.com", version = "v1", kind = "PodMonitor", namespaced)]
#[kube(schema = "disabled", derive = "PartialEq", doc = "A PodMonitor.")]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct PodMonitorSpec {
    /// The label that names the job.
    pub job_label: String,
    /// Their labels.
    pub selector: LabelSelector,
    /// Their namespace.
    pub namespace_selector: NamespaceSelector,
    /// How to scrape them.
    pub pod_metrics_endpoints: Vec<Endpoint>,
}

/// Where a monitor looks.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct NamespaceSelector {
    /// The namespaces.
    pub match_names: Vec<String>,
}

/// How to scrape one port.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Endpoint {
    /// Its name.
    pub port: String,
    /// The path of the metrics.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub path: Option<String>,
    /// `http` or `https`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub scheme: Option<String>,
    /// How often.
    pub interval: String,
    /// Whether the metrics' own labels win.
    pub honor_labels: bool,
}
