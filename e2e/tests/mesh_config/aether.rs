//! The real Aether: its charts, and its controller in an image.

use std::{env, fs, os::unix::fs::symlink, path::PathBuf, process::Command};

use e2e::Live;
use serde_json::{Value, json};
use testkit::{Process, Scratch, repository, switch::upstream, tool};

pub(crate) const SYSTEM: &str = "aether-system";
const VARIABLE: &str = "SEXTET_AETHER";

/// Its releases, which are uninstalled when this is dropped.
pub(crate) struct Aether {
    /// Where commands run.
    folder: Scratch,
}

impl Aether {
    /// Only the controller runs. `values` are merged into those for its chart.
    pub(crate) async fn install(live: &Live, values: &Value) -> Self {
        let programs = upstream(VARIABLE);
        let program = format!("{}=/controller", programs.join("controller").display());
        let aether = Self { folder: Scratch::new() };
        // It exits unless it finds the name of its user.
        let users = aether.folder.write("passwd", "nonroot:x:65532:65532::/:/none\n");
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
        aether.folder.write("values.json", all.to_string());
        symlink(repository().join("charts"), aether.folder.join("charts")).unwrap();
        // Its own build fills in the placeholders, which no version or label may hold.
        let install = r#"
            cp -RL "$SOURCE/charts" upstream
            sed -i 's/{[A-Z_]*}/real/' upstream/*/Chart.yaml
            helm template upstream/crds | kubectl apply --server-side --force-conflicts -f -
            kubectl wait --for=condition=Established crd/meshconfigs.config.aether.io
            helm install aether "$AETHER" -n aether-system --values values.json
            kubectl rollout status deployment/aether-controller -n aether-system"#;
        aether.run(install).await;
        aether
    }

    /// Runs the commands that the manual has under `heading`.
    pub(crate) async fn follow(&self, heading: &str) {
        let page = fs::read_to_string(repository().join("docs/switching/mesh-config.md")).unwrap();
        let section = page
            .split("\n### ")
            .find(|section| section.lines().next() == Some(heading));
        let block = section.unwrap().split_once("```sh\n").unwrap().1;
        eprintln!("following: {heading}");
        self.run(block.split_once("```").unwrap().0).await;
    }

    pub(crate) async fn run(&self, script: &str) {
        Process::output(&mut self.shell(script)).await;
    }

    fn shell(&self, script: &str) -> Command {
        let tools = ["helm", "kubectl"].map(|name| PathBuf::from(tool(name).parent().unwrap()));
        let path = env::var_os("PATH").unwrap();
        let mut shell = Command::new("bash");
        shell
            .args(["-euo", "pipefail", "-c", script])
            .current_dir(self.folder.join(""))
            .env(
                "PATH",
                env::join_paths(tools.into_iter().chain(env::split_paths(&path))).unwrap(),
            )
            .env("KUBECONFIG", env::var_os("SEXTET_E2E_KUBECONFIG").unwrap())
            .env("SOURCE", upstream(VARIABLE).join("source"))
            .env("AETHER", "upstream/aether")
            .env("REPOSITORY", "localhost/sextet/mesh-config")
            .env("TAG", env!("CARGO_PKG_VERSION"));
        shell
    }
}

impl Drop for Aether {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let _ = self
                .shell("kubectl logs -n aether-system -l app.kubernetes.io/name --prefix")
                .status();
        }
        let uninstall = r"
            helm uninstall mesh-config aether -n aether-system --ignore-not-found
            kubectl delete mutatingwebhookconfiguration aether-switch --ignore-not-found
            helm template upstream/crds | kubectl delete -f -
            kubectl taint nodes --all aether.io/agent-not-ready-";
        let _ = self.shell(&format!("set +e; {uninstall}")).output();
    }
}
