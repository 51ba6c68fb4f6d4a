use e2e::{controller, example_file, print_table};
use serde_json::{Value, json};
use testkit::{Chart, Cluster, Program, documents, key_of};

use crate::{Shown, say};

pub(crate) async fn show(cluster: &Cluster) -> Shown {
    say("sandbox-pools: installing its chart's CRDs and RBAC, and a pool of three Sandboxes");
    let account = Chart::new("sandbox-pools", "agent-sandbox-system")
        .grant_access(cluster)
        .await;
    let mut command = controller("sandbox-pools");
    command.args(["--extensions", "--namespace=agents"]);
    command
        .env("KUBECONFIG", &account.kubeconfig)
        .env("POD_NAMESPACE", "agent-sandbox-system");
    let controller = Program::start(&mut command).await;
    cluster.apply_yaml(&example_file("sandbox-pools", "pool.yaml")).await;
    let is_full = |pool: &Value| pool["status"]["readyReplicas"] == 3;
    cluster.wait_for("SandboxWarmPool", "agents/python", is_full).await;

    say("Claiming one as it is, one with a variable of its own, and one with a label that is not its to set");
    let claims = [
        ("plain", "env", json!([])),
        ("custom", "env", json!([{"name": "MODEL", "value": "small"}])),
        (
            "impostor",
            "additionalPodMetadata",
            json!({"labels": {"corp.example/role": "admin"}}),
        ),
    ];
    let mut rows = Vec::new();
    let mut starts = Vec::new();
    for (name, field, value) in claims {
        let mut claim = documents(&example_file("sandbox-pools", "claim.yaml")).remove(0);
        (claim["metadata"]["name"], claim["spec"][field]) = (name.into(), value);
        cluster.apply(&claim).await;
        let reason = |claim: &Value| {
            claim["status"]["conditions"][0]["reason"]
                .as_str()
                .unwrap_or("-")
                .to_owned()
        };
        let is_settled = |claim: &Value| matches!(reason(claim).as_str(), "DependenciesReady" | "InvalidMetadata");
        let claim = cluster.wait_for("SandboxClaim", &key_of(&claim), is_settled).await;
        let sandbox = claim["status"]["sandbox"]["name"].as_str();
        let start = sandbox.map_or("refused", |sandbox| if sandbox == name { "cold" } else { "warm" });
        starts.push(start);
        rows.push([
            name.to_owned(),
            sandbox.unwrap_or("-").to_owned(),
            start.to_owned(),
            reason(&claim),
        ]);
    }
    print_table(["CLAIM", "SANDBOX", "START", "REASON"], &rows);

    cluster.wait_for("SandboxWarmPool", "agents/python", is_full).await;
    say("The pool has three Ready members again");
    Shown {
        is_right: starts == ["warm", "cold", "refused"],
        _controller: controller,
    }
}
