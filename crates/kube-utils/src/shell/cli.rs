//! The command line that all controllers share.

use std::{ffi::OsString, path::PathBuf};

use clap::{Args, Command, FromArgMatches, ValueEnum};

use super::{app::App, go_flags, logs::LogFlags, manifests::ManifestFlags, telemetry::TelemetryFlags};
use crate::{ListenAddr, names};

/// What the command line asks for.
pub(super) enum Invocation<A> {
    Run(CommonFlags, A),
    Plan(CommonFlags, A, PlanFlags),
    Crds(CrdFlags),
    Rbac,
}

#[derive(Debug, Args)]
#[command(next_help_heading = "Common options")]
pub(super) struct CommonFlags {
    /// The kubeconfig to use; otherwise $KUBECONFIG, the Pod's service account, or ~/.kube/config
    #[arg(long, value_name = "FILE")]
    pub(super) kubeconfig: Option<PathBuf>,
    /// The kubeconfig's context; otherwise its current one
    #[arg(long, value_name = "NAME")]
    pub(super) context: Option<String>,
    /// The namespaces to serve, for which Roles are enough; otherwise all
    #[arg(long, value_name = "NAMESPACE,...", value_parser = namespaces)]
    pub(super) watch_namespaces: Option<Namespaces>,
    /// Reconcile only while holding a Lease, so that several replicas can run
    #[arg(long)]
    pub(super) leader_elect: Option<bool>,
    /// The name of the Lease
    #[arg(long, value_name = "NAME")]
    pub(super) leader_election_id: Option<String>,
    /// The namespace of the Lease; otherwise the controller's own
    #[arg(long, value_name = "NAMESPACE")]
    pub(super) leader_election_namespace: Option<String>,
    /// Where to serve /healthz, /readyz, /metrics and /debug/state
    #[arg(long, value_name = "HOST:PORT")]
    pub(super) admin_addr: Option<ListenAddr>,
    /// Answer /debug/state to any peer, not only to loopback
    #[arg(long)]
    pub(super) debug_from_anywhere: bool,
    #[command(flatten)]
    pub(super) logs: LogFlags,
    #[command(flatten)]
    pub(super) telemetry: TelemetryFlags,
    /// Those of the ignored flags that were given.
    #[arg(skip)]
    pub(super) ignored: Vec<String>,
}

/// One value, so that a later flag replaces an earlier one.
#[derive(Clone, Debug)]
pub(super) struct Namespaces(pub(super) Vec<String>);

fn namespaces(text: &str) -> Result<Namespaces, &'static str> {
    let names = text.split(',').map(str::trim).filter(|name| !name.is_empty());
    let names: Vec<String> = names.map(str::to_owned).collect();
    let are_valid = names.iter().all(|name| names::is_dns_label(name));
    are_valid
        .then_some(Namespaces(names))
        .ok_or("want the names of namespaces, with commas between them")
}

#[derive(Debug, Args)]
pub(super) struct CrdFlags {
    /// As in the chart: a new object does not count as ready before this controller has seen it
    #[arg(long)]
    pub(super) default_status: bool,
}

#[derive(Debug, Args)]
pub(super) struct PlanFlags {
    /// How to print the plan
    #[arg(long, short, default_value = "text")]
    pub(super) output: Output,
    #[command(flatten)]
    pub(super) manifests: ManifestFlags,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
pub(super) enum Output {
    Text,
    Json,
}

pub(super) fn parse<A: App>(args: impl IntoIterator<Item = OsString>) -> Result<Invocation<A>, clap::Error> {
    let with_flags = |command| {
        let command = A::customize(CommonFlags::augment_args(A::augment_args(command)));
        let command = command.mut_arg("watch_namespaces", |flag| flag.hide(!A::IS_NAMESPACED));
        go_flags::adapt(A::IGNORED_FLAGS.accept(command))
    };
    let plan = with_flags(PlanFlags::augment_args(Command::new("plan")))
        .about("Print the writes that are due, and make none. Exits 2 if there are some, 0 if all is well, else 1")
        .long_about(None);
    let command = with_flags(Command::new(A::NAME))
        .version(A::VERSION)
        .subcommands([
            CrdFlags::augment_args(Command::new("crds")).about("Print the custom resource definitions"),
            Command::new("rbac").about("Print the permissions that each part needs"),
            plan,
        ])
        .args_conflicts_with_subcommands(true)
        .disable_help_subcommand(true);
    let args = go_flags::normalize(&command, args);
    let matches = command.try_get_matches_from(args)?;
    let common = |matches| {
        let ignored = A::IGNORED_FLAGS.given(matches);
        CommonFlags::from_arg_matches(matches).map(|flags| CommonFlags { ignored, ..flags })
    };
    Ok(match matches.subcommand() {
        None => Invocation::Run(common(&matches)?, A::from_arg_matches(&matches)?),
        Some(("plan", matches)) => Invocation::Plan(
            common(matches)?,
            A::from_arg_matches(matches)?,
            PlanFlags::from_arg_matches(matches)?,
        ),
        Some(("crds", matches)) => Invocation::Crds(CrdFlags::from_arg_matches(matches)?),
        Some(_) => Invocation::Rbac,
    })
}
