//! Other projects' kinds, as far as they are read. Except for Secrets and ConfigMaps, every object of these kinds in
//! the cluster is cached, so each type keeps as little as it can.

pub(crate) mod gateway;
mod issuer;
mod rollout;
mod secret;
mod trimmed;

use kube_utils::{Cache, Object, Watch};

pub(crate) use self::{
    issuer::{ClusterIssuer, Issuer},
    rollout::Rollout,
    secret::SecretDigest,
    trimmed::Trimmed,
};

/// The fields and list items in a spec: room for three selectors at their limit.
const MOST_VALUES: usize = 20_000;

pub(crate) type ConfigMap = Trimmed<k8s_openapi::api::core::v1::ConfigMap>;
pub(crate) type Deployment = Trimmed<k8s_openapi::api::apps::v1::Deployment>;

/// For Proxies and EtcdClusters. The other kinds cut their lists short, since what is too large keeps its name.
pub(crate) fn limited() -> Watch {
    Watch::all().limited_to(MOST_VALUES)
}

/// Says why a kind of this `project` cannot be read, if it cannot.
pub(crate) fn availability<K: Object>(cache: &Cache<K>, project: &str) -> Result<(), String> {
    if cache.is_available() {
        return Ok(());
    }
    let kind = format!("{} of {}", K::plural(&()), K::api_version(&()));
    let missing = format!("{kind} are not served, or may not be listed; install {project}");
    Err(cache.problem().unwrap_or(missing))
}
