//! A chart's life on a real node, from the first release to its removal.

use std::process::Command;

use serde_json::{Value, json};
use testkit::{Chart, Process, Scratch, key_of, repository, switch::assert_nothing_dangles, until, upgrade::folder_of};

use crate::Live;

const FIRST_RELEASE: &str = "a1235ee";

/// What a controller is given to do meanwhile.
pub trait Workload {
    /// Makes objects that the first release can serve, and waits until it has.
    fn start(&self, live: &Live) -> impl Future<Output = ()>;

    /// Gives whichever release is installed something to do, and waits until it is done. `step` differs each time.
    fn exercise(&self, live: &Live, step: usize) -> impl Future<Output = ()>;

    /// The Pods that must run on, as `namespace/name`.
    fn pods(&self, live: &Live) -> impl Future<Output = Vec<String>>;

    /// Checks what must still work when no controller is left.
    fn outlives_the_controller(&self, _live: &Live) -> impl Future<Output = ()> {
        async {}
    }

    /// Whether the changelog says that a change of release replaces the Pods.
    fn is_rolled_by_an_upgrade(&self) -> bool {
        false
    }
}

impl Live {
    /// Installs the first release's chart and image, upgrades to `chart`, rolls back, upgrades again and uninstalls.
    /// The controller has to work after each step, and the workload's Pods have to run on undisturbed.
    ///
    /// The first release gets the same values, so they must be ones that it has.
    pub async fn assert_lifecycle(&self, chart: &Chart, workload: &impl Workload) {
        let image = json!({"repository": format!("localhost/sextet/{}", chart.name()), "tag": FIRST_RELEASE});
        self.load_first_image(chart.name()).await;
        let first = chart
            .in_checkout(&folder_of(FIRST_RELEASE))
            .with(&json!({"image": image}));
        let release = self.install(&first).await;
        workload.start(self).await;
        let mut running = self.containers(workload).await;

        for step in 1..=3 {
            let before = self.pods(chart.namespace()).await;
            if step == 2 {
                let words = [
                    "rollback",
                    chart.name(),
                    "1",
                    "--wait",
                    "--namespace",
                    chart.namespace(),
                ];
                Process::output(self.command("helm").args(words)).await;
            } else {
                self.upgrade(chart).await;
            }
            let is_controller = |pod: &&Value| pod["metadata"]["labels"]["app.kubernetes.io/instance"] == chart.name();
            for pod in before.iter().filter(is_controller) {
                self.wait_gone("Pod", &key_of(pod)).await;
            }
            workload.exercise(self, step).await;
            let now = self.containers(workload).await;
            assert!(
                workload.is_rolled_by_an_upgrade() || now == running,
                "step {step}: {running:?} became {now:?}"
            );
            running = now;
        }

        drop(release);
        assert_nothing_dangles(self).await;
        workload.outlives_the_controller(self).await;
        assert_eq!(self.containers(workload).await, running);
    }

    async fn load_first_image(&self, name: &str) {
        let scratch = Scratch::within(&std::env::temp_dir());
        let (binary, root) = (folder_of(FIRST_RELEASE).join("bin").join(name), scratch.join("root"));
        Process::output(
            Command::new(repository().join("hack/stage"))
                .arg(name)
                .arg(binary)
                .arg(&root),
        )
        .await;
        let image = format!("localhost/sextet/{name}:{FIRST_RELEASE}");
        let files = format!("{}=/", root.display());
        let authorities = "/etc/ssl/certs/ca-certificates.crt=/etc/ssl/certs/ca-certificates.crt";
        self.load_new_image_as(Some("65532:65532"), &[&image, "/controller", &files, authorities])
            .await;
    }

    /// The ids of the workload's containers, once all are ready.
    async fn containers(&self, workload: &impl Workload) -> Vec<Value> {
        let mut ids = Vec::new();
        until("the workload to be ready", async || {
            ids.clear();
            for key in workload.pods(self).await {
                let pod = self.get("Pod", &key).await.unwrap_or_default();
                let statuses = pod["status"]["containerStatuses"].as_array();
                let Some(statuses) = statuses.filter(|all| all.iter().all(|it| it["ready"] == true)) else {
                    return false;
                };
                ids.extend(statuses.iter().map(|it| it["containerID"].clone()));
            }
            !ids.is_empty()
        })
        .await;
        ids
    }
}
