//! How long a pool lets its claims live.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::claim::ClaimShutdownPolicy;

/// How long a claim lives, from when it first gets a Sandbox. A claim keeps the terms of that moment.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct ClaimLifetime {
    /// For a claim without a `shutdownTime`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1))]
    pub default_seconds: Option<i32>,
    /// For every claim.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1))]
    pub max_seconds: Option<i32>,
    /// What becomes of a claim that one of these has ended. `Delete` if absent.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub shutdown_policy: Option<ClaimShutdownPolicy>,
}

/// When the pool's terms end one claim.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Lifetime {
    /// If it has no `shutdownTime`.
    #[serde(
        default,
        skip_serializing_if = "Option::is_none",
        deserialize_with = "super::time::or_never"
    )]
    pub default_time: Option<Time>,
    /// Whatever its `shutdownTime`.
    #[serde(
        default,
        skip_serializing_if = "Option::is_none",
        deserialize_with = "super::time::or_never"
    )]
    pub latest_time: Option<Time>,
    /// What then becomes of it.
    #[serde(default)]
    pub shutdown_policy: ClaimShutdownPolicy,
}
