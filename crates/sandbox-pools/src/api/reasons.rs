//! The types of conditions, and their reasons.

/// The condition that says whether an object can be used.
pub const READY: &str = "Ready";
/// The condition that says whether a Sandbox is suspended.
pub const SUSPENDED: &str = "Suspended";
/// The condition that mirrors the Pod's.
pub const POD_SCHEDULED: &str = "PodScheduled";
/// The condition that says whether the Pod has ended.
pub const FINISHED: &str = "Finished";
/// The Sandbox controls several Pods.
pub const MULTIPLE_PODS: &str = "MultiplePods";
/// The API server found a child invalid.
pub const INVALID_CONFIGURATION: &str = "InvalidConfiguration";
/// A volume that the Sandbox has had is gone, or going.
pub const VOLUME_LOST: &str = "VolumeLost";
/// Something failed, and is tried again.
pub const RECONCILER_ERROR: &str = "ReconcilerError";
/// The Sandbox is suspended, or about to be.
pub const SANDBOX_SUSPENDED: &str = "SandboxSuspended";
/// The Pod has ended well.
pub const POD_SUCCEEDED: &str = "PodSucceeded";
/// The Pod has failed.
pub const POD_FAILED: &str = "PodFailed";
/// The Pod is being deleted.
pub const POD_TERMINATING: &str = "PodTerminating";
/// The Pod or the Service is not ready.
pub const DEPENDENCIES_NOT_READY: &str = "DependenciesNotReady";
/// The Pod and the Service are ready.
pub const DEPENDENCIES_READY: &str = "DependenciesReady";
/// The Sandbox's `shutdownTime` has passed.
pub const SANDBOX_EXPIRED: &str = "SandboxExpired";
/// The Sandbox is in Running mode.
pub const NOT_SUSPENDED: &str = "NotSuspended";
/// The Pod could not be read.
pub const POD_STATE_UNKNOWN: &str = "PodStateUnknown";
/// The Pod of a suspended Sandbox is gone.
pub const POD_TERMINATED: &str = "PodTerminated";
/// The Pod is not the Sandbox's to delete.
pub const POD_NOT_OWNED: &str = "PodNotOwned";
/// The Sandbox has no Pod.
pub const POD_ABSENT: &str = "PodAbsent";
/// The Pod does not say whether it is scheduled.
pub const POD_SCHEDULING_UNKNOWN: &str = "PodSchedulingUnknown";
/// A later Pod has not ended.
pub const NOT_FINISHED: &str = "NotFinished";
/// The pool's template does not exist.
pub const TEMPLATE_NOT_FOUND: &str = "TemplateNotFound";
/// The claim's pool does not exist.
pub const WARM_POOL_NOT_FOUND: &str = "WarmPoolNotFound";
/// Others took each member that the claim tried.
pub const ADOPTION_CONFLICT: &str = "AdoptionConflict";
/// The claim's Sandbox exists, but cannot be read yet.
pub const SANDBOX_CREATE_PENDING: &str = "SandboxCreatePending";
/// The claim's `additionalPodMetadata` is refused.
pub const INVALID_METADATA: &str = "InvalidMetadata";
/// The claim's `env` is refused.
pub const ENV_VARS_INJECTION_REJECTED: &str = "EnvVarsInjectionRejected";
/// The claim's `volumeClaimTemplates` are refused.
pub const VOLUME_CLAIM_TEMPLATES_ERROR: &str = "VolumeClaimTemplatesError";
/// The claim's time is up.
pub const CLAIM_EXPIRED: &str = "ClaimExpired";
/// The claim has no Sandbox.
pub const SANDBOX_MISSING: &str = "SandboxMissing";
/// The claim's Sandbox has no Ready condition yet.
pub const SANDBOX_NOT_READY: &str = "SandboxNotReady";
/// The Pod has failed, and another follows.
pub const POD_RECOVERING: &str = "PodRecovering";
/// The Pod is being given more CPU or memory.
pub const RESIZING: &str = "Resizing";
/// The Pod's node has no room for that.
pub const RESIZE_PENDING: &str = "ResizePending";
/// The API server refuses that, as under a quota.
pub const RESIZE_REFUSED: &str = "ResizeRefused";
/// A Secret that the claim names is missing, lacks the key, or is not allowed.
pub const SECRET_UNAVAILABLE: &str = "SecretUnavailable";
/// The claim insists on a Ready member, and its pool has none for it.
pub const NO_READY_MEMBER: &str = "NoReadyMember";
