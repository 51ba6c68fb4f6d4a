use std::process::Command;

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use grant_issuer::{Issuer, Keys, Token};
use serde_json::{Value, json};
use testkit::{Account, Chart, Cluster, Kubelet, Link, Program, eventually, free_port, http_get, secret_entry};

pub(crate) const BINARY: &str = env!("CARGO_BIN_EXE_grant-issuer");
pub(crate) const URL: &str = "http://grant-issuer.system.svc:8080";
pub(crate) const KEY_SECRET: &str = "system/grant-issuer-key";
pub(crate) const GRANT: &str = "CapacityGrant";

pub(crate) fn chart() -> Chart {
    Chart::new("grant-issuer", "system")
}

/// A valid grant in the namespace `shop`, with `spec` merged in.
#[expect(clippy::needless_pass_by_value, reason = "reads better at the call")]
pub(crate) fn grant(name: &str, spec: Value) -> Value {
    let mut grant = json!({
        "apiVersion": "fiberd.io/v1alpha1",
        "kind": GRANT,
        "metadata": {"namespace": "shop", "name": name},
        "spec": {"template": "checkout", "fibers": {"max": 4}, "isolation": "TRUSTED", "pod": {"image": "agent:1"}},
    });
    json_patch::merge(&mut grant["spec"], &spec);
    grant
}

pub(crate) fn entry(name: &str, text: &str) -> Value {
    json!({"stringData": {name: text}})
}

/// The header (0) or the claims (1) of a token, unchecked.
pub(crate) fn part(token: &str, index: usize) -> Value {
    let bytes = token
        .split('.')
        .nth(index)
        .and_then(|part| BASE64_URL_SAFE_NO_PAD.decode(part).ok());
    bytes
        .and_then(|bytes| serde_json::from_slice(&bytes).ok())
        .unwrap_or_default()
}

pub(crate) fn is_ready(grant: &Value) -> bool {
    grant["status"]["ready"] == true && grant["status"]["message"].is_null()
}

/// What an administrator does for a namespace that may have agents.
pub(crate) async fn allow_agents(cluster: &Cluster, namespace: &str) {
    cluster.ensure_namespace(namespace).await;
    let labels = json!({"pod-security.kubernetes.io/enforce": "privileged"});
    cluster
        .patch("Namespace", namespace, json!({"metadata": {"labels": labels}}))
        .await;
}

/// A cluster with the chart's CRD and RBAC, and a simulated kubelet.
pub(crate) struct Shop {
    pub(crate) account: Account,
    _kubelet: Kubelet,
    pub(crate) cluster: Cluster,
}

impl Shop {
    pub(crate) async fn open() -> Self {
        Self::on(Cluster::start().await).await
    }

    pub(crate) async fn on(cluster: Cluster) -> Self {
        allow_agents(&cluster, "shop").await;
        Self {
            account: chart().grant_access(&cluster).await,
            _kubelet: Kubelet::start(&cluster),
            cluster,
        }
    }

    pub(crate) async fn replica(&self, flags: &[&str]) -> Replica {
        Replica::start(&self.account, flags).await
    }

    /// Applies a grant, and waits until it is ready.
    pub(crate) async fn serve(&self, name: &str, spec: Value) -> Value {
        self.apply(&grant(name, spec)).await;
        self.ready(name).await
    }

    pub(crate) async fn ready(&self, name: &str) -> Value {
        self.wait_for(GRANT, &format!("shop/{name}"), is_ready).await
    }

    /// Waits for a message with this start, and returns the status.
    pub(crate) async fn message(&self, name: &str, start: &str) -> Value {
        let has_message = |grant: &Value| {
            grant["status"]["message"]
                .as_str()
                .is_some_and(|message| message.starts_with(start))
        };
        self.wait_for(GRANT, &format!("shop/{name}"), has_message).await["status"].take()
    }

    pub(crate) async fn pod(&self, name: &str) -> Option<Value> {
        self.get("Pod", &format!("shop/{name}-grant")).await
    }

    pub(crate) async fn token(&self, name: &str) -> Option<String> {
        secret_entry(&self.get("Secret", &format!("shop/{name}-grant")).await?, "grant.jwt")
    }

    /// Waits for a stored token whose claims satisfy `holds`.
    pub(crate) async fn token_where(&self, name: &str, holds: impl Fn(&Value) -> bool) -> String {
        eventually("a token", async || {
            self.token(name).await.filter(|token| holds(&part(token, 1)))
        })
        .await
    }

    /// Waits until the stored token has been replaced by a later one.
    pub(crate) async fn renewal(&self, name: &str) -> String {
        let before = part(&self.token(name).await.unwrap(), 1)["exp"].as_i64();
        self.token_where(name, |claims| claims["exp"].as_i64() > before).await
    }
}

impl std::ops::Deref for Shop {
    type Target = Cluster;

    fn deref(&self) -> &Cluster {
        &self.cluster
    }
}

/// The binary, running behind a link of its own.
pub(crate) struct Replica {
    pub(crate) program: Program,
    pub(crate) link: Link,
    pub(crate) url: String,
}

impl Replica {
    pub(crate) async fn start(account: &Account, flags: &[&str]) -> Self {
        Self::start_on(Link::to(&account.client).await, flags).await
    }

    pub(crate) async fn start_on(link: Link, flags: &[&str]) -> Self {
        let addr = format!("127.0.0.1:{}", free_port());
        let program = Program::start(command(&link).args(["-addr", &addr]).args(flags)).await;
        Self {
            program,
            link,
            url: format!("http://{addr}"),
        }
    }

    pub(crate) async fn jwks(&self) -> String {
        http_get(&format!("{}/openid/v1/jwks", self.url))
            .await
            .expect("the JWKS should be served")
            .text
    }

    pub(crate) async fn kids(&self) -> Vec<String> {
        Keys::from_jwks(self.jwks().await.as_bytes())
            .unwrap()
            .published()
            .iter()
            .map(|key| key.kid().to_owned())
            .collect()
    }

    /// Checks a token as the agent of the grant `name` would.
    pub(crate) async fn verify(&self, token: &str, name: &str) -> Option<Token> {
        self.verify_for(token, &format!("{name}-grant.shop")).await
    }

    pub(crate) async fn verify_for(&self, token: &str, audience: &str) -> Option<Token> {
        Issuer::new(Keys::from_jwks(self.jwks().await.as_bytes()).unwrap(), URL)
            .verify(token, audience)
            .ok()
    }

    pub(crate) async fn minted(&self, reason: &str) -> u64 {
        self.program
            .metric(&format!(r#"grant_issuer_tokens_minted_total{{reason="{reason}"}}"#))
            .await
            .unwrap()
    }
}

pub(crate) fn command(link: &Link) -> Command {
    link.command(BINARY, "system")
}
