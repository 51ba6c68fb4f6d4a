use serde_json::json;
use testkit::{Link, Process, Scratch, eventually, free_port, http_get, run};

use crate::support::{CALM, CLAIM, Lab, PAST, SANDBOX, claim, command, pool, replica, sandbox, template};

#[tokio::test]
async fn bad_flags_end_it_with_their_name() {
    let lab = Lab::open().await;
    let link = Link::to(&lab.account.client).await;
    let refused = [
        "--sandbox-concurrent-workers=0",
        "--sandbox-warm-pool-max-batch-size=0",
        "--sandbox-warm-pool-max-refill-rate=inf",
        "--sandbox-warm-pool-replenish-delay=-1s",
        "--sandbox-warm-pool-readiness-grace-period=0",
        "--kube-api-burst=0",
        "--upstream-profile=v2",
        "--default-runtime=other",
        "--namespace=a,b",
        "--blocked-cidrs=10.0.0.1/8",
        "--allowed-cidrs=::ffff:10.0.0.0/104",
        "--name-servers=10.0.0.1,10.0.0.2,10.0.0.3,10.0.0.4",
        "--name-server-pods=kube-dns",
        "--privileged-namespaces=*",
        "--metrics-secure-serving",
        "--metrics-bind-address=x",
    ];
    for flag in refused {
        let (code, output) = run(command(&link).args(["--admin-addr=127.0.0.1:0", flag])).await;
        assert!(
            code == 1 && output.contains(flag.split('=').next().unwrap()),
            "{flag}: {output}"
        );
    }
    let (code, output) = run(command(&link).args([
        "--admin-addr=127.0.0.1:0",
        "--extensions",
        "--allowed-label-domains-file=/",
    ]))
    .await;
    assert!(code == 1 && output.contains("cannot read /"), "{output}");
}

#[tokio::test]
async fn without_extensions_it_watches_only_sandboxes_in_its_namespace() {
    let lab = Lab::open().await;
    let probes = format!("127.0.0.1:{}", free_port());
    let flags = [
        "-namespace",
        "lab",
        "-enable-webhook=false",
        "-webhook-port",
        "9443",
        "-zap-log-level=debug",
        "-health-probe-bind-address",
        &probes,
    ];
    let replica = replica(&lab.account, &flags).await;
    lab.serve(&sandbox("box", json!({}))).await;
    assert_eq!(http_get(&format!("http://{probes}/readyz")).await.unwrap().code, 200);
    let watches = replica
        .link
        .requests()
        .into_iter()
        .filter(|request| request.verb == "watch" && request.resource != "leases");
    let watched: std::collections::BTreeSet<String> = watches
        .map(|request| format!("{} {}", request.key, request.resource))
        .collect();
    assert_eq!(
        Vec::from_iter(watched),
        [
            "lab persistentvolumeclaims",
            "lab pods",
            "lab sandboxes",
            "lab services"
        ]
    );
}

#[tokio::test]
async fn metrics_can_be_served_over_tls_alone() {
    const FETCH: &str = "import ssl, sys, http.client as h\n\
        c = h.HTTPSConnection('127.0.0.1', int(sys.argv[2]), context=ssl.create_default_context(cafile=sys.argv[1]))\n\
        c.request('GET', '/metrics')\nprint(c.sock.version(), c.getresponse().read().decode())";
    let lab = Lab::open().await;
    let scratch = Scratch::new();
    let port = free_port();
    let issued = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
    let certificate = scratch.write("tls.crt", issued.cert.pem());
    scratch.write("tls.key", issued.signing_key.serialize_pem());
    let address = format!("--metrics-bind-address=127.0.0.1:{port}");
    let folder = format!("--metrics-cert-dir={}", scratch.join("").display());
    let suite = "--tls-cipher-suites=TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256";
    let _replica = lab
        .replica(&[
            "--metrics-secure-serving",
            "--tls-min-version=VersionTLS13",
            suite,
            &address,
            &folder,
        ])
        .await;
    let text = Process::output(
        testkit::python()
            .args(["-c", FETCH])
            .arg(certificate)
            .arg(port.to_string()),
    )
    .await;
    assert!(
        text.starts_with("TLSv1.3") && text.contains("agent_sandbox_build_info"),
        "{text}"
    );
    assert!(http_get(&format!("http://127.0.0.1:{port}/metrics")).await.is_none());
}

#[tokio::test]
async fn plan_shows_what_is_due_and_then_nothing() {
    let lab = Lab::open().await;
    let link = Link::to(&lab.account.client).await;
    for object in [template(json!({})), pool(1, json!({})), claim("mine", json!({}))] {
        lab.apply(&object).await;
    }
    let (code, output) = run(command(&link).args(["plan", "--extensions"])).await;
    assert!(
        code == 2
            && ["lab/shell-network-policy", "lab/warm-", "lab/mine"]
                .iter()
                .all(|name| output.contains(name)),
        "{output}"
    );
    let _replica = lab.replica(&[]).await;
    lab.serve(&claim("mine", json!({}))).await;
    eventually("an empty plan", async || {
        (run(command(&link).args(["plan", "--extensions"])).await.0 == 0).then_some(())
    })
    .await;
    assert!(link.requests().iter().all(|request| !request.is_write()));
}

#[tokio::test]
async fn plan_fails_on_each_refusal_that_a_status_already_shows() {
    let lab = Lab::open().await;
    let link = Link::to(&lab.account.client).await;
    let replica = lab
        .replica(&["--disable-claim-events", "--disable-sandbox-events"])
        .await;
    lab.stock(0).await;
    lab.serve(&sandbox("taken", json!({}))).await;
    let refusals = [
        (
            claim("env", json!({"env": [{"name": "A", "value": "b"}]})),
            "EnvVarsInjectionRejected",
        ),
        (
            claim("lost", json!({"warmPoolRef": {"name": "none"}})),
            "WarmPoolNotFound",
        ),
        (claim("taken", json!({})), "ReconcilerError"),
        (
            claim("taken", json!({"lifecycle": {"shutdownTime": PAST}})),
            "ClaimExpired",
        ),
    ];
    for (claim, reason) in refusals {
        let key = testkit::key_of(&lab.reach(&claim, reason).await);
        assert!(replica.link.settle(CALM).await);
        let (code, output) = run(command(&link).args(["plan", "--extensions"])).await;
        assert!(
            code == 1 && output.contains(&format!("{CLAIM} {key}: ")),
            "{reason}: {output}"
        );
        lab.delete(CLAIM, &key).await;
    }
    assert_eq!(run(command(&link).args(["plan", "--extensions"])).await.0, 0);

    lab.apply(&json!({"apiVersion": "v1", "kind": "Service", "metadata": {"namespace": "lab", "name": "taken"}, "spec": {"clusterIP": "None"}})).await;
    lab.reach(&sandbox("taken", json!({"service": true})), "ReconcilerError")
        .await;
    let (code, output) = run(command(&link).args(["plan", "--extensions"])).await;
    assert!(
        code == 1 && output.contains(&format!("{SANDBOX} lab/taken: ")),
        "{output}"
    );
}
