//! Stands in for Heimdallr's three programs, and for `grpc_health_probe`. It proxies nothing.
//!
//! It answers its probes only once every file that its configuration names is there, and the
//! datastore, if it has one, has accepted the mounted client certificate.
#![allow(clippy::panic, clippy::unwrap_used)]

use std::{
    env, fs,
    io::{Read, Write},
    net::{TcpListener, TcpStream},
    time::Duration,
};

use serde_json::Value;
use tokio::signal::unix::{SignalKind, signal};

#[tokio::main(flavor = "current_thread")]
async fn main() {
    let args: Vec<String> = env::args().collect();
    if let Some(port) = args[1].strip_prefix("-addr=") {
        TcpStream::connect(format!("127.0.0.1{port}")).unwrap();
        return;
    }
    let config = testkit::documents(&fs::read_to_string(&args[2]).unwrap()).remove(0);
    println!("read {} files", read_files(&config));
    if let Some(url) = config["datastore"]["etcd"]["url"].as_str() {
        while let Err(error) = ask_datastore(&url.replace("etcds:", "https:"), &config["datastore"]["etcd"]).await {
            println!("no datastore yet: {error:?}");
            tokio::time::sleep(Duration::from_secs(1)).await;
        }
        println!("the datastore accepts the certificate");
    }
    let port = config["rpc_server"]["bind"]
        .as_str()
        .or(config["dashboard"]["bind"].as_str())
        .unwrap_or(":4004");
    let listener = TcpListener::bind(format!("0.0.0.0{port}")).unwrap();
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let _ = stream
                .read(&mut [0; 4_096])
                .and_then(|_| stream.write_all(b"HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n"));
        }
    });
    signal(SignalKind::terminate()).unwrap().recv().await;
}

fn read_files(section: &Value) -> usize {
    let count = |(name, value): (&String, &Value)| match value.as_str() {
        Some(path) if name.ends_with("_file") && !path.is_empty() => {
            assert!(
                fs::read(path).is_ok_and(|contents| !contents.is_empty()),
                "{name}: {path} is missing or empty"
            );
            1
        }
        _ => read_files(value),
    };
    section.as_object().into_iter().flatten().map(count).sum()
}

async fn ask_datastore(url: &str, etcd: &Value) -> reqwest::Result<()> {
    let file = |name: &str| fs::read(etcd[name].as_str().unwrap()).unwrap();
    let client = || {
        let authority = reqwest::Certificate::from_pem(&file("ca_cert_file")).unwrap();
        reqwest::Client::builder()
            .no_proxy()
            .timeout(Duration::from_secs(5))
            .tls_certs_only([authority])
    };
    let identity = reqwest::Identity::from_pem(&[file("cert_file"), file("key_file")].concat())?;
    client()
        .identity(identity)
        .build()?
        .get(format!("{url}/health"))
        .send()
        .await?
        .error_for_status()?;
    assert!(
        client().build()?.get(format!("{url}/health")).send().await.is_err(),
        "the datastore asks for no certificate"
    );
    Ok(())
}
