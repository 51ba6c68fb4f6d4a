//! What the API server refuses. [`validate`](crate::validate) checks as much and more, for the webhook and for what
//! was stored without.

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube_utils::crd::{Validation, with_pattern, with_validations};

use crate::membership::MOST_RANGES;

/// CEL may not match the items of a list that has no bound. A refusal quotes the pattern, so it opens with advice,
/// repeated zero times.
const CIDR: &str = concat!(
    "^(a CIDR such as 10.244.0.0/16 or fd00::/48){0}(",
    "((25[0-5]|2[0-4][0-9]|1?[0-9]?[0-9])[.]){3}(25[0-5]|2[0-4][0-9]|1?[0-9]?[0-9])/(3[0-2]|[0-2]?[0-9])",
    "|[0-9a-fA-F]*:[0-9a-fA-F:.]+/(12[0-8]|1[01][0-9]|0?[0-9]?[0-9]))$",
);

const INTERVAL: &str = concat!(
    "type(self) == int ? self >= 10 && self <= 4294967 : ",
    "self.trim().matches('^[+]?0*[0-9]{1,7}$') ? int(self.trim()) >= 10 && int(self.trim()) <= 4294967 : ",
    "self.trim().matches('^[+]?(([0-9]+[.]?[0-9]*|[.][0-9]+)(ns|us|µs|μs|ms|s|m|h))+$') && ",
    "duration(self.trim()) >= duration('10ms') && duration(self.trim()) <= duration('4294967ms')",
);

pub(super) fn for_sites(definition: CustomResourceDefinition) -> CustomResourceDefinition {
    let ranges = [
        "spec.nodeCidrs.*",
        "spec.podCidrAssignments.*.cidrBlocks.*",
        "spec.nonMasqueradeCIDRs.*",
        "spec.localCidrs.*",
    ];
    let few = Validation::of(
        "spec.nodeCidrs",
        format!("self.size() <= {MOST_RANGES}"),
        format!("list at most {MOST_RANGES} ranges"),
    );
    with_validations(with_cidrs(definition, &ranges), intervals().chain([few]))
}

pub(super) fn for_pools(definition: CustomResourceDefinition) -> CustomResourceDefinition {
    let short = Validation::of(
        "",
        "self.metadata.name.size() <= 63",
        "choose a name of at most 63 characters, so that it fits in a Node's label",
    );
    let validations = intervals().chain([short.reading(&["metadata.name"])]);
    with_validations(with_cidrs(definition, &["spec.routedCidrs.*"]), validations)
}

/// For a peering or an assignment, which has `lists` of names.
pub(super) fn for_links(definition: CustomResourceDefinition, lists: &[&'static str]) -> CustomResourceDefinition {
    let named = |path: &&'static str| Validation::of(path, "self.all(name, name != '')", "write a name in each entry");
    with_validations(definition, intervals().chain(lists.iter().map(named)))
}

fn intervals() -> impl Iterator<Item = Validation> {
    let wanted = "write milliseconds from 10 to 4294967, or a duration in that range such as 500ms or 1s";
    let paths = [
        "spec.healthCheckSettings.receiveInterval",
        "spec.healthCheckSettings.transmitInterval",
    ];
    paths.map(|path| Validation::of(path, INTERVAL, wanted)).into_iter()
}

fn with_cidrs(definition: CustomResourceDefinition, paths: &[&str]) -> CustomResourceDefinition {
    with_pattern(
        definition,
        paths,
        CIDR,
        Some("A CIDR, such as 10.244.0.0/16 or fd00::/48."),
    )
}
