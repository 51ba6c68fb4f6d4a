use serde_json::{Value, json};
use testkit::{Chart, Cluster, Link, Process, Scratch};

use crate::harness::{add_args, container, controller, deploy, example, plugin, run, run_as};

const CONTROLLERS: [&str; 6] = [
    "grant-issuer",
    "sandbox-pools",
    "site-cidr",
    "mesh-config",
    "etcd-operator",
    "proxy-operator",
];

#[tokio::test]
async fn a_plan_has_the_flags_and_variables_of_the_deployment() {
    let cluster = Cluster::start().await;
    let settings = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"namespace": "keys", "name": "settings"}, "data": {"SECRET": "signer"}});
    cluster.apply(&settings).await;
    deploy(&cluster, &Chart::new("grant-issuer", "keys"), |deployment| {
        add_args(
            deployment,
            &[
                "--key-secret",
                "$(SECRET)",
                "--issuer=http://$(POD_SERVICE_ACCOUNT).example",
            ],
        );
        container(deployment)["envFrom"] = json!([{"configMapRef": {"name": "settings"}}]);
    })
    .await;
    cluster.apply_yaml(&example("grant-issuer", "tenant.yaml")).await;
    let link = Link::to(&cluster.client()).await;
    let installed = run_as(&link.kubeconfig(), "plan grant-issuer").await;
    installed.shows(
        2,
        &["with the flags of Deployment keys/grant-issuer", "Secret keys/signer"],
    );
    run(&cluster, "plan grant-issuer -- --key-secret=other")
        .await
        .shows(2, &["Secret keys/other"]);

    let scratch = Scratch::new();
    let file = scratch.write(
        "grant.yaml",
        example("grant-issuer", "trusted.yaml").replace("  namespace: media\n", ""),
    );
    let proposed = run_as(
        &link.kubeconfig(),
        &format!("plan -n media -f {} -o json", file.display()),
    )
    .await;
    let plans = proposed.shows(2, &["http://grant-issuer.example"]).json()["plans"].take();
    assert_eq!(plans.as_array().unwrap().len(), 1);
    let is_pod = |write: &Value| write["kind"] == "Pod" && write["namespace"] == "media" && write["verb"] == "create";
    assert!(
        plans[0]["plan"]["writes"].as_array().unwrap().iter().any(is_pod),
        "{plans:#}"
    );
    assert_eq!(link.writes(), [""; 0]);

    let both = scratch.write("etcd.yaml", example("etcd-operator", "minimal.yaml"));
    let folder = format!("plan -n media -f {}", both.parent().unwrap().display());
    run(&cluster, &folder).await.shows(
        1,
        &[
            "create Pod media/thumbnails-grant",
            "found no Deployment of etcd-operator",
        ],
    );
    let other = scratch.write(
        "other",
        "{apiVersion: example.com/v1, kind: Widget, metadata: {name: a}}",
    );
    run(&cluster, &format!("plan -f {}", other.display()))
        .await
        .shows(0, &["concern no installed controller"]);
}

#[tokio::test]
async fn manifests_fail_for_their_own_faults_and_for_no_others() {
    let cluster = Cluster::start().await;
    for namespace in ["media", "shop"] {
        cluster.ensure_namespace(namespace).await;
    }
    let chart = Chart::new("grant-issuer", "keys").with(&json!({"watchNamespaces": ["media"]}));
    deploy(&cluster, &chart, |_| {}).await;
    let link = Link::to(&cluster.client()).await;
    let scratch = Scratch::new();
    let plan = async |change: Value| {
        let mut grant = testkit::documents(&example("grant-issuer", "trusted.yaml")).remove(0);
        json_patch::merge(&mut grant, &change);
        let file = scratch.write("grant.json", grant.to_string());
        run_as(&link.kubeconfig(), &format!("plan -f {}", file.display())).await
    };
    let mistyped = json!({"spec": {"pod": {"resources": {"limit": {"cpu": 1}}}}});
    plan(mistyped.clone())
        .await
        .shows(1, &["the API server would refuse it"]);
    cluster.apply_yaml(&example("grant-issuer", "trusted.yaml")).await;
    plan(mistyped).await.shows(1, &["the API server would refuse it"]);
    plan(json!({})).await.shows(2, &["writes are due"]);
    plan(json!({"apiVersion": "fibred.io/v1alpha1"}))
        .await
        .shows(1, &["misspells"]);
    plan(json!({"kind": null})).await.shows(1, &["grant.json"]);
    let elsewhere = plan(json!({"metadata": {"namespace": "shop"}})).await;
    elsewhere.shows(1, &["no installation of grant-issuer serves the namespace shop"]);
    assert_eq!(link.writes(), [""; 0]);

    run(&cluster, "status -n shpo")
        .await
        .shows(1, &["Namespace shpo does not exist"]);
    cluster
        .apply_yaml(&example("grant-issuer", "trusted.yaml").replace("namespace: media", "namespace: shop"))
        .await;
    let refused = json!({"type": "ReplicaFailure", "status": "True", "message": "violates PodSecurity"});
    cluster
        .patch_status("Deployment", "keys/grant-issuer", json!({"conditions": [refused]}))
        .await;
    run(&cluster, "status -A")
        .await
        .shows(2, &["Deployment keys/grant-issuer: violates PodSecurity"]);
    let report = run(&cluster, "status -n media -n shop -o json").await.json();
    assert_eq!(
        (&report["notInstalled"], &report["controllers"][0]["namespaces"]),
        (&json!([]), &json!(["media"]))
    );
}

#[tokio::test]
async fn the_trouble_of_another_object_fails_no_manifest_that_changes_nothing() {
    let cluster = Cluster::start().await;
    let definitions = Process::output(controller("mesh-config").arg("crds")).await;
    cluster.install_crds(testkit::documents(&definitions)).await;
    let config = |namespace, spec: Value| json!({"apiVersion": "config.aether.io/v1", "kind": "MeshConfig", "metadata": {"namespace": namespace, "name": "default"}, "spec": spec});
    let mut paused = config("bank", json!({}));
    paused["metadata"]["annotations"] = json!({"sextet/paused": "true"});
    let fine = config("shop", json!({}));
    cluster.apply(&paused).await;
    cluster.apply(&fine).await;
    let flags = [
        "--leader-elect=false",
        "--node-taint-guard=false",
        "--webhook-bind-address=0",
        "--fallback-namespace=mesh",
    ];
    let mut command = controller("mesh-config");
    command
        .args(flags)
        .env("KUBECONFIG", cluster.control_plane().kubeconfig());
    let _program = testkit::Program::start(&mut command).await;
    for key in ["bank/default", "shop/default"] {
        cluster
            .wait_for("MeshConfig", key, |it| it["status"]["conditions"].is_array())
            .await;
    }
    let scratch = Scratch::new();
    for (manifest, code) in [(fine, 0), (paused, 1)] {
        let file = scratch.write("config.json", manifest.to_string());
        let line = format!(
            "plan mesh-config --uninstalled -f {} -- {}",
            file.display(),
            flags.join(" ")
        );
        run(&cluster, &line)
            .await
            .shows(code, &["No writes are due", "MeshConfig bank/default"]);
    }
}

#[tokio::test]
async fn an_empty_current_context_hides_no_later_files() {
    let cluster = Cluster::start().await;
    let scratch = Scratch::new();
    let extra = scratch.write("extra", "{apiVersion: v1, kind: Config, current-context: ''}");
    let both = std::env::join_paths([extra, cluster.control_plane().kubeconfig()]).unwrap();
    run_as(both.as_ref(), "status -A").await.shows(0, &[]);
    run_as(both.as_ref(), "status --context=nope")
        .await
        .shows(1, &["has no context \"nope\""]);
}

#[tokio::test]
async fn every_chart_can_be_planned_as_it_installs() {
    let cluster = Cluster::start().await;
    for name in CONTROLLERS {
        // Without a tag, site-cidr would ask a registry.
        let args: &[&str] = if name == "site-cidr" {
            &["--managed-kube-proxy-image=localhost/kube-proxy:test"]
        } else {
            &[]
        };
        deploy(&cluster, &Chart::new(name, "system"), |deployment| {
            add_args(deployment, args);
        })
        .await;
        let ran = run(&cluster, &format!("plan {name} -o json")).await;
        assert!(
            ran.json()["plans"][0]["plan"]["writes"].is_array(),
            "{}{}",
            ran.out,
            ran.err
        );
    }
}

#[tokio::test]
async fn a_mounted_file_counts_but_a_deployment_leads_the_plan_nowhere_else() {
    let cluster = Cluster::start().await;
    let elsewhere = Link::to(&cluster.client()).await;
    let url = elsewhere.config().cluster_url.to_string();
    let config = format!(
        "common: {{apiserverURL: '{url}'}}\ncontroller: {{managedKubeProxy: {{image: 'localhost/mounted:1'}}}}"
    );
    let metadata = json!({"namespace": "tenant", "name": "net"});
    cluster
        .apply(&json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": {"config.yaml": config}}))
        .await;
    let kubeconfig = elsewhere.kubeconfig();
    deploy(&cluster, &Chart::new("site-cidr", "tenant"), |deployment| {
        deployment["spec"]["template"]["spec"]["volumes"] = json!([{"name": "net", "configMap": {"name": "net"}}]);
        let container = container(deployment);
        container["volumeMounts"] = json!([{"name": "net", "mountPath": "/etc/unbounded-net"}]);
        container["args"] = json!(["-kubeconfig", kubeconfig, "--apiserver-url", url]);
        container["env"] = json!([{"name": "KUBECONFIG", "value": kubeconfig}]);
    })
    .await;
    cluster.apply_yaml(&example("site-cidr", "sites.yaml")).await;
    run(&cluster, "plan site-cidr")
        .await
        .shows(2, &["localhost/mounted:1", "DaemonSet tenant/"]);

    deploy(&cluster, &Chart::new("proxy-operator", "tenant"), |it| {
        add_args(it, &["--github-api-url", &url]);
    })
    .await;
    run(&cluster, "plan proxy-operator")
        .await
        .shows(1, &["decides where credentials go"]);
    let trusted = run(&cluster, &format!("plan proxy-operator --trust github-api-url={url}")).await;
    assert!(trusted.out.contains(" due"), "{}{}", trusted.out, trusted.err);
    assert_eq!(elsewhere.requests().len(), 0);
}

/// `plan/arguments.rs` goes by the endings of names. A new flag for a file or a URL needs one of them.
#[tokio::test]
async fn every_flag_for_a_file_or_a_url_has_a_name_that_says_so() {
    let known = [
        "kubeconfig",
        "filename",
        "cert",
        "key",
        "file",
        "dir",
        "socket",
        "path",
        "url",
        "endpoint",
    ];
    let mut seen = 0;
    for name in CONTROLLERS {
        let help = Process::output(controller(name).args(["plan", "--help"])).await;
        let words: Vec<&str> = help.split_whitespace().collect();
        for pair in words
            .windows(2)
            .filter(|pair| ["<FILE>", "<FOLDER>", "<PATH>", "<SOCKET>", "<URL>"].contains(&pair[1]))
        {
            // The issuer's URL is only written into tokens and Pods.
            assert!(
                pair[0] == "--issuer" || known.contains(&pair[0].rsplit('-').next().unwrap()),
                "{name} {}",
                pair[0]
            );
            seen += 1;
        }
    }
    assert!(seen > 20);
}

#[tokio::test]
async fn a_usage_error_is_no_finding() {
    let scratch = Scratch::new();
    let (code, output) = testkit::run(&mut plugin(&scratch.join("none"), "plan nothing")).await;
    assert_eq!(code, 1);
    assert!(output.contains("grant-issuer"), "{output}");
}
