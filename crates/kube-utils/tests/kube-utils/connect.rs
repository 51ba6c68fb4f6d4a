use std::net::Ipv4Addr;

use k8s_openapi::api::core::v1::Namespace;
use kube_utils::{
    Key, Runtime, connect, load_config,
    pki::{Identity, Subject},
};
use rcgen::{CertificateParams, DnType, Issuer, KeyPair};
use serde_json::{Value, json};
use testkit::{Cluster, ControlPlane, Scratch, documents};

#[tokio::test]
async fn a_client_certificate_is_read_again_once_it_is_refused() {
    let scratch = Scratch::new();
    let key = KeyPair::generate().unwrap();
    let mut authority = CertificateParams::default();
    authority.is_ca = rcgen::IsCa::Ca(rcgen::BasicConstraints::Unconstrained);
    let file = scratch.write("ca.crt", authority.self_signed(&key).unwrap().pem());
    let flag = format!("--client-ca-file={}", file.display());
    let flags = [ControlPlane::STANDALONE, &[&flag]].concat();
    let cluster = Cluster::on(ControlPlane::start_on(Ipv4Addr::LOCALHOST.into(), &flags).await).await;

    let issuer = Issuer::new(authority, key);
    let issue = |last_year| {
        let (mut client, key) = (CertificateParams::default(), KeyPair::generate().unwrap());
        client
            .distinguished_name
            .push(DnType::OrganizationName, "system:masters");
        client.not_after = rcgen::date_time_ymd(last_year, 1, 1);
        scratch.write(
            "client.pem",
            client.signed_by(&key, &issuer).unwrap().pem() + &key.serialize_pem(),
        )
    };
    let expired = issue(2001);
    let mut file = kubeconfig(&cluster);
    file["users"][0]["user"] = json!({"client-certificate": expired, "client-key": expired});
    let runtime = connected(&scratch, &file).await;
    issue(2999);
    assert!(
        runtime
            .client()
            .get::<Namespace>(&Key::cluster("none"))
            .await
            .unwrap()
            .is_none()
    );
}

#[tokio::test]
async fn a_server_that_is_not_trusted_says_what_the_kubeconfig_needs() {
    let (cluster, scratch) = (Cluster::start().await, Scratch::new());
    let other = Identity::authority(&Subject::named("other"), jiff::Timestamp::now()).unwrap();
    let mut file = kubeconfig(&cluster);
    let server = file["clusters"][0]["cluster"]["server"].take();
    let authority = scratch.write("ca.crt", other.certificate().pem());
    file["clusters"][0]["cluster"] = json!({"server": server, "certificate-authority": authority});
    let error = connected(&scratch, &file).await.client().version().await.unwrap_err();
    assert!(error.to_string().contains("has to be the CA that issued"), "{error}");
}

#[tokio::test]
async fn a_token_file_may_end_in_a_line_break() {
    let (cluster, scratch) = (Cluster::start().await, Scratch::new());
    let mut file = kubeconfig(&cluster);
    let token = format!("{}\r\n", file["users"][0]["user"]["token"].as_str().unwrap());
    file["users"][0]["user"] = json!({"tokenFile": scratch.write("token", token)});
    let runtime = connected(&scratch, &file).await;
    assert_eq!(runtime.client().get::<Namespace>(&Key::cluster("none")).await, Ok(None));
}

fn kubeconfig(cluster: &Cluster) -> Value {
    documents(&std::fs::read_to_string(cluster.control_plane().kubeconfig()).unwrap()).remove(0)
}

async fn connected(scratch: &Scratch, kubeconfig: &Value) -> Runtime {
    let config = load_config(Some(&scratch.write("kubeconfig", kubeconfig.to_string())))
        .await
        .unwrap();
    Runtime::dry_run(connect(config, "test/1").unwrap()).unwrap()
}
