//! The table of installations.

use super::headings;
use crate::{
    installations::{Activity, Installation},
    status::report::Report,
    terminal::{self, Line, Tone},
};

/// How many namespaces are named in a cell.
const MOST_NAMES: usize = 3;

pub(super) fn table(report: &Report) -> Vec<Line> {
    let missing = report.not_installed.iter().map(|controller| {
        let name = Tone::Warn.of("? ").and(Tone::Plain, controller.name);
        vec![name, Tone::Warn.of("NotFound")]
    });
    let rows: Vec<Vec<Line>> = report.controllers.iter().map(row).chain(missing).collect();
    if rows.is_empty() {
        return Vec::new();
    }
    // A process has neither, so these columns may vanish.
    let has_deployments = report
        .controllers
        .iter()
        .any(|installation| installation.deployment.is_some());
    let [version, pods] = if has_deployments { ["VERSION", "PODS"] } else { ["", ""] };
    let headings = headings(&["  NAME", "STATE", "NAMESPACE", version, pods, "LEADER", "SERVES"]);
    let problem = |installation: &Installation| {
        let deployed = installation.deployment.as_ref()?;
        let (namespace, name) = (deployed.key.namespace()?, deployed.key.name());
        let is_unready = installation.state == Activity::Down && deployed.replicas > 0;
        let hint = is_unready.then(|| format!("no Pod is ready; see kubectl -n {namespace} logs deployment/{name}"));
        let why = deployed.problem.clone().or(hint)?;
        Some(Tone::Bad.of(format!("  Deployment {}: {why}", deployed.key)))
    };
    let mut lines = terminal::table([vec![headings], rows].concat());
    lines.extend(report.controllers.iter().filter_map(problem));
    lines
}

fn row(installation: &Installation) -> Vec<Line> {
    let (mark, tone) = match installation.state {
        Activity::Running => ("✓ ", Tone::Good),
        Activity::NoLeader | Activity::Down => ("✗ ", Tone::Bad),
        Activity::Idle => ("- ", Tone::Faint),
        Activity::Unknown => ("? ", Tone::Faint),
    };
    let deployment = installation.deployment.as_ref();
    vec![
        tone.of(mark).and(Tone::Plain, installation.controller.name),
        tone.of(format!("{:?}", installation.state)),
        Tone::Plain.of(installation
            .key()
            .namespace()
            .map(kube_utils::text::excerpt)
            .unwrap_or_default()),
        Tone::Plain.of(deployment.and_then(|it| it.version.as_deref()).unwrap_or_default()),
        Tone::Plain.of(deployment
            .map(|it| format!("{}/{}", it.ready_replicas, it.replicas))
            .unwrap_or_default()),
        Tone::Plain.of(installation.leader.as_deref().map_or("-", replica)),
        Tone::Plain.of(serves(installation)),
    ]
}

/// The Pod or the host, without the random part that follows it in a Lease.
fn replica(identity: &str) -> &str {
    identity.rsplit_once('_').map_or(identity, |(host, _)| host)
}

fn serves(installation: &Installation) -> String {
    let Installation {
        namespaces,
        served_by,
        state,
        ..
    } = installation;
    let own: Vec<&str> = namespaces
        .iter()
        .filter(|it| !served_by.contains_key(*it))
        .map(String::as_str)
        .collect();
    let lost: Vec<&str> = served_by.keys().map(String::as_str).collect();
    match served_by.values().next() {
        Some(rival) if *state == Activity::Idle => format!("nothing: left to {rival}"),
        None if namespaces.is_empty() => "all".to_owned(),
        None => names(&own),
        Some(_) if namespaces.is_empty() => format!("all but {}", names(&lost)),
        Some(_) => format!("{}; not {}", names(&own), names(&lost)),
    }
}

fn names(all: &[&str]) -> String {
    match all.split_at_checked(MOST_NAMES) {
        Some((first, rest)) if !rest.is_empty() => format!("{} and {} more", first.join(", "), rest.len()),
        _ => all.join(", "),
    }
}
