use e2e::{controller, example_file, print_table};
use grant_issuer::{Issuer, Keys, Token};
use serde_json::{Value, json};
use testkit::{Chart, Cluster, Process, Program, documents, eventually, free_port, http_get, secret_entry};

use crate::{Shown, say};

pub(crate) async fn show(cluster: &Cluster) -> Shown {
    say("grant-issuer: installing its chart's CRD and RBAC, and three CapacityGrants, one of them unsafe");
    let account = Chart::new("grant-issuer", "fiberd-system").grant_access(cluster).await;
    for file in ["tenant.yaml", "trusted.yaml", "untrusted.yaml"] {
        cluster.apply_yaml(&example_file("grant-issuer", file)).await;
    }
    let mut careless = documents(&example_file("grant-issuer", "trusted.yaml")).remove(0);
    careless["metadata"]["name"] = "careless".into();
    careless["spec"]["pod"]["serviceAccountName"] = "admin".into();
    cluster.apply(&careless).await;

    let addr = format!("127.0.0.1:{}", free_port());
    let url = format!("http://{addr}");
    let command = |words: &[&str]| {
        let mut command = controller("grant-issuer");
        command
            .args(words)
            .args(["--namespace=fiberd-system", "--addr", &addr, "--issuer", &url])
            .env("KUBECONFIG", &account.kubeconfig);
        command
    };
    say("`grant-issuer plan` says what it would write, and writes nothing");
    let mut plan = Process::spawn(&mut command(&["plan"]));
    let found_work = plan.wait().await.code() == Some(2);
    println!();
    plan.stdout()
        .lines()
        .take_while(|line| !line.is_empty())
        .for_each(|line| println!("  {line}"));
    println!();

    say("Running it, and checking each token against the keys that it publishes");
    let controller = Program::start(&mut command(&["--leader-elect"])).await;
    let mut rows = Vec::new();
    let mut outcomes = Vec::new();
    for name in ["thumbnails", "plugins", "careless"] {
        let is_settled = |grant: &Value| grant["status"]["ready"] == true || grant["status"]["message"].is_string();
        let status = cluster
            .wait_for("CapacityGrant", &format!("media/{name}"), is_settled)
            .await["status"]
            .take();
        let pod = cluster.get("Pod", &format!("media/{name}-grant")).await;
        let token = verified(cluster, &url, name).await;
        outcomes.push((pod.is_some(), token.is_some()));
        let text = |value: &Value| value.as_str().unwrap_or("-").to_owned();
        let verdict = match token {
            Some(token) => {
                format!(
                    "verified: {} fibers until {}",
                    token.grant().fibers.max,
                    token.expires_at().unwrap()
                )
            }
            None => format!("none: {}", text(&status["message"]).split(" (").next().unwrap()),
        };
        rows.push([
            name.to_owned(),
            text(&pod.unwrap_or_default()["metadata"]["name"]),
            text(&status["endpoint"]),
            verdict,
        ]);
    }
    print_table(["GRANT", "POD", "ENDPOINT", "TOKEN"], &rows);

    say("Overwriting a token with rubbish");
    cluster
        .patch(
            "Secret",
            "media/thumbnails-grant",
            json!({"stringData": {"grant.jwt": "rubbish"}}),
        )
        .await;
    eventually("a new token", async || verified(cluster, &url, "thumbnails").await).await;
    say("It has been replaced by one that verifies");
    Shown {
        is_right: found_work && outcomes == [(true, true), (true, true), (false, false)],
        _controller: controller,
    }
}

async fn verified(cluster: &Cluster, url: &str, name: &str) -> Option<Token> {
    let token = secret_entry(
        &cluster.get("Secret", &format!("media/{name}-grant")).await?,
        "grant.jwt",
    )?;
    let discovery = http_get(&format!("{url}/.well-known/openid-configuration"))
        .await?
        .json();
    let keys = Keys::from_jwks(http_get(discovery["jwks_uri"].as_str()?).await?.text.as_bytes()).ok()?;
    Issuer::new(keys, url)
        .verify(&token, &format!("{name}-grant.media"))
        .ok()
}
