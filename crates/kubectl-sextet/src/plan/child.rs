//! Starts this program again, as a controller. A process of its own gives each plan its own environment and logs.

use std::{
    env, fs,
    io::{self, Write},
    process::{Command, Stdio},
    thread,
};

use serde_json::{Value, json};

use super::{
    Flags, Output,
    arguments::{Invocation, VARIABLES},
};
use crate::{cli::Connection, controller::Controller, error::Outcome, terminal::escape};

/// With a controller's name in it, this program is that controller.
pub(crate) const CONTROLLER_VARIABLE: &str = "KUBECTL_SEXTET_CONTROLLER";

pub(super) struct Printed {
    pub(super) outcome: Outcome,
    pub(super) plan: String,
    pub(super) log: String,
}

pub(super) fn run(
    controller: &Controller,
    connection: &Connection,
    namespace: &str,
    flags: &Flags,
    invocation: &Invocation,
    manifests: &[Value],
) -> io::Result<Printed> {
    if let Some((path, text)) = &invocation.file {
        fs::write(path, text)?;
    }
    let mut command = Command::new(env::current_exe()?);
    command.env(CONTROLLER_VARIABLE, controller.name);
    if !flags.uninstalled {
        // The plugin may itself run in a Pod, which is not the controller's.
        for name in VARIABLES.into_iter().chain(["POD_NAME"]) {
            command.env_remove(name);
        }
        command.envs(invocation.variables.iter().cloned());
    }
    command.args(["plan", "--log-level=warn", &format!("--default-namespace={namespace}")]);
    command.args((flags.output == Output::Json).then_some("--output=json"));
    command.args((!manifests.is_empty()).then_some("--filename=-"));
    if let Some(kubeconfig) = &connection.kubeconfig {
        command.arg("--kubeconfig").arg(kubeconfig);
    }
    command.args(connection.context.iter().map(|context| format!("--context={context}")));
    command
        .args(&invocation.arguments)
        .args(controller.outside)
        .args(&flags.overrides);

    // The manifests may have come from a pipe, and may hold Secrets, so they go through no file.
    let input = escape(&json!({"items": manifests}).to_string());
    let mut child = command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()?;
    let stdin = child.stdin.take();
    let output = thread::scope(|scope| {
        // A child that ends without reading them says why itself.
        scope.spawn(|| stdin.map(|mut stdin| stdin.write_all(input.as_bytes())));
        child.wait_with_output()
    })?;
    Ok(Printed {
        outcome: match output.status.code() {
            Some(0) => Outcome::Fine,
            Some(2) => Outcome::Found,
            _ => Outcome::Failed,
        },
        plan: String::from_utf8_lossy(&output.stdout).into_owned(),
        log: String::from_utf8_lossy(&output.stderr).into_owned(),
    })
}
