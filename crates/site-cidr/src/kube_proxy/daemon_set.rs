//! A Site's kube-proxy DaemonSet.

use std::collections::BTreeMap;

use k8s_openapi::{
    api::{
        apps::v1::{DaemonSet, DaemonSetSpec, DaemonSetUpdateStrategy, RollingUpdateDaemonSet},
        core::v1::{
            Container, HostPathVolumeSource, PodSpec, PodTemplateSpec, ResourceRequirements, SecurityContext,
            Toleration, Volume, VolumeMount,
        },
    },
    apimachinery::pkg::{api::resource::Quantity, apis::meta::v1::LabelSelector, util::intstr::IntOrString},
};
use kube::core::ObjectMeta;
use kube_utils::meta::name;

use super::{APP, CONTAINER, NAME_LABEL, PREFIX, pod_spec};
use crate::{
    api::{KUBE_PROXY_LABEL, KUBE_PROXY_MANAGED, SITE_LABEL, Site},
    input::{
        cidr::{self, Family},
        text::check_name,
    },
    membership::assignments::Assignments,
};

pub(crate) const BOOTSTRAP_SCRIPT: &str = include_str!("bootstrap.sh");

/// A path of the host, which is mounted at the same path.
#[derive(Clone, Copy)]
struct HostPath {
    name: &'static str,
    path: &'static str,
    type_: &'static str,
}

const IPTABLES_LOCK: HostPath = HostPath {
    name: "iptableslock",
    path: "/run/xtables.lock",
    type_: "FileOrCreate",
};
const SYSCTLS: HostPath = HostPath {
    name: "sysctls",
    path: "/etc/sysctl.d",
    type_: "DirectoryOrCreate",
};
const MODULES: HostPath = HostPath {
    name: "modules",
    path: "/lib/modules",
    type_: "Directory",
};

/// The DaemonSet that runs kube-proxy on the Site's Nodes that are labelled for it.
///
/// There is none if the Site has no valid assignment that is not explicitly disabled, or if its name
/// is too long for a label.
pub fn kube_proxy_daemon_set(site: &Site, namespace: &str, image: &str) -> Option<DaemonSet> {
    successor(site, None, namespace, image)
}

/// The same, to take the place of `stored`.
pub(crate) fn successor(site: &Site, stored: Option<&DaemonSet>, namespace: &str, image: &str) -> Option<DaemonSet> {
    let cluster_cidr = cluster_cidr(site, stored.and_then(stored_cluster_cidr).unwrap_or_default())?;
    let site = name(site);
    check_name(site).ok()?;
    let labels = map([
        (NAME_LABEL, APP),
        ("app.kubernetes.io/component", CONTAINER),
        (SITE_LABEL, site),
    ]);
    // On AKS this points the Pod at the API server by name, as the Service address needs kube-proxy.
    let annotations = map([("kubernetes.azure.com/set-kube-service-host-fqdn", "true")]);
    let spec = DaemonSetSpec {
        selector: LabelSelector {
            match_labels: Some(map([(NAME_LABEL, APP), (SITE_LABEL, site)])),
            match_expressions: None,
        },
        update_strategy: Some(DaemonSetUpdateStrategy {
            type_: Some("RollingUpdate".into()),
            rolling_update: Some(RollingUpdateDaemonSet {
                max_unavailable: Some(IntOrString::Int(1)),
                max_surge: None,
            }),
        }),
        template: PodTemplateSpec {
            metadata: Some(ObjectMeta {
                labels: Some(labels.clone()),
                annotations: Some(annotations),
                ..ObjectMeta::default()
            }),
            spec: Some(pod(site, &cluster_cidr, image)),
        },
        ..DaemonSetSpec::default()
    };
    let name = Some(format!("{PREFIX}{site}"));
    let namespace = Some(namespace.to_owned());
    let metadata = ObjectMeta {
        name,
        namespace,
        labels: Some(labels),
        ..ObjectMeta::default()
    };
    #[allow(clippy::useless_conversion, reason = "the field is an Option before Kubernetes 1.37")]
    Some(DaemonSet {
        metadata,
        spec: spec.into(),
        status: None,
    })
}

/// The first range of each family, verbatim, in the assignments that are valid.
///
/// Nodes may hold blocks of an assignment that a typo has since made invalid. So where such a one
/// comes first, a sound range in `running` stays, and no kube-proxy restarts with another.
fn cluster_cidr(site: &Site, running: &str) -> Option<String> {
    let mut candidates: Vec<&str> = Vec::new();
    let invalid = Assignments::of(site).invalid;
    for (index, spec) in site.assignments().iter().enumerate() {
        match invalid.binary_search_by_key(&index, |(index, _)| *index) {
            _ if spec.assignment_enabled == Some(false) => {}
            Ok(_) => candidates.extend(running.split(',')),
            Err(_) => candidates.extend(spec.cidr_blocks.iter().map(String::as_str)),
        }
    }
    let first = |family| {
        candidates
            .iter()
            .copied()
            .find(|text| cidr::parse(text).map(Family::of) == Ok(family))
    };
    Some(Family::BOTH.into_iter().filter_map(first).collect::<Vec<_>>().join(",")).filter(|both| !both.is_empty())
}

fn stored_cluster_cidr(set: &DaemonSet) -> Option<&str> {
    let mut words = pod_spec(set)?
        .containers
        .iter()
        .flat_map(|container| container.command.iter().flatten());
    words.find_map(|word| word.strip_prefix("--cluster-cidr="))
}

fn pod(site: &str, cluster_cidr: &str, image: &str) -> PodSpec {
    let bootstrap = ["/bin/sh", "-c", BOOTSTRAP_SCRIPT];
    let proxy = [
        "kube-proxy",
        "--conntrack-max-per-core=0",
        "--metrics-bind-address=0.0.0.0:10249",
        &format!("--cluster-cidr={cluster_cidr}"),
        "--detect-local-mode=ClusterCIDR",
        "--pod-interface-name-prefix=",
        "--v=3",
    ];
    PodSpec {
        host_network: Some(true),
        service_account_name: Some(APP.into()),
        priority_class_name: Some("system-node-critical".into()),
        tolerations: Some(vec![Toleration {
            operator: Some("Exists".into()),
            ..Toleration::default()
        }]),
        node_selector: Some(map([(KUBE_PROXY_LABEL, KUBE_PROXY_MANAGED), (SITE_LABEL, site)])),
        init_containers: Some(vec![container(
            "kube-proxy-bootstrap",
            image,
            &bootstrap,
            [SYSCTLS, MODULES],
        )]),
        containers: vec![container(CONTAINER, image, &proxy, [IPTABLES_LOCK, MODULES])],
        volumes: Some([IPTABLES_LOCK, SYSCTLS, MODULES].map(HostPath::volume).into()),
        ..PodSpec::default()
    }
}

fn container(name: &str, image: &str, command: &[&str], mounts: [HostPath; 2]) -> Container {
    let requests = Some([("cpu".into(), Quantity("100m".into()))].into());
    Container {
        name: name.into(),
        image: Some(image.into()),
        image_pull_policy: Some("IfNotPresent".into()),
        command: Some(command.iter().map(|&word| word.into()).collect()),
        security_context: Some(SecurityContext {
            privileged: Some(true),
            ..SecurityContext::default()
        }),
        resources: Some(ResourceRequirements {
            requests,
            ..ResourceRequirements::default()
        }),
        volume_mounts: Some(mounts.map(HostPath::mount).into()),
        ..Container::default()
    }
}

impl HostPath {
    fn volume(self) -> Volume {
        let source = HostPathVolumeSource {
            path: self.path.into(),
            type_: Some(self.type_.into()),
        };
        Volume {
            name: self.name.into(),
            host_path: Some(source),
            ..Volume::default()
        }
    }

    fn mount(self) -> VolumeMount {
        VolumeMount {
            name: self.name.into(),
            mount_path: self.path.into(),
            ..VolumeMount::default()
        }
    }
}

fn map<const N: usize>(entries: [(&str, &str); N]) -> BTreeMap<String, String> {
    entries.map(|(key, value)| (key.into(), value.into())).into()
}

#[cfg(test)]
mod tests {
    use std::{fs, process::Command};

    use serde_json::json;

    use super::*;
    use crate::fixtures::{merged, object, site};

    #[test]
    fn the_whole_daemon_set() {
        let common = json!({
            "image": "proxy:1", "imagePullPolicy": "IfNotPresent",
            "securityContext": {"privileged": true}, "resources": {"requests": {"cpu": "100m"}},
        });
        let modules = json!({"name": "modules", "mountPath": "/lib/modules"});
        let bootstrap = json!({
            "name": "kube-proxy-bootstrap", "command": ["/bin/sh", "-c", BOOTSTRAP_SCRIPT],
            "volumeMounts": [{"name": "sysctls", "mountPath": "/etc/sysctl.d"}, modules],
        });
        let proxy = json!({
            "name": "kube-proxy",
            "command": [
                "kube-proxy", "--conntrack-max-per-core=0", "--metrics-bind-address=0.0.0.0:10249",
                "--cluster-cidr=100.64.0.0/16", "--detect-local-mode=ClusterCIDR", "--pod-interface-name-prefix=", "--v=3",
            ],
            "volumeMounts": [{"name": "iptableslock", "mountPath": "/run/xtables.lock"}, modules],
        });
        let pod = json!({
            "hostNetwork": true, "serviceAccountName": "unbounded-net-kube-proxy", "priorityClassName": "system-node-critical",
            "tolerations": [{"operator": "Exists"}],
            "nodeSelector": {"net.unbounded-cloud.io/kube-proxy": "managed", "unbounded-cloud.io/site": "east"},
            "initContainers": [merged(bootstrap, &common)], "containers": [merged(proxy, &common)],
            "volumes": [
                {"name": "iptableslock", "hostPath": {"path": "/run/xtables.lock", "type": "FileOrCreate"}},
                {"name": "sysctls", "hostPath": {"path": "/etc/sysctl.d", "type": "DirectoryOrCreate"}},
                {"name": "modules", "hostPath": {"path": "/lib/modules", "type": "Directory"}},
            ],
        });
        let selected = json!({"app.kubernetes.io/name": "unbounded-net-kube-proxy", "unbounded-cloud.io/site": "east"});
        let labels = merged(json!({"app.kubernetes.io/component": "kube-proxy"}), &selected);
        let annotations = json!({"kubernetes.azure.com/set-kube-service-host-fqdn": "true"});
        assert_eq!(
            json!(kube_proxy_daemon_set(&site("east", &json!({})), "system", "proxy:1")),
            json!({
                "apiVersion": "apps/v1", "kind": "DaemonSet",
                "metadata": {"name": "unbounded-net-kube-proxy-east", "namespace": "system", "labels": labels},
                "spec": {
                    "selector": {"matchLabels": selected},
                    "updateStrategy": {"type": "RollingUpdate", "rollingUpdate": {"maxUnavailable": 1}},
                    "template": {"metadata": {"labels": labels, "annotations": annotations}, "spec": pod},
                },
            })
        );
    }

    #[test]
    fn the_cluster_cidr_is_the_first_range_of_each_family() {
        let off = json!({"cidrBlocks": ["10.9.0.0/16"], "assignmentEnabled": false});
        for (assignments, expected) in [
            (
                json!([{"cidrBlocks": ["FD00::/48", "fd01::/48"]}, {"cidrBlocks": ["10.1.0.9/16"]}]),
                Some("10.1.0.9/16,FD00::/48"),
            ),
            (json!([off, {"cidrBlocks": ["fd00::/48"]}]), Some("fd00::/48")),
            (json!([off]), None),
        ] {
            let site = site(
                "s",
                &json!({"manageCniPlugin": false, "podCidrAssignments": assignments}),
            );
            assert_eq!(cluster_cidr(&site, "10.7.0.0/16").as_deref(), expected);
        }
    }

    #[test]
    fn an_invalid_assignment_gives_no_range_and_takes_none_away() {
        let valid = json!({"cidrBlocks": ["10.2.0.0/16"]});
        for invalid in [
            json!({"cidrBlocks": ["10.1.0.0/166"]}),
            json!({"cidrBlocks": ["10.1.0.0/16", "fd00::/48 --v=9"]}),
            json!({"cidrBlocks": ["10.1.0.0/16"], "nodeBlockSizes": {"ipv4": 8}}),
            json!({"cidrBlocks": ["10.1.0.0/16"], "nodeRegex": ["("]}),
        ] {
            for (assignments, running, expected) in [
                (json!([invalid]), "", None),
                (json!([invalid, valid]), "", Some("10.2.0.0/16")),
                (json!([invalid, valid]), "10.1.0.0/166", Some("10.2.0.0/16")),
                (json!([invalid, valid]), "10.7.0.0/16", Some("10.7.0.0/16")),
                (
                    json!([valid, invalid]),
                    "10.7.0.0/16,fd00:7::/48",
                    Some("10.2.0.0/16,fd00:7::/48"),
                ),
            ] {
                let site = site("s", &json!({"podCidrAssignments": assignments}));
                assert_eq!(
                    cluster_cidr(&site, running).as_deref(),
                    expected,
                    "{assignments} {running}"
                );
            }
        }
    }

    #[test]
    fn an_assignment_that_gives_no_blocks_needs_only_ranges_that_parse() {
        let assignments = json!([{"cidrBlocks": ["10.1.0.0/166"]}, {"cidrBlocks": ["10.2.0.0/24"]}]);
        let site = site(
            "s",
            &json!({"manageCniPlugin": false, "podCidrAssignments": assignments}),
        );
        assert_eq!(cluster_cidr(&site, "").as_deref(), Some("10.2.0.0/24"));
    }

    #[test]
    fn a_site_with_no_spec_or_too_long_a_name_gets_none() {
        for site in [object("bare", &json!({})), site(&"a".repeat(64), &json!({}))] {
            assert_eq!(kube_proxy_daemon_set(&site, "system", "proxy:1"), None);
        }
    }

    #[test]
    fn the_script_sizes_the_table_by_the_online_cpus() {
        // The kubelet would turn `$$` into `$`.
        assert!(!BOOTSTRAP_SCRIPT.contains("$$"));
        let script = BOOTSTRAP_SCRIPT
            .replace("/sys/devices/system/cpu/", "")
            .replace("/proc/sys/net/netfilter/", "");
        assert!(
            !script.contains("/proc") && !script.contains("/sys"),
            "the test must not reach the host's files"
        );
        let folder = tempfile::tempdir().unwrap();
        for (online, expected) in [
            ("0", "131072"),
            ("0-3", "131072"),
            ("0-3,8", "163840"),
            ("0,2,8-71", "2162688"),
        ] {
            fs::write(folder.path().join("online"), format!("{online}\n")).unwrap();
            assert!(
                Command::new("/bin/sh")
                    .args(["-c", &script])
                    .current_dir(&folder)
                    .status()
                    .unwrap()
                    .success()
            );
            assert_eq!(
                fs::read_to_string(folder.path().join("nf_conntrack_max"))
                    .unwrap()
                    .trim(),
                expected
            );
        }
    }
}
