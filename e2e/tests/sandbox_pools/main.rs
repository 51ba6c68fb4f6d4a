//! sandbox-pools' chart and image, with real Pods.
#![cfg(test)]

mod install;
mod switch;

use e2e::{Live, example_file};
use serde_json::{Value, json};
use testkit::{Chart, Process, documents, until};

const SYSTEM: &str = "e2e-sandbox-pools";
const IMAGE: &str = "localhost/sextet/stand-in-sandbox:1";
const NOTEBOOK: &str = "agents/notebook";
/// Counts its starts in a file, prints the count, and waits.
const SCRIPT: &str = r#"n=0; read n < /home/agent/starts; n=$((n + 1)); echo $n > /home/agent/starts; echo "start $n"; exec /bin/sleep 3600"#;

fn has(type_: &'static str) -> impl Fn(&Value) -> bool {
    move |object| {
        let mut conditions = object["status"]["conditions"].as_array().into_iter().flatten();
        conditions.any(|condition| condition["type"] == type_ && condition["status"] == "True")
    }
}

fn ready(object: &Value) -> &Value {
    let mut conditions = object["status"]["conditions"].as_array().into_iter().flatten();
    conditions
        .find(|condition| condition["type"] == "Ready")
        .unwrap_or(&Value::Null)
}

fn container(pod: &Value) -> String {
    pod["status"]["containerStatuses"][0]["containerID"]
        .as_str()
        .unwrap()
        .to_owned()
}

/// An example, with a container that exists.
fn example(file: &str) -> Vec<Value> {
    let mut objects = documents(&example_file("sandbox-pools", file));
    for spec in objects
        .iter_mut()
        .filter_map(|object| object.pointer_mut("/spec/podTemplate/spec"))
    {
        spec["terminationGracePeriodSeconds"] = 1.into();
        spec["containers"][0]["image"] = IMAGE.into();
        spec["containers"][0]["command"] = json!(["/bin/sh", "-c", SCRIPT]);
    }
    objects
}

#[tokio::test]
async fn a_claim_gets_a_running_pod_and_a_volume_stays_until_its_loss_is_accepted() {
    let live = Live::connect(&[SYSTEM, "agents"]).await;
    live.load_new_image(&[IMAGE, "", "/bin/sh=/bin/sh", "/bin/sleep=/bin/sleep"])
        .await;
    let _release = live.install(&Chart::new("sandbox-pools", SYSTEM)).await;

    for object in example("pool.yaml") {
        live.apply(&object).await;
    }
    live.wait_for("SandboxWarmPool", "agents/python", |pool| {
        pool["status"]["readyReplicas"] == 3
    })
    .await;
    let running: Vec<String> = live.pods("agents").await.iter().map(container).collect();
    live.apply(&example("claim.yaml")[0]).await;
    let claim = live.wait_for("SandboxClaim", "agents/session-1", has("Ready")).await;
    let key = format!("agents/{}", claim["status"]["sandbox"]["name"].as_str().unwrap());
    let pod = live
        .wait_for("Pod", &key, |pod| {
            pod["metadata"]["labels"]["sandbox.users.io/session"] == "1"
        })
        .await;
    assert!(running.contains(&container(&pod)));

    live.apply(&example("sandbox.yaml")[0]).await;
    until("the first start", async || {
        live.logs(NOTEBOOK).await.contains("start 1")
    })
    .await;
    live.patch("Sandbox", NOTEBOOK, json!({"spec": {"operatingMode": "Suspended"}}))
        .await;
    live.wait_for("Sandbox", NOTEBOOK, has("Suspended")).await;
    assert!(live.get("Pod", NOTEBOOK).await.is_none());
    live.patch("Sandbox", NOTEBOOK, json!({"spec": {"operatingMode": "Running"}}))
        .await;
    until("the file of the first start", async || {
        live.logs(NOTEBOOK).await.contains("start 2")
    })
    .await;

    live.delete("PersistentVolumeClaim", "agents/home-notebook").await;
    let lost = live
        .wait_for("Sandbox", NOTEBOOK, |sandbox| ready(sandbox)["reason"] == "VolumeLost")
        .await;
    assert!(live.logs(NOTEBOOK).await.contains("start 2"));
    let (_, annotation) = ready(&lost)["message"].as_str().unwrap().rsplit_once(' ').unwrap();
    let (key, value) = annotation.split_once('=').unwrap();
    live.patch("Sandbox", NOTEBOOK, json!({"metadata": {"annotations": {key: value}}}))
        .await;
    until("a start on an empty volume", async || {
        live.logs(NOTEBOOK).await.contains("start 1")
    })
    .await;
}

#[tokio::test]
async fn a_warm_pod_gets_a_secret_and_more_cpu_and_wakes_with_its_files() {
    let live = Live::connect(&[SYSTEM, "agents"]).await;
    let image = "localhost/sextet/stand-in-runtime:1";
    let runtime = concat!(env!("CARGO_BIN_EXE_stand-in-runtime"), "=/bin/runtime");
    live.load_new_image(&[image, "", runtime, "/bin/sh=/bin/sh", "/bin/cat=/bin/cat"])
        .await;
    let _release = live
        .install(&Chart::new("sandbox-pools", SYSTEM).with(&json!({"claimFiles": true})))
        .await;

    let [mut template, pool, secret, claim] = example("platform.yaml").try_into().unwrap();
    let first = &mut template["spec"]["podTemplate"]["spec"]["containers"][0];
    first["image"] = image.into();
    first["command"] = json!(["/bin/runtime"]);
    for object in [template, pool, secret] {
        live.apply(&object).await;
    }
    live.wait_for("SandboxWarmPool", "agents/workspace", has("Ready")).await;
    let running: Vec<String> = live.pods("agents").await.iter().map(container).collect();
    live.apply(&claim).await;
    let claim = live.wait_for("SandboxClaim", "agents/session-2", has("Ready")).await;
    let key = format!("agents/{}", claim["status"]["sandbox"]["name"].as_str().unwrap());
    let pod = live.get("Pod", &key).await.unwrap();
    assert!(running.contains(&container(&pod)), "it has been restarted");
    assert_eq!(pod["status"]["containerStatuses"][0]["resources"]["limits"]["cpu"], "1");

    let mut python = testkit::python();
    python.args(["-c", include_str!("sdk.py")]);
    python.env("KUBECONFIG", std::env::var_os("SEXTET_E2E_KUBECONFIG").unwrap());
    let seen: Value = Process::output(python.env_remove("KUBERNETES_SERVICE_HOST"))
        .await
        .parse()
        .unwrap();
    println!(
        "seconds from a claim until a command has read its file: {} by env, {} by reference",
        seen["by_env"], seen["by_reference"]
    );
    assert_eq!(seen["limits"], json!(["100000", (512 << 20).to_string()]));
    assert_eq!(seen["woken"], "kept\nnorth");
}
