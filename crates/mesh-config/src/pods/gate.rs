use std::time::Duration;

use k8s_openapi::api::core::v1::{
    CSIVolumeSource, Capabilities, Container, ResourceRequirements, SeccompProfile, SecurityContext, Volume,
    VolumeMount,
};
use kube_utils::GoDuration;
use serde_json::{Value, json};

use super::{Pod, append, insert};

const CONTAINER: &str = "aether-identity-ready";
const VOLUME: &str = "aether-identity-gate-spiffe";
/// The user of the agent's image.
const USER: i64 = 65532;
/// Aether's CNI plugin passes over these. SPIRE's own Pods could never get through a gate.
const UNMESHED_NAMESPACES: [&str; 5] = [
    "aether-system",
    "kube-system",
    "spire-mgmt",
    "spire-server",
    "spire-system",
];

/// A first init container, which ends once SPIRE has issued the Pod's SVID. Until then the proxy has no
/// certificate for the Pod's requests.
#[derive(Clone, Debug)]
pub struct IdentityGate {
    /// The image of Aether's agent, which has `/identity-ready`.
    pub image: String,
    /// The container's `imagePullPolicy`.
    pub pull_policy: String,
    /// The absolute path of the Workload API's socket in the container. Its folder is the SPIFFE CSI volume.
    pub socket: String,
    /// When the container gives up; `None` is never.
    pub timeout: Option<Duration>,
    /// The container's requests and limits.
    pub resources: ResourceRequirements,
}

impl IdentityGate {
    pub(super) fn patch(&self, pod: &Pod, namespace: &str) -> Vec<Value> {
        let choice = pod.metadata.annotations.as_ref().and_then(|it| it.gate.as_deref());
        if choice == Some("false") || pod.spec.host_network || UNMESHED_NAMESPACES.contains(&namespace) {
            return Vec::new();
        }
        let others = pod.spec.init_containers.as_deref();
        let Some(container) = insert("/spec/initContainers", others, 0, &json!(self.container())) else {
            return Vec::new();
        };
        let volume = append("/spec/volumes", pod.spec.volumes.as_deref(), &json!(volume()));
        [container].into_iter().chain(volume).collect()
    }

    /// It keeps to the Pod Security level `restricted`, so that it gets no Pod refused.
    fn container(&self) -> Container {
        let socket = format!("--spire-workload-socket={}", self.socket);
        let timeout = self
            .timeout
            .map(|timeout| format!("--timeout={}", GoDuration::from(timeout)));
        let mount = VolumeMount {
            name: VOLUME.to_owned(),
            mount_path: self.socket.rsplit_once('/').unwrap_or_default().0.to_owned(),
            read_only: Some(true),
            ..VolumeMount::default()
        };
        let security = SecurityContext {
            run_as_user: Some(USER),
            run_as_group: Some(USER),
            run_as_non_root: Some(true),
            read_only_root_filesystem: Some(true),
            allow_privilege_escalation: Some(false),
            capabilities: Some(Capabilities {
                add: None,
                drop: Some(vec!["ALL".to_owned()]),
            }),
            seccomp_profile: Some(SeccompProfile {
                type_: "RuntimeDefault".to_owned(),
                localhost_profile: None,
            }),
            ..SecurityContext::default()
        };
        Container {
            name: CONTAINER.to_owned(),
            image: Some(self.image.clone()),
            image_pull_policy: Some(self.pull_policy.clone()),
            command: Some(vec!["/identity-ready".to_owned()]),
            args: Some([socket].into_iter().chain(timeout).collect()),
            resources: Some(self.resources.clone()),
            volume_mounts: Some(vec![mount]),
            security_context: Some(security),
            termination_message_policy: Some("FallbackToLogsOnError".to_owned()),
            ..Container::default()
        }
    }
}

fn volume() -> Volume {
    let csi = CSIVolumeSource {
        driver: "csi.spiffe.io".to_owned(),
        read_only: Some(true),
        ..CSIVolumeSource::default()
    };
    Volume {
        name: VOLUME.to_owned(),
        csi: Some(csi),
        ..Volume::default()
    }
}
