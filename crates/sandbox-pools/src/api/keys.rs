//! The keys of labels and annotations.

/// Label on a Sandbox's children: the hash of its name.
pub const NAME_HASH: &str = "agents.x-k8s.io/sandbox-name-hash";
/// Label on a Pod: the uid of its Sandbox.
pub const SANDBOX_UID: &str = "agents.x-k8s.io/sandbox-uid";
/// Label that, if `true`, lets a Sandbox adopt an ownerless Pod, Service or PVC, a template a
/// NetworkPolicy, or a restored claim the Sandbox that it names.
pub const ADOPTABLE: &str = "agents.x-k8s.io/adoptable";
/// Label on an unclaimed member and its Pod: the hash of the pool's name.
pub const WARM_POOL: &str = "agents.x-k8s.io/warm-pool-sandbox";
/// Label that a template's NetworkPolicy selects: the hash of the template's name.
pub const TEMPLATE_REF_HASH: &str = "agents.x-k8s.io/sandbox-template-ref-hash";
/// Label on a member: the hash of the blueprint that it was made from.
pub const TEMPLATE_HASH: &str = "agents.x-k8s.io/sandbox-template-hash";
/// Deprecated label on a member: the hash of its template's `podTemplate`.
pub const POD_TEMPLATE_HASH: &str = "agents.x-k8s.io/sandbox-pod-template-hash";
/// Label on a Sandbox: `warm` or `cold`.
pub const LAUNCH_TYPE: &str = "agents.x-k8s.io/launch-type";
/// Label that names the kind of client.
pub const CREATED_BY: &str = "agents.x-k8s.io/created-by";
/// Label on a claimed Sandbox and its Pod: the claim's uid.
pub const CLAIM_UID: &str = "agents.x-k8s.io/claim-uid";
/// Annotation on a Sandbox and on a NetworkPolicy: the name of its template.
pub const TEMPLATE_REF: &str = "agents.x-k8s.io/sandbox-template-ref";
/// Annotation on a Sandbox: `Unmanaged` if its template is, or was when it was deleted.
pub const POLICY_MANAGEMENT: &str = "agents.x-k8s.io/network-policy-management";
pub(crate) const UNMANAGED: &str = "Unmanaged";
/// Annotation on a Sandbox that older clients read: the name of its Pod.
pub const POD_NAME: &str = "agents.x-k8s.io/pod-name";
/// Annotation on a Sandbox with volumes: the PVCs that it has had, as JSON. The controller writes it.
pub const VOLUME_UIDS: &str = "agents.x-k8s.io/volume-uids";
/// Annotation on a Sandbox: the lost volumes to go on without, as its `Ready` message lists them.
pub const ACCEPT_VOLUME_LOSS: &str = "agents.x-k8s.io/accept-volume-loss";
/// Annotation on a claim: its name, its uid and its Sandbox, as JSON, for after a restore. The controller writes it.
pub const BINDING: &str = "agents.x-k8s.io/binding";
/// Annotation on a claim: its latest Sandbox that was deleted with volumes, and replaced.
pub const LOST_SANDBOX: &str = "agents.x-k8s.io/lost-sandbox";
/// Annotation on a claim, and once a label: the member that it takes.
pub const SANDBOX_NAME: &str = "agents.x-k8s.io/sandbox-name";
/// Annotation on a Pod: the labels that were copied from its Sandbox.
pub const PROPAGATED_LABELS: &str = "agents.x-k8s.io/propagated-labels";
/// Annotation on a Pod: the annotations that were copied from its Sandbox.
pub const PROPAGATED_ANNOTATIONS: &str = "agents.x-k8s.io/propagated-annotations";
/// Annotation on a claim: when the controller first saw it.
pub const FIRST_OBSERVED_AT: &str = "agents.x-k8s.io/controller-first-observed-at";
/// Annotation on a claim: when it was first Ready, or `unknown`.
pub const FIRST_READY_AT: &str = "agents.x-k8s.io/claim-first-ready-at";
/// Annotation on a claim: when an admission webhook saw it.
pub const WEBHOOK_OBSERVED_AT: &str = "agents.x-k8s.io/webhook-first-observed-at";
/// Annotation on a claim: when the client asked for it.
pub const CLIENT_REQUESTED_AT: &str = "agents.x-k8s.io/client-first-requested-at";
/// Annotation that lets the cluster autoscaler evict an unclaimed member's Pod.
pub const SAFE_TO_EVICT: &str = "cluster-autoscaler.kubernetes.io/safe-to-evict";
/// Annotation with the W3C trace headers, as a JSON object.
pub const TRACE_CONTEXT: &str = kube_utils::trace::CONTEXT_ANNOTATION;
/// Annotation on a Sandbox or its claim: when it was last used, in RFC 3339. A router or a client writes it.
pub const LAST_ACTIVITY: &str = "sextet/last-activity";
/// Annotation on a member that a claim has taken and not shown yet: by when its resize has to succeed.
pub const ON_TRIAL: &str = "sextet/on-trial";
/// Label on the Secret that holds a claim's files: the hash of the claim's name.
pub const FILES_OF: &str = "sextet/files-of";
/// Annotation on a Pod: the version of that Secret. A change makes the kubelet look at it again.
pub const FILES_VERSION: &str = "sextet/files-version";
