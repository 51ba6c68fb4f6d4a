//! Files that a claim puts into its running Pod.

use serde_json::{Value, json};
use testkit::{Process, secret_entry, until};

use crate::support::{
    CALM, CLAIM, Lab, PAST, POOL, SANDBOX, bound, claim, command, is_ready, message, mounted, offering_files, reading,
    reason, secret, template,
};

const FLAGS: &[&str] = &["--claim-files", "--log-level=debug"];

fn shared(name: &str, token: &str) -> Value {
    secret(name, json!({"shared": "yes"}), token)
}

async fn files_of(lab: &Lab, claim: &Value) -> String {
    mounted(&lab.get("Pod", &bound(claim)).await.unwrap())
}

async fn wait_for_token(lab: &Lab, files: &str, token: Option<&str>) {
    lab.wait_for("Secret", files, |it| secret_entry(it, "token").as_deref() == token)
        .await;
}

#[tokio::test]
async fn each_claim_gets_its_own_files_in_a_warm_pod_and_they_show_nowhere_else() {
    let lab = Lab::with_files().await;
    let replica = lab.replica(FLAGS).await;
    lab.apply(&shared("ann", "of-ann-only")).await;
    lab.stock_with(3, offering_files(), json!({})).await;
    let ann = lab.serve(&claim("ann", reading("ann"))).await;
    let by_env = json!({"env": [{"name": "token", "value": "of-bob-only"}]});
    let bob = lab.serve(&claim("bob", by_env)).await;
    let plain = lab.serve(&claim("plain", json!({}))).await;
    for (claim, token) in [(&ann, Some("of-ann-only")), (&bob, Some("of-bob-only")), (&plain, None)] {
        assert!(bound(claim).starts_with("lab/warm-"));
        let pod = lab.get("Pod", &bound(claim)).await.unwrap();
        assert_eq!(
            pod["spec"]["containers"][0]["volumeMounts"][0]["mountPath"],
            "/run/claim"
        );
        let stored = lab.get("Secret", &mounted(&pod)).await;
        assert_eq!(
            stored.as_ref().and_then(|it| secret_entry(it, "token")).as_deref(),
            token
        );
        let version = stored.unwrap_or_default()["metadata"]["resourceVersion"].take();
        let is_told = |pod: &Value| pod["metadata"]["annotations"]["sextet/files-version"] == version;
        lab.wait_for("Pod", &bound(claim), is_told).await;
    }

    assert!(replica.link.settle(CALM).await);
    let mut shown = replica.program.stderr();
    for kind in [SANDBOX, POOL, "Pod", "Event"] {
        shown += &json!(lab.list(kind).await).to_string();
    }
    for mut claim in lab.list(CLAIM).await {
        claim["spec"].take();
        shown += &claim.to_string();
    }
    drop(replica);
    lab.apply(&claim(
        "new",
        json!({"sextet": {"files": [{"name": "a", "value": "of-new-only"}]}}),
    ))
    .await;
    let link = testkit::Link::to(&lab.account.client).await;
    for output in ["--output=text", "--output=json"] {
        let mut plan = Process::spawn(command(&link).args(["plan", "--extensions", "--claim-files", output]));
        plan.wait().await;
        assert!(plan.stdout().contains("claim-files-"), "{}", plan.stdout());
        shown += &plan.stdout();
    }
    assert!(!shown.contains("-only"), "{shown}");
}

#[tokio::test]
async fn a_secret_that_is_not_allowed_looks_like_a_missing_one_and_costs_no_member() {
    let lab = Lab::with_files().await;
    let _replica = lab.replica(FLAGS).await;
    lab.stock_with(1, offering_files(), json!({})).await;
    let member = lab.members().await;
    let missing = lab
        .reach(&claim("first", reading("private")), "SecretUnavailable")
        .await;
    lab.apply(&secret("private", json!({}), "kept")).await;
    let refused = lab
        .reach(&claim("second", reading("private")), "SecretUnavailable")
        .await;
    assert_eq!(message(&missing), message(&refused));
    assert_eq!(lab.list(SANDBOX).await, member);
    lab.delete(CLAIM, "lab/second").await;

    lab.apply(&shared("private", "kept")).await;
    let first = lab.wait_for(CLAIM, "lab/first", is_ready).await;
    let files = files_of(&lab, &first).await;
    lab.patch("Secret", &files, json!({"metadata": {"labels": {"shared": "yes"}}}))
        .await;
    let thief = claim("thief", reading(files.trim_start_matches("lab/")));
    lab.reach(&thief, "SecretUnavailable").await;
}

#[tokio::test]
async fn files_follow_their_secret_and_go_with_the_permission_and_the_claim() {
    let lab = Lab::with_files().await;
    let _replica = lab.replica(FLAGS).await;
    lab.apply(&shared("ann", "first")).await;
    lab.stock_with(0, offering_files(), json!({})).await;
    let files = files_of(&lab, &lab.serve(&claim("ann", reading("ann"))).await).await;
    lab.apply(&shared("ann", "second")).await;
    wait_for_token(&lab, &files, Some("second")).await;
    lab.patch(
        "Secret",
        &files,
        json!({"stringData": {"token": "forged", "more": "x"}}),
    )
    .await;
    lab.wait_for("Secret", &files, |it| it["data"].as_object().unwrap().len() == 1)
        .await;
    wait_for_token(&lab, &files, Some("second")).await;

    lab.delete(POOL, "lab/warm").await;
    lab.apply(&template(
        json!({"sextet": {"claimFiles": {"mountPath": "/run/claim"}}}),
    ))
    .await;
    wait_for_token(&lab, &files, None).await;
    let revoked = lab
        .wait_for(CLAIM, "lab/ann", |it| reason(it) == "SecretUnavailable")
        .await;
    assert_eq!(bound(&revoked), "lab/ann");
    lab.apply(&template(offering_files())).await;
    wait_for_token(&lab, &files, Some("second")).await;

    lab.patch(CLAIM, "lab/ann", json!({"spec": {"lifecycle": {"shutdownTime": PAST}}}))
        .await;
    lab.wait_gone("Secret", &files).await;
    assert!(lab.get("Secret", "lab/ann").await.is_some());
}

#[tokio::test]
async fn files_need_the_flag_and_a_mount_and_members_without_that_are_replaced() {
    let lab = Lab::with_files().await;
    let without = lab.replica(&["--leader-elect=false"]).await;
    lab.stock(1).await;
    let mine = claim("mine", json!({"sextet": {"files": [{"name": "a", "value": "b"}]}}));
    assert!(message(&lab.reach(&mine, "InvalidConfiguration").await).contains("without sextet.claimFiles"));
    lab.apply(&template(offering_files())).await;
    lab.wait_for(CLAIM, "lab/mine", |it| message(it).contains("--claim-files"))
        .await;
    until("a member with the mount", async || {
        let members = lab.members().await;
        members.len() == 1 && is_ready(&members[0]) && members[0]["spec"]["sextet"]["files"].is_object()
    })
    .await;
    assert!(
        without
            .link
            .requests()
            .iter()
            .all(|request| request.resource != "secrets")
    );
    drop(without);
    let _replica = lab.replica(&["--leader-elect=false", "--claim-files"]).await;
    assert!(bound(&lab.wait_for(CLAIM, "lab/mine", is_ready).await).starts_with("lab/warm-"));
}

#[tokio::test]
async fn a_bad_file_holds_up_no_revocation() {
    let lab = Lab::with_files().await;
    let _replica = lab.replica(FLAGS).await;
    lab.apply(&shared("ann", "first")).await;
    lab.stock_with(0, offering_files(), json!({})).await;
    let mut ann = claim("ann", reading("ann"));
    let files = files_of(&lab, &lab.serve(&ann).await).await;
    ann["spec"]["env"] = json!([{"name": "a b", "value": ""}]);
    lab.reach(&ann, "InvalidConfiguration").await;
    wait_for_token(&lab, &files, Some("first")).await;
    lab.apply(&shared("ann", &"x".repeat(1 << 20))).await;
    ann["spec"]["env"] = json!([{"name": "more", "value": "than fits"}]);
    assert!(message(&lab.reach(&ann, "InvalidConfiguration").await).contains("bytes"));
    lab.apply(&shared("ann", "second")).await;
    ann["spec"]["env"] = json!([{"name": "token", "value": "twice"}]);
    lab.reach(&ann, "InvalidConfiguration").await;
    wait_for_token(&lab, &files, Some("second")).await;
    lab.delete("Secret", "lab/ann").await;
    wait_for_token(&lab, &files, None).await;
}

#[tokio::test]
async fn a_member_whose_secret_is_there_already_goes_to_no_claim() {
    let lab = Lab::with_files().await;
    let replica = lab.replica(FLAGS).await;
    lab.stock_with(1, offering_files(), json!({})).await;
    let files = mounted(&lab.list("Pod").await[0]);
    lab.apply(&secret(files.trim_start_matches("lab/"), json!({}), "restored"))
        .await;
    assert!(replica.link.settle(CALM).await);
    assert_eq!(bound(&lab.serve(&claim("mine", json!({}))).await), "lab/mine");
}
