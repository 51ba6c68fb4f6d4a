//! Stands in for either of fiberd's agents, and for the `tini` that starts one. It runs no fibers.
//!
//! Five times a second it fetches the issuer's keys on a new connection and checks the mounted
//! token with them. It logs each new token and each failure, and opens the Pod's readiness gate.
#![allow(clippy::expect_used, clippy::unwrap_used)]

use std::{env, fs, net::TcpListener, time::Duration};

use grant_issuer::{
    Issuer, Keys, Token,
    api::{READY_CONDITION, TOKEN_FILE},
};
use k8s_openapi::api::core::v1::Pod;
use kube::api::{Patch, PatchParams};
use serde_json::json;
use testkit::http_get;
use tokio::signal::unix::{SignalKind, signal};

#[tokio::main(flavor = "current_thread")]
async fn main() {
    if env::args().any(|arg| ["-healthz", "healthz", "readyz"].contains(&arg.as_str())) {
        return;
    }
    if env::args().next().is_some_and(|program| program.ends_with("fiberd")) {
        assert_eq!(flag("-home"), "kubernetes");
        for variable in ["POD_NAME", "POD_NAMESPACE", "POD_UID"] {
            assert!(!env::var(variable).unwrap().is_empty());
        }
    }
    let listener = TcpListener::bind(format!("0.0.0.0{}", flag("-listen"))).unwrap();
    std::thread::spawn(move || listener.incoming().for_each(drop));
    let mut terminate = signal(SignalKind::terminate()).unwrap();
    tokio::select! {
        () = watch_token() => {}
        _ = terminate.recv() => {}
    }
}

fn flag(name: &str) -> String {
    env::args().skip_while(|arg| arg != name).nth(1).unwrap()
}

async fn watch_token() {
    let mut held = None;
    loop {
        match check_token().await {
            Ok(token) if held.as_ref() != Some(&token) => {
                println!("holding a token until {}", token.expires_at().unwrap());
                if held.replace(token).is_none() {
                    open_readiness_gate().await;
                }
            }
            Ok(_) => {}
            Err(why) => println!("failed: {why}"),
        }
        tokio::time::sleep(Duration::from_millis(200)).await;
    }
}

async fn check_token() -> Result<Token, Box<dyn std::error::Error>> {
    let fetch = async |url: &str| {
        http_get(url)
            .await
            .filter(|reply| reply.code == 200)
            .ok_or(format!("no answer from {url}"))
    };
    let token = fs::read_to_string(format!("{}/{TOKEN_FILE}", flag("-grants-dir")))?;
    let discovery = fetch(&format!("{}/.well-known/openid-configuration", flag("-issuer")))
        .await?
        .json();
    let keys = Keys::from_jwks(fetch(discovery["jwks_uri"].as_str().unwrap()).await?.text.as_bytes())?;
    Ok(Issuer::new(keys, flag("-issuer")).verify(&token, &flag("-node-id"))?)
}

async fn open_readiness_gate() {
    let pods = kube::Api::<Pod>::default_namespaced(kube::Config::incluster().unwrap().try_into().unwrap());
    let patch = Patch::Strategic(json!({"status": {"conditions": [{"type": READY_CONDITION, "status": "True"}]}}));
    pods.patch_status(&env::var("FIBERD_NODE_ID").unwrap(), &PatchParams::default(), &patch)
        .await
        .expect("cannot open the gate");
}
