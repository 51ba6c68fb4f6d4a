use std::time::{Duration, Instant};

use e2e::{controller, print_table};
use futures::{StreamExt, stream};
use k8s_openapi::api::core::v1::ConfigMap;
use kube::api::{Patch, PatchParams, PostParams};
use serde_json::{Value, json};
use testkit::{Chart, Cluster, Program, Scratch, Signal, free_port, secret_entry};

use crate::mebibytes;

/// The base's own among them.
const NAMESPACES: u64 = 1_000;
const ROUNDS: u64 = 5;
/// As many as the controller has.
const WORKERS: usize = 16;
const SYSTEM: &str = "mesh-0";

pub(crate) async fn measure() {
    println!("mesh-config: one edit of the base, inherited by {NAMESPACES} namespaces; medians of {ROUNDS} rounds");
    let cluster = Cluster::private().await;
    let chart = Chart::new("mesh-config", SYSTEM);
    let account = chart.grant_access(&cluster).await;
    let certificates = Scratch::new();
    let port = free_port();
    let secret = chart
        .render()
        .await
        .into_iter()
        .find(|object| object["kind"] == "Secret")
        .unwrap();
    for name in ["tls.crt", "tls.key"] {
        certificates.write(name, secret_entry(&secret, name).unwrap());
    }
    in_each_namespace(async |namespace| drop(cluster.apply(&config(namespace, &json!({}))).await)).await;

    let mut command = controller("mesh-config");
    command
        .env("KUBECONFIG", &account.kubeconfig)
        .env("POD_NAMESPACE", SYSTEM);
    command
        .arg("--leader-election-id=mesh-config")
        .arg(format!("--webhook-bind-address=127.0.0.1:{port}"));
    let mut program = Program::start(command.arg("--webhook-cert-dir").arg(certificates.join(""))).await;
    writes(&program, "MeshConfig", "status", NAMESPACES).await;
    let ours = median(async |round| {
        cluster
            .apply(&config(SYSTEM, &json!({"accessLogSuccessSampleRate": round})))
            .await;
        writes(&program, "ConfigMap", "apply", NAMESPACES * (round + 1)).await;
    })
    .await;
    let projecting = program.peak_memory();
    send_large_requests(port).await;
    let flooded = program.peak_memory();
    program.signal(Signal::TERM);
    program.wait().await;

    let params = PatchParams::apply("aether-controller").force();
    let bare = median(async |round| {
        let data = json!({"mesh-config.yaml": format!("proxy:\n  accessLogSuccessSampleRate: {round}\n")});
        let patch = Patch::Apply(json!({"apiVersion": "v1", "kind": "ConfigMap", "data": data}));
        in_each_namespace(async |namespace| {
            let maps = kube::Api::<ConfigMap>::namespaced(account.client.clone(), namespace);
            maps.patch("aether-mesh-config", &params, &patch).await.unwrap();
        })
        .await;
    })
    .await;
    let rows = [
        ("mesh-config", format!("{ours:.2?}")),
        ("a bare client making the same writes", format!("{bare:.2?}")),
        ("ratio", format!("{:.2}", ours.div_duration_f64(bare))),
        ("peak resident memory", mebibytes(projecting)),
        (
            "the same after 256 admission requests of 6 MiB, 64 at once",
            mebibytes(flooded),
        ),
    ];
    print_table(
        ["FIGURE", "VALUE"],
        &rows.map(|(figure, value)| [figure.to_owned(), value]),
    );
}

fn config(namespace: &str, proxy: &Value) -> Value {
    let metadata = json!({"namespace": namespace, "name": "default"});
    json!({"apiVersion": "config.aether.io/v1", "kind": "MeshConfig", "metadata": metadata, "spec": {"proxy": proxy}})
}

async fn in_each_namespace(act: impl AsyncFn(&str)) {
    let act = &act;
    let each = |number| async move { act(&format!("mesh-{number}")).await };
    stream::iter(0..NAMESPACES).for_each_concurrent(WORKERS, each).await;
}

async fn median(round: impl AsyncFn(u64)) -> Duration {
    let mut times = Vec::new();
    for number in 1..=ROUNDS {
        let started = Instant::now();
        round(number).await;
        times.push(started.elapsed());
    }
    times.sort();
    times[times.len() / 2]
}

/// Waits until the API server has accepted this many writes from the controller.
async fn writes(program: &Program, kind: &str, verb: &str, count: u64) {
    let series = format!(r#"sextet_writes_total{{kind="{kind}",result="sent",verb="{verb}"}}"#);
    let started = Instant::now();
    while program.metric(&series).await < Some(count) {
        assert!(
            started.elapsed() < Duration::from_mins(3),
            "{series} never reached {count}"
        );
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
}

async fn send_large_requests(port: u16) {
    let mut config = kube::Config::new(format!("https://127.0.0.1:{port}").parse().unwrap());
    (config.accept_invalid_certs, config.default_retry) = (true, false);
    let client = kube::Client::try_from(config).unwrap();
    let nested = "[".repeat(3 << 20) + &"]".repeat(3 << 20);
    let request = format!(r#"{{"kind": {{"kind": "MeshConfig"}}, "object": {{"spec": {{"other": {nested}}}}}}}"#);
    let review = format!(r#"{{"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": {request}}}"#);
    let send = async |_| {
        let request = kube::core::Request::new("/validate").create(&PostParams::default(), review.clone().into());
        client.request_text(request.unwrap()).await.is_ok()
    };
    let answered: Vec<bool> = stream::iter(0..256).map(send).buffer_unordered(64).collect().await;
    assert!(answered.contains(&true), "no large request was answered");
}
