//! The reasons that statuses and Events give.
//!
//! The manual lists each with its comment. A second paragraph says what to do, and puts it on the troubleshooting page.

pub use kube_utils::reasons::*;

/// The agent is warm, and its token is current.
pub const SERVING: &str = "Serving";
/// The agent has not reported its template warm.
///
/// Wait, and then read the Pod's log. Check that `pod.args` say what the template is, and that the agent reaches the
/// issuer's URL.
pub const AGENT_NOT_READY: &str = "AgentNotReady";
/// The Pod has ended, and is being replaced.
///
/// If it goes on, read the Pod's log.
pub const POD_ENDED: &str = "PodEnded";
/// The Pod is being deleted, and another follows.
///
/// Wait.
pub const POD_TERMINATING: &str = "PodTerminating";
/// A field is invalid. A running Pod is still renewed, on its old terms.
///
/// Mend the field that the message names.
pub const INVALID_SPEC: &str = "InvalidSpec";
/// The installation does not allow the grant's namespace, or something in `pod`.
///
/// Change the grant, or allow it in the chart's `policy`. A list there replaces its default, so keep what other grants
/// use in it. If the message starts with `policy: a new pod would be refused`, the running Pod is still renewed.
/// Otherwise the agent stops serving when its token expires. See `docs/grant-issuer.md#the-policy`.
pub const POLICY_REFUSED: &str = "PolicyRefused";
/// The spec has changed, and the Pod still runs the old one.
///
/// Delete the Pod when its fibers can be spared. See `docs/grant-issuer.md#change-a-grant`.
pub const UPDATE_PENDING: &str = "UpdatePending";
/// The agent trusts another issuer URL, so it cannot be renewed. It is replaced at the time in the message.
///
/// To keep it, see `docs/grant-issuer.md#changing-the-issuer`.
pub const ISSUER_CHANGED: &str = "IssuerChanged";
/// Warning: with a lease under 3 minutes, the kubelet may deliver a token too late.
///
/// Raise `lease`.
pub const SHORT_LEASE: &str = "ShortLease";
/// Warning: `fibers.warm` is above `fibers.max`.
///
/// Lower `fibers.warm`.
pub const WARM_EXCEEDS_MAX: &str = "WarmExceedsMax";
/// Warning: an agent in another namespace accepts this grant's token.
///
/// Delete either Pod. See `docs/grant-issuer.md#tokens`.
pub const SHARED_AUDIENCE: &str = "SharedAudience";
/// Warning: the key that signed a token was lost or replaced before the token expired.
///
/// Have callers read the new token. See `docs/grant-issuer.md#keys`.
pub const SIGNING_KEY_LOST: &str = "SigningKeyLost";
/// In the leader's log: the key Secret is gone. Running replicas sign with the key in memory.
///
/// Restore the Secret before a replica restarts.
pub const KEY_LOST: &str = "KeyLost";
/// Warning on the key Secret: it cannot be read. Running replicas sign with the key in memory.
///
/// Mend the entry that the message names before a replica restarts.
pub const INVALID_KEY: &str = "InvalidKey";
/// Event: a token was issued. Routine renewals have no Event.
pub const GRANT_ISSUED: &str = "GrantIssued";
/// Event: the agent's Pod was created.
pub const POD_CREATED: &str = "PodCreated";
/// Event: the agent's Pod was deleted, to be made again.
pub const POD_REPLACED: &str = "PodReplaced";
