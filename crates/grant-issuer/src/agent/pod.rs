//! The agent's Pod.

use std::time::Duration;

use k8s_openapi::api::core::v1::{
    AppArmorProfile, Capabilities, Container, ContainerPort, EmptyDirVolumeSource, Pod, PodReadinessGate, PodSpec,
    SeccompProfile, SecretVolumeSource, SecurityContext, Volume, VolumeMount,
};
use kube::{ResourceExt, core::ObjectMeta};
use kube_utils::{GoDuration, fields::is_default, owner};
use serde_json::{Value, json};

use crate::{
    AgentProgram, CapacityGrant, SpecError,
    api::{GRANT_LABEL, GRANTS_MOUNT_PATH, READY_CONDITION},
};

pub(crate) const AGENT_CONTAINER: &str = "agent";
pub(crate) const AGENT_PORT: u16 = 8484;
/// An agent's node id, and so its audience, starts with its Pod's name.
pub(crate) const BARE_NODE_ID: &str = "$(FIBERD_NODE_ID)";
pub(super) const STATE_PATH: &str = "/var/lib/fiberd";
pub(super) const RUN_PATH: &str = "/run/fiberd";
const CAPABILITIES: [&str; 7] = [
    "SETPCAP",
    "NET_ADMIN",
    "SYS_CHROOT",
    "SYS_PTRACE",
    "SYS_ADMIN",
    "SYS_RESOURCE",
    "SYS_TIME",
];

/// The ways in which agents and nodes differ between installations.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Variant {
    pub(crate) program: AgentProgram,
    pub(crate) apparmor_unconfined: bool,
    /// The audience lacks the namespace.
    pub(crate) bare_audience: bool,
}

/// The Pod for a resource, which is neither validated nor held to a [`Policy`](crate::Policy).
///
/// It fails only on what no Pod can hold, such as `pod.resources.limits` that is no map. Fields that are
/// newer than [`Pod`] are left out.
pub fn build_pod(resource: &CapacityGrant, issuer_url: &str, lease: Duration) -> Result<Pod, SpecError> {
    let variant = Variant {
        program: resource.spec.pod.program()?.unwrap_or_default(),
        ..Variant::default()
    };
    serde_json::from_value(build(resource, issuer_url, lease, variant))
        .map_err(|error| SpecError::Pod(error.to_string()))
}

/// JSON, so that `pod.resources` and `pod.resourceClaims` pass through whole, with fields newer than any Rust type.
pub(crate) fn build(resource: &CapacityGrant, issuer_url: &str, lease: Duration, variant: Variant) -> Value {
    let settings = &resource.spec.pod;
    let mut labels = settings.labels.clone();
    labels.insert(GRANT_LABEL.to_owned(), resource.name_any());
    let metadata = ObjectMeta {
        namespace: resource.namespace(),
        name: Some(resource.pod_name()),
        labels: Some(labels),
        annotations: unless_empty(&settings.annotations),
        owner_references: Some(vec![owner::reference(resource)]),
        ..ObjectMeta::default()
    };
    let spec = PodSpec {
        service_account_name: Some(settings.effective_service_account().to_owned()),
        restart_policy: Some("Always".to_owned()),
        readiness_gates: Some(vec![PodReadinessGate {
            condition_type: READY_CONDITION.to_owned(),
        }]),
        node_selector: unless_empty(&settings.node_selector),
        node_name: unless_empty(&settings.node_name),
        volumes: Some(volumes(resource)),
        containers: vec![container(resource, args(resource, issuer_url, lease, variant), variant)],
        ..PodSpec::default()
    };
    let mut pod = json!(Pod {
        metadata,
        spec: Some(spec),
        status: None
    });
    if let Some(claims) = unless_empty(&settings.resource_claims) {
        pod["spec"]["resourceClaims"] = json!(claims);
    }
    if let Some(resources) = settings.resources.as_ref().and_then(unless_empty) {
        pod["spec"]["containers"][0]["resources"] = json!(resources);
    }
    pod
}

fn volumes(resource: &CapacityGrant) -> Vec<Volume> {
    let secret = SecretVolumeSource {
        secret_name: Some(resource.secret_name()),
        optional: Some(true),
        ..SecretVolumeSource::default()
    };
    let grants = Volume {
        name: "grants".to_owned(),
        secret: Some(secret),
        ..Volume::default()
    };
    let scratch = |name: &str| Volume {
        name: name.to_owned(),
        empty_dir: Some(EmptyDirVolumeSource::default()),
        ..Volume::default()
    };
    vec![grants, scratch("state"), scratch("run")]
}

fn container(resource: &CapacityGrant, args: Vec<String>, variant: Variant) -> Container {
    let mount = |name: &str, path: &str, read_only| VolumeMount {
        name: name.to_owned(),
        mount_path: path.to_owned(),
        read_only,
        ..VolumeMount::default()
    };
    let port = ContainerPort {
        name: Some("grpc".to_owned()),
        container_port: AGENT_PORT.into(),
        ..ContainerPort::default()
    };
    Container {
        name: AGENT_CONTAINER.to_owned(),
        image: unless_empty(&resource.spec.pod.image),
        args: Some(args),
        ports: Some(vec![port]),
        volume_mounts: Some(vec![
            mount("grants", GRANTS_MOUNT_PATH, Some(true)),
            mount("state", STATE_PATH, None),
            mount("run", RUN_PATH, None),
        ]),
        security_context: Some(security_context(resource.spec.pod.is_privileged(), variant)),
        ..variant.program.container()
    }
}

fn args(resource: &CapacityGrant, issuer_url: &str, lease: Duration, variant: Variant) -> Vec<String> {
    let settings = &resource.spec.pod;
    let suffix = if variant.bare_audience {
        String::new()
    } else {
        resource.audience_suffix()
    };
    let node_id = format!("{BARE_NODE_ID}{suffix}");
    let fixed: [&[&str]; 11] = [
        &["-verifier", "jwks"],
        &["-issuer", issuer_url],
        &["-jwks-max-stale", &GoDuration::from(lease).to_string()],
        &["-insecure-plaintext"],
        &["-listen", &format!(":{AGENT_PORT}")],
        &["-runtime", settings.effective_runtime()],
        &["-node-id", &node_id],
        &["-state", STATE_PATH],
        variant.program.flags(settings.effective_runtime()),
        &["-grants-dir", GRANTS_MOUNT_PATH],
        &["-endpoint-family", settings.effective_family()],
    ];
    let mut args = strings(&fixed.concat());
    if !settings.devices.is_empty() {
        args.extend(["-devices".to_owned(), settings.devices.join(",")]);
    }
    if settings.unsafe_admin {
        args.push("-admin-unsafe".to_owned());
    }
    args.extend_from_slice(&settings.args);
    args
}

fn security_context(is_privileged: bool, variant: Variant) -> SecurityContext {
    let context = SecurityContext {
        privileged: Some(is_privileged),
        ..SecurityContext::default()
    };
    if is_privileged {
        return context;
    }
    SecurityContext {
        capabilities: Some(Capabilities {
            add: Some(strings(&CAPABILITIES)),
            drop: Some(strings(&["ALL"])),
        }),
        // Checkpointing fails under a seccomp filter.
        seccomp_profile: Some(SeccompProfile {
            type_: "Unconfined".to_owned(),
            localhost_profile: None,
        }),
        app_armor_profile: variant.apparmor_unconfined.then(|| AppArmorProfile {
            type_: "Unconfined".to_owned(),
            localhost_profile: None,
        }),
        ..context
    }
}

pub(super) fn strings(words: &[&str]) -> Vec<String> {
    words.iter().map(|&word| word.to_owned()).collect()
}

fn unless_empty<T: Clone + Default + PartialEq>(value: &T) -> Option<T> {
    (!is_default(value)).then(|| value.clone())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixtures::{URL, with_spec};

    fn pod(settings: &Value, variant: Variant) -> Value {
        build(
            &with_spec(json!({"pod": settings})),
            URL,
            Duration::from_secs(90),
            variant,
        )
    }

    #[test]
    fn a_minimal_pod() {
        insta::assert_json_snapshot!(pod(&json!({}), Variant::default()));
    }

    #[test]
    fn the_released_agent_is_started_by_its_entry_point() {
        let released = |settings| build_pod(&with_spec(json!({"pod": settings})), URL, Duration::from_secs(90));
        let agent = |settings| json!(released(settings).unwrap())["spec"]["containers"][0].take();
        let sandboxed = agent(json!({"agent": "fiberd", "runtime": "gvisor", "resources": {"limits": {"cpu": 2}}}));
        assert_eq!(
            sandboxed["args"].as_array().unwrap()[15..19],
            ["-home", "kubernetes", "-gvisor-rootfs", "/usr/share/fiberd/rootfs"]
        );
        assert_eq!(sandboxed["resources"], json!({"limits": {"cpu": "2"}}));
        assert_eq!(sandboxed["command"], json!(null));
        assert_eq!(
            ["readinessProbe", "livenessProbe"].map(|probe| sandboxed[probe]["exec"]["command"].clone()),
            ["readyz", "healthz"].map(|what| json!(["fiberd", what, "-state", "/var/lib/fiberd"]))
        );
        assert_eq!(
            released(json!({"agent": "other"})).unwrap_err().to_string(),
            r#"spec.pod.agent "other": want fiberd or fiberd-k8s"#
        );
        assert!(matches!(
            released(json!({"resources": {"limits": 3}})),
            Err(SpecError::Pod(_))
        ));
    }

    #[test]
    fn settings_pass_through_whole() {
        let resources = json!({"limits": {"cpu": 2}, "claims": [{"name": "gpu"}], "fromTheFuture": {}});
        let settings = json!({
            "resources": resources, "resourceClaims": [{"name": "gpu", "resourceClaimName": "shared"}],
            "nodeName": "worker", "nodeSelector": {"zone": "a"}, "serviceAccountName": "agent",
            "labels": {"team": "web", GRANT_LABEL: "stolen"}, "annotations": {"note": ""},
            "devices": ["gpu0", "gpu1"], "unsafeAdmin": true, "endpointFamily": "inet6", "args": ["-template", "a=b c", ""],
        });
        let pod = pod(&settings, Variant::default());
        for field in ["resourceClaims", "nodeName", "nodeSelector", "serviceAccountName"] {
            assert_eq!(pod["spec"][field], settings[field]);
        }
        assert_eq!(pod["metadata"]["labels"], json!({"team": "web", GRANT_LABEL: "web"}));
        assert_eq!(pod["metadata"]["annotations"], settings["annotations"]);
        let agent = &pod["spec"]["containers"][0];
        assert_eq!(agent["resources"], resources);
        assert_eq!(
            agent["args"].as_array().unwrap()[19..],
            [
                "-endpoint-family",
                "inet6",
                "-devices",
                "gpu0,gpu1",
                "-admin-unsafe",
                "-template",
                "a=b c",
                ""
            ]
        );
    }

    #[test]
    fn privilege_follows_the_runtime_unless_it_is_set() {
        let context = |settings| pod(&settings, Variant::default())["spec"]["containers"][0]["securityContext"].take();
        assert_eq!(context(json!({"privileged": true})), json!({"privileged": true}));
        assert_eq!(context(json!({"runtime": "runc"})), json!({"privileged": true}));
        assert_eq!(
            context(json!({"runtime": "runc", "privileged": false})),
            context(json!({}))
        );
    }

    #[test]
    fn variants_change_the_node_id_and_only_the_reduced_context() {
        let variant = Variant {
            apparmor_unconfined: true,
            bare_audience: true,
            ..Variant::default()
        };
        let agent = |settings| pod(&settings, variant)["spec"]["containers"][0].take();
        assert_eq!(agent(json!({}))["args"][12], "$(FIBERD_NODE_ID)");
        assert_eq!(
            agent(json!({}))["securityContext"]["appArmorProfile"],
            json!({"type": "Unconfined"})
        );
        assert_eq!(
            agent(json!({"privileged": true}))["securityContext"],
            json!({"privileged": true})
        );
    }
}
