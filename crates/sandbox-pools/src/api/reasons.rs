//! The reasons that statuses and Events give.
//!
//! The manual lists each with its comment. A second paragraph says what to do, and puts it on the troubleshooting page.

pub use kube_utils::reasons::*;

/// The condition that says whether an object can be used.
pub const READY: &str = "Ready";
/// The condition that says whether a Sandbox is suspended.
pub const SUSPENDED: &str = "Suspended";
/// The condition that mirrors the Pod's.
pub const POD_SCHEDULED: &str = "PodScheduled";
/// The condition that says whether the Pod has ended.
pub const FINISHED: &str = "Finished";

/// The Pod is Ready and has an address, and the Service exists if it should.
pub const DEPENDENCIES_READY: &str = "DependenciesReady";
/// The Pod or the Service is not ready. The message gives the cause, such as `ImagePullBackOff`.
///
/// Wait, or look up that cause above.
pub const DEPENDENCIES_NOT_READY: &str = "DependenciesNotReady";
/// The Pod is being deleted, and another follows.
///
/// Wait.
pub const POD_TERMINATING: &str = "PodTerminating";
/// The Pod has failed.
///
/// Delete the Pod to get another, or see `docs/sandbox-extras.md#recovery`.
pub const POD_FAILED: &str = "PodFailed";
/// The Pod has ended without an error.
pub const POD_SUCCEEDED: &str = "PodSucceeded";
/// The Pod has failed, and another follows on the same volumes.
///
/// If it goes on, read the Pod's log.
pub const POD_RECOVERING: &str = "PodRecovering";
/// The Sandbox controls several Pods.
///
/// Delete all but one.
pub const MULTIPLE_PODS: &str = "MultiplePods";
/// The API server finds a child invalid, or the Sandbox or claim asks for more than is allowed.
///
/// Mend what the message names. A claim's Sandbox keeps the Pod spec that it was made with. So if that spec is at fault,
/// delete the Sandbox afterwards, which deletes its volumes.
pub const INVALID_CONFIGURATION: &str = "InvalidConfiguration";
/// A volume that the Sandbox has had is gone, or going. No Pod starts on an empty one unless you say so.
///
/// See `docs/sandbox-pools.md#a-lost-volume`.
pub const VOLUME_LOST: &str = "VolumeLost";
/// Any other failure, such as a quota, a name that is taken, a missing NetworkPolicy, or a privilege that is not
/// allowed.
///
/// Mend the cause in the message. It is retried.
pub const RECONCILER_ERROR: &str = "ReconcilerError";
/// The Sandbox is suspended: it has volumes, and no Pod.
///
/// Set `operatingMode` to `Running`. If it is idle, see `docs/sandbox-extras.md#suspending-when-idle`.
pub const SANDBOX_SUSPENDED: &str = "SandboxSuspended";
/// The Sandbox's `shutdownTime`, or its `spec.sextet.claimLifetime.latestTime`, has passed.
///
/// Move that time to revive it.
pub const SANDBOX_EXPIRED: &str = "SandboxExpired";
/// The Pod is being given more CPU or memory.
///
/// Wait.
pub const RESIZING: &str = "Resizing";
/// The Pod's node has no room for more CPU or memory.
///
/// Make room, or ask for less.
pub const RESIZE_PENDING: &str = "ResizePending";
/// The API server refuses to resize the Pod, as under a quota.
///
/// Mend the cause in the message, or ask for less.
pub const RESIZE_REFUSED: &str = "ResizeRefused";
/// The pool has all its members Ready.
pub const FULL: &str = "Full";
/// The pool has too few Ready members, as after each claim.
///
/// Wait.
pub const FILLING: &str = "Filling";
/// The pool has too many members.
///
/// Wait.
pub const SHRINKING: &str = "Shrinking";
/// The pool is replacing members from an earlier template.
///
/// Wait.
pub const REPLACING: &str = "Replacing";
/// The pool is in a rolling update.
///
/// Wait.
pub const ROLLING: &str = "Rolling";
/// No member from the new template has stayed Ready. Claims still get old ones.
///
/// Mend the template, or put it back.
pub const ROLLOUT_STALLED: &str = "RolloutStalled";
/// A member is on a node that is being drained, and is withheld from claims.
///
/// Wait, or take the toleration out of the template.
pub const NODE_DRAINING: &str = "NodeDraining";
/// The pool's template does not exist.
///
/// Create it, or correct `sandboxTemplateRef`.
pub const TEMPLATE_NOT_FOUND: &str = "TemplateNotFound";
/// The pool's template is invalid.
///
/// Mend what the message names.
pub const INVALID_TEMPLATE: &str = "InvalidTemplate";
/// A member of the pool is paused, so it is neither handed out nor replaced.
///
/// Resume or delete that Sandbox.
pub const MEMBER_PAUSED: &str = "MemberPaused";
/// The pool is past a limit. It creates and deletes nothing.
///
/// Lower `replicas`, or shorten the template. See `docs/sandbox-pools.md#limits`.
pub const TOO_LARGE: &str = "TooLarge";
/// A member cannot be created, adopted or deleted, as under a quota.
///
/// Mend the cause in the message.
pub const WARM_POOL_FAILED: &str = "WarmPoolFailed";
/// The API server refuses the template's NetworkPolicy, or admission changes which Pods it selects. No Pod starts.
///
/// Mend the rules in the template, or the admission policy.
pub const NETWORK_POLICY_FAILED: &str = "NetworkPolicyFailed";
/// Another NetworkPolicy has the name `<template>-network-policy`. No Pod starts.
///
/// Delete it. If it has no controller, the label `agents.x-k8s.io/adoptable=true` gets it adopted.
pub const NETWORK_POLICY_CONFLICT: &str = "NetworkPolicyConflict";
/// An older template in the namespace has the same hash of its name, by which policies select Pods.
///
/// Rename this template.
pub const HASH_COLLISION: &str = "HashCollision";
/// The claim's pool does not exist.
///
/// Create it, or correct `warmPoolRef`.
pub const WARM_POOL_NOT_FOUND: &str = "WarmPoolNotFound";
/// The claim's `additionalPodMetadata` is refused.
///
/// Use a label in an allowed domain. See `docs/sandbox-pools.md#claims`.
pub const INVALID_METADATA: &str = "InvalidMetadata";
/// The claim's `env` is refused.
///
/// Mend it, or set the template's `envVarsInjectionPolicy`.
pub const ENV_VARS_INJECTION_REJECTED: &str = "EnvVarsInjectionRejected";
/// The claim's `volumeClaimTemplates` are refused.
///
/// Mend them, or set the template's `volumeClaimTemplatesPolicy`.
pub const VOLUME_CLAIM_TEMPLATES_ERROR: &str = "VolumeClaimTemplatesError";
/// A Secret that the claim names is missing, lacks the key, or is not in the template's `allowedSecrets`.
///
/// Check all three. One message covers them, so that it gives no Secret away.
pub const SECRET_UNAVAILABLE: &str = "SecretUnavailable";
/// The claim insists on a Ready member, and its pool has none for it.
///
/// Wait, or enlarge the pool. If resizing has failed, ask for less, or make room.
pub const NO_READY_MEMBER: &str = "NoReadyMember";
/// The claim was restored from a backup, and its Sandbox was not. Or it is paused, and has none yet.
///
/// Restore the Sandbox, or run the command in the message to get an empty one. Resume a paused claim.
pub const SANDBOX_MISSING: &str = "SandboxMissing";
/// The claim's lifecycle, or its pool's limit on lifetimes, has ended it.
///
/// Create another. A later `shutdownTime` gets it a new, empty Sandbox, unless `maxSeconds` or
/// `ttlSecondsAfterFinished` has ended it.
pub const CLAIM_EXPIRED: &str = "ClaimExpired";
/// The claim's Sandbox has no `Ready` condition yet, or has not taken the claim's edit.
///
/// Wait. If the Sandbox is paused, resume it.
pub const SANDBOX_NOT_READY: &str = "SandboxNotReady";
/// The claim's Sandbox exists, but cannot be read yet.
///
/// Wait.
pub const SANDBOX_CREATE_PENDING: &str = "SandboxCreatePending";
/// Other claims took each member that this one tried.
///
/// Wait.
pub const ADOPTION_CONFLICT: &str = "AdoptionConflict";
/// Warning: the Sandbox has lost its claim, as in a restore.
///
/// Create the claim with the annotation in the message. To keep the Sandbox without one, remove its label
/// `agents.x-k8s.io/claim-uid`.
pub const CLAIM_MISSING: &str = "ClaimMissing";
/// Warning: the claim's Sandbox was deleted, so it got a new, empty one.
pub const SANDBOX_LOST: &str = "SandboxLost";
/// Warning: the annotation `sextet/last-activity` is not in RFC 3339, or is over 5 minutes ahead.
///
/// Correct whatever writes it.
pub const INVALID_ACTIVITY: &str = "InvalidActivity";
/// Warning: a restore of the cluster brought back a member that a claim has had. It was deleted with its volumes.
pub const MEMBER_WAS_USED: &str = "MemberWasUsed";
/// Warning: a member has had no node for 5 minutes.
///
/// Add room, or change the template's requests, selector or tolerations.
pub const WARM_POOL_NOT_PROGRESSING: &str = "WarmPoolNotProgressing";
/// Event: no member is waiting for a node any more.
pub const WARM_POOL_PROGRESSING: &str = "WarmPoolProgressing";
/// Warning: the pool keeps to `replicas`, since the controller may not list autoscalers.
///
/// Give it `list` and `watch` on `horizontalpodautoscalers`.
pub const AUTOSCALING_OFF: &str = "AutoscalingOff";
/// Warning: `replaceOnDrain` does nothing, since the controller does not read Nodes.
///
/// Install it without `watchNamespaces`.
pub const REPLACE_ON_DRAIN_OFF: &str = "ReplaceOnDrainOff";
/// Event: a member could not be resized, so the claim tries another or starts cold.
pub const RESIZE_ABANDONED: &str = "ResizeAbandoned";
/// Event: the claim took a member of the pool.
pub const SANDBOX_ADOPTED: &str = "SandboxAdopted";
/// Event: the claim started cold.
pub const SANDBOX_PROVISIONED: &str = "SandboxProvisioned";
/// Event: a restored claim took its Sandbox back.
pub const SANDBOX_RESTORED: &str = "SandboxRestored";
/// Event: the Sandbox's Pod was created.
pub const SANDBOX_POD_CREATED: &str = "SandboxPodCreated";
/// Event: the Sandbox turned Ready.
pub const SANDBOX_READY: &str = "SandboxReady";
/// `Suspended`: the Sandbox is in the mode `Running`.
pub const NOT_SUSPENDED: &str = "NotSuspended";
/// `Suspended`: the Pod could not be read.
pub const POD_STATE_UNKNOWN: &str = "PodStateUnknown";
/// `Suspended`: the Pod is gone.
pub const POD_TERMINATED: &str = "PodTerminated";
/// `Suspended`: the Pod is not the Sandbox's to delete.
pub const POD_NOT_OWNED: &str = "PodNotOwned";
/// `PodScheduled`: the Sandbox has no Pod.
pub const POD_ABSENT: &str = "PodAbsent";
/// `PodScheduled`: the Pod does not say whether it is scheduled.
pub const POD_SCHEDULING_UNKNOWN: &str = "PodSchedulingUnknown";
/// `Finished`: a later Pod has not ended.
pub const NOT_FINISHED: &str = "NotFinished";
