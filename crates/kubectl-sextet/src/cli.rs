//! The command line. Each command's flags are beside its code.

use std::path::PathBuf;

use clap::{Args, Parser, Subcommand};
use kube_utils::names::{is_dns_label, is_subdomain};

use crate::{actions, complete, plan, status};

/// Shows and operates Sextet's controllers, with your own rights.
#[derive(Debug, Parser)]
#[command(
    name = "kubectl-sextet",
    bin_name = "kubectl sextet",
    version,
    args_override_self = true,
    disable_help_subcommand = true
)]
pub(crate) struct Cli {
    #[command(flatten)]
    pub(crate) connection: Connection,
    #[command(subcommand)]
    pub(crate) command: Command,
}

#[derive(Debug, Default, Args)]
#[command(next_help_heading = "Cluster")]
pub(crate) struct Connection {
    /// The namespace; otherwise the context's
    #[arg(long, short, global = true, value_parser = namespace)]
    pub(crate) namespace: Option<String>,
    /// The kubeconfig's context; otherwise its current one
    #[arg(long, global = true, value_name = "NAME")]
    pub(crate) context: Option<String>,
    /// The kubeconfig; otherwise $KUBECONFIG or ~/.kube/config
    #[arg(long, global = true, value_name = "FILE")]
    pub(crate) kubeconfig: Option<PathBuf>,
}

#[derive(Debug, Subcommand)]
pub(crate) enum Command {
    /// Show the controllers and what is not Ready, or one object and its children
    Status(status::Flags),
    /// Print the writes that a controller has due, or that manifests would cause, and make none
    Plan(plan::Flags),
    /// Stop reconciling objects
    Pause(actions::PauseFlags),
    /// Reconcile paused objects again
    Resume(actions::ResumeFlags),
    /// Back up or restore an EtcdCluster
    #[command(subcommand)]
    Etcd(EtcdCommand),
    /// Operate grant-issuer
    #[command(subcommand)]
    Grant(GrantCommand),
    /// Print a script that completes this program's words
    Completion {
        /// What is to run it
        shell: complete::Shell,
    },
}

#[derive(Debug, Subcommand)]
pub(crate) enum EtcdCommand {
    /// Store a snapshot now
    Backup(actions::BackupFlags),
    /// Replace a cluster's data with that of a backup, or of a moment
    Restore(actions::RestoreFlags),
}

#[derive(Debug, Subcommand)]
pub(crate) enum GrantCommand {
    /// Replace the key that signs tokens
    RotateKey(actions::RotateFlags),
}

fn namespace(text: &str) -> Result<String, &'static str> {
    is_dns_label(text)
        .then(|| text.to_owned())
        .ok_or("want the name of a namespace")
}

/// Parses the name of an object.
pub(crate) fn name(text: &str) -> Result<String, &'static str> {
    is_subdomain(text)
        .then(|| text.to_owned())
        .ok_or("want lower-case letters, digits, dashes and dots")
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    use super::*;

    #[test]
    fn the_flags_are_consistent() {
        Cli::command().debug_assert();
    }
}
