//! Whether an object should be admitted to a cluster.
//!
//! These rules are stricter than the schemas, and than what the rest of the crate can work with.
//! Each function finds all faults, though only one overlap for each range.

mod faults;
mod site;

use std::collections::BTreeSet;

use kube::Resource;
use kube_utils::meta::name;

pub(crate) use self::faults::{Class, Faults};
pub use self::{faults::Invalid, site::site};
use crate::{
    api::{GatewayPool, GatewayPoolPeering, LinkSettings, Site, SiteGatewayPoolAssignment, SitePeering},
    input::text::check_name,
};

/// Checks a pool's name, ranges and probe intervals.
pub fn gateway_pool(pool: &GatewayPool) -> Result<(), Invalid> {
    Faults::of_pool(pool).verdict()
}

/// Checks that a peering names distinct Sites that exist, and its probe intervals.
pub fn site_peering<'a>(peering: &SitePeering, sites: impl IntoIterator<Item = &'a Site>) -> Result<(), Invalid> {
    Faults::of_link(
        (&peering.spec.sites, among(sites)),
        (&[], |_| false),
        &peering.spec.link,
    )
    .verdict()
}

/// Checks that an assignment names distinct Sites and pools that exist, and its probe intervals.
pub fn site_gateway_pool_assignment<'a>(
    assignment: &SiteGatewayPoolAssignment,
    sites: impl IntoIterator<Item = &'a Site>,
    pools: impl IntoIterator<Item = &'a GatewayPool>,
) -> Result<(), Invalid> {
    let spec = &assignment.spec;
    Faults::of_link(
        (&spec.sites, among(sites)),
        (&spec.gateway_pools, among(pools)),
        &spec.link,
    )
    .verdict()
}

/// Checks that a peering names distinct pools that exist, and its probe intervals.
pub fn gateway_pool_peering<'a>(
    peering: &GatewayPoolPeering,
    pools: impl IntoIterator<Item = &'a GatewayPool>,
) -> Result<(), Invalid> {
    let spec = &peering.spec;
    Faults::of_link((&[], |_| false), (&spec.gateway_pools, among(pools)), &spec.link).verdict()
}

impl Faults {
    pub(crate) fn of_pool(pool: &GatewayPool) -> Self {
        let mut faults = Self::default();
        faults.check("metadata.name", check_name(name(pool)));
        faults.ranges(Class::Borne, "spec.routedCidrs", &pool.spec.routed_cidrs);
        faults.intervals(&pool.spec.link);
        faults
    }

    /// Of a peering or an assignment. Each list of names comes with whether one exists.
    pub(crate) fn of_link(
        (sites, is_site): (&[String], impl Fn(&str) -> bool),
        (pools, is_pool): (&[String], impl Fn(&str) -> bool),
        settings: &LinkSettings,
    ) -> Self {
        let mut faults = Self::default();
        faults.names("spec.sites", sites, "Site", is_site);
        faults.names("spec.gatewayPools", pools, "GatewayPool", is_pool);
        faults.intervals(settings);
        faults
    }
}

fn among<'a, K: Resource + 'a>(objects: impl IntoIterator<Item = &'a K>) -> impl Fn(&str) -> bool {
    let names: BTreeSet<&str> = objects.into_iter().map(name).collect();
    move |name| names.contains(name)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::fixtures::{self, object, pool};

    #[test]
    fn a_pool_needs_a_short_name_and_sound_ranges() {
        assert_eq!(
            gateway_pool(&pool(&"p".repeat(63), &json!({"routedCidrs": ["10.0.0.0/8"]}))),
            Ok(())
        );
        let message = gateway_pool(&pool(&"p".repeat(64), &json!({"routedCidrs": ["ten"]})))
            .unwrap_err()
            .to_string();
        assert!(
            message.starts_with("metadata.name: the name has 64") && message.contains("; spec.routedCidrs: \"ten\"")
        );
    }

    #[test]
    fn an_interval_is_milliseconds_or_a_duration_within_bounds() {
        let is_valid = |interval| {
            gateway_pool(&pool(
                "p",
                &json!({"healthCheckSettings": {"transmitInterval": interval}}),
            ))
            .is_ok()
        };
        for interval in [
            json!(10),
            json!("10"),
            json!(" 1s "),
            json!("4294967"),
            json!("1m30s"),
            json!(null),
        ] {
            assert!(is_valid(interval.clone()), "{interval}");
        }
        for interval in [
            json!(9),
            json!(-10),
            json!(4_294_968),
            json!("9.9ms"),
            json!("2h"),
            json!("soon"),
            json!(""),
        ] {
            assert!(!is_valid(interval.clone()), "{interval}");
        }
    }

    #[test]
    fn links_name_distinct_objects_that_exist() {
        let sites = [fixtures::site("a", &json!({}))];
        let pools = [pool("p", &json!({}))];
        let faulty = json!({"spec": {
            "sites": ["a", "", "a", "p"], "gatewayPools": ["p", "q"], "healthCheckSettings": {"receiveInterval": 1},
        }});
        let [empty, twice, no_site, no_pool, interval] = [
            "spec.sites: a name is empty",
            r#"spec.sites: "a" is listed twice"#,
            r#"spec.sites: there is no Site "p""#,
            r#"spec.gatewayPools: there is no GatewayPool "q""#,
            "spec.healthCheckSettings.receiveInterval: 1ms is not between 10ms and 4294967ms",
        ];
        assert_eq!(
            site_peering(&object("x", &faulty), &sites).unwrap_err().faults(),
            [empty, twice, no_site, interval]
        );
        assert_eq!(
            gateway_pool_peering(&object("x", &faulty), &pools)
                .unwrap_err()
                .faults(),
            [no_pool, interval]
        );
        let assign = |fields| site_gateway_pool_assignment(&object("x", fields), &sites, &pools);
        assert_eq!(
            assign(&faulty).unwrap_err().faults(),
            [empty, twice, no_site, no_pool, interval]
        );
        assert_eq!(
            assign(&json!({"spec": {"sites": ["a"], "gatewayPools": ["p"]}})),
            Ok(())
        );
    }
}
