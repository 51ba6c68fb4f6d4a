use fastrand::Rng;
use serde_json::{Value, json};
use testkit::{Scratch, checks::World};

use super::{Action, Change, Load, condition, example, name, require};

const POOL: &str = "agents/python";

/// A warm pool, and claims on it.
pub(super) struct Sandboxes;

impl Load for Sandboxes {
    fn name(&self) -> &'static str {
        "sandbox-pools"
    }

    fn usual(&self) -> (usize, &'static str) {
        (200, "Sandboxes")
    }

    fn kinds(&self) -> &'static [&'static str] {
        &["SandboxWarmPool", "SandboxClaim", "Sandbox", "Pod"]
    }

    fn needs_kubelet(&self) -> bool {
        true
    }

    fn flags(&self, _scratch: &Scratch) -> Vec<String> {
        vec!["--extensions".to_owned()]
    }

    fn objects(&self, size: usize) -> Vec<Value> {
        let mut objects = example("sandbox-pools", "pool.yaml");
        objects[1]["spec"]["replicas"] = size.into();
        objects
    }

    fn edit(&self, round: usize) -> Action {
        let mut claim = example("sandbox-pools", "claim.yaml").remove(0);
        claim["metadata"]["name"] = format!("session-{round}").into();
        Action::Create(claim)
    }

    fn churn(&self, rng: &mut Rng) -> Action {
        match rng.u8(..32) {
            0 => {
                let mut template = self.objects(0).remove(0);
                let image = format!("registry.example/agents/python:{}", rng.u8(..3));
                template["spec"]["podTemplate"]["spec"]["containers"][0]["image"] = image.into();
                Action::Apply(template)
            }
            1 => Action::Patch(
                "SandboxWarmPool",
                POOL.to_owned(),
                json!({"spec": {"replicas": rng.u8(..12)}}),
            ),
            2..4 => Action::DeleteAny("Pod", "agents", rng.usize(..100)),
            4..18 => Action::Delete("SandboxClaim", format!("agents/session-{}", rng.usize(..30))),
            _ => self.edit(rng.usize(..30)),
        }
    }

    fn converged(&self, world: &World) -> Result<(), String> {
        let is_ready = |object: &Value| condition(object, "Ready")["status"] == "True";
        for claim in world.all("SandboxClaim") {
            let key = format!(
                "agents/{}",
                claim["status"]["sandbox"]["name"].as_str().unwrap_or_default()
            );
            let is_own = owner(world.get("Sandbox", &key))["uid"] == claim["metadata"]["uid"];
            require(is_ready(claim) && is_own, || {
                format!("{} is {}", name(claim), claim["status"])
            })?;
        }
        for sandbox in world.all("Sandbox") {
            let pod = world.get("Pod", &testkit::key_of(sandbox));
            let is_running = is_ready(sandbox) && owner(pod)["uid"] == sandbox["metadata"]["uid"];
            require(is_running, || format!("{} is {}", name(sandbox), sandbox["status"]))?;
        }
        let pool = world.get("SandboxWarmPool", POOL);
        let wanted = &pool["spec"]["replicas"];
        let spare = world.all("Sandbox").count() - world.all("SandboxClaim").count();
        let is_full = *wanted == spare && pool["status"]["readyReplicas"].as_u64().unwrap_or_default() == spare as u64;
        require(is_full, || {
            format!(
                "{spare} Sandboxes are unclaimed for a pool of {wanted}: {}",
                pool["status"]
            )
        })
    }

    fn invariant(
        &self,
        Change {
            kind,
            before,
            after,
            all,
            ..
        }: &Change<'_>,
    ) -> Result<(), String> {
        if *kind != "Sandbox" {
            return Ok(());
        }
        let is_claimed = |sandbox: &Value| owner(sandbox)["kind"] == "SandboxClaim";
        require(!is_claimed(before) || owner(before) == owner(after), || {
            "it has gone to a second user".to_owned()
        })?;
        let siblings = all.values().filter(|other| owner(other) == owner(after));
        require(!is_claimed(after) || siblings.count() == 1, || {
            "its claim has two Sandboxes".to_owned()
        })
    }
}

fn owner(object: &Value) -> &Value {
    &object["metadata"]["ownerReferences"][0]
}
