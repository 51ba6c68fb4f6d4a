//! The reasons that statuses and Events give.
//!
//! The manual lists each with its comment. A second paragraph says what to do, and puts it on the troubleshooting page.

/// An object that the controller wants to create exists already, and belongs to someone else. It is left alone.
///
/// If the message gives a way out, take it. Otherwise create your resource under another name, or delete the other
/// object once you know that nobody needs it.
pub const NAME_CONFLICT: &str = "NameConflict";
/// The API server refused a child object. The message has its answer.
///
/// If the child is invalid, mend the spec. Otherwise mend the quota, LimitRange, RBAC or admission policy. The write is
/// retried at least once a minute.
pub const CHILD_REFUSED: &str = "ChildRefused";
/// Another program keeps undoing a write. The message names its field manager, if that can be told.
///
/// Stop that program, or make it leave the field alone. See `docs/status.md#other-writers`.
pub const CONTESTED: &str = "Contested";
/// A child has to be made again, and the old one is still being deleted.
///
/// Wait. If it lasts, look at the child's finalizers and its node.
pub const CHILD_TERMINATING: &str = "ChildTerminating";
/// No node fits a Pod. The message has the scheduler's answer.
///
/// Add room, or change the Pod's requests, selector or tolerations.
pub const UNSCHEDULABLE: &str = "Unschedulable";
/// A Pod has a scheduling gate.
///
/// Have whatever added the gate remove it.
pub const SCHEDULING_GATED: &str = "SchedulingGated";
/// A Pod's image cannot be pulled.
///
/// Check the image's name and tag, the pull secrets, and that the node reaches the registry. A Sandbox keeps the image
/// that it was made with: correct its template, and then delete the Sandbox, which deletes its volumes.
pub const IMAGE_PULL_BACK_OFF: &str = "ImagePullBackOff";
/// A Pod's image name is malformed.
///
/// Correct it in the spec.
pub const INVALID_IMAGE_NAME: &str = "InvalidImageName";
/// A Pod's image is not on its node, and its pull policy is `Never`.
///
/// Load the image, or change the policy.
pub const ERR_IMAGE_NEVER_PULL: &str = "ErrImageNeverPull";
/// A container cannot start, usually because a Secret or ConfigMap is missing.
///
/// Create what the message names.
pub const CREATE_CONTAINER_CONFIG_ERROR: &str = "CreateContainerConfigError";
/// A container keeps exiting.
///
/// Read its log with `kubectl logs --previous`. If that is empty, `kubectl describe pod` says why it did not start.
pub const CRASH_LOOP_BACK_OFF: &str = "CrashLoopBackOff";
/// The object cannot be read: it is too large, or a field has a type that only another CRD allows. Nothing else is done
/// for it.
///
/// Correct the field that the message names, or make the spec smaller.
pub const UNDECODABLE: &str = "Undecodable";
/// A failure that has no reason of its own. It is retried with backoff.
///
/// Read the message, and then the leader's log.
pub const RECONCILER_ERROR: &str = "ReconcilerError";
/// The object has the annotation `sextet/paused`, and work is waiting.
///
/// Run `kubectl sextet resume`. See `docs/status.md#pausing`.
pub const PAUSED: &str = "Paused";
/// All is as the spec says.
pub const RECONCILED: &str = "Reconciled";
