//! What lets a Pod out of its confinement, and where an administrator allows that.

use kube::Resource;

use crate::meta::label;

/// The label, with its value, by which an administrator lets a namespace have privileged Pods.
pub const PERMIT: (&str, &str) = ("pod-security.kubernetes.io/enforce", "privileged");

/// Keys whose part before the slash is, or is under, one of these.
const DOMAINS: [&str; 22] = [
    // AppArmor, seccomp and sysctls, as they were set before they had fields.
    "security.alpha.kubernetes.io",
    "security.beta.kubernetes.io",
    // Devices, mounts, cgroups and hooks, through the container runtime or its plugins.
    "crio.io",
    "containerd.io",
    "nri.io",
    "noderesource.dev",
    "cdi.k8s.io",
    "devices.gke.io",
    // Further networks, chosen addresses and spoofing.
    "cni.cncf.io",
    "multus-cni.io",
    "projectcalico.org",
    "cilium.io",
    "antrea.io",
    "ovn.org",
    "ovn.kubernetes.io",
    "networking.gke.io",
    "vpc.amazonaws.com",
    // Ways around a mesh's proxy.
    "sidecar.istio.io",
    "config.linkerd.io",
    // Another identity or security constraint.
    "iam.amazonaws.com",
    "openshift.io",
    "scheduler.alpha.kubernetes.io",
];

/// Keys that start with one of these. Runtimes write their domains backwards.
const PREFIXES: [&str; 9] = [
    "io.kubernetes.",
    "io.containerd.",
    "io.cilium.",
    "io.katacontainers.",
    "dev.gvisor.",
    "run.oci.",
    "org.systemd.",
    "org.criu.",
    // What marks a static Pod.
    "kubernetes.io/config.",
];

/// Whether `namespace` has the label [`PERMIT`].
pub fn is_waived_in(namespace: &impl Resource) -> bool {
    label(namespace, PERMIT.0) == Some(PERMIT.1)
}

/// Whether the kubelet, a container runtime or a network plugin would give a Pod more for this annotation.
pub fn is_lifted_by(key: &str, value: &str) -> bool {
    // The API server ignores case when it validates a key, and so may whoever reads one.
    let key = key.to_ascii_lowercase();
    let domain = key.split_once('/').map_or(key.as_str(), |(domain, _)| domain);
    let is_under = |parent: &str| {
        domain
            .strip_suffix(parent)
            .is_some_and(|rest| rest.is_empty() || rest.ends_with('.'))
    };
    let is_default_profile = value == "runtime/default" && is_under("kubernetes.io");
    (DOMAINS.into_iter().any(is_under) || PREFIXES.iter().any(|prefix| key.starts_with(prefix))) && !is_default_profile
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tells_ways_out_from_notes() {
        for key in [
            "container.apparmor.security.beta.kubernetes.io/agent",
            "seccomp.security.alpha.kubernetes.io/pod",
            "io.kubernetes.cri-o.Devices",
            "devices.crio.io",
            "Mounts.NRI.io/pod",
            "k8s.v1.cni.cncf.io/networks",
            "cni.projectcalico.org/allowedSourcePrefixes",
            "kubernetes.io/config.mirror",
        ] {
            assert!(is_lifted_by(key, "unconfined"), "{key}");
        }
        for key in [
            "team",
            "prometheus.io/scrape",
            "kubernetes.io/description",
            "henri.io/a",
            "example.com/crio.io",
        ] {
            assert!(!is_lifted_by(key, "unconfined"), "{key}");
        }
        assert!(!is_lifted_by(
            "container.apparmor.security.beta.kubernetes.io/agent",
            "runtime/default"
        ));
        assert!(is_lifted_by("k8s.v1.cni.cncf.io/networks", "runtime/default"));
    }
}
