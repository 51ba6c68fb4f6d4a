//! The standard checks.

use std::time::Duration;

use kube_utils::Clock;
use sandbox_pools::{Options, name_hash};
use serde_json::{Value, json};
use testkit::{
    Account, Cluster,
    checks::{Scenario, Step, Subject, TestClock, World, Worth},
    key_of, secret_entry,
};

use crate::support::{
    CLAIM, PAST, POOL, PVC, SANDBOX, TEMPLATE, accept_loss, bound, chart_with_files, claim, condition, cpu, image,
    is_ready, mark, mounted, name, offering_files, owner, pool, reading, reason, remove_volume, resizable, run_all,
    running, sandbox, secret, template, uid, volumes, with_cpu,
};

struct SandboxPools;

impl Subject for SandboxPools {
    const KINDS: &[&str] = &[
        SANDBOX,
        TEMPLATE,
        POOL,
        CLAIM,
        "Pod",
        "Service",
        PVC,
        "NetworkPolicy",
        "Secret",
    ];
    const REPORTED: &[&str] = &[SANDBOX, POOL, CLAIM];

    async fn prepare(&self, cluster: &Cluster) -> Account {
        chart_with_files().grant_access(cluster).await
    }

    fn run(&self, client: kube::Client, clock: TestClock) -> impl Future<Output = ()> + Send + 'static {
        let mut options = Options::default();
        options.namespace = Some("lab".into());
        options.clock = Clock::from_fn(move || clock.now());
        options.claims.candidate_grace = Duration::from_mins(1);
        options.claims.files = true;
        run_all(client, options)
    }

    /// Members have random names, and their hashes and addresses follow from those.
    fn normalize(&self, kind: &str, object: &mut Value) {
        let names = [&object["metadata"]["name"], &object["status"]["sandbox"]["name"]].map(Value::clone);
        if let Some(member) = names
            .iter()
            .filter_map(Value::as_str)
            .find(|name| name.starts_with("warm-"))
        {
            *object = object
                .to_string()
                .replace(member, "member")
                .replace(&name_hash(member), "hash")
                .parse()
                .unwrap();
        }
        // So have the Secrets of their files.
        let text = object.to_string();
        if let Some(start) = text.find("\"claim-files-") {
            let secret = text[start..].split('"').nth(1).unwrap();
            *object = text.replace(secret, "files").parse().unwrap();
        }
        for path in [
            "/metadata/annotations/sextet~1files-version",
            "/status/podIP",
            "/status/podIPs",
            "/status/sandbox/podIPs",
        ] {
            object
                .pointer_mut(path)
                .into_iter()
                .for_each(|address| *address = "set".into());
        }
        // It holds the uid of a PVC that is gone.
        let accepted = object.pointer_mut("/metadata/annotations/agents.x-k8s.io~1accept-volume-loss");
        accepted.into_iter().for_each(|uids| *uids = "set".into());
        // Nothing collects garbage here, so a deleted Sandbox leaves a Pod with a uid that is unknown.
        if kind == "Pod" {
            object.pointer_mut("/metadata/ownerReferences/0/uid").map(Value::take);
            object["metadata"]["labels"]["agents.x-k8s.io/sandbox-uid"].take();
        }
    }

    fn normalize_restored(&self, kind: &str, object: &mut Value) {
        let mut blank = |name: &str| object["metadata"]["annotations"][format!("agents.x-k8s.io/{name}")].take();
        // Traces of an earlier Pod may go.
        blank("pod-name");
        blank("propagated-annotations");
        // These have former uids too, and the invariant holds the record to the PVCs.
        let volumes = blank("volume-uids");
        blank("binding");
        if let Some(record) = volumes.as_str() {
            let id = record.parse::<Value>().unwrap()["volumes"]["data-box"].take();
            let conditions = &mut object["status"]["conditions"];
            *conditions = conditions
                .to_string()
                .replace(id.as_str().unwrap(), "id")
                .parse()
                .unwrap();
        }
        if kind == SANDBOX && !is_ready(object) {
            object["status"]["selector"].take();
        }
    }

    fn worth(&self, kind: &str, object: &Value, _: &World) -> Worth {
        match kind {
            PVC => Worth::Data,
            SANDBOX if owner(object)["kind"] != POOL => Worth::Data,
            _ => Worth::Replaceable,
        }
    }

    fn invariant(&self, world: &World) -> Result<(), String> {
        for claim in world.all(CLAIM) {
            let is_own = |sandbox: &&Value| owner(sandbox)["uid"] == claim["metadata"]["uid"];
            if world.all(SANDBOX).filter(is_own).count() > 1 {
                return Err(format!("{} has two Sandboxes", name(claim)));
            } else if is_ready(claim) && !is_own(&world.get(SANDBOX, &bound(claim))) {
                return Err(format!("{} is Ready with a Sandbox that is not its own", name(claim)));
            }
        }
        for sandbox in world
            .all(SANDBOX)
            .filter(|sandbox| sandbox["spec"]["volumeClaimTemplates"].is_array())
        {
            let volume = world.get(PVC, &format!("lab/data-{}", name(sandbox)));
            let record = mark(sandbox, "annotations", "volume-uids").as_str().unwrap_or_default();
            if world.get("Pod", &key_of(sandbox)).is_object() && !(volume.is_object() && record.contains(uid(volume))) {
                return Err(format!("{} has a Pod, and no recorded volume", name(sandbox)));
            }
        }
        for files in world.all("Secret").filter(|secret| owner(secret)["kind"] == CLAIM) {
            let user = &owner(files)["name"];
            let readers = world.all("Pod").filter(|pod| mounted(pod) == key_of(files));
            let mut users = readers.map(|pod| &owner(world.get(SANDBOX, &key_of(pod)))["name"]);
            if users.any(|other| other.is_string() && other != user)
                || secret_entry(files, "token").is_some_and(|token| token != *user)
            {
                return Err(format!("the files of {user} are not theirs alone"));
            }
        }
        let is_kept = |policy: &Value| policy["metadata"]["ownerReferences"].to_string().contains(uid(policy));
        if world
            .all("Pod")
            .any(|pod| mark(pod, "labels", "sandbox-template-ref-hash").is_string())
            && !world.all("NetworkPolicy").any(is_kept)
        {
            return Err("a Pod has no policy that would outlast its template".into());
        }
        let is_confined = |sandbox: &Value| owner(sandbox).is_null() || world.all("NetworkPolicy").count() == 1;
        world
            .all(SANDBOX)
            .all(is_confined)
            .then_some(())
            .ok_or_else(|| "a Sandbox came before its policy".into())
    }
}

fn is_full(world: &World, replicas: usize) -> bool {
    let members: Vec<&Value> = world
        .all(SANDBOX)
        .filter(|sandbox| owner(sandbox)["kind"] == POOL)
        .collect();
    members.len() == replicas
        && members.into_iter().all(is_ready)
        && world.get(POOL, "lab/warm")["status"]["readyReplicas"] == replicas
}

fn stocked(replicas: usize) -> Scenario<SandboxPools> {
    stocked_with(replicas, json!({}), json!({}))
}

fn stocked_with(replicas: usize, of_template: Value, of_pool: Value) -> Scenario<SandboxPools> {
    Scenario::new(SandboxPools)
        .given(Step::apply(template(of_template)))
        .given(Step::apply(pool(replicas, of_pool)).until(move |world| is_full(world, replicas)))
}

fn claimed(spec: Value, replicas: usize) -> Step {
    Step::apply(claim("mine", spec))
        .until(move |world| is_ready(world.get(CLAIM, "lab/mine")) && is_full(world, replicas))
}

fn stateful() -> Step {
    Step::apply(sandbox(
        "box",
        json!({"service": true, "volumeClaimTemplates": volumes()}),
    ))
    .until(|world| is_ready(world.get(SANDBOX, "lab/box")))
}

fn a_warm_claim() -> Scenario<SandboxPools> {
    stocked(1)
        .when(claimed(
            json!({"additionalPodMetadata": {"labels": {"sandbox.users.io/user": "u1"}}}),
            1,
        ))
        // A member that has had a user is not handed out again.
        .outlasting_a_rewind()
}

fn a_cold_claim() -> Scenario<SandboxPools> {
    stocked(0).when(claimed(json!({}), 0))
}

fn a_template_comes_after_its_claim() -> Scenario<SandboxPools> {
    Scenario::new(SandboxPools)
        .given(Step::apply(pool(0, json!({}))))
        .given(
            Step::apply(claim("mine", json!({})))
                .until(|world| reason(world.get(CLAIM, "lab/mine")) == "TemplateNotFound"),
        )
        .when(Step::apply(template(json!({}))).until(|world| is_ready(world.get(CLAIM, "lab/mine"))))
}

fn a_pool_fills_and_shrinks() -> Scenario<SandboxPools> {
    stocked(0)
        .when(Step::apply(pool(2, json!({}))).until(|world| is_full(world, 2)))
        .when(Step::apply(pool(1, json!({}))).until(|world| is_full(world, 1)))
}

fn suspend_and_resume() -> Scenario<SandboxPools> {
    let mode = |mode| Step::patch(SANDBOX, "lab/box", json!({"spec": {"operatingMode": mode}}));
    Scenario::new(SandboxPools)
        .given(stateful())
        .when(
            mode("Suspended").until(|world| condition(world.get(SANDBOX, "lab/box"), "Suspended")["status"] == "True"),
        )
        .when(mode("Running").until(|world| is_ready(world.get(SANDBOX, "lab/box"))))
        .same_as([stateful()], |_, _| {})
}

fn a_volume_is_made_lost_and_given_up() -> Scenario<SandboxPools> {
    let mode = |mode| Step::patch(SANDBOX, "lab/box", json!({"spec": {"operatingMode": mode}}));
    let lose = Step::new(|api, _| async move { remove_volume(&api, "lab/data-box").await });
    let accept =
        Step::new(|api, _| async move { accept_loss(&api, &api.get(SANDBOX, "lab/box").await.unwrap()).await });
    Scenario::new(SandboxPools)
        .when(stateful())
        .when(mode("Suspended").until(|world| world.get("Pod", "lab/box").is_null()))
        .when(lose)
        .when(mode("Running").until(|world| reason(world.get(SANDBOX, "lab/box")) == "VolumeLost"))
        .when(accept.until(|world| is_ready(world.get(SANDBOX, "lab/box"))))
}

fn a_sandbox_and_a_claim_expire() -> Scenario<SandboxPools> {
    let is_over = |world: &World| {
        let sandbox = world.get(SANDBOX, "lab/box");
        let claim = world.get(CLAIM, "lab/mine");
        (reason(sandbox), reason(claim)) == ("SandboxExpired", "ClaimExpired")
            && [
                &sandbox["status"]["podIPs"],
                &claim["status"]["sandbox"],
                world.get("Pod", "lab/box"),
            ]
            .iter()
            .all(|gone| gone.is_null())
    };
    stocked(0)
        .given(stateful())
        .given(claimed(json!({}), 0))
        .when(Step::patch(SANDBOX, "lab/box", json!({"spec": {"shutdownTime": PAST}})))
        .when(
            Step::patch(
                CLAIM,
                "lab/mine",
                json!({"spec": {"lifecycle": {"shutdownTime": PAST}}}),
            )
            .until(is_over),
        )
}

fn two_claims_get_their_own_files() -> Scenario<SandboxPools> {
    let has_files = |world: &World, name: &str| {
        let claim = world.get(CLAIM, &format!("lab/{name}"));
        let pod = world.get("Pod", &bound(claim));
        let files = world.get("Secret", &mounted(pod));
        let told = &pod["metadata"]["annotations"]["sextet/files-version"];
        is_ready(claim) && files.is_object() && *told == files["metadata"]["resourceVersion"]
    };
    stocked_with(2, offering_files(), json!({}))
        .given(Step::apply(secret("ann", json!({"shared": "yes"}), "ann")))
        .when(Step::apply(claim("ann", reading("ann"))))
        .when(
            Step::apply(claim("bob", json!({"env": [{"name": "token", "value": "bob"}]})))
                .until(move |world| has_files(world, "ann") && has_files(world, "bob") && is_full(world, 2)),
        )
        .outlasting_a_rewind()
}

fn a_member_is_resized() -> Scenario<SandboxPools> {
    let is_raised = |world: &World| {
        let claim = world.get(CLAIM, "lab/mine");
        is_ready(claim) && cpu(world.get("Pod", &bound(claim))) == "1" && is_full(world, 1)
    };
    stocked_with(1, resizable(), json!({}))
        .when(Step::apply(claim("mine", with_cpu("1"))).until(is_raised))
        // A resize that is held up ends in a cold start.
        .falling_back()
        .outlasting_a_rewind()
}

fn a_pool_rolls() -> Scenario<SandboxPools> {
    let is_rolled = |world: &World| {
        is_full(world, 1)
            && is_ready(world.get(POOL, "lab/warm"))
            && world.all(SANDBOX).all(|it| image(it) == "shell:2")
    };
    stocked_with(
        1,
        json!({}),
        json!({"sextet": {"rollingUpdate": {"minReadySeconds": 0}}}),
    )
    .when(Step::apply(template(running("shell:2"))).until(is_rolled))
}

fn a_sandbox_sleeps_and_wakes() -> Scenario<SandboxPools> {
    let marked = |time: &str| {
        Step::patch(
            SANDBOX,
            "lab/box",
            json!({"metadata": {"annotations": {"sextet/last-activity": time}}}),
        )
    };
    let spec = json!({"volumeClaimTemplates": volumes(), "sextet": {"idleTimeoutSeconds": 3600}});
    let is_awake = |world: &World| is_ready(world.get(SANDBOX, "lab/box"));
    Scenario::new(SandboxPools)
        .when(Step::apply(sandbox("box", spec)).until(is_awake))
        .when(marked(PAST).until(|world| condition(world.get(SANDBOX, "lab/box"), "Suspended")["status"] == "True"))
        .when(marked("2999-01-01T00:00:00Z").until(is_awake))
}

testkit::standard_checks!(
    a_warm_claim,
    a_cold_claim,
    a_template_comes_after_its_claim,
    a_pool_fills_and_shrinks,
    suspend_and_resume,
    a_volume_is_made_lost_and_given_up,
    a_sandbox_and_a_claim_expire,
    two_claims_get_their_own_files,
    a_member_is_resized,
    a_pool_rolls,
    a_sandbox_sleeps_and_wakes
);
