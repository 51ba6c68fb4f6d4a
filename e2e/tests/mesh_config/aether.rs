//! The real Aether: its charts, and its controller in an image.

use e2e::{Live, Manual};
use serde_json::{Value, json};
use testkit::{Scratch, documents, switch::upstream};

pub(crate) const SYSTEM: &str = "aether-system";

/// Its releases, which are uninstalled when this is dropped.
pub(crate) struct Aether {
    pub(crate) manual: Manual,
}

impl Aether {
    /// Only the controller runs. `values` are merged into those for its chart.
    pub(crate) async fn install(live: &Live, values: &Value) -> Self {
        let programs = upstream("SEXTET_AETHER");
        let program = format!("{}=/controller", programs.join("controller").display());
        let files = Scratch::new();
        // It exits unless it finds the name of its user.
        let users = files.write("passwd", "nonroot:x:65532:65532::/:/none\n");
        let users = format!("{}=/etc/passwd", users.display());
        live.load_new_image(&["localhost/aether/controller:real", "/controller", &program, &users])
            .await;
        live.load_controller_image("mesh-config").await;
        // This keeps out the agents, which would mount the machine's folders.
        let labels = json!({"pod-security.kubernetes.io/enforce": "baseline"});
        live.patch("Namespace", SYSTEM, json!({"metadata": {"labels": labels}}))
            .await;

        let image =
            json!({"repository": "localhost/aether/controller", "tag": "real", "digest": "", "pullPolicy": "Never"});
        let mut all = json!({
            "namespace": {"create": false}, "proxy": {"enabled": false}, "controller": {"image": image},
            "agent": {"meshDns": false, "image": image}, "cniInstall": {"image": image},
            "registrar": {"replicaCount": 0, "image": image},
        });
        json_patch::merge(&mut all, values);
        // As its defaults, since Helm upgrades a release that was given no values differently.
        let defaults = std::fs::read_to_string(programs.join("source/charts/aether/values.yaml")).unwrap();
        let mut defaults = documents(&defaults).remove(0);
        json_patch::merge(&mut defaults, &all);
        let manual = Manual::open("switching/mesh-config.md")
            .with_file("values.json", &defaults.to_string())
            .with_variable("SOURCE", programs.join("source"))
            .with_variable("AETHER", "upstream/aether")
            .with_variable("REPOSITORY", "localhost/sextet/mesh-config")
            .with_variable("TAG", env!("CARGO_PKG_VERSION"));
        let aether = Self { manual };
        // Its own build fills in the placeholders, which no version or label may hold.
        let install = r#"
            cp -RL "$SOURCE/charts" upstream
            cp values.json upstream/aether/values.yaml
            sed -i 's/{[A-Z_]*}/real/' upstream/*/Chart.yaml
            helm template upstream/crds | kubectl apply --server-side --force-conflicts -f -
            kubectl wait --for=condition=Established crd/meshconfigs.config.aether.io
            helm install aether "$AETHER" -n aether-system
            kubectl rollout status deployment/aether-controller -n aether-system"#;
        aether.manual.run(install).await;
        aether
    }

    /// Runs the commands that the manual has under `heading`.
    pub(crate) async fn follow(&self, heading: &str) {
        let [commands] = self.manual.blocks(heading);
        eprintln!("following: {heading}");
        self.manual.run(commands).await;
    }
}

impl Drop for Aether {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let _ = self
                .manual
                .shell("kubectl logs -n aether-system -l app.kubernetes.io/name --prefix")
                .status();
        }
        let uninstall = r"
            helm uninstall mesh-config aether -n aether-system --ignore-not-found
            kubectl delete mutatingwebhookconfiguration aether-switch --ignore-not-found
            helm template upstream/crds | kubectl delete -f -
            kubectl taint nodes --all aether.io/agent-not-ready-";
        let _ = self.manual.shell(&format!("set +e; {uninstall}")).output();
    }
}
