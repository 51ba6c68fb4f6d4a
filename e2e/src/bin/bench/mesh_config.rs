use e2e::{
    load::{Installed, Load, create_all},
    print_table,
};
use futures::{StreamExt, stream};
use kube::api::PostParams;
use testkit::{Cluster, Program, free_port};

use crate::{activity::Activity, mebibytes};

const NAMESPACES: usize = 1_000;

pub(crate) async fn measure(load: &'static dyn Load) {
    println!("mesh-config: peak resident memory with {NAMESPACES} namespaces");
    let cluster = Cluster::private().await;
    let installed = Installed::on(&cluster, load).await;
    create_all(&cluster, load.objects(NAMESPACES)).await;
    let configs = Activity::watch(&cluster, &["MeshConfig"]).await;
    let port = free_port();
    let program = Program::start(
        installed
            .command()
            .arg(format!("--webhook-bind-address=127.0.0.1:{port}")),
    )
    .await;
    configs.exceeds(NAMESPACES - 1).await;
    let projecting = program.peak_memory();
    send_large_requests(port).await;
    print_table(
        ["AFTER THE START", "AFTER 256 ADMISSION REQUESTS OF 6 MIB, 64 AT ONCE"],
        &[[projecting, program.peak_memory()].map(mebibytes)],
    );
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
