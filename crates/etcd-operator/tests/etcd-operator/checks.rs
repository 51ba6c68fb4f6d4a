//! The standard checks, with real members. Each Pod's status shows its keys, so the data is part of the state.

use std::{collections::HashSet, io, net::IpAddr, sync::Arc, time::Duration};

use etcd_operator::{
    Controller, Options, api,
    network::{Direct, Network, Route},
};
use futures::future::BoxFuture;
use k8s_openapi::api::core::v1::Service;
use kube_utils::{CancellationToken, Clock, Key};
use parking_lot::Mutex;
use serde_json::{Value, json};
use testkit::{
    Account, Api, Cluster, Task,
    checks::{Scenario, Step, Subject, TestClock, World, Worth},
    key_of, status,
};

use crate::{
    real_etcd::{put, start_kubelet},
    support::{DB, KIND, KINDS, chart, claim_template, resource},
};

/// The operator's clock starts this far back, since etcd refuses a certificate from the future.
const HEAD_START: Duration = Duration::from_mins(1);

struct EtcdOperator;

/// Loopback, where each member's name resolves at once. The first call to one skips the pause for DNS.
struct Loopback {
    clock: TestClock,
    known: Mutex<HashSet<IpAddr>>,
}

impl std::fmt::Debug for Loopback {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Loopback")
    }
}

impl Network for Loopback {
    fn to_pod<'a>(&'a self, pod: &'a Key, address: IpAddr, port: u16) -> BoxFuture<'a, io::Result<Route>> {
        assert!(address.is_loopback());
        if self.known.lock().insert(address) {
            self.clock.advance(Duration::from_secs(2));
        }
        Direct.to_pod(pod, address, port)
    }

    fn to_service<'a>(&'a self, _: &'a Service) -> BoxFuture<'a, io::Result<Option<Route>>> {
        Box::pin(async { Err(io::ErrorKind::NetworkUnreachable.into()) })
    }
}

impl Subject for EtcdOperator {
    /// Without roles and bindings, since the API server's own would be most of each state.
    const KINDS: &[&str] = KINDS.split_at(KINDS.len() - 2).0;
    const REPORTED: &[&str] = &[KIND];
    const SIMULATES_KUBELET: bool = false;

    async fn prepare(&self, cluster: &Cluster) -> Account {
        cluster.ensure_namespace("shop").await;
        chart().grant_access(cluster).await
    }

    fn run(&self, client: kube::Client, clock: TestClock) -> impl Future<Output = ()> + Send + 'static {
        let mut options = Options::default();
        options.network = Arc::new(Loopback {
            clock: clock.clone(),
            known: Mutex::default(),
        });
        options.clock = Clock::from_fn(move || clock.now() - HEAD_START);
        let controller = Controller::new(client, options);
        async move { controller.run(CancellationToken::new()).await.unwrap() }
    }

    async fn start_run(&self, api: &Api) -> Option<Task> {
        Some(start_kubelet(api.client()))
    }

    fn normalize(&self, kind: &str, object: &mut Value) {
        let annotations = |keys: &[&str]| {
            let nulls: Value = keys.iter().map(|key| (*key, Value::Null)).collect();
            json!({"metadata": {"annotations": nulls}})
        };
        let mut blanks = match kind {
            "Pod" => annotations(&[
                api::SERVER_CERT_ANNOTATION,
                api::TRUST_ANNOTATION,
                api::NUDGED_AT_ANNOTATION,
            ]),
            "ConfigMap" => annotations(&["etcdcluster.f110.dev/cluster-id"]),
            "Secret" => json!({"data": null}),
            "Service" => json!({"spec": {"clusterIP": null, "clusterIPs": null}}),
            "PersistentVolumeClaim" => json!({"spec": {"volumeName": null}}),
            _ => json!({}),
        };
        match kind {
            "Pod" => blanks["status"] = json!({"podIP": null, "podIPs": null}),
            "ConfigMap" => blanks["data"] = json!({"ETCD_INITIAL_CLUSTER_TOKEN": null}),
            _ => {}
        }
        json_patch::merge(object, &blanks);
        let members = object.pointer_mut("/status/members").and_then(Value::as_array_mut);
        for member in members.into_iter().flatten() {
            json_patch::merge(
                member,
                &json!({"id": null, "leader": null, "dbSize": null, "inUseSize": null}),
            );
        }
        if let Some(record) = object.pointer_mut("/data/record.json") {
            *record = record.as_str().unwrap().parse().unwrap();
            record["highestRevision"].take();
        }
    }

    fn normalize_restored(&self, kind: &str, object: &mut Value) {
        // It is the uid that the resource had at first.
        if let Some(identity) = object.pointer_mut("/metadata/annotations/etcdcluster.f110.dev~1identity") {
            identity.take();
        }
        if let Some(record) = object.pointer_mut("/data/record.json") {
            record["earlierUids"].take();
        }
        // A Pod that is made again for a voter needs no gate.
        if kind == "Pod" {
            json_patch::merge(
                object,
                &json!({"spec": {"readinessGates": null}, "status": {"conditions": null}}),
            );
        }
    }

    fn worth(&self, kind: &str, object: &Value, _: &World) -> Worth {
        match kind {
            "PersistentVolumeClaim" | "ConfigMap" => Worth::Data,
            "Secret" if key_of(object).ends_with("-ca") => Worth::Data,
            _ => Worth::Replaceable,
        }
    }

    fn invariant(&self, world: &World) -> Result<(), String> {
        let claim = &world.get("PersistentVolumeClaim", "shop/db-1")["metadata"];
        if claim["deletionTimestamp"].is_string() || world.get(KIND, DB)["status"]["restored"].is_object() {
            return Err("the first member's data is given up".to_owned());
        }
        Ok(())
    }
}

/// Gives the cluster this spec, and waits until each of its members has these `keys`.
fn apply(spec: &Value, keys: &'static str) -> Step {
    let mut db = resource(&json!({"version": api::DEFAULT_VERSION, "volumeClaimTemplate": claim_template()}));
    json_patch::merge(&mut db["spec"], spec);
    Step::apply(db).until(move |world| serves(world, keys))
}

/// Writes the last of `keys`, and waits until each member has them all.
fn write(keys: &'static str) -> Step {
    let key = keys.rsplit(' ').next().unwrap();
    Step::new(move |api, _| put(api.client(), key)).until(move |world| serves(world, keys))
}

fn serves(world: &World, keys: &str) -> bool {
    let db = world.get(KIND, DB);
    let message = format!("keys: {keys}");
    db.is_object()
        && status::state(db).starts_with("Ready")
        && world.all("Pod").count() == db["spec"]["members"]
        && world.all("Pod").all(|pod| pod["status"]["message"] == message.trim())
}

fn creation() -> Scenario<EtcdOperator> {
    Scenario::new(EtcdOperator).when(apply(&json!({}), "")).when(write("a"))
}

/// From 3.6 on, a second member changes the flags, and so all are restarted too.
fn a_member_joins_and_leaves() -> Scenario<EtcdOperator> {
    let members = |count: u8, keys| apply(&json!({"members": count, "version": "v3.4.16"}), keys);
    Scenario::new(EtcdOperator)
        .given(members(1, ""))
        .given(write("a"))
        .when(members(2, "a"))
        .when(members(1, "a"))
}

/// Under `Delete`, the data has an owner too, which a restore strips or leaves stale.
fn a_member_is_updated() -> Scenario<EtcdOperator> {
    let before = json!({"deletionPolicy": "Delete"});
    let after =
        json!({"deletionPolicy": "Delete", "etcd": {"autoCompactionRetention": "1h"}, "defragmentSchedule": "@daily"});
    Scenario::new(EtcdOperator)
        .given(apply(&before, ""))
        .given(write("a"))
        .when(apply(&after, "a"))
        .same_as([apply(&after, ""), write("a")], |_, _| {})
}

testkit::standard_checks!(slow: creation, a_member_joins_and_leaves, a_member_is_updated);
