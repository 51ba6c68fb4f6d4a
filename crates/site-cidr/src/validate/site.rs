use std::{collections::BTreeMap, ops::RangeInclusive};

use ipnet::IpNet;
use kube_utils::meta::{label, name};

use super::faults::{Class, Faults, Invalid};
use crate::{
    allocator::{PoolError, Pools},
    api::{SITE_LABEL, Site},
    input::{
        cidr::{self, Family, find_overlap},
        pattern::Patterns,
        text::quoted,
    },
    membership::{MOST_RANGES, assignments::is_enabled, node_ranges},
};

const IPV4_LENGTHS: RangeInclusive<u8> = 16..=28;
/// An IPv6 pool may have at most 2^16 blocks.
const MOST_IPV6_BITS: u8 = 16;

/// Ranges, each with the words for where it is listed.
type Listed = BTreeMap<IpNet, String>;

/// Checks a Site by itself and against the others. One of its own name among `sites` is passed over.
pub fn site<'a>(site: &Site, sites: impl IntoIterator<Item = &'a Site>) -> Result<(), Invalid> {
    Faults::of_site(site).beside(site, sites).verdict()
}

impl Faults {
    /// Those that follow from its spec alone. This compiles its patterns.
    pub(crate) fn of_site(site: &Site) -> Self {
        let mut faults = Self::default();
        let Some(spec) = &site.spec else { return faults };
        let blocks = spec.pod_cidr_assignments.iter().map(|it| it.cidr_blocks.len()).sum();
        for (field, count) in [
            ("spec.nodeCidrs", spec.node_cidrs.len()),
            ("spec.podCidrAssignments", blocks),
        ] {
            if count > MOST_RANGES {
                faults.add(field, format!("{count} ranges are more than {MOST_RANGES}"));
            }
        }
        faults.ranges(Class::Borne, "spec.nodeCidrs", &spec.node_cidrs);
        let mut direct = Listed::new();
        for (field, texts) in [
            ("spec.nonMasqueradeCIDRs", &spec.non_masquerade_cidrs),
            ("spec.localCidrs", &spec.local_cidrs),
        ] {
            for range in faults.ranges(Class::Malformed, field, texts) {
                faults.claim(field, range, &mut direct);
            }
        }
        faults.assignments(site);
        faults.intervals(&spec.link);
        faults
    }

    /// Adds what the Site shares with others.
    pub(crate) fn beside<'a>(mut self, site: &Site, sites: impl IntoIterator<Item = &'a Site>) -> Self {
        let others: Vec<&Site> = sites.into_iter().filter(|other| name(*other) != name(site)).collect();
        if let Some(value) = label(site, SITE_LABEL).filter(|value| !value.is_empty()) {
            for other in others.iter().filter(|other| label(**other, SITE_LABEL) == Some(value)) {
                let fault = format!("Site {} also has {SITE_LABEL}={}", name(*other), quoted(value));
                self.add("metadata.labels", fault);
            }
        }
        let theirs = listed(&others, node_ranges);
        for range in node_ranges(site) {
            self.keep_apart(Class::Borne, "spec.nodeCidrs", range, &theirs);
        }
        let theirs = listed(&others, |other| pod_ranges(other).map(|(_, range)| range));
        for (index, range) in pod_ranges(site) {
            let field = format!("spec.podCidrAssignments[{index}].cidrBlocks");
            self.keep_apart(Class::PodOverlap, &field, range, &theirs);
        }
        self
    }

    /// Adds each pod range that has no block to give, since all of it is for Services.
    pub(crate) fn among_services(mut self, site: &Site, services: &[IpNet]) -> Self {
        for (index, range) in pod_ranges(site) {
            if let Some(theirs) = services.iter().find(|theirs| theirs.contains(&range)) {
                let field = format!("spec.podCidrAssignments[{index}].cidrBlocks");
                self.add(
                    &field,
                    format!("{range} overlaps {theirs}, a Service range, and has no block outside it"),
                );
            }
        }
        self
    }

    fn assignments(&mut self, site: &Site) {
        let mut taken = Listed::new();
        let mut lengths = BTreeMap::new();
        let mut patterns = Patterns::default();
        for (index, assignment) in site.assignments().iter().enumerate() {
            let [blocks, sizes, regex] = ["cidrBlocks", "nodeBlockSizes", "nodeRegex"]
                .map(|field| format!("spec.podCidrAssignments[{index}].{field}"));
            let ranges = self.ranges(Class::Borne, &blocks, &assignment.cidr_blocks);
            for pattern in &assignment.node_regex {
                self.check(&regex, patterns.compile(pattern));
            }
            if !is_enabled(site, assignment) {
                continue;
            }
            ranges
                .into_iter()
                .for_each(|range| self.claim(&blocks, range, &mut taken));
            match Pools::new(&assignment.cidr_blocks, assignment.node_block_sizes.unwrap_or_default()) {
                Ok(pools) => self.lengths(&sizes, &pools, &mut lengths),
                // It is among the faults already.
                Err(PoolError::Cidr(_)) => {}
                Err(error) => self.add(&sizes, error),
            }
        }
    }

    /// `earlier` has each family's length in the first assignment that has the family.
    fn lengths(&mut self, field: &str, pools: &Pools, earlier: &mut BTreeMap<Family, u8>) {
        for family in pools.families() {
            let length = pools.length(family);
            if family == Family::Ipv4 && !IPV4_LENGTHS.contains(&length) {
                self.add(
                    field,
                    format!(
                        "IPv4 blocks must be /{} to /{}, not /{length}",
                        IPV4_LENGTHS.start(),
                        IPV4_LENGTHS.end()
                    ),
                );
            }
            let first = *earlier.entry(family).or_insert(length);
            if first != length {
                self.add(
                    field,
                    format!("{family} blocks are /{length} here, but /{first} in an earlier assignment"),
                );
            }
        }
        let length = pools.length(Family::Ipv6);
        for pool in pools
            .of(Family::Ipv6)
            .filter(|pool| length > pool.prefix_len() + MOST_IPV6_BITS)
        {
            self.add(
                field,
                format!("/{length} is more than {MOST_IPV6_BITS} bits longer than {pool}"),
            );
        }
    }

    fn keep_apart(&mut self, class: Class, field: &str, range: IpNet, listed: &Listed) {
        if let Some((other, place)) = find_overlap(listed, range) {
            self.add_as(class, field, format!("{range} overlaps {other} in {place}"));
        }
    }

    fn claim(&mut self, field: &str, range: IpNet, listed: &mut Listed) {
        self.keep_apart(Class::Borne, field, range, listed);
        listed.entry(range).or_insert_with(|| field.to_owned());
    }
}

/// The ranges that blocks are cut from, each with the index of its assignment.
fn pod_ranges(site: &Site) -> impl Iterator<Item = (usize, IpNet)> {
    let assignments = site.assignments().iter().enumerate();
    let enabled = assignments.filter(|(_, assignment)| is_enabled(site, assignment));
    let texts = enabled.flat_map(|(index, it)| it.cidr_blocks.iter().map(move |text| (index, text)));
    (texts.take(MOST_RANGES)).filter_map(|(index, text)| Some((index, cidr::parse(text).ok()?)))
}

fn listed<'a, I: Iterator<Item = IpNet>>(sites: &[&'a Site], ranges: impl Fn(&'a Site) -> I) -> Listed {
    sites
        .iter()
        .flat_map(|&site| ranges(site).map(move |range| (range, format!("Site {}", name(site)))))
        .collect()
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::fixtures::{self, object, patched};

    /// The faults of a Site beside its own earlier version, and one other Site.
    fn faults(fields: &Value) -> Vec<String> {
        let earlier = fixtures::site("east", &json!({}));
        let assignments =
            json!([{"cidrBlocks": ["100.70.0.0/16"]}, {"cidrBlocks": ["100.64.0.0/10"], "assignmentEnabled": false}]);
        let west = fixtures::site(
            "west",
            &json!({"nodeCidrs": ["10.7.0.0/16"], "podCidrAssignments": assignments}),
        );
        let west = patched(&west, &json!({"metadata": {"labels": {SITE_LABEL: "west"}}}));
        site(
            &patched(&earlier, fields),
            [&earlier, &west, &object("bare", &json!({}))],
        )
        .err()
        .map(|it| it.faults().to_vec())
        .unwrap_or_default()
    }

    fn spec(fields: &Value) -> Value {
        json!({"spec": fields})
    }

    fn assigning(assignments: &Value) -> Value {
        spec(&json!({"podCidrAssignments": assignments}))
    }

    fn sized(range: &str, length: u8) -> Value {
        let family = if range.contains(':') { "ipv6" } else { "ipv4" };
        json!({"cidrBlocks": [range], "nodeBlockSizes": {family: length}})
    }

    #[test]
    fn sound_sites_pass() {
        for fields in [
            json!({"metadata": {"labels": {SITE_LABEL: "east"}}}),
            json!({"spec": null}),
            spec(&json!({"manageCniPlugin": false, "podCidrAssignments": [sized("100.70.0.0/16", 30)]})),
            spec(&json!({"nodeCidrs": ["10.0.0.0/16", "10.0.0.0/24"], "localCidrs": ["10.0.0.0/8"]})),
            assigning(&json!([sized("11.0.0.0/8", 16), sized("fd00::/48", 64), {"cidrBlocks": ["fd01::/48"]}])),
            assigning(&json!([sized("11.0.0.0/8", 28), {"cidrBlocks": ["100.70.0.0/30"], "assignmentEnabled": false}])),
        ] {
            assert_eq!(faults(&fields), [""; 0], "{fields}");
        }
    }

    #[test]
    fn each_fault_is_found_once_and_names_its_field() {
        let first = "spec.podCidrAssignments[0]";
        let second = "spec.podCidrAssignments[1]";
        for (fields, expected) in [
            (
                json!({"metadata": {"labels": {SITE_LABEL: "west"}}}),
                "metadata.labels: Site west also has".to_owned(),
            ),
            (
                spec(&json!({"nodeCidrs": ["x"]})),
                r#"spec.nodeCidrs: "x" is not a CIDR"#.into(),
            ),
            (
                spec(&json!({"nodeCidrs": ["10.0.0.0/8"]})),
                "spec.nodeCidrs: 10.0.0.0/8 overlaps 10.7.0.0/16 in Site west".into(),
            ),
            (spec(&json!({"localCidrs": ["x"]})), "spec.localCidrs: \"x\"".into()),
            (
                spec(&json!({"localCidrs": ["fd00::/8", "fd00::/8"]})),
                "spec.localCidrs: fd00::/8 overlaps".into(),
            ),
            (
                spec(&json!({"nonMasqueradeCIDRs": ["10.0.0.0/8"], "localCidrs": ["10.1.0.0/16"]})),
                "spec.localCidrs: 10.1.0.0/16 overlaps 10.0.0.0/8 in spec.nonMasqueradeCIDRs".into(),
            ),
            (
                spec(&json!({"healthCheckSettings": {"receiveInterval": "1ms"}})),
                "spec.healthCheckSettings.receive".into(),
            ),
            (
                assigning(&json!([{"cidrBlocks": ["x"]}])),
                format!("{first}.cidrBlocks: \"x\""),
            ),
            (
                assigning(&json!([{"cidrBlocks": [], "nodeRegex": ["("], "assignmentEnabled": false}])),
                format!("{first}.nodeRegex"),
            ),
            (
                assigning(&json!([sized("100.70.8.0/21", 24)])),
                format!("{first}.cidrBlocks: 100.70.8.0/21 overlaps 100.70.0.0/16 in Site west"),
            ),
            (
                assigning(&json!([sized("11.0.0.0/8", 24), sized("11.1.0.0/16", 24)])),
                format!("{second}.cidrBlocks: 11.1.0.0/16 overlaps 11.0.0.0/8 in {first}"),
            ),
            (
                assigning(&json!([sized("11.0.0.0/24", 24)])),
                format!("{first}.nodeBlockSizes: 11.0.0.0/24 cannot be cut"),
            ),
            (
                assigning(&json!([sized("11.0.0.0/8", 15)])),
                format!("{first}.nodeBlockSizes: IPv4 blocks must be /16 to /28"),
            ),
            (
                assigning(&json!([sized("11.0.0.0/8", 29)])),
                format!("{first}.nodeBlockSizes: IPv4 blocks must be"),
            ),
            (
                assigning(&json!([sized("fd00::/48", 65)])),
                format!("{first}.nodeBlockSizes: /65 is more than 16 bits"),
            ),
            (
                assigning(&json!([sized("11.0.0.0/8", 25), {"cidrBlocks": ["12.0.0.0/8"]}])),
                format!("{second}.nodeBlockSizes: IPv4 blocks are /24 here, but /25"),
            ),
        ] {
            let faults = faults(&fields);
            assert!(
                faults.len() == 1 && faults[0].starts_with(&expected),
                "{faults:?}, not {expected}"
            );
        }
    }
}
