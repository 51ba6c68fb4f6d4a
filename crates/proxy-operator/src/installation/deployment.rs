//! The Deployment of each component. A change of its Pod template restarts every installation.

use std::collections::BTreeMap;

use k8s_openapi::{
    api::{
        apps::v1::{Deployment, DeploymentSpec},
        core::v1::{
            Affinity, ConfigMapVolumeSource, Container, ContainerPort, EnvVar, EnvVarSource, ExecAction, GRPCAction,
            HTTPGetAction, KeyToPath, ObjectFieldSelector, PodAffinityTerm, PodAntiAffinity, PodSpec, PodTemplateSpec,
            Probe, ResourceRequirements, SecretVolumeSource, Volume, VolumeMount, WeightedPodAffinityTerm,
        },
    },
    apimachinery::pkg::{api::resource::Quantity as Amount, util::intstr::IntOrString},
};
use kube::core::ObjectMeta;
use kube_utils::Quantity;

use super::{Component, Installation, NotReady, config::path, int, labels, matching, secrets::GeneratedSecret};
use crate::{
    api::{
        CONFIG_CHECKSUM, DASHBOARD_IMAGE, DASHBOARD_PORT, INTERNAL_PORT, PROXY_IMAGE, PROXY_PORT, RPC_METRICS_PORT,
        RPC_SERVER_IMAGE, RPC_SERVER_PORT, SECRETS_HASH_ANNOTATION, or,
    },
    formats::{json, sha256},
};

/// The one volume with a Secret that is read again without a restart.
const SERVER_CERTIFICATE: &str = "server-cert";

/// A volume, and the folder that it is mounted on.
struct Mount {
    volume: Volume,
    folder: &'static str,
}

impl Installation {
    /// How many Pods `component` is to have.
    pub fn replicas(&self, component: Component) -> i64 {
        match component {
            Component::Proxy => self.proxy.spec.replicas,
            Component::RpcServer => or(self.proxy.spec.rpc_replicas, 2),
            Component::Dashboard => or(self.proxy.spec.dashboard_replicas, 3),
        }
    }

    pub(super) fn deployment(&self, component: Component, config: &str) -> Result<Deployment, NotReady> {
        let pod_labels = self.labels(component.as_str());
        let mounts = self.mounts(component)?;
        let metadata = ObjectMeta {
            annotations: Some(labels([(SECRETS_HASH_ANNOTATION, &self.secrets_hash(&mounts))])),
            ..self.metadata(self.name_of(component))
        };
        let template = PodTemplateSpec {
            metadata: Some(ObjectMeta {
                labels: Some(pod_labels.clone()),
                annotations: Some(labels([(CONFIG_CHECKSUM, &sha256(config))])),
                ..ObjectMeta::default()
            }),
            spec: Some(PodSpec {
                affinity: self.proxy.spec.anti_affinity.then(|| apart(pod_labels.clone())),
                containers: vec![self.container(component, &mounts)],
                volumes: Some(mounts.into_iter().map(|mount| mount.volume).collect()),
                ..PodSpec::default()
            }),
        };
        let spec = DeploymentSpec {
            replicas: Some(int(self.replicas(component))),
            selector: matching(pod_labels),
            template,
            ..DeploymentSpec::default()
        };
        #[allow(clippy::useless_conversion, reason = "the field is an Option before Kubernetes 1.37")]
        let spec = spec.into();
        Ok(Deployment {
            metadata,
            spec,
            status: None,
        })
    }

    fn secrets_hash(&self, mounts: &[Mount]) -> String {
        let read_once = mounts.iter().filter(|mount| mount.volume.name != SERVER_CERTIFICATE);
        let names = read_once.filter_map(|mount| mount.volume.secret.as_ref()?.secret_name.as_ref());
        let digests: Vec<&String> = names.filter_map(|name| self.secret_digests.get(name)).collect();
        sha256(&json(&digests))
    }

    fn container(&self, component: Component, mounts: &[Mount]) -> Container {
        let common = |image: &str, program: &str| Container {
            name: component.as_str().into(),
            image: Some(self.image(image)),
            command: Some(vec![format!("/usr/local/bin/{program}")]),
            args: Some(vec!["-c".into(), path("config/config.yaml")]),
            resources: Some(self.resources(component)),
            volume_mounts: Some(mounts.iter().map(Mount::in_container).collect()),
            ..Container::default()
        };
        match component {
            Component::Proxy => Container {
                ports: Some(vec![port("https", PROXY_PORT), port("internal", INTERNAL_PORT)]),
                liveness_probe: Some(http_probe("/liveness", INTERNAL_PORT)),
                readiness_probe: Some(http_probe("/readiness", INTERNAL_PORT)),
                env: Some(vec![
                    from_field("MY_IP_ADDRESS", "status.podIP"),
                    from_field("MY_NAMESPACE", "metadata.namespace"),
                ]),
                ..common(PROXY_IMAGE, "heimdallr-proxy")
            },
            Component::RpcServer => Container {
                ports: Some(vec![port("https", RPC_SERVER_PORT), port("metrics", RPC_METRICS_PORT)]),
                liveness_probe: Some(self.rpc_probe()),
                readiness_probe: Some(self.rpc_probe()),
                ..common(RPC_SERVER_IMAGE, "heim-rpcserver")
            },
            Component::Dashboard => Container {
                image_pull_policy: Some("IfNotPresent".into()),
                liveness_probe: Some(http_probe("/liveness", DASHBOARD_PORT)),
                readiness_probe: Some(http_probe("/readiness", DASHBOARD_PORT)),
                ..common(DASHBOARD_IMAGE, "heim-dashboard")
            },
        }
    }

    fn image(&self, repository: &str) -> String {
        let (own, path) = repository.split_once('/').unwrap_or_default();
        let registry = or(self.image_registry.trim_end_matches('/'), own);
        format!("{registry}/{path}:{}", self.version())
    }

    fn rpc_probe(&self) -> Probe {
        let mut probe = Probe::default();
        if self.has_grpc_probes() {
            let port = RPC_METRICS_PORT.into();
            probe.grpc = Some(GRPCAction {
                port,
                ..Default::default()
            });
        } else {
            let command = Some(vec![
                "/usr/local/bin/grpc_health_probe".into(),
                format!("-addr=:{RPC_SERVER_PORT}"),
                "-tls".into(),
                format!("-tls-ca-cert={}", path("ca/ca.crt")),
                "-tls-server-name=rpcserver.heimdallr.local".into(),
            ]);
            probe.exec = Some(ExecAction { command });
        }
        probe
    }

    fn resources(&self, component: Component) -> ResourceRequirements {
        let amounts = |cpu: &str, memory: &str| {
            let all = [("cpu", cpu), ("memory", memory)];
            Some(all.map(|(name, text)| (name.into(), Amount(text.into()))).into())
        };
        let given = match component {
            Component::Proxy => self.proxy.spec.proxy_resources.as_ref(),
            Component::RpcServer => self.proxy.spec.rpc_server_resources.as_ref(),
            Component::Dashboard => None,
        };
        let (requests, limits) = match (given, component) {
            (Some(given), _) => (canonical(given.requests.as_ref()), canonical(given.limits.as_ref())),
            (None, Component::Dashboard) => (amounts("10m", "64Mi"), amounts("100m", "256Mi")),
            (None, _) => (amounts("100m", "128Mi"), amounts("1", "256Mi")),
        };
        ResourceRequirements {
            requests,
            limits,
            claims: None,
        }
    }

    /// In the order that existing installations have them, which is part of the Pod template.
    fn mounts(&self, component: Component) -> Result<Vec<Mount>, NotReady> {
        let generated =
            |volume, which: GeneratedSecret, folder| Mount::secret(volume, &which.name(&self.proxy), folder);
        let mut authority = generated("ca-cert", GeneratedSecret::Authority, "ca");
        if component != Component::RpcServer {
            authority.show_only("ca.crt");
        }
        let key = |volume| generated(volume, GeneratedSecret::SigningKey, "privkey");
        let token = generated("internal-token", GeneratedSecret::InternalToken, "internal_token");
        let config = if self.has_secret_config() {
            Mount::secret("config", &self.config_secret_name(component), "config")
        } else {
            Mount::config_map("config", self.name_of(component), "config")
        };
        let access = Mount::config_map("config-proxy", self.access_config_map_name(), "proxy");
        let datastore = self.datastore_access();
        let datastore = datastore.map(|it| Mount::secret("datastore-client-cert", it.secret, "datastore"));
        let client_secret = &self.proxy.spec.identity_provider.client_secret_ref.name;
        Ok(match component {
            Component::Proxy => vec![
                authority,
                Mount::secret(SERVER_CERTIFICATE, &self.certificate_secret_name(), "certs"),
                key("signing-priv-key"),
                generated("github-secret", GeneratedSecret::GitHubWebhook, "github_secret"),
                generated("cookie-secret", GeneratedSecret::Cookie, "session"),
                config,
                access,
                Mount::secret("idp-secret", client_secret, "idp"),
                token,
                datastore?,
            ],
            Component::RpcServer => vec![authority, key("signing-priv-key"), config, access, token, datastore?],
            Component::Dashboard if self.has_private_issuer => vec![authority, token, config, key("privatekey")],
            Component::Dashboard => vec![authority, token, config],
        })
    }
}

impl Mount {
    fn secret(name: &str, secret: &str, folder: &'static str) -> Self {
        let volume = Volume {
            name: name.into(),
            secret: Some(SecretVolumeSource {
                secret_name: Some(secret.into()),
                ..Default::default()
            }),
            ..Volume::default()
        };
        Self { volume, folder }
    }

    fn config_map(name: &str, map: String, folder: &'static str) -> Self {
        let volume = Volume {
            name: name.into(),
            config_map: Some(ConfigMapVolumeSource {
                name: map,
                ..Default::default()
            }),
            ..Volume::default()
        };
        Self { volume, folder }
    }

    /// Hides the Secret's other entries.
    fn show_only(&mut self, entry: &str) {
        self.volume.secret.get_or_insert_default().items = Some(vec![KeyToPath {
            key: entry.into(),
            path: entry.into(),
            ..KeyToPath::default()
        }]);
    }

    fn in_container(&self) -> VolumeMount {
        VolumeMount {
            name: self.volume.name.clone(),
            mount_path: path(self.folder),
            ..VolumeMount::default()
        }
    }
}

/// As the API server stores them, or they would look like drift.
fn canonical(amounts: Option<&BTreeMap<String, Amount>>) -> Option<BTreeMap<String, Amount>> {
    let mut amounts = amounts.filter(|amounts| !amounts.is_empty())?.clone();
    for Amount(text) in amounts.values_mut() {
        if let Some(quantity) = Quantity::parse(text) {
            *text = quantity.canonical();
        }
    }
    Some(amounts)
}

/// Prefers a node without a Pod that has these labels.
fn apart(labels: BTreeMap<String, String>) -> Affinity {
    let preferred = WeightedPodAffinityTerm {
        weight: 100,
        pod_affinity_term: PodAffinityTerm {
            label_selector: Some(matching(labels)),
            topology_key: "kubernetes.io/hostname".into(),
            ..PodAffinityTerm::default()
        },
    };
    Affinity {
        pod_anti_affinity: Some(PodAntiAffinity {
            preferred_during_scheduling_ignored_during_execution: Some(vec![preferred]),
            ..PodAntiAffinity::default()
        }),
        ..Affinity::default()
    }
}

fn port(name: &str, number: u16) -> ContainerPort {
    ContainerPort {
        name: Some(name.into()),
        container_port: number.into(),
        protocol: Some("TCP".into()),
        ..ContainerPort::default()
    }
}

fn http_probe(path: &str, port: u16) -> Probe {
    Probe {
        http_get: Some(HTTPGetAction {
            path: Some(path.into()),
            port: IntOrString::Int(port.into()),
            ..HTTPGetAction::default()
        }),
        ..Probe::default()
    }
}

fn from_field(name: &str, field: &str) -> EnvVar {
    let field_ref = Some(ObjectFieldSelector {
        field_path: field.into(),
        api_version: None,
    });
    EnvVar {
        name: name.into(),
        value: None,
        value_from: Some(EnvVarSource {
            field_ref,
            ..Default::default()
        }),
    }
}
