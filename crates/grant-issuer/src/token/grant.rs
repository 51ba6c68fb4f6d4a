//! The `grant` claim of a token, in the protobuf JSON form that the agent reads.
//!
//! Fields are declared in byte order of their JSON names, which makes EdDSA tokens reproducible.
//! As in the agent, an unknown member or enum name is an error.

use kube_utils::fields::is_default;
use serde::{Deserialize, Serialize};

/// What a token grants.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
#[non_exhaustive]
pub struct Grant {
    /// The node id of the one agent that may use the grant.
    #[serde(skip_serializing_if = "is_default")]
    pub audience: String,
    /// Device memory per fiber.
    #[serde(skip_serializing_if = "is_default")]
    pub device_budget: Option<DeviceBudget>,
    /// Disk space per fiber. The controller never sets it.
    #[serde(with = "decimal", skip_serializing_if = "is_default")]
    pub disk_budget_bytes: u64,
    /// How many fibers may run.
    pub fibers: Fibers,
    /// The same in every token of one resource. A DNS-1123 label.
    #[serde(skip_serializing_if = "is_default")]
    pub grant_uid: String,
    /// The issuer's URL.
    #[serde(skip_serializing_if = "is_default")]
    pub issuer: String,
    /// Present only on the wire, so that two tokens that differ in nothing else have equal grants.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) lease_expiry: Option<jiff::Timestamp>,
    /// The weakest acceptable way of starting a fiber.
    #[serde(skip_serializing_if = "is_default")]
    pub min_tier: Option<Tier>,
    /// How the agent treats the fibers.
    pub policy: GrantPolicy,
    /// The key of the template.
    #[serde(skip_serializing_if = "is_default")]
    pub template_digest: String,
    /// Whose sessions these are: the resource's namespace.
    #[serde(skip_serializing_if = "is_default")]
    pub tenant: String,
    /// Memory that one fiber may dirty; 0 is no limit.
    #[serde(with = "decimal", skip_serializing_if = "is_default")]
    pub w_budget_bytes: u64,
}

/// How many fibers may run.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Fibers {
    /// At once; 0 is no limit.
    #[serde(skip_serializing_if = "is_default")]
    pub max: u32,
    /// Kept ready.
    #[serde(skip_serializing_if = "is_default")]
    pub warm: u32,
}

/// Device memory per fiber.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct DeviceBudget {
    /// How much.
    #[serde(with = "decimal", skip_serializing_if = "is_default")]
    pub bytes: u64,
    /// On which class of device.
    #[serde(skip_serializing_if = "is_default")]
    pub class: String,
}

/// How the agent treats the fibers. The controller sets only durability, isolation and the session
/// class; the rest is here so that other issuers' tokens verify.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
#[non_exhaustive]
pub struct GrantPolicy {
    /// The class of audit records.
    #[serde(skip_serializing_if = "is_default")]
    pub audit_class: String,
    /// Whether the agent waits for audit records to be stored.
    #[serde(skip_serializing_if = "is_default")]
    pub durability: Option<Durability>,
    /// How callers reach a fiber.
    #[serde(skip_serializing_if = "is_default")]
    pub endpoint_mode: Option<EndpointMode>,
    /// Whether the fibers' code is trusted. Absent means that it is not.
    #[serde(skip_serializing_if = "is_default")]
    pub isolation: Option<Isolation>,
    /// The memory pressure at which the agent parks fibers.
    #[serde(skip_serializing_if = "is_default")]
    pub psi_some_avg10_park: f64,
    /// The memory pressure at which the agent sheds load.
    #[serde(skip_serializing_if = "is_default")]
    pub psi_some_avg10_shed: f64,
    /// The class of sessions.
    #[serde(skip_serializing_if = "is_default")]
    pub session_class: String,
}

/// A way of starting a fiber, weakest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Tier {
    /// `FIBER_BASIC`
    #[serde(rename = "FIBER_BASIC")]
    Basic,
    /// `FIBER_WARM`
    #[serde(rename = "FIBER_WARM")]
    Warm,
    /// `FIBER_CHECKPOINT`
    #[serde(rename = "FIBER_CHECKPOINT")]
    Checkpoint,
    /// `FIBER_SNAPSHOT`
    #[serde(rename = "FIBER_SNAPSHOT")]
    Snapshot,
}

/// Whether the agent waits for audit records to be stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
#[non_exhaustive]
pub enum Durability {
    /// It does not.
    BestEffort,
    /// It does.
    Sync,
}

/// Whether the fibers' code is trusted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
#[non_exhaustive]
pub enum Isolation {
    /// It is, and any runtime will do.
    Trusted,
    /// It needs an isolating runtime.
    Untrusted,
}

/// How callers reach a fiber.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
#[non_exhaustive]
pub enum EndpointMode {
    /// `DIRECT`
    Direct,
    /// `HANDOFF`
    Handoff,
}

/// Protobuf JSON writes 64-bit integers as strings, and reads numbers too.
mod decimal {
    use serde::{Deserialize, Deserializer, Serializer, de::Error};

    #[derive(Deserialize)]
    #[serde(untagged)]
    enum Written {
        Number(u64),
        Text(String),
    }

    #[expect(clippy::trivially_copy_pass_by_ref, reason = "serde fixes the signature")]
    pub(super) fn serialize<S: Serializer>(value: &u64, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(value)
    }

    pub(super) fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<u64, D::Error> {
        match Written::deserialize(deserializer)? {
            Written::Number(number) => Ok(number),
            Written::Text(text) => text.parse().map_err(D::Error::custom),
        }
    }
}
