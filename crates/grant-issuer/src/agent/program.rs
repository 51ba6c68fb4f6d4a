//! The two programs that can be the agent, and how each is started and probed.

use std::str::FromStr;

use k8s_openapi::{
    api::core::v1::{Container, EnvVar, EnvVarSource, ExecAction, ObjectFieldSelector, Probe, TCPSocketAction},
    apimachinery::pkg::util::intstr::IntOrString,
};

use super::pod::{AGENT_PORT, RUN_PATH, STATE_PATH, strings};

/// Where fiberd's images keep the file system that sandboxes run in.
const ROOTFS_PATH: &str = "/usr/share/fiberd/rootfs";

/// The program in a grant's image that is its agent.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum AgentProgram {
    /// `fiberd-k8s` under `tini`, as fiberd's Kubernetes example builds it.
    #[default]
    FiberdK8s,
    /// `fiberd`, which is the entry point of fiberd's released images.
    Fiberd,
}

impl FromStr for AgentProgram {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text {
            "fiberd-k8s" => Ok(Self::FiberdK8s),
            "fiberd" => Ok(Self::Fiberd),
            _ => Err("want fiberd or fiberd-k8s"),
        }
    }
}

impl AgentProgram {
    /// The container's command, environment and probes.
    pub(super) fn container(self) -> Container {
        let node_id = from_pod("FIBERD_NODE_ID", "metadata.name");
        match self {
            Self::FiberdK8s => {
                let health = ["fiberd-k8s", "-state", STATE_PATH, "-healthz"];
                Container {
                    command: Some(strings(&["tini", "--", "fiberd-k8s"])),
                    env: Some(vec![node_id]),
                    startup_probe: Some(exec(&health, 5, 2, 60)),
                    readiness_probe: Some(listening(None)),
                    liveness_probe: Some(exec(&health, 5, 10, 3)),
                    ..Container::default()
                }
            }
            Self::Fiberd => {
                // Its probes give up after 5 s, and the kubelet has to hear that.
                let ask = |what, period, failures| exec(&["fiberd", what, "-state", STATE_PATH], 10, period, failures);
                Container {
                    env: Some(vec![
                        node_id,
                        from_pod("POD_NAME", "metadata.name"),
                        from_pod("POD_NAMESPACE", "metadata.namespace"),
                        from_pod("POD_UID", "metadata.uid"),
                    ]),
                    startup_probe: Some(listening(Some(60))),
                    readiness_probe: Some(ask("readyz", 5, 2)),
                    liveness_probe: Some(ask("healthz", 10, 3)),
                    ..Container::default()
                }
            }
        }
    }

    /// The flags that only this program gets.
    pub(super) fn flags(self, runtime: &str) -> &'static [&'static str] {
        match (self, runtime) {
            (Self::FiberdK8s, _) => &["-run-dir", RUN_PATH],
            (Self::Fiberd, "runc") => &["-home", "kubernetes", "-runc-rootfs", ROOTFS_PATH],
            (Self::Fiberd, "gvisor") => &["-home", "kubernetes", "-gvisor-rootfs", ROOTFS_PATH],
            (Self::Fiberd, _) => &["-home", "kubernetes"],
        }
    }
}

fn from_pod(name: &str, path: &str) -> EnvVar {
    let field = ObjectFieldSelector {
        field_path: path.to_owned(),
        api_version: None,
    };
    EnvVar {
        name: name.to_owned(),
        value_from: Some(EnvVarSource {
            field_ref: Some(field),
            ..EnvVarSource::default()
        }),
        value: None,
    }
}

fn listening(failure_threshold: Option<i32>) -> Probe {
    let port = TCPSocketAction {
        port: IntOrString::Int(AGENT_PORT.into()),
        host: None,
    };
    Probe {
        tcp_socket: Some(port),
        period_seconds: Some(2),
        failure_threshold,
        ..Probe::default()
    }
}

fn exec(command: &[&str], timeout_seconds: i32, period_seconds: i32, failure_threshold: i32) -> Probe {
    Probe {
        exec: Some(ExecAction {
            command: Some(strings(command)),
        }),
        period_seconds: Some(period_seconds),
        timeout_seconds: Some(timeout_seconds),
        failure_threshold: Some(failure_threshold),
        ..Probe::default()
    }
}
