//! The Sites, parsed, and the Nodes by address and label. With it no pass has to look at every Node.

use std::{
    collections::{BTreeMap, BTreeSet},
    net::IpAddr,
    sync::{Arc, OnceLock},
};

use ipnet::IpNet;
use k8s_openapi::api::core::v1::Node;
use kube_utils::{Key, meta::name};

use super::{addresses, assignments::Assignments, node_ranges, site_of};
use crate::{api::Site, node::site_label, validate::Faults};

#[derive(Default)]
pub(crate) struct Directory {
    sites: BTreeMap<String, Arc<ParsedSite>>,
    addresses: BTreeSet<(IpAddr, Key)>,
    /// By the Site that their label names.
    labelled: BTreeMap<String, BTreeSet<Key>>,
}

/// One generation of a Site. Its status and finalizers may be out of date.
pub(crate) struct ParsedSite {
    pub(crate) site: Arc<Site>,
    /// No two overlap.
    ranges: Vec<IpNet>,
    /// Compiled on first use, which is not on the watch's task.
    assignments: OnceLock<Assignments>,
    faults: OnceLock<Faults>,
}

impl ParsedSite {
    pub(crate) fn new(site: Arc<Site>) -> Self {
        Self {
            ranges: IpNet::aggregate(&node_ranges(&site).collect()),
            site,
            assignments: OnceLock::new(),
            faults: OnceLock::new(),
        }
    }

    pub(crate) fn assignments(&self) -> &Assignments {
        self.assignments.get_or_init(|| Assignments::of(&self.site))
    }

    pub(crate) fn faults(&self) -> &Faults {
        self.faults.get_or_init(|| Faults::of_site(&self.site))
    }
}

impl Directory {
    /// Takes in a Site's new spec, or its end, and returns the Nodes that this concerns.
    pub(crate) fn set_site(&mut self, name: &str, site: Option<Arc<Site>>) -> BTreeSet<Key> {
        let old = self.sites.remove(name);
        let new = site.map(ParsedSite::new).map(Arc::new);
        self.sites.extend(new.clone().map(|parsed| (name.to_owned(), parsed)));
        old.iter()
            .chain(&new)
            .flat_map(|parsed| self.within(parsed))
            .chain(self.labelled(name))
            .collect()
    }

    pub(crate) fn set_node(&mut self, key: &Key, old: Option<&Node>, new: Option<&Node>) {
        old.into_iter()
            .flat_map(addresses)
            .for_each(|address| _ = self.addresses.remove(&(address, key.clone())));
        self.addresses.extend(
            new.into_iter()
                .flat_map(addresses)
                .map(|address| (address, key.clone())),
        );
        if let Some(site) = old.and_then(site_label)
            && self
                .labelled
                .get_mut(site)
                .is_some_and(|keys| keys.remove(key) && keys.is_empty())
        {
            self.labelled.remove(site);
        }
        if let Some(site) = new.and_then(site_label) {
            self.labelled.entry(site.to_owned()).or_default().insert(key.clone());
        }
    }

    pub(crate) fn get(&self, name: &str) -> Option<Arc<ParsedSite>> {
        self.sites.get(name).cloned()
    }

    pub(crate) fn all(&self) -> Vec<Arc<ParsedSite>> {
        self.sites.values().cloned().collect()
    }

    pub(crate) fn site_keys(&self) -> Vec<Key> {
        self.sites.keys().map(|name| Key::cluster(name)).collect()
    }

    /// The Site that the Node belongs to.
    pub(crate) fn site_of(&self, node: &Node) -> Option<&Arc<ParsedSite>> {
        self.sites.get(name(site_of(node, self.matching(node))?))
    }

    /// Every Site whose ranges hold an address of the Node, and the one in its label.
    pub(crate) fn matching(&self, node: &Node) -> impl Iterator<Item = &Site> + use<'_> {
        let labelled = site_label(node).and_then(|site| self.sites.get(site));
        let addresses: Vec<IpAddr> = addresses(node).collect();
        let holds = move |range: &IpNet| addresses.iter().any(|address| range.contains(address));
        self.sites
            .values()
            .filter(move |parsed| parsed.ranges.iter().any(&holds))
            .chain(labelled)
            .map(|parsed| &*parsed.site)
    }

    /// The Nodes with an address in the Site's ranges, or its name in their label. Not all are members.
    pub(crate) fn candidates(&self, parsed: &ParsedSite) -> BTreeSet<Key> {
        self.within(parsed)
            .into_iter()
            .chain(self.labelled(name(&*parsed.site)))
            .collect()
    }

    fn labelled(&self, site: &str) -> impl Iterator<Item = Key> {
        self.labelled.get(site).into_iter().flatten().cloned()
    }

    fn within(&self, parsed: &ParsedSite) -> BTreeSet<Key> {
        let inside = |range: IpNet| {
            let from = self.addresses.range((range.network(), Key::cluster(""))..);
            from.take_while(move |(address, _)| range.contains(address))
                .map(|(_, key)| key.clone())
        };
        parsed.ranges.iter().copied().flat_map(inside).collect()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::fixtures::{node_at, site};

    #[test]
    fn an_edit_concerns_the_nodes_of_the_old_ranges_and_the_new() {
        let mut directory = Directory::default();
        let nodes = [
            ("a", "10.0.0.0"),
            ("b", "10.0.255.255"),
            ("c", "10.1.0.0"),
            ("d", "fd00::1"),
            ("e", "9.255.255.255"),
        ]
        .map(|(name, address)| node_at(name, &[address]));
        nodes
            .iter()
            .for_each(|node| directory.set_node(&Key::of(node), None, Some(node)));
        let set = |directory: &mut Directory, ranges: Option<&[&str]>| -> String {
            let site = ranges.map(|ranges| Arc::new(site("east", &json!({"nodeCidrs": ranges}))));
            directory.set_site("east", site).iter().map(Key::name).collect()
        };

        assert_eq!(set(&mut directory, Some(&["10.0.0.0/16"])), "ab");
        assert_eq!(
            nodes.each_ref().map(|node| directory.site_of(node).is_some()),
            [true, true, false, false, false]
        );
        directory.set_node(&Key::of(&nodes[0]), Some(&nodes[0]), None);
        assert_eq!(set(&mut directory, Some(&["fd00::/64", "nonsense"])), "bd");
        assert_eq!(set(&mut directory, None), "d");
        assert!(directory.site_of(&nodes[3]).is_none());
    }
}
