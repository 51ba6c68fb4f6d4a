//! Start-up, shutdown, replicas and `plan`.

use std::{net::TcpListener, process::Command, time::Duration};

use serde_json::{Value, json};
use testkit::{Cluster, Link, Signal, Task, eventually_within, free_port, http_get, run, until};

use crate::support::{BINARY, Replica, Shop, command, entry, grant};

#[tokio::test]
async fn usage_needs_no_cluster() {
    let outcome = async |args: &[&str]| run(Command::new(BINARY).args(args)).await;
    assert_eq!(
        outcome(&["-version"]).await,
        (0, format!("grant-issuer {}\n", env!("CARGO_PKG_VERSION")))
    );
    let (code, help) = outcome(&["-help"]).await;
    assert!(
        code == 0 && help.starts_with("Issues signed capacity grants") && help.contains("--key-secret"),
        "{help}"
    );
    for mistake in [
        &["-unknown"][..],
        &["-poll", "1d"],
        &["plan", "-output=xml"],
        &["-update-policy=Never"],
    ] {
        assert_eq!(outcome(mistake).await.0, 1, "{mistake:?}");
    }
    let (code, log) = outcome(&["plan"]).await;
    assert!(
        code == 1 && log.lines().count() == 1 && log.contains("pass --kubeconfig"),
        "{log}"
    );
}

#[tokio::test]
async fn a_kubeconfig_that_does_not_parse_is_not_quoted() {
    let scratch = testkit::Scratch::new();
    for user in [
        "{token: hunter2",
        "{token: *hunter2}",
        "hunter2",
        "{token: [hunter2]}",
        "\n    token: hunter2\n   as: x",
    ] {
        let file = scratch.write("kubeconfig", format!("users:\n- name: me\n  user: {user}\n"));
        for verb in [&[][..], &["plan"]] {
            let (code, log) = run(Command::new(BINARY).args(verb).env("KUBECONFIG", &file)).await;
            assert!(
                code == 1 && log.contains("cannot parse the kubeconfig") && log.contains("at line"),
                "{log}"
            );
            assert!(!log.contains("hunter2"), "{log}");
        }
    }
}

#[tokio::test]
async fn credentials_that_do_not_work_are_not_quoted() {
    let scratch = testkit::Scratch::new();
    let plugin = |script| json!({"exec": {"apiVersion": "client.authentication.k8s.io/v1", "command": "sh", "args": ["-c", script]}});
    for (user, proxy, cause) in [
        (
            plugin(r#"echo '{"status": "hunter2"}'"#),
            None,
            "cannot parse the output",
        ),
        (plugin("echo hunter2; exit 3"), None, "exit status: 3"),
        (json!({"token": "hunter2\nmore"}), None, "control character"),
        (json!({"token": "hunter2\n"}), None, "no answer from the API server"),
        (json!({}), Some("ftp://me:hunter2@127.0.0.1:1"), "the proxy's URL"),
        (json!({}), Some("socks5://me:hunter2@127.0.0.1:1"), "SOCKS error"),
    ] {
        let config = json!({
            "current-context": "it", "contexts": [{"name": "it", "context": {"cluster": "it", "user": "it"}}],
            "clusters": [{"name": "it", "cluster": {"server": "http://127.0.0.1:1", "proxy-url": proxy}}],
            "users": [{"name": "it", "user": user}],
        });
        let file = scratch.write("kubeconfig", config.to_string());
        let (code, log) = run(Command::new(BINARY).arg("plan").env("KUBECONFIG", &file)).await;
        assert!(code == 1 && log.contains(cause) && !log.contains("hunter2"), "{log}");
    }
}

#[tokio::test]
async fn a_signal_closes_the_listener_and_releases_the_lease() {
    let shop = Shop::open().await;
    for signal in [Signal::TERM, Signal::INT] {
        let mut replica = shop.replica(&["-leader-elect"]).await;
        replica.program.wait_until_leading(true).await;
        replica.program.signal(signal);
        assert_eq!(replica.program.wait().await.code(), Some(0));
        assert!(http_get(&replica.url).await.is_none());
        assert_eq!(
            shop.get("Lease", "system/grant-issuer").await.unwrap()["spec"]["holderIdentity"],
            ""
        );
        assert!(
            replica
                .program
                .stderr()
                .lines()
                .all(|line| line.parse::<Value>().is_ok_and(|line| line["message"].is_string()))
        );
    }
}

#[tokio::test]
async fn flags_name_the_cluster_the_key_the_lease_and_the_log_format() {
    let shop = Shop::open().await;
    let named = Link::to(&shop.client()).await;
    let unused = Link::to(&shop.client()).await;
    let mut command = command(&unused);
    command
        .arg("--kubeconfig")
        .arg(named.kubeconfig())
        .arg(format!("--addr=127.0.0.1:{}", free_port()));
    command.args([
        "-key-secret=mine",
        "-leader-elect",
        "-leader-election-id=turn",
        "-leader-election-namespace=shop",
        "-log-format=text",
        "-poll=-1s",
    ]);
    let program = testkit::Program::start(&mut command).await;
    program.wait_until_leading(true).await;
    assert!(shop.get("Secret", "system/mine").await.is_some() && shop.get("Lease", "shop/turn").await.is_some());
    assert!(
        unused.requests().is_empty() && program.stderr().contains(" INFO starting grant-issuer"),
        "{}",
        program.stderr()
    );
}

#[tokio::test]
async fn a_busy_port_is_fatal_before_any_token_is_minted() {
    let shop = Shop::open().await;
    shop.apply(&grant("web", json!({}))).await;
    let link = Link::to(&shop.account.client).await;
    let busy = TcpListener::bind("127.0.0.1:0").unwrap();
    let (code, log) = run(command(&link).arg(format!("-addr={}", busy.local_addr().unwrap()))).await;
    assert!(code == 1 && log.contains("cannot listen on"), "{log}");
    assert_eq!(link.writes(), ["create secrets system/grant-issuer-key"]);
}

#[tokio::test]
async fn a_missing_crd_permission_or_cluster_is_one_line_with_a_remedy() {
    let cluster = Cluster::private().await;
    let says = async |command: &mut Command, parts: [&str; 2]| {
        let (code, log) = run(command.arg("plan")).await;
        let errors: Vec<_> = log.lines().filter(|line| line.contains("ERROR")).collect();
        assert!(
            code == 1 && errors.len() == 1 && parts.iter().all(|part| errors[0].contains(part)),
            "{log}"
        );
    };
    let link = Link::to(&cluster.client()).await;
    says(
        &mut command(&link),
        ["the CRD capacitygrants.fiberd.io is not installed", "`crds`"],
    )
    .await;

    let nobody = Link::to(&cluster.account("system/nobody", &[]).await.client).await;
    says(
        &mut command(&nobody),
        [r#"cannot get resource "secrets""#, "grant that permission"],
    )
    .await;

    let scratch = testkit::Scratch::new();
    let elsewhere = std::fs::read_to_string(link.kubeconfig()).unwrap().replace(
        link.config().cluster_url.port().unwrap().as_str(),
        &free_port().to_string(),
    );
    says(
        command(&link).env("KUBECONFIG", scratch.write("kubeconfig", elsewhere)),
        ["Connection refused", "check that the cluster is up"],
    )
    .await;
}

#[tokio::test]
async fn plan_names_the_writes_that_follow_and_makes_none() {
    let shop = Shop::open().await;
    shop.drop_rules("CapacityGrant").await;
    shop.apply(&grant("web", json!({}))).await;
    shop.apply(&grant("bad", json!({"wBudget": "lots"}))).await;
    let reader = shop
        .account_with(
            "system/reader",
            &[
                "fiberd.io capacitygrants get,list",
                "core namespaces,pods,secrets get,list",
                "coordination.k8s.io leases list",
            ],
        )
        .await;
    let link = Link::to(&reader.client).await;
    let busy = TcpListener::bind("127.0.0.1:0").unwrap();
    let flags = [
        "-leader-elect".to_owned(),
        format!("-addr={}", busy.local_addr().unwrap()),
    ];
    let plan = async |output: &str| run(command(&link).args(["plan", "-output", output]).args(&flags)).await;

    let (code, text) = plan("text").await;
    assert_eq!(code, 2, "{text}");
    for part in [
        "5 writes are due",
        "+  key.json: (hidden, new)",
        "+  grant.jwt: (hidden, new)",
        "image: agent:1",
        "InvalidSpec: spec.wBudget",
        "is not kept",
    ] {
        assert!(text.replace('"', "").contains(part), "{part} is not in {text}");
    }
    let planned: Value = plan("json").await.1.parse().unwrap();
    let as_request = |write: &Value| {
        let [verb, kind, namespace, name] =
            ["verb", "kind", "namespace", "name"].map(|field| write[field].as_str().unwrap().to_lowercase());
        if verb == "status" {
            format!("patch {kind}s/status {namespace}/{name}")
        } else {
            format!("{verb} {kind}s {namespace}/{name}")
        }
    };
    let planned: std::collections::BTreeSet<_> = planned["writes"].as_array().unwrap().iter().map(as_request).collect();

    let replica = shop.replica(&[]).await;
    shop.ready("web").await;
    shop.message("bad", "spec").await;
    assert_eq!(planned, replica.link.writes().into_iter().collect());
    drop(replica);
    let (code, text) = plan("text").await;
    assert!(
        code == 1 && text.starts_with("No writes are due.") && text.contains("shop/bad: InvalidSpec"),
        "{text}"
    );
    shop.delete("CapacityGrant", "shop/bad").await;
    assert_eq!(plan("text").await, (0, "No writes are due.\n".to_owned()));

    let token = shop.token("web").await.unwrap();
    shop.patch("Secret", "shop/web-grant", entry("grant.jwt", &format!("{token}!")))
        .await;
    let (code, text) = plan("text").await;
    assert!(
        code == 2 && text.contains("-  grant.jwt: (hidden)\n+  grant.jwt: (hidden, new)"),
        "{text}"
    );
    assert!(link.requests().iter().all(|request| !request.is_write()));
}

/// Two replicas that compete, the first leading, and a grant that needs renewing all the time.
async fn two_replicas(shop: &Shop) -> [Replica; 2] {
    let leader = shop.replica(&["-leader-elect"]).await;
    shop.serve("web", json!({"lease": "2s"})).await;
    [leader, shop.replica(&["-leader-elect"]).await]
}

/// Fails, when joined, if the replica has ever not served the same JWKS.
fn keep_asking(replica: &Replica, jwks: &str, stop: &kube_utils::CancellationToken) -> Task {
    let url = format!("{}/openid/v1/jwks", replica.url);
    let jwks = jwks.to_owned();
    let stop = stop.clone();
    Task::spawn(async move {
        while !stop.is_cancelled() {
            assert_eq!(http_get(&url).await.map(|reply| reply.text).as_ref(), Some(&jwks));
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
    })
}

#[tokio::test]
async fn the_standby_takes_over_from_a_killed_leader() {
    let shop = Shop::open().await;
    let [leader, standby] = two_replicas(&shop).await;
    let stop = kube_utils::CancellationToken::new();
    let asking = keep_asking(&standby, &leader.jwks().await, &stop);
    shop.renewal("web").await;
    assert_eq!(standby.link.writes(), [""; 0]);

    leader.program.signal(Signal::KILL);
    eventually_within(testkit::PATIENCE, "a renewal by the standby", async || {
        (standby.minted("renewal").await > 0).then_some(())
    })
    .await;
    shop.ready("web").await;
    stop.cancel();
    asking.join().await;
}

#[tokio::test]
async fn a_leader_that_is_cut_off_stops_writing_and_keeps_serving() {
    let shop = Shop::open().await;
    let [leader, standby] = two_replicas(&shop).await;
    let stop = kube_utils::CancellationToken::new();
    let jwks = leader.jwks().await;
    let asking = [keep_asking(&leader, &jwks, &stop), keep_asking(&standby, &jwks, &stop)];

    // Refusals instead of silence, so that the old leader keeps trying to write.
    leader.link.intercept(|_| testkit::Fault::Refuse(502));
    until("a renewal by the standby", async || standby.minted("renewal").await > 0).await;
    assert_eq!(
        http_get(&format!("{}/readyz", leader.program.admin_url()))
            .await
            .unwrap()
            .code,
        200
    );
    leader.link.intercept(|_| testkit::Fault::None);
    shop.renewal("web").await;
    until("the old leader to see the new", async || {
        leader.program.debug_state().await["lease"]["holder"]
            == standby.program.debug_state().await["lease"]["identity"]
    })
    .await;

    let requests = leader.link.requests();
    let last_renewal = requests
        .iter()
        .rfind(|request| {
            request.resource == "leases" && request.is_write() && request.code().is_some_and(|code| code < 300)
        })
        .unwrap()
        .arrived;
    let last_write = requests
        .iter()
        .rfind(|request| request.changes_state())
        .unwrap()
        .arrived;
    let takeover = standby
        .link
        .requests()
        .iter()
        .find(|request| request.is_write())
        .unwrap()
        .arrived;
    // The trust lasts 10 s. A write is tried each second, so the slack for its way here is less.
    assert!(
        last_renewal < last_write && last_write < last_renewal + Duration::from_millis(10_900) && last_write < takeover
    );
    stop.cancel();
    futures::future::join_all(asking.map(Task::join)).await;
}
