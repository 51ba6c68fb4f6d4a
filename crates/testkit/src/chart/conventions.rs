//! What every chart promises.

use std::{collections::BTreeSet, fs, path::Path, process::Command};

use serde_json::{Value, json};

use super::Chart;
use crate::{Cluster, Process, Scratch, documents, tool};

impl Chart {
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
            if role["metadata"].to_string().contains("aggregate-to-view") {
                let rules = role["rules"].as_array().unwrap();
                assert!(
                    rules
                        .iter()
                        .all(|rule| rule["verbs"] == json!(["get", "list", "watch"])),
                    "{role}"
                );
            }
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

        for (values, cause) in [
            (json!({"replica": 3}), "replica"),
            (json!({"image": {"tag": 1.0}}), "needs quotes"),
            (
                json!({"image": {"repository": "registry.example:5000/a:1"}}),
                "repository",
            ),
            (
                json!({"fullnameOverride": "1st", "serviceMonitor": {"enabled": true}}),
                "starts with a letter",
            ),
        ] {
            self.assert_refuses(&values, cause).await;
        }
        self.assert_stands_alone(&objects).await;
        self.assert_takes_the_usual_values().await;
    }

    /// Fails unless it does not render with `values`, and names `cause`.
    pub async fn assert_refuses(&self, values: &Value, cause: &str) {
        let (code, output) = crate::run(&mut self.clone().with(values).helm(&["template"])).await;
        assert!(
            code != 0 && output.contains(cause),
            "{values} should be refused for {cause:?}"
        );
    }

    /// Copied out, it renders the same again. It works under an umbrella, even twice.
    async fn assert_stands_alone(&self, objects: &[Value]) {
        let scratch = Scratch::new();
        let copy = scratch.join("umbrella/charts").join(&self.name);
        copy_without_links(&self.source, &copy);
        let helm = |words: &[&str], chart: &Path| {
            let mut helm = Command::new(tool("helm"));
            helm.args(words).arg(chart);
            helm
        };
        Process::output(&mut helm(&["dependency", "build"], &copy)).await;
        let alone = Self {
            source: copy,
            ..self.clone()
        };
        assert!(
            alone.render().await == objects,
            "it renders differently the second time"
        );

        let dependency = |alias: &str| json!({"name": self.name, "version": "*", "alias": alias, "condition": format!("{alias}.enabled")});
        let dependencies = ["one", "Two_b", "off"].map(dependency);
        let chart = json!({"apiVersion": "v2", "name": "umbrella", "version": "1.0.0", "dependencies": dependencies});
        scratch.write("umbrella/Chart.yaml", chart.to_string());
        let part = |enabled| json!({"enabled": enabled, "crds": {"install": false}});
        let values = json!({"global": {"imageRegistry": "mirror.example/all"}, "one": part(true), "Two_b": part(true), "off": part(false)});
        scratch.write("umbrella/values.yaml", values.to_string());
        let image = format!("mirror.example/all/sextet/{}:{}", self.name, env!("CARGO_PKG_VERSION"));
        for release in ["one-two-b", &"long".repeat(13)] {
            let rendered = Process::output(&mut helm(&["template", release], &scratch.join("umbrella"))).await;
            let mut deployments = documents(&rendered);
            deployments.retain(|object| object["kind"] == "Deployment");
            let names: BTreeSet<&str> = deployments
                .iter()
                .map(|it| it["metadata"]["name"].as_str().unwrap())
                .collect();
            let is_valid = |name: &&str| name.len() <= 52 && !name.contains(['T', '_']);
            assert!(names.len() == 2 && names.iter().all(is_valid), "{names:?}");
            assert!(
                deployments
                    .iter()
                    .all(|it| it["spec"]["template"]["spec"]["containers"][0]["image"] == image)
            );
        }
    }

    async fn assert_takes_the_usual_values(&self) {
        let mount = json!({"name": "extra", "mountPath": "/extra"});
        let values = json!({
            "rbac": {"create": false}, "serviceAccount": {"create": false, "name": "theirs"},
            "commonLabels": {"team": "platform"},
            "extraVolumes": [{"name": "extra", "emptyDir": {}}], "extraVolumeMounts": [mount],
            "topologySpreadConstraints": [{"topologyKey": "rack", "maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule"}],
        });
        let objects = self.clone().with(&values).render().await;
        for object in objects
            .iter()
            .filter(|object| object["kind"] != "CustomResourceDefinition")
        {
            assert!(object["apiVersion"] != "rbac.authorization.k8s.io/v1", "{object}");
            assert!(object["kind"] != "ServiceAccount" || object["metadata"]["name"] != "theirs");
            assert_eq!(object["metadata"]["labels"]["team"], "platform", "{object}");
        }
        let deployment = &objects.iter().find(|it| it["kind"] == "Deployment").unwrap()["spec"];
        let pod = &deployment["template"]["spec"];
        assert_eq!(pod["serviceAccountName"], "theirs");
        assert_eq!(
            pod["topologySpreadConstraints"][0]["labelSelector"],
            deployment["selector"]
        );
        assert_eq!(
            pod["containers"][0]["volumeMounts"].as_array().unwrap().last(),
            Some(&mount)
        );
        assert_eq!(
            pod["volumes"].as_array().unwrap().last(),
            Some(&values["extraVolumes"][0])
        );
        if pod["hostNetwork"] != true {
            let objects = self
                .clone()
                .with(&json!({"networkPolicy": {"enabled": true}}))
                .render()
                .await;
            let policy = &objects.iter().find(|it| it["kind"] == "NetworkPolicy").unwrap()["spec"];
            assert_eq!(policy["podSelector"], deployment["selector"]);
        }
    }

    /// Fails if it renders anything outside a namespace, its CRDs apart.
    pub async fn assert_needs_only_roles(&self) {
        for object in self.render().await {
            let is_namespaced = object["metadata"]["namespace"].is_string();
            assert!(
                is_namespaced || object["kind"] == "CustomResourceDefinition",
                "{object}"
            );
        }
    }
}

fn copy_without_links(from: &Path, to: &Path) {
    fs::create_dir_all(to).unwrap();
    for entry in fs::read_dir(from).unwrap().map(Result::unwrap) {
        let (kind, to) = (entry.file_type().unwrap(), to.join(entry.file_name()));
        assert!(!kind.is_symlink(), "{} is a symlink", entry.path().display());
        if kind.is_dir() {
            copy_without_links(&entry.path(), &to);
        } else {
            fs::copy(entry.path(), to).unwrap();
        }
    }
}
