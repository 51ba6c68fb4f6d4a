//! Follows a page of the manual by running its commands as they are printed.

use std::{env, fs, os::unix::fs::symlink, process::Command, time::Duration};

use testkit::{Process, Scratch, repository};

/// Longer than Helm waits.
const PATIENCE: Duration = Duration::from_mins(6);

/// A page under `docs`, and a folder to work in that has the charts.
pub struct Manual {
    text: String,
    folder: Scratch,
}

impl Manual {
    /// Reads `docs/<page>`. Its commands find `upstreams_manifests` as `upstream.yaml`.
    pub fn open(page: &str, upstreams_manifests: &str) -> Self {
        let folder = Scratch::new();
        symlink(repository().join("charts"), folder.join("charts")).unwrap();
        folder.write("upstream.yaml", upstreams_manifests);
        Self {
            text: fs::read_to_string(repository().join("docs").join(page)).unwrap(),
            folder,
        }
    }

    /// The blocks of shell commands under a heading. It panics unless there are `N`, so that none is passed over.
    pub fn blocks<const N: usize>(&self, heading: &str) -> [&str; N] {
        let (_, rest) = self.text.split_once(&format!("\n## {heading}\n")).unwrap();
        let section = rest.split("\n## ").next().unwrap();
        let blocks = section
            .split("```sh\n")
            .skip(1)
            .map(|it| it.split_once("```").unwrap().0);
        blocks.collect::<Vec<_>>().try_into().unwrap()
    }

    /// Runs commands that must succeed.
    pub async fn run(&self, commands: &str) {
        let (code, output) = self.try_run(commands).await;
        assert_eq!(code, 0, "{commands}\n{output}");
    }

    /// Runs commands on the cluster of `hack/e2e`, and returns the exit code and all that they print.
    pub async fn try_run(&self, commands: &str) -> (i32, String) {
        let variable = |name| env::var(name).expect("run these tests through hack/e2e");
        let mut shell = Command::new("bash");
        shell
            .args(["-e", "-o", "pipefail", "-c", commands])
            .current_dir(self.folder.join(""))
            .env("KUBECONFIG", variable("SEXTET_E2E_KUBECONFIG"))
            .env("PATH", format!("{}:{}", variable("SEXTET_BINARIES"), variable("PATH")));
        let mut process = Process::spawn(&mut shell);
        let code = process.wait_within(PATIENCE).await.code().unwrap();
        (code, process.stdout() + &process.stderr())
    }

    /// Repeats a `plan` until it exits 0.
    pub async fn plan_comes_clean(&self, plan: &str) {
        let started = std::time::Instant::now();
        loop {
            match self.try_run(plan).await {
                (0, _) => return,
                (_, output) => assert!(started.elapsed() < PATIENCE / 2, "{output}"),
            }
            tokio::time::sleep(Duration::from_secs(2)).await;
        }
    }
}
