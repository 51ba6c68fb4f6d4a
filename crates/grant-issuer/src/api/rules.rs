//! What the API server refuses. What was stored without is left to [`Issuer::terms`](crate::Issuer::terms), and to
//! the API server's check of the Pod.

use kube_utils::crd::Validation;

/// Where [`LABEL_VALUE`](kube_utils::crd::LABEL_VALUE) applies.
pub(super) const LABEL_VALUES: [&str; 2] = ["spec.pod.labels.*", "spec.pod.nodeSelector.*"];

/// The API server prices a pattern by its length, and the exact one would be too dear.
const KEY: &str = r"([-a-z0-9.]+/)?\\w[-\\w.]{0,62}";
const BYTES: &str = r"self.matches('^\\s*([0-9]+\\s*([KMG]i?)?)?\\s*$')";
const BYTES_WANTED: &str = "write whole bytes, with Ki, Mi, Gi, K, M or G if you like, such as 48Mi";

pub(super) fn all() -> Vec<Validation> {
    let count = |path| Validation::of(path, "self <= 4294967295", "write a number from 0 to 4294967295");
    let size = |path| {
        let rule = "type(self) == int || isQuantity(self.trim())";
        Validation::of(path, rule, "write a quantity of bytes, such as 512Mi or 1G")
    };
    let keys = |path, flags: &str| {
        Validation::of(
            path,
            format!("self.size() <= 2000 && self.all(key, key.matches('{flags}^{KEY}$'))"),
            "write at most 2000 keys, each like team or example.com/team",
        )
    };
    vec![
        Validation::of(
            "",
            "self.metadata.name.size() <= 57",
            "choose a name of at most 57 characters, so that the Pod's fits in a host name",
        )
        .reading(&["metadata.name"]),
        Validation::of(
            "spec",
            "self.?isolation.orValue('') == 'TRUSTED' || self.pod.?runtime.orValue('') in ['gvisor', 'hyperlight']",
            "set pod.runtime to gvisor or hyperlight, or isolation to TRUSTED if the code is trusted",
        )
        .reading(&["isolation", "pod.runtime"]),
        Validation::of(
            "spec.lease",
            r"self == '' || self.matches('^[+]?(([0-9]+[.]?[0-9]*|[.][0-9]+)(ns|us|µs|μs|ms|s|m|h))+$') && duration(self) >= duration('2s')",
            "write a duration of at least 2s, in h, m or s, such as 10m or 24h",
        ),
        Validation::of("spec.template", "self != ''", "name the template that fibers start from"),
        Validation::of("spec.wBudget", BYTES, BYTES_WANTED),
        Validation::of("spec.deviceBudget.bytes", BYTES, BYTES_WANTED),
        count("spec.fibers.max"),
        count("spec.fibers.warm"),
        Validation::of(
            "spec.pod.image",
            r"self.matches('^\\S+$')",
            "name an image that has the agent",
        ),
        // CEL cannot name a field that the schema does not, but does count it.
        Validation::of(
            "spec.pod.resources",
            "dyn(self).size() == (has(self.limits) ? 1 : 0) + (has(self.requests) ? 1 : 0) + (has(self.claims) ? 1 : 0)",
            "write only limits, requests and claims here, as in a container",
        )
        .spared_if("dyn(self).size() == dyn(oldSelf.value()).size()"),
        size("spec.pod.resources.limits.memory"),
        size("spec.pod.resources.limits.ephemeral-storage"),
        size("spec.pod.resources.requests.memory"),
        size("spec.pod.resources.requests.ephemeral-storage"),
        keys("spec.pod.labels", ""),
        keys("spec.pod.nodeSelector", ""),
        keys("spec.pod.annotations", "(?i)"),
    ]
}
