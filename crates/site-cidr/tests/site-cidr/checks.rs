//! The standard checks.

use std::collections::BTreeMap;

use kube_utils::{CancellationToken, Runtime};
use serde_json::{Value, json};
use site_cidr::{
    Allocator, Options, Reconcilers, Scope,
    api::{BlockSizes, EPOCH_ANNOTATION, GATEWAY_POOL_LABEL, KUBE_PROXY_LABEL, SITE_LABEL},
};
use testkit::{
    Account, Cluster,
    checks::{Scenario, Step, Subject, TestClock, World, Worth},
};

use crate::support::{
    IMAGE, MEMBER, POOL, SITE, SLICE, agent, chart, check_apart, gateway, holding, join, labels, merged, names, node,
    object, pool, site,
};

/// Some of the reconcilers. The fewer kinds they watch, the fewer runs the stale check needs.
struct Parts<const REPORTS: u8>(fn(&mut Reconcilers));

const NOTHING: u8 = 0;
const SITES: u8 = 1;
const POOLS: u8 = 2;
const ALL: u8 = 3;
const ASSIGNMENT: &str = "SiteGatewayPoolAssignment";
const AGENTS: &str = "unbounded-net-node";

testkit::standard_checks!(
    a_site_fills_up_and_grows,
    plain_nodes_wait_for_a_freed_block,
    a_gateway_joins_and_moves,
    a_node_that_enters_a_site_gets_kube_proxy_and_a_new_agent,
);
testkit::standard_checks!(slow: a_whole_network_gains_a_node_and_loses_a_link);

impl<const REPORTS: u8> Subject for Parts<REPORTS> {
    const REPORTED: &[&str] = match REPORTS {
        SITES => &[SITE],
        POOLS => &[POOL],
        ALL => &[SITE, POOL, "SitePeering"],
        _ => &[],
    };
    const KINDS: &[&str] = match REPORTS {
        SITES => &["Node", SITE, SLICE],
        POOLS => &["Node", SITE, POOL, MEMBER, ASSIGNMENT],
        ALL => &[
            "Node",
            SITE,
            SLICE,
            POOL,
            MEMBER,
            ASSIGNMENT,
            "SitePeering",
            "GatewayPoolPeering",
            "DaemonSet",
        ],
        _ => &["Node", SITE, "DaemonSet", "Pod"],
    };

    async fn prepare(&self, cluster: &Cluster) -> Account {
        chart().grant_access(cluster).await
    }

    fn run(&self, client: kube::Client, _: TestClock) -> impl Future<Output = ()> + Send + 'static {
        let mut options = Options::default();
        (options.namespace, options.kube_proxy_image) = ("system".into(), IMAGE.into());
        let mut runtime = Runtime::new(client, &prometheus::Registry::new()).unwrap();
        self.0(&mut Reconcilers::new(&mut runtime, options).unwrap());
        async move { runtime.run(CancellationToken::new()).await.unwrap() }
    }

    fn normalize(&self, _: &str, object: &mut Value) {
        if let Some(annotations) = object["metadata"]["annotations"].as_object_mut() {
            annotations.retain(|key, _| key != EPOCH_ANNOTATION && key != "deprecated.daemonset.template.generation");
        } else {
            object["metadata"]["annotations"] = json!({});
        }
    }

    /// A pool that has never had a member leaves their list out.
    fn normalize_restored(&self, kind: &str, object: &mut Value) {
        if let Some(status) = object["status"].as_object_mut().filter(|_| kind == POOL) {
            status.retain(|_, field| *field != json!([]));
        }
    }

    fn worth(&self, kind: &str, object: &Value, _: &World) -> Worth {
        match kind {
            "Node" | "Pod" => Worth::LeftAlone,
            "DaemonSet" if object["metadata"]["name"] == AGENTS => Worth::LeftAlone,
            _ => Worth::Replaceable,
        }
    }

    fn invariant(&self, world: &World) -> Result<(), String> {
        check_apart(world.all("Node"))?;
        let mut ports = BTreeMap::new();
        for entry in world
            .all(POOL)
            .filter_map(|pool| pool["status"]["nodes"].as_array())
            .flatten()
        {
            if ports
                .insert(entry["gatewayWireguardPort"].as_i64(), &entry["name"])
                .is_some_and(|other| *other != entry["name"])
            {
                return Err(format!("two gateways have the port of {entry}"));
            }
        }
        Ok(())
    }
}

fn joins(node: Value) -> Step {
    Step::new(move |api, _| {
        let node = node.clone();
        async move { join(&api, node).await }
    })
}

/// The agents' DaemonSet, without which the garbage collector would take them, and the agent of Node `n`.
fn agent_starts() -> Step {
    Step::new(|api, _| async move {
        let mut pod = agent("agent", "n", "");
        let labels = &pod["metadata"]["labels"];
        let template = json!({"metadata": {"labels": labels}, "spec": {"containers": pod["spec"]["containers"]}});
        let set = json!({
            "apiVersion": "apps/v1", "kind": "DaemonSet", "metadata": {"namespace": "system", "name": AGENTS},
            "spec": {"selector": {"matchLabels": labels}, "template": template},
        });
        pod["metadata"]["ownerReferences"][0]["uid"] = api.apply(&set).await["metadata"]["uid"].take();
        api.apply(&pod).await;
    })
}

fn has_block(name: &'static str, block: &'static str) -> impl Fn(&World) -> bool {
    move |world| world.get("Node", name)["spec"]["podCIDR"] == block
}

fn is_listed(expected: &'static [&'static str]) -> impl Fn(&World) -> bool {
    move |world| {
        let peers = &world.get(SLICE, "east-0")["nodes"];
        let is_served = |peer: &Value| peer["podCIDRs"].is_array();
        names(peers) == expected
            && peers.as_array().is_some_and(|peers| peers.iter().all(is_served))
            && world.get(SITE, "east")["status"]["nodeCount"] == expected.len()
    }
}

fn a_site_fills_up_and_grows() -> Scenario<Parts<SITES>> {
    let stranger = || joins(holding(node("stranger", "10.9.0.1"), "100.64.0.128/25"));
    let [small, large] = ["100.64.0.0/23", "100.64.0.0/22"].map(|pods| Step::apply(site("east", "10.1.0.0/16", pods)));
    let a = joins(node("a", "10.1.0.1")).until(is_listed(&["a"]));
    let b = joins(node("b", "10.1.0.2"));
    Scenario::new(Parts::<SITES>(|parts| drop(parts.sites(4).unwrap())))
        .given(stranger())
        .given(small)
        .when(a.clone())
        .when(
            b.clone()
                .until(|world| world.get("Node", "b")["metadata"]["labels"][SITE_LABEL] == "east"),
        )
        .when(large.clone().until(is_listed(&["a", "b"])))
        .same_as([stranger(), large, a, b.until(is_listed(&["a", "b"]))], |_, _| {})
}

fn plain_nodes_wait_for_a_freed_block() -> Scenario<Parts<NOTHING>> {
    let install = |parts: &mut Reconcilers| {
        let allocator = Allocator::new(&["100.64.0.0/23"], BlockSizes::default()).unwrap();
        parts.plain(Scope::new(allocator, "").unwrap(), 4).unwrap();
    };
    Scenario::new(Parts::<NOTHING>(install))
        .when(joins(node("a", "10.1.0.1")).until(has_block("a", "100.64.0.0/24")))
        .when(joins(node("b", "10.1.0.2")).until(has_block("b", "100.64.1.0/24")))
        .when(joins(node("c", "10.1.0.3")))
        .when(Step::delete("Node", "a").until(has_block("c", "100.64.0.0/24")))
}

fn a_gateway_joins_and_moves() -> Scenario<Parts<POOLS>> {
    let install = |parts: &mut Reconcilers| {
        parts.gateway_pools(2).unwrap();
        parts.reachability(2).unwrap();
    };
    let is_in = |name: &'static str| {
        move |world: &World| {
            world.get(MEMBER, "g")["spec"]["gatewayPool"] == name
                && world.get("Node", "g")["metadata"]["labels"][GATEWAY_POOL_LABEL] == name
                && world
                    .all(POOL)
                    .all(|pool| pool["metadata"]["finalizers"].is_array() == (pool["metadata"]["name"] == name))
        }
    };
    let scene = [site("east", "10.1.0.0/16", "100.64.0.0/16"), pool("a"), pool("b")].map(Step::apply);
    let assign = Step::apply(object(
        ASSIGNMENT,
        "east",
        &json!({"sites": ["east"], "gatewayPools": ["b"]}),
    ))
    .until(|world| world.get(POOL, "b")["status"]["reachableSites"] == json!(["east"]));
    let direct = scene
        .clone()
        .into_iter()
        .chain([assign.clone(), joins(gateway("g", "10.1.0.1", "b")).until(is_in("b"))]);
    (scene
        .into_iter()
        .fold(Scenario::new(Parts::<POOLS>(install)), Scenario::given))
    .given(joins(gateway("g", "10.1.0.1", "a")).until(is_in("a")))
    .when(Step::patch("Node", "g", labels(&json!({"pool": "b"}))).until(is_in("b")))
    .when(assign)
    // A pool that has had members says that it has none.
    .same_as(direct, |_, object| {
        if object["metadata"]["name"] == "a" {
            object["status"] = Value::Null;
        }
    })
}

fn a_node_that_enters_a_site_gets_kube_proxy_and_a_new_agent() -> Scenario<Parts<NOTHING>> {
    let install = |parts: &mut Reconcilers| {
        parts.kube_proxy(2).unwrap();
        parts.agents(2).unwrap();
    };
    let is_done = |world: &World| {
        world.get("Node", "n")["metadata"]["labels"][KUBE_PROXY_LABEL] == "managed"
            && world.get("Pod", "system/agent").is_null()
    };
    let runs = |pods: &'static str| {
        Step::apply(site("east", "10.1.0.0/16", pods))
            .until(move |world| world.all("DaemonSet").any(|set| set.to_string().contains(pods)))
    };
    let in_east = labels(&json!({SITE_LABEL: "east"}));
    Scenario::new(Parts::<NOTHING>(install))
        .given(joins(node("n", "10.1.0.1")))
        .given(agent_starts().until(|world| world.get("Pod", "system/agent")["status"]["phase"] == "Running"))
        .when(runs("100.64.0.0/16"))
        .when(Step::patch("Node", "n", in_east.clone()).until(is_done))
        .when(runs("100.65.0.0/16"))
        .same_as(
            [
                agent_starts(),
                runs("100.65.0.0/16"),
                joins(merged(node("n", "10.1.0.1"), &in_east)).until(is_done),
            ],
            |_, _| {},
        )
}

/// A restore must keep what came about by the order of events: the ports, and the Site of a Node that two hold.
fn a_whole_network_gains_a_node_and_loses_a_link() -> Scenario<Parts<ALL>> {
    let is_member = |name: &'static str| {
        move |world: &World| {
            world.get(MEMBER, name)["spec"]["site"] == "west"
                && world.get("Node", name)["metadata"]["labels"][GATEWAY_POOL_LABEL].is_string()
        }
    };
    let reaches = |sites: Value| move |world: &World| world.get(POOL, "a")["status"]["reachableSites"] == sites;
    let links = [
        object(ASSIGNMENT, "west", &json!({"sites": ["west"], "gatewayPools": ["b"]})),
        object("SitePeering", "both", &json!({"sites": ["east", "west"]})),
        object("GatewayPoolPeering", "both", &json!({"gatewayPools": ["a", "b"]})),
    ];
    let scene = [site("west", "10.1.1.0/24", "100.65.0.0/16"), pool("a"), pool("b")];
    let scenario = Scenario::new(Parts::<ALL>(|parts| drop(parts.all().unwrap())));
    (scene
        .into_iter()
        .chain(links)
        .map(Step::apply)
        .fold(scenario, Scenario::given))
    .given(joins(gateway("g2", "10.1.1.2", "b")).until(is_member("g2")))
    .given(joins(gateway("g1", "10.1.1.1", "a")).until(is_member("g1")))
    .given(Step::apply(site("east", "10.1.0.0/16", "100.64.0.0/16")).until(reaches(json!(["east", "west"]))))
    .when(joins(node("a", "10.1.0.1")).until(is_listed(&["a"])))
    .when(Step::delete("SitePeering", "both").until(reaches(json!(["west"]))))
}
