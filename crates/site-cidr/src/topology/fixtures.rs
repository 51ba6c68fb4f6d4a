use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::Topology;
use crate::{
    api::{GatewayPool, GatewayPoolPeering, Site, SiteGatewayPoolAssignment, SitePeering},
    fixtures::{object, patched, pool, site},
};

pub(crate) struct Network {
    pub(crate) sites: Vec<Site>,
    pub(crate) pools: Vec<GatewayPool>,
    pub(crate) assignments: Vec<SiteGatewayPoolAssignment>,
    pub(crate) site_peerings: Vec<SitePeering>,
    pub(crate) pool_peerings: Vec<GatewayPoolPeering>,
}

/// An assignment or a peering.
pub(crate) fn link<K: DeserializeOwned>(spec: &Value) -> K {
    object("link", &json!({"spec": spec}))
}

impl Network {
    /// The one in docs/site-cidr.md. The Sites `a` to `e` have 1 to 5 Nodes.
    pub(crate) fn example() -> Self {
        let site = |(name, n): (&str, u8)| {
            patched(
                &site(name, &json!({"nodeCidrs": [format!("10.{n}.0.0/16")]})),
                &json!({"status": {"nodeCount": n}}),
            )
        };
        let assignment =
            |(site, pool, enabled)| link(&json!({"sites": [site], "gatewayPools": [pool], "enabled": enabled}));
        Self {
            sites: ["a", "b", "c", "d", "e"].into_iter().zip(1..).map(site).collect(),
            pools: ["p1", "p2", "p3", "p4"].map(|name| pool(name, &json!({}))).into(),
            assignments: [
                ("a", "p1", None),
                ("c", "p2", Some(true)),
                ("e", "p3", None),
                ("d", "p4", Some(false)),
            ]
            .map(assignment)
            .into(),
            site_peerings: [&["a", "b"][..], &["b", "d", "ghost"]]
                .map(|sites| link(&json!({"sites": sites})))
                .into(),
            pool_peerings: [["p1", "p2"], ["p2", "p3"], ["p4", "missing"]]
                .map(|pools| link(&json!({"gatewayPools": pools})))
                .into(),
        }
    }

    pub(crate) fn topology(&self) -> Topology<'_> {
        Topology::new(
            &self.sites,
            &self.pools,
            &self.assignments,
            &self.site_peerings,
            &self.pool_peerings,
        )
    }
}
