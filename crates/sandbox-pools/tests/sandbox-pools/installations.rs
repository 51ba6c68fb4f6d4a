//! Lists of namespaces, and more than one installation.

use serde_json::{Value, json};
use testkit::{Chart, Link, Replica, key_of, run, until};

use crate::support::{
    BINARY, CALM, CLAIM, Lab, POOL, SANDBOX, claim, command, is_ready, offering_files, pool, reading, sandbox, secret,
    template, volumes,
};

async fn install(lab: &Lab, chart: &Chart) -> Replica {
    let args = chart.args().await;
    let start = |link: &Link| {
        let mut command = link.command(BINARY, chart.namespace());
        command.args(&args);
        command
    };
    Replica::start(&chart.grant_access(lab).await, start).await
}

fn mentions_of_a_rival(replica: &Replica) -> usize {
    replica.program.stderr().matches("another installation serves").count()
}

fn within(namespace: &str, mut object: Value) -> Value {
    object["metadata"]["namespace"] = namespace.into();
    object
}

/// Fills a pool in the namespace, and waits until a claim has got a member.
async fn use_a_pool(lab: &Lab, namespace: &str, of_template: Value, of_claim: Value) {
    lab.apply(&within(namespace, template(of_template))).await;
    let warm = lab.apply(&within(namespace, pool(1, json!({})))).await;
    lab.wait_for(POOL, &key_of(&warm), is_ready).await;
    let mine = lab.serve(&within(namespace, claim("mine", of_claim))).await;
    assert_ne!(mine["status"]["sandbox"]["name"], "mine");
}

#[tokio::test]
async fn one_with_a_list_needs_only_roles_and_says_what_it_does_without() {
    // A shared cluster would keep the namespace's label.
    let lab = Lab::on(testkit::Cluster::private().await).await;
    let chart =
        Chart::new("sandbox-pools", "team").with(&json!({"watchNamespaces": ["lab", "shop"], "claimFiles": true}));
    chart.assert_needs_only_roles().await;
    let listed = install(&lab, &chart).await;
    lab.apply(&within("bank", sandbox("box", json!({})))).await;

    lab.apply(&secret("ann", json!({"shared": "yes"}), "ann")).await;
    use_a_pool(&lab, "lab", offering_files(), reading("ann")).await;
    let stateful = json!({"service": true, "volumeClaimTemplates": volumes()});
    use_a_pool(&lab, "shop", stateful, json!({})).await;

    let on_host = sandbox("root", json!({"podTemplate": {"spec": {"hostPID": true}}}));
    lab.reach(&on_host, "ReconcilerError").await;
    let permit = json!({"metadata": {"labels": {"pod-security.kubernetes.io/enforce": "privileged"}}});
    lab.patch("Namespace", "lab", permit).await;
    lab.wait_for(SANDBOX, "lab/root", is_ready).await;

    lab.apply(&pool(1, json!({"sextet": {"replaceOnDrain": true}}))).await;
    lab.wait_for_event("warm", "Warning ReplaceOnDrainOff").await;
    assert_eq!(listed.link.forbidden(), [""; 0]);
    assert_eq!(lab.get("Pod", "bank/box").await, None);
}

#[tokio::test]
async fn upstreams_flag_claims_one_namespace_and_the_other_installation_leaves_it_in_peace() {
    let lab = Lab::open().await;
    // Their default policies differ, so each would undo the other's.
    let chart = Chart::new("sandbox-pools", "team").with(&json!({"extraArgs": ["--namespace=shop"]}));
    lab.ensure_namespace("shop").await;
    let narrow = install(&lab, &chart).await;
    use_a_pool(&lab, "shop", json!({}), json!({})).await;
    assert_eq!(lab.get("Lease", "kube-system/sextet-sandbox-pools-all").await, None);

    let general = lab.replica(&[]).await;
    use_a_pool(&lab, "lab", json!({}), json!({})).await;
    lab.delete(CLAIM, "shop/mine").await;
    lab.serve(&within("shop", claim("next", json!({})))).await;
    assert!(general.link.settle_writes(CALM).await);
    assert!(!general.link.writes().iter().any(|write| write.contains(" shop/")));
    assert!(!narrow.link.writes().iter().any(|write| write.contains(" lab/")));
    assert_eq!(mentions_of_a_rival(&general), 1);
    let blocked = r#"agent_sandbox_template_blocked{namespace="shop",sandbox_template="shell"}"#;
    assert_eq!(general.program.metric(blocked).await, Some(0));

    let (code, output) = run(command(&general.link).args(["plan", "--namespace=shop", "--watch-namespaces=lab"])).await;
    assert!(code == 1 && output.contains("disagree"), "{output}");
}

#[tokio::test]
async fn the_second_for_all_namespaces_stays_idle() {
    let lab = Lab::open().await;
    let _first = lab.replica(&[]).await;
    lab.stock(1).await;
    let second = install(&lab, &Chart::new("sandbox-pools", "other")).await;
    until("it to name the first", async || mentions_of_a_rival(&second) > 0).await;
    lab.serve(&claim("mine", json!({}))).await;
    lab.filled(1).await;
    assert!(!second.link.writes().iter().any(|write| write.contains(" lab/")));
    assert_eq!(mentions_of_a_rival(&second), 1);
}
