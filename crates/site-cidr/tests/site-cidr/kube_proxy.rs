//! Managed kube-proxy, and the search for its image.

use std::{fs, process::Command};

use kube_utils::{CancellationToken, Runtime};
use serde_json::{Value, json};
use site_cidr::{ImageError, api::KUBE_PROXY_LABEL, resolve_kube_proxy_image};
use testkit::{Fault, Link, Process, Scratch, Signal, free_port, http_get, tool, until};

use crate::support::{CALM, IMAGE, NO_PROXY, Net, SITE, chart, labels, merged, passes, site};

const SET: &str = "DaemonSet";
const EAST: &str = "system/unbounded-net-kube-proxy-east";

fn daemon_set(key: &str, image: &str) -> Value {
    let (namespace, name) = key.split_once('/').unwrap();
    let template = json!({"metadata": {"labels": {"app": "theirs"}}, "spec": {"hostNetwork": true, "containers": [{"name": "kube-proxy", "image": image}]}});
    let spec = json!({"selector": {"matchLabels": {"app": "theirs"}}, "template": template});
    json!({"apiVersion": "apps/v1", "kind": SET, "metadata": {"namespace": namespace, "name": name}, "spec": spec})
}

fn pod(set: &Value) -> &Value {
    &set["spec"]["template"]["spec"]
}

#[tokio::test]
async fn each_site_has_a_daemon_set_for_the_nodes_that_no_provider_covers() {
    let net = Net::open().await;
    let ours = labels(&json!({"app.kubernetes.io/name": "unbounded-net-kube-proxy"}));
    let strays = ["system/unbounded-net-kube-proxy-gone", "system/unprefixed"];
    for key in strays
        .into_iter()
        .chain([EAST, "default/unbounded-net-kube-proxy-elsewhere"])
    {
        net.apply(&merged(daemon_set(key, "old"), &ours)).await;
    }
    net.apply(&site("east", "10.1.0.0/16", "100.64.0.0/16")).await;
    let mut first = net.leader(&[]).await;
    let set = net
        .wait_for(SET, EAST, |set| {
            set["spec"]["selector"]["matchLabels"]["unbounded-cloud.io/site"] == "east"
        })
        .await;
    assert_eq!(
        (
            &pod(&set)["containers"][0]["image"],
            &pod(&set)["containers"][0]["command"][3]
        ),
        (&json!(IMAGE), &json!("--cluster-cidr=100.64.0.0/16"))
    );
    for key in strays {
        net.wait_gone(SET, key).await;
    }
    net.patch(
        SET,
        EAST,
        json!({"metadata": {"labels": {"theirs": "kept"}}, "spec": {"template": {"spec": {"hostPID": true}}}}),
    )
    .await;
    let mended = net.wait_for(SET, EAST, |now| pod(now) == pod(&set)).await;
    assert_eq!(mended["metadata"]["labels"]["theirs"], "kept");

    net.serve("n", "10.1.0.1").await;
    net.wait_for_label("n", KUBE_PROXY_LABEL, Some("managed")).await;
    let is_to_node = |request: &testkit::Request| request.resource == "nodes" && request.changes_state();
    assert_eq!(first.link.requests().into_iter().filter(is_to_node).count(), 1);
    net.apply(&daemon_set("kube-system/provider", "any")).await;
    net.wait_for_label("n", KUBE_PROXY_LABEL, None).await;
    net.patch(
        "Node",
        "n",
        json!({"spec": {"taints": [{"key": "edge", "effect": "NoSchedule"}]}}),
    )
    .await;
    net.wait_for_label("n", KUBE_PROXY_LABEL, Some("managed")).await;
    net.wait_for(SITE, "east", |site| site["status"]["sliceCount"] == 1)
        .await;
    first.link.settle(CALM).await;
    first.program.signal(Signal::TERM);
    first.program.wait().await;

    // As another controller would have left it, with a script of its own.
    let mut bootstrap = pod(&set)["initContainers"].clone();
    bootstrap[0]["command"][2] = "their script".into();
    net.patch(
        SET,
        EAST,
        json!({"spec": {"template": {"spec": {"initContainers": bootstrap}}}}),
    )
    .await;
    let second = net.leader(&[]).await;
    until("the image", async || passes(&second, "kube-proxy-image").await == 1).await;
    second.link.settle(CALM).await;
    assert_eq!(second.link.writes(), [""; 0]);
    net.delete("Node", "n").await;
    net.delete(SITE, "east").await;
    net.wait_gone(SET, EAST).await;
    assert!(
        net.get(SET, "default/unbounded-net-kube-proxy-elsewhere")
            .await
            .is_some()
    );
}

#[tokio::test]
async fn switched_off_or_with_a_malformed_image_it_touches_nothing() {
    let net = Net::open().await;
    net.apply(&site("east", "10.1.0.0/16", "100.64.0.0/16")).await;
    for (name, flag, attempts) in [
        ("a", NO_PROXY, 0),
        ("b", "--managed-kube-proxy-image=localhost/Bad Name", 1),
    ] {
        let mut replica = net.leader(&[flag]).await;
        net.serve(name, "10.1.0.1").await;
        replica.link.settle(CALM * 4).await;
        assert_eq!(
            (passes(&replica, "kube-proxy-image").await, net.list(SET).await),
            (attempts, vec![])
        );
        assert!(net.get("Node", name).await.unwrap()["metadata"]["labels"][KUBE_PROXY_LABEL].is_null());
        replica.program.signal(Signal::TERM);
        replica.program.wait().await;
    }
}

#[tokio::test]
async fn the_provider_gives_the_tag_and_an_error_is_never_taken_for_none() {
    let net = Net::open().await;
    net.apply(&daemon_set("kube-system/kube-proxy", "localhost/theirs:v9"))
        .await;
    let link = Link::to(&net.account.client).await;
    let stop = CancellationToken::new();
    let runtime = Runtime::dry_run(link.client()).unwrap();
    let resolve = async |configured| resolve_kube_proxy_image(runtime.client(), configured, &stop).await;
    assert_eq!(resolve("localhost/ours").await.unwrap(), "localhost/ours:v9");

    let cancel = stop.clone();
    link.intercept(|_| Fault::Refuse(500));
    assert_eq!(resolve(IMAGE).await.unwrap(), IMAGE);
    let (outcome, ()) = tokio::join!(resolve("localhost/ours"), async {
        until("the read", async || link.requests().len() == 2).await;
        link.settle(CALM).await;
        cancel.cancel();
    });
    assert!(matches!(outcome, Err(ImageError::Cancelled)), "{outcome:?}");
}

#[tokio::test]
async fn the_image_that_it_chooses_follows_the_charts_registry_and_a_named_one_does_not() {
    let net = Net::open().await;
    net.apply(&daemon_set("kube-system/kube-proxy", "localhost/theirs/proxy:v9"))
        .await;
    net.apply(&site("east", "10.1.0.0/16", "100.64.0.0/16")).await;
    for (named, expected) in [("", "localhost:5000/all/theirs/proxy:v9"), (IMAGE, IMAGE)] {
        let values = json!({
            "imageRegistry": "localhost:5000/all", "managedKubeProxy": {"image": named},
            "webhook": {"enabled": false}, "standIn": {"enabled": false},
        });
        let args = chart().with(&values).args().await;
        let replica = net.leader(&args.iter().map(String::as_str).collect::<Vec<_>>()).await;
        net.wait_for(SET, EAST, |set| pod(set)["containers"][0]["image"] == expected)
            .await;
        crate::support::stop(replica).await;
    }
}

/// Has the controller search a real registry that starts late, and returns how many pages it asked for.
async fn search(program: &str) -> usize {
    let net = Net::open().await;
    let files = Scratch::new();
    let host = format!("127.0.0.1:{}", free_port());
    let version = net.client().apiserver_version().await.unwrap().git_version;
    let release = version.split(['-', '+']).next().unwrap();
    // The registry lists a tag by its folder. The best one sorts after the 2,100 old ones.
    let old = (0..2_100).map(|number| format!("v0.{number}.0"));
    for tag in old.chain(["", "-2", "-10", "-rc.11"].map(|suffix| format!("{release}{suffix}"))) {
        fs::create_dir_all(
            files
                .join("docker/registry/v2/repositories/k8s/kube-proxy/_manifests/tags")
                .join(tag),
        )
        .unwrap();
    }
    net.apply(&site("east", "10.1.0.0/16", "100.64.0.0/16")).await;
    let replica = net
        .leader(&[&format!("--managed-kube-proxy-image={host}/k8s/kube-proxy")])
        .await;
    until("a failed search", async || {
        replica.program.stderr().contains("cannot list the tags")
    })
    .await;
    net.serve("n", "10.1.0.1").await;
    assert_eq!(net.list(SET).await, [Value::Null; 0]);

    let config =
        json!({"version": "0.1", "storage": {"filesystem": {"rootdirectory": files.join("")}}, "http": {"addr": host}});
    let mut command = Command::new(tool(program));
    let registry = Process::spawn(
        command
            .arg("serve")
            .arg(files.write("config.yml", config.to_string()))
            .env("OTEL_TRACES_EXPORTER", "none"),
    );
    until("the registry", async || {
        http_get(&format!("http://{host}/v2/")).await.is_some()
    })
    .await;
    let set = net.wait_for(SET, EAST, |_| true).await;
    assert_eq!(
        pod(&set)["containers"][0]["image"],
        format!("{host}/k8s/kube-proxy:{release}-10")
    );
    net.wait_for_label("n", KUBE_PROXY_LABEL, Some("managed")).await;
    registry.stdout().matches("/tags/list?").count()
}

/// Version 2 sends all tags at once, whatever it is asked for.
#[tokio::test]
async fn the_tag_is_found_in_a_real_registry_once_that_is_up() {
    assert!(search("docker-registry").await > 0);
}

#[tokio::test]
#[ignore = "slow: needs `hack/tools distribution`, which Go takes minutes to build"]
async fn the_tag_is_found_in_a_real_registry_that_pages() {
    assert_eq!(search("distribution").await, 3);
}
