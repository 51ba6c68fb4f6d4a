//! Heimdallr's real operator, installed from its own manifests.

use std::{fs, path::Path, process::Command, time::Duration};

use base64::{Engine, prelude::BASE64_STANDARD};
use kube_utils::{
    CancellationToken,
    axum::{Json, Router},
    pki::{Identity, Subject},
    tls::{self, FileCertificates},
};
use serde_json::{Value, json};
use testkit::{Scratch, Task, documents, eventually_within, opaque_crd, switch, tool};
use tokio::net::TcpListener;

use super::{REPOSITORY, Site, etcd_files};

const NAMESPACE: &str = "heimdallr";
const DEPLOYMENT: &str = "heimdallr-operator";
const IMAGES: &str = "ghcr.io/f110/heimdallr";
/// The operator gives the sidecar its own version, which is the first unless the build has set one.
const SIDECAR_TAGS: [&str; 2] = ["development", "v0.15.0"];
/// What its members' scripts call.
const APPLETS: [&str; 9] = ["cut", "echo", "grep", "ls", "mkdir", "rm", "sh", "sleep", "tr"];
const PULL_POLICY: &str = "e2e-pull-policy";
const PATIENCE: Duration = Duration::from_mins(5);

/// The operator of f110/heimdallr v0.15.0 in the namespace `heimdallr`, with its CRDs, RBAC and webhooks.
///
/// When dropped it deletes all that, whoever has the CRDs by then. A failing test gets its log instead.
pub struct Upstream<'a> {
    site: &'a Site,
    files: Scratch,
    _pull_policy: Task,
}

impl<'a> Upstream<'a> {
    /// Installs it from the folder in `SEXTET_HEIMDALLR`, with images for members of the etcd `versions`, and
    /// [starts](Self::start) it. CRDs of the same names are deleted first.
    pub async fn install(site: &'a Site, versions: &[&str]) -> Self {
        let folder = switch::upstream("SEXTET_HEIMDALLR");
        let files = Scratch::new();
        load_images(site, &folder, versions, &files).await;
        let now = jiff::Timestamp::now();
        let authority = Identity::authority(&Subject::named("webhooks"), now).unwrap();
        let names = [format!("webhook.{NAMESPACE}.svc")];
        let server = authority.issue(&names, &[[127, 0, 0, 1].into()], now).unwrap();
        let bundle = json!(BASE64_STANDARD.encode(authority.certificate().pem()));

        let base = folder.join("source/operator/deploy/prod");
        let mut objects = documents(&site.kubectl(&["kustomize", base.to_str().unwrap()]).await);
        for object in &mut objects {
            fit(object, &server, &bundle);
        }
        let list = json!({"apiVersion": "v1", "kind": "List", "items": objects});
        files.write("manifests.json", list.to_string());
        let upstream = Self {
            _pull_policy: never_pull(site, &server, &bundle, &files).await,
            site,
            files,
        };

        // It exits unless this group is served.
        let certificates = "certificates.cert-manager.io";
        if site.get("CustomResourceDefinition", certificates).await.is_none() {
            let crd = opaque_crd("cert-manager.io/v1", "Certificate", "certificates", "Namespaced");
            site.install_crds([crd]).await;
        }
        site.kubectl(&["delete", "--ignore-not-found", &upstream.manifests()])
            .await;
        upstream.start().await;
        upstream
    }

    /// Applies its manifests, and waits until its webhook lets writes through.
    pub async fn start(&self) {
        self.site.kubectl(&["apply", &self.manifests()]).await;
        let metadata = json!({"namespace": NAMESPACE, "name": "probe"});
        let spec = json!({"members": 1, "version": "", "defragmentSchedule": ""});
        let probe =
            json!({"apiVersion": "etcd.f110.dev/v1alpha2", "kind": "EtcdCluster", "metadata": metadata, "spec": spec});
        let probe = serde_json::from_value(probe).unwrap();
        let clusters = self.site.collection("EtcdCluster", Some(NAMESPACE)).await;
        let dry_run = kube::api::PostParams {
            dry_run: true,
            ..Default::default()
        };
        eventually_within(PATIENCE, "upstream's webhook to answer", async || {
            let deployment = self
                .site
                .get("Deployment", &format!("{NAMESPACE}/{DEPLOYMENT}"))
                .await?;
            deployment["status"]["readyReplicas"].as_u64()?;
            clusters.create(&dry_run, &probe).await.ok()
        })
        .await;
    }

    fn manifests(&self) -> String {
        format!("--filename={}", self.files.join("manifests.json").display())
    }
}

impl Drop for Upstream<'_> {
    fn drop(&mut self) {
        let kubectl = |args: &[&str]| {
            let mut kubectl = Command::new(tool("kubectl"));
            kubectl.env("KUBECONFIG", std::env::var_os("SEXTET_E2E_KUBECONFIG").unwrap());
            String::from_utf8_lossy(&kubectl.args(args).output().unwrap().stdout).into_owned()
        };
        kubectl(&["delete", "mutatingwebhookconfiguration", PULL_POLICY]);
        if std::thread::panicking() {
            let pods = format!("--selector=control-plane={DEPLOYMENT}");
            let log = kubectl(&["logs", &pods, "--tail=40", "--namespace", NAMESPACE]);
            eprintln!("--- upstream's operator\n{log}");
        } else {
            kubectl(&["delete", "--ignore-not-found", "--timeout=90s", &self.manifests()]);
        }
    }
}

/// Gives a manifest our image, and a certificate in place of upstream's, which has expired.
fn fit(object: &mut Value, server: &Identity, bundle: &Value) {
    match object["kind"].as_str().unwrap() {
        "CustomResourceDefinition" => {
            object["spec"]["conversion"]["webhook"]["clientConfig"]["caBundle"] = bundle.clone();
        }
        "ValidatingWebhookConfiguration" => object["webhooks"][0]["clientConfig"]["caBundle"] = bundle.clone(),
        "Secret" => {
            object["stringData"] = json!({"webhook.crt": server.certificate().pem(), "webhook.key": server.key_pem()});
        }
        "Deployment" => {
            let operator = &mut object["spec"]["template"]["spec"]["containers"][0];
            operator["image"] = format!("{IMAGES}/operator:{}", SIDECAR_TAGS[0]).into();
            operator["resources"]["limits"].take();
        }
        _ => {}
    }
}

async fn load_images(site: &Site, folder: &Path, versions: &[&str], files: &Scratch) {
    let [shell, empty] = ["shell", "empty"].map(|name| files.join(name));
    fs::create_dir(&empty).unwrap();
    fs::create_dir(&shell).unwrap();
    fs::copy(tool("busybox"), shell.join("busybox")).unwrap();
    for applet in APPLETS {
        std::os::unix::fs::symlink("busybox", shell.join(applet)).unwrap();
    }
    let shell = format!("{}=/bin", shell.display());
    let program = |name: &str| format!("{}=/program", folder.join(name).display());
    let load = async |name: String, entrypoint: &str, files: &[String]| {
        let args = [&name, entrypoint].into_iter().chain(files.iter().map(String::as_str));
        site.load_new_image(&args.collect::<Vec<_>>()).await;
    };

    let operator = [program("heimdallrcontroller"), format!("{}=/tmp", empty.display())];
    load(format!("{IMAGES}/operator:{}", SIDECAR_TAGS[0]), "/program", &operator).await;
    for tag in SIDECAR_TAGS {
        let sidecar = [program("discovery-sidecar")];
        load(format!("{IMAGES}/discovery-sidecar:{tag}"), "/program", &sidecar).await;
    }
    for tag in versions {
        let with_shell = [etcd_files(tag), vec![shell.clone()]].concat();
        load(format!("{REPOSITORY}:{tag}"), "", &with_shell).await;
    }
    load("docker.io/library/busybox:latest".to_owned(), "", &[shell]).await;
}

/// Its members start with `busybox:latest`, which the kubelet would always pull, and the node has no registry.
async fn never_pull(site: &Site, server: &Identity, bundle: &Value, files: &Scratch) -> Task {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("https://{}/", listener.local_addr().unwrap());
    let chain = files.write("tls.crt", server.certificate().pem());
    let certificates = FileCertificates::load(chain, files.write("tls.key", server.key_pem()));
    let config = tls::server_config(certificates.unwrap()).unwrap();
    let router = Router::new().fallback(async |Json(mut review): Json<Value>| {
        let patch = json!([{"op": "add", "path": "/spec/initContainers/0/imagePullPolicy", "value": "Never"}]);
        review["response"] = json!({
            "uid": review["request"].take()["uid"], "allowed": true,
            "patchType": "JSONPatch", "patch": BASE64_STANDARD.encode(patch.to_string()),
        });
        Json(review)
    });
    let is_member = "has(object.spec.initContainers) && object.spec.initContainers[0].image == 'busybox:latest'";
    site.apply(&json!({
        "apiVersion": "admissionregistration.k8s.io/v1", "kind": "MutatingWebhookConfiguration",
        "metadata": {"name": PULL_POLICY},
        "webhooks": [{
            "name": "pull-policy.e2e.test", "admissionReviewVersions": ["v1"], "sideEffects": "None",
            "clientConfig": {"url": url, "caBundle": bundle},
            "matchConditions": [{"name": "members", "expression": is_member}],
            "rules": [{"apiGroups": [""], "apiVersions": ["v1"], "resources": ["pods"], "operations": ["CREATE"]}],
        }],
    }))
    .await;
    Task::spawn(tls::serve(listener, router, config, CancellationToken::new()))
}
