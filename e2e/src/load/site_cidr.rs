use std::{collections::BTreeMap, time::Duration};

use fastrand::Rng;
use ipnet::IpNet;
use serde_json::{Value, json};
use testkit::{Scratch, checks::World};

use super::{Action, Change, Load, items, name, require};

const SITE: &str = "Site.unbounded-cloud.io";

/// One Site, and Nodes that join and leave it.
pub(super) struct Nodes;

impl Load for Nodes {
    fn name(&self) -> &'static str {
        "site-cidr"
    }

    fn usual(&self) -> (usize, &'static str) {
        (500, "Nodes")
    }

    fn kinds(&self) -> &'static [&'static str] {
        &[SITE, "SiteNodeSlice", "Node"]
    }

    /// A Site's slices are written at most every three seconds.
    fn calm(&self) -> Duration {
        Duration::from_secs(4)
    }

    fn flags(&self, _scratch: &Scratch) -> Vec<String> {
        vec!["--managed-kube-proxy-image=localhost/kube-proxy:unused".to_owned()]
    }

    fn objects(&self, size: usize) -> Vec<Value> {
        let site = json!({
            "apiVersion": "unbounded-cloud.io/v1alpha3", "kind": "Site", "metadata": {"name": "harbour"},
            "spec": {"nodeCidrs": ["10.30.0.0/16"], "podCidrAssignments": [{"cidrBlocks": ["100.64.0.0/10"]}]},
        });
        (0..size).map(node).chain([site]).collect()
    }

    fn edit(&self, round: usize) -> Action {
        Action::Create(node(50_000 + round))
    }

    fn churn(&self, rng: &mut Rng) -> Action {
        let node = node(rng.usize(..40));
        if rng.bool() {
            Action::Delete("Node", name(&node).to_owned())
        } else {
            Action::Create(node)
        }
    }

    fn converged(&self, world: &World) -> Result<(), String> {
        let held: BTreeMap<&str, &Value> = world
            .all("Node")
            .map(|node| (name(node), &node["spec"]["podCIDRs"]))
            .collect();
        require(held.values().all(|blocks| blocks.is_array()), || {
            "a Node has no block".to_owned()
        })?;
        let peers = world.all("SiteNodeSlice").flat_map(|slice| items(&slice["nodes"]));
        let listed: BTreeMap<&str, &Value> = peers
            .map(|peer| (peer["name"].as_str().unwrap(), &peer["podCIDRs"]))
            .collect();
        require(listed == held, || {
            format!(
                "the slices' {} Nodes are not the cluster's {}",
                listed.len(),
                held.len()
            )
        })?;
        let status = &world.get(SITE, "harbour")["status"];
        require(status["nodeCount"] == held.len(), || {
            format!("the Site's status is {status}")
        })
    }

    fn invariant(&self, Change { kind, after, all, .. }: &Change<'_>) -> Result<(), String> {
        let block = |node: &Value| {
            node["spec"]["podCIDR"]
                .as_str()
                .map(|text| text.parse::<IpNet>().unwrap())
        };
        let Some(ours) = block(after).filter(|_| *kind == "Node") else {
            return Ok(());
        };
        let overlapping = all
            .values()
            .filter_map(block)
            .filter(|other| other.contains(&ours) || ours.contains(other));
        require(overlapping.count() == 1, || format!("{ours} is held twice"))
    }
}

fn node(number: usize) -> Value {
    let annotations = json!({"net.unbounded-cloud.io/wg-pubkey": format!("{number:044}")});
    let address = format!("10.30.{}.{}", number / 250, number % 250 + 1);
    json!({
        "apiVersion": "v1", "kind": "Node",
        "metadata": {"name": format!("worker-{number:05}"), "annotations": annotations},
        "status": {"addresses": [{"type": "InternalIP", "address": address}]},
    })
}
