//! The documented switch from the real agent-sandbox, and back.

use std::{
    collections::{BTreeMap, HashSet},
    sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed},
    time::Duration,
};

use e2e::{Live, Manual};
use serde_json::{Value, json};
use testkit::{
    Scratch, documents, eventually_within, key_of,
    switch::{assert_nothing_dangles, upstream},
};

use crate::{IMAGE, NOTEBOOK, container, example, has};

const SYSTEM: &str = "agent-sandbox-system";
const CONTROLLER: &str = "localhost/upstream/agent-sandbox:1";
/// A change of leader and a cold start, on a busy machine.
const PATIENCE: Duration = Duration::from_mins(3);

/// Upstream's release manifest, with an image of the built controller.
async fn manifests(live: &Live) -> String {
    let folder = upstream("SEXTET_AGENT_SANDBOX");
    let empty = Scratch::new();
    let files = [
        format!("{}=/controller", folder.join("agent-sandbox-controller").display()),
        format!("{}=/tmp", empty.join("").display()),
    ];
    live.load_new_image(&[CONTROLLER, "/controller", &files[0], &files[1]])
        .await;
    let mut objects = documents(
        &live
            .kubectl(&["kustomize", folder.join("source/k8s").to_str().unwrap()])
            .await,
    );
    for image in objects
        .iter_mut()
        .filter_map(|it| it.pointer_mut("/spec/template/spec/containers/0/image"))
    {
        *image = CONTROLLER.into();
    }
    json!({"apiVersion": "v1", "kind": "List", "items": objects}).to_string()
}

/// Makes a claim, and returns the key of the Sandbox that it gets.
async fn claim(live: &Live, name: &str) -> String {
    let mut claim = example("claim.yaml").remove(0);
    claim["metadata"]["name"] = name.into();
    live.apply(&claim).await;
    let claim = eventually_within(PATIENCE, &format!("claim {name} to be ready"), async || {
        live.get("SandboxClaim", &key_of(&claim)).await.filter(has("Ready"))
    })
    .await;
    let key = format!("agents/{}", claim["status"]["sandbox"]["name"].as_str().unwrap());
    let sandbox = live.get("Sandbox", &key).await.unwrap();
    assert_eq!(
        sandbox["metadata"]["ownerReferences"][0]["uid"],
        claim["metadata"]["uid"]
    );
    key
}

/// Keeps two claims in flight until told to stop.
async fn keep_claiming(live: &Live, served: &AtomicUsize, stop: &AtomicBool) {
    let mut seen = HashSet::new();
    while !stop.load(Relaxed) {
        let names = [0, 1].map(|offset| format!("load-{}", seen.len() + offset));
        let sandboxes = tokio::join!(claim(live, &names[0]), claim(live, &names[1]));
        assert!(
            seen.insert(sandboxes.0) && seen.insert(sandboxes.1),
            "a Sandbox was given twice"
        );
        for name in names {
            live.delete("SandboxClaim", &format!("agents/{name}")).await;
        }
        served.store(seen.len(), Relaxed);
        tokio::time::sleep(Duration::from_secs(2)).await;
    }
}

/// The containers that the load leaves alone, by Pod.
async fn standing(live: &Live, claimed: &[String]) -> BTreeMap<String, String> {
    let is_standing = |pod: &&Value| {
        key_of(pod) == NOTEBOOK || key_of(pod).starts_with("agents/idle-") || claimed.contains(&key_of(pod))
    };
    let pods = live.pods("agents").await;
    pods.iter()
        .filter(is_standing)
        .map(|pod| (key_of(pod), container(pod)))
        .collect()
}

#[tokio::test]
#[ignore = "needs SEXTET_AGENT_SANDBOX, a folder with agent-sandbox-controller of 2fd412d and its source"]
async fn real_agent_sandbox_is_replaced_and_comes_back_while_claims_keep_coming() {
    let live = Live::connect(&[SYSTEM, "agents"]).await;
    live.load_new_image(&[IMAGE, "", "/bin/sh=/bin/sh", "/bin/sleep=/bin/sleep"])
        .await;
    live.load_controller_image("sandbox-pools").await;
    let manual = Manual::open("switching/sandbox-pools.md").with_file("upstream.yaml", &manifests(&live).await);
    let [check, plan, replace_crds, swap] = manual.blocks("Steps");
    let [keep_volumes, swap_back, free_policies] = manual.blocks("The way back");
    manual
        .run("kubectl delete --ignore-not-found -f <(sandbox-pools crds); kubectl apply -f upstream.yaml")
        .await;

    let [template, pool] = example("pool.yaml").try_into().unwrap();
    let mut idle = pool.clone();
    (idle["metadata"]["name"], idle["spec"]["replicas"]) = ("idle".into(), 2.into());
    for object in [template, pool, idle, example("sandbox.yaml").remove(0)] {
        live.apply(&object).await;
    }
    let mut claimed = vec![claim(&live, "from-upstream").await];
    live.wait_for("Sandbox", NOTEBOOK, has("Ready")).await;
    live.wait_for("SandboxWarmPool", "agents/idle", |pool| {
        pool["status"]["readyReplicas"] == 2
    })
    .await;
    let before = standing(&live, &claimed).await;
    assert_eq!(before.len(), 4);

    manual.run(check).await;
    let (code, output) = manual.try_run(plan).await;
    assert!(
        code == 2 && output.contains("will have no backend once upstream stops"),
        "{output}"
    );
    let (served, stop) = (AtomicUsize::new(0), AtomicBool::new(false));
    let more_are_served = async || {
        let target = served.load(Relaxed) + 6;
        eventually_within(PATIENCE, "more claims", async || {
            (served.load(Relaxed) >= target).then_some(())
        })
        .await;
    };
    let switches = async {
        more_are_served().await;
        manual.run(replace_crds).await;
        manual.run(swap).await;
        more_are_served().await;
        live.wait_for("SandboxWarmPool", "agents/idle", has("Ready")).await;
        assert_nothing_dangles(&live).await;
        assert_eq!(standing(&live, &claimed).await, before);

        claimed.push(claim(&live, "from-ours").await);
        let between = standing(&live, &claimed).await;
        for commands in [keep_volumes, swap_back, free_policies] {
            manual.run(commands).await;
        }
        more_are_served().await;
        assert_nothing_dangles(&live).await;
        assert_eq!(standing(&live, &claimed).await, between);
        stop.store(true, Relaxed);
    };
    tokio::join!(keep_claiming(&live, &served, &stop), switches);

    manual.run(replace_crds).await;
    manual.run(swap).await;
    manual.plan_comes_clean(plan).await;
    assert_eq!(standing(&live, &claimed[..1]).await, before);
    println!("{} claims were served along the way", served.load(Relaxed));
    manual
        .run("kubectl delete namespace agents; helm uninstall sandbox-pools --namespace agent-sandbox-system")
        .await;
    manual.run("kubectl delete --ignore-not-found -f upstream.yaml").await;
}
