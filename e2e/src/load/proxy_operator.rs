use std::collections::BTreeMap;

use fastrand::Rng;
use futures::future::LocalBoxFuture;
use serde_json::{Value, json};
use testkit::{Account, Api, Cluster, Scratch, checks::World, documents};

use super::{Action, Change, Load, condition, items, name, require};
use crate::proxy;

const BINDING: &str = "RoleBinding.proxy.f110.dev";
const TENANTS: usize = 30;

/// One Proxy, and tenants' Backends and bindings.
pub(super) struct Backends;

impl Load for Backends {
    fn name(&self) -> &'static str {
        "proxy-operator"
    }

    fn usual(&self) -> (usize, &'static str) {
        (300, "Backends")
    }

    fn kinds(&self) -> &'static [&'static str] {
        &["Backend", BINDING, "ConfigMap", "Secret"]
    }

    fn namespace(&self) -> &'static str {
        "heimdallr"
    }

    fn grant_access<'a>(&'a self, cluster: &'a Cluster) -> LocalBoxFuture<'a, Account> {
        Box::pin(proxy::grant_access(cluster))
    }

    fn flags(&self, _scratch: &Scratch) -> Vec<String> {
        vec![
            "--disable-webhook".to_owned(),
            proxy::TRUST_EDGE.to_owned(),
            format!("--github-api-url={}", proxy::NO_GITHUB),
        ]
    }

    fn set_up<'a>(&self, api: &'a Api) -> LocalBoxFuture<'a, ()> {
        Box::pin(proxy::bring_up_example(api))
    }

    fn objects(&self, size: usize) -> Vec<Value> {
        // Headless, so that the range of addresses sets no limit.
        let spec = json!({"clusterIP": "None", "selector": {"app": "any"}, "ports": [{"name": "http", "port": 80}]});
        let service =
            |number| json!({"apiVersion": "v1", "kind": "Service", "metadata": metadata(number), "spec": spec});
        let role = json!({
            "apiVersion": "proxy.f110.dev/v1alpha2", "kind": "Role",
            "metadata": {
                "namespace": "edge", "name": "staff", "labels": {"proxy": "gate"},
                "annotations": {"proxy.f110.dev/allow-from-namespaces": "*"},
            },
        });
        (0..size)
            .flat_map(|number| [service(number), backend(number, 1)])
            .chain([role])
            .collect()
    }

    fn edit(&self, round: usize) -> Action {
        Action::Patch("Backend", key(round), json!({"spec": {"maxSessionDuration": "2s"}}))
    }

    fn churn(&self, rng: &mut Rng) -> Action {
        let number = rng.usize(..20);
        match rng.u8(..16) {
            0 => Action::Delete("ConfigMap", "edge/gate-proxy".to_owned()),
            1..3 => Action::Delete("Backend", key(number)),
            3..7 => Action::Delete(BINDING, key(number)),
            7..11 => Action::Apply(json!({
                "apiVersion": "proxy.f110.dev/v1alpha2", "kind": "RoleBinding", "metadata": metadata(number),
                "roleRef": {"namespace": "edge", "name": "staff"},
                "subjects": [{
                    "kind": "Backend", "permission": "all",
                    "namespace": metadata(number)["namespace"], "name": metadata(number)["name"],
                }],
            })),
            _ => Action::Apply(backend(number, rng.u8(1..60))),
        }
    }

    fn converged(&self, world: &World) -> Result<(), String> {
        let file = |name: &str| {
            let text = world.get("ConfigMap", "edge/gate-proxy")["data"][name]
                .as_str()
                .unwrap_or("[]");
            documents(text).remove(0)
        };
        let served = file("proxies.yaml");
        let roles = file("roles.yaml");
        let served = items(&served).map(|entry| (entry["name"].as_str().unwrap(), &entry["max_session_duration"]));
        let wanted = world
            .all("Backend")
            .map(|backend| (name(backend), &backend["spec"]["maxSessionDuration"]));
        require(served.collect::<BTreeMap<_, _>>() == wanted.collect(), || {
            "the Backends served differ".to_owned()
        })?;
        for backend in world.all("Backend") {
            let said = condition(backend, "Accepted");
            let is_current =
                said["status"] == "True" && said["observedGeneration"] == backend["metadata"]["generation"];
            require(is_current, || format!("{} says {said}", name(backend)))?;
        }

        let staff = items(&roles)
            .filter(|role| role["name"] == "staff")
            .flat_map(|role| items(&role["bindings"]));
        let mut allowed: Vec<&str> = staff.map(|binding| binding["backend"].as_str().unwrap()).collect();
        let is_bound = |binding: &&Value| {
            binding["roleRef"]["name"] == "staff" && !world.get("Backend", &testkit::key_of(binding)).is_null()
        };
        let mut bound: Vec<&str> = world.all(BINDING).filter(is_bound).map(name).collect();
        allowed.sort_unstable();
        bound.sort_unstable();
        require(allowed == bound, || {
            format!("staff may reach {allowed:?}, and is bound to {bound:?}")
        })
    }

    fn invariant(&self, Change { kind, first, after, .. }: &Change<'_>) -> Result<(), String> {
        let is_ours = *kind == "Secret" && after["metadata"]["namespace"] == "edge";
        require(!is_ours || first["data"] == after["data"], || {
            "a generated Secret has changed".to_owned()
        })
    }
}

fn backend(number: usize, seconds: u8) -> Value {
    let spec = json!({
        "http": [{"path": "/", "serviceSelector": {"name": format!("app-{number}"), "port": "http"}}],
        "permissions": [{"name": "all", "locations": [{"any": "/"}]}],
        "maxSessionDuration": format!("{seconds}s"),
    });
    json!({"apiVersion": "proxy.f110.dev/v1alpha2", "kind": "Backend", "metadata": metadata(number), "spec": spec})
}

fn metadata(number: usize) -> Value {
    json!({"namespace": format!("tenant-{}", number % TENANTS), "name": format!("app-{number}"), "labels": {"proxy": "gate"}})
}

fn key(number: usize) -> String {
    testkit::key_of(&json!({"metadata": metadata(number)}))
}
