//! The flags of the identity gate. They may hold anything while it is off.

use std::collections::BTreeMap;

use k8s_openapi::{api::core::v1::ResourceRequirements, apimachinery::pkg::api::resource};
use kube_utils::{GoDuration, Quantity};

use crate::IdentityGate;

const GATE: &str = "Identity gate";

#[derive(Debug, clap::Args)]
pub(super) struct GateFlags {
    /// Give Pods a first init container that waits for their SVID
    #[arg(long = "identity-gate", help_heading = GATE)]
    is_on: bool,
    /// Its image, which is that of Aether's agent
    #[arg(long = "identity-gate-image", value_name = "IMAGE", help_heading = GATE)]
    image: Option<String>,
    /// When to pull that image, in Kubernetes' words
    #[arg(long = "identity-gate-image-pull-policy", value_name = "POLICY", default_value = "IfNotPresent", help_heading = GATE)]
    pull_policy: String,
    /// The Workload API's socket in the container
    #[arg(long = "identity-gate-workload-socket", value_name = "PATH", default_value = "/run/secrets/workload-spiffe-uds/socket", help_heading = GATE)]
    socket: String,
    /// When it gives up; 0 is never
    #[arg(long = "identity-gate-timeout", value_name = "DURATION", default_value = "0", help_heading = GATE)]
    timeout: String,
    /// Its request of CPU; empty sets none
    #[arg(long = "identity-gate-cpu-request", value_name = "QUANTITY", default_value = "5m", help_heading = GATE)]
    cpu_request: String,
    /// Its limit of CPU
    #[arg(long = "identity-gate-cpu-limit", value_name = "QUANTITY", default_value = "", help_heading = GATE)]
    cpu_limit: String,
    /// Its request of memory
    #[arg(long = "identity-gate-memory-request", value_name = "QUANTITY", default_value = "16Mi", help_heading = GATE)]
    memory_request: String,
    /// Its limit of memory
    #[arg(long = "identity-gate-memory-limit", value_name = "QUANTITY", default_value = "64Mi", help_heading = GATE)]
    memory_limit: String,
}

impl GateFlags {
    /// The gate, if it is on. What would get every Pod refused is an error now.
    pub(super) fn gate(&self) -> Result<Option<IdentityGate>, String> {
        if !self.is_on {
            return Ok(None);
        }
        let image = self.image.clone().filter(|image| !image.is_empty());
        let image = image.ok_or("--identity-gate needs --identity-gate-image")?;
        if !["Always", "IfNotPresent", "Never"].contains(&self.pull_policy.as_str()) {
            return Err(want("image-pull-policy", "Always, IfNotPresent or Never"));
        }
        let (folder, file) = self.socket.rsplit_once('/').unwrap_or_default();
        if !folder.starts_with('/') || folder.trim_matches('/').is_empty() || file.is_empty() {
            return Err(want(
                "workload-socket",
                "the absolute path of a file in a folder other than /",
            ));
        }
        let timeout = self
            .timeout
            .parse()
            .ok()
            .filter(|timeout| *timeout >= GoDuration::default());
        let timeout: GoDuration = timeout.ok_or_else(|| want("timeout", "a duration such as 2m, or 0"))?;
        Ok(Some(IdentityGate {
            image,
            pull_policy: self.pull_policy.clone(),
            socket: self.socket.clone(),
            timeout: timeout.positive(),
            resources: self.resources()?,
        }))
    }

    fn resources(&self) -> Result<ResourceRequirements, String> {
        let mut resources = ResourceRequirements::default();
        for (name, request, limit) in [
            ("cpu", &self.cpu_request, &self.cpu_limit),
            ("memory", &self.memory_request, &self.memory_limit),
        ] {
            let request = set(&mut resources.requests, name, "request", request)?;
            let limit = set(&mut resources.limits, name, "limit", limit)?;
            if request.zip(limit).is_some_and(|(request, limit)| limit < request) {
                return Err(want(&format!("{name}-limit"), "no less than the request"));
            }
        }
        Ok(resources)
    }
}

/// Puts `text` into `list` unless it is empty, and returns its amount.
fn set(
    list: &mut Option<BTreeMap<String, resource::Quantity>>,
    name: &str,
    bound: &str,
    text: &str,
) -> Result<Option<i128>, String> {
    if text.is_empty() {
        return Ok(None);
    }
    let quantity = Quantity::parse(text).filter(|quantity| quantity.nanos() >= 0);
    let quantity = quantity.ok_or_else(|| want(&format!("{name}-{bound}"), "a quantity such as 5m or 16Mi"))?;
    list.get_or_insert_default()
        .insert(name.to_owned(), resource::Quantity(quantity.canonical()));
    Ok(Some(quantity.nanos()))
}

fn want(flag: &str, wanted: &str) -> String {
    format!("--identity-gate-{flag}: want {wanted}")
}
