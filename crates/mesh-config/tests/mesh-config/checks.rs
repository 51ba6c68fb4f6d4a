//! The standard checks.

use std::{sync::Arc, time::Duration};

use kube_utils::{CancellationToken, Clock};
use mesh_config::{Controller, Injector, InjectorOptions, Options, Spec};
use prometheus::Registry;
use serde_json::{Value, json};
use testkit::{
    Account, Cluster, Kubelet,
    checks::{Scenario, Step, Subject, TestClock, World, Worth},
};

use crate::{
    authority::Authority,
    injector::Source,
    support::{
        CONFIGURATION, KIND, SYSTEM, VALIDATING, condition, config, file, idle_configuration, replacing_chart,
        spire_chart,
    },
    taints::{agent, is_tainted, node},
    webhook::bundle,
};

const MAP: &str = "shop/aether-mesh-config";

/// Projection, or with a source the injector.
struct MeshConfig(Option<Arc<Source>>);

impl Subject for MeshConfig {
    const KINDS: &[&str] = &[KIND, "ConfigMap", VALIDATING];
    const REPORTED: &[&str] = &[KIND];

    async fn prepare(&self, cluster: &Cluster) -> Account {
        spire_chart().grant_access(cluster).await
    }

    fn run(&self, client: kube::Client, clock: TestClock) -> impl Future<Output = ()> + Send + 'static {
        let mut options = Options::new(SYSTEM);
        let mut targets = InjectorOptions::default();
        options.clock = Clock::from_fn(move || clock.now());
        CONFIGURATION.clone_into(&mut targets.validating);
        let injector = self.0.clone().map(|source| Injector::new(source, targets));
        async move {
            let controller = Controller::new(client.clone(), options);
            let stop = CancellationToken::new();
            match injector {
                Some(injector) => injector
                    .run(client.clone(), client, &Registry::new(), stop)
                    .await
                    .unwrap(),
                None => controller.run(stop).await.unwrap(),
            }
        }
    }

    fn invariant(&self, world: &World) -> Result<(), String> {
        let mut files = world
            .all("ConfigMap")
            .filter_map(|map| map["data"]["mesh-config.yaml"].as_str());
        files.try_for_each(|file| {
            Spec::from_yaml(file.as_bytes())
                .map(drop)
                .map_err(|error| error.to_string())
        })
    }
}

/// Whether the shop has this file, and every status has seen its spec and has this reason.
fn settled(lines: &'static [&str], reason: &'static str) -> impl Fn(&World) -> bool {
    move |world| {
        let is_current = |object: &Value| condition(object)["observedGeneration"] == object["metadata"]["generation"];
        world.get("ConfigMap", MAP)["data"]["mesh-config.yaml"] == file(lines)
            && world
                .all(KIND)
                .all(|object| is_current(object) && condition(object)["reason"] == reason)
    }
}

fn base(rate: f64) -> Step {
    // In quotes, the schema lets any rate by.
    Step::apply(config(SYSTEM, json!({"traceSampleRate": rate.to_string()})))
}

fn shop() -> Step {
    Step::apply(config("shop", json!({"emitStatsPod": true})))
}

const HALF: &[&str] = &["emitStatsPod: true", "traceSampleRate: 0.5"];
const ALL: &[&str] = &["emitStatsPod: true", "traceSampleRate: 1"];

fn creation_and_repair() -> Scenario<MeshConfig> {
    Scenario::new(MeshConfig(None))
        .when(base(0.5))
        .when(shop().until(settled(HALF, "Projected")))
        .when(Step::delete("ConfigMap", MAP).until(settled(HALF, "Projected")))
}

fn a_base_that_goes_bad_and_is_mended() -> Scenario<MeshConfig> {
    Scenario::new(MeshConfig(None))
        .given(base(0.5))
        .given(shop().until(settled(HALF, "Projected")))
        // An override that comes back before the base is projected alone, over the last good file.
        .when(base(2.0).until(settled(HALF, "InvalidConfig")).passing())
        .when(base(1.0).until(settled(ALL, "Projected")))
        .same_as([base(1.0), shop().until(settled(ALL, "Projected"))], |_, _| {})
}

fn a_base_that_is_deleted() -> Scenario<MeshConfig> {
    Scenario::new(MeshConfig(None))
        .given(base(0.5))
        .given(shop().until(settled(HALF, "Projected")))
        .when(Step::delete(KIND, "aether-system/default").until(settled(&["emitStatsPod: true"], "Projected")))
}

/// The injector has no watch, so of the checks only the crash applies.
#[tokio::test]
async fn injection() {
    let authority = Authority::new("first");
    let source = Source::pending();
    source.set(&authority);
    let pem = authority.pem();
    let create = Step::new(async |api, _| idle_configuration(&api, VALIDATING, CONFIGURATION).await);
    let scenario = Scenario::new(MeshConfig(Some(source)))
        .starting_late()
        .when(create.until(move |world| bundle(world.get(VALIDATING, CONFIGURATION)) == pem));
    assert_eq!(scenario.rehearse().await.unwrap().crash().await, Ok(2));
}

struct TaintGuard;

impl Subject for TaintGuard {
    const KINDS: &[&str] = &["Node", "Pod"];
    const REPORTED: &[&str] = &[];

    async fn prepare(&self, cluster: &Cluster) -> Account {
        replacing_chart().grant_access(cluster).await
    }

    fn run(&self, client: kube::Client, clock: TestClock) -> impl Future<Output = ()> + Send + 'static {
        let mut options = Options::new(SYSTEM);
        options.clock = Clock::from_fn(move || clock.now());
        options.taint_guard = true;
        options.taint_grace = Duration::from_millis(100);
        async move {
            Controller::new(client, options)
                .run(CancellationToken::new())
                .await
                .unwrap();
        }
    }

    fn worth(&self, _: &str, _: &Value, _: &World) -> Worth {
        Worth::LeftAlone
    }

    fn invariant(&self, world: &World) -> Result<(), String> {
        let is_spared = !is_tainted(world.get("Node", "uncovered"));
        is_spared
            .then_some(())
            .ok_or("no agent would lift that taint".to_owned())
    }
}

fn an_agent_that_does_not_start() -> Scenario<TaintGuard> {
    let is_guarded = |world: &World| {
        let status = world.get("Pod", "aether-system/worker")["status"].to_string();
        is_tainted(world.get("Node", "worker")) && status.contains("ImagePullBackOff")
    };
    Scenario::new(TaintGuard)
        .given(Step::apply(node("uncovered")))
        .given(Step::apply(node("worker")))
        .when(Step::apply(agent(SYSTEM, "worker", Kubelet::UNPULLABLE)).until(is_guarded))
        .when(Step::patch("Node", "worker", json!({"spec": {"taints": null}})).until(is_guarded))
}

testkit::standard_checks!(
    an_agent_that_does_not_start,
    creation_and_repair,
    a_base_that_goes_bad_and_is_mended,
    a_base_that_is_deleted
);
