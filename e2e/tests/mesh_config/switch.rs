//! The manual's steps, on a cluster that the real Aether has built.

use std::{cell::Cell, env, time::Duration};

use e2e::{Live, controller};
use futures::future::join_all;
use kube::api::PostParams;
use serde_json::{Value, json};
use testkit::{eventually_within, key_of, run, switch::assert_nothing_dangles, until};

use crate::aether::{Aether, SYSTEM};

const MESHED: &str = "e2e-meshed";
const STEADY: &str = "e2e-steady";
/// Covers the taint's grace, and a Lease that has to run out.
const SLOW: Duration = Duration::from_mins(2);

fn config(namespace: &str, proxy: &Value) -> Value {
    let metadata = json!({"namespace": namespace, "name": "default"});
    json!({"apiVersion": "config.aether.io/v1", "kind": "MeshConfig", "metadata": metadata, "spec": {"proxy": proxy}})
}

/// Waits for a file with this line, and with the base's.
async fn projected(live: &Live, namespace: &str, line: &str) -> Value {
    let file = format!("proxy:\n  {line}\n  tracingEnabled: true\n");
    eventually_within(SLOW, &file, async || {
        let map = live.get("ConfigMap", &format!("{namespace}/aether-mesh-config")).await;
        map.filter(|map| map["data"]["mesh-config.yaml"] == file)
    })
    .await
}

/// Creates a Pod, which is never scheduled, and deletes it. Says whether it was in the mesh, unless it was refused.
async fn try_pod(live: &Live) -> Option<bool> {
    let spec = json!({"schedulerName": "none", "containers": [{"name": "app", "image": "localhost/none"}]});
    let pod = json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"generateName": "app-"}, "spec": spec});
    let pods = live.collection("Pod", Some(MESHED)).await;
    let pod = match pods
        .create(&PostParams::default(), &serde_json::from_value(pod).unwrap())
        .await
    {
        Ok(pod) => json!(pod),
        Err(error) if error.to_string().contains("failed calling webhook") => {
            eprintln!("{error}");
            return None;
        }
        Err(error) => panic!("{error}"),
    };
    live.delete("Pod", &key_of(&pod)).await;
    let has_ndots = pod["spec"]["dnsConfig"]["options"] == json!([{"name": "ndots", "value": "2"}]);
    Some(has_ndots && pod["metadata"]["labels"]["aether.io/managed"] == "true")
}

/// Follows a section of the manual while Pods and MeshConfigs are being created.
async fn follow_under_load(live: &Live, aether: &Aether, heading: &str) {
    let is_done = Cell::new(false);
    let steps = async {
        aether.follow(heading).await;
        assert_nothing_dangles(live).await;
        is_done.set(true);
    };
    let create_pods = async || {
        let mut outcomes = Vec::new();
        while !is_done.get() {
            outcomes.push(try_pod(live).await);
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
        outcomes
    };
    let configs = async {
        let mut count = 0;
        while !is_done.get() {
            count += 1;
            let percent = count % 100;
            live.apply(&config(MESHED, &json!({"accessLogSuccessSampleRate": percent})))
                .await;
            projected(live, MESHED, &format!("accessLogSuccessSampleRate: {percent}")).await;
            live.delete("MeshConfig", &format!("{MESHED}/default")).await;
            tokio::time::sleep(Duration::from_millis(200)).await;
        }
        count
    };
    let ((), pods, configs) = tokio::join!(steps, join_all([(); 3].map(|()| create_pods())), configs);
    let pods = pods.concat();
    let [meshed, missed, refused] =
        [Some(true), Some(false), None].map(|kind| pods.iter().filter(|it| **it == kind).count());
    eprintln!("{meshed} Pods in the mesh, {missed} outside, {refused} refused; {configs} MeshConfigs projected");
    assert_eq!((missed, try_pod(live).await), (0, Some(true)), "{heading}");
}

/// The Node's taints after its agent has been unready for long enough.
async fn taints_without_an_agent(live: &Live) -> Value {
    let node = key_of(&live.list("Node").await[0]);
    let before = live.get("Node", &node).await.unwrap()["spec"]["taints"].clone();
    let metadata = json!({"namespace": SYSTEM, "name": "agent", "labels": {"app.kubernetes.io/name": "aether-agent"}});
    let container = json!({"name": "agent", "image": "localhost/none", "imagePullPolicy": "Never"});
    let spec = json!({"nodeName": node, "containers": [container], "terminationGracePeriodSeconds": 0});
    live.apply(&json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}))
        .await;
    let taints = eventually_within(SLOW, "the taint", async || {
        Some(live.get("Node", &node).await?["spec"]["taints"].take()).filter(|taints| *taints != before)
    })
    .await;
    live.delete("Pod", &format!("{SYSTEM}/agent")).await;
    live.wait_gone("Pod", &format!("{SYSTEM}/agent")).await;
    live.patch("Node", &node, json!({"spec": {"taints": before}})).await;
    taints
}

async fn plan() -> (i32, String) {
    let mut plan = controller("mesh-config");
    plan.env("KUBECONFIG", env::var_os("SEXTET_E2E_KUBECONFIG").unwrap());
    run(plan.args(["plan", "--fallback-namespace", SYSTEM])).await
}

/// The images of the controllers that are running, by their folder.
async fn assert_running(live: &Live, wanted: &[&str]) {
    until(&format!("only {wanted:?} to run"), async || {
        let pods = live.pods(SYSTEM).await;
        let images = pods
            .iter()
            .map(|pod| pod["spec"]["containers"][0]["image"].as_str().unwrap());
        let mut found: Vec<_> = images.filter_map(|image| image.split('/').nth(1)).collect();
        found.dedup();
        found == wanted
    })
    .await;
}

/// Ours is all that runs, and does all of upstream's work.
async fn assert_replaced(live: &Live, taints: &Value) {
    assert_running(live, &["sextet"]).await;
    assert_eq!(&taints_without_an_agent(live).await, taints);
    let metadata = json!({"namespace": MESHED, "name": "edge"});
    let edge = json!({"apiVersion": "config.aether.io/v1", "kind": "EdgeConfig", "metadata": metadata, "spec": {"idleTimeout": "5m"}});
    let refusal = live.try_apply(&edge).await.unwrap_err().to_string();
    assert!(refusal.contains("spec.idleTimeout: want seconds"), "{refusal}");
    let (code, output) = plan().await;
    assert_eq!(code, 0, "{output}");
}

#[tokio::test]
#[ignore = "needs SEXTET_AETHER"]
async fn real_aether_is_replaced_in_each_way_and_comes_back() {
    let live = Live::connect(&[SYSTEM, MESHED, STEADY]).await;
    let aether = Aether::install(&live, &json!({"meshConfig": {"proxy": {"tracingEnabled": true}}})).await;
    live.patch(
        "Namespace",
        MESHED,
        json!({"metadata": {"labels": {"aether.io/managed": "true"}}}),
    )
    .await;
    live.apply(&config(STEADY, &json!({"traceSampleRate": 0.000_025})))
        .await;
    let steady = projected(&live, STEADY, "traceSampleRate: 2.5e-05").await;
    let taints = taints_without_an_agent(&live).await;
    assert_eq!(try_pod(&live).await, Some(true));

    aether.follow("Prepare").await;
    let (code, output) = plan().await;
    assert!(code == 2 && !output.contains("mesh-config.yaml"), "{output}");

    follow_under_load(&live, &aether, "Swap the image").await;
    assert_replaced(&live, &taints).await;
    follow_under_load(&live, &aether, "Swap the image back").await;
    assert_running(&live, &["aether"]).await;

    follow_under_load(&live, &aether, "Run beside it").await;
    assert_running(&live, &["aether", "sextet"]).await;
    follow_under_load(&live, &aether, "Replace it with our chart").await;
    assert_replaced(&live, &taints).await;
    follow_under_load(&live, &aether, "Remove our chart").await;
    assert_running(&live, &["aether"]).await;

    assert_eq!(projected(&live, STEADY, "traceSampleRate: 2.5e-05").await, steady);
    live.apply(&config(STEADY, &json!({"emitStatsPod": true}))).await;
    projected(&live, STEADY, "emitStatsPod: true").await;
}
