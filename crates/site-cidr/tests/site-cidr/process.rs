//! Flags, the config file, the health port, and the commands that end by themselves.

use std::process::Command;

use serde_json::{Value, json};
use testkit::{Fault, Link, Process, Program, Scratch, Signal, eventually, free_port, run, until};

use crate::support::{
    BINARY, IMAGE, LEASE, NO_PROXY, Net, command, holding, join, node, series, site, site_with, wait_for_metric,
};

async fn https(port: u16, path: &str) -> Option<(u16, String)> {
    let client = reqwest::Client::builder()
        .no_proxy()
        .tls_danger_accept_invalid_certs(true)
        .build()
        .unwrap();
    let response = client
        .get(format!("https://127.0.0.1:{port}{path}"))
        .send()
        .await
        .ok()?;
    Some((response.status().as_u16(), response.text().await.ok()?))
}

#[tokio::test]
async fn it_runs_on_an_existing_deployments_flags_and_config_file() {
    let net = Net::open().await;
    net.apply(&site("primary", "10.240.0.0/16", "10.244.0.0/14")).await;
    let files = Scratch::new();
    let port = free_port();
    let unused = Link::to(&net.account.client).await;
    let link = Link::to(&net.account.client).await;
    let config = json!({
        "common": {"apiserverURL": link.config().cluster_url.to_string(), "azureTenantId": "theirs"},
        "controller": {
            "healthPort": port, "requireDashboardAuth": false, "managedKubeProxy": {"image": IMAGE},
            "leaderElection": {"leaseDuration": "45s", "resourceNamespace": "overridden"},
        },
    });
    let mut command = unused.command(BINARY, "system");
    command
        .env("POD_NAME", "first")
        .arg("--config-file")
        .arg(files.write("config.yaml", config.to_string()));
    command.args([
        "-v=2",
        "--leader-elect-resource-namespace=system",
        "--force-not-leader=false",
        "--informer-resync-period=0",
    ]);
    command.args([
        "--logtostderr",
        "--oidc-audience",
        "a",
        "--register-aggregated-apiserver=false",
        "--log-file-max-size=1",
    ]);
    let mut process = Process::spawn(&mut command);

    assert_eq!(net.serve("n1", "10.240.0.1").await, "10.244.0.0/24");
    net.wait_for("DaemonSet", "system/unbounded-net-kube-proxy-primary", |_| true)
        .await;
    let lease = net.get("Lease", LEASE).await.unwrap();
    assert_eq!(
        (&lease["spec"]["holderIdentity"], &lease["spec"]["leaseDurationSeconds"]),
        (&json!("first"), &json!(45))
    );
    assert_eq!(https(port, "/readyz").await, Some((200, "ok".to_owned())));
    assert!(https(port, "/metrics").await.unwrap().1.contains(&series(
        r#"reconciliation_duration_seconds_bucket{controller="Sites",le="120"}"#
    )));

    let allocator = json!({"ipv4Pools": ["10.244.0.0/14"], "ipv6Pools": null, "ipv4MaskSize": 24, "ipv6MaskSize": 0, "allocatedCount": 1, "allocatedCIDRs": ["10.244.0.0/24"]});
    let entry = json!({"key": "primary/0", "siteName": "primary", "assignmentIndex": 0, "cidrBlocks": ["10.244.0.0/14"], "allocator": allocator});
    let allocators = json!({"allocators": [entry], "allocatorsReady": true, "workqueueLength": 0});
    let counts = json!({"sites": 1, "siteNodeSlices": 1, "gatewayPools": 0, "nodes": 1});
    let informers = json!({"informers": {
        "siteController": {"hasSynced": true, "siteCount": 1, "informerCounts": counts},
        "sites": 1, "gatewayPools": 0, "sitePeerings": 0, "siteGatewayPoolAssignments": 0, "gatewayPoolPeerings": 0,
    }});
    let all = crate::support::merged(allocators.clone(), &informers);
    for (part, expected) in [("allocators", allocators), ("informers", informers), ("all", all)] {
        let shown =
            async || serde_json::from_str::<Value>(&https(port, &format!("/status/json?debug={part}")).await?.1).ok();
        until(&format!("{expected}"), async || {
            shown().await.as_ref() == Some(&expected)
        })
        .await;
    }

    link.intercept(|request| {
        if request.resource == "/version" {
            Fault::Refuse(500)
        } else {
            Fault::None
        }
    });
    assert_eq!(https(port, "/healthz").await.unwrap().0, 503);
    process.signal(Signal::INT);
    assert!(process.wait().await.success() && unused.requests().is_empty());
    assert_eq!(net.get("Lease", LEASE).await.unwrap()["spec"]["holderIdentity"], "");
}

#[tokio::test]
async fn a_forced_standby_serves_probes_and_follows_the_files_log_level() {
    let net = Net::open().await;
    let files = Scratch::new();
    net.apply(&site("east", "10.1.0.0/16", "100.64.0.0/16")).await;
    let ports = [free_port(), free_port()];
    let file = files.write("config.yaml", "");
    let flags = [
        format!("--health-port={}", ports[0]),
        format!("--health-port={}", ports[1]),
        format!("--config-file={}", file.display()),
    ];
    let standby = net
        .replica(&["--force-not-leader", "--require-dashboard-auth=false", &flags[0]])
        .await;
    assert_eq!(https(ports[0], "/healthz").await.unwrap().0, 200);
    assert_eq!(https(ports[0], "/status/json?debug=all").await.unwrap().0, 503);
    let leader = net.leader(&[NO_PROXY, &flags[1], &flags[2]]).await;
    assert_eq!(https(ports[1], "/status/json?debug=all").await.unwrap().0, 401);
    wait_for_metric(&standby, &series("leader_is_leader"), Some(0)).await;
    assert!(standby.link.requests().iter().all(|request| !request.is_write()));

    // Each conflict is a debug line.
    leader.link.intercept(|request| {
        if request.key == "n" {
            Fault::Refuse(409)
        } else {
            Fault::None
        }
    });
    join(&net, node("n", "10.1.0.1")).await;
    files.write("config.yaml", "common: {logLevel: many}");
    until("the complaint", async || {
        leader.program.stderr().contains("keeping the log level")
    })
    .await;
    assert!(!leader.program.stderr().contains("DEBUG"));
    files.write("config.yaml", "common: {logLevel: 4}");
    until("a debug line", async || leader.program.stderr().contains("DEBUG")).await;
}

#[tokio::test]
async fn a_mistake_ends_it_before_any_request() {
    let net = Net::open().await;
    let files = Scratch::new();
    let link = Link::to(&net.account.client).await;
    let file = |name, text: &str| format!("--config-file={}", files.write(name, text).display());
    for (flags, complaint) in [
        (
            format!("--config-file={}", files.join("absent").display()),
            "absent: No such file",
        ),
        (file("a", "controller: ["), "it is not YAML"),
        (
            file("b", "controller: {leaderElection: {retryPeriod: soon}}"),
            "controller.leaderElection.retryPeriod: ",
        ),
        (file("c", &"#".repeat(2 << 20)), "larger than 1 MiB"),
        (
            "--force-not-leader --leader-elect=false".into(),
            "needs leader election",
        ),
        (
            "--leader-elect-renew-deadline=1m --health-port=0".into(),
            "renew deadline < lease duration",
        ),
        (
            "--cluster-cidr=10.0.0.0/25".into(),
            "--cluster-cidr: 10.0.0.0/25 cannot be cut",
        ),
        ("--cluster-cidr=fd00::/112".into(), "set --node-cidr-mask-size-ipv6"),
        (
            "--cluster-cidr=10.0.0.0/16,fd00::/56 --node-cidr-mask-size=26".into(),
            "is for one family",
        ),
        (
            "--cluster-cidr=10.0.0.0/16 --node-cidr-mask-size=26 --node-cidr-mask-size-ipv4=26".into(),
            "is for one family",
        ),
        ("--cluster-cidr=,".into(), "names no range"),
        ("--cluster-cidr=10.0.0.0/16 --node-regex=(".into(), "--node-regex: "),
        ("--node-regex=a".into(), "--cluster-cidr"),
        (
            "--service-cluster-ip-range=10.96.0.0".into(),
            "--service-cluster-ip-range: ",
        ),
    ] {
        let (code, output) = run(command(&link).args(flags.split(' '))).await;
        assert!(code == 1 && output.contains(complaint), "{flags}: {code} {output}");
    }
    assert!(link.requests().is_empty());
}

#[tokio::test]
async fn the_dry_run_and_the_plan_say_what_would_happen_and_write_nothing() {
    let net = Net::open().await;
    let link = Link::to(&net.account.client).await;
    let dry_run = async |flags: &[&str]| {
        let mut process = Process::spawn(command(&link).arg("--dry-run").args(flags));
        (process.wait().await.code().unwrap(), process.stdout(), process.stderr())
    };
    let (code, lines, _) = dry_run(&[]).await;
    assert_eq!(
        (code, lines.as_str()),
        (
            0,
            "[DRY-RUN] No changes needed - all matching nodes already have podCIDRs assigned\n"
        )
    );

    net.apply(&site_with(
        "east",
        &["10.1.0.0/16"],
        &json!([{"cidrBlocks": ["fd00:1::/48", "10.244.0.0/16"]}]),
    ))
    .await;
    for node in [
        node("n2", "10.1.0.2"),
        node("n10", "10.1.0.1"),
        holding(node("old", "10.9.0.1"), "10.244.1.0/24"),
    ] {
        join(&net, node).await;
    }
    let (code, lines, _) = dry_run(&["--service-cluster-ip-range=10.244.2.0/23"]).await;
    let expected = "[DRY-RUN] Node n10: would assign podCIDR=10.244.0.0/24, podCIDRs=[10.244.0.0/24 fd00:1::/64]\n\
                    [DRY-RUN] Node n2: would assign podCIDR=10.244.4.0/24, podCIDRs=[10.244.4.0/24 fd00:1:0:1::/64]\n";
    assert_eq!((code, lines.as_str()), (0, expected));
    let (code, lines, log) = dry_run(&["--cluster-cidr=10.244.0.0/23"]).await;
    assert!(
        (code, lines.lines().count()) == (1, 1) && log.contains("Node n2: no IPv4 block is free"),
        "{lines}{log}"
    );

    let plan = async || {
        let mut plan = link.command(BINARY, "system");
        let flags = ["plan", "--output=json", "--managed-kube-proxy-image", IMAGE];
        let mut process = Process::spawn(plan.args(flags).args(crate::support::stated_ranges()));
        (process.wait().await.code().unwrap(), process.stdout())
    };
    let (code, output) = plan().await;
    let due: Value = serde_json::from_str(&output).unwrap();
    let line = |write: &Value| ["verb", "name"].map(|field| write[field].as_str().unwrap()).join(" ");
    let writes: Vec<String> = due["writes"].as_array().unwrap().iter().map(line).collect();
    assert_eq!(
        writes,
        [
            "create unbounded-net-kube-proxy-east",
            "patch n10",
            "patch n2",
            "patch east",
            "create east-0",
            "status east"
        ]
    );
    let served = &due["writes"][2]["after"];
    assert_eq!((code, &served["spec"]["podCIDR"]), (2, &json!("10.244.2.0/24")));
    assert_eq!(
        served["metadata"]["labels"][site_cidr::api::KUBE_PROXY_LABEL],
        "managed"
    );
    assert!(
        link.requests()
            .iter()
            .all(|request| !request.is_write() && request.resource != "leases")
    );

    let _replica = net.leader(&[]).await;
    net.blocks("n2").await;
    eventually("an empty plan", async || (plan().await.0 == 0).then_some(())).await;
}

#[tokio::test]
async fn nodes_get_their_blocks_while_pools_cannot_be_listed() {
    let net = Net::open().await;
    let link = Link::to(&net.account.client).await;
    link.intercept(|request| match request.resource.as_str() {
        "gatewaypools" => Fault::Refuse(403),
        _ => Fault::None,
    });
    let _program = Program::spawn(&mut command(&link));
    net.apply(&site("east", "10.1.0.0/16", "100.64.0.0/16")).await;
    assert_eq!(net.serve("n1", "10.1.0.1").await, "100.64.0.0/24");
}

#[tokio::test]
async fn a_missing_crd_is_created_on_request_and_no_other_is_touched() {
    const CRD: &str = "gatewaypoolpeerings.net.unbounded-cloud.io";
    let net = Net::open().await;
    let _also = net
        .account_with(
            "system/site-cidr",
            &["apiextensions.k8s.io customresourcedefinitions get,create"],
        )
        .await;
    net.delete("CustomResourceDefinition", CRD).await;
    net.wait_gone("CustomResourceDefinition", CRD).await;
    let link = Link::to(&net.account.client).await;
    let mut refusals = 0..1;
    link.intercept(move |request| {
        if request.verb == "create" && refusals.next().is_some() {
            Fault::Refuse(500)
        } else {
            Fault::None
        }
    });

    let mut command: Command = command(&link);
    let program = Program::start(command.arg("--ensure-crds")).await;
    assert_eq!(
        link.writes(),
        vec![format!("create customresourcedefinitions {CRD}"); 2]
    );
    assert_eq!(
        program
            .metric(&series(&format!(r#"crd_ensure_errors_total{{crd="{CRD}"}}"#)))
            .await,
        Some(1)
    );
    assert!(
        program
            .metric(&series(
                r#"crd_ensure_duration_seconds_count{crd="sites.unbounded-cloud.io"}"#
            ))
            .await
            > Some(0)
    );
}
