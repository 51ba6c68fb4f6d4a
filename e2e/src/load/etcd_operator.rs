use fastrand::Rng;
use serde_json::Value;
use testkit::{Scratch, checks::World, key_of};

use super::{Action, Load, example, require};

/// etcd-operator's work as far as it needs no etcd: the certificates, the Services, and a first Pod,
/// which stays pending.
pub struct Clusters;

impl Load for Clusters {
    fn name(&self) -> &'static str {
        "etcd-operator"
    }

    fn usual(&self) -> (usize, &'static str) {
        (20, "clusters")
    }

    fn kinds(&self) -> &'static [&'static str] {
        &["EtcdCluster", "Secret", "Service", "ConfigMap", "Pod"]
    }

    fn flags(&self, _scratch: &Scratch) -> Vec<String> {
        Vec::new()
    }

    fn objects(&self, size: usize) -> Vec<Value> {
        let mut cluster = example("etcd-operator", "minimal.yaml").remove(0);
        // No claim would bind here, and the operator would soon say so.
        cluster["spec"]["emptyDir"] = true.into();
        let numbered = |number| {
            cluster["metadata"]["name"] = format!("db{number}").into();
            cluster.clone()
        };
        (0..size).map(numbered).collect()
    }

    fn edit(&self, round: usize) -> Action {
        Action::Delete("Service", format!("shop/db{}-client", round % self.usual().0))
    }

    fn churn(&self, rng: &mut Rng) -> Action {
        self.edit(rng.usize(..))
    }

    fn converged(&self, world: &World) -> Result<(), String> {
        world.all("EtcdCluster").map(key_of).try_for_each(|key| {
            let children = [("Pod", "1"), ("Service", "client")];
            let exists = |(kind, suffix)| !world.get(kind, &format!("{key}-{suffix}")).is_null();
            require(children.into_iter().all(exists), || {
                format!("{key} lacks its first Pod or its Service")
            })
        })
    }
}
