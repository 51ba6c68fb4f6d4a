use std::time::Duration;

use kube_utils::{Clock, Key};

use crate::{AgentProgram, Policy, UpdatePolicy};

const DEFAULT_POLL: Duration = Duration::from_secs(2);

/// How a [`Controller`](crate::Controller) behaves.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Options {
    /// The interval between passes where RBAC forbids watching. Zero means the default, 2 s.
    pub poll: Duration,
    /// Where the time comes from.
    pub clock: Clock,
    /// What a changed spec does to a running Pod, unless the resource says.
    pub update_policy: UpdatePolicy,
    /// Which program is the agent, unless the resource says.
    pub agent: AgentProgram,
    /// What grants may ask for.
    pub policy: Policy,
    /// Whether tokens name the namespace as their tenant. Older agents refuse that. On by default.
    pub tenant_claim: bool,
    /// Whether unprivileged Pods run without an AppArmor profile, which would block their remounts.
    pub apparmor_unconfined: bool,
    /// Whether new Pods' audiences end in `.<namespace>`, so that a token is no good to a namesake
    /// elsewhere. On by default. A Pod keeps the audience that it started with.
    pub namespaced_audience: bool,
    /// The Secret that the issuer's keys came from. If set, it is followed and rotated.
    pub key_secret: Option<Key>,
    /// How often to rotate the key unasked.
    pub key_rotation: Option<Duration>,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            poll: DEFAULT_POLL,
            clock: Clock::default(),
            update_policy: UpdatePolicy::default(),
            agent: AgentProgram::default(),
            policy: Policy::default(),
            tenant_claim: true,
            apparmor_unconfined: false,
            namespaced_audience: true,
            key_secret: None,
            key_rotation: None,
        }
    }
}

impl Options {
    pub(crate) fn poll_interval(&self) -> Duration {
        if self.poll.is_zero() { DEFAULT_POLL } else { self.poll }
    }
}
