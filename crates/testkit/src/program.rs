use std::{
    ops::{Deref, DerefMut},
    process::Command,
};

use serde_json::Value;

use crate::{Process, free_port, http_get, metric, until};

/// A controller's binary at work, with its admin server on loopback.
pub struct Program {
    process: Process,
    admin_url: String,
}

impl Program {
    /// Starts `command` with an `--admin-addr` added, and waits until it is ready.
    pub async fn start(command: &mut Command) -> Self {
        let mut program = Self::spawn(command);
        until("the controller to be ready", async || {
            assert_eq!(program.status(), None, "the controller has ended");
            http_get(&format!("{}/readyz", program.admin_url))
                .await
                .is_some_and(|reply| reply.code == 200)
        })
        .await;
        program
    }

    /// Like [`start`](Self::start), without waiting.
    pub fn spawn(command: &mut Command) -> Self {
        let addr = format!("127.0.0.1:{}", free_port());
        Self {
            process: Process::spawn(command.arg(format!("--admin-addr={addr}"))),
            admin_url: format!("http://{addr}"),
        }
    }

    /// The admin server's URL, without a path.
    pub fn admin_url(&self) -> &str {
        &self.admin_url
    }

    /// What `/debug/state` says.
    pub async fn debug_state(&self) -> Value {
        http_get(&format!("{}/debug/state", self.admin_url))
            .await
            .unwrap()
            .json()
    }

    /// The value of a series that counts something, as in [`metric`].
    pub async fn metric(&self, series: &str) -> Option<u64> {
        metric(
            &http_get(&format!("{}/metrics", self.admin_url)).await.unwrap().text,
            series,
        )
    }

    /// Waits until it does, or does not, lead.
    pub async fn wait_until_leading(&self, leading: bool) {
        until("the lead to change", async || {
            self.debug_state().await["lease"]["leading"] == leading
        })
        .await;
    }
}

impl Deref for Program {
    type Target = Process;

    fn deref(&self) -> &Process {
        &self.process
    }
}

impl DerefMut for Program {
    fn deref_mut(&mut self) -> &mut Process {
        &mut self.process
    }
}
