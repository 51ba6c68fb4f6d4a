use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
    process::Command,
    sync::Arc,
};

use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::sync::OnceCell;

use crate::{Account, Cluster, Process, Scratch, documents, repository, tool};

type Rendering = Arc<OnceCell<Arc<[Value]>>>;

/// By command line. Most tests of a crate ask for the same, and it is thousands of lines of YAML.
static RENDERED: Mutex<BTreeMap<String, Rendering>> = Mutex::new(BTreeMap::new());

const RBAC_KINDS: [&str; 5] = [
    "ServiceAccount",
    "ClusterRole",
    "ClusterRoleBinding",
    "Role",
    "RoleBinding",
];

/// A controller's Helm chart, as a release of the same name.
#[derive(Clone)]
pub struct Chart {
    name: String,
    namespace: String,
    values: Value,
    /// The folder, or an archive of it.
    source: PathBuf,
}

impl Chart {
    /// The chart `charts/<name>` with its default values, released in `namespace`.
    pub fn new(name: &str, namespace: &str) -> Self {
        let source = repository().join("charts").join(name);
        Self {
            name: name.to_owned(),
            namespace: namespace.to_owned(),
            values: json!({}),
            source,
        }
    }

    /// Overrides values.
    pub fn with(mut self, values: &Value) -> Self {
        json_patch::merge(&mut self.values, values);
        self
    }

    /// The same release, from an archive that `helm package` puts into `empty`.
    pub async fn packaged(&self, empty: &Scratch) -> Self {
        let folder = empty.join("");
        Process::output(
            Command::new(tool("helm"))
                .arg("package")
                .arg(&self.source)
                .arg("--destination")
                .arg(&folder),
        )
        .await;
        Self {
            source: fs::read_dir(folder).unwrap().next().unwrap().unwrap().path(),
            ..self.clone()
        }
    }

    /// The same release, from the chart in another checkout.
    pub(crate) fn in_checkout(&self, checkout: &Path) -> Self {
        Self {
            source: checkout.join("charts").join(&self.name),
            ..self.clone()
        }
    }

    /// The chart's name, which is also the release's.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The release's namespace.
    pub fn namespace(&self) -> &str {
        &self.namespace
    }

    /// `helm` with `words`, then this release, chart, namespace and values.
    pub fn helm(&self, words: &[&str]) -> Command {
        let mut helm = Command::new(tool("helm"));
        helm.args(words)
            .arg(&self.name)
            .arg(&self.source)
            .args(["--namespace", &self.namespace]);
        for (name, value) in self.values.as_object().into_iter().flatten() {
            helm.arg("--set-json").arg(format!("{name}={value}"));
        }
        helm
    }

    /// The objects that the chart renders.
    pub async fn render(&self) -> Vec<Value> {
        self.rendered().await.to_vec()
    }

    async fn rendered(&self) -> Arc<[Value]> {
        let mut helm = self.helm(&["template", "--kube-version=1.34.0"]);
        let once = Arc::clone(RENDERED.lock().entry(format!("{helm:?}")).or_default());
        let render = || async move { documents(&Process::output(&mut helm).await).into() };
        Arc::clone(once.get_or_init(render).await)
    }

    /// The flags that the chart gives the controller.
    pub async fn args(&self) -> Vec<String> {
        let mut deployment = self
            .render()
            .await
            .into_iter()
            .find(|object| object["kind"] == "Deployment")
            .unwrap();
        serde_json::from_value(deployment["spec"]["template"]["spec"]["containers"][0]["args"].take()).unwrap()
    }

    /// Installs the chart's CRDs and RBAC, and returns the account that its Pods would run as.
    pub async fn grant_access(&self, cluster: &Cluster) -> Account {
        let objects = self.rendered().await;
        let of_kinds = |kinds: &[&str]| -> Vec<Value> {
            objects
                .iter()
                .filter(|object| kinds.iter().any(|kind| object["kind"] == *kind))
                .cloned()
                .collect()
        };
        cluster.install_crds(of_kinds(&["CustomResourceDefinition"])).await;
        let deployment = of_kinds(&["Deployment"]).remove(0);
        let account = deployment["spec"]["template"]["spec"]["serviceAccountName"]
            .as_str()
            .unwrap();
        cluster
            .account(&format!("{}/{account}", self.namespace), &of_kinds(&RBAC_KINDS))
            .await
    }

    /// Fails if the chart's CRDs and rules are not what `binary` prints, or its values schema is not the
    /// common one plus its own part. Under `hack/generate` it writes them instead.
    pub async fn assert_generated_files_are_current(&self, binary: &str) {
        let crds = Process::output(Command::new(binary).args(["crds", "--default-status"])).await;
        let rules = Process::output(Command::new(binary).arg("rbac")).await;
        let part = |chart: &str| {
            documents(&fs::read_to_string(self.source.with_file_name(chart).join("values.schema.yaml")).unwrap())
                .remove(0)
        };
        let mut schema = part("common");
        json_patch::merge(&mut schema, &part(&self.name));
        let files = [
            ("crds.yaml", format!("# Written by hack/generate.\n{crds}")),
            ("rbac.yaml", format!("# Written by hack/generate.\n{rules}")),
            ("values.schema.json", format!("{schema:#}\n")),
        ];
        for (name, wanted) in files {
            let path = self.source.join(name);
            if std::env::var_os("SEXTET_GENERATE").is_some() {
                fs::write(&path, &wanted).unwrap();
            }
            assert!(
                fs::read_to_string(&path).is_ok_and(|found| found == wanted),
                "{} is stale; run hack/generate",
                path.display()
            );
        }
    }

    /// Fails unless the chart keeps the promises that all of Sextet's charts make.
    pub async fn assert_conventions(&self, cluster: &Cluster) {
        let objects = self.render().await;
        let one = |kind: &str| {
            objects
                .iter()
                .find(|object| object["kind"] == kind)
                .unwrap_or_else(|| panic!("no {kind}"))
        };
        for role in objects.iter().filter(|object| object["rules"].is_array()) {
            assert!(!role["rules"].to_string().contains('*'), "a wildcard in {role}");
            assert!(
                !role["metadata"].to_string().contains("aggregate-to"),
                "aggregation in {role}"
            );
        }
        assert_eq!(
            one("CustomResourceDefinition")["metadata"]["annotations"]["helm.sh/resource-policy"],
            "keep"
        );
        assert_eq!(
            (
                &one("Deployment")["spec"]["replicas"],
                &one("PodDisruptionBudget")["spec"]["maxUnavailable"]
            ),
            (&2.into(), &1.into())
        );

        // The API server judges the Pod itself; a Deployment would only draw a warning.
        let template = &one("Deployment")["spec"]["template"];
        let mut pod = json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"namespace": "restricted", "name": self.name}, "spec": template["spec"]});
        // The host network, with the host ports that it implies, is the one exception allowed.
        if pod["spec"].as_object_mut().unwrap().remove("hostNetwork").is_some() {
            pod["spec"]["containers"][0]["ports"].take();
        }
        let labels = json!({"pod-security.kubernetes.io/enforce": "restricted"});
        cluster
            .apply(
                &json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "restricted", "labels": labels}}),
            )
            .await;
        cluster.apply(&pod).await;

        let switched = json!({"crds": {"install": false}, "serviceMonitor": {"enabled": true}});
        let switched = self.clone().with(&switched).render().await;
        let has = |objects: &[Value], kind: &str| objects.iter().any(|object| object["kind"] == kind);
        assert!(
            has(&switched, "ServiceMonitor")
                && !has(&objects, "ServiceMonitor")
                && !has(&switched, "CustomResourceDefinition")
        );

        let blanked = ["tolerations", "extraArgs", "extraEnv", "podLabels"].map(|name| format!("--set={name}=null"));
        Process::output(self.helm(&["template"]).args(blanked)).await;

        let mut mistyped = Process::spawn(&mut self.clone().with(&json!({"replica": 3})).helm(&["template"]));
        assert!(
            !mistyped.wait().await.success() && mistyped.stderr().contains("replica"),
            "a mistyped value is accepted"
        );
    }
}
