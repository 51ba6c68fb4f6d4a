//! A member's Pod.

use std::collections::BTreeMap;

use k8s_openapi::{
    api::core::v1::{
        ConfigMapEnvSource, ConfigMapKeySelector, Container, ContainerPort, EmptyDirVolumeSource, EnvFromSource,
        EnvVar, EnvVarSource, HTTPGetAction, PersistentVolumeClaimVolumeSource, Pod, PodReadinessGate, PodSpec, Probe,
        ResourceRequirements, TCPSocketAction, Volume,
    },
    apimachinery::pkg::{api::resource::Quantity, util::intstr::IntOrString},
};
use kube::core::ObjectMeta;
use serde_json::json;

use super::{
    bootstrap::TOKEN,
    containers::{CA_FOLDER, CA_VOLUME, CERT_VOLUME, ca_volume, image, mount, secret_volume},
    owned_metadata, placement, safeguards, security,
};
use crate::{Cluster, Names, Version, api, spec::hash};

pub(crate) const CONTAINER: &str = "etcd";
pub(crate) const RECEIVER: &str = "receive-backup-file";
pub(crate) const UNPACKER: &str = "restore-data";
pub(crate) const DATA_VOLUME: &str = "data";
/// The first argument that makes the operator's program the receiver of a snapshot.
pub(crate) const RECEIVE_COMMAND: &str = "receive-snapshot";
pub(crate) const BUMP_FLAG: &str = "--bump-revision=";
/// How far a restore takes the revision past the highest that is known. It is for the writes since.
pub(crate) const REVISION_MARGIN: i64 = 1_000_000_000;

/// Without any, a member is the first to be starved or evicted, and then misses its heartbeats.
const REQUESTS: [(&str, &str); 2] = [("cpu", "100m"), ("memory", "256Mi")];
const CERT_FOLDER: &str = "/etc/etcd-cert";
const DATA_FOLDER: &str = "/data";
const SNAPSHOT_VOLUME: &str = "snapshot";
const SNAPSHOT_FOLDER: &str = "/snapshot";

/// What sets one member's Pod apart from the others.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[expect(clippy::struct_excessive_bools, reason = "they vary independently")]
pub struct MemberPod {
    /// The name of the Pod, of its claim and of the etcd member.
    pub name: String,
    /// The tag of its image.
    pub version: Version,
    /// Whether its data is on a [`claim`](super::claim()), and not in an emptyDir.
    pub is_persistent: bool,
    /// Whether it only stands in while others are replaced.
    pub is_temporary: bool,
    /// Whether it stays out of the client Service until it is known to vote.
    pub is_gated: bool,
    /// Whether it meets Pod Security `restricted`. Only data that root has written calls for less.
    pub is_confined: bool,
    /// The user that has written its claim, if the spec now asks for another.
    pub user: Option<i64>,
    /// Whether it first waits for a snapshot, and makes its data from that.
    pub restores: bool,
    /// What it then adds to the snapshot's revision, if its version can.
    pub revision_bump: i64,
}

impl MemberPod {
    /// A permanent member, as the spec asks for it.
    pub fn new(cluster: &Cluster, name: &str) -> Self {
        Self {
            name: name.to_owned(),
            version: cluster.version().clone(),
            is_persistent: cluster.is_persistent(),
            is_temporary: false,
            is_gated: false,
            is_confined: true,
            user: None,
            restores: false,
            revision_bump: REVISION_MARGIN,
        }
    }

    /// The template's labels, and the operator's own.
    pub fn labels(&self, cluster: &Cluster) -> BTreeMap<String, String> {
        let mut labels = cluster.pod_template().labels;
        labels.insert(api::NAME_LABEL.to_owned(), cluster.names().cluster().to_owned());
        labels.insert(api::VERSION_LABEL.to_owned(), self.version.to_string());
        labels.insert(api::ROLE_LABEL.to_owned(), api::MEMBER_ROLE.to_owned());
        labels
    }

    /// The template's annotations, and the operator's own. `server_certificate` is PEM.
    pub fn annotations(&self, cluster: &Cluster, server_certificate: &str) -> BTreeMap<String, String> {
        let mut annotations = cluster.pod_template().annotations;
        annotations.insert(api::SERVER_CERT_ANNOTATION.to_owned(), server_certificate.to_owned());
        annotations.insert(api::SPEC_HASH_ANNOTATION.to_owned(), self.hash(cluster));
        annotations.extend(
            self.is_temporary
                .then(|| (api::TEMPORARY_MEMBER_ANNOTATION.to_owned(), "true".to_owned())),
        );
        annotations.extend(
            self.user
                .map(|user| (api::USER_ANNOTATION.to_owned(), user.to_string())),
        );
        annotations
    }

    /// The Pod. Its container starts only once the member's bootstrap ConfigMap exists.
    pub fn render(&self, cluster: &Cluster, server_certificate: &str) -> Pod {
        let gate = PodReadinessGate {
            condition_type: api::VOTER_GATE.to_owned(),
        };
        Pod {
            metadata: ObjectMeta {
                labels: Some(self.labels(cluster)),
                annotations: Some(self.annotations(cluster, server_certificate)),
                ..owned_metadata(cluster, &self.name)
            },
            spec: Some(PodSpec {
                readiness_gates: self.is_gated.then(|| vec![gate]),
                ..self.spec(cluster)
            }),
            status: None,
        }
    }

    /// Any change to what goes in here restarts every member of every cluster.
    pub(crate) fn hash(&self, cluster: &Cluster) -> String {
        hash(json!([
            self.labels(cluster),
            cluster.pod_template().annotations,
            self.spec(cluster)
        ]))
    }

    fn spec(&self, cluster: &Cluster) -> PodSpec {
        let names = cluster.names();
        let mut spec = PodSpec {
            hostname: Some(self.name.clone()),
            subdomain: Some(names.discovery_service()),
            service_account_name: Some(names.service_account()),
            restart_policy: Some("Always".to_owned()),
            init_containers: self
                .restores
                .then(|| vec![self.receiver(cluster), self.joining_unpacker(cluster)]),
            containers: vec![self.etcd(cluster)],
            volumes: Some(self.volumes(cluster)),
            ..placement::of_member(cluster, self.is_temporary)
        };
        if self.is_confined {
            security::confine(&mut spec, cluster, self.user);
        }
        spec
    }

    pub(super) fn volumes(&self, cluster: &Cluster) -> Vec<Volume> {
        let mut data = empty_dir(DATA_VOLUME);
        if self.is_persistent {
            data.empty_dir = None;
            data.persistent_volume_claim = Some(PersistentVolumeClaimVolumeSource {
                claim_name: self.name.clone(),
                read_only: None,
            });
        }
        let cert = secret_volume(CERT_VOLUME, cluster.names().server_secret(), None);
        let mut volumes = vec![cert, ca_volume(cluster), data];
        volumes.extend(self.restores.then(|| empty_dir(SNAPSHOT_VOLUME)));
        volumes
    }

    pub(super) fn etcd(&self, cluster: &Cluster) -> Container {
        let host = cluster.names().member_host(&self.name);
        let mut args = vec![
            format!("--name={}", self.name),
            self.data_dir_flag(),
            format!("--advertise-client-urls=https://{host}:{}", api::CLIENT_PORT),
            format!("--listen-client-urls=https://0.0.0.0:{}", api::CLIENT_PORT),
            format!("--listen-peer-urls=https://0.0.0.0:{}", api::PEER_PORT),
            format!("--listen-metrics-urls=http://0.0.0.0:{}", api::METRICS_PORT),
        ];
        for prefix in ["--", "--peer-"] {
            args.push(format!("{prefix}client-cert-auth"));
            args.extend(tls_flags(prefix));
        }
        // The default from 3.5 on. Without it, a member that comes back deposes the leader.
        args.push("--pre-vote".to_owned());
        args.extend_from_slice(&cluster.tuning().flags);
        args.push(safeguards::checks(&self.version, cluster.size()).to_owned());
        let bootstrap = EnvFromSource {
            config_map_ref: Some(ConfigMapEnvSource {
                name: Names::bootstrap_config_map(&self.name),
                optional: None,
            }),
            ..EnvFromSource::default()
        };
        Container {
            args: Some(args),
            env_from: Some(vec![bootstrap]),
            ports: Some(vec![
                port("client", api::CLIENT_PORT),
                port("peer", api::PEER_PORT),
                port(api::METRICS_PORT_NAME, api::METRICS_PORT),
            ]),
            liveness_probe: Some(liveness_probe()),
            readiness_probe: Some(readiness_probe()),
            volume_mounts: Some(vec![
                mount(CERT_VOLUME, CERT_FOLDER),
                mount(CA_VOLUME, CA_FOLDER),
                mount(DATA_VOLUME, DATA_FOLDER),
            ]),
            ..container(
                cluster,
                CONTAINER,
                image(cluster, &self.version),
                &["/usr/local/bin/etcd"],
            )
        }
    }

    pub(super) fn receiver(&self, cluster: &Cluster) -> Container {
        let mut args = vec![format!("--port={}", api::RESTORE_PORT)];
        args.extend(tls_flags("--"));
        args.extend([
            format!("--output={SNAPSHOT_FOLDER}/db"),
            self.data_dir_flag(),
            format!("--verbose={}", cluster.spec().development),
        ]);
        let image = cluster.environment().helper_image.clone();
        Container {
            args: Some(args),
            volume_mounts: Some(vec![
                mount(CERT_VOLUME, CERT_FOLDER),
                mount(CA_VOLUME, CA_FOLDER),
                mount(DATA_VOLUME, DATA_FOLDER),
                mount(SNAPSHOT_VOLUME, SNAPSHOT_FOLDER),
            ]),
            ..container(
                cluster,
                RECEIVER,
                image,
                &["/usr/local/bin/etcd-operator", RECEIVE_COMMAND],
            )
        }
    }

    pub(super) fn unpacker(&self, cluster: &Cluster, peer_url: &str) -> Container {
        let mut args = vec![
            format!("{SNAPSHOT_FOLDER}/db"),
            format!("--name={}", self.name),
            self.data_dir_flag(),
            format!("--initial-advertise-peer-urls={peer_url}"),
            format!("--initial-cluster={}={peer_url}", self.name),
        ];
        if self.version.can_bump_revision() && self.revision_bump > 0 {
            // Watchers that have seen later revisions are then told to start over.
            args.push(format!("{BUMP_FLAG}{}", self.revision_bump));
            args.push("--mark-compacted".to_owned());
        }
        let command = [self.version.restore_tool(), "snapshot", "restore"];
        Container {
            args: Some(args),
            volume_mounts: Some(vec![
                mount(DATA_VOLUME, DATA_FOLDER),
                mount(SNAPSHOT_VOLUME, SNAPSHOT_FOLDER),
            ]),
            ..container(cluster, UNPACKER, image(cluster, &self.version), &command)
        }
    }

    /// The same for a member that others are to join, with the token that sets its cluster apart.
    fn joining_unpacker(&self, cluster: &Cluster) -> Container {
        let token = EnvVar {
            name: "TOKEN".to_owned(),
            value: None,
            value_from: Some(EnvVarSource {
                config_map_key_ref: Some(ConfigMapKeySelector {
                    name: Names::bootstrap_config_map(&self.name),
                    key: TOKEN.to_owned(),
                    optional: None,
                }),
                ..EnvVarSource::default()
            }),
        };
        let mut unpacker = self.unpacker(cluster, &cluster.names().peer_url(&self.name));
        unpacker.env = Some(vec![token]);
        let args = unpacker.args.get_or_insert_default();
        args.push("--initial-cluster-token=$(TOKEN)".to_owned());
        unpacker
    }

    fn data_dir_flag(&self) -> String {
        format!("--data-dir={DATA_FOLDER}/{}.etcd", self.name)
    }
}

fn container(cluster: &Cluster, name: &str, image: String, command: &[&str]) -> Container {
    let requests = REQUESTS.map(|(resource, amount)| (resource.to_owned(), Quantity(amount.to_owned())));
    let resources = cluster.spec().resources.clone().unwrap_or(ResourceRequirements {
        requests: Some(requests.into()),
        ..ResourceRequirements::default()
    });
    Container {
        resources: Some(resources),
        name: name.to_owned(),
        image: Some(image),
        command: Some(command.iter().map(ToString::to_string).collect()),
        termination_message_policy: Some("FallbackToLogsOnError".to_owned()),
        ..Container::default()
    }
}

fn tls_flags(prefix: &str) -> [String; 3] {
    [
        format!("{prefix}trusted-ca-file={CA_FOLDER}/{}", api::CA_CERT_FILE),
        format!("{prefix}cert-file={CERT_FOLDER}/{}", api::SERVER_CERT_FILE),
        format!("{prefix}key-file={CERT_FOLDER}/{}", api::SERVER_KEY_FILE),
    ]
}

fn port(name: &str, number: u16) -> ContainerPort {
    ContainerPort {
        name: Some(name.to_owned()),
        container_port: number.into(),
        protocol: Some("TCP".to_owned()),
        ..ContainerPort::default()
    }
}

fn liveness_probe() -> Probe {
    Probe {
        tcp_socket: Some(TCPSocketAction {
            host: None,
            port: IntOrString::Int(api::CLIENT_PORT.into()),
        }),
        timeout_seconds: Some(5),
        failure_threshold: Some(6),
        ..Probe::default()
    }
}

/// Each member of a roll waits for the one before to be ready, so this sets the pace.
fn readiness_probe() -> Probe {
    Probe {
        http_get: Some(HTTPGetAction {
            path: Some("/health?exclude=NOSPACE".to_owned()),
            port: IntOrString::Int(api::METRICS_PORT.into()),
            ..HTTPGetAction::default()
        }),
        period_seconds: Some(2),
        timeout_seconds: Some(5),
        failure_threshold: Some(5),
        ..Probe::default()
    }
}

fn empty_dir(name: &str) -> Volume {
    Volume {
        name: name.to_owned(),
        empty_dir: Some(EmptyDirVolumeSource::default()),
        ..Volume::default()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixtures::{cluster, version};

    /// If this changes, upgrading the operator restarts every member.
    #[test]
    fn a_member() {
        let claim = json!({"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": 1}}});
        let cluster = cluster(json!({"antiAffinity": true, "volumeClaimTemplate": {"spec": claim}}));
        let mut pod = json!(MemberPod::new(&cluster, "db-2").render(&cluster, "PEM"));
        pod.sort_all_objects();
        insta::assert_snapshot!(format!("{pod:#}"));
    }

    /// The same holds for each of these.
    #[test]
    fn the_hash_of_each_kind_of_member() {
        let template = json!({"metadata": {"labels": {"a": "b"}, "annotations": {"c": "d"}}});
        let cluster = cluster(json!({"antiAffinity": true, "template": template}));
        let edits: [fn(&mut MemberPod); 6] = [
            |pod| pod.is_persistent = false,
            |pod| pod.is_temporary = true,
            |pod| pod.is_confined = false,
            |pod| pod.restores = true,
            |pod| (pod.restores, pod.version) = (true, version("v3.4.16")),
            |pod| pod.version = version("v3.6.17"),
        ];
        let hashes = edits.map(|edit| {
            let mut pod = MemberPod::new(&cluster, "db-1");
            edit(&mut pod);
            pod.hash(&cluster)
        });
        assert_eq!(
            hashes,
            [
                "59b2aac8586ed9956d62",
                "77235e9ad3a8be34d4e5",
                "e77ead53194184725d87",
                "b1b898ab74266c50746a",
                "331c418dfa614f842001",
                "11369c1c282358571297"
            ]
        );
    }

    #[test]
    fn the_hash_follows_what_needs_a_new_pod() {
        let hash = |spec| {
            let cluster = cluster(spec);
            MemberPod::new(&cluster, "db-1").hash(&cluster)
        };
        let restarted = json!({"template": {"metadata": {"annotations": {api::RESTARTED_AT_ANNOTATION: "now"}}}});
        for spec in [
            restarted,
            json!({"version": "v3.5.34"}),
            json!({"imageRepository": "mirror.example/etcd"}),
            json!({"resources": {"requests": {"cpu": 1}}}),
            json!({"etcd": {"quotaBackendBytes": "4Gi"}}),
            json!({"template": {"spec": {"nodeSelector": {"disk": "ssd"}}}}),
        ] {
            assert_ne!(hash(spec), hash(json!({})));
        }
        for spec in [
            json!({"members": 5, "development": true, "antiAffinity": true, "etcd": {"electionTimeout": "1s"}}),
            json!({"template": {"metadata": {"labels": {}}}}),
        ] {
            assert_eq!(hash(spec), hash(json!({})));
        }
    }

    #[test]
    fn every_container_has_requests_and_a_claims_user_outlasts_the_specs() {
        let context = json!({"runAsUser": 1000, "supplementalGroups": [7]});
        let cluster = cluster(json!({"template": {"spec": {"securityContext": context}}}));
        let spec = |user| {
            let pod = MemberPod {
                restores: true,
                user,
                ..MemberPod::new(&cluster, "db-1")
            };
            json!(pod.render(&cluster, "PEM").spec)
        };
        let merged = spec(None)["securityContext"].take();
        assert_eq!(
            [
                &merged["runAsUser"],
                &merged["supplementalGroups"],
                &merged["runAsNonRoot"]
            ],
            [&json!(1000), &json!([7]), &json!(true)]
        );
        assert_eq!(spec(Some(5))["securityContext"]["runAsUser"], 5);
        assert_eq!(spec(None).to_string().matches(r#""memory":"256Mi""#).count(), 3);
    }

    #[test]
    fn a_restore_uses_the_tool_and_the_flags_of_its_version() {
        let cluster = cluster(json!({}));
        for (tag, tool, bumps) in [
            ("v3.4.16", "etcdctl", false),
            ("v3.4.30", "etcdctl", true),
            ("v3.6.5", "etcdutl", true),
        ] {
            let pod = MemberPod {
                restores: true,
                version: version(tag),
                ..MemberPod::new(&cluster, "db-1")
            };
            let unpacker = json!(pod.render(&cluster, "PEM"))["spec"]["initContainers"][1].take();
            assert_eq!(unpacker["command"][0], format!("/usr/local/bin/{tool}"));
            assert_eq!(unpacker["args"].to_string().contains("--bump-revision"), bumps);
        }
    }
}
