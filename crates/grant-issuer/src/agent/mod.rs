//! The agent's Pod, and what an installation allows it to be.

pub(crate) mod pod;
mod policy;
mod program;

#[cfg(feature = "controller")]
pub(crate) use self::policy::NamespaceAccess;
pub use self::{pod::build_pod, policy::Policy, program::AgentProgram};
