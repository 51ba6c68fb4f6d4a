//! The webhook, with its certificate in files.

use bytes::Bytes;
use futures::future::join_all;
use http_body_util::{BodyExt, Full};
use hyper::client::conn::http2;
use hyper_util::rt::{TokioExecutor, TokioIo};
use rustls::version::{TLS12, TLS13};
use serde_json::{Value, json};
use testkit::{PATIENCE, Signal, Task, until};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
    time::timeout,
};

use crate::{
    authority::Authority,
    support::{KIND, Mesh, OUT_OF_RANGE, Replica, config},
    webhook::{Traffic, assert_kubectl_is_answered},
};

const JSON: &str = "application/json";

fn review(version: &str, kind: &str, spec: &str) -> String {
    let request =
        format!(r#""uid": "u", "kind": {{"kind": "{kind}"}}, "name": "default", "object": {{"spec": {spec}}}"#);
    format!(r#"{{"apiVersion": "admission.k8s.io/{version}", "kind": "AdmissionReview", "request": {{{request}}}}}"#)
}

fn head(length: usize) -> String {
    format!("POST /validate HTTP/1.1\r\nHost: a\r\nContent-Type: {JSON}\r\nContent-Length: {length}\r\n")
}

async fn answer(replica: &Replica, content_type: &str, body: String) -> Value {
    let (code, review) = replica
        .webhook
        .post(&replica.authority.pem(), "/validate?timeout=5s", content_type, body)
        .await;
    assert_eq!(code, 200);
    review
}

/// What the server has said by the time it closes the connection.
async fn last_words(mut stream: impl AsyncReadExt + Unpin) -> String {
    let mut said = Vec::new();
    let _ = timeout(PATIENCE, stream.read_to_end(&mut said))
        .await
        .expect("the connection stays open");
    String::from_utf8_lossy(&said).into_owned()
}

#[tokio::test]
async fn the_api_server_is_answered_across_a_rotation() {
    let mesh = Mesh::open().await;
    mesh.apply(&config("legacy", json!({"traceSampleRate": "7"}))).await;
    let replica = mesh.replica(&[]).await;
    let next = Authority::new("next");
    replica
        .webhook
        .register(&mesh, Some(&(replica.authority.pem() + &next.pem())))
        .await;
    assert_kubectl_is_answered(&mesh).await;

    let traffic = Traffic::start(&mesh, replica.webhook);
    replica.replace_certificate(&next.issue());
    replica.webhook.wait_until_trusted_by(&next.pem()).await;
    traffic.assert_none_failed().await;

    let mut mismatched = replica.authority.issue();
    mismatched.key = next.issue().key;
    replica.replace_certificate(&mismatched);
    until("the unusable pair to be noticed", async || {
        assert!(
            replica.webhook.connect(&next.pem()).await.is_some(),
            "the last good pair should stay"
        );
        !replica.logged("cannot reload the certificate").is_empty()
    })
    .await;

    // An object that was stored unchecked is not trapped.
    mesh.patch(KIND, "legacy/default", json!({"metadata": {"labels": {"seen": "yes"}}}))
        .await;
    assert!(
        mesh.try_apply(&config("legacy", json!({"traceSampleRate": "8"})))
            .await
            .is_err()
    );
    mesh.delete(KIND, "legacy/default").await;
}

#[tokio::test]
async fn a_standby_answers_in_the_version_that_was_asked() {
    let mesh = Mesh::open().await;
    let leader = mesh.replica(&[]).await;
    leader.program.wait_until_leading(true).await;
    let replica = mesh.replica(&[]).await;
    let invalid = r#"{"proxy": {"traceSampleRate": 2}}"#;
    let envelope = |version: &str, allowed: bool, status: Value| {
        let response = json!({"uid": "u", "allowed": allowed, "status": status});
        json!({"apiVersion": format!("admission.k8s.io/{version}"), "kind": "AdmissionReview", "response": response})
    };
    assert_eq!(
        answer(&replica, JSON, review("v1", KIND, invalid)).await,
        envelope(
            "v1",
            false,
            json!({"code": 403, "reason": "Forbidden", "message": OUT_OF_RANGE})
        )
    );
    let allowed = envelope("v1beta1", true, json!({"code": 200}));
    assert_eq!(answer(&replica, JSON, review("v1beta1", KIND, "{}")).await, allowed);
    assert_eq!(
        answer(&replica, JSON, review("v1beta1", "Gateway", invalid)).await,
        allowed
    );
    assert_eq!(replica.logged("allowing a kind")[0]["level"], "WARN");

    assert_eq!(
        replica.webhook.post(&replica.authority.pem(), "/", JSON, "{}").await.0,
        404
    );
    for series in [
        r#"requests_total{code="200",webhook="/validate"}"#,
        r#"latency_seconds_count{webhook="/validate"}"#,
    ] {
        assert_eq!(
            replica
                .program
                .metric(&format!("controller_runtime_webhook_{series}"))
                .await,
            Some(3)
        );
    }
}

#[tokio::test]
async fn it_speaks_http2_over_both_versions_of_tls() {
    let mesh = Mesh::open().await;
    let replica = mesh.replica(&[]).await;
    for version in [&TLS12, &TLS13] {
        let stream = replica
            .webhook
            .connect_with(&replica.authority.pem(), version, "h2")
            .await
            .unwrap();
        let session = stream.get_ref().1;
        assert_eq!(
            (session.protocol_version(), session.alpn_protocol()),
            (Some(version.version), Some(&b"h2"[..]))
        );
        let (mut sender, connection) = http2::handshake(TokioExecutor::new(), TokioIo::new(stream))
            .await
            .unwrap();
        let _connection = Task::spawn(connection);
        let request = http::Request::post("https://localhost/validate").header("content-type", JSON);
        let request = request.body(Full::new(Bytes::from(review("v1", KIND, "{}")))).unwrap();
        let body = sender
            .send_request(request)
            .await
            .unwrap()
            .collect()
            .await
            .unwrap()
            .to_bytes();
        assert_eq!(
            serde_json::from_slice::<Value>(&body).unwrap()["response"]["allowed"],
            true
        );
    }
}

#[tokio::test]
async fn malformed_oversized_and_deep_requests_are_refused() {
    let mesh = Mesh::open().await;
    let replica = mesh.replica(&[]).await;
    let deep = "[".repeat(500_000) + &"]".repeat(500_000);
    let bad = [
        (JSON, String::new()),
        ("text/plain", review("v1", KIND, "{}")),
        (JSON, "{".to_owned()),
        (JSON, review("v2", KIND, "{}")),
        (
            JSON,
            json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview"}).to_string(),
        ),
        (
            JSON,
            review("v1", KIND, "{}").replace(r#""u""#, &format!("{:?}", "u".repeat(1 << 20))),
        ),
        (JSON, deep.clone()),
        (JSON, review("v1", KIND, &deep[..600_000])),
    ];
    for (content_type, body) in bad {
        let response = answer(&replica, content_type, body).await["response"].take();
        assert_eq!(
            json!([response["uid"], response["allowed"], response["status"]["code"]]),
            json!(["", false, 400])
        );
        assert!(
            (1..300).contains(&response["status"]["message"].as_str().unwrap().len()),
            "{response}"
        );
    }
    let response =
        answer(&replica, JSON, review("v1", KIND, &format!(r#"{{"proxy": {deep}}}"#))).await["response"].take();
    assert!(
        response["status"]["message"]
            .as_str()
            .unwrap()
            .contains("spec.proxy: want an object"),
        "{response}"
    );

    // The refusal comes before any of the body has been sent.
    let mut stream = replica.webhook.connect(&replica.authority.pem()).await.unwrap();
    stream
        .write_all(format!("{}\r\n", head(7 << 20)).as_bytes())
        .await
        .unwrap();
    let said = last_words(stream).await;
    assert!(
        said.starts_with("HTTP/1.1 200") && said.contains(r#""code":413"#),
        "{said}"
    );
}

#[tokio::test]
async fn clients_that_stall_are_dropped_and_hold_up_no_other() {
    let mesh = Mesh::open().await;
    let replica = mesh.replica(&[]).await;
    let before_handshake = TcpStream::connect(("127.0.0.1", replica.webhook.0)).await.unwrap();
    let mut streams = Vec::new();
    for sent in [String::new(), head(100), head(100) + "\r\n{"] {
        let mut stream = replica.webhook.connect(&replica.authority.pem()).await.unwrap();
        stream.write_all(sent.as_bytes()).await.unwrap();
        streams.push(last_words(stream));
    }
    assert_eq!(
        answer(&replica, JSON, review("v1", KIND, "{}")).await["response"]["allowed"],
        true
    );
    assert_eq!(last_words(before_handshake).await, "");
    let said = join_all(streams).await;
    assert!(said[2].starts_with("HTTP/1.1 408"), "{said:?}");
}

#[tokio::test]
async fn a_request_in_flight_is_finished_at_shutdown() {
    let mesh = Mesh::open().await;
    let mut replica = mesh.replica(&[]).await;
    replica.program.wait_until_leading(true).await;
    let body = review("v1", KIND, "{}");
    let pem = replica.authority.pem();
    let mut stream = replica.webhook.connect(&pem).await.unwrap();
    stream
        .write_all(format!("{}Expect: 100-continue\r\n\r\n", head(body.len())).as_bytes())
        .await
        .unwrap();
    stream
        .read_exact(&mut [0; "HTTP/1.1 100 Continue\r\n\r\n".len()])
        .await
        .unwrap();

    replica.program.signal(Signal::TERM);
    until("the port to close", async || {
        TcpStream::connect(("127.0.0.1", replica.webhook.0)).await.is_err()
    })
    .await;
    stream.write_all(body.as_bytes()).await.unwrap();
    assert!(last_words(stream).await.contains(r#""allowed":true"#));
    assert!(replica.program.wait().await.success());
    let lease = mesh.get("Lease", "aether-system/mesh-config").await.unwrap();
    assert_eq!(lease["spec"]["holderIdentity"].as_str().unwrap_or_default(), "");
}
