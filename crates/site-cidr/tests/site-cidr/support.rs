use std::{collections::BTreeMap, process::Command, sync::LazyLock, time::Duration};

use futures::{StreamExt, TryStreamExt};
use k8s_openapi::api::core::v1::Node;
use kube::api::{ListParams, PostParams, WatchEvent, WatchParams};
use serde_json::{Value, json};
use site_cidr::{
    IpNet,
    api::{DECLARED_IP_ANNOTATION, PUBLIC_KEY_ANNOTATION},
};
use testkit::{Account, Api, Chart, Cluster, Fault, Link, Process, Replica, Request, Signal, Task, until};

pub(crate) const BINARY: &str = env!("CARGO_BIN_EXE_site-cidr");
/// With its group, since a test may have installed the former Site too.
pub(crate) const SITE: &str = "Site.unbounded-cloud.io";
pub(crate) const SLICE: &str = "SiteNodeSlice";
pub(crate) const POOL: &str = "GatewayPool";
pub(crate) const MEMBER: &str = "GatewayPoolNode";
pub(crate) const EAST_PROXY: &str = "system/unbounded-net-kube-proxy-east";
pub(crate) const LEASE: &str = "system/unbounded-net-controller";
/// With a tag, so that no registry is asked.
pub(crate) const IMAGE: &str = "localhost/kube-proxy:v1";
pub(crate) const NO_PROXY: &str = "--managed-kube-proxy=false";
/// A time that the API server takes, and that is past the end of our calendar.
pub(crate) const NEVER: &str = "9999-12-31T23:59:59Z";
/// Where a Pod finds the address of the Service `kubernetes`.
pub(crate) const ADDRESS_VARIABLE: &str = "KUBERNETES_PORT_443_TCP_ADDR";
pub(crate) const CALM: Duration = Duration::from_millis(400);

pub(crate) fn chart() -> Chart {
    Chart::new("site-cidr", "system").with(&json!({"managedKubeProxy": {"image": IMAGE}}))
}

pub(crate) fn merged(mut base: Value, patch: &Value) -> Value {
    json_patch::merge(&mut base, patch);
    base
}

pub(crate) fn site_with(name: &str, node_cidrs: &[&str], assignments: &Value) -> Value {
    let spec = json!({"nodeCidrs": node_cidrs, "podCidrAssignments": assignments});
    json!({"apiVersion": "unbounded-cloud.io/v1alpha3", "kind": "Site", "metadata": {"name": name}, "spec": spec})
}

pub(crate) fn site(name: &str, nodes: &str, pods: &str) -> Value {
    site_with(name, &[nodes], &json!([{"cidrBlocks": [pods]}]))
}

/// An object of the group `net.unbounded-cloud.io`.
pub(crate) fn object(kind: &str, name: &str, spec: &Value) -> Value {
    json!({"apiVersion": "net.unbounded-cloud.io/v1alpha1", "kind": kind, "metadata": {"name": name}, "spec": spec})
}

/// A pool of the Nodes labelled `pool=<name>`.
pub(crate) fn pool(name: &str) -> Value {
    object(POOL, name, &json!({"nodeSelector": {"pool": name}}))
}

pub(crate) fn node(name: &str, address: &str) -> Value {
    json!({"metadata": {"name": name}, "status": {"addresses": [{"type": "InternalIP", "address": address}]}})
}

pub(crate) fn holding(node: Value, cidr: &str) -> Value {
    merged(node, &json!({"spec": {"podCIDR": cidr, "podCIDRs": [cidr]}}))
}

pub(crate) fn gateway(name: &str, address: &str, pool: &str) -> Value {
    let annotations = json!({PUBLIC_KEY_ANNOTATION: "key", DECLARED_IP_ANNOTATION: "203.0.113.10"});
    merged(
        node(name, address),
        &json!({"metadata": {"labels": {"pool": pool}, "annotations": annotations}}),
    )
}

pub(crate) fn labels(labels: &Value) -> Value {
    json!({"metadata": {"labels": labels}})
}

pub(crate) fn annotations(annotations: &Value) -> Value {
    json!({"metadata": {"annotations": annotations}})
}

/// An agent on `node` that started as a worker of `site`.
pub(crate) fn agent(name: &str, node: &str, site: &str) -> Value {
    let owner = json!({"apiVersion": "apps/v1", "kind": "DaemonSet", "name": "unbounded-net-node", "uid": "u", "controller": true});
    json!({
        "apiVersion": "v1", "kind": "Pod",
        "metadata": {
            "namespace": "system", "name": name, "ownerReferences": [owner],
            "labels": {"app.kubernetes.io/name": "unbounded-net-node", "app.kubernetes.io/component": "node"},
            "annotations": {"net.unbounded-cloud.io/effective-site": site, "net.unbounded-cloud.io/effective-gateway-pool": ""},
        },
        "spec": {"nodeName": node, "containers": [{"name": "agent", "image": "agent"}]},
    })
}

/// A status without the common fields. To agents, an empty list is as good as none.
pub(crate) fn own_fields(status: &Value) -> Value {
    let mut fields = testkit::status::own_fields(status);
    fields.as_object_mut().unwrap().retain(|_, field| *field != json!([]));
    fields
}

/// The `name` of each entry in a list.
pub(crate) fn names(list: &Value) -> Vec<&str> {
    list.as_array()
        .into_iter()
        .flatten()
        .map(|entry| entry["name"].as_str().unwrap())
        .collect()
}

/// Registers a Node, status and all, as a kubelet does.
pub(crate) async fn join(api: &Api, node: Value) {
    let node: Node = serde_json::from_value(node).unwrap();
    kube::Api::all(api.client())
        .create(&PostParams::default(), &node)
        .await
        .unwrap();
}

/// The full name of one of the series that existing dashboards know.
pub(crate) fn series(rest: &str) -> String {
    format!("unbounded_cni_controller_{rest}")
}

pub(crate) async fn wait_for_metric(replica: &Replica, series: &str, value: Option<u64>) {
    until(&format!("{series} to be {value:?}"), async || {
        replica.program.metric(series).await == value
    })
    .await;
}

pub(crate) async fn passes(replica: &Replica, controller: &str) -> u64 {
    let series = format!(r#"sextet_reconcile_duration_seconds_count{{controller="{controller}"}}"#);
    replica.program.metric(&series).await.unwrap_or_default()
}

/// Whether the API server is from before `ServiceCIDR`s.
pub(crate) static IS_OLD_SERVER: LazyLock<bool> = LazyLock::new(|| {
    let output = Command::new(testkit::tool("kube-apiserver"))
        .arg("--version")
        .output()
        .unwrap();
    let version = String::from_utf8(output.stdout).unwrap();
    version.split('.').nth(1).unwrap().parse::<u32>().unwrap() < 33
});

/// What an administrator has to state on such a server.
pub(crate) fn stated_ranges() -> Option<&'static str> {
    IS_OLD_SERVER.then_some("--service-cluster-ip-range=10.96.0.0/16")
}

pub(crate) fn command(link: &Link) -> Command {
    command_of(BINARY, link)
}

pub(crate) fn command_of(binary: &str, link: &Link) -> Command {
    let mut command = link.command(binary, "system");
    command.args([
        "--leader-election-namespace=system",
        "--leader-elect-retry-period=500ms",
    ]);
    command
        .args(["--managed-kube-proxy-image", IMAGE])
        .env_remove(ADDRESS_VARIABLE);
    command
}

pub(crate) fn writes_but_statuses(replica: &Replica) -> Vec<String> {
    let mut writes = replica.link.writes();
    writes.retain(|write| !write.contains("/status "));
    writes
}

pub(crate) async fn stop(mut replica: Replica) {
    replica.program.signal(Signal::TERM);
    assert!(replica.program.wait().await.success());
}

/// The status of a Node whose cloud provider has failed.
pub(crate) fn no_address() -> Value {
    json!({"addresses": [{"type": "Hostname", "address": "host"}]})
}

/// A cluster with the chart's CRDs and RBAC.
pub(crate) struct Net {
    pub(crate) account: Account,
    pub(crate) cluster: Cluster,
}

impl Net {
    pub(crate) async fn open() -> Self {
        Self::on(Cluster::start().await).await
    }

    /// One that no other test has used, or will.
    pub(crate) async fn private() -> Self {
        Self::on(Cluster::private().await).await
    }

    pub(crate) async fn on(cluster: Cluster) -> Self {
        Self {
            account: chart().grant_access(&cluster).await,
            cluster,
        }
    }

    /// The exit code of `plan` through `link`, and each problem as `<name>: <text>`.
    pub(crate) async fn plan_through(link: &Link, flags: &[&str]) -> (i32, Vec<String>) {
        let mut command = link.command(BINARY, "system");
        command
            .env_remove(ADDRESS_VARIABLE)
            .args(["plan", "--output=json", "--managed-kube-proxy-image", IMAGE]);
        let mut process = Process::spawn(command.args(stated_ranges()).args(flags));
        let code = process.wait().await.code().unwrap();
        let plan: Value = serde_json::from_str(&process.stdout()).unwrap_or_default();
        let problems = plan["notes"]
            .as_array()
            .into_iter()
            .flatten()
            .filter(|note| note["problem"] == true);
        (
            code,
            problems
                .map(|note| ["name", "text"].map(|field| note[field].as_str().unwrap()).join(": "))
                .collect(),
        )
    }

    pub(crate) async fn plan(&self, flags: &[&str]) -> (i32, Vec<String>) {
        Self::plan_through(&Link::to(&self.account.client).await, flags).await
    }

    /// Makes a CRD take anything, as only another than ours would, until `odd` can be applied.
    pub(crate) async fn apply_past_the_schema(&self, crd: &str, odd: &Value) {
        let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
        let mut versions = self.get("CustomResourceDefinition", crd).await.unwrap()["spec"]["versions"].take();
        versions[0]["schema"] = schema;
        self.patch("CustomResourceDefinition", crd, json!({"spec": {"versions": versions}}))
            .await;
        until("the new schema", async || self.try_apply(odd).await.is_ok()).await;
    }

    /// Starts a replica behind a link that refuses what `is_refused` names with this code.
    pub(crate) async fn replica_without(&self, flags: &[&str], code: u16, is_refused: fn(&Request) -> bool) -> Replica {
        Replica::start(&self.account, |link| {
            link.intercept(move |request| {
                if is_refused(request) {
                    Fault::Refuse(code)
                } else {
                    Fault::None
                }
            });
            let mut command = command(link);
            command.args(flags);
            command
        })
        .await
    }

    pub(crate) async fn replica(&self, flags: &[&str]) -> Replica {
        Replica::start(&self.account, |link| {
            let mut command = command(link);
            command.args(stated_ranges()).args(flags);
            command
        })
        .await
    }

    pub(crate) async fn leader(&self, flags: &[&str]) -> Replica {
        let replica = self.replica(flags).await;
        replica.program.wait_until_leading(true).await;
        replica
    }

    /// Waits until the Node has its pod CIDRs, and returns them with spaces between.
    pub(crate) async fn blocks(&self, name: &str) -> String {
        let mut node = self
            .wait_for("Node", name, |node| node["spec"]["podCIDR"].is_string())
            .await;
        serde_json::from_value::<Vec<String>>(node["spec"]["podCIDRs"].take())
            .unwrap()
            .join(" ")
    }

    pub(crate) async fn serve(&self, name: &str, address: &str) -> String {
        join(self, node(name, address)).await;
        self.blocks(name).await
    }

    pub(crate) async fn wait_for_state(&self, kind: &str, name: &str, start: &str) -> Value {
        self.wait_for(kind, name, |it| testkit::status::state(it).starts_with(start))
            .await
    }

    pub(crate) async fn wait_for_label(&self, node: &str, key: &str, value: Option<&str>) -> Value {
        self.wait_for("Node", node, |node| node["metadata"]["labels"][key].as_str() == value)
            .await
    }
}

impl std::ops::Deref for Net {
    type Target = Cluster;

    fn deref(&self) -> &Cluster {
        &self.cluster
    }
}

pub(crate) fn check_apart<'a>(nodes: impl Iterator<Item = &'a Value>) -> Result<(), String> {
    let mut held: Vec<(IpNet, &Value)> = Vec::new();
    for node in nodes {
        for block in node["spec"]["podCIDRs"].as_array().into_iter().flatten() {
            let (block, name): (IpNet, _) = (block.as_str().unwrap().parse().unwrap(), &node["metadata"]["name"]);
            if let Some((other, holder)) = held
                .iter()
                .find(|(other, _)| other.contains(&block) || block.contains(other))
            {
                return Err(format!("{name} has {block} while {holder} has {other}"));
            }
            held.push((block, name));
        }
    }
    Ok(())
}

/// Checks after every single change to a Node that no two hold overlapping blocks.
pub(crate) struct Auditor(Task<Result<(), String>>);

impl Auditor {
    const LAST: &str = "end-of-audit";

    /// There must be no Node yet.
    pub(crate) async fn start(api: &Api) -> Self {
        let nodes = kube::Api::<Node>::all(api.client());
        let version = nodes
            .list(&ListParams::default())
            .await
            .unwrap()
            .metadata
            .resource_version
            .unwrap();
        let mut events = nodes.watch(&WatchParams::default(), &version).await.unwrap().boxed();
        Self(Task::spawn(async move {
            let mut all = BTreeMap::new();
            while !all.contains_key(&Some(Self::LAST.to_owned())) {
                match events.try_next().await.unwrap().unwrap() {
                    WatchEvent::Added(node) | WatchEvent::Modified(node) => {
                        all.insert(node.metadata.name.clone(), json!(node))
                    }
                    WatchEvent::Deleted(node) => all.remove(&node.metadata.name),
                    WatchEvent::Bookmark(_) => None,
                    WatchEvent::Error(error) => panic!("{error:?}"),
                };
                check_apart(all.values())?;
            }
            Ok(())
        }))
    }

    pub(crate) async fn finish(self, api: &Api) -> Result<(), String> {
        join(api, json!({"metadata": {"name": Self::LAST}})).await;
        self.0.join().await
    }
}
