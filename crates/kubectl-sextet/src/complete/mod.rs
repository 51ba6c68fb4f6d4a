//! Completions: scripts for shells, and answers to kubectl's own, which speaks Cobra's protocol.

mod decide;

use std::{
    ffi::OsString,
    io::{self, Write},
    path::Path,
    time::Duration,
};

use clap::{CommandFactory, ValueEnum};
use kube::config::Kubeconfig;
use kube_utils::names::is_subdomain;
use tokio::time::timeout;

use self::decide::Offer;
use crate::{
    cli::{Cli, Connection},
    cluster::{Cluster, Extent, Filter, Object},
    error::{Error, Outcome},
    kind::Kind,
};

/// The program that kubectl looks for on the path.
const HELPER: &str = "kubectl_complete-sextet";
const REQUEST: &str = "__complete";
/// Someone is waiting with a finger on the tab key.
const DEADLINE: Duration = Duration::from_secs(3);

// Cobra's directives.
const FILES: u8 = 0;
const NO_SPACE: u8 = 2;
const NO_FILES: u8 = 4;

#[derive(Clone, Copy, Debug, ValueEnum)]
pub(crate) enum Shell {
    /// For `kubectl sextet` in any shell: save it on your path, executable, as `kubectl_complete-sextet`
    Kubectl,
    Bash,
    Zsh,
    Fish,
    Powershell,
}

pub(crate) fn print_script(shell: Shell) -> Result<Outcome, Error> {
    let generate = |shell: clap_complete::Shell| {
        let mut script = Vec::new();
        clap_complete::generate(shell, &mut Cli::command(), "kubectl-sextet", &mut script);
        String::from_utf8_lossy(&script).into_owned()
    };
    let script = match shell {
        Shell::Kubectl => format!("#!/bin/sh\nexec kubectl-sextet {REQUEST} \"$@\"\n"),
        // clap_complete spells a name with a dash in two ways, and its script then completes no subcommand's words.
        Shell::Bash => generate(clap_complete::Shell::Bash).replace("kubectl__subcmd__sextet", "kubectl__sextet"),
        Shell::Zsh => generate(clap_complete::Shell::Zsh),
        Shell::Fish => generate(clap_complete::Shell::Fish),
        Shell::Powershell => generate(clap_complete::Shell::PowerShell),
    };
    io::stdout().write_all(script.as_bytes())?;
    Ok(Outcome::Fine)
}

/// The words so far, if this process is to complete them: for the script, or under the helper's own name.
pub(crate) fn request(mut args: impl Iterator<Item = OsString>) -> Option<Vec<String>> {
    let is_helper = Path::new(&args.next()?).file_stem().is_some_and(|name| name == HELPER);
    (is_helper || args.next()? == REQUEST).then(|| args.map(|word| word.to_string_lossy().into_owned()).collect())
}

pub(crate) async fn answer(words: &[String]) -> Result<Outcome, Error> {
    let (last, before) = words
        .split_last()
        .map_or(("", &[][..]), |(last, before)| (last, before));
    let (offer, connection) = decide::offer(before, last);
    let (candidates, directive) = match offer {
        Offer::Words(words) => (words, NO_FILES),
        Offer::Stems(stems) => (stems, NO_FILES | NO_SPACE),
        Offer::Files => (Vec::new(), FILES),
        Offer::Contexts => (contexts(&connection).unwrap_or_default(), NO_FILES),
        Offer::Names { kind, prefix } => {
            let names = timeout(DEADLINE, names(&connection, &kind))
                .await
                .ok()
                .flatten()
                .unwrap_or_default();
            (names.iter().map(|name| format!("{prefix}{name}")).collect(), NO_FILES)
        }
    };
    // After `--flag=`, the shell completes only the value.
    let typed = last
        .split_once('=')
        .filter(|_| last.starts_with('-'))
        .map_or(last, |(_, value)| value);
    let mut out = io::stdout().lock();
    for candidate in candidates.iter().filter(|candidate| candidate.starts_with(typed)) {
        writeln!(out, "{candidate}")?;
    }
    writeln!(out, ":{directive}")?;
    Ok(Outcome::Fine)
}

fn contexts(connection: &Connection) -> Option<Vec<String>> {
    let file = connection
        .kubeconfig
        .as_ref()
        .map_or_else(Kubeconfig::read, Kubeconfig::read_from);
    Some(file.ok()?.contexts.into_iter().map(|context| context.name).collect())
}

/// `None` on any failure, of which a prompt is not the place to tell.
async fn names(connection: &Connection, kind: &Kind) -> Option<Vec<String>> {
    let cluster = Cluster::connect(connection).await.ok()?;
    let objects = cluster
        .list::<Object>(kind, &Filter::within(Some(&cluster.namespace)), Extent::Metadata)
        .await
        .ok()?;
    Some(
        objects
            .into_iter()
            .flatten()
            .map(|object| object.metadata.name)
            .filter(|name| is_subdomain(name))
            .collect(),
    )
}
