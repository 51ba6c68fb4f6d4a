use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::lenient;

/// How agents build and watch the tunnels that an object stands for.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct LinkSettings {
    /// How agents encapsulate traffic.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    #[schemars(extend("enum" = ["WireGuard", "IPIP", "GENEVE", "VXLAN", "None", "Auto"]))]
    pub tunnel_protocol: String,
    /// The MTU of the tunnels, in bytes.
    #[serde(rename = "tunnelMTU", skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 576, max = 9000))]
    pub tunnel_mtu: Option<i32>,
    /// How agents probe the tunnels.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub health_check_settings: Option<HealthCheckSettings>,
}

/// How agents probe a tunnel.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct HealthCheckSettings {
    /// Whether probes are sent.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub enabled: Option<bool>,
    /// How many probes may be missed before the tunnel counts as down.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1, max = 255))]
    pub detect_multiplier: Option<i32>,
    /// How often a probe is expected: milliseconds, or a duration such as 1s.
    #[serde(
        default,
        deserialize_with = "lenient::interval",
        skip_serializing_if = "Option::is_none"
    )]
    pub receive_interval: Option<IntOrString>,
    /// How often a probe is sent: milliseconds, or a duration such as 1s.
    #[serde(
        default,
        deserialize_with = "lenient::interval",
        skip_serializing_if = "Option::is_none"
    )]
    pub transmit_interval: Option<IntOrString>,
}
