use fastrand::Rng;
use jiff::Timestamp;
use kube_utils::pki::{Identity, Subject};
use serde_json::{Value, json};
use testkit::{Scratch, checks::World, documents, free_port};

use super::{Action, Change, Load, items, require};

const SYSTEM: &str = "mesh-0";
const MAP: &str = "aether-mesh-config";
/// In quotes, which the schema lets by.
const INVALID_RATE: &str = "1.5";

/// A base, and namespaces that each override one setting.
pub(super) struct Namespaces;

impl Load for Namespaces {
    fn name(&self) -> &'static str {
        "mesh-config"
    }

    fn usual(&self) -> (usize, &'static str) {
        (100, "namespaces")
    }

    fn kinds(&self) -> &'static [&'static str] {
        &["MeshConfig", "ConfigMap"]
    }

    fn namespace(&self) -> &'static str {
        SYSTEM
    }

    fn flags(&self, scratch: &Scratch) -> Vec<String> {
        if !scratch.join("tls.key").exists() {
            let identity = Identity::authority(&Subject::named("webhook"), Timestamp::now()).unwrap();
            scratch.write("tls.crt", identity.certificate().pem());
            scratch.write("tls.key", identity.key_pem());
        }
        vec![
            "--node-taint-guard=false".to_owned(),
            "--leader-election-id=mesh-config".to_owned(),
            format!("--webhook-bind-address=127.0.0.1:{}", free_port()),
            format!("--webhook-cert-dir={}", scratch.join("").display()),
        ]
    }

    fn objects(&self, size: usize) -> Vec<Value> {
        (1..size).map(|number| tracing(number, 0.5)).chain([base(1)]).collect()
    }

    fn edit(&self, round: usize) -> Action {
        Action::Patch(
            "MeshConfig",
            format!("mesh-{}/default", round + 1),
            json!({"spec": tracing(0, 0.25)["spec"]}),
        )
    }

    fn churn(&self, rng: &mut Rng) -> Action {
        let number = rng.usize(1..30);
        match rng.u8(..16) {
            0 => Action::Apply(base(rng.u8(1..100))),
            1..3 => Action::Apply(config(number, &json!({"traceSampleRate": INVALID_RATE}))),
            3..5 => Action::Delete("MeshConfig", format!("mesh-{number}/default")),
            5..8 => Action::Delete("ConfigMap", format!("mesh-{number}/{MAP}")),
            _ => Action::Apply(tracing(number, f64::from(rng.u8(1..100)) / 100.0)),
        }
    }

    fn converged(&self, world: &World) -> Result<(), String> {
        let inherited = &world.get("MeshConfig", &format!("{SYSTEM}/default"))["spec"]["proxy"];
        world.all("MeshConfig").try_for_each(|config| {
            let namespace = config["metadata"]["namespace"].as_str().unwrap();
            let own = &config["spec"]["proxy"];
            let said = items(&config["status"]["conditions"]).next().unwrap_or(&Value::Null);
            let found = settings(world.get("ConfigMap", &format!("{namespace}/{MAP}")));
            let is_right = if own["traceSampleRate"] == INVALID_RATE {
                said["reason"] == "InvalidConfig"
            } else {
                said["reason"] == "Projected"
                    && found["traceSampleRate"] == own["traceSampleRate"]
                    && found["accessLogSuccessSampleRate"] == inherited["accessLogSuccessSampleRate"]
            };
            let is_current = said["observedGeneration"] == config["metadata"]["generation"];
            require(is_right && is_current, || {
                format!("{namespace} wants {own}, has {found} and says {said}")
            })
        })
    }

    fn invariant(&self, change: &Change<'_>) -> Result<(), String> {
        let rate = settings(change.after)["traceSampleRate"].take();
        require(rate.is_null() || rate.as_f64().is_some_and(|rate| rate <= 1.0), || {
            "it has an invalid setting".to_owned()
        })
    }
}

fn settings(map: &Value) -> Value {
    map["data"]["mesh-config.yaml"]
        .as_str()
        .map_or(Value::Null, |file| documents(file).remove(0)["proxy"].take())
}

fn base(percent: u8) -> Value {
    config(0, &json!({"accessLogSuccessSampleRate": percent}))
}

fn tracing(number: usize, rate: f64) -> Value {
    config(number, &json!({"traceSampleRate": rate}))
}

fn config(number: usize, proxy: &Value) -> Value {
    let metadata = json!({"namespace": format!("mesh-{number}"), "name": "default"});
    json!({"apiVersion": "config.aether.io/v1", "kind": "MeshConfig", "metadata": metadata, "spec": {"proxy": proxy}})
}
