//! Nothing is left behind, however a test ends.

use std::{fs, path::Path, process::Command};

use serde_json::json;
use testkit::{Cluster, Process, Signal, eventually, until};

/// Not a test: the process that the next test kills.
#[tokio::test]
#[ignore = "started by `nothing_outlives_a_test_process`"]
async fn victim() {
    let cluster = Cluster::start().await;
    println!("\nkubeconfig={}", cluster.control_plane().kubeconfig().display());
    let order = std::env::var("VICTIM_ORDER").unwrap_or_default();
    tokio::time::sleep(std::time::Duration::from_secs(2)).await;
    assert_ne!(order, "panic");
    if !order.is_empty() {
        tokio::time::sleep(testkit::PATIENCE).await;
    }
}

/// The ids of the processes whose command line mentions `text`.
fn mentioning(text: &str) -> Vec<String> {
    let processes = fs::read_dir("/proc").unwrap().flatten();
    let mentions = |process: &fs::DirEntry| {
        fs::read(process.path().join("cmdline")).is_ok_and(|line| String::from_utf8_lossy(&line).contains(text))
    };
    processes
        .filter(mentions)
        .map(|process| process.file_name().into_string().unwrap())
        .collect()
}

#[tokio::test]
async fn nothing_outlives_a_test_process() {
    for (order, signal) in [
        ("panic", None),
        ("wait", Some(Signal::INT)),
        ("wait", Some(Signal::KILL)),
    ] {
        // What a script starts in the background inherits an order to ignore SIGINT.
        let mut command = Command::new("env");
        command
            .arg("--default-signal=INT")
            .arg(std::env::current_exe().unwrap());
        command
            .args(["--ignored", "--nocapture", "--exact", "cleanup::victim"])
            .env("VICTIM_ORDER", order);
        let mut victim = Process::spawn(&mut command);
        let folder = eventually("the victim's cluster", async || {
            Some(
                victim
                    .stdout()
                    .split_once("kubeconfig=")?
                    .1
                    .split_once("/kubeconfig")?
                    .0
                    .to_owned(),
            )
        })
        .await;
        assert!(
            mentioning(&folder).len() >= 2,
            "etcd and the API server should be running"
        );

        signal.into_iter().for_each(|signal| victim.signal(signal));
        assert!(!victim.wait().await.success());
        until("everything to go", async || {
            mentioning(&folder).is_empty() && !Path::new(&folder).exists()
        })
        .await;
    }
}

#[tokio::test]
async fn a_reused_cluster_is_empty() {
    for _ in 0..2 {
        let cluster = Cluster::start().await;
        assert_eq!(cluster.get("ConfigMap", "shop/stuck").await, None);
        let metadata = json!({"namespace": "shop", "name": "stuck", "finalizers": ["example.test/never"]});
        cluster
            .apply(&json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata}))
            .await;
    }
}
