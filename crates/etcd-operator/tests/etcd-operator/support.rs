use std::{io, net::IpAddr, ops::Deref, sync::Arc};

use etcd_operator::{
    Options, api,
    network::{Network, Route},
};
use futures::{
    StreamExt,
    future::BoxFuture,
    stream::{self, BoxStream},
};
use k8s_openapi::api::core::v1::{ConfigMap, PersistentVolumeClaim, Pod, Service};
use kube::{
    ResourceExt,
    api::{ListParams, Patch, PatchParams},
    runtime::{WatchStreamExt, watcher},
};
use kube_utils::{CancellationToken, Clock, Key, Object, Runtime};
use prometheus::{Registry, TextEncoder};
use serde_json::{Value, json};
use testkit::{Account, Chart, Cluster, Link, Task, checks::TestClock, status, until};

use crate::{fake_etcd::FakeEtcd, fake_gcs::FakeGcs};

pub(crate) const BINARY: &str = env!("CARGO_BIN_EXE_etcd-operator");
pub(crate) const KIND: &str = "EtcdCluster";
/// That, and the kinds of its children.
pub(crate) const KINDS: &[&str] = &[
    KIND,
    "ConfigMap",
    "CronJob",
    "PersistentVolumeClaim",
    "Pod",
    "PodDisruptionBudget",
    "Secret",
    "Service",
    "ServiceAccount",
    "Role",
    "RoleBinding",
];
pub(crate) const DB: &str = "shop/db";
/// A version whose image cannot be pulled.
pub(crate) const UNPULLABLE: &str = "v3.5.99";
/// A label with which a Pod gets no node.
pub(crate) const UNSCHEDULABLE: &str = "unschedulable";

pub(crate) fn chart() -> Chart {
    Chart::new("etcd-operator", "system")
}

/// The cluster `shop/db`, with one member on an emptyDir unless `spec` says otherwise.
pub(crate) fn resource(spec: &Value) -> Value {
    let mut resource = json!({
        "apiVersion": "etcd.f110.dev/v1alpha2", "kind": KIND, "metadata": {"namespace": "shop", "name": "db"},
        "spec": {"members": 1, "version": "v3.5.33", "emptyDir": spec["volumeClaimTemplate"].is_null()},
    });
    json_patch::merge(&mut resource["spec"], spec);
    resource
}

pub(crate) fn claim_template() -> Value {
    let size = json!({"requests": {"storage": "1Gi"}});
    json!({"spec": {"accessModes": ["ReadWriteOnce"], "storageClassName": "fast", "resources": size}})
}

pub(crate) fn condition(resource: &Value, type_: &str) -> Value {
    status::condition(resource, type_).clone()
}

/// It also holds each status that it is shown to the rules for all kinds.
pub(crate) fn is_settled(resource: &Value) -> bool {
    status::check(resource).unwrap();
    let progressing = condition(resource, "Progressing");
    progressing["observedGeneration"] == resource["metadata"]["generation"]
        && progressing["status"] == "False"
        && resource["status"]["phase"] == "Running"
}

/// The objects in `shop` that have been asked for by name, as `get resource namespace/name`.
pub(crate) fn reads(link: &Link) -> Vec<String> {
    let requests = link.requests();
    let reads = requests
        .iter()
        .filter(|it| it.verb == "get" && it.key.starts_with("shop/"));
    reads.map(ToString::to_string).collect()
}

/// Stands in for the kubelet. Unlike testkit's, it starts no Pod whose ConfigMap is missing, or
/// whose claim has no class.
async fn start_pods(client: kube::Client) {
    let pending = ListParams::default().fields("status.phase=Pending");
    let changes = [
        changes::<Pod>(&client),
        changes::<ConfigMap>(&client),
        changes::<PersistentVolumeClaim>(&client),
    ];
    let mut changes = stream::select_all(changes).ready_chunks(100);
    while changes.next().await.is_some() {
        for pod in kube::Api::<Pod>::all(client.clone()).list(&pending).await.unwrap() {
            let namespace = pod.namespace().unwrap();
            let name = pod.name_any();
            let claim = kube::Api::<PersistentVolumeClaim>::namespaced(client.clone(), &namespace)
                .get(&name)
                .await;
            if claim.is_ok_and(|claim| claim.spec.unwrap().storage_class_name.is_none()) {
                continue;
            }
            let maps = kube::Api::<ConfigMap>::namespaced(client.clone(), &namespace);
            let mut status = json!({"podIP": "127.0.0.1"});
            if pod.labels().contains_key(UNSCHEDULABLE) {
                let unplaced = json!({"type": "PodScheduled", "status": "False", "message": "0/0 nodes are available"});
                status = json!({"conditions": [unplaced]});
            } else if pod
                .labels()
                .get(api::VERSION_LABEL)
                .is_some_and(|tag| tag == UNPULLABLE)
            {
                let waiting = json!({"waiting": {"reason": "ImagePullBackOff"}});
                status = json!({"containerStatuses": [{"name": "etcd", "image": UNPULLABLE, "state": waiting}]});
            } else if maps.get(&format!("{name}-bootstrap")).await.is_ok()
                && pod.spec.as_ref().unwrap().init_containers.is_none()
            {
                let etcd = json!({"name": "etcd", "ready": true, "started": true, "state": {"running": {}}});
                (status["phase"], status["containerStatuses"]) = (json!("Running"), json!([etcd]));
            }
            let patch =
                Patch::Merge(json!({"metadata": {"resourceVersion": pod.resource_version()}, "status": status}));
            // After a conflict, the next round sees the newer Pod.
            let _ = kube::Api::<Pod>::namespaced(client.clone(), &namespace)
                .patch_status(&name, &PatchParams::default(), &patch)
                .await;
        }
    }
}

fn changes<K: Object + std::fmt::Debug>(client: &kube::Client) -> BoxStream<'static, ()> {
    let objects = kube::Api::<K>::all(client.clone());
    watcher(objects, watcher::Config::default())
        .default_backoff()
        .map(drop)
        .boxed()
}

/// No Pod really listens, so nothing may be connected to.
#[derive(Debug)]
struct Nowhere;

impl Network for Nowhere {
    fn to_pod<'a>(&'a self, _: &'a Key, _: IpAddr, _: u16) -> BoxFuture<'a, io::Result<Route>> {
        Box::pin(async { Err(io::ErrorKind::NetworkUnreachable.into()) })
    }

    fn to_service<'a>(&'a self, _: &'a Service) -> BoxFuture<'a, io::Result<Option<Route>>> {
        Box::pin(async { Err(io::ErrorKind::NetworkUnreachable.into()) })
    }
}

/// A cluster with a simulated kubelet, etcd and GCS, for a controller in this process.
pub(crate) struct Shop {
    pub(crate) account: Account,
    pub(crate) etcd: FakeEtcd,
    pub(crate) gcs: FakeGcs,
    pub(crate) clock: TestClock,
    _kubelet: Task,
    cluster: Cluster,
}

pub(crate) struct Running {
    _task: Task,
    pub(crate) link: Link,
    registry: Registry,
}

impl Shop {
    pub(crate) async fn open() -> Self {
        Self::on(Cluster::start().await).await
    }

    pub(crate) async fn on(cluster: Cluster) -> Self {
        let clock = TestClock::default();
        Self {
            account: chart().grant_access(&cluster).await,
            etcd: FakeEtcd::new(cluster.client(), clock.clone()),
            gcs: FakeGcs::start().await,
            clock,
            _kubelet: Task::spawn(start_pods(cluster.client())),
            cluster,
        }
    }

    pub(crate) fn options(&self) -> Options {
        let mut options = Options::default();
        let clock = self.clock.clone();
        options.clock = Clock::from_fn(move || clock.now());
        options.network = Arc::new(Nowhere);
        options.dialer = Some(Arc::new(self.etcd.clone()));
        options.gcs_url = Some(self.gcs.url.clone());
        options
    }

    pub(crate) async fn run(&self) -> Running {
        self.run_with(self.options()).await
    }

    pub(crate) async fn run_with(&self, options: Options) -> Running {
        let link = Link::to(&self.account.client).await;
        let registry = Registry::new();
        let mut runtime = Runtime::new(link.client(), &registry).unwrap();
        etcd_operator::install(&mut runtime, options).unwrap();
        Running {
            _task: Task::spawn(async move { runtime.run(CancellationToken::new()).await.unwrap() }),
            link,
            registry,
        }
    }

    /// Creates or updates the cluster, and waits until nothing is left to do.
    pub(crate) async fn settle(&self, spec: &Value) -> Value {
        self.apply(&resource(spec)).await;
        self.wait_for(KIND, DB, is_settled).await
    }

    pub(crate) async fn add_default_class(&self) {
        let metadata =
            json!({"name": "standard", "annotations": {"storageclass.kubernetes.io/is-default-class": "true"}});
        let class = json!({"apiVersion": "storage.k8s.io/v1", "kind": "StorageClass", "metadata": metadata, "provisioner": "example.test/disk"});
        self.apply(&class).await;
    }

    /// Waits until `Degraded` has this reason, and returns its message.
    pub(crate) async fn degraded(&self, reason: &str) -> String {
        let db = self
            .wait_for(KIND, DB, |db| condition(db, "Degraded")["reason"] == reason)
            .await;
        status::check(&db).unwrap();
        condition(&db, "Degraded")["message"].as_str().unwrap().to_owned()
    }

    /// Waits until what the status says of the current spec starts like this, and returns the resource.
    pub(crate) async fn says(&self, start: &str) -> Value {
        let db = self.wait_for(KIND, DB, |db| status::state(db).starts_with(start)).await;
        status::check_at_rest(&db).unwrap();
        db
    }

    /// Moves the clock on, and causes a pass.
    pub(crate) async fn later(&self, minutes: u64) {
        self.clock.advance(std::time::Duration::from_mins(minutes));
        self.touch().await;
    }

    /// Causes a pass, as a timer would.
    pub(crate) async fn touch(&self) {
        self.patch(
            KIND,
            DB,
            json!({"metadata": {"annotations": {"touched": jiff::Timestamp::now()}}}),
        )
        .await;
    }

    /// Causes passes until two have ended, so that one has run from start to end.
    pub(crate) async fn full_pass(&self, running: &Running) {
        for _ in 0..2 {
            let before = running.passes();
            self.touch().await;
            until("a pass", async || running.passes() > before).await;
        }
    }
}

impl Running {
    /// How many passes over clusters have ended.
    pub(crate) fn passes(&self) -> u64 {
        let text = TextEncoder::new().encode_to_string(&self.registry.gather()).unwrap();
        let series = r#"sextet_reconcile_total{controller="etcd-clusters""#;
        let lines = text.lines().filter(|line| line.starts_with(series));
        lines
            .map(|line| line.rsplit(' ').next().unwrap().parse::<u64>().unwrap())
            .sum()
    }

    pub(crate) fn status_writes(&self) -> usize {
        self.link
            .writes()
            .iter()
            .filter(|write| write.contains("etcdclusters"))
            .count()
    }
}

impl Deref for Shop {
    type Target = Cluster;

    fn deref(&self) -> &Cluster {
        &self.cluster
    }
}
