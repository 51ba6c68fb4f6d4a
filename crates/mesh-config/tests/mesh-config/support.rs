use std::{fs, os::unix::fs::symlink, path::Path, process::Command};

use serde_json::{Value, json};
use testkit::{Account, Api, Chart, Cluster, Link, Program, Scratch, eventually, free_port};

use crate::{
    authority::{Authority, Leaf},
    webhook::Webhook,
};

pub(crate) const BINARY: &str = env!("CARGO_BIN_EXE_mesh-config");
pub(crate) const KIND: &str = "MeshConfig";
pub(crate) const SYSTEM: &str = "aether-system";
pub(crate) const VALIDATING: &str = "ValidatingWebhookConfiguration";
pub(crate) const MUTATING: &str = "MutatingWebhookConfiguration";
/// The name of the chart's webhook configurations, unless the certificate is generated.
pub(crate) const CONFIGURATION: &str = "mesh-config-aether-system";
pub(crate) const GENERATED: &str = "mesh-config-aether-system-generated";
/// What we say to a rate such as `"2"`. The schema checks no range in quotes, so tests reach us with those.
pub(crate) const OUT_OF_RANGE: &str = "MeshConfig spec failed validation: validation error: proxy.trace_sample_rate: \
                                       must be greater than or equal to 0 and less than or equal to 1";

pub(crate) fn chart() -> Chart {
    Chart::new("mesh-config", SYSTEM)
}

pub(crate) fn spire_chart() -> Chart {
    chart().with(&json!({"tls": {"source": "spire"}}))
}

pub(crate) fn replacing_chart() -> Chart {
    chart().with(&json!({"replacement": {"enabled": true}}))
}

#[expect(clippy::needless_pass_by_value, reason = "reads better at the call")]
pub(crate) fn config(namespace: &str, proxy: Value) -> Value {
    let metadata = json!({"namespace": namespace, "name": "default"});
    json!({"apiVersion": "config.aether.io/v1", "kind": KIND, "metadata": metadata, "spec": {"proxy": proxy}})
}

/// The file with these `key: value` lines under `proxy`.
pub(crate) fn file(lines: &[&str]) -> String {
    lines
        .iter()
        .fold("proxy:\n".to_owned(), |file, line| file + "  " + line + "\n")
}

pub(crate) fn condition(object: &Value) -> &Value {
    let mut conditions = object["status"]["conditions"].as_array().into_iter().flatten();
    conditions
        .find(|condition| condition["type"] == "Projected")
        .unwrap_or(&Value::Null)
}

/// A cluster with the chart's CRD and RBAC.
pub(crate) struct Mesh {
    pub(crate) account: Account,
    pub(crate) cluster: Cluster,
}

impl Mesh {
    pub(crate) async fn open() -> Self {
        Self::with(&chart()).await
    }

    pub(crate) async fn with(chart: &Chart) -> Self {
        let cluster = Cluster::start().await;
        Self {
            account: chart.grant_access(&cluster).await,
            cluster,
        }
    }

    pub(crate) async fn link(&self) -> Link {
        Link::to(&self.account.client).await
    }

    /// A replica that is ready, with a certificate in files.
    pub(crate) async fn replica(&self, flags: &[&str]) -> Replica {
        let replica = Replica::spawn(self.link().await, flags);
        replica.wait_until_ready(true).await;
        replica
    }

    /// A replica of another release, with that chart's flags and role. It need not be ready yet.
    pub(crate) async fn install(&self, chart: &Chart, prepare: impl FnOnce(&Link)) -> Replica {
        let link = Link::to(&chart.grant_access(self).await.client).await;
        prepare(&link);
        let args = chart.args().await;
        let args: Vec<&str> = args.iter().map(String::as_str).collect();
        Replica::from_command(link.command(BINARY, chart.namespace()), link, &args)
    }

    pub(crate) async fn config_map(&self, namespace: &str) -> Option<Value> {
        self.get("ConfigMap", &format!("{namespace}/aether-mesh-config")).await
    }

    pub(crate) async fn wait_for_file(&self, namespace: &str, file: &str) -> Value {
        self.wait_for("ConfigMap", &format!("{namespace}/aether-mesh-config"), |map| {
            map["data"]["mesh-config.yaml"] == file
        })
        .await
    }

    /// Waits for the condition to have this reason for the current spec, and returns it.
    pub(crate) async fn wait_for_reason(&self, namespace: &str, reason: &str) -> Value {
        let has_reason = |object: &Value| {
            condition(object)["reason"] == reason
                && condition(object)["observedGeneration"] == object["metadata"]["generation"]
        };
        condition(&self.wait_for(KIND, &format!("{namespace}/default"), has_reason).await).clone()
    }
}

impl std::ops::Deref for Mesh {
    type Target = Cluster;

    fn deref(&self) -> &Cluster {
        &self.cluster
    }
}

/// The binary, running behind a link of its own.
pub(crate) struct Replica {
    pub(crate) program: Program,
    pub(crate) link: Link,
    pub(crate) webhook: Webhook,
    pub(crate) authority: Authority,
    scratch: Scratch,
}

impl Replica {
    pub(crate) fn spawn(link: Link, flags: &[&str]) -> Self {
        Self::from_command(command(&link), link, flags)
    }

    pub(crate) fn from_command(mut command: Command, link: Link, flags: &[&str]) -> Self {
        let scratch = Scratch::new();
        let authority = Authority::new("files");
        let webhook = Webhook(free_port());
        mount(&scratch.join("certs"), &authority.issue());
        command.arg("--leader-election-id=mesh-config");
        command.arg(format!("--webhook-bind-address=127.0.0.1:{}", webhook.0));
        if !flags.iter().any(|flag| flag.starts_with("--webhook-service")) {
            command.arg("--webhook-cert-dir").arg(scratch.join("certs"));
        }
        let program = Program::spawn(command.args(flags));
        Self {
            program,
            link,
            webhook,
            authority,
            scratch,
        }
    }

    pub(crate) async fn wait_until_ready(&self, ready: bool) {
        let url = format!("{}/readyz", self.program.admin_url());
        let what = if ready { "readiness" } else { "unreadiness" };
        testkit::until(what, async || {
            testkit::http_get(&url)
                .await
                .is_some_and(|reply| (reply.code == 200) == ready)
        })
        .await;
    }

    /// The response to a request with these fields. It is for the creation of `shop/default` unless they say otherwise.
    pub(crate) async fn review(&self, path: &str, fields: Value) -> Value {
        let mut request = json!({"uid": "u", "operation": "CREATE", "namespace": "shop", "name": "default"});
        request
            .as_object_mut()
            .unwrap()
            .extend(fields.as_object().unwrap().clone());
        let review = json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": request});
        let pem = self.authority.pem();
        let (code, mut review) = self
            .webhook
            .post(&pem, path, "application/json", review.to_string())
            .await;
        assert_eq!(code, 200);
        review["response"].take()
    }

    pub(crate) fn replace_certificate(&self, leaf: &Leaf) {
        mount(&self.scratch.join("certs"), leaf);
    }

    /// The log lines whose message has this start.
    pub(crate) fn logged(&self, start: &str) -> Vec<Value> {
        let log = self.program.stderr();
        let lines = log.lines().filter_map(|line| line.parse::<Value>().ok());
        lines
            .filter(|line| line["message"].as_str().unwrap().starts_with(start))
            .collect()
    }

    pub(crate) async fn wait_for_log(&self, start: &str, holds: impl Fn(&Value) -> bool) -> Value {
        eventually(start, async || self.logged(start).into_iter().find(&holds)).await
    }
}

/// Writes a key pair as the kubelet does: into a new folder, and then one link is swapped.
pub(crate) fn mount(folder: &Path, leaf: &Leaf) {
    let version = folder.join(format!("..{}", fastrand::u64(..)));
    fs::create_dir_all(&version).unwrap();
    for (name, pem) in [
        ("tls.crt", leaf.certificate.pem()),
        ("tls.key", leaf.key.serialize_pem()),
    ] {
        fs::write(version.join(name), pem).unwrap();
        if !folder.join(name).is_symlink() {
            symlink(Path::new("..data").join(name), folder.join(name)).unwrap();
        }
    }
    symlink(version, folder.join("..next")).unwrap();
    fs::rename(folder.join("..next"), folder.join("..data")).unwrap();
}

pub(crate) fn command(link: &Link) -> Command {
    link.command(BINARY, SYSTEM)
}

/// Creates a configuration with two webhooks, which no request matches.
pub(crate) async fn idle_configuration(api: &Api, kind: &str, name: &str) {
    let webhook = |name| {
        let client = json!({"url": "https://127.0.0.1:1/"});
        json!({"name": name, "clientConfig": client, "sideEffects": "None", "admissionReviewVersions": ["v1"]})
    };
    let webhooks = ["a.example.org", "b.example.org"].map(webhook);
    let version = "admissionregistration.k8s.io/v1";
    api.apply(&json!({"apiVersion": version, "kind": kind, "metadata": {"name": name}, "webhooks": webhooks}))
        .await;
}
