//! A cluster with a real node: the one from `hack/node`, or the user's if they ask.

use std::{
    env,
    ops::Deref,
    path::{Path, PathBuf},
    process::Command,
    sync::Once,
};

use serde_json::Value;
use testkit::{Api, Chart, Process, Scratch, repository, tool};

/// The cluster that `hack/e2e` has named, with the namespaces that one test works in.
///
/// When dropped it deletes them, after printing their events and logs if the test has failed.
pub struct Live {
    api: Api,
    kubeconfig: PathBuf,
    namespaces: Vec<String>,
    diagnosis: Once,
}

impl Live {
    /// Connects, and creates `namespaces`. It refuses to take over one that exists.
    pub async fn connect(namespaces: &[&str]) -> Self {
        // Not KUBECONFIG, so that a stray `cargo test` cannot reach the user's own cluster.
        let kubeconfig = PathBuf::from(env::var_os("SEXTET_E2E_KUBECONFIG").expect("run these tests through hack/e2e"));
        let mut live = Self {
            api: Api::from_kubeconfig(&kubeconfig).await,
            kubeconfig,
            namespaces: Vec::new(),
            diagnosis: Once::new(),
        };
        for namespace in namespaces {
            live.kubectl(&["create", "namespace", namespace]).await;
            live.namespaces.push((*namespace).to_owned());
            live.wait_for("ServiceAccount", &format!("{namespace}/default"), |_| true)
                .await;
        }
        live
    }

    /// Runs kubectl, and returns what it prints.
    pub async fn kubectl(&self, args: &[&str]) -> String {
        Process::output(&mut self.kubectl_command(args)).await
    }

    /// One of the tools, pointed at this cluster.
    pub fn command(&self, name: &str) -> Command {
        let mut command = Command::new(tool(name));
        command.env("KUBECONFIG", &self.kubeconfig);
        command
    }

    /// Makes an image from `hack/image`'s arguments after the archive, and loads it into the cluster.
    pub async fn load_new_image(&self, args: &[&str]) {
        self.load_new_image_as(None, args).await;
    }

    pub(crate) async fn load_new_image_as(&self, user: Option<&str>, args: &[&str]) {
        let scratch = Scratch::within(&env::temp_dir());
        Process::output(
            Command::new(repository().join("hack/image"))
                .arg(scratch.join("image.tar"))
                .args(args)
                .envs(user.map(|user| ("SEXTET_IMAGE_USER", user))),
        )
        .await;
        self.load_image(&scratch.join("image.tar")).await;
    }

    /// Loads the image that `hack/images` has made of a controller.
    pub async fn load_controller_image(&self, name: &str) {
        self.load_image(&PathBuf::from(env::var_os("SEXTET_IMAGES").unwrap()).join(format!("{name}.tar")))
            .await;
    }

    /// Loads the chart's image, installs the chart from a package, and waits until it is ready.
    pub async fn install(&self, chart: &Chart) -> Release<'_> {
        self.load_controller_image(chart.name()).await;
        let release = Release {
            live: self,
            name: chart.name().to_owned(),
            namespace: chart.namespace().to_owned(),
        };
        let archives = Scratch::new();
        self.helm(&chart.packaged(&archives).await, &["install"]).await;
        release
    }

    /// Upgrades the release to `chart`, and waits until it is ready.
    pub async fn upgrade(&self, chart: &Chart) {
        self.helm(chart, &["upgrade", "--reset-values"]).await;
    }

    /// The Pods in a namespace that are not being deleted.
    pub async fn pods(&self, namespace: &str) -> Vec<Value> {
        let is_there =
            |pod: &Value| pod["metadata"]["namespace"] == namespace && pod["metadata"]["deletionTimestamp"].is_null();
        self.list("Pod").await.into_iter().filter(is_there).collect()
    }

    /// What the Pod `namespace/name` has logged; empty until it has started.
    pub async fn logs(&self, key: &str) -> String {
        let (namespace, name) = key.split_once('/').unwrap();
        let pods = kube::Api::<k8s_openapi::api::core::v1::Pod>::namespaced(self.client(), namespace);
        pods.logs(name, &kube::api::LogParams::default())
            .await
            .unwrap_or_default()
    }

    async fn load_image(&self, archive: &Path) {
        let loader = format!("{} \"$1\"", env::var("SEXTET_IMAGE_LOADER").unwrap());
        Process::output(
            Command::new("sh")
                .args(["-c", &loader, "loader"])
                .arg(archive)
                .env("KUBECONFIG", &self.kubeconfig),
        )
        .await;
    }

    async fn helm(&self, chart: &Chart, words: &[&str]) {
        Process::output(
            chart
                .helm(&[words, &["--wait", "--timeout=150s"]].concat())
                .env("KUBECONFIG", &self.kubeconfig),
        )
        .await;
    }

    fn kubectl_command(&self, args: &[&str]) -> Command {
        let mut kubectl = self.command("kubectl");
        kubectl.args(args);
        kubectl
    }

    fn print_diagnosis(&self) {
        let output = |args: &[&str]| {
            let output = self
                .kubectl_command(args)
                .output()
                .map(|output| [output.stdout, output.stderr].concat());
            String::from_utf8_lossy(&output.unwrap_or_default()).into_owned()
        };
        for namespace in &self.namespaces {
            eprintln!(
                "--- {namespace}\n{}",
                output(&["get", "pods,events", "--namespace", namespace])
            );
            for pod in output(&["get", "pods", "--output=name", "--namespace", namespace]).lines() {
                eprintln!(
                    "--- {pod}\n{}",
                    output(&["logs", pod, "--all-containers", "--tail=30", "--namespace", namespace])
                );
            }
        }
    }
}

impl Deref for Live {
    type Target = Api;

    fn deref(&self) -> &Api {
        &self.api
    }
}

impl Drop for Live {
    fn drop(&mut self) {
        if std::thread::panicking() {
            self.diagnosis.call_once(|| self.print_diagnosis());
        }
        // With no name, kubectl deletes none.
        let _ = self
            .kubectl_command(&["delete", "namespace", "--timeout=90s"])
            .args(&self.namespaces)
            .output();
    }
}

/// An installed chart, which is uninstalled when dropped.
#[must_use = "dropping it uninstalls the chart"]
pub struct Release<'a> {
    live: &'a Live,
    name: String,
    namespace: String,
}

impl Drop for Release<'_> {
    fn drop(&mut self) {
        if std::thread::panicking() {
            // The controller's own logs are about to go.
            self.live.diagnosis.call_once(|| self.live.print_diagnosis());
        }
        let mut helm = self.live.command("helm");
        helm.args(["uninstall", &self.name, "--wait", "--namespace", &self.namespace]);
        let output = helm.output().unwrap();
        assert!(
            output.status.success() || std::thread::panicking(),
            "{}",
            String::from_utf8_lossy(&output.stderr)
        );
        // It would keep the next test's installation waiting for over a minute.
        let claim = format!("lease/sextet-{}-all", self.name);
        let _ = self
            .live
            .kubectl_command(&["delete", "--namespace=kube-system", &claim])
            .output();
    }
}
